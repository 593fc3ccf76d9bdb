//! Lets all the records of a process that has ended age out.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use super::segments::{OpenSegment, next_path};
use super::{Definitions, Followed, Follower, RunTotals, Segment};
use crate::{Encoder, Error};

/// Replaces the segments with one that has their totals, and the dispatches that never finished.
/// A capture that has not been closed is left alone.
pub fn reduce_to_totals(head: &Path) -> Result<(), Error> {
    let (mut totals, mut definitions) = (RunTotals::default(), Definitions::default());
    let (mut last, mut ending) = (Segment::default(), Encoder::default());
    let mut follower = Follower::open(head, u64::MAX)?;
    let mut newest_ns = follower.catalog.process.start_ns;
    follower.poll(|_, followed| {
        totals.follow(followed);
        match followed {
            Followed::Segment(segment) => last = segment.clone(),
            Followed::Definition(record) => definitions.add(record),
            Followed::Dispatch(dispatch) if dispatch.duration_ns().is_none() => {
                ending.dispatch(dispatch)
            }
            Followed::Dispatch(dispatch) => newest_ns = newest_ns.max(dispatch.end_ns),
            Followed::Event(_) | Followed::Counts(_) => {}
        }
    })?;
    let Some(end) = follower.end else {
        return Ok(());
    };
    let segment = Segment {
        number: last.number + 1,
        start_ns: newest_ns.max(last.start_ns),
        filtered: follower.counts.filtered,
        ..totals.to_segment()
    };
    ending.record(&end.into());
    let opening = definitions.opening(&follower.catalog.process, &segment, follower.counts);

    let mut parts = OpenSegment::open(head)?.with_earlier(|_| true);
    parts.pop();
    let next = next_path(head);
    let mut replace = || -> io::Result<()> {
        let mut file = File::create_new(&next)?;
        file.write_all(&[&opening, ending.finish()].concat())?;
        // Readers take that for the time at which the process ended.
        file.set_modified(head.metadata()?.modified()?)?;
        fs::rename(&next, head)?;
        parts
            .iter()
            .try_for_each(|part| fs::remove_file(&part.path))
    };
    replace()
        .inspect_err(|_| drop(fs::remove_file(&next)))
        .map_err(Error::io(head))
}
