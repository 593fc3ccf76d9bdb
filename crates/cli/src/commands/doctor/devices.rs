//! The checks that only look at `dev`, `sys` and `etc`, below a root.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::checks::{Outcome, Status, quoted};
use crate::counting;

pub const LOG: &str = "sudo dmesg | grep -i -e amdgpu -e kfd";
const CONTAINER: &str = "docker run --device /dev/kfd --device /dev/dri IMAGE";

/// A GPU of the driver's topology.
struct Node {
    device: String,
    firmware: Option<u64>,
}

fn read(root: &Path, file: &str) -> Option<String> {
    Some(fs::read_to_string(root.join(file)).ok()?.trim().into())
}

/// Without those that a container or a scheduler has given to someone else.
fn nodes(root: &Path) -> Vec<Node> {
    let all = fs::read_dir(root.join("sys/class/kfd/kfd/topology/nodes"));
    let describe = |entry: fs::DirEntry| {
        let text = read(&entry.path(), "properties")?;
        let value = |key| crate::machine::node_property(&text, key);
        value("simd_count").filter(|&count| count > 0)?;
        Some(Node {
            device: format!("dev/dri/renderD{}", value("drm_render_minor")?),
            firmware: value("fw_version"),
        })
    };
    let mut nodes: Vec<_> = all
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(describe)
        .collect();
    nodes.sort_by(|a, b| a.device.cmp(&b.device));
    nodes
}

/// Of the driver and of the firmware.
pub fn versions(root: &Path) -> (Option<String>, Vec<u64>) {
    let firmware: BTreeSet<_> = nodes(root)
        .iter()
        .filter_map(|node| node.firmware)
        .collect();
    let driver = read(root, "sys/module/amdgpu/version");
    (driver, firmware.into_iter().collect())
}

fn has_amd_gpu_on_pci(root: &Path) -> bool {
    let devices = fs::read_dir(root.join("sys/bus/pci/devices"));
    devices.into_iter().flatten().flatten().any(|device| {
        let class = read(&device.path(), "class").unwrap_or_default();
        // Display controllers and accelerators.
        read(&device.path(), "vendor").as_deref() == Some("0x1002")
            && (class.starts_with("0x03") || class.starts_with("0x12"))
    })
}

pub fn driver(root: &Path) -> Outcome {
    let has = |path| root.join(path).exists();
    let (detail, fix) = match (has("dev/kfd"), nodes(root).len()) {
        (true, 0) => ("/dev/kfd exists, but the driver shows no GPU", LOG),
        (true, 1) => return Status::Pass.saying("amdgpu runs 1 GPU"),
        (true, count) => return Status::Pass.saying(format!("amdgpu runs {count} GPUs")),
        _ if has("sys/class/kfd/kfd") => (
            "the driver runs, but /dev/kfd does not exist here, as in a container that was not given it",
            CONTAINER,
        ),
        _ if !has_amd_gpu_on_pci(root) => (
            "this machine has no AMD GPU, and no /dev/kfd. The simulated GPU needs neither",
            "hsaprof doctor --sim",
        ),
        _ if has("sys/module/amdgpu") => (
            "amdgpu is loaded but made no /dev/kfd. It may lack firmware, or be older than the GPU",
            LOG,
        ),
        _ => (
            "there is an AMD GPU, but no /dev/kfd: amdgpu is not loaded",
            "sudo modprobe amdgpu",
        ),
    };
    Status::Fail.saying(detail).fixed_by(fix)
}

pub fn permissions(root: &Path) -> Outcome {
    let nodes = nodes(root);
    if !root.join("dev/kfd").exists() || nodes.is_empty() {
        return Status::Skip.saying("there is no device to open");
    }
    let refusal = |device: &str| {
        let opened = File::options()
            .read(true)
            .write(true)
            .open(root.join(device));
        opened.err().map(|error| explain(root, device, &error))
    };
    if let Some(outcome) = refusal("dev/kfd") {
        return outcome;
    }
    let mut refusals: Vec<_> = nodes
        .iter()
        .filter_map(|node| refusal(&node.device))
        .collect();
    match nodes.len() - refusals.len() {
        0 => refusals.swap_remove(0),
        open => Status::Pass.saying(format!(
            "this user can open /dev/kfd and {open} of {} render nodes",
            nodes.len()
        )),
    }
}

fn explain(root: &Path, device: &str, error: &io::Error) -> Outcome {
    let fix = match (error.raw_os_error(), fs::metadata(root.join(device))) {
        (Some(libc::EACCES), Ok(file)) if file.mode() & 0o060 != 0o060 || file.gid() == 0 => {
            format!("sudo chgrp render /{device} && sudo chmod g+rw /{device}")
        }
        (Some(libc::EACCES), Ok(file)) => match group_name(root, file.gid()) {
            Some(name) => format!(
                "sudo usermod -aG {} \"$USER\"  # then log in again",
                quoted(&name)
            ),
            None => format!("docker run --group-add {} IMAGE", file.gid()),
        },
        // A control group hides it.
        (Some(libc::ENOENT | libc::EPERM), _) => format!("{CONTAINER}  # or srun --gpus 1"),
        _ => LOG.into(),
    };
    Status::Fail
        .saying(format!("this user cannot open /{device}: {error}"))
        .fixed_by(fix)
}

fn group_name(root: &Path, id: u32) -> Option<String> {
    read(root, "etc/group")?.lines().find_map(|line| {
        let mut fields = line.split(':');
        let name = fields.next()?;
        (fields.nth(1)?.parse() == Ok(id)).then(|| name.into())
    })
}

pub fn firmware(root: &Path, variable: &dyn Fn(&str) -> Option<String>) -> Outcome {
    let gpus = counting::installed(root, variable);
    let warnings: Vec<_> = gpus
        .iter()
        .filter_map(counting::Visible::firmware_warning)
        .collect();
    if gpus.is_empty() {
        Status::Skip.saying("no GPU is visible")
    } else if warnings.is_empty() {
        Status::Pass.saying("no GPU has firmware that AMD warns of")
    } else {
        let fix = "sudo apt install --only-upgrade amdgpu-dkms-firmware  # then reboot";
        Status::Warn.saying(warnings.join("\n")).fixed_by(fix)
    }
}

pub fn power(root: &Path, variable: &dyn Fn(&str) -> Option<String>) -> Outcome {
    let gpus = counting::installed(root, variable);
    let (names, fixes): (Vec<_>, Vec<_>) = gpus
        .iter()
        .filter_map(|gpu| {
            let name = format!("GPU {} ({})", gpu.index.unwrap_or(0), gpu.gpu.name);
            Some((name, gpu.power_fix()?))
        })
        .unzip();
    if gpus.is_empty() {
        Status::Skip.saying("no GPU is visible")
    } else if names.is_empty() {
        Status::Pass.saying("no GPU needs another power level for counting")
    } else {
        let names = names.join(" and ");
        let detail = format!(
            "the power level of {names} is auto, where counters can read 0. Writing auto undoes the fix"
        );
        Status::Warn.saying(detail).fixed_by(fixes.join("; "))
    }
}

#[cfg(test)]
mod tests;
