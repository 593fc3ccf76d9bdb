//! Where records go: a capture, or `dispatch[...]` lines. Only the writer thread calls an output.

mod capture;
mod lines;

pub use capture::CaptureFile;
use hsaprof_capture::tracing::Event;
use hsaprof_capture::{CounterValues, Dispatch, Record};
pub use lines::Lines;

use crate::recorder::Recorder;

pub trait Output: Send {
    fn record(&mut self, record: Record);

    /// Those of the next dispatch, with which they are written or dropped.
    fn counters(&mut self, values: CounterValues);

    fn dispatch(&mut self, dispatch: &Dispatch);

    /// Only a capture has a place for it.
    fn event(&mut self, _: &Event) {}

    /// How many to add before a flush.
    fn dispatches_per_write(&self) -> usize;

    /// Hands what was added to the operating system. Dispatches that it refuses count as dropped.
    fn flush(&mut self, recorder: &Recorder);

    /// Flushes, and marks that the first `seen` dispatches are all accounted for.
    fn close(&mut self, recorder: &Recorder, seen: u64);

    /// Whether the last thing written is that mark.
    fn is_closed(&self) -> bool;
}
