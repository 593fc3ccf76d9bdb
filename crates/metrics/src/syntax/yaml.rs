//! YAML, and so JSON, read into derived types. A value that an error may point at is `Spanned`.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeOwned, Deserializer, SeqAccess};
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{MessageFormatter, Spanned, UserMessageFormatter};

use super::{File, MAX_NESTING};
use crate::Error;

/// The documents of `file`. The parser's default budget bounds what aliases can multiply.
pub(crate) fn parse<T: DeserializeOwned>(file: &File) -> Result<Vec<T>, Error> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_depth: MAX_NESTING },
        // Or the counter `N` would be false.
        strict_booleans: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_multiple_with_options(&file.text, options).map_err(|error| {
        let line = error
            .location()
            .map_or(0, |location| location.line() as usize);
        match error.budget_breach() {
            Some(BudgetBreach::Depth { .. }) => {
                file.error(line, format!("it is nested more than {MAX_NESTING} deep"))
            }
            Some(_) => file.error(line, "it has too many values, with its aliases written out"),
            None => {
                let cause = UserMessageFormatter.format_message(error.original_error());
                file.error(line, cause.replace(char::is_control, " "))
            }
        }
    })
}

pub(crate) fn line_of<T>(value: &Spanned<T>) -> usize {
    value.referenced.line() as usize
}

/// One word or number, or lists of them at any depth, as in `[1, [3-4]]`.
pub(crate) enum Words {
    One(String),
    List(Vec<Spanned<Words>>),
}

/// Each text in `words`, with its line.
pub(crate) fn flatten(words: &Spanned<Words>) -> Vec<(&str, usize)> {
    match &words.value {
        Words::One(text) => vec![(text, line_of(words))],
        Words::List(items) => items.iter().flat_map(flatten).collect(),
    }
}

// An untagged enum would lose the lines.
impl<'de> Deserialize<'de> for Words {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(WordsVisitor)
    }
}

struct WordsVisitor;

impl<'de> de::Visitor<'de> for WordsVisitor {
    type Value = Words;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a single value or a list")
    }

    fn visit_str<E>(self, text: &str) -> Result<Words, E> {
        Ok(Words::One(text.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Words, E> {
        Ok(Words::One(number.to_string()))
    }

    fn visit_unit<E>(self) -> Result<Words, E> {
        Ok(Words::List(Vec::new()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Words, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(Words::List)
    }
}
