//! `hsaprof counters`, which needs no GPU when it is given an architecture.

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
