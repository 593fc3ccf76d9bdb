//! Advice from code objects alone.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{explain, kernel, kinds, text};
use crate::hsaprof;
use crate::support::tool;

const SOURCE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/convert/explain/kernels.cl"
);
const FLAWS: [&str; 5] = [
    "spills",
    "local_array",
    "stray_fp64",
    "emulated_atomics",
    "narrow_loads",
];

fn compile(directory: &Path, architecture: &str) -> Option<PathBuf> {
    let object = directory.join(format!("{architecture}.hsaco"));
    let output = Command::new(tool("clang-19")?)
        .args("-cl-std=CL2.0 -nogpulib -target amdgcn-amd-amdhsa -O2 -gline-tables-only".split(' '))
        .args([&format!("-mcpu={architecture}"), SOURCE, "-o"])
        .arg(&object)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", output.stderr.escape_ascii());
    Some(object)
}

/// The mnemonics of a kernel, from LLVM's disassembler.
fn mnemonics<'a>(listing: &'a str, kernel: &str) -> Vec<&'a str> {
    let (_, rest) = listing.split_once(&format!("<{kernel}>:\n")).unwrap();
    let lines = rest.lines().take_while(|line| !line.is_empty());
    lines
        .filter_map(|line| line.split_whitespace().next())
        .collect()
}

#[test]
fn each_flaw_is_found_at_its_line_and_not_in_its_twin_on_every_family() {
    let (directory, source) = (
        tempfile::tempdir().unwrap(),
        fs::read_to_string(SOURCE).unwrap(),
    );
    for architecture in ["gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"] {
        let Some((object, objdump)) =
            compile(directory.path(), architecture).zip(tool("llvm-objdump-19"))
        else {
            return;
        };
        let all = explain(&[&object]);
        for flaw in FLAWS {
            let flawed = kernel(&all, flaw);
            assert_eq!(kinds(flawed), [flaw], "{architecture}");
            assert_eq!(flawed["limiter"], "unknown");
            assert!(
                kinds(kernel(&all, &format!("{flaw}_not"))).is_empty(),
                "{architecture} {flaw}"
            );
            if let Some(line) = source
                .lines()
                .position(|line| line.ends_with(&format!("// {flaw}")))
            {
                assert_eq!(
                    flawed["findings"][0]["lines"][0],
                    format!("{SOURCE}:{}", line + 1)
                );
            }
        }
        // Its twin is the same code with these bounds.
        let advice = kernel(&all, "spills")["findings"][0]["advice"]
            .as_str()
            .unwrap();
        assert!(
            advice.contains("__launch_bounds__(512)") || advice.contains("(256)"),
            "{advice}"
        );

        let listing = Command::new(objdump)
            .arg("-d")
            .arg(&object)
            .output()
            .unwrap()
            .stdout;
        let listing = String::from_utf8(listing).unwrap();
        for kernel in all["kernels"].as_array().unwrap() {
            let names = mnemonics(&listing, kernel["name"].as_str().unwrap());
            let count = |starts: &[&str]| {
                names
                    .iter()
                    .filter(|name| starts.iter().any(|start| name.starts_with(start)))
                    .count()
            };
            let (found, context) = (
                &kernel["code"]["instructions"],
                (architecture, &kernel["name"]),
            );
            assert_eq!(
                found["loads"]["count"],
                count(&["global_load", "flat_load"]),
                "{context:?}"
            );
            let scratch = count(&["scratch_", "buffer_load", "buffer_store"]);
            assert_eq!(found["scratch_accesses"]["count"], scratch, "{context:?}");
            assert_eq!(
                found["widenings"]["count"],
                count(&["v_cvt_f64_f32"]),
                "{context:?}"
            );
            assert_eq!(
                found["packed"],
                count(&["v_pk_fma_f", "v_pk_mul_f", "v_pk_add_f"]),
                "{context:?}"
            );
        }
    }
}

#[test]
fn the_terminal_has_the_findings_and_damaged_code_is_refused() {
    let directory = tempfile::tempdir().unwrap();
    let Some(object) = compile(directory.path(), "gfx90a") else {
        return;
    };
    let only = text(&[object.to_str().unwrap(), "--kernel", "^stray"]);
    assert!(
        only.starts_with("2 kernels on gfx90a\n") && only.contains("See kernels.cl:"),
        "{only}"
    );

    let (bytes, cut) = (
        fs::read(&object).unwrap(),
        directory.path().join("cut.hsaco"),
    );
    let refusal = |path: &Path| {
        let output = hsaprof().arg("explain").arg(path).assert().code(2);
        String::from_utf8_lossy(&output.get_output().stderr).into_owned()
    };
    for length in [20, 100, bytes.len() / 2] {
        fs::write(&cut, &bytes[..length]).unwrap();
        assert!(
            refusal(&cut).contains("cut.hsaco: is damaged or cut off"),
            "{length}"
        );
    }
    assert!(refusal("/bin/sh".as_ref()).contains("has no code for an AMD GPU"));
}

#[test]
fn code_alone_has_no_times_to_select_by() {
    let directory = tempfile::tempdir().unwrap();
    let Some(object) = compile(directory.path(), "gfx90a") else {
        return;
    };
    let output = hsaprof()
        .arg("explain")
        .arg(object)
        .args(["--step", "epoch"])
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(stderr.contains("--step needs a trace"), "{stderr}");
    assert_eq!(output.status.code(), Some(2));
}
