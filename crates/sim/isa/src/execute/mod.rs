//! Executing one instruction for one wave: what the rows of a kind have in common.

mod address;
mod banks;
mod matrix;
mod transfer;
mod vector;

pub use address::PRIVATE_BUFFER;
pub use vector::Lanes;

use crate::instruction::{Instruction, Operand};
use crate::kernel::Kernel;
use crate::opcode::Semantics;
use crate::types::FlagOutput;
use crate::wave::{VCC, Wave};
use crate::{Cause, Memory, UnitWork};

/// Everything that an instruction can see or change.
pub struct Context<'a> {
    pub wave: &'a mut Wave,
    pub lds: &'a mut [u8],
    pub memory: &'a mut dyn Memory,
    pub kernel: &'a Kernel,
    pub lanes: &'a mut Lanes,
    /// The dispatch's shader clock.
    pub cycles: &'a mut u64,
    /// Of the current instruction.
    pub work: UnitWork,
}

impl Context<'_> {
    /// The value of an operand that all lanes share.
    pub fn uniform(&self, operand: Operand) -> u64 {
        match operand {
            Operand::Scalar { .. } => self.wave.get(operand),
            Operand::Constant(value) => value,
            Operand::Scc => self.wave.scc.into(),
            Operand::VccIsZero => (self.wave.get(VCC) == 0).into(),
            Operand::ExecIsZero => (self.wave.exec() == 0).into(),
            Operand::Aperture { private, limit } => {
                let launch = &self.kernel.launch;
                let base = if private {
                    launch.scratch_aperture
                } else {
                    launch.lds_aperture
                };
                if limit {
                    base | u64::from(u32::MAX)
                } else {
                    base
                }
            }
            Operand::None | Operand::Vector { .. } | Operand::Lane => 0,
        }
    }

    /// The value of a scalar instruction's `index`th source.
    pub fn source(&self, instruction: &Instruction, index: usize) -> u64 {
        self.uniform(instruction.sources[index].operand)
    }
}

/// Executes `instruction`, which is at the wave's program counter.
pub fn step(context: &mut Context, instruction: &Instruction) -> Result<(), Cause> {
    context.wave.pc = context
        .wave
        .pc
        .wrapping_add(4 * u64::from(instruction.length));
    match instruction.opcode.semantics {
        Semantics::Scalar(compute) => {
            let (value, flag) = compute(std::array::from_fn(|index| {
                context.source(instruction, index)
            }));
            context.wave.set(instruction.destination, value);
            if instruction.opcode.shape.flag != FlagOutput::None {
                context.wave.scc = flag;
            }
            Ok(())
        }
        Semantics::Vector(compute) => vector::run(context, instruction, compute),
        Semantics::Matrix(product) => {
            matrix::run(context, instruction, product);
            Ok(())
        }
        Semantics::Custom(run) => run(context, instruction),
        Semantics::ScalarMemory { buffer, store, .. } => {
            address::scalar(context, instruction, buffer, store)
        }
        Semantics::Memory(access) => address::vector(context, instruction, access),
        Semantics::Lds { access, .. } => address::lds(context, instruction, access),
        Semantics::LdsPair { access, stride } => {
            address::lds_pair(context, instruction, access, stride)
        }
    }
}
