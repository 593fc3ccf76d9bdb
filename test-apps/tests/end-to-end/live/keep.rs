//! The flight recorder.

use std::fs;

use hsaprof_capture::flight::head_of;
use hsaprof_capture::{State, size_on_disk};
use rustix::process::Signal;

use super::*;

/// While the run may be removing some.
fn bytes_in(bed: &Bed) -> u64 {
    let files = bed.files("out").into_iter();
    files
        .filter_map(|path| Some(path.metadata().ok()?.len()))
        .sum()
}

#[apply(on_both_runtimes)]
fn old_records_go_and_the_totals_stay_exact(bed: &Bed) {
    let mut command = bed.profile(&["--keep", "64K"], SUBMIT_LOOP);
    let output = command.args(["100000", "100"]).run().success();
    output.says(&["are of the whole run", "have aged out"]);
    Profile::files(bed, ".txt")
        .iter()
        .for_each(|path| fs::remove_file(path).unwrap());
    assert!(
        (32 << 10..=64 << 10).contains(&bytes_in(bed)),
        "{}",
        bytes_in(bed)
    );

    let stats = Stats::read(bed);
    stats.assert_nothing_lost();
    assert_eq!((stats.dispatches, stats.calls_of("")), (100_001, 100_001));
    let aged_out = stats.json["aged_out"].as_u64().unwrap();
    assert!((80_000..99_000).contains(&aged_out), "{aged_out}");
    let kept = json(bed, &["stats", "--json", "out", "--start", "0%"]);
    assert_eq!(kept["dispatches"], 100_001 - aged_out);
    assert_eq!(
        json(bed, &["stats", "--json", "out/*"])["dispatches"],
        100_001
    );

    // Each part by itself has names for its kernels, and lacks nothing.
    let mut in_parts = 0;
    for path in bed.files("out") {
        fs::copy(path, bed.path("alone")).unwrap();
        let alone = json(bed, &["stats", "--json", "alone"]);
        assert_eq!(
            (&alone["complete"], &alone["missing"]),
            (&true.into(), &0.into())
        );
        assert!(!alone["kernels"].to_string().contains("name lost"));
        in_parts += alone["dispatches"].as_u64().unwrap() - alone["aged_out"].as_u64().unwrap();
    }
    assert_eq!(in_parts, 100_001 - aged_out);
}

#[apply(on_both_runtimes)]
fn reloading_code_and_replacing_queues_adds_nothing_that_is_kept_for_ever(bed: &Bed) {
    let mut command = bed.profile(&["--keep", "64K"], HAZARD);
    command.args(["reload-again", "100"]).run().success();
    let stats = Stats::read(bed);
    stats.assert_nothing_lost();
    assert_eq!(
        ["Kernel00001", "Kernel00002"].map(|name| stats.calls_of(name)),
        [50, 50]
    );
    let head = Profile::files(bed, ".hsaprof")
        .into_iter()
        .find(|path| head_of(path).is_none());
    let catalog = hsaprof_capture::read(&head.unwrap(), |_, _| {})
        .unwrap()
        .catalog;
    let homes: Vec<_> = catalog
        .kernels
        .values()
        .map(|kernel| kernel.code_object_id)
        .collect();
    assert_eq!(homes, catalog.code_objects.into_keys().collect::<Vec<_>>());
    assert_eq!((homes.len(), catalog.queues.len()), (2, 1));
}

#[test]
fn processes_that_ended_long_ago_leave_only_their_totals() {
    Bed::test(Rocm::Installed, |bed| {
        // The first one dies with kernels in flight.
        let script = r#"{ "$1" die sigkill; } 2>&-; for n in $(seq 12); do "$0" 19999 100; done"#;
        let mut command = bed.profile(&["--keep", "64K"], "sh");
        command
            .args(["-c", script, SUBMIT_LOOP, HAZARD])
            .run()
            .success();
        let heads = Profile::files(bed, ".hsaprof")
            .into_iter()
            .filter(|path| head_of(path).is_none());
        let read = |path: PathBuf| {
            (
                hsaprof_capture::read(&path, |_, _| {}).unwrap(),
                size_on_disk(&path).unwrap(),
            )
        };
        let mut captures: Vec<_> = heads.map(read).collect();
        captures.sort_by_key(|(capture, _)| capture.catalog.process.start_ns);
        let has_records: Vec<_> = captures
            .iter()
            .map(|(capture, _)| capture.finished > 0)
            .collect();
        assert_eq!(has_records, [[false; 4].as_slice(), &[true; 9]].concat());
        let (died, _) = &captures[0];
        assert!(died.state == State::Recovered && died.unfinished > 0 && died.missing() == 0);

        Profile::files(bed, ".txt")
            .iter()
            .for_each(|path| fs::remove_file(path).unwrap());
        assert_eq!(
            bytes_in(bed),
            captures.iter().map(|(_, bytes)| bytes).sum::<u64>()
        );
        let stats = Stats::read(bed);
        assert_eq!(
            (stats.processes, stats.calls_of("")),
            (13, 12 * 20_000 + died.aged_out)
        );
        assert_eq!(stats.json["missing"], 0);
    });
}

#[test]
fn the_bare_library_is_read_while_it_replaces_segments_and_after_sigkill() {
    Bed::test(Rocm::Installed, |bed| {
        let mut command = bed.sim(&[], SUBMIT_LOOP);
        command
            .args(["1000000000", "100"])
            .env("HSA_TOOLS_LIB", library());
        command.envs([("HSAPROF_OUTPUT_DIR", "out"), ("HSAPROF_KEEP", "64K")]);
        let mut job = command.start();
        job.wait_until("a second segment", |_| bed.files("out").len() > 2);
        let mut dispatches = 0;
        for _ in 0..10 {
            let stats = Stats::read(bed);
            assert_eq!((stats.processes, &stats.json["missing"]), (1, &0.into()));
            assert_eq!(stats.json["warnings"], serde_json::json!([]));
            assert!(stats.dispatches >= dispatches);
            dispatches = stats.dispatches;
        }
        job.signal_group(Signal::KILL);
        job.finish().dies_of(libc::SIGKILL);
        let stats = Stats::read(bed);
        assert!(stats.json["died"] == 1 && stats.dispatches >= dispatches);
        assert!(stats.json["missing"].as_u64().unwrap() <= 1);
    });
}

#[test]
fn the_launcher_completes_the_newest_segment_of_a_killed_program() {
    Bed::test(Rocm::Installed, |bed| {
        let mut server = start_server(bed, &["--keep", "64K"]);
        ask(&mut server, "serve 1000 20");
        ask(&mut server, "block");
        server.type_line("die");
        server.finish().dies_of(libc::SIGKILL);
        let stats = Stats::read(bed);
        assert_eq!(
            (&stats.json["seen"], &stats.json["missing"]),
            (&20_001.into(), &0.into())
        );
        assert!(stats.json["aged_out"] != 0 && !stats.unfinished.is_empty());
        assert!(bed.files("journals").is_empty());
    });
}

#[apply(on_runtimes)]
#[runtimes(installed)]
fn explaining_is_refused_since_its_counters_would_age_out(bed: &Bed) {
    let mut command = bed.profile(&["--keep", "64K", "--explain"], SUBMIT_LOOP);
    command.run().exits_with(2).says(&["would let age out"]);
}
