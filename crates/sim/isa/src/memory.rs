//! The GPU's virtual address space, as the driver presents it to kernels.

use crate::Class;

/// An access touched memory that the GPU cannot reach. Holds the address of the access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("bad address {0:#x}")]
pub struct BadAddress(pub u64);

/// One instruction of one wave, as performance counters see it.
#[derive(Clone, Copy, Debug)]
pub struct Executed {
    /// The id of the wave's workgroup.
    pub workgroup: [u32; 3],
    /// The unit that it kept busy.
    pub class: Class,
    /// Whether it is a flat, global or scratch access.
    pub flat: bool,
    /// The execution mask before it.
    pub lanes: u64,
    /// Such as `v_fma_f32`.
    pub name: &'static str,
    pub work: UnitWork,
}

/// What instructions give the matrix units and LDS to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UnitWork {
    pub matrix_cycles: u64,
    /// Multiplications and additions.
    pub matrix_operations: u64,
    pub lds_cycles: u64,
    /// The part of `lds_cycles` that is due to bank conflicts.
    pub lds_conflicts: u64,
}

impl std::ops::AddAssign for UnitWork {
    fn add_assign(&mut self, more: Self) {
        self.matrix_cycles += more.matrix_cycles;
        self.matrix_operations += more.matrix_operations;
        self.lds_cycles += more.lds_cycles;
        self.lds_conflicts += more.lds_conflicts;
    }
}

/// Global memory, by GPU virtual address. Code, descriptors and kernel arguments are read through
/// it too. LDS and private memory are the interpreter's own and never come here.
///
/// One access may cover all the lanes of a wave. When such an access fails it is repeated lane by
/// lane, so an implementation may refuse a range that spans two allocations.
pub trait Memory {
    /// Fills `bytes` from `address`.
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), BadAddress>;

    /// Stores `bytes` at `address`.
    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), BadAddress>;

    /// Atomically replaces the word at `address`, which is aligned, by `update` of it, and returns
    /// the old value. `update` is pure, so a compare-and-swap loop may call it repeatedly.
    fn update_u32(&mut self, address: u64, update: &dyn Fn(u32) -> u32) -> Result<u32, BadAddress>;

    /// The 64-bit form of [`Memory::update_u32`].
    fn update_u64(&mut self, address: u64, update: &dyn Fn(u64) -> u64) -> Result<u64, BadAddress>;

    /// Interrupts the host on behalf of the driver's event `id`, as a kernel does after changing a
    /// signal. `printf`, `assert` and `malloc` in kernels need this. Returns whether the driver
    /// takes interrupts from kernels; if not, the kernel faults.
    fn interrupt(&mut self, _id: u32) -> bool {
        false
    }

    /// For performance counters: some lanes of the current instruction access global memory.
    fn accessed(&mut self, _address: u64, _bytes: usize) {}

    /// For performance counters: the current instruction is complete.
    fn executed(&mut self, _instruction: Executed) {}
}
