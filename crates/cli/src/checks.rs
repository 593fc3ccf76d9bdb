//! The result of one check of `doctor` or `selftest`, which is also its JSON.

use std::collections::BTreeMap;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pass,
    /// Kernels can be timed all the same.
    Warn,
    Fail,
    Skip,
}

#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    pub status: Status,
    pub detail: String,
    /// A command for a shell.
    pub fix: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub measured: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub name: &'static str,
    #[serde(flatten)]
    pub outcome: Outcome,
}

impl Status {
    pub fn saying(self, detail: impl Into<String>) -> Outcome {
        Outcome {
            status: self,
            detail: detail.into(),
            fix: None,
            measured: BTreeMap::new(),
        }
    }
}

impl Outcome {
    pub fn fixed_by(mut self, command: impl Into<String>) -> Self {
        self.fix = Some(command.into());
        self
    }

    pub fn named(self, name: &'static str) -> Check {
        Check {
            name,
            outcome: self,
        }
    }
}

impl Check {
    pub fn has_failed(&self) -> bool {
        self.outcome.status == Status::Fail
    }

    /// For a terminal. The detail may quote what a child printed.
    pub fn text(&self) -> String {
        let Outcome {
            status,
            detail,
            fix,
            ..
        } = &self.outcome;
        let fix = fix.iter().map(|fix| format!("fix: {fix}"));
        let lines = detail
            .lines()
            .map(String::from)
            .chain(fix)
            .map(|line| hsaprof_capture::names::on_one_line(&line));
        let status = format!("{status:?}").to_uppercase();
        let lines = lines.collect::<Vec<_>>().join("\n     ");
        format!("{status} {}: {lines}\n", self.name)
    }
}

/// `word`, safe to paste into a shell.
pub fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-+:".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
