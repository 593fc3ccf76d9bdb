//! Folded stacks as Brendan Gregg's `flamegraph.pl` draws them, and pprof as Google's tool reads it.

use std::fs;
use std::path::Path;
use std::process::Command;

use hsaprof_export::Format;
use tempfile::TempDir;

use crate::sample::{process, process_with_stacks, save};
use crate::support::{skip, tool};

/// Where Debian's libdevel-nytprof-perl has it.
const FLAMEGRAPH: &str = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl";

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{stderr}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn folded_stacks_have_a_line_each_whatever_the_names_hold() {
    let directory = TempDir::new().unwrap();
    let files = save(&[process_with_stacks(7)], Format::Folded, directory.path());
    assert_eq!(
        fs::read_to_string(&files[0]).unwrap(),
        "main (app/train.py:3);aten::add;a 100\nmain (app/train.py:4);aten::add;b,\\nc 50\n"
    );
}

#[test]
fn a_flame_graph_adds_up_the_stacks_of_every_process() {
    if !Path::new(FLAMEGRAPH).exists() {
        skip::<()>(FLAMEGRAPH);
        return;
    }
    let directory = TempDir::new().unwrap();
    let ends_like_a_time = process(9, 1000, &["stage 2"]);
    let processes = [
        process_with_stacks(7),
        process_with_stacks(8),
        ends_like_a_time,
    ];
    let files = save(&processes, Format::Folded, directory.path());
    let svg = output_of(
        Command::new("perl")
            .args([FLAMEGRAPH, "--countname=ns"])
            .arg(&files[0]),
    );
    let titles = svg.split("<title>").skip(1);
    let mut frames: Vec<_> = titles
        .map(|title| title.split_once(" ns, ").unwrap().0)
        .collect();
    frames.sort_unstable();
    assert_eq!(
        frames,
        [
            "a (200",
            "all (350",
            "aten::add (100",
            "aten::add (200",
            "b,\\nc (100",
            "main (app/train.py:3) (200",
            "main (app/train.py:4) (100",
            "stage_2 (50",
        ]
    );
}

#[test]
fn pprof_has_the_samples_of_every_process() {
    let Some(go) = tool("go") else { return };
    let directory = TempDir::new().unwrap();
    let files = save(
        &[7, 8].map(process_with_stacks),
        Format::Pprof,
        directory.path(),
    );
    let traces = |options: &[&str]| {
        let mut pprof = Command::new(&go);
        pprof.args(["tool", "pprof", "-traces", "-lines"]);
        let text = output_of(pprof.args(options).arg(&files[0]));
        let parts = text.split("-----------+").map(|part| {
            let words = part.trim_start_matches('-').split_whitespace();
            words.collect::<Vec<_>>().join(" ")
        });
        parts.filter(|part| !part.is_empty()).collect::<Vec<_>>()
    };
    let expected = |kind: &str, first: &str, second: &str| {
        let first = format!("{first} a aten::add main /home/app/train.py:3");
        let second = format!("{second} b; c aten::add main /home/app/train.py:4");
        [format!("Type: {kind}"), first, second]
    };
    assert_eq!(traces(&[]), expected("gpu", "200ns", "100ns"));
    assert_eq!(
        traces(&["-sample_index=launches"]),
        expected("launches", "4", "2")
    );
}
