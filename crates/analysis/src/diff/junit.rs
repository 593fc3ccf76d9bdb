//! A comparison as a JUnit report, with a test case for each kernel.

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::words::{self, visible};
use super::{Comparison, Shape, Verdict};

/// A kernel that fails is a failure. One that is inconclusive, new or gone is skipped.
pub fn junit(comparison: &Comparison) -> String {
    let mut suite = TestSuite::new("hsaprof diff");
    let mut add = |name: &str, shape: Option<Shape>, mut status: TestCaseStatus, text: String| {
        status.set_message(&*text);
        let mut case = TestCase::new(visible(name) + &words::shape(shape), status);
        case.set_classname("hsaprof.diff").set_system_out(text);
        suite.add_test_case(case);
    };
    for kernel in &comparison.kernels {
        let timing = &kernel.timing;
        let status = match timing.verdict {
            _ if timing.fails => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Verdict::Inconclusive => TestCaseStatus::skipped(),
            _ => TestCaseStatus::success(),
        };
        let [_, change, interval, base, new, more_runs] = words::cells(timing);
        let mut parts = vec![match timing.change {
            Some(_) => format!(
                "{}: {change} ({interval}), {base} -> {new}",
                timing.verdict.name()
            ),
            None => "inconclusive: no times on both sides".into(),
        }];
        parts.extend((!more_runs.is_empty()).then(|| format!("more runs a side: {more_runs}")));
        parts.extend(Some(words::differences(kernel)).filter(|it| !it.is_empty()));
        add(&kernel.name, kernel.shape, status, parts.join("; "));
    }
    for (what, list) in [("new", &comparison.added), ("gone", &comparison.removed)] {
        for kernel in list {
            let text = words::unmatched(what, kernel);
            add(&kernel.name, kernel.shape, TestCaseStatus::skipped(), text);
        }
    }
    let summary = [comparison.circumstances(), vec![comparison.headline()]].concat();
    let warnings = Vec::from_iter(comparison.warnings.iter().map(|it| visible(it)));
    suite.set_system_out(summary.join("\n"));
    suite.set_system_err(warnings.join("\n"));
    let mut report = Report::new("hsaprof");
    report.add_test_suite(suite);
    report.to_string().expect("writing to memory does not fail")
}
