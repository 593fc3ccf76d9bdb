//! The executable and the libraries in memory.
//!
//! This is asked while HIP holds its locks. So it only lists what is loaded: `dlopen`, `dlsym` and
//! `dladdr` wait for any library's constructor, which may be waiting for HIP.

// The dynamic loader's interface, and the memory that it has mapped.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::slice;

use hsaprof_capture::stacks::Module;
use libc::{Elf64_Phdr, PT_GNU_EH_FRAME, PT_LOAD, PT_NOTE};

/// It is valid while the module stays loaded, as one does that has a frame on this thread's stack.
#[derive(Clone, Copy)]
pub struct Loaded {
    /// What the loader has added to the addresses of the file.
    pub bias: usize,
    /// Empty for the executable.
    name: &'static CStr,
    headers: &'static [Elf64_Phdr],
}

/// Some address in the first library whose file name starts so.
pub fn address_in_library(prefix: &str) -> Option<usize> {
    let library = Loaded::find(&|module| {
        let name = module.name.to_bytes().rsplit(|&byte| byte == b'/').next();
        name.is_some_and(|name| name.starts_with(prefix.as_bytes()))
    })?;
    library.start()
}

/// The file that is mapped from `address` on.
fn file_at(address: usize) -> Option<PathBuf> {
    let (maps, start) = (
        std::fs::read("/proc/self/maps").ok()?,
        format!("{address:08x}-"),
    );
    let mut lines = maps.split(|&byte| byte == b'\n');
    let line = lines.find(|line| line.starts_with(start.as_bytes()))?;
    let path = &line[line.iter().position(|&byte| byte == b'/')?..];
    Some(OsStr::from_bytes(path).into())
}

impl Loaded {
    pub fn around(address: usize) -> Option<Self> {
        Self::find(&|module| module.contains(address))
    }

    fn find(is_wanted: &dyn Fn(&Self) -> bool) -> Option<Self> {
        type Search<'a> = (&'a dyn Fn(&Loaded) -> bool, Option<Loaded>);
        unsafe extern "C" fn each(
            info: *mut libc::dl_phdr_info,
            _: usize,
            search: *mut c_void,
        ) -> c_int {
            // SAFETY: the loader gives a name that is null or a C string, that many headers, and
            // the pointer from below.
            let (module, (is_wanted, found)) = unsafe {
                let info = &*info;
                let module = Loaded {
                    bias: info.dlpi_addr as usize,
                    name: info
                        .dlpi_name
                        .as_ref()
                        .map_or(c"", |name| CStr::from_ptr(name)),
                    headers: slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
                };
                (module, &mut *search.cast::<Search>())
            };
            *found = Some(module).filter(is_wanted);
            found.is_some().into()
        }
        let mut search: Search = (is_wanted, None);
        // SAFETY: `each` gets the pointer that it expects.
        unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut search).cast()) };
        search.1
    }

    fn headers_of(&self, kind: u32) -> impl Iterator<Item = &'static Elf64_Phdr> {
        self.headers
            .iter()
            .filter(move |header| header.p_type == kind)
    }

    pub fn contains(&self, address: usize) -> bool {
        self.segment_around(address).is_some()
    }

    fn segment_around(&self, address: usize) -> Option<&'static Elf64_Phdr> {
        let offset = address.wrapping_sub(self.bias) as u64;
        self.headers_of(PT_LOAD)
            .find(|header| offset.wrapping_sub(header.p_vaddr) < header.p_memsz)
    }

    /// From `address` to the end of its segment.
    pub fn bytes_from(&self, address: usize) -> Option<&'static [u8]> {
        let segment = self
            .segment_around(address)
            .filter(|header| header.p_flags & libc::PF_R != 0)?;
        let end = self.bias + (segment.p_vaddr + segment.p_memsz) as usize;
        // SAFETY: the segment is mapped and readable.
        Some(unsafe { slice::from_raw_parts(address as *const u8, end - address) })
    }

    fn contents(&self, header: &Elf64_Phdr) -> Option<&'static [u8]> {
        self.bytes_from(self.bias.wrapping_add(header.p_vaddr as usize))?
            .get(..header.p_memsz as usize)
    }

    /// The section `.eh_frame_hdr`.
    pub fn unwind_index(&self) -> Option<&'static [u8]> {
        self.contents(self.headers_of(PT_GNU_EH_FRAME).next()?)
    }

    /// As the program gave it to the loader.
    pub fn name(&self) -> PathBuf {
        if self.name.is_empty() {
            return std::env::current_exe().unwrap_or_default();
        }
        OsStr::from_bytes(self.name.to_bytes()).into()
    }

    fn path(&self) -> PathBuf {
        let name = self.name();
        // A relative name counts from a directory that the program may have left since.
        let mapped = name.is_relative().then(|| file_at(self.start()?)).flatten();
        mapped.unwrap_or(name).components().collect()
    }

    fn start(&self) -> Option<usize> {
        Some(self.bias + self.headers_of(PT_LOAD).next()?.p_vaddr as usize)
    }

    pub fn record(&self) -> Module {
        let path = self.path();
        let notes = self.headers_of(PT_NOTE);
        let mut ids =
            notes.filter_map(|header| build_id(self.contents(header)?, header.p_align as usize));
        let build_id = ids.next().unwrap_or_default().to_vec();
        let file = build_id.is_empty().then(|| path.metadata().ok()).flatten();
        Module {
            id: 0,
            file_size: file.as_ref().map_or(0, MetadataExt::size),
            modified: file.as_ref().map_or(0, MetadataExt::mtime),
            path: path.into_os_string().into_vec(),
            build_id,
        }
    }
}

/// Each note is the lengths of its name and its content, its type, and then those two.
fn build_id(mut notes: &[u8], alignment: usize) -> Option<&[u8]> {
    const NT_GNU_BUILD_ID: usize = 3;
    let padded = |length: usize| length.next_multiple_of(alignment.clamp(4, 8));
    loop {
        let word =
            |n: usize| Some(u32::from_ne_bytes(*notes.get(4 * n..)?.first_chunk()?) as usize);
        let (name, start) = (notes.get(12..12 + word(0)?)?, padded(12 + word(0)?));
        let content = notes.get(start..start + word(1)?)?;
        if name == b"GNU\0" && word(2)? == NT_GNU_BUILD_ID {
            return Some(content);
        }
        notes = notes.get(padded(start + content.len())..)?;
    }
}
