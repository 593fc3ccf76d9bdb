//! How kernel time is spread over the ranks of a parallel job.

use std::collections::{BTreeMap, BTreeSet};

use hsaprof_capture::names::on_one_line;
use serde::Serialize;

use crate::durations::Durations;
use crate::text::{duration, named_rows};
use crate::{Layout, Stats};

/// The processes of one rank, added up.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct RankStats {
    pub rank: u32,
    pub hostnames: BTreeSet<String>,
    /// The file names of its executables, where the input has them.
    pub programs: BTreeSet<String>,
    pub processes: u64,
    pub dispatches: u64,
    /// Dispatches that were dropped or are missing from the files.
    pub lost: u64,
    pub total_ns: u64,
}

/// The total time of each rank. One that has none counts as 0, and of equal ones the lowest is named.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Spread {
    pub min_ns: u64,
    pub min_rank: u32,
    pub median_ns: u64,
    pub mean_ns: u64,
    pub max_ns: u64,
    pub max_rank: u32,
}

impl Spread {
    /// `None` for fewer than two ranks.
    fn of(totals: impl Iterator<Item = (u64, u32)>) -> Option<Self> {
        let mut totals = Vec::from_iter(totals);
        totals.sort_unstable();
        let &[(min_ns, min_rank), .., (max_ns, _)] = &totals[..] else {
            return None;
        };
        let count = totals.len();
        let sum: u128 = totals.iter().map(|it| u128::from(it.0)).sum();
        Some(Self {
            min_ns,
            min_rank,
            median_ns: totals[(count - 1) / 2].0.midpoint(totals[count / 2].0),
            mean_ns: (sum / count as u128) as u64,
            max_ns,
            max_rank: totals[totals.partition_point(|it| it.0 < max_ns)].1,
        })
    }
}

/// Where a process stands in its job.
pub(crate) struct Place<'a> {
    pub rank: Option<u32>,
    pub hostname: &'a str,
    /// A path, or empty.
    pub program: &'a str,
    pub lost: u64,
}

/// Gives each process what the kernels' totals have gained since the one before.
#[derive(Default)]
pub(crate) struct Ranks {
    /// With the time of each kernel, by its row.
    by_rank: BTreeMap<u32, (RankStats, Vec<u64>)>,
    earlier_ns: Vec<u64>,
    earlier_dispatches: u64,
}

impl Ranks {
    pub(crate) fn end_process(&mut self, place: Place, kernels: &[Durations], dispatches: u64) {
        let now_ns = Vec::from_iter(kernels.iter().map(Durations::total_ns));
        if let Some(rank) = place.rank {
            let (stats, rows) = self.by_rank.entry(rank).or_default();
            stats.rank = rank;
            let known = |text: &str| (!text.is_empty()).then(|| text.to_owned());
            stats.hostnames.extend(known(place.hostname));
            (stats.programs).extend(place.program.rsplit('/').next().and_then(known));
            stats.processes += 1;
            stats.lost = stats.lost.saturating_add(place.lost);
            stats.dispatches += dispatches - self.earlier_dispatches;
            rows.resize(now_ns.len(), 0);
            self.earlier_ns.resize(now_ns.len(), 0);
            for ((row, now), earlier) in rows.iter_mut().zip(&now_ns).zip(&self.earlier_ns) {
                *row += now - earlier;
                stats.total_ns = stats.total_ns.saturating_add(now - earlier);
            }
        }
        (self.earlier_ns, self.earlier_dispatches) = (now_ns, dispatches);
    }

    pub(crate) fn spread_of(&self, row: usize) -> Option<Spread> {
        let totals = self.by_rank.iter();
        Spread::of(totals.map(|(&rank, (_, rows))| (rows.get(row).copied().unwrap_or(0), rank)))
    }

    pub(crate) fn finish(self) -> (Vec<RankStats>, Option<Spread>) {
        let ranks = Vec::from_iter(self.by_rank.into_values().map(|(stats, _)| stats));
        let spread = Spread::of(ranks.iter().map(|it| (it.total_ns, it.rank)));
        (ranks, spread)
    }
}

/// Empty for fewer than two ranks.
pub(crate) fn table(stats: &Stats, layout: Layout) -> String {
    let Some(all) = stats.spread.filter(|it| it.max_ns > 0) else {
        return String::new();
    };
    let kernels = (stats.kernels.iter()).filter_map(|it| Some((it.spread?, it.name.clone())));
    let rows = Vec::from_iter([(all, "(all kernels)".into())].into_iter().chain(kernels));
    let rows = rows.into_iter().map(|(it, name)| {
        let numbers = vec![
            duration(it.min_ns),
            it.min_rank.to_string(),
            duration(it.median_ns),
            duration(it.max_ns),
            it.max_rank.to_string(),
            format!("{:.2}", it.max_ns.max(1) as f64 / it.mean_ns.max(1) as f64),
        ];
        (numbers, name)
    });
    let layout = Layout {
        max_rows: layout.max_rows.map(|rows| rows + 1),
        ..layout
    };
    let header = ["Least", "Rank", "Median", "Most", "Rank", "Most/mean"];
    let rows = named_rows(&header, "Kernel", rows, ["kernel", "kernels"], layout);

    let hosts = BTreeSet::from_iter(stats.ranks.iter().flat_map(|it| &it.hostnames));
    let busiest = stats.ranks.iter().find(|it| it.rank == all.max_rank);
    let place = match (hosts.len(), busiest.and_then(|it| it.hostnames.first())) {
        (1, Some(host)) => format!(" on {host}"),
        (hosts, Some(host)) => format!(" on {hosts} hosts; rank {} is on {host}", all.max_rank),
        (_, None) => String::new(),
    };
    let ranks = name_ranks(stats.ranks.iter().map(|it| it.rank));
    format!("\nTime per rank, of {ranks}{}\n{rows}", on_one_line(&place))
}

/// Why the spread may mislead.
pub(crate) fn caveats(stats: &Stats) -> Vec<String> {
    const MAX_PROGRAMS: usize = 4;
    let mut lines = crate::jobs::caveats(&stats.jobs);
    if stats.spread.is_none() {
        return lines;
    }
    let short = Vec::from_iter(
        stats
            .ranks
            .iter()
            .filter(|it| it.lost > 0)
            .map(|it| it.rank),
    );
    if !short.is_empty() {
        lines.push(format!(
            "the time per rank is too low for {}, where dispatches were lost",
            name_ranks(short)
        ));
    }
    let mut by_programs = BTreeMap::<_, Vec<u32>>::new();
    for it in stats.ranks.iter().filter(|it| !it.programs.is_empty()) {
        by_programs.entry(&it.programs).or_default().push(it.rank);
    }
    if by_programs.len() > 1 {
        let more = (by_programs.len() > MAX_PROGRAMS).then(|| "and others".into());
        let groups = (by_programs.into_iter().take(MAX_PROGRAMS)).map(|(programs, ranks)| {
            let programs = Vec::from_iter(programs.iter().map(String::as_str)).join(" and ");
            format!("{programs} on {}", name_ranks(ranks))
        });
        lines.push(on_one_line(&format!(
            "the ranks ran different programs, which are added up and compared here: {}",
            Vec::from_iter(groups.chain(more)).join("; ")
        )));
    }
    lines
}

/// Ascending ranks as in `ranks 0-3, 7`.
pub fn name_ranks(ranks: impl IntoIterator<Item = u32>) -> String {
    let mut runs = Vec::<(u32, u32)>::new();
    for rank in ranks {
        match runs.last_mut() {
            Some((_, last)) if *last + 1 == rank => *last = rank,
            _ => runs.push((rank, rank)),
        }
    }
    name_runs(&runs)
}

/// The same for those of a job of `size` that are not among the ascending `ranks`.
pub fn name_other_ranks(ranks: impl IntoIterator<Item = u32>, size: u32) -> String {
    let (mut runs, mut next) = (Vec::new(), 0);
    for rank in ranks.into_iter().filter(|&rank| rank < size).chain([size]) {
        if next < rank {
            runs.push((next, rank - 1));
        }
        next = rank.saturating_add(1);
    }
    name_runs(&runs)
}

fn name_runs(runs: &[(u32, u32)]) -> String {
    const MAX_RUNS: usize = 16;
    let (runs, rest) = runs.split_at(runs.len().min(MAX_RUNS));
    let noun = match runs {
        [(first, last)] if first == last => "rank",
        _ => "ranks",
    };
    let runs = runs.iter().map(|&(first, last)| match first == last {
        true => first.to_string(),
        false => format!("{first}-{last}"),
    });
    let more = match rest
        .iter()
        .map(|(first, last)| u64::from(last - first) + 1)
        .sum()
    {
        0u64 => String::new(),
        count => format!(" and {count} more"),
    };
    format!("{noun} {}{more}", Vec::from_iter(runs).join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn absent_ranks_are_named_briefly_whatever_the_size() {
        assert_eq!(name_other_ranks([0, 2, 9], 3), "rank 1");
        assert_eq!(name_other_ranks([1], u32::MAX), "ranks 0, 2-4294967294");
        let odd = name_other_ranks((0..1000).step_by(2), 1000);
        assert!(odd.ends_with("29, 31 and 484 more"), "{odd}");
    }
}
