//! Finds the header, and with it the delimiter, below whatever was put above it.

use std::collections::HashMap;

use memchr::memchr2;

use super::split::{self, Split};
use super::text;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// The most lines that may precede the header.
const TITLE_LINES: usize = 100;

/// The names of the columns. Look-up ignores letter case, blanks, `_` and `-`.
pub(crate) struct Header {
    names: Vec<String>,
    columns: HashMap<String, usize>,
    pub(super) delimiter: u8,
}

impl Header {
    /// The first line near the start of a file that `is_wanted` takes for its header.
    pub fn sniff(head: &[u8], is_wanted: impl Fn(&Self) -> bool) -> Option<Self> {
        Some(Self::locate(head, is_wanted)?.0)
    }

    /// Also returns where the header ends.
    pub(super) fn locate(text: &[u8], is_wanted: impl Fn(&Self) -> bool) -> Option<(Self, usize)> {
        let mut start = 0;
        for _ in 0..=2 * TITLE_LINES {
            let rest = text.get(start..)?;
            let line = &rest[..memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())];
            let delimiters = DELIMITERS
                .into_iter()
                .filter(|delimiter| line.contains(delimiter));
            let mut headers = delimiters.filter_map(|delimiter| Self::parse(line, delimiter));
            if let Some(header) = headers.find(&is_wanted) {
                return Some((header, start + line.len()));
            }
            start += line.len() + 1;
        }
        None
    }

    fn parse(line: &[u8], delimiter: u8) -> Option<Self> {
        let mut fields = Vec::new();
        if split::strictly(line, delimiter, &mut fields) != Split::Ends(line.len()) {
            return None;
        }
        let name = |&field| text::of_field(line, field).0.trim().to_owned();
        let mut names: Vec<_> = fields.iter().map(name).collect();
        while names.last()?.is_empty() {
            names.pop();
        }
        // Of two columns with one name the first is found.
        let columns = names.iter().enumerate().rev();
        let columns = columns.map(|(column, name)| (key(name), column)).collect();
        Some(Self {
            names,
            columns,
            delimiter,
        })
    }

    /// As the file spells them.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.columns.get(&key(name)).copied()
    }

    /// The column of the first of `names` that the header has.
    pub fn find_any(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| self.find(name))
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    pub(super) fn is_time(&self, column: usize) -> bool {
        let name = key(&self.names[column]);
        name.ends_with("timestamp") || ["beginns", "endns", "completens"].contains(&&*name)
    }
}

fn key(name: &str) -> String {
    let is_kept =
        |&letter: &char| !(letter.is_whitespace() || matches!(letter, '_' | '-' | '\u{feff}'));
    name.chars()
        .filter(is_kept)
        .map(|letter| letter.to_ascii_lowercase())
        .collect()
}
