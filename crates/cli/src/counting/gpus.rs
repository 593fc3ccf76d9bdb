//! The GPUs that a program will see, found without starting the runtime.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use hsaprof_metrics::Gpu;

use crate::args::Simulator;

type Variable<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Clone, Default)]
pub struct Visible {
    pub gpu: Gpu,
    /// Its position among the runtime's GPUs. `None` if it stands for any.
    pub index: Option<u32>,
    uuid: String,
    power_level: Option<PathBuf>,
}

impl Visible {
    pub fn assumed(architecture: &str) -> Self {
        Self {
            gpu: Gpu::for_planning(architecture),
            ..Self::default()
        }
    }

    /// The command that sets a power level at which it can count, if it needs one.
    pub fn power_fix(&self) -> Option<String> {
        let name = &self.gpu.name;
        let file = self
            .power_level
            .as_ref()
            .filter(|_| name.starts_with("gfx11") || name.starts_with("gfx12"))?;
        (fs::read_to_string(file).ok()?.trim() == "auto")
            .then(|| format!("echo profile_standard | sudo tee {}", file.display()))
    }

    /// AMD's `config.yaml` has this limit for the command processor of the MI300 series.
    pub fn firmware_warning(&self) -> Option<String> {
        const LEAST: f64 = 186.0;
        let name = &self.gpu.name;
        let version = *self.gpu.properties.get("fw_version")?;
        // 0 is a version that the driver does not know.
        let is_affected = ["gfx940", "gfx941", "gfx942"].contains(&name.as_str())
            && (1.0..LEAST).contains(&version);
        is_affected.then(|| {
            format!(
                "GPU {} ({name}) has command processor firmware {version}. AMD warns that versions \
                 below {LEAST} can reset the GPU or cause page faults",
                self.index.unwrap_or(0)
            )
        })
    }

    pub fn power_warning(&self) -> Option<String> {
        Some(format!(
            "GPU {} ({}) is at power level auto, where its counters can read 0. Fix it with `{}`; \
             writing auto there undoes that",
            self.index.unwrap_or(0),
            self.gpu.name,
            self.power_fix()?
        ))
    }
}

pub fn simulated(simulator: &Simulator, variable: Variable) -> Vec<Visible> {
    let kinds = simulator.arch.split(',').cycle().map(Visible::assumed);
    let all: Vec<_> = kinds.take(simulator.gpus.into()).collect();
    // Only the simulator knows its UUIDs.
    if variable("ROCR_VISIBLE_DEVICES").is_some_and(|list| list.contains("GPU-")) {
        return all;
    }
    visible(all, variable)
}

/// From the driver's topology, below `root`.
pub fn installed(root: &Path, variable: Variable) -> Vec<Visible> {
    let mut all = Vec::new();
    for node in 0..4096 {
        let file = root.join(format!(
            "sys/class/kfd/kfd/topology/nodes/{node}/properties"
        ));
        match fs::read_to_string(&file) {
            Ok(text) => all.extend(describe(root, &file, &text, variable)),
            // A container or a scheduler has given that GPU to someone else.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
            Err(_) => break,
        }
    }
    visible(all, variable)
}

/// `None` for a CPU, and for a GPU that the runtime cannot open.
fn describe(root: &Path, file: &Path, text: &str, variable: Variable) -> Option<Visible> {
    let value = |key| crate::machine::node_property(text, key);
    let version = value("gfx_target_version").filter(|&version| version > 0)?;
    let render = format!("renderD{}", value("drm_render_minor")?);
    let device = root.join("dev/dri").join(&render);
    fs::File::options()
        .read(true)
        .write(true)
        .open(device)
        .ok()?;
    let pretence = variable("HSA_OVERRIDE_GFX_VERSION").and_then(|text| {
        let numbers: Result<Vec<u64>, _> = text.split('.').map(str::parse).collect();
        numbers.ok()?.try_into().ok()
    });
    let [major, minor, step] =
        pretence.unwrap_or([version / 10_000, version / 100 % 100, version % 100]);
    let mut gpu = Gpu {
        name: format!("gfx{major}{minor:x}{step:x}"),
        compute_units: value("simd_count")?.checked_div(value("simd_per_cu")?)? as u32,
        ..Gpu::default()
    };
    gpu.read_properties(file);
    let power_level = format!("sys/class/drm/{render}/device/power_dpm_force_performance_level");
    Some(Visible {
        gpu,
        index: None,
        uuid: format!("GPU-{:016X}", value("unique_id").unwrap_or(0)),
        power_level: Some(root.join(power_level)),
    })
}

/// HIP chooses among the GPUs that ROCr shows, and does not change their positions there.
fn visible(all: Vec<Visible>, variable: Variable) -> Vec<Visible> {
    let mut gpus = match variable("ROCR_VISIBLE_DEVICES") {
        Some(list) => choose(&all, &list),
        None => all,
    };
    (0..)
        .zip(&mut gpus)
        .for_each(|(index, gpu)| gpu.index = Some(index));
    let list = variable("HIP_VISIBLE_DEVICES").or_else(|| variable("CUDA_VISIBLE_DEVICES"));
    // A program that HIP shows nothing may still use HSA.
    let chosen = list.map(|list| choose(&gpus, &list));
    chosen.filter(|chosen| !chosen.is_empty()).unwrap_or(gpus)
}

/// The list has positions and starts of UUIDs, and ends at the first that names no further GPU.
fn choose(all: &[Visible], list: &str) -> Vec<Visible> {
    let mut chosen: Vec<usize> = Vec::new();
    for word in list.split(',').map(|word| word.trim().to_ascii_uppercase()) {
        let is_it = |&position: &usize| {
            word.parse() == Ok(position)
                || (word.len() > 4 && all[position].uuid.starts_with(&word))
        };
        match (0..all.len()).filter(is_it).collect::<Vec<_>>()[..] {
            [position] if !chosen.contains(&position) => chosen.push(position),
            _ => break,
        }
    }
    chosen
        .into_iter()
        .map(|position| all[position].clone())
        .collect()
}

#[cfg(test)]
pub(super) mod tests {
    use tempfile::TempDir;

    use super::*;

    fn write(root: &TempDir, file: &str, text: &str) {
        fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
        fs::write(root.path().join(file), text).unwrap();
    }

    /// A CPU, and GPUs of these target versions at power level `auto`.
    pub fn machine(versions: &[u32]) -> TempDir {
        let root = TempDir::new().unwrap();
        for (node, version) in [0].iter().chain(versions).enumerate() {
            let (minor, id) = (127 + node, (0xa0 + node) << 56);
            let properties = format!(
                "simd_count 32\nsimd_per_cu 4\ngfx_target_version {version}\n\
                 drm_render_minor {minor}\nunique_id {id}\n"
            );
            write(
                &root,
                &format!("sys/class/kfd/kfd/topology/nodes/{node}/properties"),
                &properties,
            );
            write(&root, &format!("dev/dri/renderD{minor}"), "");
            write(&root, &power_level(minor), "auto\n");
        }
        root
    }

    fn power_level(minor: usize) -> String {
        format!("sys/class/drm/renderD{minor}/device/power_dpm_force_performance_level")
    }

    #[test]
    fn variables_hide_and_reorder_gpus() {
        let root = machine(&[90_010, 90_402, 120_001]);
        let seen = |variables: &[(&str, &str)]| {
            let variable =
                |name: &str| Some(variables.iter().find(|pair| pair.0 == name)?.1.into());
            let gpus = installed(root.path(), &variable).into_iter();
            gpus.map(|visible| format!("{}:{}", visible.index.unwrap(), visible.gpu.name))
                .collect::<Vec<_>>()
                .join(" ")
        };
        let (rocr, hip) = ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES");
        assert_eq!(seen(&[]), "0:gfx90a 1:gfx942 2:gfx1201");
        assert_eq!(seen(&[(rocr, "2, 0,7,1")]), "0:gfx1201 1:gfx90a");
        assert_eq!(seen(&[(rocr, "GPU-a2,GPU-a,0")]), "0:gfx942");
        assert_eq!(seen(&[(rocr, "2,1"), (hip, "1")]), "1:gfx942");
        assert_eq!(
            seen(&[(rocr, "2"), ("HSA_OVERRIDE_GFX_VERSION", "11.0.0")]),
            "0:gfx1100"
        );
        assert_eq!(seen(&[(rocr, "")]), "");
        fs::remove_file(root.path().join("dev/dri/renderD128")).unwrap();
        assert_eq!(seen(&[]), "0:gfx942 1:gfx1201");
    }

    #[test]
    fn a_radeon_at_power_level_auto_gets_the_command_that_fixes_it() {
        let root = machine(&[90_010, 110_000, 120_001]);
        write(&root, &power_level(130), "profile_standard\n");
        let gpus = installed(root.path(), &|_| None);
        let warnings: Vec<_> = gpus.iter().filter_map(Visible::power_warning).collect();
        let file = root.path().join(power_level(129));
        assert_eq!(warnings.len(), 1);
        assert!(warnings[0].starts_with("GPU 1 (gfx1100) is at power level auto"));
        assert!(warnings[0].contains(&format!(
            "`echo profile_standard | sudo tee {}`",
            file.display()
        )));
    }
}
