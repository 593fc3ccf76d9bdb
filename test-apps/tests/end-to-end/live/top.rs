//! `top`, as JSON and in tmux.

use std::process::Command;

use super::*;

#[test]
fn its_json_is_that_of_stats_for_the_last_moments() {
    Bed::test(Rocm::Installed, |bed| {
        let mut server = start_server(bed, &["--keep", "1M"]);
        let top = |last| json(bed, &["top", "out", "--once", "--json", "--last", last]);
        ask(&mut server, "serve 1500 10");
        ask(&mut server, "block");
        server.wait_until("all are shown", |_| top("1h")["steps"]["count"] == 1500);
        let view = top("1h");
        assert_eq!(
            (&view["seen"], &view["running"]),
            (&15_001.into(), &1.into())
        );
        assert_eq!(view["in_flight"][0]["name"], "DummyKernel");
        server.wait_until("they are past", |_| top("100ms")["dispatches"] == 0);
        ask(&mut server, "unblock");
        server.finish().success();
    });
}

#[test]
fn it_follows_the_run_and_the_size_of_a_terminal_and_leaves_that_as_it_was() {
    Bed::test(Rocm::Installed, |bed| {
        if !has_program("tmux", "-V") {
            return;
        }
        let mut server = start_server(bed, &["--keep", "64K"]);
        let tmux = |arguments: &[&str]| {
            let mut command = Command::new("tmux");
            bed.prepare(&mut command);
            command
                .args(["-u", "-f", "/dev/null", "-S"])
                .arg(bed.path("tmux"));
            command.args(arguments).run().success().stdout
        };
        let program = bed.hsaprof(&[]).get_program().to_str().unwrap().to_owned();
        // tmux ends with this script, and that by itself even if the test fails.
        let script = r#"stty -g > before; "$0" top out --last 1h --interval 100ms
            echo "status $?"; stty -g | cmp before && echo same settings; sleep 3"#;
        tmux(&[
            "new-session",
            "-d",
            "-x",
            "120",
            "-y",
            "30",
            "sh",
            "-c",
            script,
            &program,
        ]);
        let wait_for = |server: &mut Job, texts: &[&str]| {
            let mut screen = String::new();
            server.wait_until(&format!("{texts:?} are shown"), |_| {
                screen = tmux(&["capture-pane", "-p"]);
                texts.iter().all(|text| screen.contains(text))
            });
            screen
        };
        ask(&mut server, "serve 30 10");
        wait_for(
            &mut server,
            &["300 dispatches", "30 steps", "GPU 0", "DummyKernel"],
        );
        ask(&mut server, "block");
        wait_for(&mut server, &["In flight for", "not from hardware"]);

        tmux(&["resize-window", "-x", "50", "-y", "6"]);
        let small = wait_for(
            &mut server,
            &["Last ", "they come from a model…", "In flight for"],
        );
        assert!(small.starts_with("Last "), "{small}");
        tmux(&["resize-window", "-x", "100", "-y", "30"]);
        wait_for(&mut server, &["not from hardware", "Median"]);

        tmux(&["send-keys", "q"]);
        let after = wait_for(&mut server, &["status 0", "same settings"]);
        assert!(!after.contains("dispatches"), "{after}");
        ask(&mut server, "unblock");
        server.finish().success();
    });
}
