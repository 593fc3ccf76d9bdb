//! PC samples, added up by instruction and by source line.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hsaprof_model::{Catalog, Sample, Text};
use rustc_hash::FxHashMap;
use serde::Serialize;

/// Distinct instructions and states, over all kernels. Further samples count only in the totals.
const MOST_PLACES: usize = 200_000;
const MOST_SHOWN: usize = 20;

/// The samples of all processes, by the name of their kernel.
#[derive(Debug, Default)]
pub struct SampleTable {
    kernels: BTreeMap<String, KernelSamples>,
    places: usize,
    /// Of the process that is being read: by kernel, and by instruction, line and state.
    open: FxHashMap<Option<u32>, OpenKernel>,
}

#[derive(Debug, Default)]
struct OpenKernel {
    count: u64,
    places: FxHashMap<[Text; 3], u64>,
}

#[derive(Debug, Default)]
struct KernelSamples {
    count: u64,
    places: BTreeMap<[String; 3], u64>,
}

/// Where the waves of one kernel were.
#[derive(Clone, Debug, Serialize)]
pub struct HotSpots {
    pub count: u64,
    /// Each list starts with the most samples.
    pub states: Vec<StateCount>,
    pub lines: Vec<HotSpot>,
    pub instructions: Vec<HotSpot>,
}

#[derive(Clone, Debug, Serialize)]
pub struct HotSpot {
    /// `file:line`, where the code has line tables.
    pub line: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instruction: Option<String>,
    pub samples: u64,
    /// Empty for host-trap samples.
    pub states: Vec<StateCount>,
}

#[derive(Clone, Debug, Serialize)]
pub struct StateCount {
    /// `issued`, or why the wave stalled, such as `waitcnt`.
    pub state: String,
    pub samples: u64,
}

impl SampleTable {
    pub(crate) fn add(&mut self, sample: &Sample) {
        let kernel = self.open.entry(sample.kernel).or_default();
        kernel.count += 1;
        let place = [sample.instruction, sample.line, sample.state];
        if let Some(count) = kernel.places.get_mut(&place) {
            *count += 1;
        } else if self.places < MOST_PLACES {
            self.places += 1;
            kernel.places.insert(place, 1);
        }
    }

    pub(crate) fn end_process(&mut self, catalog: &Catalog) {
        for (kernel, open) in self.open.drain() {
            let name = match kernel {
                Some(kernel) => {
                    catalog.strings[catalog.kernels[kernel as usize].display_name].into()
                }
                None => {
                    let file = catalog.process.source.file_name().unwrap_or_default();
                    format!("(unnamed kernels of {})", file.display())
                }
            };
            let all = self.kernels.entry(name).or_default();
            all.count += open.count;
            for (place, count) in open.places {
                let place = place.map(|text| catalog.strings[text].to_owned());
                *all.places.entry(place).or_default() += count;
            }
        }
        if self.places > 0 {
            self.places = self
                .kernels
                .values()
                .map(|kernel| kernel.places.len())
                .sum();
        }
    }

    pub fn count(&self) -> u64 {
        self.kernels.values().map(|kernel| kernel.count).sum()
    }

    pub(super) fn kernels(&self) -> impl Iterator<Item = &str> {
        self.kernels.keys().map(String::as_str)
    }

    pub(super) fn hot_spots(&self, kernel: &str) -> Option<HotSpots> {
        let samples = self.kernels.get(kernel)?;
        let mut all = States::new();
        let (mut lines, mut instructions) = (Places::new(), Places::new());
        for ([instruction, line, state], &count) in &samples.places {
            *all.entry(state).or_default() += count;
            *lines
                .entry((line, ""))
                .or_default()
                .entry(state)
                .or_default() += count;
            *instructions
                .entry((line, instruction))
                .or_default()
                .entry(state)
                .or_default() += count;
        }
        lines.remove(&("", ""));
        Some(HotSpots {
            count: samples.count,
            states: ranked_states(all),
            lines: ranked(lines),
            instructions: ranked(instructions),
        })
    }
}

type States<'a> = BTreeMap<&'a str, u64>;
/// By line and instruction.
type Places<'a> = BTreeMap<(&'a str, &'a str), States<'a>>;

fn ranked(places: Places) -> Vec<HotSpot> {
    let text = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let spots = places
        .into_iter()
        .map(|((line, instruction), states)| HotSpot {
            line: text(line),
            instruction: text(instruction),
            samples: states.values().sum(),
            states: ranked_states(states),
        });
    let mut spots: Vec<_> = spots.collect();
    spots.sort_by_key(|spot| Reverse(spot.samples));
    spots.truncate(MOST_SHOWN);
    spots
}

fn ranked_states(states: States) -> Vec<StateCount> {
    let known = states.into_iter().filter(|(state, _)| !state.is_empty());
    let mut states: Vec<_> = known
        .map(|(state, samples)| StateCount {
            state: state.into(),
            samples,
        })
        .collect();
    states.sort_by_key(|state| Reverse(state.samples));
    states
}
