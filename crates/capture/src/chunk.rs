//! The framing of a capture: a file header, then chunks that each stand alone under a checksum.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use crate::Error;

/// Raised only by a change that old readers cannot skip.
pub const FORMAT_VERSION: u32 = 1;
/// How capture files are named. They are recognised by content.
pub const EXTENSION: &str = "hsaprof";

const FILE_MAGIC: [u8; 8] = *b"\x89HSAPROF";
const FILE_HEADER_BYTES: usize = 12;
const CHUNK_MAGIC: [u8; 4] = *b"\xc4HNK";
pub(crate) const CHUNK_HEADER_BYTES: usize = 12;
/// Keeps a damaged length from making the reader load the whole file.
const MAX_PAYLOAD_BYTES: usize = 1 << 26;

/// The bytes that open a capture.
pub fn file_header() -> [u8; FILE_HEADER_BYTES] {
    let mut header = [0; FILE_HEADER_BYTES];
    header[..8].copy_from_slice(&FILE_MAGIC);
    header[8..].copy_from_slice(&FORMAT_VERSION.to_le_bytes());
    header
}

/// Fills in the header at the start of `chunk` for the payload that follows it.
pub(crate) fn seal(chunk: &mut [u8]) {
    let length = (chunk.len() - CHUNK_HEADER_BYTES) as u32;
    chunk[..4].copy_from_slice(&CHUNK_MAGIC);
    chunk[8..12].copy_from_slice(&length.to_le_bytes());
    let checksum = crc32fast::hash(&chunk[8..]);
    chunk[4..8].copy_from_slice(&checksum.to_le_bytes());
}

fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// The size of the chunk that seems to start `bytes`, going by its header alone.
fn claimed_size(bytes: &[u8]) -> Option<usize> {
    let length = u32_at(bytes, 8)? as usize;
    (bytes.starts_with(&CHUNK_MAGIC) && length <= MAX_PAYLOAD_BYTES)
        .then_some(CHUNK_HEADER_BYTES + length)
}

/// The payload of the chunk that starts `bytes`, if it is whole and its checksum holds.
pub(crate) fn payload(bytes: &[u8]) -> Option<&[u8]> {
    let chunk = bytes.get(..claimed_size(bytes)?)?;
    (u32_at(chunk, 4)? == crc32fast::hash(&chunk[8..])).then(|| &chunk[CHUNK_HEADER_BYTES..])
}

/// What comes next in a file.
pub(crate) enum Piece<'a> {
    Chunk {
        offset: u64,
        payload: &'a [u8],
    },
    /// Bytes that are no chunk, with a good chunk after them.
    Damage {
        offset: u64,
        bytes: u64,
    },
    /// No whole chunk follows `offset`. `torn` if anything else does.
    End {
        offset: u64,
        torn: bool,
    },
}

/// Reads the chunks of a capture in order, in constant memory.
pub(crate) struct Chunks {
    file: File,
    buffer: Vec<u8>,
    /// The next byte to look at, in the buffer and in the file.
    cursor: usize,
    offset: u64,
    /// Once the end was seen it stays there, or a growing file's last chunk would look damaged.
    ended: bool,
}

impl Chunks {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let mut chunks = Self {
            file: File::open(path).map_err(Error::io(path))?,
            buffer: Vec::new(),
            cursor: 0,
            offset: 0,
            ended: false,
        };
        let header = chunks.peek(FILE_HEADER_BYTES).map_err(Error::io(path))?;
        let magic = &header[..header.len().min(FILE_MAGIC.len())];
        // An empty file has only its name to go by.
        let named = path.extension().is_some_and(|ending| ending == EXTENSION);
        if !FILE_MAGIC.starts_with(magic) || (magic.is_empty() && !named) {
            return Err(Error::NotACapture { path: path.into() });
        }
        match u32_at(header, FILE_MAGIC.len()) {
            Some(FORMAT_VERSION) => chunks.skip(FILE_HEADER_BYTES),
            Some(version) => {
                let path = path.into();
                return Err(Error::Version { path, version });
            }
            None => {}
        }
        Ok(chunks)
    }

    pub(crate) fn offset(&self) -> u64 {
        self.offset
    }

    /// Also finds what has been written since the end was seen.
    pub(crate) fn continue_at(&mut self, offset: u64) {
        self.buffer = Vec::new();
        (self.cursor, self.offset, self.ended) = (0, offset, false);
    }

    pub(crate) fn header_at(&self, offset: u64) -> Option<[u8; CHUNK_HEADER_BYTES]> {
        let mut header = [0; CHUNK_HEADER_BYTES];
        self.file.read_exact_at(&mut header, offset).ok()?;
        Some(header)
    }

    pub(crate) fn identity(&self) -> Option<(u64, u64)> {
        let file = self.file.metadata().ok()?;
        Some((file.dev(), file.ino()))
    }

    /// False once another file has taken `path`, or none has it.
    pub(crate) fn is_at(&self, path: &Path) -> bool {
        let there = path.metadata().ok();
        self.identity() == there.map(|file| (file.dev(), file.ino()))
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.file.metadata().map_or(0, |file| file.len())
    }

    pub(crate) fn next(&mut self) -> io::Result<Piece<'_>> {
        let offset = self.offset;
        loop {
            let header = self.peek(CHUNK_HEADER_BYTES)?;
            if header.is_empty() {
                let torn = self.offset > offset;
                return Ok(Piece::End { offset, torn });
            }
            if let Some(size) = claimed_size(header)
                && payload(self.peek(size)?).is_some()
            {
                if self.offset > offset {
                    let bytes = self.offset - offset;
                    return Ok(Piece::Damage { offset, bytes });
                }
                let payload = self.cursor + CHUNK_HEADER_BYTES..self.cursor + size;
                self.skip(size);
                let payload = &self.buffer[payload];
                return Ok(Piece::Chunk { offset, payload });
            }
            self.skip(1);
        }
    }

    /// The next `bytes` bytes, or as many as the file has.
    fn peek(&mut self, bytes: usize) -> io::Result<&[u8]> {
        if self.buffer.len() - self.cursor < bytes && !self.ended {
            self.buffer.drain(..self.cursor);
            self.cursor = 0;
            let wanted = bytes.max(1 << 16);
            let unread = self.offset + self.buffer.len() as u64;
            self.file.seek(SeekFrom::Start(unread))?;
            let mut more = (&self.file).take(wanted as u64);
            self.ended = more.read_to_end(&mut self.buffer)? < wanted;
        }
        let rest = &self.buffer[self.cursor..];
        Ok(&rest[..bytes.min(rest.len())])
    }

    fn skip(&mut self, bytes: usize) {
        self.cursor += bytes;
        self.offset += bytes as u64;
    }
}
