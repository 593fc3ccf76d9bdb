//! Which kernel lies at which address.
//!
//! Loading notes only addresses. A kernel is described, and announced to the recorder, at its first
//! dispatch, since libraries load thousands that never run. Each queue keeps a [`KernelCache`], so
//! the lock here is taken once per kernel and queue, not per dispatch.
//!
//! A flight recorder repeats every record of a kernel for weeks. So there a kernel that is loaded
//! again keeps its first record, and a code object gets one only with a new kernel of its own.

use std::ffi::{CStr, CString};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use hsaprof_capture::{CodeObject, Kernel, names};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::session::TEARDOWN_TIMEOUT;
use super::{code_copies, registers};
use crate::record::recorder::Recorder;
use crate::sys::hsa::{Agent, Executable, Runtime, Symbol};

/// Raised when an address that a cache may hold changes its meaning.
static GENERATION: AtomicU64 = AtomicU64::new(0);

pub struct Kernels {
    runtime: Runtime,
    recorder: &'static Recorder,
    code_directory: Option<PathBuf>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By kernel object.
    loaded: FxHashMap<u64, Loaded>,
    /// The kernel objects and the ids of the code objects of each executable.
    executables: FxHashMap<u64, (Vec<u64>, Vec<u32>)>,
    /// Loaded code objects that a flight recorder has not needed yet, by id.
    unannounced: FxHashMap<u32, CodeObject>,
    /// The ids that a flight recorder has given, by node and by what no reload changes.
    first_ids: FxHashMap<(u32, Kernel), u32>,
    /// Our C APIs promise names that last for ever, so each symbol's are made once.
    names: FxHashMap<Vec<u8>, [&'static CStr; 2]>,
}

#[derive(Default)]
struct Loaded {
    /// `None` for code that was put in memory without HSA's loader.
    symbol: Option<Symbol>,
    code_object_id: u32,
    /// Set at the first dispatch.
    id: Option<u32>,
    names: Option<KernelNames>,
}

#[derive(Clone, Copy)]
pub struct KernelNames {
    pub name: &'static CStr,
    /// Without the `.kd` of v1's.
    pub display_name: &'static CStr,
    pub host_descriptor: u64,
}

impl Kernels {
    pub fn new(
        runtime: Runtime,
        recorder: &'static Recorder,
        code_directory: Option<PathBuf>,
    ) -> Self {
        Self {
            runtime,
            recorder,
            code_directory,
            state: Mutex::default(),
        }
    }

    pub fn load(&self, executable: Executable, agents: &[Agent]) {
        let (mut code_objects, mut unannounced) = (Vec::new(), Vec::new());
        for (agent, mut record, storage) in executable.code_objects() {
            record.id = self.recorder.next_code_object_id();
            if let Some(directory) = &self.code_directory {
                code_copies::save(directory, self.recorder, &record, &storage);
            }
            let owner = agents
                .iter()
                .find(|other| other.handle.handle == agent.handle);
            record.node_id = owner.map_or(0, |owner| owner.record.node_id);
            code_objects.push((
                record.load_base..record.load_base + record.load_size,
                record.id,
            ));
            if self.recorder.is_flight_recorder {
                unannounced.push((record.id, record));
            } else {
                self.recorder.announce(record.into());
            }
        }
        let kernels: Vec<_> = executable.kernels().collect();

        let mut state = self.state.lock();
        let objects = kernels.iter().map(|&(object, _)| object).collect();
        let ids = code_objects.iter().map(|&(_, id)| id).collect();
        state.executables.insert(executable.id(), (objects, ids));
        state.unannounced.extend(unannounced);
        for (object, symbol) in kernels {
            let home = code_objects
                .iter()
                .find(|(range, _)| range.contains(&object));
            let loaded = Loaded {
                symbol: Some(symbol),
                code_object_id: home.map_or(0, |&(_, id)| id),
                ..Loaded::default()
            };
            forget(state.loaded.insert(object, loaded));
        }
    }

    /// False if its symbols may still be in use.
    pub fn unload(&self, executable_id: u64) -> bool {
        let Some(mut state) = self.state.try_lock_for(TEARDOWN_TIMEOUT) else {
            return false;
        };
        let (objects, code_objects) = state.executables.remove(&executable_id).unwrap_or_default();
        for object in objects {
            forget(state.loaded.remove(&object));
        }
        for id in code_objects {
            state.unannounced.remove(&id);
        }
        true
    }

    pub(super) fn id(&self, agent: &Agent, object: u64) -> u32 {
        let state = &mut *self.state.lock();
        let loaded = state.loaded.entry(object).or_default();
        *loaded.id.get_or_insert_with(|| {
            let mut kernel = describe(&self.runtime, loaded.symbol, object);
            if let Some((descriptor, _)) = descriptor(&self.runtime, loaded.symbol) {
                registers::fill(&mut kernel, &descriptor, &agent.record.name);
            }
            let mut announce = |kernel| {
                if let Some(code_object) = state.unannounced.remove(&loaded.code_object_id) {
                    self.recorder.announce(code_object.into());
                }
                let id = self.recorder.next_kernel_id();
                let record = Kernel {
                    id,
                    code_object_id: loaded.code_object_id,
                    kernel_object: object,
                    ..kernel
                };
                self.recorder.announce(record.into());
                id
            };
            if !self.recorder.is_flight_recorder {
                return announce(kernel);
            }
            let first_id = state.first_ids.entry((agent.record.node_id, kernel));
            *first_id.or_insert_with_key(|(_, kernel)| announce(kernel.clone()))
        })
    }

    /// What the program's callbacks are told about the kernel at `object`.
    pub fn names(&self, object: u64) -> KernelNames {
        let state = &mut *self.state.lock();
        let loaded = state.loaded.entry(object).or_default();
        *loaded.names.get_or_insert_with(|| {
            let symbol = describe(&self.runtime, loaded.symbol, object).symbol;
            let [name, display_name] = *state.names.entry(symbol).or_insert_with_key(|symbol| {
                [names::v1_name(symbol), names::display_name(symbol)].map(|name| {
                    &*Box::leak(CString::new(name).unwrap_or_default().into_boxed_c_str())
                })
            });
            let host_descriptor =
                descriptor(&self.runtime, loaded.symbol).map_or(object, |(_, at)| at);
            KernelNames {
                name,
                display_name,
                host_descriptor,
            }
        })
    }
}

fn forget(kernel: Option<Loaded>) {
    if kernel.is_some_and(|kernel| kernel.id.is_some()) {
        GENERATION.fetch_add(1, Ordering::Release);
    }
}

fn describe(runtime: &Runtime, symbol: Option<Symbol>, object: u64) -> Kernel {
    match symbol {
        Some(symbol) => symbol.describe(runtime),
        None => Kernel {
            symbol: format!("<kernel at {object:#x}>").into(),
            ..Kernel::default()
        },
    }
}

fn descriptor(runtime: &Runtime, symbol: Option<Symbol>) -> Option<([u8; 64], u64)> {
    symbol?.descriptor(runtime)
}

/// The ids of the kernels that one queue has dispatched.
pub struct KernelCache {
    generation: u64,
    /// The last kernel object of each hash, in front of the map.
    recent: [(u64, u32); 1 << RECENT_BITS],
    ids: FxHashMap<u64, u32>,
}

const RECENT_BITS: u32 = 9;
/// No kernel object is odd.
const VACANT: (u64, u32) = (1, 0);

impl Default for KernelCache {
    fn default() -> Self {
        Self {
            generation: 0,
            recent: [VACANT; 1 << RECENT_BITS],
            ids: FxHashMap::default(),
        }
    }
}

impl KernelCache {
    #[inline(always)]
    pub fn recent(&self, object: u64) -> Option<u32> {
        let (found, id) = self.recent[place(object)];
        (found == object && self.generation == GENERATION.load(Ordering::Acquire)).then_some(id)
    }

    pub fn id(&mut self, kernels: &Kernels, agent: &Agent, object: u64) -> u32 {
        let generation = GENERATION.load(Ordering::Acquire);
        if std::mem::replace(&mut self.generation, generation) != generation {
            self.recent.fill(VACANT);
            self.ids.clear();
        }
        let id = *self
            .ids
            .entry(object)
            .or_insert_with(|| kernels.id(agent, object));
        self.recent[place(object)] = (object, id);
        id
    }
}

#[inline(always)]
fn place(object: u64) -> usize {
    ((object as u32).wrapping_mul(0x9e37_79b1) >> (32 - RECENT_BITS)) as usize
}
