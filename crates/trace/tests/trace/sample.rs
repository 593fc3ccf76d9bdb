//! A small process with every kind of record, and ways to write it out and read it back.

use std::path::{Path, PathBuf};

use hsaprof_export::{Format, Options, write};
use hsaprof_trace::*;

/// The model's types cannot be written as literals outside their crate.
macro_rules! record {
    ($type:ty { $($field:ident: $value:expr),* $(,)? }) => {{
        let mut record = <$type>::default();
        $(record.$field = $value;)*
        record
    }};
}

/// A call, a dispatch and a counter value for each of `kernels`, 100 ns apart from `start_ns`.
pub fn process(pid: u32, start_ns: u64, kernels: &[&str]) -> Process {
    let mut process = record!(Process {
        guid: format!("00000000-0000-7000-8000-{pid:012}"),
        hostname: "node".into(),
        pid: pid,
        agents: vec![record!(Agent {
            name: "gfx90a".into()
        })],
        counters: vec![record!(Counter {
            name: "SQ_WAVES".into()
        })],
    });
    let mut text = |text: &str| process.strings.intern(text);
    let (api, launch) = (text("HIP_RUNTIME_API"), text("hipLaunchKernel"));
    let (marker, mark, message) = (text("MARKER_CORE_API"), text("roctxMarkA"), text("begin"));
    let (arguments, upload, clock) = (
        text("a=1"),
        text("MEMORY_COPY_HOST_TO_DEVICE"),
        text("sclk"),
    );
    let names = Vec::from_iter(kernels.iter().map(|name| text(name)));
    let at = |offset: u64, length| Span::new(start_ns + offset, start_ns + offset + length);
    for (index, name) in (0u32..).zip(names) {
        let (id, offset) = (u64::from(index) + 1, u64::from(index) * 100);
        process.kernels.push(record!(Kernel {
            id: id,
            name: name,
            sgprs: Some(16)
        }));
        process.dispatches.push(record!(Dispatch {
            id: id,
            kernel: index,
            agent: Some(0),
            stream_id: Some(1),
            thread_id: pid,
            correlation_id: id,
            span: Some(at(offset + 20, 50)),
            grid_size: [64, 2, 1],
            workgroup_size: [64, 1, 1],
        }));
        process.regions.push(record!(Region {
            category: api,
            name: launch,
            arguments: arguments,
            thread_id: pid,
            correlation_id: id,
            span: at(offset, 10),
        }));
        (process.counter_values).push(record!(CounterValue {
            dispatch: index,
            value: 0.5 + id as f64
        }));
    }
    process.regions.push(record!(Region {
        category: marker,
        name: mark,
        message: message,
        thread_id: pid,
        span: at(15, 0),
    }));
    process.copies.push(record!(MemoryCopy {
        name: upload,
        destination_agent: Some(0),
        source_address: u64::MAX,
        bytes: Some(8),
        span: at(1, 2),
    }));
    process.allocations.push(record!(Allocation {
        level: AllocationLevel::Scratch,
        flags: Some(2),
        span: at(4, 2),
    }));
    process.gauges.push(record!(Gauge {
        name: clock,
        time_ns: start_ns + 7,
        value: 1700.0
    }));
    process
}

pub fn trace(processes: impl IntoIterator<Item = Process>) -> Trace {
    record!(Trace {
        processes: processes.into_iter().collect()
    })
}

pub fn save(trace: &Trace, format: Format, directory: &Path) -> Vec<PathBuf> {
    let options = record!(Options {
        directory: directory.into(),
        prefix: "t".into()
    });
    write(trace, &[format], &options, &Context::default()).unwrap()
}

/// The trace, and its warnings one to a line.
pub fn load(inputs: &[impl AsRef<Path>]) -> (Trace, String) {
    let context = Context::default();
    let found = read::Inputs::open(inputs, read::Runs::Newest, &context).unwrap();
    found.warn_of_several_runs(inputs, &context);
    let trace = found.into_trace(&context).unwrap();
    (trace, context.take_warnings().join("\n"))
}

pub fn refusal(input: &Path) -> String {
    read::read(&[input], &Context::default())
        .unwrap_err()
        .to_string()
}

pub fn kernel_names(trace: &Trace) -> Vec<&str> {
    (trace.processes.iter())
        .flat_map(|process| process.dispatches.iter().map(|it| process.kernel_name(it)))
        .collect()
}
