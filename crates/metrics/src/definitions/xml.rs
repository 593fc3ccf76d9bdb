//! The definition files of rocprofiler v1 and rocprofv2.

use std::path::PathBuf;

use super::table::{Fields, GLOBAL, Table};
use crate::Error;
use crate::formula::Language;
use crate::syntax::File;
use crate::syntax::xml::{self, Element};

const MAX_INCLUDE_DEPTH: usize = 16;

pub(super) fn read(file: &File, table: &mut Table) -> Result<(), Error> {
    // Some releases ship this pair with no `#include` between them.
    let basic = file.path.with_file_name("basic_counters.xml");
    let mut done = Vec::new();
    if file.path.ends_with("derived_counters.xml") && basic.is_file() {
        read_once(&File::read(&basic)?, table, &mut Vec::new(), &mut done)?;
    }
    read_once(file, table, &mut Vec::new(), &mut done)
}

/// `open` are the files that include this one, and `done` those that were read to their end.
fn read_once(
    file: &File,
    table: &mut Table,
    open: &mut Vec<PathBuf>,
    done: &mut Vec<PathBuf>,
) -> Result<(), Error> {
    let identity = |file: &File| file.path.canonicalize().unwrap_or(file.path.to_path_buf());
    if done.contains(&identity(file)) {
        return Ok(());
    }
    open.push(identity(file));
    for (line, name) in xml::includes(file) {
        let other = File::read(&file.path.parent().unwrap_or(&file.path).join(name))
            .map_err(|error| file.error(line, format!("cannot include {error}")))?;
        if open.contains(&identity(&other)) {
            return Err(file.error(line, format!("{name} includes itself")));
        } else if open.len() > MAX_INCLUDE_DEPTH {
            let cause = format!("includes are nested more than {MAX_INCLUDE_DEPTH} deep");
            return Err(file.error(line, cause));
        }
        read_once(&other, table, open, done)?;
    }
    done.extend(open.pop());
    read_scope(file, GLOBAL, &xml::parse(file)?, table)
}

fn read_scope(file: &File, scope: &str, all: &[Element], table: &mut Table) -> Result<(), Error> {
    for element in all {
        if element.tag == "metric" {
            let value = |name| {
                element
                    .attribute(name)
                    .map_or("", |attribute| &attribute.value)
            };
            let fields = Fields {
                name: value("name"),
                description: value("descr"),
                block: value("block"),
                event: value("event"),
                expression: value("expr"),
                line: element
                    .attribute("expr")
                    .map_or(element.line, |formula| formula.line),
            };
            table.define(scope, &fields.entry(file, Language::V1)?)?;
            continue;
        }
        read_scope(file, &element.tag, &element.children, table)?;
        if let Some(base) = element
            .attribute("base")
            .filter(|base| base.value != element.tag)
        {
            let cause = format!("the base {} is not defined before this line", base.value);
            let inherited = table.scope(&base.value).map(<[_]>::to_vec);
            for entry in inherited.ok_or_else(|| file.error(base.line, cause))? {
                table.add(&element.tag, &entry);
            }
        }
    }
    Ok(())
}
