//! Joins the passes of a counter run. The first pass stands for the run, and each of its
//! dispatches gets the counters of its twin in every other.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use hsaprof_capture::names::{self, on_one_line};
use hsaprof_capture::{self as capture, Catalog, CounterSet, CounterValues, Dispatch, State};
use rustc_hash::FxHashMap;

use super::Capture;
use crate::{Context, Result};

const KERNELS_NAMED: usize = 3;

fn pass_of(capture: &Capture) -> u32 {
    capture.process.as_ref().map_or(0, |it| it.pass)
}

/// Moves the captures of later passes into those of the first. Processes are twins if they have
/// the same rank and program, and the same place in the order of such processes' starts.
pub(super) fn nest(captures: Vec<Capture>, context: &Context) -> Vec<Capture> {
    let mut nested = Vec::new();
    let mut passes = BTreeMap::<String, BTreeSet<u32>>::new();
    let mut groups = BTreeMap::<_, BTreeMap<u32, Vec<Capture>>>::new();
    for capture in captures {
        let Some(process) = capture.process.clone().filter(|it| it.pass > 0) else {
            nested.push(capture);
            continue;
        };
        let program = Path::new(&process.program).file_name().unwrap_or_default();
        let key = (
            process.run_id.clone(),
            process.rank,
            program.display().to_string(),
        );
        passes
            .entry(process.run_id)
            .or_default()
            .insert(process.pass);
        let group = groups.entry(key).or_default();
        group.entry(process.pass).or_default().push(capture);
    }
    for ((run, rank, program), mut group) in groups {
        let mut in_order = passes[&run].iter().map(|&pass| {
            let mut captures = group.remove(&pass).unwrap_or_default();
            captures.sort_by_key(|it| it.process.as_ref().map(|it| (it.start_unix_ns, it.pid)));
            (pass, captures)
        });
        let (first_pass, mut first) = in_order.next().unwrap_or_default();
        for (pass, twins) in in_order {
            if twins.len() == first.len() {
                (first.iter_mut().zip(twins)).for_each(|(first, twin)| first.later.push(twin));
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
    nested
}

/// What must be equal in twins, beyond their kernel and GPU.
type Shape = ([u32; 3], [u16; 3], u32, u32);

struct Launch {
    id: u64,
    shape: Shape,
    /// The id of its counter set, and its part of the pass's values.
    counted: Option<(u32, Range<usize>)>,
}

/// One process in one pass.
struct Pass {
    capture: capture::Capture,
    /// By symbol and position of the GPU, in the order of submission.
    launches: BTreeMap<(Vec<u8>, Option<u32>), Vec<Launch>>,
    values: Vec<f64>,
    /// From this id on, records are missing, so a launch's position no longer says which it was.
    first_gap: u64,
}

impl Pass {
    fn was_cut_short(&self) -> bool {
        let has_lost = self.first_gap != u64::MAX || self.capture.dropped > 0;
        has_lost || self.capture.state != State::Closed || self.capture.damaged
    }

    fn read(source: &Capture) -> Result<Self> {
        let (mut by_ids, mut values) = (FxHashMap::<_, Vec<Launch>>::default(), Vec::new());
        let mut ids = Vec::new();
        let capture = source.stream_alone(
            |catalog, it| {
                let counted = catalog.counters_of(it).map(|(set, own)| {
                    let start = values.len();
                    values.extend_from_slice(own);
                    values.resize(start + set.counters.len(), f64::NAN);
                    (set.id, start..values.len())
                });
                let memory = (it.group_segment_size, it.private_segment_size);
                ids.push(it.id);
                by_ids
                    .entry((it.kernel_id, it.queue_id))
                    .or_default()
                    .push(Launch {
                        id: it.id,
                        shape: (it.grid_size, it.workgroup_size, memory.0, memory.1),
                        counted,
                    });
            },
            |_, _| {},
        )?;
        let catalog = &capture.catalog;
        let mut launches = BTreeMap::<_, Vec<Launch>>::new();
        for ((kernel, queue), some) in by_ids {
            let symbol = catalog
                .kernels
                .get(&kernel)
                .map_or(names::LOST, |it| &it.symbol);
            let agent = (catalog.queues.get(&queue)).and_then(|it| catalog.agents.get(&it.node_id));
            let key = (symbol.to_vec(), agent.map(|it| it.type_index));
            launches.entry(key).or_default().extend(some);
        }
        launches
            .values_mut()
            .for_each(|all| all.sort_by_key(|it| it.id));
        ids.sort_unstable();
        let first_gap = (0..).zip(ids).find(|(expected, id)| expected != id);
        Ok(Self {
            capture,
            launches,
            values,
            first_gap: first_gap.map_or(u64::MAX, |it| it.0),
        })
    }
}

/// Dispatches that fail to match in one way.
#[derive(Default)]
struct Misfits {
    count: usize,
    kernels: BTreeSet<String>,
}

impl Misfits {
    fn add(&mut self, symbol: &[u8], count: usize) {
        if count > 0 {
            self.count += count;
            self.kernels.insert(names::display_name(symbol));
        }
    }

    fn describe(&self, how: &str) -> Option<String> {
        let mut kernels = Vec::from_iter(self.kernels.iter().take(KERNELS_NAMED).cloned());
        if let rest @ 1.. = self.kernels.len() - kernels.len() {
            kernels.push(format!("{rest} more kernels"));
        }
        (self.count > 0).then(|| format!("{} {how} ({})", self.count, kernels.join("; ")))
    }
}

/// For the id of a dispatch of the first pass: each pass that counted it, and what it counted.
type Twins<'a> = FxHashMap<u64, Vec<((usize, u32), &'a [f64])>>;

/// Where one pass has more launches, any of them may be the odd ones, such as a first that warms up.
/// So only shapes that both passes have equally often are paired.
fn pair_by_shape<'a>(ours: &'a [Launch], theirs: &'a [Launch]) -> Vec<(&'a Launch, &'a Launch)> {
    let mut by_shape = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    (ours.iter()).for_each(|it| by_shape.entry(it.shape).or_default().0.push(it));
    (theirs.iter()).for_each(|it| by_shape.entry(it.shape).or_default().1.push(it));
    (by_shape.into_values())
        .filter(|(ours, theirs)| ours.len() == theirs.len())
        .flat_map(|(ours, theirs)| ours.into_iter().zip(theirs))
        .collect()
}

/// Adds the counters of `passes[position]` to `twins`, and says what did not match.
fn pair<'a>(passes: &'a [Pass], position: usize, twins: &mut Twins<'a>) -> Option<String> {
    let (first, other) = (&passes[0], &passes[position]);
    let [
        mut missing,
        mut extra,
        mut reshaped,
        mut uncertain,
        mut ambiguous,
    ] = Default::default();
    for (key, ours) in &first.launches {
        let theirs = other.launches.get(key).map_or(&[][..], Vec::as_slice);
        let (least, most) = (ours.len().min(theirs.len()), ours.len().max(theirs.len()));
        Misfits::add(&mut missing, &key.0, ours.len() - least);
        let shorter = if ours.len() == least { first } else { other };
        let pairs = match least == most || shorter.was_cut_short() {
            true => Vec::from_iter(ours.iter().zip(theirs)),
            false => pair_by_shape(ours, theirs),
        };
        Misfits::add(&mut ambiguous, &key.0, least - pairs.len());
        let (mut unlike, mut unsure) = (0, 0);
        for (a, b) in pairs {
            if a.id != b.id && (a.id > first.first_gap || b.id > other.first_gap) {
                unsure += 1;
            } else if a.shape != b.shape {
                unlike += 1;
            } else if let Some((set, range)) = b.counted.clone() {
                (twins.entry(a.id).or_default()).push(((position, set), &other.values[range]));
            }
        }
        Misfits::add(&mut reshaped, &key.0, unlike);
        Misfits::add(&mut uncertain, &key.0, unsure);
    }
    for (key, theirs) in &other.launches {
        let ours = first.launches.get(key).map_or(0, Vec::len);
        Misfits::add(&mut extra, &key.0, theirs.len().saturating_sub(ours));
    }
    let parts = [
        missing.describe("missing"),
        extra.describe("extra"),
        ambiguous.describe("that cannot be told from those"),
        reshaped.describe("with another launch shape"),
        uncertain.describe("after lost records"),
    ];
    let parts = Vec::from_iter(parts.into_iter().flatten()).join(", ");
    let [first, other] = [first, other].map(|it| it.capture.catalog.process.pass);
    (!parts.is_empty()).then(|| {
        format!(
            "dispatches of pass {other} do not match pass {first}, and were not joined: {parts}"
        )
    })
}

/// Streams the first pass, with a catalog that gives each dispatch the counters of all passes. Of
/// a counter that several passes have, the earliest value counts.
pub(super) fn stream(
    first: &Capture,
    mut visit: impl FnMut(&Catalog, &Dispatch),
    visit_event: impl FnMut(&Catalog, &capture::tracing::Event),
) -> Result<capture::Capture> {
    let sources = || [first].into_iter().chain(&first.later);
    let passes = sources().map(Pass::read).collect::<Result<Vec<_>>>()?;
    let mut twins = Twins::default();
    let misfits = Vec::from_iter((0..passes.len()).filter_map(|it| pair(&passes, it, &mut twins)));

    let mut catalog = passes[0].capture.catalog.clone();
    catalog.counter_sets.clear();
    // For each combination of sets, the id of their union, and which of their values it keeps.
    let mut unions = FxHashMap::<Vec<(usize, u32)>, (u32, Vec<bool>)>::default();
    let mut whole = first.stream_alone(
        |_, dispatch| {
            catalog.counter_values = twins.get(&dispatch.id).map(|parts| {
                let sets = parts.iter().map(|part| part.0).collect();
                let (set_id, is_kept) = unions.entry(sets).or_insert_with_key(|sets| {
                    let sets = (sets.iter())
                        .map(|(pass, id)| &passes[*pass].capture.catalog.counter_sets[id]);
                    add_union(sets, &mut catalog)
                });
                let values = parts.iter().flat_map(|part| part.1).zip(&*is_kept);
                CounterValues {
                    dispatch_id: dispatch.id,
                    set_id: *set_id,
                    values: values.filter(|it| *it.1).map(|it| *it.0).collect(),
                }
            });
            visit(&catalog, dispatch);
        },
        visit_event,
    )?;

    for (source, Pass { capture, .. }) in sources().zip(&passes).skip(1) {
        let pass = pass_of(source);
        let notices = (capture.catalog.notices.iter())
            .filter(|it| !passes[0].capture.catalog.notices.contains(it));
        (whole.catalog.notices).extend(notices.map(|it| format!("pass {pass}: {it}")));
        if capture.state != State::Closed || capture.damaged {
            whole.damaged = true;
            let file = source.path().display();
            (whole.warnings).push(format!(
                "pass {pass} is incomplete: {file} is cut, or its process did not end in order"
            ));
        }
    }
    whole.catalog.notices.extend(misfits);
    Ok(whole)
}

fn add_union<'a>(
    sets: impl Iterator<Item = &'a CounterSet>,
    catalog: &mut Catalog,
) -> (u32, Vec<bool>) {
    let id = catalog.counter_sets.len() as u32 + 1;
    let union = catalog.counter_sets.entry(id).or_default();
    let (mut names, mut is_kept) = (BTreeSet::new(), Vec::new());
    for set in sets {
        (union.id, union.node_id) = (id, set.node_id);
        for counter in &set.counters {
            let is_new = names.insert(&counter.name);
            is_kept.push(is_new);
            union.counters.extend(is_new.then(|| counter.clone()));
        }
    }
    (id, is_kept)
}
