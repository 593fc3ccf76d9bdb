//! The exported functions of `include/hsaprof.h`, which documents them.

// These are C entry points. Each pointer is null or what the header says it is.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use hsa_sys::*;

use crate::counters::contexts::{Context, Entry, LAUNCH, State};
use crate::counters::listener::Listener;
use crate::counters::{Error, Profile};
use crate::dispatch::Session;
use crate::sys::{last_error, mode};

/// How long a flush waits for a callback that makes no progress.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(10);

/// Never repeats, so a handle from before `hsa_shut_down` finds nothing afterwards.
static NEXT_HANDLE: AtomicU64 = AtomicU64::new(LAUNCH + 1);

type Result<T = ()> = std::result::Result<T, (hsaprof_status_t, String)>;

fn entry(work: impl FnOnce(&'static Session) -> Result) -> hsaprof_status_t {
    let not_loaded = "the runtime has not loaded libhsaprof.so; name it in HSA_TOOLS_LIB or \
                      LD_PRELOAD, and call hsa_init first";
    let run = || work(Session::running().ok_or((HSAPROF_ERROR_NOT_LOADED, not_loaded.into()))?);
    match crate::sys::guard::guard(run).unwrap_or(Err((HSAPROF_ERROR, "internal error".into()))) {
        Ok(()) => HSAPROF_SUCCESS,
        Err((status, message)) => {
            last_error::set(message);
            status
        }
    }
}

fn invalid(message: &str) -> (hsaprof_status_t, String) {
    (HSAPROF_ERROR_INVALID_ARGUMENT, message.into())
}

fn no_profile(profile: hsaprof_profile_t) -> (hsaprof_status_t, String) {
    let message = format!("there is no profile {}", profile.handle);
    (HSAPROF_ERROR_PROFILE_NOT_FOUND, message)
}

fn find(state: &mut State, context: hsaprof_context_t) -> Result<&mut Context> {
    let message = || format!("there is no context {}", context.handle);
    state
        .contexts
        .get_mut(&context.handle)
        .filter(|_| context.handle != LAUNCH)
        .ok_or_else(|| (HSAPROF_ERROR_CONTEXT_NOT_FOUND, message()))
}

#[unsafe(no_mangle)]
extern "C" fn hsaprof_error_string() -> *const c_char {
    last_error::get()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsaprof_create_profile(
    agent: hsa_agent_t,
    names: *const *const c_char,
    count: usize,
    profile: Option<&mut hsaprof_profile_t>,
) -> hsaprof_status_t {
    entry(|session| {
        let out = profile.ok_or_else(|| invalid("the pointer for the result is NULL"))?;
        let gpu = session
            .platform
            .gpu(agent)
            .ok_or_else(|| invalid("the agent is not a GPU"))?;
        if names.is_null() || count == 0 {
            return Err(invalid("a profile needs at least one name"));
        }
        // SAFETY: the caller passes `count` pointers, each null or a string.
        let text = |n| unsafe { CStr::from_ptr((*names.add(n)).as_ref()?).to_str().ok() };
        let names: Option<Vec<_>> = (0..count).map(text).collect();
        let names = names.ok_or_else(|| invalid("a name is NULL or not UTF-8"))?;
        let profile = Profile::for_dispatches(gpu, &names).map_err(|error| match error {
            Error::UnknownName(text) => (HSAPROF_ERROR_COUNTER_NOT_FOUND, text),
            Error::TooManyCounters(text) => (HSAPROF_ERROR_EXCEEDS_HARDWARE_LIMIT, text),
            Error::Other(text) => (HSAPROF_ERROR, text),
        })?;
        mode::set_client();
        out.handle = NEXT_HANDLE.fetch_add(1, Relaxed);
        session.counting.lock().profiles.insert(out.handle, profile);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsaprof_destroy_profile(profile: hsaprof_profile_t) -> hsaprof_status_t {
    entry(|session| {
        let removed = session.counting.lock().profiles.remove(&profile.handle);
        removed.map(drop).ok_or_else(|| no_profile(profile))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsaprof_create_context(context: Option<&mut hsaprof_context_t>) -> hsaprof_status_t {
    entry(|session| {
        let out = context.ok_or_else(|| invalid("the pointer for the result is NULL"))?;
        out.handle = NEXT_HANDLE.fetch_add(1, Relaxed);
        session
            .counting
            .lock()
            .contexts
            .insert(out.handle, Context::default());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsaprof_destroy_context(context: hsaprof_context_t) -> hsaprof_status_t {
    entry(|session| {
        let mut state = session.counting.lock();
        let gate = find(&mut state, context)?.gate.clone();
        state.active.take_if(|active| *active == context.handle);
        state.contexts.remove(&context.handle);
        drop(state);
        session.flush(FLUSH_TIMEOUT);
        gate.close();
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsaprof_configure_dispatch(
    context: hsaprof_context_t,
    handle: hsaprof_profile_t,
    callback: hsaprof_dispatch_callback_t,
    user_data: *mut c_void,
) -> hsaprof_status_t {
    entry(|session| {
        let mut state = session.counting.lock();
        let is_started = state.active == Some(context.handle);
        let profile = state.profiles.get(&handle.handle).cloned();
        let Context { entries, gate } = find(&mut state, context)?;
        let profile = profile.ok_or_else(|| no_profile(handle))?;
        if is_started {
            let message = "the context is started; stop it before configuring it";
            return Err((HSAPROF_ERROR_CONTEXT_INVALID, message.into()));
        }
        let listener =
            callback.map(|call| Listener::new(&profile, handle, call, user_data, gate.clone()));
        entries.retain(|other| other.profile.gpu.handle().handle != profile.gpu.handle().handle);
        entries.push(Entry { profile, listener });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsaprof_start_context(context: hsaprof_context_t) -> hsaprof_status_t {
    entry(|session| {
        let mut state = session.counting.lock();
        let entries = &find(&mut state, context)?.entries;
        let is_standalone = entries
            .iter()
            .any(|entry| entry.profile.gpu.is_standalone());
        if entries.is_empty() {
            let message = "the context has no profile; call hsaprof_configure_dispatch";
            return Err((HSAPROF_ERROR_CONTEXT_INVALID, message.into()));
        }
        let other = match state.active {
            Some(LAUNCH) => "`hsaprof run --pmc`, or HSAPROF_PMC,".into(),
            Some(other) if other != context.handle => format!("context {other}"),
            _ if is_standalone => "a standalone rocprofiler context".into(),
            _ => {
                mode::set_counting();
                state.active = Some(context.handle);
                return Ok(());
            }
        };
        let message = format!("{other} is counting already, and only one can at a time");
        Err((HSAPROF_ERROR_CONTEXT_CONFLICT, message))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsaprof_stop_context(context: hsaprof_context_t) -> hsaprof_status_t {
    entry(|session| {
        let mut state = session.counting.lock();
        find(&mut state, context)?;
        state.active.take_if(|active| *active == context.handle);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsaprof_flush() -> hsaprof_status_t {
    entry(|session| {
        let message = "a callback, or the output, is making no progress";
        session
            .flush(FLUSH_TIMEOUT)
            .then_some(())
            .ok_or((HSAPROF_ERROR, message.into()))
    })
}
