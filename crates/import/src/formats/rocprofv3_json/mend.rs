//! Makes JSON of what rocprofv3 leaves behind, as it streams by: closes a document that was cut off
//! after its last whole record, and quotes `NaN` and `Infinity`. Also enforces the limits.

use std::io::{self, BufRead, Read};

use crate::limits::{LINE_BYTES, NESTING};

/// Records are the items of lists at this depth: document, processes, process, kinds, list.
const LIST_DEPTH: usize = 5;

pub(super) struct Mended<R> {
    input: R,
    /// `text[given..whole]` can be given out. The rest may belong to a record that is cut off.
    text: Vec<u8>,
    given: usize,
    whole: usize,
    /// What would close the open arrays and objects, and how many of them were open at `whole`.
    closers: Vec<u8>,
    open_at_whole: usize,
    state: State,
    bytes_read: u64,
    is_cut: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Structure,
    String,
    Escape,
    /// In `NaN` or `Infinity`.
    Word,
}

impl<R: BufRead> Mended<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            text: Vec::new(),
            given: 0,
            whole: 0,
            closers: Vec::new(),
            open_at_whole: 0,
            state: State::Structure,
            bytes_read: 0,
            is_cut: false,
        }
    }

    /// Once all is read: the length of the input, if it ended too soon.
    pub fn cut_at(&self) -> Option<u64> {
        self.is_cut.then_some(self.bytes_read)
    }

    /// Returns false at the end.
    fn advance(&mut self) -> io::Result<bool> {
        self.text.drain(..self.whole);
        (self.given, self.whole) = (0, 0);
        let block = self.input.fill_buf()?.to_vec();
        self.input.consume(block.len());
        if block.is_empty() {
            if !self.closers.is_empty() {
                self.is_cut = true;
                self.text = self
                    .closers
                    .drain(..)
                    .take(self.open_at_whole)
                    .rev()
                    .collect();
            }
            self.whole = self.text.len();
            return Ok(self.whole > 0);
        }
        for byte in block {
            self.bytes_read += 1;
            self.take(byte)?;
        }
        if self.text.len() - self.whole > LINE_BYTES {
            return Err(self.refuse(format!("a record is longer than {} MiB", LINE_BYTES >> 20)));
        }
        Ok(true)
    }

    #[inline]
    fn take(&mut self, byte: u8) -> io::Result<()> {
        if self.state == State::Word && !byte.is_ascii_alphabetic() {
            self.text.push(b'"');
            self.state = State::Structure;
        }
        match (self.state, byte) {
            (State::Structure, b'"') | (State::Escape, _) => self.state = State::String,
            (State::String, b'"') => self.state = State::Structure,
            (State::String, b'\\') => self.state = State::Escape,
            (State::Structure, b'{' | b'[') if self.closers.len() == NESTING => {
                return Err(self.refuse(format!("nested more than {NESTING} deep")));
            }
            (State::Structure, b'{') => self.closers.push(b'}'),
            (State::Structure, b',') => self.mark_whole(),
            (State::Structure, b'[' | b']' | b'}') => {
                match byte {
                    b'[' => self.closers.push(b']'),
                    _ => drop(self.closers.pop()),
                }
                self.text.push(byte);
                self.mark_whole();
                return Ok(());
            }
            (State::Structure, b'N' | b'I') => {
                let sign = self.text.pop_if(|last| *last == b'-');
                self.text.extend([b'"'].into_iter().chain(sign));
                self.state = State::Word;
            }
            _ => {}
        }
        self.text.push(byte);
        Ok(())
    }

    fn mark_whole(&mut self) {
        // The objects in a process's own lists, such as its agents, are not cut in two either.
        let is_in_item = self.closers.get(LIST_DEPTH - 2..) == Some(b"]}");
        if self.closers.len() <= LIST_DEPTH && !is_in_item {
            (self.whole, self.open_at_whole) = (self.text.len(), self.closers.len());
        }
    }

    fn refuse(&self, cause: String) -> io::Error {
        io::Error::other(format!("byte {}: {cause}", self.bytes_read))
    }
}

impl<R: BufRead> Read for Mended<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.given == self.whole && self.advance()? {}
        let count = (&self.text[self.given..self.whole]).read(buffer)?;
        self.given += count;
        Ok(count)
    }
}
