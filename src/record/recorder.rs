//! The owner of the output, the journal, the counts and the ids.
//! Any thread may call it. Only the counts are on the submit path.

use std::io;
use std::mem::offset_of;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use hsaprof_capture::flight::Keep;
use hsaprof_capture::flight::control::Request;
use hsaprof_capture::journal::Header;
use hsaprof_capture::{CapturePath, Notice, Process, Queue, Record, Uncounted, env, tracing};
use parking_lot::Mutex;

use super::capture::CaptureFile;
use super::lines::Lines;
use super::{Destination, Output};
use crate::record::context::Words;
use crate::record::journal::Journal;
use crate::sys::hsa::Runtime;
use crate::sys::mode;
use crate::sys::os::{map_anonymous, now_ns, say};

/// Why a kernel ran without a record.
#[derive(Clone, Copy)]
pub enum Loss {
    OutputStalled,
    WriteFailed,
    Bypassed,
    NoTimestamps,
}

impl Loss {
    fn explain(self) -> &'static str {
        match self {
            Self::OutputStalled => {
                "the output, or a handler of the v1 API, made no progress for seconds"
            }
            Self::WriteFailed => "the output could not be written",
            Self::Bypassed => "too many were submitted at once without HSA's write index calls",
            Self::NoTimestamps => "the GPU gave no valid timestamps for them",
        }
    }
}

/// Why packets may have run kernels that are in none of the counts.
#[derive(Clone, Copy)]
pub enum Unseen {
    ForeignQueue,
    VendorPacket,
}

impl Unseen {
    fn explain(self) -> &'static str {
        match self {
            Self::ForeignQueue => "packets went to a queue that could not be intercepted",
            Self::VendorPacket => "vendor packets that cannot be read were passed on unchanged",
        }
    }
}

/// The counts that a submitter raises.
#[derive(Clone, Copy)]
pub struct DispatchIds {
    seen: &'static AtomicU64,
    filtered: &'static AtomicU64,
}

impl DispatchIds {
    /// Counts a dispatch, and gives its id.
    #[inline(always)]
    pub fn next(self) -> u64 {
        self.seen.fetch_add(1, Relaxed)
    }

    /// Counts a dispatch that passes untimed because collection is paused.
    #[inline(always)]
    pub fn filter(self) {
        self.next();
        self.filtered.fetch_add(1, Relaxed);
    }
}

pub struct Settings {
    pub destination: Destination,
    pub run_id: String,
    /// Of a capture, or 0.
    pub max_size: u64,
    pub keep: Option<Keep>,
}

/// The words of the journal's header through which `hsaprof ctl` steers the process.
pub struct Control {
    pub request: &'static AtomicU64,
    pub answer: &'static AtomicU64,
    pub is_shut_down: &'static AtomicU64,
    pub pause_reasons: &'static AtomicU64,
}

pub struct Recorder {
    pub capture_id: u64,
    /// The counts are in the journal's header, if there is one.
    pub dispatch_ids: DispatchIds,
    pub control: Control,
    dropped: &'static AtomicU64,
    dropped_events: &'static AtomicU64,
    explained: [AtomicBool; 4],
    unseen_packets: &'static AtomicU64,
    explained_unseen: [AtomicBool; 2],
    has_noticed_failure: AtomicBool,
    queues: AtomicU32,
    code_objects: AtomicU32,
    kernels: AtomicU32,
    counter_sets: AtomicU32,
    /// Whether the output is a capture, which no use of the v1 API turns off.
    pub writes_capture: bool,
    /// Whether that keeps only the newest records.
    pub is_flight_recorder: bool,
    /// Held by the writer thread for as long as it runs.
    pub output: Mutex<Box<dyn Output>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    journal: Option<Journal>,
    /// Announced, but not yet taken by the writer.
    pending: Vec<Record>,
    notices: Vec<String>,
    /// Each with whether the output has it as it is now.
    uncounted: Vec<(Uncounted, bool)>,
    spare_contexts: Vec<&'static [Words]>,
    /// The records of a flight recorder's destroyed queues.
    spare_queues: Vec<Queue>,
}

impl Recorder {
    pub fn start(
        settings: &Settings,
        runtime: &Runtime,
        rocm_version: String,
    ) -> Result<Self, String> {
        let mut process = describe_process(settings, runtime, rocm_version);
        let capture_id = process.capture_id;
        let mut state = State::default();
        let (mut no_journal, mut request) = (None, None);
        let output: Box<dyn Output> = match &settings.destination {
            Destination::LinesOnStdout => Box::new(Lines::new(process, None)),
            Destination::LinesFile(directory) => Box::new(Lines::new(process, Some(directory))),
            Destination::Capture(directory) => {
                let mut capture = CaptureFile::create(directory, &process)?;
                match start_journal(&mut process, &capture) {
                    Ok(journal) => state.journal = Some(journal),
                    Err(error) => no_journal = Some(error),
                }
                capture.begin(process.clone(), settings.keep);
                // From here on `ctl` finds the process, so no request falls between the two ways.
                request = Request::left_for(directory, &process);
                Box::new(capture)
            }
        };
        let header = match &state.journal {
            Some(journal) => journal.header(),
            None => map_anonymous(size_of::<Header>()).map_err(|error| error.to_string())?,
        };
        let recorder = Self {
            capture_id,
            dispatch_ids: DispatchIds {
                seen: &header[offset_of!(Header, seen) / 8],
                filtered: &header[offset_of!(Header, filtered) / 8],
            },
            control: Control {
                request: &header[offset_of!(Header, request) / 8],
                answer: &header[offset_of!(Header, answer) / 8],
                is_shut_down: &header[offset_of!(Header, is_shut_down) / 8],
                pause_reasons: &header[offset_of!(Header, pause_reasons) / 8],
            },
            dropped: &header[offset_of!(Header, dropped) / 8],
            dropped_events: &header[offset_of!(Header, dropped_events) / 8],
            explained: Default::default(),
            unseen_packets: &header[offset_of!(Header, unseen_packets) / 8],
            explained_unseen: Default::default(),
            has_noticed_failure: AtomicBool::new(false),
            queues: AtomicU32::new(0),
            code_objects: AtomicU32::new(1),
            kernels: AtomicU32::new(1),
            counter_sets: AtomicU32::new(1),
            writes_capture: matches!(settings.destination, Destination::Capture(_)),
            is_flight_recorder: settings.keep.is_some(),
            output: Mutex::new(output),
            state: Mutex::new(state),
        };
        if let Some(Request(request)) = request {
            let _ = (recorder.control.request).compare_exchange(0, request, Relaxed, Relaxed);
        }
        if let Some(error) = no_journal {
            recorder.notice(journal_trouble(&error));
        }
        Ok(recorder)
    }

    /// Gives the record of a new queue, which lacks only its id. In a flight recorder the queue
    /// takes over that of a destroyed one like it, so that the records do not grow with time.
    pub fn add_queue(&self, mut queue: Queue) -> Queue {
        let mut state = self.state.lock();
        let is_alike = |spare: &Queue| (spare.node_id, spare.size) == (queue.node_id, queue.size);
        if let Some(at) = state.spare_queues.iter().position(is_alike) {
            return state.spare_queues.swap_remove(at);
        }
        drop(state);
        queue.id = self.queues.fetch_add(1, Relaxed);
        self.announce(queue.clone().into());
        queue
    }

    /// Nothing may use the queue's id any more.
    pub fn remove_queue(&self, queue: &Queue) {
        if self.is_flight_recorder {
            self.state.lock().spare_queues.push(queue.clone());
        }
    }

    pub fn next_code_object_id(&self) -> u32 {
        self.code_objects.fetch_add(1, Relaxed)
    }

    pub fn next_kernel_id(&self) -> u32 {
        self.kernels.fetch_add(1, Relaxed)
    }

    pub fn next_counter_set_id(&self) -> u32 {
        self.counter_sets.fetch_add(1, Relaxed)
    }

    pub fn seen(&self) -> u64 {
        self.dispatch_ids.seen.load(Relaxed)
    }

    pub fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }

    pub fn filtered(&self) -> u64 {
        self.dispatch_ids.filtered.load(Relaxed)
    }

    /// Counts dispatches that were seen as dropped. The caller says why.
    pub fn count_dropped(&self, dispatches: u64) {
        self.dropped.fetch_add(dispatches, Relaxed);
    }

    /// Counts events of tracing that have no record, and gives their total.
    pub fn lose_events(&self, events: u64) -> u64 {
        self.dropped_events.fetch_add(events, Relaxed) + events
    }

    /// Counts a kernel that is left without its counters.
    pub fn lose_counters(&self, cause: &str) {
        let all = &mut self.state.lock().uncounted;
        match all.iter_mut().find(|(known, _)| known.cause == cause) {
            Some((known, is_taken)) => (known.kernels, *is_taken) = (known.kernels + 1, false),
            None => {
                let cause = cause.into();
                all.push((Uncounted { cause, kernels: 1 }, false));
            }
        }
    }

    /// The counts of [`Self::lose_counters`] that have changed since the last call.
    pub fn take_uncounted(&self) -> Vec<Uncounted> {
        let mut changed = Vec::new();
        for (uncounted, is_taken) in &mut self.state.lock().uncounted {
            if !std::mem::replace(is_taken, true) {
                changed.push(uncounted.clone());
            }
        }
        changed
    }

    /// Counts dispatches that were seen as dropped, and says why once.
    #[cold]
    pub fn lose(&self, dispatches: u64, loss: Loss) {
        self.count_dropped(dispatches);
        if dispatches > 0 && !self.explained[loss as usize].swap(true, Relaxed) {
            self.notice(format!("dispatches were dropped: {}", loss.explain()));
        }
    }

    /// Counts packets, and says why once.
    #[cold]
    pub fn count_unseen(&self, packets: u64, cause: Unseen) {
        self.unseen_packets.fetch_add(packets, Relaxed);
        if packets > 0 && !self.explained_unseen[cause as usize].swap(true, Relaxed) {
            self.notice_gap(format!("kernels may be missing: {}", cause.explain()));
        }
    }

    pub fn unseen_packets(&self) -> u64 {
        self.unseen_packets.load(Relaxed)
    }

    /// The panic has been reported on stderr. This tells the capture's readers.
    pub fn notice_any_failure(&self) {
        let is_due = mode::has_failed() && self.writes_capture;
        if is_due && !self.has_noticed_failure.swap(true, Relaxed) {
            let text = "recording stopped on an internal error: kernels of that moment may be \
                        listed as unfinished, and later ones are not counted";
            self.notice_gap(text.into());
        }
    }

    /// Tells the user once: through the capture, whose readers show it, or else on stderr.
    pub fn notice(&self, text: String) {
        self.tell(text, false);
    }

    /// A notice that kernels ran without even being counted.
    pub fn notice_gap(&self, text: String) {
        self.tell(text, true);
    }

    fn tell(&self, text: String, is_gap: bool) {
        let mut state = self.state.lock();
        if state.notices.contains(&text) {
            return;
        }
        state.notices.push(text.clone());
        drop(state);
        if self.writes_capture {
            self.announce(Notice { text, is_gap }.into());
        } else {
            say(&text);
        }
    }

    /// Adds `record` to the journal at once, and to the output before any dispatch that follows.
    pub fn announce(&self, record: Record) {
        let mut state = self.state.lock();
        let journaled = state
            .journal
            .as_mut()
            .map_or(Ok(()), |journal| journal.append(&record));
        state.pending.push(record);
        drop(state);
        if let Err(error) = journaled {
            self.notice(journal_trouble(&error.to_string()));
        }
    }

    pub fn take_announced(&self) -> Vec<Record> {
        std::mem::take(&mut self.state.lock().pending)
    }

    /// `count` free contexts: in the journal if it has room, else in plain memory.
    pub fn take_contexts(&self, count: usize) -> io::Result<&'static [Words]> {
        let mut state = self.state.lock();
        if let Some(at) = state
            .spare_contexts
            .iter()
            .position(|spare| spare.len() == count)
        {
            return Ok(state.spare_contexts.swap_remove(at));
        }
        let journaled = state
            .journal
            .as_mut()
            .map(|journal| journal.add_contexts(count));
        drop(state);
        if let Some(Err(error)) = &journaled {
            self.notice(journal_trouble(&error.to_string()));
        }
        let words = match journaled {
            Some(Ok(words)) => words,
            _ => map_anonymous(count * size_of::<Words>())?,
        };
        Ok(words.as_chunks().0)
    }

    pub fn recycle_contexts(&self, contexts: &'static [Words]) {
        self.state.lock().spare_contexts.push(contexts);
    }

    /// Readers take a journal without its lock for that of a dead process.
    pub fn keep_journal_locked(&self) {
        if let Some(journal) = &mut self.state.lock().journal {
            let _ = journal.file();
        }
    }

    /// At exit. The journal stays if the capture could not be closed, so that readers can tell.
    pub fn remove_journal_if_closed(&self) {
        // The thread that called `exit` may have been interrupted inside one of these locks.
        let timeout = Duration::from_secs(1);
        if self
            .output
            .try_lock_for(timeout)
            .is_some_and(|output| output.is_closed())
            && let Some(state) = self.state.try_lock_for(timeout)
            && let Some(journal) = &state.journal
        {
            journal.remove();
        }
    }
}

fn journal_trouble(error: &str) -> String {
    format!(
        "a crash would lose the last records, because the journal cannot be written ({error}); \
         set {} to a private directory on local storage that has room",
        env::JOURNAL_DIR
    )
}

fn start_journal(process: &mut Process, capture: &CaptureFile) -> Result<Journal, String> {
    let mut journal = Journal::create()?;
    process.journal_path = journal.path().as_os_str().as_bytes().into();
    let path = capture.path().as_os_str().as_bytes().into();
    let records = [process.clone().into(), CapturePath { path }.into()];
    match records.iter().try_for_each(|record| journal.append(record)) {
        Ok(()) => Ok(journal),
        Err(error) => {
            let error = format!("{}: {error}", journal.path().display());
            journal.remove();
            Err(error)
        }
    }
}

fn describe_process(settings: &Settings, runtime: &Runtime, rocm_version: String) -> Process {
    let text = |path: Option<std::path::PathBuf>| path.unwrap_or_default().display().to_string();
    let pid = std::process::id();
    let start_unix_ns = SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |time| time.as_nanos() as u64);
    let parent = rustix::process::getppid();
    let number = |name| std::env::var(name).ok()?.parse().ok();
    let job = hsaprof_capture::Job::current();
    Process {
        capture_id: start_unix_ns ^ u64::from(pid) << 40,
        run_id: settings.run_id.clone(),
        hostname: rustix::system::uname().nodename().to_string_lossy().into(),
        pid,
        has_stacks: tracing::Settings::from_environment().is_ok_and(|all| all.domains.has_stacks()),
        parent_pid: parent.map_or(0, |parent| parent.as_raw_nonzero().get() as u32),
        program: text(std::env::current_exe().ok()),
        start_ns: now_ns(),
        start_unix_ns,
        rocm_version,
        runtime_library: text(runtime.library_path()),
        hsaprof_version: env!("CARGO_PKG_VERSION").into(),
        journal_path: Vec::new(),
        rank: job.map(|job| job.rank),
        job_size: job.map_or(0, |job| job.size),
        job_identity: job.map_or(0, |job| job.identity),
        launcher_rank: number(env::LAUNCHER_RANK),
        max_size: settings.max_size,
        pass: number(env::PASS).unwrap_or(0),
    }
}
