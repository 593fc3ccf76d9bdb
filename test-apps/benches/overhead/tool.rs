//! The tools under comparison: how each is loaded, and how many records it left.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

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
    Lines,
    /// A capture under an option of `hsaprof run`, and the domains that it stands for.
    Traced(&'static str, &'static str),
    V1(&'a Peer),
    TraceLite(&'a Path),
}

const OUTPUT: &str = "out";

impl Tool<'_> {
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "no tool",
            Self::Forward => "forward only",
            Self::Capture => "hsaprof, capture",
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
            Self::Capture | Self::Traced(..) => {
                hsaprof_capture::read(path, |_, _| {}).unwrap().finished
            }
            _ => fs::read_to_string(path)
                .unwrap()
                .matches("), time(")
                .count() as u64,
        };
        (!matches!(self, Self::None | Self::Forward))
            .then(|| bed.files(OUTPUT).iter().map(count).sum())
    }
}
