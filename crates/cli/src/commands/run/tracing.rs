//! The options of `hsaprof run` that say what to trace, and when.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, anyhow};
use clap::ValueEnum;
use hsaprof_capture::tracing::{Domain, Period, Settings};

use super::options::SWITCH;
use crate::embedded::Unpacked;
use crate::terminal::say;

#[derive(clap::Args)]
#[command(next_help_heading = "Tracing")]
pub struct Tracing {
    /// Trace everything: --runtime-trace, --hip-trace and --hsa-trace
    #[arg(short, long, value_name = SWITCH)]
    sys_trace: Option<bool>,
    /// Trace HIP's runtime calls, copies, allocations, scratch, markers and RCCL
    #[arg(short, long, value_name = SWITCH)]
    runtime_trace: Option<bool>,
    /// Accepted for rocprofv3's sake: kernels are always traced
    #[arg(long, value_name = SWITCH)]
    kernel_trace: Option<bool>,
    /// Trace HIP calls: the next two
    #[arg(long, value_name = SWITCH)]
    hip_trace: Option<bool>,
    /// Trace the HIP calls that programs write
    #[arg(long, value_name = SWITCH)]
    hip_runtime_trace: Option<bool>,
    /// Trace the HIP calls that the compiler makes of <<<>>>
    #[arg(long, value_name = SWITCH)]
    hip_compiler_trace: Option<bool>,
    /// Trace HSA calls
    #[arg(long, value_name = SWITCH, aliases = ["hsa-core-trace", "hsa-amd-trace"])]
    #[arg(overrides_with = "hsa_trace")]
    hsa_trace: Option<bool>,
    /// Trace copies, with their times on the GPU
    #[arg(long, value_name = SWITCH)]
    memory_copy_trace: Option<bool>,
    /// Trace allocations and frees
    #[arg(long, value_name = SWITCH)]
    memory_allocation_trace: Option<bool>,
    /// Trace the scratch memory that queues are given
    #[arg(long, value_name = SWITCH)]
    scratch_memory_trace: Option<bool>,
    /// Trace ROCTx marks and ranges
    #[arg(long, value_name = SWITCH)]
    marker_trace: Option<bool>,
    /// Trace RCCL's calls, with what each moves and its kernel; implies --hip-runtime-trace
    #[arg(long, value_name = SWITCH)]
    rccl_trace: Option<bool>,
    /// Record the stack that launches each kernel. Alone, it means all
    #[arg(long, value_name = "FRAMES", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "all")]
    stacks: Option<Frames>,
    /// Name each dispatch after the ROCTx range around its launch; implies --marker-trace
    #[arg(long, value_name = SWITCH)]
    kernel_rename: Option<bool>,
    /// Collect only between roctxProfilerResume and roctxProfilerPause
    #[arg(long, value_name = SWITCH)]
    selected_regions: Option<bool>,
    /// Wait for DELAY, collect for LENGTH, and do both REPEATS times, or for ever if that is 0
    #[arg(short = 'P', long, value_name = "DELAY:LENGTH:REPEATS", num_args = 1..)]
    collection_period: Vec<String>,
    /// The unit of DELAY and LENGTH
    #[arg(long, value_name = "UNIT", default_value = "sec")]
    collection_period_unit: Unit,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Frames {
    /// Those of CPython 3.10 to 3.14
    Python,
    /// Those of C, C++, Fortran and other compiled code
    Native,
    /// Both, as one stack
    All,
}

#[derive(Clone, Copy, ValueEnum)]
enum Unit {
    Hour,
    Min,
    Sec,
    Msec,
    Usec,
    Nsec,
}

impl Tracing {
    pub fn renames_kernels(&self) -> bool {
        self.kernel_rename == Some(true)
    }

    /// The narrowest switch that is given decides.
    pub fn settings(&self) -> Result<Settings> {
        let runtime = self.runtime_trace.or(self.sys_trace);
        let renaming = self.kernel_rename.filter(|&is_on| is_on);
        // A collective finds its kernel through the HIP call that launched it.
        let for_rccl = self.rccl_trace.filter(|&is_on| is_on);
        let domains = [
            (
                Domain::HipRuntime,
                self.hip_runtime_trace
                    .or(self.hip_trace)
                    .or(for_rccl)
                    .or(runtime),
            ),
            (
                Domain::HipCompiler,
                self.hip_compiler_trace
                    .or(self.hip_trace)
                    .or(self.sys_trace),
            ),
            (Domain::Hsa, self.hsa_trace.or(self.sys_trace)),
            (Domain::MemoryCopy, self.memory_copy_trace.or(runtime)),
            (
                Domain::MemoryAllocation,
                self.memory_allocation_trace.or(runtime),
            ),
            (Domain::ScratchMemory, self.scratch_memory_trace.or(runtime)),
            (Domain::Marker, self.marker_trace.or(renaming).or(runtime)),
            (Domain::Rccl, self.rccl_trace.or(runtime)),
            (
                Domain::PythonStack,
                self.stacks.map(|frames| frames != Frames::Native),
            ),
            (
                Domain::NativeStack,
                self.stacks.map(|frames| frames != Frames::Python),
            ),
        ];
        let unit_ns = match self.collection_period_unit {
            Unit::Hour => 3_600_000_000_000,
            Unit::Min => 60_000_000_000,
            Unit::Sec => 1_000_000_000,
            Unit::Msec => 1_000_000,
            Unit::Usec => 1_000,
            Unit::Nsec => 1,
        };
        let periods = self
            .collection_period
            .iter()
            .map(|text| Period::parse(text, unit_ns));
        let periods = periods.collect::<Result<_, _>>();
        Ok(Settings {
            domains: domains
                .into_iter()
                .filter_map(|(domain, is_on)| is_on?.then_some(domain))
                .collect(),
            selected_regions: self.selected_regions == Some(true),
            paused: false,
            periods: periods.map_err(|cause| anyhow!("--collection-period: {cause}"))?,
        })
    }
}

/// Adds the symbols of native frames to the captures of this launcher's processes.
pub fn keep_symbols(directory: &Path, run_id: &str, rank: Option<u32>) {
    let captures = hsaprof_import::captures_in(directory, &mut Vec::new()).unwrap_or_default();
    for (path, process) in captures {
        // A process that still runs has its journal, and may write to its capture again.
        let is_due = process.is_some_and(|process| {
            process.has_stacks
                && (&*process.run_id, process.launcher_rank) == (run_id, rank)
                && !Path::new(OsStr::from_bytes(&process.journal_path)).exists()
        });
        if is_due && let Err(error) = hsaprof_import::keep_symbols(&path) {
            say(&format!(
                "cannot keep the names of native frames with the run: {error}"
            ));
        }
    }
}

pub fn use_settings(command: &mut Command, files: &Unpacked, settings: &Settings) {
    for (name, value) in settings.variables() {
        if value.is_empty() {
            command.env_remove(name)
        } else {
            command.env(name, value)
        };
    }
    // For a program that opens ROCTx by name, or links it where none is installed. Even at the
    // end of this path they would hide a library that RUNPATH or the loader's cache leads to.
    if settings.domains.has(Domain::Marker) {
        let mut path = files.roctx().into_os_string();
        if let Some(rest) = std::env::var_os("LD_LIBRARY_PATH").filter(|rest| !rest.is_empty()) {
            path.extend([":".into(), rest]);
        }
        command.env("LD_LIBRARY_PATH", path);
    }
}
