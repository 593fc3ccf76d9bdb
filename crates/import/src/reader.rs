//! What the reader of a format gives, and what it writes its records to.

use hsaprof_model::{
    BATCH_RECORDS, Catalog, Needs, Outcome, Process, Record, Recording, Result, Sink,
};

/// One process of an input. It can be read any number of times.
pub(crate) trait ProcessReader: Send + Sync {
    /// It may leave `guid`, `source` and `format` empty.
    fn process(&self) -> Process;

    fn read(&self, out: &mut Emitter) -> Result<Outcome>;
}

/// Gathers a reader's records into batches for a sink.
pub(crate) struct Emitter<'a> {
    /// The reader adds to it whatever a record refers to, before it pushes that record.
    pub(crate) catalog: Catalog,
    pub(crate) needs: Needs,
    records: Vec<Record>,
    sink: &'a mut dyn Sink,
}

impl Emitter<'_> {
    #[inline]
    pub(crate) fn push(&mut self, record: impl Into<Record>) -> Result<()> {
        self.records.push(record.into());
        if self.records.len() < BATCH_RECORDS {
            Ok(())
        } else {
            self.flush()
        }
    }

    fn flush(&mut self) -> Result<()> {
        if !self.records.is_empty() {
            self.sink.batch(&self.catalog, &self.records)?;
            self.records.clear();
        }
        Ok(())
    }
}

/// Makes all the calls of `sink` for one process.
pub(crate) fn stream(
    process: &Process,
    reader: &dyn ProcessReader,
    sink: &mut dyn Sink,
) -> Result<()> {
    let catalog = Catalog::new(process.clone());
    sink.begin_process(&catalog)?;
    let mut out = Emitter {
        catalog,
        needs: sink.needs(),
        records: Vec::with_capacity(BATCH_RECORDS),
        sink,
    };
    let outcome = reader.read(&mut out)?;
    out.flush()?;
    out.sink.end_process(&out.catalog, &outcome)
}

/// For a format that has to be loaded whole.
impl ProcessReader for Recording {
    fn process(&self) -> Process {
        self.catalog.process.clone()
    }

    fn read(&self, out: &mut Emitter) -> Result<Outcome> {
        let unfilled = std::mem::replace(&mut out.catalog, self.catalog.clone());
        out.catalog.process = unfilled.process;
        for record in &self.records {
            out.push(record.clone())?;
        }
        Ok(self.outcome.clone())
    }
}
