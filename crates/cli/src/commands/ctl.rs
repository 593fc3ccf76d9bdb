//! `hsaprof ctl`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use comfy_table::{Table, presets};
use hsaprof_analysis::words::{count, size};
use hsaprof_capture::flight::control::{self, Request};
use hsaprof_capture::flight::parse_duration;
use hsaprof_capture::size_on_disk;
use hsaprof_render::printable;
use serde::Serialize;

use crate::checks::quoted;
use crate::live::snapshot::Snapshot;
use crate::live::{Member, RunDirectory, now_ns};
use crate::terminal::{self, say};

const POLL: Duration = Duration::from_millis(10);

#[derive(clap::Args)]
pub struct Args {
    /// The run's output directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Stop recording. Kernels are still counted, and what was recorded stays
    Pause(Waiting),
    /// Start recording, after `pause` or `run --paused`
    Resume(Waiting),
    /// Show what each process is doing
    Status {
        /// Print JSON instead of a table
        #[arg(long)]
        json: bool,
    },
    /// Save the newest records as an ordinary capture directory
    Snapshot {
        /// The directory to make
        #[arg(short, long, value_name = "OUT")]
        output: PathBuf,
        /// Only this much, such as 30s [default: all that is kept]
        #[arg(long, value_name = "TIME", value_parser = parse_duration)]
        last: Option<u64>,
    },
}

#[derive(clap::Args)]
struct Waiting {
    /// How long to wait for the run's first process, and for each to answer
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = parse_duration)]
    timeout: u64,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let directory = &args.directory;
    match args.action {
        Action::Pause(waiting) => return steer(directory, true, &waiting),
        Action::Resume(waiting) => return steer(directory, false, &waiting),
        Action::Status { json } => status(directory, json)?,
        Action::Snapshot { output, last } => snapshot(directory, &output, last)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn steer(path: &Path, pauses: bool, waiting: &Waiting) -> Result<ExitCode> {
    let (start, timeout) = (Instant::now(), Duration::from_nanos(waiting.timeout));
    let (mut directory, mut members) = RunDirectory::open_running(path)?;
    while members.is_empty() {
        ensure!(
            start.elapsed() < timeout,
            "no process of the run has started the GPU's runtime yet; try again later"
        );
        sleep(10 * POLL);
        members = directory.new_members();
        directory.refuse_if_finished(&members)?;
    }

    // A process that starts from now on finds the request itself, and all others get it below.
    let (request, mut places) = (Request::new(pauses, now_ns()), BTreeSet::new());
    for member in &members {
        let place = member.path.parent().unwrap_or(path);
        if places.insert(place) {
            let cannot = || format!("cannot write in {}", place.display());
            request.leave(place, &member.process).with_context(cannot)?;
        }
    }
    members.extend(directory.new_members());
    members.retain(Member::is_running);
    for journal in members.iter().filter_map(Member::journal) {
        journal.send(request)?;
    }
    while !members.iter().all(has_answered) && start.elapsed() < timeout {
        sleep(POLL);
    }

    let mut failures = 0;
    for member in &members {
        let (pid, state) = (member.process.pid, state_of(member));
        if member.process.journal_path.is_empty() {
            say(&format!(
                "pid {pid} has no journal, and so cannot be reached"
            ));
            failures += 1;
        } else if !has_answered(member) {
            say(&format!(
                "pid {pid} has not answered: it is stopped, or its disk is. It obeys when it goes on"
            ));
            failures += 1;
        } else if !pauses && state.starts_with("paused") {
            say(&format!("pid {pid} is still {state}"));
        }
    }
    let processes = count(members.len() as u64 - failures, "process");
    let verb = if pauses { "paused" } else { "resumed" };
    terminal::print(format!("{verb} {processes}\n"))?;
    Ok(ExitCode::from(u8::from(failures > 0)))
}

/// One that has shut HSA down obeys before it records again.
fn has_answered(member: &Member) -> bool {
    let journal = member.journal().filter(|journal| journal.is_owner_alive());
    let header = journal.and_then(|journal| journal.header().ok());
    header.is_none_or(|own| own.answer == own.request || own.is_shut_down == 1)
}

fn state_of(member: &Member) -> &'static str {
    let Some(header) = member.journal().and_then(|journal| journal.header().ok()) else {
        return "unknown";
    };
    match header.pause_reasons as u8 {
        0 => "recording",
        reasons if reasons & control::PAUSED_FROM_OUTSIDE != 0 => "paused",
        reasons if reasons & control::PAUSED_BY_PROGRAM != 0 => "paused by the program",
        _ => "paused by --collection-period",
    }
}

#[derive(Serialize)]
struct Status<'a> {
    pid: u32,
    rank: Option<u32>,
    program: &'a str,
    state: &'static str,
    /// These three are unknown without a journal.
    seen: Option<u64>,
    filtered: Option<u64>,
    dropped: Option<u64>,
    capture_bytes: Option<u64>,
}

fn status(path: &Path, json: bool) -> Result<()> {
    let (_, mut members) = RunDirectory::open_running(path)?;
    members.retain(Member::is_running);
    let all = members.iter().map(|member| {
        let header = member.journal().and_then(|journal| journal.header().ok());
        Status {
            pid: member.process.pid,
            rank: member.process.rank,
            program: &member.process.program,
            state: state_of(member),
            seen: header.as_ref().map(|header| header.seen),
            filtered: header.as_ref().map(|header| header.filtered),
            dropped: header.as_ref().map(|header| header.dropped),
            capture_bytes: size_on_disk(&member.path).ok(),
        }
    });
    let all: Vec<_> = all.collect();
    if json {
        let json = serde_json::json!({ "processes": all });
        return terminal::print(serde_json::to_string_pretty(&json)? + "\n");
    }
    if all.is_empty() {
        return terminal::print("the run goes on, but no process of it uses the GPU just now\n");
    }
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header([
        "Pid",
        "Rank",
        "State",
        "Dispatches",
        "In pauses",
        "Dropped",
        "On disk",
        "Program",
    ]);
    let number = |number: Option<u64>| number.map_or("-".into(), |number| number.to_string());
    for status in all {
        table.add_row([
            status.pid.to_string(),
            number(status.rank.map(u64::from)),
            status.state.into(),
            number(status.seen),
            number(status.filtered),
            number(status.dropped),
            status.capture_bytes.map_or("-".into(), size),
            printable(status.program),
        ]);
    }
    terminal::print(table.trim_fmt() + "\n")
}

fn snapshot(path: &Path, output: &Path, last_ns: Option<u64>) -> Result<()> {
    let (directory, mut members) = RunDirectory::open(path)?;
    let Some(written_ns) = members.iter().map(Member::last_written_ns).max() else {
        directory.refuse_if_finished(&members)?;
        bail!("no process of the run has started the GPU's runtime yet");
    };
    let name = quoted(&output.to_string_lossy());
    let is_free = output
        .read_dir()
        .map_or(!output.exists(), |mut all| all.next().is_none());
    ensure!(is_free, "{name} exists already; name a new directory");
    let end_ns = if directory.has_finished(&members) {
        say("the run has finished, so this is its end");
        written_ns
    } else {
        now_ns()
    };
    let since_ns = last_ns.map_or(0, |last_ns| end_ns.saturating_sub(last_ns));
    members.retain(|member| member.is_running() || member.last_written_ns() >= since_ns);
    ensure!(
        !members.is_empty(),
        "no process of the run used the GPU in that time"
    );
    let saved = Snapshot::begin(&members, since_ns..=u64::MAX, output, None)?.finish()?;
    terminal::print(format!(
        "saved {} of {} in {name} ({})\n",
        count(saved.dispatches, "dispatch"),
        count(members.len() as u64, "process"),
        size(saved.bytes)
    ))
}
