//! The panels that say what limits each kernel, and the roofline.

use hsaprof_analysis::Stats;
use hsaprof_analysis::explain::{Advice, Explanation, Explanations, Gpu, HotSpot, Limiter};
use hsaprof_analysis::words::cut;
use serde_json::{Value, json};

use super::kernels::KernelRows;
use super::{LONGEST_LABEL, LONGEST_LINE, embedded};
use crate::explain::{
    calls, figures, gpu_name, not_known, samples_hint, shape, short_line, states, title, verdict,
};

const MOST_HOT_SPOTS: usize = 10;
const MOST_ROOFLINES: usize = 4;

pub(super) fn to_json(
    stats: &Stats,
    rows: &KernelRows,
    most_bytes: usize,
    limits: &mut Vec<String>,
) -> Value {
    let all = Explanations::new(stats, None);
    let has_more = |kernel: &&Explanation| {
        kernel.counted_calls > 0 || kernel.samples.is_some() || kernel.code.is_some()
    };
    let told: Vec<_> = all.kernels.iter().filter(has_more).collect();
    let (mut panels, mut bytes) = (Vec::new(), 0);
    for kernel in &told {
        let Some(row) = rows.row_of(&kernel.name) else {
            continue;
        };
        let panel = panel(kernel, row, &all.gpus[kernel.gpu]);
        bytes += embedded(&panel).len();
        if bytes > most_bytes {
            limits.push(format!(
                "The {} launch shapes with the most time have a verdict. `hsaprof explain --all` has all {}.",
                panels.len(),
                told.len()
            ));
            break;
        }
        panels.push(panel);
    }
    let lacks_a_row =
        |kernel: &&Explanation| kernel.samples.is_some() && rows.row_of(&kernel.name).is_none();
    if told.iter().any(lacks_a_row) {
        limits.extend(samples_hint(stats));
    }
    json!({
        "panels": panels,
        "rooflines": all.gpus.iter().take(MOST_ROOFLINES).map(roofline).collect::<Vec<_>>(),
        "notKnown": not_known(&told, &all.gpus).filter(|_| !told.is_empty()),
        "warnings": all.warnings.iter().map(|warning| cut(warning, LONGEST_LINE)).collect::<Vec<_>>(),
    })
}

fn panel(kernel: &Explanation, row: usize, gpu: &Gpu) -> Value {
    let units = kernel
        .units
        .iter()
        .map(|(&unit, share)| json!([unit.title(), share, unit == kernel.limiter]));
    let types = kernel
        .flops_per_second
        .iter()
        .flatten()
        .filter(|(_, rate)| **rate > 0.0);
    let main_type = types.clone().max_by(|a, b| a.1.total_cmp(b.1));
    let point = kernel
        .flops_per_byte
        .zip(main_type)
        .map(|(intensity, (name, _))| {
            json!([intensity, types.map(|(_, rate)| rate).sum::<f64>(), name])
        });
    let facts: Vec<_> = shape(kernel).into_iter().chain(calls(kernel)).collect();
    let samples = kernel.samples.as_ref().map(|samples| {
        let spots = |spots: &[HotSpot]| {
            spots
                .iter()
                .take(MOST_HOT_SPOTS)
                .map(hot_spot)
                .collect::<Vec<_>>()
        };
        json!({
            "count": samples.count,
            "lines": spots(&samples.lines),
            "instructions": spots(&samples.instructions),
        })
    });
    json!({
        "kernel": row,
        "gpu": kernel.gpu,
        "total": kernel.total_ns,
        "shape": facts.join("; "),
        "limiter": (kernel.limiter != Limiter::Unknown).then(|| kernel.limiter.title()),
        "certain": kernel.certain,
        "verdict": verdict(kernel),
        "units": units.collect::<Vec<_>>(),
        "figures": figures(kernel, gpu),
        "advice": kernel.findings.iter().map(advice).collect::<Vec<_>>(),
        "point": point,
        "samples": samples,
    })
}

fn advice(advice: &Advice) -> Value {
    let lines: Vec<_> = advice
        .lines
        .iter()
        .map(|line| cut(line, LONGEST_LINE))
        .collect();
    json!({
        "title": cut(&title(advice), LONGEST_LINE),
        "evidence": advice.evidence.join(" "),
        "lines": lines,
        "advice": advice.advice,
        "assumption": advice.gain.map(|_| &advice.assumption),
    })
}

fn hot_spot(spot: &HotSpot) -> Value {
    let text = |text: Option<&str>| cut(text.unwrap_or_default(), LONGEST_LABEL);
    let line = text(spot.line.as_deref().map(short_line));
    json!([
        spot.samples,
        text(spot.instruction.as_deref()),
        line,
        text(Some(&states(&spot.states)))
    ])
}

/// Measured ceilings where the input has them. Some of rocprof-compute's lie above what the
/// counters can show, so none passes the published peak.
fn roofline(gpu: &Gpu) -> Value {
    let ceiling = |name: &str, peak: f64| {
        gpu.measured_ceilings
            .get(name)
            .map_or(peak, |own| own.min(peak))
    };
    let compute = gpu
        .peak_flops_per_second
        .iter()
        .map(|(name, &peak)| (name, ceiling(name, peak)));
    let source = if gpu.measured_ceilings.is_empty() {
        format!(
            "Published peaks, for the {}.",
            gpu.peak_source.as_deref().unwrap_or("GPU")
        )
    } else {
        "The ceilings of roofline.csv, but none above the published peak.".into()
    };
    json!({
        "name": cut(&gpu_name(gpu), LONGEST_LABEL),
        "source": source,
        "memory": gpu.peak_bytes_per_second.map(|peak| ceiling("memory", peak)),
        "compute": compute.collect::<Vec<_>>(),
    })
}
