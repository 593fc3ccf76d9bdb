//! The vector ALU encodings: VOP1, VOP2 and VOPC with SDWA and DPP, then VOP3 and VOP3P.

use super::operand::{self, V0};
use super::{bit, field, refuse};
use crate::Cause;
use crate::instruction::{Dpp, Field, Instruction, Operand, Select, Source, Unused};
use crate::opcode::{Element, Encoding, Product, Semantics};
use crate::types::{F16, FlagOutput, Kind, Repr, Role, Type};
use crate::wave::{LANES, VCC};

/// First-source numbers that announce a second word of modifiers.
pub const SDWA: u32 = 249;
pub const DPP: u32 = 250;

/// From this VOP3 opcode on, 16-bit operands can be either half of their register.
const FIRST_WITH_HALVES: u16 = 0x1f1;

/// An operand field with the modifiers that the encoding gives it.
#[derive(Clone, Copy, Default)]
struct Slot {
    number: u32,
    select: Select,
    abs: bool,
    negate: [bool; 2],
}

impl Slot {
    fn new(number: u32, negate: bool, abs: bool) -> Self {
        Self {
            number,
            select: Select::Whole,
            abs,
            negate: [negate, false],
        }
    }
}

pub fn compact(instruction: &mut Instruction) -> Result<(), Cause> {
    let [word, extra] = instruction.words;
    let (first, second) = (field(word, 0, 9), field(word, 9, 8));
    let plain = |number| Slot::new(number, false, false);
    let (slots, literal) = match first {
        SDWA => (sdwa(instruction, second)?, None),
        DPP => (dpp(instruction, second)?, None),
        _ => ([plain(first), plain(V0 + second)], Some(extra)),
    };
    if instruction.opcode.shape.flag != FlagOutput::None && instruction.flags == Operand::None {
        instruction.flags = VCC;
    }
    bind(instruction, field(word, 17, 8), &slots, literal)
}

fn sdwa(instruction: &mut Instruction, second: u32) -> Result<[Slot; 2], Cause> {
    let extra = instruction.words[1];
    let shape = instruction.opcode.shape;
    let mut types = shape.sources.iter().chain(&shape.destination);
    refuse(
        types.any(|ty| ty.registers() > 1 && ty.role != Role::Flag),
        "SDWA on 64 bits",
    )?;
    let part = |shift| match field(extra, shift, 3) as u8 {
        byte @ 0..=3 => Ok(Some(Field {
            shift: 8 * byte,
            bits: 8,
        })),
        half @ 4..=5 => Ok(Some(Field::half(half == 5))),
        6 => Ok(None),
        _ => Err(Cause::Unsupported("SDWA selector")),
    };
    if instruction.opcode.encoding != Encoding::Vopc {
        let unused =
            [Unused::Zero, Unused::SignExtend, Unused::Preserve].get(field(extra, 11, 2) as usize);
        let unused = *unused.ok_or(Cause::Unsupported("SDWA selector"))?;
        instruction.placement = part(8)?.map(|field| (field, unused));
        instruction.clamp = bit(extra, 13);
        instruction.scale = scale(field(extra, 14, 2));
    } else if bit(extra, 15) {
        instruction.flags = operand::scalar(field(extra, 8, 7), 2)?;
    }
    let slot = |number, at| -> Result<Slot, Cause> {
        let signed = bit(extra, at + 3);
        let select = part(at)?.map_or(Select::Whole, |field| Select::Field { field, signed });
        let number = if bit(extra, at + 7) {
            number
        } else {
            V0 + number
        };
        Ok(Slot {
            select,
            ..Slot::new(number, bit(extra, at + 4), bit(extra, at + 5))
        })
    };
    Ok([slot(field(extra, 0, 8), 16)?, slot(second, 24)?])
}

fn dpp(instruction: &mut Instruction, second: u32) -> Result<[Slot; 2], Cause> {
    let extra = instruction.words[1];
    let enables = |&lane: &u32| bit(extra, 28 + lane / 16) && bit(extra, 24 + lane / 4 % 4);
    let enabled = (0..LANES as u32)
        .filter(enables)
        .map(|lane| 1 << lane)
        .sum();
    let dpp = Dpp {
        control: field(extra, 8, 9) as u16,
        enabled,
        zero_fill: bit(extra, 19),
    };
    refuse(dpp.source_lane(0).is_none(), "DPP control")?;
    instruction.dpp = Some(dpp);
    let slot = |number, at| Slot::new(V0 + number, bit(extra, at), bit(extra, at + 1));
    Ok([slot(field(extra, 0, 8), 20), slot(second, 22)])
}

pub fn vop3(instruction: &mut Instruction) -> Result<(), Cause> {
    let [word, extra] = instruction.words;
    let opcode = instruction.opcode;
    let shape = opcode.shape;
    instruction.clamp = bit(word, 15);
    instruction.scale = scale(field(extra, 27, 2));

    // An opcode with both a result and flags names the flags where others have abs and op_sel.
    let (mut abs, mut high) = (field(word, 8, 3), field(word, 11, 4));
    if shape.flag != FlagOutput::None && shape.destination.is_some() {
        instruction.flags = operand::scalar(field(word, 8, 7), 2)?;
        (abs, high) = (0, 0);
    } else if shape.flag != FlagOutput::None {
        instruction.flags = operand::scalar(field(word, 0, 8), 2)?;
    }

    let has_halves = opcode.encoding == Encoding::Vop3 && opcode.number >= FIRST_WITH_HALVES;
    let is_half =
        |ty: Option<&Type>| has_halves && ty.is_some_and(|ty| ty.bits == 16 && ty.count == 1);
    if is_half(shape.destination.as_ref()) {
        instruction.placement = Some((Field::half(bit(high, 3)), Unused::Preserve));
    } else {
        refuse(bit(high, 3), "op_sel")?;
    }
    let mut slots =
        [0, 1, 2].map(|n| Slot::new(field(extra, 9 * n, 9), bit(extra, 29 + n), bit(abs, n)));
    for index in (0..3).filter(|&index| bit(high, index as u32)) {
        refuse(!is_half(shape.sources.get(index)), "op_sel")?;
        slots[index].select = Select::Field {
            field: Field::half(true),
            signed: false,
        };
    }
    bind(instruction, field(word, 0, 8), &slots, None)
}

pub fn packed(instruction: &mut Instruction) -> Result<(), Cause> {
    if let Semantics::Matrix(product) = instruction.opcode.semantics {
        return matrix(instruction, product);
    }
    let [word, extra] = instruction.words;
    instruction.clamp = bit(word, 15);
    let op_sel_hi = field(extra, 27, 2) | field(word, 14, 1) << 2;
    let mut slots = [Slot::default(); 3];
    for ((n, slot), ty) in (0..).zip(&mut slots).zip(instruction.opcode.shape.sources) {
        let (low, high, neg_hi) = (bit(word, 11 + n), bit(op_sel_hi, n), bit(word, 8 + n));
        *slot = Slot::new(field(extra, 9 * n, 9), bit(extra, 29 + n), false);
        if ty.count == 2 {
            slot.negate[1] = neg_hi;
            if low || !high {
                slot.select = Select::Elements([low, high]);
            }
        } else if ty.role == Role::Mixed {
            // Mixed precision gives two of the bits other meanings.
            slot.abs = neg_hi;
            if high {
                slot.select = Select::Widened(Field::half(low));
            }
        } else {
            refuse(low, "op_sel")?;
        }
    }
    bind(instruction, field(word, 0, 8), &slots, None)
}

fn matrix(instruction: &mut Instruction, product: Product) -> Result<(), Cause> {
    let [word, extra] = instruction.words;
    let (group, chosen) = (1 << field(word, 8, 3), field(word, 11, 4));
    refuse(
        group > u32::from(product.blocks) || chosen >= group,
        "broadcast of a block",
    )?;
    let is_double = product.element == Element::F64;
    refuse(
        is_double && (group > 1 || field(extra, 29, 3) > 0),
        "broadcast of f64",
    )?;
    let inputs = (product.inputs_in_a_lane() * product.element.bits() / 32) as u8;
    for index in 0..2 {
        let number = field(extra, 9 * index, 9).checked_sub(V0);
        let number = number.ok_or(Cause::Unsupported("operand"))?;
        instruction.sources[index as usize] =
            operand::vector(number, inputs, bit(extra, 27 + index)).into();
    }
    let outputs = product.outputs_in_a_lane() as u8 * product.words_of_a_sum();
    let sums = |number| operand::vector(number, outputs, bit(word, 15));
    instruction.destination = sums(field(word, 0, 8));
    instruction.sources[2] = match field(extra, 18, 9) {
        number @ V0.. => sums(number - V0),
        constant @ (128..=208 | 240..=248) => operand::source(
            constant,
            if is_double { f64::TYPE } else { f32::TYPE },
            None,
        )?,
        _ => return Err(Cause::Unsupported("operand")),
    }
    .into();
    Ok(())
}

/// The output modifier's power of two.
fn scale(omod: u32) -> i8 {
    [0, 1, 2, -1][omod as usize]
}

/// Gives each operand of the row's signature its place, and checks that it takes its modifiers.
fn bind(
    instruction: &mut Instruction,
    destination: u32,
    slots: &[Slot],
    literal: Option<u32>,
) -> Result<(), Cause> {
    let shape = instruction.opcode.shape;
    if let Some(ty) = shape.destination {
        instruction.destination = match ty.role {
            Role::Uniform => operand::scalar(destination, 1)?,
            role => operand::vector(destination, ty.registers(), role == Role::Accumulator),
        };
        if let Role::Half { high } = ty.role {
            instruction.placement = Some((Field::half(high), Unused::Preserve));
        }
    }

    let mut slots = slots.iter();
    for (source, &ty) in instruction.sources.iter_mut().zip(shape.sources) {
        *source = match ty.role {
            Role::Destination => instruction.destination.into(),
            Role::Literal => operand::source(operand::LITERAL, ty, literal)?.into(),
            Role::Lane => Operand::Lane.into(),
            _ => slots
                .next()
                .map_or(Ok(VCC.into()), |slot| resolve(slot, ty, literal))?,
        };
    }

    let gives_float = shape.destination.is_some_and(|ty| ty.kind == Kind::Float);
    refuse(
        instruction.clamp && !gives_float && !shape.saturates,
        "clamp",
    )?;
    refuse(instruction.scale != 0 && !gives_float, "output modifier")?;
    let extended = !bit(instruction.words[0], 31) && literal.is_none();
    refuse(
        extended && !matches!(instruction.opcode.semantics, Semantics::Vector(_)),
        "SDWA or DPP",
    )
}

fn resolve(slot: &Slot, ty: Type, literal: Option<u32>) -> Result<Source, Cause> {
    let Slot {
        number,
        select,
        abs,
        negate,
    } = *slot;
    refuse(
        (abs || negate != [false; 2]) && !ty.is_float(),
        "sign modifier on an integer",
    )?;
    refuse(ty.role == Role::Flag && number >= V0, "operand")?;
    let ty = if matches!(select, Select::Widened(_)) {
        F16::TYPE
    } else {
        ty
    };
    Ok(Source {
        operand: operand::source(number, ty, literal)?,
        select,
        abs,
        negate,
    })
}
