//! Puts together the rows of one dispatch: a row for each counter or die, in any order, and one of
//! the kernel trace.

use hsaprof_model::{Catalog, Context, Dispatch, Place, Result, Scope, Sorter, Span};

use super::run::Part;
use crate::formats::rocprofiler_sdk::add_up_instances;

const SORTER_BYTES: usize = 16 << 20;

/// The number of a process, then the dispatch's id or else its correlation id.
type Key = (usize, u64);

pub(super) struct Counted {
    /// Each with whether it is from the kernel trace.
    sorter: Sorter<Key, (bool, Dispatch)>,
    /// The oldest kernel traces have no dispatch ids.
    pub(super) is_by_correlation: bool,
    pub(super) has_any: bool,
}

impl Default for Counted {
    fn default() -> Self {
        Self {
            sorter: Sorter::new(SORTER_BYTES),
            is_by_correlation: false,
            has_any: false,
        }
    }
}

impl Counted {
    /// Those of counters must come before those of the kernel trace.
    pub(super) fn add(&mut self, part: usize, is_traced: bool, dispatch: Dispatch) -> Result<()> {
        self.has_any = true;
        let id = if self.is_by_correlation {
            dispatch.correlation_id
        } else {
            dispatch.id
        };
        self.sorter.push((part, id), &(is_traced, dispatch))
    }

    pub(super) fn finish(self, parts: &mut [Part], context: &Context) -> Result<()> {
        let mut repeats = vec![0; parts.len()];
        let mut pass_on = |key: Key, alike: &mut Vec<(bool, Dispatch)>, parts: &mut [Part]| {
            alike.drain(..).try_for_each(|(_, mut dispatch)| {
                repeats[key.0] += add_up_instances(&mut dispatch.counters);
                parts[key.0].out.push(dispatch)
            })
        };
        // The dispatches with the present key, each with whether the kernel trace has given its row.
        let (mut present, mut alike) = ((0, 0), Vec::<(bool, Dispatch)>::new());
        for entry in self.sorter.finish()?.iter()? {
            let (key, (is_traced, new)) = entry?;
            // Rows that all have one id must not make the search for a twin slow.
            if key != present || alike.len() > 1024 {
                pass_on(std::mem::replace(&mut present, key), &mut alike, parts)?;
            }
            let catalog = &mut parts[key.0].out.catalog;
            let is_twin = |(is_complete, old): &&mut (bool, Dispatch)| {
                if is_traced {
                    !is_complete
                        && (self.is_by_correlation || old.agent == new.agent)
                        && is_same(catalog, old, &new)
                } else {
                    // Equal times settle it, even where somebody has edited one of the rows.
                    let has_same_times = old.span.is_some() && old.span == new.span;
                    (old.id, old.agent, old.queue_id) == (new.id, new.agent, new.queue_id)
                        && (has_same_times
                            || (old.kernel, old.grid_size) == (new.kernel, new.grid_size))
                }
            };
            match alike.iter_mut().rev().find(is_twin) {
                Some((is_complete, old)) if is_traced => {
                    *is_complete = true;
                    complete(catalog, old, &new);
                }
                Some((_, old)) => old.counters.extend(new.counters),
                None => alike.push((is_traced, new)),
            }
        }
        pass_on(present, &mut alike, parts)?;
        for (part, repeats) in parts
            .iter()
            .zip(repeats)
            .filter(|&(_, repeats)| repeats > 0)
        {
            let cause = format!(
                "{repeats} values repeat a counter of their dispatch, and were added to it as instances"
            );
            context.warn(&part.out.catalog.process.source, Place::Whole, cause);
        }
        Ok(())
    }
}

/// Files of two runs may share a prefix. Names do not tell: a kernel trace can rename kernels.
fn is_same(catalog: &Catalog, counted: &Dispatch, traced: &Dispatch) -> bool {
    let (a, b) = (catalog.kernel(counted), catalog.kernel(traced));
    let is_apart = |(a, b): (Span, Span)| a.end_ns < b.start_ns || b.end_ns < a.start_ns;
    (a.name == b.name || (a.id == b.id && a.id != 0))
        && (counted.thread_id == traced.thread_id || traced.thread_id == 0)
        && !counted.span.zip(traced.span).is_some_and(is_apart)
}

fn complete(catalog: &mut Catalog, counted: &mut Dispatch, traced: &Dispatch) {
    let name = catalog.kernel(traced).name;
    if name != catalog.kernel(counted).name {
        counted.scope = Some(catalog.scopes.intern(Scope {
            name,
            ..Scope::default()
        }));
    }
    counted.stream_id = traced.stream_id;
    (counted.graph_id, counted.graph_node) = (traced.graph_id, traced.graph_node);
    counted.span = traced.span.or(counted.span);
    (counted.grid_size, counted.workgroup_size) = (traced.grid_size, traced.workgroup_size);
}
