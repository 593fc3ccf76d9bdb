//! Files as text, and the two notations that definitions and requests share.

pub(crate) mod xml;
pub(crate) mod yaml;

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use crate::{Error, Place};

/// Real files nest 7 deep.
const MAX_NESTING: usize = 32;
/// The largest real file has 300 kB.
const MAX_BYTES: u64 = 16 << 20;

pub(crate) struct File {
    pub path: Arc<Path>,
    /// Its lines end in `\n`.
    pub text: String,
    /// Some bytes were not text, and became U+FFFD.
    pub has_replacements: bool,
}

impl File {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let path = Arc::from(path);
        let whole = Place::new(&path, 0);
        let mut bytes = Vec::new();
        std::fs::File::open(&path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| whole.error(error))?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(whole.error("it is larger than 16 MiB"));
        }
        let (text, _, has_replacements) = encoding_rs::UTF_8.decode(&bytes);
        if text.contains('\0') {
            return Err(whole.error("it is not a text file"));
        }
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        Ok(Self {
            path,
            text,
            has_replacements,
        })
    }

    pub fn place(&self, line: usize) -> Place {
        Place::new(&self.path, line)
    }

    pub fn error(&self, line: usize, cause: impl std::fmt::Display) -> Error {
        self.place(line).error(cause)
    }

    /// The lines that are neither blank nor a comment, without their indentation.
    pub fn content(&self) -> impl Iterator<Item = &str> {
        self.text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
    }

    pub fn has_extension(&self, extensions: &[&str]) -> bool {
        let own = self.path.extension().unwrap_or_default();
        extensions
            .iter()
            .any(|extension| own.eq_ignore_ascii_case(extension))
    }

    pub fn is_xml(&self) -> bool {
        let first = self.content().next();
        first.is_some_and(|line| line.starts_with('<')) || self.has_extension(&["xml"])
    }
}
