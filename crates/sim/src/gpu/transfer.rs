//! A copy or a fill of a box of bytes, done in slices. DMA commands and the runtimes' copy kernels
//! both come down to this. GPU thread.

use hsaprof_sim_isa::{BadAddress, Memory};

use crate::memory::GpuMemory;

const CHUNK_BYTES: usize = 4096;
const CHUNKS_PER_SLICE: usize = 64;

/// Where a box lies in memory.
#[derive(Clone, Copy)]
pub struct Surface {
    pub address: u64,
    /// Bytes from one row to the next.
    pub row_pitch: u64,
    /// Bytes from one slice to the next.
    pub slice_pitch: u64,
}

impl Surface {
    pub fn linear(address: u64) -> Self {
        Self {
            address,
            row_pitch: 0,
            slice_pitch: 0,
        }
    }

    /// The address of byte `x` of row `y` of slice `z`. Nonsense wraps, and faults when it is used.
    pub fn at(&self, [x, y, z]: [u64; 3]) -> u64 {
        let steps = [
            x,
            y.wrapping_mul(self.row_pitch),
            z.wrapping_mul(self.slice_pitch),
        ];
        steps.into_iter().fold(self.address, u64::wrapping_add)
    }
}

pub enum Source {
    Memory(Surface),
    /// Bytes that repeat along each row. Never empty.
    Pattern(Vec<u8>),
}

pub struct Transfer {
    source: Source,
    target: Surface,
    /// Bytes per row, rows and slices.
    extent: [u64; 3],
    done: u64,
}

impl Transfer {
    pub fn new(source: Source, target: Surface, extent: [u64; 3]) -> Self {
        Self {
            source,
            target,
            extent,
            done: 0,
        }
    }

    pub fn copy(source: u64, target: u64, bytes: u64) -> Self {
        Self::new(
            Source::Memory(Surface::linear(source)),
            Surface::linear(target),
            [bytes, 1, 1],
        )
    }

    pub fn fill(pattern: Vec<u8>, target: u64, bytes: u64) -> Self {
        Self::new(
            Source::Pattern(pattern),
            Surface::linear(target),
            [bytes, 1, 1],
        )
    }

    pub fn bytes(&self) -> u64 {
        self.extent.into_iter().fold(1, u64::saturating_mul)
    }

    /// Moves one more slice. Returns whether that was the last.
    pub fn resume(&mut self, memory: &mut GpuMemory) -> Result<bool, BadAddress> {
        let [width, height, _] = self.extent;
        let mut buffer = [0; CHUNK_BYTES];
        for _ in 0..CHUNKS_PER_SLICE {
            if self.done == self.bytes() {
                break;
            }
            let (row, x) = (self.done / width, self.done % width);
            let position = [x, row % height, row / height];
            let chunk = &mut buffer[..CHUNK_BYTES.min((width - x) as usize)];
            match &self.source {
                Source::Memory(surface) => memory.read(surface.at(position), chunk)?,
                Source::Pattern(pattern) => repeat(pattern, x as usize % pattern.len(), chunk),
            }
            memory.write(self.target.at(position), chunk)?;
            self.done += chunk.len() as u64;
        }
        Ok(self.done == self.bytes())
    }
}

/// Fills `chunk` with `pattern`, starting `phase` bytes into it.
fn repeat(pattern: &[u8], phase: usize, chunk: &mut [u8]) {
    let mut filled = pattern.len().min(chunk.len());
    for (to, from) in chunk[..filled]
        .iter_mut()
        .zip(pattern.iter().cycle().skip(phase))
    {
        *to = *from;
    }
    while filled < chunk.len() {
        let more = filled.min(chunk.len() - filled);
        chunk.copy_within(..more, filled);
        filled += more;
    }
}
