//! Makes the user's processes on one host take turns on a GPU's counters, as ranks that share a GPU
//! must. Otherwise each one's start packet would reprogram the other's counters.
//!
//! It is a lock on a file, which death releases. A process that gives up waiting makes the file
//! longer, so that the holder learns that its counts are spoilt. The next in line holds the lock of a
//! second file, which keeps a busy process from taking turn after turn.

use std::fs::File;

use hsaprof_capture::files::create_private_directory;
use hsaprof_capture::{Agent, journal};
use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;

use crate::os::quietly;

/// By default it has no file, and lets everybody in.
#[derive(Default)]
pub struct DeviceLock {
    /// Of files that are yet to be opened.
    name: Option<String>,
    /// The turn, and the line for it.
    files: Option<(File, File)>,
    /// The file's length when the lock was taken.
    held_at: Option<u64>,
    /// The holder has been waited for in vain, and is not waited for again.
    is_intruding: bool,
}

impl DeviceLock {
    pub fn of(gpu: &Agent) -> Self {
        Self {
            name: Some(format!("gpu-{:x}-{:x}", gpu.pci_domain, gpu.location_id)),
            ..Self::default()
        }
    }

    /// False if another process is counting, unless `is_late`.
    pub fn enter(&mut self, is_late: bool) -> bool {
        if let Some(name) = self.name.take() {
            self.files = journal::directories().iter().find_map(|directory| {
                create_private_directory(directory).ok()?;
                let open = |ending| {
                    let path = directory.join(format!("{name}.{ending}"));
                    File::options().create(true).append(true).open(path).ok()
                };
                open("turn").zip(open("line"))
            });
        }
        let Some((file, line)) = &self.files else {
            return true;
        };
        let lock = |file| fcntl_lock(file, FlockOperation::NonBlockingLockExclusive);
        match lock(line).and_then(|()| lock(file)) {
            Err(Errno::AGAIN | Errno::ACCESS) if !is_late && !self.is_intruding => return false,
            Err(Errno::AGAIN | Errno::ACCESS) => {
                self.is_intruding = true;
                spoil(file);
            }
            _ => (self.held_at, self.is_intruding) = (Some(length(file)), false),
        }
        self.stop_waiting();
        true
    }

    pub fn stop_waiting(&self) {
        if let Some((_, line)) = &self.files {
            let _ = fcntl_lock(line, FlockOperation::Unlock);
        }
    }

    /// True unless another process has counted since [`Self::enter`].
    pub fn leave(&mut self) -> bool {
        let Some((file, _)) = &self.files else {
            return true;
        };
        let Some(at_first) = self.held_at.take() else {
            spoil(file);
            return false;
        };
        let was_alone = length(file) == at_first;
        let _ = fcntl_lock(file, FlockOperation::Unlock);
        was_alone
    }
}

fn length(file: &File) -> u64 {
    file.metadata().map_or(0, |metadata| metadata.len())
}

fn spoil(file: &File) {
    let _ = quietly(|| file.set_len(length(file) + 1));
}
