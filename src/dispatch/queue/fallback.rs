//! What is left after a panic: packets pass as they are, and none of our other state is trusted.
//!
//! The gate must stay, since ROCr 5.2 aborts if the hardware ring overflows under interception. So
//! each packet is followed by a marker, and all markers count down one signal.

use std::sync::atomic::{AtomicU64, Ordering};

use super::Queue;
use crate::dispatch::signals;
use crate::sys::guard::guard;
use crate::sys::hsa::{Packet, Signal};

pub struct Fallback {
    pub signal: Signal,
    passed: AtomicU64,
}

impl Fallback {
    pub fn new(signal: Signal) -> Self {
        signal.set(i64::MAX);
        Self {
            signal,
            passed: AtomicU64::new(0),
        }
    }

    /// In the handler.
    #[cold]
    pub fn pass(&self, packets: &[Packet], out: &mut Vec<Packet>) {
        for packet in packets {
            // The signal no longer gives the times of an earlier kernel.
            packet.signal().map(signals::contest);
            out.extend([*packet, Packet::marker(self.signal.handle())]);
        }
        self.passed
            .fetch_add(packets.len() as u64, Ordering::AcqRel);
    }

    /// Packets whose markers have not completed.
    fn in_ring(&self) -> u64 {
        let done = self.done();
        self.passed.load(Ordering::Acquire).saturating_sub(done)
    }

    fn done(&self) -> u64 {
        i64::MAX.abs_diff(self.signal.value())
    }

    /// Until the first marker has completed, the ring may still be full of what came before.
    fn room(&self, window: u64) -> u64 {
        (if self.done() == 0 { 1 } else { window }).saturating_sub(self.in_ring())
    }
}

impl Queue {
    /// Shows the runtime what its ring has room for. True if packets are still held.
    #[cold]
    pub fn keep_moving(&self) -> bool {
        guard(|| self.close_jobs());
        self.session
            .relays
            .complete_ended(&self.session.runtime, self.id);
        self.follow_direct_producer();
        // In this order, a packet that passes meanwhile counts twice rather than not at all.
        let (read, reserved) = (self.ring.read_index(), self.load_write_index());
        let end = reserved.min(read + self.fallback.room(self.capacity.window));
        if read < end {
            self.release(end);
        }
        end < reserved
    }
}
