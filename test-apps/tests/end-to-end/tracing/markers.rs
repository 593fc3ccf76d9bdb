//! ROCTx and pausing, from `c/markers.c`.

use std::fs;
use std::process::Command;

use hsaprof_capture::tracing::MarkerKind;

use super::{Traced, dummy_kernel};
use crate::harness::*;

pub fn markers(bed: &Bed, options: &[&str], case: &str) -> Command {
    let program = bed.c_program("markers", &["-pthread", "-lroctx64", "-lhsa-runtime64"]);
    let mut command = bed.profile(options, program);
    command.arg(case).arg(dummy_kernel());
    command
}

#[apply(on_both_runtimes)]
fn ranges_nest_cross_threads_outlast_the_runtime_and_rename_kernels(bed: &Bed) {
    let output = markers(bed, &["--kernel-rename", "-f", "csv"], "nest")
        .run()
        .success();
    assert!(!output.stderr.contains("never closed"), "{}", output.stderr);
    output.says(&["3 dispatches of 2 kernels"]);
    let traced = Traced::read(bed);
    assert_eq!(traced.titles(), ["outer", "handed over", "inner"]);
    let [outer, handed, inner] = &traced.markers[..] else {
        unreachable!()
    };
    assert_eq!(handed.kind(), MarkerKind::ProcessRange);
    assert!([inner.end_ns(), handed.end_ns(), outer.end_ns()].is_sorted());
    assert!(outer.start_ns < traced.capture.catalog.process.start_ns);

    let stats = Stats::read(bed);
    assert_eq!(stats.calls, [("DummyKernel".into(), 3)]);
    assert_eq!(stats.json["ranges"][0]["total_ns"], outer.duration_ns);
    let csv = fs::read_to_string(&Profile::files(bed, "kernel_trace.csv")[0]).unwrap();
    assert_eq!(
        ["\"outer\"", "\"inner\""].map(|name| csv.matches(name).count()),
        [1, 2]
    );
}

#[apply(on_both_runtimes)]
fn bad_markers_harm_nothing_and_are_reported(bed: &Bed) {
    let options = ["--marker-trace", "-f", "csv", "rocpd", "pftrace", "json"];
    markers(bed, &options, "misuse").run().success().says(&[
        "was a null pointer: 2",
        "was cut to 4096 bytes: 1",
        "is not UTF-8: 1",
        "with no open range: 2",
        "end with their thread or the capture: 2",
    ]);
    let cut = format!("x{}", "é".repeat(2047));
    let rest = [
        "(no text)",
        "(no text)",
        "caf\u{fffd}",
        "never popped",
        "left by its thread",
        "last",
    ];
    assert_eq!(
        Traced::read(bed).titles(),
        [&["outer", &cut][..], &rest].concat()
    );
    assert_eq!(Profile::files(bed, "_results.pftrace").len(), 1);
}

#[apply(on_both_runtimes)]
fn markers_that_find_no_room_are_counted(bed: &Bed) {
    let mut command = markers(bed, &["--marker-trace"], "early");
    command
        .arg("100000")
        .run()
        .success()
        .says(&["were dropped"]);
    let (kept, stats) = (Traced::read(bed).markers.len() as u64, Stats::read(bed));
    // The push of the outer range is dropped too, and so its pop.
    assert_eq!(stats.json["dropped_events"], 100_002 - kept);
    assert!(kept > 15_000);
}

#[apply(on_both_runtimes)]
fn a_forked_child_does_not_repeat_its_parents_markers(bed: &Bed) {
    markers(bed, &["--marker-trace"], "fork").run().success();
    let stats = Stats::read(bed);
    let rows = stats.json["ranges"].as_array().unwrap().iter();
    let rows: Vec<_> = rows
        .map(|row| format!("{} {}", row["name"], row["calls"]))
        .collect();
    assert_eq!(
        (rows.join(" "), stats.processes),
        ("\"outer\" 1 \"parent\" 1".into(), 2)
    );
}

fn assert_counts(bed: &Bed, recorded: u64, filtered: u64) {
    let json = Stats::read(bed).json;
    let unfinished = json["unfinished"].as_array().unwrap().len() as u64;
    assert_eq!(json["dispatches"], recorded - unfinished);
    let counts = ["seen", "filtered", "dropped", "missing"].map(|key| json[key].clone());
    assert_eq!(counts, [recorded + filtered, filtered, 0, 0]);
}

#[apply(on_both_runtimes)]
fn a_pause_filters_kernels_even_with_no_tracing(bed: &Bed) {
    let output = markers(bed, &[], "select").run().success();
    output.says(&["15 dispatches seen: 5 recorded, 10 filtered"]);
    assert_counts(bed, 5, 10);
    assert_ne!(Stats::read(bed).json["gpu_time"][0]["paused_ns"], 0);
}

#[apply(on_both_runtimes)]
fn selected_regions_keep_only_what_is_not_wholly_paused(bed: &Bed) {
    markers(bed, &["--selected-regions", "--sys-trace"], "select")
        .run()
        .success();
    assert_counts(bed, 4, 11);
    let traced = Traced::read(bed);
    assert_eq!(traced.titles(), ["outer", "epoch"]);
    assert_eq!(
        traced
            .dispatches
            .iter()
            .map(|dispatch| dispatch.id)
            .collect::<Vec<_>>(),
        [3, 4, 5, 6]
    );
    let counts = ["hsa_signal_create", "hsa_queue_create"].map(|name| traced.calls_of(name));
    assert_eq!(counts, [4, 0]);
}

#[apply(on_both_runtimes)]
fn recording_can_be_toggled_10000_times_under_load(bed: &Bed) {
    let stdout = markers(bed, &[], "toggle").run().success().stdout;
    let stats = Stats::read(bed);
    stats.assert_nothing_lost();
    let filtered = stats.json["filtered"].as_u64().unwrap();
    assert!(filtered > 0 && stats.dispatches > 0, "{stats:?}");
    assert_eq!(Ok(filtered + stats.dispatches), stdout.trim().parse());
}

#[apply(on_both_runtimes)]
fn a_pause_in_mid_kernel_leaves_that_kernel_its_counters(bed: &Bed) {
    let mut command = markers(bed, &["--pmc", "SQ_WAVES"], "toggle");
    let stdout = command.env(KERNEL_NS, "500000").run().success().stdout;
    let stats = Stats::read(bed);
    let filtered = stats.json["filtered"].as_u64().unwrap();
    assert_eq!(Ok(filtered + stats.dispatches), stdout.trim().parse());
    let counted = &stats.json["kernels"][0]["counters"][0]["dispatches"];
    assert_eq!(*counted, stats.dispatches);
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn no_thread_outlasts_the_runtime(bed: &Bed) {
    let program = bed.c_program("last_threads", &["-lhsa-runtime64"]);
    let mut command = bed.profile(&["-P", "1:1:0"], program);
    command.arg(dummy_kernel()).run().success();
}

#[apply(on_both_runtimes)]
fn the_filtered_count_outlives_a_kill(bed: &Bed) {
    markers(bed, &[], "die").run().dies_of(libc::SIGKILL);
    assert_counts(bed, 5, 10);
}

#[apply(on_both_runtimes)]
fn a_collection_period_starts_and_ends_collection(bed: &Bed) {
    let seen = |period: &str| {
        let options = ["--collection-period-unit", "msec", "-P", period];
        bed.profile(&options, SUBMIT_LOOP)
            .args(["9", "1"])
            .run()
            .success();
        let json = Stats::read(bed).json;
        ["dispatches", "filtered"].map(|key| json[key].clone())
    };
    assert_eq!(seen("3600000:1:1"), [0, 10]);
    assert_eq!(seen("0:3600000:1"), [10, 0]);
    // It is over before the runtime has started.
    assert_eq!(seen("0:0.001:1"), [0, 10]);
    // This run spans at least twenty periods.
    let options = ["--collection-period-unit", "msec", "-P", "10:10:0"];
    let mut command = bed.profile(&options, SUBMIT_LOOP);
    command
        .args(["400", "1"])
        .env(KERNEL_NS, "1000000")
        .run()
        .success();
    let stats = Stats::read(bed);
    assert!((1..400).contains(&stats.dispatches), "{stats:?}");
    assert_eq!(stats.json["filtered"], 401 - stats.dispatches);

    let mut bad = bed.profile(&["-P", "5:1"], "true");
    bad.run()
        .exits_with(2)
        .says(&["--collection-period", "DELAY:LENGTH:REPEATS"]);
}

#[apply(on_both_runtimes)]
fn roctx_opened_by_any_of_its_names_or_by_its_path_is_traced(bed: &Bed) {
    let other = bed.c_program("other_roctx", &["-shared", "-fPIC"]);
    fs::copy(other, bed.path("libroctx64.so.4")).unwrap();
    // The stand-ins come before a library that is installed.
    fs::copy(
        bed.path("libroctx64.so.4"),
        bed.path("links/librocprofiler-sdk-roctx.so.1"),
    )
    .unwrap();
    for name in [
        "libroctx64.so",
        "librocprofiler-sdk-roctx.so.1",
        "./libroctx64.so.4",
    ] {
        let output = markers(bed, &["--marker-trace"], "open")
            .arg(name)
            .run()
            .success();
        assert_eq!(output.stdout.is_empty(), !name.contains('/'));
        assert_eq!(Traced::read(bed).titles(), ["outer", "opened"]);
        fs::remove_dir_all(bed.path("out")).unwrap();
    }
    // Untraced, the program's own library gets every call, as it would without us.
    let output = markers(bed, &[], "open")
        .arg("./libroctx64.so.4")
        .env("LD_PRELOAD", bed.path("libroctx64.so.4"))
        .run()
        .success();
    assert_eq!(output.stdout, "pushed outer\npushed opened\n");
}

#[apply(on_both_runtimes)]
fn a_program_linked_to_amds_roctx_runs_where_there_is_none(bed: &Bed) {
    fs::write(bed.path("versions"), "ROCTX_4.1 { global: *; };").unwrap();
    let mut linker = Command::new("gcc");
    bed.prepare(&mut linker);
    linker.args(["-shared", "-fPIC", "-o", "amd.so"]);
    linker.arg("-Wl,-soname,libroctx64.so.4,--version-script=versions");
    linker
        .arg(repository().join("test-apps/c/other_roctx.c"))
        .run()
        .success();
    let library = bed.path("amd.so").display().to_string();
    let program = bed.c_program("versioned_roctx", &[&library, "-lhsa-runtime64"]);
    let output = bed.profile(&["--marker-trace"], program).run().success();
    assert!(!output.stderr.contains("version"), "{}", output.stderr);
    assert_eq!(Traced::read(bed).titles(), ["linked"]);
}

#[apply(on_both_runtimes)]
fn a_marker_in_a_signal_handler_is_recorded_or_counted_and_harms_no_other(bed: &Bed) {
    let mut command = markers(bed, &["--marker-trace"], "interrupt");
    let ticks = command.arg("100000").run().success().stdout;
    let titles = Traced::read(bed).titles();
    let count = |start| {
        titles
            .iter()
            .filter(|title| title.starts_with(start))
            .count()
    };
    assert_eq!(
        ["work", ""].map(count),
        [100_000, 100_002 + count("a tick")]
    );
    let dropped = ticks.parse::<usize>().unwrap() - count("a tick");
    assert_eq!(Stats::read(bed).json["dropped_events"], dropped);
}

#[apply(on_both_runtimes)]
fn a_range_outlasts_an_overflow_unless_its_pop_is_lost(bed: &Bed) {
    let mut command = markers(bed, &["--marker-trace"], "overflow");
    command.arg("30000").run().success();
    let (early, ranges): (Vec<_>, Vec<_>) =
        (Traced::read(bed).titles().into_iter()).partition(|title| title == "early");
    assert_eq!(ranges, ["kept"]);
    assert_eq!(
        Stats::read(bed).json["dropped_events"],
        30_004 - early.len()
    );
}

#[apply(on_both_runtimes)]
fn the_pop_of_a_range_from_before_a_fork_is_counted(bed: &Bed) {
    markers(bed, &["--marker-trace"], "inherit").run().success();
    assert_eq!(Stats::read(bed).json["dropped_events"], 1);
}

#[apply(on_both_runtimes)]
fn linking_our_roctx_does_not_load_the_profiler(bed: &Bed) {
    let program = markers(bed, &[], "nest");
    let words: Vec<_> = program
        .get_args()
        .skip_while(|&word| word != "--")
        .skip(1)
        .collect();
    let output = bed.sim(&[], words[0]).args(&words[1..]).run().success();
    assert_eq!(output.stdout, "");
    for (name, version) in [("libroctx64.so", 4), ("librocprofiler-sdk-roctx.so", 0)] {
        let mut readelf = Command::new("readelf");
        readelf
            .args(["-W", "--dynamic", "--dyn-syms"])
            .arg(lib_dir().join(name));
        let text = readelf.run().success().stdout;
        assert!(text.contains(&format!("[{name}.{version}]")), "{text}");
        assert!(
            !text.contains("rocprofiler64") && !text.contains("hsa_init"),
            "{text}"
        );
        let header = fs::read_to_string(lib_dir().join("include/roctx.h")).unwrap();
        for line in header.lines().filter(|line| line.ends_with(");")) {
            let function = line.split([' ', '(']).nth(1).unwrap();
            assert!(text.contains(&format!(" {function}\n")), "{function}");
        }
    }
}

#[apply(on_both_runtimes)]
fn only_marker_tracing_changes_the_library_path(bed: &Bed) {
    for (option, changes) in [("--selected-regions", false), ("--marker-trace", true)] {
        let stdout = bed.profile(&[option], "env").run().stdout;
        assert!(stdout.contains("LD_PRELOAD="), "{stdout}");
        assert_eq!(stdout.contains("internal/roctx"), changes);
    }
}
