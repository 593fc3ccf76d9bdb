//! An AQL packet of any type, as eight little-endian words.

use std::mem::offset_of;

use hsa_sys::*;

type Kernel = hsa_kernel_dispatch_packet_t;

const BARRIER_BIT: u16 = 1 << HSA_PACKET_HEADER_BARRIER;
const RELEASE_SCOPE: u16 = 3 << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
const SYSTEM_FENCES: u16 = (HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE
    | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE)
    as u16;
/// The same in every type of packet.
const SIGNAL_WORD: usize = offset_of!(Kernel, completion_signal) / 8;

/// Formats of AMD's vendor packets. On a GPU's queue, 3 has never meant anything else.
const PM4: u8 = 1;
const BARRIER_VALUE: u8 = 2;
const EXTENDED_DISPATCH: u8 = 3;
const INTERCEPT_MARKER: u8 = 0xfe;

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
    pub const EMPTY: Self = Self([0; 8]);

    /// A packet that does nothing but complete `signal`.
    pub fn marker(signal: u64) -> Self {
        Self::barrier_and(0, 0, signal)
    }

    /// Completes `signal` with the system's fences, once this kernel would be free to start.
    pub fn arrival(&self, signal: u64) -> Self {
        // An extended dispatch can carry one dependency, in the place of a barrier before it.
        let dependency = if self.is_kernel_dispatch() {
            0
        } else {
            self.0[6]
        };
        Self::barrier_and(
            self.header() & BARRIER_BIT | SYSTEM_FENCES,
            dependency,
            signal,
        )
    }

    /// Holds up later packets until `dependency` is 0.
    pub fn wait_for(dependency: u64) -> Self {
        Self::barrier_and(0, dependency, 0)
    }

    /// Holds up later packets until one of the two is 0.
    pub fn wait_for_either(first: u64, second: u64) -> Self {
        // No slot is left null, so nothing depends on what the firmware makes of one.
        let header = HSA_PACKET_TYPE_BARRIER_OR.into();
        Self([header, first, second, first, first, first, 0, 0])
    }

    /// Completes this packet's signal, with the same release fence, once all before it have ended.
    pub fn completion(&self) -> Self {
        let header = self.header() & RELEASE_SCOPE | BARRIER_BIT;
        Self::barrier_and(header, 0, self.completion_signal())
    }

    fn barrier_and(header: u16, dependency: u64, signal: u64) -> Self {
        let header = header | HSA_PACKET_TYPE_BARRIER_AND as u16;
        Self([header.into(), dependency, 0, 0, 0, 0, 0, signal])
    }

    /// With the barrier bit.
    pub fn in_order(mut self) -> Self {
        self.0[0] |= u64::from(BARRIER_BIT);
        self
    }

    /// Without the barrier bit.
    pub fn in_any_order(mut self) -> Self {
        self.0[0] &= !u64::from(BARRIER_BIT);
        self
    }

    /// Gives a packet of aqlprofile the header and the signal that it leaves open.
    pub fn as_vendor(mut self) -> Self {
        self.0[0] = self.0[0] & !0xffff | u64::from(HSA_PACKET_TYPE_VENDOR_SPECIFIC);
        self.in_order().with_completion_signal(0)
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

    /// Either kind of dispatch.
    pub fn is_kernel(&self) -> bool {
        self.is_kernel_dispatch() || self.vendor_format() == Some(EXTENDED_DISPATCH)
    }

    /// For reading the fields of a kernel. An extended dispatch gives its grid in clusters of
    /// workgroups, and has the other fields in the usual places.
    pub fn as_kernel_dispatch(mut self) -> Self {
        if self.is_kernel_dispatch() {
            return self;
        }
        let [first, second, third, ..] = self.0;
        let clusters = [second >> 32, third & 0xffff, third >> 16 & 0xffff];
        let workgroup = self.workgroup_size();
        let [x, y, z] = [0, 1, 2].map(|axis| {
            let cluster = third >> (32 + 8 * axis) & 0xff;
            (clusters[axis] * cluster * u64::from(workgroup[axis])).min(u32::MAX.into())
        });
        let setup = first >> 24 & 0xff;
        self.0[0] = first & !0xffff_00ff | setup << 16 | u64::from(HSA_PACKET_TYPE_KERNEL_DISPATCH);
        self.0[1] = second & 0xffff | x << 32;
        self.0[2] = y | z << 32;
        self.0[6] = 0;
        self
    }

    /// A vendor packet that may run kernels in a way that we cannot read.
    pub fn is_opaque(&self) -> bool {
        let known = [BARRIER_VALUE, EXTENDED_DISPATCH, INTERCEPT_MARKER];
        self.vendor_format()
            .is_some_and(|format| !known.contains(&format))
    }

    pub fn is_pm4(&self) -> bool {
        self.vendor_format() == Some(PM4)
    }

    fn vendor_format(&self) -> Option<u8> {
        let [kind, _, format, ..] = self.0[0].to_le_bytes();
        (kind == HSA_PACKET_TYPE_VENDOR_SPECIFIC as u8).then_some(format)
    }

    /// Whether it starts only after every earlier packet has completed.
    pub fn has_barrier_bit(header: u16) -> bool {
        header & BARRIER_BIT != 0
    }

    pub fn is_in_order(&self) -> bool {
        Self::has_barrier_bit(self.header())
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
