//! Python's frames, on each release of CPython, and the module `hsaprof`.

use std::path::PathBuf;
use std::process::Command;

use hsaprof_capture::stacks::{MOST_FRAMES_IN_STACKS, MOST_STACKS, OVER_THE_LIMIT};

use super::*;

fn script(name: &str) -> PathBuf {
    repository().join("test-apps/python").join(name)
}

fn hip(bed: &Bed) -> String {
    format!("libamdhip64.so.{}", bed.rocm.release().0)
}

/// The prefix of conda-forge's build.
fn cpython(version: &str) -> Option<PathBuf> {
    let prefix = dev_cache(&format!("python-{version}"));
    if !prefix.join("bin/python").exists() {
        skip(&format!(
            "no Python in {}; ci/test.sh installs it",
            prefix.display()
        ));
        return None;
    }
    Some(prefix)
}

/// `python` is a command from [`Bed::profile`].
fn check_every_line(bed: &Bed, python: &mut Command) {
    let source = script("stacks.py");
    python.arg(&source).arg(hip(bed)).run().success();
    let mut expected = launches_in(&source);
    expected.extend((1..=20).map(|line| (format!("generated.py:{line}"), 2)));
    assert_eq!(groups(bed, "line"), expected);
    let functions = groups(bed, "function");
    assert_eq!([functions["in_thread"], functions["größe_函数"]], [200, 1]);

    let stacks = folded(bed);
    let with = |function: &str| -> Vec<_> {
        stacks
            .iter()
            .filter(|stack| stack.iter().any(|frame| frame.ends_with(function)))
            .collect()
    };
    // The interpreter changes how it calls a constructor once it has done so often.
    let mut in_layer = with("__init__");
    in_layer.retain(|stack| !stack.contains(&"in_worker".into()));
    assert_eq!(in_layer.len(), 1, "{in_layer:?}");
    assert_eq!(
        with("größe_函数")[0]
            .iter()
            .filter(|frame| *frame == "größe_函数")
            .count(),
        301
    );
    assert_eq!(with("through_c")[0][..3], ["<module>", "main", "through_c"]);
}

macro_rules! on_cpython {
    ($($name:ident $version:literal,)+) => {$(
        #[test]
        fn $name() {
            Bed::test(Rocm::Installed, |bed| {
                if let Some(prefix) = cpython($version) {
                    check_every_line(bed, &mut bed.profile(&["--stacks"], prefix.join("bin/python")));
                }
            });
        }
    )+};
}

on_cpython! {
    python_3_10_gives_every_line "3.10",
    python_3_11_gives_every_line "3.11",
    python_3_12_gives_every_line "3.12",
    python_3_13_gives_every_line "3.13",
    python_3_14_gives_every_line "3.14",
}

#[apply(on_both_runtimes)]
fn the_systems_python_gives_every_line_without_native_frames(bed: &Bed) {
    check_every_line(
        bed,
        &mut bed.profile(&["--stacks=python"], "/usr/bin/python3"),
    );
}

#[test]
fn a_shared_interpreter_has_its_frames_above_those_of_its_host() {
    Bed::test(Rocm::Installed, |bed| {
        let Some(prefix) = cpython("3.10") else {
            return;
        };
        let mut command = bed.profile(
            &["--stacks"],
            bed.c_program("embed_python", &["-g", "-ldl"]),
        );
        command.args([
            prefix.join("lib/libpython3.10.so.1.0"),
            prefix.join("bin/python"),
        ]);
        command
            .arg(script("many_stacks.py"))
            .args([&hip(bed), "0", "0"])
            .run()
            .success();
        let [stack] = &folded(bed)[..] else {
            panic!("not one stack")
        };
        assert_eq!(stack[..3], ["main", "<module>", "branch"]);
        assert!(
            stack[3..].iter().any(|frame| frame.contains("ffi_call")),
            "{stack:?}"
        );

        command.env("THEN_UNLOAD_AND_USE", hip(bed)).run().success();
        assert_eq!(folded(bed).len(), 2);
    });
}

#[test]
fn stacks_past_the_limit_are_counted() {
    Bed::test(Rocm::Installed, |bed| {
        let mut command = bed.profile(&["--stacks=python", "--sim-no-exec"], "/usr/bin/python3");
        command
            .arg(script("many_stacks.py"))
            .args([&hip(bed), "17", "0"]);
        let over = (1 << 17) - MOST_STACKS;
        command.run().success().says(&[&format!(
            "keeps at most {MOST_STACKS} different ones, with {MOST_FRAMES_IN_STACKS} frames in all: {over}"
        )]);
    });
}

#[test]
fn deep_stacks_reach_the_limit_sooner() {
    Bed::test(Rocm::Installed, |bed| {
        // Without `hsaprof run`, whose summary of so many frames is slow in a debug build.
        let mut command = bed.sim(&["--no-exec"], "/usr/bin/python3");
        command
            .arg(script("many_stacks.py"))
            .args([&hip(bed), "12", "586"]);
        command
            .env("HSA_TOOLS_LIB", library())
            .env("HSAPROF_OUTPUT_DIR", "out");
        command.env("HSAPROF_TRACE", "python-stack").run().success();
        let mut over = 0;
        hsaprof_capture::read(&Profile::files(bed, ".hsaprof")[0], |_, dispatch| {
            over += usize::from(dispatch.stack_id == OVER_THE_LIMIT);
        })
        .unwrap();
        assert_eq!(over, (1 << 12) - MOST_FRAMES_IN_STACKS.div_ceil(600));
    });
}

#[apply(on_both_runtimes)]
fn the_module_gives_ranges_marks_and_pauses(bed: &Bed) {
    let mut command = bed.profile(&["--marker-trace"], "/usr/bin/python3");
    command.arg("-B").arg(script("marked.py")).arg(hip(bed));
    command
        .env("PYTHONPATH", repository().join("python"))
        .run()
        .success();
    let json = Stats::read(bed).json;
    let ranges = json["ranges"].as_array().unwrap().iter();
    let ranges: BTreeMap<_, _> = ranges
        .map(|range| {
            (
                range["name"].as_str().unwrap(),
                range["calls"].as_u64().unwrap(),
            )
        })
        .collect();
    let expected = [
        ("aten::fill_, seq = 1", 2),
        ("batches", 1),
        ("fails", 1),
        ("first", 1),
        ("request", 1),
        ("second", 1),
        ("static", 1),
        ("step", 1),
        (r"zero \0 and \udc80", 1),
    ];
    assert_eq!(ranges, expected.into());
    let sql = "SELECT extdata ->> 'message' FROM regions WHERE extdata ->> 'message' \
               IN ('first', 'second') ORDER BY end";
    let by_end = bed.hsaprof(&["query", "out", "--sql", sql]).run().success();
    assert!(
        by_end.stdout.replace('"', "").ends_with("first\nsecond\n"),
        "{}",
        by_end.stdout
    );
    assert_eq!(json["filtered"], 1);
    assert_eq!(
        groups(bed, "operator"),
        [("".into(), 1), ("aten::fill_".into(), 2)].into()
    );
}

#[test]
fn the_module_does_nothing_in_a_program_that_is_not_profiled() {
    // The second is what the child of a profiled program has if something removed `LD_PRELOAD`.
    for directory in ["", "/nowhere"] {
        let mut command = Command::new("python3");
        command
            .arg("-B")
            .arg(script("marked.py"))
            .env("HSAPROF_OUTPUT_DIR", directory);
        let output = command
            .env("PYTHONPATH", repository().join("python"))
            .run()
            .success();
        assert_eq!((&*output.stdout, &*output.stderr), ("PASS\n", ""));
    }
}
