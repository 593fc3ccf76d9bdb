//! The placeholders that rocprofv3 expands in output paths, such as `%hostname%` and `{pid}`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use hsaprof_capture::{Job, Process};
use rustix::process;

/// What placeholders stand for.
#[derive(Default)]
pub struct Surroundings {
    environment: BTreeMap<String, String>,
    /// The program first.
    arguments: Vec<String>,
    /// Values that are not those of this process.
    overrides: BTreeMap<&'static str, String>,
}

/// In rocprofv3's order, for where no launcher describes a whole job.
const RANKS: [&str; 6] = [
    "SLURM_PROCID",
    "OMPI_COMM_WORLD_RANK",
    "MV2_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PMI_RANK",
    "RANK",
];
const SIZES: [&str; 5] = [
    "OMPI_COMM_WORLD_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "WORLD_SIZE",
    "SLURM_NTASKS",
];

impl Surroundings {
    pub fn here() -> Self {
        Self::of_program(&std::env::args_os().collect::<Vec<_>>())
    }

    /// For a program that this process starts.
    pub fn of_program(words: &[OsString]) -> Self {
        let text = |text: &OsString| text.to_string_lossy().into_owned();
        let variables = std::env::vars_os().map(|(name, value)| (text(&name), text(&value)));
        Self {
            environment: variables.collect(),
            arguments: words.iter().map(text).collect(),
            overrides: BTreeMap::new(),
        }
    }

    /// With the values of a profiled process. Without one, those placeholders expand to themselves.
    pub fn with_process(mut self, process: Option<&Process>) -> Self {
        let keys = ["hostname", "pid", "ppid", "rank", "size", "nid"];
        let values = match process {
            None => keys.map(|key| format!("%{key}%")),
            Some(process) => [
                process.hostname.clone(),
                process.pid.to_string(),
                process.parent_pid.to_string(),
                process.rank.unwrap_or(0).to_string(),
                process.job_size.max(1).to_string(),
                process.rank.unwrap_or(process.pid).to_string(),
            ],
        };
        self.overrides = keys.into_iter().zip(values).collect();
        self
    }

    fn job(&self) -> Option<Job> {
        Job::described_by(|name| self.environment.get(name).cloned()).filter(Job::has_peers)
    }

    /// The job comes first: under mpirun in a batch script, Slurm's rank is the same for all.
    fn rank(&self) -> Option<u32> {
        self.job()
            .map(|job| job.rank)
            .or_else(|| self.number(&RANKS))
    }

    fn size(&self) -> Option<u32> {
        self.job()
            .map(|job| job.size)
            .or_else(|| self.number(&SIZES))
    }

    fn number(&self, names: &[&str]) -> Option<u32> {
        names
            .iter()
            .find_map(|&name| self.environment.get(name)?.parse().ok())
    }

    fn variable(&self, name: &str) -> String {
        as_one_name(self.environment.get(name).map_or("", String::as_str))
    }

    fn value(&self, key: &str) -> Option<String> {
        if let Some(value) = self.overrides.get(key) {
            return Some(value.clone());
        }
        let (program, rest) = self.arguments.split_first()?;
        let tag = program.rsplit('/').next().unwrap_or(program);
        let joined = |first: &[&str]| {
            let words = first.iter().copied().chain(rest.iter().map(String::as_str));
            as_one_name(&words.collect::<Vec<_>>().join("_"))
        };
        let pid = |pid| process::Pid::as_raw(pid).to_string();
        let now = |format| chrono::Local::now().format(format).to_string();
        Some(match key {
            "hostname" => rustix::system::uname().nodename().to_string_lossy().into(),
            "pid" => std::process::id().to_string(),
            "ppid" => pid(process::getppid()),
            "pgid" => pid(Some(process::getpgrp())),
            "psid" => pid(process::getsid(None).ok()),
            "psize" => siblings(&pid(process::getppid())).to_string(),
            "job" => self.number(&["SLURM_JOB_ID"]).unwrap_or(0).to_string(),
            "rank" => self.rank().unwrap_or(0).to_string(),
            "size" => self.size().unwrap_or(1).to_string(),
            "nid" => self.rank().unwrap_or(std::process::id()).to_string(),
            "cwd" => std::env::current_dir().ok()?.to_string_lossy().into(),
            "tag" => tag.into(),
            "argv" => joined(&[program]),
            "argt" => joined(&[tag]),
            "args" => joined(&[]),
            "launch_date" => now("%F"),
            "launch_time" => now("%F_%H.%M"),
            _ => {
                let position: usize = key.strip_prefix("arg")?.parse().ok()?;
                as_one_name(self.arguments.get(position).map_or("", String::as_str))
            }
        })
    }

    /// The value of the placeholder that starts `text`, and what follows it.
    fn first<'a>(&self, text: &'a str) -> Option<(String, &'a str)> {
        let between = |open, close| text.strip_prefix::<&str>(open)?.split_once::<&str>(close);
        let variable = [
            ("%env{", "}%"),
            ("%ENV{", "}%"),
            ("$ENV{", "}"),
            ("$env{", "}"),
            ("%q{", "}"),
        ]
        .into_iter()
        .find_map(|(open, close)| between(open, close))
        .map(|(name, rest)| (self.variable(name), rest));
        let short = [
            ("%h", "hostname"),
            ("%p", "pid"),
            ("%j", "job"),
            ("%r", "rank"),
            ("%s", "size"),
        ]
        .map(|(short, key)| text.strip_prefix(short).map(|rest| (key, rest)));
        let mut keys = [between("%", "%"), between("{", "}")]
            .into_iter()
            .chain(short)
            .flatten();
        variable.or_else(|| keys.find_map(|(key, rest)| Some((self.value(key)?, rest))))
    }
}

/// Anything that is not a placeholder stays as it is.
pub fn expand(mut text: &str, surroundings: &Surroundings) -> String {
    let mut expanded = String::new();
    while let Some(next) = text.chars().next() {
        let plain = || (next.into(), &text[next.len_utf8()..]);
        let (value, rest) = surroundings.first(text).unwrap_or_else(plain);
        expanded += &value;
        text = rest;
    }
    expanded
}

/// A path that is not UTF-8 stays as it is.
pub fn expand_path(path: &Path, surroundings: &Surroundings) -> PathBuf {
    path.to_str()
        .map_or_else(|| path.into(), |text| expand(text, surroundings).into())
}

/// The directories of `path` in front of its first placeholder.
pub fn fixed_part(path: &Path) -> PathBuf {
    let surroundings = Surroundings::here();
    let is_fixed = |name: &&std::ffi::OsStr| expand_path(name.as_ref(), &surroundings) == *name;
    let fixed: PathBuf = path.iter().take_while(is_fixed).collect();
    if fixed.as_os_str().is_empty() {
        ".".into()
    } else {
        fixed
    }
}

fn as_one_name(text: &str) -> String {
    text.replace([' ', '\t', '/'], "_")
}

fn siblings(parent: &str) -> usize {
    let children = fs::read_to_string(format!("/proc/{parent}/task/{parent}/children"));
    children.map_or(1, |pids| pids.split_whitespace().count().max(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_of_mpirun_in_a_batch_script_get_names_of_their_own() {
        let variables = [
            ("SLURM_PROCID", "0"),
            ("OMPI_COMM_WORLD_RANK", "2"),
            ("OMPI_COMM_WORLD_SIZE", "4"),
        ];
        let surroundings = Surroundings {
            environment: variables
                .map(|(name, value)| (name.into(), value.into()))
                .into(),
            arguments: vec!["tool".into()],
            ..Surroundings::default()
        };
        assert_eq!(expand("%r-of-%s", &surroundings), "2-of-4");
    }

    #[test]
    fn each_spelling_expands_and_other_text_stays() {
        let variables = [("SLURM_PROCID", "3"), ("PMI_SIZE", "8"), ("RUN", "a b/c")];
        let surroundings = Surroundings {
            environment: variables
                .map(|(name, value)| (name.into(), value.into()))
                .into(),
            arguments: ["/bin/tool", "-i", "x/y"].map(String::from).into(),
            ..Surroundings::default()
        };
        let pid = std::process::id();
        for (text, expected) in [
            ("%rank%-of-{size}/%r_%s_%j", "3-of-8/3_8_0"),
            ("%pid%.%p.%nid%", &format!("{pid}.{pid}.3")),
            (
                "%env{RUN}%+$ENV{RUN}+%q{RUN}+%q{UNSET}",
                "a_b_c+a_b_c+a_b_c+",
            ),
            (
                "%tag% %argt% %args% %arg2% [%arg9%]",
                "tool tool_-i_x_y -i_x_y x_y []",
            ),
            ("50% {é} %other%", "50% {é} %other%"),
        ] {
            assert_eq!(expand(text, &surroundings), expected);
        }
    }
}
