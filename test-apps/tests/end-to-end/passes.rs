//! `hsaprof run` with counters: the plan, the passes, and their join.

use std::fs;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::*;

/// GRBM has two slots, so these need two passes.
const TWO_PASSES: [&str; 5] = [
    "--pmc",
    "SQ_WAVES",
    "GRBM_COUNT",
    "GRBM_GUI_ACTIVE",
    "GRBM:3",
];

fn profile(bed: &Bed, options: &[&str], program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = bed.profile(options, program);
    command.env("HSAPROF_DEFS", "built-in");
    command
}

/// `$0` is a program that dispatches `$1` + 1 waves, one at a time.
fn script(bed: &Bed, options: &[&str], text: &str) -> Command {
    let mut command = profile(bed, options, "sh");
    command.args(["-c", text, SUBMIT_LOOP]);
    command
}

/// How many dispatches of this kernel have the counter, and its mean.
fn counter(stats: &Stats, kernel: &str, name: &str) -> Option<(u64, f64)> {
    let named = |list: &Value, start: &str| {
        let mut items = list.as_array().unwrap().iter();
        items
            .find(|kernel| kernel["name"].as_str().unwrap().starts_with(start))
            .cloned()
    };
    let counter = named(
        &named(&stats.json["kernels"], kernel).unwrap()["counters"],
        name,
    )?;
    Some((counter["dispatches"].as_u64()?, counter["mean"].as_f64()?))
}

/// The cells of a column of the joined CSV file, for a kernel with no comma in its name.
fn column(bed: &Bed, name: &str) -> Vec<String> {
    let [file] = &Profile::files(bed, "_counters.csv")[..] else {
        panic!("expected one file of counters: {:?}", bed.files("out"));
    };
    let text = fs::read_to_string(file).unwrap();
    let mut rows = text.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let position = rows.next().unwrap().iter().position(|title| *title == name);
    rows.map(|row| row[position.unwrap()].into()).collect()
}

#[apply(on_both_runtimes)]
fn more_counters_than_a_pass_holds_come_back_as_one_run(bed: &Bed) {
    let names = "--pmc SQ_WAVES VALUInsts L2CacheHit FETCH_SIZE WRITE_SIZE VALUUtilization";
    let options: Vec<_> = names.split(' ').collect();
    let output = profile(bed, &options, bed.hip_program("demo", &[]))
        .run()
        .success();
    output.says(&[
        "6 counters in 2 passes on gfx90a",
        "pass 2 of 2",
        "Simulated counters",
    ]);

    let stats = Stats::read(bed);
    stats.assert_nothing_lost();
    assert_eq!((stats.processes, stats.calls_of("blur")), (1, 3));
    assert_eq!(stats.json["warnings"], Value::Array(Vec::new()));
    // Each pixel of the 128 by 128 image is a work-item, and 4 bytes.
    assert_eq!(counter(&stats, "blur", "SQ_WAVES"), Some((3, 256.0)));
    assert_eq!(counter(&stats, "transpose", "FETCH_SIZE"), Some((1, 64.0)));
    assert_eq!(counter(&stats, "paint", "WRITE_SIZE"), Some((1, 64.0)));

    let [lines] = &Profile::files(bed, "_results.txt")[..] else {
        panic!("expected one file of lines");
    };
    let text = fs::read_to_string(lines).unwrap();
    assert_eq!(Line::all(&text).len() as u64, stats.dispatches);
    for name in &options[1..] {
        assert_eq!(
            text.matches(&format!("\n  {name} (")).count() as u64,
            stats.dispatches
        );
    }
}

#[apply(on_both_runtimes)]
fn work_that_differs_between_passes_is_reported_and_not_joined(bed: &Bed) {
    let mut command = script(bed, &TWO_PASSES, r#""$0" $((6 - 2 * HSAPROF_PASS)) 1"#);
    command.run().success().says(&[
        "pass 2 do not match pass 1",
        "2 missing (DummyKernel)",
        "3 that cannot be told",
    ]);
    assert_eq!(column(bed, "SQ_WAVES"), ["1.0"; 5]);
    assert_eq!(counter(&Stats::read(bed), "Dummy", "GRBM:3"), None);
}

#[apply(on_both_runtimes)]
fn ranks_are_joined_whatever_order_they_start_in(bed: &Bed) {
    let ranks =
        r#"for r in $((HSAPROF_PASS - 1)) $((2 - HSAPROF_PASS)); do RANK=$r "$0" $r 1; done"#;
    let output = script(bed, &TWO_PASSES, ranks).run().success();
    assert!(!output.stderr.contains("match"), "{}", output.stderr);
    let stats = Stats::read(bed);
    assert_eq!((stats.processes, stats.dispatches), (2, 3));
    assert_eq!(counter(&stats, "Dummy", "GRBM:3").unwrap().0, 3);
}

#[apply(on_both_runtimes)]
fn filters_choose_what_is_counted_but_not_what_is_timed(bed: &Bed) {
    let options = "--pmc SQ_WAVES --kernel-include-regex ^(blur|paint|hist) \
                   --kernel-exclude-regex gram --kernel-iteration-range [1,[3-4]]";
    let options: Vec<_> = options.split(' ').collect();
    profile(bed, &options, bed.hip_program("demo", &[]))
        .run()
        .success();
    let stats = Stats::read(bed);
    let counted = |kernel| counter(&stats, kernel, "SQ_WAVES").map_or(0, |found| found.0);
    assert_eq!(
        ["blur", "paint", "histogram", "transpose"].map(counted),
        [2, 1, 0, 0]
    );
    assert_eq!(stats.calls_of("blur"), 3);

    let options = ["--pmc", "SQ_WAVES", "--kernel-include-regex", "nothing"];
    script(bed, &options, r#""$0" 1 1"#)
        .run()
        .success()
        .says(&["the filters took none"]);
}

#[apply(on_both_runtimes)]
fn each_kind_of_input_file_selects_the_same(bed: &Bed) {
    let extra = "<metric name=Twice expr=2*SQ_WAVES></metric>";
    fs::write(bed.path("extra.xml"), extra).unwrap();
    for text in [
        "pmc: Twice\npmc : GRBM_COUNT\nrange: 1:3\nkernel: Dummy",
        "<metric range=1:3></metric><metric name=Twice,GRBM_COUNT></metric>",
        "jobs:\n- pmc: [Twice, GRBM_COUNT]\n  kernel_iteration_range: '[2-3]'",
        r#"{"jobs": [{"pmc_groups": [["Twice"], ["GRBM_COUNT"]], "kernel_iteration_range": [2, 3]}]}"#,
    ] {
        fs::write(bed.path("input"), text).unwrap();
        let mut command = script(
            bed,
            &["-i", "input", "-E", "extra.xml"],
            r#"cd / && "$0" 4 1"#,
        );
        command.run().success().says(&["2 counters in one pass"]);
        assert_eq!(column(bed, "Dispatch_Id"), ["1", "2"], "{text}");
        assert_eq!(column(bed, "Twice"), ["2.0"; 2]);
        fs::remove_dir_all(bed.path("out")).unwrap();
    }
}

#[apply(on_both_runtimes)]
fn bad_names_are_refused_before_the_program_starts(bed: &Bed) {
    fs::write(bed.path("input"), "pmc: SQ_WAVES\npmc: GL2C_HIT").unwrap();
    let mut command = script(bed, &["-i", "input", "--pmc", "VALUInst"], "touch ran");
    command.run().exits_with(2).says(&[
        "input:2: gfx90a has no GL2C_HIT",
        "no counter or metric is called VALUInst; the nearest names are VALUInsts, SALUInsts",
    ]);
    assert!(!bed.path("ran").exists() && !bed.path("out").exists());
}

#[apply(on_both_runtimes)]
fn of_two_kinds_of_gpu_only_the_visible_one_must_have_a_name(bed: &Bed) {
    let options = "--sim-gpus 2 --sim-arch gfx906,gfx90a --pmc SQ_INSTS_BRANCH SQ_INSTS";
    let mut command = script(bed, &options.split(' ').collect::<Vec<_>>(), r#""$0" 0 1"#);
    command
        .run()
        .exits_with(2)
        .says(&["gfx906 has no SQ_INSTS_BRANCH", "ROCR_VISIBLE_DEVICES"]);
    let output = command.env("ROCR_VISIBLE_DEVICES", "1").run().success();
    output.says(&["one pass on gfx90a"]);
    // The kernel is nothing but `s_endpgm`.
    assert_eq!(column(bed, "SQ_INSTS"), ["1.0"]);
}

#[apply(on_both_runtimes)]
fn a_hidden_gpu_has_no_number(bed: &Bed) {
    fs::write(
        bed.path("input"),
        "pmc: SQ_WAVES:device=0 GRBM_COUNT:device=1",
    )
    .unwrap();
    let mut command = script(bed, &["--sim-gpus", "2", "-i", "input"], r#""$0" 0 1"#);
    let output = command.env("ROCR_VISIBLE_DEVICES", "1").run().success();
    output.says(&["GPU 1 is not visible: GRBM_COUNT", "1 counter in one pass"]);
    assert_eq!(column(bed, "SQ_WAVES"), ["1.0"]);
}

#[test]
fn a_request_for_a_gpu_that_hip_hides_names_the_visible_one() {
    Bed::test(Rocm::Installed, |bed| {
        fs::write(bed.path("input"), "pmc: SQ_WAVES\ngpu: 0").unwrap();
        let mut command = script(bed, &["--sim-gpus", "4", "-i", "input"], "true");
        let output = command.env("HIP_VISIBLE_DEVICES", "2").run().exits_with(2);
        output.says(&["GPU 0 is not visible", "the visible GPU is number 2"]);
    });
}

#[apply(on_both_runtimes)]
fn the_drivers_topology_tells_the_architecture(bed: &Bed) {
    let hsaprof = bed.hsaprof(&[]);
    let mut command = bed.sim(&["--arch", "gfx942", "--no-exec"], hsaprof.get_program());
    command.args([
        "counters",
        "--defs",
        "built-in",
        "--plan",
        "--pmc",
        "TCC_BUBBLE",
    ]);
    assert!(
        command
            .run()
            .success()
            .stdout
            .starts_with("1 counter in one pass on gfx942")
    );
    let output = command.env("ROCR_VISIBLE_DEVICES", "").run();
    output
        .exits_with(2)
        .says(&["no AMD GPU is visible", "--arch"]);
}

#[apply(on_both_runtimes)]
fn a_failed_or_interrupted_pass_is_the_last(bed: &Bed) {
    let mut command = script(bed, &TWO_PASSES, r#"echo pass; "$0" 0 1; exit 7"#);
    let output = command.run().exits_with(7).says(&["pass 1 of 2 failed"]);
    assert_eq!(output.stdout, "pass\nstart\n");
    assert_eq!(column(bed, "SQ_WAVES"), ["1.0"]);

    let polite = "trap 'exit 0' TERM; echo pass; while :; do sleep 0.05; done";
    let mut job = script(bed, &TWO_PASSES, polite).start();
    job.wait_until("the first pass", |job| !job.stdout().is_empty());
    job.signal_leader(Signal::TERM);
    assert_eq!(
        job.finish().says(&["pass 1 of 2 was interrupted"]).stdout,
        "pass\n"
    );
}

#[apply(on_both_runtimes)]
fn every_pass_starts_with_the_same_input_and_signal_settings(bed: &Bed) {
    fs::write(bed.path("data"), "data\n").unwrap();
    let command = script(bed, &TWO_PASSES, "cat; grep '^Sig[IB]' /proc/self/status");
    let output = bed
        .through("sh", &["-c", r#"exec "$@" <data"#, "sh"], &command)
        .run()
        .success();
    let (first, second) = output.stdout.split_at(output.stdout.len() / 2);
    assert!(
        first.starts_with("data\n") && first == second,
        "{}",
        output.stdout
    );
}

#[apply(on_both_runtimes)]
fn a_first_pass_that_cannot_count_is_the_last(bed: &Bed) {
    let options = "--sim-arch gfx1030 --sim-no-exec --pmc GRBM:0 GRBM:2 GRBM:3";
    let mut command = profile(bed, &options.split(' ').collect::<Vec<_>>(), HAZARD);
    let output = command.args(["waves", "few"]).run().success();
    output.says(&["could set up no counter", "no counters for gfx1030"]);
    assert_eq!(Profile::files(bed, ".hsaprof").len(), 1);
}

#[test]
fn every_pass_gets_the_same_input_from_a_pipe_and_what_none_reads_stays_there() {
    Bed::test(Rocm::Installed, |bed| {
        let stdout = |pipeline: &str, program: &str| {
            let command = script(bed, &TWO_PASSES, program);
            bed.through("bash", &["-c", pipeline, "bash"], &command)
                .run()
                .success()
                .stdout
        };
        let sum = stdout("seq 200000 | cksum", "");
        assert_eq!(stdout(r#"seq 200000 | "$@""#, "cksum"), sum.repeat(2));
        assert_eq!(stdout(r#"yes | "$@""#, "head -n 1"), "y\ny\n");
        // The second pass reads further than the first, and the third line is for `cat`.
        let program = "for n in $(seq $HSAPROF_PASS); do read line; echo $line; done";
        assert_eq!(
            stdout(r#"seq 3 | { "$@"; echo rest; cat; }"#, program),
            "1\n1\n2\nrest\n3\n"
        );

        // A socket, which is never closed.
        let (mut ours, theirs) = UnixStream::pair().unwrap();
        ours.write_all(b"a\n").unwrap();
        let mut command = script(bed, &TWO_PASSES, "read line; echo $line");
        let output = command.stdin(OwnedFd::from(theirs)).output().unwrap();
        assert_eq!(output.stdout, b"a\na\n");
    });
}
