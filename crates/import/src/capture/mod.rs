//! Our own captures.

mod catalog;
mod records;

use std::cell::RefCell;

use hsaprof_capture::tracing::{Event, Labels};
use hsaprof_capture::{self as capture, State};
use hsaprof_model::{
    Ending, Job, MemoryUse, Outcome, Process, Record, Region, Result, Scope, Span, guid,
};

use self::catalog::Indices;
use crate::read::Capture;
use crate::reader::{Emitter, ProcessReader};

impl ProcessReader for Capture {
    fn process(&self) -> Process {
        let header = self.process.clone().unwrap_or_default();
        let identity = (header.capture_id, &header.hostname, header.pid);
        Process {
            guid: if header.capture_id == 0 {
                String::new()
            } else {
                guid::derive(&identity)
            },
            source: self.path().into(),
            format: "hsaprof capture",
            is_as_in_its_file: self.later.is_empty(),
            has_only_statistics: false,
            hostname: header.hostname,
            pid: header.pid,
            parent_pid: header.parent_pid,
            command: header.program.clone(),
            program: header.program,
            rocm_version: header.rocm_version,
            run_id: header.run_id,
            pass: header.pass,
            rank: header.rank,
            job: (header.job_size > 0).then_some(Job {
                size: header.job_size,
                identity: header.job_identity,
            }),
        }
    }

    fn read(&self, out: &mut Emitter) -> Result<Outcome> {
        let mut labels = Labels::default();
        if out.needs.scopes {
            self.stream_traced(
                |_, _| {},
                |_, event| {
                    if let Event::Marker(marker) = event {
                        labels.add(marker);
                    }
                },
            )?;
        }
        let start_ns = self.process.as_ref().map_or(0, |header| header.start_ns);
        let reading = RefCell::new(Reading {
            out,
            indices: Indices::default(),
            labels,
            lifetime: Span::new(start_ns, start_ns),
            shifted: 0,
            result: Ok(()),
        });
        let totals = self.stream_traced(
            |file, dispatch| reading.borrow_mut().dispatch(file, dispatch),
            |file, event| reading.borrow_mut().event(file, event),
        )?;
        self.source.advance(self.source.bytes());
        reading.into_inner().finish(totals)
    }
}

struct Reading<'a, 'b> {
    out: &'a mut Emitter<'b>,
    indices: Indices,
    labels: Labels,
    lifetime: Span,
    shifted: u64,
    /// The first failure of the sink, which gets nothing after it.
    result: Result<()>,
}

impl Reading<'_, '_> {
    #[inline]
    fn push(&mut self, record: Record) {
        if self.result.is_ok() {
            self.result = self.out.push(record);
        }
    }

    fn dispatch(&mut self, file: &capture::Catalog, record: &capture::Dispatch) {
        let catalog = &mut self.out.catalog;
        self.indices.update(file, catalog);
        let mut dispatch = records::dispatch(record, file, &mut self.indices, catalog);
        if let Some(label) = self.labels.at(record.thread_id, record.submit_ns) {
            let name = catalog.strings.intern(label);
            dispatch.scope = Some(catalog.scopes.intern(Scope {
                name,
                ..Scope::default()
            }));
        }
        self.shifted += u64::from(record.flags & capture::Dispatch::SHIFTED != 0);
        self.lifetime.end_ns = self
            .lifetime
            .end_ns
            .max(record.complete_ns.max(record.submit_ns));
        self.push(dispatch.into());
    }

    fn event(&mut self, file: &capture::Catalog, event: &Event) {
        self.indices.update(file, &mut self.out.catalog);
        if let Some(record) = records::event(event, file, &mut self.indices, &mut self.out.catalog)
        {
            // Markers may come before the runtime starts.
            if let Some(span) = record.span().filter(|_| !matches!(event, Event::Pause(_))) {
                self.lifetime = self.lifetime.covering(span);
            }
            self.push(record);
        }
    }

    fn finish(mut self, totals: capture::Capture) -> Result<Outcome> {
        let (file, tracing) = (&totals.catalog, &totals.catalog.tracing);
        self.indices.update(file, &mut self.out.catalog);
        for range in &tracing.open_ranges {
            let region = records::marker(range, &mut self.out.catalog);
            let span = Span::new(range.start_ns, range.start_ns.max(self.lifetime.end_ns));
            self.push(
                Region {
                    span,
                    unfinished: true,
                    ..region
                }
                .into(),
            );
        }
        self.result?;
        let catalog = &mut self.out.catalog;
        catalog.thread_names.clone_from(&file.thread_names);
        let memory = tracing.memory.iter().map(|used| MemoryUse {
            agent: catalog.agent_with_node(used.node_id),
            allocations: used.allocations,
            frees: used.frees,
            peak_bytes: used.peak_bytes,
            unfreed_bytes: used.unfreed_bytes,
        });
        Ok(Outcome {
            ending: match totals.state {
                State::Closed => Ending::Closed,
                State::Running => Ending::Running,
                State::Recovered => Ending::Died,
                _ => Ending::Cut,
            },
            is_damaged: totals.damaged,
            has_gap: file.has_gap,
            lifetime: self.lifetime,
            queues: file.queues.len() as u64,
            dropped: totals.dropped,
            filtered: totals.filtered,
            missing: totals.missing(),
            unseen_packets: totals.unseen_packets,
            shifted: self.shifted,
            adjusted: totals.adjusted,
            dropped_events: tracing.dropped,
            has_all_copies: tracing.traces_copies
                && tracing.dropped == 0
                && tracing.unfinished_copies == 0,
            memory: Some(memory.collect()),
            has_only_integer_counters: false,
            notices: totals
                .warnings
                .iter()
                .chain(&file.notices)
                .cloned()
                .collect(),
        })
    }
}
