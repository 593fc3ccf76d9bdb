//! What the readers and writers of one command share, from any thread: warnings, progress, and
//! which files are inputs.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use indexmap::IndexSet;
use parking_lot::Mutex;

use crate::error::{Error, Place, describe};

/// Clones share their state.
#[derive(Clone, Default)]
pub struct Context(Arc<Shared>);

#[derive(Default)]
struct Shared {
    warnings: Mutex<IndexSet<String>>,
    lost_data: AtomicBool,
    inputs: Mutex<BTreeSet<(u64, u64)>>,
    planned: OnceLock<PlannedOutputs>,
    stage: Mutex<&'static str>,
    done: AtomicU64,
    total: AtomicU64,
}

/// The files that a conversion is going to write. With them it can be repeated where its outputs
/// land among its inputs, as with `-i .`.
pub struct PlannedOutputs {
    /// Without links.
    pub directory: PathBuf,
    /// Whether a file, given with its first bytes, has the name of an output and was itself made by
    /// a conversion.
    pub is_earlier_output: Box<FileTest>,
}

type FileTest = dyn Fn(&Path, &[u8]) -> bool + Send + Sync;

/// How far the present stage of the work is.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// Such as `reading`. Empty before the work starts.
    pub stage: &'static str,
    pub done: u64,
    /// 0 if unknown.
    pub total: u64,
}

impl Context {
    /// The warnings since the last call, each on one line.
    pub fn take_warnings(&self) -> Vec<String> {
        self.0.warnings.lock().drain(..).collect()
    }

    /// Whether part of an input was cut off or unreadable.
    pub fn lost_data(&self) -> bool {
        self.0.lost_data.load(Relaxed)
    }

    pub fn progress(&self) -> Progress {
        Progress {
            stage: *self.0.stage.lock(),
            done: self.0.done.load(Relaxed),
            total: self.0.total.load(Relaxed),
        }
    }

    /// Sum up what repeats: one warning with a count and the first place, not one per row.
    pub fn warn(&self, path: &Path, place: Place, cause: impl Display) {
        self.note(describe(path, &place, &cause.to_string()));
    }

    /// A warning that part of the file is cut off or unreadable.
    pub fn warn_of_loss(&self, path: &Path, place: Place, cause: impl Display) {
        self.0.lost_data.store(true, Relaxed);
        self.warn(path, place, cause);
    }

    /// A warning that a file in a directory could not be read at all.
    pub fn skip(&self, error: &Error) {
        self.0.lost_data.store(true, Relaxed);
        self.note(format!("skipped: {error}"));
    }

    /// A warning about no file in particular.
    pub fn note(&self, text: String) {
        self.0.warnings.lock().insert(text);
    }

    /// While reading, the unit is bytes on disk, and a source counts them itself.
    pub fn begin(&self, stage: &'static str, total: u64) {
        *self.0.stage.lock() = stage;
        self.0.done.store(0, Relaxed);
        self.0.total.store(total, Relaxed);
    }

    pub fn advance(&self, amount: u64) {
        self.0.done.fetch_add(amount, Relaxed);
    }

    /// No output will replace this file.
    pub fn protect(&self, file: &Metadata) {
        self.0.inputs.lock().insert((file.dev(), file.ino()));
    }

    /// For an input that turned out to add nothing.
    pub fn release(&self, path: &Path) {
        if let Ok(file) = fs::metadata(path) {
            self.0.inputs.lock().remove(&(file.dev(), file.ino()));
        }
    }

    pub fn plan(&self, outputs: PlannedOutputs) {
        let _ = self.0.planned.set(outputs);
    }

    pub fn planned(&self) -> Option<&PlannedOutputs> {
        self.0.planned.get()
    }

    pub fn is_input(&self, path: &Path) -> bool {
        fs::metadata(path)
            .is_ok_and(|file| self.0.inputs.lock().contains(&(file.dev(), file.ino())))
    }
}
