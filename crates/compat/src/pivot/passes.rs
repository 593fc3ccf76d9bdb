//! Tells passes, whose counters share a row, from the processes of one pass, which do not.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use indexmap::IndexSet;

use hsaprof_trace::{Agent, AgentIndex, Process};

pub(super) struct Passes<'a> {
    pub count: usize,
    /// The processes with counters. Where two have a value for one cell, the earlier gives it.
    pub members: Vec<Member<'a>>,
    /// The names of all counters, sorted.
    pub counters: Vec<&'a str>,
    /// Those that several passes have.
    pub repeated: Vec<&'a str>,
}

pub(super) struct Member<'a> {
    pub process: &'a Process,
    pub pass: usize,
    /// For each of the process's counters that has values, its place among all counters.
    pub columns: Vec<usize>,
    pub agents: Vec<String>,
}

/// Processes are of one pass if they have the same counters and the same `pmc_N` or `pass_N` in
/// their paths, or none. So are all processes of one run of captures.
pub(super) fn sort<'a>(processes: &'a [Process], inputs: &[impl AsRef<Path>]) -> Passes<'a> {
    let mut processes = Vec::from_iter(processes.iter().filter(|it| !it.counter_values.is_empty()));
    processes.sort_by_cached_key(|process| {
        let path = &process.source;
        let input = inputs.iter().position(|input| path.starts_with(input));
        // Shorter first puts 999_… before 1000_…, so that ranks keep their order in each pass.
        let names = Vec::from_iter(path.iter().map(|name| (name.len(), name)));
        (input, pass_number(path), process.rank, names)
    });
    let mut by_run = BTreeMap::<_, BTreeSet<_>>::new();
    for process in &processes {
        if let Some(run) = &process.spelling.joined_run {
            by_run.entry(run).or_default().extend(measured(process));
        }
    }
    let of_pass = |process: &&'a Process| match &process.spelling.joined_run {
        Some(run) => by_run[run].clone(),
        None => measured(process),
    };
    let measured: Vec<_> = processes.iter().map(of_pass).collect();
    let counters = Vec::from_iter(BTreeSet::from_iter(measured.iter().flatten().copied()));
    let mut passes = IndexSet::new();
    let member = |(process, measured): (&'a Process, BTreeSet<&'a str>)| {
        let column = |name: &str| counters.partition_point(|&other| other < name);
        Member {
            process,
            agents: agent_names(process),
            pass: passes
                .insert_full((pass_number(&process.source), measured))
                .0,
            columns: process.counters.iter().map(|it| column(&it.name)).collect(),
        }
    };
    let members = processes.into_iter().zip(measured).map(member).collect();
    let is_repeated = |name: &&str| {
        passes
            .iter()
            .filter(|(_, names)| names.contains(name))
            .count()
            > 1
    };
    Passes {
        repeated: counters.iter().copied().filter(is_repeated).collect(),
        count: passes.len(),
        members,
        counters,
    }
}

/// The names of a process's agents, as its input wrote them.
fn agent_names(process: &Process) -> Vec<String> {
    let name = |(index, agent): (u32, &Agent)| {
        let spelt = process.spelling.agents.get(&index).cloned();
        spelt.unwrap_or_else(|| agent.label(AgentIndex::Relative))
    };
    (0..).zip(&process.agents).map(name).collect()
}

/// A database lists every counter that the GPU has.
fn measured(process: &Process) -> BTreeSet<&str> {
    let mut is_used = vec![false; process.counters.len()];
    for value in &process.counter_values {
        is_used[value.counter as usize] = true;
    }
    let used = process
        .counters
        .iter()
        .zip(is_used)
        .filter(|&(_, is_used)| is_used);
    used.map(|(counter, _)| &*counter.name).collect()
}

fn pass_number(path: &Path) -> Option<u64> {
    // A path such as `./x.csv` may be given from inside the pass's directory.
    let path = std::path::absolute(path).ok()?;
    path.parent()?.iter().rev().find_map(|name| {
        let name = name.to_str()?;
        (name
            .strip_prefix("pmc_")
            .or(name.strip_prefix("pass_"))?
            .parse())
        .ok()
    })
}
