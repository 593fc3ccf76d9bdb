//! rocprofv2's records of calls, operations and markers, whether from a table or printed. They
//! name neither process nor thread.

use std::path::Path;

use hsaprof_model::{
    Context, Dispatch, MemoryCopy, Place, Region, RegionKind, Result, Span, Strings, Text,
};
use rustc_hash::FxHashMap;

use crate::formats::tables::run::RunTables;

pub(super) struct TracedEvent<'a> {
    pub domain: &'a str,
    /// The function, the operation or the marker's text.
    pub name: &'a str,
    pub kernel: &'a str,
    /// The correlation id, or that of a marker range.
    pub id: u64,
    pub span: Span,
}

#[derive(Clone, Copy)]
enum Event {
    Call(&'static str),
    Marker,
    Kernel,
    Copy,
}

#[derive(Default)]
pub(super) struct Tracer {
    strings: Strings,
    events: Vec<(Event, Text, u64, Span)>,
    /// By id, the position in `events` of each range that has started and not stopped.
    open_ranges: FxHashMap<u64, usize>,
    pops: u64,
    barriers: u64,
}

impl Tracer {
    pub fn add(&mut self, record: TracedEvent) -> Result<(), String> {
        let TracedEvent { id, span, .. } = record;
        // A launch's row has its kernel as a field that the header lacks.
        let function = record.name.split("\",\"").next().unwrap_or_default();
        let is_copy = ["copy", "fill"]
            .iter()
            .any(|word| function.to_lowercase().contains(word));
        let (event, name, id) = match record.domain {
            "HIP_API_DOMAIN" => (Event::Call("HIP_RUNTIME_API"), function, id),
            "HSA_API_DOMAIN" => (Event::Call("HSA_CORE_API"), function, id),
            "HIP_OPS_DOMAIN" | "HSA_OPS_DOMAIN" if is_copy => (Event::Copy, function, id),
            "HIP_OPS_DOMAIN" if !record.kernel.is_empty() => (Event::Kernel, record.kernel, id),
            "HIP_OPS_DOMAIN" | "HSA_OPS_DOMAIN" | "HSA_EVT_DOMAIN" => {
                self.barriers += 1;
                return Ok(());
            }
            "ROCTX_DOMAIN" if record.name.is_empty() => {
                match self.open_ranges.remove(&id) {
                    Some(at) => self.events[at].3.end_ns = span.end_ns,
                    None => self.pops += 1,
                }
                return Ok(());
            }
            "ROCTX_DOMAIN" => {
                if id != 0 {
                    self.open_ranges.insert(id, self.events.len());
                }
                (Event::Marker, record.name, 0)
            }
            other => return Err(format!("unknown domain {other:?}")),
        };
        self.events
            .push((event, self.strings.intern(name), id, span));
        Ok(())
    }

    pub fn finish(self, path: &Path, run: &mut RunTables, context: &Context) -> Result<()> {
        let warn = |count: u64, what| {
            if count > 0 {
                context.warn(path, Place::Whole, format!("{count} {what}"));
            }
        };
        warn(
            self.pops,
            "pushed ranges are read as marks, since rocprofv2 writes the two alike",
        );
        warn(
            self.barriers,
            "operations are neither kernels nor copies, and are left out",
        );
        if self.events.is_empty() {
            return Ok(());
        }
        let part = run.find("", 0, 0, path);
        let part = run.part(part);
        // The kernel trace has the same kernels, and more about them.
        let has_kernel_trace = part.dispatches > 0;
        for (event, name, correlation_id, span) in self.events {
            let (name, out) = (&self.strings[name], &mut part.out);
            let strings = &mut out.catalog.strings;
            match event {
                Event::Call(category) => {
                    let (category, name) = (strings.intern(category), strings.intern(name));
                    out.push(Region {
                        category,
                        name,
                        correlation_id,
                        span,
                        ..Region::default()
                    })?;
                }
                Event::Marker => {
                    let (kind, category) = (RegionKind::Marker, strings.intern("MARKER_CORE_API"));
                    out.push(Region {
                        kind,
                        category,
                        message: name.into(),
                        span,
                        ..Region::default()
                    })?;
                }
                Event::Kernel if has_kernel_trace => {}
                Event::Kernel => {
                    part.dispatches += 1;
                    let (id, kernel) = (part.dispatches, out.catalog.kernel_named(name));
                    out.push(Dispatch {
                        id,
                        kernel,
                        correlation_id,
                        span: Some(span),
                        ..Dispatch::default()
                    })?;
                }
                Event::Copy => {
                    let name = strings.intern(name);
                    out.push(MemoryCopy {
                        name,
                        correlation_id,
                        span,
                        ..MemoryCopy::default()
                    })?;
                }
            }
        }
        Ok(())
    }
}
