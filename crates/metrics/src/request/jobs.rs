//! rocprofv3's YAML and JSON input.

use super::{Request, words};
use crate::filter::regex;
use crate::syntax::File;
use crate::syntax::yaml::{self, Node, Value};
use crate::{Error, Selection};

/// The texts in a value or in lists of any depth, each with its node.
fn texts<'a, 'f>(node: &'a Node<'f>, key: &str) -> Result<Vec<(&'a str, &'a Node<'f>)>, Error> {
    let Value::List(items) = &node.value else {
        return Ok(vec![(node.text(key)?, node)]);
    };
    let lists: Result<Vec<_>, _> = items.iter().map(|item| texts(item, key)).collect();
    Ok(lists?.concat())
}

/// Whether an option that hsaprof does not have asks for something that it does not do anyway.
fn is_missed(key: &str, value: &Node) -> bool {
    let text = value.text(key).unwrap_or("a list").to_ascii_lowercase();
    !["kernel_trace", "stats", "summary", "pmc_group_interval"].contains(&key)
        && !["", "false", "no", "off", "0"].contains(&text.as_str())
}

pub(super) fn read(file: &File) -> Result<Request, Error> {
    let documents = yaml::parse(file)?;
    let expected = |line| file.error(line, "expected `jobs`, with a list of jobs");
    if documents.is_empty() {
        return Err(expected(0));
    }
    let mut request = Request::default();
    let mut ignored: Vec<(&str, usize)> = Vec::new();
    for document in &documents {
        for job in (document
            .get("jobs")
            .ok_or_else(|| expected(document.line))?)
        .items()
        {
            let (mut selection, mut lists) = (Selection::default(), Vec::new());
            for (name, value) in job.pairs("a job")? {
                let key = name.text("a key")?;
                let pattern = || {
                    let text = value.text(key)?;
                    (regex(text).map(|_| text.to_owned())).map_err(|error| value.error(error))
                };
                match key.replace('-', "_").as_str() {
                    "pmc" => lists.push(value),
                    "pmc_groups" => lists.extend(value.items()),
                    "kernel_include_regex" => selection.include = pattern()?,
                    "kernel_exclude_regex" => selection.exclude = pattern()?,
                    "kernel_iteration_range" => {
                        for (text, node) in texts(value, key)? {
                            let ranges = Selection::parse_iterations(text);
                            (selection.iterations).extend(ranges.map_err(|it| node.error(it))?);
                        }
                    }
                    _ if ignored.iter().any(|it| it.0 == key) => {}
                    _ => ignored.extend(is_missed(key, value).then_some((key, name.line))),
                }
            }
            for list in lists {
                let names = texts(list, "pmc")?.into_iter().flat_map(|(text, node)| {
                    words(text).map(|word| (word, Some(file.place(node.line))))
                });
                request.add(names, &selection)?;
            }
        }
    }
    if let Some(&(_, line)) = ignored.first() {
        let keys: Vec<_> = ignored.iter().map(|it| it.0).collect();
        let text = "only counters and their filters are taken from this file, not";
        request.note(file.place(line), format!("{text} {}", keys.join(", ")));
    }
    Ok(request)
}
