//! What tests need from outside the repository. Where it is absent they skip, with a notice,
//! unless `HSAPROF_NO_SKIP=1`, or for `../shared`, `HSAPROF_NEED_SHARED=1`.

use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};

/// A path under `../shared`.
pub fn shared(relative: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared");
    let path = path.join(relative).canonicalize().ok();
    path.or_else(|| skip_unless("HSAPROF_NEED_SHARED", &format!("../shared/{relative}")))
}

/// A program on the `PATH`.
pub fn tool(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut candidates = env::split_paths(&path).map(|directory| directory.join(name));
    candidates
        .find(|path| path.is_file())
        .or_else(|| skip(name))
}

pub fn skip<T>(what: &str) -> Option<T> {
    skip_unless("HSAPROF_NO_SKIP", what)
}

fn skip_unless<T>(variable: &str, what: &str) -> Option<T> {
    let is_required = env::var_os(variable).is_some_and(|value| value == "1");
    assert!(!is_required, "{what} is absent");
    // The test harness hides what `eprintln!` prints.
    let _ = writeln!(std::io::stderr(), "skipped: {what} is absent");
    None
}

/// The same cases on every run.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
