//! A comparison as a JUnit report, with a test case for each kernel, the total and the step.

use hsaprof_analysis::diff::{Comparison, Shape, Timing, Verdict};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{
    cells, circumstances, differences, elapsed, headline, shape_suffix, unmatched, whole_run,
};
use crate::printable;

/// What fails is a failure. What is inconclusive, new or gone is skipped.
pub fn junit(comparison: &Comparison) -> String {
    let mut suite = TestSuite::new("hsaprof diff");
    let mut add = |name: &str, shape: Option<Shape>, mut status: TestCaseStatus, text: String| {
        status.set_message(&*text);
        let mut case = TestCase::new(printable(name) + &shape_suffix(shape), status);
        case.set_classname("hsaprof.diff").set_system_out(text);
        suite.add_test_case(case);
    };
    for kernel in &comparison.kernels {
        let (status, mut text) = outcome(&kernel.timing);
        if kernel.is_small && kernel.timing.verdict == Verdict::Slower {
            text += "; below --min-share";
        }
        let differences = differences(kernel);
        if !differences.is_empty() {
            text = format!("{text}; {differences}");
        }
        add(&kernel.name, kernel.shape, status, text);
    }
    let failing_elapsed = elapsed(comparison).filter(|(_, timing)| timing.fails);
    for (title, timing) in whole_run(comparison).chain(failing_elapsed) {
        let (status, text) = outcome(timing);
        add(title, None, status, text);
    }
    for (what, list) in [("new", &comparison.added), ("gone", &comparison.removed)] {
        for kernel in list {
            let text = unmatched(what, kernel);
            add(&kernel.name, kernel.shape, TestCaseStatus::skipped(), text);
        }
    }
    let summary = [circumstances(comparison), vec![headline(comparison)]].concat();
    let warnings: Vec<_> = comparison
        .warnings
        .iter()
        .map(|warning| printable(warning))
        .collect();
    suite.set_system_out(summary.join("\n"));
    suite.set_system_err(warnings.join("\n"));
    let mut report = Report::new("hsaprof");
    report.add_test_suite(suite);
    report.to_string().expect("writing to memory does not fail")
}

fn outcome(timing: &Timing) -> (TestCaseStatus, String) {
    let status = match timing.verdict {
        _ if timing.fails => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Inconclusive => TestCaseStatus::skipped(),
        _ => TestCaseStatus::success(),
    };
    let [_, change, interval, base, new, more_runs] = cells(timing);
    let verdict = timing.verdict.name();
    let mut text = match timing.change {
        Some(_) => format!("{verdict}: {change} ({interval}), {base} -> {new}"),
        None => format!("{verdict}: no times on both sides"),
    };
    if !more_runs.is_empty() {
        text += &format!("; more runs a side: {more_runs}");
    }
    (status, text)
}
