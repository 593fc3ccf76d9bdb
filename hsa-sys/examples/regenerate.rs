//! Prints `src/bindings.rs`, given the `include` directory of ROCm 6.3.3:
//!
//!     cargo run -p hsa-sys --features regenerate --example regenerate -- ROCM/include

use std::error::Error;

const HEADERS: &str = "
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_api_trace.h>
#include <hsa/hsa_ven_amd_aqlprofile.h>
#include <hsa/hsa_ven_amd_loader.h>
#include <hsaprof.h>
#include <rocprofiler/rocprofiler.h>
";

/// Types that no table's signature leads to.
const TYPES: &str = "HsaApiTable|amd_(queue|signal)_t|(hsaprof|rocprofiler)_.*|hsa_ven_amd_(aqlprofile|loader)_.*\
    |hsa_(kernel_dispatch|barrier_and|barrier_or|amd_barrier_value)_packet_t\
    |hsa_(packet_type|packet_header|fence_scope|device_type|symbol_kind|extension|queue_type)_t\
    |hsa_amd_(agent_info|signal_attribute|segment|memory_pool_global_flag|memory_pool_access)_t";

fn main() -> Result<(), Box<dyn Error>> {
    let rocm = std::env::args()
        .nth(1)
        .ok_or("give the include directory of ROCm 6.3.3")?;
    let ours = concat!(env!("CARGO_MANIFEST_DIR"), "/../include");
    let bindings = bindgen::builder()
        .header_contents("headers.hpp", HEADERS)
        // As installed, hsa_api_trace.h finds its neighbours only with this macro.
        .clang_args(["-DAMD_INTERNAL_BUILD", "-I", &rocm, "-I", ours])
        .allowlist_type(TYPES)
        .allowlist_var("ROCPROFILER_.*")
        .opaque_type("(FinalizerExt|ImageExt|ToolsApi|PcSamplingExt)Table")
        .opaque_type("amd_kernel_code_s")
        .generate_comments(false)
        .prepend_enum_name(false)
        .derive_default(true)
        .derive_debug(false)
        .use_core()
        .generate()?;
    Ok(bindings.write(Box::new(std::io::stdout()))?)
}
