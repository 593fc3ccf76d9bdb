//! Readings of a GPU's clock. They are not nanoseconds.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ticks {
    pub start: u64,
    pub end: u64,
}

impl Ticks {
    /// The GPU writes none when the queue's profiling bit has not taken effect.
    pub fn are_valid(self) -> bool {
        self.start != 0 && self.end != 0
    }

    /// The start of a short kernel can lie after its end. AMD's profiler swaps the two as well.
    pub fn in_order(self) -> Self {
        Self {
            start: self.start.min(self.end),
            end: self.start.max(self.end),
        }
    }
}
