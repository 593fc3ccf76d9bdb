//! The checks of hardware counters. They go through the profiler, as `hsaprof run --pmc` does.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use hsaprof_analysis::explain::{counter_passes, quantities_of};
use hsaprof_capture::env;
use hsaprof_metrics::Gpu;

use super::bench::Bench;
use crate::checks::{Outcome, Status};
use crate::counting;

/// One dispatch.
struct Counted {
    work_items: f64,
    waves: f64,
    /// In the order of the names.
    values: Vec<f64>,
}

impl Counted {
    fn quantities(&self, architecture: &str, names: &[&str]) -> BTreeMap<&'static str, f64> {
        let counters: Vec<_> = names
            .iter()
            .copied()
            .zip(self.values.iter().copied())
            .collect();
        quantities_of(architecture, &counters)
    }
}

pub fn library(bench: &Bench, _: &str) -> Result<Outcome> {
    if let Some(check) = bench.doctor.failure_of(&["aqlprofile"]) {
        return Ok(check.outcome.clone());
    }
    let gpu = bench.gpu()?;
    Ok(match &gpu.lacks_counters {
        Some(why) => Status::Skip.saying(why),
        None => Status::Pass.saying(format!("aqlprofile loads, and knows {}", gpu.architecture)),
    })
}

pub fn waves(bench: &Bench, _: &str) -> Result<Outcome> {
    count(bench, "waves", &["SQ_WAVES"], &[], exact_waves)
}

/// The stop packet takes the sample then, as it is thought to under ROCm 5.2.
pub fn read_api(bench: &Bench, _: &str) -> Result<Outcome> {
    let variables = [("AQLPROFILE_READ_API", "0")];
    count(bench, "waves", &["SQ_WAVES"], &variables, exact_waves)
}

/// A queue has at most eight sets of buffers.
pub fn reuse(bench: &Bench, _: &str) -> Result<Outcome> {
    count(bench, "waves-unawaited", &["SQ_WAVES"], &[], exact_waves)
}

pub fn queues(bench: &Bench, _: &str) -> Result<Outcome> {
    count(
        bench,
        "waves-on-two-queues",
        &["SQ_WAVES"],
        &[],
        exact_waves,
    )
}

pub fn cycles(bench: &Bench, _: &str) -> Result<Outcome> {
    let names = ["GRBM_GUI_ACTIVE", "GRBM_COUNT", "SQ_BUSY_CYCLES"];
    count(bench, "waves", &names, &[], |Counted { values, .. }| {
        let zero = values.iter().position(|&value| value <= 0.0);
        zero.map_or(Ok("no count of cycles was 0"), |at| {
            bail!("{} is 0", names[at])
        })
    })
}

/// aqlprofile reads as many instances as the largest GPU of the family has.
pub fn instances(bench: &Bench, _: &str) -> Result<Outcome> {
    let units = f64::from(bench.gpu()?.compute_units);
    count(
        bench,
        "waves",
        &["TA_TA_BUSY", "GRBM_COUNT"],
        &[],
        |counted| {
            let (busy, cycles) = (counted.values[0], counted.values[1]);
            // The two blocks are not sampled at the same moment.
            ensure!(
                busy > 0.0 && busy <= 2.0 * units * cycles,
                "TA_TA_BUSY adds up to {busy}, for {units} compute units and {cycles} cycles"
            );
            Ok("TA_TA_BUSY over all instances was above 0, and within what the compute units allow")
        },
    )
}

pub fn levels(bench: &Bench, _: &str) -> Result<Outcome> {
    let names = ["SQ_ACCUM_PREV_HIRES@SQ_LEVEL_WAVES"];
    count(
        bench,
        "waves",
        &names,
        &[],
        |Counted { waves, values, .. }| {
            let sum = values[0];
            ensure!(sum >= *waves, "{} is {sum}, for {waves} waves", names[0]);
            Ok("the accumulated level was at least a cycle for each wave")
        },
    )
}

/// With the first pass of `--explain`, which on some GPUs has only the reads.
pub fn bytes(bench: &Bench, _: &str) -> Result<Outcome> {
    const BYTES_OF_A_WORK_ITEM: f64 = 4.0;
    // Writes that are still in L2 when the kernel ends are not counted.
    let expected = [
        ("read_bytes", 0.9..=1.1),
        ("write_bytes", 0.4..=1.1),
        ("l2_bytes", 1.8..=2.2),
    ];
    let architecture = &bench.gpu()?.architecture;
    let definitions = counting::Options::default().definitions()?;
    let dictionary = definitions.for_gpu(&Gpu::for_planning(architecture));
    let has = |name: &str| {
        dictionary
            .as_ref()
            .is_ok_and(|known| known.entry(name).is_ok())
    };
    let names = counter_passes(architecture, false, has)
        .into_iter()
        .next()
        .unwrap_or_default();
    count(bench, "stream", &names, &[], |counted| {
        let (found, bytes) = (
            counted.quantities(architecture, &names),
            BYTES_OF_A_WORK_ITEM * counted.work_items,
        );
        ensure!(
            found.contains_key("read_bytes"),
            "the definitions have no counters of reads"
        );
        for (name, factors) in &expected {
            if let Some(value) = found
                .get(name)
                .filter(|&value| !factors.contains(&(value / bytes)))
            {
                bail!("{name} is {value}, for a kernel that reads and writes {bytes} bytes each");
            }
        }
        Ok("the bytes were those that the kernel moves")
    })
}

pub fn flops(bench: &Bench, _: &str) -> Result<Outcome> {
    const FLOPS_OF_A_WORK_ITEM: f64 = 32.0;
    let names = [
        "SQ_INSTS_VALU_ADD_F32",
        "SQ_INSTS_VALU_MUL_F32",
        "SQ_INSTS_VALU_FMA_F32",
        "SQ_INSTS_VALU_TRANS_F32",
    ];
    let architecture = &bench.gpu()?.architecture;
    count(bench, "stream", &names, &[], |counted| {
        let found = counted
            .quantities(architecture, &names)
            .get("valu_f32")
            .copied()
            .unwrap_or(0.0);
        let flops = FLOPS_OF_A_WORK_ITEM * counted.work_items;
        ensure!(
            found == flops,
            "valu_f32 is {found}, for a kernel that does {flops} FLOPs"
        );
        Ok("the FLOPs were exactly those that the kernel does")
    })
}

fn exact_waves(Counted { waves, values, .. }: &Counted) -> Result<&'static str> {
    ensure!(
        values[0] == *waves,
        "SQ_WAVES is {}, but {waves} waves were launched. Other programs on the GPU can add to it",
        values[0]
    );
    Ok("SQ_WAVES equalled the waves launched")
}

/// Counts `names` for each dispatch of a task. `judge` says what held for one.
fn count(
    bench: &Bench,
    task: &str,
    names: &[&str],
    variables: &[(&str, &str)],
    judge: impl Fn(&Counted) -> Result<&'static str>,
) -> Result<Outcome> {
    let library = library(bench, task)?;
    match library.status {
        Status::Pass => {}
        Status::Skip => return Ok(library),
        _ => return Ok(Status::Skip.saying("aqlprofile does not load")),
    }
    let definitions = counting::Options::default().definitions()?;
    let defined = definitions
        .for_gpu(&Gpu::for_planning(&bench.gpu()?.architecture))
        .and_then(|dictionary| {
            let mut parts = names.iter().flat_map(|name| name.split('@'));
            parts.try_for_each(|name| dictionary.entry(name).map(drop))
        });
    if let Err(error) = defined {
        return Ok(Status::Skip.saying(error.to_string()));
    }

    let mut command = bench.probe(task);
    command.env(env::PMC, names.join(" "));
    command.envs(definitions.environment()?);
    command.envs(variables.iter().copied());
    let mut verdicts = Vec::new();
    let (_, catalog) = bench.profile(command, |catalog, dispatch| {
        let kernel = catalog.kernels.get(&dispatch.kernel_id);
        let counted = catalog.counters_of(dispatch).zip(kernel);
        verdicts.push(counted.map(|((_, values), kernel)| {
            judge(&Counted {
                work_items: dispatch.grid_size[0].into(),
                // Each workgroup is a whole number of waves.
                waves: f64::from(dispatch.grid_size[0]) / f64::from(kernel.wave_size),
                values: values.into(),
            })
        }));
    })?;
    let all = verdicts.len();
    let verdicts: Vec<_> = verdicts.into_iter().flatten().collect();
    ensure!(
        verdicts.len() == all && all > 0,
        "{} of {all} dispatches were counted\n{}",
        verdicts.len(),
        catalog.notices.join("\n")
    );
    let wrong = verdicts.iter().filter(|verdict| verdict.is_err()).count();
    Ok(match verdicts.into_iter().collect::<Result<Vec<_>>>() {
        Ok(held) if all == 1 => Status::Pass.saying(held[0].to_string()),
        Ok(held) => Status::Pass.saying(format!("in {all} dispatches, {}", held[0])),
        Err(first) => {
            let detail = format!("{wrong} of {all} dispatches are wrong. In the first, {first}");
            let power = bench
                .doctor
                .checks
                .iter()
                .find(|check| check.name == "power");
            Outcome {
                fix: power.and_then(|check| check.outcome.fix.clone()),
                ..Status::Fail.saying(detail)
            }
        }
    })
}
