//! Link options of `libhsaprof.so`.

fn main() {
    // Programs linked to rocprofiler v1 ask for this name. Sharing it makes the copy that they
    // link and the copy that the runtime loads one object.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,librocprofiler64.so.1");
    // The runtime closes its tools in hsa_shut_down, but our exit handlers must outlive that.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // The export list is the `no_mangle` items. Nothing that a static library brings joins it.
    println!("cargo::rustc-cdylib-link-arg=-Wl,--exclude-libs,ALL");
    println!("cargo::rerun-if-changed=build.rs");
}
