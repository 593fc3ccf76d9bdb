//! The kernels of one code object: its metadata note, its instructions and its line tables.

use std::io;

use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};
use hsaprof_model::{Instructions, KernelCode, Sites, kernel_display_name};
use object::read::elf::{ElfFile64, FileHeader, SectionHeader};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::instructions::{Family, Kind, decode};
use super::{Wanted, damaged};

const METADATA_NOTE: u32 = 32;
const MOST_LINES: usize = 5;
/// Of each kind of instruction, only so many are looked up in the line tables.
const MOST_LOOK_UPS: u32 = 200;
/// A compare-and-swap loop is no longer than this, in words. A longer loop does other work.
const LONGEST_SWAP_LOOP: usize = 96;
/// Where the compiler's and ROCm's own sources lie.
const SYSTEM_DIRECTORIES: [&str; 5] = [
    "/include/hip/",
    "/lib/clang/",
    "/include/c++/",
    "/device-libs/",
    "/opt/rocm",
];

type Elf<'a> = ElfFile64<'a, object::LittleEndian>;
type LineTables<'a> = addr2line::Context<EndianSlice<'a, LittleEndian>>;

#[derive(Deserialize)]
struct Metadata {
    /// From version 4 on.
    #[serde(rename = "amdhsa.target", default)]
    target: String,
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<KernelMetadata>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct KernelMetadata {
    #[serde(rename = ".symbol")]
    symbol: String,
    #[serde(rename = ".vgpr_count")]
    vgprs: u32,
    #[serde(rename = ".sgpr_count")]
    sgprs: u32,
    #[serde(rename = ".vgpr_spill_count")]
    vgpr_spills: u32,
    #[serde(rename = ".group_segment_fixed_size")]
    lds_size: u32,
    #[serde(rename = ".private_segment_fixed_size")]
    scratch_size: u32,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_workgroup_size: u32,
    #[serde(rename = ".wavefront_size")]
    wave_size: u32,
}

pub(super) fn read(bytes: &[u8], wanted: Wanted) -> io::Result<Vec<KernelCode>> {
    let elf = Elf::parse(bytes).map_err(damaged)?;
    let mut all = metadata(&elf)?;
    let architecture = all
        .first()
        .map_or("", |note| architecture(&elf, &note.target))
        .to_owned();
    let mut kernels: Vec<_> = all
        .iter_mut()
        .flat_map(|note| note.kernels.drain(..))
        .collect();
    kernels.retain(|kernel| wanted(&architecture, &kernel.symbol));
    if kernels.is_empty() {
        return Ok(Vec::new());
    }
    let functions = elf.symbols().chain(elf.dynamic_symbols());
    let functions: FxHashMap<_, _> = functions
        .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0)
        .filter_map(|symbol| Some((symbol.name().ok()?, symbol)))
        .collect();
    let lines = line_tables(&elf);
    let describe = |kernel: KernelMetadata| {
        let scan = || {
            let function = functions.get(kernel.symbol.strip_suffix(".kd")?)?;
            let section = elf.section_by_index(function.section_index()?).ok()?;
            let code = section
                .data_range(function.address(), function.size())
                .ok()??;
            let line_at =
                |word: usize| line_of(lines.as_ref()?, function.address() + 4 * word as u64);
            Some(survey(
                code,
                Family::of(&architecture)?,
                kernel.scratch_size > 0,
                line_at,
            ))
        };
        KernelCode {
            name: kernel_display_name(&kernel.symbol),
            architecture: architecture.clone(),
            vgprs: kernel.vgprs,
            sgprs: kernel.sgprs,
            vgpr_spills: kernel.vgpr_spills,
            lds_size: kernel.lds_size,
            scratch_size: kernel.scratch_size,
            max_workgroup_size: kernel.max_workgroup_size,
            wave_size: kernel.wave_size,
            instructions: scan(),
        }
    };
    Ok(kernels.into_iter().map(describe).collect())
}

/// A code object that was linked from several has a note for each.
fn metadata(elf: &Elf) -> io::Result<Vec<Metadata>> {
    let (endian, mut all) = (elf.endian(), Vec::new());
    for section in elf.elf_section_table().iter() {
        let Some(mut notes) = section.notes(endian, elf.data()).map_err(damaged)? else {
            continue;
        };
        while let Some(note) = notes.next().map_err(damaged)? {
            if note.name() == b"AMDGPU" && note.n_type(endian) == METADATA_NOTE {
                all.push(rmp_serde::from_slice(note.desc()).map_err(damaged)?);
            }
        }
    }
    if all.is_empty() {
        return Err(io::Error::other(
            "has a code object without metadata of version 3 or later",
        ));
    }
    Ok(all)
}

fn architecture<'a>(elf: &Elf, target: &'a str) -> &'a str {
    if let Some((_, processor)) = target.split_once("--") {
        return processor.split(':').next().unwrap_or_default();
    }
    match elf.elf_header().e_flags(elf.endian()) & 0xff {
        0x2f => "gfx906",
        0x30 => "gfx908",
        0x3f => "gfx90a",
        0x36 => "gfx1030",
        _ => "unknown",
    }
}

fn line_tables<'a>(elf: &Elf<'a>) -> Option<LineTables<'a>> {
    elf.section_by_name(".debug_line")?;
    let section = |id: SectionId| {
        let section = elf.section_by_name(id.name());
        let data = section.map_or(Ok(&[][..]), |section| section.data());
        data.map(|data| EndianSlice::new(data, LittleEndian))
    };
    LineTables::from_dwarf(Dwarf::load(section).ok()?).ok()
}

/// The innermost inlined line that is the user's own, or else the outermost.
fn line_of(tables: &LineTables, address: u64) -> Option<String> {
    let mut frames = tables.find_frames(address).skip_all_loads().ok()?;
    let mut found = None;
    while let Ok(Some(frame)) = frames.next() {
        let Some((file, line)) = frame.location.and_then(|place| place.file.zip(place.line)) else {
            continue;
        };
        found = Some(format!("{file}:{line}"));
        if !SYSTEM_DIRECTORIES
            .iter()
            .any(|directory| file.contains(directory))
        {
            break;
        }
    }
    found
}

fn survey(
    code: &[u8],
    family: Family,
    has_scratch: bool,
    line_at: impl Fn(usize) -> Option<String>,
) -> Instructions {
    let note = |sites: &mut Sites, word| {
        sites.count += 1;
        if sites.lines.len() < MOST_LINES && sites.count <= MOST_LOOK_UPS {
            sites
                .lines
                .extend(line_at(word).filter(|line| !sites.lines.contains(line)));
        }
    };
    let (mut found, mut last_swap) = (Instructions::default(), None);
    for (word, kind) in decode(code, family) {
        match kind {
            Kind::Access {
                bytes,
                is_load,
                space,
            } => {
                found.widest_access = found.widest_access.max(bytes);
                if space.is_scratch(family, has_scratch) {
                    note(&mut found.scratch_accesses, word);
                } else if is_load {
                    found.widest_load = found.widest_load.max(bytes);
                    note(&mut found.loads, word);
                }
            }
            Kind::Widening => note(&mut found.widenings, word),
            Kind::Narrowing => found.narrowings += 1,
            Kind::CompareAndSwap => last_swap = Some(word),
            Kind::BranchBack { words } if words <= LONGEST_SWAP_LOOP => {
                if let Some(swap) = last_swap.take_if(|swap| word - *swap < words) {
                    note(&mut found.swap_loops, swap);
                }
            }
            Kind::Packed => found.packed += 1,
            Kind::Call => found.calls += 1,
            Kind::BranchBack { .. } | Kind::Other => {}
        }
    }
    found
}
