//! What `hsaprof run --explain` adds to a run: it keeps what the code objects say, and prints
//! verdicts in place of the summary.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use hsaprof_analysis::Stats;
use hsaprof_analysis::explain::Explanations;
use hsaprof_capture::env;
use hsaprof_render::{Layout, explanations, printable};

use super::files::CaptureFile;
use crate::commands::explain::KERNELS;
use crate::terminal::say;

/// Where the processes of a run put their copies, beside their captures.
fn copies_in(directory: &Path, run_id: &str) -> PathBuf {
    directory.join(format!(".hsaprof-code-{run_id}"))
}

/// Makes the processes of `command` copy the code objects that lie only in their memory.
pub fn ask_for_code(command: &mut Command, directory: &Path, run_id: &str) {
    let copies = copies_in(directory, run_id);
    // If it cannot be made, each code object that is missing gets its warning.
    let _ = fs::create_dir(&copies);
    command.env(env::CODE_DIR, copies);
}

/// Keeps what is needed beside each capture of the first pass.
pub fn keep_code(captures: &[CaptureFile]) {
    let first_passes = captures.iter().filter(|capture| capture.process.pass <= 1);
    let keep = |capture: &CaptureFile| {
        let directory = capture.path.parent().unwrap_or(".".as_ref());
        let warnings = hsaprof_import::code::keep(
            &capture.path,
            &copies_in(directory, &capture.process.run_id),
        );
        warnings.unwrap_or_else(|error| vec![error.to_string()])
    };
    let warnings: Vec<_> = first_passes.flat_map(keep).collect();
    match &warnings[..] {
        [] => {}
        [only] => say(&printable(only)),
        [first, rest @ ..] => say(&printable(&format!("{first}; {} more like it", rest.len()))),
    }
}

/// The copies can be large.
pub fn remove_copies(directory: &Path, run_id: &str) {
    let _ = fs::remove_dir_all(copies_in(directory, run_id));
}

pub fn print_verdicts(stats: &Stats, layout: Layout) {
    let all = Explanations::new(stats, None);
    let max_rows = layout.max_rows.map(|_| KERNELS);
    say(explanations(&all, Layout { max_rows, ..layout }).trim_end());
    all.warnings
        .iter()
        .for_each(|warning| say(&printable(warning)));
}
