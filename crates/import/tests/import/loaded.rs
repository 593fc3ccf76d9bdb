//! Reads inputs into memory, and picks out what the tests look at.

use std::fs;
use std::path::{Path, PathBuf};

use hsaprof_import::{Inputs, Runs};
use hsaprof_model::*;
use tempfile::TempDir;

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(name)
}

pub fn directory_with(files: &[(&str, impl AsRef<[u8]>)]) -> TempDir {
    let directory = TempDir::new().unwrap();
    for (name, content) in files {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    directory
}

pub fn read(paths: &[impl AsRef<Path>], context: &Context) -> Result<Vec<Recording>> {
    let (inputs, mut processes) = (Inputs::open(paths, Runs::Newest, context)?, Vec::new());
    inputs.stream(&mut (&mut processes, Warnings(context)))?;
    inputs.warn_of_several_runs(paths);
    Ok(processes)
}

/// The processes, and the warnings one to a line.
pub fn load(paths: &[impl AsRef<Path>]) -> (Vec<Recording>, String) {
    let context = Context::default();
    let processes = read(paths, &context).unwrap_or_else(|error| panic!("{error}"));
    (processes, context.take_warnings().join("\n"))
}

pub fn refusal(input: &Path) -> String {
    read(&[input], &Context::default()).unwrap_err().to_string()
}

pub fn kernel_names(processes: &[Recording]) -> Vec<&str> {
    let of_processes = processes
        .iter()
        .map(|process| process.dispatches().map(|dispatch| process.spelt(dispatch)));
    of_processes.flatten().collect()
}

/// How many, and their time together.
pub fn total(spans: impl Iterator<Item = Span>) -> (u64, u64) {
    spans.fold((0, 0), |(count, time), span| {
        (count + 1, time + span.duration_ns())
    })
}

macro_rules! picks {
    ($($method:ident: $kind:ident,)+) => {
        pub trait Kinds {
            $(fn $method(&self) -> Vec<&$kind>;)+
        }

        impl Kinds for Recording {
            $(fn $method(&self) -> Vec<&$kind> {
                let records = self.records.iter();
                records.filter_map(|record| if let Record::$kind(inner) = record { Some(inner) } else { None }).collect()
            })+
        }
    };
}

picks! {
    kernels: Dispatch,
    regions: Region,
    copies: MemoryCopy,
    allocations: Allocation,
    gauges: Gauge,
}

pub trait Details {
    /// The kernel's name as the input has it.
    fn spelt(&self, dispatch: &Dispatch) -> &str;
    fn counters(&self, dispatch: &Dispatch) -> Vec<(&str, f64)>;
    fn values(&self) -> Vec<f64>;
}

impl Details for Recording {
    fn spelt(&self, dispatch: &Dispatch) -> &str {
        &self.catalog.strings[self.catalog.kernel(dispatch).name]
    }

    fn counters(&self, dispatch: &Dispatch) -> Vec<(&str, f64)> {
        let name = |value: &CounterValue| &*self.catalog.counters[value.counter as usize].name;
        dispatch
            .counters
            .iter()
            .map(|value| (name(value), value.value))
            .collect()
    }

    fn values(&self) -> Vec<f64> {
        let values = self.dispatches().flat_map(|dispatch| &dispatch.counters);
        values.map(|value| value.value).collect()
    }
}
