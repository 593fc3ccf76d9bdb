//! Tables and paragraphs that fit a terminal.

use std::fmt::Write;

use comfy_table::{CellAlignment, Table, presets};
use hsaprof_analysis::words::plural;

use crate::printable;

const LEAST_NAME_WIDTH: usize = 24;
const WIDEST_PARAGRAPH: usize = 110;

/// How much to show. The default is everything, under short names.
#[derive(Clone, Copy, Default)]
pub struct Layout {
    /// Of each table.
    pub max_rows: Option<usize>,
    /// Names are cut to fit, unless they are full names.
    pub width: Option<usize>,
    pub full_names: bool,
    /// Only the largest findings and slowest steps, each in a few lines.
    pub is_brief: bool,
}

impl Layout {
    pub(crate) fn name<'a>(&self, short: &'a str, full: &'a str) -> &'a str {
        if self.full_names { full } else { short }
    }

    /// `name`, printable and cut to what is left of a line after `taken` columns.
    pub(crate) fn fit(&self, name: &str, taken: usize) -> String {
        match self.width.filter(|_| !self.full_names) {
            Some(width) => shortened(name, width.saturating_sub(taken).max(LEAST_NAME_WIDTH)),
            None => printable(name),
        }
    }

    /// Columns of numbers and then a name, under a header that ends with the title of the names.
    /// Empty if there are no rows.
    pub(crate) fn table(
        &self,
        header: &[impl AsRef<str>],
        rows: impl ExactSizeIterator<Item = (Vec<String>, String)>,
        noun: &str,
    ) -> String {
        let all = rows.len();
        let (numbers, names): (Vec<_>, Vec<_>) = rows.take(self.max_rows.unwrap_or(all)).unzip();
        let Some((title, header)) = header.split_last().filter(|_| all > 0) else {
            return String::new();
        };
        let mut text = String::new();
        // Names stay out of the table, which would pad every row to the longest.
        let names_with_title =
            std::iter::once(title.as_ref()).chain(names.iter().map(String::as_str));
        for (line, name) in columns(header, numbers, 0)
            .into_iter()
            .zip(names_with_title)
        {
            let _ = writeln!(text, "{line} {}", self.fit(name, line.chars().count() + 1));
        }
        if let rest @ 1.. = (all - names.len()) as u64 {
            let _ = writeln!(
                text,
                " and {rest} more {}{}",
                plural(rest, noun),
                self.hint()
            );
        }
        text
    }

    /// How to see what is left out. A summary ends by naming the command that shows more.
    pub(crate) fn hint(&self) -> &'static str {
        if self.is_brief {
            ""
        } else {
            "; --all shows them"
        }
    }

    /// `sentence` after `start`, broken into lines that are indented by `indent`.
    pub(crate) fn paragraph(&self, start: &str, indent: usize, sentence: &str) -> String {
        let width = self.width.unwrap_or(WIDEST_PARAGRAPH).min(WIDEST_PARAGRAPH);
        let (mut text, mut column) = (start.to_owned(), start.len());
        for (index, word) in printable(sentence).split(' ').enumerate() {
            let length = word.chars().count();
            if index > 0 && column + 1 + length > width {
                let _ = write!(text, "\n{:indent$}", "");
                column = indent;
            } else if index > 0 {
                text.push(' ');
                column += 1;
            }
            text += word;
            column += length;
        }
        text + "\n"
    }
}

/// The header and the rows as lines of one width. The first `left` columns are aligned left.
pub(crate) fn columns(
    header: &[impl AsRef<str>],
    rows: Vec<Vec<String>>,
    left: usize,
) -> Vec<String> {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    table
        .set_header(header.iter().map(AsRef::as_ref))
        .add_rows(rows);
    for column in table.column_iter_mut().skip(left) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table.lines().collect()
}

/// Printable, and cut in the middle: instances of a template often differ only near the end.
pub(crate) fn shortened(text: &str, width: usize) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    if characters.len() <= width {
        return characters.into_iter().collect();
    }
    let end = width / 4;
    let (start, end) = (
        &characters[..width - end - 3],
        &characters[characters.len() - end..],
    );
    start.iter().chain(&['.'; 3]).chain(end).collect()
}

/// Such as `1500 dispatches`: without commas, as in the columns of tables.
pub(crate) fn amount(number: u64, noun: &str) -> String {
    format!("{number} {}", plural(number, noun))
}

/// For a column.
pub(crate) fn share_of(part: u64, whole: f64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_are_cut_between_characters_unless_they_are_asked_for() {
        let name = "é".repeat(40);
        let mut layout = Layout {
            width: Some(38),
            ..Layout::default()
        };
        assert_eq!(
            layout.fit(&name, 10),
            format!("{}...{}", "é".repeat(18), "é".repeat(7))
        );
        layout.full_names = true;
        assert_eq!(layout.fit(&name, 10), name);
    }
}
