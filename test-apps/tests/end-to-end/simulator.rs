//! The simulated GPU, as programs and the profiler see it.

use std::ops::Range;
use std::process::Command;

use rustix::process::Signal;

use crate::harness::*;

/// The name and duration of each dispatch, from the bare library.
fn durations(bed: &Bed) -> Vec<(String, u64)> {
    let mut command = bed.sim(&[], bed.hip_program("demo", &[]));
    let stdout = command
        .env("HSA_TOOLS_LIB", library())
        .run()
        .success()
        .stdout;
    Line::all(&stdout)
        .into_iter()
        .map(|line| (line.name.clone(), line.duration()))
        .collect()
}

#[apply(on_both_runtimes)]
fn sim_runs_a_program_without_the_profiler(bed: &Bed) {
    let output = bed.sim(&[], bed.hip_program("demo", &[])).run().success();
    assert_eq!(output.stdout, "PASS\n");
    assert!(bed.files("hsaprof-out").is_empty());
}

#[apply(on_both_runtimes)]
fn an_unknown_instruction_stops_with_the_kernel_and_the_place(bed: &Bed) {
    let output = bed
        .sim(&[], HAZARD)
        .args(["die", "undefined-instruction"])
        .run()
        .fails();
    let place = ["Undefined", "unknown instruction at offset 0x0", "FFFFFFFF"];
    output.says(&place).says(&["--sim-no-exec"]);
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn a_bad_address_stops_with_the_kernel_and_the_place(bed: &Bed) {
    let output = bed
        .sim(&[], HAZARD)
        .args(["die", "bad-address"])
        .run()
        .fails();
    output.says(&[
        "StoreTo",
        "bad address 0xdead0000 at offset 0x14",
        "global_store_dword",
        // This is ROCr's own report.
        "Memory access fault by GPU node-1",
        "on address 0xdead0000. Reason: Page not present",
    ]);
}

#[apply(on_both_runtimes)]
fn durations_repeat_and_grow_with_the_work(bed: &Bed) {
    let first = durations(bed);
    assert_eq!(first, durations(bed));
    let of = |kernel| {
        first
            .iter()
            .find(|(name, _)| name.starts_with(kernel))
            .unwrap()
            .1
    };
    assert!(of("blur") > of("paint"), "{first:?}");
}

#[apply(on_both_runtimes)]
fn no_exec_times_kernels_without_executing_them(bed: &Bed) {
    let output = bed
        .profile(&["--sim-no-exec"], HAZARD)
        .args(["full-ring", "64"])
        .run();
    output.exits_with(1).says(&["only 0 of 63 steps ran"]);
    let stats = Stats::read(bed);
    assert_eq!(stats.calls_of("Step"), 63);
    assert!(stats.json["kernels"][0]["min_ns"].as_u64().unwrap() > 0);
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn every_built_in_code_object_loads_on_its_gpu(bed: &Bed) {
    let old = ["gfx906", "gfx908", "gfx90a", "gfx1030"];
    let new = [
        "gfx942", "gfx1100", "gfx1101", "gfx1151", "gfx1200", "gfx1201",
    ];
    let known = if bed.rocm.release() < (6, 3) {
        &old[..]
    } else {
        &[&old[..], &new].concat()
    };
    for arch in known {
        // Both kernels are dispatched and timed, but without execution there is no result.
        let mut command = bed.sim(&["--arch", arch, "--no-exec"], INTERCEPT_TEST);
        command
            .env("HSA_TOOLS_LIB", library())
            .run()
            .exits_with(1)
            .says(&["convolution is wrong"]);
    }
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn hip_copies_and_fills_on_every_architecture(bed: &Bed) {
    let program = bed.hip_program("transfers", &[]);
    let mut architectures = vec!["gfx90a", "gfx908", "gfx1030"];
    if bed.rocm.release() >= (6, 3) {
        architectures.extend(["gfx942", "gfx1100", "gfx1201"]);
    }
    if bed.rocm.release() >= (7, 0) {
        architectures.push("gfx950");
    }
    for arch in architectures {
        let output = bed.sim(&["--arch", arch], &program).run().success();
        assert_eq!(output.stdout, "PASS\n", "{arch}");
    }
}

/// On a gfx90a, HIP 7.2 asks for the engine of the stream's last upload, which ROCr refuses for a
/// download. HIP then copies with a kernel.
#[apply(on_runtimes)]
#[runtimes(rocm_7)]
fn large_copies_use_dma_in_both_directions(bed: &Bed) {
    let options = ["--sim-arch", "gfx942", "--memory-copy-trace"];
    let mut command = bed.profile(&options, bed.hip_program("transfers", &[]));
    command.run().success();
    let sql = "SELECT name, count(*) FROM memory_copies WHERE size = 3 << 20 GROUP BY 1 ORDER BY 1";
    let rows = bed.hsaprof(&["query", "out", "--sql", sql]).run().success();
    let rows: Vec<_> = rows.stdout.lines().skip(1).collect();
    assert_eq!(
        rows,
        [
            "MEMORY_COPY_DEVICE_TO_HOST,2",
            "MEMORY_COPY_HOST_TO_DEVICE,1"
        ]
    );
}

#[apply(on_runtimes)]
#[runtimes(installed)]
fn a_run_has_gpus_of_its_own_which_its_processes_share(bed: &Bed) {
    let locks = || {
        let mut files = bed.files("journals");
        files.retain(|path| path.extension() == Some("turn".as_ref()));
        files.len()
    };
    // Its first kernel keeps the counters of its GPU for ever.
    let mut stuck = bed.hsaprof(&["run", "--sim", "--pmc", "SQ_WAVES", "-d", "stuck", "--"]);
    stuck.args([HAZARD, "waves", "few"]);
    let mut stuck = stuck.env("HSAPROF_SIM_STALL", "Dummy").start();
    stuck.wait_until("its turn", |_| locks() == 1);

    let twice = r#""$0" waves few && "$0" waves few && ls journals | grep -c turn"#;
    let mut command = bed.profile(&["--pmc", "SQ_WAVES"], "sh");
    let output = command.args(["-c", twice, HAZARD]).run().success();
    assert_eq!(output.stdout, "2\n");
    let stats = Stats::read(bed);
    assert_eq!(stats.json["kernels"][0]["counters"][0]["dispatches"], 10);
    assert_eq!(locks(), 1);

    stuck.signal_group(Signal::TERM);
    stuck.finish().fails();
    assert_eq!(locks(), 0);
}

#[apply(on_runtimes)]
#[runtimes(rocm_7)]
fn hip_has_its_memory_pools_and_virtual_memory(bed: &Bed) {
    let program = bed.hip_program("virtual_memory", &[]);
    let profile = Profile::take(bed, &mut bed.profile(&["--sim-gpus", "2"], program));
    assert_eq!(profile.stdout, "PASS\n");
    assert_eq!(profile.stats.calls_of("add(int*, int)"), 24);
}

#[apply(on_runtimes)]
#[runtimes(rocm_7)]
fn rocminfo_lists_the_gpus(bed: &Bed) {
    let output = bed.sim(&["--arch", "gfx90a,gfx942"], "rocminfo").run();
    let listing = output.success().stdout;
    for text in ["ROCk module is loaded", "--gfx90a", "--gfx942"] {
        assert!(listing.contains(text), "{listing}");
    }
}

#[apply(on_both_runtimes)]
fn a_run_on_the_simulated_gpu_says_so(bed: &Bed) {
    bed.profile_hazard(&["fields"])
        .run()
        .success()
        .says(&["simulated"]);
    assert!(Stats::read(bed).simulated);
    let table = bed.hsaprof(&["stats", "out"]).run().success().stdout;
    assert!(table.contains("simulated"), "{table}");
}

/// `c/aqlprofile.c` on a GPU of `arch`, which executes `Known` if it can.
fn count(bed: &Bed, arch: &str, scenario: &str, events: &[&str]) -> Command {
    let (options, source, kernel): (&[_], _, _) = match arch {
        "gfx90a" => (&[], "counted", "Known.kd"),
        _ => (
            &["--arch", arch, "--no-exec"],
            "DummyKernel",
            "DummyKernel.kd",
        ),
    };
    let mut command = bed.sim(options, bed.c_program("aqlprofile", &["-lhsa-runtime64"]));
    let code = repository().join(format!("kernels/objects/{arch}_{source}.hsaco"));
    command.arg(scenario).arg(code).arg(kernel).args(events);
    command
}

#[apply(on_both_runtimes)]
fn counters_give_what_the_kernel_is_known_to_do(bed: &Bed) {
    // Of three waves, the first shader engine gets two.
    let first = [
        ("SQ:4", "2 1"),      // WAVES
        ("SQ:26", "4 2"),     // INSTS_VALU
        ("SQ:113", "160 80"), // THREAD_CYCLES_VALU
        ("SQ:56", "2 1"),     // INSTS_SALU
        ("SQ:57", "2 1"),     // INSTS_SMEM
        ("SQ:58", "4 2"),     // INSTS_FLAT
        ("SQ:60", "2 1"),     // INSTS_LDS
        ("SQ:64", "2 1"),     // INSTS_BRANCH
        ("GRBM:2", "140"),    // GUI_ACTIVE: 12 instructions take 70 ns
        ("SPI:49", "2 1"),    // CSN_NUM_THREADGROUPS
        ("TA:101", "2 1"),    // FLAT_READ_WAVEFRONTS
        ("TCC:17", "10"),     // HIT
        ("TCC:19", "5"),      // MISS
        ("TCC:38", "4"),      // EA_RDREQ
        ("TCC:27", "1"),      // EA_WRREQ_64B
    ];
    let second = [
        ("SQ:54", "2 1"),    // INSTS_VMEM_RD
        ("SQ:53", "2 1"),    // INSTS_VMEM_WR
        ("SQ:5", "0 0"),     // LEVEL_WAVES
        ("SQ:185", "96 48"), // ACCUM_PREV_HIRES, of the level
        ("SQ:1", "0 0"),     // ACCUM_PREV, of no level
        ("TD:1", "4 2"),     // TD_BUSY
        ("TCP:69", "8 4"),   // TCC_READ_REQ
        ("TCA:1", "280"),    // CYCLE, in the two instances that exist
        ("CPC:25", "140"),   // CPC_STAT_BUSY
        ("CPF:23", "140"),   // CPF_STAT_BUSY
        ("GDS:1", "0"),
    ];
    for pass in [&first[..], &second] {
        let (events, counts): (Vec<_>, Vec<_>) = pass.iter().copied().unzip();
        let output = count(bed, "gfx90a", "alone", &events).run().success();
        assert_eq!(output.stdout.lines().collect::<Vec<_>>(), counts);
    }
}

#[apply(on_both_runtimes)]
fn counters_belong_to_the_device(bed: &Bed) {
    for (scenario, counts) in [
        ("neighbour", "2 1\n2 1\n"),
        ("enabled-neighbour", "4 2\n4 2\n"),
        // Only the other queue's kernel is left, and the first slot holds its VALU instructions.
        ("second-start", "4 2\n2 1\n"),
    ] {
        let output = count(bed, "gfx90a", scenario, &["SQ:4", "SQ:56"]).run();
        assert_eq!(output.success().stdout, counts, "{scenario}");
    }
}

#[apply(on_both_runtimes)]
fn counters_are_sampled_by_stop_only_without_the_read_api(bed: &Bed) {
    for (read_api, waves) in [("1", "0 0\n"), ("0", "2 1\n")] {
        let mut command = count(bed, "gfx90a", "no-read", &["SQ:4"]);
        command.env("AQLPROFILE_READ_API", read_api);
        assert_eq!(command.run().success().stdout, waves);
    }
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn counters_without_execution_have_waves_and_cycles(bed: &Bed) {
    let counts = |arch| {
        let mut command = count(bed, arch, "alone", &["SQ:4", "SQ:26", "GRBM:2"]);
        command.run().success().stdout
    };
    assert_eq!(counts("gfx906"), "2 1\n0 0\n120\n");
    assert_eq!(counts("gfx908"), "2 1\n0 0\n120\n");
    if bed.rocm.release() >= (6, 3) {
        // Two XCCs, and each counts the cycles.
        assert_eq!(counts("gfx942"), "1 1 1 0\n0 0 0 0\n120 120\n");
    }
}

#[apply(on_both_runtimes)]
fn counters_of_an_empty_kernel_show_one_instruction_per_wave(bed: &Bed) {
    let mut command = bed.sim(&[], bed.c_program("aqlprofile", &["-lhsa-runtime64"]));
    let code = repository().join("kernels/objects/gfx90a_DummyKernel.hsaco");
    command.arg("alone").arg(code);
    command.args(["DummyKernel.kd", "SQ:4", "SQ:25", "SQ:26"]);
    assert_eq!(command.run().success().stdout, "2 1\n2 1\n0 0\n");
}

#[apply(on_both_runtimes)]
fn counters_that_cannot_work_say_why(bed: &Bed) {
    let mut command = count(bed, "gfx1030", "alone", &["SQ:4"]);
    let output = command.env_remove(AQLPROFILE).run().exits_with(1);
    output.says(&["counters are simulated for gfx906", "not gfx1030"]);
    let output = command.env(AQLPROFILE, "/no/such.so").run().exits_with(2);
    output.says(&[AQLPROFILE, "/no/such.so"]);
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn a_kernel_that_spills_waits_for_scratch_from_the_runtime(bed: &Bed) {
    let tool = bed.c_program("scratch_tool", &["-shared", "-fPIC"]);
    let mut command = bed.sim(&[], bed.hip_program("spill", &[]));
    let output = command.env("HSA_TOOLS_LIB", tool).run().success();
    assert_eq!(output.stdout, "PASS\n");
    if bed.rocm.release() >= (6, 1) {
        // 1 and 2 are the start and end of an allocation, and 3 and 4 of its release.
        let lines = output.stderr.lines();
        let kinds = lines.filter_map(|line| line.strip_prefix("scratch event "));
        let expected = if bed.rocm.release() < (7, 0) {
            ["12", "12", "1234", "1234", "12"].concat()
        } else {
            // It reports the release of what a larger allocation replaces, and of the queue's last.
            ["12", "1342", "134234", "1234", "1234"].concat()
        };
        assert_eq!(kinds.collect::<String>(), expected);
    }
}

/// `c/sim_faults.c`, with variables that are named by what follows `HSAPROF_SIM_`.
fn with_faults(bed: &Bed, scenario: &str, faults: &[(&str, &str)]) -> Output {
    let mut command = bed.sim(&[], bed.c_program("sim_faults", &["-lhsa-runtime64"]));
    let code = repository().join("kernels/objects/gfx90a_counted.hsaco");
    for (name, value) in faults {
        command.env(format!("HSAPROF_SIM_{name}"), value);
    }
    command.arg(scenario).arg(code).run()
}

/// The start and end ticks of a scenario's `N` kernels.
fn stamps<const N: usize>(bed: &Bed, scenario: &str, faults: &[(&str, &str)]) -> [Range<u64>; N] {
    let stdout = with_faults(bed, scenario, faults).success().stdout;
    let stamps = stdout.lines().map(|line| {
        let (start, end) = line.split_once(' ').unwrap();
        start.parse().unwrap()..end.parse().unwrap()
    });
    stamps.collect::<Vec<_>>().try_into().unwrap()
}

#[apply(on_both_runtimes)]
fn a_stalled_kernel_is_overtaken_and_never_completes(bed: &Bed) {
    let output = with_faults(bed, "overtake", &[("STALL", "Know")]);
    assert_eq!(output.success().stdout, "10 1\n");
}

#[apply(on_both_runtimes)]
fn the_read_index_of_a_busy_queue_can_lag(bed: &Bed) {
    let output = with_faults(bed, "overtake", &[("STALL", "Known"), ("READ_LAG", "4")]);
    assert_eq!(output.success().stdout, "6 1\n");
    // ROCr still finds the packets that need scratch.
    let mut command = bed.sim(&[], bed.hip_program("spill", &[]));
    command.env("HSAPROF_SIM_READ_LAG", "4").run().success();
}

#[apply(on_both_runtimes)]
fn kernels_without_the_barrier_bit_can_complete_in_reverse(bed: &Bed) {
    let [a, b, c, d] = stamps(bed, "unordered", &[("REORDER", "1")]);
    assert!([a.start, d.start, d.end, c.end, b.end, a.end].is_sorted() && d.end < a.end);
    let ordered: [_; 4] = stamps(bed, "ordered", &[("REORDER", "1")]);
    assert!(ordered.is_sorted_by(|a, b| a.end <= b.start));
}

#[apply(on_both_runtimes)]
fn stamps_can_overlap_in_spite_of_the_barrier_bit(bed: &Bed) {
    let overlapping = |how| stamps(bed, "ordered", &[("OVERLAP", how)]);
    let [a, b, c, d] = overlapping("slight");
    assert_eq!(
        [b.start, c.start, d.start],
        [a.end - 1, b.end - 1, c.end - 1]
    );
    let [a, b, c, d] = overlapping("nested");
    assert!(b.start < a.start && a.end < b.end && b.end <= c.start && d.start < c.start);
    let [a, b, c, d] = overlapping("three-way");
    assert_eq!([c.start, d.start], [a.end - 1, b.end - 1]);
    assert!([b, c].iter().all(|other| other.contains(&d.start)));
}

#[apply(on_both_runtimes)]
fn the_gpus_clock_can_drift(bed: &Bed) {
    // The clock drifts for half of any 200 ms.
    let faults = [("DRIFT_PPM", "-1000"), ("KERNEL_NS", "200000000")];
    let [kernel] = stamps(bed, "one", &faults);
    assert_eq!(kernel.end - kernel.start, 20_000_000 - 10_000);
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn a_bad_packet_reaches_the_queues_callback_after_the_kernels_before_it(bed: &Bed) {
    let output = with_faults(bed, "bad-packets", &[("KERNEL_NS", "2000000")]);
    let output = output.success().says(&["packet 1: packet type 4"]);
    let statuses = [
        hsa_sys::HSA_STATUS_ERROR_INVALID_PACKET_FORMAT,
        hsa_sys::HSA_STATUS_ERROR_INVALID_PACKET_FORMAT,
        hsa_sys::HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS,
        hsa_sys::HSA_STATUS_ERROR_INVALID_ARGUMENT,
        hsa_sys::HSA_STATUS_ERROR_INVALID_ALLOCATION,
        hsa_sys::HSA_STATUS_ERROR_INVALID_CODE_OBJECT,
        // The last needs more scratch than ROCr gives a wave.
        hsa_sys::HSA_STATUS_ERROR_OUT_OF_RESOURCES,
    ];
    assert_eq!(
        output.stdout,
        statuses.map(|status| format!("{status:#x}\n")).concat()
    );
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn any_kernel_can_be_made_to_fault(bed: &Bed) {
    for (fault, report) in [
        ("MEMORY_FAULT", "Memory access fault by GPU node-1"),
        ("QUEUE_ERROR", "HSA_STATUS_ERROR_INVALID_PACKET_FORMAT"),
    ] {
        let output = with_faults(bed, "one", &[(fault, "Dummy")]);
        output
            .dies_of(libc::SIGABRT)
            .says(&["kernel DummyKernel", report]);
    }
}

#[apply(on_both_runtimes)]
fn gpus_can_differ_in_architecture(bed: &Bed) {
    // The program runs a kernel on the last GPU.
    let run = |options: &[&str], arch| {
        let mut command = bed.sim(options, bed.c_program("sim_faults", &["-lhsa-runtime64"]));
        let code = repository().join(format!("kernels/objects/{arch}_DummyKernel.hsaco"));
        command.arg("gpus").arg(code).run().success().stdout
    };
    assert_eq!(
        run(&["--arch", "gfx90a,gfx1030", "--no-exec"], "gfx1030"),
        "gfx90a\ngfx1030\n"
    );
    let options = ["--arch", "gfx906,gfx90a", "--gpus", "4"];
    assert_eq!(run(&options, "gfx90a"), "gfx906\ngfx90a\n".repeat(2));
}
