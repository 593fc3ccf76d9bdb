//! How the library starts and ends: the runtime's `OnLoad` and `OnUnload`, `exit`, and `fork`.

// These are C entry points.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_void};
use std::sync::Once;
use std::time::Duration;

use crossbeam_utils::atomic::AtomicCell;
use hsa_sys::HsaApiTable;
use hsa_sys::table::ApiTable;

use crate::config::Config;
use crate::guard::{self, guard};
use crate::hsa::Runtime;
use crate::os::{forget_thread_id, say};
use crate::recorder::Recorder;
use crate::session::Session;
use crate::{hooks, rocm_version, trace, v1, writer};

const HANDLER_PATIENCE: Duration = Duration::from_secs(2);

/// Both are empty again in the child of a `fork`, where our threads do not exist.
static RECORDER: AtomicCell<Option<&'static Recorder>> = AtomicCell::new(None);
static RUNNING: AtomicCell<Option<&'static Session>> = AtomicCell::new(None);

/// From ROCm 5.3, the runtime calls `OnLoad` in any loaded library that has this symbol.
#[unsafe(no_mangle)]
pub static HSA_AMD_TOOL_PRIORITY: u32 = 25;

/// # Safety
///
/// For the runtime to call, inside `hsa_init`, with its API table.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn OnLoad(
    table: *mut HsaApiTable,
    _runtime_version: u64,
    _failed_tool_count: u64,
    _failed_tool_names: *const *const c_char,
) -> bool {
    static PROCESS_HOOKS: Once = Once::new();
    let loaded = guard(|| {
        PROCESS_HOOKS.call_once(install_process_hooks);
        // SAFETY: by the caller's promise.
        unsafe { load(table) }.inspect_err(|cause| say(&format!("not profiling: {cause}")))
    });
    matches!(loaded, Some(Ok(())))
}

unsafe fn load(root: *mut HsaApiTable) -> Result<(), String> {
    // SAFETY: the runtime owns the table, and holds its start-up lock.
    let mut table = unsafe { ApiTable::new(root) }.map_err(|error| error.to_string())?;
    // ROCr 5.2 loads a library once for each time that it is named.
    if RUNNING.load().is_some() {
        return Ok(());
    }
    let config = Config::from_environment()?;
    // SAFETY: the session stops using the runtime in `OnUnload`.
    let (agents, runtime) = unsafe { Runtime::new(table.read()) }
        .and_then(|runtime| Ok((runtime.agents()?, runtime)))
        .map_err(|status| format!("the HSA runtime failed a query with status {status:#x}"))?;

    let recorder = match RECORDER.load() {
        Some(recorder) => recorder,
        None => {
            let version = rocm_version::describe(&runtime, &agents);
            Box::leak(Box::new(Recorder::start(&config, &runtime, version)?))
        }
    };
    RECORDER.store(Some(recorder));
    let session = Session::start(runtime, agents, recorder, &config)?;
    RUNNING.store(Some(session));
    // SAFETY: each hook keeps the contract of the function that it replaces.
    unsafe { table.write(trace::install(session, root, hooks::install(session))) };
    // SAFETY: likewise.
    unsafe { table.write_later(hooks::install_later(table.read_later())) };
    if let Some(library) = &config.tool_library {
        v1::load_tool(session, library, &mut table);
    }
    Ok(())
}

/// Runs in the last `hsa_shut_down`, while the runtime still works.
#[unsafe(no_mangle)]
pub extern "C" fn OnUnload() {
    guard(|| {
        let tool = RUNNING.load().and_then(|session| {
            session.flush_handlers(HANDLER_PATIENCE);
            v1::unload_tool()
        });
        let Some(session) = RUNNING.take() else {
            return;
        };
        for (queue, is_busy) in session.collector.close(&session.writer) {
            hooks::forget_queue(&queue);
            if !is_busy {
                queue.destroy_signals();
            }
        }
        session.platform.end();
        // A handler that is stuck is still inside the tool's code.
        if session.writer.is_stalled() {
            std::mem::forget(tool);
        }
    });
}

/// The session of the runtime that has loaded us, if any has.
pub fn running_session() -> Option<&'static Session> {
    RUNNING.load()
}

fn install_process_hooks() {
    guard::install_hook();
    // SAFETY: the functions are never unloaded, since the library is linked `nodelete`.
    unsafe {
        libc::atexit(at_exit);
        libc::pthread_atfork(None, None, Some(in_forked_child));
    }
}

/// Early in `exit`, so that handlers of the v1 API run while their program's globals are alive.
/// Destructors may still launch kernels, so nothing is closed yet.
extern "C" fn at_exit() {
    guard(|| {
        RUNNING
            .load()
            .inspect(|session| session.flush_handlers(HANDLER_PATIENCE))
    });
}

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_FINI: extern "C" fn() = at_fini;

/// Other libraries' destructors may run after this one. A handler that is registered now runs
/// after all of them.
extern "C" fn at_fini() {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    let nothing = std::ptr::null_mut();
    // SAFETY: as in `install_process_hooks`.
    if RECORDER.load().is_some() && unsafe { on_exit(at_very_end, nothing) } != 0 {
        at_very_end(0, nothing);
    }
}

/// Many programs, and HIP 5.2, exit without shutting HSA down.
extern "C" fn at_very_end(_status: c_int, _: *mut c_void) {
    guard(|| {
        trace::end_process();
        if let Some(session) = RUNNING.take() {
            session.collector.close(&session.writer);
        } else if let Some(recorder) = RECORDER.load().filter(|_| trace::is_active()) {
            writer::close_again(recorder);
        }
        RECORDER
            .load()
            .inspect(|recorder| recorder.remove_journal_if_closed());
    });
}

/// The child must not write the parent's records again. If it starts HSA, it gets its own capture.
extern "C" fn in_forked_child() {
    RECORDER.store(None);
    RUNNING.store(None);
    forget_thread_id();
}
