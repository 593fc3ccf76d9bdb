//! Fetching instructions, and remembering how they decode.
//!
//! Code may be replaced between dispatches but not during one, as with a hardware instruction
//! cache. So an entry is compared with memory on its first use in each dispatch, and then trusted.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::instruction::Instruction;
use crate::kernel::Kernel;
use crate::{BadAddress, Cause, Memory, Place, decode};

/// The cache is emptied between dispatches once it has more entries than this.
const CAPACITY: usize = 1 << 16;

struct Cached {
    instruction: Instruction,
    /// The last dispatch in which it was found current and within the kernel's registers.
    checked: u64,
}

#[derive(Default)]
pub struct Code {
    entries: FxHashMap<u64, Cached>,
    dispatch: u64,
}

impl Code {
    pub fn begin_dispatch(&mut self) {
        self.dispatch += 1;
        if self.entries.len() > CAPACITY {
            self.entries.clear();
        }
    }

    pub fn fetch(
        &mut self,
        pc: u64,
        kernel: &Kernel,
        memory: &mut dyn Memory,
    ) -> Result<&Instruction, Cause> {
        let cached = match self.entries.entry(pc) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Cached {
                instruction: decode::decode(read(pc, memory)?)?,
                checked: 0,
            }),
        };
        if cached.checked != self.dispatch {
            let words = read(pc, memory)?;
            if words != cached.instruction.words {
                cached.instruction = decode::decode(words)?;
            }
            if !cached
                .instruction
                .fits(kernel.vector_registers, kernel.accumulation_registers)
            {
                return Err(Cause::BadRegister);
            }
            cached.checked = self.dispatch;
        }
        Ok(&cached.instruction)
    }
}

/// Reads no further than the instruction, which may be the last thing in its mapping.
fn read(pc: u64, memory: &mut dyn Memory) -> Result<[u32; 2], BadAddress> {
    let mut word = |address| {
        let mut bytes = [0; 4];
        memory
            .read(address, &mut bytes)
            .map(|()| u32::from_le_bytes(bytes))
    };
    let first = word(pc)?;
    Ok([
        first,
        if decode::length(first) == 2 {
            word(pc.wrapping_add(4))?
        } else {
            0
        },
    ])
}

/// Describes the instruction at `pc` as far as it can be read and recognised.
#[cold]
pub fn place(pc: u64, kernel: &Kernel, workgroup: [u32; 3], memory: &mut dyn Memory) -> Place {
    let words = read(pc, memory).map_or(Vec::new(), |words| {
        words[..decode::length(words[0]).into()].to_vec()
    });
    let mnemonic = words
        .first()
        .and_then(|&word| decode::identify(word))
        .map(|opcode| opcode.name);
    Place {
        offset: pc.wrapping_sub(kernel.entry) as i64,
        words,
        mnemonic,
        workgroup,
    }
}
