//! Folded stacks, and pprof as prost reads it.

use std::fs::{self, File};
use std::io::Read;

use flate2::read::GzDecoder;
use hsaprof_export::Format;
use prost::Message;
use tempfile::TempDir;

use crate::sample::{process_with_stacks, save};

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = 1)]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = 2)]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = 4)]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = 5)]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = 6)]
    strings: Vec<String>,
}

#[derive(Message)]
struct ValueType {
    #[prost(int64, tag = 1)]
    kind: i64,
    #[prost(int64, tag = 2)]
    unit: i64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint64, repeated, tag = 1)]
    location_ids: Vec<u64>,
    #[prost(int64, repeated, tag = 2)]
    values: Vec<i64>,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = 1)]
    id: u64,
    #[prost(message, repeated, tag = 4)]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = 1)]
    function_id: u64,
    #[prost(int64, tag = 2)]
    number: i64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = 1)]
    id: u64,
    #[prost(int64, tag = 2)]
    name: i64,
    #[prost(int64, tag = 4)]
    file: i64,
}

#[test]
fn folded_stacks_have_a_line_each_whatever_the_names_hold() {
    let directory = TempDir::new().unwrap();
    let files = save(&[process_with_stacks(7)], Format::Folded, directory.path());
    assert_eq!(
        fs::read_to_string(&files[0]).unwrap(),
        "main (app/train.py:3);aten::add;a 100\nmain (app/train.py:4);aten::add;b,\\nc 50\n"
    );
}

#[test]
fn pprof_has_the_samples_of_every_process() {
    let directory = TempDir::new().unwrap();
    let files = save(
        &[7, 8].map(process_with_stacks),
        Format::Pprof,
        directory.path(),
    );
    let mut bytes = Vec::new();
    let mut file = GzDecoder::new(File::open(&files[0]).unwrap());
    file.read_to_end(&mut bytes).unwrap();
    let profile = Profile::decode(&*bytes).unwrap();

    let text = |index: i64| profile.strings[index as usize].as_str();
    let types = profile.sample_types.iter();
    let types: Vec<_> = types
        .map(|value| [value.kind, value.unit].map(text))
        .collect();
    assert_eq!(text(0), "");
    assert_eq!(types, [["launches", "count"], ["gpu", "nanoseconds"]]);

    let frame = |id: &u64| {
        let location = profile.locations.iter().find(|location| location.id == *id);
        let line = &location.unwrap().lines[0];
        let mut functions = profile.functions.iter();
        let function = functions
            .find(|function| function.id == line.function_id)
            .unwrap();
        (text(function.name), text(function.file), line.number)
    };
    let samples: Vec<(Vec<_>, _)> = (profile.samples.iter())
        .map(|sample| {
            (
                sample.location_ids.iter().map(frame).collect(),
                &*sample.values,
            )
        })
        .collect();
    let stack = |kernel, line| {
        vec![
            (kernel, "", 0),
            ("aten::add", "", 0),
            ("main", "/home/app/train.py", line),
        ]
    };
    let expected = [
        (stack("a", 3), &[2, 100][..]),
        (stack("b;\nc", 4), &[1, 50]),
    ];
    assert_eq!(samples, [expected.clone(), expected].concat());
}
