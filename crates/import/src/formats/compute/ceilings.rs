//! `roofline.csv`, which has the rates that rocprof-compute measured, in a row for each GPU.

use hsaprof_model::{Context, Result};
use serde_json::{Map, Value};

use crate::csv::{Header, Table};
use crate::source::Source;

/// Our name for each column, whose unit is 10⁹ bytes or operations a second.
const COLUMNS: [(&str, &str); 11] = [
    ("memory", "HBMBw"),
    ("valu_f16", "FP16Flops"),
    ("valu_f32", "FP32Flops"),
    ("valu_f64", "FP64Flops"),
    ("mfma_f64", "MFMAF64Flops"),
    ("mfma_f32", "MFMAF32Flops"),
    ("mfma_f16", "MFMAF16Flops"),
    ("mfma_bf16", "MFMABF16Flops"),
    ("mfma_i8", "MFMAI8Ops"),
    ("mfma_f8", "MFMAF8Flops"),
    ("mfma_f6f4", "MFMAF6F4Flops"),
];

/// For each second, on the first GPU: the rows do not number GPUs as the counters do.
pub(super) fn beside(file: &Source, context: &Context) -> Option<Value> {
    let ceilings = read(&file.sibling("roofline.csv")?, context);
    let warn = |error: &_| context.note(format!("the roofline has only published peaks: {error}"));
    Some(ceilings.inspect_err(warn).ok()??.into())
}

fn read(source: &Source, context: &Context) -> Result<Option<Map<String, Value>>> {
    let table = Table::open(source.path(), source.open()?, |header: &Header| {
        header.has("HBMBw")
    })?;
    let columns = COLUMNS.map(|(key, name)| (key, table.header().find(name)));
    let mut first = None;
    table.for_each(context, |row| {
        // 0 stands for a type that the GPU lacks.
        let ceiling = |(key, column): (&str, Option<usize>)| {
            let rate = row
                .real(column?)
                .ok()
                .filter(|rate| rate.is_normal() && *rate > 0.0)?;
            Some((key.into(), (rate * 1e9).into()))
        };
        first.get_or_insert_with(|| columns.into_iter().filter_map(ceiling).collect());
        Ok(())
    })?;
    Ok(first)
}
