//! Tracing of calls, copies, allocations, scratch and markers, and pausing.

mod cost;
mod hip;
mod hip_table;
mod hsa;
mod markers;
mod outputs;
mod rccl;
mod streams;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use hsaprof_capture::tracing::{Allocation, Call, Event, Marker, MemoryCopy};
use hsaprof_capture::{Capture, Dispatch, names, read_traced};

use crate::harness::*;

fn dummy_kernel() -> PathBuf {
    repository().join("kernels/objects/gfx90a_DummyKernel.hsaco")
}

/// `hip/timeline.hip` under these options.
fn timeline(bed: &Bed, options: &[&str]) -> Command {
    let directory = format!("-L{}", lib_dir().display());
    let path = format!("-Wl,-rpath,{}", lib_dir().display());
    let program = bed.hip_program("timeline", &[&directory, &path, "-lroctx64", "-pthread"]);
    bed.profile(options, program)
}

/// All of the one capture in a bed's `out` directory.
struct Traced {
    capture: Capture,
    dispatches: Vec<Dispatch>,
    /// By correlation id.
    calls: BTreeMap<u64, Call>,
    markers: Vec<Marker>,
    copies: Vec<MemoryCopy>,
    allocations: Vec<Allocation>,
}

impl Traced {
    #[track_caller]
    fn read(bed: &Bed) -> Self {
        let [path] = <[_; 1]>::try_from(Profile::files(bed, ".hsaprof")).unwrap();
        let (mut dispatches, mut events) = (Vec::new(), Vec::new());
        let capture = read_traced(
            &path,
            |_, dispatch| dispatches.push(*dispatch),
            |_, event| events.push(event.clone()),
        );
        dispatches.sort_by_key(|dispatch| dispatch.id);
        let mut traced = Self {
            capture: capture.unwrap(),
            dispatches,
            calls: BTreeMap::new(),
            markers: Vec::new(),
            copies: Vec::new(),
            allocations: Vec::new(),
        };
        for event in events {
            match event {
                Event::Call(it) => assert_eq!(traced.calls.insert(it.correlation_id, it), None),
                Event::Marker(it) => traced.markers.push(it),
                Event::MemoryCopy(it) => traced.copies.push(it),
                Event::Allocation(it) => traced.allocations.push(it),
                _ => {}
            }
        }
        traced.markers.sort_by_key(|marker| marker.start_ns);
        traced.copies.sort_by_key(|copy| copy.start_ns);
        traced
    }

    fn function(&self, correlation_id: u64) -> &str {
        let call = self.calls.get(&correlation_id);
        call.map_or("none", |call| call.function(&self.capture.catalog).1)
    }

    fn calls_of(&self, name: &str) -> usize {
        (self.calls.keys().filter(|&&id| self.function(id) == name)).count()
    }

    /// Each of the program's own kernels as `KERNEL from FUNCTION`. Every dispatch with a call must
    /// have been submitted within it, and on its thread.
    fn launches(&self) -> Vec<String> {
        let mut launches = Vec::new();
        for it in &self.dispatches {
            if let Some(call) = self.calls.get(&it.correlation_id) {
                let is_within = it.submit_ns <= call.end_ns || call.start_ns == call.end_ns;
                assert!(
                    call.start_ns <= it.submit_ns && is_within,
                    "{it:?} {call:?}"
                );
                assert_eq!(it.thread_id, call.thread_id);
            }
            let name = names::display_name(&self.capture.catalog.kernels[&it.kernel_id].symbol);
            let name = name.split('(').next().unwrap();
            launches.push(format!("{name} from {}", self.function(it.correlation_id)));
        }
        launches.retain(|launch| !launch.starts_with("__amd_rocclr"));
        launches
    }

    fn titles(&self) -> Vec<String> {
        (self.markers.iter().map(|marker| marker.title().into())).collect()
    }
}
