//! Libraries that the program has loaded, however it did. Nothing is loaded here.

// The dynamic loader's interface.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::NonNull;

/// It is never closed, so its functions stay valid.
#[derive(Clone, Copy)]
pub struct Library(NonNull<c_void>);

// SAFETY: the loader's handles may be used from any thread.
unsafe impl Send for Library {}
// SAFETY: likewise.
unsafe impl Sync for Library {}

impl Library {
    /// Those whose file name starts so. Unlike a search by symbol, this finds a plug-in's too.
    pub fn loaded(prefix: &str) -> impl Iterator<Item = Self> {
        unsafe extern "C" fn note(
            info: *mut libc::dl_phdr_info,
            _: usize,
            all: *mut c_void,
        ) -> c_int {
            // SAFETY: the loader gives a name that is null or a C string, and the list below.
            unsafe {
                let name = (*info).dlpi_name;
                let name = (!name.is_null()).then(|| CStr::from_ptr(name).to_owned());
                (*all.cast::<Vec<CString>>()).extend(name);
            }
            0
        }
        let mut paths = Vec::<CString>::new();
        // SAFETY: `note` gets the list that it expects.
        unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut paths).cast()) };
        paths.into_iter().filter_map(move |path| {
            let name = path.as_bytes().rsplit(|&byte| byte == b'/').next()?;
            name.starts_with(prefix.as_bytes()).then_some(())?;
            // SAFETY: with this flag no code runs.
            let handle =
                unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
            NonNull::new(handle).map(Self)
        })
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

    /// Stands for all that come after us in the global scope.
    pub fn next() -> Option<Self> {
        NonNull::new(libc::RTLD_NEXT).map(Self)
    }
}
