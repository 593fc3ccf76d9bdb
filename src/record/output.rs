//! Where records go: a capture, or `dispatch[...]` lines. Only the writer thread calls an output.

use std::path::PathBuf;

use hsaprof_capture::tracing::Event;
use hsaprof_capture::{CounterValues, Dispatch, Record};

use super::recorder::Recorder;

pub enum Destination {
    /// A capture in this directory.
    Capture(PathBuf),
    /// Lines in a file in this directory.
    LinesFile(PathBuf),
    LinesOnStdout,
}

pub trait Output: Send {
    fn record(&mut self, record: Record);

    /// Those of the next dispatch, with which they are written or dropped.
    fn counters(&mut self, values: CounterValues);

    fn dispatch(&mut self, dispatch: &Dispatch);

    /// Several of one queue, which all have their times.
    fn finished(&mut self, dispatches: &[&Dispatch]) {
        dispatches
            .iter()
            .for_each(|dispatch| self.dispatch(dispatch));
    }

    /// Only a capture has a place for it.
    fn event(&mut self, _: &Event) {}

    /// How many to add before a flush.
    fn dispatches_per_write(&self) -> usize;

    /// Hands what was added to the operating system. Dispatches that it refuses count as dropped.
    fn flush(&mut self, recorder: &Recorder);

    /// All that was written has left the journal, so a new segment may begin here.
    fn between_batches(&mut self, _: &Recorder) {}

    /// Flushes, and marks that the first `seen` dispatches are all accounted for.
    fn close(&mut self, recorder: &Recorder, seen: u64);

    /// Ends the output for now, as [`Self::close`] would, with what is `unfinished` and the ranges
    /// that are `open`. The process is about to call `exec`, which may fail.
    fn close_for_now(
        &mut self,
        recorder: &Recorder,
        _seen: u64,
        _unfinished: &[Dispatch],
        _open: &[Event],
    ) {
        self.flush(recorder);
    }

    /// Takes that ending back. So does any later write.
    fn reopen(&mut self) {}

    /// Whether the last thing written is that mark.
    fn is_closed(&self) -> bool;
}
