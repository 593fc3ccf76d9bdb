//! Reads the settings, and puts in the hooks of the domains that are on.

// A hook for `fork`, and the runtime's tables.
#![allow(unsafe_code)]

use std::sync::OnceLock;

use crossbeam_utils::atomic::AtomicCell;
use hsa_sys::HsaApiTable;
use hsa_sys::table::Functions;
use hsaprof_capture::env;
use hsaprof_capture::tracing::{Domain, Domains, Settings};

use super::pause::{self, Reason};
use super::{TRACER, allocations, copies, hip, hsa, rccl, roctx, scratch, thread, tracer};
use crate::dispatch::Session;
use crate::stacks;
use crate::sys::os::{forget_thread_id, now_ns, say};

/// What a hook calls, and for whom. It is never emptied, so there is always a function.
pub struct Installed {
    pub session: &'static Session,
    /// The tables as they were before the hooks of tracing.
    pub inner: Functions,
    /// The callbacks for scratch memory of a tool that was loaded before us.
    pub earlier_scratch: scratch::Callbacks,
    pub scratch_owners: scratch::Owners,
}

static INSTALLED: AtomicCell<Option<&'static Installed>> = AtomicCell::new(None);

#[inline(always)]
pub fn installed() -> &'static Installed {
    INSTALLED.load().expect("hooks are installed after it")
}

/// In the library's constructor.
pub fn start() {
    settings();
    hip::attach_early();
}

/// Whether any domain is.
pub fn is_on() -> bool {
    !settings().0.domains.is_empty()
}

/// The settings, and when the library was loaded. Another library's constructor may ask first.
pub fn settings() -> &'static (Settings, u64) {
    static STARTED: OnceLock<(Settings, u64)> = OnceLock::new();
    STARTED.get_or_init(|| {
        let origin_ns = now_ns();
        let mut settings = Settings::from_environment()
            .inspect_err(|cause| say(&format!("tracing only kernels: {cause}")))
            .unwrap_or_default();
        // Lines have no place for anything but dispatches.
        if std::env::var_os(env::OUTPUT_DIR).is_none_or(|directory| directory.is_empty()) {
            settings.domains = Domains::default();
        }
        // SAFETY: the library is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(in_forked_child)) };
        if settings.domains.has(Domain::Marker) {
            roctx::turn_on();
        }
        if settings.selected_regions {
            pause::set(Reason::Program, true);
        }
        if settings.paused {
            pause::set(Reason::Outside, true);
        }
        if !settings.periods.is_empty() {
            pause::follow(&settings.periods, origin_ns);
        }
        (settings, origin_ns)
    })
}

/// The child must not write the parent's events again, and the parent's locks may be held.
extern "C" fn in_forked_child() {
    TRACER.forget();
    stacks::forget();
    thread::this().forget_ring();
    forget_thread_id();
}

/// `functions`, with the hooks of tracing on top.
///
/// # Safety
///
/// `root` is the runtime's table, and this runs inside `OnLoad`.
pub unsafe fn install(
    session: &'static Session,
    root: *mut HsaApiTable,
    mut functions: Functions,
) -> Functions {
    let (settings, origin_ns) = settings();
    pause::answer(&session.recorder.control, false);
    if !settings.periods.is_empty()
        && let Err(error) = pause::start_timer(&settings.periods, *origin_ns)
    {
        session
            .recorder
            .notice(format!("the collection period is not kept: {error}"));
    }
    let domains = settings.domains;
    if domains.is_empty() {
        return functions;
    }
    tracer();
    stacks::start(session.recorder, domains);
    // SAFETY: by the caller's promise.
    let scratch = domains
        .has(Domain::ScratchMemory)
        .then(|| unsafe { scratch::table(session, root) })
        .flatten();
    INSTALLED.store(Some(Box::leak(Box::new(Installed {
        session,
        scratch_owners: scratch::Owners::default(),
        inner: functions,
        earlier_scratch: scratch
            .as_deref()
            .map(scratch::of_earlier_tool)
            .unwrap_or_default(),
    }))));
    if let Some(callbacks) = scratch {
        scratch::install(callbacks);
    }
    if hip::wants_table() {
        hip::install(&mut functions);
    }
    if domains.has(Domain::Rccl) {
        rccl::install(&mut functions);
    }
    if domains.has(Domain::MemoryCopy) {
        copies::install(session, &mut functions);
    }
    if domains.has(Domain::MemoryAllocation) {
        allocations::install(session, &mut functions);
    }
    if domains.has(Domain::Marker) {
        roctx::listen_to_amds_library();
    }
    if domains.has(Domain::Hsa) {
        hsa::install(session, &mut functions);
    }
    functions
}
