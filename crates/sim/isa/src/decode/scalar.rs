//! The scalar encodings: SOP1, SOP2, SOPC, SOPK, SOPP and SMEM.

use super::{bit, field, operand};
use crate::Cause;
use crate::instruction::{Instruction, Operand};
use crate::opcode::Semantics;
use crate::types::{Role, sign_extend};

pub fn alu(instruction: &mut Instruction) -> Result<(), Cause> {
    let [word, literal] = instruction.words;
    let shape = instruction.opcode.shape;
    let destination = field(word, 16, 7);
    if let Some(ty) = shape.destination {
        instruction.destination = operand::scalar(destination, ty.registers())?;
    }
    for (index, &ty) in (0..).zip(shape.sources) {
        instruction.sources[index as usize].operand = match ty.role {
            Role::Destination => operand::scalar(destination, ty.registers())?,
            Role::Immediate => Operand::Constant(field(word, 0, 16).into()),
            Role::Literal => Operand::Constant(literal.into()),
            Role::Flag => Operand::Scc,
            _ => operand::source(field(word, 8 * index, 8), ty, Some(literal))?,
        };
    }
    Ok(())
}

pub fn memory(instruction: &mut Instruction) -> Result<(), Cause> {
    let [word, offsets] = instruction.words;
    let data = field(word, 6, 7);
    let Semantics::ScalarMemory {
        registers,
        buffer,
        store,
    } = instruction.opcode.semantics
    else {
        if let Some(ty) = instruction.opcode.shape.destination {
            instruction.destination = operand::scalar(data, ty.registers())?;
        }
        return Ok(());
    };
    let slot = if store {
        &mut instruction.sources[0].operand
    } else {
        &mut instruction.destination
    };
    *slot = operand::scalar(data, registers)?;

    let address = &mut instruction.address;
    address.base = operand::scalar(2 * field(word, 0, 6), if buffer { 4 } else { 2 })?;
    let (immediate, separate_register) = (bit(word, 17), bit(word, 14));
    if immediate {
        address.offset = sign_extend(offsets.into(), 21) as i32;
    }
    if separate_register {
        address.scalar_offset = operand::scalar(field(offsets, 25, 7), 1)?;
    } else if !immediate {
        address.scalar_offset = operand::scalar(field(offsets, 0, 7), 1)?;
    }
    Ok(())
}
