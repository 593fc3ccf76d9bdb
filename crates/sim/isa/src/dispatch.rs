//! One running kernel: which workgroups are resident, and whose turn it is.
//!
//! Workgroups start in order, x first. The resident ones take turns, and each round admits one
//! more. So short workgroups come and go one at a time, while those that wait for later ones pile
//! up until the wait is met or the device is full.

use crate::wave::LANES;
use crate::workgroup::{Pause, Shared, Workgroup};
use crate::{Class, Fault, Launch, Memory};

/// More waves than a gfx90a holds, so that any grid that it runs all at once runs here too.
const MAX_RESIDENT_WAVES: usize = 4096;

/// A bound on the LDS and private memory of the resident workgroups.
const MAX_RESIDENT_BYTES: usize = 256 << 20;

/// How far [`Dispatch::run`] got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Every wave has ended.
    Finished,
    /// The budget is spent; call `run` again.
    Running,
}

/// A kernel in execution. The default value is a finished dispatch, ready for `restart`.
#[derive(Default)]
pub struct Dispatch {
    shared: Shared,
    /// The first `resident` are running, oldest first; the rest keep their buffers for later.
    workgroups: Vec<Workgroup>,
    resident: usize,
    /// The resident workgroup whose turn it is.
    current: usize,
    /// The id of the next workgroup to start, and the bound on each of its coordinates.
    next: Option<[u32; 3]>,
    extent: [u32; 3],
}

impl Dispatch {
    /// Reads the kernel descriptor and prepares to run. Executes nothing yet.
    pub fn new(launch: Launch, memory: &mut dyn Memory) -> Result<Self, Fault> {
        let mut dispatch = Self::default();
        dispatch.restart(launch, memory)?;
        Ok(dispatch)
    }

    /// Like [`Dispatch::new`], but keeps this value's buffers and decoded instructions, so that a
    /// queue that reuses one `Dispatch` stops allocating. Nothing else carries over.
    pub fn restart(&mut self, launch: Launch, memory: &mut dyn Memory) -> Result<(), Fault> {
        (self.resident, self.current, self.next) = (0, 0, None);
        (self.shared.counts, self.shared.cycles, self.shared.work) = Default::default();
        self.shared.code.begin_dispatch();
        self.shared.kernel.load(launch, memory)?;
        self.extent = self.shared.kernel.workgroups();
        self.next = (!self.extent.contains(&0)).then_some([0; 3]);
        Ok(())
    }

    /// Executes at most `budget` instructions, each for one wave. How the work is split into calls
    /// changes neither results nor counts. After a fault the dispatch can only be restarted.
    pub fn run(&mut self, memory: &mut dyn Memory, mut budget: u64) -> Result<Progress, Fault> {
        loop {
            if self.current == self.resident {
                self.current = 0;
                self.admit();
                if self.resident == 0 {
                    return Ok(Progress::Finished);
                }
            }
            match self.workgroups[self.current].run(&mut self.shared, memory, &mut budget)? {
                Pause::OutOfBudget => return Ok(Progress::Running),
                Pause::Yielded => self.current += 1,
                Pause::Ended => {
                    self.workgroups[self.current..self.resident].rotate_left(1);
                    self.resident -= 1;
                }
            }
        }
    }

    /// What is running.
    pub fn launch(&self) -> Launch {
        self.shared.kernel.launch
    }

    /// Instructions executed so far, counted once per wave.
    pub fn instructions(&self) -> u64 {
        self.shared.counts.iter().sum()
    }

    /// The part of [`Dispatch::instructions`] that belongs to `class`.
    pub fn instructions_of(&self, class: Class) -> u64 {
        self.shared.counts[class as usize]
    }

    /// Of all instructions so far.
    pub fn unit_work(&self) -> crate::UnitWork {
        self.shared.work
    }

    /// Starts the next workgroup, if there is one and it has room.
    fn admit(&mut self) {
        let Some(id) = self.next else { return };
        let kernel = &self.shared.kernel;
        let waves = kernel
            .launch
            .workgroup_size
            .map(usize::from)
            .iter()
            .product::<usize>()
            .div_ceil(LANES);
        let bytes = kernel.lds_size + waves * LANES * kernel.private_size;
        let wanted = self.resident + 1;
        if wanted * waves > MAX_RESIDENT_WAVES || wanted * bytes > MAX_RESIDENT_BYTES {
            return;
        }
        if self.workgroups.len() < wanted {
            self.workgroups.push(Workgroup::default());
        }
        self.workgroups[self.resident].start(kernel, id);
        self.resident = wanted;

        let [x, y, z] = id;
        let successors = [[x + 1, y, z], [0, y + 1, z], [0, 0, z + 1]];
        self.next = (0..3)
            .find(|&axis| id[axis] + 1 < self.extent[axis])
            .map(|axis| successors[axis]);
    }
}
