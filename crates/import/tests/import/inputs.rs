//! Finding inputs, and counting nothing twice.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use flate2::{Compression, write::GzEncoder};
use hsaprof_export::Format;
use hsaprof_model::{Context, Recording};
use tempfile::TempDir;

use crate::loaded::*;
use crate::sample::{process, save};

fn rocpd(process: Recording, directory: &Path) -> PathBuf {
    save(&[process], Format::Rocpd, directory).remove(0)
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn one_run_in_every_format_counts_once_and_the_richest_is_read() {
    let directory = TempDir::new().unwrap();
    let original = [process(7, 1000, &["a", "b"])];
    for format in [Format::Csv, Format::Lines, Format::Rocpd] {
        save(&original, format, directory.path());
    }
    let (trace, warnings) = load(&[&directory]);
    assert_eq!(kernel_names(&trace), ["a", "b"]);
    assert_eq!(trace.len(), 1);
    assert!(trace[0].catalog.process.source.ends_with("t_results.db"));
    assert_eq!(
        warnings.matches("holds the same run as").count(),
        2,
        "{warnings}"
    );
}

#[test]
fn a_file_counts_once_however_it_is_named_copied_or_packed() {
    let directory = TempDir::new().unwrap();
    let path = rocpd(process(7, 1000, &["a"]), directory.path());
    let packed = directory.path().join("what? 100%.bin");
    fs::write(&packed, gzip(&fs::read(&path).unwrap())).unwrap();
    assert_eq!(kernel_names(&load(&[&packed]).0), ["a"]);
    assert_eq!(load(&[&path, &path]).1, "");
    let pattern = directory.path().join("*.db");
    assert_eq!(
        kernel_names(&load(&[&packed, &path, directory.path(), &pattern]).0),
        ["a"]
    );
}

#[test]
fn ranks_with_the_same_times_are_all_kept_in_the_order_of_their_numbers() {
    let directory = TempDir::new().unwrap();
    for rank in [10, 2] {
        rocpd(
            process(rank, 1000, &["a"]),
            &directory.path().join(format!("rank{rank}")),
        );
    }
    let (trace, warnings) = load(&[&directory]);
    assert_eq!(
        trace
            .iter()
            .map(|rank| rank.catalog.process.pid)
            .collect::<Vec<_>>(),
        [2, 10]
    );
    assert_eq!(warnings, "");
}

#[test]
fn runs_at_different_times_are_not_added_up_silently() {
    let directory = TempDir::new().unwrap();
    rocpd(process(1, 1000, &["a"]), &directory.path().join("pmc_1"));
    rocpd(process(2, 9000, &["a"]), &directory.path().join("pmc_2"));
    assert!(
        load(&[&directory])
            .1
            .contains("seems to hold 2 runs or counter passes")
    );
}

#[test]
fn parts_of_a_run_that_overlap_give_each_dispatch_and_counter_once() {
    let directory = TempDir::new().unwrap();
    let mut late = process(7, 1100, &["b", "c", "d"]);
    late.catalog.counters[0].name = "OTHER".into();
    rocpd(
        process(7, 1000, &["a", "b", "c"]),
        &directory.path().join("early"),
    );
    rocpd(late, &directory.path().join("late"));
    let (trace, _) = load(&[&directory]);
    assert_eq!(kernel_names(&trace), ["a", "b", "c", "d"]);
    let values = trace.iter().map(|part| part.values().len());
    assert_eq!(values.sum::<usize>(), 6);
    assert_ne!(trace[0].catalog.process.guid, trace[1].catalog.process.guid);
}

#[test]
fn what_is_not_a_trace_is_refused_by_name_and_passed_over_in_a_directory() {
    let directory = TempDir::new().unwrap();
    let cases: [(&str, &[u8], &str); 5] = [
        ("empty", b"", "the file is empty"),
        (
            "notes",
            b"hello\x1b[2J\nworld",
            r#"byte 0 starts "hello\x1b[2J""#,
        ),
        ("a.out", b"\x7fELF\x02\x01\x01\0", "hsaprof run -- PROGRAM"),
        ("book.xlsx", b"PK\x03\x04", "save it as CSV"),
        ("t.json", br#"{"traceEvents":[]}"#, "a Chrome trace"),
    ];
    for (name, bytes, cause) in cases {
        fs::write(directory.path().join(name), bytes).unwrap();
        let error = refusal(&directory.path().join(name));
        assert!(error.contains(name) && error.contains(cause), "{error}");
    }
    assert!(refusal(directory.path()).contains("no capture or other trace here"));
    assert!(
        refusal(&directory.path().join("absent")).contains("absent: cannot read: No such file")
    );
    rocpd(process(7, 1000, &["a"]), directory.path());
    assert_eq!(load(&[&directory]).1, "");
}

#[test]
fn text_is_read_from_utf16_and_from_a_gzip_stream_that_is_cut_off() {
    let directory = TempDir::new().unwrap();
    let names = (0..500)
        .map(|n| format!("\u{1d458}{n}"))
        .collect::<Vec<_>>();
    let names = names.iter().map(String::as_str).collect::<Vec<_>>();
    let path = save(&[process(7, 1000, &names)], Format::Lines, directory.path()).remove(0);
    let text = fs::read_to_string(&path).unwrap();

    let units = [0xfeff].into_iter().chain(text.encode_utf16());
    fs::write(&path, units.flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    let whole = load(&[&path]).0;
    assert!(
        kernel_names(&whole)
            .iter()
            .map(|name| name.trim_end_matches(".kd"))
            .eq(names)
    );

    let packed = gzip(text.as_bytes());
    fs::write(&path, &packed[..packed.len() / 2]).unwrap();
    let (part, warnings) = load(&[&path]);
    assert!(
        warnings.contains("the gzip stream is cut off"),
        "{warnings}"
    );
    assert!(kernel_names(&part).len() > 100);
    assert!(kernel_names(&whole).starts_with(&kernel_names(&part)[..100]));
}

#[test]
fn gzip_that_expands_beyond_the_limit_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let megabyte = gzip(&vec![0; 1 << 20]);
    fs::write(
        &file,
        [gzip(b"SQLite format 3\0"), megabyte.repeat(100)].concat(),
    )
    .unwrap();
    assert!(refusal(file.path()).contains("expands to more than 500 times its size"));
}

#[test]
fn a_trace_too_damaged_to_be_recognised_makes_its_directory_incomplete() {
    let cases: [(&str, &[u8], &str); 10] = [
        ("a.db", b"", "the file is empty"),
        ("a.rpd", &[0; 4096], "starts with zeros"),
        ("a.db", b"SQLite for", "cut off within its header"),
        ("a.csv", b"", "the file is empty"),
        ("a.csv", b"\"Kind\",\"Agent_I", "ends within its header"),
        ("a.csv", b"Index,KernelName,gpu", "ends within its header"),
        ("a.csv", b"Index,Ker\0\0\0\0", "ends within its header"),
        ("7_kernel_trace.csv", b"Title\nKind,Ag", "its header is cut"),
        ("7_results.json", b"{ \"rocprofi", "before its first record"),
        ("a.csv.gz", &gzip(b"Index,KernelName")[..12], "a.csv.gz: "),
    ];
    for (name, bytes, cause) in cases {
        let directory = TempDir::new().unwrap();
        fs::write(directory.path().join(name), bytes).unwrap();
        assert!(refusal(directory.path()).contains(cause), "{name}: {cause}");
        rocpd(process(7, 1000, &["a"]), directory.path());
        let context = Context::default();
        assert_eq!(kernel_names(&read(&[&directory], &context).unwrap()), ["a"]);
        let warnings = context.take_warnings().concat();
        assert!(
            context.lost_data() && warnings.contains(cause),
            "{warnings}"
        );
    }

    let directory = TempDir::new().unwrap();
    rocpd(process(7, 1000, &["a"]), directory.path());
    for (name, text) in [("Thumbs.db", "other"), ("a.csv", "x,y\n"), ("log.txt", "")] {
        fs::write(directory.path().join(name), text).unwrap();
    }
    assert_eq!(load(&[&directory]).1, "");
    symlink("gone", directory.path().join("b.db")).unwrap();
    assert!(
        load(&[&directory])
            .1
            .contains("b.db: the link leads nowhere")
    );
}

#[test]
fn rounded_times_cost_a_directory_only_the_files_that_have_nothing_else() {
    let directory = TempDir::new().unwrap();
    let path = |name| directory.path().join(name);
    let times = "Index,KernelName,BeginNs,EndNs\n0,a,1.07E+15,1.07E+15\n";
    fs::write(path("timestamps.csv"), times).unwrap();
    assert!(refusal(directory.path()).contains("was rounded"));

    let counters = "Index,KernelName,obj,A,DispatchNs,BeginNs,EndNs\n\
                    0,b,1.4E+14,5,1.07E+15,1.07E+15,1.07E+15\n";
    fs::write(path("counters.csv"), counters).unwrap();
    let (trace, warnings) = load(&[&directory]);
    assert_eq!(kernel_names(&trace), ["b"]);
    assert_eq!(trace[0].values()[0], 5.0);
    assert_eq!(trace[0].kernels()[0].span, None);
    assert!(warnings.contains("timestamps.csv: line 2: BeginNs"));
    assert!(warnings.contains("counters.csv: line 2: timestamps were rounded"));
}
