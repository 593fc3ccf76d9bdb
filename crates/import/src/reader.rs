//! What a format supplies so that it can be found and read, and what it writes its records to.

use hsaprof_model::{
    BATCH_RECORDS, Catalog, Context, Needs, Outcome, Process, Record, Result, Sink,
};

use crate::source::Source;
use crate::spool::Spool;
use crate::sqlite::Database;

pub(crate) struct Format {
    /// For messages, such as `rocprofv3 CSV`.
    pub(crate) name: &'static str,
    /// `None` for a file of another format. A file of this format with a fault is claimed, so that
    /// `open` can name the fault.
    pub(crate) recognise: fn(&Probe) -> Option<Claim>,
    /// Finds the processes in the files of one group, which are sorted by name.
    pub(crate) open: fn(&[Source], &Context) -> Result<Readers>,
}

pub(crate) type Readers = Vec<Box<dyn ProcessReader>>;

/// What there is to recognise a file by.
pub(crate) struct Probe<'a> {
    pub(crate) source: &'a Source,
    /// The start of the content, which may stop in the middle of a line.
    pub(crate) head: &'a [u8],
    /// If it is an SQLite file.
    pub(crate) database: Option<&'a Database>,
}

pub(crate) enum Claim {
    /// It is read by itself.
    Alone,
    /// It is read with the files of its directory that this format gives the same key.
    Group(String),
    /// It adds nothing to the traces that it was made from. In a directory it is passed over in
    /// silence; by itself it is refused for this reason.
    NoEvents(&'static str),
    /// It holds records that hsaprof does not read. The same, but with a warning in a directory.
    LeftOut(&'static str),
}

/// One process of an input. It can be read any number of times.
pub(crate) trait ProcessReader: Send + Sync {
    /// It may leave `guid`, `source` and `format` empty.
    fn process(&self) -> Process;

    /// Whether the pid is only a number in a file's name, which the user may have chosen.
    fn is_pid_guessed(&self) -> bool {
        false
    }

    /// The bytes that a reading counts towards the progress.
    fn bytes(&self) -> u64;

    /// `queues` may be left 0, and `has_all_copies` false, to have them worked out.
    fn read(&self, out: &mut Emitter) -> Result<Outcome>;
}

/// Changes records on their way from a reader to a sink.
pub(crate) trait Stage {
    fn edit(&mut self, catalog: &mut Catalog, records: &mut Vec<Record>) -> Result<()>;

    fn end(&mut self, _catalog: &Catalog, _outcome: &mut Outcome) {}
}

/// Takes the records of one process from a reader.
pub(crate) struct Emitter<'a> {
    /// The reader adds to it whatever a record refers to, before it pushes that record.
    pub(crate) catalog: Catalog,
    pub(crate) needs: Needs,
    /// For the warnings of this reading.
    pub(crate) context: Context,
    /// Only the first few hundred dispatches are wanted. A reader need not heed it.
    pub(crate) is_sample: bool,
    records: Vec<Record>,
    target: Target<'a>,
}

enum Target<'a> {
    Sink(Vec<Box<dyn Stage + 'a>>, &'a mut dyn Sink),
    Spool(Spool),
}

impl<'a> Emitter<'a> {
    /// One that passes the records through `stages` to `sink`. Go on with [`Self::stream`].
    pub(crate) fn new(
        process: Process,
        stages: Vec<Box<dyn Stage + 'a>>,
        sink: &'a mut dyn Sink,
        context: &Context,
    ) -> Self {
        Self {
            needs: sink.needs(),
            target: Target::Sink(stages, sink),
            ..Self::spool(process, context)
        }
    }

    /// One that keeps the records, on disk if they are many. It is for a format that shows its
    /// processes only as it is read, so that `open` has to read it. End with [`Self::into_reader`].
    pub(crate) fn spool(process: Process, context: &Context) -> Self {
        Self {
            catalog: Catalog::new(process),
            needs: Needs::EVERYTHING,
            context: context.clone(),
            is_sample: false,
            records: Vec::new(),
            target: Target::Spool(Spool::default()),
        }
    }

    /// The same, for a process of which only the pid is known.
    pub(crate) fn spool_for(pid: u32, context: &Context) -> Self {
        Self::spool(
            Process {
                pid,
                ..Process::default()
            },
            context,
        )
    }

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
        match &mut self.target {
            Target::Spool(spool) => spool.add(&self.records)?,
            Target::Sink(stages, sink) => {
                for stage in stages {
                    stage.edit(&mut self.catalog, &mut self.records)?;
                }
                if !self.records.is_empty() {
                    sink.batch(&self.catalog, &self.records)?;
                }
            }
        }
        self.records.clear();
        Ok(())
    }

    /// Makes all the calls of the sink for one process.
    pub(crate) fn stream(mut self, reader: &dyn ProcessReader) -> Result<()> {
        if let Target::Sink(_, sink) = &mut self.target {
            sink.begin_process(&self.catalog)?;
        }
        let mut outcome = reader.read(&mut self)?;
        self.flush()?;
        if let Target::Sink(stages, sink) = &mut self.target {
            for stage in stages {
                stage.end(&self.catalog, &mut outcome);
            }
            sink.end_process(&self.catalog, &outcome)?;
        }
        Ok(())
    }

    /// What replays the records of an emitter from [`Self::spool`], as `catalog.process`.
    pub(crate) fn into_reader(mut self, outcome: Outcome) -> Result<Box<Spooled>> {
        self.flush()?;
        let spool = match self.target {
            Target::Spool(spool) => spool,
            Target::Sink(..) => Spool::default(),
        };
        Ok(Box::new(Spooled {
            catalog: self.catalog,
            spool,
            outcome,
            is_pid_guessed: false,
        }))
    }
}

/// The readers of spooled processes that have nothing to say in their outcomes.
pub(crate) fn into_readers<'a>(emitters: impl IntoIterator<Item = Emitter<'a>>) -> Result<Readers> {
    let reader = |out: Emitter| Ok(out.into_reader(Outcome::default())? as _);
    emitters.into_iter().map(reader).collect()
}

/// A process that has been read already.
pub(crate) struct Spooled {
    catalog: Catalog,
    spool: Spool,
    outcome: Outcome,
    pub(crate) is_pid_guessed: bool,
}

impl ProcessReader for Spooled {
    fn process(&self) -> Process {
        self.catalog.process.clone()
    }

    fn is_pid_guessed(&self) -> bool {
        self.is_pid_guessed
    }

    fn bytes(&self) -> u64 {
        self.spool.bytes()
    }

    fn read(&self, out: &mut Emitter) -> Result<Outcome> {
        let unfilled = std::mem::replace(&mut out.catalog, self.catalog.clone());
        out.catalog.process = unfilled.process;
        for block in self.spool.blocks(out.needs) {
            out.records = block.load()?;
            out.context.advance(block.bytes());
            out.flush()?;
        }
        Ok(self.outcome.clone())
    }
}
