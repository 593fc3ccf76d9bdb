//! Which process of which run, rank and pass the records belong to.

use std::path::PathBuf;

/// What is known of a process before its first record.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Process {
    /// Tells it from every other process of the stream. It is made up where the input has none.
    pub guid: String,
    /// The file that it is read from, or the first of them.
    pub source: PathBuf,
    /// The name of that file's format, such as `hsaprof capture` or `rocpd`.
    pub format: &'static str,
    /// Its records are those that the file has for it: no window was cut, and no pass joined.
    pub is_as_in_its_file: bool,
    /// The input has [`Statistic`](crate::Statistic)s in place of a trace.
    pub has_only_statistics: bool,
    pub hostname: String,
    pub pid: u32,
    pub parent_pid: u32,
    /// The executable. Only captures tell it from the arguments, which can differ by rank.
    pub program: String,
    /// With arguments, where the input has them.
    pub command: String,
    pub rocm_version: String,
    /// Shared by the processes of one `hsaprof run`. Empty for other profilers.
    pub run_id: String,
    /// When a capture began, since 1970.
    pub start_unix_ns: u64,
    /// Which run of the program this is, from 1, where counters needed several. Else 0. Joined
    /// passes have the number of the first.
    pub pass: u32,
    /// Its place in a parallel job.
    pub rank: Option<u32>,
    /// That job, if the input gives its size.
    pub job: Option<Job>,
}

/// One start of `mpirun` or the like.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Job {
    /// How many ranks it has.
    pub size: u32,
    /// Tells it from other jobs of the same run.
    pub identity: u64,
}
