//! Copies the code objects that lie only in memory, for `hsaprof run --explain` to read once the
//! program has ended. It runs on the thread that loads them, while their memory is still valid.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use hsaprof_capture::{CodeObject, files};

use crate::record::recorder::Recorder;
use crate::sys::hsa::Storage;
use crate::sys::os::quietly;

/// A copy that fails costs only advice, and the launcher reports that it is missing.
pub fn save(directory: &Path, recorder: &Recorder, object: &CodeObject, storage: &Storage) {
    if object.uri.starts_with("file://") {
        return;
    }
    let path = directory.join(files::code_copy_name(recorder.capture_id, object.id));
    let copy = || {
        // Through this file, memory that the program has unmapped gives an error and no fault.
        let mut memory = File::open("/proc/self/mem")?;
        memory.seek(SeekFrom::Start(storage.memory_base))?;
        let mut file = File::create_new(&path)?;
        io::copy(&mut memory.take(storage.memory_size), &mut file).inspect_err(|_| {
            let _ = fs::remove_file(&path);
        })
    };
    let _ = quietly(copy);
}
