//! Counts the library's calls, and carries a failure from its threads to the main one.

use std::sync::{Condvar, Mutex};
use std::time::Duration;

use anyhow::{Error, Result, ensure};

use crate::options::Intercept;

/// How long after the last kernel its handler may come.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Default)]
pub struct Tally {
    callbacks: u64,
    handlers: u64,
}

#[derive(Default)]
pub struct Progress {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    seen: Tally,
    first_failure: Option<Error>,
}

impl Tally {
    /// Adds the calls that so many profiled dispatches are due.
    pub fn expect(&mut self, intercept: Intercept, dispatches: u64) {
        if intercept != Intercept::Off {
            self.callbacks += dispatches;
        }
        if intercept == Intercept::Timed {
            self.handlers += dispatches;
        }
    }
}

impl Progress {
    pub fn callback_ended(&self, outcome: Result<()>) {
        self.note(outcome, |seen| seen.callbacks += 1);
    }

    pub fn handler_ended(&self, outcome: Result<()>) {
        self.note(outcome, |seen| seen.handlers += 1);
    }

    /// Waits for the handlers that are still due, then checks that all went as `expected`.
    pub fn wait_for(&self, expected: Tally) -> Result<()> {
        let pending = |state: &mut State| {
            state.first_failure.is_none()
                && state.seen.callbacks == expected.callbacks
                && state.seen.handlers < expected.handlers
        };
        let state = self.state.lock().unwrap();
        let (mut state, _) = self
            .changed
            .wait_timeout_while(state, PATIENCE, pending)
            .unwrap();
        if let Some(failure) = state.first_failure.take() {
            return Err(failure);
        }
        for (what, seen, expected) in [
            (
                "dispatch callback",
                state.seen.callbacks,
                expected.callbacks,
            ),
            ("handler", state.seen.handlers, expected.handlers),
        ] {
            ensure!(
                seen == expected,
                "the {what} ran {seen} times instead of {expected}"
            );
        }
        Ok(())
    }

    fn note(&self, outcome: Result<()>, count: impl FnOnce(&mut Tally)) {
        let mut state = self.state.lock().unwrap();
        count(&mut state.seen);
        state.first_failure = state.first_failure.take().or(outcome.err());
        self.changed.notify_all();
    }
}
