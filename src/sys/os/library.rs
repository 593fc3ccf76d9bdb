//! Libraries that the program has loaded, however it did. Nothing is loaded here.

// The dynamic loader's interface.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// It is never closed, so its functions stay valid.
#[derive(Clone, Copy)]
pub struct Library(NonNull<c_void>);

// SAFETY: the loader's handles may be used from any thread.
unsafe impl Send for Library {}
// SAFETY: likewise.
unsafe impl Sync for Library {}

/// A part of a library that is mapped into memory.
pub struct Segment {
    pub addresses: Range<usize>,
    /// The end of `addresses` that the file has no bytes for.
    pub zero_filled: Range<usize>,
    pub is_code: bool,
    is_data: bool,
    /// The pages of the library that the loader has made read-only after filling them.
    sealed: Range<usize>,
}

const PAGE: usize = 4096;

impl Library {
    /// Those whose file name starts so. Unlike a search by symbol, this finds a plug-in's too.
    pub fn loaded(prefix: &str) -> impl Iterator<Item = Self> {
        let mut paths = Vec::new();
        for_each_object(&mut |path, _| {
            let name = path.to_bytes().rsplit(|&byte| byte == b'/').next();
            if name.is_some_and(|name| name.starts_with(prefix.as_bytes())) {
                paths.push(path.to_owned());
            }
        });
        paths.into_iter().filter_map(|path| Self::open(&path))
    }

    fn open(path: &CStr) -> Option<Self> {
        // SAFETY: with this flag no code runs. The program must not find an error of ours.
        unsafe {
            let handle = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            if handle.is_null() {
                libc::dlerror();
            }
            NonNull::new(handle).map(Self)
        }
    }

    /// # Safety
    ///
    /// `F` is the type of a pointer to that function.
    pub unsafe fn function<F: Copy>(self, name: &CStr) -> Option<F> {
        // SAFETY: by the caller's promise.
        unsafe { self.address(name).map(|at| std::mem::transmute_copy(&at)) }
    }

    pub fn address(self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the handle is open. The program must not find an error of ours.
        unsafe {
            let address = NonNull::new(libc::dlsym(self.0.as_ptr(), name.as_ptr()));
            if address.is_none() {
                libc::dlerror();
            }
            address
        }
    }

    /// Stands for the executable, and all in the global scope.
    pub fn global() -> Option<Self> {
        // SAFETY: without a name, nothing is loaded.
        NonNull::new(unsafe { libc::dlopen(std::ptr::null(), libc::RTLD_LAZY) }).map(Self)
    }

    /// Stands for all that come after us in the global scope.
    pub fn next() -> Option<Self> {
        NonNull::new(libc::RTLD_NEXT).map(Self)
    }
}

impl Segment {
    /// All of the library that holds `address`.
    pub fn all_around(address: usize) -> Vec<Self> {
        let mut found = Vec::new();
        for_each_object(&mut |_, segments| {
            if segments
                .iter()
                .any(|segment| segment.addresses.contains(&address))
            {
                found = segments;
            }
        });
        found
    }
}

/// Makes the library that holds `address` call `ours` where it calls `theirs`, a function of another
/// library that it has called before. No other library is affected.
///
/// # Safety
///
/// `ours` can stand in for `theirs`, on any thread and for the rest of the process.
pub unsafe fn redirect_calls(address: usize, theirs: usize, ours: usize) {
    for segment in Segment::all_around(address)
        .iter()
        .filter(|segment| segment.is_data)
    {
        let start = segment.addresses.start.next_multiple_of(size_of::<usize>());
        let count = segment.zero_filled.start.saturating_sub(start) / size_of::<usize>();
        // SAFETY: the words are aligned and stay mapped. The library's threads may be using them.
        let words = unsafe { std::slice::from_raw_parts(start as *const AtomicUsize, count) };
        for word in words.iter().filter(|word| word.load(Relaxed) == theirs) {
            let page = word.as_ptr() as usize / PAGE * PAGE;
            // SAFETY: the page holds the library's data, and stays readable.
            let allow = |access| unsafe { libc::mprotect(page as *mut c_void, PAGE, access) } == 0;
            if !segment.sealed.contains(&page) {
                word.store(ours, Relaxed);
            } else if allow(libc::PROT_READ | libc::PROT_WRITE) {
                word.store(ours, Relaxed);
                allow(libc::PROT_READ);
            }
        }
    }
}

type Visit<'a> = &'a mut dyn FnMut(&CStr, Vec<Segment>);

/// `visit` runs under the loader's lock, and must not call the loader.
fn for_each_object(mut visit: Visit) {
    unsafe extern "C" fn each(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader gives a name that is null or a C string, that many headers, and the
        // pointer from below.
        let (info, path, headers, visit) = unsafe {
            let info = &*info;
            let path = info
                .dlpi_name
                .as_ref()
                .map_or(c"", |name| CStr::from_ptr(name));
            let headers = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            (info, path, headers, &mut *visit.cast::<Visit>())
        };
        let start_of =
            |header: &libc::Elf64_Phdr| info.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
        let relro = headers
            .iter()
            .find(|header| header.p_type == libc::PT_GNU_RELRO);
        let sealed = relro.map_or(0..0, |header| {
            start_of(header) / PAGE * PAGE
                ..(start_of(header) + header.p_memsz as usize) / PAGE * PAGE
        });
        let mapped = headers
            .iter()
            .filter(|header| header.p_type == libc::PT_LOAD);
        let segments = mapped.map(|header| {
            let start = start_of(header);
            let end = start + header.p_memsz as usize;
            Segment {
                addresses: start..end,
                zero_filled: start + header.p_filesz as usize..end,
                is_code: header.p_flags & libc::PF_X != 0,
                is_data: header.p_flags & libc::PF_W != 0,
                sealed: sealed.clone(),
            }
        });
        visit(path, segments.collect());
        0
    }
    // SAFETY: `each` gets the pointer that it expects.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut visit).cast()) };
}

/// The name under which the library that holds `address` was loaded.
pub fn library_of(address: *const c_void) -> Option<PathBuf> {
    // SAFETY: dladdr takes any address. On success the name is a string that the loader keeps.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null())
            .then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}

/// The definition of `name` that the code at `caller` would have reached without ours: one in the
/// global scope, else in a library that its own depends on, else in any whose file name starts
/// with `prefix`. The second and third find what a Python wheel bundles under a changed name.
pub fn symbol_behind_us(
    name: &CStr,
    caller: *const c_void,
    prefix: &str,
) -> Option<NonNull<c_void>> {
    let us = library_of(symbol_behind_us as *const c_void);
    let find = |library: Library| {
        let address = library.address(name)?;
        (library_of(address.as_ptr()) != us).then_some(address)
    };
    let in_dependencies = || {
        let path = CString::new(library_of(caller)?.as_os_str().as_bytes()).ok()?;
        let library = Library::open(&path)?;
        let address = find(library);
        // SAFETY: the handle is not used again, and the caller keeps its dependencies loaded.
        unsafe { libc::dlclose(library.0.as_ptr()) };
        address
    };
    Library::next()
        .and_then(find)
        .or_else(in_dependencies)
        .or_else(|| Library::loaded(prefix).find_map(find))
}
