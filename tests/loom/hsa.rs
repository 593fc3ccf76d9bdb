//! Stands in for the runtime's signals.

use std::num::NonZeroU64;

pub use crate::packet::Packet;
use crate::sync::atomic::{AtomicU64, Ordering};
pub use crate::ticks::Ticks;

static TICKS: [[AtomicU64; 2]; 4] = [const { [const { AtomicU64::new(0) }; 2] }; 4];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Signal(NonZeroU64);

impl Signal {
    /// From 1 to 3.
    pub fn number(number: u64) -> Self {
        Self(NonZeroU64::new(number << 7).unwrap())
    }

    pub fn handle(self) -> u64 {
        self.0.get()
    }

    #[allow(unsafe_code)]
    pub unsafe fn from_handle(handle: u64) -> Option<Self> {
        NonZeroU64::new(handle).map(Self)
    }

    pub fn ticks(self) -> Ticks {
        let [start, end] = self.words().map(|word| word.load(Ordering::Acquire));
        Ticks { start, end }
    }

    /// What arming it does, or the GPU.
    pub fn stamp(self, ticks: Ticks) {
        let [start, end] = self.words();
        start.store(ticks.start, Ordering::Release);
        end.store(ticks.end, Ordering::Release);
    }

    fn words(self) -> [&'static AtomicU64; 2] {
        TICKS[self.handle() as usize >> 7].each_ref()
    }
}
