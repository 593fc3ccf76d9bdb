//! `hsaprof pivot`, against AMD's results and on what AMD's script gets wrong.

use std::fs;
use std::path::{Path, PathBuf};

use crate::hsaprof;
use crate::support::shared;

const KEY: &str = "Dispatch_Id,Agent_Id,Grid_Size,Kernel_Name,LDS_Block_Size,Queue_Id,SGPR_Count,\
                   Scratch_Size,VGPR_Count,Workgroup_Size";

/// The table, and what was said on stderr.
fn pivot(inputs: &[impl AsRef<Path>], flags: &[&str]) -> (String, String) {
    let directory = tempfile::tempdir().unwrap();
    let output = directory.path().join("new/out.csv");
    let mut command = hsaprof();
    command
        .args(["pivot", "-i"])
        .args(inputs.iter().map(AsRef::as_ref));
    let ran = command
        .arg("-o")
        .arg(&output)
        .args(flags)
        .assert()
        .success()
        .stdout("");
    let stderr = String::from_utf8_lossy(&ran.get_output().stderr).into();
    (fs::read_to_string(output).unwrap(), stderr)
}

/// Ours and AMD's, for the inputs that the case's README names.
fn both(case: &Path) -> (String, String) {
    let readme = fs::read_to_string(case.join("README.md")).unwrap();
    let between = |start: &str, end: &str| readme.split(start).nth(1)?.split(end).next();
    let base = between("stands for `", "`")
        .map_or(case.join("input"), |path| case.join("../../..").join(path));
    let inputs = between("`-i ", " -o").unwrap().split(' ');
    let inputs: Vec<_> = inputs
        .map(|path| base.join(path["input".len()..].trim_start_matches('/')))
        .collect();
    (
        pivot(&inputs, &[]).0,
        fs::read_to_string(case.join("expected/out.csv")).unwrap(),
    )
}

#[test]
fn each_case_gives_amds_bytes_apart_from_its_bugs() {
    let Some(cases) = shared("cases/pivot") else {
        return;
    };
    let cases: Vec<_> = fs::read_dir(cases)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(cases.len() >= 12);
    for case in cases {
        let (mut ours, mut expected) = both(&case);
        if case.ends_with("synthetic-edge-values") {
            let lost =
                "3,Agent 2,1024,,0,1,16,0,8,64,1.0,\n4,Agent 2,1024,null,0,1,16,0,8,64,1.0,\n5,";
            for (amds, right) in [
                (",64,0.0,", ",64,nan,"),
                (",64,5.0,", ",64,12.0,"),
                ("9007199254740992.0", "9007199254740993.0"),
                ("\n5,", &format!("\n{lost}")),
                ("472411465405.39886", "472411465405.3989"),
            ] {
                assert_eq!(expected.matches(amds).count(), 1, "{amds}");
                expected = expected.replace(amds, right);
            }
        } else if case.ends_with("synthetic-two-processes") {
            // AMD drops the second process's dispatches 1 to 12, each of which follows its twin.
            let alone = pivot(&[case.join("input/pmc_1/4200_counter_collection.csv")], &[]).0;
            for row in alone.lines().skip(1).take(12) {
                assert!(ours.contains(row), "{row}");
                ours = ours.replacen(&format!("\n{row}"), "", 1);
            }
        }
        assert!(ours == expected, "{}:\n{ours:.2000}", case.display());
    }
}

/// A tree of counter files, from their paths and `pid,queue,kernel,counter,value` rows.
fn tree(files: &[(&str, &[&str])]) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (name, rows) in files {
        let path = directory
            .path()
            .join(format!("{name}_counter_collection.csv"));
        let mut text = "Dispatch_Id,Agent_Id,Grid_Size,Workgroup_Size,LDS_Block_Size,Scratch_Size,\
                        VGPR_Count,SGPR_Count,Process_Id,Queue_Id,Kernel_Name,Counter_Name,Counter_Value\n"
            .to_owned();
        text.extend(
            rows.iter()
                .map(|row| format!("1,Agent 2,64,64,0,0,8,16,{row}\n")),
        );
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    directory
}

/// The output for dispatches of `f` on queue 1.
fn table(counters: &str, values: &[&str]) -> String {
    let rows = values
        .iter()
        .map(|values| format!("1,Agent 2,64,f,0,1,16,0,8,64,{values}\n"));
    format!("{KEY},{counters}\n{}", rows.collect::<String>())
}

#[test]
fn a_counter_repeated_in_a_later_pass_keeps_its_first_value() {
    let tree = tree(&[
        ("pass_10/7", &["7,1,f,A,3", "7,1,f,B,4"]),
        ("pass_2/8", &["8,1,f,A,1"]),
        ("pass_3/9", &["9,1,f,A,2"]),
    ]);
    let (ours, said) = pivot(&[&tree], &[]);
    assert_eq!(ours, table("A,B", &["1,4"]));
    assert!(said.ends_with("of which the first is shown: A\n"), "{said}");
}

#[test]
fn the_processes_of_a_pass_keep_their_rows_and_pair_up_in_order() {
    let tree = tree(&[
        ("pmc_1/999", &["999,1,f,A,1"]),
        ("pmc_1/1000", &["1000,1,f,A,2"]),
        ("pmc_2/1001", &["1001,1,f,B,10"]),
        ("pmc_2/1002", &["1002,1,f,B,20"]),
    ]);
    let expected = table("A,B,Process_Id", &["1,10,999", "2,20,1000"]);
    assert_eq!(
        pivot(&[&tree], &["--process-column"]),
        (expected, String::new())
    );
    assert!(pivot(&[&tree], &[]).1.contains("--process-column"));
}

#[test]
fn passes_join_whatever_their_queues_but_not_across_kernels() {
    let queues = tree(&[
        ("pmc_1/7", &["7,1,f,A,1"]),
        ("pmc_2/8", &["8,139892123975680,f,B,2"]),
    ]);
    assert_eq!(
        pivot(&[&queues], &[]),
        (table("A,B", &["1,2"]), String::new())
    );

    let kernels = tree(&[("pmc_1/7", &["7,1,f,A,1"]), ("pmc_2/8", &["8,1,g,B,2"])]);
    let (ours, said) = pivot(&[&kernels], &[]);
    assert_eq!(
        ours,
        table("A,B", &["1.0,"]) + "1,Agent 2,64,g,0,1,16,0,8,64,,2.0\n"
    );
    assert!(said.contains("2 of 2 rows lack a pass"), "{said}");
}

#[test]
fn flags_choose_the_agents_prefix_and_formulas_stay_text() {
    let tree = tree(&[("7", &["7,1,=f(),@A,18446744073709551615"])]);
    let expected = |agent| format!("{KEY},'@A\n1,{agent},64,'=f(),0,1,16,0,8,64,{}\n", u64::MAX);
    assert_eq!(
        pivot(&[&tree], &["--retain-agent-prefix", "-v", "-d"]).0,
        expected("Agent 2")
    );
    assert_eq!(pivot(&[&tree], &["--strip-agent-prefix"]).0, expected("2"));
}

#[test]
fn a_header_alone_gives_a_header_alone() {
    assert_eq!(pivot(&[&tree(&[("7", &[])])], &[]).0, format!("{KEY}\n"));
}

#[test]
fn an_earlier_output_among_the_inputs_is_replaced_and_an_input_never() {
    let tree = tree(&[("7", &["7,1,f,A,1"])]);
    let run = |output| {
        let arguments = ["pivot", "-i", ".", "-o", output];
        hsaprof().current_dir(&tree).args(arguments).assert()
    };
    run("out.csv").success();
    run("out.csv").success();
    assert_eq!(
        fs::read_to_string(tree.path().join("out.csv")).unwrap(),
        table("A", &["1"])
    );
    run("7_counter_collection.csv").code(2);
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../import/tests/fixtures")
        .join(name)
}

#[test]
fn any_input_with_counters_gives_the_same_table() {
    let (csv, json) = (fixture("rocprofv3-csv"), fixture("rocprofv3-json"));
    let expected = format!(
        "{KEY},L2CacheHit,SQ_WAVES\n\
         1,Agent 1,4096,\"scale<float, 2>(float*)\",512,1,16,0,8,128,0.25,64.0\n\
         2,Agent 1,256,sum,0,1,32,16,12,256,87.5,4.0\n"
    );
    let directory = tempfile::tempdir().unwrap();
    let mut convert = hsaprof();
    convert
        .args(["convert", "-f", "rocpd", "-i"])
        .arg(&csv)
        .arg("-d")
        .arg(directory.path());
    convert.assert().success();
    for inputs in [&[&*csv][..], &[&json], &[&csv, &json], &[directory.path()]] {
        assert_eq!(pivot(inputs, &[]).0, expected, "{inputs:?}");
    }
}

#[test]
fn bad_input_gives_status_2_and_no_file() {
    let tree = tree(&[("7", &["7,1,f,A,1", "7,1,f,B,lots"])]);
    fs::write(tree.path().join("empty.csv"), "").unwrap();
    for (input, cause) in [
        (tree.path().join("absent"), "absent"),
        (tree.path().join("empty.csv"), "empty.csv"),
        (
            tree.path().join("7_counter_collection.csv"),
            "line 3: Counter_Value \"lots\" is not a number",
        ),
        (
            fixture("rocprofv3-csv/70_kernel_trace.csv"),
            "holds no counters",
        ),
    ] {
        let mut command = hsaprof();
        command
            .current_dir(&tree)
            .args(["pivot", "-o", "out.csv", "-i"])
            .arg(input);
        let stderr = command.assert().code(2).get_output().stderr.clone();
        assert!(String::from_utf8_lossy(&stderr).contains(cause), "{cause}");
        assert!(!tree.path().join("out.csv").exists());
    }
}
