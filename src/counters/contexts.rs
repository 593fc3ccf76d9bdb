//! Which dispatches are counted, and with which profile. At most one context counts at a time:
//! the one that the environment asks for, or one of the program's.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::Arc;

use hsaprof_capture::{Dispatch, env};
use hsaprof_metrics::Filter;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::listener::{CallbackGate, Listener};
use super::{Gpu, Profile, Request};
use crate::record::recorder::Recorder;
use crate::sys::mode;

/// What becomes of a dispatch on a GPU that is being counted.
pub enum Choice {
    Count(Arc<Request>),
    /// It must still wait for its turn, or it would add to another kernel's counts.
    Skip,
}

#[derive(Default)]
pub struct Contexts(Mutex<State>);

#[derive(Default)]
pub struct State {
    pub profiles: BTreeMap<u64, Arc<Profile>>,
    pub contexts: BTreeMap<u64, Context>,
    pub active: Option<u64>,
    launch: Option<Launch>,
}

#[derive(Default)]
pub struct Context {
    pub entries: Vec<Entry>,
    pub gate: CallbackGate,
}

pub struct Entry {
    pub profile: Arc<Profile>,
    pub listener: Option<Arc<Listener>>,
}

/// The id of the context that the environment asks for. The program's count from 1.
pub const LAUNCH: u64 = 0;

struct Launch {
    names: String,
    filter: Filter,
    /// By GPU and the address of the name.
    kernels: FxHashMap<(u32, usize), KernelHistory>,
    /// By GPU, the dispatches since the last that was counted.
    uncounted: FxHashMap<u32, u64>,
}

struct KernelHistory {
    is_taken: bool,
    is_unhindered: bool,
    dispatches: u64,
    /// Where only the first launches of each shape are counted: the launches of each so far.
    shapes: Vec<(Shape, u64)>,
}

/// The grid and the workgroup.
type Shape = ([u32; 3], [u16; 3]);

/// Of one kernel. A program whose sizes always change is not counted for ever.
const MOST_SHAPES: usize = 32;
/// Where only the first launches are counted, kernels stop taking turns after this many that were
/// not. The analysis notices if one then overlaps a counted kernel.
const TURNS_AFTER_COUNTING: u64 = 256;

enum Treatment {
    Counted,
    TakesTurn,
    RunsFreely,
}

impl Contexts {
    /// `names` and `filter` are the values of [`env::PMC`] and [`env::PMC_FILTER`].
    pub fn count_from_launch(&self, names: String, filter: &str) -> Result<(), String> {
        let filter = match filter {
            "" => Filter::default(),
            _ => Filter::from_json(filter)
                .map_err(|cause| format!("{}: {cause}", env::PMC_FILTER))?,
        };
        let mut state = self.0.lock();
        state.launch = Some(Launch {
            names,
            filter,
            kernels: FxHashMap::default(),
            uncounted: FxHashMap::default(),
        });
        state.contexts.insert(LAUNCH, Context::default());
        state.active = Some(LAUNCH);
        mode::set_counting();
        Ok(())
    }

    /// For each new queue. Only a GPU that is used gets the launch's profile, so one of another
    /// kind that stands idle does no harm.
    pub fn prepare(&self, gpu: Gpu, recorder: &Recorder) {
        let state = &mut *self.0.lock();
        let Some(launch) = state.launch.as_ref().filter(|_| state.entry(gpu).is_none()) else {
            return;
        };
        let names = launch.names.split([' ', ',']);
        let names: Vec<_> = names.filter(|name| !name.is_empty()).collect();
        match Profile::for_dispatches(gpu, &names) {
            Ok(profile) => {
                // The record tells the launcher that counting works, even if no kernel is chosen.
                profile.set_id(recorder);
                state
                    .contexts
                    .entry(LAUNCH)
                    .or_default()
                    .entries
                    .push(Entry {
                        profile,
                        listener: None,
                    });
            }
            Err(error) => recorder.notice(format!(
                "kernels on GPU {} are timed, but have no counters: {}",
                gpu.agent().record.type_index,
                String::from(error)
            )),
        }
    }

    pub fn is_counting(&self, gpu: Gpu) -> bool {
        self.0.lock().entry(gpu).is_some()
    }

    /// `None` for a dispatch that takes no turn. Equal names must be the same object.
    pub fn choose(&self, gpu: Gpu, dispatch: &Dispatch, kernel: Kernel) -> Option<Choice> {
        let state = &mut *self.0.lock();
        let entry = state.entry(gpu)?;
        let (profile, listener) = (entry.profile.clone(), entry.listener.clone());
        if let Some(launch) = &mut state.launch {
            match launch.treat(gpu, dispatch, kernel.name) {
                Treatment::Counted => {}
                Treatment::TakesTurn => return Some(Choice::Skip),
                Treatment::RunsFreely => return None,
            }
        }
        let callback = listener.map(|listener| listener.callback(gpu, kernel));
        Some(Choice::Count(Request::new(profile, callback)))
    }

    pub fn lock(&self) -> parking_lot::MutexGuard<'_, State> {
        self.0.lock()
    }
}

#[derive(Clone, Copy)]
pub struct Kernel {
    pub name: &'static CStr,
    pub object: u64,
}

impl State {
    fn entry(&self, gpu: Gpu) -> Option<&Entry> {
        let entries = &self.contexts.get(&self.active?)?.entries;
        entries
            .iter()
            .find(|entry| entry.profile.gpu.handle().handle == gpu.handle().handle)
    }
}

impl Launch {
    fn treat(&mut self, gpu: Gpu, dispatch: &Dispatch, name: &'static CStr) -> Treatment {
        let (gpu_index, filter) = (gpu.agent().record.type_index, &self.filter);
        let kernel = self.kernels.entry((gpu_index, name.as_ptr() as usize));
        let kernel = kernel.or_insert_with(|| KernelHistory {
            is_taken: filter.takes_kernel(&name.to_string_lossy()),
            is_unhindered: filter.leaves_unhindered(&name.to_string_lossy()),
            dispatches: 0,
            shapes: Vec::new(),
        });
        if kernel.is_unhindered {
            return Treatment::RunsFreely;
        }
        kernel.dispatches += 1;
        let is_taken =
            kernel.is_taken && filter.takes_dispatch(dispatch.id, gpu_index, kernel.dispatches);
        let Some(most) = filter.launches_per_shape() else {
            return if is_taken {
                Treatment::Counted
            } else {
                Treatment::TakesTurn
            };
        };
        let uncounted = self.uncounted.entry(gpu_index).or_default();
        if is_taken && kernel.add_launch((dispatch.grid_size, dispatch.workgroup_size)) <= most {
            *uncounted = 0;
            return Treatment::Counted;
        }
        *uncounted += 1;
        if *uncounted <= TURNS_AFTER_COUNTING {
            Treatment::TakesTurn
        } else {
            Treatment::RunsFreely
        }
    }
}

impl KernelHistory {
    /// Returns its number among those of its shape, from 1.
    fn add_launch(&mut self, shape: Shape) -> u64 {
        if let Some((_, launches)) = self.shapes.iter_mut().find(|(known, _)| *known == shape) {
            *launches += 1;
            *launches
        } else if self.shapes.len() < MOST_SHAPES {
            self.shapes.push((shape, 1));
            1
        } else {
            u64::MAX
        }
    }
}
