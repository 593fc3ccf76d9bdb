//! Our signals on their way round: free, on a packet, harvested, and free again.
//!
//! ```text
//!        taken            sent            freed
//!   … ─────┼── in flight ───┼───── free ─────┼── …
//!      harvester         handler         harvester
//! ```
//!
//! One ring serves both directions, so the handler takes a signal and reports its packet in one
//! step. Signals return in any order: a long kernel keeps only its own.

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use crate::record::context::Context;
use crate::sys::hsa::{Packet, Signal};
use crate::sys::sync::atomic::{AtomicU16, AtomicU64, AtomicUsize, Ordering};
use crate::sys::sync::{AtomicCell, boxed_array, prefetch_after};

pub const MAX_SIGNALS: usize = 4096;
/// How far the harvester prefetches.
const AHEAD: usize = 12;

/// One of our signals, and the packet that it rides on.
#[derive(Clone, Copy)]
pub struct Probe {
    pub index: u64,
    /// `None` for a marker, which only shows how far the GPU has come.
    pub context: Option<Context>,
    /// The signal to give back.
    pub signal: Signal,
    pub extras: Extras,
}

/// What few probes have.
#[derive(Clone, Copy, Default)]
pub struct Extras {
    /// On the packet in the place of the probe's signal, for a client who was shown it in advance.
    pub substitute: Option<Signal>,
    /// The program's signal: either still on the packet, or replaced by ours.
    pub kept: Option<Signal>,
    pub replaced: Option<Signal>,
}

impl Probe {
    /// The signal of ours that falls when the packet has ended.
    #[inline(always)]
    pub fn carried(&self) -> Signal {
        self.extras.substitute.unwrap_or(self.signal)
    }
}

/// A cache line each, since the two ends work on neighbours.
#[derive(Default)]
#[repr(align(64))]
struct Slot {
    signal: AtomicCell<Option<Signal>>,
    index: AtomicU64,
    context: AtomicCell<Option<Context>>,
    header: AtomicU16,
    /// The harvester empties these, so that the handler's short way need not.
    extra_count: AtomicU16,
    extras: [AtomicCell<Option<Signal>>; 3],
}

struct Shared {
    sent: CachePadded<AtomicUsize>,
    freed: CachePadded<AtomicUsize>,
    slots: Box<[Slot; MAX_SIGNALS]>,
}

/// At most [`MAX_SIGNALS`] armed signals.
pub fn ring(signals: &[Signal]) -> (Sender, Receiver) {
    let shared = Arc::new(Shared {
        sent: CachePadded::default(),
        freed: CachePadded::default(),
        slots: boxed_array(|_| Slot::default()),
    });
    let mut receiver = Receiver {
        shared: shared.clone(),
        taken: 0,
        sent: 0,
        freed: 0,
    };
    signals.iter().for_each(|&signal| receiver.free(signal));
    receiver.publish();
    let sender = Sender {
        shared,
        sent: 0,
        freed: 0,
    };
    (sender, receiver)
}

/// The handler's end. Each end keeps a copy of the other's count, and rarely reads the shared one.
pub struct Sender {
    shared: Arc<Shared>,
    sent: usize,
    freed: usize,
}

impl Sender {
    /// The next probe, if a signal is free. Nothing happens until it is sent.
    #[inline(always)]
    pub fn prepare(&mut self) -> Option<Prepared<'_>> {
        let (shared, place) = (&*self.shared, self.sent);
        if place == self.freed {
            self.freed = shared.freed.load(Ordering::Acquire);
            if place == self.freed {
                return None;
            }
        }
        let slot = &shared.slots[place % MAX_SIGNALS];
        Some(Prepared {
            signal: slot.signal.load()?,
            slot,
            place,
            sent: (&mut self.sent, &shared.sent),
        })
    }
}

pub struct Prepared<'a> {
    pub signal: Signal,
    slot: &'a Slot,
    place: usize,
    sent: (&'a mut usize, &'a AtomicUsize),
}

impl Prepared<'_> {
    pub fn annotate(&self, extras: Extras) {
        let [substitute, kept, replaced] = &self.slot.extras;
        substitute.store(extras.substitute);
        kept.store(extras.kept);
        replaced.store(extras.replaced);
        let count = [extras.substitute, extras.kept, extras.replaced]
            .iter()
            .flatten()
            .count();
        self.slot.extra_count.store(count as u16, Ordering::Relaxed);
    }

    #[inline(always)]
    pub fn send(self, index: u64, packet: &Packet, context: Option<Context>) {
        prefetch_after::<{ 2 * size_of::<Slot>() }, _>(self.slot);
        self.slot.index.store(index, Ordering::Relaxed);
        self.slot.header.store(packet.header(), Ordering::Relaxed);
        self.slot.context.store(context);
        *self.sent.0 = self.place + 1;
        self.sent.1.store(self.place + 1, Ordering::Release);
    }
}

/// The harvester's end.
pub struct Receiver {
    shared: Arc<Shared>,
    taken: usize,
    sent: usize,
    freed: usize,
}

impl Receiver {
    /// Takes note of what has been sent by now. Later probes wait for the next call.
    pub fn refresh(&mut self) {
        self.sent = self.shared.sent.load(Ordering::Acquire);
    }

    pub fn is_empty(&self) -> bool {
        self.taken == self.sent
    }

    /// Whether the oldest probe has the barrier bit and has completed, so that all before it have.
    pub fn has_ended_behind_barrier(&self) -> bool {
        let slot = &self.shared.slots[self.taken % MAX_SIGNALS];
        !self.is_empty()
            && Packet::has_barrier_bit(slot.header.load(Ordering::Relaxed))
            && slot.signal.load().is_some_and(Signal::has_completed)
    }

    /// The signal of a probe that will be taken a little later.
    #[inline(always)]
    pub fn signal_ahead(&self) -> Option<Signal> {
        let slot = &self.shared.slots[(self.taken + AHEAD) % MAX_SIGNALS];
        prefetch_after::<{ AHEAD * size_of::<Slot>() }, _>(slot);
        (self.taken + AHEAD < self.sent).then(|| slot.signal.load())?
    }

    /// The oldest probe, unless its packet has the barrier bit and `is_blocked` is set.
    #[inline(always)]
    pub fn take(&mut self, is_blocked: bool) -> Option<Probe> {
        let slot = &self.shared.slots[self.taken % MAX_SIGNALS];
        if self.is_empty()
            || (is_blocked && Packet::has_barrier_bit(slot.header.load(Ordering::Relaxed)))
        {
            return None;
        }
        self.taken += 1;
        slot.extra_count.store(0, Ordering::Relaxed);
        let [substitute, kept, replaced] = slot.extras.each_ref().map(|extra| {
            let signal = extra.load();
            extra.store(None);
            signal
        });
        Some(Probe {
            index: slot.index.load(Ordering::Relaxed),
            context: slot.context.load(),
            signal: slot.signal.load()?,
            extras: Extras {
                substitute,
                kept,
                replaced,
            },
        })
    }

    /// Takes and frees the oldest probes for as long as they are on kernels, have no extras, and
    /// have completed. `finish` must arm the signal, and is also shown a later one. Gives the index
    /// of the last.
    #[inline(always)]
    pub fn recycle_plain(
        &mut self,
        mut finish: impl FnMut(Context, Signal, Option<Signal>),
    ) -> Option<u64> {
        let (slots, first, sent) = (&*self.shared.slots, self.taken, self.sent);
        // Each that is taken is freed, so the two ends stay this far apart.
        let (mut taken, apart) = (first, self.freed - first);
        while taken != sent
            && let slot = &slots[taken % MAX_SIGNALS]
            && slot.extra_count.load(Ordering::Relaxed) == 0
            && let Some(signal) = slot.signal.load().filter(|signal| signal.has_completed())
            && let Some(context) = slot.context.load()
        {
            let later = &slots[(taken + AHEAD) % MAX_SIGNALS];
            prefetch_after::<{ AHEAD * size_of::<Slot>() }, _>(later);
            finish(context, signal, later.signal.load());
            slots[(taken + apart) % MAX_SIGNALS]
                .signal
                .store(Some(signal));
            taken += 1;
        }
        (self.taken, self.freed) = (taken, taken + apart);
        // The handler cannot have that slot again before `publish`.
        (taken != first).then(|| {
            slots[(taken - 1) % MAX_SIGNALS]
                .index
                .load(Ordering::Relaxed)
        })
    }

    /// `signal` is armed, and no more than [`MAX_SIGNALS`] are in the ring.
    #[inline(always)]
    pub fn free(&mut self, signal: Signal) {
        self.shared.slots[self.freed % MAX_SIGNALS]
            .signal
            .store(Some(signal));
        self.freed += 1;
    }

    /// Lets the handler have the signals that were freed.
    pub fn publish(&self) {
        self.shared.freed.store(self.freed, Ordering::Release);
    }
}
