//! What the launches of one kernel show: grids that are too small, waves with empty lanes, scratch.

use std::collections::BTreeMap;

use super::{Profiles, WORTHWHILE};
use crate::durations::Tally;
use crate::findings::gpu::{GpuProfile, Launch};
use crate::findings::{Finding, FindingKind};
use crate::kernels::Role;
use crate::words::{count, duration, number, percent, share, size};

/// The time of a shorter kernel is mostly that of starting and ending it.
pub(super) const LEAST_DURATION_NS: u64 = 20_000;
/// Less is a few registers or a small frame, and stays in the nearest cache.
const LEAST_SCRATCH: u32 = 32;
/// With more kernel time than this for each unit of busy time, kernels share the GPU.
const SHARED: f64 = 1.2;

/// One kernel on one GPU.
pub(super) struct KernelOnGpu<'a> {
    pub run: &'a Profiles<'a>,
    pub gpu: &'a GpuProfile,
    pub id: u32,
    launches: Vec<(Launch, Tally)>,
}

/// The launches of a kernel that a rule applies to.
pub(super) struct Affected<T> {
    pub calls: Tally,
    pub saving_ns: u64,
    /// The one that takes the most time, and what the rule found out about it.
    pub launch: Launch,
    pub detail: T,
}

impl<'a> KernelOnGpu<'a> {
    pub fn worth_a_look(run: &'a Profiles, gpu: &'a GpuProfile) -> impl Iterator<Item = Self> {
        let mut kernels = BTreeMap::<u32, Vec<_>>::new();
        for (&launch, &calls) in &gpu.launches {
            if !run.is_collective(launch.kernel) {
                let launches = kernels.entry(launch.kernel).or_default();
                launches.push((launch, calls));
            }
        }
        kernels.into_iter().map(move |(id, launches)| Self {
            run,
            gpu,
            id,
            launches,
        })
    }

    pub fn name(&self) -> &str {
        self.run.names.short(self.id)
    }

    /// `rule` gives the share of a launch's time that could be saved, if it applies. `None` unless
    /// the launches that it applies to matter.
    pub fn affected<T>(
        &self,
        rule: impl Fn(&Launch, Tally) -> Option<(f64, T)>,
    ) -> Option<Affected<T>> {
        let (mut all, mut saving_ns) = (Tally::default(), 0u64);
        let applies = |&(launch, calls): &(Launch, Tally)| {
            let (saved, detail) = rule(&launch, calls)?;
            all.add(calls);
            saving_ns = saving_ns.saturating_add((saved * calls.ns as f64) as u64);
            Some((calls.ns, launch, detail))
        };
        let (_, launch, detail) = self
            .launches
            .iter()
            .filter_map(applies)
            .max_by_key(|&(ns, launch, _)| (ns, launch))?;
        (share(all.ns, self.gpu.kernel_ns) >= WORTHWHILE).then_some(Affected {
            calls: all,
            saving_ns,
            launch,
            detail,
        })
    }

    /// With `evidence` first, and then the time that is at stake.
    pub fn finding<T>(
        &self,
        kind: FindingKind,
        found: &Affected<T>,
        mut evidence: Vec<String>,
    ) -> Finding {
        evidence.push(format!(
            "{} took {}, {} of the GPU's kernel time.",
            count(found.calls.count, "such call"),
            duration(found.calls.ns),
            percent(share(found.calls.ns, self.gpu.kernel_ns)),
        ));
        // Calls that overlap cannot save more than the time that they cover.
        let busy_ns = self
            .gpu
            .timeline
            .as_ref()
            .map_or(u64::MAX, |totals| totals.busy_ns);
        Finding {
            evidence,
            kernel: Some(self.run.table.name(self.id).into()),
            ..Finding::new(kind, self.gpu, found.saving_ns.min(busy_ns))
        }
    }

    /// The CUs or WGPs of its GPU, if that is known.
    pub fn units(&self) -> Option<u64> {
        let units = self
            .gpu
            .architecture()?
            .units(self.gpu.agent.compute_units());
        (units > 0).then_some(units)
    }
}

pub(super) fn small_grid(kernel: &KernelOnGpu) -> Option<Finding> {
    let (gpu, units) = (kernel.gpu, kernel.units()?);
    let is_shared = gpu
        .timeline
        .as_ref()
        .is_some_and(|totals| share(gpu.kernel_ns, totals.busy_ns) > SHARED);
    if is_shared || kernel.run.table.role(kernel.id) == Role::Copies {
        return None;
    }
    let found = kernel.affected(|launch, calls| {
        ((1..=units / 2).contains(&launch.workgroups) && calls.mean_ns() >= LEAST_DURATION_NS)
            .then(|| (1.0 - share(launch.workgroups, units), ()))
    })?;
    let (unit, workgroups) = (gpu.architecture()?.unit(), found.launch.workgroups);
    let evidence = format!(
        "Its grid is {} of {}, and a workgroup runs on one {unit}.",
        count(workgroups, "workgroup"),
        count(found.launch.workgroup_size.into(), "work-item"),
    );
    Some(Finding {
        title: format!(
            "{} can use only {workgroups} of {} {unit}s",
            kernel.name(),
            number(units)
        ),
        assumption: format!("if the same work spread evenly over all {unit}s."),
        advice: format!(
            "Split the work into at least {} workgroups, batch several problems into one launch, \
             or run other kernels beside it on more streams.",
            number(units)
        ),
        ..kernel.finding(FindingKind::SmallGrid, &found, vec![evidence])
    })
}

pub(super) fn partial_waves(kernel: &KernelOnGpu) -> Option<Finding> {
    let architecture = kernel.gpu.architecture();
    // With fewer waves than SIMDs, fuller waves would only leave more SIMDs idle.
    let least_workgroups = 4 * kernel.units().unwrap_or(256);
    let found = kernel.affected(|launch, calls| {
        let lanes = architecture.map(|hardware| hardware.wave_size(launch.registers));
        let lanes = lanes.unwrap_or(launch.registers.wave_size);
        ((1..=lanes / 2).contains(&launch.workgroup_size)
            && launch.workgroups > least_workgroups
            && calls.mean_ns() >= LEAST_DURATION_NS
            && !kernel.run.is_from_library(kernel.id))
        .then(|| {
            (
                1.0 - share(launch.workgroup_size.into(), lanes.into()),
                lanes,
            )
        })
    })?;
    let (used, lanes) = (found.launch.workgroup_size, found.detail);
    let evidence = format!(
        "Each of its {} workgroups has {}, and takes a whole wave of {lanes}.",
        number(found.launch.workgroups),
        count(used.into(), "work-item"),
    );
    Some(Finding {
        title: format!("{} uses {used} of a wave's {lanes} lanes", kernel.name()),
        assumption: "if its time fell with the number of waves.".into(),
        advice: format!("Make the workgroup size a multiple of {lanes}, such as 256."),
        ..kernel.finding(FindingKind::PartialWaves, &found, vec![evidence])
    })
}

pub(super) fn scratch(kernel: &KernelOnGpu) -> Option<Finding> {
    let is_own = !kernel.run.is_from_library(kernel.id);
    let found = kernel
        .affected(|launch, _| (is_own && launch.scratch >= LEAST_SCRATCH).then_some((1.0, ())))?;
    let (bytes, registers) = (size(found.launch.scratch.into()), found.launch.registers);
    let mut evidence = vec![format!(
        "Each work-item has {bytes} of scratch, which lies in the GPU's main memory."
    )];
    // Even a workgroup of 1024 may have 64 VGPRs, so the compiler does not spill far below that.
    let is_short_of_registers = !(1..60).contains(&registers.arch);
    if registers.arch > 0 {
        let verdict = if is_short_of_registers {
            "so these may be spills"
        } else {
            "so this is more likely an array or a call stack than spills"
        };
        let vgprs = kernel
            .gpu
            .architecture()
            .map_or(registers.arch, |hardware| hardware.vgprs(registers));
        evidence.push(format!("It has {vgprs} VGPRs, {verdict}."));
    }
    let advice = if is_short_of_registers {
        "Compile with -Rpass-analysis=kernel-resource-usage to count the spills. \
             __launch_bounds__ with the real workgroup size lets the compiler use more registers."
    } else {
        "Index local arrays only by constants, or move them to LDS, and inline the functions \
             that it calls."
    };
    Some(Finding {
        title: format!("{} keeps data in scratch memory", kernel.name()),
        assumption: "all its time, since a trace does not show how much goes to scratch.".into(),
        advice: advice.into(),
        ..kernel.finding(FindingKind::Scratch, &found, evidence)
    })
}
