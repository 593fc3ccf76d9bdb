//! Moves between lanes, and between a lane and a scalar register.

use crate::Cause;
use crate::decode::{bit, field};
use crate::execute::Context;
use crate::instruction::{Instruction, Operand};
use crate::opcode::Opcode;
use crate::types::Uniform;
use crate::wave::{LANES, Register, lanes_of};

pub const TABLES: &[&[Opcode]] = &[
    custom_rows! { VectorAlu:
        Vop1 2 v_readfirstlane_b32(u32) -> Uniform<u32> = |c, i| read_lane(c, i, c.wave.exec().trailing_zeros().into());
        Vop3 649 v_readlane_b32(u32, u32) -> Uniform<u32> = |c, i| read_lane(c, i, c.source(i, 1));
        Vop3 650 v_writelane_b32(u32, u32) -> u32 = write_lane;
        Vop1 81 v_swap_b32(u32) -> u32 = swap;
    },
    // These use the LDS crossbar but none of its memory.
    custom_rows! { Lds:
        Ds 61 ds_swizzle_b32(u32) -> u32 = swizzle;
        Ds 62 ds_permute_b32(u32, u32) -> u32 = push;
        Ds 63 ds_bpermute_b32(u32, u32) -> u32 = |c, i| pull(c, i, i.sources[0].operand, addressed_lanes(c, i));
    },
];

type Step = Result<(), Cause>;

fn read_lane(context: &mut Context, instruction: &Instruction, lane: u64) -> Step {
    let value = match instruction.sources[0].operand {
        source @ Operand::Vector { .. } => context.wave.lane(source, lane as usize % LANES),
        source => context.uniform(source),
    };
    context.wave.set(instruction.destination, value);
    Ok(())
}

fn write_lane(context: &mut Context, instruction: &Instruction) -> Step {
    let (value, lane) = (
        context.source(instruction, 0),
        context.source(instruction, 1),
    );
    context.wave.update(
        instruction.destination,
        0,
        1 << (lane as usize % LANES),
        |_, _| value as u32,
    );
    Ok(())
}

fn swap(context: &mut Context, instruction: &Instruction) -> Step {
    let wave = &mut *context.wave;
    let (a, b) = (instruction.destination, instruction.sources[0].operand);
    for (to, values) in [(a, *wave.vector(b, 0)), (b, *wave.vector(a, 0))] {
        wave.update(to, 0, wave.exec(), |lane, _| values[lane]);
    }
    Ok(())
}

/// The lane that each lane's byte address names.
fn addressed_lanes(context: &Context, instruction: &Instruction) -> Register {
    let addresses = context.wave.vector(instruction.address.lane_offset, 0);
    addresses
        .map(|address| address.wrapping_add_signed(instruction.address.offset) / 4 % LANES as u32)
}

/// Each lane takes the value of lane `from[lane]`, or zero if that one is inactive.
fn pull(context: &mut Context, instruction: &Instruction, source: Operand, from: Register) -> Step {
    let (values, exec) = (*context.wave.vector(source, 0), context.wave.exec());
    let value = |from: u32| {
        if exec >> from & 1 != 0 {
            values[from as usize]
        } else {
            0
        }
    };
    context
        .wave
        .update(instruction.destination, 0, exec, |lane, _| {
            value(from[lane])
        });
    Ok(())
}

/// Each lane sends its value. A lane that receives none gets zero.
fn push(context: &mut Context, instruction: &Instruction) -> Step {
    let (to, exec) = (addressed_lanes(context, instruction), context.wave.exec());
    let mut received = [0; LANES];
    for lane in lanes_of(exec) {
        received[to[lane] as usize] = context.wave.vector(instruction.sources[0].operand, 0)[lane];
    }
    context
        .wave
        .update(instruction.destination, 0, exec, |lane, _| received[lane]);
    Ok(())
}

fn swizzle(context: &mut Context, instruction: &Instruction) -> Step {
    let pattern = instruction.address.offset as u32;
    if pattern >= 0xc000 {
        return Err(Cause::Unsupported("rotating or FFT swizzle"));
    }
    let [and, or, xor] = [0, 5, 10].map(|shift| field(pattern, shift, 5));
    let from = |lane: u32| match bit(pattern, 15) {
        true => lane & !3 | field(pattern, 2 * (lane & 3), 2),
        false => lane & 32 | ((lane & and | or) ^ xor),
    };
    pull(
        context,
        instruction,
        instruction.address.lane_offset,
        std::array::from_fn(|lane| from(lane as u32)),
    )
}
