//! `hsaprof stats`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::ValueEnum;
use hsaprof_analysis::{CollectorOptions, GroupBy};
use hsaprof_render::{Layout, caveats, summary};

use crate::selection::Selection;
use crate::{args, progress, terminal};

pub const ROWS: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// Traces in any format, or directories that hold them
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    /// Add the kernels up by this instead of by name
    #[arg(long, value_name = "KEY")]
    by: Option<Grouping>,
    /// Count each dispatch under the marker range around its launch, where it has one
    #[arg(long)]
    kernel_rename: bool,
    #[command(flatten)]
    view: View,
    #[command(flatten)]
    runs: args::Runs,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Grouping {
    /// The kernel with its grid and workgroup
    Shape,
    /// gemm, attention, convolution, communication, elementwise, reduction, copy or other
    Category,
    /// The innermost range around the launch. Also shows how the ranges nest
    Range,
    /// The HIP stream
    Stream,
    /// The framework's innermost operator, such as aten::addmm
    Operator,
    /// The line of your own code that launched it
    Line,
    /// The function of that line
    Function,
}

impl From<Grouping> for GroupBy {
    fn from(grouping: Grouping) -> Self {
        match grouping {
            Grouping::Shape => Self::Shape,
            Grouping::Category => Self::Category,
            Grouping::Range => Self::Range,
            Grouping::Stream => Self::Stream,
            Grouping::Operator => Self::Operator,
            Grouping::Line => Self::Line,
            Grouping::Function => Self::Function,
        }
    }
}

/// How much of each table is printed.
#[derive(clap::Args)]
pub struct View {
    /// Show the first N rows of each table [default: 20]
    #[arg(long, value_name = "N", conflicts_with = "all", value_parser = clap::value_parser!(u32).range(1..))]
    top: Option<u32>,
    /// Show every row
    #[arg(long)]
    all: bool,
    /// Show the full names of kernels, as JSON does
    #[arg(long)]
    full_names: bool,
}

impl View {
    /// `rows` is the default of `--top`.
    pub fn layout(&self, rows: usize) -> Layout {
        Layout {
            max_rows: (!self.all).then_some(self.top.map_or(rows, |rows| rows as usize)),
            width: terminal::width(std::io::stdout()),
            full_names: self.full_names,
            is_brief: false,
        }
    }

    /// JSON has every row, unless `--top` is given.
    pub fn json_rows(&self) -> usize {
        self.top.map_or(usize::MAX, |rows| rows as usize)
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let options = CollectorOptions {
        renames_kernels: args.kernel_rename,
        group_by: args.by.into_iter().map(Into::into).collect(),
        ..CollectorOptions::default()
    };
    let mut stats = progress::watch(|context| {
        let mut inputs = args.runs.inputs(&args.inputs, context)?;
        let mut stats = args
            .selection
            .statistics(&mut inputs, options, &mut (), context)?;
        inputs.warn_of_several_runs(&args.inputs);
        stats.warnings.extend(context.take_warnings());
        anyhow::Ok(stats)
    })?;

    let layout = args.view.layout(ROWS);
    if args.json {
        let rows = args.view.json_rows();
        stats.kernels.truncate(rows);
        for groups in stats.groups.values_mut() {
            groups.truncate(rows);
        }
        terminal::print(serde_json::to_string_pretty(&stats)? + "\n")?;
    } else {
        terminal::print(summary(&stats, layout))?;
    }
    caveats(&stats, layout)
        .iter()
        .for_each(|line| terminal::say(line));
    Ok(ExitCode::SUCCESS)
}
