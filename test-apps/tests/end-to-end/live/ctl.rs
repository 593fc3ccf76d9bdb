//! Pausing from outside, and snapshots.

use std::fs;

use super::*;

fn ctl(bed: &Bed, arguments: &[&str]) -> Output {
    bed.hsaprof(&["ctl", "out"]).args(arguments).run()
}

#[apply(on_both_runtimes)]
fn a_paused_run_records_only_between_resume_and_pause(bed: &Bed) {
    let mut server = start_server(bed, &["--paused"]);
    let status = || json(bed, &["ctl", "out", "status", "--json"])["processes"][0].clone();
    ask(&mut server, "serve 10 100");
    assert_eq!(
        (&status()["state"], &status()["filtered"]),
        (&"paused".into(), &1000.into())
    );
    assert_eq!(
        ctl(bed, &["resume"]).success().stdout,
        "resumed 1 process\n"
    );
    ask(&mut server, "serve 7 10");
    assert!(ctl(bed, &["status"]).success().stdout.contains("recording"));
    ctl(bed, &["pause"]).success();
    ask(&mut server, "serve 3 100");
    server.finish().success();
    let stats = Stats::read(bed);
    stats.assert_nothing_lost();
    assert_eq!(
        (stats.dispatches, &stats.json["filtered"]),
        (70, &1300.into())
    );
    assert_eq!(stats.json["ranges"].as_array().unwrap().len(), 7);
}

#[test]
fn a_request_reaches_later_processes_of_its_run_and_no_other_run() {
    Bed::test(Rocm::Installed, |bed| {
        let script = r#""$0" 9 10; echo; read line; "$0" 99 10"#;
        let start = || {
            let mut job = bed
                .profile(&[], "sh")
                .args(["-c", script, SUBMIT_LOOP])
                .start();
            job.wait_until("its first process has ended", |job| {
                job.stdout().ends_with("\n\n")
            });
            job
        };
        let job = start();
        assert_eq!(
            ctl(bed, &["pause"]).success().stdout,
            "paused 0 processes\n"
        );
        job.finish().success();
        let stats = Stats::read(bed);
        assert_eq!(
            (stats.dispatches, &stats.json["filtered"]),
            (10, &100.into())
        );
        start().finish().success();
        assert_eq!(Stats::read(bed).dispatches, 110);
    });
}

#[test]
fn a_snapshot_is_an_ordinary_capture_that_does_not_count_in_its_run() {
    Bed::test(Rocm::Installed, |bed| {
        let mut server = start_server(bed, &["--keep", "1h"]);
        ask(&mut server, "serve 20 10");
        ask(&mut server, "block");
        ctl(bed, &["snapshot", "-o", "out/saved"]).success();
        ctl(bed, &["snapshot", "-o", "out/saved"])
            .exits_with(2)
            .says(&["exists already"]);
        let saved = json(bed, &["stats", "--json", "out/saved"]);
        let unfinished = saved["unfinished"].as_array().unwrap();
        assert_eq!(
            (&saved["seen"], &saved["missing"]),
            (&201.into(), &0.into())
        );
        assert_eq!(unfinished.last().unwrap()["dispatch_id"], 200);

        ctl(bed, &["snapshot", "-o", "moment", "--last", "1us"]).success();
        assert_eq!(json(bed, &["stats", "--json", "moment"])["dispatches"], 0);
        ask(&mut server, "unblock");
        server.finish().success();
        assert_eq!(Stats::read(bed).dispatches, 201);
    });
}

#[test]
fn what_snapshots_share_with_each_other_or_with_their_run_counts_once() {
    Bed::test(Rocm::Installed, |bed| {
        let mut server = start_server(bed, &[]);
        ask(&mut server, "serve 20 10");
        ctl(bed, &["snapshot", "-o", "early"]).success();
        ask(&mut server, "serve 5 10");
        ctl(bed, &["snapshot", "-o", "late"]).success();
        ask(&mut server, "serve 1 10");
        server.finish().success();
        let dispatches = |inputs: &[&str]| {
            json(bed, &[&["stats", "--json"], inputs].concat())["dispatches"].clone()
        };
        assert_eq!(dispatches(&["early", "late"]), dispatches(&["late"]));
        assert_eq!(dispatches(&["early", "out", "late"]), 260);
    });
}

#[test]
fn a_slow_range_leaves_one_snapshot_that_names_it_and_its_cause() {
    Bed::test(Rocm::Installed, |bed| {
        let limits = ["--snapshot-interval", "1h", "--snapshot-size", "64K"];
        let conditions = ["--snapshot-on", "request>1s", "--snapshot-on", "typo>1s"];
        let mut server = start_server(bed, &[limits, conditions].concat());
        // With no wait between them, even the narrowest margins hold other requests.
        server.type_line("serve 1500 10\nserve 1 10 1050\nserve 20 10");
        server.wait_until("the answers", |job| job.stdout().lines().count() == 4);
        server.wait_until("a snapshot", |job| {
            job.stderr().contains("was saved because")
        });
        ask(&mut server, "serve 1 10 1050");
        let said = ["1 slow range came too soon", "no range was called \"typo\""];
        server.finish().success().says(&said);

        let [snapshot] = &bed.files("out/snapshots")[..] else {
            panic!("{:?}", bed.files("out/snapshots"));
        };
        let sizes = fs::read_dir(snapshot)
            .unwrap()
            .map(|file| file.unwrap().metadata().unwrap().len());
        assert!(sizes.sum::<u64>() <= 64 << 10);
        let saved = json(bed, &["stats", "--json", "out/snapshots"]);
        assert!(
            saved["warnings"]
                .to_string()
                .contains(r#"range \"request 1500\""#)
        );
        let slow = saved["steps"]["slow"].as_array().unwrap().iter();
        let slowest = slow
            .max_by_key(|step| step["duration_ns"].as_u64())
            .unwrap();
        assert!(slowest["duration_ns"].as_u64() > Some(1_000_000_000));
        assert!(
            slowest["cause"].as_str().unwrap().contains("idle"),
            "{slowest}"
        );
    });
}

#[test]
fn a_wrong_directory_a_finished_run_and_the_run_of_another_user_are_refused() {
    Bed::test(Rocm::Installed, |bed| {
        let all_say = |text| {
            let commands = [
                "ctl out pause",
                "ctl out status",
                "top out",
                "metrics out --listen 0",
            ];
            let jobs =
                commands.map(|words| bed.hsaprof(&words.split(' ').collect::<Vec<_>>()).start());
            for job in jobs {
                job.finish().exits_with(2).says(&[text]);
            }
        };
        all_say("out is not the output directory of a run: No such file");
        fs::create_dir(bed.path("out")).unwrap();
        all_say("it holds no capture");
        start_server(bed, &[]).finish().success();
        all_say("has finished; `hsaprof stats out`");

        fs::remove_dir_all(bed.path("out")).unwrap();
        let server = start_server(bed, &[]);
        match std::os::unix::fs::chown(&bed.files("out")[0], Some(54_321), None) {
            Ok(()) => all_say("belongs to user 54321"),
            Err(_) => skip("only root can give a capture to another user"),
        }
        server.finish().success();
    });
}

#[test]
fn a_snapshot_keeps_the_names_of_its_native_frames() {
    Bed::test(Rocm::Installed, |bed| {
        let mut server = start_server(bed, &["--stacks"]);
        ask(&mut server, "serve 1 10");
        bed.hsaprof(&["ctl", "out", "snapshot", "-o", "saved"])
            .run()
            .success();
        let mut files = bed.files("saved").into_iter();
        let capture = files.find(|path| path.extension().is_some_and(|end| end == "hsaprof"));
        let capture = hsaprof_capture::read(&capture.unwrap(), |_, _| {}).unwrap();
        let symbols = capture.catalog.stacks.symbols.values();
        assert!(
            symbols
                .flat_map(|symbol| &symbol.locations)
                .any(|place| place.function == "main")
        );
    });
}
