//! Makes the user's text, such as a kernel's name, safe to print.

/// `text` with every character escaped that could end a line, steer a terminal or reorder what is
/// around it, and those that XML forbids.
pub fn printable(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        if needs_escape(character) {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line
}

fn needs_escape(character: char) -> bool {
    let is_bidirectional = matches!(
        character,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    character.is_control()
        || is_bidirectional
        || matches!(character, '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_control_and_bidirectional_characters_are_escaped() {
        assert_eq!(printable("a\n\u{1b}[0m\"é\\"), r#"a\n\u{1b}[0m"é\"#);
        assert_eq!(
            printable("\u{202e}gpj\u{2066}\u{200f}\u{9b}ש"),
            r"\u{202e}gpj\u{2066}\u{200f}\u{9b}ש"
        );
    }
}
