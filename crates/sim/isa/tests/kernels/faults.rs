//! What cannot be executed stops the dispatch, and says where.

use hsaprof_sim_isa::{Cause, Launch};

use crate::gpu::{DATA, END, Gpu};
use crate::llvm::Llvm;

#[test]
fn each_fault_has_its_cause_and_names_its_instruction() {
    let Some(llvm) = Llvm::find() else { return };
    let near_end = format!(
        "s_mov_b32 s8, {}; s_mov_b32 s9, {}; v_lshlrev_b32 v1, 2, v0",
        END as u32 - 40,
        END >> 32
    );
    let overrun = format!("{near_end}; global_store_dword v1, v0, s[8:9]");
    let misaligned = format!("{near_end}; global_atomic_add v2, v0, s[8:9] offset:2");
    let cases = [
        ("s_trap 2", Cause::Trap(2)),
        ("flat_load_dword v1, v[2:3] offset:8", Cause::BadAddress(8)),
        ("s_load_dword s8, s[10:11], 16", Cause::BadAddress(16)),
        (&overrun, Cause::BadAddress(END)),
        (&misaligned, Cause::Misaligned(END - 38)),
        ("ds_read_b32 v1, v2 offset:1022", Cause::BadLdsAddress(1022)),
        (
            "buffer_store_dword v1, off, s[0:3], 0 offset:64",
            Cause::BadPrivateAddress(64),
        ),
        ("v_mov_b32 v16, 0", Cause::BadRegister),
        ("v_accvgpr_read_b32 v1, a8", Cause::BadRegister),
        (
            "s_set_gpr_idx_on 15, gpr_idx(DST); v_mov_b32 v1, 0",
            Cause::BadRegister,
        ),
        ("ds_gws_barrier v2 gds", Cause::UnknownInstruction),
        (
            "v_mov_b32 v1, src_pops_exiting_wave_id",
            Cause::Unsupported("operand"),
        ),
        (
            "buffer_load_dword off, s[0:3], 0 lds",
            Cause::Unsupported("transfer to LDS"),
        ),
        (
            "s_getreg_b32 s8, hwreg(HW_REG_TRAPSTS)",
            Cause::Unsupported("hardware register"),
        ),
        (
            "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 1; v_add_f32 v1, v1, v1",
            Cause::Unsupported("rounding mode"),
        ),
    ];
    let mut gpu = Gpu::assemble(&llvm, &cases.map(|(body, _)| body));
    for (n, (body, cause)) in cases.into_iter().enumerate() {
        let fault = gpu.run(&format!("k{n}"), 64, 64, &[]).err().expect(body);
        assert_eq!(fault.cause, cause, "{body}");
        let last = body.rsplit("; ").next().unwrap().split(' ').next();
        assert_eq!(
            fault.place.unwrap().mnemonic,
            last.filter(|_| cause != Cause::UnknownInstruction)
        );
    }
}

#[test]
fn a_fault_reads_as_one_line_with_its_place() {
    let Some(llvm) = Llvm::find() else { return };
    let bodies = [
        "s_cmp_lg_u32 s4, 2; s_cbranch_scc1 2; v_cubeid_f32 v0, v1, v2, v3",
        "s_nop 0; s_trap 2",
    ];
    let mut gpu = Gpu::assemble(&llvm, &bodies);
    let mut message = |kernel| gpu.run(kernel, 4, 1, &[]).err().unwrap().to_string();
    assert_eq!(
        message("k0"),
        "unknown instruction at offset 0x8 [D1C40000] [040E0501] in workgroup (2, 0, 0)"
    );
    assert_eq!(
        message("k1"),
        "trap 2 at offset 0x4 s_trap [BF920002] in workgroup (0, 0, 0)"
    );
}

#[test]
fn the_address_that_rocblas_reads_beyond_lds_gives_zero() {
    let Some(llvm) = Llvm::find() else { return };
    // The second read faults unless the first gave a small address.
    let body = "v_mov_b32 v1, 0xf00000; ds_read_b32 v1, v1; ds_read_b32 v1, v1 offset:4";
    let mut gpu = Gpu::assemble(&llvm, &[body]);
    assert!(gpu.run("k0", 1, 1, &[]).is_ok());
}

#[test]
fn a_jump_to_nowhere_is_a_bad_address() {
    let Some(llvm) = Llvm::find() else { return };
    let mut gpu = Gpu::assemble(&llvm, &["s_mov_b64 s[8:9], 64; s_setpc_b64 s[8:9]"]);
    let fault = gpu.run("k0", 1, 1, &[]).err().unwrap();
    assert_eq!(
        (fault.cause, fault.place.unwrap().words),
        (Cause::BadAddress(64), vec![])
    );
}

#[test]
fn an_impossible_launch_is_refused_before_it_starts() {
    let Some(llvm) = Llvm::find() else { return };
    let mut gpu = Gpu::assemble(&llvm, &[""]);
    let good = gpu.prepare("k0", [1; 3], [1; 3], &[]);
    let launches = [
        Launch {
            workgroup_size: [64, 0, 1],
            ..good
        },
        Launch {
            workgroup_size: [64, 4, 5],
            ..good
        },
        Launch {
            group_segment_size: 65537,
            ..good
        },
        Launch {
            private_segment_size: u32::MAX,
            ..good
        },
        Launch {
            kernel_object: DATA,
            ..good
        },
    ];
    for launch in launches {
        let fault = gpu.finish(launch).err().unwrap();
        assert!(
            matches!((fault.cause, fault.place), (Cause::InvalidLaunch(_), None)),
            "{launch:?}"
        );
    }
}
