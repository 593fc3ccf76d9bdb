//! Finds the fields of one record, without copying them.

use memchr::{memchr, memchr2};

/// Where a field lies in its record, without its quotes.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub start: u32,
    pub end: u32,
    /// Where the next field starts.
    pub next: u32,
    /// Whether each quote inside is written twice.
    pub has_doubled_quotes: bool,
}

impl Field {
    fn new(start: usize, end: usize, next: usize, has_doubled_quotes: bool) -> Self {
        // The limit on a record's length keeps these within 32 bits.
        Self {
            start: start as u32,
            end: end as u32,
            next: next as u32,
            has_doubled_quotes,
        }
    }

    pub fn of(self, record: &[u8]) -> &[u8] {
        &record[self.start as usize..self.end as usize]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Split {
    /// The record has this length. A line ending follows, unless the text ends there.
    Ends(usize),
    /// The text ends inside quotes.
    OpenQuote,
    /// Something other than a delimiter follows a closing quote.
    StrayQuote,
}

pub(super) fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

/// Splits as RFC 4180 says, going on after the `fields` that are already known.
pub(super) fn strictly(text: &[u8], delimiter: u8, fields: &mut Vec<Field>) -> Split {
    let mut at = fields.last().map_or(0, |field| field.next as usize);
    let past_blanks = |mut at| {
        while text.get(at) == Some(&b' ') {
            at += 1;
        }
        at
    };
    loop {
        let first = past_blanks(at);
        let after;
        if text.get(first) == Some(&b'"') {
            let (mut end, mut doubled) = (first + 1, false);
            loop {
                let Some(distance) = memchr(b'"', &text[end..]) else {
                    return Split::OpenQuote;
                };
                end += distance;
                if text.get(end + 1) != Some(&b'"') {
                    break;
                }
                (end, doubled) = (end + 2, true);
            }
            after = past_blanks(end + 1);
            fields.push(Field::new(first + 1, end, after + 1, doubled));
        } else {
            after = first + bare_length(&text[first..], delimiter);
            let end = first + text[first..after].trim_ascii_end().len();
            fields.push(Field::new(first, end, after + 1, false));
        }
        match text.get(after) {
            Some(&byte) if byte == delimiter => at = after + 1,
            Some(&byte) if !is_line_end(byte) => return Split::StrayQuote,
            _ => return Split::Ends(after),
        }
    }
}

/// Up to the delimiter or line ending. Most fields are too short for `memchr` to pay, so this looks
/// at eight bytes at a time.
#[inline]
fn bare_length(text: &[u8], delimiter: u8) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    let (words, tail) = text.as_chunks::<8>();
    for (index, &word) in words.iter().enumerate() {
        // Sets the top bit of the first byte that equals `byte`, and of none before it.
        let marks = |byte| {
            let difference = u64::from_le_bytes(word) ^ (ONES * u64::from(byte));
            difference.wrapping_sub(ONES) & !difference & (ONES << 7)
        };
        if let marks @ 1.. = marks(delimiter) | marks(b'\n') | marks(b'\r') {
            return 8 * index + marks.trailing_zeros() as usize / 8;
        }
    }
    let is_inside = |&&byte: &&u8| byte != delimiter && !is_line_end(byte);
    8 * words.len() + tail.iter().take_while(is_inside).count()
}

/// The most lines that a text with unescaped quotes may span.
pub(super) const LOOSE_LINES: usize = 64;

/// Splits a record whose column `free` is quoted and holds quotes that nobody escaped, as
/// rocprofv3 writes them: that field is whatever the other columns leave between them.
pub(super) fn loosely(
    text: &[u8],
    delimiter: u8,
    (free, columns): (usize, usize),
    fields: &mut Vec<Field>,
) -> Option<usize> {
    fields.clear();
    strictly(text, delimiter, fields);
    if fields.len() < free {
        return None;
    }
    fields.truncate(free);
    let open = fields.last().map_or(0, |field| field.next as usize);
    if text.get(open) != Some(&b'"') || text[..open].iter().any(|&byte| is_line_end(byte)) {
        return None;
    }
    let mut end = open;
    for _ in 0..LOOSE_LINES {
        let line = end + 1;
        let rest = text.get(line..)?;
        end = line + memchr2(b'\n', b'\r', rest)?;
        let mut delimiters = (line..end).rev().filter(|&at| text[at] == delimiter);
        let after = match columns - free - 1 {
            0 => Some(end),
            following => delimiters.nth(following - 1),
        };
        if let Some(after) = after.filter(|&after| after > line && text[after - 1] == b'"') {
            // In a later line, a whole row of its own must not be taken for the end of this one.
            if line > open + 1 && is_whole_row(&text[line..end], delimiter, columns) {
                return None;
            }
            // Every format with such text ends its rows with a number.
            if after < end && !text[end - 1].is_ascii_digit() {
                continue;
            }
            fields.push(Field::new(open + 1, after - 1, after + 1, false));
            let is_whole =
                after == end || strictly(&text[..end], delimiter, fields) == Split::Ends(end);
            return (is_whole && fields.len() == columns).then_some(end);
        }
    }
    None
}

pub(super) fn is_whole_row(line: &[u8], delimiter: u8, columns: usize) -> bool {
    let mut fields = Vec::new();
    let has_odd_quote = |field: &Field| !field.has_doubled_quotes && field.of(line).contains(&b'"');
    strictly(line, delimiter, &mut fields) == Split::Ends(line.len())
        && fields.len() >= columns
        && !fields.iter().any(has_odd_quote)
}

/// How many bytes at the start of both are equal.
pub(super) fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let words = a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0);
    let at = 16 * words.take_while(|(a, b)| a == b).count();
    let bytes = a[at..].iter().zip(&b[at..]);
    at + bytes.take_while(|(a, b)| a == b).count()
}
