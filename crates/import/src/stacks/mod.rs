//! Gives frames their names and their owners, outside the profiled process.

mod elf;
mod fortran;
mod installed;
mod operators;
pub(crate) mod owners;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use hsaprof_capture::stacks::{Stacks, Symbol, SymbolSearch};
use hsaprof_capture::{Encoder, Record, State};
use hsaprof_model::{Error, InFile, Result};
pub(crate) use operators::{backward_node_of, operator_of};

/// Appends the symbols of its native frames to the capture of a process that has ended, so that it
/// can be read without the program's files. A capture that would outgrow its limit is left alone.
pub fn keep_symbols(path: &Path) -> Result<()> {
    let capture = hsaprof_capture::read(path, |_, _| {})
        .map_err(|error| Error::Request(error.to_string()))?;
    let stacks = &capture.catalog.stacks;
    let has_ended = matches!(capture.state, State::Closed | State::Recovered);
    if !has_ended || stacks.search.is_some() || stacks.frames.is_empty() {
        return Ok(());
    }
    let mut encoder = Encoder::default();
    look_up(stacks)
        .iter()
        .for_each(|record| encoder.record(record));
    let (chunks, max_size) = (encoder.finish(), capture.catalog.process.max_size);
    let mut file = File::options().append(true).open(path).in_file(path)?;
    let length = file.metadata().in_file(path)?.len();
    if max_size != 0 && length + chunks.len() as u64 > max_size {
        return Ok(());
    }
    // Part of a chunk would look like damage.
    file.write_all(chunks)
        .inspect_err(|_| _ = file.set_len(length))
        .in_file(path)
}

/// What this machine's files say about the frames.
pub(crate) fn look_up(stacks: &Stacks) -> Vec<Record> {
    let mut by_module = BTreeMap::<u32, Vec<_>>::new();
    for frame in stacks.frames.values() {
        by_module.entry(frame.module_id).or_default().push(frame);
    }
    let sources = stacks
        .frames
        .values()
        .filter_map(|frame| Some(frame.location.as_ref()?.file.clone()));
    let modules = stacks
        .modules
        .values()
        .map(|module| String::from_utf8_lossy(&module.path).into());
    let mut search = SymbolSearch {
        installed: installed::directories(sources.chain(modules).collect()),
        ..SymbolSearch::default()
    };
    let mut records = Vec::new();
    for (id, frames) in by_module {
        let Some(module) = stacks.modules.get(&id) else {
            continue;
        };
        let addresses: Vec<_> = frames.iter().map(|frame| frame.address).collect();
        let is_users =
            owners::of_module(&String::from_utf8_lossy(&module.path), &search.installed).is_none();
        let (locations, fault) = elf::locate(module, &addresses, is_users);
        let found = frames
            .iter()
            .zip(locations)
            .filter(|(_, locations)| !locations.is_empty());
        records.extend(found.map(|(frame, locations)| {
            Record::from(Symbol {
                frame_id: frame.id,
                locations,
            })
        }));
        search.faults.extend(fault.map(|fault| (id, fault.into())));
    }
    records.push(search.into());
    records
}
