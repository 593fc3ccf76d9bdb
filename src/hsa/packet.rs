//! An AQL packet of any type, as eight little-endian words.

use std::mem::offset_of;

use hsa_sys::*;

type Kernel = hsa_kernel_dispatch_packet_t;

const BARRIER_BIT: u16 = 1 << HSA_PACKET_HEADER_BARRIER;
const RELEASE_SCOPE: u16 = 3 << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
/// The same in every type of packet.
const SIGNAL_WORD: usize = offset_of!(Kernel, completion_signal) / 8;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Packet([u64; 8]);

macro_rules! field {
    ($packet:ident . $field:ident) => {{
        const OFFSET: usize = offset_of!(Kernel, $field);
        ($packet.0[OFFSET / 8] >> (OFFSET % 8 * 8)) as _
    }};
}

impl Packet {
    /// A packet that does nothing but complete `signal`.
    pub fn marker(signal: u64) -> Self {
        Self::barrier_and(0, signal)
    }

    /// A packet that completes this one's signal after everything before it, with the same
    /// release fence. It must not depend on a signal of ours, which may be armed again first.
    pub fn completion_barrier(&self) -> Self {
        let header = BARRIER_BIT | (self.header() & RELEASE_SCOPE);
        Self::barrier_and(header, self.completion_signal())
    }

    fn barrier_and(header: u16, signal: u64) -> Self {
        let header = header | HSA_PACKET_TYPE_BARRIER_AND as u16;
        Self([header.into(), 0, 0, 0, 0, 0, 0, signal])
    }

    pub fn with_completion_signal(mut self, signal: u64) -> Self {
        self.0[SIGNAL_WORD] = signal;
        self
    }

    pub fn is_published(header: u16) -> bool {
        header as u8 != HSA_PACKET_TYPE_INVALID as u8
    }

    pub fn heads_kernel_dispatch(header: u16) -> bool {
        header as u8 == HSA_PACKET_TYPE_KERNEL_DISPATCH as u8
    }

    pub fn is_kernel_dispatch(&self) -> bool {
        Self::heads_kernel_dispatch(self.header())
    }

    /// Whether it starts only after every earlier packet has completed.
    pub fn has_barrier_bit(header: u16) -> bool {
        header & BARRIER_BIT != 0
    }

    pub fn completion_signal(&self) -> u64 {
        self.0[SIGNAL_WORD]
    }

    pub fn header(&self) -> u16 {
        self.0[0] as u16
    }

    pub fn kernel_object(&self) -> u64 {
        field!(self.kernel_object)
    }

    pub fn grid_size(&self) -> [u32; 3] {
        [
            field!(self.grid_size_x),
            field!(self.grid_size_y),
            field!(self.grid_size_z),
        ]
    }

    pub fn workgroup_size(&self) -> [u16; 3] {
        [
            field!(self.workgroup_size_x),
            field!(self.workgroup_size_y),
            field!(self.workgroup_size_z),
        ]
    }

    pub fn private_segment_size(&self) -> u32 {
        field!(self.private_segment_size)
    }

    pub fn group_segment_size(&self) -> u32 {
        field!(self.group_segment_size)
    }
}
