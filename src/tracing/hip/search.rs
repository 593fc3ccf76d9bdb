//! Finds a dispatch table in a HIP that was built without rocprofiler-register, and so gives it to
//! nobody, as Debian's and conda-forge's are.

// It reads the library's data.
#![allow(unsafe_code)]

use std::ops::{Range, RangeInclusive};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::sys::os::Segment;

const WORD: usize = size_of::<usize>();

/// The table with that many `slots` in the library that holds `address`, if there is exactly one.
pub fn table_near(address: usize, slots: RangeInclusive<usize>) -> Option<*mut usize> {
    let segments = Segment::all_around(address);
    let code = &segments.iter().find(|segment| segment.is_code)?.addresses;
    let mut tables = segments.iter().flat_map(|segment| {
        let start = segment.zero_filled.start.next_multiple_of(WORD);
        let count = segment.zero_filled.end.saturating_sub(start) / WORD;
        // SAFETY: the words are aligned and stay mapped. HIP's threads may be changing them.
        let words = unsafe { std::slice::from_raw_parts(start as *const AtomicUsize, count) };
        let places = (0..count).filter(|&place| is_table(&words[place..], &slots, code));
        places.map(|place| words[place].as_ptr())
    });
    tables.next().filter(|_| tables.next().is_none())
}

/// A table is its size in bytes, then pointers into the library's code. A few of them may be null.
fn is_table(words: &[AtomicUsize], slots: &RangeInclusive<usize>, code: &Range<usize>) -> bool {
    let bytes = words[0].load(Relaxed);
    let table = words
        .get(1..bytes / WORD)
        .filter(|_| bytes.is_multiple_of(WORD));
    table
        .filter(|table| slots.contains(&table.len()))
        .is_some_and(|table| {
            let functions = table.iter().map(|slot| slot.load(Relaxed));
            let present = functions.filter(|&function| function != 0);
            present.clone().all(|function| code.contains(&function))
                && table.len() - present.count() <= table.len() / 16
        })
}
