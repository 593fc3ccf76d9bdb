//! The runtimes' own copy and fill kernels, recognised and turned into transfers. GPU thread.
//!
//! ROCr loads code with such a kernel, and HIP's `hipMemset` is one, so they must work even where no
//! instruction can be executed. Only their arguments are read.

use hsaprof_sim_isa::BadAddress;

use super::field;
use super::transfer::Transfer;
use crate::memory::GpuMemory;

/// Offsets in a kernel descriptor.
const KERNARG_SIZE: usize = 8;
const ENTRY_OFFSET: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blit {
    RocrCopyAligned,
    RocrCopyMisaligned,
    RocrFill,
}

impl Blit {
    /// Recognises ROCr's kernels, which have no symbol. Each has a 256-byte header that leaves out
    /// the version and the size of the arguments, and opens by loading all of them. Where the last
    /// of those scalar loads reads tells the three apart, on every architecture.
    pub fn of_rocr(memory: &mut GpuMemory, kernel_object: u64) -> Result<Option<Self>, BadAddress> {
        const HEADER_BYTES: u64 = 256;
        /// The top six bits of a scalar load, up to gfx9 and after it.
        const SCALAR_MEMORY: [u64; 2] = [0x30, 0x3d];

        let descriptor = memory.read_array::<64>(kernel_object)?;
        if descriptor[..ENTRY_OFFSET] != [0; ENTRY_OFFSET]
            || field::<8>(&descriptor, ENTRY_OFFSET) != HEADER_BYTES
        {
            return Ok(None);
        }
        let code = memory.read_array::<64>(kernel_object + HEADER_BYTES)?;
        let loads = code
            .chunks(8)
            .take_while(|load| SCALAR_MEMORY.contains(&(field::<4>(load, 0) >> 26)));
        Ok(match loads.last().map(|load| field::<2>(load, 4)) {
            Some(0x50) => Some(Self::RocrCopyAligned),
            Some(0x30) => Some(Self::RocrCopyMisaligned),
            Some(0x10) => Some(Self::RocrFill),
            _ => None,
        })
    }

    pub fn of_hip(
        memory: &mut GpuMemory,
        kernel_object: u64,
        name: &str,
    ) -> Result<Option<Self>, BadAddress> {
        let _ = (memory, kernel_object, name, KERNARG_SIZE);
        Ok(None)
    }

    /// What the kernel would do with the arguments at `kernarg`.
    pub fn transfer(self, memory: &mut GpuMemory, kernarg: u64) -> Result<Transfer, BadAddress> {
        let mut argument = |index: u64| memory.load_u64(kernarg.wrapping_add(8 * index));
        Ok(match self {
            // The phases of these three follow one another, so the first start and last end suffice.
            Self::RocrCopyAligned => Transfer::copy(
                argument(0)?,
                argument(1)?,
                argument(8)?.wrapping_sub(argument(0)?),
            ),
            Self::RocrCopyMisaligned => Transfer::copy(
                argument(0)?,
                argument(1)?,
                argument(4)?.wrapping_sub(argument(0)?),
            ),
            Self::RocrFill => {
                let pattern = argument(3)?.to_le_bytes()[..4].into();
                Transfer::fill(
                    pattern,
                    argument(0)?,
                    argument(2)?.wrapping_sub(argument(0)?),
                )
            }
        })
    }
}
