//! What a viewer shows about a slice.

use std::borrow::Cow;

use hsaprof_import::rocpd_schema::PAUSE;
use hsaprof_model::{Catalog, Dispatch, Record, ScopeId, Span};

use super::Position;
use crate::Options;

pub(crate) struct Slice<'a> {
    pub(super) record: &'a Record,
    pub(super) span: Span,
    pub(super) is_on_gpu: bool,
    /// The ids of the arrows that start at it, and of the one that points at it.
    pub(super) arrows_out: &'a [u64],
    pub(super) arrow_in: Option<u64>,
    pub(super) catalog: &'a Catalog,
    options: &'a Options,
}

pub(super) enum Detail<'a> {
    Number(u64),
    Signed(i64),
    Text(&'a str),
    Line(String),
}

impl<'a> Slice<'a> {
    pub(super) fn new(
        record: &'a Record,
        position: Position,
        arrows: &'a [u64],
        catalog: &'a Catalog,
        options: &'a Options,
    ) -> Self {
        let is_on_gpu = position.is_on_gpu;
        Self {
            record,
            span: position.span(),
            is_on_gpu,
            arrows_out: if is_on_gpu { &[] } else { arrows },
            arrow_in: arrows.first().copied().filter(|_| is_on_gpu),
            catalog,
            options,
        }
    }

    pub(super) fn category_and_name(&self) -> (&'a str, Cow<'a, str>) {
        let catalog = self.catalog;
        let (category, name) = match self.record {
            Record::Region(launch) if self.is_on_gpu => {
                let name = format!("Graph {}", launch.graph_id.unwrap_or_default());
                return ("GRAPH_LAUNCH", name.into());
            }
            Record::Region(region) => (&catalog.strings[region.category], catalog.title(region)),
            Record::Dispatch(dispatch) => {
                ("KERNEL_DISPATCH", self.options.name_of(catalog, dispatch))
            }
            Record::MemoryCopy(copy) => ("MEMORY_COPY", &catalog.strings[copy.name]),
            Record::Allocation(allocation) => ("MEMORY_ALLOCATION", allocation.kind.name()),
            _ => PAUSE,
        };
        (category, name.into())
    }

    pub(super) fn stack(&self) -> Option<ScopeId> {
        match self.record {
            Record::Dispatch(dispatch) => dispatch.stack,
            Record::Region(region) => region.stack,
            Record::MemoryCopy(copy) => copy.stack,
            Record::Allocation(allocation) => allocation.stack,
            _ => None,
        }
    }

    /// Only what the input has.
    pub(super) fn details(&self, mut add: impl FnMut(&'static str, Detail<'a>)) {
        if let Some(line) = self.catalog.line(self.stack()) {
            add("line", Detail::Line(line));
        }
        if let Some(operator) = self.catalog.operator(self.stack(), None) {
            add("operator", Detail::Text(operator));
        }
        let mut numbers = |numbers: &[(&'static str, Option<u64>)]| {
            for &(key, value) in numbers {
                if let Some(value) = value {
                    add(key, Detail::Number(value));
                }
            }
        };
        let (key, text) = match self.record {
            Record::Dispatch(dispatch) => {
                numbers(&self.numbers_of(dispatch));
                let label = self.catalog.label(dispatch);
                if self.options.kernel_rename && label.is_some() {
                    (
                        "kernel",
                        &self.catalog.strings[self.catalog.kernel(dispatch).name],
                    )
                } else {
                    ("range", label.unwrap_or_default())
                }
            }
            Record::Region(region) => {
                numbers(&[
                    ("correlation_id", known(region.correlation_id)),
                    ("stream", region.stream_id),
                    ("bytes", region.bytes),
                    ("graph", region.graph_id),
                    ("unfinished", region.unfinished.then_some(1)),
                ]);
                if let Some(result) = region.result {
                    add("result", Detail::Signed(result.into()));
                }
                ("arguments", &*region.arguments)
            }
            Record::MemoryCopy(copy) => {
                return numbers(&[
                    ("bytes", copy.bytes),
                    ("correlation_id", known(copy.correlation_id)),
                    ("tid", known(copy.thread_id.into())),
                    ("stream", copy.stream_id),
                    ("graph", copy.graph_id),
                    ("graph_node", copy.graph_node),
                ]);
            }
            Record::Allocation(allocation) => {
                numbers(&[
                    ("bytes", Some(allocation.bytes)),
                    ("address", known(allocation.address)),
                    ("correlation_id", known(allocation.correlation_id)),
                ]);
                ("level", allocation.level.name())
            }
            _ => return,
        };
        if !text.is_empty() {
            add(key, Detail::Text(text));
        }
    }

    fn numbers_of(&self, dispatch: &Dispatch) -> [(&'static str, Option<u64>); 15] {
        let kernel = self.catalog.kernel(dispatch);
        let submit_ns = known(dispatch.submit_ns);
        [
            ("dispatch_id", Some(dispatch.id)),
            ("correlation_id", known(dispatch.correlation_id)),
            ("tid", known(dispatch.thread_id.into())),
            ("stream", dispatch.stream_id),
            // Without a stream, the track is the queue.
            ("queue", dispatch.stream_id.and(Some(dispatch.queue_id))),
            ("graph", dispatch.graph_id),
            ("graph_node", dispatch.graph_node),
            (
                "queued_ns",
                submit_ns.and_then(|time| self.span.start_ns.checked_sub(time)),
            ),
            ("grid_size", known(dispatch.grid_items())),
            ("workgroup_size", known(dispatch.workgroup_items())),
            ("lds_bytes", dispatch.lds_size.map(u64::from)),
            ("scratch_bytes", dispatch.scratch_size.map(u64::from)),
            ("arch_vgprs", kernel.arch_vgprs.map(u64::from)),
            ("accum_vgprs", kernel.accum_vgprs.map(u64::from)),
            ("sgprs", kernel.sgprs.map(u64::from)),
        ]
    }
}

/// For a number whose 0 means that the input lacks it.
fn known(value: u64) -> Option<u64> {
    (value != 0).then_some(value)
}
