//! The time of kernels by something other than their names.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hsaprof_model::{Catalog, Dispatch, ScopeId, ScopeKind, short_path};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::Serialize;

use crate::category::Category;
use crate::durations::Tally;
use crate::kernels::KernelTable;
use crate::short_names::KernelNames;
use crate::steps::pattern;

const MOST_GROUPS: usize = 100_000;
const FURTHER_GROUPS: &str = "(all further groups)";
const MOST_NESTED: usize = 10_000;
const DEEPEST: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GroupBy {
    Shape,
    Category,
    Range,
    Stream,
    Operator,
    Line,
    Function,
}

impl GroupBy {
    fn is_of_the_stack(self) -> bool {
        matches!(self, Self::Operator | Self::Line | Self::Function)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Group {
    /// `None` for the kernels that have no such key.
    pub name: Option<String>,
    /// The same, with the short name of any kernel or file in it.
    #[serde(skip)]
    pub short_name: Option<String>,
    pub calls: u64,
    pub total_ns: u64,
}

/// The ranges with one name, but for its numbers, at one place in the nesting.
#[derive(Clone, Debug, Serialize)]
pub struct NestedRange {
    pub name: String,
    /// 0 for one that no range is around.
    pub depth: usize,
    /// The kernels launched in it or in a range within it.
    pub calls: u64,
    pub total_ns: u64,
    /// Of those launched in no range within it.
    pub self_ns: u64,
}

#[derive(Default)]
struct RangeNode {
    /// Their text, if they all have the same.
    only_text: Option<String>,
    all: Tally,
    self_ns: u64,
}

/// Kernel time by scope and by stream. Shapes and categories are in the kernel table.
#[derive(Default)]
pub(crate) struct Groups {
    /// These three are of the process at hand.
    by_scope: FxHashMap<Option<ScopeId>, Tally>,
    by_stream: FxHashMap<Option<u64>, Tally>,
    /// With the scope too, where a range may be an operator.
    by_stack: FxHashMap<(Option<ScopeId>, Option<ScopeId>), Tally>,
    named: BTreeMap<GroupBy, BTreeMap<Option<String>, Tally>>,
    /// By the index of the node around it, and its pattern.
    tree: IndexMap<(Option<usize>, String), RangeNode, FxBuildHasher>,
}

impl Groups {
    pub fn add(&mut self, by: &[GroupBy], dispatch: &Dispatch) {
        let call = Tally::one(dispatch.span.map_or(0, |span| span.duration_ns()));
        if dispatch.scope.is_some() || by.contains(&GroupBy::Range) {
            self.by_scope.entry(dispatch.scope).or_default().add(call);
        }
        if by.iter().any(|by| by.is_of_the_stack()) {
            let scope = dispatch.scope.filter(|_| by.contains(&GroupBy::Operator));
            self.by_stack
                .entry((dispatch.stack, scope))
                .or_default()
                .add(call);
        }
        if by.contains(&GroupBy::Stream) {
            self.by_stream
                .entry(dispatch.stream_id)
                .or_default()
                .add(call);
        }
    }

    /// For kernels that are known only from a file of statistics.
    pub fn add_without_key(&mut self, by: &[GroupBy], calls: Tally) {
        for &by in by {
            if !matches!(by, GroupBy::Shape | GroupBy::Category) {
                self.add_named(by, None, calls);
            }
        }
    }

    fn add_named(&mut self, by: GroupBy, mut name: Option<String>, calls: Tally) {
        let named = self.named.entry(by).or_default();
        if named.len() >= MOST_GROUPS && name.is_some() && !named.contains_key(&name) {
            name = Some(FURTHER_GROUPS.into());
        }
        named.entry(name).or_default().add(calls);
    }

    pub fn end_process(&mut self, by: &[GroupBy], catalog: &Catalog) {
        for (stream, calls) in std::mem::take(&mut self.by_stream) {
            let name = |id| {
                catalog
                    .stream_names
                    .get(&id)
                    .cloned()
                    .unwrap_or_else(|| format!("Stream {id}"))
            };
            self.add_named(GroupBy::Stream, stream.map(name), calls);
        }
        for ((stack, scope), calls) in std::mem::take(&mut self.by_stack) {
            for &by in by {
                let name = match by {
                    GroupBy::Operator => catalog.operator(stack, scope).map(String::from),
                    GroupBy::Line => catalog.line(stack),
                    GroupBy::Function => catalog.function(stack),
                    _ => continue,
                };
                self.add_named(by, name, calls);
            }
        }
        for (scope, calls) in std::mem::take(&mut self.by_scope) {
            let ranges = catalog
                .scopes
                .outwards(scope)
                .filter(|scope| scope.kind == ScopeKind::Range);
            let ranges: Vec<&str> = ranges.map(|range| &catalog.strings[range.name]).collect();
            if by.contains(&GroupBy::Range) {
                self.add_named(
                    GroupBy::Range,
                    ranges.first().map(|&name| name.into()),
                    calls,
                );
            }
            let mut parent = None;
            for &text in ranges.iter().rev().take(DEEPEST) {
                let key = (parent, pattern(text));
                if self.tree.len() >= MOST_NESTED && !self.tree.contains_key(&key) {
                    break;
                }
                let entry = self.tree.entry(key);
                parent = Some(entry.index());
                let node = entry.or_insert_with(|| RangeNode {
                    only_text: Some(text.into()),
                    ..RangeNode::default()
                });
                node.only_text.take_if(|only| only != text);
                node.all.add(calls);
            }
            if let Some(node) = parent.map(|index| &mut self.tree[index]) {
                node.self_ns = node.self_ns.saturating_add(calls.ns);
            }
        }
    }

    /// Each range is followed by those within it, the largest first.
    pub fn nested_ranges(&self) -> Vec<NestedRange> {
        let mut children = FxHashMap::<Option<usize>, Vec<_>>::default();
        for (index, ((parent, pattern), node)) in self.tree.iter().enumerate() {
            children
                .entry(*parent)
                .or_default()
                .push((index, pattern, node));
        }
        let mut within = |parent, depth| {
            let mut nodes = children.remove(&parent).unwrap_or_default();
            nodes.sort_by_key(|&(_, pattern, node)| (node.all.ns, Reverse(pattern)));
            nodes.into_iter().map(move |node| (node, depth))
        };
        let (mut ranges, mut stack): (Vec<_>, Vec<_>) = (Vec::new(), within(None, 0).collect());
        while let Some(((index, pattern, node), depth)) = stack.pop() {
            ranges.push(NestedRange {
                name: node.only_text.as_ref().unwrap_or(pattern).clone(),
                depth,
                calls: node.all.count,
                total_ns: node.all.ns,
                self_ns: node.self_ns,
            });
            stack.extend(within(Some(index), depth + 1));
        }
        ranges
    }

    /// Largest first.
    pub fn finish(&mut self, by: GroupBy, table: &KernelTable, names: &KernelNames) -> Vec<Group> {
        let shorten = |name: &str| match name.split_once(" in /") {
            _ if by != GroupBy::Line => name.into(),
            Some((function, module)) => format!("{function} in {}", short_path(module)),
            None => short_path(name).to_owned(),
        };
        let both_names = |(name, calls): (Option<String>, Tally)| {
            ((name.clone(), name.as_deref().map(shorten)), calls)
        };
        let named = self.named.remove(&by).unwrap_or_default();
        let mut groups: BTreeMap<_, _> = named.into_iter().map(both_names).collect();
        for (key, row) in table.rows() {
            let (name, short_name) = match by {
                GroupBy::Shape if key.shape.grid_items() == 0 => (None, None),
                GroupBy::Shape => {
                    let (grid, workgroup) = (key.shape.grid, key.shape.workgroup.map(u64::from));
                    let shape = format!(
                        "[grid {}, workgroup {}]",
                        dimensions(grid),
                        dimensions(workgroup)
                    );
                    let with_shape = |kernel: &str| Some(format!("{kernel} {shape}"));
                    (
                        with_shape(table.name(key.kernel)),
                        with_shape(names.short(key.kernel)),
                    )
                }
                GroupBy::Category => {
                    let name = Some(Category::of(table.name(key.kernel)).name().to_owned());
                    (name.clone(), name)
                }
                _ => break,
            };
            let calls = Tally {
                count: row.durations.calls(),
                ns: row.durations.timed().ns,
            };
            groups.entry((name, short_name)).or_default().add(calls);
        }
        let group = |((name, short_name), calls): (_, Tally)| Group {
            name,
            short_name,
            calls: calls.count,
            total_ns: calls.ns,
        };
        let mut groups: Vec<_> = groups.into_iter().map(group).collect();
        groups.sort_by_key(|group| Reverse(group.total_ns));
        groups
    }
}

/// Such as `256` or `16x16`.
fn dimensions(sizes: [u64; 3]) -> String {
    match sizes {
        [x, 1, 1] => x.to_string(),
        [x, y, 1] => format!("{x}x{y}"),
        [x, y, z] => format!("{x}x{y}x{z}"),
    }
}
