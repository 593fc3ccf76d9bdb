//! The library's modules use only the layers below them.

use std::fs;
use std::path::Path;

/// From the bottom up, as `src/lib.rs` describes them.
const LAYERS: [&str; 9] = [
    "sys",
    "record",
    "counters",
    "stacks",
    "dispatch",
    "tracing",
    "counter_api",
    "v1",
    "entry",
];

fn assert_uses_only(path: &Path, allowed: &[&str]) {
    if path.is_dir() {
        for entry in fs::read_dir(path).unwrap() {
            assert_uses_only(&entry.unwrap().path(), allowed);
        }
        return;
    }
    let text = fs::read_to_string(path).unwrap();
    let code = text.lines().filter(|line| !line.trim().starts_with("//"));
    for rest in code.flat_map(|line| line.split("crate::").skip(1)) {
        let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
        let module = rest.split(|letter| !is_in_name(letter)).next().unwrap();
        assert!(
            allowed.contains(&module),
            "{} uses crate::{rest}",
            path.display()
        );
    }
}

#[test]
fn no_module_uses_a_higher_layer() {
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        if name != "lib" {
            let layer = LAYERS.iter().position(|&layer| layer == name);
            assert_uses_only(&path, &LAYERS[..=layer.expect(name)]);
        }
    }
}
