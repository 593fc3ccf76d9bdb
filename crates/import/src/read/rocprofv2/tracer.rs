//! rocprofv2's records of calls, operations and markers, whether from a table or printed. They
//! name neither process nor thread.

use std::path::Path;

use rustc_hash::FxHashMap;

use crate::read::tables::run::Run;
use crate::{Context, Dispatch, Kernel, MemoryCopy, Place, Region, Span, Strings, Text};

pub(super) struct Record<'a> {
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
    pub fn add(&mut self, record: Record) -> Result<(), String> {
        let Record { id, span, .. } = record;
        // A launch's row has its kernel as a field that the header lacks.
        let function = record.name.split("\",\"").next().unwrap_or_default();
        let is_copy = ["copy", "fill"]
            .iter()
            .any(|it| function.to_lowercase().contains(it));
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

    pub fn finish(self, path: &Path, run: &mut Run, context: &Context) {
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
            return;
        }
        let part = run.find("", 0, 0, path);
        let part = run.part(part);
        // The kernel trace has the same kernels, and more about them.
        let has_kernel_trace = !part.dispatches.is_empty();
        for (event, name, correlation_id, span) in self.events {
            let name = part.strings.intern(&self.strings[name]);
            let (category, message) = match event {
                Event::Call(category) => (category, Text::default()),
                Event::Marker => ("MARKER_CORE_API", name),
                Event::Kernel if has_kernel_trace => continue,
                Event::Kernel => {
                    let dispatch = Dispatch {
                        id: part.dispatches.len() as u64 + 1,
                        kernel: part.kernel_index(Kernel {
                            name,
                            ..Kernel::default()
                        }),
                        correlation_id,
                        span: Some(span),
                        ..Dispatch::default()
                    };
                    part.dispatches.push(dispatch);
                    continue;
                }
                Event::Copy => {
                    part.copies.push(MemoryCopy {
                        name,
                        correlation_id,
                        span,
                        ..MemoryCopy::default()
                    });
                    continue;
                }
            };
            let category = part.strings.intern(category);
            part.regions.push(Region {
                category,
                name,
                message,
                correlation_id,
                span,
                ..Region::default()
            });
        }
    }
}
