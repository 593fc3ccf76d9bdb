//! The library as a file, and the directory that `hsaprof lib-dir` makes for it.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use crate::harness::*;

/// What the runtime looks for, and what the library stands in for when it is preloaded.
const RUNTIME_HOOKS: &str = "HSA_AMD_TOOL_PRIORITY OnLoad OnUnload hsa_init \
    rocprofiler_register_library_api_table _exit _Exit execl execle execlp execv execve execveat \
    execvp execvpe fexecve dlclose";

fn inspect(tool: &str, options: &[&str]) -> String {
    Command::new(tool)
        .args(options)
        .arg(library())
        .env("LC_ALL", "C")
        .run()
        .success()
        .stdout
}

#[test]
fn the_exports_are_the_headers_functions_and_the_runtimes_hooks() {
    let read = |name| fs::read_to_string(lib_dir().join("include").join(name)).unwrap();
    let headers = ["hsaprof.h", "rocprofiler/rocprofiler.h", "roctx.h"]
        .map(read)
        .concat();
    let lines = headers.lines().filter(|line| !line.starts_with("#define"));
    let before_parentheses = lines.filter_map(|line| line.split_once('(')?.0.rsplit(' ').next());
    let prefixes = ["rocprofiler_", "hsaprof_", "roctx"];
    let declared =
        before_parentheses.filter(|word| prefixes.iter().any(|prefix| word.starts_with(prefix)));
    let expected: BTreeSet<_> = declared.chain(RUNTIME_HOOKS.split_whitespace()).collect();

    let symbols = inspect(
        "nm",
        &["--dynamic", "--defined-only", "--format=just-symbols"],
    );
    assert_eq!(symbols.lines().collect::<BTreeSet<_>>(), expected);
}

#[test]
fn the_soname_is_that_of_rocprofiler_v1_and_no_rocm_library_is_linked() {
    let dynamic = inspect("readelf", &["--dynamic"]);
    assert!(
        dynamic.contains("soname: [librocprofiler64.so.1]"),
        "{dynamic}"
    );
    for needed in dynamic.lines().filter(|line| line.contains("(NEEDED)")) {
        let system = ["[libc.", "[libm.", "[libgcc_s.", "[ld-linux"];
        assert!(system.iter().any(|name| needed.contains(name)), "{needed}");
    }
}

#[test]
fn lib_dir_has_the_link_names_and_the_headers() {
    for name in ["librocprofiler64.so", "librocprofiler64.so.1"] {
        assert_eq!(
            lib_dir().join(name).canonicalize().unwrap(),
            library().canonicalize().unwrap()
        );
    }
    for header in [
        "include/hsaprof.h",
        "include/rocprofiler.h",
        "include/rocprofiler/rocprofiler.h",
    ] {
        let [unpacked, source] =
            [lib_dir(), repository()].map(|root| fs::read_to_string(root.join(header)).unwrap());
        assert_eq!(unpacked, source);
    }
}
