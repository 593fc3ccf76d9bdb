//! The names of rocprof's text files. Each process writes `<pid>_<name>.txt`, and the launcher then
//! joins those into `<name>.txt`.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Results,
    Markers,
    HsaCalls,
    AsyncCopies,
    HipCalls,
    Operations,
}

const NAMES: [(Kind, &str); 6] = [
    (Kind::Results, "results.txt"),
    (Kind::Markers, "roctx_trace.txt"),
    (Kind::HsaCalls, "hsa_api_trace.txt"),
    (Kind::AsyncCopies, "async_copy_trace.txt"),
    (Kind::HipCalls, "hip_api_trace.txt"),
    (Kind::Operations, "hcc_ops_trace.txt"),
];

impl Kind {
    /// What the file holds, and whether it is that of all processes.
    pub fn of(file_name: &str) -> Option<(Self, bool)> {
        let file_name = file_name.strip_suffix(".gz").unwrap_or(file_name);
        NAMES.into_iter().find_map(|(kind, name)| {
            let prefix = file_name.strip_suffix(name)?;
            let is_pid = |pid: &str| {
                pid.bytes()
                    .all(|byte| byte.is_ascii_digit() || byte == b'.')
            };
            (prefix.is_empty() || prefix.strip_suffix('_').is_some_and(is_pid))
                .then_some((kind, prefix.is_empty()))
        })
    }
}
