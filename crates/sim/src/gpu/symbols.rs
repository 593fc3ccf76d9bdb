//! Finds a kernel's name in GPU memory. GPU thread.
//!
//! The loader copies a code object's segments to GPU memory, so its ELF header and dynamic symbols
//! lie below each kernel descriptor. The section table is not loaded, which rules out the usual ELF
//! readers. Memory may hold anything: every read can fail, and every search is bounded.

use super::field;
use crate::memory::{GpuMemory, PAGE_BYTES};

const EM_AMDGPU: u64 = 224;
const PT_DYNAMIC: u64 = 2;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const STT_OBJECT: u8 = 1;
const PROGRAM_HEADER_BYTES: usize = 56;
const DYNAMIC_ENTRY_BYTES: usize = 16;
const SYMBOL_BYTES: usize = 24;
const MAX_NAME_BYTES: u64 = 1 << 20;

/// The symbol of the descriptor at `kernel_object`, without its `.kd`.
pub fn kernel_name(memory: &mut GpuMemory, kernel_object: u64) -> Option<String> {
    let base = image_base(memory, kernel_object)?;
    let symbols = base + dynamic_value(memory, base, DT_SYMTAB)?;
    let strings = base + dynamic_value(memory, base, DT_STRTAB)?;
    // The table's length is not stated, but linkers put the strings after it.
    let symbol = (symbols..strings)
        .step_by(SYMBOL_BYTES)
        .map_while(|address| memory.read_array::<SYMBOL_BYTES>(address).ok())
        .find(|symbol| {
            symbol[4] & 0xf == STT_OBJECT && field::<8>(symbol, 8) == kernel_object - base
        })?;
    let start = strings + field::<4>(&symbol, 0);
    let name: Vec<u8> = (start..start + MAX_NAME_BYTES)
        .map_while(|address| memory.read_array(address).ok().map(|[byte]| byte))
        .take_while(|&byte| byte != 0)
        .collect();
    Some(String::from_utf8_lossy(name.strip_suffix(b".kd")?).into_owned())
}

/// A name as the programmer wrote it.
pub fn demangle(name: String) -> String {
    let symbol = name
        .starts_with("_Z")
        .then(|| cpp_demangle::Symbol::new(&name).ok())
        .flatten();
    symbol
        .and_then(|symbol| symbol.demangle().ok())
        .unwrap_or(name)
}

/// The nearest page at or below `address` that starts with the header of a code object.
fn image_base(memory: &mut GpuMemory, address: u64) -> Option<u64> {
    (0..=address / PAGE_BYTES)
        .rev()
        .map(|page| page * PAGE_BYTES)
        .map_while(|page| Some((page, memory.read_array::<20>(page).ok()?)))
        .find(|(_, header)| header.starts_with(b"\x7fELF") && field::<2>(header, 18) == EM_AMDGPU)
        .map(|(page, _)| page)
}

/// An entry of the dynamic segment. Offsets are read as 32 bits, so that no sum can overflow.
fn dynamic_value(memory: &mut GpuMemory, base: u64, tag: u64) -> Option<u64> {
    let header = memory.read_array::<64>(base).ok()?;
    let segment = (base + field::<4>(&header, 32)..)
        .step_by(PROGRAM_HEADER_BYTES)
        .take(field::<2>(&header, 56) as usize)
        .map_while(|address| memory.read_array::<PROGRAM_HEADER_BYTES>(address).ok())
        .find(|segment| field::<4>(segment, 0) == PT_DYNAMIC)?;
    let start = base + field::<4>(&segment, 16);
    (start..start + field::<4>(&segment, 40))
        .step_by(DYNAMIC_ENTRY_BYTES)
        .map_while(|address| memory.read_array::<DYNAMIC_ENTRY_BYTES>(address).ok())
        .find(|entry| field::<8>(entry, 0) == tag)
        .map(|entry| field::<4>(&entry, 8))
}
