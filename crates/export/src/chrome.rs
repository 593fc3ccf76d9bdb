//! Chrome's trace event JSON: the timeline, one event per line.

use std::io::{self, Write};

use super::Options;
use super::timeline::{Detail, Slice, Timeline, timelines};
use crate::csv::field::{integer, real};
use crate::json::string;
use crate::output::Output;
use hsaprof_trace::InFile;
use hsaprof_trace::{Context, Process, Result, Trace};

pub(super) fn write(trace: &Trace, options: &Options, context: &Context) -> Result<Vec<Output>> {
    let mut events = Events {
        out: Output::create(&options.path("results.json"), context)?,
        line: Vec::new(),
        separator: b"\n",
    };
    events
        .all(trace, options, context)
        .in_file(events.out.path())?;
    Ok(vec![events.out])
}

struct Events {
    out: Output,
    /// The event that is being written.
    line: Vec<u8>,
    separator: &'static [u8],
}

impl Events {
    fn all(&mut self, trace: &Trace, options: &Options, context: &Context) -> io::Result<()> {
        let other = match trace.is_simulated() {
            true => r#""otherData":{"GPU":"simulated"},"#,
            false => "",
        };
        write!(
            self.out,
            r#"{{"displayTimeUnit":"ns",{other}"traceEvents":["#
        )?;
        // Viewers read times as doubles, which lose the last nanoseconds of a large one.
        let spans = trace.processes.iter().flat_map(Process::spans);
        let slack_ns = spans.map(|span| span.end_ns >> 50).max().unwrap_or(0);
        for timeline in timelines(trace, options, slack_ns, context) {
            self.process(&timeline, context)?;
        }
        self.out.write_all(b"\n]}\n")
    }

    fn process(&mut self, timeline: &Timeline, context: &Context) -> io::Result<()> {
        let process = format!(r#","pid":{}"#, timeline.pid);
        self.label("process_name", &process, &timeline.title)?;
        for track in &timeline.tracks {
            let place = format!(r#"{process},"tid":{}"#, track.tid);
            self.label("thread_name", &place, &track.name)?;
            for slice in &track.slices {
                self.slice(timeline, slice, &place)?;
                for id in timeline.arrows_from(slice.item) {
                    self.arrow(b's', id, slice, &place)?;
                }
                if let Some(id) = slice.arrow {
                    self.arrow(b'f', id, slice, &place)?;
                }
                context.advance(1);
            }
        }
        for series in timeline.series() {
            for (time_ns, value) in series.points {
                self.begin(b'C', &series.name, &process);
                self.time("ts", time_ns);
                self.line.extend_from_slice(br#","args":{"value":"#);
                real(&mut self.line, value);
                self.end(b"}}")?;
            }
        }
        Ok(())
    }

    fn label(&mut self, kind: &str, place: &str, name: &str) -> io::Result<()> {
        self.begin(b'M', kind, place);
        self.line.extend_from_slice(br#","args":{"name":"#);
        string(&mut self.line, name);
        self.end(b"}}")
    }

    fn slice(&mut self, timeline: &Timeline, slice: &Slice, place: &str) -> io::Result<()> {
        self.begin(b'X', timeline.name(slice.item), place);
        self.key("cat");
        string(&mut self.line, timeline.category(slice.item));
        self.time("ts", slice.span.start_ns);
        self.time("dur", slice.span.duration_ns());
        self.line.extend_from_slice(br#","args":{"#);
        timeline.details(slice.item, |key, detail| {
            self.key(key);
            match detail {
                Detail::Number(number) => integer(&mut self.line, number),
                Detail::Text(text) => string(&mut self.line, text),
            }
        });
        self.end(b"}}")
    }

    /// One end of an arrow, bound to the slice around its time.
    fn arrow(&mut self, phase: u8, id: u64, slice: &Slice, place: &str) -> io::Result<()> {
        self.begin(phase, "launch", place);
        self.time("ts", slice.span.start_ns);
        self.key("id");
        integer(&mut self.line, id);
        self.end(br#","cat":"flow","bp":"e"}"#)
    }

    fn begin(&mut self, phase: u8, name: &str, place: &str) {
        self.line.clear();
        self.line.extend_from_slice(self.separator);
        self.line.extend_from_slice(br#"{"ph":""#);
        self.line.extend([phase, b'"']);
        self.key("name");
        string(&mut self.line, name);
        self.line.extend_from_slice(place.as_bytes());
    }

    fn key(&mut self, key: &str) {
        let comma = if self.line.ends_with(b"{") { "" } else { "," };
        for part in [comma, "\"", key, "\":"] {
            self.line.extend_from_slice(part.as_bytes());
        }
    }

    /// In microseconds, with every digit.
    fn time(&mut self, key: &str, ns: u64) {
        self.key(key);
        integer(&mut self.line, ns / 1000);
        self.line.push(b'.');
        self.line
            .extend([100, 10, 1].map(|unit| b'0' + (ns / unit % 10) as u8));
    }

    fn end(&mut self, rest: &[u8]) -> io::Result<()> {
        self.line.extend_from_slice(rest);
        self.separator = b",\n";
        self.out.write_all(&self.line)
    }
}
