//! From instruction words to [`Instruction`]s, after "Microcode Formats" in AMD's CDNA 2 ISA manual.
//!
//! Whatever the interpreter could not honour is refused here, so execution need not check again.
//! Cache policy bits are ignored, because the simulated memory is coherent.

mod memory;
mod operand;
mod scalar;
#[cfg(test)]
mod tests;
mod vector;

use crate::instruction::Instruction;
use crate::opcode::{Encoding, Opcode};
use crate::types::Role;
use crate::{Cause, table};

/// `bits` bits of `word`, from bit `shift` up.
pub const fn field(word: u32, shift: u32, bits: u32) -> u32 {
    word >> shift & ((1 << bits) - 1)
}

pub const fn bit(word: u32, index: u32) -> bool {
    word >> index & 1 != 0
}

/// Refuses a modifier or operand that is `present`.
fn refuse(present: bool, what: &'static str) -> Result<(), Cause> {
    if present {
        Err(Cause::Unsupported(what))
    } else {
        Ok(())
    }
}

/// The row for the instruction that begins with `word`.
pub fn identify(word: u32) -> Option<&'static Opcode> {
    use Encoding::*;
    let number = |shift, bits| field(word, shift, bits);
    let (encoding, number) = match word >> 23 {
        0x000..=0x0f7 => (Vop2, number(25, 6)),
        0x0f8..=0x0fb => (Vopc, number(17, 8)),
        0x0fc..=0x0ff => (Vop1, number(9, 8)),
        0x100..=0x15f => (Sop2, number(23, 7)),
        0x160..=0x17c => (Sopk, number(23, 5)),
        0x17d => (Sop1, number(8, 8)),
        0x17e => (Sopc, number(16, 7)),
        0x17f => (Sopp, number(16, 7)),
        0x180..=0x187 => (Smem, number(18, 8)),
        0x1a0..=0x1a7 => match number(16, 10) {
            n @ 0x000..=0x0ff => (Vopc, n),
            n @ 0x100..=0x13f => (Vop2, n - 0x100),
            n @ 0x140..=0x1bf => (Vop1, n - 0x140),
            n @ 0x1c0..=0x37f => (Vop3, n),
            n => (Vop3p, n - 0x380),
        },
        0x1b0..=0x1b7 => (Ds, number(17, 8)),
        0x1b8..=0x1bf => (
            *[Flat, Scratch, Global].get(number(14, 2) as usize)?,
            number(18, 7),
        ),
        0x1c0..=0x1c7 => (Mubuf, number(18, 7)),
        _ => return None,
    };
    table::find(encoding, number)
}

/// The length in words of the instruction that begins with `word`.
pub fn length(word: u32) -> u8 {
    let literal = |shift| field(word, shift, 8) == operand::LITERAL;
    let always_literal = || {
        identify(word).is_some_and(|opcode| {
            opcode
                .shape
                .sources
                .iter()
                .any(|ty| ty.role == Role::Literal)
        })
    };
    let long = match word >> 23 {
        0x000..=0x0ff => {
            matches!(
                field(word, 0, 9),
                operand::LITERAL | vector::SDWA | vector::DPP
            ) || always_literal()
        }
        0x100..=0x15f | 0x17e => literal(0) || literal(8),
        0x160..=0x17c => always_literal(),
        0x17d => literal(0),
        0x17f => false,
        _ => true,
    };
    1 + u8::from(long)
}

/// Decodes an instruction. The second word must be zero unless [`length`] counts it.
pub fn decode(words: [u32; 2]) -> Result<Instruction, Cause> {
    use Encoding::*;
    let opcode = identify(words[0]).ok_or(Cause::UnknownInstruction)?;
    let mut instruction = Instruction::new(opcode, words, length(words[0]));
    let fill = match opcode.encoding {
        Sop1 | Sop2 | Sopc | Sopk | Sopp => scalar::alu,
        Smem => scalar::memory,
        Vop1 | Vop2 | Vopc if !bit(words[0], 31) => vector::compact,
        Vop1 | Vop2 | Vopc | Vop3 => vector::vop3,
        Vop3p => vector::packed,
        Ds => memory::lds,
        Flat | Global | Scratch => memory::flat,
        Mubuf => memory::buffer,
    };
    fill(&mut instruction)?;
    Ok(instruction)
}
