//! Each finding on a made-up run in which it must appear, and on near ones in which it must not.

mod compiler;
mod gaps;
mod kernels;
mod lines;
mod ranks;
mod real;

use hsaprof_model::{Record, Recording, Span};

use super::{Finding, FindingKind as Kind};
use crate::script::*;

impl Script {
    fn findings(&self) -> Vec<Finding> {
        findings([&self.process])
    }

    fn kinds(&self) -> Vec<Kind> {
        kinds(&self.findings())
    }

    #[track_caller]
    fn only(&self, kind: Kind) -> Finding {
        assert_eq!(self.kinds(), [kind]);
        self.findings().remove(0)
    }
}

fn findings<'a>(processes: impl IntoIterator<Item = &'a Recording>) -> Vec<Finding> {
    stats(processes).findings
}

fn kinds(findings: &[Finding]) -> Vec<Kind> {
    findings.iter().map(|finding| finding.kind).collect()
}

#[track_caller]
fn assert_says(finding: &Finding, words: &str) {
    let text = [&finding.title, &finding.evidence.join(" "), &finding.advice];
    assert!(text.iter().any(|text| text.contains(words)), "{finding:#?}");
}

#[test]
fn findings_are_ranked() {
    let spilling = |name, ns| ScriptedKernel {
        scratch: 512,
        ..kernel(name, ns)
    };
    let run = script(|script| {
        script.run(spilling("b", 20 * MS)).wait(25 * MS);
        script.run(spilling("b", 0));
        script
            .run(spilling("a", 30 * MS))
            .run(spilling("c", 10 * MS));
    });
    let found = run.simulated().findings();
    let savings: Vec<_> = found.iter().map(|finding| finding.saving_ns / MS).collect();
    assert_eq!(savings, [30, 25, 20, 10]);
}

#[test]
fn the_largest_numbers_overflow_nothing() {
    let mut run = script(|script| {
        script.repeat(200, |script| {
            script
                .run(kernel("a", 1))
                .copy("CopyHostToDevice", u64::MAX, 1)
        });
    });
    for (index, dispatch) in run.dispatches().enumerate() {
        let ends = [0, 1, u64::MAX / 2, u64::MAX - 1, u64::MAX];
        dispatch.span = Some(Span::new(ends[index % 5], ends[index / 5 % 5]));
        (dispatch.grid_size, dispatch.workgroup_size) =
            ([u64::MAX; 3], [[0, 1, u32::MAX][index % 3]; 3]);
        (dispatch.lds_size, dispatch.scratch_size) = (Some(u32::MAX), Some(u32::MAX));
    }
    run.process.catalog.kernels[0].arch_vgprs = Some(u32::MAX);
    assert_eq!(run.kinds(), [Kind::Scratch, Kind::PartialWaves]);
}
