//! What a real run puts into its capture, and what it keeps out.

use std::fs;
use std::path::Path;

use hsaprof_capture::{EXTENSION, State};

use crate::harness::*;

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn a_capture_describes_its_runtime_agents_code_and_dispatches(bed: &Bed) {
    let profile = Profile::take(bed, bed.profile(&["--sim-gpus", "2"], HAZARD).arg("fields"));
    let [pid, _, _, object, node, _, _] = profile.rows()[0];
    let mut dispatches = Vec::new();
    let path = &Profile::files(bed, EXTENSION)[0];
    let capture = hsaprof_capture::read(path, |_, dispatch| dispatches.push(*dispatch)).unwrap();
    assert_eq!(
        (
            capture.state,
            capture.seen,
            capture.finished,
            capture.dropped
        ),
        (State::Closed, 3, 3, 0)
    );
    assert!(bed.files("journals").is_empty());

    let catalog = capture.catalog;
    let (major, minor) = bed.rocm.release();
    assert_eq!(u64::from(catalog.process.pid), pid);
    let patch = catalog
        .process
        .rocm_version
        .strip_prefix(&format!("{major}.{minor}."));
    assert!(
        patch.is_some_and(|patch| patch.parse::<u32>().is_ok()),
        "{:?}",
        catalog.process
    );
    let runtime = Path::new(&catalog.process.runtime_library);
    assert!(
        runtime.starts_with(bed.rocm.root().canonicalize().unwrap()),
        "{runtime:?}"
    );

    let gpus: Vec<_> = catalog
        .agents
        .values()
        .filter(|agent| agent.is_gpu)
        .collect();
    assert_eq!((catalog.agents.len(), gpus.len()), (3, 2));
    let gpu = gpus[1];
    assert_eq!(
        (u64::from(gpu.node_id), gpu.type_index, &*gpu.name),
        (node, 1, "gfx90a")
    );
    assert!(
        gpu.product_name.to_lowercase().contains("simulated"),
        "{gpu:?}"
    );

    let dispatch = dispatches.iter().find(|dispatch| dispatch.id == 2).unwrap();
    assert_eq!(
        (dispatch.grid_size, dispatch.workgroup_size),
        ([24, 10, 3], [8, 5, 3])
    );
    assert_eq!(
        (dispatch.group_segment_size, dispatch.private_segment_size),
        (1000, 80)
    );

    let kernel = &catalog.kernels[&dispatch.kernel_id];
    assert_eq!(
        (&*kernel.symbol, kernel.kernel_object),
        (&b"_Z6shapedPif.kd"[..], object)
    );
    assert_eq!(
        (kernel.arch_vgprs, kernel.accum_vgprs, kernel.sgprs),
        (44, 12, 48)
    );
    let code = &catalog.code_objects[&kernel.code_object_id];
    assert_eq!(code.node_id, gpu.node_id);
    assert!(
        (code.load_base..code.load_base + code.load_size).contains(&object),
        "{code:?}"
    );
}

#[apply(on_both_runtimes)]
fn no_value_from_the_environment_reaches_a_capture_or_a_journal(bed: &Bed) {
    let secret = "correct-horse-battery-staple";
    let mut command = bed.profile_hazard(&["die", "sigkill-at-end-of-input"]);
    command
        .envs(["API_TOKEN", "HSA_TOKEN", "HSAPROF_TOKEN", "ROCP_TOKEN"].map(|name| (name, secret)));
    let assert_clean = |directory| {
        let files = bed.files(directory);
        assert!(!files.is_empty());
        for file in files {
            let text = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
            assert!(
                text.contains("DummyKernel") && !text.contains(secret),
                "{file:?}"
            );
        }
    };

    let mut job = command.start();
    job.wait_until("its last kernel", |job| job.stdout() == "running\n");
    assert_clean("journals");
    job.finish();
    assert_clean("out");
}

#[apply(on_both_runtimes)]
fn a_capture_is_whole_even_without_a_place_for_its_journal(bed: &Bed) {
    fs::write(bed.path("journals"), "").unwrap();
    assert_eq!(
        Profile::take(bed, &mut bed.profile_hazard(&["batches"]))
            .lines
            .len(),
        20_000
    );
}

#[apply(on_both_runtimes)]
fn a_second_run_into_a_directory_overwrites_nothing(bed: &Bed) {
    bed.profile_hazard(&["fields"]).run().success();
    let first = Profile::files(bed, EXTENSION).remove(0);
    let bytes = fs::read(&first).unwrap();
    bed.profile_hazard(&["fields"]).run().success();
    assert_eq!(Profile::files(bed, EXTENSION).len(), 2);
    assert!(fs::read(first).unwrap() == bytes);
}

#[apply(on_both_runtimes)]
fn each_capture_keeps_its_rank_whoever_converts_it(bed: &Bed) {
    for rank in ["1", "2"] {
        let mut command = bed.profile(&[], SUBMIT_LOOP);
        // mpirun inside a batch job leaves Slurm's rank at 0.
        command
            .args(["1", "1"])
            .env("SLURM_PROCID", "0")
            .env_remove("RANK");
        command.env("OMPI_COMM_WORLD_RANK", rank).run().success();
    }
    let mut convert = bed.hsaprof(&["convert", "-i", "out", "--all-runs", "-f", "parquet"]);
    let files = convert.env("SLURM_PROCID", "0").run().success().stdout;
    let has = |rank| files.contains(&format!("/rank={rank}/"));
    assert_eq!([0, 1, 2].map(has), [false, true, true], "{files}");
}
