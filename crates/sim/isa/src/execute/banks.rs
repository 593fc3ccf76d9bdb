//! How long LDS takes for one access of a wave. It has 32 banks of four bytes, and in one cycle
//! gives one word of each to a group of lanes.

use crate::UnitWork;
use crate::wave::{LANES, lanes_of};

const BANKS: usize = 32;

/// Adds the cycles for `bytes` at the address of each `active` lane.
pub fn count(work: &mut UnitWork, addresses: &[u64; LANES], active: u64, bytes: usize) {
    let words = bytes.div_ceil(4).next_power_of_two();
    let group = BANKS / words;
    for first in (0..LANES).step_by(group) {
        let lanes = active & (u64::MAX >> (LANES - group)) << first;
        // Lanes that want the same word share it. Further words of a lane conflict as its first does.
        let (mut wanted, mut count) = ([0; BANKS], 0);
        let mut turns = [0; BANKS];
        for lane in lanes_of(lanes) {
            let word = addresses[lane] / 4;
            let bank = word as usize % BANKS / words;
            if turns[bank] == 0 || !wanted[..count].contains(&word) {
                turns[bank] += 1;
                wanted[count] = word;
                count += 1;
            }
        }
        let cycles: u64 = turns.into_iter().max().unwrap_or(0);
        work.lds_cycles += cycles;
        work.lds_conflicts += cycles.saturating_sub(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lanes_conflict_where_they_want_different_words_of_one_bank() {
        let cycles = |stride: u64, bytes| {
            let mut work = UnitWork::default();
            count(
                &mut work,
                &std::array::from_fn(|lane| stride * lane as u64),
                u64::MAX,
                bytes,
            );
            (work.lds_cycles, work.lds_conflicts)
        };
        assert_eq!(
            [cycles(4, 4), cycles(0, 4), cycles(1, 1), cycles(132, 4)],
            [(2, 0); 4]
        );
        assert_eq!([cycles(8, 4), cycles(128, 4)], [(4, 2), (64, 62)]);
        assert_eq!([cycles(16, 16), cycles(32, 16)], [(8, 0), (16, 8)]);
    }
}
