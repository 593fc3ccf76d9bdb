//! Decimal numbers, eight digits at a time. Six change in every line of text, and a general
//! formatter would spend more on them than everything else in the profiler does.

const GROUP: u64 = 100_000_000;
const ZEROS: u64 = u64::from_le_bytes(*b"00000000");

#[inline(always)]
pub(crate) fn put(value: u64, out: &mut Vec<u8>) {
    if value < GROUP {
        return put_leading(value, out);
    }
    let high = value / GROUP;
    if high < GROUP {
        put_leading(high, out);
    } else {
        put_leading(high / GROUP, out);
        put_whole(high % GROUP, out);
    }
    put_whole(value % GROUP, out);
}

#[inline(always)]
fn put_whole(group: u64, out: &mut Vec<u8>) {
    out.extend_from_slice(&(digits(group) | ZEROS).to_le_bytes());
}

/// Without leading zeros. Appending eight bytes and taking some back is cheaper than a short copy.
#[inline(always)]
fn put_leading(group: u64, out: &mut Vec<u8>) {
    let digits = digits(group);
    let zeros = (digits | 1 << 56).trailing_zeros() / 8;
    out.extend_from_slice(&((digits | ZEROS) >> (8 * zeros)).to_le_bytes());
    out.truncate(out.len() - zeros as usize);
}

/// One digit to a byte, the first in the lowest. Each step halves every lane, dividing by
/// multiplication: 10486 / 2^20 for a hundred, and 103 / 2^10 for ten.
#[inline(always)]
fn digits(group: u64) -> u64 {
    let fours = (group / 10_000) | (group % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
    let twos = hundreds | (fours - 100 * hundreds) << 16;
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (twos - 10 * tens) << 8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_lane_and_length_agrees_with_std() {
        let lanes = (0..10_000).flat_map(|n| [n, n * 10_001, n * 10_000 + 9_999]);
        let edges = (0..20).flat_map(|power| [10u64.pow(power) - 1, 10u64.pow(power)]);
        for value in lanes
            .chain(edges)
            .chain([12_345_678_901_234_567_890, u64::MAX])
        {
            let mut out = b"x".to_vec();
            put(value, &mut out);
            assert_eq!(out, format!("x{value}").into_bytes());
        }
    }
}
