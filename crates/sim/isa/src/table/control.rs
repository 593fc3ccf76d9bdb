//! Branches, calls, the execution mask, synchronisation and hardware registers.

use crate::Cause;
use crate::decode::field;
use crate::execute::Context;
use crate::instruction::{Instruction, Operand};
use crate::opcode::Opcode;
use crate::types::{Dst, Imm, Lit, low_bits};
use crate::wave::{EXEC, M0, Mode, State, VCC};

/// Shader cycles per tick of the real-time clock: 2 GHz against 100 MHz.
const CYCLES_PER_TICK: u64 = 20;

/// Hardware register numbers.
const MODE: u32 = 1;
const HW_ID: u32 = 4;
const SH_MEM_BASES: u32 = 15;

pub const TABLES: &[&[Opcode]] = &[
    custom_rows! { Branch:
        Sopp 2 s_branch(Imm<i16>) -> () = |c, i| branch(c, i, true);
        Sopp 4 s_cbranch_scc0(Imm<i16>) -> () = |c, i| branch(c, i, !c.wave.scc);
        Sopp 5 s_cbranch_scc1(Imm<i16>) -> () = |c, i| branch(c, i, c.wave.scc);
        Sopp 6 s_cbranch_vccz(Imm<i16>) -> () = |c, i| branch(c, i, c.wave.get(VCC) == 0);
        Sopp 7 s_cbranch_vccnz(Imm<i16>) -> () = |c, i| branch(c, i, c.wave.get(VCC) != 0);
        Sopp 8 s_cbranch_execz(Imm<i16>) -> () = |c, i| branch(c, i, c.wave.exec() == 0);
        Sopp 9 s_cbranch_execnz(Imm<i16>) -> () = |c, i| branch(c, i, c.wave.exec() != 0);
        Sopk 21 s_call_b64(Imm<i16>) -> u64 = |c, i| give(c, i, c.wave.pc).and(branch(c, i, true));
        Sop1 29 s_setpc_b64(u64) -> () = jump;
        Sop1 30 s_swappc_b64(u64) -> u64 = jump;
    },
    custom_rows! { ScalarAlu:
        Sop1 28 s_getpc_b64() -> u64 = |c, i| give(c, i, c.wave.pc);
        Sop1 32 s_and_saveexec_b64(u64) -> u64 = |c, i| save_exec(c, i, |a, exec| a & exec);
        Sop1 33 s_or_saveexec_b64(u64) -> u64 = |c, i| save_exec(c, i, |a, exec| a | exec);
        Sop1 34 s_xor_saveexec_b64(u64) -> u64 = |c, i| save_exec(c, i, |a, exec| a ^ exec);
        Sop1 35 s_andn2_saveexec_b64(u64) -> u64 = |c, i| save_exec(c, i, |a, exec| a & !exec);
        Sop1 36 s_orn2_saveexec_b64(u64) -> u64 = |c, i| save_exec(c, i, |a, exec| a | !exec);
        Sop1 37 s_nand_saveexec_b64(u64) -> u64 = |c, i| save_exec(c, i, |a, exec| !(a & exec));
        Sop1 38 s_nor_saveexec_b64(u64) -> u64 = |c, i| save_exec(c, i, |a, exec| !(a | exec));
        Sop1 39 s_xnor_saveexec_b64(u64) -> u64 = |c, i| save_exec(c, i, |a, exec| !(a ^ exec));
        Sop1 51 s_andn1_saveexec_b64(u64) -> u64 = |c, i| save_exec(c, i, |a, exec| !a & exec);
        Sop1 52 s_orn1_saveexec_b64(u64) -> u64 = |c, i| save_exec(c, i, |a, exec| !a | exec);
        Sop1 53 s_andn1_wrexec_b64(u64) -> u64 = |c, i| write_exec(c, i, |a, exec| !a & exec);
        Sop1 54 s_andn2_wrexec_b64(u64) -> u64 = |c, i| write_exec(c, i, |a, exec| a & !exec);
        Sop1 42 s_movrels_b32(u32) -> u32 = move_from_relative;
        Sop1 43 s_movrels_b64(u64) -> u64 = move_from_relative;
        Sop1 44 s_movreld_b32(u32) -> u32 = move_to_relative;
        Sop1 45 s_movreld_b64(u64) -> u64 = move_to_relative;
        Sopc 17 s_set_gpr_idx_on(u32) -> () = |c, i| index(c, Some(c.source(i, 0)), Some((i.words[0] >> 8).into()), true);
        Sop1 50 s_set_gpr_idx_idx(u32) -> () = |c, i| index(c, Some(c.source(i, 0)), None, c.wave.mode.has(Mode::INDEXING));
        Sopp 28 s_set_gpr_idx_off() -> () = |c, _| index(c, None, None, false);
        Sopp 29 s_set_gpr_idx_mode(Imm<u16>) -> () = |c, i| index(c, None, Some(c.source(i, 0)), c.wave.mode.has(Mode::INDEXING));
        Sopk 17 s_getreg_b32(Imm<u16>) -> u32 = get_register;
        Sopk 18 s_setreg_b32(Imm<u16>, Dst<u32>) -> () = set_register;
        Sopk 20 s_setreg_imm32_b32(Imm<u16>, Lit<u32>) -> () = set_register;
    },
    custom_rows! { ScalarMemory:
        Smem 36 s_memtime() -> u64 = |c, i| give(c, i, *c.cycles);
        Smem 37 s_memrealtime() -> u64 = |c, i| give(c, i, *c.cycles / CYCLES_PER_TICK);
    },
    custom_rows! { Control:
        Sopp 1 s_endpgm() -> () = |c, _| enter(c, State::Ended);
        Sopp 10 s_barrier() -> () = |c, _| enter(c, State::AtBarrier);
        Sopp 14 s_sleep(Imm<u16>) -> () = sleep;
        Sopp 16 s_sendmsg(Imm<u16>) -> () = send_message;
        Sopp 18 s_trap(Imm<u16>) -> () = |c, i| Err(Cause::Trap(c.source(i, 0) as u16));
        Sopp 0 s_nop(Imm<u16>) -> () = nothing;
        Sopp 3 s_wakeup() -> () = nothing;
        Sopp 12 s_waitcnt(Imm<u16>) -> () = nothing;
        Sopp 15 s_setprio(Imm<u16>) -> () = nothing;
        Sopp 19 s_icache_inv() -> () = nothing;
        Sopp 20 s_incperflevel(Imm<u16>) -> () = nothing;
        Sopp 21 s_decperflevel(Imm<u16>) -> () = nothing;
        Smem 32 s_dcache_inv() -> () = nothing;
        Smem 33 s_dcache_wb() -> () = nothing;
        Smem 34 s_dcache_inv_vol() -> () = nothing;
        Smem 35 s_dcache_wb_vol() -> () = nothing;
        Mubuf 40 buffer_wbl2() -> () = fence;
        Mubuf 41 buffer_invl2() -> () = fence;
        Mubuf 62 buffer_wbinvl1() -> () = fence;
        Mubuf 63 buffer_wbinvl1_vol() -> () = fence;
        Vop1 0 v_nop() -> () = nothing;
        Ds 20 ds_nop() -> () = nothing;
    },
];

type Step = Result<(), Cause>;

/// For waits, hints and cache maintenance: every instruction completes before the next begins.
fn nothing(_: &mut Context, _: &Instruction) -> Step {
    Ok(())
}

/// Kernels order their accesses against the host's with these, so the host's CPU must too.
fn fence(_: &mut Context, _: &Instruction) -> Step {
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    Ok(())
}

fn give(context: &mut Context, instruction: &Instruction, value: u64) -> Step {
    context.wave.set(instruction.destination, value);
    Ok(())
}

fn enter(context: &mut Context, state: State) -> Step {
    context.wave.state = state;
    Ok(())
}

fn sleep(context: &mut Context, instruction: &Instruction) -> Step {
    *context.cycles += 64 * (context.source(instruction, 0) & 127);
    enter(context, State::Sleeping)
}

fn send_message(context: &mut Context, instruction: &Instruction) -> Step {
    const INTERRUPT: u64 = 1;
    if context.source(instruction, 0) != INTERRUPT {
        return Err(Cause::Unsupported("message"));
    }
    let delivered = context
        .memory
        .interrupt(context.wave.get(M0) as u32 & 0xff_ffff);
    delivered.then_some(()).ok_or(Cause::Unsupported(
        "call to the host (printf, assert or malloc)",
    ))
}

fn branch(context: &mut Context, instruction: &Instruction, taken: bool) -> Step {
    if taken {
        let words = context.source(instruction, 0) as i16;
        context.wave.pc = context.wave.pc.wrapping_add_signed(4 * i64::from(words));
    }
    Ok(())
}

fn jump(context: &mut Context, instruction: &Instruction) -> Step {
    let target = context.source(instruction, 0);
    let return_address = std::mem::replace(&mut context.wave.pc, target);
    give(context, instruction, return_address)
}

fn save_exec(
    context: &mut Context,
    instruction: &Instruction,
    combine: fn(u64, u64) -> u64,
) -> Step {
    let old = context.wave.exec();
    let new = combine(context.source(instruction, 0), old);
    context.wave.set(instruction.destination, old);
    context.wave.set(EXEC, new);
    context.wave.scc = new != 0;
    Ok(())
}

fn write_exec(
    context: &mut Context,
    instruction: &Instruction,
    combine: fn(u64, u64) -> u64,
) -> Step {
    save_exec(context, instruction, combine)?;
    give(context, instruction, context.wave.exec())
}

/// The scalar registers M0 places after `operand`.
fn relative(context: &Context, operand: Operand) -> Result<Operand, Cause> {
    let offset = context.wave.get(M0);
    match operand {
        Operand::Scalar { first, count } if offset + u64::from(first + count) <= 128 => {
            Ok(Operand::Scalar {
                first: first + offset as u8,
                count,
            })
        }
        _ => Err(Cause::BadRegister),
    }
}

fn move_from_relative(context: &mut Context, instruction: &Instruction) -> Step {
    let source = relative(context, instruction.sources[0].operand)?;
    give(context, instruction, context.wave.get(source))
}

fn move_to_relative(context: &mut Context, instruction: &Instruction) -> Step {
    let destination = relative(context, instruction.destination)?;
    context
        .wave
        .set(destination, context.source(instruction, 0));
    Ok(())
}

/// Sets up vector register indexing, whose offset and choice of operands live in M0.
fn index(context: &mut Context, offset: Option<u64>, operands: Option<u64>, on: bool) -> Step {
    let wave = &mut *context.wave;
    let m0 = wave.get(M0);
    let (offset, operands) = (
        offset.unwrap_or(m0) & 0xff,
        operands.unwrap_or(m0 >> 12) & 15,
    );
    wave.set(M0, m0 & !0xf0ff | operands << 12 | offset);
    wave.mode.0 = wave.mode.0 & !Mode::INDEXING | if on { Mode::INDEXING } else { 0 };
    Ok(())
}

/// The number of the hardware register that an instruction names, and its field's shift and mask.
fn register_field(instruction: &Instruction) -> (u32, u32, u32) {
    let word = instruction.words[0];
    let shift = field(word, 6, 5);
    (
        field(word, 0, 6),
        shift,
        (low_bits(field(word, 11, 5) + 1) << shift) as u32,
    )
}

fn get_register(context: &mut Context, instruction: &Instruction) -> Step {
    let (number, shift, mask) = register_field(instruction);
    let launch = &context.kernel.launch;
    let value = match number {
        MODE => context.wave.mode.0,
        HW_ID => 0, // Every wave runs in the first slot of the first compute unit.
        SH_MEM_BASES => (launch.lds_aperture >> 48 << 16 | launch.scratch_aperture >> 48) as u32,
        _ => return Err(Cause::Unsupported("hardware register")),
    };
    give(context, instruction, ((value & mask) >> shift).into())
}

fn set_register(context: &mut Context, instruction: &Instruction) -> Step {
    let (number, shift, mask) = register_field(instruction);
    let known = 0xff | Mode::DX10_CLAMP | Mode::IEEE | Mode::INDEXING;
    let value = (context.source(instruction, 1) as u32) << shift & mask;
    if number != MODE || value & !known != 0 {
        return Err(Cause::Unsupported("hardware register"));
    }
    context.wave.mode.0 = context.wave.mode.0 & !mask | value;
    Ok(())
}
