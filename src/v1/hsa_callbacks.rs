//! The client's callbacks for packets, memory and code.

// It calls the client's functions.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null;

use hsa_sys::*;

use super::observer::API;
use crate::dispatch::Queue;
use crate::sys::hsa::Packet;
use crate::sys::mode;

pub(super) type Event = rocprofiler_hsa_callback_data_t__bindgen_ty_1;

#[derive(Clone, Copy)]
pub(super) struct Installed(pub rocprofiler_hsa_callbacks_t, pub *mut c_void);

// SAFETY: the API lets the library call these, with this pointer, from any thread.
unsafe impl Send for Installed {}

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn set(installed: Option<Installed>) {
    if installed.is_some() {
        mode::set_client();
    }
    *API.hsa_callbacks.lock() = installed;
}

/// Calls the callback of kind `id`, if there is one, with what `fill` writes.
pub(super) fn report(id: rocprofiler_hsa_cb_id_t, fill: impl FnOnce(&mut Event)) {
    let Some(Installed(all, argument)) = *API.hsa_callbacks.lock() else {
        return;
    };
    let by_id = [
        all.allocate,
        all.device,
        all.memcopy,
        all.submit,
        all.ksymbol,
        all.codeobj,
    ];
    if let Some(&Some(callback)) = by_id.get(id as usize)
        && !IS_INSIDE.replace(true)
    {
        let mut data = rocprofiler_hsa_callback_data_t::default();
        fill(&mut data.__bindgen_anon_1);
        // SAFETY: the client installed it for this call.
        unsafe { callback(id, &data, argument) };
        IS_INSIDE.set(false);
    }
}

pub fn report_packet(queue: &Queue, packet: &Packet) {
    let session = queue.session();
    report(ROCPROFILER_HSA_CB_ID_SUBMIT, |event| {
        let name = || session.kernels.names(packet.kernel_object()).name;
        event.submit = rocprofiler_hsa_callback_data_t__bindgen_ty_1__bindgen_ty_4 {
            packet: (&raw const *packet).cast(),
            kernel_name: packet
                .is_kernel()
                .then(name)
                .map_or(null(), |name| name.as_ptr()),
            queue: queue.ring.handle(),
            device_type: HSA_DEVICE_TYPE_GPU,
            device_id: session.platform.v1_agent_index(queue.agent),
        };
    });
}
