//! Turns the payload of one chunk back into records.

use prost::encoding::decode_varint;

use crate::dispatch::Predictor;
use crate::record::DISPATCHES;
use crate::stacks::STACKS_OF_DISPATCHES;
use crate::tracing::{self, CALLS, Event};
use crate::{Dispatch, Process, Record};

#[allow(clippy::large_enum_variant, reason = "each is taken apart at once")]
pub(crate) enum Item<'a> {
    Record(Record),
    Dispatch(&'a Dispatch),
    Event(Event),
    /// A record of a kind from a later release.
    Unknown,
}

impl Item<'_> {
    /// Whether it is of a kind that is added after the record that ends a capture.
    pub(crate) fn is_appended(&self) -> bool {
        matches!(
            self,
            Self::Record(Record::Symbol(_) | Record::SymbolSearch(_))
        )
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Malformed {
    #[error("{0}")]
    Encoding(#[from] prost::DecodeError),
    #[error("a record is longer than its chunk")]
    Overrun,
}

/// The dispatches of one run were collected well within this time.
const RUN_NS: u64 = 2_000_000_000;

pub(crate) fn decode(payload: &[u8], visit: impl FnMut(Item)) -> Result<(), Malformed> {
    decode_since(payload, 0, visit)
}

/// Leaves out the runs of dispatches that ended long before `since_ns`.
pub(crate) fn decode_since(
    mut payload: &[u8],
    since_ns: u64,
    mut visit: impl FnMut(Item),
) -> Result<(), Malformed> {
    let mut listed: &[u8] = &[];
    while !payload.is_empty() {
        let kind = decode_varint(&mut payload)?;
        let length = decode_varint(&mut payload)? as usize;
        let mut body = payload.split_off(..length).ok_or(Malformed::Overrun)?;
        if kind == DISPATCHES {
            let mut stack_ids = std::mem::take(&mut listed);
            if since_ns > RUN_NS && !body.is_empty() {
                let first = Predictor::default().decode(&mut { body })?;
                if (1..since_ns - RUN_NS).contains(&first.complete_ns) {
                    continue;
                }
            }
            let mut predictor = Predictor::default();
            while !body.is_empty() {
                let mut dispatch = predictor.decode(&mut body)?;
                if !stack_ids.is_empty() {
                    dispatch.stack_id = decode_varint(&mut stack_ids)? as u32;
                }
                visit(Item::Dispatch(&dispatch));
            }
        } else if kind == STACKS_OF_DISPATCHES {
            listed = body;
        } else if kind == CALLS {
            let mut predictor = tracing::Predictor::default();
            while !body.is_empty() {
                visit(Item::Event(Event::Call(predictor.decode(&mut body)?)));
            }
        } else if let Some(event) = Event::decode(kind, body)? {
            visit(Item::Event(event));
        } else {
            visit(Record::decode(kind, body)?.map_or(Item::Unknown, Item::Record));
        }
    }
    Ok(())
}

/// The process record of a chunk, if it has one that can be read.
pub(crate) fn process_in(payload: &[u8]) -> Option<Process> {
    let mut process = None;
    let _ = decode(payload, |item| {
        if let Item::Record(Record::Process(found)) = item {
            process = Some(found);
        }
    });
    process
}
