//! The files that `selftest` leaves: the one to send us, and JUnit XML. Neither says who ran it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde::Serialize;
use serde_json::{Value, json};

use super::Selftest;
use super::bench::Bench;
use crate::checks::{Check, Outcome, Status};
use crate::terminal::say;

#[derive(Serialize)]
pub struct Timed {
    #[serde(flatten)]
    pub check: Check,
    milliseconds: u64,
}

impl Timed {
    pub fn new(check: Check, time: Duration) -> Self {
        Self {
            check,
            milliseconds: time.as_millis() as u64,
        }
    }
}

pub struct Files {
    report: Option<PathBuf>,
    junit: Option<PathBuf>,
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

impl Files {
    /// Refuses a file that was asked for and cannot be written. An earlier one is kept for now.
    pub fn prepare(args: &Selftest) -> Result<Self> {
        let check = |path: &PathBuf| {
            let is_new = path.symlink_metadata().is_err();
            let opened = File::options().append(true).create(true).open(path);
            opened.with_context(|| cannot_write(path))?;
            if is_new {
                fs::remove_file(path)?;
            }
            anyhow::Ok(path.clone())
        };
        // A simulated run must not replace the results from a GPU.
        let default = if args.prober.sim {
            "hsaprof-selftest-sim.json"
        } else {
            "hsaprof-selftest.json"
        };
        let report = match &args.output {
            Some(path) => Some(check(path)?),
            None => check(&default.into())
                .inspect_err(|error| say(&format!("{error:#}; name another file with -o")))
                .ok(),
        };
        let junit = args.junit.as_ref().map(check).transpose()?;
        Ok(Self { report, junit })
    }

    pub fn write(&self, title: &str, bench: &Bench, results: &[Timed]) -> Result<()> {
        let private = Private::of(bench);
        if let Some(path) = &self.junit {
            let xml = junit(title, results, &private).to_string()?;
            fs::write(path, xml).with_context(|| cannot_write(path))?;
        }
        let Some(path) = &self.report else {
            return Ok(());
        };
        let mut report = json!({
            "format": 1,
            "date": chrono::Utc::now().format("%F").to_string(),
            "ok": !results.iter().any(|result| result.check.has_failed()),
            "simulated": bench.doctor.simulated,
            "gpu": bench.args.gpu,
            "checks": results,
            "doctor": bench.doctor,
        });
        private.hide_in(&mut report);
        fs::write(path, format!("{report:#}\n")).with_context(|| cannot_write(path))?;
        say(&format!("the results are in {}", path.display()));
        Ok(())
    }
}

fn junit(title: &str, results: &[Timed], private: &Private) -> Report {
    let mut suite = TestSuite::new(title);
    for timed in results {
        let Outcome { status, detail, .. } = &timed.check.outcome;
        let mut status = match status {
            Status::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Status::Skip => TestCaseStatus::skipped(),
            Status::Pass | Status::Warn => TestCaseStatus::success(),
        };
        status.set_message(private.hide(detail));
        let mut case = TestCase::new(timed.check.name, status);
        case.set_classname("hsaprof.selftest")
            .set_time(Duration::from_millis(timed.milliseconds))
            .set_system_out(private.hide(&timed.check.text()));
        suite.add_test_case(case);
    }
    let mut report = Report::new("hsaprof");
    report.add_test_suite(suite);
    report
}

/// Parts of paths that name the user or the host, each with what stands for it.
struct Private(Vec<(String, &'static str)>);

impl Private {
    fn of(bench: &Bench) -> Self {
        let directories = [
            (Some(bench.prober.files.directory.clone()), "LIB-DIR/"),
            (Some(bench.prober.scratch().into()), "TMP/"),
            (std::env::home_dir(), "~/"),
        ];
        let mut parts = Vec::new();
        for (path, stand_in) in directories {
            let real = path.as_ref().and_then(|path| path.canonicalize().ok());
            for path in [path, real]
                .iter()
                .flatten()
                .filter(|path| path.parent().is_some())
            {
                parts.push((path.join("").to_string_lossy().into(), stand_in));
            }
        }
        // A capture is named after its host.
        let host = rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .into_owned();
        parts.push((format!("/{host}-"), "/HOST-"));
        for name in ["USER", "LOGNAME"] {
            let user = std::env::var(name).ok().filter(|user| !user.is_empty());
            parts.extend(user.map(|user| (format!("/{user}/"), "/USER/")));
        }
        Self(parts)
    }

    fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text, (part, stand_in)| {
            text.replace(part, stand_in)
        })
    }

    fn hide_in(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.hide(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in(item)),
            Value::Object(members) => members.values_mut().for_each(|member| self.hide_in(member)),
            _ => {}
        }
    }
}
