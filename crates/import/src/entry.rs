//! One process among the inputs, and the stages that its records go through.

use std::sync::Arc;

use hsaprof_model::{Catalog, Context, Outcome, Place, Process, Record, Result, Sink, Span};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use crate::formats::capture;
use crate::kernel_names::{KernelNames, Respell};
use crate::overlap::{Covered, WithoutCovered};
use crate::passes::Join;
use crate::reader::{Emitter, ProcessReader, Stage};
use crate::window::Cut;

/// No machine has run a kernel this soon after booting, so a dispatch that starts at 0 and ends
/// later than this has lost its start.
const LEAST_UPTIME_NS: u64 = 10_000_000_000;

pub(crate) struct Entry {
    pub(crate) process: Process,
    pub(crate) reader: Arc<dyn ProcessReader>,
    /// The position of its format, richest first. An earlier output of this command comes last.
    pub(crate) format_order: usize,
    /// Processes from one group of files never repeat each other.
    pub(crate) group: usize,
    /// The same process in the later passes of a counter run.
    pub(crate) later_passes: Vec<Entry>,
    /// Other forms of this very run, which have counters that it lacks.
    pub(crate) other_forms: Vec<Entry>,
    /// The parts of it that are read from other inputs.
    pub(crate) covered: Vec<Covered>,
    /// Once it has been read: its first start and last end, if it has dispatches. `Some(None)` if
    /// those have no times.
    pub(crate) extent: Mutex<Option<Option<Span>>>,
}

impl Entry {
    pub(crate) fn new(
        process: Process,
        reader: Arc<dyn ProcessReader>,
        format_order: usize,
        group: usize,
    ) -> Self {
        Self {
            process,
            reader,
            format_order,
            group,
            later_passes: Vec::new(),
            other_forms: Vec::new(),
            covered: Vec::new(),
            extent: Mutex::default(),
        }
    }

    /// The same process, with nothing joined to it or left out of it.
    pub(crate) fn as_in_its_files(&self) -> Self {
        Self::new(
            self.process.clone(),
            self.reader.clone(),
            self.format_order,
            self.group,
        )
    }

    pub(crate) fn is_capture(&self) -> bool {
        self.process.format == capture::FORMAT.name
    }

    /// The processes that it takes counters from.
    pub(crate) fn joined(&self) -> impl Iterator<Item = &Entry> {
        self.other_forms.iter().chain(&self.later_passes)
    }

    /// The bytes that [`Self::stream`] counts towards the progress.
    pub(crate) fn bytes(&self) -> u64 {
        let joined: u64 = self
            .joined()
            .map(|other| self.reader.bytes() + other.reader.bytes())
            .sum();
        self.reader.bytes() + joined
    }

    /// With the counters of all passes, and without what other inputs have.
    pub(crate) fn stream(
        &self,
        cut: Option<&Cut>,
        names: Option<KernelNames>,
        sink: &mut dyn Sink,
        context: &Context,
    ) -> Result<()> {
        let join = Join::of(self, context)?;
        let mut stages = self.own_stages(context);
        if let Some(join) = &join {
            stages.push(Box::new(join.stage()?));
        }
        if !self.covered.is_empty() {
            stages.push(Box::new(WithoutCovered(&self.covered)));
        }
        stages.extend(cut.map(|cut| Box::new(cut) as _));
        stages.extend(names.map(|names| Box::new(Respell { names, done: 0 }) as _));
        Emitter::new(self.process.clone(), stages, sink, context).stream(&*self.reader)
    }

    /// As it is in its files.
    pub(crate) fn stream_alone(&self, sink: &mut dyn Sink, context: &Context) -> Result<()> {
        Emitter::new(
            self.process.clone(),
            self.own_stages(context),
            sink,
            context,
        )
        .stream(&*self.reader)
    }

    /// Like [`Self::stream_alone`], for a sink that fails once it has seen enough. Faults of the
    /// input are left to the real reading.
    pub(crate) fn sample(&self, sink: &mut dyn Sink) {
        let context = Context::default();
        let mut out = Emitter::new(
            self.process.clone(),
            self.own_stages(&context),
            sink,
            &context,
        );
        out.is_sample = true;
        let _ = out.stream(&*self.reader);
    }

    fn own_stages(&self, context: &Context) -> Vec<Box<dyn Stage + '_>> {
        if self.is_capture() {
            return Vec::new();
        }
        vec![Box::new(Tidy {
            entry: self,
            context: context.clone(),
            queues: FxHashSet::default(),
            extent: None,
            has_copies: false,
            half_timed: 0,
            backwards: 0,
        })]
    }
}

/// Does for other profilers' files what a capture needs no help with.
struct Tidy<'a> {
    entry: &'a Entry,
    context: Context,
    queues: FxHashSet<(Option<u32>, u64)>,
    extent: Option<Span>,
    has_copies: bool,
    half_timed: u64,
    backwards: u64,
}

impl Stage for Tidy<'_> {
    fn edit(&mut self, _: &mut Catalog, records: &mut Vec<Record>) -> Result<()> {
        let lacks_a_time = |span: &mut Span| {
            span.start_ns.min(span.end_ns) == 0 && span.start_ns.max(span.end_ns) > LEAST_UPTIME_NS
        };
        for record in records {
            match record {
                Record::Dispatch(dispatch) => {
                    self.queues.insert((dispatch.agent, dispatch.queue_id));
                    self.half_timed += u64::from(dispatch.span.take_if(lacks_a_time).is_some());
                }
                Record::MemoryCopy(_) => self.has_copies = true,
                _ => {}
            }
            if let Some(span) = record.span() {
                self.backwards += u64::from(span.end_ns < span.start_ns);
                self.extent = Some(self.extent.map_or(span, |extent| extent.covering(span)));
            }
        }
        Ok(())
    }

    fn end(&mut self, catalog: &Catalog, outcome: &mut Outcome) {
        if outcome.queues == 0 {
            outcome.queues = self.queues.len() as u64;
        }
        outcome.has_all_copies |= self.has_copies;
        *self.entry.extent.lock() = (!self.queues.is_empty()).then_some(self.extent);
        for (count, cause) in [
            (
                self.half_timed,
                "dispatches with 0 for one of their two times count as untimed",
            ),
            (
                self.backwards,
                "records that end before they start count as no time",
            ),
        ] {
            if count > 0 {
                self.context.warn(
                    &catalog.process.source,
                    Place::Whole,
                    format!("{cause}: {count}"),
                );
            }
        }
    }
}
