//! A small process with every kind of record, and ways to write it out and read it back.

use std::path::{Path, PathBuf};

use hsaprof_export::{Export, Format, Options};
use hsaprof_import::{Inputs, Runs};
use hsaprof_model::*;

/// A call, a dispatch and a counter value for each of `kernels`, 100 ns apart from `start_ns`.
pub fn process(pid: u32, start_ns: u64, kernels: &[&str]) -> Recording {
    let mut catalog = Catalog::new(Process {
        guid: format!("00000000-0000-7000-8000-{pid:012}"),
        hostname: "node".into(),
        pid,
        ..Process::default()
    });
    let gpu = Some(catalog.agent_with_node(2));
    let waves = catalog.counter_named("SQ_WAVES");
    let at = |offset: u64, length| Span::new(start_ns + offset, start_ns + offset + length);
    let mut records: Vec<Record> = Vec::new();
    for (id, name) in (1..).zip(kernels) {
        let kernel = Kernel {
            id,
            name: catalog.strings.intern(name),
            sgprs: Some(16),
            ..Kernel::default()
        };
        let dispatch = Dispatch {
            id,
            kernel: catalog.add_kernel(kernel),
            agent: gpu,
            thread_id: pid,
            correlation_id: id,
            span: Some(at(id * 100 - 80, 50)),
            grid_size: [64, 2, 1],
            workgroup_size: [64, 1, 1],
            counters: vec![CounterValue::new(waves, 0.5 + id as f64)],
            ..Dispatch::default()
        };
        let call = Region {
            category: catalog.strings.intern("HIP_RUNTIME_API"),
            name: catalog.strings.intern("hipLaunchKernel"),
            arguments: "a=1".into(),
            thread_id: pid,
            correlation_id: id,
            span: at(id * 100 - 100, 10),
            ..Region::default()
        };
        records.extend([dispatch.into(), call.into()]);
    }
    let mark = Region {
        kind: RegionKind::Marker,
        category: catalog.strings.intern("MARKER_CORE_API"),
        name: catalog.strings.intern("roctxMarkA"),
        message: "begin".into(),
        thread_id: pid,
        span: at(15, 0),
        ..Region::default()
    };
    let copy = MemoryCopy {
        name: catalog.strings.intern("MEMORY_COPY_HOST_TO_DEVICE"),
        destination_agent: gpu,
        source_address: u64::MAX,
        bytes: Some(8),
        span: at(1, 2),
        ..MemoryCopy::default()
    };
    let scratch = Allocation {
        level: AllocationLevel::Scratch,
        flags: Some(2),
        span: at(4, 2),
        ..Allocation::default()
    };
    let clock = Gauge {
        name: catalog.strings.intern("sclk"),
        time_ns: start_ns + 7,
        value: 1700.0,
    };
    records.extend([mark.into(), copy.into(), scratch.into(), clock.into()]);
    Recording {
        catalog,
        records,
        outcome: Outcome::default(),
    }
}

/// Kernel `a` is on no known stream. `b` and `c` are one launch of graph 5 on stream 3, by one call.
pub fn process_with_graph(pid: u32) -> Recording {
    let mut process = process(pid, 1000, &["a", "b", "c"]);
    process
        .records
        .retain(|record| !matches!(record, Record::Region(call) if call.correlation_id == 3));
    for record in &mut process.records {
        match record {
            Record::Dispatch(dispatch) if dispatch.id > 1 => {
                (dispatch.stream_id, dispatch.correlation_id) = (Some(3), 2);
                (dispatch.graph_id, dispatch.graph_node) = (Some(5), Some(dispatch.id - 1));
            }
            Record::Region(call) if call.correlation_id == 2 => {
                call.name = process.catalog.strings.intern("hipGraphLaunch");
                (call.result, call.stream_id, call.graph_id) = (Some(-1), Some(3), Some(5));
            }
            Record::MemoryCopy(copy) => copy.stream_id = Some(3),
            _ => {}
        }
    }
    process
}

/// An operator launches `a` twice from line 3 of a script, and an oddly named kernel from line 4.
pub fn process_with_stacks(pid: u32) -> Recording {
    let mut process = process(pid, 1000, &["a", "a", "b;\nc"]);
    let Catalog {
        strings, scopes, ..
    } = &mut process.catalog;
    for record in &mut process.records {
        let Record::Dispatch(dispatch) = record else {
            continue;
        };
        let caller = scopes.intern(Scope {
            parent: None,
            kind: ScopeKind::PythonFunction,
            name: strings.intern("main"),
            file: strings.intern("/home/app/train.py"),
            line: if dispatch.id < 3 { 3 } else { 4 },
            owner: Owner::User,
            is_backward: false,
        });
        dispatch.stack = Some(scopes.intern(Scope {
            parent: Some(caller),
            kind: ScopeKind::Operator,
            name: strings.intern("aten::add"),
            ..Scope::default()
        }));
    }
    process
}

pub fn try_save(
    processes: &[Recording],
    formats: &[Format],
    directory: &Path,
    context: &Context,
) -> Result<Vec<PathBuf>> {
    let options = Options {
        directory: directory.into(),
        prefix: "t".into(),
        ..Options::default()
    };
    let mut export = Export::new(processes.len(), context);
    for &format in formats {
        export.add(format, &options)?;
    }
    for process in processes {
        process.replay(&mut export)?;
    }
    export.finish()
}

pub fn save(processes: &[Recording], format: Format, directory: &Path) -> Vec<PathBuf> {
    try_save(processes, &[format], directory, &Context::default()).unwrap()
}

pub fn load(path: &Path, context: &Context) -> Vec<Recording> {
    let mut processes = Vec::new();
    let inputs = Inputs::open(&[path], Runs::Newest, context).unwrap();
    inputs.stream(&mut processes).unwrap();
    processes
}
