//! A comparison as a comment on a pull request.

use std::fmt::Write;

use hsaprof_analysis::diff::{Comparison, Phrase};

use super::{
    COLUMNS, circumstances, first_kernels, other_changes, row, shape_suffix, small_kernels_note,
    titles,
};
use crate::layout::shortened;

const MOST_ROWS: usize = 30;
const NAME_WIDTH: usize = 120;
const LINE_WIDTH: usize = 400;
/// What each of the three lists may take, so that the whole fits GitHub's 65,536 characters.
const LIST_BYTES: usize = 16_000;

pub fn markdown(comparison: &Comparison) -> String {
    let phrases = comparison.headline.0.iter().map(|phrase| match phrase {
        Phrase::Text(text) => text.clone(),
        Phrase::Kernel { short_name, .. } => code(short_name, NAME_WIDTH),
    });
    let mut text = format!("### GPU kernels: {}\n\n", phrases.collect::<String>());
    for line in circumstances(comparison)
        .into_iter()
        .chain(small_kernels_note(comparison))
    {
        let _ = writeln!(text, "- {}", escaped(&shortened(&line, LINE_WIDTH)));
    }

    let rows = fitting(comparison.kernels.iter().map(|kernel| {
        let mut cells = row(kernel);
        if kernel.timing.fails {
            cells[0] = "**slower**".into();
        }
        let (name, shape) = (
            code(&kernel.short_name, NAME_WIDTH),
            shape_suffix(kernel.shape),
        );
        format!("| {} | {name}{shape} |\n", cells.join(" | "))
    }));
    if !rows.is_empty() {
        let (titles, alignments) = (titles().join(" | "), "--:|".repeat(COLUMNS.len()));
        let _ = write!(
            text,
            "\n| {titles} | Kernel |\n|---|{alignments}---|\n{}",
            rows.concat()
        );
        text.extend(
            first_kernels(comparison, rows.len())
                .1
                .map(|rest| format!("\n{rest}\n")),
        );
    }

    let changes = other_changes(comparison, false);
    let rows = fitting(changes.iter().map(|change| {
        let (text, name) = (
            code(&change.text, LINE_WIDTH),
            code(change.short_name, NAME_WIDTH),
        );
        format!("| {text} | {name}{} |\n", shape_suffix(change.shape))
    }));
    list(
        &mut text,
        "| Other changes | Kernel |\n|---|---|\n",
        &rows,
        changes.len(),
    );

    let warnings = comparison.warnings.iter();
    let rows = fitting(warnings.map(|warning| format!("- {}\n", code(warning, LINE_WIDTH))));
    list(&mut text, "Warnings:\n\n", &rows, comparison.warnings.len());
    text
}

fn fitting(rows: impl Iterator<Item = String>) -> Vec<String> {
    let mut bytes = 0;
    let fits = |row: &String| {
        bytes += row.len();
        bytes <= LIST_BYTES
    };
    rows.take(MOST_ROWS).take_while(fits).collect()
}

fn list(text: &mut String, head: &str, rows: &[String], all: usize) {
    if !rows.is_empty() {
        let _ = write!(text, "\n{head}{}", rows.concat());
    }
    if let rest @ 1.. = all - rows.len() {
        let _ = writeln!(text, "\nand {rest} more");
    }
}

/// Not between backticks, where a table has no sure way to hold a `|`. Inside the element, hosts
/// make no links of addresses, names or issue numbers.
fn code(text: &str, width: usize) -> String {
    format!("<code>{}</code>", escaped(&shortened(text, width)))
}

/// Markdown takes no character reference for a mark of its own.
fn escaped(text: &str) -> String {
    let mut out = String::new();
    for character in text.chars() {
        // After a letter or a digit, `_` starts no emphasis.
        if character == '_' && out.ends_with(|last: char| last.is_ascii_alphanumeric()) {
            out.push(character);
        } else if character.is_ascii_punctuation() && !"(),.:;%+-='\"/?".contains(character) {
            let _ = write!(out, "&#{};", u32::from(character));
        } else if character == '/' && out.ends_with(':') || character == '.' && out.ends_with("www")
        {
            // These would start a link.
            let _ = write!(out, "<!---->{character}");
        } else {
            out.push(character);
        }
    }
    out
}
