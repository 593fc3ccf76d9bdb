//! One row per dispatch and one column per counter, joined over the passes of a run.

mod join;
mod passes;
mod print;

use std::path::Path;

use hsaprof_export::output::{self, Output};
use hsaprof_trace::{Context, Error, Result, read};

#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Write `2` for `Agent 2` or `GPU 2`.
    pub strip_agent_prefix: bool,
    /// End each row with the id of its process in the first pass that has it.
    pub process_column: bool,
}

/// What was written.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// Those with counters, in all passes together.
    pub processes: usize,
    pub passes: usize,
    pub rows: usize,
    pub counters: usize,
}

/// Writes the counters of `inputs`, which may be in any format, to the CSV file `output`.
pub fn pivot(
    inputs: &[impl AsRef<Path>],
    output: &Path,
    options: Options,
    context: &Context,
) -> Result<Summary> {
    let trace = read::read(inputs, context)?;
    let passes = passes::sort(&trace.processes, inputs);
    if let ([], [other, ..]) = (&passes.members[..], &trace.processes[..]) {
        let cause = "holds no counters, and nor does any other input";
        return Err(Error::file(&other.source, cause));
    }
    let table = join::join(&passes);
    let mut file = Output::create(output, context)?;
    print::print(&table, options, &mut file, context)?;
    output::commit(vec![file])?;
    Ok(Summary {
        processes: passes.members.len(),
        passes: passes.count,
        rows: table.rows.len(),
        counters: passes.counters.len(),
    })
}
