//! Writes a large capture, like that of a training loop under `run --sys-trace`.
//!
//! Each step is a ROCTx range that holds two copies, ranges of layers, and a HIP call and two HSA
//! calls for each kernel. Durations vary, and the same arguments always give the same bytes.

// Records gain fields, and this file need not change when they do.
#![allow(clippy::needless_update)]

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use hsaprof_capture::tracing::{Call, Event, Function, Marker, MarkerKind, MemoryCopy, Totals};
use hsaprof_capture::{
    Agent, Counter, CounterSet, CounterValues, Counts, Dispatch, Encoder, End, Kernel, Process,
    Queue, file_header,
};

const KERNELS: u64 = 200;
const KERNELS_PER_LAYER: u64 = 20;
const KERNELS_PER_STEP: u64 = 1000;
const PID: u32 = 4001;
const GPU_NODE: u32 = 2;
const START_NS: u64 = 5_000_000_000_000;

/// A function's id is its position here.
const FUNCTIONS: [(&str, &str); 5] = [
    ("HIP_RUNTIME_API", "hipLaunchKernel"),
    ("HIP_RUNTIME_API", "hipMemcpyAsync"),
    ("HIP_RUNTIME_API", "hipDeviceSynchronize"),
    ("HSA_CORE_API", "hsa_queue_add_write_index_screlease"),
    ("HSA_CORE_API", "hsa_signal_store_screlease"),
];
const LAUNCH: u32 = 0;
const COPY: u32 = 1;
const SYNCHRONIZE: u32 = 2;
const INSIDE_LAUNCH: [u32; 2] = [3, 4];

#[derive(Clone, Copy)]
pub struct Recipe {
    pub dispatches: u64,
    /// How many counters each dispatch has.
    pub counters: u32,
}

pub fn write(path: &Path, recipe: Recipe) -> io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(&file_header())?;
    let mut program = Program {
        recipe,
        encoder: Encoder::default(),
        random: 1,
        host_ns: START_NS,
        gpu_ns: START_NS,
        last_call: 0,
    };
    program.describe();
    for first in (0..recipe.dispatches).step_by(KERNELS_PER_STEP as usize) {
        program.step(first, recipe.dispatches.min(first + KERNELS_PER_STEP));
        file.write_all(program.encoder.finish())?;
        program.encoder.clear();
    }
    program.end();
    file.write_all(program.encoder.finish())
}

struct Program {
    recipe: Recipe,
    encoder: Encoder,
    random: u64,
    /// The time that the one thread has reached.
    host_ns: u64,
    /// When the GPU's last work ends.
    gpu_ns: u64,
    last_call: u64,
}

impl Program {
    fn describe(&mut self) {
        let process = Process {
            capture_id: PID.into(),
            run_id: "benchmark".into(),
            hostname: "node".into(),
            pid: PID,
            program: "/usr/bin/train".into(),
            start_ns: START_NS,
            start_unix_ns: 1_750_000_000_000_000_000,
            ..Process::default()
        };
        let gpu = Agent {
            node_id: GPU_NODE,
            is_gpu: true,
            name: "gfx90a".into(),
            product_name: "Simulated gfx90a".into(),
            compute_units: 104,
            wave_size: 64,
            ..Agent::default()
        };
        let queue = Queue {
            node_id: GPU_NODE,
            ..Queue::default()
        };
        let counter = |number| Counter {
            name: format!("SQ_EVENT_{number}"),
            block: "SQ".into(),
            ..Counter::default()
        };
        let counters = CounterSet {
            id: 1,
            node_id: GPU_NODE,
            counters: (0..self.recipe.counters).map(counter).collect(),
        };
        let mut records = vec![
            process.into(),
            Agent::default().into(),
            gpu.into(),
            queue.into(),
        ];
        records.extend((self.recipe.counters > 0).then(|| counters.into()));
        for id in 1..=KERNELS as u32 {
            let kernel = Kernel {
                id,
                symbol: format!("_ZN5model6layers11forward_{id:03}IfLi256EEEvPKT_PS2_m.kd").into(),
                sgprs: 32,
                arch_vgprs: 8 + id % 8 * 8,
                wave_size: 64,
                ..Kernel::default()
            };
            records.push(kernel.into());
        }
        for (id, (category, name)) in (0..).zip(FUNCTIONS) {
            let (category, name) = (category.into(), name.into());
            records.push(Function { id, name, category }.into());
        }
        for record in &records {
            self.encoder.record(record);
        }
    }

    fn step(&mut self, first: u64, end: u64) {
        let step_start_ns = self.host_ns;
        self.copy(0, GPU_NODE);
        for layer in (first..end).step_by(KERNELS_PER_LAYER as usize) {
            let layer_start_ns = self.host_ns;
            for id in layer..end.min(layer + KERNELS_PER_LAYER) {
                self.launch(id);
            }
            let number = (layer - first) / KERNELS_PER_LAYER;
            self.range(format!("layer {number}"), layer_start_ns);
        }
        self.copy(GPU_NODE, 0);
        self.call(SYNCHRONIZE, self.gpu_ns.saturating_sub(self.host_ns));
        self.range("step".into(), step_start_ns);
    }

    fn launch(&mut self, id: u64) {
        let submit_ns = self.host_ns + 700;
        let call_ns = 2000 + self.random(2000);
        let correlation_id = self.call(LAUNCH, call_ns);
        for (function_id, start_ns) in INSIDE_LAUNCH.into_iter().zip([submit_ns, submit_ns + 500]) {
            self.last_call += 1;
            let end_ns = start_ns + 40 + self.random(200);
            self.encoder.event(&Event::Call(Call {
                function_id,
                thread_id: PID,
                correlation_id: self.last_call,
                parent_id: correlation_id,
                start_ns,
                end_ns,
                ..Call::default()
            }));
        }
        if self.recipe.counters > 0 {
            let values = CounterValues {
                dispatch_id: id,
                set_id: 1,
                values: (0..self.recipe.counters)
                    .map(|_| self.random(1 << 24) as f64)
                    .collect(),
            };
            self.encoder.record(&values.into());
        }
        let kernel = id * 7 % KERNELS;
        let usual_ns = 1500 + kernel * kernel;
        let duration_ns = usual_ns + self.random(usual_ns / 4);
        let begin_ns = self.run_on_gpu(duration_ns);
        self.encoder.dispatch(&Dispatch {
            id,
            queue_index: id,
            submit_ns,
            begin_ns,
            end_ns: self.gpu_ns,
            complete_ns: self.gpu_ns + 3000,
            correlation_id,
            kernel_id: kernel as u32 + 1,
            thread_id: PID,
            grid_size: [1024 << (kernel % 10), 1, 1],
            workgroup_size: [256, 1, 1],
            ..Dispatch::default()
        });
    }

    fn copy(&mut self, source_node: u32, destination_node: u32) {
        let correlation_id = self.call(COPY, 4000);
        let duration_ns = 50_000 + self.random(20_000);
        let start_ns = self.run_on_gpu(duration_ns);
        self.encoder.event(&Event::MemoryCopy(MemoryCopy {
            correlation_id,
            thread_id: PID,
            start_ns,
            duration_ns,
            bytes: 1 << 20,
            source_node,
            destination_node,
            ..MemoryCopy::default()
        }));
    }

    /// Returns when the work starts.
    fn run_on_gpu(&mut self, duration_ns: u64) -> u64 {
        let start_ns = self.gpu_ns.max(self.host_ns) + 800 + self.random(400);
        self.gpu_ns = start_ns + duration_ns;
        start_ns
    }

    /// Returns its correlation id.
    fn call(&mut self, function_id: u32, duration_ns: u64) -> u64 {
        self.last_call += 1;
        self.encoder.event(&Event::Call(Call {
            function_id,
            thread_id: PID,
            correlation_id: self.last_call,
            start_ns: self.host_ns,
            end_ns: self.host_ns + duration_ns,
            ..Call::default()
        }));
        self.host_ns += duration_ns + 300;
        self.last_call
    }

    fn range(&mut self, text: String, start_ns: u64) {
        self.encoder.event(&Event::Marker(Marker {
            kind: MarkerKind::ThreadRange.into(),
            text: text.into(),
            thread_id: PID,
            start_ns,
            duration_ns: self.host_ns - start_ns,
            ..Marker::default()
        }));
    }

    fn end(&mut self) {
        let counts = Counts {
            seen: self.recipe.dispatches,
            recorded: self.recipe.dispatches,
            ..Counts::default()
        };
        let totals = Totals {
            traces_hip: true,
            traces_copies: true,
            ..Totals::default()
        };
        let end = End {
            end_ns: self.host_ns + 10_000,
            ..End::default()
        };
        for record in [counts.into(), totals.into(), end.into()] {
            self.encoder.record(&record);
        }
    }

    /// From 0 to just below `limit`, by a linear congruential generator.
    fn random(&mut self, limit: u64) -> u64 {
        self.random = self
            .random
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (self.random >> 33) % limit
    }
}
