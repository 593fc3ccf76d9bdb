//! Appends JSON values to a buffer, for the writers that stream their events.

/// In quotes, and escaped.
pub(crate) fn string(out: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(out, text).expect("writing to memory cannot fail");
}
