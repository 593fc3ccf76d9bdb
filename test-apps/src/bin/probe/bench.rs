//! The GPU under test, and the kernels of `Selftest.cl`.
//!
//! Nothing here is ever freed. When a check fails, the GPU may still be using it.

use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hsaprof_test_apps::hsa::{
    DeviceBuffer, Gpu, HostBuffer, Kernel, Packet, Queue, Runtime, Signal,
};
use hsaprof_test_apps::kernels;

use crate::Options;

pub const NO_OVERLAP: &str = "the kernels of a queue do not overlap on this GPU";

/// Short waits spin, to see the very moment of a change. Longer ones leave the CPU to others.
const SPIN: Duration = Duration::from_micros(200);
/// Some tens of microseconds on a GPU.
const NAPS: u32 = 8;
/// The work-items of `Hold`, each of which writes a word to both buffers.
const HOLD_WIDTH: usize = 64;

pub struct Bench {
    pub runtime: &'static Runtime,
    pub gpu: Gpu<'static>,
    pub effort: u32,
    /// Both have one work-item, and no barrier bit.
    pub empty: Packet,
    pub nap: Packet,
    pub stream: Kernel<'static>,
    hold: Kernel<'static>,
    timeout: Duration,
}

pub fn keep<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

/// A pointer as two words of kernel arguments.
pub fn halves(address: u64) -> [u32; 2] {
    [address as u32, (address >> 32) as u32]
}

impl Bench {
    pub fn new(options: Options) -> Result<Self> {
        let runtime = keep(Runtime::init()?);
        let gpu = runtime.gpu(options.gpu)?;
        let (arch, directory) = (gpu.arch()?, options.kernels.as_deref());
        let code = kernels::code_object(&arch, directory, "Selftest", |target| target.selftest)?;
        let code = keep(gpu.load(&code).context("cannot load the kernels")?);
        let [low, high] = halves(keep(gpu.host_buffer(&[0])?).address());
        let arguments = keep(gpu.host_buffer(&[low, high, NAPS])?);
        Ok(Self {
            runtime,
            gpu,
            effort: options.effort,
            empty: Packet::dispatch(code.kernel("Empty")?),
            nap: Packet::dispatch(code.kernel("Nap")?).arguments(arguments.address()),
            stream: code.kernel("Stream")?,
            hold: code.kernel("Hold")?,
            timeout: options.timeout,
        })
    }

    /// As a program makes it.
    pub fn plain_queue(&self, size: u32) -> Result<&'static Queue<'static>> {
        Ok(keep(self.gpu.queue(size)?))
    }

    /// With the profiling bit, and nothing else done to it.
    pub fn queue(&self, size: u32) -> Result<&'static Queue<'static>> {
        let queue = self.plain_queue(size)?;
        queue.enable_profiling()?;
        Ok(queue)
    }

    /// As a program makes it, with the value 1.
    pub fn plain_signal(&self) -> Result<&'static Signal<'static>> {
        Ok(keep(self.gpu.signal(1)?))
    }

    /// GPU-only, and armed.
    pub fn signal(&self) -> Result<&'static Signal<'static>> {
        let signal = keep(self.gpu.gpu_only_signal()?);
        signal.memory().arm();
        Ok(signal)
    }

    pub fn signals(&self, count: usize) -> Result<Vec<&'static Signal<'static>>> {
        (0..count).map(|_| self.signal()).collect()
    }

    pub fn happens_within(&self, timeout: Duration, mut is_so: impl FnMut() -> bool) -> bool {
        let start = Instant::now();
        while !is_so() {
            match start.elapsed() {
                // This thread may have been off its CPU since it last looked.
                waited if waited > timeout => return is_so(),
                waited if waited > SPIN => thread::sleep(Duration::from_micros(20)),
                _ => std::hint::spin_loop(),
            }
        }
        true
    }

    pub fn happens(&self, is_so: impl FnMut() -> bool) -> bool {
        self.happens_within(self.timeout, is_so)
    }

    pub fn wait_for(&self, what: &str, is_so: impl FnMut() -> bool) -> Result<()> {
        ensure!(self.happens(is_so), "waited {:?} for {what}", self.timeout);
        Ok(())
    }

    /// Polls the signal's memory until it has fallen to 0.
    pub fn poll(&self, signal: &Signal, owner: &str) -> Result<()> {
        let memory = signal.memory();
        ensure!(
            self.happens(|| memory.value() != 1),
            "waited {:?} for the signal of {owner} to fall",
            self.timeout
        );
        let value = memory.value();
        ensure!(value == 0, "the signal of {owner} went from 1 to {value}");
        Ok(())
    }

    /// Waits until everything submitted so far has completed.
    pub fn drain(&self, queue: &Queue) -> Result<()> {
        let done = self.plain_signal()?;
        queue.submit(Packet::barrier(None).signal(done));
        self.wait_for("the queue to drain", || done.load() == 0)
    }

    /// When the packet that completed `signal` ran, in nanoseconds.
    pub fn times(&self, signal: &Signal) -> Result<Range<u64>> {
        valid(signal.memory().ticks())?;
        let Range { start, end } = signal.dispatch_time()?;
        Ok(self.to_ns(start)?..self.to_ns(end)?)
    }

    pub fn to_ns(&self, timestamp: u64) -> Result<u64> {
        let rate = self.runtime.timestamps_per_second()?;
        let ns = (u128::from(timestamp) * 1_000_000_000).checked_div(rate.into());
        Ok(ns.context("the system clock has no frequency")? as u64)
    }

    pub fn hold(&self) -> Result<Hold> {
        let flags = keep(self.gpu.host_buffer(&[0, 0])?);
        let host = keep(self.gpu.host_buffer(&[0; HOLD_WIDTH])?);
        let device = keep(self.gpu.device_buffer(&[0; HOLD_WIDTH])?);
        let words = [flags.address(), host.address(), device.address(), 0].map(halves);
        let arguments = keep(self.gpu.host_buffer(words.as_flattened())?);
        let packet = Packet::dispatch(self.hold).arguments(arguments.address());
        Ok(Hold {
            packet: packet.shape(&[HOLD_WIDTH as u32], &[HOLD_WIDTH as u16]),
            flags,
            host,
            device,
            arguments,
        })
    }

    /// Whether a kernel without the barrier bit starts while an earlier one of its queue runs.
    pub fn kernels_overlap(&self) -> Result<bool> {
        let (queue, first, second) = (self.plain_queue(64)?, self.hold()?, self.hold()?);
        queue.submit(first.next());
        queue.submit(second.next());
        self.wait_for("a kernel to start", || first.has_started())?;
        let overlap = self.happens(|| second.has_started());
        first.release();
        second.release();
        self.drain(queue).map(|()| overlap)
    }
}

pub fn valid(ticks: Range<u64>) -> Result<Range<u64>> {
    let Range { start, end } = ticks;
    ensure!(
        start != 0 && start <= end,
        "a completed signal has the start tick {start} and the end tick {end}"
    );
    Ok(ticks)
}

/// A kernel that runs until it is released, one round after another.
pub struct Hold {
    packet: Packet,
    flags: &'static HostBuffer<'static>,
    host: &'static HostBuffer<'static>,
    device: &'static DeviceBuffer<'static>,
    arguments: &'static HostBuffer<'static>,
}

impl Hold {
    const ROUND: usize = 6;

    fn round(&self) -> u32 {
        self.arguments.load(Self::ROUND)
    }

    /// The dispatch of the next round, without the barrier bit. The last must have ended.
    pub fn next(&self) -> Packet {
        self.arguments.store(Self::ROUND, self.round() + 1);
        self.packet
    }

    pub fn has_started(&self) -> bool {
        self.flags.load(0) == self.round()
    }

    pub fn release(&self) {
        self.flags.store(1, self.round());
    }

    pub fn check_writes(&self) -> Result<()> {
        let host: Vec<_> = (0..HOLD_WIDTH).map(|index| self.host.load(index)).collect();
        for (words, memory) in [(host, "system"), (self.device.read()?, "GPU")] {
            let stale = words.iter().filter(|&&word| word != self.round()).count();
            ensure!(
                stale == 0,
                "{stale} of the kernel's {HOLD_WIDTH} writes to {memory} memory were not visible"
            );
        }
        Ok(())
    }
}
