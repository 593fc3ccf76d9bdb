//! Starts the runtime and uses a queue, but runs no kernel.

use anyhow::Result;
use hsaprof_test_apps::hsa::Runtime;

pub fn run() -> Result<()> {
    Runtime::init()?.gpu(0)?.queue(64)?.drain()
}
