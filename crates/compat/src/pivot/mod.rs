//! One row per dispatch and one column per counter, joined over the passes of a run.
//!
//! The passes of a capture are joined as it is read. Those of other profilers are joined here, by
//! the columns that AMD's script joins them by, which also decide the order of the rows.

mod gather;
mod join;
mod passes;
mod print;

use std::path::Path;

use gather::Gathered;
use hsaprof_export::output::{self, Output};
use hsaprof_import::{Inputs, Runs};
use hsaprof_model::{Context, Error, Result, Warnings};
use join::Table;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Write `2` for `Agent 2` or `GPU 2`.
    pub strip_agent_prefix: bool,
    /// End each row with the id of its process in the first pass that has it.
    pub process_column: bool,
}

/// What was written.
#[derive(Clone, Copy, Debug)]
pub struct Summary {
    /// Those with counters, in all passes together.
    pub processes: usize,
    pub passes: usize,
    pub rows: u64,
    pub counters: usize,
}

/// Writes the counters of `paths`, which may be in any format, to the CSV file `output`.
pub fn pivot(
    paths: &[impl AsRef<Path>],
    output: &Path,
    options: Options,
    context: &Context,
) -> Result<Summary> {
    let inputs = Inputs::open_apart(paths, Runs::Newest, context)?;
    let mut gathered = Gathered::new();
    inputs.stream(&mut (&mut gathered, Warnings(context)))?;
    if let ([], Some(other)) = (&gathered.members[..], inputs.processes().next()) {
        let cause = "holds no counters, and nor does any other input";
        return Err(Error::file(&other.source, cause));
    }
    context.begin("writing", gathered.count);
    let passes = passes::sort(&gathered.members, paths);
    let table = Table {
        members: &gathered.members,
        names: &gathered.names,
        passes: &passes,
        entries: gathered.entries.finish()?,
    };
    let mut file = Output::create(output, context)?;
    let rows = print::print(&table, options, &mut file, context)?;
    output::commit(vec![file])?;
    Ok(Summary {
        processes: gathered.members.len(),
        passes: passes.count,
        rows,
        counters: passes.counters.len(),
    })
}
