//! Stands in for the runtime's signals.

use std::num::NonZeroU64;

pub use crate::packet::Packet;
use crate::sync::atomic::{AtomicU64, Ordering};
pub use crate::ticks::Ticks;

/// The two ticks and the value of each.
static WORDS: [[AtomicU64; 3]; 4] = [const { [const { AtomicU64::new(0) }; 3] }; 4];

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

    pub fn has_completed(self) -> bool {
        self.value() <= 0
    }

    pub fn value(self) -> i64 {
        self.words()[2].load(Ordering::Acquire) as i64
    }

    pub fn set(self, value: i64) {
        self.words()[2].store(value as u64, Ordering::Release);
    }

    pub fn ticks(self) -> Ticks {
        let [start, end] = [0, 1].map(|word| self.words()[word].load(Ordering::Acquire));
        Ticks { start, end }
    }

    /// What arming it does, or the GPU.
    pub fn stamp(self, ticks: Ticks) {
        let [start, end, _] = self.words();
        start.store(ticks.start, Ordering::Release);
        end.store(ticks.end, Ordering::Release);
    }

    pub fn complete(self, ticks: Ticks) {
        self.stamp(ticks);
        self.set(0);
    }

    fn words(self) -> &'static [AtomicU64; 3] {
        &WORDS[self.handle() as usize >> 7]
    }
}
