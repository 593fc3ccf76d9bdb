//! Clang's offload bundles, plain and compressed. A program has one for each source file, with
//! zeros between them.

use std::io::{self, BufRead, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;

use super::{ELF_MAGIC, MOST_BYTES, damaged};

const PLAIN: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";
const LONGEST_TARGET: u64 = 4096;

pub(super) type Visit<'a> = &'a mut dyn FnMut(&[u8]) -> io::Result<()>;

pub(super) fn starts(head: &[u8]) -> bool {
    head.starts_with(PLAIN) || head.starts_with(COMPRESSED)
}

pub(super) fn for_each_object(
    file: &mut (impl BufRead + Seek),
    Range { mut start, end }: Range<u64>,
    visit: Visit,
) -> io::Result<()> {
    while start < end {
        file.seek(SeekFrom::Start(start))?;
        let mut rest = file.by_ref().take(end - start).bytes();
        let Some(zeros) = rest.position(|byte| !matches!(byte, Ok(0))) else {
            break;
        };
        start += zeros as u64;
        let head = bytes_at(file, start..end.min(start + PLAIN.len() as u64))?;
        start = if head.starts_with(PLAIN) {
            plain(file, start, visit)?
        } else if head.starts_with(COMPRESSED) {
            compressed(file, start..end, visit)?
        } else {
            return Err(damaged(format!("no offload bundle starts at byte {start}")));
        };
    }
    Ok(())
}

pub(super) fn bytes_at(file: &mut (impl Read + Seek), range: Range<u64>) -> io::Result<Vec<u8>> {
    let size = range.end - range.start;
    if size > MOST_BYTES {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(range.start))?;
    if file.take(size).read_to_end(&mut bytes)? as u64 != size {
        return Err(damaged(format!("it ends before byte {}", range.end)));
    }
    Ok(bytes)
}

fn too_large() -> io::Error {
    io::Error::other(format!(
        "has a code object or bundle of over {} GiB",
        MOST_BYTES >> 30
    ))
}

/// A little-endian number of `bytes`.
fn number(file: &mut impl Read, bytes: usize) -> io::Result<u64> {
    let mut number = [0; 8];
    let read = file.read_exact(&mut number[..bytes]);
    read.map_err(|_| damaged("it ends in the header of a bundle"))?;
    Ok(u64::from_le_bytes(number))
}

/// Returns where the bundle ends.
fn plain(file: &mut (impl Read + Seek), start: u64, visit: Visit) -> io::Result<u64> {
    file.seek(SeekFrom::Start(start + PLAIN.len() as u64))?;
    let entries = number(file, 8)?;
    let mut next = file.stream_position()?;
    let mut end = next;
    for _ in 0..entries {
        file.seek(SeekFrom::Start(next))?;
        let (offset, size, length) = (number(file, 8)?, number(file, 8)?, number(file, 8)?);
        if length == 0 || length > LONGEST_TARGET {
            return Err(damaged(format!(
                "the bundle's entry at byte {next} names no target"
            )));
        }
        let target = bytes_at(file, next + 24..next + 24 + length)?;
        next += 24 + length;
        let first = start.saturating_add(offset);
        let content = first..first.saturating_add(size);
        end = end.max(next).max(content.end);
        if memchr::memmem::find(&target, b"amdgcn").is_some() {
            let object = bytes_at(file, content)?;
            // Others are bitcode, which is compiled only when the program is linked or run.
            if object.starts_with(ELF_MAGIC) {
                visit(&object)?;
            }
        }
    }
    Ok(end)
}

/// Returns where the bundle ends.
fn compressed(file: &mut (impl BufRead + Seek), rest: Range<u64>, visit: Visit) -> io::Result<u64> {
    const HASH_BYTES: usize = 8;
    file.seek(SeekFrom::Start(rest.start + COMPRESSED.len() as u64))?;
    let (version, method) = (number(file, 2)?, number(file, 2)?);
    let (own_size, size) = match version {
        1 => (None, number(file, 4)?),
        2 => (Some(number(file, 4)?), number(file, 4)?),
        3 => (Some(number(file, 8)?), number(file, 8)?),
        _ => {
            return Err(io::Error::other(format!(
                "has a bundle of the unknown version {version}"
            )));
        }
    };
    number(file, HASH_BYTES)?;
    if size > MOST_BYTES {
        return Err(too_large());
    }
    let unpacker: Box<dyn Read> = match method {
        0 => Box::new(flate2::bufread::ZlibDecoder::new(&mut *file)),
        _ => {
            let mut decoder = zstd::Decoder::with_buffer(&mut *file)?.single_frame();
            // Clang matches across the whole bundle, in which each architecture repeats the last.
            decoder.window_log_max(MOST_BYTES.ilog2())?;
            Box::new(decoder)
        }
    };
    let mut bundle = Vec::new();
    // Asking for one byte more makes the unpacker pass the end of its stream.
    unpacker
        .take(size + 1)
        .read_to_end(&mut bundle)
        .map_err(damaged)?;
    if !bundle.starts_with(PLAIN) {
        return Err(damaged(format!(
            "the compressed data at byte {} is no bundle",
            rest.start
        )));
    }
    plain(&mut Cursor::new(bundle), 0, visit)?;
    let read_until = file.stream_position()?;
    Ok(read_until.max(rest.start.saturating_add(own_size.unwrap_or(0))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bundle(object: &[u8]) -> Vec<u8> {
        let target = b"hipv4-amdgcn-amd-amdhsa--gfx942";
        let offset = PLAIN.len() + 4 * 8 + target.len();
        let numbers = [1, offset, object.len(), target.len()].map(|n| (n as u64).to_le_bytes());
        [PLAIN, &numbers.concat(), target, object].concat()
    }

    fn packed(version: u8, method: u8, bundle: &[u8]) -> Vec<u8> {
        let mut data = Vec::new();
        if method == 0 {
            let mut encoder = flate2::read::ZlibEncoder::new(bundle, Default::default());
            encoder.read_to_end(&mut data).unwrap();
        } else {
            data = zstd::encode_all(bundle, 0).unwrap();
        }
        let width = if version == 3 { 8 } else { 4 };
        let field = |size: usize| (size as u64).to_le_bytes()[..width].to_vec();
        let mut sizes = field(bundle.len());
        if version > 1 {
            sizes.splice(..0, field(16 + 2 * width + data.len()));
        }
        [COMPRESSED, &[version, 0, method, 0], &sizes, &[7; 8], &data].concat()
    }

    fn objects(file: &[u8]) -> io::Result<Vec<Vec<u8>>> {
        let mut all = Vec::new();
        for_each_object(
            &mut Cursor::new(file),
            0..file.len() as u64,
            &mut |object| {
                all.push(object.to_vec());
                Ok(())
            },
        )?;
        Ok(all)
    }

    #[test]
    fn every_kind_of_bundle_gives_its_object_and_is_refused_if_cut() {
        let [first, second] = [b"first", b"other"].map(|text| [ELF_MAGIC, text].concat());
        let plain = bundle(&first);
        let kinds = [(1, 0), (2, 0), (2, 1), (3, 1)];
        let packed = kinds.map(|(version, method)| packed(version, method, &plain));
        for one in packed.iter().chain([&plain]) {
            let file = [one.clone(), vec![0; 9], bundle(&second)].concat();
            assert_eq!(objects(&file).unwrap(), [first.clone(), second.clone()]);
            for length in 1..one.len() {
                assert!(objects(&one[..length]).is_err(), "{length}");
            }
        }
    }
}
