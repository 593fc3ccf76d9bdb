//! Chrome's trace event JSON, one event per line.

use std::io::{self, Write};

use super::Viewer;
use super::details::{Detail, Slice};
use crate::csv::field::{integer, real};
use crate::json::string;
use crate::output::Output;

pub(crate) struct Chrome {
    events: Events,
    /// The members that put an event in this process, and on each of its tracks.
    process: String,
    tracks: Vec<String>,
    counter_names: Vec<String>,
}

impl Viewer for Chrome {
    const FILE_NAME: &str = "results.json";

    /// Viewers read times as doubles, which lose the last nanoseconds of a large one.
    fn slack_ns(end_ns: u64) -> u64 {
        end_ns >> 50
    }

    fn begin(mut output: Output) -> io::Result<Self> {
        output.write_all(super::CHROME_START)?;
        Ok(Self {
            events: Events {
                output,
                line: Vec::new(),
                separator: b"\n",
            },
            process: String::new(),
            tracks: Vec::new(),
            counter_names: Vec::new(),
        })
    }

    fn begin_process(&mut self, pid: u32, title: &str) -> io::Result<()> {
        self.process = format!(r#","pid":{pid}"#);
        self.events.label("process_name", &self.process, title)
    }

    fn add_track(&mut self, tid: u32, _: bool, name: &str) -> io::Result<()> {
        let place = format!(r#"{},"tid":{tid}"#, self.process);
        self.events.label("thread_name", &place, name)?;
        self.tracks.push(place);
        Ok(())
    }

    fn slice(&mut self, track: usize, slice: &Slice) -> io::Result<()> {
        let (events, place) = (&mut self.events, &self.tracks[track]);
        events.slice(slice, place)?;
        for &id in slice.arrows_out {
            events.arrow(b's', id, slice, place)?;
        }
        slice
            .arrow_in
            .map_or(Ok(()), |id| events.arrow(b'f', id, slice, place))
    }

    fn add_counter(&mut self, name: &str) -> io::Result<()> {
        self.counter_names.push(name.into());
        Ok(())
    }

    fn point(&mut self, counter: usize, time_ns: u64, value: f64) -> io::Result<()> {
        let events = &mut self.events;
        events.begin(b'C', &self.counter_names[counter], &self.process);
        events.time("ts", time_ns);
        events.line.extend_from_slice(br#","args":{"value":"#);
        real(&mut events.line, value);
        events.end(b"}}")
    }

    fn end_process(&mut self) -> io::Result<()> {
        self.tracks.clear();
        self.counter_names.clear();
        Ok(())
    }

    fn end(self, is_simulated: bool) -> io::Result<Output> {
        let mut output = self.events.output;
        let other = if is_simulated {
            r#","otherData":{"GPU":"simulated"}"#
        } else {
            ""
        };
        writeln!(output, "\n]{other}}}")?;
        Ok(output)
    }
}

struct Events {
    output: Output,
    /// The event that is being written.
    line: Vec<u8>,
    separator: &'static [u8],
}

impl Events {
    fn label(&mut self, kind: &str, place: &str, name: &str) -> io::Result<()> {
        self.begin(b'M', kind, place);
        self.line.extend_from_slice(br#","args":{"name":"#);
        string(&mut self.line, name);
        self.end(b"}}")
    }

    fn slice(&mut self, slice: &Slice, place: &str) -> io::Result<()> {
        let (category, name) = slice.category_and_name();
        self.begin(b'X', &name, place);
        self.key("cat");
        string(&mut self.line, category);
        self.time("ts", slice.span.start_ns);
        self.time("dur", slice.span.duration_ns());
        self.line.extend_from_slice(br#","args":{"#);
        slice.details(|key, detail| {
            self.key(key);
            match detail {
                Detail::Number(number) => integer(&mut self.line, number),
                Detail::Signed(number) => integer(&mut self.line, number),
                Detail::Text(text) => string(&mut self.line, text),
                Detail::Line(text) => string(&mut self.line, &text),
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

    #[inline(always)]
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
        self.output.write_all(&self.line)
    }
}
