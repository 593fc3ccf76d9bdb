use crate::Place;
use crate::formula::{Formula, Language};

/// A hardware counter or a derived metric.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Entry {
    pub name: String,
    pub description: String,
    /// Empty where the definition does not say.
    pub unit: String,
    /// Empty for a derived metric.
    pub block: String,
    pub event: u32,
    /// Empty for a hardware counter.
    pub expression: String,
    /// `None` if it is not from a file.
    pub place: Option<Place>,
    pub(crate) formula: Formula,
}

impl Entry {
    pub(crate) fn hardware(name: &str, block: &str, event: u32) -> Self {
        Self {
            name: name.into(),
            block: block.into(),
            event,
            ..Self::default()
        }
    }

    pub(crate) fn derived(name: &str, text: &str, language: Language) -> Result<Self, String> {
        Ok(Self {
            name: name.into(),
            expression: text.trim().into(),
            formula: Formula::parse(text, language)
                .map_err(|cause| format!("in the formula of {name}: {cause}"))?,
            ..Self::default()
        })
    }

    pub fn is_hardware(&self) -> bool {
        !self.block.is_empty()
    }

    /// The names in its formula, each once, in the order in which they appear.
    pub fn inputs(&self) -> Vec<&str> {
        let mut seen = std::collections::HashSet::new();
        self.formula
            .names()
            .filter(|name| seen.insert(*name))
            .collect()
    }
}
