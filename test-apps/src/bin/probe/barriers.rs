//! What the profiler assumes of the barriers that it adds: they have no barrier bit, and depend on
//! GPU-only signals.

use std::time::Duration;

use anyhow::{Result, ensure};
use hsaprof_test_apps::hsa::{Packet, Signal};

use crate::bench::{Bench, NO_OVERLAP, valid};
use crate::skip;

/// What must not happen gets this long to happen.
const WATCH: Duration = Duration::from_millis(2);

fn barrier_after(ours: &Signal) -> Packet {
    Packet::barrier(Some(ours)).in_any_order()
}

fn rounds(bench: &Bench) -> u32 {
    8 * bench.effort
}

pub fn follows_its_kernel(bench: &Bench) -> Result<String> {
    let (queue, kernel) = (bench.queue(64)?, bench.hold()?);
    let (ours, theirs) = (bench.signal()?, bench.plain_signal()?);
    for _ in 0..rounds(bench) {
        ours.memory().arm();
        theirs.store(1);
        queue.submit(kernel.next().signal(ours));
        queue.submit(barrier_after(ours).signal(theirs));
        bench.wait_for("the kernel to start", || kernel.has_started())?;
        ensure!(
            !bench.happens_within(WATCH, || theirs.load() != 1),
            "the barrier completed before its kernel was let go"
        );
        kernel.release();
        bench.poll(theirs, "the barrier")?;
        let value = ours.memory().value();
        ensure!(
            value == 0,
            "the barrier completed with its dependency at {value}"
        );
        kernel.check_writes()?;
    }
    Ok(format!(
        "{} barriers completed after their kernel, with its writes visible",
        rounds(bench)
    ))
}

pub fn holds_later_packets(bench: &Bench) -> Result<String> {
    let (queue, ours) = (bench.queue(64)?, bench.signal()?);
    let (kernel, later) = (bench.hold()?, bench.hold()?);
    for _ in 0..rounds(bench) {
        ours.memory().arm();
        queue.submit(kernel.next().signal(ours));
        queue.submit(barrier_after(ours));
        queue.submit(later.next());
        bench.wait_for("the kernel to start", || kernel.has_started())?;
        ensure!(
            !bench.happens_within(WATCH, || later.has_started()),
            "a later kernel passed the barrier"
        );
        kernel.release();
        later.release();
        bench.drain(queue)?;
        later.check_writes()?;
    }
    Ok(format!("{} barriers held up a later kernel", rounds(bench)))
}

/// That is how a queue gets its turn on the counters.
pub fn release_by_store(bench: &Bench) -> Result<String> {
    let (queue, ours) = (bench.queue(64)?, bench.signal()?);
    let (kernel, later, overlap) = (bench.hold()?, bench.hold()?, bench.kernels_overlap()?);
    for round in 0..rounds(bench) {
        let is_behind_a_kernel = overlap && round % 2 == 1;
        ours.memory().arm();
        if is_behind_a_kernel {
            queue.submit(kernel.next().signal(ours));
            bench.wait_for("the kernel to start", || kernel.has_started())?;
        }
        queue.submit(barrier_after(ours));
        queue.submit(later.next());
        // Meanwhile the packet processor settles down to wait.
        ensure!(
            !bench.happens_within(WATCH, || later.has_started()),
            "a kernel passed the barrier before the store"
        );
        ours.memory().set(0);
        bench.wait_for("a store to release the barrier", || later.has_started())?;
        kernel.release();
        later.release();
        bench.drain(queue)?;
    }
    let which = match overlap {
        true => "half of them while their kernel ran",
        false => "on an idle queue, since its kernels never overlap",
    };
    Ok(format!(
        "a plain store released {} barriers, {which}",
        rounds(bench)
    ))
}

/// That is how the profiler learns that a queue is still moving, behind kernels that do not end.
pub fn overtakes_kernels(bench: &Bench) -> Result<String> {
    if !bench.kernels_overlap()? {
        return skip(NO_OVERLAP);
    }
    let (queue, kernel) = (bench.queue(64)?, bench.hold()?);
    let (ours, marker) = (bench.signal()?, bench.signal()?);
    for _ in 0..rounds(bench) {
        ours.memory().arm();
        marker.memory().arm();
        queue.submit(kernel.next().signal(ours));
        queue.submit(Packet::marker().signal(marker));
        bench.wait_for("the kernel to start", || kernel.has_started())?;
        bench.poll(marker, "a barrier behind a running kernel")?;
        kernel.release();
        bench.poll(ours, "the kernel")?;
    }
    Ok(format!(
        "{} barriers completed while an earlier kernel ran",
        rounds(bench)
    ))
}

/// That is how a counted kernel is freed, when it waits for a later packet.
pub fn either_releases(bench: &Bench) -> Result<String> {
    if !bench.kernels_overlap()? {
        return skip(NO_OVERLAP);
    }
    let (queue, kernel) = (bench.queue(64)?, bench.hold()?);
    let (ours, freed, done) = (bench.signal()?, bench.signal()?, bench.signal()?);
    for round in 0..rounds(bench) {
        for signal in [ours, freed, done] {
            signal.memory().arm();
        }
        queue.submit(kernel.next().signal(ours));
        queue.submit(Packet::either(ours, freed).signal(done));
        bench.wait_for("the kernel to start", || kernel.has_started())?;
        ensure!(
            !bench.happens_within(WATCH, || done.memory().value() != 1),
            "the barrier completed with both dependencies at 1"
        );
        if round % 2 == 0 {
            freed.memory().set(0);
            bench.poll(done, "a store to release the barrier")?;
        }
        kernel.release();
        bench.poll(done, "the barrier")?;
        bench.poll(ours, "the kernel")?;
    }
    Ok(format!(
        "{} barriers were released by their kernel or by a store",
        rounds(bench)
    ))
}

pub fn signal_below_zero(bench: &Bench) -> Result<String> {
    let (queue, kernel, ours) = (bench.queue(64)?, bench.hold()?, bench.signal()?);
    let memory = ours.memory();
    for _ in 0..rounds(bench) {
        memory.arm();
        queue.submit(kernel.next().signal(ours));
        bench.wait_for("the kernel to start", || kernel.has_started())?;
        ensure!(
            memory.take_from_1_to_0(),
            "the signal fell before its kernel was let go"
        );
        ensure!(
            !bench.happens_within(WATCH, || memory.value() != 0),
            "the signal left 0 before its kernel was let go"
        );
        kernel.release();
        bench.wait_for("the signal to fall from 0", || memory.value() != 0)?;
        let value = memory.value();
        ensure!(value == -1, "the signal went from 0 to {value}");
        valid(memory.ticks())?;
    }
    Ok(format!(
        "{} signals that the host had taken to 0 fell to -1, with ticks",
        rounds(bench)
    ))
}
