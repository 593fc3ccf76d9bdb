//! Why kernels are slow, as text for a terminal: a table of verdicts, and then the first in full.

use hsaprof_analysis::FindingKind;
use hsaprof_analysis::explain::{Advice, Explanation, Explanations, HotSpot, HotSpots, Limiter};
use hsaprof_analysis::words::{count, duration, percent, share};

use crate::explain::{
    calls, figures, gpu_name, not_known, shape, short_line, states, title, verdict,
};
use crate::layout::{columns, share_of, shortened};
use crate::{Layout, printable};

/// The table has at least this many rows, however few kernels are told in full.
const LEAST_ROWS: usize = 8;
/// Of PC samples, where the layout limits the rows.
const HOT_SPOTS: usize = 5;
const INDENT: usize = 11;

/// `layout` limits the kernels that are told in full.
pub fn explanations(all: &Explanations, layout: Layout) -> String {
    let mut text = headline(all);
    let has_run = all.kernels.iter().any(|kernel| kernel.calls > 0);
    let has_units = all
        .kernels
        .iter()
        .any(|kernel| kernel.units.values().any(Option::is_some));
    let rows = Layout {
        max_rows: layout.max_rows.map(|rows| rows.max(LEAST_ROWS)),
        ..layout
    };
    if has_run && all.kernels.len() > 1 {
        text += &format!("\n{}", verdicts(all, has_units, rows));
    } else if !has_run && all.kernels.iter().any(|kernel| kernel.code.is_some()) {
        text += &format!("\n{}", resources(all, rows));
    }

    let says_more = |kernel: &&Explanation| {
        kernel.counted_calls > 0
            || !kernel.findings.is_empty()
            || kernel.samples.is_some()
            || (has_run && all.kernels.len() == 1)
    };
    let told: Vec<_> = all.kernels.iter().filter(says_more).collect();
    let shown = layout.max_rows.unwrap_or(usize::MAX).min(told.len());
    for kernel in &told[..shown] {
        text += &format!("\n{}", details(kernel, all, layout));
    }
    let mut notes = String::new();
    if shown < told.len() {
        notes += &format!(
            "and the details of {} more{}\n",
            told.len() - shown,
            layout.hint()
        );
    } else if told.is_empty() && !has_run && !all.kernels.is_empty() {
        notes += "The code shows none of the flaws that hsaprof looks for.\n";
    }
    let kernels: Vec<_> = all.kernels.iter().collect();
    notes.extend(
        not_known(&kernels, &all.gpus).map(|text| layout.paragraph("Not known: ", 4, &text)),
    );
    if !notes.is_empty() {
        text += &format!("\n{notes}");
    }
    text
}

fn headline(all: &Explanations) -> String {
    let names: std::collections::BTreeSet<_> =
        all.kernels.iter().map(|kernel| &kernel.name).collect();
    let mut text = count(names.len() as u64, "kernel");
    if !all.gpus.is_empty() {
        let gpus: Vec<_> = all.gpus.iter().map(gpu_name).collect();
        text += &format!(" on {}", printable(&gpus.join(" and ")));
    }
    if all.simulated {
        text += "\nThese verdicts are simulated: they come from a model, not from hardware.";
    }
    text + "\n"
}

/// With its shape or its GPU, where those tell it from another.
fn label(kernel: &Explanation, all: &Explanations, layout: Layout) -> String {
    let others = all.kernels.iter().filter(|other| other.name == kernel.name);
    let has_twin = |differs: &dyn Fn(&Explanation) -> bool| others.clone().any(differs);
    let name = layout.name(&kernel.short_name, &kernel.name);
    match shape(kernel) {
        _ if has_twin(&|other| other.gpu != kernel.gpu) => {
            format!("{name} [{}]", gpu_name(&all.gpus[kernel.gpu]))
        }
        Some(shape)
            if has_twin(&|other| {
                (other.grid, other.workgroup) != (kernel.grid, kernel.workgroup)
            }) =>
        {
            format!("{name} [{shape}]")
        }
        _ => name.into(),
    }
}

fn verdicts(all: &Explanations, has_units: bool, layout: Layout) -> String {
    let all_ns = all
        .kernels
        .iter()
        .map(|kernel| kernel.total_ns as f64)
        .sum();
    let units = if has_units { &Limiter::UNITS[..] } else { &[] };
    let mut header = vec!["Total", "Share", "Calls", "Limiter"];
    header.extend(units.iter().map(|unit| unit.title()).chain(["Kernel"]));
    let is_doubted = |kernel: &Explanation| kernel.limiter != Limiter::Unknown && !kernel.certain;
    let row = |kernel: &Explanation| {
        let mut cells = vec![
            kernel
                .mean_ns
                .map_or("-".into(), |_| duration(kernel.total_ns)),
            share_of(kernel.total_ns, all_ns),
            kernel.calls.to_string(),
            format!(
                "{}{}",
                kernel.limiter.key(),
                if is_doubted(kernel) { "?" } else { "" }
            ),
        ];
        let share = |unit| {
            kernel
                .units
                .get(unit)
                .copied()
                .flatten()
                .map_or("-".into(), percent)
        };
        cells.extend(units.iter().map(share));
        (cells, label(kernel, all, layout))
    };
    let mut text = layout.table(&header, all.kernels.iter().map(row), "kernel");
    if has_units {
        let mut shown = all
            .kernels
            .iter()
            .take(layout.max_rows.unwrap_or(usize::MAX));
        let doubted = if shown.any(is_doubted) {
            " A ? marks an uncertain verdict."
        } else {
            ""
        };
        text += &format!(" Units are shown as shares of their peaks.{doubted}\n");
    }
    text
}

fn resources(all: &Explanations, layout: Layout) -> String {
    let row = |kernel: &Explanation| {
        let code = kernel.code.clone().unwrap_or_default();
        let numbers = [
            code.vgprs,
            code.sgprs,
            code.lds_size,
            code.scratch_size,
            code.vgpr_spills,
        ];
        let mut cells = numbers.map(|number| number.to_string()).to_vec();
        cells.push(
            kernel
                .occupancy
                .possible
                .map_or("-".into(), |waves| waves.to_string()),
        );
        cells.push(kernel.findings.len().to_string());
        (cells, label(kernel, all, layout))
    };
    let header = [
        "VGPRs",
        "SGPRs",
        "LDS",
        "Scratch",
        "Spills",
        "Waves/SIMD",
        "Findings",
        "Kernel",
    ];
    layout.table(&header, all.kernels.iter().map(row), "kernel")
}

fn details(kernel: &Explanation, all: &Explanations, layout: Layout) -> String {
    let gpu = &all.gpus[kernel.gpu];
    let facts = [
        shape(kernel),
        calls(kernel),
        (all.gpus.len() > 1).then(|| gpu_name(gpu)),
    ];
    let facts: String = facts
        .into_iter()
        .flatten()
        .map(|fact| format!("; {}", printable(&fact)))
        .collect();
    let facts = facts.replacen(';', ":", 1);
    let mut text = format!(
        "{}{facts}\n",
        layout.fit(layout.name(&kernel.short_name, &kernel.name), facts.len())
    );
    let line = |label: &str, text: &str| {
        layout.paragraph(
            &format!("  {label:width$}", width = INDENT - 2),
            INDENT,
            text,
        )
    };
    if kernel.calls > 0 {
        text += &line("Verdict", &verdict(kernel));
        let units = kernel
            .units
            .iter()
            .filter_map(|(unit, share)| Some(format!("{} {}", unit.title(), percent((*share)?))));
        let units: Vec<_> = units.collect();
        // The table has them, if there is one.
        if !units.is_empty() && all.kernels.len() == 1 {
            text += &line("Units", &units.join(", "));
        }
        text.extend(
            figures(kernel, gpu)
                .iter()
                .map(|(label, figure)| line(label, figure)),
        );
    }
    for advice in &kernel.findings {
        text.extend(
            advice_lines(advice, &kernel.short_name)
                .iter()
                .map(|(label, sentences)| line(label, sentences)),
        );
    }
    text.extend(
        kernel
            .samples
            .as_ref()
            .map(|samples| hot_spots(samples, layout)),
    );
    text
}

/// Advice about the limiter as such does not repeat the verdict.
fn advice_lines(advice: &Advice, name: &str) -> Vec<(&'static str, String)> {
    let mut evidence = advice.evidence.join(" ");
    if !advice.lines.is_empty() {
        let lines: Vec<_> = advice.lines.iter().map(|line| short_line(line)).collect();
        evidence += &format!(" See {}.", lines.join(", "));
    }
    let gain = percent(advice.gain.unwrap_or(1.0));
    let at_the_peak =
        format!("Reaching the peak would save {gain}, and less work saves in proportion.");
    let sentences = match advice.kind {
        FindingKind::Bandwidth => format!("{} {} {at_the_peak}", advice.evidence[0], advice.advice),
        FindingKind::BusyUnit => format!("{} {at_the_peak}", advice.advice),
        FindingKind::Latency => format!("{} With no waiting it would save {gain}.", advice.advice),
        _ => {
            let title = title(advice);
            let rest = title
                .strip_prefix(name)
                .filter(|rest| rest.starts_with(' '));
            let title = rest.map_or(title.clone(), |rest| format!("It{rest}"));
            return vec![
                ("Finding", format!("{title}. {evidence}")),
                ("Try", advice.advice.clone()),
            ];
        }
    };
    vec![("Try", sentences)]
}

fn hot_spots(samples: &HotSpots, layout: Layout) -> String {
    const INSTRUCTION_WIDTH: usize = 48;
    let most = layout.max_rows.map_or(usize::MAX, |_| HOT_SPOTS);
    let has_states = !samples.states.is_empty();
    let mut text = format!(
        "  {:width$}{}",
        "Samples",
        samples.count,
        width = INDENT - 2
    );
    text += &if has_states {
        format!(": {}\n", printable(&states(&samples.states)))
    } else {
        ", of host traps, which give no stall reasons\n".into()
    };
    for (spots, what) in [
        (&samples.lines, "Line"),
        (&samples.instructions, "Instruction"),
    ] {
        let row = |spot: &HotSpot| {
            let line = spot.line.as_deref().map(short_line).map(printable);
            let instruction = spot
                .instruction
                .as_ref()
                .map(|text| shortened(text, INSTRUCTION_WIDTH));
            let place = match (instruction, line) {
                (Some(instruction), Some(line)) => format!("{instruction} at {line}"),
                (instruction, line) => instruction.or(line).unwrap_or("(unknown)".into()),
            };
            vec![
                format!("{:>5}", percent(share(spot.samples, samples.count))),
                place,
                printable(&states(&spot.states)),
            ]
        };
        if !spots.is_empty() {
            let header = ["Share", what, if has_states { "States" } else { "" }];
            let lines = columns(
                &header,
                spots.iter().take(most).map(row).collect(),
                header.len(),
            );
            text.extend(lines.iter().map(|line| format!("   {}\n", line.trim_end())));
        }
    }
    text
}
