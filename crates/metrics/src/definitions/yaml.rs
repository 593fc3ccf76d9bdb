//! The SDK's `counter_defs.yaml`, in both its layouts.

use super::table::{Fields, Table};
use crate::Error;
use crate::error::quote;
use crate::formula::Language;
use crate::syntax::File;
use crate::syntax::yaml::{self, Node};

pub(super) fn read(file: &File, table: &mut Table) -> Result<(), Error> {
    let mut reader = Reader { file, table };
    for document in yaml::parse(file)? {
        match document.get("rocprofiler-sdk") {
            Some(root) => reader.list(root)?,
            None => reader.map(&document)?,
        }
    }
    Ok(())
}

fn text<'a>(node: &'a Node, key: &str) -> Result<&'a str, Error> {
    node.get(key).map_or(Ok(""), |value| value.text(key))
}

fn required<'a, 'f>(node: &'a Node<'f>, key: &str, owner: &str) -> Result<&'a Node<'f>, Error> {
    (node.get(key)).ok_or_else(|| node.error(format!("{owner} has no `{key}`")))
}

fn check_version(root: &Node, key: &str) -> Result<(), Error> {
    match (root.get(key), text(root, key)?) {
        (Some(node), version) if version != "1" => {
            Err(node.error(format!("{key} is {}, and only 1 is known", quote(version))))
        }
        _ => Ok(()),
    }
}

struct Reader<'a> {
    file: &'a File,
    table: &'a mut Table,
}

impl Reader<'_> {
    /// The layout since May 2025.
    fn list(&mut self, root: &Node) -> Result<(), Error> {
        check_version(root, "counters-schema-version")?;
        for counter in required(root, "counters", "rocprofiler-sdk")?.items() {
            let name = required(counter, "name", "a counter")?.text("name")?;
            for definition in required(counter, "definitions", name)?.items() {
                let architectures = (required(definition, "architectures", name)?.items().iter())
                    .map(|it| it.text("an architecture"))
                    .collect::<Result<Vec<_>, _>>()?;
                self.define(name, counter, definition, architectures)?;
            }
        }
        Ok(())
    }

    /// The earlier layout, with a key per counter.
    fn map(&mut self, root: &Node) -> Result<(), Error> {
        check_version(root, "schema-version")?;
        for (key, counter) in root.pairs("a file of definitions")? {
            let name = key.text("a name")?;
            if name == "schema-version" {
                continue;
            }
            let definitions = (counter.get("architectures"))
                .ok_or_else(|| key.error(format!("{} has no `architectures`", quote(name))))?;
            for (architectures, definition) in definitions.pairs("architectures")? {
                let architectures = architectures.text("a key")?.split('/').collect();
                self.define(name, counter, definition, architectures)?;
            }
        }
        Ok(())
    }

    fn define(
        &mut self,
        name: &str,
        counter: &Node,
        definition: &Node,
        architectures: Vec<&str>,
    ) -> Result<(), Error> {
        let meaning = definition.get("expression").or(definition.get("event"));
        let fields = Fields {
            name,
            description: match text(definition, "description")? {
                "" => text(counter, "description")?,
                own => own,
            },
            block: text(definition, "block")?,
            event: text(definition, "event")?,
            expression: text(definition, "expression")?,
            line: meaning.unwrap_or(definition).line,
        };
        let entry = fields.entry(self.file, Language::Sdk)?;
        (architectures.iter()).try_for_each(|scope| self.table.define(scope.trim(), &entry))
    }
}
