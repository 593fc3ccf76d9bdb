//! The state of the API, and its one link to the dispatch path.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CString;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crossbeam_utils::atomic::AtomicCell;
use hsa_sys::hsa_status_t;
use hsa_sys::table::Functions;
use parking_lot::Mutex;

use super::{callbacks, client, hsa_callbacks, tool};
use crate::counters::{Platform, Profile};
use crate::dispatch::{Accepted, Observer, Origin, Queue};
use crate::sys::hsa::Packet;

/// `ROCP_HSA_INTERCEPT`, which a tool library may change while it loads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intercept {
    Off,
    /// Untimed, and the callback is told nothing about the kernel. Clients test for that.
    Lean,
    Untimed,
    Timed,
}

/// The API's functions may be called before `hsa_init` and after `hsa_shut_down`, so this belongs to
/// no session.
pub(super) static API: Api = Api {
    intercept: AtomicCell::new(Intercept::Off),
    profiled_queues: Mutex::new(BTreeSet::new()),
    queue_callbacks: Mutex::new(None),
    is_started: AtomicBool::new(false),
    hsa_callbacks: Mutex::new(None),
    wrapped: AtomicCell::new(None),
    waiting_clients: AtomicUsize::new(0),
    tool: Mutex::new(None),
    platform_without_session: Mutex::new(None),
    profiles: Mutex::new(BTreeMap::new()),
    texts: Mutex::new(BTreeSet::new()),
    clock_offsets: OnceLock::new(),
};

pub(super) struct Api {
    pub intercept: AtomicCell<Intercept>,
    /// The ids of those that are timed whatever `intercept` says.
    pub profiled_queues: Mutex<BTreeSet<u32>>,
    pub queue_callbacks: Mutex<Option<callbacks::Installed>>,
    /// Whether dispatches are offered to those.
    pub is_started: AtomicBool,
    pub hsa_callbacks: Mutex<Option<hsa_callbacks::Installed>>,
    /// The runtime's tables as they were before `hsa_hooks`, with our other hooks in them.
    pub wrapped: AtomicCell<Option<&'static Functions>>,
    pub waiting_clients: AtomicUsize,
    pub tool: Mutex<Option<tool::Loaded>>,
    pub platform_without_session: Mutex<Option<&'static Platform>>,
    /// For dispatches, by the address of the agent and the names.
    pub profiles: Mutex<BTreeMap<(usize, String), Arc<Profile>>>,
    /// Strings that the API has given out, and that must last for ever.
    pub texts: Mutex<BTreeSet<CString>>,
    /// For each of Linux's clocks, what to add to a time of ours, and its error.
    pub clock_offsets: OnceLock<[(u64, u64); 5]>,
}

/// For a new session.
pub fn observer(intercept: Intercept) -> &'static dyn Observer {
    API.intercept.store(intercept);
    &API
}

impl Observer for Api {
    fn queue_created(&self, queue: &Queue) -> hsa_status_t {
        callbacks::queue_created(queue)
    }

    fn queue_destroying(&self, queue: &Queue) -> hsa_status_t {
        callbacks::queue_destroying(queue)
    }

    fn packet_submitted(&self, queue: &Queue, packet: &Packet) {
        hsa_callbacks::report_packet(queue, packet);
    }

    fn offer(&self, queue: &Queue, index: u64, kernel: Packet, origin: Origin) -> Option<Accepted> {
        client::offer(queue, index, kernel, origin)
    }

    fn is_waiting(&self) -> bool {
        self.waiting_clients.load(Relaxed) > 0
    }
}
