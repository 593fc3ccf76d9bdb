//! Gives every pass of a run the same standard input.
//!
//! A file is rewound. A pipe or a socket cannot be, so the program gets a pipe of ours, and what it
//! reads is kept for the next pass. Only what the program has read is taken from the real input:
//! that may never end, and the rest belongs to whoever reads next, such as a `while read` loop.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::path::Path;
use std::process::Command;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{SeekFrom, seek};
use rustix::io::{ioctl_fionread, retry_on_intr};
use rustix::net::{RecvFlags, recv};
use rustix::pipe::{SpliceFlags, fcntl_setpipe_size, tee};

use crate::os;

/// The program's pipe holds one chunk, so that it is writable only when it is empty.
const CHUNK_BYTES: usize = 4096;

pub enum RepeatedInput {
    /// A terminal, or the input of a single pass.
    Untouched,
    /// With the offset at which the first pass started.
    File(u64),
    Stream(Recording),
}

pub struct Recording {
    source: File,
    is_socket: bool,
    /// What has been taken from `source`.
    copy: File,
    has_ended: bool,
    /// Why `copy` lacks something.
    failure: Option<io::Error>,
}

impl RepeatedInput {
    /// The copy of a stream is a file without a name in `directory`.
    pub fn of_stdin(directory: &Path) -> io::Result<Self> {
        let source = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let kind = source.metadata()?.file_type();
        if !kind.is_fifo() && !kind.is_socket() {
            return Ok(seek(&source, SeekFrom::Current(0)).map_or(Self::Untouched, Self::File));
        }
        Ok(Self::Stream(Recording {
            source,
            is_socket: kind.is_socket(),
            copy: tempfile::tempfile_in(directory)?,
            has_ended: false,
            failure: None,
        }))
    }

    /// Has `run` run one pass with the input from its start. It fails if that input is not whole.
    pub fn supply<T>(
        &mut self,
        mut command: Command,
        run: impl FnOnce(Command) -> T,
    ) -> io::Result<T> {
        let recording = match self {
            Self::Untouched => return Ok(run(command)),
            Self::File(offset) => {
                seek(io::stdin(), SeekFrom::Start(*offset))?;
                return Ok(run(command));
            }
            Self::Stream(recording) => recording,
        };
        if let Some(error) = recording.failure.take() {
            return Err(error);
        }
        let (reader, writer) = io::pipe()?;
        fcntl_setpipe_size(&writer, CHUNK_BYTES)?;
        command.stdin(reader.try_clone()?);
        // The end of the pass closes this pipe. The program's own stays open in its children.
        let (pass_end, pass) = io::pipe()?;
        Ok(std::thread::scope(|scope| {
            os::with_signals_blocked(|| {
                scope.spawn(|| {
                    if let Err(error) = recording.feed(writer, &reader, &pass_end) {
                        recording.failure = Some(error);
                    }
                })
            });
            let result = run(command);
            drop(pass);
            result
        }))
    }
}

impl Recording {
    /// Returns when the input or the pass ends.
    fn feed(
        &mut self,
        mut writer: PipeWriter,
        reader: &PipeReader,
        pass_end: &PipeReader,
    ) -> io::Result<()> {
        let mut chunk = [0; CHUNK_BYTES];
        let mut offset = 0;
        while let length @ 1.. = self.copy.read_at(&mut chunk, offset)? {
            writer.write_all(&chunk[..length])?;
            if !wait_for(&writer, PollFlags::OUT, pass_end)? {
                return Ok(());
            }
            offset += length as u64;
        }
        let mut scratch = io::pipe()?;
        while !self.has_ended && wait_for(&self.source, PollFlags::IN, pass_end)? {
            let length = self.peek(&mut chunk, &mut scratch)?;
            self.has_ended = length == 0;
            writer.write_all(&chunk[..length])?;
            wait_for(&writer, PollFlags::OUT, pass_end)?;
            let taken = &mut chunk[..length.saturating_sub(ioctl_fionread(reader)? as usize)];
            self.source.read_exact(taken)?;
            // On a full disk this pass still gets all its input.
            if self.failure.is_none() {
                self.failure = self.copy.write_all(taken).err();
            }
        }
        Ok(())
    }

    /// Reads the next bytes of the source, and leaves them there.
    fn peek(&self, chunk: &mut [u8], scratch: &mut (PipeReader, PipeWriter)) -> io::Result<usize> {
        if self.is_socket {
            return Ok(recv(&self.source, chunk, RecvFlags::PEEK)?.0);
        }
        let length = tee(&self.source, &scratch.1, chunk.len(), SpliceFlags::empty())?;
        scratch.0.read_exact(&mut chunk[..length])?;
        Ok(length)
    }
}

/// False if the pass has ended.
fn wait_for(file: &impl AsFd, event: PollFlags, pass_end: &PipeReader) -> io::Result<bool> {
    let mut files = [
        PollFd::new(file, event),
        PollFd::new(pass_end, PollFlags::IN),
    ];
    retry_on_intr(|| poll(&mut files, None))?;
    Ok(files[1].revents().is_empty())
}
