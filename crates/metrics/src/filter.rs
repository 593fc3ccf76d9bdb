//! Which dispatches get counters.

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::error::quote;

/// The conditions of a [`Filter`]. A dispatch must meet all that are not empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Selection {
    /// A regular expression to be found in the kernel's name.
    pub include: String,
    /// One not to be found there.
    pub exclude: String,
    /// Texts of which the name must contain one.
    pub kernels: Vec<String>,
    /// First and last launches of each kernel, counted from 1.
    pub iterations: Vec<(u64, u64)>,
    /// First and last dispatches of the process, counted from 0.
    pub dispatches: Vec<(u64, u64)>,
    /// Positions among the visible GPUs.
    pub gpus: Vec<u32>,
    /// Only so many launches of each kernel with each grid and workgroup.
    pub launches_per_shape: Option<u64>,
    /// A regular expression for kernels that are not counted, and that wait for no counted one.
    pub unhindered: String,
}

fn invalid(cause: String) -> Error {
    Error::Filter { cause }
}

impl Selection {
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("these types are all JSON")
    }

    /// Reads rocprofv3's notation, such as `[1, 2, [5-8]]`. `5-` has no end.
    pub fn parse_iterations(text: &str) -> Result<Vec<(u64, u64)>, Error> {
        let text = text.split('-').map(str::trim).collect::<Vec<_>>().join("-");
        let range = |word: &str| {
            let (first, last) = word.split_once('-').unwrap_or((word, word));
            let last = if last.is_empty() {
                u64::MAX
            } else {
                last.parse().ok()?
            };
            Some((first.parse().ok()?, last)).filter(|&(first, last)| first <= last && last > 0)
        };
        text.split(|c: char| c.is_whitespace() || "[],".contains(c))
            .filter(|word| !word.is_empty())
            .map(|word| {
                range(word).ok_or_else(|| {
                    let word = quote(word);
                    invalid(format!(
                        "{word} is not an iteration or a range such as 5-8, counted from 1"
                    ))
                })
            })
            .collect()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    selection: Selection,
    include: Option<Regex>,
    exclude: Option<Regex>,
    unhindered: Option<Regex>,
}

pub(crate) fn regex(pattern: &str) -> Result<Option<Regex>, Error> {
    let regex = (!pattern.is_empty()).then(|| Regex::new(pattern));
    regex.transpose().map_err(|error| {
        invalid(format!(
            "{} is not a regular expression: {error}",
            quote(pattern)
        ))
    })
}

impl Filter {
    pub fn new(selection: &Selection) -> Result<Self, Error> {
        Ok(Self {
            selection: selection.clone(),
            include: regex(&selection.include)?,
            exclude: regex(&selection.exclude)?,
            unhindered: regex(&selection.unhindered)?,
        })
    }

    /// Reads what [`Selection::to_json`] wrote. Any key may be left out.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        let selection = serde_json::from_str(text);
        Self::new(&selection.map_err(|error| invalid(format!("not a valid filter: {error}")))?)
    }

    pub fn takes_kernel(&self, demangled_name: &str) -> bool {
        let (name, parts) = (demangled_name, &self.selection.kernels);
        self.include
            .as_ref()
            .is_none_or(|regex| regex.is_match(name))
            && !self
                .exclude
                .as_ref()
                .is_some_and(|regex| regex.is_match(name))
            && (parts.is_empty() || parts.iter().any(|part| name.contains(part)))
    }

    pub fn leaves_unhindered(&self, demangled_name: &str) -> bool {
        self.unhindered
            .as_ref()
            .is_some_and(|regex| regex.is_match(demangled_name))
    }

    pub fn launches_per_shape(&self) -> Option<u64> {
        self.selection.launches_per_shape
    }

    /// `dispatch_id` counts from 0 in the process, and `occurrence` from 1 for each kernel name.
    pub fn takes_dispatch(&self, dispatch_id: u64, gpu_index: u32, occurrence: u64) -> bool {
        let within = |ranges: &[(u64, u64)], number| {
            ranges.is_empty()
                || ranges
                    .iter()
                    .any(|&(first, last)| (first..=last).contains(&number))
        };
        let selection = &self.selection;
        within(&selection.dispatches, dispatch_id)
            && within(&selection.iterations, occurrence)
            && (selection.gpus.is_empty() || selection.gpus.contains(&gpu_index))
    }
}
