//! Pausing. Collection runs unless the program, the schedule or `hsaprof ctl` has paused it.

use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32};
use std::time::Duration;

use hsaprof_capture::flight::control::{self, Request};
use hsaprof_capture::tracing::{Event, Pause, Period};

use super::{emit, lock, tracer};
use crate::dispatch::Session;
use crate::record::recorder::Control;
use crate::sys::mode;
use crate::sys::os::{now_ns, spawn};

#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Reason {
    Program = control::PAUSED_BY_PROGRAM,
    Schedule = control::PAUSED_BY_SCHEDULE,
    Outside = control::PAUSED_FROM_OUTSIDE,
}

/// It outlasts a `fork`, and changes only under the lock of the [`State`].
static SWITCH: Switch = Switch {
    reasons: AtomicU8::new(0),
    generation: AtomicU32::new(0),
};

struct Switch {
    reasons: AtomicU8,
    /// Counts pauses and resumptions, so it is odd while paused.
    generation: AtomicU32,
}

#[derive(Default)]
pub struct State {
    since_ns: Option<u64>,
    has_timer: bool,
}

#[inline(always)]
pub fn generation() -> u32 {
    SWITCH.generation.load(Relaxed)
}

#[inline(always)]
pub fn is_paused_in(generation: u32) -> bool {
    generation % 2 == 1
}

/// Whether one pause lasted from the first generation to the second. Anything else is recorded,
/// so a recorded kernel always has its call and its ranges.
#[inline(always)]
pub fn covers(first: u32, second: u32) -> bool {
    is_paused_in(first) && first == second
}

pub fn set(reason: Reason, is_paused: bool) {
    let Some(mut state) = lock(&tracer().pause) else {
        return;
    };
    let before = SWITCH.reasons.load(Relaxed);
    let after = before & !(reason as u8) | if is_paused { reason as u8 } else { 0 };
    SWITCH.reasons.store(after, Relaxed);
    // Calls are recorded whenever kernels are.
    if before == 0 && after != 0 {
        mode::set_paused(true);
        SWITCH.generation.fetch_add(1, Relaxed);
        state.since_ns = Some(now_ns());
    } else if before != 0 && after == 0 {
        SWITCH.generation.fetch_add(1, Relaxed);
        mode::set_paused(false);
        state
            .since_ns
            .take()
            .inspect(|&start_ns| emit(until_now(start_ns)));
    }
}

/// Carries out the newest request of `hsaprof ctl`, and tells it how things stand.
pub fn answer(control: &Control, is_shut_down: bool) {
    control.is_shut_down.store(is_shut_down.into(), SeqCst);
    let request = control.request.load(SeqCst);
    if request != control.answer.load(Relaxed) {
        set(Reason::Outside, Request(request).pauses());
    }
    let reasons = SWITCH.reasons.load(Relaxed);
    control.pause_reasons.store(reasons.into(), Relaxed);
    control.answer.store(request, Release);
}

impl State {
    /// The part of a pause that has passed.
    pub fn so_far(&self) -> Option<Event> {
        self.since_ns.map(until_now)
    }

    /// Likewise, for the end of the capture. The rest will be a pause of its own.
    pub fn cut(&mut self) -> Option<Event> {
        let passed = self.so_far()?;
        self.since_ns = Some(now_ns());
        Some(passed)
    }
}

fn until_now(start_ns: u64) -> Event {
    let end_ns = now_ns();
    Event::Pause(Pause { start_ns, end_ns })
}

/// Pauses or resumes as the schedule says for now, and gives the time until it next changes.
pub fn follow(periods: &[Period], origin_ns: u64) -> Option<Duration> {
    let (is_collecting, remaining_ns) = phase(periods, now_ns().saturating_sub(origin_ns));
    set(Reason::Schedule, !is_collecting);
    remaining_ns.map(Duration::from_nanos)
}

/// Starts the thread that follows the schedule, unless this process has it.
pub fn start_timer(periods: &'static [Period], origin_ns: u64) -> std::io::Result<()> {
    let had_timer =
        lock(&tracer().pause).map(|mut state| std::mem::replace(&mut state.has_timer, true));
    if had_timer == Some(false) && follow(periods, origin_ns).is_some() {
        spawn("hsaprof-period", move || keep_time(periods, origin_ns))?;
    }
    Ok(())
}

/// It ends with the runtime, or it would keep alive a process whose other threads have all ended.
fn keep_time(periods: &[Period], origin_ns: u64) {
    const LONGEST_SLEEP: Duration = Duration::from_millis(250);
    while let Some(remaining) = follow(periods, origin_ns) {
        std::thread::sleep(remaining.min(LONGEST_SLEEP));
        if let Some(mut state) = lock(&tracer().pause)
            && Session::running().is_none()
        {
            return state.has_timer = false;
        }
    }
}

/// Whether to collect after `elapsed_ns`, and for how much longer that holds.
fn phase(periods: &[Period], mut elapsed_ns: u64) -> (bool, Option<u64>) {
    for period in periods {
        let cycle_ns = period.delay_ns.saturating_add(period.length_ns);
        if period.repeats == 0 || elapsed_ns / cycle_ns < period.repeats {
            return match elapsed_ns % cycle_ns {
                within if within < period.delay_ns => (false, Some(period.delay_ns - within)),
                within => (true, Some(cycle_ns - within)),
            };
        }
        elapsed_ns -= cycle_ns * period.repeats;
    }
    (false, None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_repeat_and_follow_each_other() {
        let periods = ["10:5:2", "0:20:1"].map(|text| Period::parse(text, 1).unwrap());
        let at = |elapsed_ns| phase(&periods, elapsed_ns);
        assert_eq!([at(0), at(10)], [(false, Some(10)), (true, Some(5))]);
        assert_eq!([at(16), at(29)], [(false, Some(9)), (true, Some(1))]);
        assert_eq!([at(30), at(50)], [(true, Some(20)), (false, None)]);
        let endless = [Period::parse("10:5:0", 1).unwrap()];
        assert_eq!(phase(&endless, 1_500_012), (true, Some(3)));
    }
}
