//! The gate on scripted runs. The command's tests have the statistics of single kernels.

use super::*;
use crate::script::{MS, Script, US, kernel, script};

/// Five runs, 1% apart.
const QUIET: [f64; 5] = [1.0, 1.01, 0.99, 1.005, 0.995];

/// A run for each factor, which `write` gets to scale its times by.
fn runs(factors: &[f64], simulated: bool, write: impl Fn(&mut Script, f64)) -> Vec<Run> {
    let run = |&factor: &f64| {
        let mut run = script(|script| write(script, factor));
        if simulated {
            run = run.simulated();
        }
        Run::new(&format!("run {factor}"), &run.stats())
    };
    factors.iter().map(run).collect()
}

/// So many calls of each kernel, of so many ns.
fn calls(kernels: &[(&'static str, u64, u64)]) -> Vec<Run> {
    runs(&QUIET, false, |script, factor| {
        for &(name, count, ns) in kernels {
            let launch = kernel(name, (ns as f64 * factor) as u64);
            script.repeat(count, |script| script.run(launch));
        }
    })
}

/// Steps of two kernels of 1 ms and a wait. The factors scale only the wait.
fn steps(count: u64, wait_ns: u64, factors: &[f64], simulated: bool) -> Vec<Run> {
    runs(factors, simulated, |script, factor| {
        let wait_ns = (wait_ns as f64 * factor) as u64;
        script.repeat(count, |script| {
            script.range("step", |script| {
                script
                    .run(kernel("a", MS))
                    .run(kernel("b", MS))
                    .wait(wait_ns)
            })
        });
    })
}

fn gate(base: &[Run], new: &[Run]) -> Comparison {
    compare(base, new, &Options::default()).unwrap()
}

#[track_caller]
fn assert_says(comparison: &Comparison, fails: bool, parts: &[&str]) {
    let headline = comparison.headline.to_string();
    assert_eq!(comparison.fails, fails, "{headline}");
    assert!(headline.starts_with(parts[0]), "{headline}");
    assert!(
        parts.iter().all(|part| headline.contains(part)),
        "{headline}"
    );
}

#[test]
fn time_that_no_typical_call_shows_fails_and_its_cause_is_named() {
    let relu = ("relu", 100, 10 * US);
    let base = calls(&[("gemm", 100, MS), relu]);
    for (new, change, cause) in [
        (
            vec![("gemm", 100, 1200 * US)],
            "(+20.0%)",
            "a call of gemm takes 1.20 ms",
        ),
        (
            vec![("gemm", 90, MS), ("gemm", 10, 100 * MS)],
            "(+980.2%)",
            "as gemm has slow calls",
        ),
        (
            vec![("gemm_v2", 100, 10 * MS)],
            "(+891.1%)",
            "as gemm_v2 is new (1.00 s) and gemm is gone",
        ),
        (
            vec![("gemm", 1000, MS)],
            "(+891.1%)",
            "launched 1000 times instead of 100",
        ),
    ] {
        let comparison = gate(&base, &calls(&[new, vec![relu]].concat()));
        assert_says(&comparison, true, &["slower: ", change, cause]);
        assert!(comparison.total.fails);
    }
}

#[test]
fn an_added_wait_fails_although_no_kernel_changed() {
    let noisy = [1.0, 1.3, 0.8, 1.1, 0.9];
    for simulated in [false, true] {
        let base = steps(20, 200 * US, &noisy, simulated);
        let comparison = gate(&base, &steps(20, 5 * MS, &noisy, simulated));
        assert_says(
            &comparison,
            true,
            &["slower: a step takes 7.0", "the GPU is idle for 4.8"],
        );
        assert_eq!(comparison.total.verdict, Verdict::Same);
        assert_says(
            &gate(&steps(20, 5 * MS, &noisy, simulated), &base),
            false,
            &["faster: a step"],
        );
    }
}

#[test]
fn the_hosts_time_is_noisy_on_the_simulator_too() {
    for (base, new, method, fails) in [
        (&[1.0][..], &[1.6][..], Method::Assumed, false),
        (&[1.0], &[10.0], Method::Assumed, true),
        (&[1.0, 1.5, 0.7], &[1.6, 0.9, 1.3], Method::Measured, false),
        (
            &[1.0, 1.01, 0.99],
            &[1.6, 1.61, 1.59],
            Method::Measured,
            true,
        ),
    ] {
        let [base, new] = [base, new].map(|factors| steps(20, 10 * MS, factors, true));
        let comparison = gate(&base, &new);
        assert_says(
            &comparison,
            fails,
            &[if fails { "slower" } else { "inconclusive" }, "a step"],
        );
        assert_eq!(
            (comparison.method, comparison.step_method),
            (Method::Exact, Some(method))
        );
    }
}

#[test]
fn without_steps_a_wait_is_named_and_fails_only_if_it_is_large() {
    let waiting = |wait_ns: f64| {
        runs(&QUIET, false, |script, factor| {
            let wait_ns = (wait_ns * factor) as u64;
            script
                .run(kernel("a", MS))
                .wait(wait_ns)
                .run(kernel("b", MS));
        })
    };
    let large = gate(&waiting(1e6), &waiting(1e7));
    assert_says(
        &large,
        true,
        &["slower: the run takes 12.00 ms instead of 3.00 ms"],
    );
    let comparison = gate(&waiting(1e6), &waiting(2e6));
    assert_says(
        &comparison,
        false,
        &["inconclusive: the run takes 4.00 ms instead of 3.00 ms"],
    );
}

#[test]
fn steps_are_compared_only_with_their_like() {
    let base = steps(20, MS, &QUIET, false);
    let unmarked = runs(&QUIET, false, |script, factor| {
        let wait_ns = (9e6 * factor) as u64;
        script.repeat(20, |script| {
            script
                .run(kernel("a", MS))
                .run(kernel("b", MS))
                .wait(wait_ns)
        });
    });
    let comparison = gate(&base, &unmarked);
    assert!(comparison.steps.is_none());
    assert_says(&comparison, true, &["slower: the run takes"]);
    assert!(
        comparison
            .warnings
            .concat()
            .contains("step times are not compared")
    );

    let comparison = gate(&base, &steps(40, MS, &QUIET, false));
    assert_eq!(comparison.steps.unwrap().verdict, Verdict::Same);
    assert!(
        comparison
            .warnings
            .concat()
            .contains("--steps :20 compares")
    );
}

#[test]
fn a_small_kernel_is_reported_and_fails_only_with_others() {
    let with_copy = |ns| calls(&[("solve", 10, MS), ("copy", 10, ns)]);
    let comparison = gate(&with_copy(2 * US), &with_copy(4 * US));
    assert_says(
        &comparison,
        false,
        &["same: ", "copy is slower (+100.0%), but below --min-share"],
    );
    assert_eq!(comparison.kernels[0].timing.verdict, Verdict::Slower);
    // The share of either side counts.
    assert_says(
        &gate(&with_copy(2 * US), &with_copy(20 * US)),
        true,
        &["slower: a call of copy"],
    );

    let with_shapes = |ns: f64| {
        runs(&QUIET, false, |script, factor| {
            script.run(kernel("solve", (1e8 * factor) as u64));
            for workgroups in 1..=4 {
                let mut launch = kernel("edge", (ns * factor) as u64);
                launch.workgroups = workgroups;
                script.run(launch);
            }
        })
    };
    let comparison = gate(&with_shapes(4e5), &with_shapes(6e5));
    assert_says(&comparison, true, &["slower: a call of edge"]);
    assert!(!comparison.total.fails && comparison.kernels[0].share < 0.01);
}

#[test]
fn it_is_never_the_same_while_a_large_kernel_is_new_or_gone() {
    let with = |name, ns| calls(&[("solve", 10, MS), (name, 10, ns)]);
    let comparison = gate(&with("old", MS), &with("fresh", MS));
    assert_says(
        &comparison,
        false,
        &["inconclusive: ", "fresh is new (10.00 ms) and old is gone"],
    );
    assert_says(
        &gate(&with("old", MS), &with("fresh", US)),
        false,
        &["faster: ", "old is gone"],
    );
    assert_says(
        &gate(&with("old", US), &with("fresh", US)),
        false,
        &["same: "],
    );
}

#[test]
fn a_base_that_was_cut_short_does_not_fail_the_total() {
    let (whole, mut short) = (calls(&[("k", 100, MS)]), calls(&[("k", 10, MS)]));
    assert!(gate(&short, &whole).total.fails);
    short.iter_mut().for_each(|run| run.complete = false);
    assert_says(
        &gate(&short, &whole),
        false,
        &["inconclusive: ", "a run is incomplete"],
    );
}

#[test]
fn waits_that_the_median_step_does_not_show_fail_once_they_are_large() {
    // Only every tenth step waits, inside its range or after it; or there are no steps.
    let with_wait = |wait_ns: u64, place: &'static str| {
        runs(&QUIET, false, |script, factor| {
            let wait_ns = (wait_ns as f64 * factor) as u64;
            for step in 0..100 {
                let wait_in = |here| {
                    if step % 10 == 5 && place == here {
                        wait_ns
                    } else {
                        0
                    }
                };
                if place == "loop" {
                    script.run(kernel("a", MS)).wait(wait_in("loop"));
                } else {
                    script.range("step", |script| {
                        script.run(kernel("a", MS)).wait(wait_in("step"))
                    });
                    script.wait(wait_in("between"));
                }
            }
        })
    };
    for (place, subject) in [
        ("step", "the mean step"),
        ("between", "the mean step"),
        ("loop", "the run"),
    ] {
        let base = with_wait(US, place);
        assert_says(
            &gate(&base, &with_wait(90 * MS, place)),
            true,
            &["slower: ", subject],
        );
        assert_says(
            &gate(&base, &with_wait(2 * MS, place)),
            false,
            &["inconclusive: ", subject],
        );
    }
}

#[test]
fn the_hosts_noise_does_not_unsettle_one_simulated_run_a_side() {
    let [base, new] = [1.0, 1.3].map(|factor| steps(20, 10 * MS, &[factor], true));
    assert_says(&gate(&base, &new), false, &["same: ", "too noisy to judge"]);
}
