//! The tool library that `ROCP_TOOL_LIB` names.

// It loads a library, and calls its functions.
#![allow(unsafe_code)]

use std::error::Error;
use std::ffi::OsStr;

use hsa_sys::rocprofiler_settings_t;
use hsa_sys::table::ApiTable;
use libloading::os::unix::{Library, RTLD_NOW};

use super::hsa_hooks;
use super::observer::{API, Intercept};
use crate::dispatch::Session;
use crate::sys::mode;

type Plain = unsafe extern "C" fn();
type WithSettings = unsafe extern "C" fn(*mut rocprofiler_settings_t);

/// The library, and its function for unloading.
pub(super) type Loaded = (Library, Plain);

/// Inside `OnLoad`, once our hooks are in `table`. If it fails, the program runs without it.
pub fn load_tool(session: &'static Session, path: &OsStr, table: &mut ApiTable) {
    mode::set_client();
    let was_timed = API.intercept.load() == Intercept::Timed;
    let mut settings = rocprofiler_settings_t {
        intercept_mode: 1,
        code_obj_tracking: 1,
        trace_size: 0x200_0000,
        trace_local: 1,
        timeout: u64::MAX,
        timestamp_on: was_timed.into(),
        ..Default::default()
    };
    if let Err(error) = start(path, &mut settings) {
        let path = path.display();
        return session
            .recorder
            .notice(format!("ROCP_TOOL_LIB {path} is not loaded: {error}"));
    }

    let is_timed = (settings.timestamp_on | settings.k_concurrent) != 0;
    API.intercept.store(match API.intercept.load() {
        Intercept::Off => Intercept::Off,
        _ if settings.opt_mode != 0 => Intercept::Lean,
        _ if is_timed => Intercept::Timed,
        _ => Intercept::Untimed,
    });
    if settings.hsa_intercepting != 0 {
        // SAFETY: each hook keeps the contract of the function that it wraps.
        unsafe { table.write(hsa_hooks::install(table.read())) };
    }
    let unsupported = [
        (
            settings.k_concurrent,
            "k_concurrent: counted kernels run one at a time",
        ),
        (
            settings.memcopy_tracking,
            "memcopy_tracking: use hsaprof run --memory-copy-trace",
        ),
    ];
    for (_, text) in unsupported.into_iter().filter(|&(is_set, _)| is_set != 0) {
        session
            .recorder
            .notice(format!("the tool's setting is ignored, {text}"));
    }
}

fn start(path: &OsStr, settings: &mut rocprofiler_settings_t) -> Result<(), Box<dyn Error>> {
    // SAFETY: the user asked for this library, and the protocol gives its functions these types.
    unsafe {
        let library = Library::open(Some(path), RTLD_NOW)?;
        let unload = *library.get::<Plain>(b"OnUnloadTool")?;
        match library.get::<Plain>(b"OnLoadTool") {
            Ok(load) => load(),
            Err(_) => library.get::<WithSettings>(b"OnLoadToolProp")?(settings),
        }
        *API.tool.lock() = Some((library, unload));
    }
    Ok(())
}

/// The tool may still use the whole API. Close the result only once no handler of it can run.
pub fn unload_tool() -> Option<Library> {
    let (library, unload) = API.tool.lock().take()?;
    // SAFETY: the library is still loaded.
    unsafe { unload() };
    // They point into the library.
    super::callbacks::set(None);
    super::hsa_callbacks::set(None);
    Some(library)
}
