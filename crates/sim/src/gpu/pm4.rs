//! PM4, the command processor's own language, which reaches an AQL queue in indirect buffers.
//! GPU thread. Only what ROCr sends after loading code, and aqlprofile for counters, is known.

use std::sync::atomic::Ordering::Release;

use anyhow::{Context, Result, bail, ensure};

use super::Gpu;
use super::counters::registers::*;

const NOP: u8 = 0x10;

/// A buffer of commands, and how far it has run.
pub struct Buffer {
    address: u64,
    dwords: u64,
    position: u64,
    /// Before this position, only the XCCs of this mask take part.
    predicate: (u64, u32),
}

/// What commands see of their queue.
pub struct QueueState<'a> {
    /// All its earlier kernels are complete.
    pub idle: bool,
    /// Its kernels add to the performance counters.
    pub counted: &'a mut bool,
}

impl Buffer {
    pub fn new(address: u64, dwords: u64) -> Self {
        Self {
            address,
            dwords,
            position: 0,
            predicate: (0, 0),
        }
    }

    /// Runs commands until one has to wait. Returns whether the buffer is finished.
    pub fn resume(&mut self, gpu: &mut Gpu, mut queue: QueueState) -> Result<bool> {
        while self.position < self.dwords {
            let position = self.position;
            let address = self.address + 4 * position;
            let header = gpu.memory.load_u32(address).context("PM4 buffer")?;
            ensure!(
                header >> 30 == 3,
                "bad PM4 header {header:#010x} at dword {position}"
            );
            // The count is of the body, less one; all ones means no body.
            let length = u64::from((header >> 16).wrapping_add(1) & 0x3fff);
            ensure!(
                position + length < self.dwords,
                "the PM4 command at dword {position} overruns its buffer"
            );
            let body: Vec<u32> = (1..=length)
                .map(|index| gpu.memory.load_u32(address + 4 * index))
                .collect::<Result<_, _>>()
                .context("PM4 buffer")?;
            let opcode = (header >> 8) as u8;
            if !self
                .execute(opcode, &body, gpu, &mut queue)
                .with_context(|| format!("PM4 opcode {opcode:#x} at dword {position}"))?
            {
                return Ok(false);
            }
            self.position += 1 + length;
        }
        Ok(true)
    }

    /// Returns false if the command has to wait.
    fn execute(
        &mut self,
        opcode: u8,
        body: &[u32],
        gpu: &mut Gpu,
        queue: &mut QueueState,
    ) -> Result<bool> {
        let (end, mask) = self.predicate;
        let mask = if self.position < end { mask } else { u32::MAX };
        let xccs = (0..gpu.arch.xccs()).filter(|xcc| mask >> xcc & 1 != 0);
        match (opcode, body) {
            (NOP, _) => {}
            // The only cache is of what each kernel is.
            (ACQUIRE_MEM, _) => gpu.kernels.clear(),
            (EVENT_WRITE, &[WAIT_FOR_IDLE]) => return Ok(queue.idle),
            (PRED_EXEC, &[word]) if gpu.arch.xccs() > 1 => {
                self.predicate = (self.position + 2 + u64::from(word & 0x3fff), word >> 24);
            }
            (SET_SH_REG, &[offset, value]) if offset == COMPUTE_PERFCOUNT_ENABLE - FIRST_SH_REG => {
                *queue.counted = value & 1 != 0;
            }
            (SET_UCONFIG_REG, &[offset, value]) => {
                for xcc in xccs {
                    let register = FIRST_UCONFIG_REG + (offset & 0xffff);
                    gpu.counters.write(xcc, register, value)?;
                }
            }
            (COPY_DATA, &[REGISTER_TO_MEMORY, register, 0, low, high]) => {
                for xcc in xccs {
                    let value = gpu.counters.read(xcc, register)?;
                    let target = u64::from(high) << 32 | u64::from(low);
                    gpu.memory.u32_at(target)?.store(value, Release);
                }
            }
            _ => bail!("unknown command"),
        }
        Ok(true)
    }
}
