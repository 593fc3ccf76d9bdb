//! Whether AMD's aqlprofile library is there, and knows a GPU.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::mem::offset_of;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use hsa_sys::*;

use super::api::{checked, library_of, output, runtime_library_path};
use super::{Gpu, Runtime};

type Table = hsa_ven_amd_aqlprofile_1_00_pfn_t;

const NAME: &str = "libhsa-amd-aqlprofile64.so";
const VERSIONED_NAME: &str = "libhsa-amd-aqlprofile64.so.1";
/// The ten functions that every release fills in.
const TABLE_BYTES: usize = offset_of!(Table, hsa_ven_amd_aqlprofile_iterate_event_ids);

pub struct AqlProfile(Table);

impl Runtime {
    /// `None` if it is not installed.
    pub fn aqlprofile(&self) -> Result<Option<AqlProfile>> {
        let (mut table, extension) = (Table::default(), HSA_EXTENSION_AMD_AQLPROFILE as u16);
        let place = output(&mut table);
        // SAFETY: the table is at least as long as we say.
        let loaded = unsafe {
            checked!(core.hsa_system_get_major_extension_table_fn(extension, 1, TABLE_BYTES, place))
        };
        if loaded.is_ok() && table.hsa_ven_amd_aqlprofile_start.is_some() {
            return Ok(Some(AqlProfile(table)));
        }
        // The runtime gives no cause, but the loader does.
        let beside = runtime_library_path()?.with_file_name(NAME);
        // SAFETY: the runtime has just tried to load the same library.
        match unsafe { libloading::Library::new(NAME) }.map_err(|error| error.to_string()) {
            Ok(_) => bail!("the runtime refuses {NAME}, which may be that of another ROCm"),
            Err(cause) if !cause.starts_with(NAME) => bail!("{NAME} cannot be loaded: {cause}"),
            Err(_) if beside.exists() => bail!("the runtime cannot load {}", beside.display()),
            Err(_) => Ok(None),
        }
    }
}

impl AqlProfile {
    /// The file under the only name that Debian and AMD's wheels give it, which ROCr up to 7.2 does
    /// not try. It is looked for where the profiler looks.
    pub fn versioned_path() -> Result<Option<PathBuf>> {
        let beside = runtime_library_path()?.with_file_name(VERSIONED_NAME);
        if beside.exists() {
            return Ok(Some(beside));
        }
        // SAFETY: it is AMD's library, which the runtime would load in the same way.
        let Ok(library) = (unsafe { libloading::Library::new(VERSIONED_NAME) }) else {
            return Ok(None);
        };
        // SAFETY: only its address is used.
        let start = unsafe { library.get::<*const c_void>(b"hsa_ven_amd_aqlprofile_start") }?;
        Ok(library_of(*start))
    }

    pub fn path(&self) -> Result<PathBuf> {
        let start = self.0.hsa_ven_amd_aqlprofile_start;
        let path = start.and_then(|start| library_of(start as *const c_void));
        path.context("the loader does not say where aqlprofile is")
    }

    /// Every GPU that it knows has the block SQ.
    pub fn knows(&self, gpu: Gpu) -> Result<bool> {
        let get = (self.0.hsa_ven_amd_aqlprofile_get_info).context("aqlprofile lacks get_info")?;
        let profile = hsa_ven_amd_aqlprofile_profile_t {
            agent: gpu.agent,
            ..Default::default()
        };
        let mut query = hsa_ven_amd_aqlprofile_id_query_t {
            name: c"SQ".as_ptr(),
            ..Default::default()
        };
        let attribute = HSA_VEN_AMD_AQLPROFILE_INFO_BLOCK_ID;
        // SAFETY: the attribute takes a query, and reads only the agent of the profile.
        Ok(unsafe { get(&profile, attribute, output(&mut query)) } == HSA_STATUS_SUCCESS)
    }
}
