//! The definitions of one source, by scope: an architecture, a family, or `global`.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::error::quote;
use crate::formula::{Language, is_name_character, split_instance};
use crate::syntax::File;
use crate::{Entry, Error};

pub(super) const GLOBAL: &str = "global";

#[derive(Default)]
pub(super) struct Table {
    scopes: BTreeMap<String, Scope>,
}

#[derive(Default)]
struct Scope {
    entries: Vec<Arc<Entry>>,
    positions: HashMap<String, usize>,
}

impl Table {
    /// Returns the entry that already has this name, and stays.
    pub fn add(&mut self, scope: &str, entry: &Arc<Entry>) -> Option<&Entry> {
        let scope = self.scopes.entry(scope.into()).or_default();
        if let Some(&position) = scope.positions.get(&entry.name) {
            return Some(&scope.entries[position]);
        }
        scope
            .positions
            .insert(entry.name.clone(), scope.entries.len());
        scope.entries.push(entry.clone());
        None
    }

    /// Like [`Self::add`], but a name must not change its meaning.
    pub fn define(&mut self, scope: &str, new: &Arc<Entry>) -> Result<(), Error> {
        let Some(old) = self.add(scope, new) else {
            return Ok(());
        };
        let same = (&old.block, old.event, &old.formula.steps)
            == (&new.block, new.event, &new.formula.steps);
        match (&old.place, &new.place) {
            (Some(first), Some(place)) if !same => Err(place.error(format!(
                "{} already has another definition for {scope}, at {first}",
                new.name
            ))),
            _ => Ok(()),
        }
    }

    pub fn scope(&self, name: &str) -> Option<&[Arc<Entry>]> {
        Some(&self.scopes.get(name)?.entries)
    }

    pub fn global(&self) -> &[Arc<Entry>] {
        self.scope(GLOBAL).unwrap_or_default()
    }

    /// The scope of this architecture, or else of its family.
    pub fn of(&self, architecture: &str) -> Option<&[Arc<Entry>]> {
        self.scope(architecture).or_else(|| {
            let (family, model) =
                architecture.split_at_checked(architecture.len().checked_sub(2)?)?;
            // `gfx9` holds the event numbers of Vega. On CDNA they count other things, as those
            // of `gfx12` do on gfx1250.
            let is_cdna = family == "gfx9" && (model >= "10" || ["08", "0a"].contains(&model));
            let is_gfx125 = family == "gfx12" && model >= "50";
            self.scope(family).filter(|_| !is_cdna && !is_gfx125)
        })
    }

    pub fn architectures(&self) -> impl Iterator<Item = &str> {
        self.scopes
            .keys()
            .map(String::as_str)
            .filter(|name| name.starts_with("gfx") && name.len() >= 6 && !name.contains('_'))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.scopes
            .values()
            .flat_map(|scope| scope.entries.iter().map(|entry| entry.name.as_str()))
    }
}

/// A definition as a file has it. Empty fields were not given.
#[derive(Default)]
pub(super) struct Fields<'a> {
    pub name: &'a str,
    pub description: &'a str,
    pub block: &'a str,
    pub event: &'a str,
    pub expression: &'a str,
    pub line: usize,
}

impl Fields<'_> {
    pub fn entry(&self, file: &File, language: Language) -> Result<Arc<Entry>, Error> {
        let name = self.name.trim();
        // rocprof-compute defines a name such as `TCC_HIT[3]` for each channel.
        let stem = split_instance(name).map_or(name, |(stem, _)| stem);
        let entry = match (self.block.trim(), self.event.trim(), self.expression.trim()) {
            _ if name.is_empty() => Err("a definition has no name".into()),
            _ if !stem.chars().all(is_name_character) => Err(format!(
                "the name {} must consist of letters, digits and '_'",
                quote(name)
            )),
            ("", "", "") => Err(format!(
                "{name} has neither a formula nor a block and event"
            )),
            ("", "", text) => Entry::derived(name, text, language),
            ("", _, "") => Err(format!("{name} has an event but no block")),
            (_, "", "") => Err(format!("{name} has a block but no event")),
            (block, event, "") => event
                .strip_prefix("0x")
                .map_or_else(|| event.parse(), |hex| u32::from_str_radix(hex, 16))
                .map(|event| Entry::hardware(name, block, event))
                .map_err(|_| format!("the event of {name} is not a number: {}", quote(event))),
            _ => Err(format!("{name} has both a formula and a block or event")),
        };
        let words: Vec<_> = self.description.split_whitespace().collect();
        Ok(Arc::new(Entry {
            description: words.join(" "),
            place: Some(file.place(self.line)),
            ..entry.map_err(|cause| file.error(self.line, cause))?
        }))
    }
}
