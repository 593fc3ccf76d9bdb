//! The files that describe the machine: KFD's sysfs tree and the device nodes. Used on any thread.
//!
//! Node 0 is the CPU, and each GPU hangs off it by PCIe with all its memory visible to the host.
//! The runtime derives the links between GPUs from that. Nothing is stored: the tree is small, and
//! is rebuilt for each look-up.

use std::collections::{BTreeMap, BTreeSet};

use crate::arch::{self, Arch, GpuIndex};
use crate::os;
use crate::settings::Settings;

/// KFD's directory in sysfs, and the link to it.
const ROOTS: [&str; 2] = ["/sys/devices/virtual/kfd/kfd", "/sys/class/kfd/kfd"];
/// The driver's module, where `rocminfo` looks before anything else.
const MODULE: &str = "/sys/module/amdgpu";
const KFD: &str = "/dev/kfd";
const RENDER_NODE: &str = "/dev/dri/renderD";

#[derive(Debug, PartialEq, Eq)]
pub enum Entry {
    /// `/dev/kfd` or a render node, and its GPU. That of `/dev/kfd` is the first.
    Device(GpuIndex),
    File(String),
    /// The names inside, and whether each is a directory.
    Directory(BTreeSet<(String, bool)>),
}

/// Whether the simulator answers for `path`, in place of the file system. Every path that any
/// preloaded process opens comes through here, so this does no more than compare.
pub fn covers(path: &[u8]) -> bool {
    path == KFD.as_bytes()
        || path.starts_with(RENDER_NODE.as_bytes())
        || path.starts_with(MODULE.as_bytes())
        || ROOTS.iter().any(|root| path.starts_with(root.as_bytes()))
}

/// What is at a path that the simulator [`covers`].
pub fn look_up(path: &str, settings: &Settings) -> Option<Entry> {
    let is_device =
        |gpu: &GpuIndex| path == KFD || path == format!("{RENDER_NODE}{}", gpu.render_minor());
    if let Some(gpu) = gpus(settings).find(is_device) {
        return Some(Entry::Device(gpu));
    }
    if let Some(inside) = path.strip_prefix(MODULE) {
        let state = ("/initstate".to_owned(), "live\n".to_owned());
        return find(inside, BTreeMap::from([state]));
    }
    let inside = ROOTS.iter().find_map(|root| path.strip_prefix(root))?;
    find(inside, files(settings))
}

/// What is at the path `inside` of a tree that has these `files`.
fn find(inside: &str, mut files: BTreeMap<String, String>) -> Option<Entry> {
    if !inside.is_empty() && !inside.starts_with('/') {
        return None;
    }
    let parts = inside.split('/').filter(|part| !matches!(*part, "" | "."));
    let path: String = parts.flat_map(|part| ["/", part]).collect();

    if let Some(text) = files.remove(&path) {
        return Some(Entry::File(text));
    }
    let names: BTreeSet<_> = files
        .keys()
        .filter_map(|file| file.strip_prefix(&path)?.strip_prefix('/'))
        .map(|below| match below.split_once('/') {
            Some((directory, _)) => (directory.to_owned(), true),
            None => (below.to_owned(), false),
        })
        .collect();
    (!names.is_empty()).then_some(Entry::Directory(names))
}

fn gpus(settings: &Settings) -> impl Iterator<Item = GpuIndex> {
    (0..settings.gpus).map(GpuIndex)
}

/// Every file, by its path below the root.
fn files(settings: &Settings) -> BTreeMap<String, String> {
    let system = properties(&[("platform_oem", 0), ("platform_id", 0), ("platform_rev", 0)]);
    let mut files = BTreeMap::from([
        ("/topology/generation_id".to_owned(), "1\n".to_owned()),
        ("/topology/system_properties".to_owned(), system),
    ]);
    let mut add = |node: u32, name: &str, text: String| {
        files.insert(format!("/topology/nodes/{node}/{name}"), text);
    };
    add(0, "gpu_id", "0\n".to_owned());
    add(0, "name", "\n".to_owned());
    add(0, "properties", cpu_properties(settings.gpus));
    add(
        0,
        "mem_banks/0/properties",
        memory_bank(0, os::memory_bytes(), 64),
    );
    for gpu in gpus(settings) {
        let node = gpu.node();
        add(
            0,
            &format!("io_links/{}/properties", gpu.0),
            pcie_link(0, node),
        );
        add(node, "gpu_id", format!("{}\n", gpu.id()));
        add(node, "name", "simulated\n".to_owned());
        add(
            node,
            "properties",
            gpu_properties(gpu, settings.arch(gpu), settings.pci_domain),
        );
        add(
            node,
            "mem_banks/0/properties",
            memory_bank(1, arch::VRAM_BYTES, 4096),
        );
        add(node, "caches/0/properties", cache(gpu, 1, 16));
        add(node, "caches/1/properties", cache(gpu, 2, 8192));
        add(node, "io_links/0/properties", pcie_link(node, 0));
    }
    files
}

fn properties(values: &[(&str, u64)]) -> String {
    values
        .iter()
        .map(|(name, value)| format!("{name} {value}\n"))
        .collect()
}

/// The driver lists what only a GPU has for a CPU too, as 0.
fn cpu_properties(gpus: u32) -> String {
    const ZEROS: &str = "simd_count caches_count p2p_links_count cpu_core_id_base simd_id_base \
        max_waves_per_simd lds_size_in_kb gds_size_in_kb num_gws wave_front_size array_count \
        simd_arrays_per_engine cu_per_simd_array simd_per_cu max_slots_scratch_cu \
        gfx_target_version vendor_id device_id location_id domain drm_render_minor hive_id \
        num_sdma_engines num_sdma_xgmi_engines num_sdma_queues_per_engine num_cp_queues";
    let mut values = vec![
        ("cpu_cores_count", os::processors()),
        ("mem_banks_count", 1),
        ("io_links_count", gpus.into()),
        ("max_engine_clk_ccompute", 3000),
    ];
    values.extend(ZEROS.split(' ').map(|name| (name, 0)));
    properties(&values)
}

fn gpu_properties(gpu: GpuIndex, arch: Arch, pci_domain: u16) -> String {
    /// 64-bit AQL doorbells, and firmware that reports a queue's errors through the driver. The bit
    /// for shared virtual memory stays clear.
    const CAPABILITY: u64 = 1 << 13 | 1 << 29;
    let cus_per_array = u64::from(4 / arch.xccs());
    let (simds_per_cu, arrays_per_engine, waves_per_simd) = if arch.major() >= 10 {
        (2, 2, 16)
    } else {
        (4, 1, 8)
    };
    properties(&[
        ("cpu_cores_count", 0),
        ("simd_count", arch::SIMDS),
        ("mem_banks_count", 1),
        ("caches_count", 2),
        ("io_links_count", 1),
        ("p2p_links_count", 0),
        ("cpu_core_id_base", 0),
        ("simd_id_base", simd_id_base(gpu)),
        ("max_waves_per_simd", waves_per_simd),
        ("lds_size_in_kb", (arch::LDS_BYTES >> 10).into()),
        ("gds_size_in_kb", 0),
        ("num_gws", 64),
        ("wave_front_size", arch.wave_size()),
        ("array_count", arch::SIMDS / simds_per_cu / cus_per_array),
        ("simd_arrays_per_engine", arrays_per_engine),
        ("cu_per_simd_array", cus_per_array),
        ("simd_per_cu", simds_per_cu),
        ("max_slots_scratch_cu", 32),
        ("gfx_target_version", arch.target_version.into()),
        ("vendor_id", 0x1002),
        ("device_id", arch.device_id.into()),
        ("location_id", u64::from(3 + gpu.0) << 8),
        ("domain", pci_domain.into()),
        ("drm_render_minor", gpu.render_minor().into()),
        ("hive_id", 0),
        ("num_sdma_engines", 2),
        ("num_sdma_xgmi_engines", 0),
        ("num_sdma_queues_per_engine", 8),
        ("num_cp_queues", 24),
        ("max_engine_clk_fcompute", arch::ENGINE_MHZ),
        ("local_mem_size", 0),
        ("fw_version", 78),
        ("capability", CAPABILITY),
        ("debug_prop", 0),
        ("sdma_fw_version", 8),
        ("unique_id", 0x5100_0000_0000_0000 + u64::from(gpu.id())),
        ("num_xcc", arch.xccs().into()),
        ("max_engine_clk_ccompute", 3000),
    ])
}

fn simd_id_base(gpu: GpuIndex) -> u64 {
    0x8000_0000 + 0x1000 * u64::from(gpu.node())
}

/// Heap type 0 is system memory, and 1 is device memory that the host can reach.
fn memory_bank(heap_type: u64, bytes: u64, width: u64) -> String {
    properties(&[
        ("heap_type", heap_type),
        ("size_in_bytes", bytes),
        ("flags", 0),
        ("width", width),
        ("mem_clk_max", 1600),
    ])
}

fn cache(gpu: GpuIndex, level: u64, kib: u64) -> String {
    /// A data cache of a compute unit.
    const TYPE: u64 = 9;
    properties(&[
        ("processor_id_low", simd_id_base(gpu)),
        ("level", level),
        ("size", kib),
        ("cache_line_size", 64 * level),
        ("type", TYPE),
    ])
}

fn pcie_link(from: u32, to: u32) -> String {
    properties(&[
        ("type", 2),
        ("version_major", 0),
        ("version_minor", 0),
        ("node_from", from.into()),
        ("node_to", to.into()),
        ("weight", 20),
        ("min_latency", 0),
        ("max_latency", 0),
        ("min_bandwidth", 0),
        ("max_bandwidth", 0),
        ("recommended_transfer_size", 0),
        ("flags", 1),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_two_gpus(path: &str) -> Option<Entry> {
        assert!(covers(path.as_bytes()));
        look_up(
            path,
            &Settings {
                gpus: 2,
                ..Settings::default()
            },
        )
    }

    #[test]
    fn there_is_a_node_and_a_render_device_for_each_gpu() {
        let nodes = ["0", "1", "2"].map(|name| (name.to_owned(), true)).into();
        assert_eq!(
            with_two_gpus("/sys/class/kfd/kfd/topology//nodes/"),
            Some(Entry::Directory(nodes))
        );
        assert_eq!(
            with_two_gpus("/dev/dri/renderD129"),
            Some(Entry::Device(GpuIndex(1)))
        );
        assert_eq!(with_two_gpus("/dev/dri/renderD130"), None);
    }

    fn keys(below_nodes: &str) -> BTreeSet<String> {
        let path = format!("{}/topology/nodes/{below_nodes}/properties", ROOTS[0]);
        let Some(Entry::File(text)) = with_two_gpus(&path) else {
            panic!("{path} is no file");
        };
        text.split_whitespace().step_by(2).map(Into::into).collect()
    }

    #[test]
    fn nodes_and_links_have_the_keys_that_programs_count_on() {
        let (cpu, gpu) = (keys("0"), keys("1"));
        assert!(cpu.is_subset(&gpu) && cpu.contains("simd_id_base"));
        assert!(keys("1/io_links/0").contains("version_major"));
    }

    #[test]
    fn part_of_a_name_finds_nothing() {
        assert_eq!(with_two_gpus("/sys/class/kfd/kfd/topology/node"), None);
        assert_eq!(with_two_gpus("/sys/class/kfd/kfdtopology"), None);
    }

    #[test]
    fn the_counts_of_every_gpu_agree() {
        for arch in Arch::ALL {
            let text = gpu_properties(GpuIndex(0), arch, 0);
            let values: BTreeMap<_, _> = text
                .lines()
                .filter_map(|line| line.split_once(' '))
                .collect();
            let value = |name| values[name].parse::<u64>().unwrap();
            let simds = value("array_count") * value("cu_per_simd_array") * value("simd_per_cu");
            assert_eq!(simds, value("simd_count"), "{}", arch.name);
            assert_eq!(value("array_count") % value("simd_arrays_per_engine"), 0);
        }
    }
}
