//! The verdicts on recordings of real GPUs, whose kernels' limits are known from their sources.

use super::kinds;
use crate::FindingKind::{Scratch, SmallGrid, Uncoalesced};
use crate::explain::{Explanations, Limiter};
use crate::script::{read_shared, stats};

fn explained(path: &str) -> Option<Explanations> {
    Some(Explanations::new(&stats(&read_shared(path)?), None))
}

fn workload(name: &str) -> Option<Explanations> {
    explained(&format!("recordings/compute/{name}"))
}

#[test]
fn mixbench_goes_from_memory_to_valu_as_its_fmas_grow() {
    let Some(all) = workload("gfx90a-mixbench") else {
        return;
    };
    for element in ["float", "double", "int", "__half2"] {
        let start = format!("void benchmark_func<{element}, 256, 8u, ");
        let by_fmas = all.kernels.iter().filter_map(|kernel| {
            let (fmas, _) = kernel.name.strip_prefix(&start)?.split_once('u')?;
            Some((fmas.parse::<u32>().ok()?, kernel.limiter, kernel.certain))
        });
        let mut by_fmas: Vec<_> = by_fmas.collect();
        by_fmas.sort_unstable();
        let ends = [by_fmas[0], by_fmas[by_fmas.len() - 1]];
        assert_eq!(
            ends,
            [(0, Limiter::Memory, true), (512, Limiter::Valu, true)],
            "{element}"
        );
        by_fmas.dedup_by_key(|&mut (_, limiter, _)| limiter);
        assert_eq!(by_fmas.len(), 2, "{element}: {by_fmas:?}");
    }
}

#[test]
fn the_strided_copy_is_uncoalesced_and_the_others_are_not() {
    for name in [
        "gfx942-strided",
        "gfx942-coalesced",
        "gfx908-copy",
        "gfx90a-copy",
        "gfx950-copy",
    ] {
        let Some(all) = workload(name) else {
            return;
        };
        assert_eq!(
            kinds(&all.kernels[0]).contains(&Uncoalesced),
            name == "gfx942-strided",
            "{name}"
        );
        assert!(
            !name.starts_with("gfx942") || !all.kernels[0].certain,
            "{name} takes 4 to 6 us"
        );
    }
}

#[test]
fn a_copy_of_8_mib_reads_that_much_on_every_gpu() {
    for name in [
        "gfx908-copy",
        "gfx90a-copy",
        "gfx942-copy-rocpd",
        "gfx942-copy-rounded",
        "gfx950-copy",
    ] {
        let Some(all) = workload(name) else {
            return;
        };
        let copy = &all.kernels[0];
        let mib = |name| copy.quantities[name] / f64::from(1 << 20);
        assert!(
            (mib("read_bytes") - 8.0).abs() < 0.1 && mib("l2_bytes") == 16.0,
            "{name}"
        );
        assert_eq!(
            copy.read_bytes_per_second_range.is_some(),
            name == "gfx950-copy"
        );
        assert_eq!(
            copy.limiter == Limiter::Unknown,
            name.ends_with("rounded"),
            "{name}"
        );
    }
}

#[test]
fn the_skinny_gemm_has_too_few_waves() {
    let Some(all) = workload("gfx908-gemm") else {
        return;
    };
    assert_eq!(all.kernels[0].limiter, Limiter::Grid);
    assert_eq!(kinds(&all.kernels[0]), [Scratch, SmallGrid]);
}

#[test]
fn impossible_counters_get_a_warning_and_no_verdict() {
    for (path, cause) in [
        ("recordings/compute/gfx90a-broken", "SQ_WAVES is 0"),
        (
            "data/rocprofv3/rdna4-verification/gl2c_724",
            "is 0 in every kernel",
        ),
        (
            "data/raw-and-derived/aiter-mla",
            "is a part of TCC_EA_RDREQ",
        ),
    ] {
        let Some(all) = explained(path) else {
            return;
        };
        assert!(all.warnings[0].contains(cause), "{:?}", all.warnings);
        for kernel in all.kernels {
            assert_eq!(
                (kernel.limiter, kernel.read_bytes_per_second),
                (Limiter::Unknown, None),
                "{path}"
            );
        }
    }
}

#[test]
fn a_few_counters_give_what_they_allow() {
    let Some(all) = explained("data/v1-results/amd-training/laplacian") else {
        return;
    };
    let kernel = &all.kernels[0];
    let traffic = kernel.read_bytes_per_second.unwrap() + kernel.write_bytes_per_second.unwrap();
    assert_eq!(
        ((traffic / 1e10).round(), kernel.limiter, kernel.certain),
        (117.0, Limiter::Memory, true)
    );
    assert_eq!(
        (kernel.units[&Limiter::Valu], kernel.l2_hit_rate),
        (None, None)
    );

    let radeon = explained("data/rocprofv3/rdna4-verification/gl2c_714_profstd/ea_rd").unwrap();
    assert_eq!(
        (radeon.kernels[0].quantities["read_bytes"] / f64::from(1 << 20)).round(),
        256.0
    );
    let radeon = explained("data/rocprofv3/rdna4-verification/gl2c_714_profstd/gl2c_req").unwrap();
    assert_eq!(
        radeon.kernels[0]
            .l2_hit_rate
            .map(|rate| (100.0 * rate).round()),
        Some(50.0)
    );
}
