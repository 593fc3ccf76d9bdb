//! The records that rocprofv2 prints among a program's output: `Key(value), Key(value), …`.

use std::io::{BufRead, Read};
use std::str::FromStr;

use memchr::memmem;

use super::tracer::{Record, Tracer};
use crate::error::InFile;
use crate::limits::LINE_BYTES;
use crate::read::tables::run::Run;
use crate::source::Source;
use crate::{Context, CounterValue, Dispatch, Error, Kernel, Place, Result, Span};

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

pub(super) fn read(source: &Source, run: &mut Run, context: &Context) -> Result<()> {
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
        let mut add = |fields: Fields| match fields.get("Domain") {
            Some(_) => tracer.add(fields.record()?),
            None => add_dispatch(&fields, source, run),
        };
        let mut parts = line.trim_end().split('\r');
        match parts.try_for_each(|part| records(part)?.into_iter().try_for_each(&mut add)) {
            Ok(()) => {}
            Err(cause) if line.ends_with('\n') => return Err(Error::line(path, number, cause)),
            Err(_) => {
                let cause = "the file is cut off within this record; those before it were read";
                context.warn_of_loss(path, Place::Line(number), cause);
            }
        }
    }
    tracer.finish(path, run, context);
    Ok(())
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
            Some((_, followers)) => followers.iter().find_map(|it| after.find(it)),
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
    (value.parse()).map_err(|_| format!("{key} {value:?} is not a number of the right kind"))
}

impl<'a> Fields<'a> {
    fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find(|it| it.0 == key).map(|it| it.1)
    }

    fn optional<T: FromStr>(&self, keys: &[&str]) -> Result<Option<T>, String> {
        let field = self.0.iter().find(|it| keys.contains(&it.0));
        field.copied().map(parse).transpose()
    }

    fn number<T: FromStr>(&self, keys: &[&str]) -> Result<T, String> {
        (self.optional(keys)?).ok_or_else(|| format!("the record has no {}", keys[0]))
    }

    fn span(&self) -> Result<Span, String> {
        let start = self.number(&["Start_Timestamp", "Begin_Timestamp", "Timestamp"])?;
        Ok(Span::new(
            start,
            self.number(&["End_Timestamp", "Timestamp"])?,
        ))
    }

    fn record(&self) -> Result<Record<'a>, String> {
        let names = ["Function", "Operation_Name", "ROCTX_Message"];
        Ok(Record {
            domain: self.get("Domain").unwrap_or_default(),
            name: names.iter().find_map(|it| self.get(it)).unwrap_or_default(),
            kernel: self.get("Kernel_Name").unwrap_or_default(),
            id: self.number(&["Correlation_ID", "ROCTX_ID"])?,
            span: self.span()?,
        })
    }
}

fn add_dispatch(fields: &Fields, source: &Source, run: &mut Run) -> Result<(), String> {
    let span = fields.span()?;
    let is_described = |it: &&(&str, &str)| !matches!(it.0, "End_Timestamp" | "Correlation_ID");
    let counters = fields.0.iter().rev().take_while(is_described);
    let counters = counters.map(|&field| Ok((field.0, parse(field)?)));
    let counters: Vec<_> = counters.collect::<Result<_, String>>()?;

    let (pid, thread_id) = (
        fields.number(&["Process_ID"])?,
        fields.number(&["Thread_ID"])?,
    );
    let part = run.find("", pid, thread_id, source.path());
    let part = run.part(part);
    let name = fields.get("Kernel_Name").unwrap_or_default();
    let unquoted = name.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
    let kernel = Kernel {
        name: part.strings.intern(unquoted.unwrap_or(name)),
        sgprs: fields.optional(&["SGPR"])?,
        arch_vgprs: fields.optional(&["Arch_VGPR"])?,
        accum_vgprs: fields.optional(&["Accum_VGPR", "Accumulative_VGPR"])?,
        wave_size: fields.optional(&["Wave_Size"])?.unwrap_or(0),
        ..Kernel::default()
    };
    let dispatch = Dispatch {
        id: fields.number(&["Dispatch_ID"])?,
        kernel: part.kernel_index(kernel),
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
        let value = CounterValue {
            dispatch: part.dispatches.len() as u32,
            counter: part.counter_index(name),
            value,
        };
        part.counter_values.push(value);
    }
    part.has_reals = true;
    part.dispatches.push(dispatch);
    Ok(())
}
