//! The occupancy of each architecture, against what clang computes for real kernels.

use std::fmt::Write;
use std::process::Command;

use crate::hardware::{Architecture, Limit, Registers};
use crate::support::tool;

/// The waves per SIMD that clang gives kernels of these VGPRs, AGPRs, LDS and workgroup sizes.
fn compiled(target: &str, wave_size: u32, cases: &[[u32; 4]]) -> Option<Vec<u32>> {
    let mut source = String::new();
    for (index, [vgprs, agprs, lds, size]) in cases.iter().enumerate() {
        let head = format!("kernel __attribute__((reqd_work_group_size({size}, 1, 1))) void");
        let array = format!(r#"local char b[{lds}]; __asm volatile("" :: "s"(b));"#);
        let agpr = agprs
            .checked_sub(1)
            .map_or(String::new(), |last| format!(r#", "a{last}""#));
        let clobber = format!(r#"__asm volatile("" ::: "v{}"{agpr});"#, vgprs - 1);
        writeln!(source, "{head} k{index}() {{ {array} {clobber} }}").unwrap();
    }
    let file = tempfile::NamedTempFile::with_suffix(".cl").unwrap();
    std::fs::write(&file, source).unwrap();
    let output = Command::new(tool("clang-19")?)
        .args("-cl-no-stdinc -nogpulib -target amdgcn-amd-amdhsa -O1 -S -o -".split(' '))
        .arg(format!("-mcpu={target}"))
        .args((wave_size == 64).then_some("-mwavefrontsize64"))
        .arg(file.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", output.stderr.escape_ascii());
    let text = String::from_utf8(output.stdout).unwrap();
    let waves = text
        .lines()
        .filter_map(|line| line.strip_prefix("; Occupancy: "));
    Some(waves.map(|waves| waves.parse().unwrap()).collect())
}

#[test]
fn occupancy_agrees_with_clang() {
    let wave64 = "gfx906 gfx908 gfx90a gfx942 gfx1030 gfx1100 gfx1201".split(' ');
    let wave32 = "gfx1010 gfx1030 gfx1035 gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 \
        gfx1200 gfx1201";
    let targets = wave64
        .map(|target| (target, 64))
        .chain(wave32.split(' ').map(|target| (target, 32)));
    for (target, wave_size) in targets {
        // clang takes each limit by itself, which is exact for one wave on each SIMD.
        let size = 4 * wave_size;
        let vgprs = [24, 28, 52, 64, 68, 84, 100, 128, 132, 172, 256];
        let mut cases = Vec::from(vgprs.map(|vgprs| [vgprs, 0, 512, size]));
        cases.extend([8192, 20_480, 33_280, 65_536].map(|lds| [4, 0, lds, size]));
        cases.extend([64, 128, 1024].map(|size| [4, 0, 512, size]));
        if ["gfx908", "gfx90a", "gfx942"].contains(&target) {
            cases.extend([[40, 64, 512, size], [128, 132, 512, size]]);
        }
        let Some(expected) = compiled(target, wave_size, &cases) else {
            return;
        };
        let ours = cases.iter().map(|&[arch, accum, lds, size]| {
            let registers = Registers {
                arch,
                accum: Some(accum),
                scalar: 16,
                wave_size,
                is_corrected: false,
            };
            let occupancy = Architecture::named(target)?.occupancy(registers, lds, size)?;
            Some(occupancy.waves_per_simd as u32)
        });
        let ours: Option<Vec<_>> = ours.collect();
        assert_eq!(ours, Some(expected), "{target}, wave{wave_size}");
    }
}

/// clang 19 does not know gfx950, and no kernel above uses many SGPRs.
#[test]
fn gfx950_has_more_lds_in_larger_granules_and_sgprs_can_limit() {
    let occupancy = |target, scalar, lds| {
        let registers = Registers {
            arch: 8,
            scalar,
            ..Registers::default()
        };
        let found = Architecture::named(target)?.occupancy(registers, lds, 256)?;
        Some((found.waves_per_simd, found.limit))
    };
    assert_eq!(occupancy("gfx950", 16, 40_960), Some((4.0, Limit::Lds)));
    assert_eq!(occupancy("gfx950", 16, 32_768), Some((4.0, Limit::Lds)));
    assert_eq!(occupancy("gfx950", 112, 0), Some((8.0, Limit::None)));
    assert_eq!(occupancy("gfx906", 112, 0), Some((8.0, Limit::Sgprs)));
    assert_eq!(occupancy("gfx942", 16, 163_840), None);
}
