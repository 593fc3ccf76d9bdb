//! The code objects and kernel symbols of a frozen executable.

// Calls through the runtime's function pointers.
#![allow(unsafe_code)]

use std::ffi::c_void;

use hsa_sys::*;
use hsaprof_capture as capture;

use super::runtime::push;
use super::{Runtime, text};

#[derive(Clone, Copy)]
pub struct Executable<'a> {
    runtime: &'a Runtime,
    handle: hsa_executable_t,
}

/// A kernel's symbol. It is valid until its executable is destroyed.
#[derive(Clone, Copy)]
pub struct Symbol(hsa_executable_symbol_t);

/// Where a code object was loaded from.
pub struct Storage {
    pub kind: u32,
    /// A file descriptor, or -1.
    pub file: i32,
    pub memory_base: u64,
    pub memory_size: u64,
}

/// `push`, for the iterators that also pass the executable.
unsafe extern "C" fn push_item<T>(_: hsa_executable_t, item: T, list: *mut c_void) -> hsa_status_t {
    // SAFETY: the same promise.
    unsafe { push(item, list) }
}

impl<'a> Executable<'a> {
    /// # Safety
    ///
    /// The executable is frozen. Its symbols are not used once it is destroyed.
    pub unsafe fn new(runtime: &'a Runtime, handle: hsa_executable_t) -> Self {
        Self { runtime, handle }
    }

    pub fn id(self) -> u64 {
        self.handle.handle
    }

    /// Each kernel, with its kernel object.
    pub fn kernels(self) -> impl Iterator<Item = (u64, Symbol)> {
        let mut all = Vec::<hsa_executable_symbol_t>::new();
        let iterate = self
            .runtime
            .functions
            .core
            .hsa_executable_iterate_symbols_fn;
        // SAFETY: the callback gets the list that it expects.
        let _ = unsafe { call!(iterate, self.handle, Some(push_item), (&raw mut all).cast()) };
        let number = move |symbol: Symbol, attribute| symbol.number(self.runtime, attribute);
        let kernel = u64::from(HSA_SYMBOL_KIND_KERNEL);
        all.into_iter()
            .map(Symbol)
            .filter(move |&symbol| number(symbol, HSA_EXECUTABLE_SYMBOL_INFO_TYPE) == kernel)
            .map(move |symbol| {
                (
                    number(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT),
                    symbol,
                )
            })
    }

    /// Each code object, with its agent. Ids are left at 0.
    pub fn code_objects(self) -> impl Iterator<Item = (hsa_agent_t, capture::CodeObject, Storage)> {
        let mut all = Vec::<hsa_loaded_code_object_t>::new();
        let loader = self.runtime.loader;
        let iterate = loader.hsa_ven_amd_loader_executable_iterate_loaded_code_objects;
        // SAFETY: the callback gets the list that it expects.
        let _ = unsafe { call!(iterate, self.handle, Some(push_item), (&raw mut all).cast()) };
        let get = loader.hsa_ven_amd_loader_loaded_code_object_get_info;
        all.into_iter().map(move |object| {
            let number = |attribute| {
                let mut value = 0u64;
                // SAFETY: each attribute asked for below has at most eight bytes.
                let _ = unsafe { call!(get, object, attribute, (&raw mut value).cast()) };
                value
            };
            let length = number(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI_LENGTH);
            let mut uri = vec![0u8; length as usize + 1];
            let attribute = HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI;
            // SAFETY: the buffer has the length that the runtime gave, and room for a terminator.
            let _ = unsafe { call!(get, object, attribute, uri.as_mut_ptr().cast()) };
            let record = capture::CodeObject {
                uri: text(&uri),
                load_base: number(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE),
                load_size: number(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_SIZE),
                load_delta: number(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_DELTA) as i64,
                ..Default::default()
            };
            let handle = number(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_AGENT);
            let [kind, file, memory_base, memory_size] = [
                HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_TYPE,
                HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_FILE,
                HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_BASE,
                HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_SIZE,
            ]
            .map(number);
            let is_file = kind as u32 == HSA_VEN_AMD_LOADER_CODE_OBJECT_STORAGE_TYPE_FILE;
            let storage = Storage {
                kind: kind as u32,
                file: if is_file { file as i32 } else { -1 },
                memory_base,
                memory_size,
            };
            (hsa_agent_t { handle }, record, storage)
        })
    }
}

impl Symbol {
    /// What the symbol itself says. Ids and registers are left at 0.
    pub fn describe(self, runtime: &Runtime) -> capture::Kernel {
        let number = |attribute| self.number(runtime, attribute) as u32;
        let length = number(HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH) as usize;
        let mut symbol = vec![0u8; length + 1];
        let get = runtime.functions.core.hsa_executable_symbol_get_info_fn;
        let name = HSA_EXECUTABLE_SYMBOL_INFO_NAME;
        // SAFETY: the buffer has the length that the runtime gave, and room for a terminator.
        let _ = unsafe { call!(get, self.0, name, symbol.as_mut_ptr().cast()) };
        symbol.truncate(length);
        capture::Kernel {
            symbol,
            kernarg_segment_size: number(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE),
            kernarg_segment_alignment: number(
                HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_ALIGNMENT,
            ),
            group_segment_size: number(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE),
            private_segment_size: number(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE),
            ..Default::default()
        }
    }

    /// The host's copy of the kernel descriptor, and its address. The GPU's may be out of reach.
    pub fn descriptor(self, runtime: &Runtime) -> Option<([u8; 64], u64)> {
        let object = self.number(runtime, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT);
        let query = runtime.loader.hsa_ven_amd_loader_query_host_address;
        let mut host = std::ptr::null();
        // SAFETY: a kernel object is a 64-byte descriptor, and the copy lasts as the symbol does.
        unsafe {
            call!(query, object as *const c_void, &mut host).ok()?;
            Some((*host.cast::<[u8; 64]>().as_ref()?, host as u64))
        }
    }

    fn number(self, runtime: &Runtime, attribute: hsa_executable_symbol_info_t) -> u64 {
        let get = runtime.functions.core.hsa_executable_symbol_get_info_fn;
        let mut value = 0u64;
        // SAFETY: the symbol is valid, and this module asks only for numbers of at most 8 bytes.
        let _ = unsafe { call!(get, self.0, attribute, (&raw mut value).cast()) };
        value
    }
}
