//! Instructions and modifiers that portable C does not reach, in assembly.
//!
//! A case runs as one wave and leaves its result in `v1`. It starts with the lane's number in
//! `v0`, four times that in `v15`, 1000 in `v1`, 100 plus the lane's number in `v2`, and the
//! address of 1 KiB of zeroed memory in `s[8:9]`.

use crate::gpu::{DATA, Gpu};
use crate::llvm::Llvm;

/// Instructions, and the result that they must give in each lane.
type Case = (&'static str, fn(u32) -> u32);

fn check<S: AsRef<str>>(cases: &[(S, impl Fn(u32) -> u32)]) {
    let Some(llvm) = Llvm::find() else { return };
    let kernel = |body: &str| {
        format!(
            "s_mov_b32 s8, {}; s_mov_b32 s9, {}; v_lshlrev_b32 v15, 2, v0
            v_mov_b32 v1, 1000; v_add_u32 v2, 100, v0; {body}
            s_mov_b64 exec, -1; global_store_dword v15, v1, s[8:9] offset:1024",
            DATA as u32,
            DATA >> 32
        )
    };
    let bodies: Vec<_> = cases
        .iter()
        .map(|(body, _)| kernel(body.as_ref()))
        .collect();
    let mut gpu = Gpu::assemble(&llvm, &bodies);
    for (n, (body, wanted)) in cases.iter().enumerate() {
        let body = body.as_ref();
        gpu.set_u64s(DATA, &[0; 256]);
        if let Err(fault) = gpu.run(&format!("k{n}"), 64, 64, &[]) {
            panic!("{body}: {fault}");
        }
        let (got, wanted) = (
            gpu.words(DATA + 1024, 64),
            (0..64).map(wanted).collect::<Vec<_>>(),
        );
        assert!(got == wanted, "{body}\n   got {got:x?}\nwanted {wanted:x?}");
    }
}

/// Cases whose result is the same in every lane, with `v3`, `v4` and `v5` set to the inputs.
fn check_values(cases: &[(&str, &[u32], u32)]) {
    let expand = |&(body, inputs, wanted): &(&str, &[u32], u32)| {
        let moves = (3..)
            .zip(inputs)
            .map(|(n, input)| format!("v_mov_b32 v{n}, {input};"));
        (moves.collect::<String>() + body, move |_| wanted)
    };
    check(&cases.iter().map(expand).collect::<Vec<_>>());
}

fn f(value: f32) -> u32 {
    value.to_bits()
}

#[test]
fn dpp_reads_the_right_lane() {
    let cases: &[Case] = &[
        ("v_mov_b32 v1, v2 quad_perm:[1,0,3,3]", |n| {
            100 + n / 4 * 4 + [1, 0, 3, 3][n as usize % 4]
        }),
        ("v_mov_b32 v1, v2 row_shl:3", |n| {
            if n % 16 < 13 { 103 + n } else { 1000 }
        }),
        ("v_mov_b32 v1, v2 row_shr:2 bound_ctrl:1", |n| {
            if n % 16 >= 2 { 98 + n } else { 0 }
        }),
        ("v_mov_b32 v1, v2 row_ror:1", |n| {
            if n % 16 == 0 { 115 + n } else { 99 + n }
        }),
        ("v_mov_b32 v1, v2 wave_shl:1", |n| {
            if n < 63 { 101 + n } else { 1000 }
        }),
        ("v_mov_b32 v1, v2 wave_rol:1", |n| {
            if n < 63 { 101 + n } else { 100 }
        }),
        ("v_mov_b32 v1, v2 wave_shr:1", |n| {
            if n > 0 { 99 + n } else { 1000 }
        }),
        ("v_mov_b32 v1, v2 wave_ror:1", |n| {
            if n > 0 { 99 + n } else { 163 }
        }),
        ("v_mov_b32 v1, v2 row_mirror", |n| {
            115 + n / 16 * 16 - n % 16
        }),
        ("v_mov_b32 v1, v2 row_half_mirror", |n| {
            107 + n / 8 * 8 - n % 8
        }),
        ("v_mov_b32 v1, v2 row_newbcast:5 bank_mask:6", |n| {
            if (4..12).contains(&(n % 16)) {
                105 + n / 16 * 16
            } else {
                1000
            }
        }),
        ("s_bitset0_b64 exec, 4; v_mov_b32 v1, v2 wave_rol:1", |n| {
            if n == 3 || n == 4 {
                1000
            } else {
                100 + (n + 1) % 64
            }
        }),
        (
            "v_add_u32 v2, v2, v2 row_shr:1; v_add_u32 v2, v2, v2 row_shr:2
            v_add_u32 v2, v2, v2 row_shr:4; v_add_u32 v2, v2, v2 row_shr:8
            v_add_u32 v2, v2, v2 row_bcast:15 row_mask:0xa
            v_add_u32 v2, v2, v2 row_bcast:31 row_mask:0xc; v_mov_b32 v1, v2",
            |n| (100..=100 + n).sum(),
        ),
    ];
    check(cases);
}

#[test]
fn values_move_between_lanes() {
    let cases: &[Case] = &[
        ("ds_bpermute_b32 v1, v15, v2 offset:12", |n| {
            100 + (n + 3) % 64
        }),
        ("ds_permute_b32 v1, v15, v2 offset:12", |n| {
            100 + (n + 61) % 64
        }),
        (
            "s_mov_b32 exec_hi, 0; ds_bpermute_b32 v1, v15, v2 offset:64",
            |n| [116 + n, 0, 1000, 1000][n as usize / 16],
        ),
        ("ds_swizzle_b32 v1, v2 offset:swizzle(SWAP,4)", |n| {
            100 + (n ^ 4)
        }),
        ("ds_swizzle_b32 v1, v2 offset:swizzle(BROADCAST,8,3)", |n| {
            103 + n / 8 * 8
        }),
        (
            "ds_swizzle_b32 v1, v2 offset:swizzle(QUAD_PERM,3,2,1,0)",
            |n| 100 + (n ^ 3),
        ),
        (
            "v_readlane_b32 s10, v2, 40; v_writelane_b32 v1, s10, 7",
            |n| if n == 7 { 140 } else { 1000 },
        ),
        (
            "s_lshl_b64 exec, exec, 9; v_readfirstlane_b32 s10, v2; v_mov_b32 v1, s10",
            |n| if n < 9 { 1000 } else { 109 },
        ),
        (
            "s_mov_b32 s10, 0x55555555; v_mbcnt_lo_u32_b32 v1, s10, 0; v_mbcnt_hi_u32_b32 v1, s10, v1",
            |n| n.div_ceil(2),
        ),
        ("v_swap_b32 v1, v2; v_sub_u32 v1, v2, v1", |n| 900 - n),
        (
            "v_accvgpr_write_b32 a1, v2; v_accvgpr_mov_b32 a7, a1; v_accvgpr_read_b32 v1, a7",
            |n| 100 + n,
        ),
        (
            "v_cmpx_gt_u32 vcc, 10, v0; v_cmp_lt_u32 vcc, 5, v0; v_mov_b32 v1, vcc_lo",
            |n| if n < 10 { 0x3c0 } else { 1000 },
        ),
    ];
    check(cases);
}

#[test]
fn modifiers_apply_in_order() {
    const HALVES: u32 = 0x4200_4000; // 3.0 above 2.0.
    check_values(&[
        (
            "v_add_u32_sdwa v1, sext(v3), v3 src0_sel:BYTE_1 src1_sel:WORD_1",
            &[0x0105_fe00],
            0x103,
        ),
        (
            "v_mov_b32_sdwa v1, v3 dst_sel:BYTE_1 dst_unused:UNUSED_PAD",
            &[0x180],
            0x8000,
        ),
        (
            "v_mov_b32_sdwa v1, v3 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT",
            &[0x180],
            0xffff_8000,
        ),
        (
            "v_mov_b32_sdwa v1, v3 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE",
            &[7],
            0x7_0000 + 1000,
        ),
        (
            "v_cvt_f32_f16_sdwa v1, -v3 src0_sel:WORD_1",
            &[HALVES],
            f(-3.0),
        ),
        ("v_add_f32 v1, -|v3|, |v4|", &[f(5.0), f(-1.5)], f(-3.5)),
        ("v_add_f32 v1, v3, v3 clamp", &[f(0.75)], f(1.0)),
        ("v_add_f32 v1, v3, v3 clamp", &[f(f32::NAN)], 0),
        ("v_add_f32 v1, v3, v3 mul:4", &[f(3.0)], f(6.0)),
        (
            "s_setreg_imm32_b32 hwreg(HW_REG_MODE), 0; v_add_f32 v1, v3, v3 mul:4",
            &[f(3.0)],
            f(24.0),
        ),
        (
            "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 2; v_mul_f32 v1, 4.0, v3",
            &[1 << 22],
            0,
        ),
        (
            "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 1; v_mul_f32 v1, -0.5, v3",
            &[1 << 23],
            f(-0.0),
        ),
        ("v_mov_b32 v1, -1; v_add_f16 v1, 1.0, v3", &[HALVES], 0x4200),
        (
            "v_fma_f16 v1, v3, v3, v3 op_sel:[1,0,0,1]",
            &[HALVES],
            0x4800_0000 + 1000,
        ),
        (
            "v_pk_add_f16 v1, v3, 1.0 op_sel:[1,0] op_sel_hi:[0,0] neg_hi:[1,0]",
            &[HALVES],
            0xbc00_4400,
        ),
        (
            "v_fma_mix_f32 v1, -v3, v3, |v4| op_sel:[1,0,0] op_sel_hi:[1,1,0]",
            &[HALVES, f(-10.0)],
            f(4.0),
        ),
        (
            "v_fma_mixhi_f16 v1, v3, v4, 1.0 op_sel_hi:[1,0,1]",
            &[HALVES, f(1.5)],
            0x4400_0000 + 1000,
        ),
        (
            "v_pk_mov_b32 v[6:7], v[2:3], v[4:5] op_sel:[1,0]; v_sub_u32 v1, v6, v7",
            &[9, 2, 4],
            7,
        ),
        (
            "v_dot2_f32_f16 v1, v3, v3, 1.0 neg_lo:[1,0,0]",
            &[HALVES],
            f(6.0),
        ),
    ]);
}

#[test]
fn special_purpose_arithmetic_gives_known_answers() {
    check_values(&[
        ("v_sin_f32 v1, v3", &[f(-1.25)], f(-1.0)),
        (
            "v_cos_f32 v1, v3",
            &[f(0.125)],
            f(std::f32::consts::FRAC_1_SQRT_2),
        ),
        ("v_exp_f32 v1, v3", &[f(-3.0)], f(0.125)),
        ("v_exp_f32 v1, v3", &[f(-130.0)], 0),
        ("v_log_f32 v1, v3", &[f(32.0)], f(5.0)),
        ("v_rsq_f32 v1, v3", &[f(16.0)], f(0.25)),
        ("v_fract_f32 v1, v3", &[f(-1e-20)], f(1f32.next_down())),
        ("v_min_f32 v1, v3, v4", &[f(0.0), f(-0.0)], f(-0.0)),
        ("v_max_f32 v1, v3, v4", &[f(-2.0), f(f32::NAN)], f(-2.0)),
        (
            "v_med3_f32 v1, v3, v4, v5",
            &[f(9.0), f(-1.0), f(2.0)],
            f(2.0),
        ),
        ("v_mad_f32 v1, v3, v3, v4", &[f(4097.0), f(-16785408.0)], 0),
        ("v_madmk_f32 v1, v3, 10.0, v4", &[f(2.0), f(3.0)], f(23.0)),
        ("v_madak_f32 v1, v3, v4, 10.0", &[f(2.0), f(3.0)], f(16.0)),
        ("v_mul_legacy_f32 v1, 0, v3", &[f(f32::INFINITY)], 0),
        ("v_cvt_i32_f32 v1, v3", &[f(-1e20)], 1 << 31),
        (
            "v_cvt_pkrtz_f16_f32 v1, v3, v4",
            &[f(1.9999), f(-1e9)],
            0xfbff_3fff,
        ),
        (
            "v_cvt_pknorm_i16_f32 v1, v3, v4",
            &[f(0.25), f(-7.0)],
            0x8001_2000,
        ),
        // The high words of the first two pieces of 2/π.
        (
            "v_trig_preop_f64 v[6:7], 1.0, 0; v_mov_b32 v1, v7",
            &[],
            (std::f64::consts::FRAC_2_PI.to_bits() >> 32) as u32,
        ),
        (
            "v_trig_preop_f64 v[6:7], 1.0, 1; v_mov_b32 v1, v7",
            &[],
            0x3c94_a7f0,
        ),
        (
            "v_perm_b32 v1, v3, v4, v5",
            &[0x8877_6655, 0x4433_2211, 0x0b0c_0501],
            0xff00_6622,
        ),
        (
            "v_alignbyte_b32 v1, v3, v4, 1",
            &[0x8877_6655, 0x4433_2211],
            0x5544_3322,
        ),
        ("v_sad_u8 v1, v3, v4, 1", &[0x0a00_ff01, 0x0005_0003], 273),
        (
            "v_dot4_i32_i8 v1, v3, v4, 1",
            &[0x0203_04ff, 0x0101_0205],
            9,
        ),
        (
            "v_dot8_u32_u4 v1, v3, v3, v4 clamp",
            &[0xf000_0001, u32::MAX - 9],
            u32::MAX,
        ),
        ("v_ffbh_i32 v1, v3", &[0xfff0_0000], 12),
        ("s_wqm_b32 s10, 0x1040; v_mov_b32 v1, s10", &[], 0xf0f0),
        (
            "s_mov_b32 m0, 2; s_mov_b32 s12, 5; s_movrels_b32 s20, s10; s_movreld_b32 s21, s20; v_mov_b32 v1, s23",
            &[],
            5,
        ),
        (
            "s_getreg_b32 s10, hwreg(HW_REG_SH_MEM_BASES); v_mov_b32 v1, s10",
            &[],
            0x1_0002,
        ),
        (
            "s_call_b64 s[10:11], 2; v_add_u32 v1, 1, v1; s_branch 2; v_mov_b32 v1, 7; s_setpc_b64 s[10:11]",
            &[],
            8,
        ),
        (
            "s_memtime s[10:11]; s_sleep 2; s_memtime s[12:13]; s_sub_u32 s10, s12, s10; v_mov_b32 v1, s10",
            &[],
            136,
        ),
    ]);
}

#[test]
fn loads_and_stores_move_the_right_bytes() {
    let cases: &[Case] = &[
        (
            "ds_write_b32 v15, v2; ds_read2_b32 v[4:5], v6 offset0:1 offset1:9; v_mul_lo_u32 v1, v4, v5",
            |_| 101 * 109,
        ),
        (
            "ds_write2st64_b32 v15, v0, v2 offset1:2; ds_read_b32 v1, v15 offset:512",
            |n| 100 + n,
        ),
        (
            "v_sub_u32 v3, 0, v2; ds_write_b16 v15, v3; ds_read_i8_d16_hi v1, v15 offset:1",
            |_| 0xffff_0000 + 1000,
        ),
        (
            "v_lshlrev_b32 v3, 16, v2; global_store_byte_d16_hi v0, v3, s[8:9]; global_load_sbyte v1, v0, s[8:9]",
            |n| (100 + n) as i8 as u32,
        ),
        (
            "global_store_dword v3, v2, s[8:9]; s_load_dword s10, s[8:9], 0; v_mov_b32 v1, s10",
            |_| 163,
        ),
        (
            "s_store_dword s9, s[8:9], 8; global_load_dword v1, v3, s[8:9] offset:8",
            |_| (DATA >> 32) as u32,
        ),
        (
            "buffer_store_dword v2, off, s[0:3], 0 offset:7; s_mov_b32 s10, 4; scratch_load_dword v1, off, s10",
            |n| (100 + n) << 24,
        ),
        (
            "s_movk_i32 s10, 512; buffer_store_dword v2, off, s[0:3], s10
            buffer_load_dword v1, off, s[0:3], 0 offset:8",
            |n| 100 + n,
        ),
        (
            "s_mov_b32 s10, 40; buffer_store_dword v2, v15, s[8:11], 0 offen; global_load_dword v1, v15, s[8:9]",
            |n| if n < 10 { 100 + n } else { 0 },
        ),
        (
            "s_mov_b32 s10, 40; global_store_dword v15, v2, s[8:9]; buffer_load_dword v1, v15, s[8:11], 4 offen",
            |n| if n < 10 { 101 + n } else { 0 },
        ),
        ("global_atomic_add v1, v3, v2, s[8:9] glc", |n| {
            (100..100 + n).sum()
        }),
        ("global_atomic_add v3, v2, s[8:9]", |_| 1000),
    ];
    check(cases);
}

#[test]
fn atomic_operations_agree_in_memory_and_lds() {
    let minus = |n: u64| n.wrapping_neg();
    // The names in memory and in LDS, the old value, the operand and the new value.
    let operations = [
        ("swap", "wrxchg_rtn_b", 5, 9, 9),
        ("add", "add_rtn_u", minus(1), 3, 2),
        ("sub", "sub_rtn_u", 5, 9, minus(4)),
        ("smin", "min_rtn_i", 5, minus(9), minus(9)),
        ("umin", "min_rtn_u", 5, minus(9), 5),
        ("smax", "max_rtn_i", minus(5), 9, 9),
        ("umax", "max_rtn_u", minus(5), 9, minus(5)),
        ("and", "and_rtn_b", 6, 3, 2),
        ("or", "or_rtn_b", 6, 3, 7),
        ("xor", "xor_rtn_b", 6, 3, 5),
        ("inc", "inc_rtn_u", 6, 7, 7),
        ("inc", "inc_rtn_u", 7, 7, 0),
        ("dec", "dec_rtn_u", 6, 7, 5),
        ("dec", "dec_rtn_u", 0, 7, 7),
    ];
    let mut cases = Vec::new();
    for (memory, lds, old, operand, new) in operations {
        let [old, operand] = [old, operand].map(u64::cast_signed);
        let start = format!(
            "v_lshlrev_b64 v[4:5], 0, {old}; v_lshlrev_b64 v[6:7], 0, {operand}; v_lshlrev_b32 v3, 3, v0"
        );
        for (suffix, bits, data, returned) in
            [("", 32, "v6", "v10"), ("_x2", 64, "v[6:7]", "v[10:11]")]
        {
            let high = if bits == 64 {
                new >> 32
            } else {
                old as u64 >> 32
            };
            let wanted = (new as u32)
                .wrapping_add((high as u32) << 8)
                .wrapping_add((old as u32) << 16);
            let bodies = [
                format!(
                    "global_store_dwordx2 v3, v[4:5], s[8:9]
                    global_atomic_{memory}{suffix} {returned}, v3, {data}, s[8:9] glc
                    global_load_dwordx2 v[8:9], v3, s[8:9]"
                ),
                format!(
                    "ds_write_b64 v3, v[4:5]; ds_{lds}{bits} {returned}, v3, {data}; ds_read_b64 v[8:9], v3"
                ),
            ];
            let fold = "v_lshl_add_u32 v1, v9, 8, v8; v_lshl_add_u32 v1, v10, 16, v1";
            cases.extend(bodies.map(|body| (format!("{start}; {body}; {fold}"), move |_| wanted)));
        }
    }
    check(&cases);
}

#[test]
fn float_and_conditional_atomic_operations_give_known_answers() {
    check_values(&[
        (
            "global_atomic_add_f32 v9, v3, s[8:9]; global_load_dword v1, v9, s[8:9]",
            &[f(0.5)],
            f(32.0),
        ),
        (
            "global_atomic_pk_add_f16 v9, v3, s[8:9]; global_load_dword v1, v9, s[8:9]",
            &[0x4000_3c00],
            0x5800_5400,
        ),
        (
            "global_atomic_add_f64 v9, v[4:5], s[8:9]; global_load_dword v1, v9, s[8:9] offset:4",
            &[0, 0, 0x3ff0_0000],
            0x4050_0000,
        ),
        (
            "ds_add_f32 v9, v3; ds_min_f32 v9, v4; ds_read_b32 v1, v9",
            &[f(0.5), f(40.0)],
            f(32.0),
        ),
        (
            "global_atomic_cmpswap v15, v[4:5], s[8:9]; global_load_dword v1, v15, s[8:9]",
            &[0, 7, 0],
            7,
        ),
        (
            "global_atomic_cmpswap v15, v[4:5], s[8:9]; global_load_dword v1, v15, s[8:9]",
            &[0, 7, 1],
            0,
        ),
        ("ds_cmpst_b32 v15, v3, v4; ds_read_b32 v1, v15", &[0, 7], 7),
    ]);
}

#[test]
fn an_interrupt_reaches_the_driver() {
    let Some(llvm) = Llvm::find() else { return };
    let mut gpu = Gpu::assemble(
        &llvm,
        &["s_mov_b32 m0, 37; s_sendmsg sendmsg(MSG_INTERRUPT)"],
    );
    gpu.run("k0", 64, 64, &[]).unwrap();
    assert_eq!(gpu.interrupts, [37]);
}
