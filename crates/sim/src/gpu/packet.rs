//! The layout of AQL packets: HSA's, and AMD's two vendor formats. Pure; runs on the GPU thread.

use anyhow::{Result, bail, ensure};
use hsaprof_sim_isa::Launch;

use super::error::{Code, refuse};
use super::signal::Signal;
use super::{field, pm4};
use crate::arch;

pub const PACKET_BYTES: u64 = 64;
pub const COMPLETION_SIGNAL: u64 = 56;
/// The packet type of a slot that holds nothing yet.
pub const TYPE_INVALID: u8 = 1;
const MAX_WORKGROUP_SIZE: u64 = 1024;

/// A copy of a packet, which outlives its slot in the ring.
#[derive(Clone, Copy)]
pub struct Packet {
    pub bytes: [u8; PACKET_BYTES as usize],
    /// The slot that it came from.
    pub address: u64,
    /// Its position in the queue, from 0.
    pub index: u64,
}

/// What a packet asks for.
pub enum Command {
    Dispatch,
    /// Wait until each of these has been seen at 0.
    BarrierAnd([Option<Signal>; 5]),
    /// Wait until one of these is 0. With none, that is for ever, as HSA specifies.
    BarrierOr([Option<Signal>; 5]),
    /// Wait until a signal's masked value compares with `value`.
    BarrierValue {
        signal: Option<Signal>,
        mask: i64,
        holds: fn(&i64, &i64) -> bool,
        value: i64,
    },
    /// Run a buffer of PM4 commands.
    Pm4(pm4::Buffer),
}

impl Packet {
    /// Whether all earlier packets must complete before this one starts.
    pub fn has_barrier_bit(&self) -> bool {
        self.bytes[1] & 1 != 0
    }

    pub fn completion_signal(&self) -> Option<Signal> {
        self.signal_at(COMPLETION_SIGNAL as usize)
    }

    fn signal_at(&self, offset: usize) -> Option<Signal> {
        Signal::from_handle(field::<8>(&self.bytes, offset))
    }

    #[inline]
    pub fn command(&self) -> Result<Command> {
        let dependencies = || [8, 16, 24, 32, 40].map(|offset| self.signal_at(offset));
        Ok(match (self.bytes[0], self.bytes[2]) {
            (2, _) => Command::Dispatch,
            (3, _) => Command::BarrierAnd(dependencies()),
            (5, _) => Command::BarrierOr(dependencies()),
            (0, 1) => self.indirect_buffer()?,
            (0, 2) => self.barrier_value()?,
            (0, format) => refuse(
                Code::VendorFormat,
                format!("unknown vendor packet format {format}"),
            )?,
            (kind, _) => refuse(
                Code::Format,
                format!("packet type {kind} is not one that a GPU runs"),
            )?,
        })
    }

    fn indirect_buffer(&self) -> Result<Command> {
        const INDIRECT_BUFFER: u8 = 0x3f;
        let opcode = self.bytes[5];
        ensure!(
            opcode == INDIRECT_BUFFER,
            "PM4 packet holds opcode {opcode:#x}, not a jump to a buffer"
        );
        Ok(Command::Pm4(pm4::Buffer::new(
            field::<6>(&self.bytes, 8) & !3,
            field::<4>(&self.bytes, 16) & 0xf_ffff,
        )))
    }

    fn barrier_value(&self) -> Result<Command> {
        Ok(Command::BarrierValue {
            signal: self.signal_at(8),
            value: field::<8>(&self.bytes, 16) as i64,
            mask: field::<8>(&self.bytes, 24) as i64,
            holds: match field::<4>(&self.bytes, 32) {
                0 => i64::eq,
                1 => i64::ne,
                2 => i64::lt,
                3 => i64::ge,
                condition => bail!("unknown barrier condition {condition}"),
            },
        })
    }

    /// The kernel descriptor's address, in a dispatch packet.
    pub fn kernel_object(&self) -> u64 {
        field::<8>(&self.bytes, 32)
    }

    /// Bytes of private memory per work-item, in a dispatch packet.
    pub fn private_segment_size(&self) -> u32 {
        field::<4>(&self.bytes, 24) as u32
    }

    /// Checks and decodes a dispatch packet of the queue whose `amd_queue_t` is at `queue_address`.
    #[inline]
    pub fn launch(&self, queue_address: u64) -> Result<Launch> {
        let bytes = &self.bytes;
        let dimensions = usize::from(bytes[2] & 3);
        if dimensions == 0 {
            return refuse(Code::Dimensions, "the dispatch has no dimensions");
        } else if self.kernel_object() == 0 {
            return refuse(Code::KernelObject, "the dispatch has no kernel object");
        }
        let (mut workgroup_size, mut grid_size) = ([1; 3], [1; 3]);
        for axis in 0..dimensions {
            workgroup_size[axis] = field::<2>(bytes, 4 + 2 * axis) as u16;
            grid_size[axis] = field::<4>(bytes, 12 + 4 * axis) as u32;
        }
        let items: u64 = workgroup_size.into_iter().map(u64::from).product();
        if !(1..=MAX_WORKGROUP_SIZE).contains(&items) {
            let why = format!(
                "a workgroup has {items} work-items; it must have 1 to {MAX_WORKGROUP_SIZE}"
            );
            return refuse(Code::WorkgroupSize, why);
        }
        let group_segment_size = field::<4>(bytes, 28) as u32;
        if group_segment_size > arch::LDS_BYTES {
            let why = format!(
                "a workgroup asks for {group_segment_size} bytes of LDS; there are {}",
                arch::LDS_BYTES
            );
            return refuse(Code::GroupSegment, why);
        }
        Ok(Launch {
            workgroup_size,
            grid_size,
            private_segment_size: self.private_segment_size(),
            group_segment_size,
            kernel_object: self.kernel_object(),
            kernarg_address: field::<8>(bytes, 40),
            packet_address: self.address,
            queue_address,
            dispatch_id: self.index,
            lds_aperture: arch::LDS_APERTURE,
            scratch_aperture: arch::SCRATCH_APERTURE,
        })
    }
}
