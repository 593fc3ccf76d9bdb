//! The `dispatch[...]` line, and where it goes.

use std::fs;

use crate::harness::*;

/// Checks the last line of `hazard fields` against what the program says of itself.
fn assert_fields(stdout: &str, lines: &[Line]) {
    let facts = stdout
        .lines()
        .find(|line| !line.starts_with("dispatch["))
        .unwrap();
    let facts: Vec<u64> = facts.split(' ').map(|word| word.parse().unwrap()).collect();
    let [pid, tid, signal, object, node, before, after] = facts.try_into().unwrap();
    let [_, _, line] = lines else {
        panic!("expected three lines: {lines:?}");
    };
    let expected = Line {
        index: 2,
        gpu_id: node,
        queue_id: 1,
        queue_index: 5,
        pid,
        tid,
        grid: 24 * 10 * 3,
        workgroup: 8 * 5 * 3,
        lds: 1024,
        scratch: 80,
        arch_vgpr: 44,
        accum_vgpr: 12,
        sgpr: 48,
        wave_size: 64,
        signal,
        object,
        name: "shaped(int*, float) [clone .kd]".into(),
        ..*line
    };
    assert_eq!(*line, expected);
    assert!(
        before <= line.dispatch && line.end <= after,
        "{line:?} is not within {before}..{after}"
    );
    assert!(line.duration().abs_diff(100_000) < 100, "{line:?}");
}

#[apply(on_both_runtimes)]
fn the_bare_library_gets_every_field_right(bed: &Bed) {
    let mut command = bed.sim(&["--gpus", "3"], HAZARD);
    command
        .arg("fields")
        .env("HSA_TOOLS_LIB", library())
        .env(KERNEL_NS, "100000");
    let stdout = command.run().success().stdout;
    assert_fields(&stdout, &Line::all(&stdout));
}

#[apply(on_both_runtimes)]
fn lines_made_from_a_capture_get_every_field_right(bed: &Bed) {
    let mut command = bed.profile(&["--sim-gpus", "3"], HAZARD);
    let profile = Profile::take(bed, command.arg("fields").env(KERNEL_NS, "100000"));
    assert_fields(&profile.stdout, &profile.lines);
    assert!(
        bed.path(&format!("out/{}_results.txt", profile.lines[0].pid))
            .exists()
    );
}

#[apply(on_both_runtimes)]
fn rocp_output_dir_takes_the_lines_off_stdout(bed: &Bed) {
    fs::create_dir(bed.path("results")).unwrap();
    let mut command = bed.bare_hazard(&["fields"]);
    let stdout = command
        .env("ROCP_OUTPUT_DIR", "results")
        .env(KERNEL_NS, "100000")
        .run()
        .success()
        .stdout;
    assert_eq!(stdout.lines().count(), 1, "{stdout}");
    let (pid, _) = stdout.split_once(' ').unwrap();
    let file = bed.path(&format!("results/{pid}_results.txt"));
    assert_fields(&stdout, &Line::all(&fs::read_to_string(&file).unwrap()));
    assert_eq!(bed.files("results"), [file]);
}

#[apply(on_both_runtimes)]
fn an_unusable_rocp_output_dir_is_reported_and_the_program_runs_on(bed: &Bed) {
    fs::write(bed.path("plain-file"), "").unwrap();
    let mut command = bed.bare_hazard(&["batches"]);
    command
        .env("ROCP_OUTPUT_DIR", "plain-file")
        .run()
        .success()
        .says(&["hsaprof", "plain-file"]);
}

#[apply(on_both_runtimes)]
fn lines_appear_while_the_program_runs(bed: &Bed) {
    let mut job = bed.bare_hazard(&["die", "sigkill-at-end-of-input"]).start();
    job.wait_until("300 lines", |job| {
        job.stdout().matches("DummyKernel.kd").count() == 300
    });
    assert_eq!(Line::all(&job.finish().stdout).len(), 300);
}

#[apply(on_both_runtimes)]
fn registers_are_counted_in_the_way_of_each_family(bed: &Bed) {
    for (arch, expected) in [
        ("gfx906", [4, 0, 16, 64]),
        ("gfx908", [4, 4, 16, 64]),
        ("gfx90a", [4, 4, 16, 64]),
        ("gfx1030", [8, 0, 128, 32]),
    ] {
        let mut command = bed.sim(&["--arch", arch, "--no-exec"], SUBMIT_LOOP);
        command.args(["0", "1"]).env("HSA_TOOLS_LIB", library());
        let line = &Line::all(&command.run().success().stdout)[0];
        assert_eq!(
            [line.arch_vgpr, line.accum_vgpr, line.sgpr, line.wave_size],
            expected,
            "{arch}"
        );
    }
}

#[apply(on_both_runtimes)]
fn a_full_disk_is_reported_and_the_program_runs_on(bed: &Bed) {
    let mut command = bed.sim(&[], "sh");
    command
        .args(["-c", r#"exec "$0" batches >/dev/full"#, HAZARD])
        .env("HSA_TOOLS_LIB", library());
    command.run().success().says(&["hsaprof", "No space left"]);
}
