//! What keeps this machine from running a GPU program, each with its fix.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::os::try_to_load;

const RUNTIME: &str = "libhsa-runtime64.so.1";

/// A number in the `properties` file of a node of the driver's topology.
pub fn node_property(properties: &str, key: &str) -> Option<u64> {
    let mut pairs = properties.lines().filter_map(|line| line.split_once(' '));
    pairs.find(|&(name, _)| name == key)?.1.trim().parse().ok()
}

pub fn gpu_problem() -> Option<String> {
    let error = File::options()
        .read(true)
        .write(true)
        .open("/dev/kfd")
        .err()?;
    Some(match error.kind() {
        ErrorKind::NotFound => "this machine has no AMD GPU: /dev/kfd does not exist. Load the amdgpu \
             driver, give a container --device /dev/kfd --device /dev/dri, or use the simulated GPU \
             with --sim"
            .into(),
        ErrorKind::PermissionDenied => "this user may not open /dev/kfd. Join its group, as with \
             `sudo usermod -aG render,video $USER`, and log in again"
            .into(),
        _ => format!(
            "no usable AMD GPU: cannot open /dev/kfd: {error}. See `dmesg | grep amdgpu`, or use \
             the simulated GPU with --sim"
        ),
    })
}

/// `ROCM_PATH`, or else the ROCm of AMD's wheels in the active Python environment, or `/opt/rocm`.
pub fn rocm_root() -> PathBuf {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let from_wheels = || {
        let path = variable("PATH")?;
        let bin = std::env::split_paths(&path).find(|bin| bin.join("python3").exists())?;
        rocm_of_wheels(bin.parent()?)
    };
    let named = variable("ROCM_PATH").map(PathBuf::from);
    named.or_else(from_wheels).unwrap_or("/opt/rocm".into())
}

fn rocm_of_wheels(environment: &Path) -> Option<PathBuf> {
    let pythons = environment.join("lib").read_dir().ok()?.flatten();
    pythons
        .filter(|entry| entry.file_name().to_string_lossy().starts_with("python"))
        .map(|entry| entry.path().join("site-packages/_rocm_sdk_core"))
        .find(|root| root.is_dir())
}

/// A program can bring a runtime of its own, as PyTorch does, so this only explains a failure.
pub fn runtime_problem() -> Option<String> {
    let error = try_to_load(RUNTIME.as_ref()).err()?;
    let lib = rocm_root().join("lib");
    // Programs built with that ROCm usually find it through their run path.
    try_to_load(&lib.join(RUNTIME)).err()?;
    Some(format!(
        "the ROCm runtime cannot be loaded ({error}). Install ROCm (on Debian: `apt install \
         libhsa-runtime64-1`), or add its lib directory to LD_LIBRARY_PATH"
    ))
}

/// By the name of its file. This one counts too.
pub fn is_profiler(library: &str) -> bool {
    let file = library.rsplit('/').next().unwrap_or_default();
    let known = [
        "libhsaprof.so",
        "librocprof",
        "libroctracer",
        "librpd_tracer",
        "libomnitrace",
        "librtl.so",
        "rtg_tracer",
    ];
    known.iter().any(|start| file.starts_with(start))
}
