//! Listing simulated directories. Runs on the caller's thread.
//!
//! The caller gets a real stream on `/`, so every libc function accepts it; `readdir` then answers
//! from a listing kept under the stream's address. While no listing is open, no lock is taken.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{c_char, c_int};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use libc::{DIR, dirent64};

use super::{MISSING, simulated};
use crate::os::Errno;
use crate::topology::Entry;

struct Listing {
    entries: Vec<dirent64>,
    position: usize,
}

static LISTINGS: Mutex<BTreeMap<usize, Listing>> = Mutex::new(BTreeMap::new());
/// Whether `LISTINGS` has anything in it. Changes only under its lock.
static ANY_LISTING: AtomicBool = AtomicBool::new(false);

fn listings() -> MutexGuard<'static, BTreeMap<usize, Listing>> {
    LISTINGS.lock().expect("a panic ends the process")
}

impl Listing {
    fn new(names: BTreeSet<(String, bool)>) -> Self {
        let entries = (1..).zip(names).map(|(number, (name, is_directory))| {
            let mut d_name = [0; 256];
            for (to, from) in d_name.iter_mut().zip(name.bytes()) {
                *to = from as c_char;
            }
            dirent64 {
                d_ino: number,
                d_off: number as i64,
                d_reclen: size_of::<dirent64>() as u16,
                d_type: if is_directory {
                    libc::DT_DIR
                } else {
                    libc::DT_REG
                },
                d_name,
            }
        });
        Self {
            entries: entries.collect(),
            position: 0,
        }
    }

    /// The next entry, which stays in place until the stream is closed, or null at the end.
    fn next(&mut self) -> *mut dirent64 {
        self.position += 1;
        self.entries
            .get_mut(self.position - 1)
            .map_or(ptr::null_mut(), ptr::from_mut)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn opendir(path: *const c_char) -> *mut DIR {
    let Some(next) = next!(opendir: unsafe extern "C" fn(*const c_char) -> *mut DIR) else {
        return MISSING.report(ptr::null_mut());
    };
    // SAFETY: the caller owes libc a C string.
    let names = match unsafe { simulated(path) } {
        // SAFETY: the caller's own argument.
        None => return unsafe { next(path) },
        Some(Ok(Entry::Directory(names))) => names,
        Some(Ok(_)) => return Errno(libc::ENOTDIR).report(ptr::null_mut()),
        Some(Err(errno)) => return errno.report(ptr::null_mut()),
    };
    // SAFETY: the argument is a C string.
    let stream = unsafe { next(c"/".as_ptr()) };
    if !stream.is_null() {
        let mut listings = listings();
        listings.insert(stream.addr(), Listing::new(names));
        ANY_LISTING.store(true, Relaxed);
    }
    stream
}

// On 64-bit Linux both functions return the same struct.
const _: () = assert!(size_of::<libc::dirent>() == size_of::<dirent64>());

macro_rules! readdir {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(stream: *mut DIR) -> *mut dirent64 {
            if ANY_LISTING.load(Relaxed) && let Some(listing) = listings().get_mut(&stream.addr()) {
                return listing.next();
            }
            match next!($name: unsafe extern "C" fn(*mut DIR) -> *mut dirent64) {
                // SAFETY: the caller's own argument.
                Some(next) => unsafe { next(stream) },
                None => MISSING.report(ptr::null_mut()),
            }
        }
    )*};
}

readdir!(readdir, readdir64);

#[unsafe(no_mangle)]
unsafe extern "C" fn closedir(stream: *mut DIR) -> c_int {
    if ANY_LISTING.load(Relaxed) {
        let mut listings = listings();
        listings.remove(&stream.addr());
        ANY_LISTING.store(!listings.is_empty(), Relaxed);
    }
    match next!(closedir: unsafe extern "C" fn(*mut DIR) -> c_int) {
        // SAFETY: the caller's own argument.
        Some(next) => unsafe { next(stream) },
        None => MISSING.report(-1),
    }
}
