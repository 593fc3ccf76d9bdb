//! What is left after a panic: packets pass as they are, and none of our other state is trusted.
//!
//! The gate must stay, since ROCr 5.2 aborts if the hardware ring overflows under interception. So
//! each packet is followed by a marker, and all markers count down one signal.

use std::sync::atomic::{AtomicU64, Ordering};

use super::Queue;
use crate::guard::guard;
use crate::hsa::{Packet, Signal};
use crate::{relay, signal_times};

pub struct Fallback {
    pub signal: Signal,
    passed: AtomicU64,
    /// Of the first packet that passed. A probe from there on was sent, but never put on a packet.
    first_index: AtomicU64,
}

impl Fallback {
    pub fn new(signal: Signal) -> Self {
        signal.set(i64::MAX);
        Self {
            signal,
            passed: AtomicU64::new(0),
            first_index: AtomicU64::new(u64::MAX),
        }
    }

    /// In the handler.
    #[cold]
    pub fn pass(&self, packets: &[Packet], first_index: u64, out: &mut Vec<Packet>) {
        self.first_index.fetch_min(first_index, Ordering::AcqRel);
        out.clear();
        for packet in packets {
            signal_times::forget(packet.completion_signal());
            out.extend([*packet, Packet::marker(self.signal.handle())]);
        }
        (self.passed).fetch_add(packets.len() as u64, Ordering::AcqRel);
    }

    pub fn first_index(&self) -> u64 {
        self.first_index.load(Ordering::Acquire)
    }

    /// Packets whose markers have not completed.
    pub fn in_ring(&self) -> u64 {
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
        relay::finish_ended(&self.session.runtime);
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
