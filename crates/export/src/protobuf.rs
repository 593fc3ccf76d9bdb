//! Appends Protocol Buffers fields to a buffer. With prost's derived messages, measuring and
//! encoding them was more than half the cost of a Perfetto trace.

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const LENGTH_DELIMITED: u64 = 2;

#[derive(Default)]
pub(crate) struct Fields(pub(crate) Vec<u8>);

impl Fields {
    #[inline(always)]
    pub(crate) fn number(&mut self, field: u64, value: impl Into<u64>) -> &mut Self {
        self.varint(field << 3 | VARINT);
        self.varint(value.into());
        self
    }

    #[inline(always)]
    pub(crate) fn fixed(&mut self, field: u64, value: u64) -> &mut Self {
        self.varint(field << 3 | FIXED_64);
        self.0.extend_from_slice(&value.to_le_bytes());
        self
    }

    pub(crate) fn text(&mut self, field: u64, text: &str) -> &mut Self {
        self.message(field, |content| {
            content.0.extend_from_slice(text.as_bytes())
        })
    }

    #[inline(always)]
    pub(crate) fn message(&mut self, field: u64, fill: impl FnOnce(&mut Self)) -> &mut Self {
        self.varint(field << 3 | LENGTH_DELIMITED);
        // Most lengths take one byte.
        self.0.push(0);
        let start = self.0.len();
        fill(self);
        match self.0.len() - start {
            length @ ..0x80 => self.0[start - 1] = length as u8,
            length => self.spell_long_length(start, length),
        }
        self
    }

    /// Makes room for the further bytes of the length of the message at `start`.
    fn spell_long_length(&mut self, mut start: usize, mut length: usize) {
        while length >= 0x80 {
            self.0[start - 1] = length as u8 | 0x80;
            length >>= 7;
            self.0.insert(start, length as u8);
            start += 1;
        }
    }

    #[inline(always)]
    pub(crate) fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }
}
