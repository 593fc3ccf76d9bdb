//! The `dispatch[...]` line of rocprofiler v1, in the dialect of ROCm 6.2.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::{Catalog, Dispatch, Kernel, decimal, names};

/// Writes the lines of one process. A kernel's launches are mostly alike, so the middle of its last
/// line is kept.
#[derive(Default)]
pub struct Formatter {
    /// Indexed by kernel id, modulo [`CACHED_KERNELS`].
    kernels: Vec<Option<KernelText>>,
}

/// Bounds the memory of a process that compiles kernels for ever.
const CACHED_KERNELS: usize = 8192;

#[derive(Clone)]
struct KernelText {
    id: u32,
    registers: String,
    object_and_name: String,
    /// The last dispatch without its indices and times, and the text before and after its index
    /// in the queue.
    launch: Option<Dispatch>,
    head: Vec<u8>,
    tail: Vec<u8>,
}

impl Formatter {
    /// Appends one line, and one for each counter. That of an unfinished dispatch has no `time(...)`.
    pub fn write(&mut self, catalog: &Catalog, dispatch: &Dispatch, out: &mut Vec<u8>) {
        let text = self.kernel_text(catalog, dispatch.kernel_id);
        let launch = Dispatch {
            id: 0,
            queue_index: 0,
            submit_ns: 0,
            ..dispatch.unfinished()
        };
        if text.launch != Some(launch) {
            text.describe(catalog, launch);
        }
        number(b"dispatch[", dispatch.id, out);
        out.extend_from_slice(&text.head);
        decimal::put(dispatch.queue_index, out);
        out.extend_from_slice(&text.tail);
        if dispatch.duration_ns().is_some() {
            number(b", time(", dispatch.submit_ns, out);
            number(b",", dispatch.begin_ns, out);
            number(b",", dispatch.end_ns, out);
            number(b",", dispatch.complete_ns, out);
            out.push(b')');
        }
        out.push(b'\n');
        if let Some((set, values)) = catalog.counters_of(dispatch) {
            for (counter, value) in set.counters.iter().zip(values) {
                let name = names::on_one_line(&counter.name);
                let digits = if counter.block.is_empty() { 10 } else { 0 };
                let _ = writeln!(out, "  {name} ({value:.digits$})");
            }
        }
    }

    fn kernel_text(&mut self, catalog: &Catalog, id: u32) -> &mut KernelText {
        let index = id as usize % CACHED_KERNELS;
        if self.kernels.len() <= index {
            self.kernels.resize(index + 1, None);
        }
        let entry = &mut self.kernels[index];
        entry.take_if(|text| text.id != id);
        entry.get_or_insert_with(|| KernelText::new(id, catalog.kernels.get(&id)))
    }
}

impl KernelText {
    fn new(id: u32, kernel: Option<&Kernel>) -> Self {
        let lost = Kernel {
            symbol: names::LOST.into(),
            ..Kernel::default()
        };
        let kernel = kernel.unwrap_or(&lost);
        let name = names::on_one_line(&names::v1_name(&kernel.symbol));
        Self {
            id,
            registers: format!(
                "arch_vgpr({}), accum_vgpr({}), sgpr({}), wave_size({})",
                kernel.arch_vgprs, kernel.accum_vgprs, kernel.sgprs, kernel.wave_size
            ),
            object_and_name: format!("obj({:#x}), kernel-name(\"{name}\")", kernel.kernel_object),
            launch: None,
            head: Vec::new(),
            tail: Vec::new(),
        }
    }

    fn describe(&mut self, catalog: &Catalog, launch: Dispatch) {
        let queue = catalog.queues.get(&launch.queue_id);
        let lds = u64::from(launch.group_segment_size).next_multiple_of(512);
        let grid = (launch.grid_size.iter()).fold(1u64, |all, &n| all.saturating_mul(n.into()));
        let workgroup: u64 = launch.workgroup_size.map(u64::from).iter().product();
        self.launch = Some(launch);

        let out = &mut self.head;
        out.clear();
        number(b"], gpu-id(", queue.map_or(0, |queue| queue.node_id), out);
        number(b"), queue-id(", launch.queue_id, out);
        out.extend_from_slice(b"), queue-index(");

        let out = &mut self.tail;
        out.clear();
        number(b"), pid(", catalog.process.pid, out);
        number(b"), tid(", launch.thread_id, out);
        number(b"), grd(", grid, out);
        number(b"), wgr(", workgroup, out);
        number(b"), lds(", lds, out);
        number(b"), scr(", launch.private_segment_size, out);
        out.extend_from_slice(b"), ");
        out.extend_from_slice(self.registers.as_bytes());
        out.extend_from_slice(b", sig(0x");
        hexadecimal(launch.signal, out);
        out.extend_from_slice(b"), ");
        out.extend_from_slice(self.object_and_name.as_bytes());
    }
}

#[inline(always)]
fn number<const N: usize>(label: &[u8; N], value: impl Into<u64>, out: &mut Vec<u8>) {
    out.extend_from_slice(label);
    decimal::put(value.into(), out);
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
