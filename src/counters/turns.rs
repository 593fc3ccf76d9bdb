//! Counter registers belong to the device, so its queues take turns, one kernel each.
//!
//! Turns go in the order in which queues reach their kernels. In the order of submission, an earlier
//! kernel that waits for a later one in another queue would never start. Kernels that must run at
//! the same time still would not, so one that keeps others waiting for too long loses its privacy.

use std::collections::VecDeque;

use parking_lot::Mutex;

#[derive(Default)]
pub struct Turns(Mutex<State>);

#[derive(Default)]
struct State {
    /// Queue ids.
    waiting: VecDeque<u32>,
    running: Vec<Turn>,
}

struct Turn {
    queue_id: u32,
    since_ns: u64,
    was_alone: bool,
}

impl Turns {
    /// True if the queue may run its kernel now. Else it keeps its place, and asks again.
    pub fn ask(&self, queue_id: u32, now_ns: u64, patience_ns: u64) -> bool {
        let State { waiting, running } = &mut *self.0.lock();
        if !waiting.contains(&queue_id) {
            waiting.push_back(queue_id);
        }
        let is_overdue = |turn: &Turn| now_ns.saturating_sub(turn.since_ns) > patience_ns;
        if waiting.front() != Some(&queue_id) || !running.iter().all(is_overdue) {
            return false;
        }
        waiting.pop_front();
        running.iter_mut().for_each(|turn| turn.was_alone = false);
        running.push(Turn {
            queue_id,
            since_ns: now_ns,
            was_alone: running.is_empty(),
        });
        true
    }

    /// Ends the queue's turn, or its wait. True if it had the device to itself.
    pub fn leave(&self, queue_id: u32) -> bool {
        let State { waiting, running } = &mut *self.0.lock();
        waiting.retain(|&other| other != queue_id);
        let at = running.iter().position(|turn| turn.queue_id == queue_id);
        at.is_some_and(|at| running.remove(at).was_alone)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queues_go_in_the_order_of_asking() {
        let turns = Turns::default();
        let ask = |queue| turns.ask(queue, 0, 10);
        assert_eq!([ask(7), ask(3), ask(5)], [true, false, false]);
        assert!(turns.leave(7));
        assert_eq!([ask(7), ask(5), ask(3)], [false, false, true]);
    }

    #[test]
    fn an_overdue_kernel_is_joined_and_spoils_both() {
        let turns = Turns::default();
        assert!(turns.ask(1, 0, 10) && !turns.ask(2, 10, 10));
        assert!(turns.ask(2, 11, 10) && !turns.ask(3, 12, 10));
        assert_eq!([turns.leave(1), turns.leave(2)], [false, false]);
        assert!(turns.ask(3, 13, 10) && turns.leave(3));
    }
}
