//! Writes a stretch of a followed capture as a capture of its own.

use std::io::{self, Write};
use std::ops::RangeInclusive;

use super::{Followed, Segment};
use crate::tracing::{Event, Pause};
use crate::{Catalog, Counts, Encoder, End, Notice, Process, Record, file_header};

const WRITE_BYTES: u64 = 1 << 16;

pub struct Excerpt<W> {
    out: W,
    encoder: Encoder,
    window: RangeInclusive<u64>,
    /// Whether the process recorded anything before it.
    starts_late: bool,
    /// The number of the one that is being read.
    segment: u64,
    finished: u64,
    unfinished: u64,
    has_events: bool,
    /// The process's counts before the first record in the window, and now.
    counts_before: Counts,
    counts: Counts,
    /// The first failure, after which nothing is written.
    result: io::Result<()>,
}

impl<W: Write> Excerpt<W> {
    /// It is a run of its own, called `name`, which starts with its window.
    pub fn new(mut out: W, process: &Process, name: &str, window: RangeInclusive<u64>) -> Self {
        let late_ns = window.start().saturating_sub(process.start_ns);
        let mut encoder = Encoder::default();
        encoder.record(&Record::Process(Process {
            capture_id: process.capture_id ^ u64::from(crc32fast::hash(name.as_bytes())),
            run_id: format!("{}/{name}", process.run_id),
            start_ns: process.start_ns + late_ns,
            start_unix_ns: process.start_unix_ns.saturating_add(late_ns),
            journal_path: Vec::new(),
            max_size: 0,
            ..process.clone()
        }));
        if late_ns > 0 {
            encoder.record(&Record::Segment(Segment {
                number: 1,
                start_ns: *window.start(),
                ..Segment::default()
            }));
        }
        Self {
            result: out.write_all(&file_header()),
            out,
            encoder,
            window,
            starts_late: late_ns > 0,
            segment: 0,
            finished: 0,
            unfinished: 0,
            has_events: false,
            counts_before: Counts::default(),
            counts: Counts::default(),
        }
    }

    /// For definitions that were collected before.
    pub fn add_chunks(&mut self, chunks: &[u8]) {
        self.write();
        if self.result.is_ok() {
            self.result = self.out.write_all(chunks);
        }
    }

    /// A kernel belongs to it if it ran in the window or has not ended, and an event if it starts there.
    pub fn add(&mut self, catalog: &Catalog, followed: Followed) {
        let (since_ns, until_ns) = (*self.window.start(), *self.window.end());
        match followed {
            // Only the last holds, and `finish` writes that.
            Followed::Definition(Record::Totals(_)) => {}
            Followed::Definition(record) => self.encoder.record(record),
            Followed::Segment(segment) => {
                self.starts_late |= segment.number > 0;
                if segment.number > self.segment.saturating_add(1) && !self.is_empty() {
                    self.encoder.record(&Record::Notice(Notice {
                        text: "some records aged out while this was being saved".into(),
                        is_gap: true,
                    }));
                }
                self.segment = segment.number;
            }
            Followed::Counts(counts) => {
                if self.starts_late && self.is_empty() {
                    self.counts_before = *counts;
                }
                self.counts = *counts;
            }
            Followed::Dispatch(dispatch) if dispatch.submit_ns > until_ns => {}
            Followed::Dispatch(dispatch) if dispatch.duration_ns().is_none() => {
                self.unfinished += 1;
                self.encoder.dispatch(dispatch);
            }
            Followed::Dispatch(dispatch) if dispatch.end_ns < since_ns => {}
            Followed::Dispatch(dispatch) => {
                let counters = catalog.counter_values.as_ref();
                if let Some(values) = counters.filter(|values| values.dispatch_id == dispatch.id) {
                    self.encoder.record(&values.clone().into());
                }
                self.finished += 1;
                self.encoder.dispatch(dispatch);
            }
            Followed::Event(Event::Pause(pause)) => {
                let (start_ns, end_ns) = (pause.start_ns.max(since_ns), pause.end_ns.min(until_ns));
                if start_ns < end_ns {
                    self.encoder
                        .event(&Event::Pause(Pause { start_ns, end_ns }));
                }
            }
            Followed::Event(event) => {
                if self.window.contains(&event.start_ns()) {
                    self.has_events = true;
                    self.encoder.event(event);
                }
            }
        }
        if self.encoder.size() >= WRITE_BYTES {
            self.write();
        }
    }

    /// Gives the number of its dispatches. `end` is that of the capture, if the process has ended.
    pub fn finish(mut self, catalog: &Catalog, end: Option<End>) -> io::Result<u64> {
        let during = |count: fn(&Counts) -> u64| {
            count(&self.counts).saturating_sub(count(&self.counts_before))
        };
        let (dropped, filtered) = (during(|all| all.dropped), during(|all| all.filtered));
        let dispatches = self.finished + self.unfinished;
        let counts = Counts {
            seen: dispatches.saturating_add(dropped).saturating_add(filtered),
            recorded: self.finished,
            dropped,
            filtered,
            unseen_packets: during(|all| all.unseen_packets),
        };
        let end = end.unwrap_or(End {
            continues: true,
            ..End::default()
        });
        for record in [catalog.tracing.clone().into(), counts.into(), end.into()] {
            self.encoder.record(&record);
        }
        self.write();
        self.result.map(|()| dispatches)
    }

    fn is_empty(&self) -> bool {
        self.finished == 0 && !self.has_events
    }

    fn write(&mut self) {
        if self.result.is_ok() {
            self.result = self.out.write_all(self.encoder.finish());
        }
        self.encoder.clear();
    }
}
