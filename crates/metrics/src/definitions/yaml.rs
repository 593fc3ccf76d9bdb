//! The SDK's `config.yaml` or `counter_defs.yaml`, in both its layouts.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_saphyr::Spanned;

use super::table::{Fields, Table};
use crate::Error;
use crate::error::quote;
use crate::formula::Language;
use crate::syntax::File;
use crate::syntax::yaml::{self, Words, flatten, line_of};

/// The layout since May 2025 has the one key `rocprofiler-sdk`. The earlier has a key per counter.
#[derive(Default)]
struct Document {
    sdk: Option<Sdk>,
    schema_version: Option<Spanned<String>>,
    counters: Vec<(String, Spanned<EarlierCounter>)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Sdk {
    counters_schema_version: Option<Spanned<String>>,
    counters: Option<Vec<Counter>>,
}

#[derive(Deserialize)]
struct Counter {
    name: String,
    description: Option<String>,
    definitions: Vec<Spanned<Definition>>,
}

#[derive(Deserialize)]
struct EarlierCounter {
    description: Option<String>,
    /// A key is a list such as `gfx908/gfx90a`.
    architectures: Option<BTreeMap<String, Spanned<Definition>>>,
}

#[derive(Deserialize)]
struct Definition {
    architectures: Option<Spanned<Words>>,
    description: Option<String>,
    block: Option<String>,
    event: Option<Spanned<String>>,
    expression: Option<Spanned<String>>,
}

// `#[serde(flatten)]` would lose the lines.
impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Document {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("counter definitions")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "rocprofiler-sdk" => self.sdk = map.next_value()?,
                "schema-version" => self.schema_version = map.next_value()?,
                _ => self.counters.push((key, map.next_value()?)),
            }
        }
        Ok(self)
    }
}

pub(super) fn read(file: &File, table: &mut Table) -> Result<(), Error> {
    let mut reader = Reader { file, table };
    for document in yaml::parse::<Document>(file)? {
        match &document.sdk {
            Some(sdk) => reader.read_current(sdk)?,
            None => reader.read_earlier(&document)?,
        }
    }
    Ok(())
}

struct Reader<'a> {
    file: &'a File,
    table: &'a mut Table,
}

impl Reader<'_> {
    fn read_current(&mut self, sdk: &Sdk) -> Result<(), Error> {
        self.check_version("counters-schema-version", &sdk.counters_schema_version)?;
        for Counter {
            name,
            description,
            definitions,
        } in sdk.counters.iter().flatten()
        {
            for definition in definitions {
                let architectures = definition.value.architectures.as_ref();
                let architectures =
                    architectures.ok_or_else(|| self.lacks_architectures(name, definition))?;
                let scopes = flatten(architectures).into_iter().map(|(scope, _)| scope);
                self.define(name, description, definition, scopes)?;
            }
        }
        Ok(())
    }

    fn read_earlier(&mut self, document: &Document) -> Result<(), Error> {
        self.check_version("schema-version", &document.schema_version)?;
        for (name, counter) in &document.counters {
            let definitions = counter.value.architectures.as_ref();
            let definitions = definitions.ok_or_else(|| self.lacks_architectures(name, counter))?;
            for (scopes, definition) in definitions {
                self.define(
                    name,
                    &counter.value.description,
                    definition,
                    scopes.split('/'),
                )?;
            }
        }
        Ok(())
    }

    fn lacks_architectures<T>(&self, name: &str, place: &Spanned<T>) -> Error {
        self.file.error(
            line_of(place),
            format!("{} has no `architectures`", quote(name)),
        )
    }

    fn check_version(&self, key: &str, version: &Option<Spanned<String>>) -> Result<(), Error> {
        match version {
            Some(version) if version.value != "1" => {
                let cause = format!("{key} is {}, and only 1 is known", quote(&version.value));
                Err(self.file.error(line_of(version), cause))
            }
            _ => Ok(()),
        }
    }

    fn define<'s>(
        &mut self,
        name: &str,
        counter_description: &Option<String>,
        definition: &Spanned<Definition>,
        mut scopes: impl Iterator<Item = &'s str>,
    ) -> Result<(), Error> {
        let Definition {
            description,
            block,
            event,
            expression,
            ..
        } = &definition.value;
        let description = description.as_ref().or(counter_description.as_ref());
        let fields = Fields {
            name,
            description: description.map_or("", String::as_str),
            block: block.as_deref().unwrap_or_default(),
            event: event.as_ref().map_or("", |event| &event.value),
            expression: expression
                .as_ref()
                .map_or("", |expression| &expression.value),
            line: expression
                .as_ref()
                .or(event.as_ref())
                .map_or(line_of(definition), line_of),
        };
        let entry = fields.entry(self.file, Language::Sdk)?;
        scopes.try_for_each(|scope| self.table.define(scope.trim(), &entry))
    }
}
