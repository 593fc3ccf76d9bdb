//! From `admit` to the handler: the context of each kernel that waits in the program's ring.

use crossbeam_utils::atomic::AtomicCell;

use crate::record::context::Context;
use crate::sys::sync::Wheel;

/// One for each slot of that ring, so a ticket is taken before its place is needed again.
pub struct Tickets(Wheel<AtomicCell<Option<Context>>>);

impl Tickets {
    /// `ring_size` is a power of two.
    pub fn new(ring_size: usize) -> Self {
        Self(Wheel::new(ring_size))
    }

    #[inline(always)]
    pub fn issue(&self, index: u64, context: Context) {
        self.0.at(index).store(Some(context));
    }

    #[inline(always)]
    pub fn take(&self, index: u64) -> Option<Context> {
        let ticket = self.0.at(index);
        // It can be from another lap only if another tool removed or added packets.
        let context = ticket
            .load()
            .filter(|context| context.queue_index() == index)?;
        ticket.store(None);
        Some(context)
    }

    #[inline(always)]
    pub fn is_vacant(&self, index: u64) -> bool {
        self.0.at(index).load().is_none()
    }
}
