//! Counter registers belong to the device, so its queues take turns, one kernel each.
//!
//! Turns go in the order in which queues reach their kernels. In the order of submission, an earlier
//! kernel that waits for a later one in another queue would never start. Kernels that must run at
//! the same time still would not. So a kernel that keeps another waiting past the timeout is
//! overdue: others run beside it, in this launch and in all its later ones, and none is counted.

use std::collections::VecDeque;

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::device_lock::DeviceLock;

pub struct Turns(Mutex<State>);

/// One dispatch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TurnId {
    pub dispatch_id: u64,
    pub kernel_id: u32,
}

/// Who else used the GPU during a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    Kernel,
    Process,
}

impl Overlap {
    pub fn explain(self) -> &'static str {
        match self {
            Self::Kernel => {
                "each ran at the same time as another kernel, because one of them had kept the \
                 other waiting for longer than HSAPROF_PMC_PATIENCE_MS"
            }
            Self::Process => {
                "another process held the GPU's counters for longer than HSAPROF_PMC_PATIENCE_MS, \
                 or would not wait that long for ours"
            }
        }
    }
}

struct State {
    /// With the time at which each first asked.
    waiting: VecDeque<(TurnId, u64)>,
    running: Vec<(TurnId, Option<Overlap>)>,
    /// When the last turn began. Nobody has been waiting for that kernel for longer.
    last_start_ns: u64,
    overdue_kernels: FxHashSet<u32>,
    others: DeviceLock,
}

impl Turns {
    pub fn new(others: DeviceLock) -> Self {
        Self(Mutex::new(State {
            waiting: VecDeque::new(),
            running: Vec::new(),
            last_start_ns: 0,
            overdue_kernels: FxHashSet::default(),
            others,
        }))
    }

    /// `None` if the kernel must keep its place and ask again. Otherwise it may run now, and the
    /// error says that it will not be alone.
    pub fn ask(&self, id: TurnId, now_ns: u64, timeout_ns: u64) -> Option<Result<(), Overlap>> {
        let state = &mut *self.0.lock();
        if !state.waiting.iter().any(|&(other, _)| other == id) {
            state.waiting.push_back((id, now_ns));
        }
        let &(_, since_ns) = state.waiting.front().filter(|first| first.0 == id)?;
        let is_late = now_ns.saturating_sub(since_ns.max(state.last_start_ns)) > timeout_ns;
        let overlap = if state.running.is_empty() {
            state.others.enter(is_late).then_some(())?;
            state.others.is_intruding().then_some(Overlap::Process)
        } else {
            let kernels = state.running.iter().map(|(turn, _)| turn.kernel_id);
            if !kernels
                .clone()
                .any(|kernel| state.overdue_kernels.contains(&kernel))
            {
                is_late.then_some(())?;
                state.overdue_kernels.extend(kernels);
            }
            for (_, overlap) in &mut state.running {
                overlap.get_or_insert(Overlap::Kernel);
            }
            Some(Overlap::Kernel)
        };
        state.waiting.pop_front();
        state.last_start_ns = now_ns;
        state.running.push((id, overlap));
        Some(overlap.map_or(Ok(()), Err))
    }

    /// For a running kernel that has held up a packet of its own queue, and whether that `is_late`.
    /// True if the kernel is overdue.
    pub fn check_overdue(&self, id: TurnId, is_late: bool) -> bool {
        let kernels = &mut self.0.lock().overdue_kernels;
        kernels.extend(is_late.then_some(id.kernel_id));
        kernels.contains(&id.kernel_id)
    }

    /// Ends the turn, or the wait for it. The error says that the kernel was not alone.
    pub fn leave(&self, id: TurnId) -> Result<(), Overlap> {
        let state = &mut *self.0.lock();
        state.waiting.retain(|&(other, _)| other != id);
        let Some(place) = state.running.iter().position(|&(other, _)| other == id) else {
            state.others.stop_waiting();
            return Ok(());
        };
        let (_, mut overlap) = state.running.remove(place);
        if state.running.is_empty() && !state.others.leave() {
            overlap.get_or_insert(Overlap::Process);
        }
        overlap.map_or(Ok(()), Err)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALONE: Option<Result<(), Overlap>> = Some(Ok(()));
    const BESIDE: Option<Result<(), Overlap>> = Some(Err(Overlap::Kernel));

    /// Dispatches 1 and 11 are of one kernel.
    fn id(dispatch_id: u64) -> TurnId {
        let kernel_id = dispatch_id as u32 % 10;
        TurnId {
            dispatch_id,
            kernel_id,
        }
    }

    #[test]
    fn queues_go_in_the_order_of_asking() {
        let turns = Turns::new(DeviceLock::default());
        let ask = |dispatch| turns.ask(id(dispatch), 0, 10);
        assert_eq!([7, 3, 5].map(ask), [ALONE, None, None]);
        assert_eq!(turns.leave(id(7)), Ok(()));
        assert_eq!([17, 5, 3].map(ask), [None, None, ALONE]);
    }

    #[test]
    fn a_kernel_is_waited_for_once_and_those_beside_it_are_spoilt() {
        let turns = Turns::new(DeviceLock::default());
        let ask = |dispatch, now_ns| turns.ask(id(dispatch), now_ns, 10);
        assert_eq!([ask(1, 0), ask(2, 100), ask(2, 110)], [ALONE, None, None]);
        assert_eq!([ask(2, 111), ask(3, 112)], [BESIDE; 2]);
        assert_eq!(
            [1, 2, 3].map(|dispatch| Some(turns.leave(id(dispatch)))),
            [BESIDE; 3]
        );

        assert_eq!([ask(11, 200), ask(12, 200)], [ALONE, BESIDE]);
        assert_eq!(
            [11, 12].map(|dispatch| Some(turns.leave(id(dispatch)))),
            [BESIDE; 2]
        );
        // The kernel that only waited is still waited for.
        assert_eq!([ask(22, 300), ask(21, 300)], [ALONE, None]);
    }
}
