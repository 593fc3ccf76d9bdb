//! `hsaprof run`: what reaches the program, and what the user is told when something is missing.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::process::Signal;

use crate::harness::*;

#[apply(on_both_runtimes)]
fn the_summary_goes_to_stderr_and_the_capture_to_hsaprof_out(bed: &Bed) {
    let output = bed
        .hsaprof(&["run", "--sim", "--", SUBMIT_LOOP, "4", "2"])
        .run()
        .success();
    assert_eq!(
        output.says(&["DummyKernel", "hsaprof-out"]).stdout,
        "start\n"
    );
    assert_eq!(bed.files("hsaprof-out").len(), 1);
}

#[apply(on_both_runtimes)]
fn arguments_reach_the_program_unchanged(bed: &Bed) {
    let arguments: [&[u8]; 6] = [b"a b", b"'\"", b"$HOME", b"", b"--sim", b"\xff"];
    let mut command = bed.profile(&[], "sh");
    command.args(["-c", r#"printf '%s\n' "$@" >arguments"#, "sh"]);
    command
        .args(arguments.map(OsStr::from_bytes))
        .run()
        .success();
    assert_eq!(
        fs::read(bed.path("arguments")).unwrap(),
        b"a b\n'\"\n$HOME\n\n--sim\n\xff\n"
    );
}

#[apply(on_both_runtimes)]
fn no_gpu_is_explained(bed: &Bed) {
    if fs::exists("/dev/kfd").unwrap() {
        return skip("this machine has a GPU");
    }
    let output = bed
        .hsaprof(&["run", "--", SUBMIT_LOOP, "1", "1"])
        .run()
        .fails();
    output.says(&["this machine has no AMD GPU", "amdgpu", "--sim"]);
}

#[apply(on_both_runtimes)]
fn a_runtime_that_cannot_be_loaded_is_explained(bed: &Bed) {
    // The search for a library ends at the first file of that name, even an empty one.
    fs::create_dir(bed.path("lib")).unwrap();
    fs::write(bed.path("lib/libhsa-runtime64.so.1"), "").unwrap();
    let mut command = bed.profile(&[], bed.hip_program("demo", &[]));
    command
        .env("LD_LIBRARY_PATH", bed.path("lib"))
        .env("ROCM_PATH", bed.path("."));
    command
        .run()
        .fails()
        .says(&["runtime cannot be loaded", "Install ROCm"]);
}

#[apply(on_both_runtimes)]
fn a_missing_program_is_explained(bed: &Bed) {
    bed.profile(&[], "no-such-program")
        .run()
        .exits_with(2)
        .says(&["no-such-program", "PATH"]);
}

#[apply(on_both_runtimes)]
fn a_directory_that_cannot_be_made_is_refused_before_the_launch(bed: &Bed) {
    fs::write(bed.path("plain-file"), "").unwrap();
    let mut command = bed.hsaprof(&["run", "--sim", "-d", "plain-file/out", "--", "touch", "ran"]);
    command.run().exits_with(2).says(&["plain-file/out", "-d"]);
    assert!(!bed.path("ran").exists());
}

#[apply(on_both_runtimes)]
fn an_unwritable_directory_is_refused_before_the_launch(bed: &Bed) {
    fs::create_dir(bed.path("locked")).unwrap();
    fs::set_permissions(bed.path("locked"), Permissions::from_mode(0o555)).unwrap();
    let mut command = bed.hsaprof(&["run", "--sim", "-d", "locked", "--", "touch", "ran"]);
    if rustix::process::geteuid().is_root() {
        // This capability lets root write anywhere.
        let without = ["--bounding-set=-dac_override", "--inh-caps=-dac_override"];
        command = bed.through("setpriv", &without, &command);
    }
    command
        .run()
        .exits_with(2)
        .says(&["locked", "Permission denied", "-d"]);
    assert!(!bed.path("ran").exists());
}

#[apply(on_both_runtimes)]
fn a_program_that_never_starts_the_runtime_is_explained(bed: &Bed) {
    bed.profile(&[], "true").run().success().says(&[
        "no kernel was recorded",
        "no process started the HSA runtime",
    ]);
}

#[apply(on_both_runtimes)]
fn a_program_that_starts_the_runtime_but_runs_no_kernel_is_explained(bed: &Bed) {
    bed.profile_hazard(&["idle"])
        .run()
        .success()
        .says(&["no kernel was recorded", "dispatched no kernel"]);
}

#[test]
fn a_signal_reaches_the_program_once_whether_it_was_sent_to_the_group_or_the_launcher() {
    Bed::test(Rocm::Installed, |bed| {
        let program = bed.c_program("count_signals", &[]);
        let mut job = bed.profile(&[], program).start();
        let mut expected = String::from("waiting\n");
        job.wait_until("it waited", |job| job.stdout() == expected);
        // The launcher handles signals in order, so a second USR1 would come before the next USR2.
        for is_for_group in [false, true].repeat(5).into_iter().chain([false]) {
            if is_for_group {
                job.signal_group(Signal::USR1);
                expected += "USR1\nwaiting\n";
            } else {
                job.signal_leader(Signal::USR2);
                expected += "USR2\nwaiting\n";
            }
            job.wait_until("the signal", |job| job.stdout().len() >= expected.len());
            assert_eq!(job.stdout(), expected);
        }
        job.signal_leader(Signal::TERM);
        job.finish().dies_of(libc::SIGTERM);
    });
}

#[test]
fn uncommon_signals_reach_the_program_too() {
    Bed::test(Rocm::Installed, |bed| {
        for name in ["RTMIN", "RTMAX", "PWR", "PROF", "WINCH", "PIPE"] {
            // From a process other than the program, whose own signals are not sent back.
            let script =
                r#"trap 'exit 9' "$0"; (kill -s "$0" $PPID); while sleep 0.01; do :; done"#;
            let mut command = bed.profile(&[], "bash");
            command.args(["-c", script, name]).run().exits_with(9);
        }
    });
}

#[test]
fn real_time_signals_keep_their_number_and_their_value() {
    Bed::test(Rocm::Installed, |bed| {
        let program = bed.c_program("queued_signals", &[]);
        assert_eq!(bed.profile(&[], program).run().success().stdout, "5 42\n");
    });
}

#[test]
fn a_file_size_limit_is_explained_if_it_stops_the_launcher_and_reaches_the_program() {
    Bed::test(Rocm::Installed, |bed| {
        let limited = ["-c", r#"ulimit -f 100; exec "$@""#, "sh"];
        let mut command = bed.through("sh", &limited, &bed.profile(&[], "true"));
        let output = command.env("XDG_CACHE_HOME", bed.path("cache"));
        let output = output.env("TMPDIR", bed.path(".")).run();
        output.exits_with(2).says(&["File too large"]);

        let mut command = bed.profile(&[], "sh");
        command.args([
            "-c",
            "ulimit -c 0; ulimit -f 1; exec head -c 4096 /dev/zero >big",
        ]);
        command.run().dies_of(libc::SIGXFSZ);
    });
}

#[test]
fn a_newer_run_that_never_reaches_the_gpu_does_not_pass_for_the_earlier_one() {
    Bed::test(Rocm::Installed, |bed| {
        let good_run = || {
            bed.profile(&[], SUBMIT_LOOP)
                .args(["1", "1"])
                .run()
                .success()
        };
        let stats = || bed.hsaprof(&["stats", "out"]).run();
        good_run();
        let earlier = Profile::files(bed, ".hsaprof").remove(0);
        // The second kills its launcher, as a job's time limit would.
        for script in ["exit 1", "kill -KILL $PPID"] {
            bed.profile(&[], "sh").args(["-c", script]).run().fails();
            stats()
                .exits_with(2)
                .says(&["the newest run recorded nothing"]);
            let mut diff = bed.hsaprof(&["diff", "--new", "out", "--base"]);
            diff.arg(&earlier)
                .run()
                .exits_with(2)
                .says(&["recorded nothing"]);
            bed.hsaprof(&["stats", "--all-runs", "out"]).run().success();
            good_run();
            stats().success();
        }
        assert!(!bed.path("out/.hsaprof-empty-run").exists());
    });
}

#[test]
fn lines_from_the_simulator_are_read_back_as_simulated() {
    Bed::test(Rocm::Installed, |bed| {
        bed.profile(&[], SUBMIT_LOOP)
            .args(["1", "1"])
            .run()
            .success();
        let mut stats = bed.hsaprof(&["stats", "--json"]);
        let stats = stats
            .args(Profile::files(bed, "_results.txt"))
            .run()
            .success();
        assert!(
            stats.stdout.contains(r#""simulated": true"#),
            "{}",
            stats.stdout
        );
    });
}

#[test]
fn a_cache_that_the_group_can_change_is_not_used() {
    Bed::test(Rocm::Installed, |bed| {
        let set_mode =
            |path: &Path, mode| fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
        set_mode(&bed.path("."), 0o700);
        let lib_dir = || {
            let mut command = bed.hsaprof(&["lib-dir"]);
            command
                .env("XDG_CACHE_HOME", bed.path("cache"))
                .env("TMPDIR", bed.path("tmp"));
            PathBuf::from(command.run().success().stdout.trim_end())
        };
        let usual = lib_dir();
        assert!(usual.starts_with(bed.path("cache")));
        for directory in [
            usual.join("internal"),
            bed.path("cache/hsaprof"),
            bed.path("cache"),
        ] {
            set_mode(&directory, 0o770);
            assert!(lib_dir().starts_with(bed.path("tmp")), "{directory:?}");
            set_mode(&directory, 0o700);
        }
        // A file that others could have changed is unpacked again.
        let library = usual.join("libhsaprof.so");
        let real = fs::read(&library).unwrap();
        fs::write(&library, vec![0; real.len()]).unwrap();
        set_mode(&library, 0o775);
        assert_eq!(lib_dir(), usual);
        assert!(fs::read(&library).unwrap() == real);
    });
}

#[test]
fn a_killed_run_keeps_its_kernels_where_others_hold_the_journals_usual_place() {
    if !allows_namespaces("-rm") {
        return;
    }
    Bed::test(Rocm::Installed, |bed| {
        let script = r#"mount -t tmpfs none /dev/shm && mkdir -m 777 /dev/shm/hsaprof-0 &&
                        { "$@"; cd /dev/shm; find hsaprof-*; }"#;
        let command = bed.profile_hazard(&["die", "sigkill"]);
        let mut command = bed.through("unshare", &["-rm", "sh", "-c", script, "sh"], &command);
        let output = command
            .env_remove("HSAPROF_JOURNAL_DIR")
            .run()
            .says(&["WaitForHost"]);
        // The launcher found the journal, and removed it.
        assert!(
            output.stdout.ends_with("hsaprof-0\nhsaprof-0.1\n"),
            "{}",
            output.stdout
        );
    });
}
