//! Tells passes, whose counters share a row, from the processes of one pass, which do not.

use std::collections::BTreeSet;
use std::path::Path;

use indexmap::IndexMap;

use super::gather::Member;

pub(super) struct Passes<'a> {
    pub count: usize,
    /// One for each member.
    pub places: Vec<MemberPlace>,
    /// The names of all counters, sorted.
    pub counters: Vec<&'a str>,
    /// Those that several passes have.
    pub repeated: Vec<&'a str>,
}

#[derive(Clone, Default)]
pub(super) struct MemberPlace {
    /// Where two members have a value for one cell, the one with the lower number gives it.
    pub order: usize,
    pub pass: usize,
    /// For each of its counters that has values, the place among all counters.
    pub columns: Vec<usize>,
}

/// Processes are of one pass if they have the same counters and the same `pmc_N` or `pass_N` in
/// their paths, or none. So are all processes of one run of captures.
pub(super) fn sort<'a>(members: &'a [Member], inputs: &[impl AsRef<Path>]) -> Passes<'a> {
    let mut in_order: Vec<_> = members.iter().enumerate().collect();
    in_order.sort_by_cached_key(|(_, member)| {
        let path = &member.process.source;
        let input = inputs.iter().position(|input| path.starts_with(input));
        // Shorter first puts 999_… before 1000_…, so that ranks keep their order in each pass.
        let names: Vec<_> = path.iter().map(|name| (name.len(), name)).collect();
        (input, pass_number(path), member.process.rank, names)
    });
    let measured = |member: &'a Member| member.measured.iter().map(String::as_str);
    let counters: BTreeSet<_> = members.iter().flat_map(measured).collect();
    let counters: Vec<_> = counters.into_iter().collect();
    let column = |name: &String| counters.partition_point(|&other| other < name.as_str());

    let mut passes = IndexMap::<_, BTreeSet<&str>>::new();
    let mut places = vec![MemberPlace::default(); members.len()];
    for (order, (index, member)) in in_order.into_iter().enumerate() {
        let run = &member.process.run_id;
        let own_counters = run.is_empty().then_some(&member.measured);
        let pass = passes.entry((pass_number(&member.process.source), run, own_counters));
        places[index] = MemberPlace {
            order,
            pass: pass.index(),
            columns: member.counters.iter().map(column).collect(),
        };
        pass.or_default().extend(measured(member));
    }
    let is_repeated =
        |name: &&str| passes.values().filter(|names| names.contains(name)).count() > 1;
    Passes {
        repeated: counters.iter().copied().filter(is_repeated).collect(),
        count: passes.len(),
        places,
        counters,
    }
}

fn pass_number(path: &Path) -> Option<u64> {
    // A path such as `./x.csv` may be given from inside the pass's directory.
    let path = std::path::absolute(path).ok()?;
    path.parent()?.iter().rev().find_map(|name| {
        let name = name.to_str()?;
        let number = name.strip_prefix("pmc_").or(name.strip_prefix("pass_"))?;
        number.parse().ok()
    })
}
