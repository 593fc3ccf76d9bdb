//! Why a step was slow: what it has more of than a typical one.

use std::cmp::Reverse;

use super::anatomy::{Anatomy, Gaps, Inspector};
use super::{Breakdown, FoundSteps, ProcessSteps, SlowStep, Step, Steps, pattern};
use crate::durations::{Tally, median};
use crate::host::{Host, HostActivity};
use crate::kernels::{KernelTable, Role};
use crate::lines::{LineId, Lines};
use crate::short_names::{GapPlace, KernelNames};
use crate::words::{count, duration, number, share};

/// A second cause is told if it has this share of the time that the step lost.
const WORTH_TELLING: f64 = 0.25;

enum Cause {
    Kernel {
        kernel: u32,
        calls: Tally,
        typical: Tally,
        /// The one whose launches of it grew most.
        line: Option<LineId>,
    },
    /// `place` is where most of the extra idle time lies, if there is such a place.
    Idle {
        extra_ns: u64,
        place: Option<(GapPlace, Gaps, HostActivity)>,
    },
    /// A simulated GPU seems idle while its kernel is being interpreted.
    Simulator {
        ns: u64,
        kernel: u32,
        line: Option<LineId>,
    },
    Copies {
        ns: u64,
        typical_ns: u64,
    },
    /// No one kernel has most of it.
    Compute {
        ns: u64,
        typical_ns: u64,
    },
}

impl Cause {
    fn describe(&self, names: &KernelNames, lines: &Lines) -> String {
        let against =
            |ns, typical_ns| format!("{}, against {}", duration(ns), duration(typical_ns));
        let launched = |kernel, line: Option<LineId>| {
            let mut name = names.short(kernel).to_owned();
            name.extend(line.map(|line| format!(" from {}", lines.short(line))));
            name
        };
        match self {
            Self::Kernel {
                kernel,
                calls,
                typical,
                line,
            } => {
                let name = launched(*kernel, *line);
                match typical.count {
                    0 => format!(
                        "{name}, which a typical step lacks, took {}",
                        duration(calls.ns)
                    ),
                    usual if usual == calls.count => {
                        format!("{name} took {}", against(calls.ns, typical.ns))
                    }
                    usual => format!(
                        "{name} took {} in {}, against {} in {}",
                        duration(calls.ns),
                        count(calls.count, "call"),
                        duration(typical.ns),
                        number(usual)
                    ),
                }
            }
            Self::Idle {
                extra_ns,
                place: None,
            } => {
                format!(
                    "the GPU was idle {} longer, over many gaps",
                    duration(*extra_ns)
                )
            }
            Self::Idle {
                place: Some((place, gaps, host)),
                ..
            } => {
                let launches = match gaps.lines.map(|line| line.map(|line| lines.short(line))) {
                    [Some(before), Some(after)] if before != after => {
                        format!(", from {before} to {after}")
                    }
                    [_, Some(after)] => format!(", up to {after}"),
                    _ => String::new(),
                };
                format!(
                    "the GPU was idle for {} {}{launches}{}",
                    duration(gaps.ns),
                    names.between(*place),
                    describe_host(host)
                )
            }
            Self::Simulator { ns, kernel, line } => format!(
                "the simulator took {} to run {}",
                duration(*ns),
                launched(*kernel, *line)
            ),
            Self::Copies { ns, typical_ns } => format!("copies took {}", against(*ns, *typical_ns)),
            Self::Compute { ns, typical_ns } => format!(
                "several kernels grew: all took {}",
                against(*ns, *typical_ns)
            ),
        }
    }
}

fn describe_host(host: &HostActivity) -> String {
    let is_most = |ns: u64| share(ns, host.gaps.ns) >= 0.5;
    let call = host.calls.first().filter(|(_, ns)| is_most(*ns));
    let range = host.range.as_ref().filter(|(_, ns)| is_most(*ns));
    match (call, range) {
        (Some((call, _)), Some((range, _))) => {
            format!(", while the host was in {call}, in \"{range}\"")
        }
        (Some((call, _)), None) => format!(", while the host was in {call}"),
        (None, Some((range, _))) => format!(", while the host was in \"{range}\""),
        (None, None) if host.outside_calls_ns.is_some_and(is_most) => {
            ", while the host was outside the traced calls".into()
        }
        (None, None) => String::new(),
    }
}

/// Some steps near the median.
struct TypicalSteps<'a>(Vec<&'a Anatomy>);

impl TypicalSteps<'_> {
    fn median(&self, value: impl Fn(&Anatomy) -> u64) -> u64 {
        median(self.0.iter().map(|step| value(step)))
    }

    /// The mean of each part, so that the parts add up.
    fn breakdown(&self) -> Breakdown {
        let mean = |part: fn(Breakdown) -> u64| {
            let sum: u128 = self
                .0
                .iter()
                .map(|step| u128::from(part(step.breakdown())))
                .sum();
            (sum / self.0.len().max(1) as u128) as u64
        };
        Breakdown {
            compute_ns: mean(|parts| parts.compute_ns),
            communication_ns: mean(|parts| parts.communication_ns),
            copy_ns: mean(|parts| parts.copy_ns),
            idle_ns: mean(|parts| parts.idle_ns),
        }
    }

    /// The kernel with this role that grew most, and by how much.
    fn grown_kernel(
        &self,
        slow: &Anatomy,
        table: &KernelTable,
        role: Role,
    ) -> Option<(u64, Cause)> {
        let growth = |(&kernel, &calls): (&u32, &Tally)| {
            let in_step = |step: &Anatomy| step.kernels.get(&kernel).copied().unwrap_or_default();
            let typical = Tally {
                count: self.median(|step| in_step(step).count),
                ns: self.median(|step| in_step(step).ns),
            };
            (calls.ns.saturating_sub(typical.ns), kernel, calls, typical)
        };
        let kernels = slow
            .kernels
            .iter()
            .filter(|(kernel, _)| table.role(**kernel) == role);
        let (extra_ns, kernel, calls, typical) = kernels
            .map(growth)
            .max_by_key(|&(ns, kernel, ..)| (ns, kernel))?;
        let growth_at = |(&key, &ns): (&(u32, LineId), &u64)| {
            let typical_ns = self.median(|step| step.lines.get(&key).copied().unwrap_or(0));
            (ns.saturating_sub(typical_ns), key.1)
        };
        let launches = slow
            .lines
            .iter()
            .filter(|((launched, _), _)| *launched == kernel);
        Some((
            extra_ns,
            Cause::Kernel {
                line: launches.map(growth_at).max().map(|(_, line)| line),
                kernel,
                calls,
                typical,
            },
        ))
    }

    /// The largest first.
    fn causes(
        &self,
        slow: &Anatomy,
        table: &KernelTable,
        host: &Host,
        step_range: Option<&str>,
    ) -> Vec<Cause> {
        let (parts, typical) = (slow.breakdown(), self.breakdown());
        let extra = |part: fn(&Breakdown) -> u64| part(&parts).saturating_sub(part(&typical));
        let (compute_ns, idle_ns) = (
            extra(|parts| parts.compute_ns),
            extra(|parts| parts.idle_ns),
        );

        let one_kernel = self
            .grown_kernel(slow, table, Role::Computes)
            .filter(|(ns, _)| *ns >= compute_ns / 3);
        let all_kernels = Cause::Compute {
            ns: parts.compute_ns,
            typical_ns: typical.compute_ns,
        };
        let opened = slow.gaps.iter().map(|(place, gaps)| {
            let typical_ns = self.median(|step| step.gaps.get(place).map_or(0, |gaps| gaps.ns));
            (gaps.ns.saturating_sub(typical_ns), *place)
        });
        let place = opened
            .max()
            .filter(|&(ns, _)| ns >= idle_ns / 3)
            .map(|(_, place)| {
                let gaps = slow.gaps[&place];
                let is_telling =
                    |range: &str| step_range.is_none_or(|step| pattern(step) != pattern(range));
                (place, gaps, host.during(&[gaps.longest], is_telling))
            });
        let (ns, kernel, line) = slow.simulating;
        let idle = if ns.saturating_sub(self.median(|step| step.simulating.0)) > idle_ns / 2 {
            Cause::Simulator { ns, kernel, line }
        } else {
            Cause::Idle {
                extra_ns: idle_ns,
                place,
            }
        };
        let mut causes = vec![
            (
                compute_ns,
                one_kernel.map_or(all_kernels, |(_, cause)| cause),
            ),
            (idle_ns, idle),
            (
                extra(|parts| parts.copy_ns),
                Cause::Copies {
                    ns: parts.copy_ns,
                    typical_ns: typical.copy_ns,
                },
            ),
        ];
        let collective = self.grown_kernel(slow, table, Role::Communicates);
        causes.extend(collective.map(|(_, cause)| (extra(|parts| parts.communication_ns), cause)));
        causes.sort_by_key(|&(ns, _)| Reverse(ns));
        let lost_ns = causes
            .iter()
            .map(|&(ns, _)| ns)
            .fold(0, u64::saturating_add);
        let is_told = |(ns, _): &(u64, Cause)| share(*ns, lost_ns) >= WORTH_TELLING;
        causes
            .into_iter()
            .filter(is_told)
            .take(2)
            .map(|(_, cause)| cause)
            .collect()
    }
}

/// The steps of a process, whose kernels cannot be named until all processes are known.
struct InspectedSteps {
    steps: ProcessSteps,
    first_kernel: Option<u32>,
    slow: Vec<(Step, Vec<Cause>)>,
    typical_communication_ns: u64,
}

impl InspectedSteps {
    fn step(&self, index: u64) -> Option<&Step> {
        let series = &self.steps.series;
        series.get(
            series
                .binary_search_by_key(&index, |step| step.index)
                .ok()?,
        )
    }

    fn own_cause(&self, index: u64, names: &KernelNames, lines: &Lines) -> Option<String> {
        let (_, causes) = self.slow.iter().find(|(step, _)| step.index == index)?;
        let causes: Vec<_> = causes
            .iter()
            .map(|cause| cause.describe(names, lines))
            .collect();
        Some(causes.join("; "))
    }
}

#[derive(Default)]
pub(crate) struct StepCollector(Vec<InspectedSteps>);

impl StepCollector {
    pub fn add(
        &mut self,
        found: FoundSteps,
        inspector: &Inspector,
        table: &KernelTable,
        host: &Host,
    ) {
        let (slow, typical) = inspector
            .steps
            .iter()
            .partition::<Vec<_>, _>(|step| step.is_slow);
        let typical = TypicalSteps(typical);
        let explain =
            |slow: &Anatomy| (slow.step, typical.causes(slow, table, host, found.range()));
        self.0.push(InspectedSteps {
            slow: slow.into_iter().map(explain).collect(),
            typical_communication_ns: typical.median(|anatomy| anatomy.step.communication_ns),
            first_kernel: found.first_kernel,
            steps: ProcessSteps {
                typical: typical.breakdown(),
                ..found.steps
            },
        });
    }

    /// The others wait in their collectives for the rank that comes last, which so spends the least
    /// time in its own.
    fn late_rank(&self, own: &InspectedSteps, slow: &Step) -> Option<&InspectedSteps> {
        let peers = self
            .0
            .iter()
            .filter(|peer| peer.steps.count == own.steps.count);
        let waits = peers
            .filter(|peer| peer.typical_communication_ns > 0)
            .filter_map(|peer| {
                let ns = peer.step(slow.index)?.communication_ns;
                Some((ns.saturating_sub(peer.typical_communication_ns), peer))
            });
        let (least_ns, late) = waits.clone().min_by_key(|&(ns, _)| ns)?;
        let most_ns = waits.map(|(ns, _)| ns).max()?;
        let lost_ns = slow.duration_ns().saturating_sub(own.steps.median_ns);
        (most_ns - least_ns > lost_ns / 2).then_some(late)
    }

    pub fn finish(self, names: &KernelNames, lines: &Lines, compares_ranks: bool) -> Option<Steps> {
        let describe = |process: &InspectedSteps| {
            let slow_step = |(step, _): &(Step, _)| {
                let late = self.late_rank(process, step).filter(|_| compares_ranks);
                let cause = late.and_then(|late| late.own_cause(step.index, names, lines));
                let cause = cause
                    .or_else(|| process.own_cause(step.index, names, lines))
                    .unwrap_or_default();
                SlowStep {
                    index: step.index,
                    start_ns: step.span.start_ns,
                    duration_ns: step.duration_ns(),
                    cause: match late.map(|late| (late.steps.rank, late.steps.pid)) {
                        Some((Some(rank), _)) => format!("rank {rank} came late: {cause}"),
                        Some((None, pid)) => format!("pid {pid} came late: {cause}"),
                        None => cause,
                    },
                }
            };
            process.slow.iter().map(slow_step).collect()
        };
        let slow: Vec<Vec<SlowStep>> = self.0.iter().map(describe).collect();
        let name = |(process, slow): (InspectedSteps, _)| ProcessSteps {
            name: process
                .first_kernel
                .map(|kernel| names.short(kernel).into())
                .or(process.steps.name),
            slow,
            ..process.steps
        };
        let by_process: Vec<_> = self.0.into_iter().zip(slow).map(name).collect();
        let slowest = by_process
            .iter()
            .rev()
            .max_by_key(|steps| steps.median_ns)?
            .clone();
        Some(Steps {
            slowest,
            by_process,
        })
    }
}
