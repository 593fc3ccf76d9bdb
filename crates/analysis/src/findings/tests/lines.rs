//! Findings name the lines that launched their kernels.

use super::*;

#[test]
fn a_gap_has_the_lines_on_both_sides() {
    let run = script(|run| {
        run.repeat(10, |run| {
            run.run(kernel("load", 5 * MS)).at_line(3).wait(5 * MS);
            run.run(kernel("solve", 5 * MS)).at_line(8)
        });
    });
    let finding = run.only(Kind::Idle);
    assert_says(
        &finding,
        "follow a launch from app/train.py:3, and end with one from app/train.py:8",
    );
    assert_eq!(finding.line.unwrap(), "/home/app/train.py:8");
}

#[test]
fn tiny_kernels_and_a_faulty_launch_have_their_lines() {
    let tiny = script(|run| {
        run.repeat(200, |run| {
            run.run(kernel("add", 2 * US)).at_line(5).wait(10 * US)
        });
    });
    assert_says(
        &tiny.only(Kind::LaunchBound),
        "launched from app/train.py:5",
    );

    let spilling = ScriptedKernel {
        scratch: 512,
        ..kernel("solve", 10 * MS)
    };
    let run = script(|run| {
        run.run(spilling).at_line(7);
        run.run(kernel("other", 10 * MS)).at_line(9);
    });
    assert_says(&run.only(Kind::Scratch), "launched from app/train.py:7.");
}
