//! The one rule for the names of kernels.

use hsaprof_capture::names::display_name;

/// The name as a programmer knows it: demangled, and without what a profiler made of the symbol's
/// `.kd`. rocprof v1 writes `f() [clone .kd]`, and rocprofv2 `f() (.kd)`.
pub fn kernel_display_name(name: &str) -> String {
    let endings = [" [clone .kd]", " (.kd)"];
    let stem = endings.iter().find_map(|ending| name.strip_suffix(ending));
    display_name(stem.unwrap_or(name).as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_one_name() {
        for name in [
            "_Z1fPi",
            "_Z1fPi.kd",
            "f(int*)",
            "f(int*) [clone .kd]",
            "f(int*) (.kd)",
        ] {
            assert_eq!(kernel_display_name(name), "f(int*)");
        }
        assert_eq!(kernel_display_name("plain.kd"), "plain");
    }
}
