//! Appends CSV fields to a buffer. Text is guarded against being taken for a formula.

use hsaprof_import::csv::needs_guard;

/// Text in quotes.
pub fn quoted(out: &mut Vec<u8>, text: &str) {
    out.push(b'"');
    if needs_guard(text) {
        out.push(b'\'');
    }
    let mut done = 0;
    for quote in memchr::memchr_iter(b'"', text.as_bytes()) {
        out.extend_from_slice(&text.as_bytes()[done..=quote]);
        done = quote;
    }
    out.extend_from_slice(&text.as_bytes()[done..]);
    out.push(b'"');
}

/// Text, in quotes only if it would not be read back without them.
pub fn minimal(out: &mut Vec<u8>, text: &str) {
    let is_bare = !text.contains([',', '"', '\n', '\r']) && text.trim_ascii() == text;
    if !is_bare {
        return quoted(out, text);
    } else if needs_guard(text) {
        out.push(b'\'');
    }
    out.extend_from_slice(text.as_bytes());
}

pub fn integer(out: &mut Vec<u8>, value: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// As Python prints it: the fewest digits that read back, `.0` on whole values, and an exponent
/// of at least two digits from 1e16 up and below 1e-4.
pub fn real(out: &mut Vec<u8>, value: f64) {
    if value.is_nan() {
        out.extend_from_slice(b"nan");
    } else if (1.0..1e15).contains(&value) && value as u64 as f64 == value {
        integer(out, value as u64);
        out.extend_from_slice(b".0");
    } else if value == 0.0 || value.is_infinite() || (1e-4..1e16).contains(&value.abs()) {
        out.extend_from_slice(ryu::Buffer::new().format(value).as_bytes());
    } else {
        let text = format!("{value:e}");
        let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
        let exponent: i32 = exponent.parse().unwrap_or_default();
        out.extend_from_slice(format!("{mantissa}e{exponent:+03}").as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written<T>(write: fn(&mut Vec<u8>, T), value: T) -> String {
        let mut out = Vec::new();
        write(&mut out, value);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn reals_print_as_in_python() {
        let texts = "0.0 -0.0 5.0 -5.5 0.0001 2e-05 1.23456789e-05 9007199254740992.0 2e+16 \
                     1.5e+300 inf -inf nan";
        for text in texts.split(' ') {
            assert_eq!(written(real, text.parse().unwrap()), text);
        }
    }

    #[test]
    fn text_is_quoted_and_guarded() {
        assert_eq!(written(quoted, r#"say "hi""#), r#""say ""hi""""#);
        assert_eq!(written(quoted, "=1+1"), r#""'=1+1""#);
        assert_eq!(written(minimal, "'@x"), "''@x");
        assert_eq!(written(minimal, "'lambda'"), "'lambda'");
        assert_eq!(written(minimal, "-f(a, b)"), r#""'-f(a, b)""#);
    }
}
