//! What must be known of a process to tell whether it repeats another, or is a pass of it. A
//! [`Sample`] costs only its first records, and a [`Survey`] a whole reading.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use hsaprof_model::{
    Agent, Catalog, Context, Dispatch, Error, Needs, Outcome, Record, Result, Sink, Span,
};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::entry::Entry;
use crate::overlap::Covered;

const SAMPLED_DISPATCHES: usize = 256;
const SAMPLED_RECORDS: usize = 1 << 16;
const WITNESSES_OF_A_KIND: usize = 4;

/// The times of a record, and its thread or 0. No two runs have one in common.
pub(crate) type Witness = (Span, u32);

fn witness(record: &Record) -> Option<Witness> {
    let thread = match record {
        Record::Dispatch(dispatch) => dispatch.thread_id,
        Record::Region(region) => region.thread_id,
        Record::MemoryCopy(copy) => copy.thread_id,
        Record::Allocation(allocation) => allocation.thread_id,
        _ => return None,
    };
    Some((record.span().filter(|span| span.start_ns > 0)?, thread))
}

/// Equal, or not known on one side.
pub(crate) fn agree<T: Default + PartialEq>(a: &T, b: &T) -> bool {
    a == b || *a == T::default() || *b == T::default()
}

fn counter_names<'a>(
    dispatch: &'a Dispatch,
    catalog: &'a Catalog,
) -> impl Iterator<Item = &'a String> {
    dispatch
        .counters
        .iter()
        .map(|value| &catalog.counters[value.counter as usize].name)
}

/// The first records of a process.
#[derive(Default)]
pub(crate) struct Sample {
    wants_calls: bool,
    records: usize,
    pub(crate) witnesses: Vec<Witness>,
    witnesses_by_kind: [usize; Covered::KINDS],
    /// These five are of its first dispatches.
    pub(crate) is_timed: bool,
    pub(crate) threads: BTreeSet<u32>,
    pub(crate) counters: BTreeSet<String>,
    pub(crate) first_gpu: Option<Agent>,
    /// The name, grid and workgroup of each.
    pub(crate) launches: Vec<(String, u64, u64)>,
}

impl Sample {
    pub(crate) fn of(entry: &Entry) -> Self {
        let mut sample = Self::default();
        entry.sample(&mut sample);
        if sample.is_blank() {
            sample.wants_calls = true;
            entry.sample(&mut sample);
        }
        sample
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.records == 0
    }

    /// Whether it holds every dispatch of its process.
    pub(crate) fn is_whole(&self) -> bool {
        self.launches.len() < SAMPLED_DISPATCHES && self.records < SAMPLED_RECORDS
    }
}

impl Sink for Sample {
    fn needs(&self) -> Needs {
        Needs {
            calls: self.wants_calls,
            ..Needs::LEAST
        }
    }

    fn batch(&mut self, catalog: &Catalog, records: &[Record]) -> Result<()> {
        for record in records {
            if !self.is_whole() {
                return Err(Error::Request("the sample is full".into()));
            }
            self.records += 1;
            if let Some((kind, witness)) = Covered::kind(record).zip(witness(record))
                && self.witnesses_by_kind[kind] < WITNESSES_OF_A_KIND
            {
                self.witnesses_by_kind[kind] += 1;
                self.witnesses.push(witness);
            }
            let Some(dispatch) = record.as_dispatch() else {
                continue;
            };
            if self.launches.is_empty() {
                self.first_gpu = catalog.agent(dispatch.agent).cloned();
            }
            self.is_timed |= dispatch.span.is_some();
            self.threads.insert(dispatch.thread_id);
            self.counters
                .extend(counter_names(dispatch, catalog).cloned());
            let name = catalog.kernel_name(dispatch).into();
            self.launches
                .push((name, dispatch.grid_items(), dispatch.workgroup_items()));
        }
        Ok(())
    }
}

/// For the times of each witness: the position of the process that gave it, and its thread.
pub(crate) type Witnesses = FxHashMap<Span, Vec<(usize, u32)>>;

/// All records of a process.
#[derive(Default)]
pub(crate) struct Survey {
    pub(crate) timed: u64,
    pub(crate) untimed: u64,
    pub(crate) other_records: u64,
    pub(crate) values: u64,
    pub(crate) counters: BTreeSet<String>,
    pub(crate) covered: Covered,
    /// The positions of the processes with a witness that it has too.
    pub(crate) shares_with: BTreeSet<usize>,
    pub(crate) has_times: bool,
    digest: Digest,
}

/// Tells whether two processes are one run where times cannot, as in many counter runs. It does not
/// depend on the order of the dispatches.
#[derive(Default)]
struct Digest {
    /// Of kernels, shapes and whole counter values, or of the rows of statistics.
    hash: u64,
    has_statistics: bool,
    first_thread: Option<u32>,
    /// By counter, the sum of its values with a fraction, and how far another form's may be off.
    fractions: BTreeMap<String, (f64, f64)>,
    /// Each GPU with the hash of its dispatches.
    gpus: Vec<(Option<Agent>, u64)>,
}

struct Surveyor<'a> {
    survey: Survey,
    witnesses: &'a Witnesses,
    hashes_by_gpu: IndexMap<Option<u32>, u64>,
    /// By counter index, as in the digest. `None` for one without values.
    fractions: Vec<Option<(f64, f64)>>,
}

impl Survey {
    pub(crate) fn of(entry: &Entry, witnesses: &Witnesses, context: &Context) -> Result<Self> {
        let mut surveyor = Surveyor {
            survey: Self::default(),
            witnesses,
            hashes_by_gpu: IndexMap::new(),
            fractions: Vec::new(),
        };
        entry.stream_alone(&mut surveyor, context)?;
        Ok(surveyor.survey)
    }

    pub(crate) fn dispatches(&self) -> u64 {
        self.timed + self.untimed
    }

    /// Whether both ran the same kernels, in the same shapes, on the same GPUs, with the same
    /// counter values.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.digest, &other.digest);
        let has_gpu = |(gpu, hash): &(Option<Agent>, u64)| {
            let mut others = theirs.gpus.iter();
            others.any(|other| {
                other.0.is_none()
                    || (other.1 == *hash && may_be_one_gpu(gpu.as_ref(), other.0.as_ref()))
            })
        };
        let mut sums = ours.fractions.values().zip(theirs.fractions.values());
        (self.dispatches() > 0 || ours.has_statistics)
            && (self.dispatches(), ours.hash, ours.first_thread)
                == (other.dispatches(), theirs.hash, theirs.first_thread)
            && self.counters == other.counters
            && sums.all(|(a, b)| (a.0 - b.0).abs() <= a.1)
            && ours.gpus.iter().all(|gpu| gpu.0.is_none() || has_gpu(gpu))
    }
}

/// A format may keep only one of a GPU's three numbers, and not its architecture.
fn may_be_one_gpu(a: Option<&Agent>, b: Option<&Agent>) -> bool {
    a.zip(b).is_none_or(|(a, b)| {
        let shares_a_number = a.node_id == b.node_id
            || a.logical_index == b.logical_index
            || a.type_index == b.type_index;
        [&a.name, &b.name].contains(&&"unknown".into())
            || (shares_a_number && agree(&a.name, &b.name))
    })
}

impl Surveyor<'_> {
    fn add(&mut self, dispatch: &Dispatch, catalog: &Catalog) {
        let survey = &mut self.survey;
        survey.timed += u64::from(dispatch.span.is_some());
        survey.untimed += u64::from(dispatch.span.is_none());
        let launch = (
            catalog.kernel_name(dispatch),
            dispatch.grid_items(),
            dispatch.workgroup_items(),
        );
        let launch = FxBuildHasher.hash_one(launch);
        let mut hash = launch;
        self.fractions.resize(catalog.counters.len(), None);
        for (value, name) in dispatch
            .counters
            .iter()
            .zip(counter_names(dispatch, catalog))
        {
            if value.value.is_nan() {
                continue;
            }
            survey.values += 1;
            let (sum, tolerance) = self.fractions[value.counter as usize].get_or_insert_default();
            // Formats differ in how many digits of a fraction they keep, and the fewest is six.
            let whole = value.value.round();
            if (value.value - whole).abs() > 1e-6 {
                *sum += value.value;
                *tolerance += 1e-6 * value.value.abs().max(1.0);
            } else {
                hash = hash.wrapping_add(FxBuildHasher.hash_one((launch, name, whole as i128)));
            }
        }
        let digest = &mut survey.digest;
        digest.hash = digest.hash.wrapping_add(hash);
        digest.first_thread = digest
            .first_thread
            .into_iter()
            .chain([dispatch.thread_id])
            .min();
        let of_gpu = self.hashes_by_gpu.entry(dispatch.agent).or_default();
        *of_gpu = of_gpu.wrapping_add(hash);
    }
}

impl Sink for Surveyor<'_> {
    fn batch(&mut self, catalog: &Catalog, records: &[Record]) -> Result<()> {
        for record in records {
            self.survey.covered.add(record);
            match record {
                Record::Dispatch(dispatch) => self.add(dispatch, catalog),
                Record::Pause(_) => {}
                Record::Statistic(row) => {
                    let digest = &mut self.survey.digest;
                    let hash = FxBuildHasher.hash_one((row.calls, row.total_ns));
                    (digest.hash, digest.has_statistics) = (digest.hash.wrapping_add(hash), true);
                }
                _ => self.survey.other_records += 1,
            }
            if let Some((span, thread)) = witness(record) {
                self.survey.has_times = true;
                let owners = self.witnesses.get(&span).into_iter().flatten();
                let owners = owners.filter(|(_, other)| agree(&thread, other));
                self.survey
                    .shares_with
                    .extend(owners.map(|(position, _)| position));
            }
        }
        Ok(())
    }

    fn end_process(&mut self, catalog: &Catalog, _: &Outcome) -> Result<()> {
        let survey = &mut self.survey;
        for (counter, fractions) in catalog.counters.iter().zip(&self.fractions) {
            survey
                .digest
                .fractions
                .extend(fractions.map(|fractions| (counter.name.clone(), fractions)));
        }
        survey.counters = survey.digest.fractions.keys().cloned().collect();
        let gpus = self.hashes_by_gpu.iter();
        survey.digest.gpus = gpus
            .map(|(&gpu, &hash)| (catalog.agent(gpu).cloned(), hash))
            .collect();
        Ok(())
    }
}
