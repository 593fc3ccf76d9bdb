//! The runtime's API tables, whichever ROCm release they come from.
//!
//! A table is a version header followed by function pointers. The bindings have the layout of ROCm
//! 6.3. Newer tables only append to it. Older AMD tables differ in the middle under the same major
//! version, so the size decides where a slot is.

// The tables are the runtime's memory, reached through raw pointers.
#![allow(unsafe_code)]

use std::mem::{offset_of, size_of};
use std::ops::RangeInclusive;

use crate::later::LaterFunctions;
use crate::{AmdExtTable, ApiTableVersion, CoreApiTable, HsaApiTable};

const HEADER_BYTES: usize = size_of::<ApiTableVersion>();
const ROOT_BYTES: usize = offset_of!(HsaApiTable, amd_ext_) + size_of::<usize>();
const AMD_BYTES_5_2: usize = 400;
const AMD_BYTES_5_5: usize = 424;
const AMD_BYTES_5_6: usize = 456;

/// Why a table cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TableError {
    #[error("the HSA runtime's {table} table has the unknown major version {major}")]
    UnknownMajor { table: &'static str, major: u32 },
    #[error("the HSA runtime's {table} table has {bytes} bytes, fewer than that of ROCm 5.2")]
    TooShort { table: &'static str, bytes: usize },
    #[error("the HSA runtime gave no {table} table")]
    Missing { table: &'static str },
}

/// A copy of the tables in the layout of the bindings. What the runtime lacks is `None`.
#[derive(Clone, Copy, Default)]
pub struct Functions {
    pub core: CoreApiTable,
    pub amd: AmdExtTable,
    pub later: LaterFunctions,
}

/// The runtime's live tables.
pub struct ApiTable {
    core: Table,
    amd: Table,
}

impl ApiTable {
    /// Checks the versions of the tables. Any longer table with a known major version is accepted.
    ///
    /// # Safety
    ///
    /// `root` is null, or it and the tables it points to are as long as their headers say, outlive
    /// the result, and are not changed by another thread meanwhile.
    pub unsafe fn new(root: *mut HsaApiTable) -> Result<Self, TableError> {
        // SAFETY: by the caller's promise; the root's pointers are read only once its version and
        // size say that they are there.
        unsafe {
            Table::new("root", root.cast(), 1..=3, ROOT_BYTES)?;
            let (core, amd) = ((*root).core_.cast(), (*root).amd_ext_.cast());
            Ok(Self {
                core: Table::new("core", core, 1..=2, size_of::<CoreApiTable>())?,
                amd: Table::new("AMD", amd, 1..=2, AMD_BYTES_5_2)?,
            })
        }
    }

    /// The functions that the tables hold now.
    pub fn read(&self) -> Functions {
        let mut functions = Functions::default();
        functions.core.version = self.core.version;
        functions.amd.version = self.amd.version;
        for (copy, live) in self.pairs(&mut functions) {
            // SAFETY: `pairs` gives aligned slots within the copy and within the live table.
            unsafe { *copy = *live };
        }
        functions
    }

    /// Installs `functions`, which came from [`Self::read`]. Slots the runtime lacks are left out.
    ///
    /// # Safety
    ///
    /// Every function must keep the contract of its slot, since the runtime will call it.
    pub unsafe fn write(&mut self, mut functions: Functions) {
        for (copy, live) in self.pairs(&mut functions) {
            // SAFETY: as in `read`.
            unsafe { *live = *copy };
        }
    }

    /// Each slot of `functions` that the runtime has, beside the runtime's own.
    fn pairs(&self, functions: &mut Functions) -> impl Iterator<Item = (*mut usize, *mut usize)> {
        let core = slots((&raw mut functions.core).cast());
        let amd = slots((&raw mut functions.amd).cast());
        let core = (0..slot_count(size_of::<CoreApiTable>()))
            .map(move |n| (core.wrapping_add(n), self.core.slots.wrapping_add(n)));
        let amd = (0..slot_count(size_of::<AmdExtTable>())).filter_map(move |n| {
            let live = amd_slot(n, self.amd.version.minor_id as usize)?;
            Some((amd.wrapping_add(n), self.amd.slots.wrapping_add(live)))
        });
        let later = (&raw mut functions.later).cast::<usize>();
        let later = LaterFunctions::SLOTS
            .into_iter()
            .enumerate()
            .filter(|&(_, slot)| slot < slot_count(self.amd.version.minor_id as usize))
            .map(move |(n, slot)| (later.wrapping_add(n), self.amd.slots.wrapping_add(slot)));
        core.chain(amd).chain(later)
    }
}

struct Table {
    version: ApiTableVersion,
    slots: *mut usize,
}

impl Table {
    unsafe fn new(
        table: &'static str,
        header: *mut ApiTableVersion,
        majors: RangeInclusive<u32>,
        least_bytes: usize,
    ) -> Result<Self, TableError> {
        // SAFETY: every table of every version starts with this header.
        let version = *unsafe { header.as_ref() }.ok_or(TableError::Missing { table })?;
        let (major, bytes) = (version.major_id, version.minor_id as usize);
        if !majors.contains(&major) {
            return Err(TableError::UnknownMajor { table, major });
        }
        if bytes < least_bytes {
            return Err(TableError::TooShort { table, bytes });
        }
        let slots = slots(header);
        Ok(Self { version, slots })
    }
}

fn slots(header: *mut ApiTableVersion) -> *mut usize {
    header.wrapping_add(1).cast()
}

fn slot_count(table_bytes: usize) -> usize {
    (table_bytes - HEADER_BYTES) / size_of::<usize>()
}

/// Where slot `slot` of the bindings' AMD table lies in a runtime's table of `bytes` bytes.
fn amd_slot(slot: usize, bytes: usize) -> Option<usize> {
    let live = match slot {
        _ if bytes >= AMD_BYTES_5_6 => slot,
        0..16 => slot,
        // 5.6 inserted the two calls for copy engines.
        16..18 => return None,
        18..49 => slot - 2,
        // 5.5 inserted the three SPM calls before `hsa_amd_queue_cu_get_mask`.
        49..53 if bytes >= AMD_BYTES_5_5 => slot - 2,
        52 => 47,
        _ => return None,
    };
    (live < slot_count(bytes)).then_some(live)
}
