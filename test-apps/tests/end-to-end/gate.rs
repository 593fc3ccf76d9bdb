//! `hsaprof diff` on runs of a real HIP program.

use serde_json::Value;

use crate::harness::*;

/// The verdict on a step follows the load of the host, so scripted runs test that.
#[test]
fn the_gate_sees_larger_launches_more_launches_and_a_wait_on_the_host() {
    Bed::test(Rocm::Installed, |bed| {
        let directory = format!("-L{}", lib_dir().display());
        let program = bed.hip_program("steps", &[&directory, "-lroctx64"]);
        for (name, arguments) in [
            ("base", ["8", "2", "0"]),
            ("larger", ["800", "2", "0"]),
            ("more", ["8", "20", "0"]),
            ("waits", ["8", "2", "20000"]),
        ] {
            let mut run = bed.profile(&["--kernel-trace", "--marker-trace"], &program);
            run.args(arguments).run().success();
            std::fs::rename(bed.path("out"), bed.path(name)).unwrap();
        }
        let diff = |new| {
            bed.hsaprof(&["diff", "--json", "--base", "base", "--new", new])
                .run()
        };
        let json = |text: &str| serde_json::from_str::<Value>(text).unwrap();

        let larger = json(&diff("larger").exits_with(1).stdout);
        assert_eq!(larger["kernels"][0]["fails"], true);
        let more = json(&diff("more").exits_with(1).stdout);
        assert_eq!(more["kernels"][0]["verdict"], "same");
        assert_eq!(more["total"]["fails"], true);
        let waits = json(&diff("waits").stdout);
        assert_eq!(waits["total"]["verdict"], "same");
        assert_eq!(
            [&waits["method"], &waits["step_method"]],
            ["exact", "assumed"]
        );
        assert!(waits["steps"]["new_ns"].as_f64().unwrap() > 19e6, "{waits}");
    });
}
