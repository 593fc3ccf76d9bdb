//! The six files of events.

use super::{Sheet, Table, in_time_order};
use hsaprof_trace::{Allocation, AllocationKind, AllocationLevel, Dispatch, Process, Result};

pub(super) const ALL: [Table; 6] = [
    (
        "counter_collection_trace.csv",
        "Correlation_Id,Dispatch_Id,Agent_Id,Queue_Id,Process_Id,Thread_Id,Grid_Size,Kernel_Id,\
         Kernel_Name,Workgroup_Size,Lds_Block_Size,Scratch_Size,Vgpr_Count,Accum_Vgpr_Count,\
         Sgpr_Count,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp",
        counters,
    ),
    (
        "kernel_trace.csv",
        "Kind,Agent_Id,Queue_Id,Stream_Id,Thread_Id,Dispatch_Id,Kernel_Id,Kernel_Name,\
         Correlation_Id,Start_Timestamp,End_Timestamp,Lds_Block_Size,Scratch_Size,Vgpr_Count,\
         Accum_Vgpr_Count,Sgpr_Count,Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,\
         Grid_Size_X,Grid_Size_Y,Grid_Size_Z",
        kernels,
    ),
    (
        "memory_allocation_trace.csv",
        "Kind,Operation,Agent_Id,Allocation_Size,Address,Correlation_Id,Start_Timestamp,\
         End_Timestamp",
        allocations,
    ),
    (
        "memory_copy_trace.csv",
        "Kind,Direction,Stream_Id,Source_Agent_Id,Destination_Agent_Id,Correlation_Id,\
         Start_Timestamp,End_Timestamp",
        copies,
    ),
    (
        "regions_trace.csv",
        "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp",
        regions,
    ),
    (
        "scratch_memory_trace.csv",
        "Kind,Operation,Agent_Id,Queue_Id,Thread_Id,Alloc_Flags,Start_Timestamp,End_Timestamp",
        scratch,
    ),
];

fn dispatches(process: &Process) -> impl Iterator<Item = (usize, &Dispatch)> {
    in_time_order(&process.dispatches, |it| it.span.unwrap_or_default())
        .filter(|(_, dispatch)| !dispatch.unfinished)
}

fn counters(sheet: &mut Sheet) -> Result<()> {
    let process = sheet.process;
    if process.counter_values.is_empty() {
        return Ok(());
    }
    let (mut before, mut after, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for (index, it) in dispatches(process) {
        let kernel = process.kernel(it);
        sheet.prepare(&mut before, |row| {
            row.number(it.correlation_id).number(it.id).agent(it.agent);
            row.number(it.queue_id)
                .number(process.pid)
                .number(it.thread_id);
            row.number(it.grid_items())
                .number(kernel.id)
                .text(process.kernel_name(it));
            row.number(it.workgroup_items());
            resources(row, process, it);
        });
        sheet.prepare(&mut after, |row| {
            row.span(it.span);
        });
        let named = process.values_of(index).iter();
        values.extend(named.map(|it| (&process.counters[it.counter as usize].name, it.value)));
        values.sort_by_key(|&(name, _)| name);
        for (name, value) in values.drain(..) {
            sheet.row(|row| {
                row.prepared(&before)
                    .text(name)
                    .real(value)
                    .prepared(&after);
            })?;
        }
    }
    Ok(())
}

fn resources(row: &mut super::Cells, process: &Process, dispatch: &Dispatch) {
    let kernel = process.kernel(dispatch);
    row.optional(dispatch.lds_size)
        .optional(dispatch.scratch_size);
    row.optional(kernel.arch_vgprs)
        .optional(kernel.accum_vgprs)
        .optional(kernel.sgprs);
}

fn kernels(sheet: &mut Sheet) -> Result<()> {
    let (process, options) = (sheet.process, sheet.options);
    dispatches(process).try_for_each(|(_, it)| {
        sheet.row(|row| {
            row.text("KERNEL_DISPATCH")
                .agent(it.agent)
                .number(it.queue_id);
            row.optional(it.stream_id)
                .number(it.thread_id)
                .number(it.id);
            row.number(process.kernel(it).id);
            row.text(&process.strings[options.name_of(process, it)]);
            row.number(it.correlation_id).span(it.span);
            resources(row, process, it);
            for size in it
                .workgroup_size
                .map(u64::from)
                .into_iter()
                .chain(it.grid_size)
            {
                row.number(size);
            }
        })
    })
}

fn allocations_of(process: &Process, of_scratch: bool) -> impl Iterator<Item = &Allocation> {
    let all = in_time_order(&process.allocations, |it| it.span).map(|(_, it)| it);
    all.filter(move |it| (it.level == AllocationLevel::Scratch) == of_scratch)
}

fn allocations(sheet: &mut Sheet) -> Result<()> {
    allocations_of(sheet.process, false).try_for_each(|it| {
        let level = if it.level == AllocationLevel::Virtual {
            "VMEM_"
        } else {
            ""
        };
        let kind = match it.kind {
            AllocationKind::Allocate => "ALLOCATE",
            other => other.name(),
        };
        sheet.row(|row| {
            row.text("MEMORY_ALLOCATION")
                .text(&format!("MEMORY_ALLOCATION_{level}{kind}"));
            row.agent(it.agent)
                .number(it.bytes)
                .text(&format!("0x{:016X}", it.address));
            row.number(it.correlation_id).span(it.span);
        })
    })
}

fn scratch(sheet: &mut Sheet) -> Result<()> {
    allocations_of(sheet.process, true).try_for_each(|it| {
        sheet.row(|row| {
            row.text("SCRATCH_MEMORY")
                .text(&format!("SCRATCH_MEMORY_{}", it.kind.name()));
            row.agent(it.agent)
                .optional(it.queue_id)
                .number(it.thread_id);
            row.text(&it.flags.map(|flags| flags.to_string()).unwrap_or_default());
            row.span(it.span);
        })
    })
}

fn copies(sheet: &mut Sheet) -> Result<()> {
    let process = sheet.process;
    in_time_order(&process.copies, |it| it.span).try_for_each(|(_, it)| {
        sheet.row(|row| {
            row.text("MEMORY_COPY")
                .text(&process.strings[it.name])
                .optional(it.stream_id);
            row.agent(it.source_agent).agent(it.destination_agent);
            row.number(it.correlation_id).span(it.span);
        })
    })
}

fn regions(sheet: &mut Sheet) -> Result<()> {
    let process = sheet.process;
    in_time_order(&process.regions, |it| it.span).try_for_each(|(_, it)| {
        sheet.row(|row| {
            row.text(&process.strings[it.category])
                .text(&process.strings[it.title()]);
            row.number(process.pid).number(it.thread_id);
            row.number(it.correlation_id).span(it.span);
        })
    })
}
