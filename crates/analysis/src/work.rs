//! What one process gave its GPUs to do, in order of time. GPU time, steps and findings read it
//! once the process has ended.

use std::collections::BTreeMap;

use hsaprof_model::{AgentKind, Catalog, Dispatch, MemoryCopy, Region, Result, Span};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::kernels::Role;
use crate::lines::LineId;
use crate::spill::{Keyed, SortedSpill, Spill};

/// Stands for an agent that the input does not name.
const NO_AGENT: u16 = u16::MAX;
const NO_LINE: LineId = LineId::MAX;

/// A kernel or a copy.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Work {
    pub start_ns: u64,
    pub end_ns: u64,
    /// When the host launched a kernel, or 0.
    pub launch_ns: u64,
    /// A copy's bytes. For a kernel, when the simulator was done with it, or, if the launch is not
    /// known, its correlation id.
    detail: u64,
    /// A kernel's row among those of the process, or a copy's line.
    pub row: u32,
    /// The index of a kernel's name.
    pub kernel: u32,
    /// A kernel's agent, or a copy's source.
    pub agent: u16,
    /// A copy's destination, or a kernel's line.
    destination: u16,
    /// A hash of the id of a kernel's queue.
    pub queue: u16,
    flags: u16,
}

impl Work {
    const COPY: u16 = 1;
    const WITH_HOST: u16 = 2;
    const FILL: u16 = 4;
    const COMMUNICATION: u16 = 8;
    const RUNTIME_KERNEL: u16 = 16;
    const COUNTED: u16 = 1 << 15;

    pub fn span(&self) -> Span {
        Span::new(self.start_ns, self.end_ns)
    }

    pub fn is_copy(&self) -> bool {
        self.flags & Self::COPY != 0
    }

    /// Whether it is a copy between host and GPU.
    pub fn is_with_host(&self) -> bool {
        self.flags & Self::WITH_HOST != 0
    }

    pub fn is_fill(&self) -> bool {
        self.flags & Self::FILL != 0
    }

    /// Whether it is a kernel with counters.
    pub fn is_counted(&self) -> bool {
        self.flags & Self::COUNTED != 0
    }

    pub fn role(&self) -> Role {
        if self.flags & (Self::COPY | Self::RUNTIME_KERNEL) != 0 {
            Role::Copies
        } else if self.flags & Self::COMMUNICATION != 0 {
            Role::Communicates
        } else {
            Role::Computes
        }
    }

    /// The line of the user's code that launched it.
    pub fn line(&self) -> Option<LineId> {
        let line = if self.is_copy() {
            self.row as LineId
        } else {
            self.destination
        };
        (line != NO_LINE).then_some(line)
    }

    /// Of a copy. 0 if unknown.
    pub fn bytes(&self) -> u64 {
        self.detail
    }

    /// A simulated kernel is interpreted until long after its modelled end. 0 on hardware.
    pub fn simulated_until_ns(&self) -> u64 {
        if self.launch_ns > 0 { self.detail } else { 0 }
    }

    /// The latest that it can have been launched.
    pub fn launched_by_ns(&self) -> u64 {
        if self.launch_ns > 0 {
            self.launch_ns
        } else {
            self.start_ns
        }
    }

    /// The index of a kernel's name, or `None` for a copy.
    pub fn name(&self) -> Option<u32> {
        (!self.is_copy()).then_some(self.kernel)
    }
}

impl Keyed for Work {
    type Key = u64;

    fn key(&self) -> u64 {
        self.start_ns
    }
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct ByCorrelation(Work);

impl Keyed for ByCorrelation {
    type Key = u64;

    fn key(&self) -> u64 {
        self.0.detail
    }
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct LaunchCall {
    correlation_id: u64,
    start_ns: u64,
}

impl Keyed for LaunchCall {
    type Key = u64;

    fn key(&self) -> u64 {
        self.correlation_id
    }
}

/// The timed kernels of one GPU.
#[derive(Clone, Copy)]
pub(crate) struct GpuUse {
    pub kernels: u64,
    /// From the start of the first to the end of the last.
    pub span: Span,
    /// Whether any is not one of the runtime's.
    pub has_own_kernels: bool,
    is_simulated: bool,
}

/// Takes the work of a process in any order.
#[derive(Default)]
pub(crate) struct WorkCollector {
    work: Spill<Work>,
    gpus: BTreeMap<u16, GpuUse>,
    pauses: Vec<Span>,
    /// Only for inputs whose dispatches do not say when they were launched.
    launch_calls: Spill<LaunchCall>,
    has_launch_times: bool,
}

pub(crate) fn narrow(agent: Option<u32>) -> u16 {
    agent
        .and_then(|index| index.try_into().ok())
        .unwrap_or(NO_AGENT)
}

pub(crate) fn widen(agent: u16) -> Option<u32> {
    (agent != NO_AGENT).then_some(agent.into())
}

impl WorkCollector {
    pub fn add_kernel(
        &mut self,
        catalog: &Catalog,
        dispatch: &Dispatch,
        (row, kernel): (usize, u32),
        role: Role,
        line: Option<LineId>,
    ) -> Result<()> {
        let Some(span) = dispatch.span else {
            return Ok(());
        };
        let span = Span::new(span.start_ns, span.end_ns.max(span.start_ns));
        let agent = narrow(dispatch.agent);
        let gpu = self.gpus.entry(agent).or_insert_with(|| GpuUse {
            kernels: 0,
            span,
            has_own_kernels: false,
            is_simulated: catalog
                .agent(dispatch.agent)
                .is_some_and(|gpu| gpu.is_simulated()),
        });
        gpu.kernels += 1;
        gpu.span = gpu.span.covering(span);
        gpu.has_own_kernels |= role != Role::Copies;
        self.has_launch_times |= dispatch.submit_ns > 0;
        let queue = dispatch.queue_id;
        let counted = if dispatch.counters.is_empty() {
            0
        } else {
            Work::COUNTED
        };
        self.work.push(Work {
            start_ns: span.start_ns,
            end_ns: span.end_ns,
            launch_ns: dispatch.submit_ns,
            detail: match dispatch.submit_ns {
                0 => dispatch.correlation_id,
                _ if gpu.is_simulated => dispatch.complete_ns,
                _ => 0,
            },
            row: row as u32,
            kernel,
            agent,
            destination: line.unwrap_or(NO_LINE),
            queue: (queue ^ queue >> 16 ^ queue >> 32) as u16,
            flags: counted
                | match role {
                    Role::Computes => 0,
                    Role::Communicates => Work::COMMUNICATION,
                    Role::Copies => Work::RUNTIME_KERNEL,
                },
        })
    }

    pub fn add_copy(
        &mut self,
        catalog: &Catalog,
        copy: &MemoryCopy,
        line: Option<LineId>,
    ) -> Result<()> {
        let name = &catalog.strings[copy.name];
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        let is_with_host =
            has(&["HOST", "Host"]) && has(&["DEVICE", "Device"]) || has(&["HtoD", "DtoH"]);
        let mut flags = Work::COPY;
        flags |= if is_with_host { Work::WITH_HOST } else { 0 };
        flags |= if has(&["FILL", "Fill", "Memset"]) {
            Work::FILL
        } else {
            0
        };
        self.work.push(Work {
            start_ns: copy.span.start_ns,
            end_ns: copy.span.end_ns.max(copy.span.start_ns),
            detail: copy.bytes.unwrap_or(0),
            row: line.unwrap_or(NO_LINE).into(),
            agent: narrow(copy.source_agent),
            destination: narrow(copy.destination_agent),
            flags,
            ..Work::default()
        })
    }

    /// For a call that launches kernels.
    pub fn add_launch_call(&mut self, call: &Region) -> Result<()> {
        if self.has_launch_times || call.correlation_id == 0 {
            return Ok(());
        }
        self.launch_calls.push(LaunchCall {
            correlation_id: call.correlation_id,
            start_ns: call.span.start_ns,
        })
    }

    pub fn add_pause(&mut self, pause: Span) {
        self.pauses.push(pause);
    }

    /// Finding the launch of each kernel among the calls costs two more sorts.
    pub fn finish(mut self, catalog: &Catalog, needs_launch_times: bool) -> Result<WorkLog> {
        let mut work = self.work.sorted();
        if needs_launch_times && !self.has_launch_times && !self.launch_calls.is_empty() {
            work = with_launch_times(work, &self.launch_calls.sorted())?;
        }
        self.pauses.sort_unstable();
        let only_gpu = self.gpus.keys().next().filter(|_| self.gpus.len() == 1);
        // rocprof v1 describes no GPU, and does not number those of copies as those of kernels.
        let owner = |(index, agent): (u16, &hsaprof_model::Agent)| match agent.kind {
            AgentKind::Gpu if agent.name.is_empty() => only_gpu.copied().or(Some(index)),
            AgentKind::Gpu => Some(index),
            _ => None,
        };
        Ok(WorkLog {
            work,
            owners: (0..NO_AGENT).zip(&catalog.agents).map(owner).collect(),
            only_gpu: only_gpu.copied(),
            gpus: self.gpus,
            pauses: self.pauses,
        })
    }
}

fn with_launch_times(
    work: SortedSpill<Work>,
    calls: &SortedSpill<LaunchCall>,
) -> Result<SortedSpill<Work>> {
    let (mut kernels, mut joined) = (Spill::default(), Spill::default());
    let mut reader = work.reader()?;
    while let Some(work) = reader.read()? {
        if work.is_copy() {
            joined.push(work)?;
        } else {
            kernels.push(ByCorrelation(work))?;
        }
    }
    drop(reader);
    drop(work);
    let kernels = kernels.sorted();
    let (mut kernels, mut calls) = (kernels.reader()?, calls.reader()?);
    let mut next_call = calls.read()?;
    while let Some(ByCorrelation(mut kernel)) = kernels.read()? {
        while next_call.is_some_and(|call| call.correlation_id < kernel.detail) {
            next_call = calls.read()?;
        }
        if let Some(call) = next_call.filter(|call| call.correlation_id == kernel.detail) {
            (kernel.launch_ns, kernel.detail) = (call.start_ns, 0);
        }
        joined.push(kernel)?;
    }
    Ok(joined.sorted())
}

pub(crate) struct WorkLog {
    pub work: SortedSpill<Work>,
    /// By agent.
    pub gpus: BTreeMap<u16, GpuUse>,
    /// In order.
    pauses: Vec<Span>,
    /// For each agent, the GPU that its copies count for.
    owners: Vec<Option<u16>>,
    only_gpu: Option<u16>,
}

impl WorkLog {
    /// The GPUs that it keeps busy. A copy that names no agent counts for the only GPU in use.
    pub fn gpus_of(&self, work: &Work) -> [Option<u16>; 2] {
        let ends = [work.agent, work.destination];
        if !work.is_copy() {
            return [Some(work.agent), None];
        } else if ends == [NO_AGENT; 2] {
            return [self.only_gpu, None];
        }
        let [source, destination] = ends.map(|agent| *self.owners.get(usize::from(agent))?);
        [source, destination.filter(|_| destination != source)]
    }

    pub fn has_pauses(&self) -> bool {
        !self.pauses.is_empty()
    }

    /// How much of `span` collection was paused for.
    pub fn paused_ns(&self, span: Span) -> u64 {
        let first = self
            .pauses
            .partition_point(|pause| pause.end_ns <= span.start_ns);
        let pauses = self.pauses[first..]
            .iter()
            .take_while(|pause| pause.start_ns < span.end_ns);
        let parts = pauses.map(|&pause| overlap(pause, span).duration_ns());
        parts.fold(0, u64::saturating_add).min(span.duration_ns())
    }
}

/// It has no duration if they do not overlap.
pub(crate) fn overlap(a: Span, b: Span) -> Span {
    Span::new(a.start_ns.max(b.start_ns), a.end_ns.min(b.end_ns))
}

/// The time that spans cover, given in the order of their starts.
#[derive(Clone, Copy, Default)]
pub(crate) struct Coverage {
    pub until_ns: u64,
    pub ns: u64,
}

impl Coverage {
    pub fn add(&mut self, span: Span) {
        self.ns += span.end_ns.saturating_sub(span.start_ns.max(self.until_ns));
        self.until_ns = self.until_ns.max(span.end_ns).max(span.start_ns);
    }
}
