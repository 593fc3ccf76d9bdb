//! Finds or builds the programs under test. What it builds is kept for later runs.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::{env, fs};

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

/// `hip/<name>.hip`, linked with the HIP of `rocm`.
pub(super) fn hip(rocm: Rocm, name: &str, options: &[&str]) -> PathBuf {
    let source = repository().join(format!("test-apps/hip/{name}.hip"));
    let (for_compiler, libraries): (Vec<&str>, Vec<&str>) = options
        .iter()
        .partition(|option| option.starts_with("--offload-arch") || option.starts_with("-g"));
    let mut compiler = rocm.hipcc();
    compiler.args(["-O2", "-std=c++17", "-fPIC", "--offload-arch=gfx90a", "-c"]);
    compiler.args(for_compiler).arg(&source);
    let object = build(rocm.compiled_by(), &format!("{name}.o"), &source, compiler);

    let mut linker = rocm.command("g++");
    linker.arg(object).args(libraries);
    for root in [rocm.root(), rocm.compiled_by().root()] {
        linker.arg("-L").arg(root.join("lib"));
    }
    // 6.3 brings a newer C++ library than the linker's.
    linker.args(["-lamdhip64", "-Wl,--allow-shlib-undefined"]);
    build(rocm, name, &source, linker)
}

/// `c/<name>.c`, built against the headers of `rocm` and of `hsaprof lib-dir`.
pub(super) fn c(rocm: Rocm, name: &str, options: &[&str]) -> PathBuf {
    let source = repository().join(format!("test-apps/c/{name}.c"));
    let mut compiler = rocm.command("gcc");
    compiler.args(["-O1", "-std=gnu17", "-Wall", "-Werror"]);
    compiler.arg("-Wl,--allow-shlib-undefined");
    compiler.arg("-I").arg(lib_dir().join("include"));
    compiler.arg("-L").arg(lib_dir());
    compiler.args(["-Xlinker", "-rpath", "-Xlinker"]);
    compiler.arg(lib_dir());
    // Naming the system's own directory would put it before the compiler's.
    if rocm.root() != Path::new("/usr") {
        compiler.arg("-isystem").arg(rocm.root().join("include"));
    }
    compiler.arg("-L").arg(rocm.root().join("lib"));
    compiler.arg(&source).args(options);
    build(rocm, name, &source, compiler)
}

/// Runs `compiler`, unless this or an earlier test process has done so with the same inputs.
fn build(rocm: Rocm, name: &str, source: &Path, mut compiler: Command) -> PathBuf {
    static BUILDS: Mutex<BTreeMap<PathBuf, Arc<OnceLock<()>>>> = Mutex::new(BTreeMap::new());
    let directory = format!("{BUILD_DIR}/{:016x}", fingerprint(rocm, source, &compiler));
    let path = Path::new(&directory).join(name);
    let mut builds = BUILDS.lock().unwrap();
    let once = builds.entry(path.clone()).or_default().clone();
    drop(builds);
    once.get_or_init(|| {
        if !path.exists() {
            // Another test process may be looking for the file, so it appears in one step.
            let fresh = path.with_file_name(format!("{}-{name}", std::process::id()));
            fs::create_dir_all(directory).unwrap();
            compiler.arg("-o").arg(&fresh).run().success();
            fs::rename(fresh, &path).unwrap();
        }
    });
    path
}

/// Changes with the command, the source, the headers beside it, and the installation of ROCm.
fn fingerprint(rocm: Rocm, source: &Path, compiler: &Command) -> u64 {
    let mut hasher = DefaultHasher::new();
    let installed = rocm.file("include/hsa/hsa.h").metadata().unwrap().ctime();
    (rocm, installed, format!("{compiler:?}")).hash(&mut hasher);
    let neighbours = fs::read_dir(source.parent().unwrap()).unwrap();
    let inputs: BTreeSet<_> = neighbours
        .map(|entry| entry.unwrap().path())
        .filter(|path| path == source || path.extension() == Some("h".as_ref()))
        .collect();
    for input in inputs {
        fs::read(input).unwrap().hash(&mut hasher);
    }
    hasher.finish()
}
