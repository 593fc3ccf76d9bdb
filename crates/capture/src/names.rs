//! The forms in which a kernel's symbol is shown.

use std::fmt::Write;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// Stands in for the symbol of a kernel whose record was in a damaged part of the capture.
pub const LOST: &[u8] = b"<name lost>";

/// The demangler recurses. This depth is safe on the stack of any thread.
const SHALLOW: u32 = 64;
/// Template libraries nest deeper, and get a thread with the stack for it.
const DEEP: u32 = 1024;
const DEEP_STACK_BYTES: usize = 64 << 20;

/// The name as a programmer knows it: demangled, and without `.kd`.
pub fn display_name(symbol: &[u8]) -> String {
    let stem = symbol.strip_suffix(b".kd").unwrap_or(symbol);
    demangle(stem).unwrap_or_else(|| text(stem))
}

/// The name of a function on the host, without its parameters and its result.
pub fn function_name(symbol: &[u8]) -> String {
    let print = DemangleOptions::new().no_params().no_return_type();
    demangle_as(print, symbol).unwrap_or_else(|| text(symbol))
}

/// The name as rocprofiler v1 gives it: `f(int*) [clone .kd]`, or `plain.kd`.
pub fn v1_name(symbol: &[u8]) -> String {
    match symbol.strip_suffix(b".kd") {
        Some(stem) => demangle(stem).map(|name| name + " [clone .kd]"),
        None => demangle(symbol),
    }
    .unwrap_or_else(|| text(symbol))
}

/// `name` with control characters escaped, so that it can neither end a line nor steer a terminal.
pub fn on_one_line(name: &str) -> String {
    let mut line = String::with_capacity(name.len());
    for character in name.chars() {
        if character.is_control() {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line
}

/// A range's `text` with `#` for each number, and without one at its end:
/// `ProfilerStep#7` gives `ProfilerStep`.
pub fn pattern(text: &str) -> String {
    let mut pattern = String::new();
    write_pattern(text, &mut pattern);
    pattern
}

/// [`pattern`], into a buffer.
pub fn write_pattern(text: &str, pattern: &mut String) {
    pattern.clear();
    for character in text.chars() {
        if !character.is_ascii_digit() {
            pattern.push(character);
        } else if !pattern.ends_with('#') {
            pattern.push('#');
        }
    }
    if pattern.ends_with('#') {
        let stem = pattern.trim_end_matches(['#', ' ', '_', '-', ':', '=', '/', '.']);
        pattern.truncate(stem.len().max(1));
    }
}

/// Bytes that are not UTF-8 become `\xNN`, which keeps different symbols different.
fn text(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        let _ = write!(text, "{}{}", chunk.valid(), chunk.invalid().escape_ascii());
    }
    text
}

fn demangle(symbol: &[u8]) -> Option<String> {
    demangle_as(DemangleOptions::new(), symbol)
}

fn demangle_as(print: DemangleOptions, symbol: &[u8]) -> Option<String> {
    // The demangler would also take a C kernel named `f` for the type `float`.
    if !symbol.starts_with(b"_Z") {
        return None;
    }
    demangle_within(SHALLOW, print, symbol).or_else(|| {
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(DEEP_STACK_BYTES);
            let thread = thread.spawn_scoped(scope, || demangle_within(DEEP, print, symbol));
            thread.ok()?.join().ok()?
        })
    })
}

fn demangle_within(depth: u32, print: DemangleOptions, symbol: &[u8]) -> Option<String> {
    let parse = ParseOptions::default().recursion_limit(depth);
    let print = print.recursion_limit(depth);
    let symbol = Symbol::new_with_options(symbol, &parse).ok()?;
    symbol.demangle_with_options(&print).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_take_both_forms() {
        let cases: [(&[u8], _, _); 6] = [
            (b"_Z3fooPi.kd", "foo(int*)", "foo(int*) [clone .kd]"),
            (b"_Z3fooPi", "foo(int*)", "foo(int*)"),
            (b"DummyKernel.kd", "DummyKernel", "DummyKernel.kd"),
            (b"f.kd", "f", "f.kd"),
            (b"_Z999.kd", "_Z999", "_Z999.kd"),
            (b"a\xffb.kd", r"a\xffb", r"a\xffb.kd"),
        ];
        for (symbol, display, v1) in cases {
            assert_eq!((&*display_name(symbol), &*v1_name(symbol)), (display, v1));
        }
    }

    #[test]
    fn deep_nesting_is_demangled_up_to_a_limit() {
        let nested = |depth| format!("_Z1fI{}i{}Evv", "1aI".repeat(depth), "E".repeat(depth));
        assert!(display_name(nested(40).as_bytes()).starts_with("void f<a<a<"));
        assert_eq!(display_name(nested(10_000).as_bytes()), nested(10_000));
    }

    #[test]
    fn control_characters_are_escaped() {
        assert_eq!(on_one_line("a\n\u{1b}[0m\"é"), "a\\n\\u{1b}[0m\"é");
    }
}
