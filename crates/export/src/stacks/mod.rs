//! The time of kernels by the stack that launched them, for flame graph tools.

mod folded;
mod pprof;

use std::io;
use std::path::PathBuf;

pub(crate) use folded::Folded;
use hsaprof_model::{
    Catalog, Context, InFile, Needs, Outcome, Record, Result, Scope, ScopeId, Sink, Text,
};
use indexmap::IndexMap;
pub(crate) use pprof::Pprof;
use rustc_hash::FxBuildHasher;

use crate::output::Output;
use crate::{Options, Writer};

/// The launches of one kernel from one stack of one process.
pub(crate) struct Sample<'a> {
    /// Outermost first.
    frames: Vec<&'a Scope>,
    kernel: &'a str,
    calls: u64,
    ns: u64,
}

pub(crate) trait StackFormat: Sized {
    const EXTENSION: &str;

    fn begin(output: Output) -> Self;
    fn add(&mut self, catalog: &Catalog, sample: &Sample) -> io::Result<()>;
    fn end(self, is_simulated: bool) -> io::Result<Output>;
}

pub(crate) struct ByStack<F> {
    path: PathBuf,
    format: F,
    is_simulated: bool,
    /// The calls and the time, by stack and kernel, in the process at hand.
    sums: IndexMap<(Option<ScopeId>, Text), (u64, u64), FxBuildHasher>,
}

impl<F: StackFormat> ByStack<F> {
    pub(crate) fn new(options: &Options, context: &Context) -> Result<Self> {
        let is_bare = options.prefix.is_empty() || options.prefix.ends_with('/');
        let stem = if is_bare { "results" } else { "" };
        let path = options
            .directory
            .join(format!("{}{stem}.{}", options.prefix, F::EXTENSION));
        Ok(Self {
            format: F::begin(Output::create(&path, context)?),
            path,
            is_simulated: false,
            sums: IndexMap::default(),
        })
    }
}

impl<F: StackFormat> Sink for ByStack<F> {
    fn needs(&self) -> Needs {
        Needs {
            calls: false,
            ..Needs::EVERYTHING
        }
    }

    fn batch(&mut self, catalog: &Catalog, records: &[Record]) -> Result<()> {
        for dispatch in records.iter().filter_map(Record::as_dispatch) {
            let Some(span) = dispatch.span else { continue };
            let key = (
                dispatch.stack.or(dispatch.scope),
                catalog.kernel(dispatch).display_name,
            );
            let (calls, ns) = self.sums.entry(key).or_default();
            (*calls, *ns) = (*calls + 1, ns.saturating_add(span.duration_ns()));
        }
        Ok(())
    }

    fn end_process(&mut self, catalog: &Catalog, _: &Outcome) -> Result<()> {
        self.is_simulated |= catalog.is_simulated();
        for ((stack, kernel), (calls, ns)) in std::mem::take(&mut self.sums) {
            let mut frames: Vec<_> = catalog.scopes.outwards(stack).collect();
            frames.reverse();
            let sample = Sample {
                frames,
                kernel: &catalog.strings[kernel],
                calls,
                ns,
            };
            self.format.add(catalog, &sample).in_file(&self.path)?;
        }
        Ok(())
    }
}

impl<F: StackFormat> Writer for ByStack<F> {
    fn finish(self: Box<Self>) -> Result<Vec<Output>> {
        Ok(vec![
            self.format.end(self.is_simulated).in_file(&self.path)?,
        ])
    }
}
