//! What the users of temporary files share: how values are spelt there, and the error.

use std::io;

use serde::Serialize;

use crate::Error;

/// The error for a temporary file that could not be made, written or read back.
pub fn temporary_file_error(cause: io::Error) -> Error {
    let cause = match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "the disk is full".into(),
        _ => cause.to_string(),
    };
    let advice = "set TMPDIR to a directory with more room";
    let cause = format!("cannot keep a temporary file here: {cause}; {advice}");
    Error::file(&std::env::temp_dir(), cause)
}

/// Appends `value` in postcard's format.
#[inline]
pub fn encode<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> io::Result<()> {
    postcard::to_io(value, out).map_err(io::Error::other)?;
    Ok(())
}
