//! What the code of a kernel shows. A count of instructions ignores how often each runs.

use hsaprof_model::{Instructions, KernelCode, Sites};

use super::{Advice, Subject};
use crate::explain::{Launch, Limiter};
use crate::findings::FindingKind;
use crate::words::{count, size};

/// Less is a few registers or a small frame, and stays in the nearest cache.
const LEAST_SCRATCH: u32 = 32;
/// A kernel with fewer loads of four bytes has little to merge.
const MANY_LOADS: u32 = 8;

impl Subject<'_> {
    fn instructions(&self) -> Option<&Instructions> {
        self.code?.instructions.as_ref()
    }

    /// With a bound, if counters show how busy the units are that the advice does not relieve.
    fn relieving(&self, relieved: &[Limiter], sites: Option<&Sites>, advice: Advice) -> Advice {
        let advice = Advice {
            lines: sites.map(|sites| sites.lines.clone()).unwrap_or_default(),
            ..advice
        };
        if self.verdict.limiter == Limiter::Unknown {
            return advice;
        }
        advice.saving(
            self.verdict.room_beside(relieved),
            "if only its other units then limited it.",
        )
    }
}

pub(super) fn scratch(subject: &Subject) -> Option<Advice> {
    let advice = match subject.code {
        Some(code) if code.vgpr_spills > 0 => spills(subject, code),
        Some(code) if code.scratch_size >= LEAST_SCRATCH => local_array(subject, code),
        None if subject.launch.scratch >= LEAST_SCRATCH => scratch_without_code(subject),
        _ => return None,
    };
    let sites = subject.instructions().map(|found| &found.scratch_accesses);
    Some(subject.relieving(&[Limiter::Memory], sites, advice))
}

fn spills(subject: &Subject, code: &KernelCode) -> Advice {
    let evidence = format!(
        "Compiled for workgroups of up to {}, it has {} VGPRs and {} of scratch for each work-item.",
        code.max_workgroup_size,
        code.vgprs,
        size(code.scratch_size.into())
    );
    let advice = match better_bounds(subject, code) {
        Some((bound, vgprs)) => format!(
            "Declare it with __launch_bounds__({bound}), which allows {vgprs} VGPRs, and launch no \
             larger workgroups."
        ),
        None => "Keep fewer values live: unroll less, use smaller tiles, or split the kernel. If \
                 it asks for a number of waves per SIMD, ask for fewer."
            .into(),
    };
    let title = format!(
        "{} spills {}",
        subject.name,
        count(code.vgpr_spills.into(), "register")
    );
    Advice::new(FindingKind::Spills, title, evidence, advice)
}

/// The largest workgroup that leaves room for what is spilled, or else the one that leaves the
/// most, and the VGPRs that it allows.
fn better_bounds(subject: &Subject, code: &KernelCode) -> Option<(u32, u32)> {
    let (hardware, registers) = (subject.gpu.hardware()?, Launch::of_code(code).registers);
    let allowed = |size| hardware.most_vgprs(size, registers);
    // The allocator needs some to spare.
    let needed = code
        .vgprs
        .saturating_add(code.scratch_size / 4)
        .saturating_add(16);
    let mut sizes = vec![512, 256];
    if subject.launch.workgroups > 0 && allowed(subject.launch.workgroup_size) >= needed {
        sizes.insert(0, subject.launch.workgroup_size);
    }
    let bound = sizes
        .into_iter()
        .find(|&size| allowed(size) >= needed)
        .unwrap_or(256);
    (allowed(bound) > allowed(code.max_workgroup_size)).then(|| (bound, allowed(bound)))
}

fn local_array(subject: &Subject, code: &KernelCode) -> Advice {
    let evidence = format!(
        "Each work-item has {} of scratch, which lies in the GPU's main memory, and nothing is spilled.",
        size(code.scratch_size.into())
    );
    if subject.instructions().is_some_and(|found| found.calls > 0) {
        let title = format!(
            "{} keeps a call stack or a local array in scratch memory",
            subject.name
        );
        let advice =
            "Inline the functions that it calls, and index local arrays only by constants.";
        return Advice::new(FindingKind::Scratch, title, evidence, advice);
    }
    Advice::new(
        FindingKind::LocalArray,
        format!("{} keeps a local array in scratch memory", subject.name),
        evidence,
        "Index it only by constants, unrolling the loops over it, or move it to LDS.",
    )
}

fn scratch_without_code(
    Subject {
        name, launch, gpu, ..
    }: &Subject,
) -> Advice {
    // Even a workgroup of 1024 may have 64 VGPRs, so the compiler does not spill far below that.
    let (meaning, advice) = if (1..60).contains(&launch.registers.arch) {
        (
            "so this is more likely an array or a call stack than spills",
            "Index local arrays only by constants, or move them to LDS, and inline the functions \
             that it calls.",
        )
    } else {
        (
            "so these may be spills",
            "`hsaprof explain` on the program counts the spills. __launch_bounds__ with the real \
             workgroup size lets the compiler use more registers.",
        )
    };
    let mut advice = Advice::new(
        FindingKind::Scratch,
        format!("{name} keeps data in scratch memory"),
        format!(
            "Each work-item has {} of scratch, which lies in the GPU's main memory.",
            size(launch.scratch.into())
        ),
        advice,
    );
    if launch.registers.arch > 0 {
        let vgprs = gpu.hardware().map_or(launch.registers.arch, |hardware| {
            hardware.vgprs(launch.registers)
        });
        advice
            .evidence
            .push(format!("It has {vgprs} VGPRs, {meaning}."));
    }
    advice
}

pub(super) fn stray_fp64(subject: &Subject) -> Option<Advice> {
    let found = subject.instructions()?;
    (found.widenings.count > 0 && found.narrowings > 0).then(|| {
        let advice = Advice::new(
            FindingKind::StrayFp64,
            format!(
                "{} computes in double precision between floats",
                subject.name
            ),
            format!(
                "It has {} from float to double, and {} back.",
                count(found.widenings.count.into(), "conversion"),
                found.narrowings
            ),
            "Unless that is meant, write constants as 0.1f, and call sqrtf and its kin. \
             -Wdouble-promotion finds the places.",
        );
        subject.relieving(&[Limiter::Valu], Some(&found.widenings), advice)
    })
}

pub(super) fn emulated_atomics(subject: &Subject) -> Option<Advice> {
    let loops = &subject.instructions()?.swap_loops;
    (loops.count > 0).then(|| {
        let advice = Advice::new(
            FindingKind::EmulatedAtomics,
            format!("{} emulates atomics", subject.name),
            format!(
                "It has {} around a compare-and-swap, which repeats until no other lane interferes.",
                count(loops.count.into(), "loop")
            ),
            "For sums of floats in the GPU's own memory, compile with -munsafe-fp-atomics or call \
             unsafeAtomicAdd. Otherwise reduce within the workgroup first.",
        );
        subject.relieving(&[Limiter::Memory], Some(loops), advice)
    })
}

/// Wider loads save instructions and waits, and no bytes, so other limiters rule them out.
pub(super) fn narrow_loads(subject: &Subject) -> Option<Advice> {
    let found = subject.instructions()?;
    let is_narrow = match (found.widest_load, subject.verdict.limiter) {
        (1..=4, Limiter::Address) | (1..=2, Limiter::Latency | Limiter::Unknown) => true,
        (4, Limiter::Latency | Limiter::Unknown) => found.loads.count >= MANY_LOADS,
        _ => false,
    };
    is_narrow.then(|| {
        let advice = Advice::new(
            FindingKind::NarrowLoads,
            format!(
                "{} loads at most {} at a time",
                subject.name,
                size(found.widest_load.into())
            ),
            format!(
                "It has {} from memory, and one can take 16 bytes for each lane.",
                count(found.loads.count.into(), "load")
            ),
            "Let each work-item load several neighbouring elements through an aligned vector type, \
             such as float4.",
        );
        subject.relieving(&[], Some(&found.loads), advice)
    })
}
