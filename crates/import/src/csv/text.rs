//! Character encodings, and the guard that keeps a spreadsheet from running text as a formula.

use std::borrow::Cow;

use super::split::Field;

/// Whether `text` is written behind an apostrophe. Text that looks guarded already gets one more,
/// so that removing one is always right.
pub fn needs_guard(text: &str) -> bool {
    (text.trim_start_matches('\'')).starts_with(['=', '+', '-', '@', '\t', '\r'])
}

/// Text that is not UTF-8 is taken for Latin-1, as Excel saves it by default.
pub(super) fn of_field(record: &[u8], field: Field) -> Cow<'_, str> {
    let bytes = field.of(record);
    let mut text = match str::from_utf8(bytes) {
        Ok(text) => Cow::Borrowed(text),
        Err(_) => bytes.iter().map(|&byte| char::from(byte)).collect(),
    };
    if field.has_doubled_quotes {
        text = text.replace("\"\"", "\"").into();
    }
    match text.strip_prefix('\'') {
        Some(guarded) if needs_guard(guarded) => guarded.to_owned().into(),
        _ => text,
    }
}
