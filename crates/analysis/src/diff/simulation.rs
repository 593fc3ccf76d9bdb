//! How often the gate is wrong, by seeded simulation on the durations of a real trace.
//! `--nocapture` prints the figures of `docs/diff.md`.

use statrs::distribution::{ContinuousCDF, Normal};

use super::estimate::{Estimate, Typical};
use super::judge::KernelTest;
use super::*;

const TRACE: &str = "data/rocprofv3/tracelens/908_results.json.gz";
const CALLS: usize = 43_915;
const STEPS: usize = 50;
const STEP_NS: f64 = 39e6;
const TRIALS: u32 = 400;
/// How many sets of calls are drawn for each kernel.
const DRAWS: usize = 40;

#[derive(Clone, Copy, Debug, Default)]
struct Scenario {
    runs: usize,
    /// Standard deviations between runs: of each kernel by itself, and of all together.
    own: f64,
    common: f64,
    /// Each run also has its calls drawn afresh from the real ones.
    redraws: bool,
    /// What all kernels are slowed by.
    drift: f64,
    /// One new run takes ten times as long.
    stalls: bool,
    /// The share of a step in which the GPU waits for the host, and the noise of that time.
    idle: f64,
    host: f64,
    /// The collective has 94% of the time, and leaves hardly another kernel above the least share.
    has_collective: bool,
}

#[derive(Clone)]
struct SampledKernel<'a> {
    name: &'a str,
    real: Typical,
    drawn: Vec<Typical>,
}

/// SplitMix64, so that the figures do not change with a library's version.
struct Dice(u64);

impl Dice {
    fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (((bits ^ bits >> 31) >> 12) as f64 + 0.5) / (1u64 << 52) as f64
    }

    fn below(&mut self, count: usize) -> usize {
        (self.uniform() * count as f64) as usize
    }

    fn factor(&mut self, deviation: f64) -> f64 {
        (deviation * Normal::standard().inverse_cdf(self.uniform())).exp()
    }
}

fn kernels<'a>(run: &'a Run, dice: &mut Dice) -> Vec<SampledKernel<'a>> {
    let kernel = |(name, calls): (&'a str, &run::ComparedCalls)| {
        let values = calls.durations.values().into_iter();
        let real: Vec<_> = values
            .flat_map(|(ns, count)| std::iter::repeat_n(ns, count as usize))
            .collect();
        let draw = |_| Typical::of(&real.iter().map(|_| real[dice.below(real.len())]).collect());
        Some(SampledKernel {
            name,
            drawn: (0..DRAWS).map(draw).collect::<Option<_>>()?,
            real: Typical::of(&calls.durations)?,
        })
    };
    run.kernels
        .iter()
        .flat_map(|(name, shapes)| shapes.values().map(move |calls| (name.as_str(), calls)))
        .filter_map(kernel)
        .collect()
}

fn all_calls_ns(typical: &Typical) -> f64 {
    typical.untrimmed_ns * typical.calls as f64
}

fn typical_calls_ns(typical: &Typical) -> f64 {
    typical.ns * typical.calls as f64
}

fn scale(typical: &mut Typical, factor: f64) {
    typical.ns *= factor;
    typical.untrimmed_ns *= factor;
}

/// One simulated run.
#[derive(Clone)]
struct DrawnRun {
    kernels: Vec<Typical>,
    total_ns: f64,
    /// As a share of the real step.
    idle: f64,
}

impl DrawnRun {
    fn new(kernels: &[SampledKernel], scenario: Scenario, factor: f64, dice: &mut Dice) -> Self {
        let common = factor * dice.factor(scenario.common);
        let draw = |kernel: &SampledKernel| {
            let mut typical = if scenario.redraws {
                kernel.drawn[dice.below(DRAWS)]
            } else {
                kernel.real
            };
            scale(&mut typical, common * dice.factor(scenario.own));
            typical
        };
        let kernels: Vec<_> = kernels.iter().map(draw).collect();
        Self {
            total_ns: kernels.iter().map(all_calls_ns).sum(),
            kernels,
            idle: scenario.idle * common * dice.factor(scenario.host),
        }
    }

    fn slow_down(&mut self, kernel: usize, change: f64) {
        self.total_ns += change * all_calls_ns(&self.kernels[kernel]);
        scale(&mut self.kernels[kernel], 1.0 + change);
    }
}

/// The tests of a comparison, on drawn runs.
struct Gate<'a> {
    kernels: &'a [SampledKernel<'a>],
    /// Of the real run.
    typical_ns: f64,
    idle: f64,
    judge: Judge,
}

impl Gate<'_> {
    const NOISE: Noise = Noise::AssumedIfFew(0.05);

    fn estimate(
        sides: [&[DrawnRun]; 2],
        noise: Noise,
        time: impl Fn(&DrawnRun) -> Typical,
    ) -> Option<Estimate> {
        let [base, new] = sides.map(|side| side.iter().map(&time).collect::<Vec<_>>());
        Estimate::new(&base, &new, noise)
    }

    fn kernel_test(&self, sides: [&[DrawnRun]; 2], at: usize) -> KernelTest<'_> {
        let [base, new] = sides.map(|side| {
            let own: f64 = side.iter().map(|run| all_calls_ns(&run.kernels[at])).sum();
            own / side.iter().map(|run| run.total_ns).sum::<f64>()
        });
        KernelTest {
            name: self.kernels[at].name,
            share: base.max(new),
            estimate: Self::estimate(sides, Self::NOISE, |run| run.kernels[at]),
        }
    }

    /// Whether the total fails, and whether the step does. The spread within a run is left out,
    /// which can only add false alarms.
    fn whole_run_fails(&self, sides: [&[DrawnRun]; 2]) -> [bool; 2] {
        let time = |ns, calls| Typical {
            ns,
            untrimmed_ns: ns,
            calls,
            variance: 0.0,
        };
        let total = Self::estimate(sides, Self::NOISE, |run| time(run.total_ns, CALLS));
        let step = Self::estimate(
            sides,
            whole::noise_with_host(Self::NOISE, self.idle),
            |run| {
                // A median step holds typical calls, and no warm-up.
                let typical_ns: f64 = run.kernels.iter().map(typical_calls_ns).sum();
                let busy = (1.0 - self.idle) * typical_ns / self.typical_ns;
                time((busy + run.idle) * STEP_NS, STEPS)
            },
        );
        self.judge
            .whole_run([total, step])
            .map(|timing| timing.fails)
    }
}

/// Of all trials, the shares that fail as they are, in which a shape above the least share fails
/// once it is slowed by 15%, and in which the step fails once a wait adds 15% to it.
fn simulate(kernels: &[SampledKernel], scenario: Scenario) -> [f64; 3] {
    let (mut dice, options) = (Dice(1), Options::default());
    let gate = Gate {
        kernels,
        typical_ns: kernels
            .iter()
            .map(|kernel| typical_calls_ns(&kernel.real))
            .sum(),
        idle: scenario.idle,
        judge: Judge::new(&options),
    };
    let real_ns: f64 = kernels
        .iter()
        .map(|kernel| all_calls_ns(&kernel.real))
        .sum();
    let is_large = |&at: &usize| all_calls_ns(&kernels[at].real) >= options.min_share * real_ns;
    let large: Vec<_> = (0..kernels.len()).filter(is_large).collect();
    let mut counts = [0; 3];
    for _ in 0..TRIALS {
        let [base, mut new] =
            [(1.0, false), (1.0 + scenario.drift, scenario.stalls)].map(|(drift, stalls)| {
                let run = |number| {
                    let stall = if stalls && number == 0 { 10.0 } else { 1.0 };
                    DrawnRun::new(kernels, scenario, drift * stall, &mut dice)
                };
                (0..scenario.runs).map(run).collect::<Vec<_>>()
            });
        let test = |at| gate.kernel_test([&base, &new], at);
        let mut tests: Vec<_> = (0..kernels.len()).map(test).collect();
        let a_kernel_fails = gate
            .judge
            .kernels(&tests)
            .iter()
            .any(|kernel| kernel.timing.fails);
        counts[0] +=
            u32::from(a_kernel_fails || gate.whole_run_fails([&base, &new]).contains(&true));

        let mut waiting = new.clone();
        waiting.iter_mut().for_each(|run| run.idle += 0.15);
        counts[2] += u32::from(gate.whole_run_fails([&base, &waiting])[1]);

        let slowed = large[dice.below(large.len())];
        new.iter_mut().for_each(|run| run.slow_down(slowed, 0.15));
        tests[slowed] = gate.kernel_test([&base, &new], slowed);
        counts[1] += u32::from(gate.judge.kernels(&tests)[slowed].timing.fails);
    }
    counts.map(|count| f64::from(count) / f64::from(TRIALS))
}

#[test]
fn the_gate_seldom_fails_without_cause_and_seldom_misses_a_slowdown() {
    let Some(processes) = crate::script::read_shared(TRACE) else {
        return;
    };
    let run = Run::new(TRACE, &crate::script::stats(&processes));
    let all = kernels(&run, &mut Dice(0));
    assert_eq!(all.len(), 127);
    let mut computing = all.clone();
    computing.retain(|kernel| !kernel.name.starts_with("nccl"));
    let usual = Scenario {
        runs: 5,
        own: 0.02,
        idle: 0.14,
        host: 0.1,
        ..Scenario::default()
    };
    let host_bound = Scenario {
        idle: 0.9,
        host: 0.3,
        ..usual
    };
    // With the least share of the slowed kernels that must be caught.
    let scenarios = [
        (usual, 0.95),
        (
            Scenario {
                own: 0.0,
                common: 0.02,
                ..usual
            },
            0.95,
        ),
        (
            Scenario {
                common: 0.02,
                ..usual
            },
            0.0,
        ),
        (
            Scenario {
                redraws: true,
                ..usual
            },
            0.0,
        ),
        (Scenario { own: 0.05, ..usual }, 0.0),
        (
            Scenario {
                runs: 20,
                own: 0.05,
                ..usual
            },
            0.95,
        ),
        (Scenario { runs: 3, ..usual }, 0.0),
        (
            Scenario {
                runs: 1,
                own: 0.05,
                ..usual
            },
            0.0,
        ),
        (
            Scenario {
                drift: 0.03,
                ..usual
            },
            0.95,
        ),
        (
            Scenario {
                stalls: true,
                ..usual
            },
            0.95,
        ),
        (
            Scenario {
                has_collective: true,
                ..usual
            },
            0.95,
        ),
        (host_bound, 0.95),
        (
            Scenario {
                runs: 1,
                own: 0.05,
                ..host_bound
            },
            0.0,
        ),
    ];
    let mut misses = Vec::new();
    for (scenario, least) in scenarios {
        let kernels = if scenario.has_collective {
            &all
        } else {
            &computing
        };
        let [alarms, catches, waits] = simulate(kernels, scenario);
        let line = format!(
            "{scenario:?}: false alarms {alarms}, kernels caught {catches}, waits caught {waits}"
        );
        println!("{line}");
        misses.extend((alarms > 0.05 || catches < least).then_some(line));
    }
    assert!(misses.is_empty(), "{misses:#?}");
}
