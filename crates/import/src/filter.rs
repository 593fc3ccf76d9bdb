//! Cuts a trace down to some kernels, or to some steps of each process.

use hsaprof_model::{Catalog, Needs, Outcome, Record, Result, Sink, Span, Subject};
use regex_lite::Regex;
use rustc_hash::FxHashMap;

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Keeps the kernels whose display names have a match, and all that is not a kernel.
    pub kernels: Option<Regex>,
    /// By the guid of each process. Of a process that is not among them, nothing is kept.
    pub stretches: Option<FxHashMap<String, Stretch>>,
}

/// The same part of a program on both sides. The host can be far ahead of the GPU.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stretch {
    pub host: Span,
    pub gpu: Span,
}

impl Filter {
    pub(crate) fn is_set(&self) -> bool {
        self.kernels.is_some() || self.stretches.is_some()
    }
}

impl Stretch {
    /// What the host starts goes by that moment, and what only the GPU tells of by its end.
    fn holds(&self, record: &Record) -> bool {
        let on_host = |ns| (self.host.start_ns..self.host.end_ns).contains(&ns);
        let on_gpu = |span: Span| self.gpu.start_ns < span.end_ns && span.end_ns <= self.gpu.end_ns;
        match record {
            Record::Dispatch(dispatch) if dispatch.submit_ns > 0 => on_host(dispatch.submit_ns),
            Record::Dispatch(_) | Record::MemoryCopy(_) => record.span().is_some_and(on_gpu),
            Record::Pause(_) => true,
            _ => record.span().is_some_and(|span| on_host(span.start_ns)),
        }
    }
}

/// Passes on what the filter keeps of one process.
pub(crate) struct Filtered<'a> {
    filter: &'a Filter,
    sink: &'a mut dyn Sink,
    stretch: Option<Stretch>,
    /// For each kernel of the catalog, once it has been asked about.
    matches: Vec<Option<bool>>,
}

impl<'a> Filtered<'a> {
    pub(crate) fn new(filter: &'a Filter, sink: &'a mut dyn Sink) -> Self {
        Self {
            filter,
            sink,
            stretch: None,
            matches: Vec::new(),
        }
    }
}

impl Sink for Filtered<'_> {
    fn needs(&self) -> Needs {
        self.sink.needs()
    }

    fn begin_process(&mut self, catalog: &Catalog) -> Result<()> {
        let stretches = self.filter.stretches.as_ref();
        self.stretch =
            stretches.map(|all| all.get(&catalog.process.guid).copied().unwrap_or_default());
        self.sink.begin_process(catalog)
    }

    fn batch(&mut self, catalog: &Catalog, records: &[Record]) -> Result<()> {
        if !self.filter.is_set() {
            return self.sink.batch(catalog, records);
        }
        self.matches.resize(catalog.kernels.len(), None);
        let is_left_out = |record: &Record| {
            let kernel = match record {
                Record::Dispatch(dispatch) => Some(dispatch.kernel as usize),
                Record::Sample(sample) => sample.kernel.map(|kernel| kernel as usize),
                Record::Statistic(statistic) => match statistic.subject {
                    Subject::Kernel(kernel) => Some(kernel as usize),
                    _ => None,
                },
                _ => None,
            };
            let matches = kernel
                .zip(self.filter.kernels.as_ref())
                .is_none_or(|(kernel, regex)| {
                    let name = catalog.kernels[kernel].display_name;
                    *self.matches[kernel]
                        .get_or_insert_with(|| regex.is_match(&catalog.strings[name]))
                });
            !matches || self.stretch.is_some_and(|stretch| !stretch.holds(record))
        };
        let mut kept = records.split(is_left_out).filter(|kept| !kept.is_empty());
        kept.try_for_each(|kept| self.sink.batch(catalog, kept))
    }

    fn end_process(&mut self, catalog: &Catalog, outcome: &Outcome) -> Result<()> {
        let mut outcome = outcome.clone();
        outcome.aged_out.retain(|aged| {
            let name = &catalog.strings[catalog.kernels[aged.kernel as usize].display_name];
            let regex = self.filter.kernels.as_ref();
            self.stretch.is_none() && regex.is_none_or(|regex| regex.is_match(name))
        });
        self.sink.end_process(catalog, &outcome)
    }
}
