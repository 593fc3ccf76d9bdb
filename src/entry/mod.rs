//! How the library starts and ends.
//!
//! This file has the runtime's `OnLoad` and `OnUnload`. `preload` and `register` make sure that we
//! are loaded, and before other tools. `exit` follows the ways in which a process ends.

// These are C entry points.
#![allow(unsafe_code)]

mod config;
mod exit;
mod preload;
mod register;
mod unload;

use std::ffi::c_char;
use std::time::Duration;

use hsa_sys::HsaApiTable;
use hsa_sys::table::ApiTable;

use self::config::Config;
use crate::counters::Contexts;
use crate::dispatch::{self, Ending, Session, hooks};
use crate::record::recorder::Recorder;
use crate::sys::guard::guard;
use crate::sys::hsa::Runtime;
use crate::sys::mode;
use crate::sys::os::{make_room_for_own_files, say};
use crate::tracing;
use crate::v1;

const HANDLER_TIMEOUT: Duration = Duration::from_secs(2);

/// From ROCm 5.3, the runtime calls `OnLoad` in any loaded library that has this symbol.
#[unsafe(no_mangle)]
pub static HSA_AMD_TOOL_PRIORITY: u32 = 25;

#[used]
#[unsafe(link_section = ".init_array")]
static AT_INIT: extern "C" fn() = at_init;

extern "C" fn at_init() {
    guard(exit::find_libcs_functions);
    guard(make_room_for_own_files);
    guard(preload::name_ourselves);
    guard(tracing::start);
}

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
    // SAFETY: by the caller's promise.
    let load =
        || unsafe { load(table) }.inspect_err(|cause| say(&format!("not profiling: {cause}")));
    guard(load) == Some(Ok(()))
}

unsafe fn load(root: *mut HsaApiTable) -> Result<(), String> {
    exit::install_handlers();
    // SAFETY: the runtime owns the table, and holds its start-up lock.
    let mut table = unsafe { ApiTable::new(root) }.map_err(|error| error.to_string())?;
    // The table may have come through `register` already. And ROCr 5.2 loads a library once for
    // each time that it is named.
    if Session::running().is_some() {
        return Ok(());
    }
    let config = Config::from_environment()?;
    let counting = Contexts::default();
    if let Some((names, filter)) = config.counters {
        counting.count_from_launch(names, &filter)?;
    }
    // SAFETY: `OnUnload` ends all use of the runtime.
    let (agents, runtime) = unsafe { Runtime::new(table.read()) }
        .and_then(|runtime| Ok((runtime.agents()?, runtime)))
        .map_err(|status| format!("the HSA runtime failed a query with status {status:#x}"))?;

    runtime.let_event_thread_sleep();

    // The child of a `fork` gets a capture of its own.
    let recorder = match own_session() {
        Some(earlier) => earlier.recorder,
        None => Box::leak(Box::new(Recorder::start(
            &config.output,
            &runtime,
            runtime.release(&agents),
        )?)),
    };
    let settings = dispatch::Settings {
        counting,
        turn_timeout_ns: config.turn_timeout_ms.saturating_mul(1_000_000),
        is_traced: tracing::is_on(),
        code_directory: config.code_directory,
        observer: v1::observer(config.intercept),
        events: &tracing::Source,
    };
    let session = Session::start(runtime, agents, recorder, settings)?;
    // SAFETY: each hook keeps the contract of the function that it replaces.
    unsafe { table.write(tracing::install(session, root, hooks::install())) };
    if let Some(library) = &config.tool_library {
        v1::load_tool(session, library, &mut table);
    }
    Ok(())
}

/// Runs in the last `hsa_shut_down`, before the runtime frees its signals and queues.
#[unsafe(no_mangle)]
pub extern "C" fn OnUnload() {
    guard(|| {
        let session = Session::running()?;
        session.flush_handlers(HANDLER_TIMEOUT);
        let tool = v1::unload_tool();
        if session.stop_running() {
            tracing::end_session();
            close(session, Ending::Session);
            session.release_runtime();
        }
        // A handler that is stuck is still inside the tool's code.
        if session.is_output_stalled() {
            std::mem::forget(tool);
        }
        Some(())
    });
}

fn close(session: &Session, ending: Ending) {
    if !session.close(ending) && !mode::has_failed() {
        say("the last records could not be written in time, so the output is incomplete");
    }
}

/// The newest session of this very process, whether or not it still runs.
fn own_session() -> Option<&'static Session> {
    Session::newest().filter(|session| !session.is_inherited())
}
