//! Takes in a capture while it is streamed.

use hsaprof_capture::tracing::Event;
use hsaprof_capture::{Agent, Capture, Catalog, Dispatch, names};
use hsaprof_trace::Span;
use rustc_hash::FxHashMap;

use super::Collector;
use super::gpu::{Identity, Launch, Metric, Recording, Times};
use super::hardware::Registers;

/// GPUs go by their node ids.
#[derive(Default)]
pub(super) struct Stream {
    recording: Recording,
    /// By the capture's id, without a shape.
    kernels: FxHashMap<u32, Launch>,
    /// The node of each queue, and whether it is simulated.
    queues: FxHashMap<u32, (u32, bool)>,
}

impl Collector {
    pub(crate) fn add_dispatch(&mut self, catalog: &Catalog, dispatch: &Dispatch) {
        let stream = &mut self.stream;
        let &mut (gpu, simulated) = stream.queues.entry(dispatch.queue_id).or_insert_with(|| {
            let node = (catalog.queues.get(&dispatch.queue_id)).map_or(u32::MAX, |it| it.node_id);
            (node, catalog.agents.get(&node).is_some_and(is_simulated))
        });
        let kernel = stream.kernels.entry(dispatch.kernel_id).or_insert_with(|| {
            let record = catalog.kernels.get(&dispatch.kernel_id);
            let symbol = record.map_or(names::LOST, |it| &it.symbol);
            Launch {
                kernel: self.names.id(names::display_name(symbol)),
                registers: record.map_or_else(Registers::default, |it| Registers {
                    arch: it.arch_vgprs,
                    accum: it.accum_vgprs,
                    scalar: it.sgprs,
                    wave_size: it.wave_size,
                }),
                ..Launch::default()
            }
        });
        let launch = Launch {
            lds: dispatch.group_segment_size,
            scratch: dispatch.private_segment_size,
            ..kernel.shaped(
                dispatch.grid_size.map(u64::from),
                dispatch.workgroup_size.map(u32::from),
            )
        };
        if dispatch.duration_ns().is_some() {
            let times = Times {
                span: Span::new(dispatch.begin_ns, dispatch.end_ns),
                submit_ns: dispatch.submit_ns,
                // A simulated kernel is interpreted until long after its modelled end.
                done_ns: if simulated { dispatch.complete_ns } else { 0 },
                thread: dispatch.thread_id,
            };
            stream.recording.add_dispatch(gpu, launch, times);
        }
        if let Some((set, values)) = catalog.counters_of(dispatch) {
            stream.recording.has_counters = true;
            for (counter, &value) in set.counters.iter().zip(values) {
                if let Some(metric) = Metric::named(&counter.name) {
                    stream.recording.add_counter(gpu, &launch, metric, value);
                }
            }
        }
    }

    pub(crate) fn add_event(&mut self, catalog: &Catalog, event: &Event) {
        let recording = &mut self.stream.recording;
        match event {
            Event::Call(it) => {
                let span = Span::new(it.start_ns, it.end_ns);
                (recording.host).add(false, it.thread_id, span, it.function(catalog).1);
            }
            Event::Marker(it) => {
                let span = Span::new(it.start_ns, it.end_ns());
                recording.host.add(true, it.thread_id, span, &it.title());
            }
            Event::MemoryCopy(it) => {
                let span = Span::new(it.start_ns, it.start_ns.saturating_add(it.duration_ns));
                let other = Some(it.destination_node).filter(|&node| node != it.source_node);
                for node in other.into_iter().chain([it.source_node]) {
                    if catalog.agents.get(&node).is_some_and(|agent| agent.is_gpu) {
                        recording.add_copy(node, it.direction(catalog), Some(it.bytes), span);
                    }
                }
            }
            Event::Pause(it) => recording.pauses.push(Span::new(it.start_ns, it.end_ns)),
            _ => {}
        }
    }

    /// After its dispatches and events. `None` forgets a capture that could not be read.
    pub(crate) fn end_capture(&mut self, capture: Option<&Capture>) {
        let mut recording = std::mem::take(&mut self.stream).recording;
        let Some(capture) = capture else { return };
        let catalog = &capture.catalog;
        recording.lacks_dispatches = capture.dropped > 0
            || capture.unseen_packets > 0
            || capture.damaged
            || catalog.has_gap
            || (capture.filtered > 0 && recording.pauses.is_empty());
        self.end(recording, |node| {
            let agent = catalog.agents.get(&node).cloned().unwrap_or_default();
            Identity {
                hostname: catalog.process.hostname.clone(),
                pid: catalog.process.pid,
                rank: catalog.process.rank,
                index: agent.type_index,
                compute_units: agent.compute_units.into(),
                simulated: is_simulated(&agent),
                architecture: agent.name,
                product: agent.product_name,
            }
        });
    }
}

fn is_simulated(agent: &Agent) -> bool {
    agent.product_name.to_lowercase().contains("simulated")
}
