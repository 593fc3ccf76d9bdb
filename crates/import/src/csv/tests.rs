//! Tables as they are written, saved again, cut and damaged.

use std::path::Path;

use ::csv::{QuoteStyle, WriterBuilder};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Table, needs_guard};

type Rows = Vec<(u64, String, f64, u64)>;

const HEADER: &str = "Id,Kernel_Name,Value,End_Timestamp\n";

fn read(bytes: impl AsRef<[u8]>) -> Result<(Rows, Vec<String>), String> {
    let read = || {
        let mut table = Table::open(Path::new("t.csv"), bytes.as_ref(), |header| {
            header.has("Id")
        })?;
        let [id, name, value, end] =
            ["Id", "Kernel_Name", "Value", "End_Timestamp"].map(|name| table.require(name));
        let (id, name, value, end) = (id?, name?, value?, end?);
        table.free_text(name);
        let mut rows = Vec::new();
        let context = hsaprof_model::Context::default();
        table.for_each(&context, |row| {
            let name = row.text(name).into();
            rows.push((row.integer(id)?, name, row.real(value)?, row.integer(end)?));
            Ok(())
        })?;
        Ok((rows, context.take_warnings()))
    };
    read().map_err(|error: hsaprof_model::Error| error.to_string())
}

/// The file, and where each row ends.
fn written(rows: &Rows, style: QuoteStyle) -> (Vec<u8>, Vec<usize>) {
    let mut out = Vec::from(HEADER);
    let mut ends = Vec::new();
    for (id, name, value, end) in rows {
        let guard = if needs_guard(name) { "'" } else { "" };
        let mut writer = WriterBuilder::new().quote_style(style).from_writer(out);
        writer
            .serialize((id, format!("{guard}{name}"), value, end))
            .unwrap();
        out = writer.into_inner().unwrap();
        ends.push(out.len() - 1);
    }
    (out, ends)
}

#[test]
fn what_a_spreadsheet_saves_reads_the_same() {
    let rows = vec![(1, "é(a, b)".into(), 1.5, 1000), (2, "g".into(), 2.0, 2000)];
    let plain = format!("{HEADER}1,\"é(a, b)\",1.5,1000\n2,g,2,2000\n");
    for file in [
        plain.replace('\n', "\r").into(),
        plain.replace('\n', "\r\n").into(),
        format!(
            "My run, \"day\" 2\n,,,\n{}",
            plain.replace('\n', ",\n,,,\n\n")
        )
        .into(),
        plain.replace("\n2", &format!("\n{HEADER}2")).into(),
        plain.trim_end().into(),
        "sep=;\nID;kernel name;VALUE;end-timestamp\n1;é(a, b);1,5;1.000\n2;g;2;2.000\n".into(),
        "Value\tId\tEnd_Timestamp\tKernel_Name\n1.5\t 1\t1000\t \"é(a, b)\"\n2\t2\t2000\tg\n"
            .into(),
    ] {
        let file: Vec<u8> = file;
        let shown = String::from_utf8_lossy(&file);
        assert_eq!(read(&file), Ok((rows.clone(), vec![])), "{shown}");
    }
}

#[test]
fn letters_that_are_not_utf8_are_replaced_with_a_warning() {
    let (rows, warnings) = read([HEADER.as_bytes(), b"1,caf\xe9,1,10\n"].concat()).unwrap();
    assert_eq!(rows[0].1, "caf\u{fffd}");
    assert!(warnings[0].starts_with("t.csv: line 2: letters that are not UTF-8"));
}

#[test]
fn quotes_that_nobody_escaped_stay_in_the_name() {
    for name in [r#"say "hi""#, r#""a","b""#, r#"5""#, "a \"b\"\nc, d"] {
        let file = format!("{HEADER}1,\"{name}\",1,10\n2,\"{name}\",2,20\n");
        let rows = vec![(1, name.into(), 1.0, 10), (2, name.into(), 2.0, 20)];
        assert_eq!(read(file), Ok((rows, vec![])));
    }
}

#[test]
fn errors_name_the_file_the_line_and_the_cause() {
    for (row, cause) in [
        ("2,f,1,1.07E+15", "End_Timestamp \"1.07E+15\" was rounded"),
        ("2,f,many,10", "Value \"many\" is not a number"),
        (",f,1,10", "Id is empty"),
        ("2,f,1", "3 fields, where the header has 4"),
        ("2,\"f\",1,10,7", "5 fields, where the header has 4"),
        ("2,\"f,1,10", "a quote is never closed"),
    ] {
        let error = read(format!("{HEADER}1,\"a\nb\",1,10\n{row}\n3,f,1,10\n")).unwrap_err();
        let expected = hsaprof_model::Error::line(Path::new("t.csv"), 4, cause).to_string();
        assert!(error.starts_with(&expected), "{error}");
    }
}

#[test]
fn a_row_beyond_the_limit_is_refused() {
    let name = "x".repeat(crate::limits::LINE_BYTES);
    let error = read(format!("{HEADER}1,\"{name}\",1,10\n")).unwrap_err();
    assert!(error.contains("longer than"), "{error}");
}

#[test]
fn rows_cross_the_ends_of_blocks() {
    let row = |id: u64| (id / 3, "\"x\n".repeat(id as usize % 90), 0.5, id);
    let rows: Rows = (0..6000).map(row).collect();
    assert_eq!(
        read(written(&rows, QuoteStyle::NonNumeric).0),
        Ok((rows, vec![]))
    );
}

#[test]
fn the_first_fault_of_a_long_file_is_the_one_reported() {
    let good = "1,f,1,10\r\n".repeat(60_000);
    for (first, second) in [("1,f,x,10", "1,f"), ("1,f", "1,f,x,10")] {
        let error = read(format!("{HEADER}{good}{first}\n{second}\n{good}")).unwrap_err();
        assert!(error.starts_with("t.csv: line 60002: "), "{error}");
    }
}

fn rows() -> impl Strategy<Value = Rows> {
    let name = "([a-c,;\"'=+@ \t\r\né-]{0,5}[a-c,\"\n])?"
        .prop_filter("blanks around a bare field are dropped", |name| {
            !name.starts_with(' ')
        });
    let value = prop_oneof![prop::num::f64::NORMAL, (0..999_u32).prop_map(f64::from)];
    prop::collection::vec((0..3_u64, name, value, 1000..9999_u64), 1..8)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_written_is_read_back(rows in rows()) {
        for style in [QuoteStyle::NonNumeric, QuoteStyle::Necessary] {
            prop_assert_eq!(read(written(&rows, style).0), Ok((rows.clone(), vec![])));
        }
    }

    #[test]
    fn a_cut_file_gives_the_rows_before_the_cut(rows in rows()) {
        let (file, ends) = written(&rows, QuoteStyle::NonNumeric);
        for cut in ends[0] + 1..file.len() {
            let (read, warnings) = read(&file[..cut]).unwrap();
            let whole = ends.partition_point(|&end| end <= cut);
            prop_assert_eq!(&read, &rows[..whole]);
            prop_assert_eq!(warnings.is_empty(), cut <= ends[whole - 1] + 1);
        }
    }

    #[test]
    fn damage_gives_rows_or_an_error_that_names_the_file(
        rows in rows(),
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
    ) {
        let mut file = written(&rows, QuoteStyle::NonNumeric).0;
        for (place, byte) in damage {
            *place.get_mut(&mut file) = byte;
        }
        if let Err(error) = read(file) {
            prop_assert!(error.starts_with("t.csv"), "{}", error);
        }
    }
}
