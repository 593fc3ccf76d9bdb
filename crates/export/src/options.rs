//! Where files go, and how things are named in them.

use std::path::PathBuf;

use hsaprof_model::{AgentIndex, Catalog, Dispatch, Needs, Process};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub directory: PathBuf,
    /// Starts the name of each file.
    pub prefix: String,
    pub agent_index: AgentIndex,
    /// Name each dispatch after the marker range around its launch, where it has one.
    pub kernel_rename: bool,
    /// Write the lines as the library does while a program runs: in a new file without the prefix,
    /// under the kernels' own names, with metrics rounded, and without unfinished dispatches.
    pub lines_as_live: bool,
    /// The rank of processes whose input records none.
    pub rank: Option<u32>,
    /// The identity of their job.
    pub job: Option<u64>,
}

impl Options {
    /// `<directory>/<prefix>_<name>`.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        let is_bare = self.prefix.is_empty() || self.prefix.ends_with('/');
        let joint = if is_bare { "" } else { "_" };
        self.directory.join(format!("{}{joint}{name}", self.prefix))
    }

    /// The name to write for a dispatch.
    pub(crate) fn name_of<'a>(&self, catalog: &'a Catalog, dispatch: &Dispatch) -> &'a str {
        let label = self.kernel_rename.then(|| catalog.label(dispatch));
        let own_name = || &catalog.strings[catalog.kernel(dispatch).name];
        label.flatten().unwrap_or_else(own_name)
    }

    pub(crate) fn rank_of(&self, process: &Process) -> Option<u32> {
        process.rank.or(self.rank)
    }

    /// Those of a format that shows a dispatch's range only in place of its name.
    pub(crate) fn needs(&self) -> Needs {
        Needs {
            scopes: self.kernel_rename,
            ..Needs::default()
        }
    }
}
