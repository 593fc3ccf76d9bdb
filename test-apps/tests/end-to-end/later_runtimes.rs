//! Runtimes newer than those installed: a table of their shape, laid over the real one.

use std::process::Command;

use hsaprof_capture::EXTENSION;

use crate::harness::*;

fn scenario(bed: &Bed, name: &str) -> Command {
    let runtime = bed.c_program("later_runtime", &["-shared", "-fPIC"]);
    let libraries = [runtime.to_str().unwrap(), "-lhsa-runtime64"];
    let mut command = bed.sim(&["--gpus", "2"], bed.c_program("later_program", &libraries));
    command.arg(name).arg(dummy_code());
    command.env("HSA_TOOLS_LIB", runtime).env("TOOL", library());
    command.env("HSAPROF_OUTPUT_DIR", bed.path("out"));
    command
}

fn assert_recorded(bed: &Bed, name: &str, kernels: u64) {
    scenario(bed, name).run().success();
    let stats = Stats::read(bed);
    stats.assert_nothing_lost();
    assert_eq!(stats.calls, [("DummyKernel".to_owned(), kernels)]);
}

fn assert_unseen(bed: &Bed, name: &str, kernels: u64, packets: u64, cause: &str) {
    scenario(bed, name).run().success();
    let stats = Stats::read(bed);
    assert_eq!((stats.complete, stats.dispatches), (false, kernels));
    assert_eq!(stats.json["unseen_packets"], packets);
    let count = format!("{packets} packets may have run kernels unseen");
    bed.hsaprof(&["stats", "out"]).run().says(&[&count, cause]);
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn compute_queues_from_descriptors_are_recorded_and_keep_their_settings(bed: &Bed) {
    assert_recorded(bed, "descriptors", 203);
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn counted_queues_are_recorded_and_outlive_their_release(bed: &Bed) {
    assert_recorded(bed, "counted", 50);
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn extended_dispatches_are_recorded_with_their_grid_in_work_items(bed: &Bed) {
    assert_recorded(bed, "extended", 10);
    hsaprof_capture::read(&Profile::files(bed, EXTENSION)[0], |_, dispatch| {
        let shape = (
            dispatch.grid_size,
            dispatch.workgroup_size,
            dispatch.group_segment_size,
        );
        assert_eq!(shape, ([80, 12, 6], [8, 4, 2], 512));
    })
    .unwrap();
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn unknown_vendor_packets_pass_unchanged_and_are_counted(bed: &Bed) {
    assert_unseen(bed, "unknown-packets", 1, 7, "vendor packets");
    std::fs::remove_dir_all(bed.path("out")).unwrap();
    scenario(bed, "unknown-packets-and-crash").run().success();
    assert_eq!(Stats::read(bed).json["unseen_packets"], 7);
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn packets_in_a_queue_from_an_unknown_source_are_counted(bed: &Bed) {
    assert_unseen(bed, "unknown-queue", 2, 5, "could not be intercepted");
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn the_hardware_doorbell_is_kept_from_hip_and_given_to_others_with_a_warning(bed: &Bed) {
    let mut command = scenario(bed, "doorbell");
    assert_eq!(command.run().success().stdout, "1\n");
    (bed.hsaprof(&["stats", "out"]).run()).says(&["hardware doorbell"]);
    command.env("DEBUG_CLR_DIRECT_DOORBELL", "1");
    assert_eq!(command.run().success().stdout, "0\n");
}

/// The collector is stuck behind the runtime's lock, which the exiting thread holds.
#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn exit_handlers_can_destroy_queues_above_an_interrupted_doorbell(bed: &Bed) {
    scenario(bed, "exit-under-lock").run().exits_with(7);
    assert_eq!(Stats::read(bed).json["seen"], 60);
}

#[apply(on_both_runtimes)]
fn batched_copies_are_recorded_and_their_addresses_give_the_direction(bed: &Bed) {
    scenario(bed, "batch-copies")
        .env("HSAPROF_TRACE", "memory-copy")
        .run()
        .success();
    let mut copies = Vec::new();
    let capture = &Profile::files(bed, EXTENSION)[0];
    hsaprof_capture::read_traced(
        capture,
        |_, _| {},
        |_, event| {
            if let hsaprof_capture::tracing::Event::MemoryCopy(copy) = event {
                assert!(copy.duration_ns > 0, "{copy:?}");
                copies.push((copy.bytes, copy.source_node, copy.destination_node));
            }
        },
    )
    .unwrap();
    copies.sort();
    assert_eq!(copies, [(100, 1, 2), (250, 2, 1), (900, 2, 1)]);
}

#[apply(on_both_runtimes)]
fn a_counted_extended_dispatch_takes_its_turn_only_after_its_dependency(bed: &Bed) {
    scenario(bed, "dependent")
        .env("HSAPROF_PMC", "SQ_WAVES")
        .run()
        .success();
    Stats::read(bed).assert_nothing_lost();
}
