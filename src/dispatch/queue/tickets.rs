//! From `admit` to the handler: the context of each kernel that waits in the program's ring.

use crossbeam_utils::atomic::AtomicCell;

use crate::record::context::Context;

/// One for each slot of that ring, so a ticket is taken before its place is needed again.
pub struct Tickets(Box<[AtomicCell<Option<Context>>]>);

impl Tickets {
    /// `ring_size` is a power of two.
    pub fn new(ring_size: usize) -> Self {
        Self(
            std::iter::repeat_with(AtomicCell::default)
                .take(ring_size)
                .collect(),
        )
    }

    #[inline(always)]
    pub fn issue(&self, index: u64, context: Context) {
        if let Some(ticket) = self.at(index) {
            ticket.store(Some(context));
        }
    }

    #[inline(always)]
    pub fn take(&self, index: u64) -> Option<Context> {
        let ticket = self.at(index)?;
        // It can be from another lap only if another tool removed or added packets.
        let context = ticket
            .load()
            .filter(|context| context.queue_index() == index)?;
        ticket.store(None);
        Some(context)
    }

    #[inline(always)]
    pub fn is_vacant(&self, index: u64) -> bool {
        self.at(index).is_none_or(|ticket| ticket.load().is_none())
    }

    #[inline(always)]
    fn at(&self, index: u64) -> Option<&AtomicCell<Option<Context>>> {
        self.0.get(index as usize & self.0.len().wrapping_sub(1))
    }
}
