//! Creates files and directories without taking over anybody else's.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::{EXTENSION, Process};

/// Where the launchers of a job's ranks meet, inside the directory of their captures.
pub const RANKS_DIRECTORY: &str = ".hsaprof-ranks";
/// See [`mark_empty_run`].
pub const EMPTY_RUN_FILE: &str = ".hsaprof-empty-run";

/// The name of the copy of a code object, in the directory of [`crate::env::CODE_DIR`].
pub fn code_copy_name(capture_id: u64, code_object_id: u32) -> String {
    format!("{capture_id:016x}-{code_object_id}")
}

/// Creates `<stem><ending>` in `directory`, or else the first free `<stem>.<n><ending>`.
pub fn create_numbered(directory: &Path, stem: &str, ending: &str) -> io::Result<(File, PathBuf)> {
    let mut path = directory.join(format!("{stem}{ending}"));
    let mut taken = 0u64;
    loop {
        match File::options()
            .read(true)
            .write(true)
            .create_new(true)
            .open(&path)
        {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => taken += 1,
            result => return Ok((result?, path)),
        }
        path = directory.join(format!("{stem}.{taken}{ending}"));
    }
}

/// Makes `directory` if need be, and checks that no other user can change what it holds.
pub fn create_private_directory(directory: &Path) -> io::Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(directory)?;
    check_private(directory)
}

/// Fails unless this user owns `path`, and neither the group nor others can write to it.
pub fn check_private(path: &Path) -> io::Result<()> {
    let user = rustix::process::geteuid().as_raw();
    let (link, target) = (fs::symlink_metadata(path)?, fs::metadata(path)?);
    if link.uid() != user || target.uid() != user || target.mode() & 0o022 != 0 {
        return Err(io::Error::other("other users can write to it"));
    }
    Ok(())
}

fn user_directory_name() -> String {
    format!("hsaprof-{}", rustix::process::geteuid().as_raw())
}

/// This user's directory in a `parent` that all users share, such as `/tmp`. It may not exist yet.
/// It is `hsaprof-<uid>`, or if somebody else has taken that name, the first `hsaprof-<uid>.<n>`
/// that nobody else has.
pub fn user_directory(parent: &Path) -> PathBuf {
    let name = user_directory_name();
    let (mut path, mut taken) = (parent.join(&name), 0u64);
    while path.symlink_metadata().is_ok() && check_private(&path).is_err() {
        taken += 1;
        path = parent.join(format!("{name}.{taken}"));
    }
    path
}

/// Every directory that [`user_directory`] may have given, as names were taken and given up.
pub(crate) fn user_directories(parent: &Path) -> Vec<PathBuf> {
    let first = parent.join(user_directory_name());
    let entries = parent.read_dir().into_iter().flatten().flatten();
    let numbered = entries
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some() && path.with_extension("") == first);
    // The first is tried even in a parent that cannot be listed.
    numbered.chain([first.clone()]).collect()
}

/// Notes in a directory with captures that a newer run has started, and has no capture yet. A
/// program that never reaches the GPU leaves no other sign, and an earlier run would pass for it.
pub fn mark_empty_run(directory: &Path, run_id: &str) -> io::Result<()> {
    let is_capture = |path: PathBuf| path.extension().is_some_and(|ending| ending == EXTENSION);
    if !directory
        .read_dir()?
        .flatten()
        .any(|entry| is_capture(entry.path()))
    {
        return Ok(());
    }
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    fs::write(
        directory.join(EMPTY_RUN_FILE),
        format!("{} {run_id}", now.as_nanos()),
    )
}

/// For a run that has captures after all.
pub fn unmark_empty_run(directory: &Path, run_id: &str) {
    if empty_run(directory).is_some_and(|(_, marked)| marked == run_id) {
        // If the mark stays, readers still see that its run has captures.
        let _ = fs::remove_file(directory.join(EMPTY_RUN_FILE));
    }
}

/// Whether a run without captures started in `directory` after the `newest` process there.
pub fn has_newer_empty_run(directory: &Path, newest: &Process) -> bool {
    empty_run(directory)
        .is_some_and(|(start, run_id)| run_id != newest.run_id && start > newest.start_unix_ns)
}

/// Its start, in nanoseconds since 1970, and its id.
fn empty_run(directory: &Path) -> Option<(u64, String)> {
    let text = fs::read_to_string(directory.join(EMPTY_RUN_FILE)).ok()?;
    let (start, run_id) = text.split_once(' ')?;
    Some((start.parse().ok()?, run_id.into()))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_name_that_others_control_is_passed_over_and_the_next_is_found_again() {
        let parent = tempfile::tempdir().unwrap();
        let next = || user_directory(parent.path());
        let shared_with_group = next();
        create_private_directory(&shared_with_group).unwrap();
        assert_eq!(next(), shared_with_group);
        fs::set_permissions(&shared_with_group, fs::Permissions::from_mode(0o770)).unwrap();
        assert!(create_private_directory(&shared_with_group).is_err());
        symlink("nowhere", next()).unwrap();

        let own = next();
        assert_eq!(own, shared_with_group.with_extension("2"));
        create_private_directory(&own).unwrap();
        assert_eq!(next(), own);
        fs::remove_dir(&shared_with_group).unwrap();
        assert!(user_directories(parent.path()).contains(&own));
    }
}
