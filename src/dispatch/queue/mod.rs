//! One intercepted queue. A packet passes five stages, each in a module of its own:
//!
//! ```text
//! reserve ─► admit ─► gate ─► handler ─► (GPU) ─► harvest ─► writer
//! who, when  context  room?   our signal          ticks
//! ```
//!
//! The program's write index is a private counter, and the runtime is shown only as many packets
//! as the hardware ring and our signals have room for. The rest wait in the program's own ring,
//! under its own flow control. Nothing on the usual way blocks, allocates or calls the kernel.
//!
//! `jobs` adds the packets of counters, and `widen` helps kernels that must run side by side.
//! `plain` has the short ways through `admit`, `direct` serves producers that go round our write
//! index, and `fallback` takes over after a panic.

mod admit;
mod clock;
mod direct;
mod fallback;
mod gate;
mod handler;
mod harvest;
mod jobs;
mod plain;
mod probes;
mod reserve;
mod tickets;
mod widen;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
pub use handler::Handler;
pub use harvest::Activity;
use hsaprof_capture as capture;
use parking_lot::Mutex;
pub use reserve::Origin;

use super::observer::Clients;
use crate::counters::Gpu;
use crate::dispatch::session::{Session, TEARDOWN_TIMEOUT};
use crate::record::context::{FreeContexts, Pool};
use crate::record::recorder::DispatchIds;
use crate::sys::hsa::{Agent, Ring, Signal};
use crate::sys::sync::Combiner;

pub struct Queue {
    pub id: u32,
    pub(super) record: capture::Queue,
    pub agent: &'static Agent,
    pub ring: Ring,
    pub(super) pool: Arc<Pool>,
    /// A later tool has asked for this queue, and has not registered its handler yet. The packets of
    /// that time are its own.
    pub(super) awaits_tool: AtomicBool,
    clients: Clients,
    session: &'static Session,
    gpu: Gpu,
    jobs: jobs::Jobs,
    dispatch_ids: DispatchIds,
    capacity: Capacity,
    tickets: tickets::Tickets,
    signals: Vec<Signal>,
    reservations: CachePadded<reserve::Reservations>,
    admitter: Combiner<admit::Admitter>,
    /// Every packet below this index is published and has passed `admit`.
    admitted: AtomicU64,
    /// A doorbell has named a packet that could not be admitted yet.
    has_unadmitted: AtomicBool,
    /// A thread of its own is admitting such a packet.
    has_admitting_thread: AtomicBool,
    /// The runtime may be shown the packets below this index.
    limit: CachePadded<AtomicU64>,
    /// And those below this one, whatever is running.
    least_limit: AtomicU64,
    harvester: CachePadded<Mutex<harvest::Harvester>>,
    /// The handler puts a marker behind the packet with this index.
    marker_due: AtomicU64,
    direct: direct::DirectProducer,
    fallback: fallback::Fallback,
}

#[derive(Clone, Copy)]
struct Capacity {
    /// Packets that may be on the GPU's side of the gate, and so the number of our signals.
    window: u64,
    /// Contexts of packets that have passed the gate: on the GPU, or finished but not written.
    backlog: u64,
    /// Signals for kernels that slip past the gate while the GPU stands still. See `direct`.
    slack: u64,
}

impl Capacity {
    fn of(ring_size: u64) -> Self {
        // A packet takes up to two slots of the hardware ring. An eighth of that stays free, in
        // case the hardware's read index lags.
        let slack = ring_size.min(gate::MAX_BATCH);
        let window = (ring_size * 7 / 16).clamp(1, probes::MAX_SIGNALS as u64 - slack);
        let backlog = window + (2 * ring_size).clamp(1024, 8192);
        Self {
            window,
            backlog,
            slack,
        }
    }
}

impl Queue {
    pub(super) fn new(
        session: &'static Session,
        agent: &'static Agent,
        ring: Ring,
    ) -> Result<(Arc<Self>, Handler), String> {
        let gpu = session
            .platform
            .gpu(agent.handle)
            .ok_or("its agent is not a GPU")?;
        session.counting.prepare(gpu, session.recorder);
        let capacity = Capacity::of(ring.size());
        let (size, window) = (ring.size() as usize, capacity.window as usize);
        // With one for each packet that can wait at the gate, the submitter never runs out.
        let contexts = size + (capacity.backlog + capacity.slack) as usize;
        let pool = Pool::new(session.recorder, contexts)
            .map_err(|error| format!("no memory for its contexts: {error}"))?;
        let mut signals = create_signals(session, window + 1).inspect_err(|_| pool.recycle())?;
        let fallback = fallback::Fallback::new(signals.swap_remove(window));

        let (sender, receiver) = probes::ring(&signals);
        let first = ring.write_index().load(Ordering::Acquire);
        let harvester = harvest::Harvester::new(first, receiver, window, contexts);
        let record = session.recorder.add_queue(capture::Queue {
            id: 0,
            node_id: agent.record.node_id,
            size: size as u32,
            hsa_id: ring.hsa_id(),
        });
        let admitter = admit::Admitter::new(FreeContexts::new(pool.clone()));
        let queue = Arc::new(Self {
            id: record.id,
            record,
            agent,
            pool,
            session,
            dispatch_ids: session.recorder.dispatch_ids,
            capacity,
            tickets: tickets::Tickets::new(size),
            awaits_tool: false.into(),
            clients: Clients::default(),
            gpu,
            jobs: jobs::Jobs::new(capacity.window),
            marker_due: u64::MAX.into(),
            direct: direct::DirectProducer::default(),
            fallback,
            signals,
            reservations: reserve::Reservations::new(first).into(),
            admitter: Combiner::new(admitter),
            admitted: first.into(),
            has_unadmitted: false.into(),
            has_admitting_thread: false.into(),
            limit: AtomicU64::new(first + capacity.window).into(),
            least_limit: 0.into(),
            harvester: Mutex::new(harvester).into(),
            ring,
        });
        let handler = Handler::new(queue.clone(), first, sender);
        Ok((queue, handler))
    }

    pub fn session(&self) -> &'static Session {
        self.session
    }

    /// Waits for a thread that is still on its way out of the doorbell, as it can be after its
    /// packet has completed. False if it did not leave.
    pub(super) fn wait_for_submitters(&self) -> bool {
        let start = Instant::now();
        let is_idle =
            || !self.has_admitting_thread.load(Ordering::Acquire) && self.admitter.is_idle();
        while !is_idle() && start.elapsed() < TEARDOWN_TIMEOUT {
            std::thread::sleep(Duration::from_micros(50));
        }
        is_idle()
    }

    /// Only once no packet that carries one of them can still complete.
    pub(super) fn destroy_signals(&self) {
        let runtime = &self.session.runtime;
        let others = self
            .harvester
            .try_lock()
            .map(|mut harvester| harvester.take_own_signals());
        for &signal in self.signals.iter().chain(others.iter().flatten()) {
            runtime.destroy_signal(signal);
        }
        runtime.destroy_signal(self.fallback.signal);
        self.jobs.destroy_signals(runtime);
        self.session.relays.remove_queue(runtime, self.id);
    }
}

fn create_signals(session: &Session, count: usize) -> Result<Vec<Signal>, String> {
    let runtime = &session.runtime;
    let mut signals = Vec::with_capacity(count);
    while signals.len() < count {
        match runtime.create_signal() {
            Ok(signal) => signals.push(signal),
            Err(status) => {
                signals
                    .into_iter()
                    .for_each(|signal| runtime.destroy_signal(signal));
                return Err(format!("no signals for it: {}", runtime.describe(status)));
            }
        }
    }
    Ok(signals)
}
