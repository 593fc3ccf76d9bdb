//! The Chrome trace of torch.profiler, which its library Kineto writes. It has one process.
//!
//! Kineto lists operators, Python calls, HIP calls and GPU work one kind after the other. So what
//! happens on the host is sorted by thread and time, which gives each HIP call its scope (`nesting`),
//! and the calls and the GPU's work are then sorted by correlation id, which pairs them (`gpu`).
//! In between, each call of a backward pass gets the stack of its forward operator (`backward`).

mod backward;
mod gpu;
mod nesting;

use hsaprof_model::{Agent, Job, Outcome, Process, Region, RegionKind, Result, Span};

use super::details::Details;
use super::json::{self, Event, Flow, Item, Part};
use crate::formats::rocprofiler_sdk::{MARKER, call_category};
use crate::reader::{Emitter, ProcessReader};
use crate::source::Source;
use backward::Node;
use gpu::{GpuWork, Launch};
use nesting::Nesting;

/// The member of the document that lists the GPUs.
pub(super) const DEVICES: &str = "deviceProperties";
/// For each of the two sorts.
const SORT_BYTES: usize = 24 << 20;

#[derive(Clone, Copy)]
enum Category {
    Host(RegionKind),
    Kernel,
    Copy,
}

/// Those with a capital are from before PyTorch 1.13.
fn category(name: &str) -> Option<Category> {
    Some(match name {
        "cpu_op" | "Operator" => Category::Host(RegionKind::Operator),
        "user_annotation" => Category::Host(RegionKind::Marker),
        "python_function" => Category::Host(RegionKind::PythonCall),
        "cuda_runtime" | "cuda_driver" | "Runtime" => Category::Host(RegionKind::Call),
        "kernel" | "Kernel" => Category::Kernel,
        "gpu_memcpy" | "gpu_memset" | "Memcpy" | "Memset" => Category::Copy,
        _ => return None,
    })
}

pub(super) fn is_category(name: &str) -> bool {
    category(name).is_some()
}

pub(super) struct Trace {
    source: Source,
    process: Process,
}

impl Trace {
    /// Reads as far as the first event of the host, which has the pid.
    pub(super) fn open(source: &Source) -> Result<Self> {
        let mut process = Process::default();
        // A fault of the file is reported when it is read.
        let _ = json::scan(source.open()?, |part| {
            match part {
                Part::Member("host_name", json) => {
                    process.hostname = serde_json::from_slice(json).unwrap_or_default()
                }
                Part::Member("hip_runtime_version", json) => {
                    // 60443483 is 6.4, with the number of HIP's build.
                    if let Ok(version) = serde_json::from_slice::<u32>(json) {
                        process.rocm_version =
                            format!("{}.{}", version / 10_000_000, version / 100_000 % 100);
                    }
                }
                Part::Member("distributedInfo", json) => {
                    let info: Details = serde_json::from_slice(json).unwrap_or_default();
                    process.rank = info.integer(&["rank"]);
                    process.job = info
                        .integer(&["world_size"])
                        .filter(|&size| process.rank < Some(size))
                        .map(|size| Job { size, identity: 0 });
                }
                Part::Event(event) if matches!(category(&event.cat), Some(Category::Host(_))) => {
                    process.pid = event.pid();
                    return Ok(Flow::Stop);
                }
                _ => {}
            }
            Ok(Flow::Continue)
        });
        Ok(Self {
            source: source.clone(),
            process,
        })
    }
}

/// Events number a GPU by its driver's node on many ROCm versions, and the list by HIP's device.
/// So the list can describe it only if all GPUs are alike.
fn describe(gpu: &mut Agent, devices: &[Details]) {
    let Some(device) = devices.first() else {
        return;
    };
    let differs = |other: &Details| {
        ["name", "numSms"]
            .iter()
            .any(|key| other.text(key) != device.text(key))
    };
    if devices.iter().any(differs) {
        return;
    }
    let number = |key| device.integer::<u32>(&[key]);
    gpu.product_name = device.text("name").into();
    // Other versions stand for several architectures.
    gpu.name = match ["computeMajor", "computeMinor", "warpSize"].map(number) {
        [Some(9), Some(4), Some(64)] => "gfx942".into(),
        [Some(9), Some(5), Some(64)] => "gfx950".into(),
        _ => String::new(),
    };
    for (key, own) in [("cu_count", "numSms"), ("wave_front_size", "warpSize")] {
        gpu.properties
            .extend(number(own).map(|value| (key.into(), value.into())));
    }
}

impl ProcessReader for Trace {
    fn process(&self) -> Process {
        self.process.clone()
    }

    fn bytes(&self) -> u64 {
        self.source.bytes()
    }

    fn read(&self, out: &mut Emitter) -> Result<Outcome> {
        let (mut nesting, mut work) = (Nesting::new(out.needs), GpuWork::new(self.process.rank));
        let (mut lifetime, mut devices) = (Span::default(), Vec::new());
        let is_damaged = json::read(&self.source, &out.context.clone(), |item| match item {
            Item::Slice(event, span) => match category(&event.cat) {
                Some(Category::Host(kind)) => {
                    add_host_slice(&event, kind, span, &mut nesting, &work, out)
                }
                Some(Category::Kernel) => work.add_kernel(&event, span, &mut out.catalog),
                Some(Category::Copy) => work.add_copy(&event, span, &mut out.catalog),
                None => {
                    if event.cat == "Trace" {
                        lifetime = span;
                    }
                    Ok(())
                }
            },
            // The second is its name before PyTorch 1.13.
            Item::Arrow(event) if matches!(&*event.cat, "fwdbwd" | "forward_backward") => {
                nesting.add_arrow(&event)
            }
            Item::Label(event)
                if event.is_label("thread_name") && event.pid() == self.process.pid =>
            {
                out.catalog
                    .thread_names
                    .insert(event.tid(), event.args.text("name").into());
                Ok(())
            }
            Item::Member(DEVICES, json) => {
                devices = json.to_vec();
                Ok(())
            }
            _ => Ok(()),
        })?;
        nesting.finish(&mut out.catalog, |correlation_id, launch| {
            work.add_launch(correlation_id, launch)
        })?;
        let devices: Vec<Details> = serde_json::from_slice(&devices).unwrap_or_default();
        for gpu in &mut out.catalog.agents {
            describe(gpu, &devices);
        }
        Ok(Outcome {
            starts_late: work.finish(out)?,
            is_damaged,
            lifetime,
            ..Outcome::default()
        })
    }
}

fn add_host_slice(
    event: &Event,
    kind: RegionKind,
    span: Span,
    nesting: &mut Nesting,
    work: &GpuWork,
    out: &mut Emitter,
) -> Result<()> {
    // Before PyTorch 1.12, steps were listed among the operators.
    let kind = if event.name.starts_with("ProfilerStep#") {
        RegionKind::Marker
    } else {
        kind
    };
    let mut region = Region {
        kind,
        thread_id: event.tid(),
        span,
        ..Region::default()
    };
    let strings = &mut out.catalog.strings;
    let category = match kind {
        RegionKind::Marker => {
            region.message = event.name.to_string();
            MARKER
        }
        RegionKind::Call => {
            region.name = strings.intern(&event.name);
            region.correlation_id = event.args.integer(&["correlation"]).unwrap_or(0);
            region.bytes = event.args.integer(&["bytes", "size"]);
            call_category(&event.name)
        }
        RegionKind::Operator => {
            region.name = strings.intern(&event.name);
            RegionKind::OPERATOR_CATEGORY
        }
        RegionKind::PythonCall => {
            region.name = strings.intern(&without_address(&event.name));
            RegionKind::PYTHON_CATEGORY
        }
    };
    region.category = strings.intern(category);
    if kind == RegionKind::Call {
        nesting.add_call(&region, Launch::new(event, &region))?;
    } else {
        let collective = work.collective(event, &mut out.catalog);
        nesting.add_scope(&region, Node::named(&event.name), collective)?;
    }
    if kind == RegionKind::Marker || out.needs.calls {
        region.arguments = shapes(event);
        out.push(region)?;
    }
    Ok(())
}

/// `<built-in method to of Tensor object at 0x7f3a>` would be another name for every tensor.
fn without_address(name: &str) -> std::borrow::Cow<'_, str> {
    match name.rsplit_once(" at 0x") {
        Some((start, _)) if name.ends_with('>') => format!("{start}>").into(),
        _ => name.into(),
    }
}

/// What `record_shapes=True` adds to an operator.
fn shapes(event: &Event) -> String {
    let parts = [("dims", "Input Dims"), ("types", "Input type")]
        .into_iter()
        .filter_map(|(label, key)| {
            // The same, however the file is indented.
            let list: String = event
                .args
                .get(key)?
                .text()
                .split_ascii_whitespace()
                .collect::<Vec<_>>()
                .join(" ");
            Some(format!(
                "{label}={}",
                list.replace("[ ", "[")
                    .replace(" ]", "]")
                    .replace(", ", ",")
            ))
        });
    parts.collect::<Vec<_>>().join(", ")
}
