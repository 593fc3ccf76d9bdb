//! PM4, the command processor's own language, which reaches an AQL queue in indirect buffers.
//! GPU thread. Only the commands that ROCr sends after loading code are known.

use anyhow::{Result, bail, ensure};

use super::Gpu;

const NOP: u8 = 0x10;
const ACQUIRE_MEM: u8 = 0x58;

/// Runs the `dwords` of commands at `address`.
pub fn run(gpu: &mut Gpu, address: u64, dwords: u64) -> Result<()> {
    let mut position = 0;
    while position < dwords {
        let header = gpu.memory.load_u32(address + 4 * position)?;
        ensure!(
            header >> 30 == 3,
            "bad PM4 header {header:#010x} at dword {position}"
        );
        // The count is of the body, less one; all ones means no body.
        let length = 1 + u64::from((header >> 16).wrapping_add(1) & 0x3fff);
        ensure!(
            position + length <= dwords,
            "the PM4 command at dword {position} overruns its buffer"
        );
        match (header >> 8) as u8 {
            NOP => {}
            // The only cache is of what each kernel is.
            ACQUIRE_MEM => gpu.kernels.clear(),
            opcode => bail!("unknown PM4 opcode {opcode:#x} at dword {position}"),
        }
        position += length;
    }
    Ok(())
}
