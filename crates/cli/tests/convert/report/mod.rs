//! `hsaprof report`, and the findings of `hsaprof stats`. The rules have their own tests, in the
//! analysis crate.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use hsaprof_capture::tracing::{Event, Marker};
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
    let names = Vec::from_iter(plain.into_iter().chain(HOSTILE.map(String::from)));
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
    let output = (command
        .current_dir(directory)
        .args(words.split(' '))
        .output())
    .unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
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
    assert!((run(&desk, "stats base").1).contains(&format!("{title} (up to 18.00 ms, simulated)")));

    let (status, html, stderr) = run(&desk, "report base -o -");
    assert!(status == 0 && stderr.contains("simulated"), "{stderr}");
    let page = data(&html);
    assert_eq!(page["findings"][0]["title"], title);
    assert_eq!(page["findings"][0]["example"], json!([500_000, 2_500_000]));
    let names = |it: &Value| {
        let kernels = it["kernels"].as_array().unwrap().iter();
        Vec::from_iter(kernels.map(|it| it["name"].clone()))
    };
    assert_eq!(names(&page), names(&stats));
    assert_eq!(html, run(&desk, "report base -o -").1);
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
    let name = |it| {
        format!(
            "void kernel{it}<{}>()",
            "<>".repeat(if it < 60 { 10_000 } else { 0 })
        )
    };
    let names = Vec::from_iter((0..2400).map(name));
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

#[test]
fn the_page_works_in_a_browser() {
    let modules = std::env::var_os("HSAPROF_NODE_MODULES").map(PathBuf::from);
    let modules = modules.or_else(|| {
        let home = std::env::home_dir()?.join(".cache/hsaprof-dev/node/node_modules");
        Some(home).filter(|it| it.exists())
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
    std::os::unix::fs::symlink(real, desk.path().join("data")).unwrap();
    for words in [
        "report new --base base",
        "report million -o million.html",
        "report empty -o empty.html",
        "report data/raw-and-derived/aiter-mla -o untimed.html",
        "report data/v1-raw/roctracer-golden -o calls.html",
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
