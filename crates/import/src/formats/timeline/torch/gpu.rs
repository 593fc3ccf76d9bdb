//! Kernels and copies, each completed by the HIP call that launched it.

use hsaprof_model::{
    Catalog, Collective, Dispatch, MemoryCopy, Record, Region, Result, ScopeId, Sorter, Span,
};
use serde::{Deserialize, Serialize};

use super::SORT_BYTES;
use crate::formats::timeline::details::Details;
use crate::formats::timeline::json::Event;
use crate::reader::Emitter;
use crate::v1::{OperationKind, kind_of};

/// What a HIP call knows of the work that it caused.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Launch {
    thread_id: u32,
    span: Span,
    shape: Option<Shape>,
    /// These take the grid in work-items, and all others in workgroups.
    counts_items: bool,
    bytes: Option<u64>,
    pub(super) scope: Option<ScopeId>,
    pub(super) stack: Option<ScopeId>,
    /// That of the operator around it.
    pub(super) collective: Option<Collective>,
}

impl Launch {
    pub(super) fn new(event: &Event, call: &Region) -> Self {
        Self {
            thread_id: call.thread_id,
            span: call.span,
            shape: Shape::of(&event.args),
            counts_items: matches!(
                &*event.name,
                "hipExtModuleLaunchKernel" | "hipHccModuleLaunchKernel"
            ),
            bytes: call.bytes,
            ..Self::default()
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Shape {
    grid: [u64; 3],
    block: [u32; 3],
}

impl Shape {
    fn of(args: &Details) -> Option<Self> {
        Some(Self {
            grid: serde_json::from_str(&args.get("grid")?.text()).ok()?,
            block: serde_json::from_str(&args.get("block")?.text()).ok()?,
        })
    }
}

#[derive(Serialize, Deserialize)]
enum Entry {
    Launch(Launch),
    Kernel {
        dispatch: Dispatch,
        shape: Option<Shape>,
        collective: Option<Collective>,
    },
    Copy(MemoryCopy),
}

pub(super) struct GpuWork {
    /// By correlation id, and the launch before its work.
    entries: Sorter<(u64, bool), Entry>,
    rank: Option<u32>,
}

impl GpuWork {
    pub(super) fn new(rank: Option<u32>) -> Self {
        Self {
            entries: Sorter::new(SORT_BYTES),
            rank,
        }
    }

    pub(super) fn add_launch(&mut self, correlation_id: u64, launch: Launch) -> Result<()> {
        if correlation_id == 0 {
            return Ok(());
        }
        self.entries
            .push((correlation_id, false), &Entry::Launch(launch))
    }

    pub(super) fn add_kernel(
        &mut self,
        event: &Event,
        span: Span,
        catalog: &mut Catalog,
    ) -> Result<()> {
        // With ROCm 5, all that a queue does is listed as a kernel.
        match kind_of(&event.name) {
            OperationKind::Barrier => return Ok(()),
            OperationKind::Copy => return self.add_copy(event, span, catalog),
            OperationKind::Kernel => {}
        }
        let args = &event.args;
        let graph_id = args.integer(&["graph id"]).filter(|&id| id != 0);
        let dispatch = Dispatch {
            kernel: catalog.kernel_named(&event.name),
            agent: gpu_of(event, catalog),
            stream_id: Some(stream_of(event)),
            graph_id,
            graph_node: graph_id.and(args.integer(&["graph node id"])),
            correlation_id: args.integer(&["correlation"]).unwrap_or(0),
            span: Some(span),
            ..Dispatch::default()
        };
        let (shape, collective) = (Shape::of(args), self.collective(event, catalog));
        self.entries.push(
            (dispatch.correlation_id, true),
            &Entry::Kernel {
                dispatch,
                shape,
                collective,
            },
        )
    }

    pub(super) fn add_copy(
        &mut self,
        event: &Event,
        span: Span,
        catalog: &mut Catalog,
    ) -> Result<()> {
        let name = match event
            .name
            .strip_prefix("Memcpy ")
            .and_then(|rest| rest.get(..4))
        {
            Some("HtoD") => "MEMORY_COPY_HOST_TO_DEVICE",
            Some("DtoH") => "MEMORY_COPY_DEVICE_TO_HOST",
            Some("DtoD" | "PtoP") => "MEMORY_COPY_DEVICE_TO_DEVICE",
            Some("HtoH") => "MEMORY_COPY_HOST_TO_HOST",
            _ => &event.name,
        };
        let gpu = gpu_of(event, catalog);
        let copy = MemoryCopy {
            name: catalog.strings.intern(name),
            source_agent: gpu.filter(|_| !name.contains("HOST_TO") && !name.contains("HostTo")),
            destination_agent: gpu
                .filter(|_| !name.contains("TO_HOST") && !name.contains("ToHost")),
            bytes: event.args.integer(&["bytes"]),
            stream_id: Some(stream_of(event)),
            correlation_id: event.args.integer(&["correlation"]).unwrap_or(0),
            span,
            ..MemoryCopy::default()
        };
        self.entries
            .push((copy.correlation_id, true), &Entry::Copy(copy))
    }

    /// The details that PyTorch gives the operator `record_param_comms`, and later its kernel too.
    pub(super) fn collective(&self, event: &Event, catalog: &mut Catalog) -> Option<Collective> {
        let args = &event.args;
        let operation = args.get("Collective name")?.text();
        let data_type = args.text("dtype");
        let [input_count, output_count] =
            ["In msg nelems", "Out msg nelems"].map(|key| args.integer::<u64>(&[key]));
        // A long list of ranks is cut short, and then does not parse.
        let members: Vec<u32> =
            serde_json::from_str(&args.text("Process Group Ranks")).unwrap_or_default();
        let place = members.iter().position(|&member| Some(member) == self.rank);
        // Where that list is cut short, a group of evenly spaced ranks still tells the place.
        let place = place.map(|place| place as u32).or_else(|| {
            let first = args.integer(&["Global rank start"])?;
            let stride = args.integer(&["Global rank stride"])?;
            self.rank?.checked_sub(first)?.checked_div(stride)
        });
        // A send or a receive gives the other rank for its own, and its number is not the other's.
        let (rank, peer, sequence) = if matches!(&*operation, "send" | "recv") {
            let in_job = args.integer::<u32>(&["Dst Rank", "Src Rank"]);
            let in_group = members.iter().position(|&member| Some(member) == in_job);
            let peer = args.integer(&["Rank"]).or(in_group.map(|peer| peer as u32));
            (place, peer, None)
        } else {
            (
                args.integer(&["Rank"]).or(place),
                None,
                args.integer(&["Seq"]),
            )
        };
        Some(Collective {
            operation: catalog.strings.intern(&operation),
            data_type: catalog.strings.intern(&data_type),
            input_count,
            output_count,
            bytes: input_count
                .max(output_count)
                .and_then(|count| count.checked_mul(element_bytes(&data_type)?)),
            communicator: catalog.strings.intern(&args.text("Process Group Name")),
            rank,
            ranks: args.integer(&["Group size"]),
            peer,
            sequence,
            ..Collective::default()
        })
    }

    /// True if the first kernels were launched before the trace began.
    pub(super) fn finish(self, out: &mut Emitter) -> Result<bool> {
        let (mut last_launch, mut dispatches, mut starts_late) = (None, 0, false);
        for entry in self.entries.finish()?.iter()? {
            let ((correlation_id, _), entry) = entry?;
            let launch = last_launch
                .as_ref()
                .filter(|(id, _)| *id == correlation_id)
                .map(|(_, launch)| launch);
            match entry {
                Entry::Launch(launch) => last_launch = Some((correlation_id, launch)),
                Entry::Copy(mut copy) => {
                    if let Some(launch) = launch {
                        (copy.thread_id, copy.bytes) =
                            (launch.thread_id, copy.bytes.or(launch.bytes));
                        copy.stack = launch.stack;
                    }
                    out.push(copy)?;
                }
                Entry::Kernel {
                    mut dispatch,
                    shape,
                    collective,
                } => {
                    dispatches += 1;
                    dispatch.id = dispatches;
                    starts_late |= correlation_id != 0 && last_launch.is_none();
                    if let Some(launch) = launch {
                        complete(&mut dispatch, shape, launch);
                    }
                    let is_communication = || out.catalog.kernel_name(&dispatch).contains("ccl");
                    let of_operator = || launch?.collective.filter(|_| is_communication());
                    if let Some(collective) = collective.or_else(of_operator) {
                        let span = launch
                            .map(|launch| launch.span)
                            .or(dispatch.span)
                            .unwrap_or_default();
                        let thread_id = dispatch.thread_id;
                        out.push(Record::Collective(Collective {
                            thread_id,
                            correlation_id,
                            span,
                            ..collective
                        }))?;
                    }
                    out.push(dispatch)?;
                }
            }
        }
        // A trace of the GPU alone has no launches at all.
        Ok(starts_late && last_launch.is_some())
    }
}

/// Only the launch tells the unit of a kernel's grid, so without one that stays unknown.
fn complete(dispatch: &mut Dispatch, own_shape: Option<Shape>, launch: &Launch) {
    dispatch.thread_id = launch.thread_id;
    dispatch.submit_ns = launch.span.start_ns;
    (dispatch.scope, dispatch.stack) = (launch.scope, launch.stack);
    if let Some(Shape { grid, block }) = own_shape.or(launch.shape) {
        let items = |axis: usize| grid[axis].saturating_mul(block[axis].into());
        dispatch.grid_size = if launch.counts_items {
            grid
        } else {
            std::array::from_fn(items)
        };
        dispatch.workgroup_size = block;
    }
}

fn gpu_of(event: &Event, catalog: &mut Catalog) -> Option<u32> {
    crate::formats::timeline::agent(
        catalog,
        event
            .args
            .integer(&["device"])
            .unwrap_or_else(|| event.pid()),
    )
}

fn stream_of(event: &Event) -> u64 {
    event
        .args
        .integer(&["stream"])
        .unwrap_or_else(|| event.tid().into())
}

/// By PyTorch's name of a type.
fn element_bytes(data_type: &str) -> Option<u64> {
    Some(match data_type {
        "Byte" | "Char" | "Bool" => 1,
        _ if data_type.starts_with("Float8") => 1,
        "Half" | "BFloat16" | "Short" | "UInt16" => 2,
        "Float" | "Int" | "UInt32" | "ComplexHalf" => 4,
        "Double" | "Long" | "UInt64" | "ComplexFloat" => 8,
        "ComplexDouble" => 16,
        _ => return None,
    })
}
