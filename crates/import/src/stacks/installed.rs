//! Finds what pip or conda installed in a directory whose name does not say so, as with
//! `pip install --target`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// The installed packages that hold any of `files`, and the `lib` of each conda environment that does.
pub(super) fn directories(files: BTreeSet<String>) -> Vec<String> {
    let unknown = files
        .iter()
        .filter(|file| file.starts_with('/') && !file.contains("-packages/"));
    let paths: BTreeSet<&Path> = unknown
        .flat_map(|file| Path::new(file).ancestors())
        .collect();
    let parents: BTreeSet<&Path> = paths.iter().filter_map(|path| path.parent()).collect();
    let installed = parents.into_iter().flat_map(installed_in);
    let used = installed.filter(|path| paths.contains(&**path));
    used.map(|path| path.to_string_lossy().into()).collect()
}

fn installed_in(directory: &Path) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::new();
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let (name, record) = (entry.file_name(), entry.path().join("RECORD"));
        if name == "conda-meta" {
            found.insert(directory.join("lib"));
        } else if name.to_string_lossy().ends_with(".dist-info") && record.is_file() {
            let files = fs::read_to_string(record).unwrap_or_default();
            let tops: BTreeSet<_> = files
                .lines()
                .filter_map(|line| line.split(['/', ',']).next())
                .collect();
            found.extend(
                tops.into_iter()
                    .filter(|top| !top.is_empty())
                    .map(|top| directory.join(top)),
            );
        }
    }
    found
}
