//! Kernel start-up: the descriptor, and the registers with which each wave begins.
//!
//! The layout is that of "Kernel Descriptor" and "Initial Kernel Execution State" in LLVM's AMDGPU
//! user guide. The older 256-byte header has every field used here in the same place; it differs
//! in the segment sizes, which the packet gives instead.

use crate::decode::{bit, field};
use crate::execute::PRIVATE_BUFFER;
use crate::instruction::Operand;
use crate::types::low_bits;
use crate::wave::{EXEC, LANES, Mode, Wave};
use crate::{Cause, Launch, Memory};

const MAX_WORKGROUP_SIZE: u64 = 1024;
const MAX_LDS_SIZE: u32 = 64 << 10;
const MAX_PRIVATE_SIZE: u32 = 128 << 10;
/// A kernel with preloaded arguments opens with code for firmware that cannot preload them.
/// Firmware that can starts each wave after it.
const PRELOAD_PROLOGUE_BYTES: u64 = 256;

/// What all waves of a dispatch have in common.
#[derive(Default)]
pub struct Kernel {
    pub launch: Launch,
    pub entry: u64,
    /// Where waves begin.
    start: u64,
    pub vector_registers: u16,
    pub accumulation_registers: u16,
    /// Bytes per workgroup, rounded up to the hardware's allocation unit.
    pub lds_size: usize,
    /// Bytes per work-item, rounded likewise.
    pub private_size: usize,
    mode: Mode,
    rsrc2: u32,
    user_registers: [u32; 16],
}

impl Kernel {
    pub fn load(&mut self, launch: Launch, memory: &mut dyn Memory) -> Result<(), Cause> {
        let mut descriptor = [0; 64];
        memory.read(launch.kernel_object, &mut descriptor)?;
        let word = |at: usize| u32::from_le_bytes(descriptor.as_chunks().0[at / 4]);
        let (rsrc3, rsrc1, rsrc2, properties) = (word(44), word(48), word(52), word(56));
        let entry_offset = u64::from(word(16)) | u64::from(word(20)) << 32;

        let work_items: u64 = launch.workgroup_size.map(u64::from).iter().product();
        let require =
            |holds: bool, problem| holds.then_some(()).ok_or(Cause::InvalidLaunch(problem));
        require(
            (1..=MAX_WORKGROUP_SIZE).contains(&work_items),
            "a workgroup needs 1 to 1024 work-items",
        )?;
        require(
            launch.group_segment_size <= MAX_LDS_SIZE,
            "more than 64 KiB of LDS",
        )?;
        require(
            launch.private_segment_size <= MAX_PRIVATE_SIZE,
            "more than 128 KiB of private memory",
        )?;
        require(
            entry_offset != 0,
            "the kernel descriptor has no entry point",
        )?;
        require(
            !bit(properties, 10),
            "the kernel was built for 32-wide waves",
        )?;

        let registers = 8 * (field(rsrc1, 0, 6) as u16 + 1);
        self.vector_registers = registers.min(4 * (field(rsrc3, 0, 6) as u16 + 1));
        self.accumulation_registers = (registers - self.vector_registers).min(256);
        self.launch = launch;
        self.entry = launch.kernel_object.wrapping_add(entry_offset);
        self.lds_size = launch.group_segment_size.next_multiple_of(512) as usize;
        self.private_size = launch.private_segment_size.next_multiple_of(16) as usize;
        self.mode = Mode(
            field(rsrc1, 12, 8)
                | (field(rsrc1, 21, 1) * Mode::DX10_CLAMP)
                | (field(rsrc1, 23, 1) * Mode::IEEE),
        );
        self.rsrc2 = rsrc2;
        let used = self.fill_user_registers(properties);
        self.preload_arguments(properties, used, memory)
    }

    /// Puts the arguments that the kernel asks for in the user registers from `first` on.
    fn preload_arguments(
        &mut self,
        properties: u32,
        first: usize,
        memory: &mut dyn Memory,
    ) -> Result<(), Cause> {
        let (count, offset) = (field(properties, 16, 7), field(properties, 23, 9));
        self.start = self.entry;
        if count == 0 {
            return Ok(());
        }
        self.start = self.entry.wrapping_add(PRELOAD_PROLOGUE_BYTES);
        let registers = self.user_registers[first..]
            .get_mut(..count as usize)
            .ok_or(Cause::InvalidLaunch("more than 16 user registers"))?;
        for (register, word) in registers.iter_mut().zip(u64::from(offset)..) {
            let mut bytes = [0; 4];
            memory.read(
                self.launch.kernarg_address.wrapping_add(4 * word),
                &mut bytes,
            )?;
            *register = u32::from_le_bytes(bytes);
        }
        Ok(())
    }

    /// Returns how many it has filled.
    fn fill_user_registers(&mut self, properties: u32) -> usize {
        let pair = |value: u64| [value as u32, (value >> 32) as u32];
        let launch = &self.launch;
        let candidates: [&[u32]; 7] = [
            &PRIVATE_BUFFER,
            &pair(launch.packet_address),
            &pair(launch.queue_address),
            &pair(launch.kernarg_address),
            &pair(launch.dispatch_id),
            &[0, 0], // The base of flat scratch: every wave has a private memory of its own.
            &[launch.private_segment_size.next_multiple_of(4)],
        ];
        self.user_registers = [0; 16];
        let mut next = 0;
        for (enable, words) in (0..).zip(candidates) {
            if bit(properties, enable) {
                self.user_registers[next..next + words.len()].copy_from_slice(words);
                next += words.len();
            }
        }
        next
    }

    /// Workgroups along each dimension.
    pub fn workgroups(&self) -> [u32; 3] {
        std::array::from_fn(|axis| {
            self.launch.grid_size[axis].div_ceil(self.launch.workgroup_size[axis].into())
        })
    }

    /// The size of workgroup `id`, which is smaller at the far edges of the grid.
    pub fn workgroup_size(&self, id: [u32; 3]) -> [u32; 3] {
        std::array::from_fn(|axis| {
            let full = u32::from(self.launch.workgroup_size[axis]);
            full.min(self.launch.grid_size[axis] - id[axis] * full)
        })
    }

    /// Makes `wave` the `index`th of workgroup `id`, whose size is `size`.
    pub fn start_wave(&self, wave: &mut Wave, id: [u32; 3], size: [u32; 3], index: u32) {
        let work_items: u32 = size.iter().product();
        let first = index * LANES as u32;
        wave.reset(self.start, self.mode);
        wave.set(EXEC, low_bits((work_items - first).min(LANES as u32)));
        wave.scalars[..16].copy_from_slice(&self.user_registers);

        // The last system register is the wave's offset in private memory, which stays zero.
        let info = u32::from(index == 0) << 31 | work_items.div_ceil(LANES as u32);
        let mut next = field(self.rsrc2, 1, 5) as usize;
        for (enable, value) in [(7, id[0]), (8, id[1]), (9, id[2]), (10, info)] {
            if bit(self.rsrc2, enable) {
                wave.scalars[next] = value;
                next += 1;
            }
        }

        // v0 holds the work-item's id, ten bits for each dimension that the kernel asked for.
        let v0 = Operand::Vector { first: 0, count: 1 };
        if work_items == size[0] {
            wave.update(v0, 0, u64::MAX, |lane, _| first + lane as u32);
        } else {
            let wanted = low_bits(10 * (field(self.rsrc2, 11, 2) + 1)) as u32;
            wave.update(v0, 0, wave.exec(), |lane, _| {
                let n = first + lane as u32;
                let (x, y, z) = (n % size[0], n / size[0] % size[1], n / size[0] / size[1]);
                (x | y << 10 | z << 20) & wanted
            });
        }
    }
}
