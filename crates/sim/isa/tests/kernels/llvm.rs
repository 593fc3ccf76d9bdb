//! Running LLVM's tools, which the tests use to build kernels and as an independent decoder.

use std::fs;
use std::io::{Write, stderr};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

const TOOLS: [&str; 4] = ["clang-19", "ld.lld-19", "llvm-mc-19", "llvm-objdump-19"];

/// The C sources that serve as the corpus.
pub const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kernels/sources");

/// The tools, and a directory for their output.
pub struct Llvm(TempDir);

impl Llvm {
    /// `None`, with a notice, if a tool is missing and the test may skip.
    pub fn find() -> Option<Self> {
        let missing = |tool: &&str| Command::new(tool).arg("--version").output().is_err();
        let Some(tool) = TOOLS.into_iter().find(missing) else {
            return Some(Self(TempDir::new().unwrap()));
        };
        let may_skip = std::env::var_os("HSAPROF_NO_SKIP").is_none_or(|value| value != "1");
        assert!(
            may_skip,
            "{tool} is missing, and HSAPROF_NO_SKIP=1 forbids skipping"
        );
        // The test harness would swallow `eprintln!`.
        let notice = format!("skipped: {tool} is not installed\n");
        stderr().write_all(notice.as_bytes()).unwrap();
        None
    }

    /// Runs a command in the output directory and returns what it printed.
    pub fn run(&self, command: &mut Command) -> Vec<u8> {
        let output = command.current_dir(&self.0).output().unwrap();
        assert!(
            output.status.success(),
            "{command:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        output.stdout
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Assembles gfx90a source into a code object.
    pub fn assemble(&self, source: &str) -> PathBuf {
        fs::write(self.path("gpu.s"), source).unwrap();
        let arguments = "-triple=amdgcn-amd-amdhsa -mcpu=gfx90a -filetype=obj gpu.s -o gpu.o";
        self.run(Command::new("llvm-mc-19").args(arguments.split(' ')));
        self.link()
    }

    /// Compiles one of [`SOURCES`] into a code object.
    pub fn compile(&self, source: &str, options: &str) -> PathBuf {
        let arguments =
            "--target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -fvisibility=hidden -c -o gpu.o";
        self.run(clang(source, options).args(arguments.split(' ')));
        self.link()
    }

    fn link(&self) -> PathBuf {
        self.run(Command::new("ld.lld-19").args([
            "-shared",
            "--no-undefined",
            "gpu.o",
            "-o",
            "gpu.so",
        ]));
        self.path("gpu.so")
    }
}

/// Clang on one of [`SOURCES`], set so that the host and the GPU compute alike.
pub fn clang(source: &str, options: &str) -> Command {
    let mut command = Command::new("clang-19");
    command.args([
        "-fwrapv",
        "-ffp-contract=off",
        "-fno-math-errno",
        "-fno-strict-aliasing",
    ]);
    command
        .args(options.split(' '))
        .arg(Path::new(SOURCES).join(source));
    command
}
