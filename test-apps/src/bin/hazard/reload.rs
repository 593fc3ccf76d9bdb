//! Each thread loads, runs and unloads 25 code objects that differ only in their kernel's name, so
//! that the runtime reuses their addresses.
//!
//! The kernel `Kernel<n>`, with n in five digits, runs three times with a grid of n work-items.

use anyhow::Result;
use hsaprof_test_apps::hsa::{Packet, Runtime};
use hsaprof_test_apps::kernels;

use crate::workload::on_threads;

const LOADS: usize = 25;

pub fn run(threads: usize) -> Result<()> {
    let runtime = Runtime::init()?;
    let gpu = runtime.gpu(0)?;
    let original = kernels::target(&gpu.arch()?)?.dummy;
    on_threads(threads, |thread| {
        let queue = gpu.queue(64)?;
        for number in (1..=LOADS).map(|load| thread * LOADS + load) {
            let name = format!("Kernel{number:05}");
            let code = gpu.load(&replace(original, b"DummyKernel", name.as_bytes()))?;
            let packet = Packet::dispatch(code.kernel(&name)?).shape(&[number as u32], &[1]);
            for _ in 0..3 {
                queue.submit(packet);
            }
            queue.drain()?;
        }
        Ok(())
    })?;
    Ok(())
}

/// Loads one of two kernels in turn, and runs it once on a new queue. Each load lies elsewhere.
pub fn run_again(loads: usize) -> Result<()> {
    let runtime = Runtime::init()?;
    let gpu = runtime.gpu(0)?;
    let original = kernels::target(&gpu.arch()?)?.dummy;
    let mut files = Vec::new();
    for name in ["Kernel00001", "Kernel00002"].iter().cycle().take(loads) {
        files.push(replace(original, b"DummyKernel", name.as_bytes()));
        let code = gpu.load(&files[files.len() - 1])?;
        let queue = gpu.queue(64)?;
        queue.submit(Packet::dispatch(code.kernel(name)?));
        queue.drain()?;
    }
    Ok(())
}

/// Runs one kernel whose name is any 11 bytes.
pub fn run_as(name: &str) -> Result<()> {
    let runtime = Runtime::init()?;
    let gpu = runtime.gpu(0)?;
    let original = kernels::target(&gpu.arch()?)?.dummy;
    let code = gpu.load(&replace(original, b"DummyKernel", name.as_bytes()))?;
    let queue = gpu.queue(64)?;
    queue.submit(Packet::dispatch(code.kernel(name)?));
    queue.drain()
}

/// `old` and `new` are equally long, so no offset in the file changes.
fn replace(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    while let Some(start) = bytes.windows(old.len()).position(|window| window == old) {
        bytes[start..][..old.len()].copy_from_slice(new);
    }
    bytes
}
