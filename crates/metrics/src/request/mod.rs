//! The input files of rocprof and rocprofv3.

mod jobs;
mod v1;

use std::path::Path;

use crate::error::quote;
use crate::syntax::File;
use crate::{Error, Place, Selection};

/// What a file or a command line asks for.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Request {
    pub groups: Vec<Group>,
    /// What the file says that has no effect.
    pub notes: Vec<String>,
}

/// The names of one line or job, and the dispatches that they are for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Group {
    pub names: Vec<String>,
    /// By name. Empty for a command line.
    pub places: Vec<Place>,
    pub selection: Selection,
}

/// Commas and blanks both separate. Spreadsheets add quotes and semicolons.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || ",;\"".contains(c))
        .filter(|word| !word.is_empty())
}

impl Request {
    /// Reads text, XML, YAML or JSON, which is told by content.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let file = File::read(path)?;
        let has_jobs = |line: &str| line.starts_with("jobs") || line.starts_with('{');
        let mut request = if file.is_xml() {
            v1::read_xml(&file)
        } else if file.content().any(has_jobs) || file.has_extension(&["yaml", "yml", "json"]) {
            jobs::read(&file)
        } else {
            v1::read_text(&file)
        }?;
        if file.has_replacements {
            request.note(file.place(0), "bytes that are not UTF-8 were replaced");
        }
        Ok(request)
    }

    /// Adds the names of a command line.
    pub fn add_names(&mut self, names: &[String]) -> Result<(), Error> {
        let names = names
            .iter()
            .flat_map(|list| words(list))
            .map(|name| (name, None));
        self.add(names, &Selection::default())
    }

    /// A name that ends in `:device=N` is for that GPU alone, and so goes into another group.
    fn add<'a>(
        &mut self,
        names: impl IntoIterator<Item = (&'a str, Option<Place>)>,
        selection: &Selection,
    ) -> Result<(), Error> {
        let first = self.groups.len();
        for (text, place) in names {
            let (mut name, mut selection) = (text, selection.clone());
            if let Some((plain, device)) = text.split_once(":device=") {
                let cause = format!("{} does not end in the number of a GPU", quote(text));
                let device = device.parse().map_err(|_| match &place {
                    Some(place) => place.error(cause),
                    None => Error::Filter { cause },
                })?;
                (name, selection.gpus) = (plain, vec![device]);
            }
            let known =
                (first..self.groups.len()).find(|&group| self.groups[group].selection == selection);
            let position = known.unwrap_or(self.groups.len());
            if known.is_none() {
                self.groups.push(Group {
                    names: Vec::new(),
                    places: Vec::new(),
                    selection,
                });
            }
            self.groups[position].names.push(name.into());
            self.groups[position].places.extend(place);
        }
        Ok(())
    }

    fn note(&mut self, place: Place, text: impl std::fmt::Display) {
        self.notes.push(format!("{place}: {text}"));
    }
}
