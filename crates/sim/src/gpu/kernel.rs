//! One dispatch, from its start to its end stamp. GPU thread.
//!
//! A kernel's work is done in slices, so one that spins stops nothing else. Its end stamp is the
//! start plus the modelled duration, and is known once the work is done.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail};
use hsaprof_sim_isa::{BadAddress, Cause, Dispatch, Executed, Fault, Launch, Memory, Progress};

use super::blit::Blit;
use super::error::{Code, refuse};
use super::packet::{PACKET_BYTES, Packet};
use super::transfer::Transfer;
use super::{Gpu, duration, symbols};
use crate::clock::TICK_NS;
use crate::memory::GpuMemory;

/// Instructions per slice: enough to hide the cost of a pass, too few to keep an ioctl waiting.
const SLICE_INSTRUCTIONS: u64 = 1000;
const HIP_KERNEL_PREFIX: &str = "__amd_rocclr_";
const NO_EXEC_ADVICE: &str = "to time kernels without executing them, pass --sim-no-exec to \
    `hsaprof run`, or --no-exec to `hsaprof sim`";

/// What a kernel is, which decides how it runs.
#[derive(Clone, Copy)]
enum Kind {
    Program,
    /// A program's gfx90a kernel that ends at its first instruction. Benchmarks launch millions, and
    /// setting up waves that do nothing would almost double the cost of each.
    Empty,
    /// One of HIP's built-in kernels, to be interpreted even when the program's are not.
    Hip,
    /// A runtime's copy or fill, to be carried out directly.
    Blit(Blit),
    /// HIP's set-up of the global wave sync unit, before each cooperative launch. There is no such
    /// unit to set up: a kernel that goes on to use it stops at that instruction.
    GwsInit,
    /// One that the settings name for a fault.
    Stalled,
    MemoryFault,
    QueueError,
}

/// The kinds of kernels by descriptor address. Cleared whenever code may have changed.
#[derive(Default)]
pub struct KernelCache(BTreeMap<u64, Kind>);

impl KernelCache {
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

#[inline]
fn kind_of(gpu: &mut Gpu, kernel_object: u64) -> Result<Kind> {
    if let Some(&kind) = gpu.kernels.0.get(&kernel_object) {
        // The descriptor may have been seen through another GPU's mappings.
        gpu.memory.load_u32(kernel_object)?;
        return Ok(kind);
    }
    let kind = identify(gpu, kernel_object)?;
    gpu.kernels.0.insert(kernel_object, kind);
    Ok(kind)
}

#[cold]
fn identify(gpu: &mut Gpu, kernel_object: u64) -> Result<Kind> {
    if let Some(blit) = Blit::of_rocr(&mut gpu.memory, kernel_object)? {
        return Ok(Kind::Blit(blit));
    }
    let name = symbols::kernel_name(&mut gpu.memory, kernel_object).unwrap_or_default();
    let faults = &gpu.settings.faults;
    for (part, kind) in [
        (&faults.stall, Kind::Stalled),
        (&faults.memory_fault, Kind::MemoryFault),
        (&faults.queue_error, Kind::QueueError),
    ] {
        if part
            .as_ref()
            .is_some_and(|part| symbols::demangle(name.clone()).contains(part))
        {
            return Ok(kind);
        }
    }
    let interprets = gpu.arch.executes() && !gpu.settings.no_exec;
    Ok(match name.strip_prefix(HIP_KERNEL_PREFIX) {
        None if interprets && is_empty(&mut gpu.memory, kernel_object) == Ok(true) => Kind::Empty,
        None => Kind::Program,
        Some("gwsInit") => Kind::GwsInit,
        Some(_) if gpu.arch.executes() => Kind::Hip,
        Some(name) => Kind::Blit(Blit::of_hip(&mut gpu.memory, kernel_object, name)?),
    })
}

fn is_empty(memory: &mut GpuMemory, kernel_object: u64) -> Result<bool, BadAddress> {
    const ENTRY_OFFSET: u64 = 16;
    const S_ENDPGM: u32 = 0xbf81_0000;
    let entry = kernel_object.wrapping_add(memory.load_u64(kernel_object + ENTRY_OFFSET)?);
    Ok(memory.load_u32(entry)? == S_ENDPGM)
}

/// Interpreter states between uses, so that a steady stream of kernels allocates nothing.
#[derive(Default)]
#[expect(
    clippy::vec_box,
    reason = "they move in and out of `Work`, which must stay small"
)]
pub struct Spares(Vec<Box<Dispatch>>);

enum Work {
    Instructions { dispatch: Box<Dispatch>, waves: u64 },
    Transfer(Box<Transfer>),
    Done { end_ns: u64 },
    Stalled,
}

pub struct Kernel {
    packet: Packet,
    start_ns: u64,
    least_ns: u64,
    /// Whether it adds to the performance counters.
    counted: bool,
    work: Work,
}

impl Kernel {
    /// Starts the kernel of a dispatch packet and runs its first slice.
    #[inline]
    pub fn start(
        packet: &Packet,
        queue_address: u64,
        start_ns: u64,
        counted: bool,
        gpu: &mut Gpu,
        spares: &mut Spares,
    ) -> Result<Self> {
        let mut kernel = Self {
            packet: *packet,
            start_ns,
            least_ns: 0,
            counted,
            work: Work::Done { end_ns: start_ns },
        };
        match kernel.prepare(queue_address, gpu, spares) {
            Ok(()) => kernel.resume(gpu, spares).map(|()| kernel),
            Err(error) => Err(kernel.blame(error, gpu)),
        }
    }

    #[inline]
    fn prepare(&mut self, queue_address: u64, gpu: &mut Gpu, spares: &mut Spares) -> Result<()> {
        let settings = gpu.settings;
        let launch = self.packet.launch(queue_address)?;
        let waves = duration::waves(&launch, gpu.arch.wave_size());
        let kind = kind_of(gpu, launch.kernel_object)?;
        if let Kind::Program | Kind::Empty = kind {
            self.least_ns = settings.kernel_ns;
        }
        if self.counted
            && let Some(tally) = gpu.counters.tally()
        {
            tally.started(&launch, matches!(kind, Kind::Empty));
        }
        self.work = match kind {
            Kind::Blit(blit) => Work::Transfer(Box::new(
                blit.transfer(&mut gpu.memory, launch.kernarg_address)?,
            )),
            Kind::Stalled => Work::Stalled,
            Kind::MemoryFault => Err(BadAddress(0)).context("HSAPROF_SIM_MEMORY_FAULT names it")?,
            Kind::QueueError => refuse(Code::Format, "HSAPROF_SIM_QUEUE_ERROR names it")?,
            Kind::Empty => self.done_after(duration::executed_ns(waves, waves)),
            Kind::GwsInit => self.done_after(duration::assumed_ns(waves)),
            Kind::Program if settings.no_exec => self.done_after(duration::assumed_ns(waves)),
            Kind::Program if !gpu.arch.executes() => bail!(
                "only gfx90a instructions are executed, and this GPU is a {}; {NO_EXEC_ADVICE}",
                gpu.arch.name
            ),
            Kind::Program | Kind::Hip => {
                let mut dispatch = spares.0.pop().unwrap_or_default();
                dispatch.restart(launch, &mut gpu.memory).map_err(explain)?;
                Work::Instructions { dispatch, waves }
            }
        };
        Ok(())
    }

    /// Runs one more slice, if there is work left.
    #[inline]
    pub fn resume(&mut self, gpu: &mut Gpu, spares: &mut Spares) -> Result<()> {
        let outcome = match &mut self.work {
            Work::Done { .. } | Work::Stalled => return Ok(()),
            Work::Instructions { dispatch, waves } => {
                let mut memory = KernelMemory {
                    gpu,
                    packet: &self.packet,
                    counted: self.counted.then(|| dispatch.launch()),
                };
                match dispatch.run(&mut memory, SLICE_INSTRUCTIONS) {
                    Ok(Progress::Running) => Ok(None),
                    Ok(Progress::Finished) => {
                        let workgroups = duration::workgroups(&dispatch.launch());
                        let least_ns = duration::units_ns(dispatch.unit_work(), *waves, workgroups);
                        Ok(Some(
                            duration::executed_ns(dispatch.instructions(), *waves).max(least_ns),
                        ))
                    }
                    Err(fault) => Err(explain(fault)),
                }
            }
            Work::Transfer(transfer) => match transfer.resume(&mut gpu.memory) {
                Ok(finished) => Ok(finished.then(|| duration::transfer_ns(transfer.bytes()))),
                Err(bad_address) => Err(bad_address.into()),
            },
        };
        gpu.activity.worked = true;
        match outcome.map_err(|error| self.blame(error, gpu))? {
            None => gpu.activity.unfinished = true,
            Some(modelled_ns) => {
                let done = self.done_after(modelled_ns);
                if let Work::Instructions { dispatch, .. } = std::mem::replace(&mut self.work, done)
                {
                    spares.0.push(dispatch);
                }
            }
        }
        Ok(())
    }

    /// Called once, when the clock has reached the kernel's end.
    #[inline]
    pub fn end(&self, gpu: &mut Gpu, end_ns: u64) {
        if self.counted
            && let Some(tally) = gpu.counters.tally()
        {
            tally.ended(end_ns - self.start_ns);
        }
    }

    fn done_after(&self, modelled_ns: u64) -> Work {
        Work::Done {
            end_ns: self.start_ns + modelled_ns.max(self.least_ns).next_multiple_of(TICK_NS),
        }
    }

    /// Puts the kernel's name before an error.
    #[cold]
    fn blame(&self, error: anyhow::Error, gpu: &mut Gpu) -> anyhow::Error {
        let kernel_object = self.packet.kernel_object();
        error.context(match symbols::kernel_name(&mut gpu.memory, kernel_object) {
            Some(name) => format!("kernel {}", symbols::demangle(name)),
            None if matches!(self.work, Work::Transfer(_)) => {
                "ROCr's copy or fill kernel".to_owned()
            }
            None => format!("kernel at {kernel_object:#x}"),
        })
    }

    pub fn packet(&self) -> &Packet {
        &self.packet
    }

    pub fn start_ns(&self) -> u64 {
        self.start_ns
    }

    /// When the kernel ends, once all its work is done.
    pub fn end_ns(&self) -> Option<u64> {
        match self.work {
            Work::Done { end_ns } => Some(end_ns),
            _ => None,
        }
    }
}

/// Adds a way out to a fault that is the interpreter's limit, and not the kernel's mistake.
#[cold]
fn explain(fault: Fault) -> anyhow::Error {
    match fault.cause {
        Cause::UnknownInstruction | Cause::Unsupported(_) => anyhow!("{fault}; {NO_EXEC_ADVICE}"),
        _ => fault.into(),
    }
}

/// The GPU as a kernel sees it. It still finds its own packet after the slot has been reused.
struct KernelMemory<'a, 'b> {
    gpu: &'a mut Gpu<'b>,
    packet: &'a Packet,
    /// The launch, if it adds to the performance counters.
    counted: Option<Launch>,
}

impl Memory for KernelMemory<'_, '_> {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), BadAddress> {
        let offset = address.wrapping_sub(self.packet.address);
        if offset < PACKET_BYTES
            && let Some(part) = self.packet.bytes[offset as usize..].get(..bytes.len())
        {
            bytes.copy_from_slice(part);
            return Ok(());
        }
        self.gpu.memory.read(address, bytes)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), BadAddress> {
        self.gpu.memory.write(address, bytes)
    }

    fn update_u32(&mut self, address: u64, update: &dyn Fn(u32) -> u32) -> Result<u32, BadAddress> {
        self.gpu.memory.update_u32(address, update)
    }

    fn update_u64(&mut self, address: u64, update: &dyn Fn(u64) -> u64) -> Result<u64, BadAddress> {
        self.gpu.memory.update_u64(address, update)
    }

    fn interrupt(&mut self, event_id: u32) -> bool {
        self.gpu.interrupt(event_id);
        true
    }

    fn accessed(&mut self, address: u64, bytes: usize) {
        if self.counted.is_some()
            && let Some(tally) = self.gpu.counters.tally()
        {
            tally.accessed(address, bytes as u64);
        }
    }

    fn executed(&mut self, instruction: Executed) {
        if let Some(launch) = &self.counted
            && let Some(tally) = self.gpu.counters.tally()
        {
            tally.executed(launch, instruction);
        }
    }
}
