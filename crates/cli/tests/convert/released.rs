//! Captures that a release wrote open whole in every later one. The files are never regenerated.

use serde_json::{Value, json};

use crate::hsaprof;

/// `test-apps/hip/timeline.hip` on the simulated GPU, under `--sys-trace --pmc SQ_WAVES VALUInsts`.
const TRACED: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../capture/tests/version-1-traced.hsaprof"
);

#[test]
fn a_capture_of_format_version_1_keeps_its_counters_calls_copies_and_markers() {
    let run = hsaprof().args(["stats", "--json", TRACED]).assert();
    let stats: Value = serde_json::from_slice(&run.success().get_output().stdout).unwrap();
    let rows = |list: &str| stats[list].as_array().unwrap();
    let row = |list, name: &str| rows(list).iter().find(|row| row["name"] == name).unwrap();
    assert_eq!(stats["complete"], true);
    assert_eq!(stats["dispatches"], 9);
    let lists = ["hip_calls", "hsa_calls", "ranges", "copies"];
    assert_eq!(lists.map(|list| rows(list).len()), [16, 33, 4, 2]);
    assert_eq!(row("hip_calls", "hipLaunchKernel")["calls"], 7);
    assert_eq!(row("ranges", "step")["calls"], 3);
    assert_eq!(rows("memory")[1]["unfreed_bytes"], 4 << 20);
    assert_eq!(
        row("kernels", "node(int*)")["counters"][0],
        json!({"name": "SQ_WAVES", "dispatches": 4, "mean": 1.0, "min": 1.0, "max": 1.0})
    );
}
