//! The text of a field, and the guard that keeps a spreadsheet from running text as a formula.

use std::borrow::Cow;

use encoding_rs::UTF_8;

use super::split::Field;

/// Whether `text` is written behind an apostrophe. Text that looks guarded already gets one more,
/// so that removing one is always right.
pub fn needs_guard(text: &str) -> bool {
    text.trim_start_matches('\'')
        .starts_with(['=', '+', '-', '@', '\t', '\r'])
}

/// Also returns whether bytes that are not UTF-8 were replaced.
pub(super) fn of_field(record: &[u8], field: Field) -> (Cow<'_, str>, bool) {
    let (mut text, has_replaced) = UTF_8.decode_without_bom_handling(field.of(record));
    if field.has_doubled_quotes {
        text = text.replace("\"\"", "\"").into();
    }
    if let Some(guarded) = text
        .strip_prefix('\'')
        .filter(|guarded| needs_guard(guarded))
    {
        text = guarded.to_owned().into();
    }
    (text, has_replaced)
}
