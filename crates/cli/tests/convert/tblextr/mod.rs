//! `hsaprof tblextr`. Its databases are read back with the `sqlite3` program.

mod cases;
mod faults;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// With none of the variables that it obeys.
fn tblextr() -> assert_cmd::Command {
    let mut command = crate::hsaprof();
    for name in ["ROCP_MERGE_PIDS", "ROCP_RENAME_KERNEL", "ROCP_CTRL_RATE"] {
        command.env_remove(name);
    }
    command.arg("tblextr");
    command
}

fn query(database: &Path, sql: &str) -> Vec<Value> {
    let mut sqlite = Command::new("sqlite3");
    let output = sqlite.args(["-readonly", "-json"]).arg(database).arg(sql);
    let output = output.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    match output.stdout.is_empty() {
        true => Vec::new(),
        false => serde_json::from_slice(&output.stdout).unwrap(),
    }
}

struct Timeline {
    labels: Vec<Value>,
    slices: Vec<Value>,
    /// The two ends of each.
    flows: Vec<[Value; 2]>,
}

impl Timeline {
    fn read(path: &Path) -> Self {
        let json: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        let events = json["traceEvents"].as_array().unwrap().iter();
        let of = |phase: &str| {
            events
                .clone()
                .filter(|event| event["ph"] == phase)
                .cloned()
                .collect::<Vec<_>>()
        };
        assert_eq!(of("s").len(), of("t").len());
        Self {
            labels: of("M"),
            slices: of("X"),
            flows: of("s").into_iter().zip(of("t")).map(Into::into).collect(),
        }
    }
}
