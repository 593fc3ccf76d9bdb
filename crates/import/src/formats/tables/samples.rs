//! PC samples, of host traps or stochastic. A row names only the id of its dispatch, so the run's
//! kernel trace or counters have to be read first.

use hsaprof_model::{Result, Sample};

use super::run::RunTables;
use crate::csv::Table;
use crate::formats::rocprofiler_sdk::wave_state;

pub(super) fn read(mut table: Table, run: &mut RunTables) -> Result<()> {
    let (time, instruction) = (
        table.require("Sample_Timestamp")?,
        table.require("Instruction")?,
    );
    let [dispatch, line, issued, reason] = [
        "Dispatch_Id",
        "Instruction_Comment",
        "Wave_Issued_Instruction",
        "Stall_Reason",
    ]
    .map(|name| table.header().find(name));
    table.free_text(instruction);
    let part = run.find("", 0, 0, table.path());
    table.for_each(&run.context.clone(), |row| {
        let text =
            |column: Option<usize>| column.map(|column| row.text(column)).unwrap_or_default();
        let has_issued = row.optional_integer(issued)? == Some(1);
        let id = row.integer_or_zero(dispatch)?;
        let kernels = run.kernels_of_dispatches.as_ref();
        let kernel = kernels.and_then(|kernels| kernels.get(&(part, id)).copied());
        let out = &mut run.part(part).out;
        let strings = &mut out.catalog.strings;
        let sample = Sample {
            time_ns: row.unless_rounded(Some(time))?.unwrap_or(0),
            kernel,
            instruction: strings.intern(row.text(instruction).trim()),
            line: strings.intern(text(line).trim()),
            state: strings.intern(&wave_state(has_issued, &text(reason))),
        };
        out.push(sample)
    })
}
