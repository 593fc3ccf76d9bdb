//! Other tools that a program would load. Only their file names are shown, never a variable's value.

use std::path::Path;

use crate::checks::{Outcome, Status};
use crate::machine::is_profiler;

const PRELOAD_FILE: &str = "etc/ld.so.preload";

pub fn others(root: &Path, variable: &dyn Fn(&str) -> Option<String>) -> Outcome {
    let variables = [
        "HSA_TOOLS_LIB",
        "LD_PRELOAD",
        "ROCP_TOOL_LIB",
        "ROCP_TOOL_LIBRARIES",
    ];
    let from_variables = variables.map(|name| (name, variable(name).unwrap_or_default()));
    let text = std::fs::read_to_string(root.join(PRELOAD_FILE)).unwrap_or_default();
    let lines = text.lines().filter_map(|line| line.split('#').next());
    let from_file = (PRELOAD_FILE, lines.collect::<Vec<_>>().join(" "));

    let (mut status, mut findings, mut fixes) = (Status::Warn, Vec::new(), Vec::new());
    for (place, list) in from_variables.into_iter().chain([from_file]) {
        let is_preload = matches!(place, "LD_PRELOAD" | PRELOAD_FILE);
        let list = list.replace("\\ ", "_");
        let paths = list.split([':', ' ', '\t', '"']);
        let foreign = paths.filter(|path| !path.is_empty() && !is_ours(path));
        let tools: Vec<_> = foreign
            .filter(|path| !is_preload || is_profiler(path))
            .collect();
        let files: Vec<_> = tools
            .iter()
            .filter_map(|path| path.rsplit('/').next())
            .collect();
        if files.is_empty() {
            continue;
        }
        if files.iter().any(|file| is_profiler(file)) {
            status = Status::Fail;
        }
        let (place, fix) = match place {
            PRELOAD_FILE => (format!("/{place}"), format!("sudoedit /{place}")),
            _ => (place.into(), format!("unset {place}")),
        };
        findings.push(format!("{place} names {}", files.join(", ")));
        fixes.push(fix);
    }
    if findings.is_empty() {
        return Status::Pass.saying("no other profiler or HSA tool is set to load");
    }
    let effect = match status {
        Status::Fail => "Two profilers rewrite each other's packets, and share the GPU's counters",
        _ => "Such a tool is loaded beside hsaprof, and can change the times",
    };
    status
        .saying(format!("{}. {effect}", findings.join("; ")))
        .fixed_by(fixes.join("; "))
}

/// Also under the name of AMD's library, which `hsaprof lib-dir` has as a link.
fn is_ours(path: &str) -> bool {
    let searched = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let file = if path.contains('/') {
        Some(path.into())
    } else {
        std::env::split_paths(&searched)
            .map(|directory| directory.join(path))
            .find(|file| file.exists())
    };
    let real = file.and_then(|file| file.canonicalize().ok());
    real.unwrap_or(path.into()).ends_with("libhsaprof.so")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profiler_fails_and_another_tool_warns() {
        let root = tempfile::tempdir().unwrap();
        let check = |name: &str, value: &str| {
            let outcome = others(root.path(), &|asked| (asked == name).then(|| value.into()));
            assert!(!outcome.detail.contains("private"), "{outcome:?}");
            (outcome.status, outcome.fix.unwrap_or_default())
        };
        let fine = (Status::Pass, String::new());
        let link = root.path().join("librocprofiler64.so.1");
        std::fs::write(root.path().join("libhsaprof.so"), "").unwrap();
        std::os::unix::fs::symlink("libhsaprof.so", &link).unwrap();
        assert_eq!(check("HSA_TOOLS_LIB", link.to_str().unwrap()), fine);
        assert_eq!(check("LD_PRELOAD", "libjemalloc.so:/a/libhsaprof.so"), fine);
        for (name, value, status) in [
            (
                "HSA_TOOLS_LIB",
                r"/private\ x/librocm-debug-agent.so.2",
                Status::Warn,
            ),
            (
                "HSA_TOOLS_LIB",
                "/private/librocprofiler64.so.1",
                Status::Fail,
            ),
            (
                "LD_PRELOAD",
                "a.so /private/libroctracer_tool.so",
                Status::Fail,
            ),
            (
                "ROCP_TOOL_LIBRARIES",
                "librocprofiler-sdk-tool.so",
                Status::Fail,
            ),
        ] {
            assert_eq!(check(name, value), (status, format!("unset {name}")));
        }

        std::fs::create_dir(root.path().join("etc")).unwrap();
        let file = root.path().join(PRELOAD_FILE);
        std::fs::write(&file, "# /x/librpd_tracer.so\n").unwrap();
        assert_eq!(check("", ""), fine);
        std::fs::write(&file, "/x/librpd_tracer.so\n").unwrap();
        let fix = "sudoedit /etc/ld.so.preload";
        assert_eq!(check("", ""), (Status::Fail, fix.into()));
    }
}
