//! What the dispatch path tells a program that profiles itself, through the v1 API. Packets are
//! shown only once [`mode::has_client`] has taken them off the short way.

use std::sync::Arc;

use hsa_sys::hsa_status_t;
use hsaprof_capture::Dispatch;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Origin, Queue};
use crate::counters::Request;
use crate::sys::hsa::{Packet, Signal};
use crate::sys::mode;

/// All but the last are called on a thread of the program.
pub trait Observer: Sync {
    /// The result becomes that of `hsa_queue_create`.
    fn queue_created(&self, queue: &Queue) -> hsa_status_t;

    /// An error keeps the queue alive.
    fn queue_destroying(&self, queue: &Queue) -> hsa_status_t;

    /// For a packet of any type.
    fn packet_submitted(&self, queue: &Queue, packet: &Packet);

    /// `Some` if this kernel is to be timed or counted for the observer.
    fn offer(&self, queue: &Queue, index: u64, kernel: Packet, origin: Origin) -> Option<Accepted>;

    /// Whether any [`Client`] is waiting for its kernel.
    fn is_waiting(&self) -> bool;
}

/// A kernel that the observer wants to hear of again.
pub struct Accepted {
    /// The signal that the kernel is to carry, in place of one of the queue's. It is destroyed for
    /// the observer.
    pub signal: Option<Signal>,
    pub request: Option<Arc<Request>>,
    pub client: Box<dyn Client>,
}

/// It is dropped unused if its kernel never ends.
pub trait Client: Send {
    /// On the writer thread. `timed` is `None` if the GPU gave no times.
    fn complete(self: Box<Self>, timed: Option<Dispatch>);
}

/// The accepted kernels of one queue, by packet index. Without a client it takes no lock.
#[derive(Default)]
pub(super) struct Clients(Mutex<FxHashMap<u64, Accepted>>);

impl Clients {
    pub fn insert(&self, index: u64, accepted: Accepted) {
        self.0.lock().insert(index, accepted);
    }

    pub fn signal(&self, index: u64) -> Option<Signal> {
        mode::has_client().then(|| self.0.lock().get(&index)?.signal)?
    }

    pub fn remove(&self, index: u64) -> Option<Box<dyn Client>> {
        mode::has_client().then(|| Some(self.0.lock().remove(&index)?.client))?
    }

    /// Drops those of kernels that will never complete.
    pub fn clear(&self) {
        // Dropping one can run the program's handlers, so the lock is released first.
        let clients = std::mem::take(&mut *self.0.lock());
        drop(clients);
    }
}
