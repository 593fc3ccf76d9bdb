//! One resident workgroup: its waves, their turns, its LDS and its barrier.

use crate::code::{self, Code};
use crate::execute::{self, Context, Lanes};
use crate::kernel::Kernel;
use crate::opcode::Encoding::{Flat, Global, Scratch};
use crate::wave::{LANES, State, Wave};
use crate::{Class, Executed, Fault, Memory, UnitWork};

/// Instructions that a wave may execute before the next one has its turn.
const TURN: u32 = 256;

/// The clock advances by this much with every instruction of the dispatch.
const CYCLES_PER_INSTRUCTION: u64 = 4;

/// What the workgroups of a dispatch share.
#[derive(Default)]
pub struct Shared {
    pub kernel: Kernel,
    pub code: Code,
    pub lanes: Box<Lanes>,
    pub counts: [u64; Class::COUNT],
    pub cycles: u64,
    pub work: UnitWork,
}

/// Why [`Workgroup::run`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    OutOfBudget,
    /// Every wave has had a turn, and some have more to do.
    Yielded,
    Ended,
}

#[derive(Default)]
pub struct Workgroup {
    id: [u32; 3],
    /// Only the first `wave_count` are in use; the rest keep their buffers for later.
    waves: Vec<Wave>,
    wave_count: usize,
    lds: Vec<u8>,
    /// The wave whose turn it is, and the instructions it has executed in that turn.
    current: usize,
    used: u32,
}

impl Workgroup {
    pub fn start(&mut self, kernel: &Kernel, id: [u32; 3]) {
        let size = kernel.workgroup_size(id);
        (self.id, self.current, self.used) = (id, 0, 0);
        self.wave_count = (size.iter().product::<u32>() as usize).div_ceil(LANES);
        if self.waves.len() < self.wave_count {
            self.waves.resize_with(self.wave_count, Wave::default);
        }
        for (index, wave) in (0..).zip(&mut self.waves[..self.wave_count]) {
            kernel.start_wave(wave, id, size, index);
        }
        self.lds.clear();
        self.lds.resize(kernel.lds_size, 0);
    }

    /// Gives each wave a turn. When the budget runs out first, the next call carries on from the
    /// same point, so the order of instructions does not depend on budgets.
    pub fn run(
        &mut self,
        shared: &mut Shared,
        memory: &mut dyn Memory,
        budget: &mut u64,
    ) -> Result<Pause, Fault> {
        let Shared {
            kernel,
            code,
            lanes,
            counts,
            cycles,
            work: all_work,
        } = shared;
        let waves = &mut self.waves[..self.wave_count];
        while let Some(wave) = waves.get_mut(self.current) {
            let mut context = Context {
                wave,
                lds: &mut self.lds,
                memory,
                kernel,
                lanes,
                cycles,
                work: UnitWork::default(),
            };
            while context.wave.state == State::Running && self.used < TURN {
                if *budget == 0 {
                    return Ok(Pause::OutOfBudget);
                }
                let (pc, lanes) = (context.wave.pc, context.wave.exec());
                let executed = code
                    .fetch(pc, kernel, context.memory)
                    .and_then(|instruction| {
                        execute::step(&mut context, instruction).map(|()| instruction.opcode)
                    });
                let opcode = executed.map_err(|cause| Fault {
                    cause,
                    place: Some(code::place(pc, kernel, self.id, context.memory)),
                })?;
                counts[opcode.class as usize] += 1;
                let work = std::mem::take(&mut context.work);
                *all_work += work;
                context.memory.executed(Executed {
                    name: opcode.name,
                    work,
                    workgroup: self.id,
                    class: opcode.class,
                    flat: matches!(opcode.encoding, Flat | Global | Scratch),
                    lanes,
                });
                *context.cycles += CYCLES_PER_INSTRUCTION;
                *budget -= 1;
                self.used += 1;
            }
            (self.current, self.used) = (self.current + 1, 0);
        }
        self.current = 0;

        if waves.iter().all(|wave| wave.state == State::Ended) {
            return Ok(Pause::Ended);
        }
        // A barrier does not wait for waves that have ended.
        let release = waves
            .iter()
            .all(|wave| matches!(wave.state, State::AtBarrier | State::Ended));
        let waiting = if release {
            State::AtBarrier
        } else {
            State::Sleeping
        };
        for wave in waves.iter_mut().filter(|wave| wave.state == waiting) {
            wave.state = State::Running;
        }
        Ok(Pause::Yielded)
    }
}
