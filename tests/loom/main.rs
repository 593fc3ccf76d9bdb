//! Has loom run the library's own lock-free code in the orders that the memory model allows.
//!
//! The files are those of `src/`. Only what they import from `crate::` is replaced.

// No harness: the files' own unit tests would run outside a model.
#[allow(unused)]
#[path = "../../src/sys/sync/combiner.rs"]
mod combiner;
#[allow(unused)]
#[path = "../../src/sys/sync/handle_map.rs"]
mod handle_map;
#[allow(unused)]
#[path = "../../src/sys/hsa/packet.rs"]
mod packet;
#[allow(unused)]
#[path = "../../src/dispatch/queue/probes.rs"]
mod probes;
#[allow(unused)]
#[path = "../../src/dispatch/signals.rs"]
mod signals;
#[allow(unused)]
#[path = "../../src/sys/hsa/ticks.rs"]
mod ticks;

mod hsa;
mod models;
mod sync;

mod sys {
    pub(crate) use crate::{hsa, sync};
}

mod record {
    pub mod context {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct Context(pub std::num::NonZeroU64);
    }
}

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

fn main() {
    for (name, model) in models::ALL {
        static ORDERS: AtomicU64 = AtomicU64::new(0);
        let mut checker = loom::model::Builder::new();
        // `LOOM_MAX_PREEMPTIONS` raises it. With no bound the combiner takes minutes.
        checker.preemption_bound.get_or_insert(3);
        checker.check(move || {
            ORDERS.fetch_add(1, Relaxed);
            sync::atomic::reset();
            model();
        });
        println!("{name}: holds in {} orders", ORDERS.swap(0, Relaxed));
    }
}
