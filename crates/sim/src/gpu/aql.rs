//! The packet processor of one AQL queue. GPU thread.
//!
//! Packets start in order. A kernel gives its slot back when it starts and then runs beside later
//! packets, unless they have the barrier bit. Any other packet holds the head of the queue until it
//! is complete.
//!
//! The stamps are honest because of where the clock is read: a start after the packet was fetched,
//! and a signal only once a reading has reached the end stamp.

use std::sync::atomic::Ordering::Release;

use anyhow::{Context, Result};

use super::descriptor::{Descriptor, ENABLE_PROFILING};
use super::error::BadPacket;
use super::kernel::{Kernel, Spares};
use super::overlap::History;
use super::packet::{COMPLETION_SIGNAL, Command, PACKET_BYTES, Packet, TYPE_INVALID};
use super::queue::{Doorbell, QueueLayout};
use super::read_index::ReadIndex;
use super::scratch::Scratch;
use super::{Gpu, field, pm4};
use crate::clock;

/// Kernels of one queue that can run at once.
const MAX_RUNNING: usize = 32;
const PACKETS_PER_TURN: usize = 256;
/// How long a doorbell may lag behind the write index before it is taken for overwritten.
const LOST_RING_NS: u64 = 1_000_000;

pub struct AqlQueue {
    layout: QueueLayout,
    pub descriptor: Descriptor,
    doorbell: Doorbell,
    read_index: ReadIndex,
    /// Packets below this index have been rung.
    rung: u64,
    /// The write index at the last ring, if it was ahead of the doorbell, and when to believe it.
    unrung: Option<(u64, u64)>,
    head: Option<Head>,
    running: Vec<Running>,
    spares: Spares,
    scratch: Scratch,
    history: History,
    /// `COMPUTE_PERFCOUNT_ENABLE`: kernels that start now add to the performance counters.
    counted: bool,
}

/// The packet at the read index.
struct Head {
    packet: Packet,
    command: Command,
    start_ns: Option<u64>,
}

struct Running {
    kernel: Kernel,
    profiled: bool,
    /// The queue's `rung` when it started.
    rung: u64,
}

impl AqlQueue {
    pub fn new(layout: QueueLayout, doorbell: Doorbell) -> Self {
        Self {
            layout,
            descriptor: Descriptor::around(layout.read_index_address),
            doorbell,
            read_index: ReadIndex::new(layout.read_index_address),
            rung: 0,
            unrung: None,
            head: None,
            running: Vec::new(),
            spares: Spares::default(),
            scratch: Scratch::default(),
            history: History::default(),
            counted: false,
        }
    }

    pub fn advance(&mut self, gpu: &mut Gpu) -> Result<()> {
        self.answer_doorbell(gpu).context("write index")?;
        for Running { kernel, .. } in &mut self.running {
            kernel
                .resume(gpu, &mut self.spares)
                .with_context(|| place(kernel.packet().index))?;
        }
        if self.running.is_empty() {
            self.read_index.rest(gpu).context("read index")?;
        }
        let reorder = gpu.settings.faults.reorder;
        for _ in 0..PACKETS_PER_TURN {
            let index = self.read_index.next;
            let fetched = self.fetch(gpu);
            if fetched.is_ok() && self.head.is_none() && self.running.is_empty() {
                return Ok(());
            }
            let now_ns = clock::now_ns();
            if !reorder {
                self.retire_kernels(gpu, now_ns)?;
            }
            let made_way = match fetched.and_then(|()| self.process_head(gpu, now_ns)) {
                // The kernels before it complete first. Then it is refused again.
                Err(error) if error.is::<BadPacket>() && !self.running.is_empty() => false,
                outcome => outcome.with_context(|| place(index))?,
            };
            if !made_way {
                if reorder {
                    self.retire_newest(gpu, now_ns)?;
                }
                for end_ns in self
                    .running
                    .iter()
                    .filter_map(|running| running.kernel.end_ns())
                {
                    gpu.activity.due_at(end_ns);
                }
                return Ok(());
            }
        }
        gpu.activity.unfinished = true;
        Ok(())
    }

    /// Hardware sees every ring. A poller sees only the last, and of two racing producers that may
    /// be the lower. So when the doorbell stays behind the write index, the write index wins.
    fn answer_doorbell(&mut self, gpu: &mut Gpu) -> Result<()> {
        if let Some(last_index) = self.doorbell.poll() {
            self.rung = self.rung.max(last_index.wrapping_add(1));
            let write_index = gpu.memory.load_u64(self.layout.write_index_address)?;
            self.unrung =
                (write_index > self.rung).then(|| (write_index, clock::now_ns() + LOST_RING_NS));
            // A producer this far ahead is about to run out of slots.
            let backlog = self.rung.saturating_sub(self.read_index.next);
            gpu.activity.awaited |= backlog >= self.layout.ring_bytes / PACKET_BYTES / 4;
        } else if let Some((write_index, _)) = self
            .unrung
            .take_if(|(_, due_ns)| clock::now_ns() >= *due_ns)
        {
            self.rung = write_index;
        }
        Ok(())
    }

    /// Copies the next packet to `head`, if it has been rung and its header is written.
    #[inline]
    fn fetch(&mut self, gpu: &mut Gpu) -> Result<()> {
        if self.head.is_some() || self.read_index.next >= self.rung {
            return Ok(());
        }
        let index = self.read_index.next;
        self.look_ahead(gpu, index);
        let address = self.slot(index);
        if gpu.memory.load_u32(address)? as u8 != TYPE_INVALID {
            let packet = Packet {
                bytes: gpu.memory.read_array(address)?,
                address,
                index,
            };
            self.head = Some(Head {
                command: packet.command()?,
                packet,
                start_ns: None,
            });
        }
        Ok(())
    }

    /// Packets and their signals are in the submitter's cache. Waiting for each in turn would make
    /// this thread, and not the host, the limit of a launch loop.
    #[inline]
    fn look_ahead(&self, gpu: &mut Gpu, index: u64) {
        const PACKETS_AHEAD: u64 = 6;
        const SIGNALS_AHEAD: u64 = 2;
        let is_rung = |ahead| self.rung - index > ahead;
        if is_rung(PACKETS_AHEAD) {
            gpu.memory.prefetch(self.slot(index + PACKETS_AHEAD));
        }
        if is_rung(SIGNALS_AHEAD)
            && let Ok(signal @ 1..) =
                (gpu.memory).load_u64(self.slot(index + SIGNALS_AHEAD) + COMPLETION_SIGNAL)
        {
            gpu.memory.prefetch(signal);
        }
    }

    #[inline]
    fn slot(&self, index: u64) -> u64 {
        self.layout.address_of(index.wrapping_mul(PACKET_BYTES))
    }

    #[inline]
    fn retire_kernels(&mut self, gpu: &mut Gpu, now_ns: u64) -> Result<()> {
        let mut position = 0;
        while let Some(Running { kernel, .. }) = self.running.get(position) {
            match kernel.end_ns().filter(|&end_ns| end_ns <= now_ns) {
                Some(end_ns) => self.retire(gpu, position, end_ns)?,
                None => position += 1,
            }
        }
        Ok(())
    }

    /// `HSAPROF_SIM_REORDER`: of the kernels whose work is done, only the newest may end.
    fn retire_newest(&mut self, gpu: &mut Gpu, now_ns: u64) -> Result<()> {
        let ends = self.running.iter().map(|running| running.kernel.end_ns());
        if let Some((position, Some(end_ns))) = ends.enumerate().rfind(|(_, end)| end.is_some())
            && end_ns <= now_ns
        {
            self.retire(gpu, position, now_ns)?;
            gpu.activity.unfinished = true;
        }
        Ok(())
    }

    #[inline]
    fn retire(&mut self, gpu: &mut Gpu, position: usize, end_ns: u64) -> Result<()> {
        let Running {
            kernel,
            profiled,
            rung,
        } = &self.running[position];
        let (index, mut start_ns) = (kernel.packet().index, kernel.start_ns());
        if let Some(overlap) = gpu.settings.faults.overlap {
            start_ns = self
                .history
                .start_ns(overlap, index, *rung, start_ns..end_ns);
        }
        kernel.end(gpu, end_ns);
        if let Some(signal) = kernel.packet().completion_signal() {
            signal
                .complete(gpu, profiled.then_some(start_ns..end_ns))
                .with_context(|| place(index))?;
        }
        self.running.remove(position);
        gpu.activity.worked = true;
        Ok(())
    }

    /// Works on the packet at the head. Returns whether that made way for the next.
    #[inline]
    fn process_head(&mut self, gpu: &mut Gpu, now_ns: u64) -> Result<bool> {
        let (descriptor, idle) = (self.descriptor, self.running.is_empty());
        if !self.scratch.settle(gpu, descriptor, idle)? {
            return Ok(false);
        }
        let Some(Head {
            packet,
            command,
            start_ns,
        }) = &mut self.head
        else {
            return Ok(false);
        };
        let room = if packet.has_barrier_bit() {
            1
        } else {
            MAX_RUNNING
        };
        if self.running.len() >= room {
            return Ok(false);
        }
        if let (Command::Dispatch, bytes @ 1..) = (&command, packet.private_segment_size()) {
            // ROCr looks for the packet at the read index.
            self.read_index.catch_up(gpu)?;
            if !self.scratch.claim(gpu, descriptor, bytes.into(), idle)? {
                return Ok(false);
            }
        }
        let start_ns = *start_ns.get_or_insert(now_ns);
        if !dependencies_met(command, gpu)? {
            return Ok(false);
        }
        let profiled = descriptor.has(gpu, ENABLE_PROFILING)?;
        let signal = match command {
            Command::Dispatch => {
                let kernel = Kernel::start(
                    packet,
                    descriptor.0,
                    start_ns,
                    self.counted,
                    gpu,
                    &mut self.spares,
                )?;
                self.running.push(Running {
                    kernel,
                    profiled,
                    rung: self.rung,
                });
                None
            }
            Command::Pm4(buffer) => {
                let queue = pm4::QueueState {
                    idle,
                    counted: &mut self.counted,
                };
                if !buffer.resume(gpu, queue)? {
                    return Ok(false);
                }
                packet.completion_signal()
            }
            _ => packet.completion_signal(),
        };

        // The slot must read as empty before the read index offers it to a producer.
        let header = field::<4>(&packet.bytes, 0) as u32;
        gpu.memory
            .u32_at(packet.address)?
            .store(header & !0xffff | u32::from(TYPE_INVALID), Release);
        self.read_index.advance(gpu, now_ns)?;
        self.head = None;
        gpu.activity.worked = true;

        if let Some(signal) = signal {
            signal.complete(gpu, profiled.then(|| start_ns..clock::now_ns()))?;
        }
        Ok(true)
    }
}

fn place(packet_index: u64) -> String {
    format!("packet {packet_index}")
}

/// Looks at a barrier's signals. Barrier-AND forgets those it finds at 0, which may rise again.
#[inline]
fn dependencies_met(command: &mut Command, gpu: &mut Gpu) -> Result<bool> {
    match command {
        Command::BarrierAnd(signals) => {
            for slot in signals.iter_mut() {
                if let Some(signal) = slot
                    && signal.value(gpu)? == 0
                {
                    *slot = None;
                }
            }
            Ok(signals.iter().all(Option::is_none))
        }
        Command::BarrierOr(signals) => {
            for signal in signals.iter().flatten() {
                if signal.value(gpu)? == 0 {
                    return Ok(true);
                }
            }
            Ok(false)
        }
        Command::BarrierValue {
            signal: Some(signal),
            mask,
            holds,
            value,
        } => Ok(holds(&(signal.value(gpu)? & *mask), value)),
        Command::BarrierValue { signal: None, .. } | Command::Dispatch | Command::Pm4(_) => {
            Ok(true)
        }
    }
}
