//! Reads what AMD GPU code objects say of their kernels. A code object is a file of its own, or
//! lies in an offload bundle, which HIP puts into programs, libraries and object files.

mod bundle;
mod instructions;
mod kept;
mod kernels;

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use hsaprof_model::{Error, KernelCode, Result};
pub use kept::keep;
pub(crate) use kept::kept_beside;
use object::{Object, ObjectSection, ReadCache};

const ELF_MAGIC: &[u8] = b"\x7fELF";
const AMDGPU_MACHINE: [u8; 2] = [224, 0];
/// Of one code object, or of one compressed bundle once it is unpacked.
const MOST_BYTES: u64 = 2 << 30;

/// Says, given its architecture and its symbol, whether a kernel is wanted.
pub type Wanted<'a> = &'a dyn Fn(&str, &str) -> bool;

/// Empty for what is not a regular file. A pipe would lose what is read from it.
fn head(path: &Path) -> Vec<u8> {
    let mut head = Vec::new();
    if path.is_file() {
        let _ = File::open(path).and_then(|file| file.take(32).read_to_end(&mut head));
    }
    head
}

/// Whether it is a file for [`read`], and so no trace.
pub fn is_code(path: &Path) -> bool {
    let head = head(path);
    head.starts_with(ELF_MAGIC) || bundle::starts(&head)
}

/// The wanted kernels of a code object, a bundle, or a host's file with bundles in it.
pub fn read(path: &Path, wanted: Wanted) -> Result<Vec<KernelCode>> {
    let (mut kernels, mut objects) = (Vec::new(), 0);
    let mut add = |object: &[u8]| {
        objects += 1;
        kernels.extend(kernels::read(object, wanted)?);
        Ok(())
    };
    for_each_object(path, &mut add).map_err(|cause| Error::file(path, cause))?;
    if objects == 0 {
        let cause = "has no code for an AMD GPU. If its kernels are in a library, name that";
        return Err(Error::file(path, cause));
    }
    Ok(kernels)
}

fn for_each_object(path: &Path, visit: bundle::Visit) -> io::Result<()> {
    let (head, file) = (head(path), File::open(path)?);
    let whole = 0..file.metadata()?.len();
    if bundle::starts(&head) {
        return bundle::for_each_object(&mut BufReader::new(file), whole, visit);
    } else if head.get(18..20) == Some(&AMDGPU_MACHINE) {
        return visit(&bundle::bytes_at(&mut BufReader::new(file), whole)?);
    }
    let cache = ReadCache::new(&file);
    let host = object::File::parse(&cache).map_err(damaged)?;
    let section = host.section_by_name(".hip_fatbin");
    match section.and_then(|section| section.file_range()) {
        Some((start, size)) => {
            let section = start..start.saturating_add(size);
            bundle::for_each_object(&mut BufReader::new(&file), section, visit)
        }
        None => Ok(()),
    }
}

fn damaged(cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("is damaged or cut off: {cause}"))
}
