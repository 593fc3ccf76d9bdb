//! Keeps a record from counting twice when the inputs hold one run in several files or formats.
//!
//! Names say little: files get renamed, and a stale one can lie beside a fresh one. But no two runs
//! have a record that starts and ends in the same two nanoseconds. So the first few records of each
//! process serve as witnesses, and one reading finds who else has them. That reading is spared
//! where hosts, pids or threads already tell the processes apart.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use hsaprof_capture::flight::run_of_snapshot;
use hsaprof_capture::names::on_one_line;
use hsaprof_model::{Catalog, Context, Place, Record, Result, Span};
use rayon::prelude::*;

use crate::entry::Entry;
use crate::reader::Stage;
use crate::survey::{Sample, Survey, Witnesses, agree};

/// For each kind of record, the first and the last start that a process has. Starts are compared,
/// since formats differ on where a mark ends.
#[derive(Clone, Copy, Default)]
pub(crate) struct Covered([Option<Span>; Covered::KINDS]);

impl Covered {
    pub(crate) const KINDS: usize = 5;

    pub(crate) fn kind(record: &Record) -> Option<usize> {
        match record {
            Record::Dispatch(_) => Some(0),
            Record::Region(_) => Some(1),
            Record::MemoryCopy(_) => Some(2),
            Record::Allocation(_) => Some(3),
            Record::Gauge(_) => Some(4),
            _ => None,
        }
    }

    fn start(record: &Record) -> Option<(usize, Span)> {
        let start_ns = record.span()?.start_ns;
        Some((Self::kind(record)?, Span::new(start_ns, start_ns)))
    }

    pub(crate) fn add(&mut self, record: &Record) {
        if let Some((kind, start)) = Self::start(record) {
            self.0[kind] = Some(self.0[kind].map_or(start, |starts| starts.covering(start)));
        }
    }

    fn holds(&self, (kind, starts): (usize, Span)) -> bool {
        self.0[kind].is_some_and(|own| own.covering(starts) == own)
    }

    fn holds_all_of(&self, other: &Self) -> bool {
        let mut kinds = other.0.iter().enumerate();
        kinds.all(|(kind, starts)| starts.is_none_or(|starts| self.holds((kind, starts))))
    }
}

/// Leaves out the records that fuller forms of the run have.
pub(crate) struct WithoutCovered<'a>(pub(crate) &'a [Covered]);

impl Stage for WithoutCovered<'_> {
    fn edit(&mut self, _: &mut Catalog, records: &mut Vec<Record>) -> Result<()> {
        let is_new = |start| !self.0.iter().any(|covered| covered.holds(start));
        records.retain(|record| Covered::start(record).is_some_and(is_new));
        Ok(())
    }
}

/// Of the processes that share records, the fullest is read whole. The others are passed over, or
/// keep only what lies before and after it. It takes the counters that only they have.
pub(crate) fn without_repeats(entries: Vec<Entry>, context: &Context) -> Result<Vec<Entry>> {
    let (suspects, witnesses) = suspects(&entries);
    let survey = |position: usize| {
        Ok((
            position,
            Survey::of(&entries[position], &witnesses, context)?,
        ))
    };
    let surveys: Vec<Result<_>> = members(&suspects).into_par_iter().map(survey).collect();
    let surveys = surveys.into_iter().collect::<Result<BTreeMap<_, _>>>()?;

    // Less is fuller. A whole run comes before a window of it, whatever the formats.
    let fullness = |position: usize| {
        let (entry, survey) = (&entries[position], &surveys[&position]);
        let records = (survey.timed, entry.is_capture(), survey.other_records);
        (
            Reverse(records),
            entry.format_order,
            Reverse(survey.values),
            position,
        )
    };
    let is_one_run = |&(a, b): &(usize, usize)| {
        let (one, other) = (&surveys[&a], &surveys[&b]);
        if one.has_times && other.has_times {
            return one.shares_with.contains(&b) || other.shares_with.contains(&a);
        }
        let guids = [a, b].map(|position| &entries[position].process.guid);
        let has_one_guid = !guids[0].is_empty() && guids[0] == guids[1];
        one.is_like(other) || (has_one_guid && one.dispatches() == other.dispatches())
    };
    let mut pairs: Vec<_> = suspects
        .into_iter()
        .filter(is_one_run)
        .map(|(a, b)| [a, b])
        .collect();
    pairs
        .iter_mut()
        .for_each(|pair| pair.sort_by_key(|&position| fullness(position)));
    pairs.sort_by_key(|pair| pair.map(fullness));

    let mut entries: Vec<_> = entries.into_iter().map(Some).collect();
    for pair in pairs {
        let [full, part] = pair.map(|position| &surveys[&position]);
        let Ok([Some(fuller), slot @ Some(_)]) = entries.get_disjoint_mut(pair) else {
            continue;
        };
        let original = fuller.process.source.display();
        let is_repeat = !part.has_times || full.covered.holds_all_of(&part.covered);
        // An export adds nothing to its capture, though it may count times or gauges its own way.
        let is_other_form = |entry: &Entry| entry.is_capture() != fuller.is_capture();
        let lacks_values = full.values < full.dispatches() * full.counters.len() as u64;
        let adds_counters =
            part.values > 0 && (lacks_values || !part.counters.is_subset(&full.counters));
        if let Some(repeat) = slot.take_if(|repeat| is_repeat || is_other_form(repeat)) {
            let path = repeat.process.source.display();
            context.note(on_one_line(&format!(
                "skipped: {path} holds the same run as {original}"
            )));
            if adds_counters && part.has_times && !fuller.is_capture() {
                fuller.other_forms.push(repeat);
            }
        } else if let Some(rest) = slot {
            let cause = format!("the records that it shares with {original} count once");
            context.warn(&rest.process.source, Place::Whole, cause);
            rest.covered.push(full.covered);
            if adds_counters {
                fuller.other_forms.push(rest.as_in_its_files());
            }
        }
    }
    Ok(entries.into_iter().flatten().collect())
}

fn members(pairs: &[(usize, usize)]) -> BTreeSet<usize> {
    pairs.iter().flat_map(|&(a, b)| [a, b]).collect()
}

/// The pairs that only a whole reading can tell apart, and the witnesses of their members.
fn suspects(entries: &[Entry]) -> (Vec<(usize, usize)>, Witnesses) {
    let pairs = (0..entries.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
    let mut pairs: Vec<_> = pairs
        .filter(|&(a, b)| may_be_one(&entries[a], &entries[b]))
        .collect();
    let sample = |position: usize| (position, Sample::of(&entries[position]));
    let samples: BTreeMap<_, _> = members(&pairs).into_par_iter().map(sample).collect();
    // The ranks of a job often have their pids only in the names of their files.
    pairs.retain(|&(a, b)| {
        let (one, other) = (&entries[a].process, &entries[b].process);
        let [ours, theirs] = [a, b].map(|position| &samples[&position].threads);
        let has_threads = !ours.is_empty() && !theirs.is_empty() && !ours.contains(&0);
        !(one.format == other.format
            && one.pid != other.pid
            && has_threads
            && !theirs.contains(&0)
            && ours.is_disjoint(theirs))
    });
    let mut witnesses = Witnesses::default();
    for (position, sample) in samples {
        for (span, thread) in sample.witnesses {
            witnesses.entry(span).or_default().push((position, thread));
        }
    }
    (pairs, witnesses)
}

fn may_be_one(a: &Entry, b: &Entry) -> bool {
    let sure_pid = |entry: &Entry| {
        if entry.reader.is_pid_guessed() {
            0
        } else {
            entry.process.pid
        }
    };
    let (one, other) = (&a.process, &b.process);
    let may_share_records = if a.is_capture() && b.is_capture() {
        let run = run_of_snapshot(&one.run_id);
        run.is_some() && run == run_of_snapshot(&other.run_id)
    } else {
        agree(&one.guid, &other.guid)
    };
    a.group != b.group
        && agree(&sure_pid(a), &sure_pid(b))
        && agree(&one.hostname, &other.hostname)
        && may_share_records
}
