//! Tells a trace that is too damaged to be recognised from a file that never was one, so that it
//! does not vanish among the other files of a directory.

use std::path::Path;

use crate::formats::tables;
use crate::reader::Probe;
use crate::source::HEAD_BYTES;
use crate::sqlite;

const JSON_START: &[u8] = b"{\"rocprofiler-sdk-tool\"";

fn extension(name: &str) -> String {
    let name = Path::new(name.strip_suffix(".gz").unwrap_or(name));
    name.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

fn is_named_as_a_database(name: &str) -> bool {
    matches!(&*extension(name), "db" | "rpd")
}

pub(crate) fn is_named_as_a_trace(name: &str) -> bool {
    let name = name.strip_suffix(".gz").unwrap_or(name);
    is_named_as_a_database(name)
        || matches!(&*extension(name), "csv" | hsaprof_capture::EXTENSION)
        || ["results.json", "results.txt", "_trace.txt"]
            .iter()
            .any(|ending| name.ends_with(ending))
}

/// Enough of such a header may be left for a reader to claim it, and find no rows.
pub(crate) fn ends_in_its_header(probe: &Probe) -> bool {
    let text = probe.head.split(|&byte| byte == 0).next().unwrap_or(&[]);
    let only_zeros_follow = probe.head[text.len()..].iter().all(|&byte| byte == 0);
    extension(&probe.source.name()) == "csv"
        && (1..HEAD_BYTES as usize).contains(&text.len())
        && only_zeros_follow
        && memchr::memchr2(b'\n', b'\r', text).is_none()
}

/// For a file that no reader claims.
pub(crate) fn fault(probe: &Probe) -> Option<&'static str> {
    let (name, head) = (probe.source.name(), probe.head);
    let unspaced = || {
        head.iter()
            .copied()
            .filter(|byte| !byte.is_ascii_whitespace())
    };
    // rocprof v1 leaves a text file without records where there was nothing to trace.
    let is_text = name.ends_with(".txt");
    Some(match head {
        _ if !is_named_as_a_trace(&name) => return None,
        [0, 0, 0, 0, ..] => "the file starts with zeros, as one can after a crash or a full disk",
        _ if is_text => return None,
        [] => "the file is empty",
        _ if sqlite::MAGIC.starts_with(head) => "the file is cut off within its header",
        _ if probe
            .database
            .is_some_and(|database| database.tables().is_empty()) =>
        {
            "the database has no tables"
        }
        _ if JSON_START.starts_with(&unspaced().take(JSON_START.len()).collect::<Vec<_>>()) => {
            "the file is cut off before its first record"
        }
        _ if tables::is_named_so(probe.source) => "its header is cut off or damaged",
        _ => return None,
    })
}
