//! `hsaprof selftest`: runs the intercept test, first through the v1 API and then under a capture.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use hsaprof_analysis::Collector;
use hsaprof_capture::{env, recover_run};
use hsaprof_trace::read::{Inputs, Runs};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use wait_timeout::ChildExt;

use super::run::new_run_id;
use crate::args::{self, Simulator};
use crate::embedded::Unpacked;
use crate::{launch, machine, terminal};

const ITERATIONS: usize = 20;
const DISPATCHES_PER_KERNEL: usize = 10;
const KERNELS: [&str; 2] = ["DummyKernel", "SimpleConvolution"];
/// A runner must get an answer even from a GPU that hangs.
const TIME_LIMIT: Duration = Duration::from_secs(120);

struct Bench<'a> {
    args: &'a args::Selftest,
    files: Unpacked,
    scratch: &'a Path,
}

/// What passed, or why not.
type Check = fn(&Bench) -> Result<String>;

pub fn selftest(args: args::Selftest) -> Result<ExitCode> {
    let create = |path: &Path| {
        File::create(path).with_context(|| format!("cannot write {}", path.display()))
    };
    let junit = args.junit.as_deref().map(create).transpose()?;
    let scratch = tempfile::tempdir().context("cannot make a temporary directory; set TMPDIR")?;
    let bench = Bench {
        args: &args,
        files: Unpacked::get()?,
        scratch: scratch.path(),
    };
    let title = match args.sim {
        true => "hsaprof selftest on the simulated GPU".to_string(),
        false => format!("hsaprof selftest on GPU {}", args.gpu),
    };
    terminal::print(format!("{title}\n"))?;

    let mut suite = TestSuite::new(&title);
    for (name, check) in [("intercept", intercept as Check), ("capture", capture)] {
        let start = Instant::now();
        let status = match check(&bench) {
            Ok(detail) => {
                terminal::print(format!("PASS {name}: {detail}\n"))?;
                TestCaseStatus::success()
            }
            Err(error) => {
                terminal::print(format!("FAIL {name}\n"))?;
                terminal::say(&format!("{name}: {error:#}"));
                let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
                status.set_message(format!("{error:#}"));
                status
            }
        };
        let mut case = TestCase::new(name, status);
        case.set_classname("hsaprof.selftest")
            .set_time(start.elapsed());
        suite.add_test_case(case);
    }

    let passed = suite.failures == 0;
    if let Some(file) = junit {
        let mut report = Report::new("hsaprof");
        report.add_test_suite(suite);
        report
            .serialize(file)
            .context("cannot write the JUnit file")?;
    }
    Ok(if passed {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// The test checks its own results and times. This checks what a user of it would see.
fn intercept(bench: &Bench) -> Result<String> {
    let mut command = bench.command();
    command.env(
        env::TOOLS_LIB,
        env::with_tool(None, bench.files.library().as_os_str()),
    );
    let stdout = bench.run(command)?;
    let lines = |start| {
        stdout
            .lines()
            .filter(|line| line.starts_with(start))
            .count()
    };
    let (iterations, handled) = (lines("Iteration "), lines("kernel-object("));
    let expected = ITERATIONS / 2 * KERNELS.len() * DISPATCHES_PER_KERNEL;
    ensure!(
        (iterations, handled) == (ITERATIONS, expected),
        "{iterations} iterations and {handled} handler lines, not {ITERATIONS} and {expected}"
    );
    Ok(format!(
        "{iterations} iterations, {handled} timed dispatches, every convolution right"
    ))
}

/// A capture has every dispatch, also while the callbacks are stopped.
fn capture(bench: &Bench) -> Result<String> {
    let (directory, run_id) = (bench.scratch.join("capture"), new_run_id());
    let mut command = bench.command();
    launch::use_profiler(&mut command, &bench.files, &directory, &run_id);
    let ran = bench.run(command);
    // A test that was killed leaves a journal.
    recover_run(&run_id);
    ran?;

    let mut collector = Collector::default();
    collector.add_inputs(&Inputs::open(&[directory], Runs::All, &Default::default())?)?;
    let stats = collector.finish();
    let calls = (ITERATIONS * DISPATCHES_PER_KERNEL) as u64;
    for name in KERNELS {
        let kernel = stats.kernels.iter().find(|kernel| kernel.name == name);
        let found = kernel.map_or(0, |kernel| kernel.calls);
        ensure!(
            found == calls,
            "{found} of {calls} dispatches of {name} were recorded"
        );
    }
    ensure!(stats.complete, "the capture was not closed");
    ensure!(
        stats.seen == stats.dispatches,
        "{} of {} were recorded",
        stats.dispatches,
        stats.seen
    );
    let [gpus, rocm] =
        [stats.gpus, stats.rocm_versions].map(|all| Vec::from_iter(all).join(" and "));
    Ok(format!(
        "{} dispatches recorded and none lost, on {gpus}, ROCm {rocm}",
        stats.dispatches
    ))
}

impl Bench<'_> {
    fn command(&self) -> Command {
        let mut command = Command::new(self.files.intercept_test());
        command.args(["--gpu", &self.args.gpu.to_string()]);
        if let Some(kernels) = &self.args.kernels {
            command.arg("--kernels").arg(kernels);
        }
        for name in [env::TOOLS_LIB, env::OUTPUT_DIR, "ROCP_TOOL_LIB"] {
            command.env_remove(name);
        }
        command.env("ROCP_HSA_INTERCEPT", "2");
        command.env("ROCP_KITER", ITERATIONS.to_string());
        command.env("ROCP_DITER", DISPATCHES_PER_KERNEL.to_string());
        if self.args.sim {
            launch::use_simulator(&mut command, &self.files, &Simulator::default());
        }
        command
    }

    /// Its stdout, if it succeeds.
    fn run(&self, mut command: Command) -> Result<String> {
        if let Some(problem) = (!self.args.sim).then(machine::gpu_problem).flatten() {
            bail!(problem);
        }
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| self.scratch.join(name));
        command.stdin(Stdio::null());
        command
            .stdout(File::create(&stdout)?)
            .stderr(File::create(&stderr)?);
        let mut child = command.spawn().context("cannot start the intercept test")?;
        let ending = match child.wait_timeout(TIME_LIMIT)? {
            Some(status) if status.success() => return Ok(fs::read_to_string(stdout)?),
            Some(status) => format!("failed ({status})"),
            None => {
                child.kill()?;
                // A process that is stuck in the driver may never end.
                child.wait_timeout(Duration::from_secs(5))?;
                format!("did not end within {} s", TIME_LIMIT.as_secs())
            }
        };
        bail!(
            "the test {ending}:\n{}",
            String::from_utf8_lossy(&fs::read(stderr)?).trim_end()
        )
    }
}
