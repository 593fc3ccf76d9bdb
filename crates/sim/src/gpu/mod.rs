//! The hardware: the engines that consume queues. It all runs on the GPU thread.
//!
//! Nothing here blocks. An engine does a bounded amount of work and returns, keeping its place, so
//! whatever it waits for can happen meanwhile. After an error its queue never moves again.

mod aql;
mod blit;
mod counters;
mod descriptor;
mod duration;
mod error;
mod kernel;
mod overlap;
mod packet;
mod pm4;
mod queue;
mod read_index;
mod scratch;
mod sdma;
mod signal;
mod symbols;
mod transfer;

pub use counters::Counters;
pub use error::Halt;
pub use kernel::KernelCache;
pub use queue::{Doorbell, Queue, QueueKind, QueueLayout};

use crate::arch::{Arch, GpuIndex};
use crate::clock;
use crate::events::Events;
use crate::memory::GpuMemory;
use crate::settings::Settings;

/// What a queue works with during its turn.
pub struct Gpu<'a> {
    pub index: GpuIndex,
    pub arch: Arch,
    pub settings: &'a Settings,
    pub memory: GpuMemory<'a>,
    pub kernels: &'a mut KernelCache,
    pub counters: &'a mut Counters,
    pub events: &'a Events,
    pub activity: &'a mut Activity,
}

impl Gpu<'_> {
    #[inline]
    fn ticks(&self, host_ns: u64) -> u64 {
        clock::ticks(self.index, self.settings.faults.drift_ppm, host_ns)
    }

    fn interrupt(&mut self, event_id: u32) {
        // The waiter may have seen the signal and destroyed its event already. The kernel driver
        // ignores such an interrupt too.
        let _ = self.events.set(event_id);
        self.activity.awaited = true;
    }
}

/// What the queues did in one pass, for the scheduler to pace itself by.
#[derive(Default)]
pub struct Activity {
    /// Something moved.
    pub worked: bool,
    /// More could be done at once.
    pub unfinished: bool,
    /// The program was probably waiting, and so is about to submit again.
    pub awaited: bool,
    /// The earliest time at which something falls due.
    pub deadline_ns: Option<u64>,
}

impl Activity {
    fn due_at(&mut self, time_ns: u64) {
        self.deadline_ns = Some(self.deadline_ns.map_or(time_ns, |other| other.min(time_ns)));
    }
}

/// The little-endian integer of `N` bytes at `offset` in a packet, a table or a kernel's arguments.
#[inline]
fn field<const N: usize>(bytes: &[u8], offset: usize) -> u64 {
    let mut value = [0; 8];
    value[..N].copy_from_slice(&bytes[offset..offset + N]);
    u64::from_le_bytes(value)
}
