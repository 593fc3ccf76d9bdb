//! The resources, launch shapes and counters of one kernel.

use super::*;

fn with(change: impl FnOnce(&mut ScriptedKernel)) -> Script {
    let mut launch = kernel("solve", MS);
    change(&mut launch);
    script(|run| {
        run.repeat(10, |run| run.run(launch));
    })
}

#[test]
fn low_occupancy_names_its_limit_and_the_amount_to_reach() {
    let finding = with(|launch| launch.vgprs = 200).only(Kind::Occupancy);
    assert_eq!(
        (finding.saving_ns, finding.kernel.as_deref()),
        (5 * MS, Some("solve"))
    );
    assert_says(&finding, "Registers limit solve to 2 of 8 waves per SIMD");
    assert_says(&finding, "Get down to 128 VGPRs");

    let finding = with(|launch| launch.lds = 40 << 10).only(Kind::Occupancy);
    assert_says(&finding, "LDS limits solve to 1 of 8");
    assert_says(&finding, "Get down to 16 KiB of LDS");
    assert!(!finding.advice.contains("VGPRs"));

    let finding = with(|launch| (launch.vgprs, launch.size) = (96, 768)).only(Kind::Occupancy);
    assert_says(&finding, "The workgroup size limits solve to 3 of 8");
}

#[test]
fn occupancy_is_no_finding_where_it_is_enough_intended_or_unknown() {
    let mut unknown = with(|launch| launch.vgprs = 200);
    unknown.gpu().name.clear();
    let mut minor = with(|launch| launch.vgprs = 200);
    minor.run(kernel("other", 500 * MS));
    let runs = [
        with(|launch| launch.vgprs = 128),
        with(|launch| (launch.vgprs, launch.workgroups) = (200, 220)),
        with(|launch| (launch.vgprs, launch.ns) = (200, 5 * US)),
        with(|launch| (launch.vgprs, launch.name) = (200, "Cijk_Ailk_Bljk_SB_MT64x64x16")),
        with(|launch| (launch.vgprs, launch.name) = (200, "my_GEMM(float*)")),
        with(|launch| (launch.vgprs, launch.lds) = (0, 40 << 10)),
        unknown,
        minor,
    ];
    for run in runs {
        assert_eq!(run.kinds(), []);
    }
}

#[test]
fn gfx950_counts_that_amd_halved_are_doubled() {
    let run = |other_vgprs| {
        let mut run = with(|launch| launch.vgprs = 128);
        run.gpu().name = "gfx950".into();
        run.run(ScriptedKernel {
            vgprs: other_vgprs,
            ..kernel("other", US)
        });
        run
    };
    assert_says(&run(12).only(Kind::Occupancy), "With 256 VGPRs");
    assert_eq!(run(16).kinds(), []);
}

#[test]
fn a_workgroup_of_half_a_wave_wastes_lanes() {
    let finding = with(|launch| launch.size = 16).only(Kind::PartialWaves);
    assert_eq!(finding.saving_ns, 7500 * US);
    let mut wave32 = with(|launch| launch.size = 32);
    wave32.gpu().name = "gfx1100".into();
    wave32.process.catalog.kernels[0].wave_size = 32;
    for run in [
        with(|launch| launch.size = 64),
        with(|launch| (launch.size, launch.workgroups) = (16, 200)),
        wave32,
    ] {
        assert_eq!(run.kinds(), []);
    }
}

#[test]
fn scratch_is_a_finding_in_kernels_that_the_user_can_change() {
    let spills = with(|launch| (launch.scratch, launch.vgprs) = (400, 128)).only(Kind::Scratch);
    assert_says(&spills, "may be spills");
    assert_says(
        &with(|launch| launch.scratch = 400).only(Kind::Scratch),
        "an array",
    );
    let library =
        with(|launch| (launch.scratch, launch.name) = (400, "void at::native::sort<4>(int)"));
    assert_eq!(
        (with(|launch| launch.scratch = 8).kinds(), library.kinds()),
        (vec![], vec![])
    );
}

#[test]
fn a_grid_is_small_if_it_leaves_half_the_gpu_empty_for_long() {
    let finding = with(|launch| launch.workgroups = 11).only(Kind::SmallGrid);
    assert_eq!(finding.saving_ns, 9 * MS);
    assert_says(&finding, "solve can use only 11 of 110 CUs");

    let mut side_by_side = with(|launch| launch.workgroups = 11);
    side_by_side
        .dispatches()
        .for_each(|dispatch| dispatch.span = Some(Span::new(1, MS)));
    let mut unknown = with(|launch| launch.workgroups = 11);
    unknown.gpu().properties.clear();
    let runs = [
        with(|launch| launch.workgroups = 100),
        with(|launch| (launch.workgroups, launch.ns) = (1, 4 * US)),
        with(|launch| (launch.workgroups, launch.name) = (11, "ncclDevKernel_Generic")),
        side_by_side,
        unknown,
    ];
    for run in runs {
        assert_eq!(run.kinds(), []);
    }
}

/// A kernel of 1 ms that reads at `gigabytes` per second.
fn reading(gigabytes: f64, more: &[(&str, f64)]) -> Script {
    script(|run| {
        let traffic = [
            ("FETCH_SIZE", gigabytes * 1e6 / 1024.0),
            ("WRITE_SIZE", 0.0),
        ];
        run.run(kernel("solve", MS)).count(&traffic).count(more);
    })
}

#[test]
fn traffic_near_the_peak_is_memory_bound() {
    let hits = [("TCC_HIT_sum", 1.0), ("TCC_MISS_sum", 3.0)];
    let finding = reading(1228.5, &hits).only(Kind::Bandwidth);
    assert_eq!(finding.saving_ns, 250 * US);
    assert_says(&finding, "at 75% of the peak");
    assert_says(&finding, "25% of its L2 requests hit");

    let mut faster_gpu = reading(1228.5, &[]);
    faster_gpu.gpu().name = "gfx942".into();
    for run in [
        reading(600.0, &[]),
        reading(9000.0, &[]),
        reading(f64::NAN, &[]),
        faster_gpu,
    ] {
        assert_eq!(run.kinds(), []);
    }
}

#[test]
fn counters_of_another_pass_count_and_rule_out_more_waves() {
    let (timed, mut pass) = (with(|launch| launch.vgprs = 200), reading(1228.5, &[]));
    pass.last().span = None;
    let both = |pass: &Script| kinds(&findings([&timed.process, &pass.process]));
    assert_eq!(both(&pass), [Kind::Bandwidth]);
    pass.last().grid_size[0] *= 2;
    assert_eq!(both(&pass), [Kind::Occupancy]);
}

#[test]
fn misses_matter_if_they_keep_the_memory_unit_busy_at_a_low_bandwidth() {
    let run = |rate, hit, busy| reading(rate, &[("L2CacheHit", hit), ("MemUnitBusy", busy)]);
    assert_eq!(
        run(200.0, 25.0, 90.0).only(Kind::CacheMisses).saving_ns,
        750 * US
    );
    for run in [
        run(200.0, 95.0, 90.0),
        run(200.0, 25.0, 10.0),
        run(800.0, 25.0, 90.0),
    ] {
        assert_eq!(run.kinds(), []);
    }
}
