//! Stacks, and the module for Python.

mod native;
mod python;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::harness::*;

/// The calls of each group of `stats --by KEY`. Those without the key are under an empty name.
pub fn groups(bed: &Bed, key: &str) -> BTreeMap<String, u64> {
    let output = bed
        .hsaprof(&["stats", "--json", "--by", key, "out"])
        .run()
        .success();
    let json: Value = serde_json::from_str(&output.stdout).unwrap();
    let groups = json["groups"].as_array().unwrap().iter();
    groups
        .map(|group| {
            (
                group["name"].as_str().unwrap_or_default().into(),
                group["calls"].as_u64().unwrap(),
            )
        })
        .collect()
}

/// Each `file:line` that ends with a comment, and what that says.
fn comments(source: &Path) -> Vec<(String, String)> {
    let text = fs::read_to_string(source).unwrap();
    let comment = |(number, line): (u32, &str)| {
        let (_, comment) = line.split_once("  # ").or(line.split_once("  // "))?;
        Some((format!("{}:{number}", source.display()), comment.into()))
    };
    (1..).zip(text.lines()).filter_map(comment).collect()
}

fn line_that(source: &Path, says: &str) -> String {
    comments(source)
        .into_iter()
        .find(|(_, comment)| comment == says)
        .unwrap()
        .0
}

/// What the comments of a program say that `--by line` must give.
pub fn launches_in(source: &Path) -> BTreeMap<String, u64> {
    let count = |(line, comment): (String, String)| {
        Some((line, comment.strip_prefix("launches ")?.parse().unwrap()))
    };
    comments(source).into_iter().filter_map(count).collect()
}

/// The functions of each line of `convert -f folded`, outermost first.
fn folded(bed: &Bed) -> Vec<Vec<String>> {
    bed.hsaprof(&["convert", "-i", "out", "-f", "folded", "-d", "."])
        .run()
        .success();
    let function = |frame: &str| frame.split(" (").next().unwrap().to_owned();
    let text = fs::read_to_string(bed.path("out.folded")).unwrap();
    text.lines()
        .map(|line| {
            line.rsplit_once(' ')
                .unwrap()
                .0
                .split(';')
                .map(function)
                .collect()
        })
        .collect()
}

fn warnings(bed: &Bed) -> String {
    Stats::read(bed).json["warnings"].to_string()
}
