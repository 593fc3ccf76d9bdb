//! Why a thread is submitting packets. Tracing sets it around each call, and reserving a slot notes it.

// A reference to a thread-local.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use crate::stacks;

/// Each part is 0 where it is unknown.
#[derive(Clone, Copy, Default)]
pub struct Cause {
    pub correlation_id: u64,
    pub target: Target,
    pub place: Place,
    pub stack_id: u32,
}

/// Where a HIP call sends its work.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub struct Target {
    pub stream_id: u32,
    /// Set only while the graph is being launched.
    pub graph_id: u32,
}

/// Where a packet stands in the launch of a graph.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub struct Place {
    pub launch: u32,
    /// The packets that the launch has reserved before it, on any queue.
    pub packet: u32,
}

pub struct ThreadCause {
    pub correlation_id: Cell<u64>,
    pub target: Cell<Target>,
    pub place: Cell<Place>,
    /// Of its last reservation.
    stack_id: Cell<u32>,
}

thread_local! {
    static CAUSE: ThreadCause = const {
        ThreadCause {
            correlation_id: Cell::new(0),
            target: Cell::new(Target { stream_id: 0, graph_id: 0 }),
            place: Cell::new(Place { launch: 0, packet: 0 }),
            stack_id: Cell::new(0),
        }
    };
}

#[inline(always)]
pub fn of_this_thread() -> &'static ThreadCause {
    // SAFETY: it has no destructor, so it lasts as long as its thread, and the reference cannot
    // leave the thread, since cells are not `Sync`.
    CAUSE.with(|cause| unsafe { &*std::ptr::from_ref(cause) })
}

impl ThreadCause {
    #[inline(always)]
    pub fn get(&self) -> Cause {
        Cause {
            correlation_id: self.correlation_id.get(),
            target: self.target.get(),
            place: self.place.get(),
            stack_id: self.stack_id.get(),
        }
    }

    /// The cause of the first of `packets` that this thread is reserving.
    #[inline(always)]
    pub(super) fn reserve(&self, packets: u64) -> Cause {
        if stacks::are_on() {
            self.note_stack();
        }
        let cause = self.get();
        self.place.set(cause.place.after(packets as u32));
        cause
    }

    /// All packets of one graph launch have the stack of the first.
    #[inline(never)]
    fn note_stack(&self) {
        if self.target.get().graph_id == 0 || self.place.get().packet == 0 {
            self.stack_id.set(stacks::current());
        }
    }
}

impl Place {
    #[inline(always)]
    pub(super) fn after(self, packets: u32) -> Self {
        let packet = self.packet.wrapping_add(packets);
        Self { packet, ..self }
    }
}

/// More launches than threads can be making at one time.
const LAUNCHES: usize = 1024;

/// Numbers the kernels of each graph launch. HIP submits them in the same order every time, so the
/// number names a node.
///
/// A packet may be admitted by another thread that uses its queue, and so after a later packet of
/// another queue. Those two get no number, rather than each other's.
pub struct GraphLaunches {
    next: AtomicU32,
    /// For each launch, the packets that have been admitted, and in the upper half its kernels.
    admitted: Box<[AtomicU64]>,
}

impl Default for GraphLaunches {
    fn default() -> Self {
        Self {
            next: AtomicU32::new(0),
            admitted: (0..LAUNCHES).map(|_| AtomicU64::new(0)).collect(),
        }
    }
}

impl GraphLaunches {
    /// The place of a new launch's first packet.
    pub fn begin(&self) -> Place {
        let launch = self.next.fetch_add(1, Relaxed) % LAUNCHES as u32;
        if let Some(admitted) = self.admitted.get(launch as usize) {
            admitted.store(0, Relaxed);
        }
        Place { launch, packet: 0 }
    }

    pub(super) fn awaits_first_node(&self, cause: Cause) -> bool {
        self.of(cause)
            .is_some_and(|admitted| admitted.load(Relaxed) >> 32 == 0)
    }

    /// For every packet. Gives a node's number, from 1, or else 0.
    #[inline(always)]
    pub(super) fn admit(&self, cause: Cause, is_node: bool) -> u64 {
        let Some(admitted) = self.of(cause) else {
            return 0;
        };
        let before = admitted.fetch_add(1 | u64::from(is_node) << 32, Relaxed);
        if is_node && before as u32 == cause.place.packet {
            (before >> 32) + 1
        } else {
            0
        }
    }

    #[inline(always)]
    fn of(&self, cause: Cause) -> Option<&AtomicU64> {
        let admitted = self.admitted.get(cause.place.launch as usize);
        admitted.filter(|_| cause.target.graph_id != 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn barriers_are_no_nodes_and_kernels_that_change_places_get_none() {
        let launches = GraphLaunches::default();
        let (first, target) = (
            launches.begin(),
            Target {
                stream_id: 1,
                graph_id: 1,
            },
        );
        let admit = |packet, is_kernel| {
            let place = first.after(packet);
            launches.admit(
                Cause {
                    target,
                    place,
                    ..Cause::default()
                },
                is_kernel,
            )
        };
        assert_eq!(admit(0, false), 0);
        assert_eq!([1, 3, 2, 4].map(|packet| admit(packet, true)), [1, 0, 0, 4]);
    }
}
