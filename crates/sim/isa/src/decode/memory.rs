//! The vector memory encodings: DS, FLAT with its global and scratch segments, and MUBUF.

use super::{bit, field, operand, refuse};
use crate::Cause;
use crate::instruction::Instruction;
use crate::opcode::{Access, Encoding, Semantics};
use crate::types::{Repr, sign_extend};

/// The scalar address field's value for "none".
const OFF: u32 = 0x7f;

pub fn lds(instruction: &mut Instruction) -> Result<(), Cause> {
    let [word, registers] = instruction.words;
    refuse(bit(word, 16), "GDS")?;
    let shape = instruction.opcode.shape;
    // Whether there is an address; registers per value; values that go in, and that come out.
    let (addressed, width, inputs, outputs) = match instruction.opcode.semantics {
        Semantics::Lds { access, returns } => match access {
            Access::Load { .. } => (true, access.registers(), 0, 1),
            Access::Store { .. } => (true, access.registers(), 1, 0),
            Access::Atomic { operands, .. } => (true, access.registers(), operands, returns.into()),
        },
        Semantics::LdsPair {
            access: access @ Access::Load { .. },
            ..
        } => (true, access.registers(), 0, 2),
        Semantics::LdsPair { access, .. } => (true, access.registers(), 2, 0),
        _ => {
            let sources = shape.sources.len() as u8;
            (
                sources > 0,
                1,
                sources.saturating_sub(1),
                shape.destination.is_some().into(),
            )
        }
    };
    let data = |shift, count| operand::vector(field(registers, shift, 8), count, bit(word, 25));
    if addressed {
        instruction.address.lane_offset = operand::vector(field(registers, 0, 8), 1, false);
    }
    instruction.address.offset = field(word, 0, 16) as i32;
    for index in 0..u32::from(inputs) {
        instruction.sources[index as usize].operand = data(8 + 8 * index, width);
    }
    if outputs > 0 {
        instruction.destination = data(24, outputs * width);
    }
    Ok(())
}

pub fn flat(instruction: &mut Instruction) -> Result<(), Cause> {
    let [word, registers] = instruction.words;
    refuse(bit(word, 13), "transfer to LDS")?;
    let lanes = |count| operand::vector(field(registers, 0, 8), count, false);
    let base = field(registers, 16, 7);
    let address = &mut instruction.address;
    address.offset = sign_extend(word.into(), 13) as i32;
    match (instruction.opcode.encoding, base) {
        (Encoding::Global, OFF) => address.lane_offset = lanes(2),
        (Encoding::Global, _) => {
            (address.base, address.lane_offset) = (operand::scalar(base, 2)?, lanes(1))
        }
        (Encoding::Scratch, OFF) => address.lane_offset = lanes(1),
        (Encoding::Scratch, _) => address.base = operand::scalar(base, 1)?,
        _ => {
            refuse(address.offset < 0, "negative flat offset")?;
            address.lane_offset = lanes(2);
        }
    }
    bind_data(instruction, field(registers, 24, 8), bit(word, 16));
    Ok(())
}

pub fn buffer(instruction: &mut Instruction) -> Result<(), Cause> {
    let [word, registers] = instruction.words;
    if !matches!(instruction.opcode.semantics, Semantics::Memory(_)) {
        return Ok(());
    }
    refuse(bit(word, 16), "transfer to LDS")?;
    let (has_offset, has_index) = (bit(word, 12), bit(word, 13));
    let lanes = |skip: bool| operand::vector(field(registers, 0, 8) + u32::from(skip), 1, false);
    let address = &mut instruction.address;
    if has_index {
        address.index = lanes(false);
    }
    if has_offset {
        refuse(has_index && field(registers, 0, 8) == 255, "operand")?;
        address.lane_offset = lanes(has_index);
    }
    address.base = operand::scalar(4 * field(registers, 16, 5), 4)?;
    address.scalar_offset = operand::source(field(registers, 24, 8), u32::TYPE, None)?;
    address.offset = field(word, 0, 12) as i32;
    bind_data(instruction, field(registers, 8, 8), bit(word, 14));
    Ok(())
}

/// Finds the data registers, which FLAT and MUBUF keep in the same bits.
fn bind_data(instruction: &mut Instruction, destination: u32, atomic_returns: bool) {
    let Semantics::Memory(access) = instruction.opcode.semantics else {
        return;
    };
    let (registers, width) = (instruction.words[1], access.registers());
    let (inputs, returns) = match access {
        Access::Load { .. } => (0, true),
        Access::Store { .. } => (1, false),
        Access::Atomic { operands, .. } => (operands, atomic_returns),
    };
    let data = |number| operand::vector(number, width, bit(registers, 23));
    for index in 0..inputs {
        instruction.sources[usize::from(index)].operand =
            data(field(registers, 8, 8)).part(index, width);
    }
    if returns {
        instruction.destination = data(destination);
    }
}
