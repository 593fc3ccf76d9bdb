//! Rows of numbers, stored as their differences from what was expected.

use std::ops::Deref;

use prost::DecodeError;
use prost::encoding::decode_varint;

/// No row has over 256 bytes. Storing up to four at an index of one byte then needs no check, which
/// is much of a row's cost.
const ROOM: usize = 260;

/// Encoded rows, one after the other.
#[derive(Default)]
pub(crate) struct Rows {
    bytes: Vec<u8>,
    /// So narrow that adding to it needs no check either.
    length: u32,
}

impl Deref for Rows {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len()]
    }
}

impl Rows {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.length as usize
    }

    pub(crate) fn clear(&mut self) {
        self.length = 0;
    }

    /// Room for one more, which counts once its length is given to [`Self::add`].
    #[inline(always)]
    pub(crate) fn next_row(&mut self) -> Option<Row<'_>> {
        let room = self.len()..self.len() + ROOM;
        if self.bytes.len() < room.end {
            self.grow();
        }
        Some(Row {
            bytes: self.bytes.get_mut(room)?.first_chunk_mut()?,
            end: 1,
            mask: 0,
        })
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, length: usize) {
        self.length += length as u32;
    }

    #[cold]
    fn grow(&mut self) {
        self.bytes.resize(2 * self.len() + ROOM, 0);
    }
}

/// A mask of the fields that differ, then each difference.
pub(crate) struct Row<'a> {
    bytes: &'a mut [u8; ROOM],
    /// One byte is left in front, which is enough for the usual mask.
    end: u8,
    mask: u32,
}

impl Row<'_> {
    /// In order. A row has at most 25 fields.
    #[inline(always)]
    pub(crate) fn field(&mut self, number: usize, value: u64, expected: u64) {
        if value != expected {
            let difference = value.wrapping_sub(expected) as i64;
            self.mask |= 1 << number;
            self.varint(((difference << 1) ^ (difference >> 63)) as u64);
        }
    }

    /// Gives its length.
    #[inline(always)]
    pub(crate) fn finish(self) -> usize {
        if self.mask >= 0x80 {
            return insert_long_mask(self.bytes, self.end, self.mask);
        }
        self.bytes[0] = self.mask as u8;
        self.end.into()
    }

    /// The time between two kernels mostly takes two or three bytes. Adding its upper bits to a
    /// number moves them up by one, which makes way for the bit that says that more follows.
    #[inline(always)]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x20_0000 {
            self.put(value | 0x80, 1);
            value >>= 7;
        }
        let spread = value + (value & !0x7f);
        match value {
            ..0x80 => self.put(value, 1),
            0x80..0x4000 => self.put(spread + 0x80, 2),
            _ => self.put(spread + (spread & !0x7fff) + 0x8080, 3),
        }
    }

    /// The lowest `count` bytes of `bytes`.
    #[inline(always)]
    fn put(&mut self, bytes: u64, count: u8) {
        self.bytes[usize::from(self.end)..][..4].copy_from_slice(&(bytes as u32).to_le_bytes());
        self.end = self.end.wrapping_add(count);
    }
}

/// Gives the length of the row.
#[inline(never)]
fn insert_long_mask(bytes: &mut [u8; ROOM], end: u8, mask: u32) -> usize {
    let (end, more) = (usize::from(end), mask.ilog2() as usize / 7);
    bytes.copy_within(1..end, 1 + more);
    for (n, byte) in bytes[..=more].iter_mut().enumerate() {
        *byte = (mask >> (7 * n)) as u8 & 0x7f | u8::from(n < more) << 7;
    }
    end + more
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn differences_of_every_length_come_back_in_any_field() {
        let edges = (0..64).flat_map(|bit| [(1u64 << bit) - 1, 1 << bit, (1 << bit) + 1]);
        for (n, value) in edges
            .flat_map(|value| [value, value.wrapping_neg()])
            .enumerate()
        {
            let mut fields = [0; 25];
            (fields[0], fields[n % 25]) = (value, value);
            let mut rows = Rows::default();
            let mut row = rows.next_row().unwrap();
            (0..25).for_each(|number| row.field(number, fields[number], 0));
            let length = row.finish();
            rows.add(length);
            let mut bytes = &*rows;
            assert_eq!(
                (decode(&mut bytes, [0; 25]).unwrap(), bytes.len()),
                (fields, 0)
            );
        }
    }
}
