//! One running kernel.

use crate::{Cause, Fault, Launch, Memory, Place};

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
    entry: u64,
    waves: u64,
    instructions: u64,
}

impl Dispatch {
    /// Reads the kernel descriptor and prepares to run. Executes nothing yet.
    pub fn new(launch: Launch, memory: &mut dyn Memory) -> Result<Self, Fault> {
        let mut dispatch = Self::default();
        dispatch.restart(launch, memory)?;
        Ok(dispatch)
    }

    /// Like [`Dispatch::new`], but keeps this value's buffers, so that a queue that reuses one
    /// `Dispatch` stops allocating.
    pub fn restart(&mut self, launch: Launch, memory: &mut dyn Memory) -> Result<(), Fault> {
        let mut offset = [0; 8];
        memory
            .read(launch.kernel_object + 16, &mut offset)
            .map_err(Cause::from)?;
        self.entry = launch
            .kernel_object
            .wrapping_add(u64::from_le_bytes(offset));
        self.waves = launch
            .grid_size
            .iter()
            .map(|&n| u64::from(n))
            .product::<u64>()
            .div_ceil(64);
        self.instructions = 0;
        Ok(())
    }

    /// Executes at most `budget` instructions, each for one wave.
    pub fn run(&mut self, memory: &mut dyn Memory, budget: u64) -> Result<Progress, Fault> {
        let mut word = [0; 4];
        memory.read(self.entry, &mut word).map_err(Cause::from)?;
        let word = u32::from_le_bytes(word);
        if word != 0xBF81_0000 {
            let place = Place {
                offset: 0,
                words: vec![word],
                mnemonic: None,
                workgroup: [0; 3],
            };
            return Err(Fault {
                cause: Cause::UnknownInstruction,
                place: Some(place),
            });
        }
        self.instructions = self.waves.min(self.instructions.saturating_add(budget));
        Ok(if self.instructions == self.waves {
            Progress::Finished
        } else {
            Progress::Running
        })
    }

    /// Instructions executed so far, counted once per wave.
    pub fn instructions(&self) -> u64 {
        self.instructions
    }
}
