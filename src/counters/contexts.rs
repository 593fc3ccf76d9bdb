//! Which dispatches are counted, and with which profile. At most one context counts at a time:
//! the one that the environment asks for, or one of the program's.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::Arc;

use hsaprof_capture::env;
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
    /// By GPU and the address of the name: whether the filter takes it, and its dispatches so far.
    kernels: FxHashMap<(u32, usize), (bool, u64)>,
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

    /// `None` unless the GPU is being counted. Equal names must be the same object.
    pub fn choose(&self, gpu: Gpu, dispatch_id: u64, kernel: Kernel) -> Option<Choice> {
        let state = &mut *self.0.lock();
        let entry = state.entry(gpu)?;
        let (profile, listener) = (entry.profile.clone(), entry.listener.clone());
        if let Some(launch) = &mut state.launch
            && !launch.takes(gpu, dispatch_id, kernel.name)
        {
            return Some(Choice::Skip);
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
    fn takes(&mut self, gpu: Gpu, dispatch_id: u64, name: &'static CStr) -> bool {
        let gpu_index = gpu.agent().record.type_index;
        let (is_taken, dispatches) = self
            .kernels
            .entry((gpu_index, name.as_ptr() as usize))
            .or_insert_with(|| (self.filter.takes_kernel(&name.to_string_lossy()), 0));
        *dispatches += 1;
        *is_taken
            && self
                .filter
                .takes_dispatch(dispatch_id, gpu_index, *dispatches)
    }
}
