//! The same C expressions on the host and in the interpreter, compared bit for bit.

use std::process::Command;

use half::f16;

use crate::gpu::{DATA, Gpu};
use crate::llvm::{Llvm, clang};

const RESULTS: u64 = DATA + 0x8_0000;

/// Three words for each work-item: every pair of edge values in each format, then random bits.
fn inputs() -> Vec<u64> {
    let mut state = 0u64;
    let mut random = move || {
        state = state
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        state ^ state >> 32
    };
    let floats = [0.0, -0.0, 1.0, -2.5, 3.0, f64::INFINITY, f64::NAN];
    let edges = |encode: fn(f64) -> u64, smallest_normal: u64| {
        let largest = encode(f64::INFINITY) - 1;
        [&floats.map(encode)[..], &[1, 3, smallest_normal, largest]].concat()
    };
    let formats = [
        edges(|x| f16::from_f64(x).to_bits().into(), 1 << 10),
        edges(|x| (x as f32).to_bits().into(), 1 << 23),
        edges(f64::to_bits, 1 << 52),
        vec![
            u64::MAX,
            u64::MAX >> 1,
            u64::MAX >> 32,
            u64::MAX >> 33,
            0x7fff,
            0x80,
            2,
        ],
    ];
    let mut words = Vec::new();
    for values in &formats {
        for n in 0..values.len().pow(2) {
            words.extend([n, n / values.len(), n * 5 / 3].map(|n| values[n % values.len()]));
        }
    }
    for n in 0..1000 {
        // Masking exponents gives quotients near and below the smallest normal number.
        let (a, b) = match n % 4 {
            0 => (
                random() & 0x803f_ffff_81ff_ffff,
                random() & 0x803f_ffff_81ff_ffff | 0x4000_0000_4000_0000,
            ),
            1 => (random() >> (n % 64), random() >> (n % 61)),
            _ => (random(), random()),
        };
        words.extend([a, b, random()]);
    }
    words
}

/// Checks every case on every `step`th input.
fn compare(options: &str, per_workgroup: u16, step: usize) {
    let Some(llvm) = Llvm::find() else { return };
    let inputs: Vec<_> = inputs()
        .chunks(3)
        .step_by(step)
        .flatten()
        .copied()
        .collect();
    let bytes: Vec<_> = inputs.iter().flat_map(|word| word.to_le_bytes()).collect();
    std::fs::write(llvm.path("inputs"), bytes).unwrap();
    llvm.run(clang("arithmetic.c", "-O1 -o host").arg("-lm"));
    let host = String::from_utf8(llvm.run(Command::new(llvm.path("host")).arg("inputs"))).unwrap();
    assert!(host.lines().count() > 100);

    let mut gpu = Gpu::load(&llvm.compile("arithmetic.c", options));
    let items = inputs.len() / 3;
    gpu.set_u64s(DATA, &inputs);
    let mut failures = Vec::new();
    for line in host.lines() {
        let (name, results) = line.split_once(' ').unwrap();
        if let Err(fault) = gpu.run(name, items as u32, per_workgroup, &[DATA, RESULTS]) {
            panic!("{name}: {fault}");
        }
        let wanted = results
            .split(' ')
            .map(|word| u64::from_str_radix(word, 16).unwrap());
        let mut cases = inputs
            .chunks(3)
            .zip(gpu.u64s(RESULTS, items).into_iter().zip(wanted));
        if let Some((input, (got, wanted))) = cases.find(|(_, (got, wanted))| got != wanted) {
            failures.push(format!("{name}{input:x?} is {got:x}, not {wanted:x}"));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn vector_code_matches_the_host() {
    compare("-O2", 256, 1);
}

#[test]
fn scalar_code_matches_the_host() {
    compare("-O2 -DUNIFORM", 1, 5);
}

#[test]
fn unoptimised_code_matches_the_host() {
    compare("-O0 -mcode-object-version=4", 64, 23);
}
