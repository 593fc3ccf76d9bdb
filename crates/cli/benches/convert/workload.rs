//! The inputs of each converter, and the arguments that both its implementations take.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Workload {
    Pivot,
    Rocpd,
    RocpdCounters,
    Tblextr,
    /// With eight counters, and every kind of trace
    TblextrAll,
}

pub struct Generators<'a> {
    pub python: &'a Path,
    pub directory: &'a Path,
}

/// The last group of the guid in the generators' empty database.
const GUID_END: &[u8] = b"0123456789ab";

impl Workload {
    pub const ALL: [Self; 5] = [
        Self::Pivot,
        Self::Rocpd,
        Self::RocpdCounters,
        Self::Tblextr,
        Self::TblextrAll,
    ];

    pub fn name(self) -> String {
        let value = self.to_possible_value().expect("no workload is hidden");
        value.get_name().into()
    }

    pub fn subcommand(self) -> &'static [&'static str] {
        match self {
            Self::Pivot => &["pivot"],
            Self::Rocpd | Self::RocpdCounters => &["convert", "-f", "csv"],
            Self::Tblextr | Self::TblextrAll => &["tblextr"],
        }
    }

    pub fn arguments(self, inputs: &[PathBuf], output: &Path) -> Vec<OsString> {
        let inputs = inputs.iter().map(|input| match self {
            Self::Pivot => input.into(),
            Self::Rocpd | Self::RocpdCounters => input.join("results.db").into(),
            Self::Tblextr | Self::TblextrAll => input.join("results.txt").into(),
        });
        let start = match self {
            Self::Pivot => vec!["-o".into(), output.join("out.csv").into(), "-i".into()],
            Self::Rocpd | Self::RocpdCounters => vec!["-d".into(), output.into(), "-i".into()],
            Self::Tblextr | Self::TblextrAll => vec![output.join("results.db").into()],
        };
        start.into_iter().chain(inputs).collect()
    }

    /// A directory for each input. Those that `store` has already are used again.
    pub fn generate(
        self,
        generators: &Generators,
        store: &Path,
        dispatches: u64,
        inputs: u64,
    ) -> Result<Vec<PathBuf>> {
        let each = dispatches / inputs;
        fs::create_dir_all(store)?;
        let generate = |number| {
            let directory = store.join(format!("{}-{each}-{number}", self.name()));
            if !directory.exists() {
                let unfinished = tempfile::tempdir_in(store)?;
                self.generate_one(generators, unfinished.path(), each, number)?;
                fs::rename(unfinished.keep(), &directory)?;
            }
            Ok(directory)
        };
        (0..inputs).map(generate).collect()
    }

    fn generate_one(
        self,
        generators: &Generators,
        directory: &Path,
        dispatches: u64,
        number: u64,
    ) -> Result<()> {
        let script = |name| generators.directory.join(name);
        let (dispatches, pid) = (dispatches.to_string(), (4100 + 100 * number).to_string());
        let mut command = Command::new(generators.python);
        match self {
            Self::Pivot => (command.arg(script("gen_counters.py")).arg(directory)).args([
                &dispatches,
                "--counters",
                "8",
                "--pid",
                &pid,
            ]),
            Self::Rocpd | Self::RocpdCounters => {
                let template = directory.join("empty");
                with_own_guid(&script("rocpd_empty.db"), &template, number)?;
                let counters = if self == Self::Rocpd { "0" } else { "8" };
                (command.args([
                    script("gen_rocpd.py"),
                    template,
                    directory.join("results.db"),
                ]))
                .args([&dispatches, "--counters", counters, "--pid", &pid])
            }
            Self::Tblextr | Self::TblextrAll => {
                command.arg(script("gen_v1_trace.py")).arg(directory);
                if self == Self::TblextrAll {
                    command.args(["--counters", "8", "--parts", "results,hip,hsa,roctx"]);
                }
                command.args([&dispatches, "--dialect", "6.2"])
            }
        };
        command.args(["--rng", &(number + 1).to_string()]);
        let status = command
            .status()
            .with_context(|| format!("cannot run {command:?}"))?;
        ensure!(status.success(), "{command:?}: {status}");
        Ok(())
    }
}

/// Copies the empty database. Two databases with one guid would count as one.
fn with_own_guid(from: &Path, to: &Path, number: u64) -> Result<()> {
    let mut bytes = fs::read(from).with_context(|| format!("cannot read {}", from.display()))?;
    let own = format!("{number:012x}");
    for at in 0..bytes.len() {
        if bytes[at..].starts_with(GUID_END) {
            bytes[at..at + own.len()].copy_from_slice(own.as_bytes());
        }
    }
    Ok(fs::write(to, bytes)?)
}
