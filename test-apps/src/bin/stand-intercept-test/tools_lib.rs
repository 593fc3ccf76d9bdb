//! Reads `HSA_TOOLS_LIB` as the runtime does, so that both arrive at the same libraries.

use std::ffi::OsString;
use std::mem::take;
use std::os::unix::ffi::OsStringExt;

use anyhow::{Result, ensure};

pub fn names() -> Result<Vec<OsString>> {
    let names = split(std::env::var_os("HSA_TOOLS_LIB").unwrap_or_default());
    ensure!(
        !names.is_empty(),
        "HSA_TOOLS_LIB is not set. Set it to the profiler library to test, such as libhsaprof.so \
         in the directory that `hsaprof lib-dir` prints, or run `hsaprof selftest`"
    );
    Ok(names)
}

/// Spaces separate names, except between double quotes, and a backslash escapes any byte. An
/// opening quote discards the text that touches it, and a closing quote ends the name.
fn split(list: OsString) -> Vec<OsString> {
    let (mut names, mut name, mut quoted) = (Vec::new(), Vec::new(), false);
    let mut kept = 0;
    let mut bytes = list.into_vec().into_iter();
    while let Some(byte) = bytes.next() {
        match (byte, quoted) {
            (b'\\', _) => {
                name.extend(bytes.next());
                kept = name.len();
            }
            (b'"', false) => {
                name.truncate(kept);
                quoted = true;
            }
            (b'"', true) | (b' ', false) => {
                names.push(take(&mut name));
                (kept, quoted) = (0, false);
            }
            _ => name.push(byte),
        }
    }
    names.push(name);
    names.retain(|name| !name.is_empty());
    names.into_iter().map(OsString::from_vec).collect()
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn names_are_split_as_the_runtime_splits_them() {
        let cases: [(&str, &[&str]); 7] = [
            ("", &[]),
            (" a.so  b.so ", &["a.so", "b.so"]),
            (r#""/my tools/a.so" b.so"#, &["/my tools/a.so", "b.so"]),
            (r"/my\ tools/a.so", &["/my tools/a.so"]),
            (r#""a\"b\\c.so""#, &[r#"a"b\c.so"#]),
            (r#""a.so"b.so"#, &["a.so", "b.so"]),
            (r#"lost"a.so""#, &["a.so"]),
        ];
        for (list, names) in cases {
            assert_eq!(split(list.into()), names, "{list}");
        }
    }
}
