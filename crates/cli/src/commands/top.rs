//! `hsaprof top`.

use std::collections::BTreeMap;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hsaprof_analysis::Stats;
use hsaprof_capture::flight::{Followed, Follower, parse_duration};
use hsaprof_capture::{Dispatch, names};
use hsaprof_render::{InFlight, Now};
use serde::Serialize;

use crate::live::recent::{self, Recent};
use crate::live::{Member, RunDirectory, now_ns};
use crate::screen::Screen;
use crate::terminal::{self, say};

const SHORTEST_NS: u64 = 50_000_000;

#[derive(clap::Args)]
pub struct Args {
    /// The run's output directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Print one view, and end
    #[arg(long)]
    once: bool,
    /// Print the JSON of `stats` for the same time; without --once, a line for each view
    #[arg(long)]
    json: bool,
    /// The time that a view covers
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = parse_duration)]
    last: u64,
    /// The time between two views
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = parse_duration)]
    interval: u64,
    /// The range that marks a step, where the guess is wrong
    #[arg(long, value_name = "NAME")]
    step: Option<String>,
}

struct Top {
    args: Args,
    directory: RunDirectory,
    watched: Vec<Watched>,
}

struct Watched {
    member: Member,
    follower: Follower,
    recent: Recent,
    in_flight: Vec<Dispatch>,
}

#[derive(Serialize)]
struct View {
    #[serde(flatten)]
    stats: Stats,
    #[serde(flatten)]
    now: Now,
}

pub fn run(args: Args) -> Result<ExitCode> {
    ensure!(
        args.last.min(args.interval) >= SHORTEST_NS,
        "--last and --interval must be at least 50ms"
    );
    let (directory, members) = RunDirectory::open_running(&args.directory)?;
    let is_interactive = !args.once && !args.json && std::io::stdout().is_terminal();
    let mut top = Top {
        args,
        directory,
        watched: Vec::new(),
    };
    top.watch(members)?;
    if is_interactive {
        top.show()?;
    } else {
        top.print()?;
    }
    if !top.args.once && top.has_finished() {
        say("the run has finished");
    }
    Ok(ExitCode::SUCCESS)
}

impl Top {
    fn show(&mut self) -> Result<()> {
        let mut screen = Screen::enter()?;
        while !self.has_finished() {
            let View { stats, now } = self.view()?;
            let until = Instant::now() + Duration::from_nanos(self.args.interval);
            let draw = |width, height| hsaprof_render::now(&stats, &now, Some(width), height);
            if !screen.show_until(until, draw)? {
                break;
            }
        }
        Ok(())
    }

    fn print(&mut self) -> Result<()> {
        const ROWS: usize = 40;
        loop {
            let (view, stdout) = (self.view()?, std::io::stdout());
            let text = if !self.args.json {
                hsaprof_render::now(&view.stats, &view.now, terminal::width(&stdout), ROWS)
            } else if self.args.once {
                serde_json::to_string_pretty(&view)? + "\n"
            } else {
                serde_json::to_string(&view)?
            };
            if self.args.once {
                return terminal::print(text);
            }
            // It ends with its reader.
            if writeln!(&stdout, "{text}").is_err() {
                return Ok(());
            }
            std::thread::sleep(Duration::from_nanos(self.args.interval));
            if self.has_finished() {
                return Ok(());
            }
        }
    }

    fn has_finished(&self) -> bool {
        let members = self.watched.iter().map(|watched| &watched.member);
        self.directory.has_finished(members)
    }

    fn watch(&mut self, members: Vec<Member>) -> Result<()> {
        let since_ns = now_ns().saturating_sub(self.args.last);
        for member in members {
            if member.is_running() || member.last_written_ns() >= since_ns {
                self.watched.push(Watched {
                    follower: Follower::open(&member.path, since_ns)?,
                    member,
                    recent: Recent::default(),
                    in_flight: Vec::new(),
                });
            }
        }
        Ok(())
    }

    fn view(&mut self) -> Result<View> {
        let members = self.directory.new_members();
        self.watch(members)?;
        let mut since_ns = now_ns().saturating_sub(self.args.last);
        self.watched
            .retain(|own| own.member.is_running() || own.member.last_written_ns() >= since_ns);
        let (processes, mut now) = (self.watched.len(), Now::default());
        for watched in &mut self.watched {
            watched.read(since_ns, processes, &mut now)?;
        }
        now.in_flight
            .sort_by_key(|queue| std::cmp::Reverse(queue.age_ns));

        // The view is shorter for a young run, and where there are more records than are held.
        let starts = self.watched.iter().map(|own| own.member.process.start_ns);
        let wholes = self.watched.iter().map(|own| own.recent.whole_since_ns);
        since_ns = wholes.chain(starts.min()).fold(since_ns, u64::max);
        now.interval_ns = now_ns().saturating_sub(since_ns);
        let mut captures = Vec::new();
        for own in &mut self.watched {
            captures.push((own.recent).capture(&own.follower.catalog, since_ns, &own.in_flight)?);
        }
        let mut stats = recent::statistics(&captures, self.args.step.clone())?;
        let running = self.watched.iter().filter(|own| own.member.is_running());
        stats.running = running.count() as u64;
        stats.complete &= stats.running == 0;
        Ok(View { stats, now })
    }
}

impl Watched {
    fn read(&mut self, since_ns: u64, processes: usize, now: &mut Now) -> Result<()> {
        let journal = self.member.journal().filter(|own| own.is_owner_alive());
        let header = journal.as_ref().and_then(|own| own.header().ok());
        now.paused += u64::from(header.is_some_and(|header| header.pause_reasons != 0));
        let mut unwritten = journal.map(|own| own.unwritten()).unwrap_or_default();
        let read_ns = now_ns();
        // Those that have finished reach the capture in a moment.
        (unwritten.dispatches).retain(|_, dispatch| dispatch.duration_ns().is_none());
        self.recent.forget_before(since_ns);
        self.follower.skip_dispatches_before(since_ns);
        self.follower.poll(|_, followed| {
            if let Followed::Dispatch(dispatch) = followed {
                unwritten.dispatches.remove(&dispatch.id);
            }
            self.recent.add(followed, processes);
        })?;
        (self.follower).define(unwritten.definitions, |_, new| {
            self.recent.add(new, processes)
        });
        self.in_flight = unwritten.dispatches.into_values().collect();

        let mut queues = BTreeMap::new();
        for dispatch in &self.in_flight {
            let oldest = || {
                let kernel = self.follower.catalog.kernels.get(&dispatch.kernel_id);
                InFlight {
                    name: names::display_name(kernel.map_or(names::LOST, |own| &own.symbol)),
                    pid: self.member.process.pid,
                    queue_id: dispatch.queue_id,
                    age_ns: read_ns.saturating_sub(dispatch.submit_ns),
                    kernels: 0,
                }
            };
            queues
                .entry(dispatch.queue_id)
                .or_insert_with(oldest)
                .kernels += 1;
        }
        now.in_flight.extend(queues.into_values());
        Ok(())
    }
}
