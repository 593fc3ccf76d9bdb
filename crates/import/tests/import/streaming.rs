//! Files that are too large to be seen whole when they are opened.

use std::fs;

use hsaprof_export::Format;
use hsaprof_import::{Inputs, Runs};
use hsaprof_model::{Catalog, Context, Error, Needs, Record, Recording, Result, Sink, Span};

use crate::loaded::*;
use crate::sample::{process, save};

const KERNELS: usize = 5000;

fn large(pid: u32) -> Recording {
    let mut process = process(pid, 1_000_000 * u64::from(pid), &["f"; KERNELS]);
    process.push(Record::Pause(Span::new(5, 9)));
    process
}

fn without_counters(mut process: Recording) -> Recording {
    for record in &mut process.records {
        if let Record::Dispatch(dispatch) = record {
            dispatch.counters.clear();
        }
    }
    process
}

#[test]
fn each_process_gets_its_own_records_and_its_pause() {
    for (format, processes) in [
        (Format::Csv, vec![without_counters(large(7))]),
        (Format::Csv, vec![large(7), large(8)]),
        (Format::Rocpd, vec![large(7)]),
    ] {
        let directory = tempfile::tempdir().unwrap();
        save(&processes, format, directory.path());
        let (trace, warnings) = load(&[&directory]);
        assert_eq!((trace.len(), &*warnings), (processes.len(), ""));
        for (after, before) in trace.iter().zip(&processes) {
            assert_eq!(after.catalog.process.pid, before.catalog.process.pid);
            assert_eq!(
                (after.kernels().len(), after.regions().len()),
                (KERNELS, KERNELS + 1)
            );
            assert!(after.values() == before.values());
            assert!(after.records.contains(&Record::Pause(Span::new(5, 9))));
        }
    }
}

#[test]
fn files_that_were_joined_end_to_end_are_still_two_processes() {
    let table = |pid: u32| {
        let rows =
            (0..3 * KERNELS).map(|n| format!("HIP_RUNTIME_API,hipFree,{pid},{pid},{n},{n}\n"));
        "Domain,Function,Process_Id,Thread_Id,Start_Timestamp,End_Timestamp\n".to_owned()
            + &rows.collect::<String>()
    };
    let (trace, _) = load(&[directory_with(&[("calls.csv", table(7) + &table(8))])]);
    let calls: Vec<_> = trace
        .iter()
        .map(|process| process.regions().len())
        .collect();
    assert_eq!(calls, [3 * KERNELS; 2]);
}

struct Failing {
    batches: u32,
}

impl Sink for Failing {
    fn needs(&self) -> Needs {
        Needs::LEAST
    }

    fn batch(&mut self, _: &Catalog, _: &[Record]) -> Result<()> {
        self.batches += 1;
        Err(Error::Request("the sink failed".into()))
    }
}

#[test]
fn the_failure_of_a_sink_ends_the_reading_and_is_reported_as_it_is() {
    for (format, process) in [
        (Format::Csv, without_counters(large(7))),
        (Format::Rocpd, large(7)),
    ] {
        let directory = tempfile::tempdir().unwrap();
        save(&[process], format, directory.path());
        let inputs = Inputs::open(&[&directory], Runs::Newest, &Context::default()).unwrap();
        let mut sink = Failing { batches: 0 };
        let error = inputs.stream(&mut sink).unwrap_err().to_string();
        assert_eq!((&*error, sink.batches), ("the sink failed", 1));
    }
}

#[test]
fn counter_rows_may_be_sorted_by_counter() {
    let file = fs::read_to_string(fixture("rocprofv3-csv/70_counter_collection.csv")).unwrap();
    let mut lines: Vec<&str> = file.split_inclusive('\n').collect();
    lines[1..].sort_by_key(|line| !line.contains("SQ_WAVES"));
    let [sorted, plain] = [lines.concat(), file.clone()]
        .map(|file| load(&[directory_with(&[("a.csv", file)])]).0.remove(0));
    assert_eq!(
        (sorted.kernels().len(), sorted.values()),
        (2, plain.values())
    );
}
