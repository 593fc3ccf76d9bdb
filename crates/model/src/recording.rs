//! One process in memory, for tests and for inputs that cannot be streamed.

use crate::{BATCH_RECORDS, Catalog, Dispatch, Needs, Outcome, Record, Result, Sink};

/// A `Vec<Recording>` is a sink that keeps all that it is given.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recording {
    pub catalog: Catalog,
    pub records: Vec<Record>,
    pub outcome: Outcome,
}

impl Recording {
    pub fn push(&mut self, record: impl Into<Record>) {
        self.records.push(record.into());
    }

    pub fn dispatches(&self) -> impl Iterator<Item = &Dispatch> {
        self.records.iter().filter_map(Record::as_dispatch)
    }

    pub fn replay(&self, sink: &mut dyn Sink) -> Result<()> {
        sink.begin_process(&self.catalog)?;
        for records in self.records.chunks(BATCH_RECORDS) {
            sink.batch(&self.catalog, records)?;
        }
        sink.end_process(&self.catalog, &self.outcome)
    }
}

impl Sink for Vec<Recording> {
    fn needs(&self) -> Needs {
        Needs::EVERYTHING
    }

    fn begin_process(&mut self, _: &Catalog) -> Result<()> {
        self.push(Recording::default());
        Ok(())
    }

    fn batch(&mut self, _: &Catalog, records: &[Record]) -> Result<()> {
        if let Some(recording) = self.last_mut() {
            recording.records.extend_from_slice(records);
        }
        Ok(())
    }

    fn end_process(&mut self, catalog: &Catalog, outcome: &Outcome) -> Result<()> {
        if let Some(recording) = self.last_mut() {
            recording.catalog.clone_from(catalog);
            recording.outcome.clone_from(outcome);
        }
        Ok(())
    }
}
