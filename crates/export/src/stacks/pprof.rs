//! pprof's `Profile` message, compressed with gzip. Its repeated fields may come in any order, so
//! each sample is written at once, after the strings, functions and locations that are new.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use hsaprof_model::{Catalog, Strings};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{Sample, StackFormat};
use crate::output::Output;
use crate::protobuf::Fields;

// The numbers of the fields of pprof's messages, which are its contract.
mod profile {
    pub const SAMPLE_TYPE: u64 = 1;
    pub const SAMPLE: u64 = 2;
    pub const LOCATION: u64 = 4;
    pub const FUNCTION: u64 = 5;
    pub const STRING: u64 = 6;
    pub const COMMENT: u64 = 13;
}
mod value_type {
    pub const TYPE: u64 = 1;
    pub const UNIT: u64 = 2;
}
mod sample {
    pub const LOCATION_IDS: u64 = 1;
    pub const VALUES: u64 = 2;
}
mod location {
    pub const ID: u64 = 1;
    pub const LINE: u64 = 4;
    // Inside `LINE`.
    pub const FUNCTION_ID: u64 = 1;
    pub const LINE_NUMBER: u64 = 2;
}
mod function {
    pub const ID: u64 = 1;
    pub const NAME: u64 = 2;
    pub const FILE: u64 = 4;
}

pub(crate) struct Pprof {
    output: GzEncoder<Output>,
    unwritten: Fields,
    strings: Strings,
    /// The id of each is its index plus 1. A name and a file; a function and a line.
    functions: IndexSet<(u64, u64), FxBuildHasher>,
    locations: IndexSet<(u64, u32), FxBuildHasher>,
}

impl Pprof {
    fn string(&mut self, text: &str) -> u64 {
        let known = self.strings.iter().len();
        let index = self.strings.intern(text).index();
        if index == known {
            self.unwritten.text(profile::STRING, text);
        }
        index as u64
    }

    fn location(&mut self, name: &str, file: &str, line: u32) -> u64 {
        let (name, file) = (self.string(name), self.string(file));
        let (index, is_new) = self.functions.insert_full((name, file));
        let function_id = index as u64 + 1;
        if is_new {
            self.unwritten.message(profile::FUNCTION, |fields| {
                fields
                    .number(function::ID, function_id)
                    .number(function::NAME, name)
                    .number(function::FILE, file);
            });
        }
        let (index, is_new) = self.locations.insert_full((function_id, line));
        let id = index as u64 + 1;
        if is_new {
            self.unwritten.message(profile::LOCATION, |fields| {
                fields
                    .number(location::ID, id)
                    .message(location::LINE, |fields| {
                        fields
                            .number(location::FUNCTION_ID, function_id)
                            .number(location::LINE_NUMBER, line);
                    });
            });
        }
        id
    }

    fn write(&mut self) -> io::Result<()> {
        self.output
            .write_all(&std::mem::take(&mut self.unwritten).0)
    }
}

impl StackFormat for Pprof {
    const EXTENSION: &str = "pprof";

    fn begin(output: Output) -> Self {
        let mut pprof = Self {
            output: GzEncoder::new(output, Compression::fast()),
            unwritten: Fields::default(),
            strings: Strings::default(),
            functions: IndexSet::default(),
            locations: IndexSet::default(),
        };
        pprof.unwritten.text(profile::STRING, "");
        // Viewers show the last.
        for names in [["launches", "count"], ["gpu", "nanoseconds"]] {
            let [kind, unit] = names.map(|name| pprof.string(name));
            pprof.unwritten.message(profile::SAMPLE_TYPE, |fields| {
                fields
                    .number(value_type::TYPE, kind)
                    .number(value_type::UNIT, unit);
            });
        }
        pprof
    }

    fn add(&mut self, catalog: &Catalog, sample: &Sample) -> io::Result<()> {
        let mut ids = vec![self.location(sample.kernel, "", 0)];
        for frame in sample.frames.iter().rev() {
            ids.push(self.location(
                &catalog.strings[frame.name],
                &catalog.strings[frame.file],
                frame.line,
            ));
        }
        self.unwritten.message(profile::SAMPLE, |fields| {
            for (field, numbers) in [
                (sample::LOCATION_IDS, &ids[..]),
                (sample::VALUES, &[sample.calls, sample.ns]),
            ] {
                fields.message(field, |packed| {
                    numbers.iter().for_each(|&number| packed.varint(number))
                });
            }
        });
        self.write()
    }

    fn end(mut self, is_simulated: bool) -> io::Result<Output> {
        if is_simulated {
            let comment =
                self.string("simulated: these times come from a model, not from hardware");
            self.unwritten.number(profile::COMMENT, comment);
        }
        self.write()?;
        self.output.finish()
    }
}
