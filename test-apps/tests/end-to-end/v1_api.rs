//! The rocprofiler v1 API, from `c/v1_api.c`, built against `hsaprof lib-dir`.

use crate::harness::*;

/// Checks a rule with `ROCP_HSA_INTERCEPT` at `mode`, and returns the program's output.
fn run_rule(bed: &Bed, rule: &str, mode: &str) -> String {
    let program = bed.c_program(
        "v1_api",
        &["-pthread", "-lrocprofiler64", "-lhsa-runtime64"],
    );
    let mut command = bed.sim(&["--gpus", "2"], program);
    command
        .arg(rule)
        .arg(repository().join("kernels/objects/gfx90a_DummyKernel.hsaco"));
    // The linked copy and the one that the runtime opens by soname must be one object.
    command
        .env("HSA_TOOLS_LIB", "librocprofiler64.so.1")
        .env("ROCP_HSA_INTERCEPT", mode);
    command.run().success().stdout
}

/// The output is exact: a program with callbacks of its own gets no `dispatch[...]` lines.
fn assert_rule(bed: &Bed, rule: &str) {
    assert_eq!(run_rule(bed, rule, "2"), "PASS\n");
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn the_callback_describes_its_dispatch_and_the_handler_follows_the_kernel(bed: &Bed) {
    // The second GPU is the driver's node 2.
    let agent_index = if bed.rocm.release() < (5, 4) { 1 } else { 2 };
    assert_eq!(
        run_rule(bed, "callback_data", "2"),
        format!("{agent_index}\nPASS\n")
    );
}

#[apply(on_both_runtimes)]
fn without_times_there_is_no_record_and_no_handler(bed: &Bed) {
    assert_eq!(run_rule(bed, "untimed", "1"), "PASS\n");
}

#[apply(on_both_runtimes)]
fn without_interception_there_is_no_callback(bed: &Bed) {
    assert_eq!(run_rule(bed, "not_intercepted", "0"), "PASS\n");
}

#[apply(on_both_runtimes)]
fn a_complete_record_is_the_programs_to_change_and_free(bed: &Bed) {
    assert_rule(bed, "record_is_the_programs");
}

#[apply(on_both_runtimes)]
fn a_context_closed_in_flight_still_gets_its_handler(bed: &Bed) {
    assert_rule(bed, "close_in_flight");
}

#[apply(on_both_runtimes)]
fn stopping_callbacks_spares_dispatches_in_flight(bed: &Bed) {
    assert_rule(bed, "stop_in_flight");
}

#[apply(on_both_runtimes)]
fn a_declined_dispatch_runs_and_has_no_handler(bed: &Bed) {
    assert_rule(bed, "decline");
}

#[apply(on_both_runtimes)]
fn a_kernel_name_outlives_its_code_object(bed: &Bed) {
    assert_rule(bed, "name_outlives_code");
}

#[apply(on_both_runtimes)]
fn a_blocked_handler_does_not_delay_the_programs_signals(bed: &Bed) {
    assert_rule(bed, "held_handler");
}

#[apply(on_both_runtimes)]
fn a_context_without_a_handler_still_gets_its_record(bed: &Bed) {
    assert_rule(bed, "no_handler");
}

#[apply(on_both_runtimes)]
fn a_failing_queue_callback_fails_the_hsa_call(bed: &Bed) {
    assert_rule(bed, "queue_callbacks");
}

#[apply(on_both_runtimes)]
fn callbacks_can_be_removed_and_set_again(bed: &Bed) {
    assert_rule(bed, "remove_and_set_again");
}

#[apply(on_both_runtimes)]
fn a_context_has_one_group_and_knows_its_agent(bed: &Bed) {
    assert_rule(bed, "contexts");
}

#[apply(on_both_runtimes)]
fn an_error_message_belongs_to_its_thread(bed: &Bed) {
    assert_rule(bed, "errors");
}

#[apply(on_both_runtimes)]
fn callbacks_toggled_under_load_get_one_handler_each(bed: &Bed) {
    assert_rule(bed, "toggle_under_load");
}

#[apply(on_both_runtimes)]
fn every_accepted_dispatch_gets_its_handler_even_after_one_was_stuck(bed: &Bed) {
    assert_rule(bed, "stuck_handler");
}

#[apply(on_both_runtimes)]
fn the_thread_id_is_the_submitters_whoever_rings(bed: &Bed) {
    assert_rule(bed, "rung_by_another");
}
