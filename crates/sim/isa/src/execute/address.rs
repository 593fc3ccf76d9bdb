//! How each kind of memory instruction turns its operands into addresses.

use std::array::from_fn;

use super::Context;
use super::transfer::{Space, Transfer};
use crate::Cause;
use crate::decode::{bit, field};
use crate::instruction::{Instruction, Operand};
use crate::opcode::{Access, Encoding};
use crate::wave::{LANES, lanes_of};

/// The buffer descriptor through which kernels reach private memory: base 0, swizzled in words
/// across 64 lanes, with the lane's number as the index and no bound.
pub const PRIVATE_BUFFER: [u32; 4] = [0, 1 << 31, u32::MAX, 1 << 23 | 3 << 21 | 1 << 19];

/// A buffer descriptor.
struct Buffer {
    base: u64,
    stride: u64,
    records: u64,
    swizzled: bool,
    adds_lane: bool,
}

impl Buffer {
    fn read(context: &Context, descriptor: Operand) -> Self {
        let words = context.wave.scalar_words(descriptor);
        Self {
            base: u64::from(words[0]) | u64::from(field(words[1], 0, 16)) << 32,
            stride: field(words[1], 16, 14).into(),
            records: words[2].into(),
            swizzled: bit(words[1], 31),
            adds_lane: bit(words[3], 23),
        }
    }

    fn size(&self) -> u64 {
        self.records * self.stride.max(1)
    }
}

pub fn scalar(
    context: &mut Context,
    instruction: &Instruction,
    buffer: bool,
    store: bool,
) -> Result<(), Cause> {
    let parts = &instruction.address;
    let offset = context
        .uniform(parts.scalar_offset)
        .wrapping_add_signed(parts.offset.into());
    let (base, bytes_in_range) = if buffer {
        let buffer = Buffer::read(context, parts.base);
        (buffer.base, buffer.size().saturating_sub(offset & !3))
    } else {
        (context.uniform(parts.base), u64::MAX)
    };
    let address = base.wrapping_add(offset) & !3;

    let mut words = [[0; 4]; 16];
    if store {
        let data = context.wave.scalar_words(instruction.sources[0].operand);
        words
            .iter_mut()
            .zip(data)
            .for_each(|(bytes, word)| *bytes = word.to_le_bytes());
        return Ok(context
            .memory
            .write(address, words[..data.len()].as_flattened())?);
    }
    let registers = context.wave.scalar_words_mut(instruction.destination);
    let count = (bytes_in_range / 4).min(registers.len() as u64) as usize;
    if count > 0 {
        context
            .memory
            .read(address, words[..count].as_flattened_mut())?;
    }
    registers
        .iter_mut()
        .zip(words)
        .for_each(|(word, bytes)| *word = u32::from_le_bytes(bytes));
    Ok(())
}

pub fn vector(
    context: &mut Context,
    instruction: &Instruction,
    access: Access,
) -> Result<(), Cause> {
    let parts = &instruction.address;
    let (space, addresses) = match instruction.opcode.encoding {
        Encoding::Mubuf => return buffer(context, instruction, access),
        Encoding::Scratch => {
            let base = context.uniform(parts.base) as u32;
            (
                Space::Private,
                offsets(context, instruction, base.wrapping_add_signed(parts.offset)),
            )
        }
        encoding => {
            let base = context
                .uniform(parts.base)
                .wrapping_add_signed(parts.offset.into());
            let [low, high] = [0, 1].map(|index| context.wave.vector(parts.lane_offset, index));
            let addresses = from_fn(|lane| {
                base.wrapping_add(u64::from(low[lane]) | u64::from(high[lane]) << 32)
            });
            (
                if encoding == Encoding::Flat {
                    Space::Flat
                } else {
                    Space::Global
                },
                addresses,
            )
        }
    };
    Transfer::new(context, instruction, space, &addresses).run(context, access)
}

fn buffer(context: &mut Context, instruction: &Instruction, access: Access) -> Result<(), Cause> {
    let parts = &instruction.address;
    let buffer = Buffer::read(context, parts.base);
    let base = buffer.base + u64::from(context.uniform(parts.scalar_offset) as u32);
    if buffer.swizzled || buffer.adds_lane {
        // The base counts bytes of the whole wave, as the stack pointer does.
        let private = buffer.swizzled && buffer.adds_lane && parts.index == Operand::None;
        if !private || !base.is_multiple_of(4 * LANES as u64) {
            return Err(Cause::Unsupported("swizzled buffer"));
        }
        let frame = (base / LANES as u64) as u32;
        let addresses = offsets(
            context,
            instruction,
            frame.wrapping_add_signed(parts.offset),
        );
        return Transfer::new(context, instruction, Space::Private, &addresses)
            .run(context, access);
    }

    // Beyond a buffer's bound, loads give zero and stores are dropped. Kernels rely on that.
    let mut addresses = offsets(context, instruction, parts.offset as u32);
    let mut outside = 0;
    for lane in lanes_of(context.wave.exec()) {
        let offset = addresses[lane] + context.wave.lane(parts.index, lane) * buffer.stride;
        if offset >= buffer.size() {
            outside |= 1 << lane;
        } else if offset + u64::from(access.bytes()) > buffer.size() {
            return Err(Cause::Unsupported("access across a buffer's bound"));
        }
        addresses[lane] = base + offset;
    }
    Transfer {
        outside,
        ..Transfer::new(context, instruction, Space::Global, &addresses)
    }
    .run(context, access)
}

pub fn lds(context: &mut Context, instruction: &Instruction, access: Access) -> Result<(), Cause> {
    let addresses = offsets(context, instruction, instruction.address.offset as u32);
    Transfer::new(context, instruction, Space::Lds, &addresses).run(context, access)
}

pub fn lds_pair(
    context: &mut Context,
    instruction: &Instruction,
    access: Access,
    stride: u8,
) -> Result<(), Cause> {
    let unit = u32::from(stride) * u32::from(access.bytes());
    // Both come first, because the first load may overwrite the address register.
    let addresses = [0, 8].map(|shift| {
        offsets(
            context,
            instruction,
            unit * field(instruction.address.offset as u32, shift, 8),
        )
    });
    for (index, addresses) in (0..).zip(&addresses) {
        let mut transfer = Transfer::new(context, instruction, Space::Lds, addresses);
        transfer.data[0] = instruction.sources[usize::from(index)].operand;
        transfer.destination = instruction.destination.part(index, access.registers());
        transfer.run(context, access)?;
    }
    Ok(())
}

/// Each lane's 32-bit offset plus `constant`. The sum wraps, as a negative offset needs.
fn offsets(context: &Context, instruction: &Instruction, constant: u32) -> [u64; LANES] {
    let register = context.wave.vector(instruction.address.lane_offset, 0);
    from_fn(|lane| register[lane].wrapping_add(constant).into())
}
