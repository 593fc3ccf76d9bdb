//! What must hold of every capture, whatever the test that made it was about.

use std::fs;
use std::path::Path;

use hsaprof_capture::flight::{SNAPSHOT_FILE, head_of};
use hsaprof_capture::{EXTENSION, State};

/// Checks each capture in or below `directory`.
pub fn audit(directory: &Path) {
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let path = entry.path();
        if entry.file_type().unwrap().is_dir() {
            audit(&path);
        } else if path.extension().is_some_and(|ending| ending == EXTENSION) {
            audit_capture(&path);
        }
    }
}

fn audit_capture(path: &Path) {
    let mut ids = Vec::new();
    let capture = hsaprof_capture::read(path, |_, dispatch| ids.push(dispatch.id)).unwrap();
    let (seen, dropped) = (capture.seen, capture.dropped);
    let recorded = capture.finished + capture.unfinished;
    let context = format!(
        "{}: {:?}, {seen} seen, {recorded} recorded or unfinished, {dropped} dropped, {} filtered",
        path.display(),
        capture.state,
        capture.filtered
    );
    // A process can end between counting a dispatch and giving it a context.
    let in_mid_submit = u64::from(capture.state != State::Closed);
    let accounted = recorded + capture.aged_out + dropped + capture.filtered;
    assert!(
        (accounted..=accounted + in_mid_submit).contains(&seen),
        "{context}"
    );

    // Readers raise `seen` to cover a record too many, and closing counts one too few as dropped.
    ids.sort_unstable();
    assert!(ids.is_sorted_by(|a, b| a < b), "recorded twice: {context}");
    // A snapshot or an earlier segment counts only what it holds.
    let is_whole = !path.with_file_name(SNAPSHOT_FILE).exists() && head_of(path).is_none();
    let ids_fit = ids.last().is_none_or(|&id| id < seen);
    assert!(ids_fit || !is_whole, "{context}");
    let notices = &capture.catalog.notices;
    let is_explained = notices.iter().any(|notice| notice.contains("dropped"));
    assert!(dropped <= 1 || is_explained, "unexplained loss: {context}");
}
