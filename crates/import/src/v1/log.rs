//! The records of one run.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::grammar::{CallLine, OperationLine};
use super::{Dispatches, Kind, Row, arguments, owners};
use crate::list::SpooledList;
use hsaprof_model::{Result, Span, Strings, Text};

/// What AMD's tables call a barrier.
pub const BARRIER: &str = "<barrier packet>";

/// Records are in the order of the input. Only names and the texts of markers stay in memory.
#[derive(Default)]
pub struct Log {
    pub strings: Strings,
    pub dispatches: Dispatches,
    pub hsa: SpooledList<Call>,
    pub hip: SpooledList<Call>,
    pub operations: SpooledList<Operation>,
    pub copies: SpooledList<AsyncCopy>,
    /// In order of completion.
    pub ranges: SpooledList<Range>,
    /// Those of the calls.
    arguments: SpooledList<String>,
    /// The kinds of tracing that have a file, which may be empty.
    pub(super) files: Vec<Kind>,
    pub is_simulated: bool,
    pub(super) has_old_lines: bool,
    pub(super) has_new_lines: bool,
    /// By the handle's spelling.
    streams: FxHashMap<Box<str>, u32>,
    /// By whether they are HSA's, and by pid.
    call_counts: FxHashMap<(bool, u32), u64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Call {
    pub span: Span,
    pub pid: u32,
    pub tid: u32,
    pub name: Text,
    /// A position in the log's `arguments`.
    arguments: usize,
    pub kernel: Text,
    /// Its correlation id, or else its position among the calls of its process, from 1.
    pub id: u64,
    pub has_id: bool,
    /// Streams are numbered from 1 in order of first appearance. 0 is none.
    pub stream: u32,
}

/// Work that HIP gave to a GPU.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Operation {
    pub span: Span,
    pub device: u32,
    pub queue: u64,
    pub name: Text,
    pub id: u64,
    pub pid: Option<u32>,
    pub kind: OperationKind,
    /// The position of its call in `hip`, and that call.
    pub owner: Option<usize>,
    pub call: Option<Call>,
    /// The text of the innermost pushed range around its call.
    pub range: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OperationKind {
    Kernel,
    Copy,
    Barrier,
}

/// A copy that the HSA runtime made.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct AsyncCopy {
    pub span: Span,
    /// From ROCm 5.3 its call's correlation id. Before, it counts the copying calls from 0.
    pub id: u64,
    pub pid: Option<u32>,
    /// The position of its call in `hsa`.
    pub owner: Option<usize>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Range {
    pub span: Span,
    pub pid: u32,
    /// The thread that ended it.
    pub tid: u32,
    pub text: Text,
    pub kind: RangeKind,
    /// How many ranges had ended when it was pushed, or else when it ended.
    pub index: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RangeKind {
    Mark,
    Pushed,
    /// Started and stopped by id, from any thread.
    Started,
}

impl Log {
    /// Whether it is in the dialect of ROCm 2.9.
    pub fn is_old(&self) -> bool {
        self.has_old_lines && !self.has_new_lines
    }

    /// Whether that kind of tracing was on.
    pub fn has(&self, kind: Kind) -> bool {
        let count = match kind {
            Kind::Results => self.dispatches.rows.len(),
            Kind::Markers => self.ranges.len(),
            Kind::HsaCalls => self.hsa.len(),
            Kind::AsyncCopies => self.copies.len(),
            Kind::HipCalls => self.hip.len(),
            Kind::Operations => self.operations.len(),
        };
        count > 0 || self.files.contains(&kind)
    }

    /// The dispatches that tell when they were submitted, and that time.
    pub fn submissions(&self) -> impl Iterator<Item = (Row, u64)> {
        let rows = self.dispatches.rows.iter();
        let timed = rows.filter_map(|row| Some((row, row.times?.submit_ns)));
        timed.filter(|(_, time)| *time != 0)
    }

    pub fn arguments_of(&self, call: &Call) -> String {
        self.arguments.at(call.arguments)
    }

    pub fn call_of_copy(&self, copy: &AsyncCopy) -> Option<Call> {
        Some(self.hsa.at(copy.owner?))
    }

    pub fn add_call(&mut self, line: &CallLine, is_hsa: bool) -> Result<()> {
        let count = self.call_counts.entry((is_hsa, line.pid)).or_default();
        *count += 1;
        let id = line.id.filter(|&id| id != 0);
        let mut call = Call {
            span: line.span,
            pid: line.pid,
            tid: line.tid,
            name: self.strings.intern(line.name),
            arguments: self.arguments.len(),
            kernel: Text::default(),
            id: id.unwrap_or(*count),
            has_id: id.is_some(),
            stream: 0,
        };
        self.arguments.push(&line.arguments.into())?;
        self.has_new_lines |= line.id.is_some();
        if is_hsa {
            return self.hsa.push(&call);
        }
        // Marks keep the old spelling in later releases.
        if line.name != "MARK"
            && let Some(is_old) = arguments::is_parenthesised(line.arguments)
        {
            self.note_dialect(is_old);
        }
        let kernel = arguments::kernel(line.arguments).unwrap_or(line.kernel);
        call.kernel = self.strings.intern(kernel);
        if let Some(at) = arguments::stream(line.arguments) {
            call.stream = self.stream_number(&line.arguments[at]);
        }
        self.hip.push(&call)
    }

    pub fn add_operation(&mut self, line: &OperationLine) -> Result<()> {
        self.note_dialect(line.pid.is_none());
        self.operations.push(&Operation {
            span: line.span,
            device: line.device,
            queue: line.queue,
            name: self.strings.intern(line.name),
            id: line.id,
            pid: line.pid,
            kind: kind_of(line.name),
            owner: None,
            call: None,
            range: Text::default(),
        })
    }

    pub fn add_copy(&mut self, span: Span, id: u64, pid: Option<u32>) -> Result<()> {
        self.note_dialect(pid.is_none());
        self.copies.push(&AsyncCopy {
            span,
            id,
            pid,
            owner: None,
        })
    }

    /// Finds the call behind each operation and copy. Nothing may be added afterwards.
    pub fn finish(mut self) -> Result<Self> {
        self.dispatches.finish()?;
        self.operations = owners::linked_operations(&self)?;
        self.copies = owners::linked_copies(&self)?;
        Ok(self)
    }

    pub(super) fn note_dialect(&mut self, is_old: bool) {
        self.has_old_lines |= is_old;
        self.has_new_lines |= !is_old;
    }

    fn stream_number(&mut self, handle: &str) -> u32 {
        if handle.trim_matches(['(', ')']).eq_ignore_ascii_case("nil") {
            return 0;
        }
        self.streams.get(handle).copied().unwrap_or_else(|| {
            let number = self.streams.len() as u32 + 1;
            self.streams.insert(handle.into(), number);
            number
        })
    }
}

/// The name is that of a runtime command, or that of a kernel, which may well contain `Copy`.
pub(crate) fn kind_of(name: &str) -> OperationKind {
    let moves = |verb, objects: &[&str]| {
        let object = name.strip_prefix(verb);
        object.is_some_and(|object| objects.iter().any(|start| object.starts_with(start)))
    };
    let is_copy = moves("Copy", &["Host", "Device", "Buffer", "Image"])
        || moves("Fill", &["Buffer", "Image"])
        || name.starts_with("hcMemcpy");
    match name {
        "Marker" | "InternalMarker" | "hcCommandMarker" => OperationKind::Barrier,
        _ if is_copy && name.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
            OperationKind::Copy
        }
        _ => OperationKind::Kernel,
    }
}

impl Operation {
    /// The kernel that its call names, if any, and otherwise its own name.
    pub fn kernel_or_name(&self) -> Text {
        let kernel = self.call.map(|call| call.kernel);
        kernel.filter(|name| !name.is_empty()).unwrap_or(self.name)
    }
}

impl Call {
    /// Whether it is one of the calls that are expected to put work on a GPU.
    pub fn is_asynchronous(&self, strings: &Strings) -> bool {
        const PARTS: [&str; 6] = [
            "WaitEvent",
            "hipStreamSynchronize",
            "hipDeviceSynchronize",
            "hipStreamWaitValue",
            "hipStreamWriteValue",
            "hipGraphLaunch",
        ];
        !self.kernel.is_empty()
            || self.copies(strings)
            || PARTS.iter().any(|part| strings[self.name].contains(part))
    }

    pub fn copies(&self, strings: &Strings) -> bool {
        let starts = ["hipMemcpy", "hipMemset", "hsa_amd_memory_async_copy"];
        starts
            .iter()
            .any(|start| strings[self.name].starts_with(start))
    }
}
