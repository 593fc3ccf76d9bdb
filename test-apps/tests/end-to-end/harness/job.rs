//! Child processes that cannot outlast their test.

use std::fs;
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::NamedTempFile;

/// Only a hang reaches this, even on a loaded machine.
const TIME_LIMIT: Duration = Duration::from_secs(180);

pub trait Run {
    fn start(&mut self) -> Job;

    #[track_caller]
    fn run(&mut self) -> Output {
        self.start().finish()
    }
}

/// A running command. It leads a process group of its own, which is killed on drop.
pub struct Job {
    command: String,
    child: Child,
    ended: bool,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

pub struct Output {
    command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Run for Command {
    fn start(&mut self) -> Job {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let words = [self.get_program()].into_iter().chain(self.get_args());
        let command = words
            .collect::<Vec<_>>()
            .join(" ".as_ref())
            .display()
            .to_string();
        let child = self
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {command}: {error}"));
        Job {
            command,
            child,
            ended: false,
            stdout,
            stderr,
        }
    }
}

impl Job {
    pub fn stdout(&self) -> String {
        read(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        read(&self.stderr)
    }

    /// Writes a line to its standard input.
    pub fn type_line(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// Signals the whole job, as a terminal does for Ctrl-C.
    pub fn signal_group(&self, signal: Signal) {
        assert!(!self.ended);
        kill_process_group(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn signal_leader(&self, signal: Signal) {
        assert!(!self.ended);
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Polls until `done` holds, which must be before the command ends.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut done: impl FnMut(&Self) -> bool) {
        self.poll(what, |job| {
            let done = done(job);
            assert!(
                done || !job.has_ended(),
                "{} ended before {what}:\n{}",
                job.command,
                read(&job.stderr)
            );
            done
        });
    }

    /// Closes the command's standard input, and waits for its end.
    #[track_caller]
    pub fn finish(mut self) -> Output {
        self.child.stdin = None;
        self.poll("its end", Self::has_ended);
        Output {
            command: self.command.clone(),
            status: self.child.wait().unwrap(),
            stdout: read(&self.stdout),
            stderr: read(&self.stderr),
        }
    }

    fn has_ended(&mut self) -> bool {
        self.ended = self.child.try_wait().unwrap().is_some();
        self.ended
    }

    #[track_caller]
    fn poll(&mut self, what: &str, mut done: impl FnMut(&mut Self) -> bool) {
        let start = Instant::now();
        while !done(self) {
            assert!(
                start.elapsed() < TIME_LIMIT,
                "{} hung before {what}:\n{}",
                self.command,
                read(&self.stderr)
            );
            thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        // Once the leader has been reaped, the group's id may be somebody else's.
        if !self.ended {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

impl Output {
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits_with(0)
    }

    #[track_caller]
    pub fn exits_with(self, code: i32) -> Self {
        self.require(
            self.status.code() == Some(code),
            &format!("exit status {code}"),
        );
        self
    }

    #[track_caller]
    pub fn dies_of(self, signal: i32) -> Self {
        self.require(
            self.status.signal() == Some(signal),
            &format!("death by signal {signal}"),
        );
        self
    }

    #[track_caller]
    pub fn fails(self) -> Self {
        self.require(!self.status.success(), "a failure");
        self
    }

    /// Requires each of `texts` on stderr.
    #[track_caller]
    pub fn says(self, texts: &[&str]) -> Self {
        for text in texts {
            self.require(self.stderr.contains(text), &format!("{text:?} on stderr"));
        }
        self
    }

    #[track_caller]
    fn require(&self, holds: bool, what: &str) {
        let Self {
            command,
            status,
            stdout,
            stderr,
        } = self;
        assert!(
            holds,
            "expected {what} from {command}\n{status}\nstdout: {stdout:.2000}\nstderr: {stderr}"
        );
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}
