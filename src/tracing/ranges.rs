//! Pairs the two ends of ROCTx ranges, and counts what is wrong with markers. Runs on the writer.

use hsaprof_capture::tracing::{MAX_TEXT_BYTES, Marker, MarkerKind, Totals};
use rustc_hash::FxHashMap;

use super::ring::kind;
use super::{lose, pause};

/// On one thread, and of those that were started. More are dropped.
const MAX_OPEN: usize = 1 << 14;

/// What is told of open ranges, in case the process dies: the oldest few, once they have this age.
/// They must fit in what a full capture keeps for its totals.
const LONG_OPEN_NS: u64 = 20_000_000;
const MOST_LONG_OPEN: usize = 16;
const LONG_OPEN_TEXT_BYTES: usize = 128;

/// One call of ROCTx.
#[derive(Clone)]
pub struct Edge {
    pub kind: u8,
    pub thread_id: u32,
    pub time_ns: u64,
    pub generation: u32,
    /// The depth of a push or pop, which is -1 for a pop too many, or the id of a start or stop.
    pub number: u64,
    /// `None` for a null pointer.
    pub text: Option<Vec<u8>>,
}

impl Edge {
    fn marker_kind(&self) -> MarkerKind {
        match self.kind {
            kind::MARK => MarkerKind::Mark,
            kind::PUSH => MarkerKind::ThreadRange,
            _ => MarkerKind::ProcessRange,
        }
    }
}

#[derive(Clone, Default)]
pub struct Ranges {
    /// By ring.
    pushed: FxHashMap<usize, Vec<Edge>>,
    started: FxHashMap<u64, Edge>,
    /// A start may lie in a ring that this round has already read, so its stop waits for one more.
    /// The flag says that it has.
    early_stops: FxHashMap<u64, (Edge, bool)>,
}

impl Ranges {
    /// The marker that `edge` completes, if any.
    pub fn add(&mut self, ring: usize, edge: Edge, totals: &mut Totals) -> Option<Marker> {
        match edge.kind {
            kind::MARK => return finish(edge, None, totals),
            kind::PUSH => match self.pushed.entry(ring).or_default() {
                stack if stack.len() < MAX_OPEN => stack.push(edge),
                _ => lose(1),
            },
            kind::POP if edge.number == u64::MAX => totals.unmatched_ends += 1,
            kind::POP => {
                self.forget(ring, edge.number + 1);
                let stack = self.pushed.entry(ring).or_default();
                match stack.pop_if(|push| push.number == edge.number) {
                    Some(push) => return finish(push, Some(&edge), totals),
                    // The push was dropped, or made before a fork.
                    None => lose(1),
                }
            }
            kind::START => match self.early_stops.remove(&edge.number) {
                Some((stop, _)) => return finish(edge, Some(&stop), totals),
                None if self.started.len() < MAX_OPEN => _ = self.started.insert(edge.number, edge),
                None => lose(1),
            },
            _ => match self.started.remove(&edge.number) {
                Some(start) => return finish(start, Some(&edge), totals),
                None => {
                    let repeated = self.early_stops.insert(edge.number, (edge, false));
                    totals.unmatched_ends += u64::from(repeated.is_some());
                }
            },
        }
        None
    }

    /// Drops the open ranges from `depth` on, whose pops are lost. Those around them stay open.
    pub fn forget(&mut self, ring: usize, depth: u64) {
        let stack = self.pushed.entry(ring).or_default();
        while stack.pop_if(|push| push.number >= depth).is_some() {
            lose(1);
        }
    }

    pub fn end_round(&mut self, totals: &mut Totals) {
        let before = self.early_stops.len();
        self.early_stops
            .retain(|_, (_, has_waited)| !std::mem::replace(has_waited, true));
        totals.unmatched_ends += (before - self.early_stops.len()) as u64;
    }

    /// Ends the ranges that the thread of a ring left open.
    pub fn end_thread(&mut self, ring: usize, time_ns: u64, totals: &mut Totals) -> Vec<Marker> {
        cut_off(
            self.pushed.remove(&ring).unwrap_or_default(),
            time_ns,
            totals,
        )
    }

    pub fn long_open(&self, now_ns: u64) -> Vec<Marker> {
        let open = self.pushed.values().flatten().chain(self.started.values());
        let mut open: Vec<_> = open
            .filter(|start| start.time_ns + LONG_OPEN_NS <= now_ns)
            .collect();
        open.sort_by_key(|start| start.time_ns);
        let marker = |start: &Edge| {
            let text = start.text.as_deref().unwrap_or_default();
            Marker {
                kind: start.marker_kind().into(),
                text: text[..text.len().min(LONG_OPEN_TEXT_BYTES)].into(),
                thread_id: start.thread_id,
                start_ns: start.time_ns,
                duration_ns: 0,
            }
        };
        open.into_iter().take(MOST_LONG_OPEN).map(marker).collect()
    }

    pub fn end_all(&mut self, time_ns: u64, totals: &mut Totals) -> Vec<Marker> {
        let all = std::mem::take(self);
        totals.unmatched_ends += all.early_stops.len() as u64;
        let open = all
            .pushed
            .into_values()
            .flatten()
            .chain(all.started.into_values());
        cut_off(open, time_ns, totals)
    }
}

fn cut_off(open: impl IntoIterator<Item = Edge>, time_ns: u64, totals: &mut Totals) -> Vec<Marker> {
    let end = Edge {
        kind: kind::END,
        thread_id: 0,
        time_ns,
        generation: pause::generation(),
        number: 0,
        text: None,
    };
    let markers = open
        .into_iter()
        .filter_map(|start| finish(start, Some(&end), totals));
    let markers = markers.collect::<Vec<_>>();
    totals.unclosed_ranges += markers.len() as u64;
    markers
}

/// `None` if all of it lies within one pause.
fn finish(start: Edge, end: Option<&Edge>, totals: &mut Totals) -> Option<Marker> {
    let end = end.unwrap_or(&start);
    if pause::covers(start.generation, end.generation) {
        return None;
    }
    let kind = start.marker_kind();
    let duration_ns = end.time_ns.saturating_sub(start.time_ns);
    totals.null_texts += u64::from(start.text.is_none());
    let mut text = start.text.unwrap_or_default();
    let is_long = text.len() > MAX_TEXT_BYTES;
    totals.long_texts += u64::from(is_long);
    text.truncate(MAX_TEXT_BYTES);
    match str::from_utf8(&text) {
        Ok(_) => {}
        Err(cut) if is_long && cut.error_len().is_none() => text.truncate(cut.valid_up_to()),
        Err(_) => totals.non_utf8_texts += 1,
    }
    Some(Marker {
        kind: kind.into(),
        text,
        thread_id: start.thread_id,
        start_ns: start.time_ns,
        duration_ns,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edge(kind: u8, number: u64, time_ns: u64) -> Edge {
        Edge {
            kind,
            thread_id: 1,
            time_ns,
            generation: 0,
            number,
            text: Some(b"range".into()),
        }
    }

    #[test]
    fn a_stop_waits_one_round_for_its_start() {
        let (mut ranges, mut totals) = (Ranges::default(), Totals::default());
        assert_eq!(ranges.add(0, edge(kind::STOP, 7, 50), &mut totals), None);
        assert_eq!(ranges.add(0, edge(kind::STOP, 8, 60), &mut totals), None);
        ranges.end_round(&mut totals);
        let marker = ranges
            .add(1, edge(kind::START, 7, 20), &mut totals)
            .unwrap();
        assert_eq!((marker.duration_ns, totals.unmatched_ends), (30, 0));
        ranges.end_round(&mut totals);
        assert_eq!(totals.unmatched_ends, 1);
    }
}
