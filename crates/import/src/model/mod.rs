//! The trace model. Every reader fills it and every writer works from it.
//!
//! A [`Trace`] is a list of processes that share nothing, so they can be read in parallel. Records
//! are plain data, in the order of the input. They name text by [`Text`], and each other by index
//! into the lists of their [`Process`]. Times are nanoseconds on the clock of the input. A number
//! that the input lacks is 0, unless its type is an `Option`.

mod events;
mod process;
mod spelling;

pub use events::{CounterValue, Dispatch, Region};
pub use hsaprof_model::{
    Agent, AgentIndex, AgentKind, Allocation, AllocationKind, AllocationLevel, CodeObject, Counter,
    Gauge, Kernel, MemoryCopy, Span, Strings, Text,
};
pub use process::Process;
