//! The code objects and sources of `kernels/`, embedded.

use anyhow::{Context, Result};

/// The intercept test's code objects for one kind of GPU.
pub struct Target {
    pub arch: &'static str,
    pub dummy: &'static [u8],
    pub convolution: &'static [u8],
}

macro_rules! targets {
    ($($arch:literal),*) => {
        &[$(Target {
            arch: $arch,
            dummy: include_bytes!(concat!("../../kernels/objects/", $arch, "_DummyKernel.hsaco")),
            convolution: include_bytes!(concat!(
                "../../kernels/objects/", $arch, "_SimpleConvolution.hsaco"
            )),
        }),*]
    };
}

static TARGETS: &[Target] = targets!(
    "gfx906", "gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1101", "gfx1151", "gfx1200",
    "gfx1201"
);

/// The kernels of `hazards.cl`, for gfx90a.
pub static HAZARDS: &[u8] = include_bytes!("../../kernels/objects/gfx90a_hazards.hsaco");

/// The files that build the intercept test's code objects, by name.
pub static SOURCES: [(&str, &str); 3] = [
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
