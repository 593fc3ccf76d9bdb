//! The code objects and sources of `kernels/`, embedded.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow};

/// The code objects of `hsaprof selftest` for one kind of GPU.
pub struct Target {
    pub arch: &'static str,
    pub dummy: &'static [u8],
    pub convolution: &'static [u8],
    pub selftest: &'static [u8],
}

macro_rules! targets {
    ($($arch:literal),*) => {
        &[$(Target {
            arch: $arch,
            dummy: include_bytes!(concat!("../../kernels/objects/", $arch, "_DummyKernel.hsaco")),
            convolution: include_bytes!(concat!(
                "../../kernels/objects/", $arch, "_SimpleConvolution.hsaco"
            )),
            selftest: include_bytes!(concat!("../../kernels/objects/", $arch, "_Selftest.hsaco")),
        }),*]
    };
}

static TARGETS: &[Target] = targets!(
    "gfx906", "gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1101", "gfx1151", "gfx1200",
    "gfx1201"
);

/// The kernels of `hazards.cl`, for gfx90a.
pub static HAZARDS: &[u8] = include_bytes!("../../kernels/objects/gfx90a_hazards.hsaco");

/// The files that build the code objects of a [`Target`], by name.
pub static SOURCES: [(&str, &str); 4] = [
    ("Selftest.cl", include_str!("../../kernels/Selftest.cl")),
    ("build.sh", include_str!("../../kernels/build.sh")),
    (
        "DummyKernel.cl",
        include_str!("../../kernels/DummyKernel.cl"),
    ),
    (
        "SimpleConvolution.cl",
        include_str!("../../kernels/SimpleConvolution.cl"),
    ),
];

/// The code objects for the GPU whose agent is named `arch`.
pub fn target(arch: &str) -> Result<&'static Target> {
    TARGETS
        .iter()
        .find(|target| target.arch == arch)
        .with_context(|| {
            let known: Vec<_> = TARGETS.iter().map(|target| target.arch).collect();
            format!(
                "no kernels are built in for {arch}, only for {}",
                known.join(", ")
            )
        })
}

/// The code object of the source `name`: from `directory`, or else the one that is `built_in`.
pub fn code_object(
    arch: &str,
    directory: Option<&Path>,
    name: &str,
    built_in: fn(&Target) -> &'static [u8],
) -> Result<Vec<u8>> {
    let found = match directory.map(|directory| directory.join(format!("{arch}_{name}.hsaco"))) {
        None => target(arch).map(|target| built_in(target).to_vec()),
        Some(path) => fs::read(&path).with_context(|| format!("cannot read {}", path.display())),
    };
    let program = std::env::current_exe().unwrap_or_default();
    found.map_err(|error| {
        anyhow!(
            "{error:#}.\nBuild the kernels with a clang that knows {arch}, such as ROCm's:\n    \
             '{}' --write-sources kernels\n    \
             CLANG=/opt/rocm/llvm/bin/clang sh kernels/build.sh kernels {arch}\n\
             Then run the test again with `--kernels kernels`.",
            program.with_file_name("stand-intercept-test").display()
        )
    })
}
