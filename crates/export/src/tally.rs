//! Counts what some formats cannot hold, to say so.

use hsaprof_model::{Catalog, Context, Outcome, Record, Result, Sink};

use crate::Format;

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) is_simulated: bool,
    unfinished: u64,
    /// Dispatches, the unfinished among them.
    untimed: u64,
    backwards: u64,
    not_dispatches: u64,
    statistics: u64,
    without_stack: u64,
    samples: u64,
}

impl Sink for Tally {
    fn batch(&mut self, _: &Catalog, records: &[Record]) -> Result<()> {
        for record in records {
            match record {
                Record::Dispatch(dispatch) => {
                    self.unfinished += u64::from(dispatch.unfinished);
                    self.without_stack += u64::from(dispatch.stack.is_none());
                    self.untimed += u64::from(dispatch.span.is_none());
                }
                Record::Statistic(_) => self.statistics += 1,
                Record::Sample(_) => self.samples += 1,
                _ => self.not_dispatches += 1,
            }
            let span = record.span().unwrap_or_default();
            self.backwards += u64::from(span.end_ns < span.start_ns);
        }
        Ok(())
    }

    fn end_process(&mut self, catalog: &Catalog, _: &Outcome) -> Result<()> {
        self.is_simulated |= catalog.is_simulated();
        Ok(())
    }
}

impl Tally {
    pub(crate) fn explain(&self, format: Format, context: &Context) {
        let note = |count: u64, what: &str| {
            if count > 0 {
                context.note(format!("{what}: {count}"));
            }
        };
        note(
            self.statistics,
            "rows of statistics, which are no records, are left out",
        );
        note(self.samples, "PC samples are left out");
        match format {
            Format::Csv | Format::Rocpd if self.unfinished > 0 => context.note(format!(
                "{} dispatches never ended, and are left out; `hsaprof stats` names them",
                self.unfinished
            )),
            Format::Csv | Format::Rocpd | Format::Parquet | Format::Statistics => {}
            Format::Perfetto | Format::ChromeJson => {
                note(
                    self.untimed,
                    "dispatches that have no times, or never finished, are not in the timeline",
                );
                note(
                    self.backwards,
                    "records that end before they start take no time in the timeline",
                );
            }
            Format::Folded | Format::Pprof => note(
                self.without_stack,
                "kernels without a stack, which `hsaprof run --stacks` records, stand under their ranges or alone",
            ),
            Format::Lines => note(
                self.not_dispatches,
                "lines hold only kernels, so other records are left out",
            ),
        }
    }
}
