//! Start-up, scheduling and the address spaces, with kernels compiled from C.

use hsaprof_sim_isa::{Class, Dispatch, Launch, Memory, Progress};

use crate::gpu::{DATA, Gpu};
use crate::llvm::Llvm;

/// Runs `test` on builds that differ in how they start and how they reach private memory.
fn for_each_build(test: impl Fn(&mut Gpu)) {
    let Some(llvm) = Llvm::find() else { return };
    for options in [
        "-O2 -mcode-object-version=4",
        "-O0",
        "-O3 -Xclang -target-feature -Xclang +enable-flat-scratch",
    ] {
        println!("built with {options}");
        test(&mut Gpu::load(&llvm.compile("cooperation.c", options)));
    }
}

fn optimised() -> Option<Gpu> {
    Llvm::find().map(|llvm| Gpu::load(&llvm.compile("cooperation.c", "-O2")))
}

#[test]
fn preloaded_arguments_are_in_registers_and_their_prologue_is_skipped() {
    let Some(llvm) = Llvm::find() else { return };
    // The second and third argument follow the pointer to the arguments, in s[2:3] and s[4:5].
    let source = ".text\n.p2align 8\nk:\ns_trap 2\n.p2align 8
        v_mov_b32 v1, s4\nglobal_store_dword v0, v1, s[2:3]\ns_endpgm
        .rodata\n.p2align 6\n.amdhsa_kernel k
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_user_sgpr_kernarg_preload_offset 2\n.amdhsa_user_sgpr_kernarg_preload_length 4
        .amdhsa_next_free_vgpr 8\n.amdhsa_accum_offset 8\n.amdhsa_next_free_sgpr 16
        .end_amdhsa_kernel\n";
    let mut gpu = Gpu::load(&llvm.assemble(source));
    gpu.run("k", 1, 1, &[7, DATA, 42]).unwrap();
    assert_eq!(gpu.words(DATA, 1), [42]);
}

#[test]
fn each_work_item_of_a_ragged_grid_runs_once() {
    for_each_build(|gpu| {
        let launch = gpu.prepare("coordinates", [13, 7, 9], [5, 4, 6], &[DATA]);
        gpu.finish(launch).unwrap();
        let inside = |n: u32| n % 16 < 13 && n / 16 % 16 < 7 && n / 256 < 9;
        let wanted: Vec<_> = (0..4096)
            .map(|n| if inside(n) { n + 1 } else { 0 })
            .collect();
        assert_eq!(gpu.words(DATA, 4096), wanted);
    });
}

#[test]
fn barriers_hold_back_the_faster_waves() {
    for_each_build(|gpu| {
        gpu.run("reduce", 768, 256, &[DATA]).unwrap();
        let sum = |group: u32| {
            (256 * group..256 * (group + 1))
                .map(|id| id * id)
                .sum::<u32>()
        };
        assert_eq!(gpu.words(DATA, 3), [0, 1, 2].map(sum));
    });
}

#[test]
fn flat_addresses_reach_all_three_spaces() {
    for_each_build(|gpu| {
        gpu.run("apertures", 64, 64, &[DATA]).unwrap();
        let wanted: Vec<_> = (0..64)
            .map(|id| 300 + (100 << 10) + (200 << 20) + (id << [10, 20, 0][id as usize % 3]))
            .collect();
        assert_eq!(gpu.words(DATA, 64), wanted);
    });
}

#[test]
fn spilled_registers_come_back() {
    for_each_build(|gpu| {
        gpu.set_u64s(
            DATA + 256,
            &(0..128)
                .map(|n| (2 * n + 1) << 32 | (2 * n))
                .collect::<Vec<_>>(),
        );
        gpu.run("spill", 64, 64, &[DATA]).unwrap();
        let sum = |id: u32| {
            (0..150)
                .rev()
                .fold(0u32, |sum, n| sum.wrapping_mul(3).wrapping_add(id + n))
        };
        assert_eq!(gpu.words(DATA, 64), (0..64).map(sum).collect::<Vec<_>>());
    });
}

#[test]
fn a_spinning_kernel_returns_its_budget_and_sees_the_host_and_later_workgroups() {
    let Some(mut gpu) = optimised() else { return };
    let launch = gpu.prepare("wait_for_next", [20, 1, 1], [1; 3], &[DATA]);
    let mut dispatch = Dispatch::new(launch, &mut gpu).unwrap();
    assert_eq!(dispatch.run(&mut gpu, 1000), Ok(Progress::Running));
    assert_eq!(dispatch.instructions(), 1000);
    gpu.set_u64s(DATA + 4 * 20, &[1]);
    assert_eq!(dispatch.run(&mut gpu, 1_000_000), Ok(Progress::Finished));
    assert_eq!(gpu.words(DATA, 1), [21]);
}

#[test]
fn a_lock_works_and_costs_the_same_under_any_budget_and_after_any_kernel() {
    let Some(mut gpu) = optimised() else { return };
    let mut dispatch = gpu.run("reduce", 512, 256, &[DATA]).unwrap();
    let counts = [1, 7, 1000, u64::MAX].map(|budget| {
        gpu.set_u64s(DATA, &[0]);
        let launch = gpu.prepare("locked_count", [768, 1, 1], [192, 1, 1], &[DATA]);
        dispatch.restart(launch, &mut gpu).unwrap();
        while dispatch.run(&mut gpu, budget).unwrap() == Progress::Running {}
        assert_eq!(gpu.words(DATA, 2), [0, 12]);
        (
            dispatch.instructions(),
            dispatch.instructions_of(Class::VectorAtomic),
        )
    });
    assert_eq!(counts, [counts[0]; 4]);
    assert!(counts[0].1 > 12, "no wave ever found the lock taken");
}

#[test]
fn the_largest_grid_starts_and_an_empty_one_finishes() {
    let Some(mut gpu) = optimised() else { return };
    let launch = gpu.prepare("empty", [u32::MAX; 3], [1; 3], &[]);
    let mut dispatch = Dispatch::new(launch, &mut gpu).unwrap();
    assert_eq!(dispatch.run(&mut gpu, 10_000), Ok(Progress::Running));
    assert_eq!(gpu.run("empty", 0, 64, &[]).unwrap().instructions(), 0);
    assert_eq!(
        gpu.run("empty", 321, 256, &[])
            .unwrap()
            .instructions_of(Class::Control),
        6
    );
}

#[test]
fn a_restart_sees_new_code_and_clean_state() {
    let Some(llvm) = Llvm::find() else { return };
    // Adds up a register, a word of LDS and a private word, and leaves all three dirty.
    let body = |n| {
        format!(
            "ds_read_b32 v1, v0; buffer_load_dword v2, off, s[0:3], 0; v_add3_u32 v3, v1, v2, v3
            v_add_u32 v3, {n}, v3; ds_write_b32 v0, v3; buffer_store_dword v3, off, s[0:3], 0
            s_mov_b32 s8, {}; s_mov_b32 s9, {}; global_store_dword v0, v3, s[8:9]",
            DATA as u32,
            DATA >> 32
        )
    };
    let mut dispatch = Dispatch::default();
    for n in [5, 9] {
        let mut gpu = Gpu::assemble(&llvm, &[body(n)]);
        let launch = gpu.prepare("k0", [1; 3], [1; 3], &[]);
        dispatch.restart(launch, &mut gpu).unwrap();
        assert_eq!(dispatch.run(&mut gpu, 10), Ok(Progress::Finished));
        assert_eq!(gpu.words(DATA, 1), [n]);
    }
}

#[test]
fn a_kernel_with_the_old_header_runs() {
    let Some(llvm) = Llvm::find() else { return };
    let source = ".text\n.p2align 8\n.globl old\nold:
        .long 1, 2, 0, 0, 256, 0, 0, 0, 0, 0, 0 // Version 1.2, and the entry offset.
        .long 1, 0, 2 << 1 | 1 << 7, 1 << 3 // Eight registers, a workgroup id and arguments.
        .p2align 8
        s_load_dwordx2 s[0:1], s[0:1], 0
        v_mov_b32 v1, s2
        v_lshlrev_b32 v0, 2, v1
        global_store_dword v0, v1, s[0:1]
        s_endpgm\n.set old.kd, old";
    let mut gpu = Gpu::load(&llvm.assemble(source));
    let launch = gpu.prepare("old", [3, 1, 1], [1; 3], &[DATA]);
    gpu.write(DATA, &[0xff; 12]).unwrap();
    gpu.finish(Launch {
        group_segment_size: 0,
        private_segment_size: 0,
        ..launch
    })
    .unwrap();
    assert_eq!(gpu.words(DATA, 3), [0, 1, 2]);
}
