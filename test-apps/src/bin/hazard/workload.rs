//! The kernels that several hazards run, with their arguments.

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use hsaprof_test_apps::hsa::{Executable, Gpu, HostBuffer, Packet};
use hsaprof_test_apps::kernels;

/// `DummyKernel`, which does nothing on any GPU.
pub struct Dummy<'r> {
    pub packet: Packet,
    _code: Executable<'r>,
}

impl<'r> Dummy<'r> {
    pub fn new(gpu: Gpu<'r>) -> Result<Self> {
        let code = gpu.load(kernels::target(&gpu.arch()?)?.dummy)?;
        Ok(Self {
            packet: Packet::dispatch(code.kernel("DummyKernel")?),
            _code: code,
        })
    }
}

/// Dispatches of `Step`, which together prove that each of them ran, in order.
pub struct Steps<'r> {
    count: u32,
    packet: Packet,
    counter: HostBuffer<'r>,
    arguments: HostBuffer<'r>,
    _code: Executable<'r>,
}

impl<'r> Steps<'r> {
    pub fn new(gpu: Gpu<'r>, count: u32) -> Result<Self> {
        let code = gpu.load(kernels::HAZARDS)?;
        let packet = Packet::dispatch(code.kernel("Step")?).in_order();
        let counter = gpu.host_buffer(&[0])?;
        let [low, high] = halves(counter.address());
        let arguments: Vec<_> = (0..count).flat_map(|turn| [low, high, turn, 0]).collect();
        let arguments = gpu.host_buffer(&arguments)?;
        Ok(Self {
            count,
            packet,
            counter,
            arguments,
            _code: code,
        })
    }

    pub fn packets(&self) -> impl Iterator<Item = Packet> {
        let turns = 0..u64::from(self.count);
        turns.map(|turn| self.packet.arguments(self.arguments.address() + 16 * turn))
    }

    /// How many have run so far.
    pub fn taken(&self) -> u32 {
        self.counter.load(0)
    }

    pub fn check(&self) -> Result<()> {
        let (taken, count) = (self.taken(), self.count);
        ensure!(taken == count, "only {taken} of {count} steps ran in order");
        Ok(())
    }
}

/// `WaitForHost`, which runs until it is released.
pub struct Waiter<'r> {
    pub packet: Packet,
    /// A dispatch of `StoreTo` that releases it.
    pub releasing_packet: Packet,
    flags: HostBuffer<'r>,
    _arguments: HostBuffer<'r>,
    _code: Executable<'r>,
}

impl<'r> Waiter<'r> {
    pub fn new(gpu: Gpu<'r>) -> Result<Self> {
        let code = gpu.load(kernels::HAZARDS)?;
        let flags = gpu.host_buffer(&[0, 0])?;
        let pointers = [flags.address(), 0, flags.address() + 4].map(halves);
        let arguments = gpu.host_buffer(pointers.as_flattened())?;
        Ok(Self {
            packet: Packet::dispatch(code.kernel("WaitForHost")?).arguments(arguments.address()),
            releasing_packet: Packet::dispatch(code.kernel("StoreTo")?)
                .arguments(arguments.address() + 16),
            flags,
            _arguments: arguments,
            _code: code,
        })
    }

    pub fn wait_until_started(&self) {
        while self.flags.load(0) == 0 {
            thread::sleep(Duration::from_millis(1));
        }
    }

    pub fn release(&self) {
        self.flags.store(1, 1);
    }
}

/// A pointer as two words of kernel arguments.
pub fn halves(address: u64) -> [u32; 2] {
    [address as u32, (address >> 32) as u32]
}

/// Runs `work` on `count` threads at once, giving each its number.
pub fn on_threads<T: Send>(
    count: usize,
    work: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let work = &work;
    thread::scope(|scope| {
        let threads: Vec<_> = (0..count)
            .map(|number| scope.spawn(move || work(number)))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().expect("a thread panicked"))
            .collect()
    })
}
