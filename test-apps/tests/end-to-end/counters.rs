//! Counters in the library: through the environment, through `hsaprof.h`, and through the v1 API.

use std::process::Command;

use crate::harness::*;

/// Each dispatch's line, and the lines of its counters.
fn counted(stdout: &str) -> Vec<(Line, Vec<String>)> {
    counted_in(Line::all(stdout), stdout)
}

fn counted_in(lines: Vec<Line>, stdout: &str) -> Vec<(Line, Vec<String>)> {
    let mut lines = lines
        .into_iter()
        .map(|line| (line, Vec::new()))
        .collect::<Vec<_>>();
    let mut index = 0;
    for text in stdout.lines() {
        match text.strip_prefix("  ") {
            Some(counter) => lines[index].1.push(counter.to_owned()),
            None => {
                let id: u64 = text[9..text.find(']').unwrap()].parse().unwrap();
                index = lines.partition_point(|(line, _)| line.index < id);
            }
        }
    }
    lines
}

fn waves(bed: &Bed, how: &str) -> Command {
    let mut command = bed.bare_hazard(&["waves", how]);
    command.env("HSAPROF_PMC", "SQ_WAVES, Wavefronts");
    command
}

#[track_caller]
fn assert_waves(command: &mut Command, kernels: usize) {
    let lines = counted(&command.run().success().stdout);
    assert_eq!(lines.len(), kernels);
    for (line, counters) in lines {
        let waves = line.grid / 64;
        let expected = [
            format!("SQ_WAVES ({waves})"),
            format!("Wavefronts ({waves}.0000000000)"),
        ];
        assert_eq!(counters, expected, "{line:?}");
    }
}

#[apply(on_both_runtimes)]
fn ten_thousand_kernels_with_no_wait_each_get_their_own_counts(bed: &Bed) {
    assert_waves(&mut waves(bed, "no-wait"), 10_000);
}

#[apply(on_both_runtimes)]
fn the_packets_of_counters_fit_a_small_ring(bed: &Bed) {
    assert_waves(waves(bed, "small-ring").env(KERNEL_NS, "20000"), 300);
}

#[apply(on_both_runtimes)]
fn kernels_of_four_queues_do_not_add_to_each_others_counts(bed: &Bed) {
    assert_waves(waves(bed, "four-queues").env(KERNEL_NS, "100000"), 800);
}

/// Each simulated process has a GPU of its own, so only the times can show this.
#[apply(on_both_runtimes)]
fn processes_on_one_gpu_take_turns(bed: &Bed) {
    let settings = [(KERNEL_NS, "100000000"), ("HSAPROF_SIM_PCI_DOMAIN", "1")];
    let jobs = [(); 2].map(|()| waves(bed, "few").envs(settings).start());
    let outputs = jobs.map(|job| counted(&job.finish().success().stdout));
    let mut lines = outputs.concat();
    lines.sort_by_key(|(line, _)| line.begin);
    assert!(lines.len() == 10 && lines.iter().all(|(_, counters)| counters.len() == 2));
    let slack = 1_000_000;
    let is_apart = |pair: &[(Line, _)]| pair[0].0.end < pair[1].0.begin + slack;
    assert!(lines.windows(2).all(is_apart), "{lines:?}");
}

#[apply(on_both_runtimes)]
fn each_gpu_has_its_own_first_launch_of_a_kernel(bed: &Bed) {
    let options = "--sim-gpus 2 --pmc SQ_WAVES --kernel-iteration-range 1";
    let mut command = bed.profile(&options.split(' ').collect::<Vec<_>>(), HAZARD);
    let stats = Profile::take(bed, command.arg("gpus")).stats;
    assert_eq!(stats.json["kernels"][0]["counters"][0]["dispatches"], 2);
}

#[apply(on_both_runtimes)]
fn a_kernel_may_wait_for_a_later_one_in_another_queue(bed: &Bed) {
    assert_waves(&mut waves(bed, "crossed"), 2);
}

#[apply(on_both_runtimes)]
fn the_stop_packet_samples_where_there_is_no_read_packet(bed: &Bed) {
    assert_waves(waves(bed, "few").env("AQLPROFILE_READ_API", "0"), 5);
}

#[apply(on_both_runtimes)]
fn a_queue_that_is_destroyed_gives_up_its_turn(bed: &Bed) {
    let output = waves(bed, "abandoned").run().success();
    assert_eq!(output.stdout.matches("  SQ_WAVES (").count(), 5);
    output.says(&["1 of 6 dispatches did not finish"]);
}

#[apply(on_both_runtimes)]
fn kernels_that_must_run_together_finish_and_get_no_false_counts(bed: &Bed) {
    let mut command = bed.bare_hazard(&["side-by-side", "two-queues"]);
    command
        .env("HSAPROF_PMC", "SQ_WAVES")
        .env("HSAPROF_PMC_PATIENCE_MS", "50");
    let output = command
        .run()
        .success()
        .says(&["at the same time as another kernel"]);
    let lines = counted(&output.stdout);
    assert_eq!(lines.len(), 6);
    assert!(
        lines.iter().all(|(_, counters)| counters.is_empty()),
        "{lines:?}"
    );
}

/// Gives how many of the hazard's kernels have counters, and how many have none.
fn count_side_by_side(bed: &Bed, how: &str) -> [usize; 2] {
    let mut command = bed.bare_hazard(&["side-by-side", how]);
    command.envs([
        ("HSAPROF_PMC", "SQ_WAVES"),
        ("HSAPROF_PMC_PATIENCE_MS", "300"),
    ]);
    let output = command.run().success();
    // A paused kernel has an index, but no line.
    let stride = if how == "paused-waiter" { 2 } else { 1 };
    let lines = counted_in(Line::every(stride, &output.stdout), &output.stdout);
    let (with, without): (Vec<_>, Vec<_>) =
        lines.iter().partition(|(_, counters)| !counters.is_empty());
    assert!(
        with.iter()
            .all(|(_, counters)| *counters == ["SQ_WAVES (1)"]),
        "{with:?}"
    );
    output.says(&[&format!("{} kernels have no counters", without.len())]);
    [with.len(), without.len()]
}

#[apply(on_both_runtimes)]
fn a_kernel_that_waits_for_a_later_packet_of_its_queue_finishes_uncounted(bed: &Bed) {
    for (how, uncounted) in [
        ("signal-then-releaser", 6),
        ("signal-then-marker", 3),
        ("shared-signal", 12),
        ("crowd", 93),
        ("paused-waiter", 3),
    ] {
        assert_eq!(count_side_by_side(bed, how), [0, uncounted], "{how}");
    }
    assert_eq!(count_side_by_side(bed, "then-alone"), [3, 6]);
}

/// Debian installs only the name that ROCr does not ask for, and `--sim` would add its stand-in.
#[apply(on_runtimes)]
#[runtimes(rocm_7)]
fn amds_aqlprofile_counts_under_its_versioned_name_alone(bed: &Bed) {
    let mut command = Command::new(HAZARD);
    bed.prepare(&mut command);
    command
        .args(["waves", "few"])
        .env("HSAPROF_PMC", "SQ_WAVES, Wavefronts");
    command.env("LD_PRELOAD", lib_dir().join("internal/libhsaprof_sim.so"));
    assert_waves(command.env("HSA_TOOLS_LIB", library()), 5);
}

#[apply(on_runtimes)]
#[runtimes(rocm_7)]
fn the_peak_tops_limiter_is_turned_off_for_counting(bed: &Bed) {
    let driver = bed.c_program("limiter", &["-shared", "-fPIC"]);
    for (minor_version, request) in [("22", "0x86"), ("23", "0x28")] {
        let mut command = waves(bed, "few");
        command
            .env("LD_PRELOAD", &driver)
            .env("KFD_MINOR_VERSION", minor_version);
        let stderr = command.run().success().stderr;
        assert_eq!(
            stderr.matches(&format!("{request}: limiter 0")).count(),
            1,
            "{stderr}"
        );
    }
    let stderr = bed
        .bare_hazard(&["waves", "few"])
        .env("LD_PRELOAD", &driver)
        .run()
        .success()
        .stderr;
    assert!(!stderr.contains("limiter"), "{stderr}");
}

#[apply(on_both_runtimes)]
fn a_bad_name_leaves_the_kernels_timed(bed: &Bed) {
    let output = waves(bed, "few")
        .env("HSAPROF_PMC", "SQ_WAVE")
        .run()
        .success();
    assert_eq!(Line::all(&output.stdout).len(), 5);
    output.says(&["have no counters", "SQ_WAVES"]);
}

#[apply(on_both_runtimes)]
fn a_gpu_that_aqlprofile_does_not_know_is_named(bed: &Bed) {
    let mut command = bed.sim(&["--arch", "gfx1030", "--no-exec"], HAZARD);
    command
        .args(["waves", "few"])
        .env("HSA_TOOLS_LIB", library());
    let output = command.env("HSAPROF_PMC", "SQ_WAVES").run().success();
    assert_eq!(Line::all(&output.stdout).len(), 5);
    output.says(&["no counters for gfx1030"]);
}

/// `c/<program>.c RULE`, with the library loaded as a tool.
fn rule(bed: &Bed, program: &str, rule: &str) -> Command {
    let libraries = ["-pthread", "-lrocprofiler64", "-lhsa-runtime64"];
    let mut command = bed.sim(&["--gpus", "2"], bed.c_program(program, &libraries));
    command
        .arg(rule)
        .arg(repository().join("kernels/objects/gfx90a_DummyKernel.hsaco"));
    command
        .env("HSA_TOOLS_LIB", "librocprofiler64.so.1")
        .env("ROCP_HSA_INTERCEPT", "2");
    command
}

#[track_caller]
fn assert_passes(command: &mut Command) {
    assert_eq!(command.run().success().stdout, "PASS\n");
}

#[apply(on_both_runtimes)]
fn a_context_counts_only_while_it_is_started_and_keeps_its_profile(bed: &Bed) {
    assert_passes(&mut rule(bed, "profiles", "only_while_started"));
}

#[apply(on_both_runtimes)]
fn contexts_share_a_profile_but_only_one_counts(bed: &Bed) {
    assert_passes(&mut rule(bed, "profiles", "shared_and_conflicting"));
    let mut command = rule(bed, "profiles", "conflict_with_the_launcher");
    assert_passes(command.env("HSAPROF_PMC", "SQ_WAVES"));
}

#[apply(on_both_runtimes)]
fn no_callback_runs_once_its_context_is_destroyed(bed: &Bed) {
    assert_passes(&mut rule(bed, "profiles", "destroyed"));
}

#[apply(on_both_runtimes)]
fn an_inactivated_queue_gives_up_its_turn(bed: &Bed) {
    assert_passes(rule(bed, "profiles", "inactivated").env(KERNEL_NS, "500000000"));
}

#[apply(on_both_runtimes)]
fn a_profile_is_checked_when_it_is_created(bed: &Bed) {
    assert_passes(&mut rule(bed, "profiles", "refusals"));
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn profiles_say_when_the_library_is_not_a_tool(bed: &Bed) {
    let mut command = rule(bed, "profiles", "not_loaded");
    if bed.rocm.release() >= (5, 3) {
        command.env("LOADS_LINKED_TOOLS", "1");
    }
    assert_passes(command.env_remove("HSA_TOOLS_LIB"));
}

#[apply(on_both_runtimes)]
fn a_steady_run_allocates_no_buffers(bed: &Bed) {
    let counter = bed.c_program("count_buffers", &["-shared", "-fPIC"]);
    let mut command = rule(bed, "profiles", "steady_run");
    let tools = format!("{} librocprofiler64.so.1", counter.display());
    assert_passes(
        command
            .env("HSA_TOOLS_LIB", tools)
            .env("LD_PRELOAD", counter),
    );
}

#[apply(on_both_runtimes)]
fn counting_can_stop_and_start_in_mid_kernel(bed: &Bed) {
    assert_passes(rule(bed, "profiles", "toggled_in_mid_kernel").env(KERNEL_NS, "100000"));
}

#[apply(on_both_runtimes)]
fn a_v1_handler_reads_its_counters_with_or_without_times(bed: &Bed) {
    for mode in ["1", "2"] {
        let mut command = rule(bed, "v1_counters", "context_per_dispatch");
        assert_passes(command.env("ROCP_HSA_INTERCEPT", mode));
    }
}

#[apply(on_both_runtimes)]
fn a_v1_context_can_be_reused(bed: &Bed) {
    assert_passes(&mut rule(bed, "v1_counters", "no_handler"));
    assert_passes(&mut rule(bed, "v1_counters", "one_context_many_in_flight"));
}

#[apply(on_both_runtimes)]
fn standalone_counts_are_totals_since_the_start(bed: &Bed) {
    for name in ["standalone", "standalone_own_queue"] {
        assert_passes(rule(bed, "v1_counters", name).env_remove("ROCP_HSA_INTERCEPT"));
    }
    let mut command = rule(bed, "v1_counters", "standalone_without_read");
    assert_passes(command.env("AQLPROFILE_READ_API", "0"));
}

#[apply(on_both_runtimes)]
fn standalone_counting_needs_no_tool_library(bed: &Bed) {
    let mut command = rule(bed, "v1_counters", "standalone");
    assert_passes(
        command
            .env_remove("HSA_TOOLS_LIB")
            .env_remove("ROCP_HSA_INTERCEPT"),
    );
}

#[apply(on_both_runtimes)]
fn a_pool_hands_out_its_entries_in_order_and_waits_when_full(bed: &Bed) {
    assert_passes(&mut rule(bed, "v1_counters", "pool_ring"));
    assert_passes(&mut rule(bed, "v1_counters", "pool_rung_early"));
}

#[apply(on_both_runtimes)]
fn a_pool_goes_on_after_its_entries_were_given_to_another_gpus_kernels(bed: &Bed) {
    let mut command = bed.sim(
        &["--gpus", "2"],
        bed.c_program("v1_counters", &["-lrocprofiler64", "-lhsa-runtime64"]),
    );
    command.arg("pool_of_another_gpu").arg(dummy_code());
    command
        .env("HSA_TOOLS_LIB", library())
        .env("ROCP_HSA_INTERCEPT", "2");
    command.run().success().says(&["opened for another GPU"]);
}

#[apply(on_both_runtimes)]
fn v1_lists_metrics_and_converts_times(bed: &Bed) {
    assert_passes(&mut rule(bed, "v1_counters", "info"));
    assert_passes(&mut rule(bed, "v1_counters", "clocks"));
}

#[apply(on_both_runtimes)]
fn v1_refuses_bad_features_and_proposes_a_split(bed: &Bed) {
    let stdout = rule(bed, "v1_counters", "refusals").run().success().stdout;
    assert_eq!(stdout, " pmc : GRBM:0 GRBM:2\n pmc : GRBM:3\nPASS\n");
}

#[apply(on_both_runtimes)]
fn a_profiled_queue_is_timed_whatever_the_environment_says(bed: &Bed) {
    assert_passes(rule(bed, "v1_counters", "profiled_queue").env("ROCP_HSA_INTERCEPT", "0"));
}

#[apply(on_both_runtimes)]
fn a_tool_library_gets_what_its_settings_ask_for(bed: &Bed) {
    let tool = bed.c_program(
        "v1_tool",
        &["-shared", "-fPIC", "-lrocprofiler64", "-lhsa-runtime64"],
    );
    let mut command = bed.bare_hazard(&["waves", "with-a-copy"]);
    command
        .env("ROCP_TOOL_LIB", tool)
        .env("ROCP_HSA_INTERCEPT", "1");
    assert_eq!(
        command.run().success().stdout,
        "waves 10, timed 0, packets 4, kernels 0/0, objects 0/0, copies 0, memory 0\n"
    );
    assert_eq!(
        command.env("TOOL_WANTS_ALL", "1").run().success().stdout,
        "waves 10, timed 4, packets 4, kernels 1/1, objects 1/1, copies 1, memory 1\n"
    );
    let lean = command.env("TOOL_IS_LEAN", "1").run().success().stdout;
    assert!(lean.starts_with("waves 10, timed 0,"), "{lean}");
}

#[apply(on_both_runtimes)]
fn a_missing_tool_library_is_reported_and_the_program_runs(bed: &Bed) {
    let mut command = bed.bare_hazard(&["waves", "few"]);
    let output = command.env("ROCP_TOOL_LIB", "./missing.so").run().success();
    output.says(&["ROCP_TOOL_LIB ./missing.so is not loaded"]);
}
