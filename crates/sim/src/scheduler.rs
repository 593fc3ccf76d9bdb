//! The GPU thread: it serves every queue of every GPU in turn, and decides when to sleep.
//!
//! A doorbell is a plain store, so the thread has to look. It polls only while the program seems to
//! be waiting for it. Otherwise it naps and takes packets in batches, which leaves its core to the
//! program's threads and keeps it off the cache lines that the submitter is writing.

use std::time::Duration;
use std::{hint, panic, thread};

use anyhow::anyhow;

use crate::driver::Driver;
use crate::gpu::Activity;
use crate::{clock, os};

/// How long to poll after the program was last seen waiting.
const POLL_NS: u64 = 100_000;
/// After this many polls in a row that found nothing, only every `RETRY_EVERY`th chance is taken.
/// The program is slow to answer, or is waiting for the very core that the polling occupies.
const VAIN_POLLS: u32 = 2;
const RETRY_EVERY: u32 = 16;
const SHORTEST_NAP_NS: u64 = 100_000;
const LONGEST_NAP_NS: u64 = 1_000_000;
/// Going to sleep and waking take about this long, so a nearer deadline is polled for.
const WAKE_NS: u64 = 10_000;

pub fn run(driver: &Driver) {
    os::sharpen_timers();
    // If this thread merely died, the program would wait for it for ever.
    let _ = panic::catch_unwind(panic::AssertUnwindSafe(|| serve(driver)));
    os::stop(&anyhow!("internal error on the GPU thread"));
}

fn serve(driver: &Driver) {
    let mut pacer = Pacer::default();
    loop {
        let mut device = driver.device();
        if !device.has_queues() {
            drop(device);
            thread::park();
            pacer.poll_from(clock::now_ns());
            continue;
        }
        let activity = match device.pass(&driver.events) {
            Ok(activity) => activity,
            Err(error) => {
                // Our line comes first, since the runtime may abort as soon as it hears.
                os::complain(&error);
                if device.report(&error, &driver.events).is_none() {
                    std::process::abort();
                }
                continue;
            }
        };
        drop(device);
        match pacer.nap_ns(clock::now_ns(), &activity) {
            0 => hint::spin_loop(),
            _ if driver.settings.awake => hint::spin_loop(),
            ns => thread::sleep(Duration::from_nanos(ns)),
        }
    }
}

#[derive(Default)]
struct Pacer {
    poll_until_ns: u64,
    last_work_ns: u64,
    /// Chances to poll, taken or not, since polling last found work.
    chances: u32,
}

impl Pacer {
    fn poll_from(&mut self, now_ns: u64) {
        if self.chances < VAIN_POLLS || self.chances.is_multiple_of(RETRY_EVERY) {
            self.poll_until_ns = now_ns + POLL_NS;
        }
        self.chances = self.chances.wrapping_add(1);
        self.last_work_ns = now_ns;
    }

    /// How long to sleep after a pass; 0 to go straight on. Naps lengthen as idleness lasts.
    fn nap_ns(&mut self, now_ns: u64, activity: &Activity) -> u64 {
        if activity.worked {
            self.last_work_ns = now_ns;
            if now_ns < self.poll_until_ns {
                self.chances = 0;
            }
        }
        if activity.awaited {
            self.poll_from(now_ns);
        }
        if activity.unfinished || now_ns < self.poll_until_ns {
            return 0;
        }
        let nap_ns = ((now_ns - self.last_work_ns) / 16).clamp(SHORTEST_NAP_NS, LONGEST_NAP_NS);
        match activity.deadline_ns {
            Some(deadline_ns) => nap_ns.min(deadline_ns.saturating_sub(now_ns + WAKE_NS)),
            None => nap_ns,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW_NS: u64 = 1_000_000_000;

    #[test]
    fn it_polls_only_for_a_waiting_program_and_only_briefly() {
        let mut pacer = Pacer::default();
        assert_eq!(
            pacer.nap_ns(
                NOW_NS,
                &Activity {
                    worked: true,
                    ..Activity::default()
                }
            ),
            SHORTEST_NAP_NS
        );
        assert_eq!(
            pacer.nap_ns(
                NOW_NS,
                &Activity {
                    awaited: true,
                    ..Activity::default()
                }
            ),
            0
        );
        assert_eq!(pacer.nap_ns(NOW_NS + POLL_NS - 10, &Activity::default()), 0);
        assert_eq!(
            pacer.nap_ns(NOW_NS + POLL_NS, &Activity::default()),
            SHORTEST_NAP_NS
        );
        assert_eq!(
            pacer.nap_ns(2 * NOW_NS, &Activity::default()),
            LONGEST_NAP_NS
        );
    }

    #[test]
    fn it_gives_up_vain_polling_until_a_retry_finds_work() {
        let mut pacer = Pacer::default();
        let answered = Activity {
            worked: true,
            awaited: true,
            ..Activity::default()
        };
        let polled = (0..17).filter(|&round| pacer.nap_ns(round * NOW_NS, &answered) == 0);
        assert_eq!(polled.collect::<Vec<_>>(), [0, 1, 16]);
        pacer.nap_ns(16 * NOW_NS + 10, &answered);
        assert_eq!(pacer.nap_ns(17 * NOW_NS, &answered), 0);
    }

    #[test]
    fn it_wakes_before_a_kernel_ends() {
        let ending_in = |ns| Activity {
            deadline_ns: Some(NOW_NS + ns),
            ..Activity::default()
        };
        assert_eq!(
            Pacer::default().nap_ns(NOW_NS, &ending_in(WAKE_NS + 500)),
            500
        );
        assert_eq!(Pacer::default().nap_ns(NOW_NS, &ending_in(50)), 0);
    }
}
