//! The commands that read and convert traces, run as a user runs them.

mod commands;
mod counters;
mod diff;
mod explain;
mod exports;
mod manual;
mod parquet;
mod passes;
mod pivot;
mod released;
mod report;
mod rocpd_csv;
mod stats;
#[path = "../../../import/tests/import/support.rs"]
mod support;
mod tblextr;
mod without_traces;

fn hsaprof() -> assert_cmd::Command {
    assert_cmd::Command::new(env!("CARGO_BIN_EXE_hsaprof"))
}

fn simulated_gpu() -> hsaprof_capture::Agent {
    hsaprof_capture::Agent {
        is_gpu: true,
        name: "gfx90a".into(),
        product_name: "Simulated GPU".into(),
        ..Default::default()
    }
}
