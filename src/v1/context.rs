//! What a `rocprofiler_t*` points to. Each dispatch in flight keeps its context alive, because
//! clients close contexts whose handlers they still expect.

// The client holds a context as a raw pointer, and its handler is called from here.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use hsa_sys::*;
use parking_lot::Mutex;

use super::Result;
use super::features::Features;
use super::pool::Pool;
use super::standalone::Standalone;
use crate::counters::Request;

pub struct Context {
    pub agent: hsa_agent_t,
    features: Option<Features>,
    role: Role,
    is_closed: AtomicBool,
    /// Of its last dispatch.
    request: Mutex<Option<Arc<Request>>>,
    /// What `get_data` left for `get_metrics`.
    outputs: Mutex<Option<Vec<f64>>>,
}

pub enum Role {
    Dispatch(rocprofiler_handler_t, *mut c_void),
    PoolEntry(Weak<Pool>, usize),
    Standalone(Box<Mutex<Standalone>>),
}

// SAFETY: the API has the handler called, with its argument, on a thread of the library.
unsafe impl Send for Role {}
// SAFETY: likewise.
unsafe impl Sync for Role {}

thread_local! {
    /// The context whose handler this thread is in, with the request of that very dispatch.
    static HANDLING: RefCell<Option<(usize, Arc<Request>)>> = const { RefCell::new(None) };
}

impl Context {
    pub fn open(agent: hsa_agent_t, features: Option<Features>, role: Role) -> *mut rocprofiler_t {
        let context = Arc::new(Self {
            agent,
            features,
            role,
            is_closed: AtomicBool::new(false),
            request: Mutex::default(),
            outputs: Mutex::default(),
        });
        Arc::into_raw(context).cast_mut().cast()
    }

    /// # Safety
    ///
    /// `handle` is null, or came from [`Self::open`] and is open or has a dispatch in flight.
    pub unsafe fn from_handle(handle: *const rocprofiler_t) -> Result<Arc<Self>> {
        let context = handle.cast::<Self>();
        if context.is_null() {
            return Err("the context is NULL".into());
        }
        // SAFETY: by the caller's promise, somebody holds a count.
        Ok(unsafe {
            Arc::increment_strong_count(context);
            Arc::from_raw(context)
        })
    }

    /// Gives up the client's own count, once.
    pub fn close(self: Arc<Self>) {
        if !self.is_closed.swap(true, Ordering::AcqRel) {
            // SAFETY: `open` left this count with the client.
            unsafe { Arc::decrement_strong_count(Arc::as_ptr(&self)) };
        }
    }

    pub fn group(&self) -> rocprofiler_group_t {
        let hardware = self.features.as_ref().map(|features| &features.hardware);
        rocprofiler_group_t {
            index: 0,
            features: hardware.map_or(std::ptr::null_mut(), |all| all.as_ptr().cast_mut()),
            feature_count: hardware.map_or(0, |all| all.len() as u32),
            context: (&raw const *self).cast_mut().cast(),
        }
    }

    pub fn standalone(&self) -> Result<&Mutex<Standalone>> {
        match &self.role {
            Role::Standalone(standalone) => Ok(standalone),
            _ => Err("the context is not standalone".into()),
        }
    }

    /// For a dispatch on `agent` that it was handed to. `None` if it counts nothing.
    pub fn request(&self, agent: hsa_agent_t) -> Result<Option<Arc<Request>>> {
        let request = match (&self.features, &self.role) {
            (_, Role::Standalone(_)) => return Err("it is standalone".into()),
            (Some(_), _) if agent.handle != self.agent.handle => {
                return Err("it was opened for another GPU".into());
            }
            (features, _) => features
                .as_ref()
                .map(|features| Request::new(features.profile.clone(), None)),
        };
        self.request.lock().clone_from(&request);
        Ok(request)
    }

    /// Its dispatch has ended.
    pub fn complete(&self, request: Option<Arc<Request>>) {
        match self.role {
            Role::Dispatch(Some(handler), argument) => {
                let group = request.as_ref().map(|_| self.group()).unwrap_or_default();
                HANDLING.set(request.map(|request| (&raw const *self as usize, request)));
                // SAFETY: the client gave the handler for this call.
                unsafe { handler(group, argument) };
                HANDLING.set(None);
            }
            _ => self.release_entry(true),
        }
    }

    /// Lets its pool go on. Without `is_complete`, no handler runs for it.
    pub fn release_entry(&self, is_complete: bool) {
        if let Role::PoolEntry(pool, place) = &self.role
            && let Some(pool) = pool.upgrade()
        {
            pool.release(*place, is_complete);
        }
    }

    pub fn get_data(&self) -> Result {
        let Some(features) = self.open_features()? else {
            return Ok(());
        };
        let outputs = if let Role::Standalone(standalone) = &self.role {
            let values = standalone.lock().values()?;
            features.fill_counters(&values);
            values.outputs
        } else {
            let request = self.handled().or_else(|| self.request.lock().clone());
            let request = request.ok_or("the context has not been given to a dispatch")?;
            let outcome = request.wait();
            let values = outcome.map_err(|cause| format!("the kernel has no counts: {cause}"))?;
            features.fill_counters(values);
            values.outputs.clone()
        };
        *self.outputs.lock() = Some(outputs);
        Ok(())
    }

    pub fn get_metrics(&self) -> Result {
        if let Some(features) = self.open_features()? {
            let outputs = self.outputs.lock();
            features.fill_metrics(outputs.as_ref().ok_or("call rocprofiler_get_data first")?);
        }
        Ok(())
    }

    fn handled(&self) -> Option<Arc<Request>> {
        let (context, request) = HANDLING
            .try_with(|handling| handling.borrow().clone())
            .ok()??;
        (context == &raw const *self as usize).then_some(request)
    }

    /// The array is no longer ours to write to once the context is closed.
    fn open_features(&self) -> Result<Option<&Features>> {
        if self.is_closed.load(Ordering::Acquire) {
            return Err("the context is closed".into());
        }
        Ok(self.features.as_ref())
    }
}
