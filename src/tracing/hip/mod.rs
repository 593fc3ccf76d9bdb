//! HIP's calls. There are three ways to them, of which the first that works is taken:
//!
//! 1. `table`, from HIP 6.1: results and arguments too, and HIP's one callback stays free.
//! 2. `callback`, from 5.4.
//! 3. `callback_5_2`, before that.

// A hook in the runtime's table, and HIP's functions.
#![allow(unsafe_code)]

mod callback;
mod callback_5_2;
mod captures;
mod followed;
pub(super) mod ids;
pub(super) mod search;
mod signatures;
mod table;

use std::ffi::c_char;
use std::sync::OnceLock;

pub use captures::Captures;
use hsa_sys::hsa_status_t;
use hsa_sys::table::Functions;
use hsaprof_capture::tracing::{Domain, Function};
pub use table::{Table, take_table};

use super::install::{installed, settings};
use crate::sys::guard::guard;
use crate::sys::hsa::{call, status};
use crate::sys::os::Library;

/// Function ids below this are HIP's: its own numbers for a callback, and slots for a table.
pub const FUNCTION_IDS: u32 = 1024;

const FILE: &str = "libamdhip64";

/// The way that was found for the first HIP of the process, or `None` if it has none.
static ROUTE: OnceLock<Option<Route>> = OnceLock::new();

#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    Table,
    Callback,
    Callback5_2,
}

/// Stacks need a few of its slots, even if no call is recorded.
pub fn wants_table() -> bool {
    is_wanted() || settings().0.domains.has_stacks()
}

fn is_wanted() -> bool {
    [Domain::HipRuntime, Domain::HipCompiler]
        .into_iter()
        .any(is_on)
}

fn is_on(domain: Domain) -> bool {
    settings().0.domains.has(domain)
}

/// Whether the calls that launch kernels are traced.
pub fn traces_runtime() -> bool {
    matches!(ROUTE.get(), Some(Some(_))) && is_on(Domain::HipRuntime)
}

/// In the library's constructor, so that a program which links HIP has its very first call traced.
/// A HIP that uses rocprofiler-register will bring its tables by itself.
pub fn attach_early() {
    if is_wanted()
        && let Some(hip) = Library::loaded(FILE).next()
        && Library::loaded("librocprofiler-register").next().is_none()
    {
        find_table(hip, Table::Runtime);
    }
}

pub fn install(functions: &mut Functions) {
    functions.core.hsa_init_fn = Some(init);
    attach();
    // One that comes later is not known yet.
    if is_wanted() && matches!(ROUTE.get(), None | Some(Some(Route::Callback5_2))) {
        callback_5_2::install(functions);
    }
}

/// A HIP that is loaded after the runtime has started comes here as it starts.
unsafe extern "C" fn init() -> hsa_status_t {
    // SAFETY: it has no arguments.
    let started = unsafe { call!(installed().inner.core.hsa_init_fn,) };
    guard(attach);
    status(started)
}

/// It runs inside HIP's own start, so it makes no ordinary HIP call.
fn attach() {
    let Some(hip) = Library::loaded(FILE).next() else {
        return;
    };
    if !is_wanted() {
        find_table(hip, Table::Runtime);
        return;
    }
    let notice = |text: &str| installed().session.recorder.notice(text.into());
    match ROUTE.get_or_init(|| choose_route(hip)) {
        Some(Route::Table) => {
            find_table(hip, Table::Compiler);
            if table::has_unknown_functions() {
                notice("HIP functions that are newer than ROCm 7.2 are not traced");
            }
        }
        Some(_) => {}
        None => {
            notice("HIP calls are not traced: this HIP has no interface for tracers that is known")
        }
    }
}

fn choose_route(hip: Library) -> Option<Route> {
    if find_table(hip, Table::Runtime) {
        Some(Route::Table)
    } else if callback::attach(hip) {
        Some(Route::Callback)
    } else {
        callback_5_2::attach(hip).then_some(Route::Callback5_2)
    }
}

/// Whether the table is ours by now.
fn find_table(hip: Library, which: Table) -> bool {
    // SAFETY: that is its type. It takes any number, and starts nothing.
    let name_of = unsafe { hip.function::<extern "C" fn(u32) -> *const c_char>(c"hipApiName") };
    if let Some(name_of) = name_of.filter(|_| !which.is_taken()) {
        // HIP fills its main table at the first call, and may then bring it to `take_table`.
        if which == Table::Runtime {
            name_of(0);
        }
        if let Some(found) = search::table_near(name_of as usize, which.slots()) {
            // SAFETY: it has the shape of that table, and nothing else in HIP has.
            unsafe { take_table(which, found) };
        }
    }
    which.is_taken()
}

pub fn function(id: u32) -> Option<Function> {
    let name = table::name(id).or_else(|| callback::name(id))?.to_owned();
    let category = match domain_of(&name) {
        Domain::HipCompiler => "HIP_COMPILER_API",
        _ => "HIP_RUNTIME_API",
    };
    let category = category.into();
    Some(Function { id, name, category })
}

fn domain_of(name: &str) -> Domain {
    if name.starts_with("__hip") {
        Domain::HipCompiler
    } else {
        Domain::HipRuntime
    }
}
