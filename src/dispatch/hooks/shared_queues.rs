//! Queues that outlive the program's use of them, since the runtime gives them to whoever asks next.

use hsa_sys::hsa_queue_t;
use parking_lot::Mutex;

#[derive(Default)]
pub struct SharedQueues {
    pub(super) cooperative: Mutex<Vec<Cooperative>>,
    pub(super) counted: Mutex<Vec<Counted>>,
}

/// The runtime has one cooperative queue for each GPU, and counts its users. Destroying our
/// intercept queue around it would free it under the runtime's feet. So we stand for all of its
/// users, and after the last we give up our count of the inner queue and abandon the outer one.
/// ROCr 7.2 crashes in `hsa_shut_down` if any count is left.
pub(super) struct Cooperative {
    pub agent: u64,
    pub intercepted: usize,
    pub inner: usize,
    pub users: u32,
}

/// Stands in for a counted queue. Like the runtime's it outlives its release, with what it holds.
pub(super) struct Counted {
    pub handle: usize,
    pub agent: u64,
    /// The priority, the callback and its data.
    pub settings: [usize; 3],
    pub is_acquired: bool,
}

impl SharedQueues {
    /// False if it is no counted queue.
    pub(super) fn release_counted(&self, handle: *mut hsa_queue_t) -> bool {
        let mut all = self.counted.lock();
        let queue = all.iter_mut().find(|queue| queue.handle == handle as usize);
        queue.map(|queue| queue.is_acquired = false).is_some()
    }

    /// A user is done with `handle`, which may be any queue. Gives the one to destroy, if any.
    pub(super) fn release(&self, handle: *mut hsa_queue_t) -> Option<*mut hsa_queue_t> {
        if self.release_counted(handle) {
            return None;
        }
        let address = handle as usize;
        let mut all = self.cooperative.lock();
        let Some(place) = all.iter().position(|queue| queue.intercepted == address) else {
            return Some(handle);
        };
        all[place].users -= 1;
        (all[place].users == 0).then(|| all.remove(place).inner as _)
    }
}
