//! Rows of numbers, stored as their differences from what was expected.

use prost::DecodeError;
use prost::encoding::decode_varint;

use crate::encode::put_varint;

/// A mask of the fields that differ, then each difference.
#[inline(always)]
pub(crate) fn encode<const N: usize>(fields: &[u64; N], expected: &[u64; N], out: &mut Vec<u8>) {
    let changed = (0..N).fold(0, |mask, n| mask | u64::from(fields[n] != expected[n]) << n);
    put_varint(changed, out);
    for n in set_bits(changed) {
        let difference = fields[n].wrapping_sub(expected[n]) as i64;
        put_varint(((difference << 1) ^ (difference >> 63)) as u64, out);
    }
}

#[inline(always)]
pub(crate) fn decode<const N: usize>(
    bytes: &mut &[u8],
    mut fields: [u64; N],
) -> Result<[u64; N], DecodeError> {
    for n in set_bits(decode_varint(bytes)?) {
        let zigzag = decode_varint(bytes)?;
        // Later releases add fields at the end.
        if let Some(field) = fields.get_mut(n) {
            *field = field.wrapping_add((zigzag >> 1) ^ (zigzag & 1).wrapping_neg());
        }
    }
    Ok(fields)
}

fn set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}
