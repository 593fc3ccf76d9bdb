//! How often the gate is wrong, by seeded simulation on the durations of a real trace.
//! `--nocapture` prints the figures of `docs/diff.md`.

use statrs::distribution::{ContinuousCDF, Normal};

use super::*;

const TRACE: &str = "data/rocprofv3/tracelens/908_results.json.gz";
const TRIALS: u32 = 400;
/// How many sets of calls are drawn for each kernel.
const DRAWS: usize = 40;

#[derive(Clone, Copy, Default)]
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
}

struct SampledKernel {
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

fn kernels(run: &Run, dice: &mut Dice) -> Vec<SampledKernel> {
    let kernel = |calls: &run::ComparedCalls| {
        let values = calls.durations.values().into_iter();
        let real: Vec<_> = values
            .flat_map(|(ns, count)| std::iter::repeat_n(ns, count as usize))
            .collect();
        let draw = |_| Typical::of(&real.iter().map(|_| real[dice.below(real.len())]).collect());
        Some(SampledKernel {
            drawn: (0..DRAWS).map(draw).collect::<Option<_>>()?,
            real: Typical::of(&calls.durations)?,
        })
    };
    run.calls().filter_map(kernel).collect()
}

/// Of all trials, the share that fail as they are, and the share in which a kernel fails once it is
/// slowed by 15%.
fn simulate(kernels: &[SampledKernel], scenario: Scenario) -> [f64; 2] {
    let (mut dice, judge) = (Dice(1), Judge::new(0.05));
    let (mut alarms, mut catches) = (0, 0);
    for _ in 0..TRIALS {
        let [base, mut new] =
            [(1.0, false), (1.0 + scenario.drift, scenario.stalls)].map(|(drift, stalls)| {
                let mut common: Vec<_> = (0..scenario.runs)
                    .map(|_| dice.factor(scenario.common))
                    .collect();
                if stalls {
                    common[0] *= 10.0;
                }
                let mut run = |kernel: &SampledKernel, common: f64| {
                    let mut typical = if scenario.redraws {
                        kernel.drawn[dice.below(DRAWS)]
                    } else {
                        kernel.real
                    };
                    typical.ns *= drift * common * dice.factor(scenario.own);
                    typical
                };
                let runs = |kernel| {
                    common
                        .iter()
                        .map(|&common| run(kernel, common))
                        .collect::<Vec<_>>()
                };
                kernels.iter().map(runs).collect::<Vec<_>>()
            });
        let estimate = |base: &[_], new: &[_]| Estimate::new(base, new, Noise::AssumedIfFew(0.05));
        let mut estimates: Vec<_> = base.iter().zip(&new).map(|(a, b)| estimate(a, b)).collect();
        alarms += u32::from(judge.all(&estimates).iter().any(|timing| timing.fails));

        let slowed = dice.below(kernels.len());
        new[slowed].iter_mut().for_each(|run| run.ns *= 1.15);
        estimates[slowed] = estimate(&base[slowed], &new[slowed]);
        catches += u32::from(judge.all(&estimates)[slowed].fails);
    }
    [alarms, catches].map(|count| f64::from(count) / f64::from(TRIALS))
}

#[test]
fn the_gate_seldom_fails_without_cause_and_seldom_misses_a_slowdown() {
    let Some(processes) = crate::script::read_shared(TRACE) else {
        return;
    };
    let run = Run::new(TRACE, &crate::script::stats(&processes));
    let kernels = kernels(&run, &mut Dice(0));
    assert_eq!(kernels.len(), 127);
    // Runs a side, own and common noise, redrawn calls, drift, a stall, and the fewest catches.
    let scenarios = [
        (5, 0.02, 0.0, false, 0.0, false, 0.95),
        (5, 0.0, 0.02, false, 0.0, false, 0.95),
        (5, 0.02, 0.02, false, 0.0, false, 0.0),
        (5, 0.02, 0.0, true, 0.0, false, 0.0),
        (5, 0.05, 0.0, false, 0.0, false, 0.0),
        (20, 0.05, 0.0, false, 0.0, false, 0.95),
        (3, 0.02, 0.0, false, 0.0, false, 0.0),
        (1, 0.05, 0.0, false, 0.0, false, 0.0),
        (5, 0.02, 0.0, false, 0.03, false, 0.95),
        (5, 0.02, 0.0, false, 0.0, true, 0.95),
    ];
    let mut misses = Vec::new();
    for (runs, own, common, redraws, drift, stalls, least) in scenarios {
        let scenario = Scenario {
            runs,
            own,
            common,
            redraws,
            drift,
            stalls,
        };
        let [alarms, catches] = simulate(&kernels, scenario);
        let line = format!(
            "{runs} runs, noise {own} + {common} in common, redrawn {redraws}, drift {drift}, \
             stall {stalls}: false alarms {alarms}, caught {catches}"
        );
        println!("{line}");
        misses.extend((alarms > 0.05 || catches < least).then_some(line));
    }
    assert!(misses.is_empty(), "{misses:#?}");
}
