use std::os::unix::fs::{PermissionsExt, chown};

use tempfile::TempDir;

use super::*;

fn write(root: &Path, file: &str, text: &str) {
    fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
    fs::write(root.join(file), text).unwrap();
}

fn set_mode(root: &Path, file: &str, mode: u32) {
    fs::set_permissions(root.join(file), fs::Permissions::from_mode(mode)).unwrap();
}

fn working_machine(versions: &[u32]) -> TempDir {
    let root = counting::test_machine(versions);
    write(root.path(), "dev/kfd", "");
    let cpu = "sys/class/kfd/kfd/topology/nodes/0/properties";
    write(root.path(), cpu, "simd_count 0\ndrm_render_minor 0\n");
    root
}

#[track_caller]
fn assert_gives(outcome: Outcome, status: Status, detail: &str, fix: &str) {
    let found = outcome.fix.clone().unwrap_or_default();
    assert!(
        outcome.status == status
            && outcome.detail.contains(detail)
            && found.starts_with(fix)
            && found.is_empty() == fix.is_empty(),
        "{outcome:?}"
    );
}

#[test]
fn each_step_towards_a_driver_gets_its_own_fix() {
    let machine = TempDir::new().unwrap();
    let root = machine.path();
    let expect = |detail, fix| assert_gives(driver(root), Status::Fail, detail, fix);
    let pci = |slot, vendor, class| {
        write(root, &format!("sys/bus/pci/devices/{slot}/vendor"), vendor);
        write(root, &format!("sys/bus/pci/devices/{slot}/class"), class);
    };
    pci("audio", "0x1002\n", "0x040300\n");
    pci("another-gpu", "0x10de\n", "0x030000\n");
    expect("no AMD GPU", "hsaprof doctor --sim");
    assert_gives(permissions(root), Status::Skip, "no device", "");
    assert_gives(power(root, &|_| None), Status::Skip, "no GPU", "");

    pci("instinct", "0x1002\n", "0x120000\n");
    expect("not loaded", "sudo modprobe amdgpu");
    write(root, "sys/module/amdgpu/version", "6.8.5\n");
    expect("made no /dev/kfd", "sudo dmesg");
    let nodes = "sys/class/kfd/kfd/topology/nodes";
    write(root, &format!("{nodes}/0/properties"), "simd_count 0\n");
    expect("container", "docker run --device /dev/kfd");
    write(root, "dev/kfd", "");
    expect("shows no GPU", "sudo dmesg");

    let gpu = "simd_count 416\ndrm_render_minor 128\nfw_version 78\n";
    write(root, &format!("{nodes}/1/properties"), gpu);
    assert_gives(driver(root), Status::Pass, "runs 1 GPU", "");
    assert_eq!(versions(root), (Some("6.8.5".into()), vec![78]));
}

#[test]
fn one_render_node_is_enough() {
    let machine = working_machine(&[90_010, 90_010]);
    let root = machine.path();
    assert_gives(permissions(root), Status::Pass, "2 of 2", "");
    fs::remove_file(root.join("dev/dri/renderD128")).unwrap();
    assert_gives(permissions(root), Status::Pass, "1 of 2", "");
    fs::remove_file(root.join("dev/dri/renderD129")).unwrap();
    let fix = "docker run --device";
    assert_gives(permissions(root), Status::Fail, "/dev/dri/renderD128", fix);
}

/// Root may open anything, so this thread gives that up.
#[allow(unsafe_code)]
fn as_an_ordinary_user(check: impl Fn() -> Outcome + Sync) -> Outcome {
    let run = || {
        // SAFETY: the call takes no pointer, and affects only this thread.
        unsafe { libc::setfsuid(65_534) };
        check()
    };
    std::thread::scope(|scope| scope.spawn(run).join().unwrap())
}

#[test]
fn a_closed_device_names_the_group_to_join() {
    let machine = working_machine(&[90_010]);
    let root = machine.path();
    let expect = |fix: &str| {
        let outcome = as_an_ordinary_user(|| permissions(root));
        assert_gives(outcome, Status::Fail, "cannot open /dev/kfd", fix);
    };
    set_mode(root, "", 0o755);
    set_mode(root, "dev/kfd", 0);
    expect("sudo chgrp render /dev/kfd");

    // Only root can do this, and only its files need it.
    let _ = chown(root.join("dev/kfd"), None, Some(4711));
    let group = fs::metadata(root.join("dev/kfd")).unwrap().gid();
    set_mode(root, "dev/kfd", 0o060);
    expect(&format!("docker run --group-add {group}"));
    write(root, "etc/group", &format!("root:x:0:\nvideo:x:{group}:\n"));
    expect("sudo usermod -aG video");
}

#[test]
fn a_radeon_at_power_level_auto_is_a_warning() {
    let machine = working_machine(&[90_010, 110_000]);
    let (root, fix) = (machine.path(), "echo profile_standard | sudo tee");
    assert_gives(power(root, &|_| None), Status::Warn, "GPU 1 (gfx1100)", fix);
    let level = "sys/class/drm/renderD129/device/power_dpm_force_performance_level";
    write(root, level, "profile_standard\n");
    assert_gives(power(root, &|_| None), Status::Pass, "no GPU needs", "");
}

#[test]
fn an_mi300_with_firmware_below_186_is_a_warning() {
    let machine = working_machine(&[90_010, 90_402]);
    let root = machine.path();
    let set_firmware = |node: u32, version: u32| {
        let file = format!("sys/class/kfd/kfd/topology/nodes/{node}/properties");
        let text = read(root, &file).unwrap();
        write(root, &file, &format!("{text}\nfw_version {version}\n"));
    };
    set_firmware(1, 78);
    set_firmware(2, 185);
    let detail = "GPU 1 (gfx942) has command processor firmware 185";
    assert_gives(firmware(root, &|_| None), Status::Warn, detail, "sudo apt");
    set_firmware(2, 186);
    assert_gives(firmware(root, &|_| None), Status::Pass, "no GPU has", "");
}
