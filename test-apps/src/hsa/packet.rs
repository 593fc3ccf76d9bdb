//! AQL packets, built as the sixteen words that go into a ring.

#![allow(unsafe_code)]

use std::mem::transmute;
use std::ptr;

use hsa_sys::*;

use super::{Kernel, Signal};

const SYSTEM_FENCES: u32 = HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE
    | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;

/// A kernel dispatch or a barrier, with system-scope fences.
#[derive(Clone, Copy)]
pub struct Packet(pub(super) [u32; 16]);

impl Packet {
    /// One work-item of `kernel`, with no arguments, no signal and no barrier bit.
    pub fn dispatch(kernel: Kernel) -> Self {
        Self([0; 16]).shape(&[1], &[1]).edit(|packet| {
            packet.header = (HSA_PACKET_TYPE_KERNEL_DISPATCH | SYSTEM_FENCES) as u16;
            packet.kernel_object = kernel.object;
            packet.group_segment_size = kernel.group_segment_size;
            packet.private_segment_size = kernel.private_segment_size;
        })
    }

    /// A barrier-AND that waits for every earlier packet, and for `dependency` to be 0.
    pub fn barrier(dependency: Option<&Signal>) -> Self {
        let mut packet = hsa_barrier_and_packet_t {
            header: (HSA_PACKET_TYPE_BARRIER_AND | SYSTEM_FENCES) as u16,
            ..Default::default()
        };
        packet.dep_signal[0].handle = dependency.map_or(0, Signal::handle);
        // SAFETY: the packet is 64 bytes of integers, with no padding.
        Self(unsafe { transmute::<hsa_barrier_and_packet_t, [u32; 16]>(packet) }).in_order()
    }

    /// A barrier-AND that waits for nothing, and has no fences.
    pub fn marker() -> Self {
        Self::barrier(None).edit(|packet| packet.header = HSA_PACKET_TYPE_BARRIER_AND as u16)
    }

    /// A barrier-OR with no fences and no barrier bit.
    pub fn either(first: &Signal, second: &Signal) -> Self {
        let mut packet = hsa_barrier_or_packet_t {
            header: HSA_PACKET_TYPE_BARRIER_OR as u16,
            ..Default::default()
        };
        packet.dep_signal = [first, second, first, first, first].map(|signal| signal.raw);
        // SAFETY: the packet is 64 bytes of integers, with no padding.
        Self(unsafe { transmute::<hsa_barrier_or_packet_t, [u32; 16]>(packet) })
    }

    /// Sets the barrier bit, so that the packet starts once all earlier ones have ended.
    pub fn in_order(self) -> Self {
        self.edit(|packet| packet.header |= 1 << HSA_PACKET_HEADER_BARRIER)
    }

    pub fn in_any_order(self) -> Self {
        self.edit(|packet| packet.header &= !(1 << HSA_PACKET_HEADER_BARRIER))
    }

    pub fn signal(self, signal: &Signal) -> Self {
        self.edit(|packet| packet.completion_signal = signal.raw)
    }

    /// Sets the sizes, in work-items, of one to three dimensions.
    pub fn shape(self, grid: &[u32], workgroup: &[u16]) -> Self {
        self.edit(|packet| {
            packet.setup = grid.len() as u16;
            [packet.grid_size_x, packet.grid_size_y, packet.grid_size_z] =
                [0, 1, 2].map(|axis| *grid.get(axis).unwrap_or(&1));
            [
                packet.workgroup_size_x,
                packet.workgroup_size_y,
                packet.workgroup_size_z,
            ] = [0, 1, 2].map(|axis| *workgroup.get(axis).unwrap_or(&1));
        })
    }

    /// Sets the bytes of LDS per workgroup and of scratch per work-item.
    pub fn segments(self, group: u32, private: u32) -> Self {
        self.edit(|packet| {
            packet.group_segment_size = group;
            packet.private_segment_size = private;
        })
    }

    pub fn arguments(self, address: u64) -> Self {
        self.edit(|packet| packet.kernarg_address = ptr::without_provenance_mut(address as usize))
    }

    /// Both kinds of packet have the header and the completion signal in the same places.
    fn edit(self, change: impl FnOnce(&mut hsa_kernel_dispatch_packet_t)) -> Self {
        // SAFETY: the packet is 64 bytes with no padding, and any bits are valid in its fields.
        unsafe {
            let mut packet = transmute::<[u32; 16], hsa_kernel_dispatch_packet_t>(self.0);
            change(&mut packet);
            Self(transmute::<hsa_kernel_dispatch_packet_t, [u32; 16]>(packet))
        }
    }
}
