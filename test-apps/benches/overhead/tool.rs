//! The tools under comparison: how each is loaded, and how many records it left.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use hsaprof_capture::flight::head_of;

use crate::harness::{Bed, Run, library};

pub struct Peer {
    pub library: PathBuf,
    pub tool: PathBuf,
}

#[derive(Clone, Copy)]
pub enum Tool<'a> {
    None,
    Forward,
    Capture,
    Paused,
    Keep,
    /// The same, with `hsaprof metrics` reading along.
    Followed,
    Lines,
    /// A capture under an option of `hsaprof run`, and the domains that it stands for.
    Traced(&'static str, &'static str),
    V1(&'a Peer),
    TraceLite(&'a Path),
    /// A client of rocprofiler-sdk, which brings the SDK that it was linked with.
    Sdk(&'a Path),
}

pub const OUTPUT: &str = "out";

impl<'a> Tool<'a> {
    pub fn writes_a_capture(self) -> bool {
        matches!(
            self,
            Self::Capture | Self::Keep | Self::Followed | Self::Traced(..)
        )
    }

    pub fn name(self) -> &'a str {
        match self {
            Self::None => "no tool",
            Self::Forward => "forward only",
            Self::Capture => "hsaprof, capture",
            Self::Paused => "hsaprof, paused",
            Self::Keep => "hsaprof, --keep",
            Self::Followed => "hsaprof, --keep and metrics",
            Self::Sdk(client) => client.to_str().unwrap_or("rocprofiler-sdk"),
            Self::Lines => "hsaprof, text lines",
            Self::Traced(option, _) => option,
            Self::V1(_) => "rocprofiler v1, text lines",
            Self::TraceLite(_) => "rocm-trace-lite, full",
        }
    }

    /// Also empties the directory that the tool writes to.
    pub fn load(self, bed: &Bed, command: &mut Command) {
        let output = bed.path(OUTPUT);
        let _ = fs::remove_dir_all(&output);
        fs::create_dir(&output).unwrap();
        match self {
            Self::None => command,
            Self::Forward => command.env(
                "HSA_TOOLS_LIB",
                bed.c_program("forward_tool", &["-O2", "-shared", "-fPIC"]),
            ),
            // The journal goes where it does for users.
            Self::Capture => (command.env("HSA_TOOLS_LIB", library()))
                .env("HSAPROF_OUTPUT_DIR", output)
                .env_remove("HSAPROF_JOURNAL_DIR"),
            Self::Traced(_, domains) => {
                Self::Capture.load(bed, command);
                command.env("HSAPROF_TRACE", domains)
            }
            Self::Paused => {
                Self::Capture.load(bed, command);
                command.env("HSAPROF_PAUSED", "1")
            }
            Self::Keep | Self::Followed => {
                Self::Capture.load(bed, command);
                command.env("HSAPROF_KEEP", "16M")
            }
            Self::Sdk(client) => {
                let preloaded = command.get_envs().find(|&(name, _)| name == "LD_PRELOAD");
                let mut list = preloaded
                    .and_then(|(_, list)| list)
                    .unwrap_or_default()
                    .to_owned();
                list.extend([":".as_ref(), client.as_os_str()]);
                command.env("LD_PRELOAD", list)
            }
            Self::Lines => (command.env("HSA_TOOLS_LIB", library())).env("ROCP_OUTPUT_DIR", output),
            Self::TraceLite(library) => (command.env("HSA_TOOLS_LIB", library))
                .env("RTL_MODE", "full")
                .env("RTL_OUTPUT", output.join("trace.db")),
            Self::V1(peer) => {
                fs::write(bed.path("input.xml"), "<metric></metric>\n").unwrap();
                let libraries = [peer.library.parent().unwrap(), &bed.rocm.root().join("lib")];
                (command.env("HSA_TOOLS_LIB", &peer.library))
                    .env("LD_LIBRARY_PATH", std::env::join_paths(libraries).unwrap())
                    .env("ROCP_TOOL_LIB", &peer.tool)
                    .env("ROCP_INPUT", bed.path("input.xml"))
                    .env("ROCP_OUTPUT_DIR", output)
                    .env("ROCP_HSA_INTERCEPT", "1")
                    .env("ROCP_TIMESTAMP_ON", "1")
            }
        };
    }

    /// Timed records in the output of the last run. `None` for a tool that writes none.
    pub fn records(self, bed: &Bed) -> Option<u64> {
        if let Self::TraceLite(_) = self {
            let mut sqlite = Command::new("sqlite3");
            sqlite.arg(bed.path(OUTPUT).join("trace.db"));
            let rows = sqlite.arg("SELECT count(*) FROM rocpd_op").run().stdout;
            return Some(rows.trim().parse().unwrap_or(0));
        }
        let count = |path: &PathBuf| match self {
            _ if head_of(path).is_some() => 0,
            _ if self.writes_a_capture() => {
                let capture = hsaprof_capture::read(path, |_, _| {}).unwrap();
                capture.finished + capture.aged_out
            }
            _ => fs::read_to_string(path)
                .unwrap()
                .matches("), time(")
                .count() as u64,
        };
        (!matches!(
            self,
            Self::None | Self::Forward | Self::Paused | Self::Sdk(_)
        ))
        .then(|| bed.files(OUTPUT).iter().map(count).sum())
    }
}
