//! Our own captures.

mod catalog;
mod ranges;
mod records;
mod stacks;

use std::cell::RefCell;
use std::path::Path;

use hsaprof_capture::tracing::Event;
use hsaprof_capture::{self as capture, State};
use hsaprof_model::{
    AgedOut, Context, Ending, Error, Job, MemoryUse, Outcome, Process, Record, Region, Result,
    Span, guid,
};

use self::catalog::Indices;
use self::ranges::{RangeSorter, Ranges};
use self::stacks::{GraphNodes, StackIndex};
use crate::reader::{Claim, Emitter, Format, Probe, ProcessReader, Readers};
use crate::source::Source;

pub(crate) const FORMAT: Format = Format {
    name: "hsaprof capture",
    recognise,
    open,
};

/// A file with our extension is claimed whatever it holds, so that its fault gets named.
fn recognise(probe: &Probe) -> Option<Claim> {
    let has_magic = probe.head.starts_with(&capture::file_header()[..8]);
    let name = probe.source.name();
    let is_named_so = Path::new(&name).extension() == Some(capture::EXTENSION.as_ref());
    (has_magic || is_named_so).then_some(Claim::Alone)
}

fn open(files: &[Source], _: &Context) -> Result<Readers> {
    let source = files[0].unpacked()?;
    let header = capture::read_process(source.on_disk()).map_err(renamed(&source))?;
    let header = header.unwrap_or_default();
    let bytes = capture::size_on_disk(source.on_disk()).map_err(renamed(&source))?;
    Ok(vec![Box::new(CaptureFile {
        source,
        header,
        bytes,
    })])
}

/// The error is about the file on disk, which may be a temporary one.
fn renamed(source: &Source) -> impl Fn(capture::Error) -> Error {
    move |error| {
        let (text, start) = (
            error.to_string(),
            format!("{}: ", source.on_disk().display()),
        );
        Error::file(source.path(), text.strip_prefix(&start).unwrap_or(&text))
    }
}

struct CaptureFile {
    source: Source,
    /// Empty if the file was cut before the end of its first record.
    header: capture::Process,
    /// With its earlier segments.
    bytes: u64,
}

impl CaptureFile {
    /// The first reading, for what is written only after the dispatches that need it.
    fn read_ahead(&self, out: &mut Emitter) -> Result<(Ranges, Option<StackIndex>)> {
        let (needs_ranges, needs_stacks) =
            (out.needs.scopes, out.needs.stacks && self.header.has_stacks);
        if !needs_ranges && !needs_stacks {
            return Ok(Default::default());
        }
        let (mut sorter, mut nodes, mut result) =
            (RangeSorter::new(), GraphNodes::default(), Ok(()));
        let catalog = &mut out.catalog;
        let add = |_: &capture::Catalog, event: &Event| {
            if let (true, Event::Marker(marker), Ok(())) = (needs_ranges, event, &result) {
                result = sorter.add(marker, marker.end_ns(), catalog);
            }
        };
        let totals = capture::read_traced(
            self.source.on_disk(),
            |file, dispatch| nodes.add(file, dispatch),
            add,
        );
        result?;
        let file = totals.map_err(renamed(&self.source))?.catalog;
        for range in file.tracing.open_ranges.iter().filter(|_| needs_ranges) {
            sorter.add(range, u64::MAX, catalog)?;
        }
        Ok((
            sorter.finish(catalog)?,
            needs_stacks.then(|| StackIndex::new(file, nodes)),
        ))
    }
}

impl ProcessReader for CaptureFile {
    fn process(&self) -> Process {
        let header = self.header.clone();
        let identity = (header.capture_id, &header.hostname, header.pid);
        Process {
            guid: if header.capture_id == 0 {
                String::new()
            } else {
                guid::derive(&identity)
            },
            hostname: header.hostname,
            pid: header.pid,
            parent_pid: header.parent_pid,
            command: header.program.clone(),
            program: header.program,
            rocm_version: header.rocm_version,
            run_id: header.run_id,
            start_unix_ns: header.start_unix_ns,
            pass: header.pass,
            rank: header.rank,
            job: (header.job_size > 0).then_some(Job {
                size: header.job_size,
                identity: header.job_identity,
            }),
            ..Process::default()
        }
    }

    fn bytes(&self) -> u64 {
        self.bytes
    }

    fn read(&self, out: &mut Emitter) -> Result<Outcome> {
        let (ranges, stacks) = self.read_ahead(out)?;
        out.catalog.code = crate::code::kept_beside(self.source.path(), &out.context);
        let start_ns = self.header.start_ns;
        let reading = RefCell::new(Reading {
            out,
            indices: Indices::default(),
            ranges,
            stacks,
            lifetime: Span::new(start_ns, start_ns),
            first_ns: u64::MAX,
            shifted: 0,
            result: Ok(()),
        });
        let totals = capture::read_traced(
            self.source.on_disk(),
            |file, dispatch| reading.borrow_mut().dispatch(file, dispatch),
            |file, event| reading.borrow_mut().event(file, event),
        )
        .map_err(renamed(&self.source))?;
        self.source.advance(self.bytes);
        reading.into_inner().finish(totals)
    }
}

struct Reading<'a, 'b> {
    out: &'a mut Emitter<'b>,
    indices: Indices,
    ranges: Ranges,
    stacks: Option<StackIndex>,
    lifetime: Span,
    /// When the first of the dispatches was submitted.
    first_ns: u64,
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
        if let Some(stacks) = &mut self.stacks {
            dispatch.stack = stacks.of_dispatch(record, catalog);
        }
        match self.ranges.at((record.thread_id, record.submit_ns)) {
            Ok(scope) => dispatch.scope = scope,
            Err(error) => self.result = Err(error),
        }
        self.first_ns = self.first_ns.min(record.submit_ns);
        self.shifted += u64::from(record.flags & capture::Dispatch::SHIFTED != 0);
        self.lifetime.end_ns = self
            .lifetime
            .end_ns
            .max(record.complete_ns.max(record.submit_ns));
        self.push(dispatch.into());
    }

    fn event(&mut self, file: &capture::Catalog, event: &Event) {
        if let (Event::Call(call), false) = (event, self.out.needs.calls) {
            self.lifetime = self
                .lifetime
                .covering(Span::new(call.start_ns, call.end_ns));
            return;
        }
        self.indices.update(file, &mut self.out.catalog);
        let catalog = &mut self.out.catalog;
        let stack = self
            .stacks
            .as_mut()
            .and_then(|stacks| stacks.get(records::stack_id(event), catalog));
        if let Some(record) = records::event(event, stack, file, &mut self.indices, catalog) {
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
        let late_start = totals.late_start.as_ref();
        let aged_out = late_start.iter().flat_map(|start| &start.kernels);
        let aged_out = aged_out.map(|kernel| AgedOut {
            kernel: self.indices.kernel(kernel.kernel_id, file, catalog),
            calls: kernel.calls,
            total_ns: kernel.total_ns,
            min_ns: kernel.min_ns,
            max_ns: kernel.max_ns,
        });
        let aged_out = aged_out.collect();
        if let Some(start) = late_start {
            self.lifetime.start_ns = self.first_ns.min(start.start_ns);
            self.lifetime.end_ns = self.lifetime.end_ns.max(start.start_ns);
        }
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
            starts_late: late_start.is_some(),
            filtered_earlier: late_start.map_or(0, |start| start.filtered),
            aged_out,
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
                .chain(self.stacks.iter().flat_map(StackIndex::notices))
                .collect(),
        })
    }
}
