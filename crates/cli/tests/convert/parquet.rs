//! The Parquet dataset, read back with DuckDB.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::skip;

const FIXTURE: &str = include_str!("../../../import/tests/fixtures/rocprofv3-json/70_results.json");
const MANUAL: &str = include_str!("../../../../docs/recipes.md");

/// The rows of each query, or `None` without DuckDB.
pub fn duckdb<const N: usize>(dataset: &Path, queries: [&str; N]) -> Option<[Value; N]> {
    let script = "import duckdb, json, sys\n\
                  print(json.dumps([duckdb.sql(query).fetchall() for query in sys.argv[1:]]))";
    let python = std::env::var_os("HSAPROF_PYTHON").or_else(|| skip("HSAPROF_PYTHON"))?;
    let mut command = Command::new(python);
    let output = command
        .current_dir(dataset)
        .args(["-c", script])
        .args(queries)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice::<Vec<Value>>(&output.stdout)
        .unwrap()
        .try_into()
        .ok()
}

fn select(columns: &str, table: &str) -> String {
    format!("SELECT {columns} FROM 'out_{table}/*/*/*.parquet' ORDER BY ALL")
}

/// Converts the rocprofv3 JSON `text` into `dataset`.
fn convert(text: &str, dataset: &Path, flags: &[&str]) {
    let input = tempfile::NamedTempFile::new().unwrap();
    fs::write(&input, text).unwrap();
    let mut command = crate::hsaprof();
    command
        .args(["convert", "-f", "parquet", "-i"])
        .arg(input.path());
    command
        .arg("-d")
        .arg(dataset)
        .args(flags)
        .assert()
        .success();
}

#[test]
fn ranks_share_a_dataset_and_the_manuals_query_finds_the_slowest() {
    let dataset = tempfile::tempdir().unwrap();
    let rank = |rank: u32| {
        // All have the same pid. `scale` is slowest on rank 2, and `sum` on rank 5.
        let text = FIXTURE
            .replace("node7", &format!("node {}/a=b", rank / 2))
            .replace("2500", if rank == 2 { "2900" } else { "2500" })
            .replace("3900", &(3900 + 10 * rank).to_string());
        convert(&text, dataset.path(), &["--rank", &rank.to_string()]);
    };
    std::thread::scope(|scope| {
        for number in [0, 1, 2, 3, 4, 5, 5] {
            scope.spawn(move || rank(number));
        }
    });
    let query = MANUAL
        .split("```sql")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let Some([slowest, count]) = duckdb(dataset.path(), [query, &select("count(*)", "dispatches")])
    else {
        return;
    };
    let expected = json!([
        ["sum", "node 2/a=b", 5, 950, 1.03],
        ["scale<float, 2>(float*)", "node 1/a=b", 2, 900, 1.59],
    ]);
    assert_eq!((slowest, count), (expected, json!([[12]])));
}

#[test]
fn every_table_holds_its_records() {
    let dataset = tempfile::tempdir().unwrap();
    let name = format!("a\"b\n</script>é{}", "x".repeat(64 << 10));
    let text = FIXTURE
        .replace("\"sum.kd\"", &json!(name).to_string())
        .replace("Some GPU", "Simulated GPU")
        .replace("87.5", "NaN");
    convert(
        &text,
        dataset.path(),
        &["--kernel-rename", "--agent-index-value", "absolute"],
    );
    let tables = [
        (
            "dispatches",
            "dispatch_id, kernel, agent, start_ns, duration_ns, grid_y, vgprs, label",
        ),
        ("counters", "dispatch_id, counter, value"),
        ("regions", "name, message, arguments, tid, duration_ns"),
        ("copies", "bytes, source_agent, destination_agent, queue_id"),
        ("allocations", "operation, level, address"),
        ("agents", "agent, type, name"),
        ("processes", "host, pid, simulated, command"),
    ];
    let queries = tables.map(|(table, columns)| select(columns, table));
    let Some(rows) = duckdb(dataset.path(), queries.each_ref().map(|query| &**query)) else {
        return;
    };
    let expected = [
        json!([
            [1, "step", 4, 5_000_000_002_000_u64, 500, 4, 8, "step"],
            [2, name, 4, 5_000_000_003_000_u64, 900, 1, 12, null],
        ]),
        json!([
            [1, "L2CacheHit", 0.25],
            [1, "SQ_WAVES", 64.0],
            [2, "L2CacheHit", null],
            [2, "SQ_WAVES", 4.0]
        ]),
        json!([
            ["hipLaunchKernel", null, "sharedMemBytes=0", 71, 400],
            ["roctxRangePushA", "step \"1\", warm", null, 71, 3000],
        ]),
        json!([[4096, 4, 0, null]]),
        json!([
            ["ALLOC", "SCRATCH", null],
            ["FREE", "VIRTUAL", 0x7f00_0000_1000_u64]
        ]),
        json!([[0, "CPU", "Some CPU"], [4, "GPU", "gfx90a"]]),
        json!([["node7", 70, true, "./app -n"]]),
    ];
    assert_eq!(rows, expected);
}

#[test]
fn converting_again_replaces_even_the_tables_that_become_empty() {
    let dataset = tempfile::tempdir().unwrap();
    convert(FIXTURE, dataset.path(), &[]);
    convert(FIXTURE, dataset.path(), &["--end", "5000000002550"]);
    let queries = ["dispatches", "copies"].map(|table| select("count(*)", table));
    if let Some(counts) = duckdb(dataset.path(), [&queries[0], &queries[1]]) {
        assert_eq!(counts, [json!([[1]]), json!([[0]])]);
    }
}
