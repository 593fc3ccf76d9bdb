//! Native frames, their symbols, and the stacks of graphs, copies and allocations.

use std::path::PathBuf;
use std::process::Command;

use super::*;

fn source() -> PathBuf {
    repository().join("test-apps/hip/stacks.hip")
}

fn program(bed: &Bed) -> PathBuf {
    bed.hip_program("stacks", &["-g", "-pthread"])
}

#[apply(on_runtimes)]
#[runtimes(rocm_7)]
fn each_kernel_has_its_line_also_in_a_graph_and_without_the_program(bed: &Bed) {
    let copy = bed.path("solver");
    fs::copy(program(bed), &copy).unwrap();
    bed.profile(&["--stacks=native"], &copy).run().success();
    fs::remove_file(copy).unwrap();

    assert_eq!(groups(bed, "line"), launches_in(&source()));
    assert_eq!(groups(bed, "function")["solver::inlined"], 8);
    assert_eq!(groups(bed, "operator")["aten::add_"], 1);
    let node = [
        "main",
        "(captured at)",
        "main",
        "solver::capture",
        "solver::inlined",
        "tick(int*)",
    ];
    assert!(
        folded(bed).iter().any(|stack| *stack == node),
        "{:?}",
        folded(bed)
    );

    let json = Stats::read(bed).json;
    assert_eq!(
        [&json["graphs"][0]["launches"], &json["graphs"][0]["nodes"]],
        [3, 3]
    );
    assert_eq!(json["graphs"][0]["node_times"][1]["name"], "tock");
    assert_eq!(
        [&json["hip_calls"], &json["warnings"]],
        [&Value::Array(Vec::new()); 2]
    );
}

#[apply(on_both_runtimes)]
fn copies_and_allocations_have_their_lines(bed: &Bed) {
    bed.profile(&["--stacks", "-r"], program(bed))
        .run()
        .success();
    let sql = "SELECT source_line FROM memory_copies WHERE size = 8 << 20";
    let rows = bed
        .hsaprof(&["query", "out", "-f", "csv", "--sql", sql])
        .run()
        .success()
        .stdout;
    assert_eq!(
        rows,
        format!("source_line\n{}\n", line_that(&source(), "copies"))
    );

    let json = Stats::read(bed).json;
    let mut memories = json["memory"].as_array().unwrap().iter();
    let holders = &memories.find(|memory| memory["agent"] == "GPU 0").unwrap()["peak_holders"];
    for (place, mebibytes) in [(0, 32), (1, 8)] {
        assert_eq!(
            holders[place]["line"],
            line_that(&source(), &format!("holds {mebibytes} MiB"))
        );
        assert_eq!(holders[place]["bytes"], mebibytes << 20);
    }
}

#[test]
fn a_program_that_has_changed_or_has_no_symbols_is_said_to() {
    Bed::test(Rocm::Installed, |bed| {
        let copy = bed.path("solver");
        fs::copy(program(bed), &copy).unwrap();
        // Without `hsaprof run`, nothing keeps the symbols, and each reader looks them up.
        let mut command = bed.sim(&[], &copy);
        command
            .env("HSA_TOOLS_LIB", library())
            .env("HSAPROF_OUTPUT_DIR", "out");
        command.env("HSAPROF_TRACE", "native-stack").run().success();
        assert_eq!(groups(bed, "operator")["aten::add_"], 1);

        let tool = |name: &str, options: &[&str]| {
            Command::new(name)
                .args(options)
                .arg(&copy)
                .current_dir(bed.path(""))
                .run()
                .success();
        };
        tool(
            "objcopy",
            &["--only-keep-debug", "--compress-debug-sections"],
        );
        fs::rename(&copy, bed.path("solver.debug")).unwrap();
        fs::copy(program(bed), &copy).unwrap();
        tool("strip", &["--strip-debug"]);
        assert!(warnings(bed).contains("solver has no line numbers"));
        tool("strip", &[]);
        assert!(warnings(bed).contains("solver has no symbols"));
        tool("objcopy", &["--add-gnu-debuglink=solver.debug"]);
        assert!(groups(bed, "line").contains_key(&line_that(&source(), "launches 1")));

        fs::copy("/bin/true", &copy).unwrap();
        assert!(warnings(bed).contains("solver has changed since the run"));
        assert!(
            groups(bed, "function")
                .keys()
                .all(|name| name.starts_with("solver+0x"))
        );
    });
}

#[test]
fn a_library_is_found_after_the_program_has_changed_its_directory() {
    Bed::test(Rocm::Installed, |bed| {
        let library = bed.c_program(
            "deep_launches",
            &["-g", "-DBATCHES=1", "-shared", "-fPIC", "-lhsa-runtime64"],
        );
        fs::copy(library, bed.path("liblaunch.so")).unwrap();
        let mut command = bed.hsaprof(&[
            "run",
            "--sim-no-exec",
            "--stacks",
            "-d",
            "out",
            "--",
            "/usr/bin/python3",
        ]);
        command.arg(repository().join("test-apps/python/relative_library.py"));
        command.arg(dummy_code()).run().success();
        assert_eq!(
            groups(bed, "function").into_keys().collect::<Vec<_>>(),
            ["submit"]
        );
    });
}

#[apply(on_both_runtimes)]
fn odd_frames_are_walked_or_counted_and_an_unknown_python_is_not_read(bed: &Bed) {
    let program = bed.c_program("odd_stacks", &["-g", "-rdynamic", "-lhsa-runtime64"]);
    let output = bed
        .profile(&["--stacks"], program)
        .arg(dummy_code())
        .run()
        .success();
    output.says(&[
        "this build of Python 3.99.0 is not known",
        "because it could not be read: 1",
    ]);
    let mut stacks = folded(bed);
    stacks.sort();
    assert_eq!(
        stacks,
        [
            &["DummyKernel"][..],
            &["main", "realigned", "dispatch", "submit", "DummyKernel"]
        ]
    );
}

#[test]
fn each_segment_of_a_flight_recorder_has_the_stacks_that_it_uses() {
    Bed::test(Rocm::Installed, |bed| {
        let mut command = bed.profile(&["--stacks", "--keep", "128K"], SUBMIT_LOOP);
        let summary = command.args(["60000", "100"]).run().success().stderr;
        assert_ne!(Stats::read(bed).json["aged_out"], 0);
        let (_, lines) = summary.split_once("the kernel that it launches\n").unwrap();
        assert!(
            lines.lines().next().unwrap().contains(" 100.0% "),
            "{summary}"
        );
        let segments = Profile::files(bed, ".hsaprof");
        assert!(segments.len() > 2, "{segments:?}");
        for path in segments {
            fs::copy(path, bed.path("alone")).unwrap();
            hsaprof_capture::read(&bed.path("alone"), |catalog, dispatch| {
                let frame_ids = &catalog.stacks.stacks[&dispatch.stack_id].frame_ids;
                assert!(
                    frame_ids
                        .iter()
                        .all(|id| catalog.stacks.frames.contains_key(id))
                );
            })
            .unwrap();
        }
    });
}

#[test]
fn a_known_stack_allocates_nothing_and_takes_at_most_three_bytes() {
    Bed::test(Rocm::Installed, |bed| {
        let counter = bed.c_program("count_allocations", &["-shared", "-fPIC"]);
        let mut command = bed.profile(&["--stacks"], SUBMIT_LOOP);
        let stderr = command
            .args(["20000", "100"])
            .env("LD_PRELOAD", counter)
            .run()
            .success()
            .stderr;
        let (_, rest) = stderr.split_once("allocations ").unwrap();
        let allocations: u32 = rest.lines().next().unwrap().parse().unwrap();
        assert!((1..500).contains(&allocations), "{allocations}");

        let (mut with, mut without) = (
            hsaprof_capture::Encoder::default(),
            hsaprof_capture::Encoder::default(),
        );
        hsaprof_capture::read(&Profile::files(bed, ".hsaprof")[0], |_, dispatch| {
            assert!(dispatch.stack_id >= hsaprof_capture::stacks::FIRST_ID);
            with.dispatch(dispatch);
            without.dispatch(&hsaprof_capture::Dispatch {
                stack_id: 0,
                ..*dispatch
            });
        })
        .unwrap();
        assert!(with.finish().len() <= without.finish().len() + 3 * 20_000);
    });
}
