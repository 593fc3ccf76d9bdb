//! HIP's calls, and the kernels and copies that they cause.

use std::process::Command;

use hsaprof_capture::tracing::{MemoryKind, Operation};

use super::{Traced, dummy_kernel, timeline};
use crate::harness::*;
use crate::stacks;

const NO_CAUSE: &str = "outside any traced HIP call";

/// It also has the stream callbacks at which HIP 5.2 would hang.
#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn every_kernel_copy_and_allocation_is_linked_to_its_call(bed: &Bed) {
    let output = timeline(bed, &["--sys-trace"]).run().success();
    assert_eq!(output.stdout, "PASS\n");
    assert!(!output.stderr.contains(NO_CAUSE), "{}", output.stderr);
    let traced = Traced::read(bed);
    let launches = [
        &["add from hipLaunchKernel"; 3][..],
        &["worker from hipLaunchKernel"],
        &["node from hipGraphLaunch"; 4],
        &["spill from hipLaunchKernel"],
    ];
    assert_eq!(traced.launches(), launches.concat());
    // Two launches were captured into the graph.
    let counts = [
        "hipLaunchKernel",
        "__hipPushCallConfiguration",
        "hipStreamAddCallback",
        "hipMalloc",
    ];
    assert_eq!(counts.map(|name| traced.calls_of(name)), [7, 7, 3, 2]);

    let catalog = &traced.capture.catalog;
    let copies = (traced.copies.iter()).map(|copy| {
        (
            traced.function(copy.correlation_id),
            copy.direction(catalog),
            copy.bytes,
        )
    });
    let expected = [
        ("hipMemcpyAsync", "MEMORY_COPY_HOST_TO_DEVICE", 1 << 20),
        ("hipMemcpy2D", "MEMORY_COPY_DEVICE_TO_HOST", 64 * 4096),
    ];
    assert_eq!(copies.collect::<Vec<_>>(), expected);
    assert!(traced.copies.iter().all(|copy| copy.duration_ns > 0));
    let inner =
        (traced.calls.values()).filter(|call| call.parent_id == traced.copies[1].correlation_id);
    let mut inner = inner.map(|call| traced.function(call.correlation_id));
    assert!(inner.any(|name| name == "hsa_amd_memory_async_copy_rect"));

    let by = |name| {
        let all = traced.allocations.iter();
        let own = all.filter(|event| {
            traced.function(event.correlation_id) == name && event.node_id == Some(1)
        });
        own.map(|event| (event.operation(), event.bytes))
            .collect::<Vec<_>>()
    };
    let allocated = [1 << 20, 3 << 20].map(|bytes| (Operation::Allocate, bytes));
    assert_eq!(by("hipMalloc"), allocated);
    assert_eq!(by("hipFree"), [(Operation::Free, 1 << 20)]);
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn a_domain_that_is_off_leaves_no_record(bed: &Bed) {
    let options = [
        "--runtime-trace",
        "--marker-trace=off",
        "--memory-allocation-trace=no",
    ];
    timeline(bed, &options).run().success();
    let traced = Traced::read(bed);
    let functions = traced.capture.catalog.functions.values();
    assert!(
        functions
            .into_iter()
            .all(|function| function.category == "HIP_RUNTIME_API")
    );
    assert_eq!(
        (traced.calls_of("hipLaunchKernel"), traced.copies.len()),
        (7, 2)
    );
    assert!(traced.markers.is_empty());
    assert!((traced.allocations.iter()).all(|event| event.memory() == MemoryKind::Scratch));
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn twenty_thousand_launches_with_no_wait_each_have_their_own_call(bed: &Bed) {
    let mut command = bed.profile(&["--sys-trace"], bed.hip_program("launch_loop", &[]));
    command.arg("20000").env(KERNEL_NS, "20000").run().success();
    let traced = Traced::read(bed);
    assert_eq!(traced.launches(), ["empty from hipLaunchKernel"; 20_001]);
    assert!((traced.dispatches).is_sorted_by(|a, b| a.correlation_id < b.correlation_id));
    assert_eq!(traced.calls_of("hipLaunchKernel"), 20_001);
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn scratch_is_traced_where_the_runtime_tells_of_it(bed: &Bed) {
    let program = bed.hip_program("spill", &[]);
    let output = bed
        .profile(&["--scratch-memory-trace"], program)
        .run()
        .success();
    if bed.rocm.release() < (6, 1) {
        output.says(&["scratch memory is not traced"]);
        return;
    }
    let traced = Traced::read(bed);
    let queue_id = Some(traced.dispatches[0].queue_id);
    let events = traced.allocations.iter().map(|event| {
        assert_eq!(
            (event.memory(), event.queue_id, event.node_id),
            (MemoryKind::Scratch, queue_id, Some(1))
        );
        assert_eq!(event.bytes > 0, event.operation() == Operation::Allocate);
        (event.operation(), event.flags)
    });
    let (kept, lent, returned) = (
        (Operation::Allocate, 0),
        (Operation::Allocate, 1),
        (Operation::Free, 1),
    );
    let expected: &[_] = if bed.rocm.release() < (7, 0) {
        &[kept, kept, lent, returned, lent, returned, kept]
    } else {
        // It tells of freeing what a larger allocation replaces, and what the queue has at its end.
        let freed = (Operation::Free, 0);
        &[
            kept, freed, kept, freed, lent, returned, lent, returned, kept, freed,
        ]
    };
    assert_eq!(events.collect::<Vec<_>>(), expected);
    assert_eq!(Stats::read(bed).json["scratch"][0]["allocations"], 5);
}

fn open_hip(bed: &Bed, library: &str) -> Command {
    open_hip_with(bed, &["--hip-trace", "--hsa-trace"], library)
}

fn open_hip_with(bed: &Bed, options: &[&str], library: &str) -> Command {
    let program = bed.c_program("open_hip", &["-lhsa-runtime64"]);
    let mut command = bed.profile(options, program);
    command.arg(library).arg(dummy_kernel());
    command
}

fn soname(bed: &Bed) -> String {
    format!("libamdhip64.so.{}", bed.rocm.release().0)
}

const LINKED: &str = "DummyKernel from hipModuleLaunchKernel";

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn a_hip_that_is_opened_after_hsa_has_started_is_traced(bed: &Bed) {
    open_hip(bed, &soname(bed)).run().success();
    let traced = Traced::read(bed);
    assert_eq!(traced.launches(), [LINKED; 3]);
    // The first call is under way when a HIP without rocprofiler-register is found.
    let is_seen = bed.rocm.release() < (6, 1);
    assert_eq!(traced.calls_of("hipModuleLoad"), usize::from(is_seen));
    assert_eq!(traced.calls_of("hipModuleGetFunction"), 1);
    assert_eq!(traced.calls_of("hipRuntimeGetVersion"), 0);
}

#[apply(on_runtimes)]
#[runtimes(installed)]
fn losing_an_old_hips_callback_to_another_profiler_is_reported(bed: &Bed) {
    let mut command = open_hip_with(bed, &["--hip-trace"], &soname(bed));
    let output = command.arg("evict").run().success();
    output.says(&[NO_CAUSE, "another profiler"]);
    let lost = "DummyKernel from none";
    assert_eq!(Traced::read(bed).launches(), [LINKED, lost, lost]);

    // HSA's calls then take the links.
    let mut command = open_hip_with(bed, &["--sys-trace"], &soname(bed));
    let output = command.arg("evict").run().success();
    output.says(&[NO_CAUSE, "another profiler"]);
}

#[apply(on_runtimes)]
#[runtimes(rocm_6_3, rocm_7)]
fn another_profiler_can_have_the_callback_of_a_hip_with_a_table(bed: &Bed) {
    let mut command = open_hip_with(bed, &["--hip-trace"], &soname(bed));
    let output = command.arg("share").run().success();
    assert!(!output.stderr.contains(NO_CAUSE), "{}", output.stderr);
    assert_eq!(Traced::read(bed).launches(), [LINKED; 3]);
}

/// It has more functions than ours, and gives its table to rocprofiler-register as AMD's builds do.
#[apply(on_runtimes)]
#[runtimes(rocm_7)]
fn a_later_hip_is_traced_through_the_slots_that_are_known(bed: &Bed) {
    let options = [
        "-shared",
        "-fPIC",
        "-DHAS_TABLE",
        "-lhsa-runtime64",
        "-l:librocprofiler-register.so.0",
    ];
    std::fs::copy(
        bed.c_program("future_hip", &options),
        bed.path("libamdhip64.so"),
    )
    .unwrap();
    let output = open_hip(bed, "./libamdhip64.so").run().success();
    output.says(&["HIP functions that are newer than"]);
    let traced = Traced::read(bed);
    assert_eq!(traced.launches(), [LINKED; 3]);
    assert_eq!(traced.calls_of("hipModuleLoad"), 1);
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn the_compilers_calls_alone_leave_hsas_links_and_give_no_warning(bed: &Bed) {
    for options in [
        &["--hip-compiler-trace"][..],
        &["--hip-compiler-trace", "--hsa-trace"],
    ] {
        let output = open_hip_with(bed, options, &soname(bed)).run().success();
        assert!(!output.stderr.contains(NO_CAUSE), "{}", output.stderr);
        let launches = Traced::read(bed).launches();
        let linked = launches
            .iter()
            .filter(|launch| launch.contains(" from hsa_"));
        assert_eq!(linked.count(), 3 * (options.len() - 1), "{launches:?}");
        std::fs::remove_dir_all(bed.path("out")).unwrap();
    }
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn a_hip_that_is_only_loaded_leaves_hsas_links(bed: &Bed) {
    let mut command = bed.profile(&["--sys-trace"], SUBMIT_LOOP);
    command
        .args(["2", "1"])
        .env("LD_PRELOAD", soname(bed))
        .run()
        .success();
    let launches = Traced::read(bed).launches();
    let linked = launches
        .iter()
        .filter(|launch| launch.contains(" from hsa_queue_add"));
    assert_eq!(linked.count(), 3, "{launches:?}");
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn an_unknown_hip_is_not_written_to_and_still_gives_links(bed: &Bed) {
    let future = bed.c_program("future_hip", &["-shared", "-fPIC", "-lhsa-runtime64"]);
    std::fs::copy(future, bed.path("libamdhip64.so")).unwrap();
    let output = open_hip(bed, "./libamdhip64.so").run().success();
    output.says(&["HIP calls have no durations", "HIP 99.1"]);
    assert_eq!(Traced::read(bed).launches(), [LINKED; 3]);
}

/// HIP 5.2 lacks a function that tinygrad needs.
#[test]
fn tinygrad_passes_with_every_kernel_linked_to_its_launch() {
    Bed::test(Rocm::V6_3, |bed| {
        let Some(python) = std::env::var_os("HSAPROF_PYTHON") else {
            return skip("HSAPROF_PYTHON is not set");
        };
        let mut command = bed.profile(&["--sys-trace", "--stacks"], python);
        let script = repository().join("test-apps/python/tinygrad_product.py");
        command.arg(&script);
        command.envs([("DEV", "HIP"), ("CACHELEVEL", "0")]);
        let output = command.env("ROCM_PATH", bed.rocm.root()).run().success();
        assert_eq!(output.stdout, "PASS\n");
        let launches = Traced::read(bed).launches();
        let is_linked = |launch: &String| launch.ends_with(" from hipModuleLaunchKernel");
        assert!(
            launches.len() == 2 && launches.iter().all(is_linked),
            "{launches:?}"
        );
        assert_eq!(stacks::groups(bed, "line"), stacks::launches_in(&script));
    });
}
