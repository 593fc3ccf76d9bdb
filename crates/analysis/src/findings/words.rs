//! Numbers as the sentences of findings give them.

pub(super) use crate::text::duration;

/// With commas between the thousands.
pub(super) fn number(value: u64) -> String {
    match value {
        ..1000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1000), value % 1000),
    }
}

pub(super) fn count(value: u64, one: &str, many: &str) -> String {
    format!("{} {}", number(value), if value == 1 { one } else { many })
}

/// 0 if the whole is.
pub(super) fn share(part: u64, whole: u64) -> f64 {
    match whole {
        0 => 0.0,
        _ => part as f64 / whole as f64,
    }
}

/// Only all of something is 100%.
pub(super) fn percent(fraction: f64) -> String {
    match fraction {
        0.995..1.0 => "99%".into(),
        _ => format!("{:.0}%", 100.0 * fraction),
    }
}

pub(super) fn size(bytes: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(bits, _)| bytes >> bits > 0) {
        Some((bits, unit)) => {
            let tenths = (bytes as f64 / (1u64 << bits) as f64 * 10.0).round();
            format!("{} {unit}", tenths / 10.0)
        }
        None => count(bytes, "byte", "bytes"),
    }
}

/// A byte per nanosecond is a gigabyte per second.
pub(super) fn rate(bytes_per_ns: f64) -> String {
    match bytes_per_ns {
        ..100.0 => format!("{bytes_per_ns:.1} GB/s"),
        _ => format!("{} GB/s", number(bytes_per_ns.round() as u64)),
    }
}
