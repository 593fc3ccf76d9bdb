//! One API call, and its encoding as differences from the call before it.

use prost::DecodeError;

use crate::{Catalog, row};

/// A call that has returned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Call {
    /// The id of a [`super::Function`].
    pub function_id: u32,
    pub thread_id: u32,
    /// From 1. The dispatches, copies and allocations that it caused have it too.
    pub correlation_id: u64,
    /// That of the call around it, or 0.
    pub parent_id: u64,
    pub start_ns: u64,
    /// The same as the start where the runtime does not tell of returns.
    pub end_ns: u64,
    /// The status that a HIP call returned.
    pub result: Option<u32>,
    /// Of a HIP call, numbered as for a [`crate::Dispatch`]. 0 if it has none, or that is unknown.
    pub stream_id: u32,
    pub graph_id: u32,
    /// What a HIP call copies, fills or allocates.
    pub bytes: Option<u64>,
    /// Of a call that may wait, while stacks are recorded. Else 0.
    pub stack_id: u32,
}

impl Call {
    /// Its function's category and name.
    pub fn function<'a>(&self, catalog: &'a Catalog) -> (&'a str, &'a str) {
        match catalog.functions.get(&self.function_id) {
            Some(function) => (&function.category, &function.name),
            None => ("UNKNOWN", "<name lost>"),
        }
    }
}

const FIELDS: usize = 11;

/// The next call of a run is expected to be the last one, with the next correlation id.
#[derive(Default)]
pub(crate) struct Predictor([u64; FIELDS]);

impl Predictor {
    pub(crate) fn encode(&mut self, call: &Call, out: &mut row::Rows) {
        let fields = [
            call.start_ns,
            call.end_ns.wrapping_sub(call.start_ns),
            call.function_id.into(),
            call.correlation_id,
            call.parent_id,
            call.thread_id.into(),
            // These two are stored one higher, which leaves 0 for none.
            call.bytes.map_or(0, |bytes| bytes.saturating_add(1)),
            call.result.map_or(0, |result| u64::from(result) + 1),
            call.stream_id.into(),
            call.graph_id.into(),
            call.stack_id.into(),
        ];
        let Some(mut row) = out.next_row() else {
            return;
        };
        (0..FIELDS).for_each(|n| row.field(n, fields[n], self.0[n]));
        let length = row.finish();
        out.add(length);
        self.expect_after(fields);
    }

    pub(crate) fn decode(&mut self, bytes: &mut &[u8]) -> Result<Call, DecodeError> {
        let fields = row::decode(bytes, self.0)?;
        self.expect_after(fields);
        Ok(Call {
            start_ns: fields[0],
            end_ns: fields[0].wrapping_add(fields[1]),
            function_id: fields[2] as u32,
            correlation_id: fields[3],
            parent_id: fields[4],
            thread_id: fields[5] as u32,
            bytes: fields[6].checked_sub(1),
            result: fields[7].checked_sub(1).map(|result| result as u32),
            stream_id: fields[8] as u32,
            graph_id: fields[9] as u32,
            stack_id: fields[10] as u32,
        })
    }

    fn expect_after(&mut self, fields: [u64; FIELDS]) {
        self.0 = fields;
        self.0[3] = fields[3].wrapping_add(1);
    }
}
