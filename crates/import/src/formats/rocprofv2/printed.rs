//! The records that rocprofv2 prints among a program's output: `Key(value), Key(value), …`.

use std::io::{BufRead, Read};
use std::str::FromStr;

use hsaprof_model::{Context, CounterValue, Dispatch, Error, InFile, Kernel, Place, Result, Span};
use memchr::memmem;

use super::tracer::{Domain, TracedEvent, Tracer};
use crate::formats::tables::run::RunTables;
use crate::limits::LINE_BYTES;
use crate::source::Source;

const DISPATCH: &str = "Dispatch_ID(";
const TRACER: &str = "Domain(";
/// Keys whose values may hold anything, each with what must follow the value.
const FREE_TEXT: [(&str, &[&str]); 2] = [
    (
        "Kernel_Name",
        &["), Begin_Timestamp(", "), Start_Timestamp("],
    ),
    ("ROCTX_Message", &[]),
];

pub(super) fn is_in(head: &[u8]) -> bool {
    let signs = ["), GPU_ID(", "_DOMAIN), ", "ROCProfilerV2: Collecting"];
    signs
        .iter()
        .any(|sign| memmem::find(head, sign.as_bytes()).is_some())
        && !head.contains(&0)
}

pub(super) fn read(source: &Source, run: &mut RunTables, context: &Context) -> Result<()> {
    let (path, mut input) = (source.path(), source.open()?);
    let mut tracer = Tracer::default();
    let mut bytes = Vec::new();
    for number in 1.. {
        bytes.clear();
        let mut limited = input.by_ref().take(LINE_BYTES as u64);
        match limited.read_until(b'\n', &mut bytes).in_file(path)? {
            0 => break,
            LINE_BYTES => {
                let cause = format!("the line is longer than {} MiB", LINE_BYTES >> 20);
                return Err(Error::line(path, number, cause));
            }
            _ => {}
        }
        let line = String::from_utf8_lossy(&bytes);
        let (mut dispatches, mut events) = (Vec::new(), Vec::new());
        let read = line.trim_end().split('\r').try_for_each(|part| {
            for fields in records(part)? {
                match fields.get("Domain") {
                    Some(domain) => events.push(fields.record(domain)?),
                    None => dispatches.push(dispatch(&fields, source, run)?),
                }
            }
            Ok::<_, String>(())
        });
        match read {
            Ok(()) => {}
            Err(cause) if line.ends_with('\n') => return Err(Error::line(path, number, cause)),
            Err(_) => {
                let cause = "the file is cut off within this record; those before it were read";
                context.warn_of_loss(path, Place::Line(number), cause);
            }
        }
        for event in events {
            tracer.add(event)?;
        }
        for (index, dispatch) in dispatches {
            run.part(index).out.push(dispatch)?;
        }
    }
    tracer.finish(path, run, context)
}

#[derive(Default)]
struct Fields<'a>(Vec<(&'a str, &'a str)>);

/// Nothing for a line of the program's own. Where a newline was lost, one line has two records.
fn records(line: &str) -> Result<Vec<Fields<'_>>, String> {
    let is_traced = |&at: &usize| line[at..].contains("_DOMAIN)");
    let starts = [line.find(DISPATCH), line.find(TRACER).filter(is_traced)];
    let mut rest = starts
        .into_iter()
        .flatten()
        .min()
        .map_or("", |at| &line[at..]);
    let mut records = Vec::<Fields>::new();
    while !rest.is_empty() {
        if rest.starts_with(DISPATCH) || rest.starts_with(TRACER) {
            records.push(Fields::default());
        }
        let (key, after) = rest.split_once('(').ok_or("text follows the record")?;
        let end = match FREE_TEXT.iter().find(|(name, _)| *name == key) {
            Some((_, [])) => after.rfind(')'),
            Some((_, followers)) => followers.iter().find_map(|follower| after.find(follower)),
            None => after.find(')'),
        };
        let end = end.ok_or_else(|| format!("the value of {key:?} is not closed"))?;
        if let Some(fields) = records.last_mut() {
            fields.0.push((key, &after[..end]));
        }
        rest = after[end + 1..].trim_start_matches([',', ' ']);
    }
    Ok(records)
}

fn parse<T: FromStr>((key, value): (&str, &str)) -> Result<T, String> {
    value
        .parse()
        .map_err(|_| format!("{key} {value:?} is not a number of the right kind"))
}

impl<'a> Fields<'a> {
    fn get(&self, key: &str) -> Option<&'a str> {
        self.0
            .iter()
            .find(|field| field.0 == key)
            .map(|field| field.1)
    }

    fn optional<T: FromStr>(&self, keys: &[&str]) -> Result<Option<T>, String> {
        let field = self.0.iter().find(|field| keys.contains(&field.0));
        field.copied().map(parse).transpose()
    }

    fn number<T: FromStr>(&self, keys: &[&str]) -> Result<T, String> {
        self.optional(keys)?
            .ok_or_else(|| format!("the record has no {}", keys[0]))
    }

    fn span(&self) -> Result<Span, String> {
        let start = self.number(&["Start_Timestamp", "Begin_Timestamp", "Timestamp"])?;
        Ok(Span::new(
            start,
            self.number(&["End_Timestamp", "Timestamp"])?,
        ))
    }

    fn record(&self, domain: &str) -> Result<TracedEvent<'a>, String> {
        let names = ["Function", "Operation_Name", "ROCTX_Message"];
        Ok(TracedEvent {
            domain: Domain::parse(domain)?,
            name: names
                .iter()
                .find_map(|name| self.get(name))
                .unwrap_or_default(),
            kernel: self.get("Kernel_Name").unwrap_or_default(),
            id: self.number(&["Correlation_ID", "ROCTX_ID"])?,
            span: self.span()?,
        })
    }
}

/// With the number of its process.
fn dispatch(
    fields: &Fields,
    source: &Source,
    run: &mut RunTables,
) -> Result<(usize, Dispatch), String> {
    let span = fields.span()?;
    let is_described =
        |field: &&(&str, &str)| !matches!(field.0, "End_Timestamp" | "Correlation_ID");
    let counters = fields.0.iter().rev().take_while(is_described);
    let counters = counters.map(|&field| Ok((field.0, parse(field)?)));
    let counters: Vec<_> = counters.collect::<Result<_, String>>()?;

    let (pid, thread_id) = (
        fields.number(&["Process_ID"])?,
        fields.number(&["Thread_ID"])?,
    );
    let index = run.find("", pid, thread_id, source.path());
    let part = run.part(index);
    let name = fields.get("Kernel_Name").unwrap_or_default();
    let unquoted = name
        .strip_prefix('"')
        .and_then(|name| name.strip_suffix('"'));
    let kernel = Kernel {
        name: part.out.catalog.strings.intern(unquoted.unwrap_or(name)),
        sgprs: fields.optional(&["SGPR"])?,
        arch_vgprs: fields.optional(&["Arch_VGPR"])?,
        accum_vgprs: fields.optional(&["Accum_VGPR", "Accumulative_VGPR"])?,
        wave_size: fields.optional(&["Wave_Size"])?.unwrap_or(0),
        ..Kernel::default()
    };
    let mut dispatch = Dispatch {
        id: fields.number(&["Dispatch_ID"])?,
        kernel: part.out.catalog.add_kernel(kernel),
        agent: Some(part.agent_at_node(fields.number(&["GPU_ID"])?)),
        queue_id: fields.number(&["Queue_ID"])?,
        thread_id,
        correlation_id: fields.optional(&["Correlation_ID"])?.unwrap_or(0),
        span: Some(span),
        grid_size: [fields.number(&["Grid_Size"])?, 1, 1],
        workgroup_size: [fields.number(&["Workgroup_Size"])?, 1, 1],
        lds_size: fields.optional(&["LDS_Per_Workgroup", "LDS"])?,
        scratch_size: fields.optional(&["Scratch_Per_Workitem", "Scratch_Size"])?,
        ..Dispatch::default()
    };
    for (name, value) in counters.into_iter().rev() {
        dispatch.counters.push(CounterValue::new(
            part.out.catalog.counter_named(name),
            value,
        ));
    }
    part.has_reals = true;
    part.dispatches += 1;
    Ok((index, dispatch))
}
