//! Loaded code objects and their kernels.

#![allow(unsafe_code)]

use std::ffi::CString;
use std::marker::PhantomData;
use std::ptr::{null, null_mut};

use anyhow::{Context, Result};
use hsa_sys::*;

use super::Gpu;
use super::api::{call, checked, output};

/// A frozen executable of one code object.
pub struct Executable<'r> {
    gpu: Gpu<'r>,
    raw: hsa_executable_t,
    reader: hsa_code_object_reader_t,
    /// The runtime refers to these bytes for as long as the code is loaded.
    code: Vec<u8>,
}

#[derive(Clone, Copy)]
pub struct Kernel<'e> {
    pub object: u64,
    pub(super) group_segment_size: u32,
    pub(super) private_segment_size: u32,
    executable: PhantomData<&'e ()>,
}

impl<'r> Gpu<'r> {
    pub fn load(self, code_object: &[u8]) -> Result<Executable<'r>> {
        let mut executable = Executable {
            gpu: self,
            raw: Default::default(),
            reader: Default::default(),
            code: code_object.to_vec(),
        };
        let Executable {
            raw, reader, code, ..
        } = &mut executable;
        let (bytes, size) = (code.as_ptr().cast(), code.len());
        let (profile, rounding) = (HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT);
        let (agent, options, loaded) = (self.agent, null(), null_mut());
        // SAFETY: `code` outlives both handles, and the null parameters are optional.
        unsafe {
            checked!(core.hsa_code_object_reader_create_from_memory_fn(bytes, size, reader))?;
            checked!(core.hsa_executable_create_alt_fn(profile, rounding, options, raw))?;
            checked!(
                core.hsa_executable_load_agent_code_object_fn(
                    *raw, agent, *reader, options, loaded
                )
            )?;
            checked!(core.hsa_executable_freeze_fn(*raw, options))?;
        }
        Ok(executable)
    }
}

impl Executable<'_> {
    /// The kernel whose descriptor is the symbol `<name>.kd`.
    pub fn kernel(&self, name: &str) -> Result<Kernel<'_>> {
        let descriptor = CString::new(format!("{name}.kd"))?;
        let (text, agent) = (descriptor.as_ptr(), &self.gpu.agent);
        let mut symbol = hsa_executable_symbol_t::default();
        // SAFETY: the executable is alive and the name ends in a zero byte.
        unsafe {
            checked!(core.hsa_executable_get_symbol_by_name_fn(self.raw, text, agent, &mut symbol))
        }
        .with_context(|| format!("the code object has no kernel {name}"))?;

        let (mut object, mut group_segment_size, mut private_segment_size) = (0u64, 0u32, 0u32);
        for (info, value) in [
            (
                HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
                output(&mut object),
            ),
            (
                HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE,
                output(&mut group_segment_size),
            ),
            (
                HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE,
                output(&mut private_segment_size),
            ),
        ] {
            // SAFETY: each value has its attribute's type.
            unsafe { checked!(core.hsa_executable_symbol_get_info_fn(symbol, info, value)) }?;
        }
        Ok(Kernel {
            object,
            group_segment_size,
            private_segment_size,
            executable: PhantomData,
        })
    }
}

impl Drop for Executable<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the handles' last use. One that a failed load left at 0 is refused.
        unsafe {
            call!(core.hsa_executable_destroy_fn(self.raw));
            call!(core.hsa_code_object_reader_destroy_fn(self.reader));
        }
    }
}
