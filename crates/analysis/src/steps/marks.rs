//! Ranges and graph launches, and the choice of what marks a step.

use std::cmp::Reverse;
use std::ops::Range;

use hsaprof_capture::names::write_pattern;
use hsaprof_model::{Dispatch, Region, Result};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::cut::Boundary;
use super::{TimeBefore, are_alike, repetition};
use crate::spill::{Keyed, SortedSpill, Spill};
use crate::words::share;
use crate::work::Work;

const MOST_SERIES: usize = 10_000;
const LEAST_STEPS: usize = 3;
/// The share of the kernels from its first instance to its last that a step's range must launch.
const LEAST_INSIDE: f64 = 0.8;
/// The share of all kernels, or of their time, that the steps must hold.
const LEAST_OF_ALL: f64 = 0.25;
/// torch.profiler's range, which is a step by definition.
const PROFILER_STEP: &str = "ProfilerStep";
const STEP_WORDS: [&str; 7] = [
    "step", "iter", "token", "batch", "decode", "request", "frame",
];

/// One range, or one launch of a graph.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Mark {
    pub start_ns: u64,
    pub end_ns: u64,
    /// An index into the series.
    pub series: u64,
}

impl Keyed for Mark {
    type Key = (u64, Reverse<u64>);

    fn key(&self) -> Self::Key {
        (self.start_ns, Reverse(self.end_ns))
    }
}

/// The ranges with one pattern.
struct RangeSeries {
    /// Their text, if they all have the same.
    only_text: Option<String>,
}

/// Takes the marks of a process in any order.
#[derive(Default)]
pub(crate) struct MarkCollector {
    /// The range that the user says marks a step.
    wanted: Option<String>,
    ranges: Spill<Mark>,
    range_series: IndexMap<String, RangeSeries, FxBuildHasher>,
    graph_calls: Spill<Mark>,
    /// For inputs that have no such calls: the first kernel of each launch.
    graph_starts: Spill<Mark>,
    /// By graph, its first node and its latest correlation id.
    graphs: FxHashMap<u64, (Option<u64>, u64)>,
    graph_kernels: u64,
    buffer: String,
}

impl MarkCollector {
    pub fn new(wanted: Option<String>) -> Self {
        Self {
            wanted,
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty() && self.graph_calls.is_empty()
    }

    pub fn add_range(&mut self, text: &str, range: &Region) -> Result<()> {
        if range.span.duration_ns() == 0 || range.unfinished {
            return Ok(());
        }
        write_pattern(text, &mut self.buffer);
        let is_wanted =
            |wanted: &String| wanted == text || wanted.trim_end_matches('#') == self.buffer;
        if !self.wanted.as_ref().is_none_or(is_wanted) {
            return Ok(());
        }
        let is_full = self.range_series.len() >= MOST_SERIES;
        let series = match self.range_series.get_full_mut(&self.buffer) {
            Some((index, _, series)) => {
                series.only_text.take_if(|only| only != text);
                index
            }
            None if is_full => return Ok(()),
            None => {
                let series = RangeSeries {
                    only_text: Some(text.into()),
                };
                self.range_series.insert_full(self.buffer.clone(), series).0
            }
        };
        self.ranges.push(Mark {
            start_ns: range.span.start_ns,
            end_ns: range.span.end_ns,
            series: series as u64,
        })
    }

    pub fn add_graph_call(&mut self, call: &Region) -> Result<()> {
        self.graph_calls.push(Mark {
            start_ns: call.span.start_ns,
            end_ns: call.span.end_ns,
            series: call.graph_id.unwrap_or(0),
        })
    }

    pub fn add_kernel(&mut self, dispatch: &Dispatch) -> Result<()> {
        let Some((graph, span)) = dispatch.graph_id.zip(dispatch.span) else {
            return Ok(());
        };
        self.graph_kernels += 1;
        let (node, correlation_id) = (dispatch.graph_node, dispatch.correlation_id);
        if self.graphs.len() >= MOST_SERIES {
            self.graphs.clear();
        }
        let (first_node, latest) = self.graphs.entry(graph).or_insert((node, 0));
        let starts_a_launch = match correlation_id {
            0 => node.is_some() && node == *first_node,
            _ => correlation_id > *latest,
        };
        if !starts_a_launch {
            return Ok(());
        }
        *latest = correlation_id;
        let start_ns = if dispatch.submit_ns > 0 {
            dispatch.submit_ns
        } else {
            span.start_ns
        };
        self.graph_starts.push(Mark {
            start_ns,
            end_ns: start_ns,
            series: graph,
        })
    }

    pub(super) fn finish(self) -> Marks {
        let graphs = if self.graph_calls.is_empty() {
            self.graph_starts
        } else {
            self.graph_calls
        };
        Marks {
            is_named_by_user: self.wanted.is_some(),
            ranges: self.ranges.sorted(),
            range_series: self.range_series,
            graphs: graphs.sorted(),
            graph_kernels: self.graph_kernels,
        }
    }
}

pub(super) struct Marks {
    is_named_by_user: bool,
    pub ranges: SortedSpill<Mark>,
    range_series: IndexMap<String, RangeSeries, FxBuildHasher>,
    pub graphs: SortedSpill<Mark>,
    graph_kernels: u64,
}

/// How the marks of one series lie over the sample, in which kernels go by the order of launch.
#[derive(Clone, Default)]
struct Fit {
    count: usize,
    /// Those that began before the one before had ended, and are in nothing else here.
    overlapping: usize,
    last_end_ns: u64,
    /// The kernels launched in any of them, and those from the first such to the last.
    inside: usize,
    reach: Range<usize>,
    /// The kernels of each of the last few.
    latest: Vec<Range<usize>>,
}

impl Fit {
    fn add(&mut self, mark: &Mark, launches: &[(u64, u32)]) {
        const LATEST: usize = 16;
        if mark.start_ns < self.last_end_ns {
            self.overlapping += 1;
            return;
        }
        let first = launches.partition_point(|&(ns, _)| ns < mark.start_ns);
        let end = first + launches[first..].partition_point(|&(ns, _)| ns < mark.end_ns);
        self.reach = if self.count == 0 {
            first..end
        } else {
            self.reach.start..end
        };
        self.count += 1;
        self.last_end_ns = mark.end_ns;
        self.inside += end - first;
        if self.latest.len() == 2 * LATEST {
            self.latest.drain(..LATEST);
        }
        self.latest.push(first..end);
    }
}

impl Marks {
    pub fn name(&self, series: u64) -> String {
        let (pattern, series) = self
            .range_series
            .get_index(series as usize)
            .expect("marks are in a series");
        series.only_text.as_ref().unwrap_or(pattern).clone()
    }

    /// A range if one fits, else graph launches, else the repetition of kernels.
    pub fn choose(&self, sample: &[Work]) -> Result<Option<Boundary>> {
        if self.is_named_by_user {
            return Ok((!self.range_series.is_empty()).then_some(Boundary::Range(0)));
        }
        let mut by_launch: Vec<_> = sample.iter().collect();
        by_launch.sort_by_key(|work| work.launched_by_ns());
        let time = TimeBefore::new(by_launch.iter().map(|work| work.span().duration_ns()));
        let launches: Vec<_> = by_launch
            .into_iter()
            .map(|work| (work.launched_by_ns(), work.kernel))
            .collect();
        let from_ns = launches.first().map_or(0, |&(ns, _)| ns);
        let mut ranges = vec![Fit::default(); self.range_series.len()];
        self.ranges.for_each(|mark| {
            if mark.end_ns >= from_ns {
                ranges[mark.series as usize].add(mark, &launches);
            }
        })?;

        if let Some(series) = self.range_series.get_index_of(PROFILER_STEP)
            && ranges[series].inside > 0
        {
            // What repeats within a single step are its layers.
            return Ok((ranges[series].count > 1).then_some(Boundary::Range(series as u64)));
        }
        if let Some((series, is_called_step)) = self.outermost_range(&ranges, &launches, &time) {
            // A range around each layer leaves out the kernels that a token has besides.
            let fit = &ranges[series];
            let outside = fit.reach.len().saturating_sub(fit.inside);
            let period = (!is_called_step && outside > 0)
                .then(|| repetition::find(sample))
                .flatten();
            let longer = period
                .filter(|period| 2 * period.count <= fit.count && outside + 1 >= period.count);
            return Ok(Some(
                longer.map_or(Boundary::Range(series as u64), Boundary::Period),
            ));
        }

        let (mut all, mut by_graph) = (Fit::default(), FxHashMap::<u64, Fit>::default());
        self.graphs.for_each(|mark| {
            if mark.end_ns >= from_ns {
                all.add(mark, &launches);
                if by_graph.len() < MOST_SERIES || by_graph.contains_key(&mark.series) {
                    by_graph
                        .entry(mark.series)
                        .or_default()
                        .add(mark, &launches);
                }
            }
        })?;
        let of_all = |kernels: usize| share(kernels as u64, sample.len() as u64);
        if all.count >= LEAST_STEPS && time.share([all.reach.clone()]) >= LEAST_OF_ALL {
            // Where a step launches several graphs, its first one marks it.
            let lasts = |fit: &Fit| {
                let reach = fit.reach.len() * fit.count / (fit.count - 1);
                share(reach as u64, all.reach.len() as u64) >= LEAST_INSIDE
            };
            let graphs = by_graph
                .iter()
                .filter(|(_, fit)| fit.count >= LEAST_STEPS && lasts(fit));
            let outermost = graphs.min_by_key(|&(graph, fit)| (fit.count, fit.reach.start, graph));
            let graph = outermost.filter(|(_, fit)| 3 * fit.count <= 2 * all.count);
            return Ok(Some(Boundary::Graph(graph.map(|(&graph, _)| graph))));
        }
        // What repeats within a single launch of a graph are its layers.
        let is_one_graph =
            all.count < LEAST_STEPS && of_all(all.inside.max(self.graph_kernels as usize)) >= 0.5;
        Ok(repetition::find(sample)
            .filter(|_| !is_one_graph)
            .map(Boundary::Period))
    }

    /// Also whether its name says that it is a step. Such a one wins over an epoch around it.
    fn outermost_range(
        &self,
        fits: &[Fit],
        launches: &[(u64, u32)],
        time: &TimeBefore,
    ) -> Option<(usize, bool)> {
        let candidate = |(series, (fit, pattern)): (usize, (&Fit, &String))| {
            let pattern = pattern.to_lowercase();
            let is_called_step = STEP_WORDS.iter().any(|word| pattern.contains(word));
            let fits = fit.count >= LEAST_STEPS
                && fit.overlapping <= fit.count / 10
                && share(fit.inside as u64, fit.reach.len() as u64) >= LEAST_INSIDE
                && time.share([fit.reach.clone()]) >= LEAST_OF_ALL
                && (is_called_step || are_alike(&fit.latest, 0.5, |index| launches[index].1));
            fits.then_some((!is_called_step, fit.count, Reverse(fit.inside), series))
        };
        let candidates = fits.iter().zip(self.range_series.keys()).enumerate();
        let (is_otherwise_called, _, _, series) = candidates.filter_map(candidate).min()?;
        Some((series, !is_otherwise_called))
    }
}
