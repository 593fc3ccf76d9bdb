//! Raw counters from real GPUs go in, and must give what AMD's tools derived or what the kernel
//! is known to do.

use std::collections::HashMap;
use std::path::Path;

use hsaprof_metrics::Dictionary;

use crate::support::*;

type Row = HashMap<String, f64>;

fn rows(file: &Path) -> Vec<Row> {
    let mut reader = csv::Reader::from_path(file).unwrap();
    let header = reader.headers().unwrap().clone();
    let row = |record: csv::StringRecord| {
        let cells = header.iter().zip(&record);
        cells
            .filter_map(|(name, cell)| Some((name.into(), cell.parse().ok()?)))
            .collect()
    };
    reader
        .records()
        .map(|record| row(record.unwrap()))
        .collect()
}

/// From the column of each counter's total, which goes to its first instance.
fn from_totals(dictionary: &Dictionary, name: &str, row: &Row) -> f64 {
    evaluate(&compile(dictionary, &[name]).unwrap(), |event| {
        let name = event.name.split('[').next().unwrap();
        let total = row.get(&format!("{name}_sum")).or(row.get(name));
        vec![vec![if event.instance == 0 {
            *total.expect(name) as u64
        } else {
            0
        }]]
    })[0]
}

#[test]
fn a_copy_of_8_mib_has_that_traffic_on_five_gpus() {
    let (Some(runs), Some(sdk)) = (shared("raw-and-derived/amd-compute-vcopy"), shared(SDK)) else {
        return;
    };
    for (run, architecture, instructions) in [
        ("MI100", "gfx908", 10.0),
        ("MI200", "gfx90a", 10.0),
        ("MI300A_A1", "gfx942", 6.0),
        ("MI300X_A1", "gfx942", 6.0),
        ("MI350", "gfx950", 6.0),
    ] {
        let ours = built_in(architecture);
        let theirs = load(&sdk).unwrap().for_gpu(&gpu(architecture)).unwrap();
        let row = &rows(&runs.join(run).join("pmc_perf.csv"))[0];
        assert_eq!(from_totals(&ours, "Wavefronts", row), 1_048_576.0 / 64.0);
        assert_eq!(from_totals(&ours, "VALUInsts", row), instructions);
        let their_fetch = if run == "MI350" { 4096.0 } else { 8192.0 };
        for (dictionary, fetch) in [(&ours, 8192.0), (&theirs, their_fetch)] {
            assert_eq!(from_totals(dictionary, "VALUUtilization", row), 100.0);
            assert_eq!(from_totals(dictionary, "WRITE_SIZE", row), 8192.0, "{run}");
            // AMD's formula gives half there, and the run lacks the counters of ours.
            if run == "MI350" && std::ptr::eq(dictionary, &ours) {
                continue;
            }
            let fetched = from_totals(dictionary, "FETCH_SIZE", row);
            assert!((fetch..fetch * 1.01).contains(&fetched), "{run}: {fetched}");
        }
    }
}

#[test]
fn instances_add_up_to_the_sums_that_amds_tools_wrote() {
    let (Some(runs), Some(v1)) = (shared("raw-and-derived/amd-compute-vcopy"), shared(V1)) else {
        return;
    };
    for (run, architecture, xccs) in [
        ("MI200", "gfx90a", 1),
        ("MI300A_A1", "gfx942", 6),
        ("MI300X_A1", "gfx942", 8),
    ] {
        let theirs = load(&v1).unwrap().for_gpu(&gpu(architecture)).unwrap();
        for row in rows(&runs.join(run).join("pmc_perf.csv")) {
            for dictionary in [&theirs, &built_in(architecture)] {
                let sum = evaluate(&compile(dictionary, &["TCC_WRITE_sum"]).unwrap(), |event| {
                    let cell = |xcc: u32| row[&format!("TCC_WRITE[{}]", xcc * 16 + event.instance)];
                    (0..xccs).map(|xcc| vec![cell(xcc) as u64]).collect()
                });
                assert_eq!(sum, [row["TCC_WRITE_sum"]], "{run}");
            }
        }
    }
}

#[test]
fn metrics_match_those_that_rocprof_derived() {
    let (Some(runs), Some(v1)) = (shared("raw-and-derived"), shared(V1)) else {
        return;
    };
    let dictionary = load(&v1).unwrap().for_gpu(&gpu("gfx90a")).unwrap();
    let mut checked = 0;
    // The inputs come from another pass than the metric, so the hit rate is only close.
    for (directory, name, tolerance) in [
        ("aiter-mla", "Wavefronts", 0.0),
        ("pawsey-course", "L2CacheHit", 0.15),
    ] {
        let files = files_under(&runs.join(directory));
        for row in files
            .iter()
            .filter(|file| file.extension().unwrap() == "csv")
            .flat_map(|file| rows(file))
        {
            let value = from_totals(&dictionary, name, &row);
            assert!(
                (value - row[name]).abs() <= tolerance,
                "{name}: {value} {}",
                row[name]
            );
            checked += 1;
        }
    }
    assert!(checked > 200, "{checked}");
}
