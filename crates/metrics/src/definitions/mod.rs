//! Where definitions come from, and which of them a GPU gets.

mod built_in;
mod table;
mod xml;
mod yaml;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::syntax::File;
use crate::{Dictionary, Entry, Error, Gpu, Place};
pub use built_in::built_in_meaning;
use table::Table;

const DEFS: &str = "HSAPROF_DEFS";
const EXTRA_DEFS: &str = "HSAPROF_EXTRA_DEFS";
/// In place of a path: the built-in table alone.
const BUILT_IN: &str = "built-in";
/// Under a ROCm root, the best first.
const INSTALLED: [&str; 7] = [
    "share/rocprofiler-sdk/config.yaml",
    "share/rocprofiler-sdk/counter_defs.yaml",
    "lib/rocprofiler/metrics.xml",
    "rocprofiler/lib/metrics.xml",
    "config.yaml",
    "counter_defs.yaml",
    "metrics.xml",
];

#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// A file, a directory to take as the ROCm root, or `built-in`.
    pub definitions: Option<PathBuf>,
    /// Files that add to those definitions. A later one wins.
    pub extra: Vec<PathBuf>,
    pub rocm_root: Option<PathBuf>,
}

impl Sources {
    pub fn from_environment(rocm_root: Option<PathBuf>) -> Self {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let definitions = variable(DEFS).or_else(|| variable("ROCP_METRICS"));
        Self {
            definitions: definitions.map(PathBuf::from),
            extra: env::split_paths(&variable(EXTRA_DEFS).unwrap_or_default())
                .filter(|path| !path.as_os_str().is_empty())
                .collect(),
            rocm_root,
        }
    }
}

/// The counters and metrics of every architecture.
#[derive(Clone)]
pub struct Definitions(Arc<Tables>);

struct Tables {
    /// What [`Sources::definitions`] came to.
    choice: PathBuf,
    main: Option<(PathBuf, Table)>,
    /// It supplies what an installed file lacks. A file that the user named stands alone.
    built_in: Option<Table>,
    extra: Vec<(PathBuf, Table)>,
}

/// ROCm 7.14 and later may be one level down, in a directory such as `core-10.0`. The newest counts.
fn installed(root: &Path) -> Option<PathBuf> {
    let find = |root: &Path| {
        INSTALLED
            .iter()
            .map(|name| root.join(name))
            .find(|file| file.is_file())
    };
    let versioned = |entry: std::fs::DirEntry| {
        let name = entry.file_name();
        let numbers = name.to_str()?.strip_prefix("core-")?.split('.');
        let version: Vec<u32> = numbers
            .map(|number| number.parse().ok())
            .collect::<Option<_>>()?;
        Some((version, find(&entry.path())?))
    };
    find(root).or_else(|| {
        Some(
            root.read_dir()
                .ok()?
                .flatten()
                .filter_map(versioned)
                .max()?
                .1,
        )
    })
}

/// AMD's files of 2025 leave the reads of 256 bytes out of `FETCH_SIZE` on these GPUs.
fn undercounts_reads(entry: &Entry, gpu: &Gpu) -> bool {
    entry.name == "FETCH_SIZE"
        && ["gfx1200", "gfx1201"].contains(&gpu.architecture())
        && !entry.expression.contains("256B")
}

fn read(path: &Path) -> Result<(PathBuf, Table), Error> {
    let file = File::read(path)?;
    let mut table = Table::default();
    if file.is_xml() {
        xml::read(&file, &mut table)?
    } else {
        yaml::read(&file, &mut table)?
    }
    if table.names().next().is_none() {
        return Err(file.error(0, "it defines no counter and no metric"));
    }
    Ok((path.into(), table))
}

impl Definitions {
    pub fn load(sources: &Sources) -> Result<Self, Error> {
        let root = sources
            .rocm_root
            .as_deref()
            .filter(|root| installed(root).is_some());
        let choice = sources
            .definitions
            .as_deref()
            .or(root)
            .unwrap_or(BUILT_IN.as_ref());
        let (main, with_built_in) = if choice.as_os_str() == BUILT_IN {
            (None, true)
        } else if choice.is_dir() {
            let cause = "this directory has no config.yaml, counter_defs.yaml or metrics.xml where ROCm does";
            let file = installed(choice).ok_or_else(|| Place::new(&choice.into(), 0).error(cause));
            (Some(read(&file?)?), true)
        } else {
            (Some(read(choice)?), false)
        };
        Ok(Self(Arc::new(Tables {
            choice: choice.into(),
            main,
            built_in: with_built_in.then(built_in::table),
            extra: sources
                .extra
                .iter()
                .map(|path| read(path))
                .collect::<Result<_, _>>()?,
        })))
    }

    /// The variables that make [`Sources::from_environment`] find these same definitions, in any
    /// working directory.
    pub fn environment(&self) -> Result<[(&'static str, OsString); 2], Error> {
        let absolute = |path: &PathBuf| std::path::absolute(path).unwrap_or_else(|_| path.clone());
        let choice = match self.0.main {
            Some(_) => absolute(&self.0.choice),
            None => BUILT_IN.into(),
        };
        let mut extra = OsString::new();
        for (path, _) in &self.0.extra {
            let cause = "the path of an extra file must not contain a colon";
            let one = env::join_paths([absolute(path)]);
            extra.push(one.map_err(|_| Place::new(&path.as_path().into(), 0).error(cause))?);
            extra.push(":");
        }
        Ok([(DEFS, choice.into()), (EXTRA_DEFS, extra)])
    }

    /// The sources in words, such as "metrics.xml and the built-in table".
    pub fn describe(&self) -> String {
        let files = self.0.extra.iter().chain(&self.0.main);
        let mut sources: Vec<_> = files.map(|(path, _)| path.display().to_string()).collect();
        sources.extend(
            self.0
                .built_in
                .is_some()
                .then(|| "the built-in table".into()),
        );
        sources.join(" and ")
    }

    /// From the one that wins to the one that gives way.
    fn tables(&self) -> impl Iterator<Item = &Table> {
        let files = self.0.extra.iter().rev().chain(&self.0.main);
        files.map(|(_, table)| table).chain(&self.0.built_in)
    }

    /// Those that have definitions, in order.
    pub fn architectures(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.tables().flat_map(Table::architectures).collect();
        names.sort_by_key(|name| (name.len(), *name));
        names.dedup();
        names
    }

    pub(crate) fn knows(&self, name: &str) -> bool {
        self.tables()
            .flat_map(Table::names)
            .any(|known| known == name)
    }

    pub fn for_gpu(&self, gpu: &Gpu) -> Result<Dictionary, Error> {
        let mut entries: Vec<&Arc<Entry>> = Vec::new();
        let mut is_known = false;
        for (rank, table) in self.tables().enumerate() {
            let own = table.of(gpu.architecture());
            is_known |= own.is_some();
            // The global formulas of a ROCm release are not meant for GPUs that it does not know.
            if own.is_some() || rank < self.0.extra.len() || self.0.built_in.is_none() {
                let gives_way = rank >= self.0.extra.len() && self.0.built_in.is_some();
                let all = own.unwrap_or_default().iter().chain(table.global());
                entries.extend(all.filter(|entry| !(gives_way && undercounts_reads(entry, gpu))));
            }
        }
        if !is_known && !entries.iter().any(|entry| entry.is_hardware()) {
            return Err(Error::UnknownGpu {
                gpu: gpu.name.clone(),
                definitions: self.describe().replace(" and ", " with "),
            });
        }
        Dictionary::new(self.clone(), gpu, entries)
    }
}
