//! A client's array of features, and the profile that serves it.

// The array is the client's memory, borrowed for as long as its context is open.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::sync::Arc;

use hsa_sys::*;

use super::Result;
use crate::counters::{Error, Gpu, Profile, Values};
use crate::sys::os::with_stdout;

type Feature = rocprofiler_feature_t;

pub struct Features {
    pub profile: Arc<Profile>,
    /// One for each output of the profile.
    requested: *mut Feature,
    /// One for each of its events: the client's, or else one of `own`.
    pub hardware: Vec<*mut Feature>,
    own: Vec<(*mut Feature, CString)>,
}

// SAFETY: the API leaves it to the client to keep its threads apart on one array.
unsafe impl Send for Features {}
// SAFETY: likewise.
unsafe impl Sync for Features {}

impl Features {
    /// With `is_shared`, equal lists get one profile, since clients open a context per dispatch.
    ///
    /// # Safety
    ///
    /// `requested` has `count` features, and outlives every call that fills them.
    pub unsafe fn new(
        gpu: Gpu,
        requested: *mut Feature,
        count: u32,
        is_shared: bool,
    ) -> Result<Self> {
        if requested.is_null() {
            return Err("the features are NULL".into());
        }
        // SAFETY: by the caller's promise.
        let names = (0..count as usize).map(|n| unsafe { name(&*requested.add(n)) });
        let names = names.collect::<Result<Vec<_>>>()?;
        let profile = if is_shared {
            shared_profile(gpu, &names)
        } else {
            Profile::new(gpu, &names).map(Arc::new)
        };
        let profile = profile.inspect_err(|error| {
            if let Error::TooManyCounters(_) = error {
                print_split(gpu, &names);
            }
        })?;

        let mut own = Vec::new();
        let mut feature_of = |name: &str| {
            if let Some(place) = names.iter().position(|&other| other == name) {
                return requested.wrapping_add(place);
            }
            let name = CString::new(name).unwrap_or_default();
            let mut feature = Box::<Feature>::default();
            feature.__bindgen_anon_1.name = name.as_ptr();
            let feature = Box::into_raw(feature);
            own.push((feature, name));
            feature
        };
        let events = profile.pass.events().iter();
        Ok(Self {
            hardware: events.map(|event| feature_of(&event.name)).collect(),
            own,
            requested,
            profile,
        })
    }

    pub fn fill_counters(&self, values: &Values) {
        let named = self
            .outputs(&values.outputs, false)
            .map(|(at, value)| (at, value as u64));
        let events = self
            .hardware
            .iter()
            .copied()
            .zip(values.events.iter().copied());
        for (feature, count) in named.chain(events) {
            // SAFETY: each is the client's, whose context is open, or our own.
            let data = unsafe { &mut (*feature).data };
            data.kind = ROCPROFILER_DATA_KIND_INT64;
            data.__bindgen_anon_1.result_int64 = count;
        }
    }

    pub fn fill_metrics(&self, outputs: &[f64]) {
        for (feature, value) in self.outputs(outputs, true) {
            // SAFETY: as above.
            let data = unsafe { &mut (*feature).data };
            data.kind = ROCPROFILER_DATA_KIND_DOUBLE;
            data.__bindgen_anon_1.result_double = value;
        }
    }

    fn outputs(&self, values: &[f64], derived: bool) -> impl Iterator<Item = (*mut Feature, f64)> {
        self.profile
            .pass
            .outputs()
            .iter()
            .zip(values)
            .enumerate()
            .filter(move |(_, (entry, _))| entry.block.is_empty() == derived)
            .map(|(place, (_, &value))| (self.requested.wrapping_add(place), value))
    }
}

impl Drop for Features {
    fn drop(&mut self) {
        for &(feature, _) in &self.own {
            // SAFETY: it came from a box in `new`.
            drop(unsafe { Box::from_raw(feature) });
        }
    }
}

unsafe fn name(feature: &Feature) -> Result<&str> {
    if feature.kind != ROCPROFILER_FEATURE_KIND_METRIC {
        return Err("thread trace, SPM and PC sampling are not supported: only metrics are".into());
    }
    // SAFETY: a metric's union holds its name, which is null or a string.
    let name = unsafe {
        feature
            .__bindgen_anon_1
            .name
            .as_ref()
            .map(|name| CStr::from_ptr(name))
    };
    name.and_then(|name| name.to_str().ok())
        .ok_or("a feature's name is NULL or not UTF-8".into())
}

fn shared_profile(gpu: Gpu, names: &[&str]) -> std::result::Result<Arc<Profile>, Error> {
    let mut profiles = super::API.profiles.lock();
    // An agent's address is unique to its runtime, unlike its handle.
    let key = (&raw const *gpu.agent() as usize, names.join("\0"));
    if let Some(profile) = profiles.get(&key) {
        return Ok(profile.clone());
    }
    let profile = Profile::for_dispatches(gpu, names)?;
    profiles.insert(key, profile.clone());
    Ok(profile)
}

/// As lines for the input file of `rocprof`.
fn print_split(gpu: Gpu, names: &[&str]) {
    let plan = gpu
        .dictionary()
        .ok()
        .and_then(|dictionary| dictionary.plan(names, &|block| gpu.limits(block)).ok());
    for pass in plan.unwrap_or_default() {
        let line = format!(" pmc : {}\n", pass.join(" "));
        let _ = with_stdout(|stdout| Ok(rustix::io::write(stdout, line.as_bytes()).map(drop)?));
    }
}
