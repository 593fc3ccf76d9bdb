//! Programs whose steps must be found, and others in which none must be.

use hsaprof_model::{Record, Recording};

use super::*;
use crate::script::*;
use crate::{CollectorOptions, FindingKind, StepSearch};

const ALL_REDUCE: &str = "ncclDevKernel_Generic(ncclDevComm*)";
const NAMES: [&str; 12] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"];

/// Kernels of 100 us, back to back.
fn kernels<'a>(script: &'a mut Script, names: &[&'static str]) -> &'a mut Script {
    names
        .iter()
        .fold(script, |script, name| script.run(kernel(name, 100 * US)))
}

/// 3 ms with its wait.
fn token(script: &mut Script) -> &mut Script {
    kernels(script.wait(400 * US), &["embed"]);
    script.repeat(8, |script| kernels(script, &["norm", "attend", "gemm"]));
    kernels(script, &["sample"])
}

fn steps_of(script: &Script) -> Option<ProcessSteps> {
    Some(script.stats().steps?.slowest)
}

fn found(script: &Script) -> Option<(StepSource, u64)> {
    steps_of(script).map(|steps| (steps.source, steps.count))
}

/// The same numbers on every run.
fn dice(mut state: u64) -> impl FnMut(usize) -> usize {
    move |sides| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % sides
    }
}

#[test]
fn the_step_is_the_token_and_not_the_layer() {
    let run = script(|script| {
        kernels(script, &["load", "load", "convert"]).repeat(20, token);
        kernels(script.wait(900 * MS), &["save"]);
    });
    let steps = steps_of(&run).unwrap();
    assert_eq!(
        (steps.source, steps.count, steps.warm_up),
        (StepSource::Repetition, 20, 0)
    );
    assert_eq!(
        (steps.median_ns, steps.p99_ns, steps.name.as_deref()),
        (3 * MS, 3 * MS, Some("embed"))
    );
    assert_eq!(
        steps.typical,
        Breakdown {
            compute_ns: 2600 * US,
            idle_ns: 400 * US,
            ..Breakdown::default()
        }
    );
    assert!(steps.slow.is_empty());
}

#[test]
fn a_few_long_steps_are_found_after_many_short_kernels_that_load_the_model() {
    let run = script(|script| {
        script.repeat(5000, |script| script.run(kernel("load", US)));
        script.repeat(10, token);
    });
    assert_eq!(found(&run), Some((StepSource::Repetition, 10)));
}

#[test]
fn the_layers_of_the_deepest_models_are_no_steps() {
    let run = script(|script| {
        script.repeat(20, |script| {
            kernels(script, &["embed"]).repeat(126, |script| kernels(script, &["norm", "gemm"]));
            kernels(script, &["head", "sample"])
        });
    });
    assert_eq!(found(&run), Some((StepSource::Repetition, 20)));
}

/// The times of the first are those of its kernels, grouped by their correlation ids.
#[test]
fn torch_profilers_backlog_and_its_empty_last_step_are_left_out() {
    let steps = |name| {
        let processes = read_shared(&format!("recordings/timelines/{name}.json.gz"))?;
        let steps = stats(&processes).steps.unwrap().slowest.series;
        let durations = steps.iter().map(|step| step.duration_ns() / (100 * US));
        Some(durations.collect::<Vec<_>>())
    };
    if let Some(tenths_of_ms) = steps("resnet_act_checkpoint") {
        assert_eq!(tenths_of_ms, [189, 189, 185]);
        assert_eq!(steps("mi250_minitoy_train_ROCm6_2_kineto").unwrap(), [92]);
    }
}

#[test]
fn a_backlog_from_before_the_trace_is_no_start_up() {
    if let Some(processes) = read_shared("recordings/timelines/resnet_act_checkpoint.json.gz") {
        assert_eq!(stats(&processes).steps.unwrap().slowest.start_up_ns, 0);
    }
}

#[test]
fn a_slow_first_step_of_a_snapshot_is_no_warm_up() {
    let mut run = script(|script| {
        for step in 0..20 {
            script
                .run(kernel("a", MS))
                .run(kernel("b", if step == 0 { 50 * MS } else { MS }));
        }
    });
    for (starts_late, expected) in [(false, (1, 0)), (true, (0, 1))] {
        run.process.outcome.starts_late = starts_late;
        let steps = stats(std::slice::from_ref(&run.process))
            .steps
            .unwrap()
            .slowest;
        assert_eq!((steps.warm_up, steps.slow_count), expected);
    }
}

#[test]
fn steps_that_were_guessed_point_to_the_flag_for_ranges() {
    let run = script(|script| {
        script.repeat(20, |script| {
            script.run(kernel("first", MS)).run(kernel("second", MS))
        });
    });
    let unchecked = stats(&[run.process]).unchecked;
    assert!(unchecked.iter().any(|lack| lack.flags == "--marker-trace"));
}

#[test]
fn steps_that_differ_a_little_are_still_the_steps() {
    let with_extras = |mut is_extra: Box<dyn FnMut(usize) -> bool>,
                       extras: &'static [&'static str]| {
        script(|script| {
            for step in 0..300 {
                kernels(script, &NAMES[..8]);
                kernels(script, if is_extra(step) { extras } else { &[] });
            }
        })
    };
    let (mut often, mut seldom) = (dice(1), dice(2));
    let runs = [
        with_extras(Box::new(|step| step % 7 == 3), &["log"]),
        with_extras(Box::new(|step| step % 100 == 50), &["gather", "save"]),
        with_extras(Box::new(move |_| often(3) == 0), &["log", "clip"]),
        with_extras(Box::new(move |_| seldom(60) == 0), &["log", "clip"]),
    ];
    for run in runs {
        assert_eq!(found(&run), Some((StepSource::Repetition, 300)));
    }
}

#[test]
fn queues_may_interleave_differently_in_every_step() {
    let mut roll = dice(3);
    let run = script(|script| {
        for _ in 0..40 {
            let mut queues = [&NAMES[..6], &NAMES[6..]];
            while let Some(queue) = [roll(2), 0, 1]
                .into_iter()
                .find(|&queue| !queues[queue].is_empty())
            {
                kernels(script, &queues[queue][..1]).last().queue_id = queue as u64;
                queues[queue] = &queues[queue][1..];
            }
        }
    });
    assert_eq!(found(&run), Some((StepSource::Repetition, 40)));
}

#[test]
fn no_steps_are_invented() {
    for (seed, names, length) in
        (0..120).map(|seed| (seed, 2 + seed as usize % 11, 30 << (seed % 7)))
    {
        let mut roll = dice(seed);
        let run =
            script(|script| (0..length).for_each(|_| _ = kernels(script, &[NAMES[roll(names)]])));
        assert_eq!(
            found(&run),
            None,
            "{length} of {names} kernels, seed {seed}"
        );
    }
    let one_after_another = script(|script| {
        NAMES
            .iter()
            .for_each(|&name| _ = kernels(script, &[name; 50]))
    });
    let phases = script(|script| {
        for (phase, names) in NAMES.chunks(3).enumerate() {
            script.range(&format!("phase {phase}"), |script| kernels(script, names));
        }
    });
    let one_step = script(|script| _ = script.range("ProfilerStep#3", token));
    let mut one_graph = script(|script| _ = token(script));
    one_graph
        .dispatches()
        .for_each(|dispatch| dispatch.graph_id = Some(1));
    for run in [one_after_another, phases, one_step, one_graph] {
        assert_eq!(found(&run), None);
    }
}

fn training() -> Script {
    script(|script| {
        for epoch in 0..3 {
            script.range("epoch", |script| {
                (0..10).fold(script, |script, step| {
                    script.range(&format!("train step {}", 10 * epoch + step), |script| {
                        script.range("forward", |script| kernels(script, &["a", "b"]));
                        script.range("backward", |script| kernels(script, &["c", "d", "e"]))
                    })
                })
            });
        }
    })
}

#[test]
fn the_range_is_the_one_that_holds_the_kernels_unless_the_user_names_another() {
    let run = training();
    let steps = steps_of(&run).unwrap();
    assert_eq!(
        (steps.source, steps.count, steps.name.as_deref()),
        (StepSource::Range, 30, Some("train step"))
    );
    let named = |name: &str| {
        let steps = StepSearch {
            name: Some(name.into()),
            ..StepSearch::default()
        };
        let stats = stats_with(
            CollectorOptions {
                steps,
                ..CollectorOptions::default()
            },
            [&run.process],
        );
        stats
            .steps
            .map(|steps| (steps.slowest.count, steps.slowest.median_ns / US))
    };
    assert_eq!(
        [named("epoch"), named("forward"), named("absent")],
        [Some((3, 5000)), Some((30, 200)), None]
    );

    let only_layers = script(|script| {
        script.repeat(20, |script| {
            kernels(script, &["embed"]).wait(1);
            script.repeat(8, |script| {
                script.range("layer", |script| kernels(script, &["a", "b", "c"]))
            });
            kernels(script, &["sample"])
        });
    });
    assert_eq!(found(&only_layers), Some((StepSource::Repetition, 20)));
}

/// The host launches all steps at once, and the GPU then takes 2 ms for each.
fn running_ahead(call: &str, range: Option<&str>) -> Script {
    script(|script| {
        for step in 1..=10 {
            script.now = MS + step * 10 * US;
            if let Some(range) = range {
                script.region("MARKER_CORE_API", range, 1, 8 * US);
            }
            script.wait(US).region("HIP_RUNTIME_API", call, 1, US);
            if let Some(Record::Region(call)) = script.process.records.last_mut() {
                call.correlation_id = step;
            }
            script.now = 2 * MS * step;
            for _ in 0..2 {
                script.run(kernel("layer", MS)).last().correlation_id = step;
            }
        }
    })
}

#[test]
fn a_step_lasts_until_the_kernels_that_it_launched_have_ended() {
    let by_range = running_ahead("hipLaunchKernel", Some("iteration"));
    let by_calls = running_ahead("hipGraphLaunch", None);
    let mut by_ids = running_ahead("hipOther", None);
    by_ids
        .dispatches()
        .for_each(|dispatch| dispatch.graph_id = Some(7));
    for (run, source) in [
        (by_range, StepSource::Range),
        (by_calls, StepSource::Graph),
        (by_ids, StepSource::Graph),
    ] {
        let steps = steps_of(&run).unwrap();
        assert_eq!(
            (steps.source, steps.count, steps.median_ns),
            (source, 10, 2 * MS)
        );
    }
}

#[test]
fn each_slow_step_has_its_cause_and_warm_up_is_none_of_them() {
    let run = script(|script| {
        for step in 0..40 {
            match step {
                20 => script
                    .region("HIP_RUNTIME_API", "hipMalloc", 1, 9 * MS)
                    .wait(9 * MS),
                30 => script.copy("MEMORY_COPY_HOST_TO_DEVICE", 1 << 19, 7 * MS),
                _ => script,
            };
            script
                .run(kernel("a", MS))
                .wait(if step < 2 { 500 * MS } else { 0 });
            script.run(kernel("b", if step == 10 { 6 * MS } else { MS }));
        }
    });
    let stats = run.stats();
    let steps = stats.steps.unwrap().slowest;
    assert_eq!(
        (steps.count, steps.warm_up, steps.median_ns, steps.p99_ns),
        (40, 2, 2 * MS, 11 * MS)
    );
    let slow: Vec<_> = steps
        .slow
        .iter()
        .map(|step| (step.index, step.duration_ns / MS, &*step.cause))
        .collect();
    let expected = [
        (10, 7, "b took 6.00 ms, against 1.00 ms"),
        (
            20,
            11,
            "the GPU was idle for 9.00 ms between b and a, while the host was in hipMalloc",
        ),
        (30, 9, "copies took 7.00 ms, against 0 ns"),
    ];
    assert_eq!(slow, expected);
    let findings: Vec<_> = stats
        .findings
        .iter()
        .map(|finding| (finding.kind, finding.saving_ns))
        .collect();
    assert_eq!(findings, [(FindingKind::StartUp, 1000 * MS)]);
}

#[test]
fn the_rank_that_the_others_waited_for_came_late() {
    let rank = |rank: u32| {
        let mut run = script(|script| {
            for step in 0..20 {
                let lost_ns = if step == 12 { 30 * MS } else { 0 };
                let (loading_ns, waiting_ns) = if rank == 2 {
                    (lost_ns, 0)
                } else {
                    (0, lost_ns)
                };
                script.range("load", |script| script.wait(loading_ns));
                script
                    .run(kernel("a", 4 * MS))
                    .run(kernel(ALL_REDUCE, MS + waiting_ns));
            }
        });
        (
            run.process.catalog.process.rank,
            run.process.catalog.process.pid,
        ) = (Some(rank), rank);
        run.process
    };
    let ranks: Vec<Recording> = (0..4).map(rank).collect();
    let steps = stats(&ranks).steps.unwrap();
    assert_eq!(
        (
            steps.by_process.len(),
            steps.slowest.typical.communication_ns
        ),
        (4, MS)
    );
    for process in steps.by_process {
        let cause = &process.slow[0].cause;
        assert!(
            cause.starts_with("rank 2 came late: the GPU was idle for 30.00 ms"),
            "{cause}"
        );
        assert!(cause.ends_with("while the host was in \"load\""), "{cause}");
    }
}

#[test]
fn a_long_run_keeps_its_count_and_its_slow_step_in_a_thinned_series() {
    let run = script(|script| {
        for step in 0..10_000 {
            kernels(script.wait(if step == 7777 { MS } else { 0 }), &["a", "b"]);
        }
    });
    let steps = steps_of(&run).unwrap();
    assert_eq!(
        (steps.count, steps.slow_count, steps.slow[0].index),
        (10_000, 1, 7777)
    );
    assert!(steps.series.len() <= 2048 && steps.series.iter().any(|step| step.index == 7777));
}

#[test]
fn a_step_that_was_paused_is_not_slow() {
    let run = script(|script| {
        script.repeat(10, token);
        script
            .process
            .records
            .push(Record::Pause(Span::new(script.now, script.now + 900 * MS)));
        script.wait(900 * MS).repeat(10, token);
    });
    let steps = steps_of(&run).unwrap();
    assert_eq!(
        (steps.count, steps.p99_ns, steps.slow_count),
        (20, 3 * MS, 0)
    );
}

#[test]
fn real_pytorch_training_has_fifty_steps_of_which_four_are_slow() {
    let Some(processes) = read_shared("data/rocprofv3/tracelens") else {
        return;
    };
    let steps = stats(&processes).steps.unwrap().slowest;
    assert_eq!((steps.source, steps.count), (StepSource::Repetition, 50));
    assert!((38 * MS..41 * MS).contains(&steps.median_ns), "{steps:?}");
    assert!(
        (1..=2).contains(&steps.warm_up) && steps.start_up_ns > 12_500 * MS,
        "{steps:?}"
    );
    let slow: Vec<_> = steps.slow.iter().map(|step| step.index).collect();
    assert_eq!(slow, [35, 36, 47, 48]);
}

#[test]
fn a_slow_step_names_the_line_that_made_it_slow() {
    let run = script(|script| {
        for step in 0..40 {
            script.run(kernel("a", MS)).at_line(1);
            script.wait(if step == 20 { 9 * MS } else { 0 });
            script.run(kernel("b", 3 * MS)).at_line(2);
            script
                .run(kernel("b", if step == 10 { 9 * MS } else { MS }))
                .at_line(3);
        }
    });
    let slow = steps_of(&run).unwrap().slow;
    let causes: Vec<_> = slow.iter().map(|step| &*step.cause).collect();
    assert_eq!(
        causes,
        [
            "b from app/train.py:3 took 12.00 ms, against 4.00 ms",
            "the GPU was idle for 9.00 ms between a and b, from app/train.py:1 to app/train.py:2"
        ]
    );
}
