//! The runtimes' own copy and fill kernels, recognised and turned into transfers. GPU thread.
//!
//! ROCr loads code with such a kernel, and HIP's `hipMemset` is one, so they must work even where no
//! instruction can be executed. Only their arguments are read.

use anyhow::{Result, bail, ensure};
use hsaprof_sim_isa::{BadAddress, Memory};

use super::field;
use super::transfer::{Source, Surface, Transfer};
use crate::memory::GpuMemory;

/// Offsets in a kernel descriptor.
const KERNARG_SIZE: u64 = 8;
const ENTRY_OFFSET: usize = 16;

const MAX_PATTERN_BYTES: u64 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blit {
    RocrCopyAligned,
    RocrCopyMisaligned,
    RocrFill,
    Hip5Copy,
    Hip5Fill,
    Hip6Copy,
    Hip6Fill,
    HipCopyAligned,
    HipCopyRect,
    HipCopyRectAligned,
    HipFillRect,
}

impl Blit {
    /// Recognises ROCr's kernels, which have no symbol. Each has a 256-byte header that leaves out
    /// the version and the size of the arguments, and opens by loading all of them. Where the last
    /// of those scalar loads reads tells the three apart, on every architecture.
    pub fn of_rocr(memory: &mut GpuMemory, kernel_object: u64) -> Result<Option<Self>, BadAddress> {
        const HEADER_BYTES: u64 = 256;
        /// The top six bits of a scalar load, up to gfx9 and after it.
        const SCALAR_MEMORY: [u64; 2] = [0x30, 0x3d];

        let descriptor = memory.read_array::<64>(kernel_object)?;
        if descriptor[..ENTRY_OFFSET] != [0; ENTRY_OFFSET]
            || field::<8>(&descriptor, ENTRY_OFFSET) != HEADER_BYTES
        {
            return Ok(None);
        }
        let code = memory.read_array::<64>(kernel_object + HEADER_BYTES)?;
        let loads = code
            .chunks(8)
            .take_while(|load| SCALAR_MEMORY.contains(&(field::<4>(load, 0) >> 26)));
        Ok(match loads.last().map(|load| field::<2>(load, 4)) {
            Some(0x50) => Some(Self::RocrCopyAligned),
            Some(0x30) => Some(Self::RocrCopyMisaligned),
            Some(0x10) => Some(Self::RocrFill),
            _ => None,
        })
    }

    /// Recognises one of HIP's kernels by its `name`, less the common prefix. Two of them changed
    /// their arguments but not their names, so for those the size of the arguments must match too.
    pub fn of_hip(memory: &mut GpuMemory, kernel_object: u64, name: &str) -> Result<Self> {
        Ok(
            match (name, memory.load_u32(kernel_object + KERNARG_SIZE)?) {
                ("copyBuffer", 104) => Self::Hip5Copy,
                ("fillBufferAligned", 120) => Self::Hip5Fill,
                // HIP 7's take no hidden arguments, and one more at the end that says nothing new.
                ("copyBuffer", 304 | 48) => Self::Hip6Copy,
                ("fillBufferAligned", 296 | 40) => Self::Hip6Fill,
                ("copyBufferAligned", _) => Self::HipCopyAligned,
                ("copyBufferRect", _) => Self::HipCopyRect,
                ("copyBufferRectAligned", _) => Self::HipCopyRectAligned,
                ("fillBufferAligned2D", _) => Self::HipFillRect,
                (_, bytes) => bail!(
                    "this built-in kernel of HIP, with {bytes} bytes of arguments, runs only on the simulated gfx90a"
                ),
            },
        )
    }

    /// What the kernel would do with the arguments at `kernarg`.
    pub fn transfer(self, memory: &mut GpuMemory, kernarg: u64) -> Result<Transfer> {
        Ok(match self {
            // The phases of ROCr's kernels follow one another, so the first start and the last end
            // say it all.
            Self::RocrCopyAligned => {
                let [source, target, .., end] = arguments::<9>(memory, kernarg)?;
                Transfer::copy(source, target, end.wrapping_sub(source))
            }
            Self::RocrCopyMisaligned => {
                let [source, target, .., end] = arguments::<5>(memory, kernarg)?;
                Transfer::copy(source, target, end.wrapping_sub(source))
            }
            Self::RocrFill => {
                let [target, _, end, value] = arguments(memory, kernarg)?;
                Transfer::fill(
                    (value as u32).to_le_bytes().into(),
                    target,
                    end.wrapping_sub(target),
                )
            }
            Self::Hip5Copy => {
                let [source, target, source_at, target_at, items, tail] =
                    arguments(memory, kernarg)?;
                // A tail of 8 means one byte per work-item. Otherwise all but the last copy four.
                let bytes = match low(tail) {
                    8 => items,
                    tail => 4 * items.saturating_sub(1) + tail,
                };
                Transfer::copy(source + source_at, target + target_at, bytes)
            }
            Self::Hip6Copy => {
                let [source, target, bytes, tail, end] = arguments(memory, kernarg)?;
                ensure!(
                    target + bytes == end + low(tail),
                    "the arguments are not laid out as in HIP 6.3 and 7.2"
                );
                Transfer::copy(source, target, bytes)
            }
            Self::HipCopyAligned => {
                let [source, target, source_at, target_at, items, alignment] =
                    arguments(memory, kernarg)?;
                let unit = aligned_unit(alignment);
                Transfer::copy(
                    source + source_at * unit,
                    target + target_at * unit,
                    items * unit,
                )
            }
            Self::HipCopyRect | Self::HipCopyRectAligned => {
                let all = arguments::<16>(memory, kernarg)?;
                let [.., width, height, depth, alignment] = all;
                let unit = if self == Self::HipCopyRect {
                    1
                } else {
                    aligned_unit(alignment)
                };
                let surface = |address: u64, rect: &[u64]| Surface {
                    address: address + rect[2] * unit,
                    row_pitch: rect[0] * unit,
                    slice_pitch: rect[1] * unit,
                };
                let source = Source::Memory(surface(all[0], &all[4..]));
                Transfer::new(
                    source,
                    surface(all[1], &all[8..]),
                    [width * unit, height, depth],
                )
            }
            Self::Hip5Fill => {
                let [targets @ .., pattern_at, pattern_units, offset, items] =
                    arguments::<8>(memory, kernarg)?;
                let (target, unit) = typed_target(targets);
                let pattern = pattern(memory, pattern_at, low(pattern_units) * unit)?;
                let bytes = items * pattern.len() as u64;
                Transfer::fill(pattern, target + offset * unit, bytes)
            }
            Self::Hip6Fill => {
                let [target, pattern_at, units_and_unit, end] = arguments(memory, kernarg)?;
                let pattern = pattern(
                    memory,
                    pattern_at,
                    low(units_and_unit) * (units_and_unit >> 32),
                )?;
                Transfer::fill(pattern, target, end.saturating_sub(target))
            }
            Self::HipFillRect => {
                let [
                    targets @ ..,
                    pattern_at,
                    pattern_units,
                    offset,
                    width,
                    height,
                    pitch,
                ] = arguments::<10>(memory, kernarg)?;
                let (target, unit) = typed_target(targets);
                let pattern = pattern(memory, pattern_at, low(pattern_units) * unit)?;
                let target = Surface {
                    address: target + offset * unit,
                    row_pitch: pitch * unit,
                    slice_pitch: 0,
                };
                Transfer::new(Source::Pattern(pattern), target, [width * unit, height, 1])
            }
        })
    }
}

/// The first arguments, in slots of eight bytes.
fn arguments<const N: usize>(memory: &mut GpuMemory, kernarg: u64) -> Result<[u64; N], BadAddress> {
    let mut slots = [[0; 8]; N];
    memory.read(kernarg, slots.as_flattened_mut())?;
    Ok(slots.map(u64::from_le_bytes))
}

/// A 32-bit argument, without the padding or the neighbour that shares its slot.
fn low(slot: u64) -> u64 {
    slot & 0xffff_ffff
}

/// The bytes that each work-item of an aligned copy moves.
fn aligned_unit(alignment: u64) -> u64 {
    if low(alignment) == 16 { 16 } else { 4 }
}

/// A fill gets pointers to units of 1, 2, 4 and 8 bytes, and uses the widest that is not null.
fn typed_target(pointers: [u64; 4]) -> (u64, u64) {
    let widest = pointers
        .iter()
        .rposition(|&pointer| pointer != 0)
        .unwrap_or(0);
    (pointers[widest], 1 << widest)
}

fn pattern(memory: &mut GpuMemory, address: u64, bytes: u64) -> Result<Vec<u8>> {
    ensure!(
        (1..=MAX_PATTERN_BYTES).contains(&bytes),
        "a fill pattern cannot have {bytes} bytes"
    );
    let mut pattern = vec![0; bytes as usize];
    memory.read(address, &mut pattern)?;
    Ok(pattern)
}
