//! The flags that select part of a trace, and the statistics of what they select.

use std::ops::Range;

use anyhow::{Result, bail};
use clap::ArgAction;
use clap::builder::BoolishValueParser;
use hsaprof_analysis::{Collector, CollectorOptions, Stats, StepSearch, Steps};
use hsaprof_import::{Bound, Filter, Inputs, Stretch, Window};
use hsaprof_model::{Catalog, Context, Needs, Record, Sink, Span};
use regex_lite::Regex;

#[derive(clap::Args)]
#[command(next_help_heading = "Selecting")]
pub struct Selection {
    /// Start of the time window: 6s or 250ms from the beginning, -2s from the end, 25%, or a timestamp in ns
    #[arg(
        long,
        value_name = "TIME",
        conflicts_with = "start_marker",
        allow_hyphen_values = true
    )]
    start: Option<Bound>,
    /// Start the window where the marker with this text starts
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    start_marker: Option<String>,
    /// End of the time window, written like --start
    #[arg(
        long,
        value_name = "TIME",
        conflicts_with = "end_marker",
        allow_hyphen_values = true
    )]
    end: Option<Bound>,
    /// End the window where the marker with this text ends
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    end_marker: Option<String>,
    /// true keeps the records wholly inside the window, false all that touch it
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1)]
    #[arg(default_value = "true", default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new())]
    inclusive: bool,
    /// Only steps A up to, but not including, B. They count from 0, and either may be left out
    #[arg(long, value_name = "A:B", value_parser = step_range)]
    steps: Option<Range<u64>>,
    /// The range that marks a step, where the guess is wrong. Leave out its running number
    #[arg(long, value_name = "NAME")]
    step: Option<String>,
    /// Only kernels whose full name has a match
    #[arg(long, value_name = "REGEX")]
    kernel: Option<Regex>,
}

fn step_range(text: &str) -> Result<Range<u64>, String> {
    let number = |text: &str, default| match text.trim() {
        "" => Some(default),
        digits => digits.parse().ok(),
    };
    let range = match text.split_once(':') {
        Some((first, end)) => number(first, 0).zip(number(end, u64::MAX)),
        None => text
            .parse()
            .ok()
            .map(|only: u64| (only, only.saturating_add(1))),
    };
    match range {
        Some((first, end)) if first < end => Ok(first..end),
        Some(_) => Err("that is no step, since B is the first that is left out".into()),
        None => Err("expected steps such as 10:20, 10: or :20, or one step such as 7".into()),
    }
}

/// What a selection came to for some inputs.
struct Selected {
    window: Option<Span>,
    /// Those of `--steps`, which were found before anything else was left out.
    steps: Option<Steps>,
}

impl Selection {
    /// From now on `inputs` yield only what is selected. Returns the window.
    pub fn apply(&self, inputs: &mut Inputs) -> Result<Option<Span>> {
        Ok(self.narrow(inputs, false)?.window)
    }

    /// Reads inputs that the selection was applied to, and warns if `--kernel` leaves no kernel.
    pub fn stream(&self, inputs: &Inputs, sink: &mut dyn Sink, context: &Context) -> Result<()> {
        let mut any_kernel = AnyKernel::default();
        inputs.stream(&mut (sink, &mut any_kernel))?;
        if let Some(warning) = self.unmatched_kernel(any_kernel.0) {
            context.note(warning);
        }
        Ok(())
    }

    /// `--steps` costs one more reading. So does `--step`, unless the caller `finds_steps` itself,
    /// and checks the name then.
    fn narrow(&self, inputs: &mut Inputs, finds_steps: bool) -> Result<Selected> {
        let marker = |text: &Option<String>| text.clone().map(Bound::Marker);
        let window = inputs.select(&Window {
            start: self.start.clone().or(marker(&self.start_marker)),
            end: self.end.clone().or(marker(&self.end_marker)),
            keep_overlapping: !self.inclusive,
        })?;
        let steps = self
            .steps
            .clone()
            .map(|wanted| self.find_steps(inputs, wanted))
            .transpose()?;
        if self.step.is_some() && steps.is_none() && !finds_steps {
            self.check_step_name(&self.search(inputs, StepSearch::default().wanted)?)?;
        }
        let stretches = steps.as_ref().map(|steps| {
            let stretch = |steps: &hsaprof_analysis::ProcessSteps| {
                (
                    steps.guid.clone(),
                    Stretch {
                        host: steps.host_span,
                        gpu: steps.span,
                    },
                )
            };
            steps.by_process.iter().map(stretch).collect()
        });
        inputs.filter(Filter {
            kernels: self.kernel.clone(),
            stretches,
        });
        Ok(Selected { window, steps })
    }

    fn search(&self, inputs: &Inputs, wanted: Range<u64>) -> Result<Stats> {
        let steps = StepSearch {
            name: self.step.clone(),
            wanted,
        };
        let mut collector = Collector::new(CollectorOptions {
            steps,
            ..CollectorOptions::default()
        });
        inputs.stream(&mut collector)?;
        Ok(collector.finish(&Context::default()))
    }

    fn find_steps(&self, inputs: &Inputs, wanted: Range<u64>) -> Result<Steps> {
        if let Some(steps) = self.search(inputs, wanted.clone())?.steps {
            return Ok(steps);
        }
        let all = self.search(inputs, StepSearch::default().wanted)?;
        self.check_step_name(&all)?;
        match all.steps.map(|steps| steps.slowest.count) {
            Some(count) => bail!(
                "--steps begins at step {}, but the last is step {}",
                wanted.start,
                count - 1
            ),
            None => bail!(
                "--steps needs steps, and none were found; --step NAME gives the range that marks one"
            ),
        }
    }

    fn check_step_name(&self, stats: &Stats) -> Result<()> {
        const MOST_NAMED: usize = 5;
        let Some(name) = self.step.as_ref().filter(|_| stats.steps.is_none()) else {
            return Ok(());
        };
        let ranges = stats
            .tracing
            .ranges
            .iter()
            .filter(|range| range.total_ns > 0);
        let ranges: Vec<_> = ranges
            .take(MOST_NAMED)
            .map(|range| format!("{:?}", range.name))
            .collect();
        if ranges.is_empty() {
            bail!(
                "--step {name:?}: the input has no ranges, which `hsaprof run --marker-trace` records"
            );
        }
        bail!(
            "--step {name:?}: no process with kernels has such a range; the longest are {}",
            ranges.join(", ")
        )
    }

    pub fn takes_kernel(&self, name: &str) -> bool {
        self.kernel
            .as_ref()
            .is_none_or(|regex| regex.is_match(name))
    }

    pub fn has_only_some_kernels(&self) -> bool {
        self.kernel.is_some()
    }

    /// One that knows what the selection leaves out.
    pub fn collector(&self, options: CollectorOptions) -> Collector {
        let starts_late = self.start.is_some() || self.start_marker.is_some();
        Collector::new(CollectorOptions {
            steps: StepSearch {
                name: self.step.clone(),
                wanted: if self.steps.is_some() {
                    0..0
                } else {
                    0..u64::MAX
                },
            },
            has_only_some_kernels: self.has_only_some_kernels(),
            starts_late: starts_late || self.steps.as_ref().is_some_and(|steps| steps.start > 0),
            ..options
        })
    }

    /// Applies the selection, and reads the inputs into a collector and into `also`.
    pub fn statistics(
        &self,
        inputs: &mut Inputs,
        options: CollectorOptions,
        also: &mut dyn Sink,
        context: &Context,
    ) -> Result<Stats> {
        // With only some kernels, a range may hold none, and then it is no step.
        let finds_steps = self.kernel.is_none();
        let selected = self.narrow(inputs, finds_steps)?;
        let mut collector = self.collector(options);
        inputs.stream(&mut (&mut collector, also))?;
        let mut stats = collector.finish(context);
        stats.steps = selected.steps.or(stats.steps);
        if finds_steps {
            self.check_step_name(&stats)?;
        }
        let warning = self.unmatched_kernel(!stats.kernels.is_empty());
        stats.warnings.extend(warning);
        Ok(stats)
    }

    fn unmatched_kernel(&self, has_kernels: bool) -> Option<String> {
        let regex = self.kernel.as_ref().filter(|_| !has_kernels)?.as_str();
        Some(format!(
            "no selected kernel has a match for --kernel {regex:?}"
        ))
    }

    /// For a command that has no trace to select from.
    pub fn refuse_times(&self) -> Result<()> {
        let flags = [
            ("--start", self.start.is_some()),
            ("--start-marker", self.start_marker.is_some()),
            ("--end", self.end.is_some()),
            ("--end-marker", self.end_marker.is_some()),
            ("--steps", self.steps.is_some()),
            ("--step", self.step.is_some()),
        ];
        match flags.into_iter().find(|&(_, is_given)| is_given) {
            Some((flag, _)) => bail!("{flag} needs a trace, and the inputs hold only code"),
            None => Ok(()),
        }
    }
}

/// Whether the stream has a kernel.
#[derive(Default)]
struct AnyKernel(bool);

impl Sink for AnyKernel {
    fn needs(&self) -> Needs {
        Needs::LEAST
    }

    fn batch(&mut self, _: &Catalog, records: &[Record]) -> hsaprof_model::Result<()> {
        self.0 = self.0 || records.iter().any(|record| record.as_dispatch().is_some());
        Ok(())
    }
}
