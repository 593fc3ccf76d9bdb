//! Finds or builds the programs under test, each once per test process.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::{env, fs};

use super::rocm::hipcc;
use super::{Rocm, Run};

pub const HAZARD: &str = env!("CARGO_BIN_EXE_hazard");
pub const INTERCEPT_TEST: &str = env!("CARGO_BIN_EXE_stand-intercept-test");
pub const SUBMIT_LOOP: &str = env!("CARGO_BIN_EXE_submit-loop");

const BUILD_DIR: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/end-to-end");

pub fn repository() -> &'static Path {
    let manifest_directory = Path::new(env!("CARGO_MANIFEST_DIR"));
    manifest_directory.ancestors().nth(2).unwrap()
}

/// The `hsaprof` command, with a cache apart from the user's.
pub(super) fn hsaprof() -> Command {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| match env::var_os("HSAPROF_BIN") {
        Some(path) => std::path::absolute(path).unwrap(),
        None => build_hsaprof(),
    });
    let mut command = Command::new(&*BINARY);
    command.env("XDG_CACHE_HOME", Path::new(BUILD_DIR).join("cache"));
    command
}

/// Cargo gives a test only its own package's binaries.
fn build_hsaprof() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .current_dir(repository())
        .args(["build", "--quiet", "--locked", "-p", "hsaprof"]);
    if !cfg!(debug_assertions) {
        cargo.arg("--release");
    }
    assert!(cargo.status().unwrap().success(), "cannot build hsaprof");
    Path::new(HAZARD).with_file_name("hsaprof")
}

/// What `hsaprof lib-dir` prints.
pub fn lib_dir() -> &'static Path {
    static DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
        hsaprof()
            .arg("lib-dir")
            .run()
            .success()
            .stdout
            .trim_end()
            .into()
    });
    &DIRECTORY
}

pub fn library() -> PathBuf {
    lib_dir().join("libhsaprof.so")
}

/// A build of the library that panics on request, as no release build does.
pub fn debug_library() -> &'static Path {
    static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
        if let Some(path) = env::var_os("HSAPROF_DEBUG_LIBRARY") {
            return std::path::absolute(path).unwrap();
        }
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(repository());
        cargo.args(["build", "--quiet", "--locked", "-p", "hsaprof-tool"]);
        assert!(cargo.status().unwrap().success(), "cannot build it");
        Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("debug/libhsaprof.so")
    });
    &LIBRARY
}

/// The code object that programs built on `c/gpu.h` take.
pub fn dummy_code() -> PathBuf {
    repository().join("kernels/objects/gfx90a_DummyKernel.hsaco")
}

/// `hip/<name>.hip`, compiled by the installed hipcc and linked with the HIP of `rocm`.
pub(super) fn hip(rocm: Rocm, name: &str, libraries: &[&str]) -> PathBuf {
    let object = build(format!("{name}.o"), || {
        let mut compiler = hipcc();
        compiler.args(["-O2", "-std=c++17", "-fPIC", "--offload-arch=gfx90a", "-c"]);
        compiler.arg(repository().join(format!("test-apps/hip/{name}.hip")));
        compiler
    });
    build(format!("{name}-{rocm:?}"), || {
        let mut linker = Command::new("g++");
        linker.arg(object).args(libraries);
        for root in [rocm.root(), Rocm::Installed.root()] {
            linker.arg("-L").arg(root.join("lib"));
        }
        // 6.3 brings a newer C++ library than the linker's.
        linker.args(["-lamdhip64", "-Wl,--allow-shlib-undefined"]);
        linker
    })
}

/// `c/<name>.c`, built against the headers of `rocm` and of `hsaprof lib-dir`.
pub(super) fn c(rocm: Rocm, name: &str, options: &[&str]) -> PathBuf {
    build(format!("{name}-{rocm:?}"), || {
        let mut compiler = Command::new("gcc");
        compiler.args(["-O1", "-Wall", "-Werror", "-Wl,--allow-shlib-undefined"]);
        compiler
            .arg("-I")
            .arg(lib_dir().join("include"))
            .arg("-L")
            .arg(lib_dir());
        compiler
            .args(["-Xlinker", "-rpath", "-Xlinker"])
            .arg(lib_dir());
        compiler.arg("-isystem").arg(rocm.root().join("include"));
        compiler.arg("-L").arg(rocm.root().join("lib"));
        compiler
            .arg(repository().join(format!("test-apps/c/{name}.c")))
            .args(options);
        compiler
    })
}

fn build(name: String, command: impl FnOnce() -> Command) -> PathBuf {
    static BUILDS: Mutex<BTreeMap<String, Arc<OnceLock<()>>>> = Mutex::new(BTreeMap::new());
    let path = Path::new(BUILD_DIR).join(&name);
    let once = BUILDS
        .lock()
        .unwrap()
        .entry(name.clone())
        .or_default()
        .clone();
    once.get_or_init(|| {
        // Another test process may be running the file, so it is replaced in one step.
        let fresh = path.with_file_name(format!("{}-{name}", std::process::id()));
        fs::create_dir_all(BUILD_DIR).unwrap();
        command().arg("-o").arg(&fresh).run().success();
        fs::rename(fresh, &path).unwrap();
    });
    path
}
