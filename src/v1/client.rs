//! One dispatch that a client has accepted: its callback on the submitting thread, and its record
//! and handler on the writer thread.

// It calls the client's functions, and shares a record with it.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use hsa_sys::*;
use hsaprof_capture::Dispatch;

use super::callbacks;
use super::context::Context;
use super::observer::{API, Intercept};
use crate::counters::Request;
use crate::dispatch::{self, Accepted, Origin, Queue, Session};
use crate::sys::hsa::{Packet, Signal};
use crate::sys::os::now_ns;

struct Client {
    /// `None` until the callback has accepted the dispatch, and once its handler has run.
    context: Option<Arc<Context>>,
    /// `None` unless it is timed. The callback sees the packet with this signal, before the gate
    /// has assigned one. The harvester destroys it.
    signal: Option<Signal>,
    record: *mut rocprofiler_dispatch_record_t,
    request: Option<Arc<Request>>,
}

// SAFETY: the API has the record filled and the handler called on a thread of the library.
unsafe impl Send for Client {}

/// Shows a dispatch to the dispatch callback. `Some` if it is to be timed or counted for the client.
pub fn offer(queue: &Queue, index: u64, packet: Packet, origin: Origin) -> Option<Accepted> {
    let session = queue.session();
    let installed = callbacks::for_dispatch(queue)?;
    let callback = installed.functions.dispatch?;
    let mut client = Client::new();
    let intercept = callbacks::intercept(queue);
    if intercept == Intercept::Timed {
        client.start_record(session, origin.time_ns)?;
    }

    let shown = client.signal.map_or(packet, |signal| {
        packet.with_completion_signal(signal.handle())
    });
    let kernel = session.kernels.names(packet.kernel_object());
    let mut data = rocprofiler_callback_data_t {
        agent: queue.agent.handle,
        agent_index: session.platform.v1_agent_index(queue.agent),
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
        record: client.record,
    };
    if intercept == Intercept::Lean {
        (data.kernel_name, data.kernel_code) = (ptr::null(), ptr::null());
        (data.kernel_object, data.thread_id) = (0, 0);
    }
    let mut group = rocprofiler_group_t::default();
    // SAFETY: everything that `data` points to outlives the call. A context in the group is one
    // that `rocprofiler_open` made.
    let context = unsafe {
        let accepted = callback(&data, installed.user_data, &mut group) == HSA_STATUS_SUCCESS;
        accepted.then(|| Context::from_handle(group.context).ok())
    };
    let context = context.flatten().filter(|context| {
        let request = context.request(queue.agent.handle).inspect_err(|cause| {
            let text = format!("a dispatch callback's context is not used, because {cause}");
            session.recorder.notice(text);
            // Otherwise its pool would wait for it for ever.
            context.release_entry(false);
        });
        request.map(|request| client.request = request).is_ok()
    });
    client.context = context;
    if client.context.is_none() || (client.signal.is_none() && client.request.is_none()) {
        client.decline(session);
        return None;
    }
    Some(Accepted {
        signal: client.signal,
        request: client.request.clone(),
        client,
    })
}

impl Client {
    fn new() -> Box<Self> {
        API.waiting_clients.fetch_add(1, Ordering::Relaxed);
        Box::new(Self {
            context: None,
            signal: None,
            record: ptr::null_mut(),
            request: None,
        })
    }

    fn start_record(&mut self, session: &Session, submit_ns: u64) -> Option<()> {
        let signal = session.runtime.create_signal().inspect_err(|&status| {
            let cause = session.runtime.describe(status);
            let text = format!("a dispatch callback was skipped for want of a signal: {cause}");
            session.recorder.notice(text);
        });
        self.signal = Some(signal.ok()?);
        // SAFETY: clients release the record with `free` or `delete`, so it comes from libc.
        let record = unsafe {
            let record = libc::calloc(1, size_of::<rocprofiler_dispatch_record_t>());
            record.cast::<rocprofiler_dispatch_record_t>().as_mut()?
        };
        record.dispatch = submit_ns;
        self.record = record;
        Some(())
    }

    fn decline(self, session: &Session) {
        // SAFETY: the record of a declined dispatch is still ours.
        unsafe { libc::free(self.record.cast()) };
        self.signal
            .inspect(|&signal| session.runtime.destroy_signal(signal));
    }
}

impl dispatch::Client for Client {
    /// If the GPU gave no times, `begin` and `end` stay 0.
    fn complete(mut self: Box<Self>, timed: Option<Dispatch>) {
        let dispatch = timed.unwrap_or_default();
        let complete_ns = timed.map_or_else(now_ns, |dispatch| dispatch.complete_ns);
        if !self.record.is_null() {
            // SAFETY: the client only reads the record until `complete` is set, and may free it
            // right after, so that is our last access.
            unsafe {
                (&raw mut (*self.record).begin).write_volatile(dispatch.begin_ns);
                (&raw mut (*self.record).end).write_volatile(dispatch.end_ns);
                AtomicU64::from_ptr(&raw mut (*self.record).complete)
                    .store(complete_ns, Ordering::Release);
            }
        }
        if let Some(context) = self.context.take() {
            context.complete(self.request.take());
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.context
            .as_ref()
            .inspect(|context| context.release_entry(false));
        API.waiting_clients.fetch_sub(1, Ordering::Relaxed);
    }
}
