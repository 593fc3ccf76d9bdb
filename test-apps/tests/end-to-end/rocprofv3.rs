//! `hsaprof run` with command lines that were written for rocprofv3.

use std::fs;
use std::process::Command;

use crate::harness::*;

/// It dispatches three kernels.
fn run(bed: &Bed, options: &str) -> Command {
    let mut command = bed.hsaprof(&["run", "--sim"]);
    command
        .args(options.split(' '))
        .args(["--", SUBMIT_LOOP, "2", "1"]);
    command
}

fn rows(bed: &Bed, file: &str) -> Vec<String> {
    let text = fs::read_to_string(bed.path(file)).unwrap_or_else(|error| panic!("{file}: {error}"));
    text.lines().skip(1).map(String::from).collect()
}

#[test]
fn switches_take_values_and_files_take_the_name_of_o() {
    Bed::test(Rocm::Installed, |bed| {
        let options = "--kernel-trace --stats --hsa-trace true --summary --log-level info -o name \
                       -A type-relative --summary-output-file table -d out --output-format CSV";
        run(bed, options)
            .run()
            .success()
            .says(&["3 dispatches", "hsa_queue_create"]);
        let kernels = rows(bed, "out/name_kernel_trace.csv");
        assert!(
            kernels.len() == 3 && kernels[0].contains(r#""GPU 0""#),
            "{kernels:?}"
        );
        assert!(
            rows(bed, "out/name_table.txt")
                .concat()
                .contains("DummyKernel")
        );
        assert!(rows(bed, "out/name_kernel_stats.csv")[0].starts_with(r#""DummyKernel",3,"#));
        assert!(
            rows(bed, "out/name_hsa_api_stats.csv")
                .concat()
                .contains(r#""hsa_queue_create",1,"#)
        );
        assert_eq!(rows(bed, "out/name_domain_stats.csv").len(), 2);
        // The files beside the capture are the same run.
        assert_eq!(Stats::read(bed).dispatches, 3);

        run(bed, "--output-file sub/%tag% -d other").run().success();
        assert!(bed.path("other/sub/submit-loop_results.db").exists());
    });
}

#[test]
fn an_option_that_hsaprof_lacks_is_refused_before_the_launch() {
    Bed::test(Rocm::Installed, |bed| {
        run(bed, "--att")
            .run()
            .exits_with(2)
            .says(&["--att is not in hsaprof", "--pmc"]);
        let unknown = run(bed, "--stast").run().exits_with(2).says(&["--stats"]);
        assert!(!unknown.stderr.contains("-- --"), "{}", unknown.stderr);
        assert!(!bed.path("hsaprof-out").exists());
    });
}

#[test]
fn placeholders_in_a_name_are_those_of_each_process() {
    Bed::test(Rocm::Installed, |bed| {
        let options = "run --sim -d out/%hostname% -o %env{TAG}%_{rank}_of_%size% -f csv --";
        let mut command = bed.hsaprof(&options.split(' ').collect::<Vec<_>>());
        let ranks = r#"for r in 0 1; do RANK=$r WORLD_SIZE=2 "$0" $r 1; done"#;
        command
            .args(["sh", "-c", ranks, SUBMIT_LOOP])
            .env("TAG", "a")
            .run()
            .success();
        let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
        for rank in 0..2 {
            let file = format!("out/{}/a_{rank}_of_2_kernel_trace.csv", host.trim());
            assert_eq!(rows(bed, &file).len(), rank + 1);
        }
    });
}

#[test]
fn ranks_with_directories_and_names_of_their_own_are_one_run() {
    Bed::test(Rocm::Installed, |bed| {
        let start = |rank: u32| {
            let mut command = run(bed, &format!("-d out/%rank% -o name{rank} -f csv"));
            command.env("RANK", rank.to_string()).env("WORLD_SIZE", "2");
            command.env("HSAPROF_RANK_PATIENCE_MS", "80000").start()
        };
        let said = [0, 1]
            .map(start)
            .map(|job| job.finish().success().stderr)
            .concat();
        assert!(
            said.contains("6 dispatches") && said.contains("hsaprof stats out\n"),
            "{said}"
        );
        for file in [
            "out/0/name0_kernel_trace.csv",
            "out/1/name1_kernel_trace.csv",
        ] {
            assert_eq!(rows(bed, file).len(), 3);
        }
        assert_eq!(Stats::read(bed).dispatches, 6);
    });
}

#[test]
fn kernels_are_named_by_their_function_or_their_symbol_on_request() {
    Bed::test(Rocm::Installed, |bed| {
        let demo = bed.hip_program("demo", &[]);
        for (switch, name) in [("--truncate-kernels", "blur"), ("-M", "_Z4blurPKiPi")] {
            let mut command = bed.hsaprof(&[
                "run", "--sim", "--stats", switch, "-d", "out", "-o", name, "-f", "csv", "--",
            ]);
            command.arg(&demo).run().success().says(&[name]);
            let statistics = rows(bed, &format!("out/{name}_kernel_stats.csv"));
            assert!(
                statistics[0].starts_with(&format!("\"{name}\",3,")),
                "{statistics:?}"
            );
            let trace = rows(bed, &format!("out/{name}_kernel_trace.csv")).concat();
            assert_eq!(trace.matches(&format!(",\"{name}\",")).count(), 3);
        }
        // The first run's files are not read as part of the second.
        assert_eq!(Stats::read(bed).calls_of("blur"), 3);
    });
}
