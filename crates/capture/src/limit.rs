//! Keeps a capture within a size. The library and recovery both write by these rules.
//!
//! ```text
//! | everything, until one thing does not fit | notices and unfinished kernels | totals, End |
//! ```

use std::collections::BTreeMap;

use crate::{Dispatch, Notice, Record};

const SMALLEST: u64 = 64 << 10;
const CLOSING_BYTES: u64 = 4 << 10;
/// More than a dispatch or an event without text takes, with the framing that it may cause.
const ROW_BYTES: u64 = 512;

/// Each method takes the `size` that the capture has with all that was admitted before.
pub struct SizeLimit {
    body_end: u64,
    reserve_end: u64,
    is_full: bool,
    /// Refused so far, but an unfinished dispatch may need them. By id.
    kernels: BTreeMap<u32, Record>,
    queues: BTreeMap<u32, Record>,
}

impl SizeLimit {
    /// 0 is no limit.
    pub fn new(bytes: u64) -> Self {
        let reserve_end = if bytes == 0 { u64::MAX } else { bytes }.saturating_sub(CLOSING_BYTES);
        Self {
            body_end: reserve_end.saturating_sub((bytes / 16).min(1 << 20)),
            reserve_end,
            is_full: false,
            kernels: BTreeMap::new(),
            queues: BTreeMap::new(),
        }
    }

    /// Bytes, with an optional unit. `K`, `M`, `G` and `T` are powers of 1024, as `KiB` is. `KB` is 1000.
    pub fn parse(text: &str) -> Result<u64, String> {
        let unit = text.trim_start_matches(|it: char| it.is_ascii_digit() || it == '.');
        let number = text[..text.len() - unit.len()].parse::<f64>();
        let unit = unit.trim().to_ascii_lowercase();
        let factor = (1..).zip(['k', 'm', 'g', 't']).find_map(|(power, prefix)| {
            match unit.strip_prefix(prefix)? {
                "" | "i" | "ib" => Some(1024f64.powi(power)),
                "b" => Some(1000f64.powi(power)),
                _ => None,
            }
        });
        let factor = factor.or(matches!(&*unit, "" | "b").then_some(1.0));
        match number.ok().zip(factor).map(|(a, b)| (a * b) as u64) {
            Some(bytes @ SMALLEST..) => Ok(bytes),
            Some(_) => Err("a capture needs at least 64K".into()),
            None => Err("give a size such as 500M or 2G".into()),
        }
    }

    /// What a full capture tells its readers.
    pub fn notice() -> Record {
        let text = "the capture reached --max-size, so later records were dropped".into();
        Record::Notice(Notice {
            text,
            is_gap: false,
        })
    }

    pub fn is_full(&self) -> bool {
        self.is_full
    }

    /// Whether one more dispatch or event may be written. After one refusal, none may.
    #[inline]
    pub fn admits(&mut self, size: u64) -> bool {
        self.is_full |= size + ROW_BYTES > self.body_end;
        !self.is_full
    }

    /// Whether so many dispatches would all be admitted, however they are encoded.
    pub fn has_room_for(&self, size: u64, dispatches: usize) -> bool {
        !self.is_full && size + ROW_BYTES * dispatches as u64 <= self.body_end
    }

    /// Gives `record` back if it is to be written now.
    pub fn record(&mut self, size: u64, record: Record) -> Option<Record> {
        let size = size + record.encoded_len();
        if self.admits(size) {
            return Some(record);
        }
        match &record {
            Record::Notice(_) if self.is_in_reserve(size) => return Some(record),
            Record::Kernel(kernel) => self.kernels.insert(kernel.id, record),
            Record::Queue(queue) => self.queues.insert(queue.id, record),
            _ => None,
        };
        None
    }

    /// If `dispatch` is to be written, the records that must come before it.
    #[inline]
    pub fn dispatch(&mut self, mut size: u64, dispatch: &Dispatch) -> Option<Vec<Record>> {
        if self.admits(size) {
            return Some(Vec::new());
        }
        if dispatch.duration_ns().is_some() || !self.is_in_reserve(size) {
            return None;
        }
        let queue = self.queues.remove(&dispatch.queue_id);
        let kernel = self.kernels.remove(&dispatch.kernel_id);
        let fits = |record: &Record| {
            size += record.encoded_len();
            self.is_in_reserve(size)
        };
        Some(queue.into_iter().chain(kernel).filter(fits).collect())
    }

    fn is_in_reserve(&self, size: u64) -> bool {
        size + ROW_BYTES <= self.reserve_end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_the_usual_units() {
        let sizes = ["65536", "64k", "1.5 MiB", "2G", "2GB"].map(SizeLimit::parse);
        assert_eq!(
            sizes,
            [65_536, 65_536, 3 << 19, 2 << 30, 2_000_000_000].map(Ok)
        );
        for bad in ["", "M", "-1G", "1,5G", "1e9", "5 parsecs", "0", "63K"] {
            assert!(SizeLimit::parse(bad).is_err(), "{bad}");
        }
    }
}
