//! One dispatch that a client has accepted: its callback on the submitting thread, and its record
//! and handler on the writer thread.

// It calls the client's functions, and shares a record with it.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use hsa_sys::*;
use hsaprof_capture::Dispatch;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::api::V1Context;
use super::callbacks;
use crate::config::Intercept;
use crate::hsa::{Packet, Signal};
use crate::mode;
use crate::os::now_ns;
use crate::queue::{Origin, Queue};
use crate::session::Session;

static WAITING: AtomicUsize = AtomicUsize::new(0);

/// Whether any client is waiting for a handler.
pub fn is_waiting() -> bool {
    WAITING.load(Ordering::Relaxed) > 0
}

/// It copies what it needs from the client's context, which may be closed while it is in flight.
pub struct Client {
    /// The callback sees the packet with its private signal, before the gate has assigned one.
    signal: Signal,
    session: &'static Session,
    record: *mut rocprofiler_dispatch_record_t,
    handler: rocprofiler_handler_t,
    handler_argument: *mut c_void,
}

// SAFETY: the API has the record filled and the handler called on a thread of the library.
unsafe impl Send for Client {}

/// The clients of one queue's dispatches, by packet index. Without a client it takes no lock.
#[derive(Default)]
pub struct Clients(Mutex<FxHashMap<u64, Box<Client>>>);

impl Clients {
    pub fn insert(&self, index: u64, client: Box<Client>) {
        self.0.lock().insert(index, client);
    }

    pub fn signal(&self, index: u64) -> Option<Signal> {
        mode::has_v1_client().then(|| Some(self.0.lock().get(&index)?.signal))?
    }

    pub fn remove(&self, index: u64) -> Option<Box<Client>> {
        mode::has_v1_client().then(|| self.0.lock().remove(&index))?
    }

    /// Those of dispatches that will never complete.
    pub fn clear(&self) {
        self.0.lock().clear();
    }
}

/// Shows a dispatch to the dispatch callback. `Some` if it is to be timed for the client.
pub fn offer(queue: &Queue, index: u64, packet: Packet, origin: Origin) -> Option<Box<Client>> {
    let session = queue.session();
    let installed = callbacks::for_dispatch(session)?;
    let callback = installed.functions.dispatch?;
    let mut client = match session.intercept {
        Intercept::Timed => Some(Client::new(session, origin.time_ns)?),
        _ => None,
    };

    let shown =
        (client.as_ref()).map_or(packet, |c| packet.with_completion_signal(c.signal.handle()));
    let kernel = session.kernels.for_v1(session, packet.kernel_object());
    let data = rocprofiler_callback_data_t {
        agent: queue.agent.handle,
        agent_index: session.v1_agent_index(queue.agent),
        queue: queue.ring.handle(),
        queue_index: index,
        queue_id: queue.id,
        completion_signal: hsa_signal_t {
            handle: packet.completion_signal(),
        },
        packet: (&raw const shown).cast(),
        kernel_name: kernel.name.as_ptr(),
        kernel_object: packet.kernel_object(),
        kernel_code: kernel.host_descriptor as *const amd_kernel_code_t,
        thread_id: origin.thread_id,
        record: client.as_ref().map_or(ptr::null(), |client| client.record),
    };
    let mut group = rocprofiler_group_t::default();
    // SAFETY: everything that `data` points to outlives the call. A context in the group is one
    // that `rocprofiler_open` made.
    let context = unsafe {
        let accepted = callback(&data, installed.user_data, &mut group) == HSA_STATUS_SUCCESS;
        accepted
            .then(|| group.context.cast::<V1Context>().as_ref())
            .flatten()
    };
    match (context, &mut client) {
        (Some(context), Some(client)) => {
            (client.handler, client.handler_argument) = (context.handler, context.handler_argument);
            session.collector.hurry();
        }
        _ => client.take()?.decline(),
    }
    client
}

impl Client {
    fn new(session: &'static Session, submit_ns: u64) -> Option<Box<Self>> {
        let signal = session.runtime.create_signal().inspect_err(|&status| {
            let cause = session.runtime.describe(status);
            let text = format!("a dispatch callback was skipped for want of a signal: {cause}");
            session.recorder.notice(text);
        });
        let signal = signal.ok()?;
        // SAFETY: clients release the record with `free` or `delete`, so it comes from libc.
        let record = unsafe {
            let record = libc::calloc(1, size_of::<rocprofiler_dispatch_record_t>());
            record.cast::<rocprofiler_dispatch_record_t>().as_mut()?
        };
        record.dispatch = submit_ns;
        WAITING.fetch_add(1, Ordering::Relaxed);
        Some(Box::new(Self {
            signal,
            session,
            record,
            handler: None,
            handler_argument: ptr::null_mut(),
        }))
    }

    fn decline(self) {
        // SAFETY: the record of a declined dispatch is still ours.
        unsafe { libc::free(self.record.cast()) };
        self.session.runtime.destroy_signal(self.signal);
    }

    /// If the GPU gave no times, `begin` and `end` stay 0.
    pub fn complete(self, timed: Option<Dispatch>) {
        let dispatch = timed.unwrap_or_default();
        let complete_ns = timed.map_or_else(now_ns, |dispatch| dispatch.complete_ns);
        // SAFETY: the client only reads the record until `complete` is set, and may free it right
        // after, so that is our last access. The handler was given for this call.
        unsafe {
            (&raw mut (*self.record).begin).write_volatile(dispatch.begin_ns);
            (&raw mut (*self.record).end).write_volatile(dispatch.end_ns);
            AtomicU64::from_ptr(&raw mut (*self.record).complete)
                .store(complete_ns, Ordering::Release);
            if let Some(handler) = self.handler {
                handler(rocprofiler_group_t::default(), self.handler_argument);
            }
        }
        self.session.runtime.destroy_signal(self.signal);
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        WAITING.fetch_sub(1, Ordering::Relaxed);
    }
}
