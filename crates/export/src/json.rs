//! Appends JSON values to a buffer, for the writers that stream their events.

/// In quotes, and escaped.
pub fn string(out: &mut Vec<u8>, text: &str) {
    // Most text has nothing to escape, and a scan without branches finds that out fastest.
    let is_special = |byte: u8| (byte < b' ') | (byte == b'"') | (byte == b'\\');
    if !text.bytes().fold(false, |any, byte| any | is_special(byte)) {
        out.push(b'"');
        out.extend_from_slice(text.as_bytes());
        return out.push(b'"');
    }
    serde_json::to_writer(out, text).expect("writing to memory cannot fail");
}
