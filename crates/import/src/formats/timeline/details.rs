//! The named values that a slice carries.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

#[derive(Clone)]
pub(super) enum Value<'a> {
    Integer(i128),
    Real(f64),
    Text(Cow<'a, str>),
    /// As the file spells it. Most values are never asked for.
    Json(&'a str),
}

impl<'a> Value<'a> {
    /// Also from a string, in which rocprof v1 puts every number.
    pub(super) fn integer<T: TryFrom<i128>>(&self) -> Option<T> {
        let number = match self {
            Self::Integer(number) => *number,
            Self::Real(_) => return None,
            Self::Text(text) => parse_integer(text)?,
            Self::Json(json) => parse_integer(json.trim_matches('"'))?,
        };
        number.try_into().ok()
    }

    pub(super) fn text(&self) -> Cow<'a, str> {
        match self {
            Self::Integer(number) => number.to_string().into(),
            Self::Real(number) => number.to_string().into(),
            Self::Text(text) => text.clone(),
            Self::Json(json) => {
                serde_json::from_str(json).map_or((*json).into(), |Borrowed(text)| text)
            }
        }
    }

    /// From microseconds. A double would lose the last digits of a time since boot.
    pub(super) fn nanoseconds(&self) -> Option<u64> {
        let text = self.text();
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        match whole.parse::<u64>() {
            Ok(whole) if fraction.bytes().all(|byte| byte.is_ascii_digit()) => {
                let digits = fraction.bytes().chain([b'0'; 4]).take(4);
                let tenths = digits.fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
                whole.checked_mul(1000)?.checked_add((tenths + 5) / 10)
            }
            _ => {
                let nanoseconds = (text.parse::<f64>().ok()? * 1000.0).round();
                (0.0..u64::MAX as f64)
                    .contains(&nanoseconds)
                    .then_some(nanoseconds as u64)
            }
        }
    }
}

fn parse_integer(text: &str) -> Option<i128> {
    match text.strip_prefix("0x") {
        Some(digits) => i128::from_str_radix(digits, 16).ok(),
        None => text.strip_suffix(".0").unwrap_or(text).parse().ok(),
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Value<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::Json(<&RawValue>::deserialize(deserializer)?.get()))
    }
}

/// In the order of the file.
#[derive(Default)]
pub(super) struct Details<'a>(pub(super) Vec<(Cow<'a, str>, Value<'a>)>);

impl<'a> Details<'a> {
    pub(super) fn get(&self, key: &str) -> Option<&Value<'a>> {
        self.0
            .iter()
            .find(|(name, _)| name == key)
            .map(|(_, value)| value)
    }

    /// Under the first of `keys` that has one.
    pub(super) fn integer<T: TryFrom<i128>>(&self, keys: &[&str]) -> Option<T> {
        keys.iter().find_map(|key| self.get(key)?.integer())
    }

    /// Empty if it is missing.
    pub(super) fn text(&self, key: &str) -> Cow<'a, str> {
        self.get(key).map(Value::text).unwrap_or_default()
    }
}

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de: 'a, 'a> Deserialize<'de> for Details<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Details::default())
    }
}

impl<'de> Visitor<'de> for Details<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Borrowed(key), value)) = map.next_entry()? {
            self.0.push((key, value));
        }
        Ok(self)
    }
}

/// The first run of digits in `text`, as in `Agent-4` or `stream 7`.
pub(super) fn first_number<T: std::str::FromStr>(text: &str) -> Option<T> {
    let mut runs = text.split(|character: char| !character.is_ascii_digit());
    runs.find(|run| !run.is_empty())?.parse().ok()
}
