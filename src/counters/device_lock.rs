//! Makes the user's processes on one host take turns on a GPU's counters, as ranks that share a GPU
//! must. Otherwise each one's start packet would reprogram the other's counters.
//!
//! It is a lock on a file, which death releases. A process that gives up waiting makes the file
//! longer, so that the holder learns that its counts are spoilt. The next in line holds the lock of a
//! second file, which keeps a busy process from taking turn after turn.

use std::fs::File;
use std::io::{self, ErrorKind};

use hsaprof_capture::files::create_private_directory;
use hsaprof_capture::{Agent, journal};
use rustix::fs::{FlockOperation, fcntl_lock};

use crate::sys::os::{OwnFile, quietly};

/// By default it has no file, and lets everybody in.
#[derive(Default)]
pub struct DeviceLock {
    /// Of files that are yet to be opened.
    name: Option<String>,
    /// The turn, and the line for it.
    files: Option<(OwnFile, OwnFile)>,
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
                    let file = File::options().create(true).append(true).open(&path).ok()?;
                    OwnFile::new(file, path).ok()
                };
                open("turn").zip(open("line"))
            });
        }
        let Some((turn, line)) = &mut self.files else {
            return true;
        };
        let take = |file: &mut OwnFile| lock(file, FlockOperation::NonBlockingLockExclusive);
        match take(line)
            .and_then(|()| take(turn))
            .map_err(|error| error.kind())
        {
            Err(ErrorKind::WouldBlock | ErrorKind::PermissionDenied) => {
                if !is_late && !self.is_intruding {
                    return false;
                }
                self.is_intruding = true;
                spoil(turn);
            }
            _ => (self.held_at, self.is_intruding) = (Some(length(turn)), false),
        }
        self.stop_waiting();
        true
    }

    /// Whether the last entry was made although another process was counting.
    pub fn is_intruding(&self) -> bool {
        self.is_intruding
    }

    pub fn stop_waiting(&mut self) {
        if let Some((_, line)) = &mut self.files {
            let _ = lock(line, FlockOperation::Unlock);
        }
    }

    /// True unless another process has counted since [`Self::enter`].
    pub fn leave(&mut self) -> bool {
        let Some((turn, _)) = &mut self.files else {
            return true;
        };
        let Some(at_first) = self.held_at.take() else {
            spoil(turn);
            return false;
        };
        let was_alone = length(turn) == at_first;
        let _ = lock(turn, FlockOperation::Unlock);
        was_alone
    }
}

fn lock(file: &mut OwnFile, operation: FlockOperation) -> io::Result<()> {
    Ok(fcntl_lock(file.get()?, operation)?)
}

fn length(file: &mut OwnFile) -> u64 {
    file.get()
        .and_then(File::metadata)
        .map_or(0, |metadata| metadata.len())
}

fn spoil(file: &mut OwnFile) {
    let longer = length(file) + 1;
    let _ = quietly(|| file.get()?.set_len(longer));
}
