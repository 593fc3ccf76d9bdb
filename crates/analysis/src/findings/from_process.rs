//! Takes in a process of the trace model.

use hsaprof_trace::{AgentKind, Dispatch, MemoryCopy, Process};

use super::Collector;
use super::gpu::{Identity, Launch, Metric, Recording, Times};
use super::hardware::Registers;
use crate::short_names::full_name;

const NO_AGENT: u32 = u32::MAX;

enum Item<'a> {
    Dispatch(&'a Dispatch),
    Copy(&'a MemoryCopy),
}

impl Collector {
    pub(crate) fn add_process(&mut self, process: &Process) {
        let (mut ids, registers) = (vec![None; process.kernels.len()], Registers::of(process));
        let mut launch = |dispatch: &Dispatch| {
            let (index, kernel) = (dispatch.kernel as usize, process.kernel(dispatch));
            let id = || self.names.id(full_name(process.kernel_name(dispatch)));
            let launch = Launch {
                kernel: *ids[index].get_or_insert_with(id),
                lds: dispatch.lds_size.unwrap_or(kernel.lds_size),
                scratch: dispatch.scratch_size.unwrap_or(kernel.scratch_size),
                registers: registers[index],
                ..Launch::default()
            };
            launch.shaped(dispatch.grid_size, dispatch.workgroup_size)
        };
        let gpu_of = |dispatch: &Dispatch| dispatch.agent.unwrap_or(NO_AGENT);
        let mut used = Vec::from_iter(process.dispatches.iter().map(gpu_of));
        used.sort_unstable();
        used.dedup();

        let mut recording = Recording::default();
        recording.has_counters = !process.counter_values.is_empty();
        let dispatches =
            (process.dispatches.iter()).filter_map(|it| Some((it.span?, Item::Dispatch(it))));
        let copies = process.copies.iter().map(|it| (it.span, Item::Copy(it)));
        let mut work = Vec::from_iter(dispatches.chain(copies));
        work.sort_by_key(|&(span, _)| span);
        for (span, item) in work {
            match item {
                Item::Dispatch(it) => {
                    let is_simulated = process.agent(it.agent).is_some_and(|it| it.is_simulated());
                    let times = Times {
                        span,
                        submit_ns: it.submit_ns,
                        done_ns: if is_simulated { it.complete_ns } else { 0 },
                        thread: it.thread_id,
                    };
                    recording.add_dispatch(gpu_of(it), launch(it), times);
                }
                Item::Copy(it) => {
                    for gpu in gpus_of(it, process, &used) {
                        recording.add_copy(gpu, &process.strings[it.name], it.bytes, span);
                    }
                }
            }
        }
        let metrics = Vec::from_iter(process.counters.iter().map(|it| Metric::named(&it.name)));
        for it in &process.counter_values {
            if let Some(metric) = metrics[it.counter as usize] {
                let dispatch = &process.dispatches[it.dispatch as usize];
                recording.add_counter(gpu_of(dispatch), &launch(dispatch), metric, it.value);
            }
        }
        for it in &process.regions {
            let name = &process.strings[it.title()];
            (recording.host).add(process.is_marker(it), it.thread_id, it.span, name);
        }
        self.end(recording, |index| identity(process, index));
    }
}

/// rocprof v1 does not number the GPUs of copies as it does those of kernels, or not at all. So a
/// process that ran kernels on one GPU is taken to have copied for that one.
fn gpus_of(copy: &MemoryCopy, process: &Process, used: &[u32]) -> Vec<u32> {
    if used.len() == 1 {
        return used.into();
    }
    let is_gpu = |&agent: &u32| process.agents[agent as usize].kind == AgentKind::Gpu;
    let ends = [copy.source_agent, copy.destination_agent];
    let mut gpus = Vec::from_iter(ends.into_iter().flatten().filter(is_gpu));
    gpus.dedup();
    gpus
}

fn identity(process: &Process, index: u32) -> Identity {
    let agent = process.agent(Some(index)).cloned().unwrap_or_default();
    let compute_units = agent.properties.get("cu_count").and_then(|it| it.as_u64());
    Identity {
        hostname: process.hostname.clone(),
        pid: process.pid,
        rank: process.rank,
        index: agent.type_index,
        compute_units: compute_units.unwrap_or(0),
        simulated: agent.is_simulated(),
        architecture: agent.name,
        product: agent.product_name,
    }
}
