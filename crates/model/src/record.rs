//! What happened, and when.
//!
//! A call, and the dispatches and copies that it caused, share a `correlation_id`. 0 links nothing.

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

use crate::{ScopeId, Text};

macro_rules! records {
    ($($name:ident),+) => {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub enum Record {
            $($name($name),)+
            /// A time in which collection was paused, so that nothing is known of it.
            Pause(Span),
        }

        $(impl From<$name> for Record {
            fn from(record: $name) -> Self {
                Self::$name(record)
            }
        })+
    };
}

records!(
    Dispatch, Region, MemoryCopy, Allocation, Gauge, Collective, Sample, Statistic
);

impl Record {
    /// `None` for statistics, and for a dispatch without times.
    pub fn span(&self) -> Option<Span> {
        match self {
            Self::Dispatch(dispatch) => dispatch.span,
            Self::Region(region) => Some(region.span),
            Self::MemoryCopy(copy) => Some(copy.span),
            Self::Allocation(allocation) => Some(allocation.span),
            Self::Gauge(gauge) => Some(Span::new(gauge.time_ns, gauge.time_ns)),
            Self::Collective(collective) => Some(collective.span),
            Self::Sample(sample) => Some(Span::new(sample.time_ns, sample.time_ns)),
            Self::Pause(span) => Some(*span),
            Self::Statistic(_) => None,
        }
    }

    pub fn as_dispatch(&self) -> Option<&Dispatch> {
        match self {
            Self::Dispatch(dispatch) => Some(dispatch),
            _ => None,
        }
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct Span {
    pub start_ns: u64,
    pub end_ns: u64,
}

impl Span {
    pub fn new(start_ns: u64, end_ns: u64) -> Self {
        Self { start_ns, end_ns }
    }

    pub fn covering(self, other: Self) -> Self {
        Self::new(
            self.start_ns.min(other.start_ns),
            self.end_ns.max(other.end_ns),
        )
    }

    /// 0 if the input has it end before it starts.
    pub fn duration_ns(self) -> u64 {
        self.end_ns.saturating_sub(self.start_ns)
    }
}

/// One run of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dispatch {
    /// The input's number for it.
    pub id: u64,
    /// An index into `kernels`.
    pub kernel: u32,
    /// An index into `agents`.
    pub agent: Option<u32>,
    pub queue_id: u64,
    pub stream_id: Option<u64>,
    /// The executable graph whose launch it is part of.
    pub graph_id: Option<u64>,
    /// Its node in that graph, which is the same in every launch.
    pub graph_node: Option<u64>,
    pub thread_id: u32,
    pub correlation_id: u64,
    /// `None` if it is unfinished, or the input has no times, as many counter runs do not.
    pub span: Option<Span>,
    /// Submitted, and not seen to end.
    pub unfinished: bool,
    /// When the host submitted it.
    pub submit_ns: u64,
    /// When the host saw that it had ended.
    pub complete_ns: u64,
    /// The packet's index in its queue.
    pub queue_index: u64,
    /// The program's completion signal.
    pub signal: u64,
    /// In work-items. An input that has only the product gives `[product, 1, 1]`.
    pub grid_size: [u64; 3],
    pub workgroup_size: [u32; 3],
    /// In bytes per workgroup.
    pub lds_size: Option<u32>,
    /// In bytes per work-item.
    pub scratch_size: Option<u32>,
    /// The innermost scope around its launch.
    pub scope: Option<ScopeId>,
    /// The innermost frame of the stack that launched it. No range is among those frames.
    pub stack: Option<ScopeId>,
    /// Each counter occurs at most once.
    pub counters: Vec<CounterValue>,
}

impl Dispatch {
    /// The work-items of the whole grid.
    pub fn grid_items(&self) -> u64 {
        self.grid_size.into_iter().fold(1, u64::saturating_mul)
    }

    pub fn workgroup_items(&self) -> u64 {
        let sizes = self.workgroup_size.map(u64::from);
        sizes.into_iter().fold(1, u64::saturating_mul)
    }
}

/// One counter of one dispatch, summed over the hardware's instances.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CounterValue {
    /// An index into `counters`.
    pub counter: u32,
    /// NaN if the input leaves it blank.
    pub value: f64,
    /// The integer that a table wrote, if `value` had to round it.
    pub exact: Option<NonZeroU64>,
}

impl CounterValue {
    pub fn new(counter: u32, value: f64) -> Self {
        Self {
            counter,
            value,
            exact: None,
        }
    }
}

/// Time on a host thread: a call, a range, or a mark, which ends when it starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Region {
    pub kind: RegionKind,
    /// In rocprofv3's words, such as `HIP_RUNTIME_API`, `HSA_CORE_API` or `MARKER_CORE_API`.
    pub category: Text,
    /// The function. Empty for a marker whose input does not name the function.
    pub name: Text,
    /// A marker's text. It is not in the catalog, since programs put running numbers in it.
    pub message: String,
    /// The arguments of a call, as the input prints them.
    pub arguments: String,
    pub thread_id: u32,
    pub correlation_id: u64,
    /// That of the call around it.
    pub parent_correlation_id: u64,
    pub span: Span,
    /// A range that was open when its process died or was read. It ends at the last known time.
    pub unfinished: bool,
    /// What a call returned, such as a `hipError_t`.
    pub result: Option<i32>,
    /// The stream, the size and the executable graph that a call was given.
    pub stream_id: Option<u64>,
    pub bytes: Option<u64>,
    pub graph_id: Option<u64>,
    /// Of a call that may wait, as for a [`Dispatch`].
    pub stack: Option<ScopeId>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RegionKind {
    /// Into HIP, HSA or another library.
    #[default]
    Call,
    /// A mark, a range or an annotation that the program made.
    Marker,
    /// A framework's operator, such as `aten::addmm`.
    Operator,
    PythonCall,
}

impl RegionKind {
    /// rocprofv3 has no categories for these two kinds.
    pub const OPERATOR_CATEGORY: &str = "OPERATOR";
    pub const PYTHON_CATEGORY: &str = "PYTHON_FUNCTION";

    /// For one of rocprofv3's categories, or of those two.
    pub fn of_category(category: &str) -> Self {
        if category.starts_with("MARKER_") {
            Self::Marker
        } else if category == Self::OPERATOR_CATEGORY {
            Self::Operator
        } else if category == Self::PYTHON_CATEGORY {
            Self::PythonCall
        } else {
            Self::Call
        }
    }
}

/// A copy or fill of memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MemoryCopy {
    /// As the input has it, such as `MEMORY_COPY_HOST_TO_DEVICE` or `CopyHostToDevice`.
    pub name: Text,
    /// An index into `agents`.
    pub source_agent: Option<u32>,
    pub destination_agent: Option<u32>,
    pub source_address: u64,
    pub destination_address: u64,
    pub bytes: Option<u64>,
    pub queue_id: Option<u64>,
    pub stream_id: Option<u64>,
    /// The executable graph whose launch it is part of.
    pub graph_id: Option<u64>,
    /// Its node in that graph, which is the same in every launch.
    pub graph_node: Option<u64>,
    pub thread_id: u32,
    pub correlation_id: u64,
    pub span: Span,
    /// As for a [`Dispatch`].
    pub stack: Option<ScopeId>,
}

/// Memory being taken or given back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Allocation {
    pub kind: AllocationKind,
    pub level: AllocationLevel,
    /// An index into `agents`.
    pub agent: Option<u32>,
    pub address: u64,
    pub bytes: u64,
    /// Of scratch memory.
    pub flags: Option<u32>,
    pub queue_id: Option<u64>,
    pub stream_id: Option<u64>,
    pub thread_id: u32,
    pub correlation_id: u64,
    pub span: Span,
    /// As for a [`Dispatch`].
    pub stack: Option<ScopeId>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum AllocationKind {
    #[default]
    Allocate,
    Free,
    Reallocate,
    Reclaim,
}

impl AllocationKind {
    /// As rocpd spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Allocate => "ALLOC",
            Self::Free => "FREE",
            Self::Reallocate => "REALLOC",
            Self::Reclaim => "RECLAIM",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum AllocationLevel {
    #[default]
    Real,
    Virtual,
    Scratch,
}

impl AllocationLevel {
    /// As rocpd spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Real => "REAL",
            Self::Virtual => "VIRTUAL",
            Self::Scratch => "SCRATCH",
        }
    }
}

/// A reading that belongs to no dispatch, such as a clock rate. It holds until the next one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gauge {
    /// Tells the series from all others of the process, such as `gpu 0 sclk`.
    pub name: Text,
    pub time_ns: u64,
    pub value: f64,
}

/// One rank's part in a collective operation. Its kernel has the same `correlation_id`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Collective {
    /// As the input has it, such as `allreduce` or `ncclAllGather`.
    pub operation: Text,
    pub data_type: Text,
    /// The elements that this rank gives, and those that it gets.
    pub input_count: Option<u64>,
    pub output_count: Option<u64>,
    /// The size of the larger of the two.
    pub bytes: Option<u64>,
    /// The name of its communicator or process group.
    pub communicator: Text,
    /// This rank's place in the communicator, and how many ranks that has.
    pub rank: Option<u32>,
    pub ranks: Option<u32>,
    /// The other rank of a send or a receive.
    pub peer: Option<u32>,
    /// Counts the collectives of the communicator, alike on every rank. Sends and receives are
    /// counted apart from those, for each sender and receiver.
    pub sequence: Option<u64>,
    pub thread_id: u32,
    pub correlation_id: u64,
    /// That of its call, or else of its kernel.
    pub span: Span,
}

/// Where one wave was at one moment: a PC sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub time_ns: u64,
    /// An index into `kernels`. `None` if the input lacks its dispatch.
    pub kernel: Option<u32>,
    /// As a disassembler prints it.
    pub instruction: Text,
    /// As `file:line`, where the code has line tables.
    pub line: Text,
    /// `issued`, or why the wave stalled, such as `waitcnt`. Empty for a host trap.
    pub state: Text,
}

/// One row of a file of statistics, which stands for records that are not there.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Statistic {
    pub subject: Subject,
    pub calls: u64,
    pub total_ns: u64,
    pub min_ns: Option<u64>,
    pub max_ns: Option<u64>,
    pub median_ns: Option<u64>,
    pub standard_deviation_ns: Option<f64>,
}

/// What a [`Statistic`] adds up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Subject {
    /// An index into `kernels`.
    Kernel(u32),
    /// Calls or markers, named as in a [`Region`].
    Region { category: Text, name: Text },
    /// Copies, named as in a [`MemoryCopy`].
    Copy(Text),
}
