//! Printing. A reader that has gone away, as `head` does, is no error.

use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;

use anyhow::{Context, Result};

pub const SIMULATED: &str = "these times are simulated: they come from a model, not from hardware";

/// A message on stderr, in one write, since other ranks may share it.
pub fn say(message: &str) {
    let _ = io::stderr().write_all(format!("hsaprof: {message}\n").as_bytes());
}

/// A result, on stdout.
pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout();
    match stdout
        .write_all(text.as_ref())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout"),
    }
}

/// `None` unless `stream` is a terminal.
pub fn width(stream: impl AsFd) -> Option<usize> {
    let columns = rustix::termios::tcgetwinsize(stream).ok()?.ws_col;
    (columns > 0).then_some(columns.into())
}
