//! One test's surroundings: a runtime, a working directory and a clean environment.

use std::ffi::OsStr;
use std::io::{Write, stderr};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, thread};

use tempfile::TempDir;

use super::{Rocm, programs};

/// The simulator's setting for the least duration of a kernel.
pub const KERNEL_NS: &str = "HSAPROF_SIM_KERNEL_NS";

/// Names a real aqlprofile for the tests to use instead of the stand-in.
pub const AQLPROFILE: &str = "HSAPROF_SIM_AQLPROFILE";

pub struct Bed {
    pub rocm: Rocm,
    directory: TempDir,
}

/// Says that the calling test does not run, or fails where nothing may skip.
pub fn skip(why: &str) {
    assert!(
        env::var("HSAPROF_NO_SKIP").as_deref() != Ok("1"),
        "HSAPROF_NO_SKIP=1 forbids skipping: {why}"
    );
    // Unlike `eprintln!`, this gets past the test runner's capture.
    let line = format!(
        "SKIPPED: {}: {why}\n",
        thread::current().name().unwrap_or("a test")
    );
    stderr().write_all(line.as_bytes()).unwrap();
}

/// Whether `unshare FLAGS` works here. If not, the calling test is skipped.
pub fn allows_namespaces(flags: &str) -> bool {
    let output = Command::new("unshare").args([flags, "true"]).output();
    let is_allowed = output.is_ok_and(|output| output.status.success());
    if !is_allowed {
        skip(&format!("this machine does not allow unshare {flags}"));
    }
    is_allowed
}

impl Bed {
    pub fn test(rocm: Rocm, test: impl FnOnce(&Self)) {
        if !rocm.exists() {
            return skip(&format!(
                "no ROCm in {}; ci/test.sh installs it",
                rocm.file("").display()
            ));
        }
        if rocm == Rocm::V7 && !allows_namespaces("--mount") {
            return;
        }
        let bed = Self {
            rocm,
            directory: TempDir::new().unwrap(),
        };
        fs::create_dir(bed.path("links")).unwrap();
        test(&bed);
        super::audit::audit(bed.directory.path());
    }

    /// A path in the working directory of this bed's commands.
    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// The files in a directory of this bed, if it exists.
    pub fn files(&self, directory: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path(directory)).into_iter().flatten();
        entries.map(|entry| entry.unwrap().path()).collect()
    }

    pub fn hsaprof(&self, arguments: &[&str]) -> Command {
        let mut command = programs::hsaprof();
        self.prepare(&mut command);
        command.args(arguments);
        command
    }

    /// `hsaprof sim OPTIONS -- PROGRAM`.
    pub fn sim(&self, options: &[&str], program: impl AsRef<OsStr>) -> Command {
        let mut command = self.hsaprof(&["sim"]);
        command.args(options).arg("--").arg(program);
        command
    }

    /// `hsaprof run --sim -f lines -d out OPTIONS -- PROGRAM`.
    pub fn profile(&self, options: &[&str], program: impl AsRef<OsStr>) -> Command {
        let mut command = self.hsaprof(&["run", "--sim", "-f", "lines", "-d", "out"]);
        command.args(options).arg("--").arg(program);
        command
    }

    /// [`Self::profile`] of `hazard ARGUMENTS`.
    pub fn profile_hazard(&self, arguments: &[&str]) -> Command {
        let mut command = self.profile(&[], programs::HAZARD);
        command.args(arguments);
        command
    }

    /// `hazard ARGUMENTS` with nothing of the profiler but `HSA_TOOLS_LIB`.
    pub fn bare_hazard(&self, arguments: &[&str]) -> Command {
        let mut command = self.sim(&[], programs::HAZARD);
        command
            .args(arguments)
            .env("HSA_TOOLS_LIB", programs::library());
        command
    }

    /// `command` of this bed, started by a `wrapper` such as `env`.
    pub fn through(&self, wrapper: &str, options: &[&str], command: &Command) -> Command {
        let mut outer = Command::new(wrapper);
        self.prepare(&mut outer);
        outer
            .args(options)
            .arg(command.get_program())
            .args(command.get_args());
        outer.envs(
            command
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        outer
    }

    /// `hip/<name>.hip` for gfx90a. `options` are libraries, `-g`, and any further `--offload-arch=`.
    pub fn hip_program(&self, name: &str, options: &[&str]) -> PathBuf {
        programs::hip(self.rocm, name, options)
    }

    pub fn c_program(&self, name: &str, options: &[&str]) -> PathBuf {
        programs::c(self.rocm, name, options)
    }

    /// Puts `command` in this bed.
    pub fn prepare(&self, command: &mut Command) {
        let steering = [
            "HSA",
            "ROCP_",
            "ROCR_",
            "HIP_",
            "LD_PRELOAD",
            "RANK",
            "WORLD_SIZE",
            "TORCHELASTIC_",
            "SLURM_",
            "OMPI_",
            "PMI",
        ];
        for (name, _) in env::vars_os() {
            if steering
                .iter()
                .any(|prefix| name.to_string_lossy().starts_with(prefix))
            {
                command.env_remove(name);
            }
        }
        if let Some(path) = env::var_os(AQLPROFILE).filter(|path| !path.is_empty()) {
            command.env(AQLPROFILE, path);
        }
        self.rocm.select(command, &self.path("links"));
        command
            .current_dir(&self.directory)
            .env("HSAPROF_JOURNAL_DIR", self.path("journals"));
    }
}
