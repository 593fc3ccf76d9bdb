//! What `hsaprof run --explain` keeps of the code objects of a process: a small file beside its
//! capture, about only the kernels that ran.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use hsaprof_capture::{self as capture, files};
use hsaprof_model::{Context, Error, InFile, KernelCode, Place, Result};

use super::{bundle, kernels};

fn path_beside(capture: &Path) -> PathBuf {
    capture.with_extension("code")
}

/// Writes that file for a capture. `copies` is where the library has put the code objects that
/// were only in memory. Returns a warning for each code object that cannot be read.
pub fn keep(path: &Path, copies: &Path) -> Result<Vec<String>> {
    let catalog = capture::read(path, |_, _| {})
        .map_err(|error| Error::Request(error.to_string()))?
        .catalog;
    let mut symbols = BTreeMap::<_, BTreeSet<&[u8]>>::new();
    for kernel in catalog.kernels.values() {
        symbols
            .entry(kernel.code_object_id)
            .or_default()
            .insert(&kernel.symbol);
    }
    let (mut all, mut warnings) = (Vec::new(), Vec::new());
    for (id, object) in &catalog.code_objects {
        let Some(symbols) = symbols.get(id) else {
            continue;
        };
        let bytes = match object.uri.strip_prefix("file://") {
            Some(place) => part_of_file(place),
            None => fs::read(copies.join(files::code_copy_name(catalog.process.capture_id, *id))),
        };
        match bytes.and_then(|bytes| {
            kernels::read(&bytes, &|_, symbol| symbols.contains(symbol.as_bytes()))
        }) {
            Ok(kernels) => all.extend(
                kernels
                    .into_iter()
                    .filter(|kernel| !all.contains(kernel))
                    .collect::<Vec<_>>(),
            ),
            Err(cause) => warnings.push(format!(
                "no advice from the code object {}: {cause}",
                object.uri
            )),
        }
    }
    if !all.is_empty() {
        let target = path_beside(path);
        let text = serde_json::to_vec(&all).map_err(io::Error::from);
        text.and_then(|text| fs::write(&target, text))
            .in_file(&target)?;
    }
    Ok(warnings)
}

/// `place` is the rest of a URI of ROCr's: `/a%20b#offset=4096&size=512`, or only the path.
fn part_of_file(place: &str) -> io::Result<Vec<u8>> {
    let (path, range) = place.split_once('#').unwrap_or((place, ""));
    let number = |key| {
        let text = range.split('&').find_map(|pair| pair.strip_prefix(key))?;
        match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => text.parse().ok(),
        }
    };
    let mut file = File::open(without_escapes(path))?;
    let start = number("offset=").unwrap_or(0);
    let end = match number("size=") {
        Some(size) => start.saturating_add(size),
        None => file.metadata()?.len().max(start),
    };
    bundle::bytes_at(&mut file, start..end)
}

fn without_escapes(path: &str) -> OsString {
    let mut parts = path.split('%');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        match part
            .get(..2)
            .and_then(|digits| u8::from_str_radix(digits, 16).ok())
        {
            Some(byte) => bytes.extend([&[byte], &part.as_bytes()[2..]].concat()),
            None => bytes.extend([b"%", part.as_bytes()].concat()),
        }
    }
    OsString::from_vec(bytes)
}

/// The capture is of use without it, so a fault in it only gives a warning.
pub(crate) fn kept_beside(capture: &Path, context: &Context) -> Vec<KernelCode> {
    let path = path_beside(capture);
    if !path.is_file() {
        return Vec::new();
    }
    let kernels = fs::read(&path).and_then(|text| Ok(serde_json::from_slice(&text)?));
    let warn = |cause| {
        context.warn(
            &path,
            Place::Whole,
            format!("gives no advice from the code: {cause}"),
        );
        Vec::new()
    };
    kernels.unwrap_or_else(warn)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_uri_names_part_of_a_file() {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join("a #é"), "0123456789").unwrap();
        let place = format!("{}/a%20%23%C3%A9", directory.path().display());
        let part = |range| part_of_file(&format!("{place}{range}")).ok();
        assert_eq!(part("#offset=0x2&size=3").unwrap(), b"234");
        assert_eq!(part("").unwrap().len(), 10);
        assert_eq!(part("#offset=8&size=3"), None);
    }
}
