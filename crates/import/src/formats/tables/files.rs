//! Reads the files of one run. Those of a single process without counters are streamed from where
//! they are. Any others have to be sorted out first, and so are spooled.

use std::collections::BTreeSet;
use std::io::Read;
use std::time::Duration;

use hsaprof_model::{Context, Error, Outcome, Place, Process, Record, Recording, Result, Span};

use super::agents::{self, Label};
use super::run::RunTables;
use super::{Kind, dispatches, events, is_known, kind, prefix, samples};
use crate::csv::{Header, Table};
use crate::reader::{Emitter, ProcessReader, Readers};
use crate::source::{HEAD_BYTES, Source};

/// No run of rocprofv3 is shorter. Files that were copied together are closer in age.
const LEAST_RUN: Duration = Duration::from_secs(1);

struct TableFile {
    source: Source,
    kind: Kind,
    header: Header,
    /// Its first and last rows, which is all of a small file.
    excerpt: Vec<u8>,
    /// False where the end of the content is out of reach, as in gzip.
    has_its_end: bool,
}

impl TableFile {
    fn new(source: &Source) -> Result<Self> {
        let mut excerpt = source.head()?;
        let changed = || Error::file(source.path(), "changed while it was read");
        let header = Header::sniff(&excerpt, is_known).ok_or_else(changed)?;
        let mut has_its_end = true;
        if excerpt.len() as u64 == HEAD_BYTES {
            let tail = source.tail(&excerpt);
            has_its_end = tail.is_some();
            excerpt.truncate(memchr::memrchr(b'\n', &excerpt).unwrap_or(0));
            let tail = tail.unwrap_or_default();
            excerpt.extend(memchr::memchr(b'\n', &tail).map_or(&b"\n"[..], |start| &tail[start..]));
        }
        let kind = kind(&header).ok_or_else(changed)?;
        Ok(Self {
            source: source.clone(),
            kind,
            header,
            excerpt,
            has_its_end,
        })
    }

    fn read(&self, content: impl Read + Send, run: &mut RunTables) -> Result<()> {
        let table = Table::open(self.source.path(), content, is_known)?;
        match self.kind {
            Kind::Agents => agents::read(table, run),
            Kind::Calls => events::calls(table, run),
            Kind::Counters => dispatches::read_counters(table, run),
            Kind::Kernels => dispatches::read_kernels(table, run),
            Kind::Copies => events::copies(table, run),
            Kind::Scratch | Kind::Allocations => events::allocations(table, run),
            Kind::Samples => samples::read(table, run),
            Kind::Pivoted | Kind::NotRead => Ok(()),
        }
    }

    /// Whose its excerpt's records are, and when they ran. `None` if that cannot be read.
    fn owners(&self) -> Option<FileOwners> {
        let mut run = RunTables::new(0, &Context::default());
        self.read(&self.excerpt[..], &mut run).ok()?;
        let mut owners = FileOwners {
            guids: run.agents.keys().cloned().collect(),
            ..FileOwners::default()
        };
        let mut recordings = Vec::<Recording>::new();
        for reader in run.into_readers().ok()? {
            let out = Emitter::new(
                reader.process(),
                Vec::new(),
                &mut recordings,
                &Context::default(),
            );
            out.stream(&*reader).ok()?;
        }
        for Recording {
            catalog, records, ..
        } in recordings
        {
            owners.guids.insert(catalog.process.guid);
            for record in records {
                owners.extent = owners
                    .extent
                    .into_iter()
                    .chain(record.span())
                    .reduce(Span::covering);
                match record {
                    Record::Dispatch(dispatch) => owners.threads.insert(dispatch.thread_id),
                    Record::Region(region) => owners.threads.insert(region.thread_id),
                    _ => false,
                };
            }
        }
        owners.guids.remove("");
        owners.threads.remove(&0);
        Some(owners)
    }
}

#[derive(Default)]
struct FileOwners {
    guids: BTreeSet<String>,
    threads: BTreeSet<u32>,
    extent: Option<Span>,
}

/// A second run under the same prefix replaces only the kinds of file that it writes. A file is
/// left from an earlier run if it is older than the newest table of dispatches or calls, and has
/// other guids than the list of agents, or else other threads and other times.
fn without_stale(files: &mut Vec<TableFile>, context: &Context) {
    let has_threads =
        |file: &&TableFile| matches!(file.kind, Kind::Calls | Kind::Counters | Kind::Kernels);
    let newest = files
        .iter()
        .filter(has_threads)
        .max_by_key(|file| file.source.modified());
    let Some((newest, current)) = newest
        .filter(|_| files.len() > 1)
        .and_then(|file| Some((file.source.clone(), file.owners()?)))
    else {
        return;
    };
    let agents = files.iter().find(|file| file.kind == Kind::Agents);
    let listed = agents.and_then(TableFile::owners).unwrap_or_default().guids;
    files.retain(|file| {
        let is_older = file.kind != Kind::Agents
            && file.has_its_end
            && file.source.modified() < newest.modified();
        let Some(own) = is_older.then(|| file.owners()).flatten() else {
            return true;
        };
        let is_stale = if own.guids.is_empty() || current.guids.is_empty() {
            let is_apart = |(a, b): (Span, Span)| a.end_ns < b.start_ns || b.end_ns < a.start_ns;
            !own.threads.is_empty()
                && !current.threads.is_empty()
                && file.source.modified().map(|time| time + LEAST_RUN) < newest.modified()
                && own.threads.is_disjoint(&current.threads)
                && own.extent.zip(current.extent).is_some_and(is_apart)
        } else {
            !listed.is_disjoint(&current.guids)
                && own.guids.is_disjoint(&listed)
                && own.guids.is_disjoint(&current.guids)
        };
        if is_stale {
            let (path, newest) = (file.source.path().display(), newest.path().display());
            context.note(hsaprof_capture::names::on_one_line(&format!(
                "skipped: {path} is left from an earlier run than {newest}"
            )));
        }
        !is_stale
    });
}

struct RunFiles {
    /// In the order of their kinds.
    files: Vec<TableFile>,
    /// A list of agents that the user did not name, which therefore adds no process.
    has_borrowed_agents: bool,
    fallback_pid: u32,
    labels: Vec<Label>,
}

pub(super) fn open(sources: &[Source], context: &Context) -> Result<Readers> {
    let mut files = sources
        .iter()
        .map(TableFile::new)
        .collect::<Result<Vec<_>>>()?;
    without_stale(&mut files, context);
    let (prefix, is_export) = (prefix(&sources[0]), files[0].header.has("Guid"));
    let beside = || TableFile::new(&sources[0].sibling(&format!("{prefix}agent_info.csv"))?).ok();
    let lacks_agents = files.iter().all(|file| file.kind != Kind::Agents);
    let borrowed = lacks_agents.then(beside).flatten();
    let borrowed = borrowed.filter(|file| file.kind == Kind::Agents && file.owners().is_some());
    let mut run = RunFiles {
        has_borrowed_agents: borrowed.is_some(),
        files: files.into_iter().chain(borrowed).collect(),
        // rocprofv3's default prefix is the pid. That of an export never is.
        fallback_pid: prefix
            .trim_end_matches('_')
            .parse()
            .ok()
            .filter(|_| !is_export)
            .unwrap_or(0),
        labels: Vec::new(),
    };
    run.files.sort_by_key(|file| file.kind);

    let mut preview = run.start(&Context::default());
    let is_previewed = run.read(&mut preview, |file| Ok(&file.excerpt[..])).is_ok();
    run.labels = preview
        .parts
        .iter()
        .flat_map(|part| part.numbering.labels())
        .collect();
    let is_plain = run
        .files
        .iter()
        .all(|file| file.has_its_end && file.kind != Kind::Counters);
    let is_large = run
        .files
        .iter()
        .any(|file| file.source.bytes() > HEAD_BYTES);
    if let ([only], true) = (&preview.parts[..], is_previewed && is_plain && is_large) {
        let (process, is_pid_guessed) = (only.out.catalog.process.clone(), only.is_pid_guessed);
        run.files
            .iter_mut()
            .for_each(|file| file.excerpt = Vec::new());
        return Ok(vec![Box::new(SingleProcess {
            run,
            process,
            is_pid_guessed,
        })]);
    }
    let mut tables = run.start(context);
    run.read(&mut tables, |file| file.source.open())?;
    tables.into_readers()
}

impl RunFiles {
    fn start<'a>(&self, context: &Context) -> RunTables<'a> {
        let mut run = RunTables::new(self.fallback_pid, context);
        run.labels.clone_from(&self.labels);
        let lacks_ids =
            |file: &TableFile| file.kind == Kind::Kernels && !file.header.has("Dispatch_Id");
        let has_samples = self.files.iter().any(|file| file.kind == Kind::Samples);
        run.kernels_of_dispatches = has_samples.then(Default::default);
        run.counted.is_by_correlation = self.files.iter().any(lacks_ids);
        run
    }

    fn read<'a, R: Read + Send>(
        &'a self,
        run: &mut RunTables,
        content: impl Fn(&'a TableFile) -> Result<R>,
    ) -> Result<()> {
        for file in &self.files {
            file.read(content(file)?, run)?;
        }
        // A process may have nothing but agents.
        if !self.has_borrowed_agents {
            let guids: Vec<String> = run.agents.keys().cloned().collect();
            for guid in guids {
                if !guid.is_empty() || run.parts.is_empty() {
                    run.find(&guid, 0, 0, self.files[0].source.path());
                }
            }
        }
        Ok(())
    }
}

struct SingleProcess {
    run: RunFiles,
    process: Process,
    is_pid_guessed: bool,
}

impl ProcessReader for SingleProcess {
    fn process(&self) -> Process {
        self.process.clone()
    }

    fn is_pid_guessed(&self) -> bool {
        self.is_pid_guessed
    }

    fn bytes(&self) -> u64 {
        self.run.files.iter().map(|file| file.source.bytes()).sum()
    }

    fn read(&self, out: &mut Emitter) -> Result<Outcome> {
        let (context, needs) = (out.context.clone(), out.needs);
        let mut run = self.run.start(&context);
        let files = self.run.files.iter();
        let (agents, events): (Vec<_>, Vec<_>) = files.partition(|file| file.kind == Kind::Agents);
        for file in agents {
            file.read(file.source.open()?, &mut run)?;
        }
        // The run borrows the emitter while it reads.
        let lent = std::mem::replace(out, Emitter::spool(Process::default(), &context));
        let only = run.add_part(&self.process.guid, lent);
        run.part(only).is_pid_guessed = false;
        run.foreign_rows = Some(0);
        // Calls are most of a trace, and come last, so that a sample need not wait for them.
        let (calls, others): (Vec<_>, Vec<_>) = events
            .into_iter()
            .partition(|file| file.kind == Kind::Calls);
        for file in others.into_iter().chain(calls) {
            let name = file.source.name();
            if needs.calls
                || !(name.ends_with("hip_api_trace.csv") || name.ends_with("hsa_api_trace.csv"))
            {
                file.read(file.source.open()?, &mut run)?;
            }
        }
        run.flush()?;
        if run.foreign_rows > Some(0) {
            let cause = "rows in the middle of these files are of another process than those at \
                         both ends, and were counted with them; give each process its own files";
            context.warn(&self.process.source, Place::Whole, cause);
        }
        *out = run.parts.swap_remove(only).out;
        Ok(Outcome::default())
    }
}
