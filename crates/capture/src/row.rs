//! Rows of numbers, stored as their differences from what was expected.

use std::ops::Deref;

use prost::DecodeError;
use prost::encoding::decode_varint;

/// No row is longer. An index of one byte then needs no check, which is much of a row's cost.
const ROOM: usize = 256;

/// Encoded rows, one after the other.
#[derive(Default)]
pub(crate) struct Rows {
    bytes: Vec<u8>,
    length: usize,
}

impl Deref for Rows {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

impl Rows {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.length
    }

    pub(crate) fn clear(&mut self) {
        self.length = 0;
    }

    /// Room for one more, which counts once its length is given to [`Self::add`].
    #[inline(always)]
    pub(crate) fn next_row(&mut self) -> Option<Row<'_>> {
        if self.bytes.len().wrapping_sub(self.length) < ROOM {
            self.grow();
        }
        Some(Row {
            bytes: self.bytes.get_mut(self.length..)?.first_chunk_mut()?,
            end: 1,
            mask: 0,
        })
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, length: usize) {
        self.length += length;
    }

    #[cold]
    fn grow(&mut self) {
        self.bytes.resize(2 * self.length + ROOM, 0);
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

    #[inline(always)]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.bytes[usize::from(self.end)] = value as u8 | 0x80;
            (self.end, value) = (self.end.wrapping_add(1), value >> 7);
        }
        self.bytes[usize::from(self.end)] = value as u8;
        self.end = self.end.wrapping_add(1);
    }
}

/// Gives the length of the row.
#[inline(never)]
fn insert_long_mask(bytes: &mut [u8; ROOM], end: u8, mask: u32) -> usize {
    let (end, more) = (usize::from(end), mask.ilog2() as usize / 7);
    bytes.copy_within(1..end, 1 + more);
    let mut front = Row {
        bytes,
        end: 0,
        mask,
    };
    front.varint(mask.into());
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
