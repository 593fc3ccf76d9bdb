//! Rings of contexts, whose handlers run in the order in which they were fetched.

// These are C entry points. Each pointer is null or what the header says it is.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::sync::{Arc, Weak};
use std::thread::{self, ThreadId};
use std::time::Duration;

use hsa_sys::*;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::context::{Context, Role};
use super::features::Features;
use super::{Result, entry, gpu, output};
use crate::dispatch::Session;

const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Pool {
    entries: Vec<rocprofiler_pool_entry_t>,
    properties: rocprofiler_pool_properties_t,
    _payloads: Vec<PayloadBlock>,
    state: Mutex<State>,
    changed: Condvar,
}

// SAFETY: the API lets any thread use a pool. The payloads are only the client's to touch.
unsafe impl Send for Pool {}
// SAFETY: likewise.
unsafe impl Sync for Pool {}

#[repr(align(64))]
struct PayloadBlock(UnsafeCell<[u8; 64]>);

#[derive(Default)]
struct State {
    fetched: usize,
    handled: usize,
    /// For each entry whose dispatch is over: whether it completed.
    released: Vec<Option<bool>>,
    handling_thread: Option<ThreadId>,
    is_closed: bool,
}

impl Pool {
    pub fn release(&self, place: usize, is_complete: bool) {
        let mut state = self.state.lock();
        state.released[place] = Some(is_complete);
        self.handle(&mut state);
    }

    fn handle(&self, state: &mut MutexGuard<State>) {
        if state.handling_thread.is_some() {
            return;
        }
        state.handling_thread = Some(thread::current().id());
        loop {
            let place = state.handled % self.entries.len();
            let Some(is_complete) = state.released[place].take() else {
                break;
            };
            if let Some(handler) = self.properties.handler
                && is_complete
                && !state.is_closed
            {
                let (entry, argument) = (&self.entries[place], self.properties.handler_arg);
                // SAFETY: the client gave the handler for this call.
                MutexGuard::unlocked(state, || unsafe { handler(entry, argument) });
            }
            state.handled += 1;
            self.changed.notify_all();
        }
        state.handling_thread = None;
        self.changed.notify_all();
    }

    fn fetch(&self) -> Result<rocprofiler_pool_entry_t> {
        let mut state = self.state.lock();
        while state.fetched - state.handled == self.entries.len() && !state.is_closed {
            if state.handling_thread == Some(thread::current().id()) {
                return Err("all entries are in use, and a handler cannot wait for itself".into());
            }
            self.changed.wait(&mut state);
        }
        if state.is_closed {
            return Err("the pool is closed".into());
        }
        state.fetched += 1;
        Ok(self.entries[(state.fetched - 1) % self.entries.len()])
    }

    fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        self.changed.notify_all();
        while state
            .handling_thread
            .is_some_and(|handling| handling != thread::current().id())
        {
            self.changed.wait(&mut state);
        }
        for entry in &self.entries {
            // SAFETY: the pool has kept them open.
            let _ = unsafe { Context::from_handle(entry.context) }.map(Context::close);
        }
    }
}

unsafe fn pool(handle: *mut rocprofiler_pool_t) -> Result<Arc<Pool>> {
    let pool = handle.cast_const().cast::<Pool>();
    if pool.is_null() {
        return Err("the pool is NULL".into());
    }
    // SAFETY: it came from `rocprofiler_pool_open`, and the client still holds that count.
    Ok(unsafe {
        Arc::increment_strong_count(pool);
        Arc::from_raw(pool)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_pool_open(
    agent: hsa_agent_t,
    features: *mut rocprofiler_feature_t,
    feature_count: u32,
    pool: *mut *mut rocprofiler_pool_t,
    _mode: u32,
    properties: Option<&rocprofiler_pool_properties_t>,
) -> hsa_status_t {
    entry(|| {
        let (out, gpu) = (output(pool)?, gpu(agent)?);
        let properties = *properties.ok_or("the properties are NULL")?;
        let count = properties.num_entries as usize;
        if count == 0 {
            return Err("a pool needs at least one entry".into());
        }
        // SAFETY: the array is borrowed until the pool is closed.
        let borrow = || unsafe { Features::new(gpu, features, feature_count, true) };
        let features = (0..count).map(|_| (feature_count > 0).then(borrow).transpose());
        let features = features.collect::<Result<Vec<_>>>()?;
        let blocks = (properties.payload_bytes as usize).div_ceil(64).max(1);
        let mut payloads = Vec::new();
        payloads
            .try_reserve_exact(count * blocks)
            .map_err(|_| "no memory for the payloads")?;
        payloads.resize_with(count * blocks, || PayloadBlock(UnsafeCell::new([0; 64])));

        let pool = Arc::new_cyclic(|pool: &Weak<Pool>| {
            let open = |(place, features)| rocprofiler_pool_entry_t {
                context: Context::open(agent, features, Role::PoolEntry(pool.clone(), place)),
                payload: payloads[place * blocks].0.get().cast(),
            };
            Pool {
                entries: features.into_iter().enumerate().map(open).collect(),
                properties,
                _payloads: payloads,
                state: Mutex::new(State {
                    released: vec![None; count],
                    ..State::default()
                }),
                changed: Condvar::new(),
            }
        });
        // SAFETY: it is the caller's place for a pointer.
        unsafe { out.write(Arc::into_raw(pool).cast_mut().cast()) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_pool_close(handle: *mut rocprofiler_pool_t) -> hsa_status_t {
    // SAFETY: the caller's pool, whose count it gives up here.
    entry(|| unsafe {
        let pool = pool(handle)?;
        pool.close();
        Arc::decrement_strong_count(Arc::as_ptr(&pool));
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_pool_fetch(
    handle: *mut rocprofiler_pool_t,
    out: *mut rocprofiler_pool_entry_t,
) -> hsa_status_t {
    // SAFETY: the caller's pool, and its place for an entry.
    entry(|| unsafe {
        let (pool, out) = (pool(handle)?, output(out)?);
        pool.fetch().map(|entry| out.write(entry))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_pool_flush(handle: *mut rocprofiler_pool_t) -> hsa_status_t {
    entry(|| {
        // SAFETY: the caller's pool.
        unsafe { pool(handle) }?;
        Session::running().inspect(|session| session.flush_handlers(FLUSH_TIMEOUT));
        Ok(())
    })
}
