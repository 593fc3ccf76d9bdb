//! The `dispatch[...]` line of rocprofiler v1, in the dialect of ROCm 6.2.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::{Catalog, Dispatch, Kernel, names};

/// The line of one kernel. Its launches are mostly alike, so the middle of its last line is kept.
#[derive(Clone)]
pub struct KernelLine {
    registers: String,
    object_and_name: String,
    launch: Option<Launch>,
    /// The text of that launch before and after its index in the queue.
    head: Vec<u8>,
    tail: Vec<u8>,
}

pub struct Registers {
    pub arch_vgprs: u32,
    pub accum_vgprs: u32,
    pub sgprs: u32,
    pub wave_size: u32,
}

/// What a line says of a dispatch, but for its kernel, its indices and its times.
#[derive(Clone, Copy, PartialEq)]
pub struct Launch {
    pub gpu_id: u32,
    pub queue_id: u64,
    pub pid: u32,
    pub thread_id: u32,
    pub grid_items: u64,
    pub workgroup_items: u64,
    pub lds_size: u32,
    pub scratch_size: u32,
    pub signal: u64,
}

impl KernelLine {
    /// `name` must have no line break.
    pub fn new(name: &str, kernel_object: u64, registers: Registers) -> Self {
        Self {
            registers: format!(
                "arch_vgpr({}), accum_vgpr({}), sgpr({}), wave_size({})",
                registers.arch_vgprs, registers.accum_vgprs, registers.sgprs, registers.wave_size
            ),
            object_and_name: format!("obj({kernel_object:#x}), kernel-name(\"{name}\")"),
            launch: None,
            head: Vec::new(),
            tail: Vec::new(),
        }
    }

    /// It holds for the lines that follow.
    pub fn set_launch(&mut self, launch: Launch) {
        if self.launch.replace(launch) == Some(launch) {
            return;
        }
        let out = &mut self.head;
        out.clear();
        number(b"], gpu-id(", launch.gpu_id, out);
        number(b"), queue-id(", launch.queue_id, out);
        out.extend_from_slice(b"), queue-index(");

        let out = &mut self.tail;
        out.clear();
        number(b"), pid(", launch.pid, out);
        number(b"), tid(", launch.thread_id, out);
        number(b"), grd(", launch.grid_items, out);
        number(b"), wgr(", launch.workgroup_items, out);
        number(
            b"), lds(",
            u64::from(launch.lds_size).next_multiple_of(512),
            out,
        );
        number(b"), scr(", launch.scratch_size, out);
        out.extend_from_slice(b"), ");
        out.extend_from_slice(self.registers.as_bytes());
        out.extend_from_slice(b", sig(0x");
        hexadecimal(launch.signal, out);
        out.extend_from_slice(b"), ");
        out.extend_from_slice(self.object_and_name.as_bytes());
    }

    /// Appends a line. `times` are those of submission, start, end and completion.
    #[inline]
    pub fn write(&self, id: u64, queue_index: u64, times: Option<[u64; 4]>, out: &mut Vec<u8>) {
        number(b"dispatch[", id, out);
        out.extend_from_slice(&self.head);
        number(b"", queue_index, out);
        out.extend_from_slice(&self.tail);
        if let Some([submit_ns, begin_ns, end_ns, complete_ns]) = times {
            number(b", time(", submit_ns, out);
            number(b",", begin_ns, out);
            number(b",", end_ns, out);
            number(b",", complete_ns, out);
            out.push(b')');
        }
        out.push(b'\n');
    }
}

/// Writes the lines of a process's own records.
#[derive(Default)]
pub struct Formatter {
    /// Indexed by kernel id, modulo [`CACHED_KERNELS`].
    kernels: Vec<Option<CachedKernel>>,
}

/// Bounds the memory of a process that compiles kernels for ever.
const CACHED_KERNELS: usize = 8192;

#[derive(Clone)]
struct CachedKernel {
    id: u32,
    line: KernelLine,
    /// The last dispatch without its indices and times. Comparing it saves looking up its queue.
    last: Option<Dispatch>,
}

impl Formatter {
    /// Appends one line, and one for each counter. That of an unfinished dispatch has no `time(...)`.
    pub fn write(&mut self, catalog: &Catalog, dispatch: &Dispatch, out: &mut Vec<u8>) {
        let kernel = self.kernel(catalog, dispatch.kernel_id);
        let timeless = Dispatch {
            id: 0,
            queue_index: 0,
            submit_ns: 0,
            ..dispatch.unfinished()
        };
        if kernel.last != Some(timeless) {
            kernel.last = Some(timeless);
            kernel.line.set_launch(launch(catalog, dispatch));
        }
        let times = [
            dispatch.submit_ns,
            dispatch.begin_ns,
            dispatch.end_ns,
            dispatch.complete_ns,
        ];
        let times = dispatch.duration_ns().map(|_| times);
        kernel
            .line
            .write(dispatch.id, dispatch.queue_index, times, out);
        if let Some((set, values)) = catalog.counters_of(dispatch) {
            for (counter, value) in set.counters.iter().zip(values) {
                let name = names::on_one_line(&counter.name);
                let digits = if counter.block.is_empty() { 10 } else { 0 };
                let _ = writeln!(out, "  {name} ({value:.digits$})");
            }
        }
    }

    fn kernel(&mut self, catalog: &Catalog, id: u32) -> &mut CachedKernel {
        let index = id as usize % CACHED_KERNELS;
        if self.kernels.len() <= index {
            self.kernels.resize(index + 1, None);
        }
        let entry = &mut self.kernels[index];
        entry.take_if(|kernel| kernel.id != id);
        entry.get_or_insert_with(|| CachedKernel {
            id,
            line: kernel_line(catalog.kernels.get(&id)),
            last: None,
        })
    }
}

fn kernel_line(kernel: Option<&Kernel>) -> KernelLine {
    let lost = Kernel {
        symbol: names::LOST.into(),
        ..Kernel::default()
    };
    let kernel = kernel.unwrap_or(&lost);
    let name = names::on_one_line(&names::v1_name(&kernel.symbol));
    let registers = Registers {
        arch_vgprs: kernel.arch_vgprs,
        accum_vgprs: kernel.accum_vgprs,
        sgprs: kernel.sgprs,
        wave_size: kernel.wave_size,
    };
    KernelLine::new(&name, kernel.kernel_object, registers)
}

fn launch(catalog: &Catalog, dispatch: &Dispatch) -> Launch {
    let queue = catalog.queues.get(&dispatch.queue_id);
    let grid = dispatch.grid_size.map(u64::from);
    Launch {
        gpu_id: queue.map_or(0, |queue| queue.node_id),
        queue_id: dispatch.queue_id.into(),
        pid: catalog.process.pid,
        thread_id: dispatch.thread_id,
        grid_items: grid.into_iter().fold(1, u64::saturating_mul),
        workgroup_items: dispatch.workgroup_size.map(u64::from).iter().product(),
        lds_size: dispatch.group_segment_size,
        scratch_size: dispatch.private_segment_size,
        signal: dispatch.signal,
    }
}

#[inline(always)]
fn number<const N: usize>(label: &[u8; N], value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(label);
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

fn hexadecimal(value: u64, out: &mut Vec<u8>) {
    let digits = value.checked_ilog2().map_or(1, |bit| bit / 4 + 1);
    let digit = |n| b"0123456789abcdef"[(value >> (4 * n)) as usize & 15];
    out.extend((0..digits).rev().map(digit));
}

/// Creates `<pid>_results.txt`. Pids repeat across hosts and runs, so if that name is taken the
/// file is `<pid>.1_results.txt`, and so on.
pub fn create_results_file(directory: &Path, pid: u32) -> io::Result<(File, PathBuf)> {
    crate::files::create_numbered(directory, &pid.to_string(), "_results.txt")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Process, Queue};

    #[test]
    fn a_line_has_every_field() {
        let mut catalog = Catalog::default();
        catalog.add(
            Process {
                pid: 77,
                ..Process::default()
            }
            .into(),
        );
        catalog.add(
            Queue {
                id: 3,
                node_id: 2,
                ..Queue::default()
            }
            .into(),
        );
        let kernel = Kernel {
            id: 1,
            symbol: b"_Z3fooPi.kd".into(),
            kernel_object: 0x7f00,
            arch_vgprs: 8,
            accum_vgprs: 4,
            sgprs: 16,
            wave_size: 64,
            ..Kernel::default()
        };
        catalog.add(kernel.into());
        let dispatch = Dispatch {
            correlation_id: 0,
            id: 5,
            queue_index: 9,
            submit_ns: 10,
            begin_ns: 20,
            end_ns: 30,
            complete_ns: 40,
            signal: 0xab0,
            kernel_id: 1,
            queue_id: 3,
            thread_id: 78,
            grid_size: [65536, 65536, 2],
            private_segment_size: 12,
            group_segment_size: 513,
            workgroup_size: [16, 4, 2],
            flags: 0,
            ..Dispatch::default()
        };
        let (mut formatter, mut out) = (Formatter::default(), Vec::new());
        formatter.write(&catalog, &dispatch, &mut out);
        let resized = Dispatch {
            grid_size: [1, 1, 1],
            ..dispatch
        };
        let mut second = Vec::new();
        formatter.write(&catalog, &resized, &mut second);
        assert!(String::from_utf8(second).unwrap().contains(" grd(1), "));
        let other = Dispatch {
            kernel_id: 1 + CACHED_KERNELS as u32,
            signal: 0,
            ..dispatch.unfinished()
        };
        formatter.write(&catalog, &other, &mut out);

        let head = "dispatch[5], gpu-id(2), queue-id(3), queue-index(9), pid(77), tid(78), \
                    grd(8589934592), wgr(128), lds(1024), scr(12)";
        let expected = format!(
            "{head}, arch_vgpr(8), accum_vgpr(4), sgpr(16), wave_size(64), sig(0xab0), \
             obj(0x7f00), kernel-name(\"foo(int*) [clone .kd]\"), time(10,20,30,40)\n\
             {head}, arch_vgpr(0), accum_vgpr(0), sgpr(0), wave_size(0), sig(0x0), \
             obj(0x0), kernel-name(\"<name lost>\")\n"
        );
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
}
