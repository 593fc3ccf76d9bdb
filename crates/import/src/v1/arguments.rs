//! Looks into the arguments of a call. ROCm 2.9 and the databases spell them `(a(1) b(2))`, and
//! later text `(a=1, b=2)`.

use std::ops::Range;

/// Where the value of the argument `name` is.
pub fn find(arguments: &str, name: &str) -> Option<Range<usize>> {
    let bytes = arguments.as_bytes();
    // A kernel's name, which comes first, can hold anything.
    let from = kernel_range(arguments).map_or(0, |kernel| kernel.end);
    memchr::memmem::find_iter(&bytes[from..], name).find_map(|at| {
        let start = from + at + name.len() + 1;
        match (bytes[..from + at].last()?, bytes.get(start - 1)?) {
            (b' ' | b'(', b'(' | b'=') => Some(start..value_end(bytes, start, b",)")?),
            _ => None,
        }
    })
}

/// The stream that the call acts on.
pub fn stream(arguments: &str) -> Option<Range<usize>> {
    find(arguments, "stream").or_else(|| find(arguments, "hStream"))
}

/// The name in a leading `kernel(...)`.
pub fn kernel(arguments: &str) -> Option<&str> {
    Some(&arguments[kernel_range(arguments)?])
}

fn kernel_range(arguments: &str) -> Option<Range<usize>> {
    let list = arguments.strip_prefix('(')?.trim_start();
    let start = arguments.len() - list.strip_prefix("kernel(")?.len();
    Some(start..value_end(arguments.as_bytes(), start, b")")?)
}

/// Whether the first argument is spelt `a(1)`, if there is one with a name.
pub fn is_parenthesised(arguments: &str) -> Option<bool> {
    let list = arguments.strip_prefix('(')?;
    let end = list.find(['(', '='])?;
    super::grammar::is_word(&list[..end]).then(|| list[end..].starts_with('('))
}

/// The first of `ends` outside any parentheses.
fn value_end(bytes: &[u8], start: usize, ends: &[u8]) -> Option<usize> {
    let mut depth = 0_usize;
    let length = bytes[start..].iter().position(|byte| {
        let is_end = depth == 0 && ends.contains(byte);
        match byte {
            b'(' => depth += 1,
            b')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_end
    });
    Some(start + length?)
}
