//! Turns records into chunks in memory. Writing them out is the caller's job.

use crate::chunk::{self, CHUNK_HEADER_BYTES};
use crate::record::DISPATCHES;
use crate::row::Rows;
use crate::stacks::STACKS_OF_DISPATCHES;
use crate::tracing::{self, CALLS, Event};
use crate::{Dispatch, Record};

/// A cut or a damaged byte costs at most one chunk, so chunks stay small.
const CHUNK_BYTES: usize = 16 << 10;

/// Keeps its buffers across [`Encoder::clear`], so steady use allocates nothing.
#[derive(Default)]
pub struct Encoder {
    bytes: Vec<u8>,
    /// Where the chunk that is still open starts in `bytes`.
    open_chunk: Option<usize>,
    /// The run of dispatches that is still open, and its last if it has any.
    run: Rows,
    last: Dispatch,
    /// The stack id of each dispatch of the run, unless none has one.
    stack_ids: Vec<u8>,
    /// Likewise for calls. It stays open across other events.
    calls: Rows,
    call_predictor: tracing::Predictor,
    body: Vec<u8>,
}

impl Encoder {
    pub fn record(&mut self, record: &Record) {
        // No call may follow the record that ends a capture.
        self.close_calls();
        let (kind, body) = record.encode();
        self.raw_record(kind, &body);
    }

    /// Adds a record of any kind, even one that this release cannot read.
    pub fn raw_record(&mut self, kind: u64, body: &[u8]) {
        self.close_run();
        self.append(kind, body);
    }

    pub fn dispatch(&mut self, dispatch: &Dispatch) {
        self.dispatches([dispatch]);
    }

    #[inline(always)]
    pub fn dispatches<'a>(&mut self, dispatches: impl IntoIterator<Item = &'a Dispatch>) {
        let first = &Dispatch::BEFORE_RUN;
        let last = if self.run.is_empty() {
            *first
        } else {
            self.last
        };
        let mut previous = &last;
        for dispatch in dispatches {
            if dispatch.stack_id != 0 || !self.stack_ids.is_empty() {
                // A run has stacks for all of its dispatches, or for none.
                if self.stack_ids.is_empty() {
                    self.close_run();
                    previous = first;
                }
                put_varint(dispatch.stack_id.into(), &mut self.stack_ids);
            }
            dispatch.encode(previous, &mut self.run);
            previous = dispatch;
            if self.run.len() >= CHUNK_BYTES {
                self.close_run();
                previous = first;
            }
        }
        self.last = *previous;
    }

    #[inline]
    pub fn event(&mut self, event: &Event) {
        if let Event::Call(call) = event {
            self.call_predictor.encode(call, &mut self.calls);
            if self.calls.len() >= CHUNK_BYTES {
                self.close_calls();
            }
            return;
        }
        let mut body = std::mem::take(&mut self.body);
        if let Some(kind) = event.encode(&mut body) {
            self.raw_record(kind, &body);
        }
        body.clear();
        self.body = body;
    }

    /// About what [`Encoder::finish`] would give: the framing of open runs is left out.
    #[inline]
    pub fn size(&self) -> u64 {
        (self.bytes.len() + self.run.len() + self.stack_ids.len() + self.calls.len()) as u64
    }

    /// Whole chunks with everything added since the last [`Encoder::clear`].
    pub fn finish(&mut self) -> &[u8] {
        self.close_calls();
        self.close_run();
        self.close_chunk();
        &self.bytes
    }

    pub fn clear(&mut self) {
        self.finish();
        self.bytes.clear();
    }

    fn append(&mut self, kind: u64, body: &[u8]) {
        if self.append_to_chunk(kind, body) >= CHUNK_BYTES {
            self.close_chunk();
        }
    }

    /// Gives the size of the open chunk.
    fn append_to_chunk(&mut self, kind: u64, body: &[u8]) -> usize {
        let start = *self.open_chunk.get_or_insert(self.bytes.len());
        if start == self.bytes.len() {
            self.bytes.extend([0; CHUNK_HEADER_BYTES]);
        }
        put_varint(kind, &mut self.bytes);
        put_varint(body.len() as u64, &mut self.bytes);
        self.bytes.extend_from_slice(body);
        self.bytes.len() - start
    }

    #[cold]
    fn close_run(&mut self) {
        if !self.stack_ids.is_empty() {
            // They share a chunk with their run.
            let ids = std::mem::take(&mut self.stack_ids);
            self.append_to_chunk(STACKS_OF_DISPATCHES, &ids);
            self.stack_ids = ids;
            self.stack_ids.clear();
        }
        if !self.run.is_empty() {
            let run = std::mem::take(&mut self.run);
            self.append(DISPATCHES, &run);
            self.run = run;
            self.run.clear();
        }
    }

    fn close_calls(&mut self) {
        if !self.calls.is_empty() {
            let calls = std::mem::take(&mut self.calls);
            self.append(CALLS, &calls);
            self.calls = calls;
            self.calls.clear();
            self.call_predictor = tracing::Predictor::default();
        }
    }

    fn close_chunk(&mut self) {
        if let Some(start) = self.open_chunk.take() {
            chunk::seal(&mut self.bytes[start..]);
        }
    }
}

/// Prost's own goes through a buffer trait for each byte, which shows in the writer's profile.
#[inline(always)]
pub(crate) fn put_varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}
