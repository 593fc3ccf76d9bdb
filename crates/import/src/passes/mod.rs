//! Finds the passes of a counter run. The first pass stands for the run, and each of its dispatches
//! gets the counters of its twin in every other.

mod join;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use hsaprof_capture::names::on_one_line;
use hsaprof_model::{Context, Place};
pub(crate) use join::Join;
use rayon::prelude::*;

use crate::entry::Entry;
use crate::survey::{Sample, agree};

/// Moves the captures of later passes into those of the first. Processes are twins if they have
/// the same rank and program, and the same place in the order of such processes' starts.
pub(crate) fn of_captures(entries: Vec<Entry>, context: &Context) -> Vec<Entry> {
    let (captures, others): (Vec<_>, Vec<_>) = entries.into_iter().partition(Entry::is_capture);
    let (counted, mut nested): (Vec<_>, Vec<_>) = captures
        .into_iter()
        .partition(|capture| capture.process.pass > 0);
    let mut passes = BTreeMap::<String, BTreeSet<u32>>::new();
    let mut groups = BTreeMap::<_, BTreeMap<u32, Vec<Entry>>>::new();
    for capture in counted {
        let process = &capture.process;
        let program = Path::new(&process.program).file_name().unwrap_or_default();
        let key = (
            process.run_id.clone(),
            process.rank,
            program.display().to_string(),
        );
        passes
            .entry(process.run_id.clone())
            .or_default()
            .insert(process.pass);
        groups
            .entry(key)
            .or_default()
            .entry(process.pass)
            .or_default()
            .push(capture);
    }
    for ((run, rank, program), mut group) in groups {
        let mut in_order = passes[&run].iter().map(|&pass| {
            let mut captures = group.remove(&pass).unwrap_or_default();
            captures.sort_by_key(|capture| (capture.process.start_unix_ns, capture.process.pid));
            (pass, captures)
        });
        let (first_pass, mut first) = in_order.next().unwrap_or_default();
        for (pass, twins) in in_order {
            if twins.len() == first.len() {
                first
                    .iter_mut()
                    .zip(twins)
                    .for_each(|(first, twin)| first.later_passes.push(twin));
                continue;
            }
            let rank = rank.map_or(String::new(), |rank| format!(" with rank {rank}"));
            context.note(on_one_line(&format!(
                "processes of {program}{rank} do not match: pass {first_pass} has {} and pass \
                 {pass} has {}, so their counters of pass {pass} are left out",
                first.len(),
                twins.len()
            )));
        }
        nested.extend(first);
    }
    nested.extend(others);
    nested
}

/// The processes of one run that counted the same.
struct Pass<'a> {
    place: Location,
    counters: &'a BTreeSet<String>,
    format: &'static str,
    /// Their positions, in the order in which they are paired.
    members: Vec<usize>,
}

#[derive(PartialEq)]
enum Location {
    /// Under `pmc_N` or `pass_N` in this directory.
    Numbered(PathBuf, u64),
    /// In this directory.
    Plain(PathBuf),
}

impl Location {
    fn of(source: &Path) -> Self {
        // A path such as `./x.csv` may be given from inside the pass's directory.
        let path = std::path::absolute(source).unwrap_or_else(|_| source.into());
        let numbered = path.ancestors().skip(1).find_map(|directory| {
            let name = directory.file_name()?.to_str()?;
            let number = name.strip_prefix("pmc_").or(name.strip_prefix("pass_"))?;
            Some(Self::Numbered(
                directory.parent()?.into(),
                number.parse().ok()?,
            ))
        });
        numbered.unwrap_or_else(|| Self::Plain(path.parent().unwrap_or(&path).into()))
    }
}

/// Other profilers do not say which runs belong together. Passes are taken to be those in sibling
/// `pmc_N` or `pass_N` directories, and neighbours that launch the same kernels but count other
/// things. A run that only timed the kernels is the first pass of those that have no times, as
/// rocprof v1's have by default. Their processes are paired by rank, then by GPU, then in the order of their files.
pub(crate) fn of_other_profilers(entries: Vec<Entry>, context: &Context) -> Vec<Entry> {
    let is_candidate = |entry: &Entry| !entry.is_capture() && entry.covered.is_empty();
    let groups: BTreeSet<usize> = entries
        .iter()
        .filter(|entry| is_candidate(entry))
        .map(|entry| entry.group)
        .collect();
    if groups.len() < 2 {
        return entries;
    }
    let sample = |entry| {
        if is_candidate(entry) {
            Sample::of(entry)
        } else {
            Sample::default()
        }
    };
    let samples: Vec<Sample> = entries.par_iter().map(sample).collect();

    let mut passes = Vec::<Pass>::new();
    for (position, Sample { counters, .. }) in samples
        .iter()
        .enumerate()
        .filter(|(_, sample)| !sample.counters.is_empty() || sample.is_timed)
    {
        let process = &entries[position].process;
        let (place, format) = (Location::of(&process.source), process.format);
        let is_its = |pass: &&mut Pass| {
            (&pass.place, pass.counters, pass.format) == (&place, counters, format)
        };
        match passes.iter_mut().find(is_its) {
            Some(pass) => pass.members.push(position),
            None => passes.push(Pass {
                place,
                counters,
                format,
                members: vec![position],
            }),
        }
    }
    for pass in &mut passes {
        let gpu = |position: usize| samples[position].first_gpu.as_ref().map(|gpu| gpu.node_id);
        pass.members
            .sort_by_key(|&position| (entries[position].process.rank, gpu(position)));
    }

    passes.sort_by_key(|pass| !pass.counters.is_empty());
    let mut runs = Vec::<Vec<Pass>>::new();
    for pass in passes {
        let belongs = |run: &&mut Vec<Pass>| {
            is_of_one_program(&run[0], &pass, &samples)
                && run.iter().all(|other| other.counters != pass.counters)
        };
        match runs.iter_mut().find(belongs) {
            Some(run) => run.push(pass),
            None => runs.push(vec![pass]),
        }
    }

    let mut entries: Vec<_> = entries.into_iter().map(Some).collect();
    for run in runs.iter().filter(|run| run.len() > 1) {
        if let (Location::Plain(_), Some(first)) = (&run[0].place, &entries[run[0].members[0]]) {
            let cause = format!(
                "{} neighbours launch the same kernels with other counters, and were joined to it as passes",
                run.len() - 1
            );
            context.warn(&first.process.source, Place::Whole, cause);
        }
        for (place, &position) in run[0].members.iter().enumerate() {
            let twins = run
                .iter()
                .filter_map(|pass| entries[pass.members[place]].take());
            let mut twins: Vec<Entry> = twins.collect();
            for (number, twin) in (1..).zip(&mut twins) {
                twin.process.pass = number;
            }
            let later_passes = twins.split_off(1);
            entries[position] = twins.pop().map(|first| Entry {
                later_passes,
                ..first
            });
        }
    }
    entries.into_iter().flatten().collect()
}

fn is_of_one_program(first: &Pass, later: &Pass, samples: &[Sample]) -> bool {
    let pairs = first.members.iter().zip(&later.members);
    let mut twins = pairs.map(|(&ours, &theirs)| (&samples[ours], &samples[theirs]));
    let fits = match (&first.place, &later.place) {
        (Location::Numbered(a, _), Location::Numbered(b, _)) => {
            a == b && twins.all(|(ours, theirs)| shares_a_kernel(ours, theirs))
        }
        (Location::Plain(a), Location::Plain(b)) => {
            // Directories side by side may as well be from different machines.
            let mut members = first.members.iter().chain(&later.members);
            let names_gpus = members.all(|&position| {
                samples[position]
                    .first_gpu
                    .as_ref()
                    .is_some_and(|gpu| !gpu.name.is_empty())
            });
            // Two runs with mostly the same counters are there to be compared, not joined.
            let shared = first.counters.intersection(later.counters).count();
            (a == b || (a.parent() == b.parent() && (names_gpus || is_of_rocprof_v1(a))))
                && 2 * shared <= first.counters.len().min(later.counters.len())
                && twins.all(|(ours, theirs)| launches_alike(ours, theirs))
        }
        _ => false,
    };
    let is_untimed = later
        .members
        .iter()
        .all(|&position| !samples[position].is_timed);
    let go_together = if first.counters.is_empty() {
        is_untimed
    } else {
        first.format == later.format
    };
    fits && go_together && first.members.len() == later.members.len()
}

/// rocprof v1 keeps the directories of one command's passes in `rpl_data_<time>_<pid>`.
fn is_of_rocprof_v1(directory: &Path) -> bool {
    let parent = directory.parent().and_then(Path::file_name);
    parent.is_some_and(|name| name.as_encoded_bytes().starts_with(b"rpl_data_"))
}

fn shares_a_kernel(ours: &Sample, theirs: &Sample) -> bool {
    let names: BTreeSet<_> = ours.launches.iter().map(|(name, ..)| name).collect();
    theirs
        .launches
        .iter()
        .any(|(name, ..)| names.contains(name))
}

/// Streams finish in another order each time, so of a part of a run only the kinds are compared.
fn launches_alike(ours: &Sample, theirs: &Sample) -> bool {
    let [a, b] = [ours, theirs].map(|sample| {
        let mut launches: Vec<_> = sample.launches.iter().collect();
        launches.sort();
        if !sample.is_whole() {
            launches.dedup();
        }
        launches
    });
    let gpus = ours.first_gpu.as_ref().zip(theirs.first_gpu.as_ref());
    a == b
        && gpus.is_none_or(|(ours, theirs)| {
            ours.type_index == theirs.type_index && agree(&ours.name, &theirs.name)
        })
}
