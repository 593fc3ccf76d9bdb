//! `sysinfo.csv`, whose one row describes the machine and its GPU.

use hsaprof_model::{Agent, Context, Process, Result};
use serde_json::{Map, Value};

use crate::csv::{Header, Table};
use crate::source::Source;

const ARCHITECTURE: &[&str] = &["gpu_arch", "gpu_soc"];

/// Each key of rocprofv3's agents, and the columns that have had it. The last three are ours.
const PROPERTIES: [(&str, &[&str]); 11] = [
    ("cu_count", &["cu_per_gpu", "numCU"]),
    ("simd_per_cu", &["simd_per_cu", "numSIMD"]),
    ("num_shader_banks", &["se_per_gpu", "numSE"]),
    ("wave_front_size", &["wave_size"]),
    ("max_waves_per_cu", &["max_waves_per_cu"]),
    (
        "workgroup_max_size",
        &["workgroup_max_size", "maxWorkgroupSize"],
    ),
    ("max_engine_clk_fcompute", &["max_sclk", "sclk"]),
    ("num_xcc", &["num_xcd"]),
    ("max_memory_clock_mhz", &["max_mclk", "mclk"]),
    (
        "memory_channels",
        &["num_memory_channels", "num_hbm_channels"],
    ),
    ("memory_gb_per_second", &["hbm_bw"]),
];

#[derive(Default)]
pub(super) struct System {
    process: Process,
    architecture: String,
    product: String,
    properties: Map<String, Value>,
}

impl System {
    /// The counters are of use without it, so a fault in it only gives a warning.
    pub(super) fn beside(file: &Source, context: &Context) -> Self {
        let read = file
            .sibling("sysinfo.csv")
            .map(|source| Self::read(&source, context));
        let warn = |error: &_| context.note(format!("the GPU is unknown: {error}"));
        let system = read.and_then(|result| result.inspect_err(warn).ok());
        let mut system = system.unwrap_or_default();
        let ceilings = super::ceilings::beside(file, context);
        system
            .properties
            .extend(ceilings.map(|ceilings| ("measured_ceilings".into(), ceilings)));
        system
    }

    fn read(source: &Source, context: &Context) -> Result<Self> {
        let table = Table::open(source.path(), source.open()?, |header: &Header| {
            header.find_any(ARCHITECTURE).is_some()
        })?;
        let find = |names: &[&str]| table.header().find_any(names);
        let numbers = PROPERTIES.map(|(key, names)| (key, find(names)));
        let texts = [
            ARCHITECTURE,
            &["gpu_model", "name"],
            &["hostname"],
            &["command"],
            &["rocm_version", "host_rocmver"],
        ]
        .map(find);
        let mut system = None;
        table.for_each(context, |row| {
            let [architecture, model, hostname, command, rocm] =
                texts.map(|column| column.map(|column| row.text(column)).unwrap_or_default());
            // What the machine did not tell is blank or 0.
            let number = |(key, column): (&str, Option<usize>)| {
                let number = row.real(column?).ok().filter(|&number| number > 0.0)?;
                let value = if number.fract() == 0.0 {
                    Value::from(number as u64)
                } else {
                    number.into()
                };
                Some((key.into(), value))
            };
            system.get_or_insert_with(|| Self {
                process: Process {
                    hostname: hostname.into(),
                    command: command.into(),
                    rocm_version: rocm.split('-').next().unwrap_or_default().into(),
                    ..Process::default()
                },
                architecture: architecture.into(),
                product: model.to_uppercase(),
                properties: numbers.into_iter().filter_map(number).collect(),
            });
            Ok(())
        })?;
        Ok(system.unwrap_or_default())
    }

    pub(super) fn process(&self) -> Process {
        self.process.clone()
    }

    pub(super) fn describe(&self, gpu: &mut Agent) {
        gpu.name.clone_from(&self.architecture);
        gpu.product_name.clone_from(&self.product);
        gpu.properties.clone_from(&self.properties);
        gpu.spelling = gpu.node_id.to_string();
    }
}
