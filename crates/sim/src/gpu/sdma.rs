//! One queue of a DMA engine. GPU thread.
//!
//! Commands run strictly in order. The doorbell and the read index count bytes, and never wrap.

use std::sync::atomic::Ordering::{AcqRel, Release};

use anyhow::{Context, Result, bail, ensure};

use super::Gpu;
use super::queue::{Doorbell, QueueLayout};
use super::transfer::{Source, Surface, Transfer};
use crate::clock;

const COMMANDS_PER_TURN: usize = 64;
const LONGEST_COMMAND: usize = 13;

/// Opcodes, with the sub-opcode in the high byte.
const NOP: u16 = 0;
const COPY_LINEAR: u16 = 1;
const COPY_RECT: u16 = 0x401;
const FENCE: u16 = 5;
const TRAP: u16 = 6;
const POLL: u16 = 8;
const ATOMIC: u16 = 10;
const FILL: u16 = 11;
const GET_GLOBAL_TIMESTAMP: u16 = 0x20d;
const CACHE_CONTROL: u16 = 0x111;

enum Command {
    /// Padding, or upkeep of caches that the simulator does not have.
    Nothing,
    Transfer(Transfer),
    Store {
        address: u64,
        value: u32,
    },
    Add {
        address: u64,
        value: u64,
    },
    WaitUntilEqual {
        address: u64,
        mask: u32,
        value: u32,
    },
    Timestamp {
        address: u64,
    },
    Interrupt {
        event_id: u32,
    },
}

pub struct SdmaQueue {
    layout: QueueLayout,
    doorbell: Doorbell,
    read_index: u64,
    rung: u64,
    /// The command at the read index, and its length in bytes.
    head: Option<(Command, u64)>,
}

impl SdmaQueue {
    pub fn new(layout: QueueLayout, doorbell: Doorbell) -> Self {
        Self {
            layout,
            doorbell,
            read_index: 0,
            rung: 0,
            head: None,
        }
    }

    pub fn advance(&mut self, gpu: &mut Gpu) -> Result<()> {
        self.rung = self.doorbell.poll().unwrap_or(self.rung);
        for _ in 0..COMMANDS_PER_TURN {
            let index = self.read_index;
            if index >= self.rung
                || !self
                    .step(gpu)
                    .with_context(|| format!("DMA command at byte {index}"))?
            {
                return Ok(());
            }
        }
        gpu.activity.unfinished = true;
        Ok(())
    }

    /// Works on one command. Returns whether it is complete.
    fn step(&mut self, gpu: &mut Gpu) -> Result<bool> {
        let (mut command, bytes) = match self.head.take() {
            Some(head) => head,
            None => self.fetch(gpu)?,
        };
        if !execute(&mut command, gpu)? {
            self.head = Some((command, bytes));
            return Ok(false);
        }
        self.read_index += bytes;
        gpu.memory
            .u64_at(self.layout.read_index_address)?
            .store(self.read_index, Release);
        gpu.activity.worked = true;
        Ok(true)
    }

    fn fetch(&self, gpu: &mut Gpu) -> Result<(Command, u64)> {
        let mut words = [0; LONGEST_COMMAND];
        for (word, position) in words
            .iter_mut()
            .zip((self.read_index..self.rung).step_by(4))
        {
            *word = gpu.memory.load_u32(self.layout.address_of(position))?;
        }
        let (command, dwords) = decode(&words, gpu.arch.major())?;
        let bytes = 4 * u64::from(dwords);
        ensure!(
            bytes <= self.rung - self.read_index,
            "the doorbell points inside the command"
        );
        Ok((command, bytes))
    }
}

/// Returns the command that `words` starts with, and its length in words.
fn decode(words: &[u32; LONGEST_COMMAND], arch_major: u32) -> Result<(Command, u32)> {
    const POLL_MEMORY: u32 = 1 << 31;
    const POLL_EQUAL: u32 = 3;
    const ATOMIC_ADD_64: u32 = 47;
    const FILL_DWORDS: u32 = 2;

    let header = words[0];
    let pair = |index: usize| u64::from(words[index]) | u64::from(words[index + 1]) << 32;
    Ok(match header as u16 {
        NOP => (Command::Nothing, 1 + (header >> 16 & 0x3fff)),
        CACHE_CONTROL => (Command::Nothing, 5),
        // Aimed at a register, this flushes the host data path.
        POLL if header & POLL_MEMORY == 0 => (Command::Nothing, 6),
        POLL if header >> 28 & 7 == POLL_EQUAL => (
            Command::WaitUntilEqual {
                address: pair(1),
                value: words[3],
                mask: words[4],
            },
            6,
        ),
        COPY_LINEAR => {
            let bytes = u64::from(words[1] & 0x3fff_ffff) + 1;
            (
                Command::Transfer(Transfer::copy(pair(3), pair(5), bytes)),
                7,
            )
        }
        COPY_RECT => (Command::Transfer(rectangle(words, arch_major)), 13),
        FILL if header >> 30 == FILL_DWORDS => {
            let bytes = u64::from(words[4] & 0x3fff_fffc) + 4;
            (
                Command::Transfer(Transfer::fill(
                    words[3].to_le_bytes().into(),
                    pair(1),
                    bytes,
                )),
                5,
            )
        }
        FENCE => (
            Command::Store {
                address: pair(1),
                value: words[3],
            },
            4,
        ),
        ATOMIC if header >> 25 == ATOMIC_ADD_64 => (
            Command::Add {
                address: pair(1),
                value: pair(3),
            },
            8,
        ),
        GET_GLOBAL_TIMESTAMP => (Command::Timestamp { address: pair(1) }, 3),
        TRAP => (
            Command::Interrupt {
                event_id: words[1] & 0xfff_ffff,
            },
            2,
        ),
        _ => bail!("unknown command {header:#010x}"),
    })
}

/// A copy between two boxes. Offsets, pitches and the width count elements, and sizes are less one.
fn rectangle(words: &[u32; LONGEST_COMMAND], arch_major: u32) -> Transfer {
    let (xy_bits, z_bits, pitch_shift, slice_bits) = if arch_major >= 12 {
        (16, 14, 16, 32)
    } else {
        (14, 11, 13, 28)
    };
    let element_bytes = 1 << (words[0] >> 29);
    let low = |word: u32, bits: u32| u64::from(word) & ((1 << bits) - 1);
    let point = |xy: u32, z: u32| [low(xy, xy_bits), low(xy >> 16, xy_bits), low(z, z_bits)];
    let surface = |words: &[u32]| {
        let whole = Surface {
            address: u64::from(words[0]) | u64::from(words[1]) << 32,
            row_pitch: (u64::from(words[3] >> pitch_shift) + 1) * element_bytes,
            slice_pitch: (low(words[4], slice_bits) + 1) * element_bytes,
        };
        let [x, y, z] = point(words[2], words[3]);
        Surface {
            address: whole.at([x * element_bytes, y, z]),
            ..whole
        }
    };
    let [width, height, depth] = point(words[11], words[12]).map(|size| size + 1);
    let source = Source::Memory(surface(&words[1..6]));
    Transfer::new(
        source,
        surface(&words[6..11]),
        [width * element_bytes, height, depth],
    )
}

/// Returns whether the command is complete.
fn execute(command: &mut Command, gpu: &mut Gpu) -> Result<bool> {
    match *command {
        Command::Nothing => {}
        Command::Transfer(ref mut transfer) => {
            let finished = transfer.resume(&mut gpu.memory)?;
            gpu.activity.unfinished |= !finished;
            return Ok(finished);
        }
        Command::WaitUntilEqual {
            address,
            mask,
            value,
        } => return Ok(gpu.memory.load_u32(address)? & mask == value),
        Command::Store { address, value } => gpu.memory.u32_at(address)?.store(value, Release),
        Command::Add { address, value } => _ = gpu.memory.u64_at(address)?.fetch_add(value, AcqRel),
        Command::Timestamp { address } => {
            let ticks = gpu.ticks(clock::now_ns());
            gpu.memory.u64_at(address)?.store(ticks, Release);
        }
        Command::Interrupt { event_id } => gpu.interrupt(event_id),
    }
    Ok(true)
}
