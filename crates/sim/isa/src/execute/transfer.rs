//! Loads, stores and atomic operations of a whole wave, in any address space.
//!
//! Lanes act in rising order, so the highest lane wins when several store to one address.

use super::{Context, banks};
use crate::Cause;
use crate::instruction::{Instruction, Operand};
use crate::opcode::{Access, Update};
use crate::types::sign_extend;
use crate::wave::{LANES, lanes_of};

/// The most that one lane moves at once.
const MAX_BYTES: usize = 16;
/// Far beyond LDS. rocBLAS reads from here on purpose, to clear registers.
const LDS_OF_ZEROS: u64 = 0xf0_0000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Global,
    Lds,
    Private,
    /// Any of the others, by aperture.
    Flat,
}

#[derive(Clone, Copy)]
enum Direction {
    Read,
    Write,
}

impl Direction {
    fn copy(self, memory: &mut [u8], bytes: &mut [u8]) {
        match self {
            Self::Read => bytes.copy_from_slice(memory),
            Self::Write => memory.copy_from_slice(bytes),
        }
    }
}

/// One access by every active lane.
pub struct Transfer<'a> {
    pub space: Space,
    pub addresses: &'a [u64; LANES],
    pub active: u64,
    /// Active lanes that leave memory alone and receive zero.
    pub outside: u64,
    pub data: [Operand; 2],
    pub destination: Operand,
}

impl<'a> Transfer<'a> {
    pub fn new(
        context: &Context,
        instruction: &Instruction,
        space: Space,
        addresses: &'a [u64; LANES],
    ) -> Self {
        let data = [0, 1].map(|index| instruction.sources[index].operand);
        Self {
            space,
            addresses,
            active: context.wave.exec(),
            outside: 0,
            data,
            destination: instruction.destination,
        }
    }

    pub fn run(&self, context: &mut Context, access: Access) -> Result<(), Cause> {
        let size = usize::from(access.bytes());
        if self.space == Space::Lds {
            banks::count(&mut context.work, self.addresses, self.active, size);
        }
        // The lanes' bytes, back to back. A narrow value is moved as a whole word; the surplus is
        // overwritten by the next lane's bytes or cut off.
        let mut buffer = [0; LANES * MAX_BYTES];
        let at = |lane: usize, register: u8| lane * size + 4 * usize::from(register);
        match access {
            Access::Load { signed, half, .. } => {
                self.move_bytes(context, Direction::Read, size, &mut buffer)?;
                let spare = 32 - 8 * size.min(4);
                for register in 0..access.registers() {
                    context
                        .wave
                        .update(self.destination, register, self.active, |lane, old| {
                            let bytes = buffer[at(lane, register)..].first_chunk();
                            let word = bytes.map_or(0, |&bytes| u32::from_le_bytes(bytes)) << spare;
                            let value = if signed {
                                (word as i32 >> spare) as u32
                            } else {
                                word >> spare
                            };
                            half.map_or(value, |shift| {
                                old & !(0xffff << shift) | (value & 0xffff) << shift
                            })
                        });
                }
                Ok(())
            }
            Access::Store { shift, .. } => {
                for register in 0..access.registers() {
                    for (lane, word) in context
                        .wave
                        .vector(self.data[0], register)
                        .iter()
                        .enumerate()
                    {
                        buffer[at(lane, register)..][..4]
                            .copy_from_slice(&(word >> shift).to_le_bytes());
                    }
                }
                self.move_bytes(context, Direction::Write, size, &mut buffer)
            }
            Access::Atomic { update, .. } => {
                let mut old = [0; LANES];
                for lane in lanes_of(self.active & !self.outside) {
                    old[lane] = self.update_lane(context, lane, size, update)?;
                }
                context
                    .wave
                    .update(self.destination, 0, self.active, |lane, _| old[lane] as u32);
                context
                    .wave
                    .update(self.destination, 1, self.active, |lane, _| {
                        (old[lane] >> 32) as u32
                    });
                Ok(())
            }
        }
    }

    /// Moves each run of lanes with adjacent addresses in one access.
    fn move_bytes(
        &self,
        context: &mut Context,
        direction: Direction,
        size: usize,
        buffer: &mut [u8],
    ) -> Result<(), Cause> {
        let mut lanes = lanes_of(self.active & !self.outside).peekable();
        while let Some(first) = lanes.next() {
            let mut end = first + 1;
            let follows = |lane: usize| {
                self.addresses[lane] == self.addresses[lane - 1].wrapping_add(size as u64)
            };
            if self.locate(context, first).0 != Space::Private {
                while lanes
                    .next_if(|&lane| lane == end && follows(lane))
                    .is_some()
                {
                    end += 1;
                }
            }
            let bytes = &mut buffer[first * size..end * size];
            if self
                .move_from_lane(context, direction, first, bytes)
                .is_err()
            {
                // The run may span two allocations; otherwise this finds the lane at fault.
                for (lane, bytes) in (first..).zip(bytes.chunks_mut(size)) {
                    self.move_from_lane(context, direction, lane, bytes)?;
                }
            }
        }
        Ok(())
    }

    /// The space, never `Flat`, and the address within it.
    fn locate(&self, context: &Context, lane: usize) -> (Space, u64) {
        let (address, launch) = (self.addresses[lane], &context.kernel.launch);
        let offset = u64::from(address as u32);
        match self.space {
            Space::Flat if address - offset == launch.lds_aperture => (Space::Lds, offset),
            Space::Flat if address - offset == launch.scratch_aperture => (Space::Private, offset),
            Space::Flat => (Space::Global, address),
            space => (space, address),
        }
    }

    fn move_from_lane(
        &self,
        context: &mut Context,
        direction: Direction,
        lane: usize,
        mut bytes: &mut [u8],
    ) -> Result<(), Cause> {
        let (space, address) = self.locate(context, lane);
        let mut offset = address as usize;
        if space == Space::Global {
            context.memory.accessed(address, bytes.len());
        }
        match (space, direction) {
            (Space::Lds, Direction::Read) if address == LDS_OF_ZEROS => bytes.fill(0),
            (Space::Lds, _) => {
                let lds = context.lds.get_mut(offset..offset + bytes.len());
                direction.copy(lds.ok_or(Cause::BadLdsAddress(address))?, bytes);
            }
            (Space::Private, _) => {
                if offset + bytes.len() > context.kernel.private_size {
                    return Err(Cause::BadPrivateAddress(address));
                }
                while !bytes.is_empty() {
                    let word = context.wave.private_word(lane, offset);
                    let (part, rest) = bytes.split_at_mut(word.len().min(bytes.len()));
                    direction.copy(&mut word[..part.len()], part);
                    (offset, bytes) = (offset + part.len(), rest);
                }
            }
            (_, Direction::Read) => context.memory.read(address, bytes)?,
            (_, Direction::Write) => context.memory.write(address, bytes)?,
        }
        Ok(())
    }

    /// Performs one lane's atomic operation and returns the old value.
    fn update_lane(
        &self,
        context: &mut Context,
        lane: usize,
        size: usize,
        update: Update,
    ) -> Result<u64, Cause> {
        let (space, address) = self.locate(context, lane);
        if address % size as u64 != 0 {
            return Err(Cause::Misaligned(address));
        }
        if space == Space::Global {
            context.memory.accessed(address, size);
        }
        let widen = |value| sign_extend(value, 8 * size as u32) as u64;
        let [a, b] = self
            .data
            .map(|operand| widen(context.wave.lane(operand, lane)));
        let update = |old| update(widen(old), a, b);
        Ok(match (space, size) {
            (Space::Global, 4) => context
                .memory
                .update_u32(address, &|old| update(old.into()) as u32)?
                .into(),
            (Space::Global, _) => context.memory.update_u64(address, &update)?,
            _ => {
                let mut bytes = [0; 8];
                self.move_from_lane(context, Direction::Read, lane, &mut bytes[..size])?;
                let old = u64::from_le_bytes(bytes);
                self.move_from_lane(
                    context,
                    Direction::Write,
                    lane,
                    &mut update(old).to_le_bytes()[..size],
                )?;
                old
            }
        })
    }
}
