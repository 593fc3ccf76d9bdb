//! `metrics`, read by Prometheus and its own checker.

use std::fs;
use std::process::Command;

use rustix::process::Signal;

use super::*;

/// That of the first sample which starts so.
fn value(page: &str, start: &str) -> Option<f64> {
    let line = page.lines().find(|line| line.starts_with(start))?;
    line.rsplit(' ').next()?.parse().ok()
}

/// What follows `start` in a line that `job` prints on stderr, up to a blank.
fn announced(job: &mut Job, start: &str) -> String {
    let find = |job: &Job| {
        let text = job.stderr();
        let (_, rest) = text.split_once(start)?;
        Some(rest.split_once([' ', '\n'])?.0.to_owned())
    };
    job.wait_until(start, |job| find(job).is_some());
    find(job).unwrap()
}

#[test]
fn prometheus_scrapes_exact_totals_and_the_text_of_a_range() {
    Bed::test(Rocm::Installed, |bed| {
        if !has_program("prometheus", "--version") {
            return;
        }
        let mut server = start_server(bed, &["--keep", "64K"]);
        let mut exporter = bed.hsaprof(&["metrics", "out", "--listen", "0"]).start();
        let url = announced(&mut exporter, "serving http://");
        let target = url.strip_suffix("/metrics").unwrap();
        assert!(target.starts_with("127.0.0.1:"));
        let job = format!(
            "{{job_name: gpu, scrape_interval: 300ms, static_configs: [targets: ['{target}']]}}"
        );
        fs::write(
            bed.path("prometheus.yml"),
            format!("scrape_configs: [{job}]"),
        )
        .unwrap();
        let mut prometheus = Command::new("prometheus");
        bed.prepare(&mut prometheus);
        prometheus.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
        let mut prometheus = prometheus.arg("--web.listen-address=127.0.0.1:0").start();
        let url = format!(
            "http://{}",
            announced(&mut prometheus, r#"msg="Listening on" address="#)
        );

        let mut wait_for = |query: &str| {
            prometheus.wait_until(query, |_| {
                let mut promtool = Command::new("promtool");
                let answer = promtool.args(["query", "instant", &url, query]).run();
                answer.stdout.contains("=>")
            });
        };
        // Of the burst below, so small a recorder may keep too few ranges to tell the step by.
        ask(&mut server, "serve 20 10");
        wait_for(r#"hsaprof_step_duration_seconds_count{step="request"} == 20"#);
        for line in ["serve 1980 10", r#"range a"} 1\n"#, "block"] {
            ask(&mut server, line);
        }
        for query in [
            r#"hsaprof_kernel_calls_total{kernel="DummyKernel"} == 20000"#,
            r#"hsaprof_step_duration_seconds_count{step="request"} == 2000"#,
            r#"hsaprof_range_duration_seconds_count{range="a\"} #\\n\n"} == 1"#,
            "hsaprof_gpu_busy_seconds_total == scalar(hsaprof_kernel_seconds_total)",
            "hsaprof_oldest_kernel_age_seconds > 0.5",
        ] {
            wait_for(query);
        }
        // One look comes too late to guess the step as the exporter did.
        let mut once = bed.hsaprof(&["metrics", "out", "--step", "request"]);
        let page = once.run().success().stdout;
        assert_eq!(
            value(&page, "hsaprof_step_duration_seconds_count"),
            Some(2000.0)
        );
        let mut checker = Command::new("promtool").args(["check", "metrics"]).start();
        checker.type_line(&page);
        checker.finish().success();
        ask(&mut server, "unblock");
        server.finish().success();
    });
}

#[test]
fn counters_go_on_through_a_stopped_exporter_and_a_second_run() {
    Bed::test(Rocm::Installed, |bed| {
        let mut server = start_server(bed, &["--keep", "64K"]);
        let options = ["--textfile", "gpu.prom", "--max-kernels", "0"];
        let mut exporter = bed.hsaprof(&["metrics", "out"]).args(options).start();
        let read = |start| value(&fs::read_to_string(bed.path("gpu.prom")).ok()?, start);
        let calls = || read(r#"hsaprof_kernel_calls_total{kernel="(other)"}"#);
        ask(&mut server, "serve 10 10");
        exporter.wait_until("100 calls", |_| calls() == Some(100.0));

        // Its segment and many more are gone by the time that it reads on.
        exporter.signal_leader(Signal::STOP);
        ask(&mut server, "serve 300 100");
        server.finish().success();
        exporter.signal_leader(Signal::CONT);
        let mut graphs = bed.profile(&["--hip-trace"], bed.hip_program("launch_loop", &[]));
        graphs.args(["200", "5"]).run().success();
        exporter.wait_until("all calls", |_| calls() == Some(30_301.0));
        assert_eq!(
            read(r#"hsaprof_range_duration_seconds_count{range="request"}"#),
            Some(310.0)
        );
        let steps = r#"hsaprof_step_duration_seconds_count{step="(graph launch)"}"#;
        exporter.wait_until("the steps", |_| read(steps) > Some(35.0));
        assert!(read(steps) <= Some(40.0));
    });
}

#[test]
fn the_alert_rules_pass_their_tests() {
    if has_program("promtool", "--version") {
        let tests = repository().join("ci/templates/prometheus-alerts-test.yml");
        Command::new("promtool")
            .args(["test", "rules"])
            .arg(tests)
            .run()
            .success();
    }
}
