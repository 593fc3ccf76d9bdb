//! `hsaprof report`, and the findings of `hsaprof stats`. The rules have their own tests, in the
//! analysis crate.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use hsaprof_capture::stacks::{FIRST_ID, Frame, Location, Stack};
use hsaprof_capture::tracing::{Collective, CollectiveKind, Event, Marker, MarkerKind};
use hsaprof_capture::{Dispatch, Encoder, End, Kernel, Process, Queue, file_header};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{shared, skip, tool};
use crate::{hsaprof, simulated_gpu};

const HOSTILE: [&str; 5] = [
    "</script><script>document.title='broken'</script>",
    "<!--<script>",
    "<img src=x onerror=\"document.title='broken'\">",
    "a\u{2028}b\u{202e}c\n\\",
    "\"data here\" /* script */ $&",
];

/// Kernels that run one after the other, each as its index into `names`, its gap and its duration.
fn capture(names: &[String], calls: impl Iterator<Item = (usize, u64, u64)>) -> Encoder {
    let process = Process {
        program: format!("/bin/{}", HOSTILE[1]),
        ..Default::default()
    };
    capture_of(process, names, calls, |_| {})
}

/// `adjust` sees each dispatch before it is written.
fn capture_of(
    process: Process,
    names: &[String],
    calls: impl Iterator<Item = (usize, u64, u64)>,
    adjust: impl Fn(&mut Dispatch),
) -> Encoder {
    let mut encoder = Encoder::default();
    for record in [
        process.into(),
        simulated_gpu().into(),
        Queue::default().into(),
    ] {
        encoder.record(&record);
    }
    for (id, name) in (0..).zip(names) {
        let kernel = Kernel {
            id,
            symbol: name.as_bytes().into(),
            arch_vgprs: 32,
            ..Default::default()
        };
        encoder.record(&kernel.into());
    }
    let mut dispatch = Dispatch {
        grid_size: [1 << 20, 1, 1],
        workgroup_size: [256, 1, 1],
        ..Default::default()
    };
    for (kernel, gap_ns, ns) in calls {
        (dispatch.kernel_id, dispatch.begin_ns) = (kernel as u32, dispatch.end_ns + gap_ns);
        dispatch.end_ns = dispatch.begin_ns + ns;
        adjust(&mut dispatch);
        encoder.dispatch(&dispatch);
        dispatch.id += 1;
    }
    encoder
}

fn save(mut encoder: Encoder, path: PathBuf) {
    fs::write(path, [&file_header(), encoder.finish()].concat()).unwrap();
}

fn closed(mut encoder: Encoder) -> Encoder {
    encoder.record(&End::default().into());
    encoder
}

/// `browser.mjs` knows these kernels.
fn small(solve_ns: u64) -> Encoder {
    let plain = [
        "void physics::solve<double>(Mesh*)".into(),
        "blur(int*)".into(),
        "x".repeat(64 << 10),
    ];
    let names: Vec<_> = plain.into_iter().chain(HOSTILE.map(String::from)).collect();
    let solves = (0..10).map(|call| (0, 2_000_000, solve_ns + call * 1000));
    let blurs = (0..40).map(|_| (1, 0, 10_000));
    let others = (2..names.len()).map(|kernel| (kernel, 0, 1000));
    let mut encoder = capture(&names, solves.chain(blurs).chain(others));
    encoder.event(&Event::Marker(Marker {
        text: HOSTILE[0].into(),
        start_ns: 2_000_000,
        duration_ns: 20_000_000,
        ..Default::default()
    }));
    encoder
}

/// `base` and `new`, which was not closed.
fn desk() -> TempDir {
    let directory = TempDir::new().unwrap();
    save(closed(small(500_000)), directory.path().join("base"));
    save(small(1_000_000), directory.path().join("new"));
    directory
}

/// The status, stdout and stderr.
fn run(directory: &TempDir, words: &str) -> (i32, String, String) {
    let mut command = hsaprof();
    let output = command
        .current_dir(directory)
        .args(words.split(' '))
        .output()
        .unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
}

fn data(html: &str) -> Value {
    let (_, rest) = html.split_once(r#"id="data">"#).unwrap();
    serde_json::from_str(rest.split_once('<').unwrap().0).unwrap()
}

#[test]
fn the_report_and_stats_give_the_same_findings() {
    let desk = desk();
    let stats: Value = serde_json::from_str(&run(&desk, "stats base --json").1).unwrap();
    let finding = &stats["findings"][0];
    assert_eq!(finding["kind"], "idle");
    assert_eq!(finding["saving_ns"], 18_000_000);
    assert_eq!(finding["simulated"], true);
    let title = finding["title"].as_str().unwrap();
    assert!(
        run(&desk, "stats base")
            .1
            .contains(&format!("{title} (up to 18.00 ms, simulated)"))
    );

    let (status, html, stderr) = run(&desk, "report base -o -");
    assert!(status == 0 && stderr.contains("simulated"), "{stderr}");
    let page = data(&html);
    assert_eq!(page["findings"][0]["title"], title);
    assert_eq!(page["findings"][0]["example"], json!([500_000, 2_500_000]));
    let names = |json: &Value| {
        let kernels = json["kernels"].as_array().unwrap().iter();
        kernels
            .map(|kernel| kernel["name"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(names(&page), names(&stats));
    assert_eq!(html, run(&desk, "report base -o -").1);
}

#[test]
fn the_timeline_has_a_track_for_each_stream_or_else_for_each_queue() {
    let tracks = |streams: u64| {
        let desk = TempDir::new().unwrap();
        let calls = std::iter::repeat_n((0, 10, 10), 1000);
        let encoder = capture_of(Process::default(), &["add()".into()], calls, |dispatch| {
            dispatch.stream_id = (1 + dispatch.id % streams) as u32;
        });
        save(closed(encoder), desk.path().join("streams"));
        let page = data(&run(&desk, "report streams -o -").1);
        assert_eq!(page["limits"], json!([]));
        let tracks = page["timeline"]["tracks"].as_array().unwrap().iter();
        tracks.map(|track| track["name"].clone()).collect::<Value>()
    };
    assert_eq!(tracks(2), json!(["GPU 0, stream 1", "GPU 0, stream 2"]));
    assert_eq!(tracks(500), json!(["GPU 0, queue 0"]));
}

#[test]
fn nothing_is_written_over_an_input_or_after_an_error() {
    let desk = desk();
    let before = fs::read(desk.path().join("base")).unwrap();
    fs::write(
        desk.path().join("real.csv"),
        "Index,KernelName,BeginNs,EndNs\n0,a,1,9\n",
    )
    .unwrap();
    let cases = [
        ("report base -o base", "also an input"),
        ("report new --base base -o base", "also an input"),
        ("report absent", "absent"),
        ("report new --base real.csv", "--allow-different-gpus"),
    ];
    for (words, cause) in cases {
        let (status, _, stderr) = run(&desk, words);
        assert!(status == 2 && stderr.contains(cause), "{words}: {stderr}");
    }
    assert_eq!(fs::read(desk.path().join("base")).unwrap(), before);
    assert_eq!(fs::read_dir(&desk).unwrap().count(), 3);
}

/// With names of 4 MB in the page, and times so irregular that the timeline must merge some.
fn million() -> Encoder {
    let name = |index| {
        format!(
            "void kernel{index}<{}>()",
            "<>".repeat(if index < 60 { 10_000 } else { 0 })
        )
    };
    let names: Vec<_> = (0..2400).map(name).collect();
    let calls = (1..=1_000_000u64).map(|call| {
        let random = call.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (
            call as usize % 2400,
            random >> 39,
            (random >> 8) % (1 << 24),
        )
    });
    closed(capture(&names, calls))
}

/// One rank of a job, as `browser.mjs` knows it. After 2,000 kernels that keep the GPU 0.3% busy come
/// 30 steps, each a range with a `gemm` on stream 1 and a collective on stream 2. `gemm` has 12
/// grids. Rank 1 waits for 300 ms in step 20. Both ranks have one pid, as in containers.
fn training_rank(rank: u32) -> Encoder {
    const MS: u64 = 1_000_000;
    let names = ["load(int)", "gemm(float*)", "ncclDevKernel_Generic(int)"].map(String::from);
    let process = Process {
        capture_id: rank.into(),
        rank: Some(rank),
        ..Default::default()
    };
    let wait_ns = |step| if (rank, step) == (1, 20) { 300 * MS } else { 0 };
    // The first starts the timeline, and the last ends at 200 ms.
    let gaps = [0, 2 * 99_700].into_iter().chain([99_700; 1998]);
    let loads = gaps.map(|gap_ns| (0, gap_ns, 300));
    let steps = (0..30).flat_map(|step| [(1, 1000, 6 * MS), (2, wait_ns(step), 4 * MS - 1000)]);
    let mut encoder = capture_of(process, &names, loads.chain(steps), |dispatch| {
        dispatch.submit_ns = dispatch.begin_ns;
        dispatch.stream_id = dispatch.kernel_id.max(1);
        let grids = if dispatch.kernel_id == 1 { 12 } else { 1 };
        dispatch.grid_size[0] = (1 + (dispatch.id / 2 % grids) as u32) << 20;
    });
    let mut start_ns = 200 * MS;
    for step in 0..30 {
        let duration_ns = 10 * MS + wait_ns(step);
        encoder.event(&Event::Marker(Marker {
            kind: MarkerKind::ThreadRange.into(),
            text: format!("<b>step</b> {step}").into(),
            start_ns,
            duration_ns,
            ..Default::default()
        }));
        start_ns += duration_ns;
    }
    closed(encoder)
}

/// Twelve kernels that take `ns`, and one that is called `odd_one`.
fn version(ns: u64, odd_one: &str) -> Encoder {
    let mut names: Vec<_> = (0..12).map(|index| format!("kept{index}()")).collect();
    names.push(odd_one.into());
    let calls = (0..13).flat_map(|kernel| [(kernel, 0, if kernel < 12 { ns } else { 1000 }); 10]);
    closed(capture(&names, calls))
}

/// `main` has a library launch `gemm` for 3 ms, and a function with a hostile name `fill` for 1 ms.
fn with_stacks() -> Encoder {
    let process = Process {
        has_stacks: true,
        ..Default::default()
    };
    let names = ["gemm()", "fill()"].map(String::from);
    let mut encoder = capture_of(process, &names, [].into_iter(), |_| {});
    for (id, (function, file)) in (1..).zip([
        ("main", "/app/train.py"),
        ("linear", "/venv/lib/python3.12/site-packages/torch/nn.py"),
        (HOSTILE[2], "/app/model.py"),
    ]) {
        let (function, file) = (function.into(), file.into());
        let location = Some(Location {
            function,
            file,
            line: 10 * id,
        });
        encoder.record(
            &Frame {
                id,
                location,
                ..Default::default()
            }
            .into(),
        );
    }
    for (kernel_id, begin_ms, end_ms) in [(0, 1, 4), (1, 4, 5)] {
        let (id, frame_ids) = (FIRST_ID + kernel_id, vec![1, 2 + kernel_id]);
        encoder.record(
            &Stack {
                id,
                frame_ids,
                is_cut: false,
            }
            .into(),
        );
        encoder.dispatch(&Dispatch {
            id: kernel_id.into(),
            kernel_id,
            stack_id: id,
            begin_ns: begin_ms * 1_000_000,
            end_ns: end_ms * 1_000_000,
            ..Default::default()
        });
    }
    closed(encoder)
}

/// One of two ranks. It launches a graph of `fill` and `gemm` three times, each followed by an
/// all-reduce of 1 MB. That takes 1 ms on rank 1, which comes last, and 4 ms on rank 0.
fn serving_rank(rank: u32) -> Encoder {
    let names = ["fill()", "gemm()", "ncclDevKernel_Generic()"].map(String::from);
    let process = Process {
        capture_id: rank.into(),
        rank: Some(rank),
        ..Default::default()
    };
    let durations = [
        1000,
        5000 + u64::from(rank),
        [4_000_000, 1_000_000][rank as usize],
    ];
    let calls = (0..9).map(|call| (call % 3, 1000, durations[call % 3]));
    let mut encoder = capture_of(process, &names, calls, |dispatch| {
        let is_node = dispatch.kernel_id < 2;
        dispatch.correlation_id = 2 * (dispatch.id / 3) + if is_node { 1 } else { 2 };
        dispatch.graph_id = is_node.into();
        dispatch.graph_node = dispatch.graph_id * (1 + dispatch.kernel_id);
    });
    for sequence in 1..=3 {
        encoder.event(&Event::Collective(Collective {
            kind: CollectiveKind::AllReduce.into(),
            input_count: 1_000_000,
            rank,
            ranks: 2,
            sequence,
            correlation_id: 2 * sequence,
            ..Default::default()
        }));
    }
    closed(encoder)
}

#[test]
fn the_page_works_in_a_browser() {
    let modules = std::env::var_os("HSAPROF_NODE_MODULES").map(PathBuf::from);
    let modules = modules.or_else(|| {
        let home = std::env::home_dir()?.join(".cache/hsaprof-dev/node/node_modules");
        Some(home).filter(|path| path.exists())
    });
    let (Some(modules), Some(node), Some(chromium), Some(real)) = (
        modules.or_else(|| skip("playwright-core, which ci/test.sh installs,")),
        tool("node"),
        tool("chromium"),
        shared("data"),
    ) else {
        return;
    };
    let desk = desk();
    save(million(), desk.path().join("million"));
    save(
        closed(capture(&[], [].into_iter())),
        desk.path().join("empty"),
    );
    fs::create_dir(desk.path().join("job")).unwrap();
    fs::create_dir(desk.path().join("server")).unwrap();
    for rank in 0..2 {
        save(
            serving_rank(rank),
            desk.path().join(format!("server/{rank}.hsaprof")),
        );
        save(
            training_rank(rank),
            desk.path().join(format!("job/{rank}.hsaprof")),
        );
    }
    save(with_stacks(), desk.path().join("stacks"));
    save(version(100_000, "retired()"), desk.path().join("before"));
    save(version(200_000, "fresh()"), desk.path().join("after"));
    let recordings = real.with_file_name("recordings");
    std::os::unix::fs::symlink(recordings, desk.path().join("recordings")).unwrap();
    std::os::unix::fs::symlink(real, desk.path().join("data")).unwrap();
    for words in [
        "report new --base base",
        "report job -o job.html",
        "report after --base before -o versions.html",
        "report stacks -o stacks.html",
        "report server -o server.html",
        "report million -o million.html",
        "report empty -o empty.html",
        "report data/raw-and-derived/aiter-mla -o untimed.html",
        "report data/v1-raw/roctracer-golden -o calls.html",
        "report recordings/compute/gfx90a-mixbench -o mixbench.html",
        "report data/rocprofv3/hipkittens/attn-gqa -o corrected.html",
    ] {
        let (status, _, stderr) = run(&desk, words);
        assert_eq!(status, 0, "{stderr}");
    }
    let bytes = fs::metadata(desk.path().join("million.html"))
        .unwrap()
        .len();
    assert!(bytes < 20_000_000, "{bytes}");

    let output = Command::new(node)
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/convert/report/browser.mjs"))
        .args([&modules, &chromium, desk.path()])
        .output()
        .unwrap();
    let text = [output.stdout, output.stderr].concat();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&text)
    );
}
