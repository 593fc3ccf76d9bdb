//! The rows of the six files of events.

use hsaprof_import::rocpd_schema::PAUSE;
use hsaprof_model::{
    Allocation, AllocationKind, AllocationLevel, Catalog, Dispatch, Kernel, MemoryCopy, Record,
    Result, Span, Text,
};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::file::{Cells, CsvFile};
use crate::Options;

/// Each file's name, and its header after `Guid`.
pub(super) const FILES: [(&str, &str); 6] = [
    (
        "counter_collection_trace.csv",
        "Correlation_Id,Dispatch_Id,Agent_Id,Queue_Id,Process_Id,Thread_Id,Grid_Size,Kernel_Id,\
         Kernel_Name,Workgroup_Size,Lds_Block_Size,Scratch_Size,Vgpr_Count,Accum_Vgpr_Count,\
         Sgpr_Count,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp",
    ),
    (
        "kernel_trace.csv",
        "Kind,Agent_Id,Queue_Id,Stream_Id,Thread_Id,Dispatch_Id,Kernel_Id,Kernel_Name,\
         Correlation_Id,Start_Timestamp,End_Timestamp,Lds_Block_Size,Scratch_Size,Vgpr_Count,\
         Accum_Vgpr_Count,Sgpr_Count,Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,\
         Grid_Size_X,Grid_Size_Y,Grid_Size_Z",
    ),
    (
        "memory_allocation_trace.csv",
        "Kind,Operation,Agent_Id,Allocation_Size,Address,Correlation_Id,Start_Timestamp,\
         End_Timestamp",
    ),
    (
        "memory_copy_trace.csv",
        "Kind,Direction,Stream_Id,Source_Agent_Id,Destination_Agent_Id,Correlation_Id,\
         Start_Timestamp,End_Timestamp",
    ),
    (
        "regions_trace.csv",
        "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp",
    ),
    (
        "scratch_memory_trace.csv",
        "Kind,Operation,Agent_Id,Queue_Id,Thread_Id,Alloc_Flags,Start_Timestamp,End_Timestamp",
    ),
];

/// A row of the file of regions, without its times.
#[derive(Serialize, Deserialize)]
pub(super) struct RegionRow {
    title: Title,
    thread_id: u32,
    correlation_id: u64,
}

#[derive(Serialize, Deserialize)]
enum Title {
    Function { category: Text, name: Text },
    Message { category: Text, message: String },
    Pause,
}

impl RegionRow {
    /// `None` for a record of another file.
    pub(super) fn new(catalog: &Catalog, record: &Record) -> Option<Self> {
        let (title, thread_id, correlation_id) = match record {
            Record::Region(region) => {
                let (category, name) = (region.category, region.name);
                let title = match &*region.message {
                    "" => Title::Function { category, name },
                    message => Title::Message {
                        category,
                        message: message.into(),
                    },
                };
                (title, region.thread_id, region.correlation_id)
            }
            Record::Pause(_) => (Title::Pause, catalog.process.pid, 0),
            _ => return None,
        };
        Some(Self {
            title,
            thread_id,
            correlation_id,
        })
    }
}

/// Spells the records of one process.
pub(super) struct Rows<'a> {
    catalog: &'a Catalog,
    options: &'a Options,
    has_graph_columns: bool,
    agent_labels: Vec<String>,
    /// The cell with the name of each kernel.
    kernel_names: Vec<Vec<u8>>,
    /// The cells that start the rows of each function, by its category and name.
    functions: FxHashMap<(Text, Text), Vec<u8>>,
}

impl<'a> Rows<'a> {
    pub(super) fn new(catalog: &'a Catalog, options: &'a Options, has_graph_columns: bool) -> Self {
        let agents = catalog.agents.iter();
        let name_cell = |kernel: &Kernel| {
            let mut cell = Vec::new();
            Cells(&mut cell).text(&catalog.strings[kernel.name]);
            cell
        };
        Self {
            kernel_names: catalog.kernels.iter().map(name_cell).collect(),
            catalog,
            options,
            has_graph_columns,
            functions: FxHashMap::default(),
            agent_labels: agents
                .map(|agent| agent.label(options.agent_index))
                .collect(),
        }
    }

    pub(super) fn add_region(
        &mut self,
        region: &RegionRow,
        span: Span,
        files: &mut [CsvFile; 6],
    ) -> Result<()> {
        let [.., regions, _] = files;
        let (strings, pid) = (&self.catalog.strings, self.catalog.process.pid);
        regions.row(|row| {
            match region.title {
                Title::Function { category, name } => {
                    row.prepared(self.functions.entry((category, name)).or_insert_with(|| {
                        let mut cells = Vec::new();
                        Cells(&mut cells)
                            .text(&strings[category])
                            .text(&strings[name])
                            .number(pid);
                        cells
                    }))
                }
                Title::Message {
                    category,
                    ref message,
                } => row.text(&strings[category]).text(message).number(pid),
                Title::Pause => row.text(PAUSE.0).text(PAUSE.1).number(pid),
            };
            row.number(region.thread_id)
                .number(region.correlation_id)
                .span(span);
        })
    }

    pub(super) fn add(&self, record: &Record, files: &mut [CsvFile; 6]) -> Result<()> {
        let [counters, kernels, allocations, copies, _, scratch] = files;
        match record {
            Record::Dispatch(dispatch) if !dispatch.unfinished => {
                kernels.row(|row| self.kernel(row, dispatch))?;
                self.counters(counters, dispatch)
            }
            Record::MemoryCopy(copy) => copies.row(|row| self.copy(row, copy)),
            Record::Allocation(allocation) if allocation.level == AllocationLevel::Scratch => {
                scratch.row(|row| self.scratch(row, allocation))
            }
            Record::Allocation(allocation) => {
                allocations.row(|row| self.allocation(row, allocation))
            }
            _ => Ok(()),
        }
    }

    fn agent(&self, index: Option<u32>) -> &str {
        index.map_or("", |index| &self.agent_labels[index as usize])
    }

    fn counters(&self, file: &mut CsvFile, dispatch: &Dispatch) -> Result<()> {
        if dispatch.counters.is_empty() {
            return Ok(());
        }
        let (catalog, kernel) = (self.catalog, self.catalog.kernel(dispatch));
        let kernel_name = &self.kernel_names[dispatch.kernel as usize];
        let mut before = Vec::with_capacity(kernel_name.len() + 256);
        let row = &mut Cells(&mut before);
        row.number(dispatch.correlation_id).number(dispatch.id);
        row.text(self.agent(dispatch.agent))
            .number(dispatch.queue_id);
        row.number(catalog.process.pid).number(dispatch.thread_id);
        row.number(dispatch.grid_items()).number(kernel.id);
        row.prepared(kernel_name).number(dispatch.workgroup_items());
        self.resources(row, dispatch);
        let mut after = Vec::with_capacity(64);
        Cells(&mut after).span(dispatch.span);

        let name = |counter: u32| &catalog.counters[counter as usize].name;
        let counters = dispatch.counters.iter();
        let mut values: Vec<_> = counters
            .map(|counted| (name(counted.counter), counted.value))
            .collect();
        values.sort_by_key(|&(name, _)| name);
        values.into_iter().try_for_each(|(name, value)| {
            file.row(|row| {
                row.prepared(&before)
                    .text(name)
                    .real(value)
                    .prepared(&after);
            })
        })
    }

    fn resources(&self, row: &mut Cells, dispatch: &Dispatch) {
        let kernel = self.catalog.kernel(dispatch);
        row.optional(dispatch.lds_size)
            .optional(dispatch.scratch_size);
        row.optional(kernel.arch_vgprs).optional(kernel.accum_vgprs);
        row.optional(kernel.sgprs);
    }

    fn kernel(&self, row: &mut Cells, dispatch: &Dispatch) {
        row.prepared(b",\"KERNEL_DISPATCH\"")
            .text(self.agent(dispatch.agent));
        row.number(dispatch.queue_id).optional(dispatch.stream_id);
        if self.has_graph_columns {
            row.optional(dispatch.graph_id)
                .optional(dispatch.graph_node);
        }
        row.number(dispatch.thread_id).number(dispatch.id);
        row.number(self.catalog.kernel(dispatch).id);
        if self.options.kernel_rename {
            row.text(self.options.name_of(self.catalog, dispatch));
        } else {
            row.prepared(&self.kernel_names[dispatch.kernel as usize]);
        }
        row.number(dispatch.correlation_id).span(dispatch.span);
        self.resources(row, dispatch);
        let workgroup_size = dispatch.workgroup_size.map(u64::from);
        for size in workgroup_size.into_iter().chain(dispatch.grid_size) {
            row.number(size);
        }
    }

    fn copy(&self, row: &mut Cells, copy: &MemoryCopy) {
        row.text("MEMORY_COPY")
            .text(&self.catalog.strings[copy.name]);
        row.optional(copy.stream_id);
        if self.has_graph_columns {
            row.optional(copy.graph_id).optional(copy.graph_node);
        }
        row.text(self.agent(copy.source_agent));
        row.text(self.agent(copy.destination_agent));
        row.number(copy.correlation_id).span(copy.span);
    }

    fn allocation(&self, row: &mut Cells, allocation: &Allocation) {
        row.text("MEMORY_ALLOCATION");
        row.text(&operation(allocation));
        row.text(self.agent(allocation.agent))
            .number(allocation.bytes);
        row.text(&format!("0x{:016X}", allocation.address));
        row.number(allocation.correlation_id).span(allocation.span);
    }

    fn scratch(&self, row: &mut Cells, allocation: &Allocation) {
        let flags = allocation.flags.map(|flags| flags.to_string());
        row.text("SCRATCH_MEMORY");
        row.text(&operation(allocation));
        row.text(self.agent(allocation.agent))
            .optional(allocation.queue_id);
        row.number(allocation.thread_id);
        row.text(&flags.unwrap_or_default()).span(allocation.span);
    }
}

/// In rocprofv3's words.
pub(crate) fn operation(allocation: &Allocation) -> String {
    let level = match allocation.level {
        AllocationLevel::Scratch => return format!("SCRATCH_MEMORY_{}", allocation.kind.name()),
        AllocationLevel::Virtual => "VMEM_",
        AllocationLevel::Real => "",
    };
    let kind = match allocation.kind {
        AllocationKind::Allocate => "ALLOCATE",
        other => other.name(),
    };
    format!("MEMORY_ALLOCATION_{level}{kind}")
}
