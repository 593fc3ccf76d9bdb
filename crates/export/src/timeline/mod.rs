//! Lays a trace out for a timeline viewer: tracks, arrows and counters. The Perfetto and Chrome
//! writers only spell this out.
//!
//! Lanes can be chosen only in order of time, and a call must name its arrows when it is written.
//! So the records of a process are sorted and linked first, on disk if need be.

mod chrome;
mod details;
mod lanes;
mod links;
mod perfetto;
mod tracks;

use std::cmp::Reverse;
use std::io;

pub(crate) use chrome::Chrome;
use details::Slice;
use hsaprof_model::{Catalog, Context, InFile, Needs, Outcome, Record, Result, Sink};
use links::Links;
pub(crate) use perfetto::Perfetto;
use serde::{Deserialize, Serialize};
use tracks::{Ids, Tracks};

use crate::output::Output;
use crate::sorting::BackgroundSorter;
use crate::{Options, Writer, while_writing};

/// How our files start, and no profiler's. The first packet only clears the state of sequence 1.
pub(crate) const CHROME_START: &[u8] = br#"{"displayTimeUnit":"ns","traceEvents":["#;
pub(crate) const PERFETTO_START: &[u8] = b"\x0a\x04\x50\x01\x68\x01";

const SORT_BYTES: usize = 16 << 20;

/// A file format. Tracks and counters are numbered from 0 in each process, as they are added.
pub(crate) trait Viewer: Sized {
    const FILE_NAME: &str;

    /// How far the viewer may move a time of a process that ends at `end_ns`.
    fn slack_ns(end_ns: u64) -> u64;
    fn begin(output: Output) -> io::Result<Self>;
    fn begin_process(&mut self, pid: u32, title: &str) -> io::Result<()>;
    /// No other track of the file has `tid`. `is_thread` says that it holds that thread's calls.
    fn add_track(&mut self, tid: u32, is_thread: bool, name: &str) -> io::Result<()>;
    /// The slices of a track come by start, outermost first. Any two nest or are apart.
    fn slice(&mut self, track: usize, slice: &Slice) -> io::Result<()>;
    fn add_counter(&mut self, name: &str) -> io::Result<()>;
    /// The counter has `value` from `time_ns` on.
    fn point(&mut self, counter: usize, time_ns: u64, value: f64) -> io::Result<()>;
    fn end_process(&mut self) -> io::Result<()>;
    fn end(self, is_simulated: bool) -> io::Result<Output>;
}

/// A record's place in the order in which slices are written.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Position {
    start_ns: u64,
    /// An arrow's source must be written before its target, also when they start together.
    is_on_gpu: bool,
    duration_ns: Reverse<u64>,
    /// Counts the records of the file. For work on a GPU it is also the id of its arrow.
    number: u64,
}

pub(crate) struct Timeline<'a, V> {
    options: &'a Options,
    context: &'a Context,
    viewer: V,
    ids: Ids,
    is_simulated: bool,
    last_number: u64,
    process: PendingProcess,
}

/// The records that wait for the end of their process.
struct PendingProcess {
    /// A region that is on a GPU stands for a launch of a graph.
    records: BackgroundSorter<Position, Record>,
    links: Links,
    count: u64,
    end_ns: u64,
}

impl PendingProcess {
    fn new() -> Self {
        Self {
            records: BackgroundSorter::new(SORT_BYTES),
            links: Links::new(),
            count: 0,
            end_ns: 0,
        }
    }
}

impl<'a, V: Viewer> Timeline<'a, V> {
    pub(crate) fn new(options: &'a Options, context: &'a Context) -> Result<Self> {
        let path = options.path(V::FILE_NAME);
        Ok(Self {
            options,
            context,
            viewer: V::begin(Output::create(&path, context)?).in_file(&path)?,
            ids: Ids::default(),
            is_simulated: false,
            last_number: 0,
            process: PendingProcess::new(),
        })
    }

    fn write_process(&mut self, catalog: &Catalog, mut process: PendingProcess) -> Result<()> {
        let path = self.options.path(V::FILE_NAME);
        let arrows = process.links.finish(&mut process.records)?;

        let slack_ns = V::slack_ns(process.end_ns);
        let tracks = Tracks::new(
            &mut self.viewer,
            &mut self.ids,
            catalog,
            self.options,
            slack_ns,
        );
        let mut tracks = tracks.in_file(&path)?;
        let mut arrows = arrows.iter()?;
        let (mut next_arrow, mut own_arrows) = (arrows.next().transpose()?, Vec::new());
        process.records.for_each(|&position, record| {
            own_arrows.clear();
            while let Some((_, id)) = next_arrow.filter(|(end, _)| end.number == position.number) {
                own_arrows.push(id);
                next_arrow = arrows.next().transpose()?;
            }
            let slice = Slice::new(record, position, &own_arrows, catalog, self.options);
            self.context.advance(1);
            tracks.add(&slice).in_file(&path)
        })?;
        tracks.end().in_file(&path)
    }
}

impl<V: Viewer> Sink for Timeline<'_, V> {
    fn needs(&self) -> Needs {
        Needs::EVERYTHING
    }

    fn batch(&mut self, _: &Catalog, records: &[Record]) -> Result<()> {
        let process = &mut self.process;
        for record in records {
            // A collective shows as its call and its kernel.
            let Some(span) = record
                .span()
                .filter(|_| !matches!(record, Record::Collective(_)))
            else {
                continue;
            };
            self.last_number += 1;
            let position = Position {
                start_ns: span.start_ns,
                is_on_gpu: matches!(record, Record::Dispatch(_) | Record::MemoryCopy(_)),
                duration_ns: Reverse(span.duration_ns()),
                number: self.last_number,
            };
            process.records.push(position, record.clone())?;
            process.links.add(position, record)?;
            process.count += 1;
            process.end_ns = process.end_ns.max(span.end_ns);
        }
        Ok(())
    }

    fn end_process(&mut self, catalog: &Catalog, _: &Outcome) -> Result<()> {
        self.is_simulated |= catalog.is_simulated();
        let process = std::mem::replace(&mut self.process, PendingProcess::new());
        while_writing(self.context, process.count, || {
            self.write_process(catalog, process)
        })
    }
}

impl<V: Viewer> Writer for Timeline<'_, V> {
    fn finish(self: Box<Self>) -> Result<Vec<Output>> {
        let path = self.options.path(V::FILE_NAME);
        Ok(vec![self.viewer.end(self.is_simulated).in_file(&path)?])
    }
}
