//! Slot numbers of each release's tables. The end-to-end tests cover the two real runtimes.

// Tables are made from plain words here.
#![allow(unsafe_code)]

use hsa_sys::table::{ApiTable, Functions, TableError};

/// Tables in which slot `n` holds `FIRST + n`.
struct Tables {
    root: Vec<usize>,
    core: Vec<usize>,
    amd: Vec<usize>,
}

const FIRST: usize = 1000;

fn table(major: usize, bytes: usize) -> Vec<usize> {
    let slots = FIRST..FIRST + (bytes - 16) / 8;
    [bytes << 32 | major, 0].into_iter().chain(slots).collect()
}

impl Tables {
    fn new([root, core, amd]: [usize; 3], core_bytes: usize, amd_bytes: usize) -> Self {
        Self {
            root: table(root, 48),
            core: table(core, core_bytes),
            amd: table(amd, amd_bytes),
        }
    }

    fn open(&mut self) -> Result<ApiTable, TableError> {
        self.root[2] = self.core.as_mut_ptr() as usize;
        self.root[3] = self.amd.as_mut_ptr() as usize;
        // SAFETY: each table is as long as its header says, and the tests keep `self` alive.
        unsafe { ApiTable::new(self.root.as_mut_ptr().cast()) }
    }
}

macro_rules! slot {
    ($function:expr) => {
        $function.map(|function| function as usize - FIRST)
    };
}

#[test]
fn amd_slots_follow_the_size_of_the_table() {
    let releases = [
        ([1, 1, 1], 400, None, 35, None, 47),
        ([1, 1, 1], 424, None, 35, Some(47), 50),
        ([1, 1, 1], 456, Some(16), 37, Some(49), 52),
        ([2, 2, 2], 552, Some(16), 37, Some(49), 52),
        ([3, 2, 2], 584, Some(16), 37, Some(49), 52),
        ([3, 2, 2], 4096, Some(16), 37, Some(49), 52),
    ];
    for (majors, bytes, on_engine, intercept, spm, cu_mask) in releases {
        let mut tables = Tables::new(majors, 1016, bytes);
        let Functions { core, amd, .. } = tables.open().unwrap().read();
        assert_eq!(slot!(core.hsa_queue_create_fn), Some(7));
        assert_eq!(slot!(amd.hsa_amd_memory_async_copy_fn), Some(15));
        assert_eq!(slot!(amd.hsa_amd_memory_async_copy_on_engine_fn), on_engine);
        assert_eq!(
            slot!(amd.hsa_amd_queue_intercept_create_fn),
            Some(intercept)
        );
        assert_eq!(slot!(amd.hsa_amd_spm_acquire_fn), spm);
        assert_eq!(slot!(amd.hsa_amd_queue_cu_get_mask_fn), Some(cu_mask));
        assert_eq!(amd.hsa_amd_enable_logging_fn.is_some(), bytes >= 584);
    }
}

#[test]
fn later_slots_exist_only_in_a_table_that_reaches_them() {
    let sizes = [
        (624, None, None),
        (704, Some(76), None),
        (712, Some(76), Some(86)),
    ];
    for (bytes, acquire, create) in sizes {
        let mut tables = Tables::new([3, 2, 2], 1016, bytes);
        let later = tables.open().unwrap().read().later;
        assert_eq!(slot!(later.hsa_amd_counted_queue_acquire_fn), acquire);
        assert_eq!(slot!(later.hsa_amd_queue_create_fn), create);
    }
}

#[test]
fn writing_changes_one_slot_and_leaves_unknown_ones() {
    for (core_bytes, amd_bytes, slot) in [(1016, 400, 35), (2048, 4096, 37)] {
        let mut tables = Tables::new([3, 2, 2], core_bytes, amd_bytes);
        let mut live = tables.open().unwrap();
        let mut functions = live.read();
        functions.amd.hsa_amd_queue_intercept_create_fn = None;
        // SAFETY: nothing calls these tables.
        unsafe { live.write(functions) };

        let mut expected = table(2, amd_bytes);
        expected[2 + slot] = 0;
        assert_eq!(tables.amd, expected);
        assert_eq!(tables.core, table(2, core_bytes));
    }
}

#[test]
fn unknown_majors_and_short_tables_are_refused() {
    let error = |majors, core, amd| Tables::new(majors, core, amd).open().err().unwrap();
    let unknown = |table, major| TableError::UnknownMajor { table, major };
    let short = |table, bytes| TableError::TooShort { table, bytes };
    assert_eq!(error([4, 2, 2], 1016, 584), unknown("root", 4));
    assert_eq!(error([3, 3, 2], 1016, 584), unknown("core", 3));
    assert_eq!(error([3, 2, 3], 1016, 584), unknown("AMD", 3));
    assert_eq!(error([1, 1, 1], 1008, 400), short("core", 1008));
    assert_eq!(error([1, 1, 1], 1016, 392), short("AMD", 392));
}
