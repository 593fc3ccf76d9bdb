//! rocprofv2's records of calls, operations and markers, whether from a table or printed. They
//! name neither process nor thread.

use std::path::Path;

use hsaprof_model::{Context, Dispatch, MemoryCopy, Place, Region, RegionKind, Result, Span};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::formats::tables::run::RunTables;
use crate::list::{self, SpooledList};

#[derive(Clone, Copy)]
pub(super) enum Domain {
    HipApi,
    HsaApi,
    HipOperations,
    HsaOperations,
    HsaEvents,
    Roctx,
}

impl Domain {
    pub fn parse(name: &str) -> Result<Self, String> {
        match name {
            "HIP_API_DOMAIN" => Ok(Self::HipApi),
            "HSA_API_DOMAIN" => Ok(Self::HsaApi),
            "HIP_OPS_DOMAIN" => Ok(Self::HipOperations),
            "HSA_OPS_DOMAIN" => Ok(Self::HsaOperations),
            "HSA_EVT_DOMAIN" => Ok(Self::HsaEvents),
            "ROCTX_DOMAIN" => Ok(Self::Roctx),
            other => Err(format!("unknown domain {other:?}")),
        }
    }
}

pub(super) struct TracedEvent<'a> {
    pub domain: Domain,
    /// The function, the operation or the marker's text.
    pub name: &'a str,
    pub kernel: &'a str,
    /// The correlation id, or that of a marker range.
    pub id: u64,
    pub span: Span,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Event {
    HipCall,
    HsaCall,
    Marker,
    Kernel,
    Copy,
}

#[derive(Default)]
pub(super) struct Tracer {
    /// Each with its name, its correlation id and its times.
    events: SpooledList<(Event, String, u64, Span)>,
    /// When ranges stopped, by their position in `events`.
    stops: SpooledList<(usize, u64)>,
    /// By id, the position in `events` of each range that has started and not stopped.
    open_ranges: FxHashMap<u64, usize>,
    pops: u64,
    barriers: u64,
}

impl Tracer {
    pub fn add(&mut self, record: TracedEvent) -> Result<()> {
        let TracedEvent { id, span, .. } = record;
        // A launch's row has its kernel as a field that the header lacks.
        let function = record.name.split("\",\"").next().unwrap_or_default();
        let is_copy = || {
            ["copy", "fill"]
                .iter()
                .any(|word| function.to_lowercase().contains(word))
        };
        let (event, name, id) = match record.domain {
            Domain::HipApi => (Event::HipCall, function, id),
            Domain::HsaApi => (Event::HsaCall, function, id),
            Domain::HipOperations | Domain::HsaOperations if is_copy() => {
                (Event::Copy, function, id)
            }
            Domain::HipOperations if !record.kernel.is_empty() => {
                (Event::Kernel, record.kernel, id)
            }
            Domain::HipOperations | Domain::HsaOperations | Domain::HsaEvents => {
                self.barriers += 1;
                return Ok(());
            }
            Domain::Roctx if record.name.is_empty() => {
                match self.open_ranges.remove(&id) {
                    Some(at) => self.stops.push(&(at, span.end_ns))?,
                    None => self.pops += 1,
                }
                return Ok(());
            }
            Domain::Roctx => {
                if id != 0 {
                    self.open_ranges.insert(id, self.events.len());
                }
                (Event::Marker, record.name, 0)
            }
        };
        self.events.push(&(event, name.into(), id, span))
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
        let stops = list::by_position(self.stops.iter())?;
        for ((event, name, correlation_id, mut span), stop_ns) in self.events.iter().zip(stops) {
            span.end_ns = stop_ns.unwrap_or(span.end_ns);
            let (name, out) = (name.as_str(), &mut part.out);
            let strings = &mut out.catalog.strings;
            match event {
                Event::HipCall | Event::HsaCall => {
                    let category = match event {
                        Event::HipCall => "HIP_RUNTIME_API",
                        _ => "HSA_CORE_API",
                    };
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
