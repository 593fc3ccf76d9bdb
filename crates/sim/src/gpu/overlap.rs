//! `HSAPROF_SIM_OVERLAP`: start stamps that reach back into earlier kernels of the queue. Pure.
//!
//! Only stamps change, not the order of the work. A kernel never seems to start before it was rung.

use std::ops::Range;

use crate::clock::TICK_NS;
use crate::settings::Overlap;

/// A completed kernel.
#[derive(Default)]
struct Earlier {
    times_ns: Range<u64>,
    /// The packets below this index had been rung when it started.
    rung: u64,
}

#[derive(Default)]
pub struct History {
    /// The last two, oldest first.
    earlier: [Earlier; 2],
    count: u64,
}

impl History {
    /// The start stamp for the kernel of packet `index`, which has just completed.
    pub fn start_ns(
        &mut self,
        overlap: Overlap,
        index: u64,
        rung: u64,
        times_ns: Range<u64>,
    ) -> u64 {
        let [before_last, last] = &self.earlier;
        let (other, moment_ns) = match overlap {
            Overlap::Slight => (last, last.times_ns.end),
            Overlap::Nested => (last, last.times_ns.start),
            Overlap::ThreeWay => (before_last, before_last.times_ns.end),
        };
        // Nested kernels come in pairs, since the inner one must keep its own start.
        let reaches = index < other.rung && (overlap != Overlap::Nested || self.count % 2 == 1);
        let start_ns = if reaches {
            times_ns.start.min(moment_ns - TICK_NS)
        } else {
            times_ns.start
        };
        self.earlier.swap(0, 1);
        self.earlier[1] = Earlier { times_ns, rung };
        self.count += 1;
        start_ns
    }
}
