//! rocprof-compute's workload directories.

use std::collections::BTreeMap;

use hsaprof_model::{Dispatch, Recording, kernel_display_name};
use proptest::prelude::*;

use crate::loaded::*;
use crate::support::{seeded, shared};

const LONG: &str = "GPU_ID,GUID,Dispatch_ID,Grid_Size,Kernel_Name,Start_Timestamp,End_Timestamp,Counter_Name,Counter_Value\n";

fn values<'a>(process: &'a Recording, dispatch: &Dispatch) -> BTreeMap<&'a str, f64> {
    let name = |counter: u32| process.catalog.counters[counter as usize].name.as_str();
    dispatch
        .counters
        .iter()
        .map(|counted| (name(counted.counter), counted.value))
        .collect()
}

#[test]
fn every_era_is_one_process_with_its_gpu_and_the_times_that_amd_gives() {
    let Some(root) = shared("recordings/compute") else {
        return;
    };
    let mut expected = csv::Reader::from_path(root.join("expected.csv")).unwrap();
    let expected: Vec<_> = expected
        .records()
        .map(Result::unwrap)
        .filter(|row| &row[2] == "Kernel Time")
        .collect();
    let mut compared = 0;
    for (name, dispatches, compute_units) in [
        ("gfx908-gemm", 15, 120),
        ("gfx908-copy", 3, 120),
        ("gfx90a-mixbench", 167, 104),
        ("gfx90a-copy", 3, 104),
        ("gfx90a-broken", 7, 104),
        ("gfx942-coalesced", 1, 304),
        ("gfx942-strided", 1, 304),
        ("gfx942-copy-rounded", 3, 304),
        ("gfx942-copy-rocpd", 3, 304),
        ("gfx950-copy", 3, 128),
    ] {
        let (processes, warnings) = load(&[root.join(name)]);
        let [process] = &processes[..] else {
            panic!("{name}: {}", processes.len())
        };
        assert_eq!(process.dispatches().count(), dispatches, "{name}");
        assert_eq!(
            warnings.contains("were rounded"),
            name.ends_with("rounded"),
            "{warnings}"
        );
        assert!(!warnings.contains("left out"), "{warnings}");
        for dispatch in process.dispatches() {
            let gpu = process.catalog.agent(dispatch.agent).unwrap();
            assert!(
                name.starts_with(&gpu.name) && gpu.properties["cu_count"] == compute_units,
                "{name}: {gpu:?}"
            );
            let values = values(process, dispatch);
            assert!(values.contains_key("SQC_DCACHE_REQ_READ_1"), "{name}");
            // That recording has no accumulator in any file.
            assert_eq!(
                values.contains_key("SQ_LEVEL_WAVES_ACCUM"),
                name != "gfx950-copy",
                "{name}"
            );
            assert!(
                !values.keys().any(|key| key.contains("PREV_HIRES")
                    || key.contains("_ID") && !key.contains("_IDLE") && !key.contains("_IDX")),
                "{name}"
            );
        }
        for row in expected.iter().filter(|row| &row[0] == name) {
            let launches = process.dispatches().filter(|dispatch| {
                process.catalog.kernel_name(dispatch) == kernel_display_name(&row[1])
            });
            let (count, total_ns) = total(launches.map(|dispatch| dispatch.span.unwrap()));
            let (ours, theirs) = (
                total_ns as f64 / count as f64,
                row[4].parse::<f64>().unwrap(),
            );
            assert!((ours - theirs).abs() < 1.0, "{name}: {ours} {theirs}");
            compared += 1;
        }
    }
    assert_eq!(compared, expected.len());
}

#[test]
fn side_files_and_repeated_columns_add_nothing() {
    let directory = directory_with(&[
        (
            "pmc_perf.csv",
            "Dispatch_ID,Kernel_Name,GPU_ID,SQ_WAVES,wave_size,wave_size_1,SQ_WAVES_1,SQ_ACCUM_PREV_HIRES,Start_Timestamp,End_Timestamp\n\
                          0,step,2,16,64,64,17,9,5000.5,25000.5\n1,step,2,16,64,64,17,9,100000.0,120000.0\n",
        ),
        (
            "SQ_LEVEL_WAVES.CSV",
            "Dispatch_ID,Kernel_Name,sq_insts,SQ_ACCUM_PREV_HIRES\n4,step,2,70\n5,step,2,80\n6,other,2,1\n",
        ),
        (
            "pmc_dispatch_info.csv",
            "Dispatch_ID,Kernel_Name,GPU_ID\n0,step,2\n1,step,2\n",
        ),
        (
            "timestamps.csv",
            "Dispatch_ID,Kernel_Name,GPU_ID,Start_Timestamp,End_Timestamp\n0,step,2,1,2\n",
        ),
        ("sysinfo.csv", "cut"),
    ]);
    let (processes, warnings) = load(&[directory.path()]);
    let [process] = &processes[..] else {
        panic!("{processes:?}")
    };
    assert_eq!(
        total(process.dispatches().filter_map(|dispatch| dispatch.span)),
        (2, 40_000)
    );
    let counted: Vec<_> = process
        .dispatches()
        .map(|dispatch| values(process, dispatch))
        .collect();
    assert_eq!(
        counted,
        [70.0, 80.0]
            .map(|level| BTreeMap::from([("SQ_WAVES", 16.0), ("SQ_LEVEL_WAVES_ACCUM", level)]))
    );
    for part in [
        "passed over: 2, such as",
        "the GPU is unknown",
        "1, such as \"sq_insts\"",
        "only other passes have are left out: 1",
    ] {
        assert!(warnings.contains(part), "{warnings}");
    }
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn a_file_for_each_pass_gives_each_dispatch_once(
        rows in (1..4u64, 1..5u64).prop_flat_map(|(passes, dispatches)| {
            Just((0..passes).flat_map(|pass| (0..dispatches).map(move |id| (pass, id))).collect::<Vec<_>>()).prop_shuffle()
        }),
    ) {
        let mut files = BTreeMap::<String, String>::new();
        for &(pass, id) in &rows {
            let text = files.entry(format!("results_pmc_perf_{pass}.csv")).or_insert(LONG.into());
            let start = 1_000_000 * (pass + 1) + 1000 * id;
            // Every pass has SQ_WAVES, and the first one's counts.
            for (name, value) in [(format!("SQ_P{pass}"), id), ("SQ_WAVES".into(), pass)] {
                *text += &format!("2,guid{pass},{id},64,step,{start},{},{name},{value}.0\n", start + 100 + 2 * pass);
            }
        }
        let files: Vec<_> = files.iter().map(|(name, text)| (name.as_str(), text)).collect();
        let (processes, warnings) = load(&[directory_with(&files).path()]);
        prop_assert_eq!((processes.len(), &*warnings), (1, ""));
        prop_assert_eq!(processes[0].dispatches().count() * files.len(), rows.len());
        for dispatch in processes[0].dispatches() {
            let values: Vec<_> = values(&processes[0], dispatch).into_values().collect();
            prop_assert_eq!(values, [vec![dispatch.id as f64; files.len()], vec![0.0]].concat());
            prop_assert_eq!(dispatch.span.unwrap().duration_ns(), 99 + files.len() as u64);
        }
    }
}
