use hsaprof_model::{Scope, Statistic};

use super::*;
use crate::diff::{self, Run};
use crate::script::*;

#[test]
fn a_renamed_dispatch_keeps_its_counters() {
    let mut run = script(|script| {
        script.run(kernel("add", MS)).count(&[("SQ_WAVES", 4.0)]);
        script.run(kernel("add", US)).count(&[("SQ_WAVES", 8.0)]);
    });
    let catalog = &mut run.process.catalog;
    let name = catalog.strings.intern("forward");
    let scope = catalog.scopes.intern(Scope {
        name,
        ..Scope::default()
    });
    run.last().scope = Some(scope);
    let options = CollectorOptions {
        renames_kernels: true,
        ..CollectorOptions::default()
    };
    let kernels = stats_with(options, [&run.process]).kernels;
    let waves: Vec<_> = kernels
        .iter()
        .map(|kernel| (&*kernel.times.name, kernel.counters[0].mean))
        .collect();
    assert_eq!(waves, [("add", 4.0), ("forward", 8.0)]);
}

#[test]
fn a_file_of_statistics_has_no_median_and_is_compared_by_means() {
    let summary = |total_ns| {
        let mut run = script(|_| {});
        let subject = Subject::Kernel(run.process.catalog.kernel_named("add"));
        run.process.push(Statistic {
            subject,
            calls: 20,
            total_ns,
            min_ns: Some(MS),
            max_ns: Some(21 * MS),
            median_ns: None,
            standard_deviation_ns: None,
        });
        run.stats()
    };
    let stats = summary(40 * MS);
    let times = &stats.kernels[0].times;
    assert_eq!(
        (
            stats.dispatches,
            times.total_ns,
            times.min_ns,
            times.median_ns
        ),
        (20, 40 * MS, Some(MS), None)
    );

    let trace = script(|script| {
        _ = script
            .run(kernel("add", 21 * MS))
            .repeat(19, |script| script.run(kernel("add", MS)))
    });
    let change = |new: Stats| {
        let (base, new) = (Run::new("trace", &trace.stats()), Run::new("summary", &new));
        let comparison = diff::compare(&[base], &[new], &diff::Options::default()).unwrap();
        (100.0 * comparison.kernels[0].timing.change.unwrap()).round()
    };
    assert_eq!([change(stats), change(summary(80 * MS))], [0.0, 100.0]);
}
