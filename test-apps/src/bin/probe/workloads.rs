//! Programs that run under the profiler. `hsaprof selftest` checks their captures.

use std::thread;

use anyhow::{Result, ensure};
use hsaprof_test_apps::hsa::Packet;

use crate::bench::{Bench, NO_OVERLAP, halves, keep};
use crate::{measured, skip};

/// Four producers keep the smallest ring full, and every tenth kernel has a signal.
pub fn flood(bench: &Bench) -> Result<String> {
    let (queue, done) = (bench.plain_queue(64)?, bench.plain_signal()?);
    let (producers, each) = (4, 100 * bench.effort);
    done.store((producers * each / 10).into());
    let (plain, signalled) = (bench.empty, bench.nap.in_order().signal(done));
    let produce = move || {
        for number in 0..each {
            queue.submit(if number % 10 == 0 { signalled } else { plain });
        }
    };
    let threads: Vec<_> = (0..producers).map(|_| thread::spawn(produce)).collect();
    bench.wait_for("the producers to find room in the ring", || {
        threads.iter().all(|thread| thread.is_finished())
    })?;
    bench.drain(queue)?;
    let value = done.load();
    ensure!(value == 0, "the kernels' signal ended at {value}, not 0");
    measured("kernels", producers * each);
    Ok(format!("from {producers} threads through a ring of 64"))
}

/// A kernel with a signal of its own ends only once a later kernel of its queue has started.
pub fn side_by_side(bench: &Bench) -> Result<String> {
    if !bench.kernels_overlap()? {
        return skip(NO_OVERLAP);
    }
    let (queue, done) = (bench.plain_queue(64)?, bench.plain_signal()?);
    let (kernel, later, rounds) = (bench.hold()?, bench.hold()?, 3 * bench.effort);
    for _ in 0..rounds {
        done.store(1);
        queue.submit(kernel.next().signal(done));
        queue.submit(later.next());
        bench.wait_for("a kernel to pass one with a signal", || later.has_started())?;
        ensure!(done.load() > 0, "the signal fell while its kernel ran");
        kernel.release();
        later.release();
        bench.wait_for("the kernel's signal to fall", || done.load() <= 0)?;
        kernel.check_writes()?;
        bench.drain(queue)?;
        ensure!(done.load() == 0, "the signal ended at {}", done.load());
    }
    measured("kernels", 2 + 2 * rounds);
    Ok("and those with a signal ran beside later ones".into())
}

/// No kernel has the grid of the one before it on its queue, or of any on another queue.
pub fn waves(bench: &Bench, queues: u32, kernels: u32, is_awaited: bool) -> Result<String> {
    let all = (0..queues)
        .map(|_| bench.plain_queue(1024))
        .collect::<Result<Vec<_>>>()?;
    for number in 0..kernels {
        for (position, queue) in (0..).zip(&all) {
            // The largest spans all the shader engines of a large GPU.
            let workgroups = [1, 7, 2, 160, 3, 19, 5][number as usize % 7] * queues + position;
            queue.submit(bench.nap.shape(&[128 * workgroups], &[128]));
            if is_awaited {
                bench.drain(queue)?;
            }
        }
    }
    all.iter().try_for_each(|queue| bench.drain(queue))?;
    measured("kernels", queues * kernels);
    Ok(String::new())
}

/// A kernel of known work. On a real GPU its buffers have 250 MiB, far more than L2 holds.
pub fn stream(bench: &Bench) -> Result<String> {
    let items = 65_536 * bench.effort.pow(3);
    let zeros = vec![0; items as usize];
    let [input, output] = [(); 2].map(|()| bench.gpu.device_buffer(&zeros).map(keep));
    let words = [input?.address(), output?.address()].map(halves);
    let arguments = keep(bench.gpu.host_buffer(words.as_flattened())?);
    let queue = bench.plain_queue(64)?;
    let kernel = Packet::dispatch(bench.stream).arguments(arguments.address());
    queue.submit(kernel.shape(&[items], &[256]));
    bench.drain(queue)?;
    measured("kernels", 1);
    Ok(String::new())
}
