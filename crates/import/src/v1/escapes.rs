//! Keeps a kernel's name on its `dispatch[...]` line, in a way that can be undone. The escapes are
//! those that the profiler's library writes: `\n`, `\r`, `\t` and `\u{1b}`.

use std::borrow::Cow;

pub fn escape(name: &str) -> String {
    let mut line = String::with_capacity(name.len());
    for (at, character) in name.char_indices() {
        if character.is_control() {
            line.extend(character.escape_default());
        } else if leading_escape(&name[at..]).is_some() {
            line.extend(character.escape_unicode());
        } else {
            line.push(character);
        }
    }
    line
}

pub fn unescape(line: &str) -> Cow<'_, str> {
    if !line.contains('\\') {
        return line.into();
    }
    let mut name = String::with_capacity(line.len());
    let mut rest = line.chars();
    loop {
        match leading_escape(rest.as_str()) {
            Some((character, after)) => {
                name.push(character);
                rest = after.chars();
            }
            None => match rest.next() {
                Some(character) => name.push(character),
                None => return name.into(),
            },
        }
    }
}

/// The character that `text` starts with an escape of, and what follows that.
fn leading_escape(text: &str) -> Option<(char, &str)> {
    let (letter, rest) = text.strip_prefix('\\')?.split_at_checked(1)?;
    match letter {
        "n" => Some(('\n', rest)),
        "r" => Some(('\r', rest)),
        "t" => Some(('\t', rest)),
        "u" => {
            let rest = rest.strip_prefix('{')?;
            let end = rest.bytes().take(3).position(|byte| byte == b'}')?;
            let character = char::from(u8::from_str_radix(&rest[..end], 16).ok()?);
            (character.is_control() || character == '\\').then_some((character, &rest[end + 1..]))
        }
        _ => None,
    }
}
