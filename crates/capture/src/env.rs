//! The environment variables through which the launcher and users steer the library.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

/// The directory for captures. Without it the library prints lines instead.
pub const OUTPUT_DIR: &str = "HSAPROF_OUTPUT_DIR";
/// Any text that the processes of one run share. It tells runs in one directory apart.
pub const RUN_ID: &str = "HSAPROF_RUN_ID";
/// The rank of the `hsaprof run` above this process, where there is one for each.
pub const LAUNCHER_RANK: &str = "HSAPROF_LAUNCHER_RANK";
/// The most bytes that a capture may have, as [`crate::SizeLimit::parse`] reads them.
pub const MAX_SIZE: &str = "HSAPROF_MAX_SIZE";
/// Keeps only the newest records, as [`crate::flight::Keep`] is written.
pub const KEEP: &str = "HSAPROF_KEEP";
/// With 1, collection waits for `hsaprof ctl DIR resume`.
pub const PAUSED: &str = "HSAPROF_PAUSED";
/// A directory on local storage for journals.
pub const JOURNAL_DIR: &str = "HSAPROF_JOURNAL_DIR";
/// The counters and metrics to collect, separated by blanks or commas. They must fit one pass.
pub const PMC: &str = "HSAPROF_PMC";
/// Which dispatches to collect them for, in the JSON of `hsaprof_metrics::Filter`.
pub const PMC_FILTER: &str = "HSAPROF_PMC_FILTER";
/// How long a counted kernel may keep those of other queues waiting.
pub const PMC_PATIENCE_MS: &str = "HSAPROF_PMC_PATIENCE_MS";
/// An existing directory for copies of the code objects that lie only in memory.
pub const CODE_DIR: &str = "HSAPROF_CODE_DIR";
/// The number of this pass, from 1, where the program is run several times.
pub const PASS: &str = "HSAPROF_PASS";
/// The domains to trace, such as `hip-runtime,marker`.
pub const TRACE: &str = "HSAPROF_TRACE";
/// With 1, collection starts paused.
pub const SELECTED_REGIONS: &str = "HSAPROF_SELECTED_REGIONS";
/// When to collect: a list of `DELAY:LENGTH:REPEATS`, in nanoseconds.
pub const COLLECTION_PERIOD: &str = "HSAPROF_COLLECTION_PERIOD";
/// ROCr's list of tool libraries.
pub const TOOLS_LIB: &str = "HSA_TOOLS_LIB";
/// Unless this is 1, ROCr skips that list in a program that exports `rocprofiler_configure`.
pub const V1_TOOLS: &str = "HSA_TOOLS_ROCPROFILER_V1_TOOLS";

/// `list`, a value of [`TOOLS_LIB`], with `library` at its head.
///
/// ROCr puts the first tool next to the hardware, and only there does a kernel keep our signal.
pub fn with_tool(list: Option<&OsStr>, library: &OsStr) -> OsString {
    let list = list.unwrap_or_default().as_bytes();
    let mut entry = Vec::new();
    for &byte in library.as_bytes() {
        // ROCr splits on spaces, and takes the byte after a backslash as it is.
        if matches!(byte, b' ' | b'"' | b'\\') {
            entry.push(b'\\');
        }
        entry.push(byte);
    }
    let (mut others, word) = ([b" ", list, b" "].concat(), [b" ", &*entry, b" "].concat());
    if let Some(start) = others.windows(word.len()).position(|window| window == word) {
        others.drain(start..start + word.len() - 1);
    }
    entry.extend_from_slice(others.trim_ascii_end());
    OsString::from_vec(entry)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_goes_first_once_and_is_escaped() {
        let with = |list: Option<&str>, tool: &str| with_tool(list.map(OsStr::new), tool.as_ref());
        assert_eq!(with(None, "/a/t.so"), "/a/t.so");
        assert_eq!(with(Some("x.so /a/t.so"), "/a/t.so"), "/a/t.so x.so");
        assert_eq!(with(Some("/a/t.so x.so"), "/a/t.so"), "/a/t.so x.so");
        assert_eq!(with(Some("/b/a/t.so"), "/a/t.so"), "/a/t.so /b/a/t.so");
        assert_eq!(with(Some(""), r#"/a b/"\.so"#), r#"/a\ b/\"\\.so"#);
    }
}
