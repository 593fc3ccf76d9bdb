//! The two libraries that this one calls: the runtime, and a real aqlprofile that takes its place.
//! Neither is linked, because this one is preloaded into processes that have no use for them.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStringExt;
use std::sync::LazyLock;

use hsa_sys::*;

use crate::streams::Gpu;

const REPLACEMENT: &str = "HSAPROF_SIM_AQLPROFILE";
const FAMILIES: [&str; 5] = ["gfx906", "gfx908", "gfx90a", "gfx942", "gfx950"];

/// A function of the real library, if the user named one. If that fails the process ends, because
/// ROCr would report it only as a machine without counters.
pub fn replacement(function: &str) -> Option<*mut c_void> {
    static LIBRARY: LazyLock<Option<usize>> = LazyLock::new(|| {
        let path = std::env::var_os(REPLACEMENT).filter(|path| !path.is_empty())?;
        let path = CString::new(path.into_vec()).ok()?;
        // SAFETY: `path` is a C string, and the user asked for this library.
        Some(or_exit(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) }) as usize)
    });
    let library = (*LIBRARY)? as *mut c_void;
    let name = CString::new(function).ok()?;
    // SAFETY: the handle is open, and `name` is a C string.
    Some(or_exit(unsafe { libc::dlsym(library, name.as_ptr()) }))
}

fn or_exit(address: *mut c_void) -> *mut c_void {
    if address.is_null() {
        // SAFETY: the loader has just failed on this thread, so it has a message.
        let cause = unsafe { CStr::from_ptr(libc::dlerror()) }.to_string_lossy();
        eprintln!("hsaprof-sim: {REPLACEMENT} must name an aqlprofile library: {cause}");
        // SAFETY: the call takes no pointer. The caller may hold locks that exit handlers need.
        unsafe { libc::_exit(2) }
    }
    address
}

/// Asks the runtime about an agent.
pub fn describe(agent: hsa_agent_t) -> Result<Gpu, String> {
    type GetInfo = unsafe extern "C" fn(hsa_agent_t, u32, *mut c_void) -> hsa_status_t;
    // SAFETY: both names are C strings, and `GetInfo` is the function's signature. The handle is
    // never closed, so the function stays.
    static GET_INFO: LazyLock<Option<GetInfo>> = LazyLock::new(|| unsafe {
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
        let runtime = libc::dlopen(c"libhsa-runtime64.so.1".as_ptr(), flags);
        std::mem::transmute(libc::dlsym(runtime, c"hsa_agent_get_info".as_ptr()))
    });
    let get_info = GET_INFO.ok_or("the HSA runtime is not loaded")?;
    let info = |attribute| {
        let mut value = [0_u32; 16];
        // SAFETY: no attribute used here is larger than 64 bytes.
        let status = unsafe { get_info(agent, attribute, value.as_mut_ptr().cast()) };
        (status == HSA_STATUS_SUCCESS).then_some(value)
    };
    let name = info(HSA_AGENT_INFO_NAME).ok_or("no such agent")?;
    let name = (name.into_iter().flat_map(u32::to_ne_bytes))
        .take_while(|&byte| byte != 0)
        .map(char::from)
        .collect::<String>();
    if !FAMILIES.contains(&name.as_str()) {
        let known = FAMILIES.join(", ");
        return Err(format!("counters are simulated for {known}, not {name}"));
    }
    // Runtimes before 5.7 know nothing of XCCs.
    let xccs = info(HSA_AMD_AGENT_INFO_NUM_XCC).map_or(1, |value| value[0].max(1));
    let engines = info(HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES).ok_or("no shader engines")?[0] / xccs;
    Ok(Gpu {
        name,
        xccs,
        engines,
    })
}
