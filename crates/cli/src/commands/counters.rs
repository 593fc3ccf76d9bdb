//! `hsaprof counters`: list, search, explain and plan.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::process::ExitCode;

use anyhow::{Result, bail};
use hsaprof_capture::names::on_one_line;
use hsaprof_metrics::{Dictionary, Entry};

use crate::counting::{Options, Setting};
use crate::terminal::{self, say};

/// Longer names push their line to the right.
const NAME_WIDTH: usize = 36;

#[derive(clap::Args)]
pub struct Counters {
    /// A name to explain, or text to find in names and descriptions. `*` stands for anything
    #[arg(conflicts_with_all = ["plan", "pmc", "input", "explain", "roofline"])]
    pattern: Option<String>,
    /// Show the passes that --pmc or -i needs
    #[arg(long)]
    plan: bool,
    #[command(flatten)]
    options: Options,
}

pub fn counters(args: Counters) -> Result<ExitCode> {
    let options = &args.options;
    if args.plan && !options.has_request() {
        bail!("--plan needs --pmc NAME... or -i FILE");
    }
    let setting = options.setting(None)?;
    if options.has_request() {
        let plan = options.plan(&options.request()?, &setting)?;
        terminal::print(format!("{plan}\n"))?;
        plan.warnings().for_each(|warning| say(&warning));
    } else {
        terminal::print(look_up(
            &setting,
            args.pattern.as_deref().unwrap_or_default(),
        )?)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn look_up(setting: &Setting, pattern: &str) -> Result<String> {
    let mut texts = Vec::new();
    for dictionary in &setting.dictionaries {
        let mut found: Vec<&Entry> = dictionary
            .entries()
            .filter(|entry| matches(&entry.name, pattern) || matches(&entry.description, pattern))
            .collect();
        found.sort_by_key(|entry| (entry.is_hardware(), &entry.name));
        match (dictionary.entry(pattern), &found[..]) {
            (Ok(entry), _) | (_, &[entry]) => texts.push(explain(dictionary, entry, &found)),
            (_, []) => {}
            _ => texts.push(list(setting, dictionary, &found)),
        }
        if let (count @ 1.., "") = (dictionary.unusable().count(), pattern) {
            let first = dictionary
                .unusable()
                .map(|(_, error)| error.to_string())
                .next();
            say(&format!(
                "metrics left out: {count}, such as {}",
                first.unwrap_or_default()
            ));
        }
    }
    if texts.is_empty() {
        setting.dictionaries[0].entry(pattern)?;
    }
    Ok(texts.join("\n"))
}

fn matches(text: &str, pattern: &str) -> bool {
    let (text, pattern) = (text.to_lowercase(), pattern.to_lowercase());
    let mut parts = pattern.split('*');
    parts
        .try_fold(text.as_str(), |rest, part| Some(rest.split_once(part)?.1))
        .is_some()
}

fn list(setting: &Setting, dictionary: &Dictionary, entries: &[&Entry]) -> String {
    let hardware = entries.iter().filter(|entry| entry.is_hardware()).count();
    let mut text = format!(
        "{}, from {}. Metrics: {}, hardware counters: {hardware}\n",
        dictionary.gpu().name,
        setting.definitions.describe(),
        entries.len() - hardware
    );
    let longest = entries.iter().map(|entry| entry.name.len()).max();
    let width = longest.unwrap_or(0).min(NAME_WIDTH);
    let columns = terminal::width(std::io::stdout()).unwrap_or(usize::MAX);
    for entry in entries {
        let kind = if entry.is_hardware() {
            &entry.block
        } else {
            "metric"
        };
        let mut line = format!("{:width$}  {kind:6}  {}", entry.name, entry.description);
        if !entry.unit.is_empty() {
            let _ = write!(line, " [{}]", entry.unit);
        }
        let line = on_one_line(line.trim_end());
        if line.chars().count() > columns {
            text.extend(
                line.chars()
                    .take(columns.saturating_sub(3))
                    .chain("...".chars()),
            )
        } else {
            text += &line
        }
        text.push('\n');
    }
    text
}

fn explain(dictionary: &Dictionary, entry: &Entry, similar: &[&Entry]) -> String {
    let mut text = format!("{} on {}\n", entry.name, dictionary.gpu().name);
    let source = entry
        .place
        .as_ref()
        .map_or("the built-in table".into(), |place| place.to_string());
    let others = similar
        .iter()
        .map(|other| other.name.as_str())
        .filter(|name| *name != entry.name && matches(name, &entry.name));
    for (label, value) in [
        ("Meaning", entry.description.clone()),
        ("Unit", entry.unit.clone()),
        ("Source", source),
        ("Needs", needs(dictionary, entry)),
        ("See also", others.collect::<Vec<_>>().join(" ")),
    ] {
        if !value.is_empty() {
            let _ = writeln!(text, "  {label:9} {}", on_one_line(&value));
        }
    }
    text.push('\n');
    unfold(dictionary, &entry.name, 1, &mut Vec::new(), &mut text);
    text
}

/// The slots that it takes in each block.
fn needs(dictionary: &Dictionary, entry: &Entry) -> String {
    let limits = |block: &str| dictionary.gpu().block_limits(block);
    let pass = match dictionary.compile(&[&entry.name], &limits) {
        Ok(pass) => pass,
        Err(error) => return error.to_string(),
    };
    let mut used = BTreeMap::<_, u32>::new();
    for event in pass.events().iter().filter(|event| event.instance == 0) {
        *used.entry(&event.block).or_default() += 1;
    }
    let share = |(block, used): (&String, u32)| {
        Some(format!(
            "{used} of {} slots in {block}",
            limits(block)?.slots
        ))
    };
    used.into_iter()
        .filter_map(share)
        .collect::<Vec<_>>()
        .join(", ")
}

/// A line for `name`, and for all that it is made of and that is not yet `shown`.
fn unfold<'a>(
    dictionary: &'a Dictionary,
    name: &'a str,
    depth: usize,
    shown: &mut Vec<&'a str>,
    text: &mut String,
) {
    if shown.contains(&name) {
        return;
    }
    shown.push(name);
    let entry = dictionary.entry(name).ok();
    let line = match entry {
        None => format!("{name}: a property of the GPU"),
        Some(entry) if entry.is_hardware() => {
            let instances = match dictionary.gpu().block_limits(&entry.block) {
                Some(limits) if limits.instances > 1 => format!("[0-{}]", limits.instances - 1),
                _ => String::new(),
            };
            let about = if depth > 1 { &entry.description } else { "" };
            format!(
                "{name}{instances}: event {} of block {}. {about}",
                entry.event, entry.block
            )
        }
        Some(entry) => format!("{name} = {}", entry.expression),
    };
    let _ = writeln!(
        text,
        "{}{}",
        "  ".repeat(depth),
        on_one_line(line.trim_end())
    );
    for input in entry.iter().flat_map(|entry| entry.inputs()) {
        unfold(dictionary, input, depth + 1, shown, text);
    }
}
