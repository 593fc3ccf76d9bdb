//! Numbers as people read them. The sentences of findings and every renderer share these.

use std::cmp::Ordering;

/// With commas between the thousands.
pub fn number(value: u64) -> String {
    match value {
        ..1000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1000), value % 1000),
    }
}

/// Whole from 1,000 on, and with four digits below that.
pub fn decimal(value: f64) -> String {
    let rounded = match value.abs() {
        1e3.. => value.round(),
        _ => format!("{value:.3e}").parse().unwrap_or(value),
    };
    if rounded == 0.0 || (1e-4..1e15).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:.3e}")
    }
}

/// Such as `1 copy` or `1,500 copies`.
pub fn count(value: u64, noun: &str) -> String {
    format!("{} {}", number(value), plural(value, noun))
}

/// The form of a regular `noun` that goes with `value`.
pub fn plural(value: u64, noun: &str) -> String {
    if value == 1 {
        noun.into()
    } else if let Some(stem) = noun.strip_suffix('y') {
        format!("{stem}ies")
    } else if noun.ends_with('s') || noun.ends_with("ch") {
        format!("{noun}es")
    } else {
        format!("{noun}s")
    }
}

pub fn duration(ns: u64) -> String {
    match ns {
        ..1_000 => format!("{ns} ns"),
        1_000..999_995 => format!("{:.2} us", ns as f64 / 1e3),
        999_995..999_995_000 => format!("{:.2} ms", ns as f64 / 1e6),
        _ => format!("{:.2} s", ns as f64 / 1e9),
    }
}

/// 0 if the whole is.
pub fn share(part: u64, whole: u64) -> f64 {
    match whole {
        0 => 0.0,
        _ => part as f64 / whole as f64,
    }
}

/// Only all of something is 100%.
pub fn percent(fraction: f64) -> String {
    match fraction {
        0.995..1.0 => "99%".into(),
        _ => format!("{:.0}%", 100.0 * fraction),
    }
}

/// A change with its sign, such as `+12.5%`.
pub fn signed_percent(change: f64) -> String {
    // Adding 0 turns -0 into 0.
    match (1000.0 * change).round() / 10.0 + 0.0 {
        1e6.. => "over +1000000%".into(),
        percent @ 1e3.. => format!("{percent:+.0}%"),
        percent => format!("{percent:+.1}%"),
    }
}

fn in_binary_unit(bytes: u64) -> Option<(f64, &'static str)> {
    let units = [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")];
    let (bits, unit) = units.into_iter().find(|(bits, _)| bytes >> bits > 0)?;
    Some((bytes as f64 / (1u64 << bits) as f64, unit))
}

/// For a sentence: `16 KiB` or `3.6 GiB`.
pub fn size(bytes: u64) -> String {
    match in_binary_unit(bytes) {
        Some((value, unit)) => format!("{} {unit}", (value * 10.0).round() / 10.0),
        None => count(bytes, "byte"),
    }
}

/// For a column, where the points line up: `16.00 KiB`.
pub fn aligned_size(bytes: u64) -> String {
    match in_binary_unit(bytes) {
        Some((value, unit)) => format!("{value:.2} {unit}"),
        None => format!("{bytes} B"),
    }
}

/// A byte per nanosecond is a gigabyte per second.
pub fn rate(bytes_per_ns: f64) -> String {
    match bytes_per_ns {
        ..100.0 => format!("{bytes_per_ns:.1} GB/s"),
        _ => format!("{} GB/s", number(bytes_per_ns.round() as u64)),
    }
}

/// `text`, cut to at most `most` characters.
pub fn cut(text: &str, most: usize) -> String {
    match text.chars().nth(most) {
        Some(_) => text.chars().take(most - 1).chain(['…']).collect(),
        None => text.into(),
    }
}

/// Ascending ranks as in `ranks 0-3, 7`.
pub fn name_ranks(ranks: impl IntoIterator<Item = u32>) -> String {
    let mut runs = Vec::<(u32, u32)>::new();
    for rank in ranks {
        match runs.last_mut() {
            Some((_, last)) if *last + 1 == rank => *last = rank,
            _ => runs.push((rank, rank)),
        }
    }
    name_runs_of_ranks(&runs)
}

/// The same for those of a job of `size` that are not among the ascending `ranks`.
pub fn name_other_ranks(ranks: impl IntoIterator<Item = u32>, size: u32) -> String {
    let (mut runs, mut next) = (Vec::new(), 0);
    for rank in ranks.into_iter().filter(|&rank| rank < size).chain([size]) {
        if next < rank {
            runs.push((next, rank - 1));
        }
        next = rank.saturating_add(1);
    }
    name_runs_of_ranks(&runs)
}

fn name_runs_of_ranks(runs: &[(u32, u32)]) -> String {
    const MOST_RUNS: usize = 16;
    let ranks_in = |runs: &[(u32, u32)]| -> u64 {
        let lengths = runs.iter().map(|(first, last)| u64::from(last - first) + 1);
        lengths.sum()
    };
    let (shown, rest) = runs.split_at(runs.len().min(MOST_RUNS));
    let name = |(first, last): &(u32, u32)| match first.cmp(last) {
        Ordering::Less => format!("{first}-{last}"),
        _ => first.to_string(),
    };
    let names: Vec<_> = shown.iter().map(name).collect();
    let text = format!("{} {}", plural(ranks_in(shown), "rank"), names.join(", "));
    match ranks_in(rest) {
        0 => text,
        more => format!("{text} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_never_rounds_up_to_a_thousand_of_its_unit() {
        let shown = [999, 1_000, 999_994, 999_996, 999_996_000].map(duration);
        assert_eq!(
            shown,
            ["999 ns", "1.00 us", "999.99 us", "1.00 ms", "1.00 s"]
        );
    }

    #[test]
    fn absent_ranks_are_named_briefly_whatever_the_size() {
        assert_eq!(name_other_ranks([0, 2, 9], 3), "rank 1");
        assert_eq!(name_other_ranks([1], u32::MAX), "ranks 0, 2-4294967294");
        let odd = name_other_ranks((0..1000).step_by(2), 1000);
        assert!(odd.ends_with("29, 31 and 484 more"), "{odd}");
    }
}
