//! `hsaprof counters`, which needs no GPU when it is given an architecture.

use std::fs;
use std::path::Path;

use crate::hsaprof;

/// The status, stdout and stderr.
fn counters(words: &str) -> (i32, String, String) {
    let mut command = hsaprof();
    command
        .env_clear()
        .env("HSAPROF_DEFS", "built-in")
        .arg("counters");
    let output = command.args(words.split(' ')).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (
        output.status.code().unwrap(),
        text(output.stdout),
        text(output.stderr),
    )
}

fn names(words: &str) -> Vec<String> {
    let first_word = |line: &str| line.split(' ').next().unwrap().to_owned();
    counters(words).1.lines().skip(1).map(first_word).collect()
}

#[test]
fn a_pattern_is_found_in_names_and_descriptions() {
    assert!(names("--arch gfx90a").len() > 100);
    assert_eq!(
        names("--arch gfx1100 gl2c*hit"),
        ["GL2C_HIT_sum", "GL2C_HIT"]
    );
    assert!(names("--arch gfx90a conflicts").contains(&"SQ_LDS_BANK_CONFLICT".into()));
    let (status, _, said) = counters("--arch gfx90a L2CashHit");
    assert!(
        status == 2 && said.contains("the nearest name is L2CacheHit"),
        "{said}"
    );
    let (status, _, said) = counters("--arch gfx999");
    assert!(
        status == 2 && said.contains("no counters for gfx999, only for gfx906"),
        "{said}"
    );
}

#[test]
fn a_name_is_explained_down_to_its_events() {
    let text = counters("--arch gfx90a FetchSize").1;
    for part in [
        "Unit      KiB",
        "Needs     2 of 4 slots in TCC",
        "\n  FetchSize = FETCH_SIZE\n    FETCH_SIZE = (",
        "\n        TCC_EA_RDREQ[0-31]: event 38 of block TCC.",
    ] {
        assert!(text.contains(part), "{part}\n{text}");
    }
}

#[test]
fn a_plan_is_shown_with_its_filters() {
    let words = "--arch gfx942 --plan --pmc FETCH_SIZE,WRITE_SIZE L2CacheHit FETCH_SIZE --kernel-iteration-range 2-";
    let expected = "3 counters in 2 passes on gfx942\n  pass 1: FETCH_SIZE (for iterations 2-)\n  \
                    pass 2: WRITE_SIZE L2CacheHit (for iterations 2-)\n";
    assert_eq!(counters(words), (0, expected.into(), String::new()));
}

const CONFIG: &str = "rocprofiler-sdk:
  counters-schema-version: 1
  counters:
    - name: OWN_EVENT
      description: >-
        Only this file has it.
      properties: []
      definitions:
        - architectures: [gfx942, gfx1250]
          block: SQ
          event: 136
    - name: TCC_ATOMIC[17]
      definitions:
        - architectures: [gfx942]
          expression: select(TCC_ATOMIC,[DIMENSION_XCC=[1], DIMENSION_INSTANCE=[1]])
  fw-restriction-schema-version: 2
  firmware_restrictions:
    - affected_architectures: [gfx942]
      firmware_type: CP
      min_version: 186
";

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[test]
fn config_yaml_is_found_under_each_kind_of_rocm_root() {
    let directory = tempfile::tempdir().unwrap();
    let path = |name: &str| directory.path().join(name);
    let config = |root: &str| path(root).join("share/rocprofiler-sdk/config.yaml");
    write(&config("plain"), CONFIG);
    write(&config("several/core-7.14"), &CONFIG.replace("OWN", "OLD"));
    write(&config("several/core-10.0"), CONFIG);
    write(
        &config("venv/lib/python3.13/site-packages/_rocm_sdk_core"),
        CONFIG,
    );
    write(&path("venv/bin/python3"), "");
    let plan = |variable, value, arch| {
        let mut command = hsaprof();
        command.env_clear().env(variable, path(value));
        command
            .args(["counters", "--plan", "--arch", arch, "--pmc", "OWN_EVENT"])
            .assert()
    };
    for (variable, value) in [
        ("ROCM_PATH", "plain"),
        ("ROCM_PATH", "several"),
        ("PATH", "venv/bin"),
    ] {
        plan(variable, value, "gfx942")
            .stdout("1 counter in one pass on gfx942\n  pass 1: OWN_EVENT\n");
    }
    let refusal = plan("ROCM_PATH", "plain", "gfx1250").code(2);
    let said = String::from_utf8_lossy(&refusal.get_output().stderr);
    assert!(said.contains("no block SQ is known on gfx1250"), "{said}");
}

#[test]
fn a_definition_can_have_the_name_of_one_channel() {
    let directory = tempfile::tempdir().unwrap();
    let (definitions, request) = (
        directory.path().join("d.yaml"),
        directory.path().join("r.yaml"),
    );
    write(&definitions, CONFIG);
    // The block itself has only 16 instances.
    write(
        &request,
        "jobs:\n- pmc:\n  - TCC_ATOMIC[17]\n  - SQ_WAVES\n",
    );
    let (request, definitions) = (request.display(), definitions.display());
    let expected = "2 counters in one pass on gfx942\n  pass 1: TCC_ATOMIC[17] SQ_WAVES\n";
    assert_eq!(
        counters(&format!(
            "--plan --arch gfx942 -i {request} -E {definitions}"
        )),
        (0, expected.into(), String::new())
    );
}
