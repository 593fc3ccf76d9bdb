//! Reads any mix of files and directories into a trace. Each format is one [`Reader`].

mod builder;
mod find;
mod reader;
mod v1;

use std::path::Path;

pub(crate) use builder::Builder;
use rayon::prelude::*;
pub(crate) use reader::{Claim, Probe, Reader};

use crate::{Context, Result, Trace};

/// Richest first: of two forms of one run, the earlier is kept.
///
/// The order is: captures, rocpd, rocprofv3 JSON, rpd, rocprofv3 and rocpd CSV, v1 text,
/// v1 database, v1 CSV, v2.
const READERS: &[&Reader] = &[&v1::text::READER, &v1::database::READER, &v1::csv::READER];

/// Reads `inputs`, which are files or directories in any format.
pub fn read(inputs: &[impl AsRef<Path>], context: &Context) -> Result<Trace> {
    let groups = find::groups(inputs, context)?;
    let read = |group: &find::Group| (group.reader.read)(&group.files, context);
    let processes = groups.par_iter().map(read).collect::<Result<Vec<_>>>()?;
    let mut processes: Vec<_> = processes.into_iter().flatten().collect();
    for process in &mut processes {
        process.counter_values.sort_by_key(|value| value.dispatch);
    }
    Ok(Trace { processes })
}
