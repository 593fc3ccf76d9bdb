//! Counter registers belong to the device, so its queues take turns, one kernel each.
//!
//! Turns go in the order in which queues reach their kernels. In the order of submission, an earlier
//! kernel that waits for a later one in another queue would never start. Kernels that must run at
//! the same time still would not, so one that keeps another waiting for too long loses its privacy.

use std::collections::VecDeque;

use parking_lot::Mutex;

use super::device_lock::DeviceLock;

pub struct Turns(Mutex<State>);

struct State {
    /// Queue ids, and when each first asked.
    waiting: VecDeque<(u32, u64)>,
    running: Vec<Turn>,
    /// When the last turn began. Nobody has been waiting for that kernel for longer.
    last_start_ns: u64,
    others: DeviceLock,
}

struct Turn {
    queue_id: u32,
    was_alone: bool,
    /// It has kept one waiting for too long, so nobody waits for it again.
    is_overdue: bool,
}

impl Turns {
    pub fn new(others: DeviceLock) -> Self {
        Self(Mutex::new(State {
            waiting: VecDeque::new(),
            running: Vec::new(),
            last_start_ns: 0,
            others,
        }))
    }

    /// True if the queue may run its kernel now. Else it keeps its place, and asks again.
    pub fn ask(&self, queue_id: u32, now_ns: u64, patience_ns: u64) -> bool {
        let state = &mut *self.0.lock();
        if !state.waiting.iter().any(|&(other, _)| other == queue_id) {
            state.waiting.push_back((queue_id, now_ns));
        }
        let Some(&(_, since_ns)) = state.waiting.front().filter(|first| first.0 == queue_id) else {
            return false;
        };
        let is_late = now_ns.saturating_sub(since_ns.max(state.last_start_ns)) > patience_ns;
        let is_free = match state.running.is_empty() {
            true => state.others.enter(is_late),
            false => is_late || state.running.iter().all(|turn| turn.is_overdue),
        };
        if is_free {
            state.waiting.pop_front();
            state.last_start_ns = now_ns;
            for turn in &mut state.running {
                (turn.was_alone, turn.is_overdue) = (false, true);
            }
            state.running.push(Turn {
                queue_id,
                was_alone: state.running.is_empty(),
                is_overdue: false,
            });
        }
        is_free
    }

    /// Ends the queue's turn, or its wait. True if it had the device to itself.
    pub fn leave(&self, queue_id: u32) -> bool {
        let state = &mut *self.0.lock();
        state.waiting.retain(|&(other, _)| other != queue_id);
        let Some(at) = (state.running.iter()).position(|turn| turn.queue_id == queue_id) else {
            state.others.stop_waiting();
            return false;
        };
        let was_alone = state.running.remove(at).was_alone;
        state.running.is_empty() && state.others.leave() && was_alone
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queues_go_in_the_order_of_asking() {
        let turns = Turns::new(DeviceLock::default());
        let ask = |queue| turns.ask(queue, 0, 10);
        assert_eq!([ask(7), ask(3), ask(5)], [true, false, false]);
        assert!(turns.leave(7));
        assert_eq!([ask(7), ask(5), ask(3)], [false, false, true]);
    }

    #[test]
    fn patience_counts_the_wait_for_one_kernel_and_then_both_are_spoilt() {
        let turns = Turns::new(DeviceLock::default());
        assert!(turns.ask(1, 0, 10));
        assert!(!turns.ask(2, 100, 10) && !turns.ask(3, 100, 10) && !turns.ask(2, 110, 10));
        assert!(turns.ask(2, 111, 10) && !turns.ask(3, 112, 10));
        assert!(!turns.leave(2) && turns.ask(3, 113, 10));
        assert_eq!([turns.leave(1), turns.leave(3)], [false, false]);
        assert!(turns.ask(3, 114, 10) && turns.leave(3));
    }
}
