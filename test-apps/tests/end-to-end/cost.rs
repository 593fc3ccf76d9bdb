//! What a dispatch or an input may not cost. These are counts, not times: speed is in the benchmark.

use crate::harness::*;

#[apply(on_both_runtimes)]
fn the_submitter_allocates_nothing_per_dispatch(bed: &Bed) {
    let counter = bed.c_program("count_allocations", &["-shared", "-fPIC"]);
    // With a signal on every kernel, on few, and with the gate closed.
    for (count, batch) in [("5000", "1"), ("50000", "100"), ("50000", "50000")] {
        let mut command = bed.profile(&[], SUBMIT_LOOP);
        command.args([count, batch]).env("LD_PRELOAD", &counter);
        let stderr = command.run().success().stderr;
        let (_, rest) = stderr.split_once("allocations ").unwrap();
        let allocations: u32 = rest.lines().next().unwrap().parse().unwrap();
        // Naming the second kernel and shutting down take some.
        assert!(
            (1..100).contains(&allocations),
            "{allocations} in batches of {batch}"
        );
    }
}

#[apply(on_runtimes)]
#[runtimes(rocm_6_3, rocm_7)]
fn the_runtimes_thread_for_events_sleeps_while_the_program_is_idle(bed: &Bed) {
    let mut command = bed.profile(&[], bed.hip_program("launch_loop", &[]));
    let counter = bed.c_program("count_waits", &["-shared", "-fPIC"]);
    let stderr = command
        .arg("1")
        .env("LD_PRELOAD", counter)
        .run()
        .success()
        .stderr;
    let line = stderr.lines().find_map(|line| line.strip_prefix("waits "));
    let (before, while_idle) = line.unwrap().split_once(' ').unwrap();
    assert_ne!(before, "0");
    assert!(while_idle.parse::<u64>().unwrap() < 50, "{while_idle}");
}

#[apply(on_both_runtimes)]
fn memory_does_not_grow_with_the_number_of_dispatches(bed: &Bed) {
    let peak_kib = |count: &str| {
        let mut command = bed.profile(&[], SUBMIT_LOOP);
        command.args([count, count]);
        command.env(
            "LD_PRELOAD",
            bed.c_program("peak_memory", &["-shared", "-fPIC"]),
        );
        let stderr = command.run().success().stderr;
        // The program ends first, and then the launcher, which has read the capture.
        let peaks = stderr
            .lines()
            .filter_map(|line| line.strip_prefix("VmHWM:"));
        let peaks = peaks.map(|text| text.trim_end_matches("kB").trim().parse::<u64>().unwrap());
        <[u64; 2]>::try_from(peaks.collect::<Vec<_>>()).unwrap()
    };
    // The summary's bounded lists of gaps are full by the first count.
    let (few, many) = (peak_kib("250000"), peak_kib("750000"));
    for (few, many) in few.into_iter().zip(many) {
        assert!(many < few + 3000, "{few} KiB, then {many} KiB");
    }
}

#[test]
fn converting_many_databases_together_takes_no_more_work_for_each() {
    Bed::test(Rocm::Installed, |bed| {
        let mut command = bed.profile(&["-f", "rocpd"], "sh");
        let many = r#"for n in $(seq 64); do "$0" 99 100; done"#;
        command.args(["-c", many, SUBMIT_LOOP]).run().success();
        let databases = Profile::files(bed, ".db");
        let counter = bed.c_program("count_work", &["-shared", "-fPIC"]);
        let [one, eight, all] = [1, 8, 64].map(|count| {
            let mut convert = bed.hsaprof(&["convert", "-f", "csv", "-d", "csv", "-i"]);
            convert
                .args(&databases[..count])
                .env("LD_PRELOAD", &counter);
            let stderr = convert.run().success().stderr;
            let rows = std::fs::read_to_string(bed.path("csv/out_kernel_trace.csv")).unwrap();
            assert_eq!(rows.lines().count(), 1 + 100 * count);
            let (_, allocations) = stderr.split_once("allocations ").unwrap();
            allocations.trim().parse::<f64>().unwrap()
        });
        let (early, late) = ((eight - one) / 7.0, (all - eight) / 56.0);
        assert!(0.0 < late && late < 1.1 * early, "{early}, then {late}");
    });
}
