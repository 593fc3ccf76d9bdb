//! Builds the libraries and the test programs for the binary to embed, because `cargo install`
//! copies nothing but executables. They are release builds: they run inside other programs.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Relative to the workspace.
const SOURCES: [&str; 14] = [
    "Cargo.lock",
    "Cargo.toml",
    "build.rs",
    "crates/capture/Cargo.toml",
    "crates/capture/src",
    "crates/metrics",
    "crates/sim",
    "hsa-sys",
    "include",
    "kernels",
    "src",
    "test-apps/.package",
    "test-apps/src",
    "test-apps/tables",
];

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

fn main() {
    let workspace = Path::new(&variable("CARGO_MANIFEST_DIR")).join("../..");
    for source in SOURCES {
        println!(
            "cargo::rerun-if-changed={}",
            workspace.join(source).display()
        );
    }
    let out = PathBuf::from(variable("OUT_DIR"));
    // Clippy makes no binary, so there is nothing to embed the libraries in.
    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");
    if env::var_os("CLIPPY_ARGS").is_some() {
        return write_index(&out, 0, "");
    }
    // A second cargo compiles the shared dependencies again. ci/demo.sh, which must be quick, has
    // built the files already.
    println!("cargo::rerun-if-env-changed=HSAPROF_EMBED_FROM");
    let built = env::var_os("HSAPROF_EMBED_FROM")
        .map_or_else(|| build(&workspace, &out.join("target")), PathBuf::from);

    let include = workspace.join("include");
    let library = built.join("libhsaprof.so").display().to_string();
    let needs = [
        "-nostdlib",
        "-Wl,-rpath,$ORIGIN/../..,--no-as-needed",
        &library,
    ];
    let stand_in = build_roctx(out.join("stand-in.so"), &needs);
    let stub = |name: &'static str| {
        let soname = format!("-Wl,-soname,{name}");
        let options = ["-O2", "-I../../include", "roctx/stub.c", &soname];
        (name, build_roctx(out.join(name), &options))
    };
    let files = [
        ("libhsaprof.so", built.join("libhsaprof.so")),
        (
            "internal/libhsaprof_sim.so",
            built.join("libhsaprof_sim.so"),
        ),
        (
            "internal/libhsaprof_sim_aqlprofile.so",
            built.join("libhsaprof_sim_aqlprofile.so"),
        ),
        (
            "internal/stand-intercept-test",
            built.join("stand-intercept-test"),
        ),
        ("internal/probe", built.join("probe")),
        (
            "internal/libhsaprof_tables.so",
            built.join("libhsaprof_tables.so"),
        ),
        ("include/hsaprof.h", include.join("hsaprof.h")),
        ("internal/roctx/libroctx64.so.4", stand_in),
        stub("libroctx64.so.4"),
        stub("librocprofiler-sdk-roctx.so.0"),
        ("include/roctx.h", include.join("roctx.h")),
        (
            "include/roctracer/roctx.h",
            include.join("roctracer/roctx.h"),
        ),
        (
            "include/rocprofiler-sdk-roctx/roctx.h",
            include.join("rocprofiler-sdk-roctx/roctx.h"),
        ),
        ("include/rocprofiler.h", include.join("rocprofiler.h")),
        (
            "include/rocprofiler/rocprofiler.h",
            include.join("rocprofiler/rocprofiler.h"),
        ),
    ];
    let mut hasher = DefaultHasher::new();
    let mut entries = String::new();
    for (name, path) in files {
        let bytes = fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        (name, bytes).hash(&mut hasher);
        entries += &format!("({name:?}, include_bytes!({path:?})),");
    }
    write_index(&out, hasher.finish(), &entries);
}

fn write_index(out: &Path, hash: u64, entries: &str) {
    let code = format!(
        "const HASH: &str = \"{hash:016x}\"; const FILES: &[(&str, &[u8])] = &[{entries}];"
    );
    fs::write(out.join("embedded.rs"), code).expect("OUT_DIR is writable");
}

/// Rust cannot give a library symbol versions.
fn build_roctx(path: PathBuf, options: &[&str]) -> PathBuf {
    println!("cargo::rerun-if-changed=roctx");
    let status = Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()))
        .args(["-shared", "-fPIC", "roctx/stand_in.c", "-o"])
        .arg(&path)
        .arg("-Wl,--version-script=roctx/versions.map")
        .args(options)
        .status()
        .expect("a C compiler can be started");
    assert!(status.success(), "{} did not build", path.display());
    path
}

fn build(workspace: &Path, target_dir: &Path) -> PathBuf {
    let target = variable("TARGET");
    let status = Command::new(variable("CARGO"))
        .args(["build", "--release", "--locked", "--target", &target])
        .args([
            "-p",
            "hsaprof-tool",
            "-p",
            "hsaprof-sim",
            "-p",
            "hsaprof-sim-aqlprofile",
            "-p",
            "hsaprof-test-apps",
        ])
        .args(["-p", "hsaprof-tables", "--bin", "probe"])
        .args(["--lib", "--bin", "stand-intercept-test", "--target-dir"])
        .arg(target_dir)
        .current_dir(workspace)
        // A wrapper such as an editor's would check instead of building.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        // The outer cargo holds the lock of a shared build directory.
        .env("CARGO_BUILD_BUILD_DIR", target_dir)
        .status()
        .expect("cargo can be started");
    assert!(status.success(), "the embedded libraries did not build");
    target_dir.join(target).join("release")
}
