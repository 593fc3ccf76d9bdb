//! What happened, and when.
//!
//! A call, and the dispatches and copies that it caused, share a `correlation_id`. 0 links nothing.

use super::{Span, Text};

/// One run of a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Dispatch {
    /// The input's number for it.
    pub id: u64,
    /// An index into `kernels`.
    pub kernel: u32,
    /// An index into `agents`.
    pub agent: Option<u32>,
    pub queue_id: u64,
    pub stream_id: Option<u64>,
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
    /// The marker range around its launch, which can stand in for the kernel's name.
    pub label: Text,
}

impl Dispatch {
    /// The work-items of the whole grid.
    pub fn grid_items(&self) -> u64 {
        self.grid_size.into_iter().fold(1, u64::saturating_mul)
    }

    pub fn workgroup_items(&self) -> u64 {
        (self.workgroup_size.map(u64::from).into_iter()).fold(1, u64::saturating_mul)
    }
}

/// One counter of one dispatch, summed over the hardware's instances. A pair occurs at most once.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CounterValue {
    /// An index into `dispatches`.
    pub dispatch: u32,
    /// An index into `counters`.
    pub counter: u32,
    /// NaN if the input leaves it blank.
    pub value: f64,
}

/// Time on a host thread: an API call, a marker range, or a mark, which ends when it starts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Region {
    /// In rocprofv3's words, such as `HIP_RUNTIME_API`, `HSA_CORE_API` or `MARKER_CORE_API`.
    pub category: Text,
    /// The function. A marker whose input does not name the function has its message here too.
    pub name: Text,
    /// A marker's text.
    pub message: Text,
    /// The arguments of a call, as the input prints them.
    pub arguments: Text,
    pub thread_id: u32,
    pub correlation_id: u64,
    /// That of the call around it.
    pub parent_correlation_id: u64,
    pub span: Span,
}

impl Region {
    /// What to show: a marker's text, or else the function.
    pub fn title(&self) -> Text {
        match self.message.is_empty() {
            true => self.name,
            false => self.message,
        }
    }
}
