//! Text input, which rocprof and rocprofv3 share, and rocprof's XML input. In both, a filter
//! applies to the whole file, and the last of each kind wins.

use super::{Request, words};
use crate::error::quote;
use crate::syntax::{File, xml};
use crate::{Error, Place, Selection};

const NO_TRACES: &str = "is ignored: API calls and threads are not traced";

/// `3:9` is 3 to 8, `3:` is 3 onwards, and `3` is that one. So is `3:3`, as people mean it.
fn range(text: &str) -> Option<Vec<(u64, u64)>> {
    let text = text.trim_matches(|c: char| c.is_whitespace() || ",;\"".contains(c));
    if text.is_empty() {
        return Some(Vec::new());
    }
    let (first, end) = text.split_once(':').unwrap_or((text, text));
    let first: u64 = first.trim().parse().ok()?;
    let last = match end.trim() {
        "" => u64::MAX,
        end => end
            .parse()
            .ok()
            .filter(|&end: &u64| end >= first)?
            .saturating_sub(1),
    };
    Some(vec![(first, last.max(first))])
}

/// False if `key` is not a filter.
fn filter(selection: &mut Selection, key: &str, value: &str, at: &Place) -> Result<bool, Error> {
    let wrong = |what| at.error(format!("{} is not {what}", quote(value.trim())));
    match key {
        "range" => {
            selection.dispatches =
                range(value).ok_or_else(|| wrong("a range such as 3:9, 3: or 3"))?;
        }
        "gpu" | "gpu_index" => {
            let gpus: Result<_, _> = words(value).map(str::parse).collect();
            selection.gpus = gpus.map_err(|_| wrong("a list of GPU numbers"))?;
        }
        "kernel" => selection.kernels = words(value).map(String::from).collect(),
        _ => return Ok(false),
    }
    Ok(true)
}

fn finish(
    mut request: Request,
    lists: Vec<(&str, Place)>,
    selection: &Selection,
) -> Result<Request, Error> {
    for (list, place) in lists {
        request.add(
            words(list).map(|name| (name, Some(place.clone()))),
            selection,
        )?;
    }
    Ok(request)
}

pub(super) fn read_text(file: &File) -> Result<Request, Error> {
    let (mut request, mut selection, mut lists) = <(Request, Selection, Vec<_>)>::default();
    let (mut understood, mut first_ignored) = (false, 0);
    for (number, line) in (1..).zip(file.text.lines()) {
        let line = line.split('#').next().unwrap_or_default().trim();
        if words(line).next().is_none() {
            continue;
        }
        let place = file.place(number);
        let (key, value) = line.split_once(':').unwrap_or_default();
        let key = key.trim().trim_start_matches('"').to_ascii_lowercase();
        if key == "pmc" {
            lists.push((value, place));
        } else if ["hsa", "hip", "att"].contains(&key.as_str()) {
            request.note(place, format!("`{key}` {NO_TRACES}"));
        } else if !filter(&mut selection, &key, value, &place)? {
            let text = "is ignored: it does not start with pmc:, range:, gpu: or kernel:";
            request.note(place, format!("{} {text}", quote(line)));
            first_ignored = if first_ignored == 0 {
                number
            } else {
                first_ignored
            };
            continue;
        }
        understood = true;
    }
    if !understood {
        return Err(file.error(first_ignored, "expected a line such as `pmc: SQ_WAVES`"));
    }
    finish(request, lists, &selection)
}

pub(super) fn read_xml(file: &File) -> Result<Request, Error> {
    let (mut request, mut selection, mut lists) = <(Request, Selection, Vec<_>)>::default();
    let elements = xml::parse(file)?;
    if elements.is_empty() {
        return Err(file.error(0, "expected <metric name=...></metric>"));
    }
    for element in &elements {
        let place = file.place(element.line);
        match element.tag.as_str() {
            "metric" => {}
            "trace" => {
                request.note(place, format!("<trace> {NO_TRACES}"));
                continue;
            }
            tag => return Err(place.error(format!("expected <metric> or <trace>, found <{tag}>"))),
        }
        for xml::Attribute { name, value, line } in &element.attributes {
            let place = file.place(*line);
            if name == "name" {
                lists.push((value.as_str(), place));
            } else if name == "set" {
                request.note(place, "`set` is ignored: every dispatch gets every counter");
            } else if !filter(&mut selection, name, value, &place)? {
                request.note(place, format!("`{name}` is ignored"));
            }
        }
    }
    finish(request, lists, &selection)
}
