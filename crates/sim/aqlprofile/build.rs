//! `dlopen` looks among the loaded libraries' sonames before it searches any directory. So once this
//! library is preloaded, ROCr gets it, whatever else is installed.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libhsa-amd-aqlprofile64.so");
}
