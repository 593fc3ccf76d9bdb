//! What stacks and collectives do around a HIP call.

// It reads the arguments of C functions, and calls three of HIP's.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int};
use std::mem::transmute;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use hsaprof_capture::stacks::{CapturedLaunch, kernel_hash};
use hsaprof_capture::tracing::Domain;

use super::signatures::{Action, Role, Signature};
use super::table::{Arguments, original};
use super::{ids, is_on};
use crate::dispatch::Session;
use crate::dispatch::cause::ThreadCause;
use crate::stacks;
use crate::sys::guard::guard;
use crate::tracing::install::settings;
use crate::tracing::ring::kind;
use crate::tracing::{lock, rccl, thread, tracer};

/// While it is 0, a launch need not ask HIP whether its stream is being captured.
static OPEN_CAPTURES: AtomicU32 = AtomicU32::new(0);

pub fn is_needed(signature: &Signature, is_recorded: bool) -> bool {
    let has_stacks = settings().0.domains.has_stacks();
    match signature.role {
        Role::None => has_stacks && !is_recorded && !matches!(signature.action, Action::None),
        Role::MayWait => has_stacks && is_recorded,
        Role::LaunchesStub(_) | Role::LaunchesFunction(_) => has_stacks || is_on(Domain::Rccl),
        _ => has_stacks,
    }
}

/// Gives HIP's id of the capture that the call adds to or ends.
///
/// # Safety
///
/// They are the arguments of a function with this signature.
#[inline(always)]
pub(super) unsafe fn before(
    arguments: Arguments,
    function_id: u32,
    signature: &Signature,
) -> Option<u64> {
    match signature.role {
        Role::MayWait => {
            if let stack_id @ 1.. = stacks::current() {
                let first = u64::from(function_id << 8 | u32::from(kind::STACK));
                thread::this().put(first, stack_id.into(), &[]);
            }
            None
        }
        Role::LaunchesStub(_) | Role::LaunchesFunction(_) | Role::EndsCapture
            if OPEN_CAPTURES.load(Relaxed) > 0 =>
        {
            // SAFETY: by the caller's promise.
            capture_of(
                unsafe { arguments.stream(signature) }?,
                signature.is_per_thread,
            )
        }
        _ => None,
    }
}

/// Within a call that is recorded.
#[inline(always)]
pub fn on_entry(signature: &Signature, cause: &ThreadCause) {
    if matches!(
        signature.role,
        Role::LaunchesStub(_) | Role::LaunchesFunction(_)
    ) {
        rccl::note_launch(cause);
    }
}

/// # Safety
///
/// They are the arguments of a function with this signature, which has returned.
#[inline(always)]
pub(super) unsafe fn after(
    arguments: Arguments,
    signature: &Signature,
    capture: Option<u64>,
    has_succeeded: bool,
) {
    let is_frequent = matches!(
        signature.role,
        Role::None | Role::MayWait | Role::LaunchesStub(_) | Role::LaunchesFunction(_)
    );
    if !is_frequent || capture.is_some() {
        // SAFETY: by the caller's promise.
        guard(|| unsafe { update_captures(arguments, signature, capture, has_succeeded) });
    }
}

#[cold]
unsafe fn update_captures(
    arguments: Arguments,
    signature: &Signature,
    capture: Option<u64>,
    has_succeeded: bool,
) -> Option<()> {
    let captures = || lock(&tracer().captures);
    // SAFETY: by the promise of the caller of `after`. A call that succeeds has filled in its result.
    unsafe {
        let result_in = |word| (arguments.word(word) as *const u64).as_ref().copied();
        if let (Role::EndsCapture, Some(capture)) = (signature.role, capture) {
            let _ = OPEN_CAPTURES.fetch_update(Relaxed, Relaxed, |open| open.checked_sub(1));
            captures()?.end(capture, has_succeeded.then(|| result_in(1)).flatten());
        }
        match signature.role {
            _ if !has_succeeded => {}
            Role::BeginsCapture => _ = OPEN_CAPTURES.fetch_add(1, Relaxed),
            Role::LaunchesStub(word) | Role::LaunchesFunction(word) => {
                let launch = CapturedLaunch {
                    kernel: kernel_hash(
                        kernel_name(signature.role, arguments.word(word))?.to_bytes(),
                    ),
                    stream_id: ids::of_stream(
                        arguments.stream(signature)?,
                        signature.is_per_thread,
                    ),
                    stack_id: stacks::even_if_paused(),
                };
                captures()?.add(capture?, launch);
            }
            Role::Clones => captures()?.copy(arguments.word(1), result_in(0)?),
            Role::DropsGraph => captures()?.forget(arguments.word(0)),
            Role::Instantiates => {
                let graph =
                    captures()?.instantiate(arguments.word(1), ids::GRAPHS.of(result_in(0)?))?;
                Session::running()?.recorder.announce(graph.into());
            }
            _ => {}
        }
    }
    Some(())
}

/// It comes before the program's call, so that HIP's last error is that call's.
#[cold]
fn capture_of(stream: u64, is_per_thread: bool) -> Option<u64> {
    static ASK: OnceLock<Option<usize>> = OnceLock::new();
    type Ask = unsafe extern "C" fn(stream: u64, status: *mut c_int, id: *mut u64) -> c_int;
    let stream = match stream {
        0 if is_per_thread => ids::STREAM_PER_THREAD,
        // The default stream cannot be captured.
        0 | ids::LEGACY_STREAM => return None,
        _ => stream,
    };
    let ask = (*ASK.get_or_init(|| original("hipStreamGetCaptureInfo")))?;
    let (mut status, mut id) = (0, 0);
    // SAFETY: that is its type, and the stream is the program's.
    let failure = unsafe { transmute::<usize, Ask>(ask)(stream, &mut status, &mut id) };
    (failure == 0 && status != 0).then_some(id)
}

/// # Safety
///
/// HIP has just accepted `kernel` in a launch of this role.
unsafe fn kernel_name<'a>(role: Role, kernel: u64) -> Option<&'a CStr> {
    type Name = unsafe extern "C" fn(kernel: u64, stream: u64) -> *const c_char;
    let name = original(match role {
        Role::LaunchesStub(_) => "hipKernelNameRefByPtr",
        _ => "hipKernelNameRef",
    })?;
    // SAFETY: the second takes no stream, and ignores one. Both give null or a string that HIP keeps.
    unsafe {
        transmute::<usize, Name>(name)(kernel, 0)
            .as_ref()
            .map(|name| CStr::from_ptr(name))
    }
}
