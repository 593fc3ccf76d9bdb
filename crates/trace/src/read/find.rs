//! Finds the files that the user means, and the reader for each.

use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::{Claim, Probe, READERS, Reader};
use crate::error::InFile;
use crate::source::Source;
use crate::sqlite::{self, Database};
use crate::{Context, Error, Result};

/// Files that are read together.
pub(super) struct Group {
    pub(super) reader: &'static Reader,
    pub(super) files: Vec<Source>,
}

pub(super) fn groups(inputs: &[impl AsRef<Path>], context: &Context) -> Result<Vec<Group>> {
    let mut groups = IndexMap::<_, Group>::new();
    for input in inputs {
        let input = input.as_ref();
        for path in files(input)? {
            let source = Source::new(&path, context)?;
            let head = source.head()?;
            let database = head.starts_with(sqlite::MAGIC);
            let database = database.then(|| Database::open(&source)).transpose()?;
            let probe = Probe {
                source: &source,
                head: &head,
                database: database.as_ref(),
            };
            let claim = (READERS.iter()).find_map(|&it| Some((it, (it.recognise)(&probe)?)));
            let (reader, key) = match claim {
                Some((reader, Claim::Alone)) => (reader, (path, String::new())),
                Some((reader, Claim::Group(key))) => (reader, (path.with_file_name(""), key)),
                _ if path != input => continue,
                Some((_, Claim::NoEvents(cause))) => return Err(Error::file(&path, cause)),
                None => return Err(Error::file(&path, "not in a format that hsaprof reads")),
            };
            let files = Vec::new();
            let group = groups.entry((reader.name, key));
            group.or_insert(Group { reader, files }).files.push(source);
        }
    }
    Ok(groups.into_values().collect())
}

fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut all = Vec::new();
    for entry in fs::read_dir(path).in_file(path)? {
        all.extend(files(&entry.in_file(path)?.path())?);
    }
    all.sort();
    Ok(all)
}
