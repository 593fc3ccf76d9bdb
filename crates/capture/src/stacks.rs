//! Where work was launched from. The library writes modules, frames, stacks and captured graphs.
//! `hsaprof run` appends the symbols of native frames once the process has ended.

use std::collections::BTreeMap;

use prost::Message;

/// Stands for a stack that could not be read.
pub const UNREADABLE: u32 = 1;
/// Stands for each stack that was new when the process had reached one of the limits below.
pub const OVER_THE_LIMIT: u32 = 2;
/// The id of the first [`Stack`]. An id of 0 means that there is none.
pub const FIRST_ID: u32 = 3;
pub const MOST_STACKS: usize = 1 << 16;
pub const MOST_FRAMES: usize = 1 << 17;
/// The lengths of all stacks together. Each costs room in the journal, and in a reader's memory.
pub const MOST_FRAMES_IN_STACKS: usize = 1 << 21;

/// The kind of a list of stack ids, one for each dispatch of the run that follows it.
pub(crate) const STACKS_OF_DISPATCHES: u64 = 30;

/// An executable or a shared library.
#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub struct Module {
    /// From 1.
    #[prost(uint32, tag = 1)]
    pub id: u32,
    #[prost(bytes = "vec", tag = 2)]
    pub path: Vec<u8>,
    /// Empty if it has none. Only the next two then tell whether the file has changed.
    #[prost(bytes = "vec", tag = 3)]
    pub build_id: Vec<u8>,
    #[prost(uint64, tag = 4)]
    pub file_size: u64,
    /// In seconds since 1970.
    #[prost(int64, tag = 5)]
    pub modified: i64,
}

/// A place in Python source, or an address in a module.
#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub struct Frame {
    /// From 1.
    #[prost(uint32, tag = 1)]
    pub id: u32,
    /// Only a Python frame has one.
    #[prost(message, optional, tag = 2)]
    pub location: Option<Location>,
    #[prost(uint32, tag = 3)]
    pub module_id: u32,
    /// Within the call instruction, as the module's file counts addresses.
    #[prost(uint64, tag = 4)]
    pub address: u64,
}

#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub struct Location {
    #[prost(string, tag = 1)]
    pub function: String,
    /// Empty if unknown.
    #[prost(string, tag = 2)]
    pub file: String,
    /// 0 if unknown.
    #[prost(uint32, tag = 3)]
    pub line: u32,
}

#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub struct Stack {
    #[prost(uint32, tag = 1)]
    pub id: u32,
    /// Outermost first.
    #[prost(uint32, repeated, tag = 2)]
    pub frame_ids: Vec<u32>,
    /// It lacks outer frames: it was too deep, or had a frame with no way to its caller.
    #[prost(bool, tag = 3)]
    pub is_cut: bool,
}

/// The launches that a stream capture recorded for an executable graph, in their order.
#[derive(Clone, PartialEq, Message)]
pub struct CapturedGraph {
    #[prost(uint32, tag = 1)]
    pub graph_id: u32,
    #[prost(message, repeated, tag = 2)]
    pub launches: Vec<CapturedLaunch>,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct CapturedLaunch {
    /// [`kernel_hash`] of its symbol.
    #[prost(fixed64, tag = 1)]
    pub kernel: u64,
    #[prost(uint32, tag = 2)]
    pub stream_id: u32,
    #[prost(uint32, tag = 3)]
    pub stack_id: u32,
}

/// The 64-bit FNV-1a hash of a kernel's symbol without its `.kd`.
pub fn kernel_hash(symbol: &[u8]) -> u64 {
    let stem = symbol.strip_suffix(b".kd").unwrap_or(symbol);
    stem.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

/// What a native frame stands for.
#[derive(Clone, PartialEq, Message)]
pub struct Symbol {
    #[prost(uint32, tag = 1)]
    pub frame_id: u32,
    /// The function, then those that were inlined into it.
    #[prost(message, repeated, tag = 2)]
    pub locations: Vec<Location>,
}

/// Follows the last [`Symbol`], and says that they have been looked up.
#[derive(Clone, PartialEq, Message)]
pub struct SymbolSearch {
    /// Directories around frames' files that a package manager installed, where the path does not show it.
    #[prost(string, repeated, tag = 1)]
    pub installed: Vec<String>,
    /// What was wrong with a module, by its id.
    #[prost(btree_map = "uint32, string", tag = 2)]
    pub faults: BTreeMap<u32, String>,
}

/// The records of this module that a capture has, by id.
#[derive(Clone, Debug, Default)]
pub struct Stacks {
    pub modules: BTreeMap<u32, Module>,
    pub frames: BTreeMap<u32, Frame>,
    pub stacks: BTreeMap<u32, Stack>,
    pub graphs: BTreeMap<u32, CapturedGraph>,
    pub symbols: BTreeMap<u32, Symbol>,
    pub search: Option<SymbolSearch>,
}

impl Stacks {
    /// As [`crate::Catalog::add`].
    pub fn add(&mut self, record: crate::Record) -> bool {
        use crate::Record;
        match record {
            Record::Module(new) => self.modules.insert(new.id, new).is_none(),
            Record::Frame(new) => self.frames.insert(new.id, new).is_none(),
            Record::Stack(new) => self.stacks.insert(new.id, new).is_none(),
            Record::CapturedGraph(new) => self.graphs.insert(new.graph_id, new).is_none(),
            Record::Symbol(new) => self.symbols.insert(new.frame_id, new).is_none(),
            Record::SymbolSearch(new) => self.search.replace(new).is_none(),
            _ => false,
        }
    }
}
