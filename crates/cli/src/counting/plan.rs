//! Checks the names of a request, and splits them into passes.

use std::fmt;

use anyhow::{Result, bail};
use hsaprof_analysis::explain::counter_passes;
use hsaprof_capture::names::on_one_line;
use hsaprof_metrics::{Dictionary, Error, Group, Request, Selection, plan_for_all};

use super::{Setting, Visible};
use crate::terminal::say;

const MAX_REFUSALS: usize = 10;

pub struct Pass {
    pub names: Vec<String>,
    pub selection: Selection,
}

#[derive(Default)]
pub struct Plan {
    pub passes: Vec<Pass>,
    /// Those that some pass counts on.
    gpus: Vec<Visible>,
}

impl Plan {
    /// All names with the same filter are planned together, however the request groups them.
    pub fn new(request: &Request, setting: &Setting) -> Result<Self> {
        let (mut plan, mut refusals) = (Self::default(), Vec::new());
        let mut selections: Vec<&Selection> = Vec::new();
        for Group { selection, .. } in &request.groups {
            if !selections.contains(&selection) {
                selections.push(selection);
            }
        }
        for selection in selections {
            let groups = request
                .groups
                .iter()
                .filter(|group| group.selection == *selection);
            let lists: Vec<&[String]> = groups.clone().map(|group| &group.names[..]).collect();
            let is_taken = |index| selection.gpus.is_empty() || selection.gpus.contains(&index);
            let gpus = setting
                .gpus
                .iter()
                .filter(|visible| visible.index.is_none_or(is_taken));
            let dictionaries: Vec<&Dictionary> = setting
                .dictionaries
                .iter()
                .filter(|dictionary| {
                    gpus.clone()
                        .any(|visible| visible.gpu.name == dictionary.gpu().name)
                })
                .collect();
            let Some(first) = dictionaries.first() else {
                let (names, gpus) = (lists.concat().join(" "), list(&selection.gpus));
                let is_visible = setting
                    .gpus
                    .iter()
                    .any(|gpu| gpu.index.is_none_or(is_taken));
                let cause = if is_visible {
                    "has no counters"
                } else {
                    "is not visible"
                };
                say(&on_one_line(&format!(
                    "left out, as GPU {gpus} {cause}: {names}"
                )));
                continue;
            };
            refusals.extend(groups.flat_map(|group| check(group, &dictionaries)));
            if refusals.is_empty() {
                let names = first.merge(&lists)?;
                let names: Vec<&str> = names.iter().map(String::as_str).collect();
                let passes = plan_for_all(&dictionaries, &names)?.into_iter();
                plan.passes.extend(passes.map(|names| Pass {
                    names,
                    selection: selection.clone(),
                }));
                let is_counted = |visible: &&Visible| {
                    dictionaries
                        .iter()
                        .any(|d| d.gpu().name == visible.gpu.name)
                };
                plan.gpus.extend(gpus.filter(is_counted).cloned());
            }
        }
        if !refusals.is_empty() {
            bail!("{}", refusal(refusals, setting));
        } else if plan.passes.is_empty() && !request.groups.is_empty() {
            let numbers: Vec<u32> = setting.gpus.iter().filter_map(|gpu| gpu.index).collect();
            let visible = match &numbers[..] {
                [number] => format!("the visible GPU is number {number}"),
                _ => format!("the visible GPUs are numbers {}", list(&numbers)),
            };
            bail!(
                "nothing is left to collect: {visible}. ROCR_VISIBLE_DEVICES renumbers GPUs, and \
                 HIP_VISIBLE_DEVICES does not"
            );
        }
        plan.gpus.sort_by_key(|gpu| gpu.index);
        plan.gpus.dedup_by_key(|gpu| gpu.index);
        Ok(plan)
    }

    /// Puts the passes of `--explain` or `--roofline` before the others.
    pub fn explain_first(
        &mut self,
        is_for_roofline: bool,
        selection: &Selection,
        setting: &Setting,
    ) -> Result<()> {
        let dictionaries: Vec<_> = setting.dictionaries.iter().collect();
        let passes_of = |dictionary: &Dictionary| {
            counter_passes(&dictionary.gpu().name, is_for_roofline, |name| {
                dictionary.entry(name).is_ok()
            })
        };
        let (first, name) = (passes_of(dictionaries[0]), &dictionaries[0].gpu().name);
        if let Some(other) = dictionaries.iter().find(|other| passes_of(other) != first) {
            bail!(
                "--explain needs different counters on {name} and {}; show the program only one \
                 kind of GPU with ROCR_VISIBLE_DEVICES",
                other.gpu().name
            );
        } else if first.is_empty() {
            bail!(
                "{} has none of the counters that --explain needs on {name}",
                setting.definitions.describe()
            );
        }
        let mut passes = Vec::new();
        for names in first {
            let planned = plan_for_all(&dictionaries, &names)?.into_iter();
            passes.extend(planned.map(|names| Pass {
                names,
                selection: selection.clone(),
            }));
        }
        self.passes.splice(..0, passes);
        let is_counted = |visible: &&Visible| {
            dictionaries
                .iter()
                .any(|own| own.gpu().name == visible.gpu.name)
        };
        self.gpus = setting.gpus.iter().filter(is_counted).cloned().collect();
        Ok(())
    }

    /// Without the names of the counters, if hsaprof chose them all.
    pub fn announcement(&self) -> String {
        let text = self.to_string();
        let is_ours = |pass: &Pass| !pass.selection.unhindered.is_empty();
        match text
            .split_once('\n')
            .filter(|_| self.passes.iter().all(is_ours))
        {
            Some((first, _)) => format!(
                "{first}, for {}",
                on_one_line(&describe(&self.passes[0].selection))
            ),
            None => text,
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.gpus
            .iter()
            .flat_map(|gpu| [gpu.firmware_warning(), gpu.power_warning()])
            .flatten()
    }
}

/// Why each name of `group` that cannot be collected cannot.
fn check(group: &Group, dictionaries: &[&Dictionary]) -> Vec<String> {
    let names: Vec<&str> = group.names.iter().map(String::as_str).collect();
    let refusals = (0..names.len()).filter_map(|position| {
        let error = plan_for_all(dictionaries, &[names[position]]).err()?;
        // An accumulator needs the name before it.
        let pair = &names[position.saturating_sub(1)..=position];
        if matches!(error, Error::Unusable { .. }) && plan_for_all(dictionaries, pair).is_ok() {
            return None;
        }
        Some(on_one_line(&match group.places.get(position) {
            Some(place) => format!("{place}: {error}"),
            None => error.to_string(),
        }))
    });
    refusals.collect()
}

fn refusal(mut lines: Vec<String>, setting: &Setting) -> String {
    if let rest @ 2.. = lines.len().saturating_sub(MAX_REFUSALS) {
        lines.truncate(MAX_REFUSALS);
        lines.push(format!("and {rest} more names"));
    }
    if setting.dictionaries.len() > 1 {
        lines.push("every visible GPU must have each name; ROCR_VISIBLE_DEVICES hides some".into());
    }
    let (gpu, source) = (
        &setting.dictionaries[0].gpu().name,
        setting.definitions.describe(),
    );
    lines.push(format!(
        "`hsaprof counters --arch {gpu}` lists the names, from {source}"
    ));
    lines.join("\nhsaprof: ")
}

fn list(items: &[impl ToString]) -> String {
    items
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(",")
}

/// Empty if it takes every dispatch.
fn describe(selection: &Selection) -> String {
    let ranges = |ranges: &[(u64, u64)]| {
        list(
            &ranges
                .iter()
                .map(|&(first, last)| match last {
                    u64::MAX => format!("{first}-"),
                    _ if first == last => first.to_string(),
                    _ => format!("{first}-{last}"),
                })
                .collect::<Vec<_>>(),
        )
    };
    let parts = [
        ("kernels matching", selection.include.clone()),
        ("kernels not matching", selection.exclude.clone()),
        ("kernels containing", selection.kernels.join(" or ")),
        ("iterations", ranges(&selection.iterations)),
        ("dispatches", ranges(&selection.dispatches)),
        ("GPU", list(&selection.gpus)),
        (
            "the first",
            selection.launches_per_shape.map_or(String::new(), |most| {
                format!("{most} launches of each kernel and shape")
            }),
        ),
        (
            "no",
            if selection.unhindered.is_empty() {
                String::new()
            } else {
                "collectives".into()
            },
        ),
    ];
    let parts = parts.iter().filter(|(_, value)| !value.is_empty());
    parts
        .map(|(label, value)| format!("{label} {value}"))
        .collect::<Vec<_>>()
        .join("; ")
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut gpus: Vec<&str> = self
            .gpus
            .iter()
            .map(|visible| visible.gpu.name.as_str())
            .collect();
        gpus.sort_unstable();
        gpus.dedup();
        match self.passes.iter().map(|pass| pass.names.len()).sum() {
            0 => return write!(f, "no counters are asked for"),
            1_usize => write!(f, "1 counter")?,
            names => write!(f, "{names} counters")?,
        }
        match self.passes.len() {
            1 => write!(f, " in one pass")?,
            passes => write!(f, " in {passes} passes")?,
        }
        write!(f, " on {}", gpus.join(" and "))?;
        for (number, pass) in (1..).zip(&self.passes) {
            write!(f, "\n  pass {number}: {}", pass.names.join(" "))?;
            match describe(&pass.selection).as_str() {
                "" => {}
                filter => write!(f, " (for {})", on_one_line(filter))?,
            }
        }
        Ok(())
    }
}
