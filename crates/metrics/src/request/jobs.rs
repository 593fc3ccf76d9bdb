//! rocprofv3's YAML and JSON input.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::Spanned;

use super::{Request, words};
use crate::filter::regex;
use crate::syntax::File;
use crate::syntax::yaml::{self, Words, flatten, line_of};
use crate::{Error, Selection};

#[derive(Deserialize)]
struct Document {
    jobs: Option<Vec<Spanned<Job>>>,
}

#[derive(Deserialize)]
struct Job {
    pmc: Option<Spanned<Words>>,
    #[serde(alias = "pmc-groups")]
    pmc_groups: Option<Vec<Spanned<Words>>>,
    #[serde(alias = "kernel-include-regex")]
    kernel_include_regex: Option<Spanned<String>>,
    #[serde(alias = "kernel-exclude-regex")]
    kernel_exclude_regex: Option<Spanned<String>>,
    #[serde(alias = "kernel-iteration-range")]
    kernel_iteration_range: Option<Spanned<Words>>,
    #[serde(flatten)]
    other_options: BTreeMap<String, Value>,
}

impl Job {
    fn selection(&self, file: &File) -> Result<Selection, Error> {
        let pattern = |text: &Option<Spanned<String>>| match text {
            None => Ok(String::new()),
            Some(text) => match regex(&text.value) {
                Ok(_) => Ok(text.value.clone()),
                Err(error) => Err(file.error(line_of(text), error)),
            },
        };
        let mut selection = Selection {
            include: pattern(&self.kernel_include_regex)?,
            exclude: pattern(&self.kernel_exclude_regex)?,
            ..Selection::default()
        };
        for (text, line) in self.kernel_iteration_range.iter().flat_map(flatten) {
            let ranges =
                Selection::parse_iterations(text).map_err(|error| file.error(line, error))?;
            selection.iterations.extend(ranges);
        }
        Ok(selection)
    }

    /// The options that ask for something which hsaprof does not do anyway.
    fn ignored_options(&self) -> impl Iterator<Item = &str> {
        let always_done = ["kernel_trace", "stats", "summary", "pmc_group_interval"];
        let is_off = |value: &Value| {
            let text = value.to_string().to_ascii_lowercase();
            ["", "null", "false", "no", "off", "0"].contains(&text.trim_matches('"'))
        };
        self.other_options
            .iter()
            .filter(move |(key, value)| !always_done.contains(&key.as_str()) && !is_off(value))
            .map(|(key, _)| key.as_str())
    }
}

pub(super) fn read(file: &File) -> Result<Request, Error> {
    let documents = yaml::parse::<Spanned<Document>>(file)?;
    let no_jobs = |line| file.error(line, "expected `jobs`, with a list of jobs");
    if documents.is_empty() {
        return Err(no_jobs(0));
    }
    let mut request = Request::default();
    let (mut ignored, mut first_ignored_line) = (BTreeSet::new(), None);
    for document in &documents {
        let jobs = document.value.jobs.as_ref();
        for job in jobs.ok_or_else(|| no_jobs(line_of(document)))? {
            ignored.extend(job.value.ignored_options());
            if !ignored.is_empty() {
                first_ignored_line.get_or_insert(line_of(job));
            }
            let selection = job.value.selection(file)?;
            for list in job
                .value
                .pmc
                .iter()
                .chain(job.value.pmc_groups.iter().flatten())
            {
                let names = flatten(list).into_iter().flat_map(|(text, line)| {
                    words(text).map(move |name| (name, Some(file.place(line))))
                });
                request.add(names, &selection)?;
            }
        }
    }
    if let Some(line) = first_ignored_line {
        let keys: Vec<_> = ignored.into_iter().collect();
        let text = "only counters and their filters are taken from this file, not";
        request.note(file.place(line), format!("{text} {}", keys.join(", ")));
    }
    Ok(request)
}
