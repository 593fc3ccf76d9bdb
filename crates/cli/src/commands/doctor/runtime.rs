//! The checks that start the runtime, each in a child of its own.

use std::path::Path;

use hsaprof_capture::{env, read_process, recover_run};

use super::devices::LOG;
use super::{Examination, Gpu};
use crate::checks::{Outcome, Status, quoted};
use crate::prober::{Output, Prober};
use crate::{launch, machine};

const AQLPROFILE: &str = "libhsa-amd-aqlprofile64.so";
const NOT_STARTED: &str = "the runtime did not start";
const OTHER_ROCM: &str = "export LD_LIBRARY_PATH=/opt/rocm-VERSION/lib";

pub fn start(prober: &Prober, found: &mut Examination) -> Outcome {
    let output = prober.run(&mut prober.probe("runtime"));
    let library = output.fact("library");
    found.versions.runtime_library = library.map(String::from);
    let (library, cause) = match (library, &output.failure) {
        (Some(library), Some(cause)) => (library, cause),
        (None, cause) => {
            let cause = cause.as_deref().unwrap_or("it printed nothing");
            let fix = if cause.contains("libhsa-runtime64.so.1: cannot open") {
                "sudo apt install libhsa-runtime64-1  # or export ROCM_PATH=/opt/rocm-VERSION"
            } else {
                OTHER_ROCM
            };
            return Status::Fail
                .saying(format!("loading the runtime: {cause}"))
                .fixed_by(fix);
        }
        (Some(library), None) => {
            found.gpus = output.facts("gpu").filter_map(gpu).collect();
            let names = found
                .gpus
                .iter()
                .map(|gpu| format!("{} ({})", gpu.product, gpu.architecture));
            let names = names.collect::<Vec<_>>().join(", ");
            return Status::Pass.saying(format!("{library} starts, and finds {names}"));
        }
    };
    if found.failure_of(&["driver", "permissions"]).is_some() {
        return Status::Skip.saying(format!("{library} is installed, but needs a GPU to start"));
    }
    let steering = ["ROCR_VISIBLE_DEVICES", "HSA_OVERRIDE_GFX_VERSION"];
    let is_set = |name: &&str| std::env::var_os(name).is_some();
    let fix = match steering.into_iter().find(is_set) {
        _ if !cause.starts_with("no AMD GPU") => LOG.into(),
        Some(name) => format!("unset {name}"),
        None => format!("{OTHER_ROCM}  # one that is newer than the GPU"),
    };
    Status::Fail
        .saying(format!("starting {library}: {cause}"))
        .fixed_by(fix)
}

fn gpu(fact: &str) -> Option<Gpu> {
    let mut words = fact.splitn(3, ' ');
    Some(Gpu {
        architecture: words.next()?.into(),
        compute_units: words.next()?.parse().ok()?,
        product: words.next()?.into(),
        lacks_counters: None,
    })
}

/// First a tool that only looks at the tables, and then the profiler itself.
pub fn tables(prober: &Prober, found: &mut Examination) -> Outcome {
    if found.gpus.is_empty() {
        return Status::Skip.saying(NOT_STARTED);
    }
    let failed = |cause: String| {
        let fix = format!("{OTHER_ROCM}  # 5.2 or later; or install a newer hsaprof");
        Status::Fail.saying(cause).fixed_by(fix)
    };
    let tool = env::with_tool(None, prober.files.tables_tool().as_os_str());
    let mut command = prober.probe("runtime");
    let output = prober.run(command.env(env::TOOLS_LIB, tool).env(env::V1_TOOLS, "1"));
    let Some(tables) = output.fact("tables") else {
        let cause = output.fact("unknown_tables").or(output.failure.as_deref());
        return failed(cause.unwrap_or("the runtime loads no tool library").into());
    };
    found.versions.tables = Some(tables.into());

    let (directory, run_id) = (prober.scratch().join("doctor"), launch::new_run_id());
    let mut command = prober.probe("runtime");
    launch::use_profiler(&mut command, &prober.files, &directory, &run_id);
    let failure = prober.run(&mut command).failure;
    recover_run(&run_id);
    match (failure, rocm_of_capture(&directory)) {
        (Some(cause), _) => failed(format!("starting the runtime with the profiler: {cause}")),
        (None, None) => failed("the runtime starts, but the profiler in it does not".into()),
        (None, Some(rocm)) => {
            let detail = format!("the profiler loads into ROCm {rocm}: {tables}");
            found.versions.rocm = Some(rocm);
            Status::Pass.saying(detail)
        }
    }
}

fn rocm_of_capture(directory: &Path) -> Option<String> {
    let capture = std::fs::read_dir(directory).ok()?.next()?.ok()?.path();
    Some(read_process(&capture).ok()??.rocm_version)
}

/// The profiler also takes the library under its name with a version. The probe asks the runtime,
/// which needs a link to it.
fn probe_aqlprofile(prober: &Prober) -> Output {
    let output = prober.run(&mut prober.probe("aqlprofile"));
    let link = |library| std::os::unix::fs::symlink(library, prober.scratch().join(AQLPROFILE));
    if output
        .fact("versioned_library")
        .is_none_or(|library| link(library).is_err())
    {
        return output;
    }
    let mut command = prober.probe("aqlprofile");
    launch::append(
        &mut command,
        "LD_LIBRARY_PATH",
        prober.scratch().as_os_str(),
    );
    prober.run(&mut command)
}

pub fn aqlprofile(prober: &Prober, found: &mut Examination) -> Outcome {
    if found.gpus.is_empty() {
        return Status::Skip.saying(NOT_STARTED);
    }
    let install =
        "sudo apt install hsa-amd-aqlprofile  # from AMD; Debian's is libhsa-amd-aqlprofile64-1";
    let output = probe_aqlprofile(prober);
    found.versions.aqlprofile_library = output.fact("library").map(String::from);
    if let Some(cause) = &output.failure {
        let fix = install.replace("install", "install --reinstall");
        return Status::Fail
            .saying(format!("loading it: {cause}"))
            .fixed_by(fix);
    }
    let Some(library) = output.fact("library") else {
        let detail =
            format!("the loader finds no {AQLPROFILE} or {AQLPROFILE}.1, which counters need");
        for gpu in &mut found.gpus {
            gpu.lacks_counters = Some(detail.clone());
        }
        let lib = machine::rocm_root().join("lib");
        let is_installed = |ending| lib.join(format!("{AQLPROFILE}{ending}")).exists();
        let fix = if is_installed("") || is_installed(".1") {
            let lib = quoted(&lib.to_string_lossy());
            format!("export LD_LIBRARY_PATH={lib}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}")
        } else {
            install.into()
        };
        return Status::Warn.saying(detail).fixed_by(fix);
    };
    let mut outcome = Status::Pass.saying(format!("{library} loads, and knows every GPU"));
    for gpu in &mut found.gpus {
        if output
            .facts("unknown_gpu")
            .any(|name| name == gpu.architecture)
        {
            let detail = format!("{library} has no counters for {}", gpu.architecture);
            let fix = format!("{OTHER_ROCM}  # one that is newer than the GPU");
            outcome = Status::Warn.saying(&detail).fixed_by(fix);
            gpu.lacks_counters = Some(detail);
        }
    }
    outcome
}
