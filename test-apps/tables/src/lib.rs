//! For `hsaprof doctor`. The runtime shows its API tables only to a tool library, so this is one.
//! It prints a fact in the form of `probe`'s, and changes nothing.

// A C entry point.
#![allow(unsafe_code)]

use std::io::{Write, stdout};

use hsa_sys::table::ApiTable;
use hsa_sys::{ApiTableVersion, HsaApiTable};

/// # Safety
///
/// For the runtime to call, inside `hsa_init`, with its API table.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn OnLoad(root: *mut HsaApiTable) -> bool {
    let words = |it: ApiTableVersion| format!("version {} of {} bytes", it.major_id, it.minor_id);
    // SAFETY: the runtime owns the table, and holds its start-up lock.
    let table = unsafe { ApiTable::new(root) };
    let line = match table.as_ref().map(ApiTable::read) {
        Ok(tables) => {
            let (core, amd) = (words(tables.core.version), words(tables.amd.version));
            format!("tables core table {core}, AMD table {amd}")
        }
        Err(error) => format!("unknown_tables {error}"),
    };
    writeln!(stdout(), "{line}").is_ok() && table.is_ok()
}
