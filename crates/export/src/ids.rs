//! Makes unique what an input may repeat.

use rustc_hash::FxHashMap;

/// Names files after processes. Pids repeat across hosts, so the second `7` is `7.1`.
#[derive(Default)]
pub(crate) struct PidNames(FxHashMap<u32, u32>);

impl PidNames {
    pub(crate) fn next(&mut self, pid: u32) -> String {
        let count = self.0.entry(pid).or_default();
        *count += 1;
        match *count - 1 {
            0 => pid.to_string(),
            earlier => format!("{pid}.{earlier}"),
        }
    }
}

/// Keeps the input's ids where it can. Whoever reads an output tells records apart by them.
#[derive(Default)]
pub(crate) struct UniqueIds {
    /// A bit for each id, in words of 64.
    taken: FxHashMap<u64, u64>,
    highest: u64,
}

impl UniqueIds {
    /// `wanted` if that is still free, or else a free id above the others.
    pub(crate) fn take(&mut self, wanted: u64) -> u64 {
        let mut id = wanted;
        loop {
            let (word, bit) = (self.taken.entry(id / 64).or_default(), 1 << (id % 64));
            if *word & bit == 0 {
                *word |= bit;
                self.highest = self.highest.max(id);
                return id;
            }
            self.highest = self.highest.wrapping_add(1);
            id = self.highest;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_id_that_is_taken_is_replaced() {
        let mut ids = UniqueIds::default();
        let given = [0, 0, 70, 5, 70, 71, u64::MAX, 5].map(|id| ids.take(id));
        assert_eq!(given, [0, 1, 70, 5, 71, 72, u64::MAX, 2]);
    }
}
