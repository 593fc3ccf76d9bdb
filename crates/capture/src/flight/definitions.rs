//! The records that a capture needs before its dispatches and events can be understood.

use std::collections::BTreeMap;

use super::Segment;
use crate::{Counts, Encoder, Process, Record, file_header};

/// Collects them, so that they can be repeated in another file. A kind of record that is not named
/// here counts as a definition.
#[derive(Default)]
pub struct Definitions {
    lasting: Encoder,
    /// Of these the last one holds.
    tracing_totals: Option<Record>,
    uncounted: BTreeMap<String, Record>,
    thread_names: BTreeMap<u32, Record>,
}

impl Definitions {
    pub fn add(&mut self, record: &Record) {
        match record {
            Record::Totals(_) => self.tracing_totals = Some(record.clone()),
            Record::Uncounted(uncounted) => {
                self.uncounted
                    .insert(uncounted.cause.clone(), record.clone());
            }
            Record::ThreadName(name) => {
                self.thread_names.insert(name.thread_id, record.clone());
            }
            _ if record.is_definition() => self.lasting.record(record),
            _ => {}
        }
    }

    /// The bytes with which the file of `segment` starts.
    pub(super) fn opening(
        &mut self,
        process: &Process,
        segment: &Segment,
        counts: Counts,
    ) -> Vec<u8> {
        let mut first = Encoder::default();
        first.record(&process.clone().into());
        first.record(&segment.clone().into());
        first.record(&counts.into());
        [&file_header(), first.finish(), &self.chunks()].concat()
    }

    /// Whole chunks.
    pub fn chunks(&mut self) -> Vec<u8> {
        let mut latest = Encoder::default();
        let keyed = self.uncounted.values().chain(self.thread_names.values());
        keyed
            .chain(&self.tracing_totals)
            .for_each(|record| latest.record(record));
        [self.lasting.finish(), latest.finish()].concat()
    }
}

impl Record {
    /// False for those that belong to one file, or to one place in it.
    pub(super) fn is_definition(&self) -> bool {
        !matches!(
            self,
            Self::Process(_)
                | Self::Segment(_)
                | Self::Counts(_)
                | Self::CounterValues(_)
                | Self::End(_)
                | Self::CapturePath(_)
                | Self::ContextArray(_)
        )
    }
}
