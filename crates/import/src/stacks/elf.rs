//! Functions, lines and inlined frames, from a module's symbols and its DWARF.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use addr2line::Context;
use addr2line::gimli::{DwarfSections, EndianSlice, LittleEndian};
use hsaprof_capture::names::function_name;
use hsaprof_capture::stacks::{Location, Module};
use object::read::elf::ElfFile64;
use object::{
    CompressionFormat, Endianness, Object, ObjectSection, ObjectSymbol, ReadCache, SymbolKind,
};

use super::fortran;

/// Templates make names of many kilobytes.
const LONGEST_NAME: usize = 400;
const DEBUG_ROOT: &str = "/usr/lib/debug";

type Elf<'a> = ElfFile64<'a, Endianness, &'a ReadCache<File>>;

/// For each address its function, and then those inlined there. Also what is wrong with the module.
/// Only the user's own modules are expected to have symbols and lines.
pub(super) fn locate(
    module: &Module,
    addresses: &[u64],
    is_users: bool,
) -> (Vec<Vec<Location>>, Option<&'static str>) {
    let path = Path::new(OsStr::from_bytes(&module.path));
    let Some(file) = open(path) else {
        return (
            Vec::new(),
            Some("cannot be read here, so its frames have no names"),
        );
    };
    let Some(elf) = Elf::parse(&file)
        .ok()
        .filter(|elf| is_same(module, path, elf))
    else {
        return (
            Vec::new(),
            Some("has changed since the run, so its frames have no names"),
        );
    };
    let debug_file = debug_paths(path, &elf)
        .iter()
        .filter_map(|path| open(path))
        .find(|file| {
            Elf::parse(file)
                .is_ok_and(|debug| debug.build_id() == elf.build_id() && has_dwarf(&debug))
        });
    let debug = debug_file.as_ref().and_then(|file| Elf::parse(file).ok());
    let fullest = debug.as_ref().unwrap_or(&elf);

    let mut all =
        inlined_frames(fullest, addresses).unwrap_or_else(|| vec![Vec::new(); addresses.len()]);
    // DWARF that has only lines gives a function no namespace.
    for (locations, symbol) in all.iter_mut().zip(symbols(fullest, addresses)) {
        let Some(symbol) = symbol else { continue };
        if locations.is_empty() {
            locations.push(Location::default());
        }
        locations[0].function = title(symbol, &locations[0].file);
    }
    let fault = if !is_users || has_dwarf(fullest) {
        None
    } else if fullest.symbol_table().is_none() {
        Some("has no symbols; build it with -g, and do not strip it")
    } else {
        Some("has no line numbers; build it with -g")
    };
    (all, fault)
}

/// A capture may name any path, and a pipe or a device would never end.
fn open(path: &Path) -> Option<ReadCache<File>> {
    Some(ReadCache::new(
        path.is_file().then(|| File::open(path))?.ok()?,
    ))
}

fn is_same(module: &Module, path: &Path, elf: &Elf) -> bool {
    match elf.build_id().ok().flatten() {
        Some(id) => id == module.build_id,
        None => path
            .metadata()
            .is_ok_and(|file| (file.size(), file.mtime()) == (module.file_size, module.modified)),
    }
}

fn has_dwarf(elf: &Elf) -> bool {
    elf.section_by_name(".debug_info")
        .is_some_and(|section| section.file_range().is_some())
}

/// Where debuggers look for a module's separate debugging information.
fn debug_paths(path: &Path, elf: &Elf) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    if has_dwarf(elf) {
        return paths;
    }
    if let Ok(Some([first, rest @ ..])) = elf.build_id() {
        let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
        paths.push(format!("{DEBUG_ROOT}/.build-id/{first:02x}/{rest}.debug").into());
    }
    if let (Ok(Some((name, _))), Some(directory)) = (elf.gnu_debuglink(), path.parent()) {
        let name = OsStr::from_bytes(name);
        let mirrored = Path::new(DEBUG_ROOT).join(directory.strip_prefix("/").unwrap_or(directory));
        paths.extend([
            directory.join(name),
            directory.join(".debug").join(name),
            mirrored.join(name),
        ]);
    }
    paths
}

/// That of the function around each address.
fn symbols<'a>(elf: &Elf<'a>, addresses: &[u64]) -> Vec<Option<&'a [u8]>> {
    let mut order: Vec<_> = addresses.iter().copied().zip(0..).collect();
    order.sort_unstable();
    let mut names = vec![None; addresses.len()];
    for symbol in elf
        .dynamic_symbols()
        .chain(elf.symbols())
        .filter(|symbol| symbol.kind() == SymbolKind::Text)
    {
        let first = order.partition_point(|&(address, _)| address < symbol.address());
        let within = order[first..]
            .iter()
            .take_while(|&&(address, _)| address - symbol.address() < symbol.size());
        for &(_, index) in within {
            names[index] = names[index].or(symbol.name_bytes().ok());
        }
    }
    names
}

/// The compiler's parts and copies of a function, such as `main._omp_fn.0`, count as the function.
fn title(symbol: &[u8], source: &str) -> String {
    let stem = symbol
        .split(|&byte| byte == b'.')
        .next()
        .filter(|stem| !stem.is_empty());
    let name = fortran::procedure_name(&String::from_utf8_lossy(symbol), source)
        .unwrap_or_else(|| function_name(stem.unwrap_or(symbol)));
    match name.char_indices().nth(LONGEST_NAME) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name,
    }
}

fn inlined_frames(elf: &Elf, addresses: &[u64]) -> Option<Vec<Vec<Location>>> {
    if !has_dwarf(elf) {
        return None;
    }
    let sections = DwarfSections::load(|id| section(elf, id.name()).ok_or(())).ok()?;
    let context =
        Context::from_dwarf(sections.borrow(|bytes| EndianSlice::new(bytes, LittleEndian))).ok()?;
    let at = |&address: &u64| {
        let mut locations = Vec::new();
        let Ok(mut frames) = context.find_frames(address).skip_all_loads() else {
            return locations;
        };
        while let Ok(Some(frame)) = frames.next() {
            let place = frame.location.as_ref();
            let file = place.and_then(|place| place.file).unwrap_or_default();
            locations.push(Location {
                function: frame
                    .function
                    .map_or("?".into(), |function| title(function.name.slice(), file)),
                file: file.into(),
                line: place.and_then(|place| place.line).unwrap_or(0),
            });
        }
        locations.reverse();
        locations
    };
    Some(addresses.iter().map(at).collect())
}

/// Empty if the module lacks it. The lists of variables' places are large, and not needed.
fn section<'a>(elf: &Elf<'a>, name: &str) -> Option<Cow<'a, [u8]>> {
    let Some(section) = elf
        .section_by_name(name)
        .filter(|_| !name.starts_with(".debug_loc"))
    else {
        return Some(Cow::default());
    };
    let stored = section.compressed_data().ok()?;
    let unpacker: Box<dyn Read> = match stored.format {
        CompressionFormat::None => return Some(stored.data.into()),
        CompressionFormat::Zlib => Box::new(flate2::read::ZlibDecoder::new(stored.data)),
        CompressionFormat::Zstandard => Box::new(zstd::Decoder::new(stored.data).ok()?),
        _ => return None,
    };
    let mut bytes = Vec::new();
    unpacker
        .take(stored.uncompressed_size)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(bytes.into())
}
