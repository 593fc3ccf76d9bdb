//! Which marker range each dispatch was submitted in.

use std::collections::{BTreeMap, HashMap};

use super::{Marker, MarkerKind};

/// Takes the markers of one process, and then answers. Only pushed ranges count.
#[derive(Default)]
pub struct Labels {
    /// By thread.
    ranges: BTreeMap<u32, Vec<Range>>,
    is_sorted: bool,
    texts: Vec<String>,
    positions: HashMap<Vec<u8>, usize>,
}

struct Range {
    start_ns: u64,
    end_ns: u64,
    text: usize,
    /// The position of the range around it.
    outer: Option<usize>,
}

impl Labels {
    pub fn add(&mut self, marker: &Marker) {
        if marker.kind() != MarkerKind::ThreadRange || marker.text.is_empty() {
            return;
        }
        let text = *(self.positions.entry(marker.text.clone())).or_insert_with(|| {
            self.texts.push(marker.title().into());
            self.texts.len() - 1
        });
        self.is_sorted = false;
        self.ranges
            .entry(marker.thread_id)
            .or_default()
            .push(Range {
                start_ns: marker.start_ns,
                end_ns: marker.end_ns(),
                text,
                outer: None,
            });
    }

    /// The text of the innermost range that was open on the thread at that time.
    pub fn at(&mut self, thread_id: u32, time_ns: u64) -> Option<&str> {
        if !std::mem::replace(&mut self.is_sorted, true) {
            self.ranges.values_mut().for_each(|ranges| nest(ranges));
        }
        let ranges = self.ranges.get(&thread_id)?;
        let begun = ranges.partition_point(|range| range.start_ns <= time_ns);
        let found = open_at(ranges, begun.checked_sub(1), time_ns)?;
        Some(&self.texts[ranges[found].text])
    }
}

fn nest(ranges: &mut [Range]) {
    ranges.sort_by_key(|range| (range.start_ns, std::cmp::Reverse(range.end_ns)));
    for at in 0..ranges.len() {
        ranges[at].outer = open_at(ranges, at.checked_sub(1), ranges[at].start_ns);
    }
}

fn open_at(ranges: &[Range], innermost: Option<usize>, time_ns: u64) -> Option<usize> {
    std::iter::successors(innermost, |&at| ranges[at].outer).find(|&at| time_ns < ranges[at].end_ns)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_open_range_of_the_thread_is_the_label() {
        let mut labels = Labels::default();
        for (text, start_ns, end_ns) in [("a", 20, 30), ("b", 40, 50), ("outer", 10, 90)] {
            labels.add(&Marker {
                kind: MarkerKind::ThreadRange.into(),
                text: text.into(),
                thread_id: 1,
                start_ns,
                duration_ns: end_ns - start_ns,
            });
        }
        let found =
            [5, 15, 25, 35, 45, 55, 95].map(|ns| labels.at(1, ns).unwrap_or("-").to_owned());
        assert_eq!(found, ["-", "outer", "a", "outer", "b", "outer", "-"]);
        assert_eq!(labels.at(2, 25), None);
    }
}
