//! Submits without end, until a signal handler calls `exit(7)` in the middle of it. The handler
//! runs on the submitting thread, inside whatever lock that happens to hold.

use anyhow::Result;
use hsaprof_test_apps::hsa::Runtime;

use crate::os;
use crate::workload::Dummy;

pub fn run() -> Result<()> {
    let runtime = Runtime::init()?;
    let gpu = runtime.gpu(0)?;
    let dummy = Dummy::new(gpu)?;
    let queue = gpu.queue(64)?;
    // The first dispatches allocate, and `exit` inside `malloc` would hang with no profiler too.
    for _ in 0..1000 {
        queue.submit(dummy.packet);
    }
    os::interrupt_this_thread_soon_with_exit_7();
    loop {
        queue.submit(dummy.packet);
    }
}
