//! How much a flight recorder keeps, as users write it.

use std::fmt;
use std::str::FromStr;

use crate::SizeLimit;

const SECOND_NS: u64 = 1_000_000_000;
const UNITS: [(&str, u64); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("ms", 1_000_000),
    ("s", SECOND_NS),
    ("m", 60 * SECOND_NS),
    ("min", 60 * SECOND_NS),
    ("h", 3600 * SECOND_NS),
    ("d", 86_400 * SECOND_NS),
];

/// A time such as `250ms` or `1.5h`, in nanoseconds.
pub fn parse_duration(text: &str) -> Result<u64, String> {
    let text = text.trim();
    let unit = text.trim_start_matches(|digit: char| digit.is_ascii_digit() || digit == '.');
    let number = text[..text.len() - unit.len()].parse::<f64>().ok();
    let factor = UNITS.iter().find(|(name, _)| *name == unit.trim());
    match number.zip(factor) {
        Some((number, &(_, ns))) => Ok((number * ns as f64).round() as u64),
        None => Err("give a time with its unit, such as 50ms, 30s, 10m, 2h or 7d".into()),
    }
}

/// With both limits, the one that is reached first applies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Keep {
    pub ns: Option<u64>,
    pub bytes: Option<u64>,
}

impl FromStr for Keep {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut keep = Self::default();
        for limit in text.split(',').map(str::trim) {
            let earlier = match (parse_duration(limit), SizeLimit::parse(limit)) {
                (Ok(ns @ SECOND_NS..), _) => keep.ns.replace(ns),
                (Err(_), Ok(bytes)) => keep.bytes.replace(bytes),
                _ => {
                    return Err(
                        "give a time from 1s, such as 10m, a size from 64K, such as \
                                500M, or both, as in 10m,500M"
                            .into(),
                    );
                }
            };
            if earlier.is_some() {
                return Err("give at most one time and one size".into());
            }
        }
        Ok(keep)
    }
}

impl fmt::Display for Keep {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let time = self.ns.map(|ns| format!("{ns}ns"));
        let size = self.bytes.map(|bytes| bytes.to_string());
        let limits: Vec<_> = time.into_iter().chain(size).collect();
        out.write_str(&limits.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_m_is_minutes_and_a_large_one_mebibytes() {
        let both = Keep {
            ns: Some(600 * SECOND_NS),
            bytes: Some(10 << 20),
        };
        assert_eq!("10m, 10M".parse(), Ok(both));
        assert_eq!(both.to_string().parse(), Ok(both));
        assert_eq!("2g".parse::<Keep>().unwrap().bytes, Some(2 << 30));
        for bad in ["", "600", "0s", "500ms", "1K", "-1h", "1h,2h", "1w", "1h,"] {
            assert!(bad.parse::<Keep>().is_err(), "{bad}");
        }
    }
}
