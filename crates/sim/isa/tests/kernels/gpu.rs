//! Just enough of a driver to run a kernel: one block of memory, a loader and a packet.

use std::collections::HashMap;
use std::path::Path;

use hsaprof_sim_isa::{BadAddress, Dispatch, Fault, Launch, Memory, Progress};
use object::{Object, ObjectSegment, ObjectSymbol};

use crate::llvm::Llvm;

/// The memory's layout. Its base is high enough to need both words of an address.
const BASE: u64 = 0x7f00_0000_0000;
const PACKET: u64 = BASE;
const ARGUMENTS: u64 = BASE + 0x100;
pub const DATA: u64 = BASE + 0x1000;
const CODE: u64 = BASE + 0x10_0000;
pub const END: u64 = BASE + 0x40_0000;

/// More instructions than any test executes.
const BUDGET: u64 = 50_000_000;

pub struct Gpu {
    bytes: Vec<u8>,
    symbols: HashMap<String, u64>,
    pub interrupts: Vec<u32>,
}

impl Gpu {
    pub fn load(code_object: &Path) -> Self {
        let file = std::fs::read(code_object).unwrap();
        let elf = object::File::parse(&*file).unwrap();
        let symbols = elf
            .symbols()
            .map(|symbol| (symbol.name().unwrap().to_owned(), CODE + symbol.address()));
        let mut gpu = Self {
            bytes: vec![0; (END - BASE) as usize],
            symbols: symbols.collect(),
            interrupts: Vec::new(),
        };
        for segment in elf.segments() {
            gpu.write(CODE + segment.address(), segment.data().unwrap())
                .unwrap();
        }
        gpu
    }

    /// Loads kernels `k0`, `k1` and so on, whose instructions are separated by `;` or lines. They
    /// start with the private buffer in `s[0:3]`, and have 16 vector and 8 accumulation registers.
    pub fn assemble(llvm: &Llvm, bodies: &[impl AsRef<str>]) -> Self {
        let kernel = |(n, body): (usize, &str)| {
            format!(
                ".text\n.p2align 8\nk{n}:\n{}\ns_endpgm\n.rodata\n.p2align 6\n.amdhsa_kernel k{n}
                .amdhsa_user_sgpr_private_segment_buffer 1
                .amdhsa_next_free_vgpr 24\n.amdhsa_accum_offset 16\n.amdhsa_next_free_sgpr 32
                .amdhsa_float_denorm_mode_32 3
                .amdhsa_group_segment_fixed_size 1024\n.amdhsa_private_segment_fixed_size 64
                .end_amdhsa_kernel\n",
                body.replace(';', "\n")
            )
        };
        let source: String = bodies
            .iter()
            .map(AsRef::as_ref)
            .enumerate()
            .map(kernel)
            .collect();
        Self::load(&llvm.assemble(&source))
    }

    /// Writes a packet and arguments for `kernel`, as a runtime would.
    pub fn prepare(
        &mut self,
        kernel: &str,
        grid_size: [u32; 3],
        workgroup_size: [u16; 3],
        arguments: &[u64],
    ) -> Launch {
        let kernel_object = self.symbols[&format!("{kernel}.kd")];
        let descriptor = self.words(kernel_object, 16);
        let dynamic_stack = if descriptor[14] & 1 << 11 != 0 {
            2048
        } else {
            0
        };
        self.write(
            PACKET + 4,
            workgroup_size.map(u16::to_le_bytes).as_flattened(),
        )
        .unwrap();
        self.set_u64s(ARGUMENTS, arguments);
        Launch {
            workgroup_size,
            grid_size,
            group_segment_size: descriptor[0],
            private_segment_size: descriptor[1] + dynamic_stack,
            kernel_object,
            kernarg_address: ARGUMENTS,
            packet_address: PACKET,
            lds_aperture: 1 << 48,
            scratch_aperture: 2 << 48,
            // Version 4 code finds the apertures at this offset in the queue.
            queue_address: self.set_u64s(BASE + 0x840, &[2 << 48 | 1 << 16]) - 0x40,
            dispatch_id: 0,
        }
    }

    pub fn finish(&mut self, launch: Launch) -> Result<Dispatch, Fault> {
        let mut dispatch = Dispatch::new(launch, self)?;
        assert_eq!(dispatch.run(self, BUDGET)?, Progress::Finished);
        Ok(dispatch)
    }

    /// Runs a one-dimensional grid.
    pub fn run(
        &mut self,
        kernel: &str,
        items: u32,
        per_workgroup: u16,
        arguments: &[u64],
    ) -> Result<Dispatch, Fault> {
        let launch = self.prepare(kernel, [items, 1, 1], [per_workgroup, 1, 1], arguments);
        self.finish(launch)
    }

    /// Returns `address`.
    pub fn set_u64s(&mut self, address: u64, values: &[u64]) -> u64 {
        let bytes: Vec<_> = values
            .iter()
            .flat_map(|value| value.to_le_bytes())
            .collect();
        self.write(address, &bytes).unwrap();
        address
    }

    pub fn words(&mut self, address: u64, count: usize) -> Vec<u32> {
        let bytes = self.slice(address, 4 * count).unwrap();
        bytes
            .as_chunks()
            .0
            .iter()
            .map(|&word| u32::from_le_bytes(word))
            .collect()
    }

    pub fn u64s(&mut self, address: u64, count: usize) -> Vec<u64> {
        let bytes = self.slice(address, 8 * count).unwrap();
        bytes
            .as_chunks()
            .0
            .iter()
            .map(|&word| u64::from_le_bytes(word))
            .collect()
    }

    fn slice(&mut self, address: u64, length: usize) -> Result<&mut [u8], BadAddress> {
        let rest = self.bytes.get_mut(address.wrapping_sub(BASE) as usize..);
        rest.and_then(|rest| rest.get_mut(..length))
            .ok_or(BadAddress(address))
    }
}

impl Memory for Gpu {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), BadAddress> {
        bytes.copy_from_slice(self.slice(address, bytes.len())?);
        Ok(())
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), BadAddress> {
        self.slice(address, bytes.len())?.copy_from_slice(bytes);
        Ok(())
    }

    fn update_u32(&mut self, address: u64, update: &dyn Fn(u32) -> u32) -> Result<u32, BadAddress> {
        let bytes = self.slice(address, 4)?;
        let old = u32::from_le_bytes(bytes.try_into().unwrap());
        bytes.copy_from_slice(&update(old).to_le_bytes());
        Ok(old)
    }

    fn update_u64(&mut self, address: u64, update: &dyn Fn(u64) -> u64) -> Result<u64, BadAddress> {
        let bytes = self.slice(address, 8)?;
        let old = u64::from_le_bytes(bytes.try_into().unwrap());
        bytes.copy_from_slice(&update(old).to_le_bytes());
        Ok(old)
    }

    fn interrupt(&mut self, id: u32) -> bool {
        self.interrupts.push(id);
        true
    }
}
