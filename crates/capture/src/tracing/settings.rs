//! What to trace and when, as the launcher tells the library.

use std::str::FromStr;

use crate::env;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Domain {
    HipRuntime,
    /// What the compiler makes of `<<<>>>`, such as `__hipPushCallConfiguration`.
    HipCompiler,
    Hsa,
    MemoryCopy,
    MemoryAllocation,
    ScratchMemory,
    Marker,
    Rccl,
    PythonStack,
    NativeStack,
}

const NAMES: [(Domain, &str); 10] = [
    (Domain::HipRuntime, "hip-runtime"),
    (Domain::HipCompiler, "hip-compiler"),
    (Domain::Hsa, "hsa"),
    (Domain::MemoryCopy, "memory-copy"),
    (Domain::MemoryAllocation, "memory-allocation"),
    (Domain::ScratchMemory, "scratch-memory"),
    (Domain::Marker, "marker"),
    (Domain::Rccl, "rccl"),
    (Domain::PythonStack, "python-stack"),
    (Domain::NativeStack, "native-stack"),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Domains(u32);

impl Domains {
    pub fn has(self, domain: Domain) -> bool {
        self.0 & 1 << domain as u32 != 0
    }

    pub fn insert(&mut self, domain: Domain) {
        self.0 |= 1 << domain as u32;
    }

    pub fn has_stacks(self) -> bool {
        self.has(Domain::PythonStack) || self.has(Domain::NativeStack)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl FromIterator<Domain> for Domains {
    fn from_iter<T: IntoIterator<Item = Domain>>(domains: T) -> Self {
        Self((domains.into_iter()).fold(0, |set, domain| set | 1 << domain as u32))
    }
}

/// Wait, then collect, and do both `repeats` times, or for ever if that is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    pub delay_ns: u64,
    pub length_ns: u64,
    pub repeats: u64,
}

impl Period {
    /// Reads `DELAY:LENGTH:REPEATS`, whose times are in units of `unit_ns`.
    pub fn parse(text: &str, unit_ns: u64) -> Result<Self, String> {
        let time = |text: &str| {
            let units = f64::from_str(text).ok()?;
            (units.is_finite() && units >= 0.0).then(|| (units * unit_ns as f64).round() as u64)
        };
        let parse = || {
            let [delay, length, repeats] = text.split(':').collect::<Vec<_>>()[..] else {
                return None;
            };
            Some(Self {
                delay_ns: time(delay)?,
                length_ns: time(length).filter(|&length| length > 0)?,
                repeats: repeats.parse().ok()?,
            })
        };
        parse().ok_or_else(|| {
            format!("{text:?} is not DELAY:LENGTH:REPEATS with a length above 0, such as 10:2:1")
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub domains: Domains,
    /// Start paused, until `roctxProfilerResume`.
    pub selected_regions: bool,
    /// Start paused, until `hsaprof ctl DIR resume`.
    pub paused: bool,
    /// One after the other. With none, time pauses nothing.
    pub periods: Vec<Period>,
}

impl Settings {
    pub fn from_environment() -> Result<Self, String> {
        Self::from_variables(|name| std::env::var(name).unwrap_or_default())
    }

    fn from_variables(variable: impl Fn(&str) -> String) -> Result<Self, String> {
        let words = |name| {
            let text = variable(name).replace(',', " ");
            text.split_whitespace()
                .map(String::from)
                .collect::<Vec<_>>()
                .into_iter()
        };
        let domain = |word: String| match NAMES.iter().find(|(_, name)| *name == word) {
            Some(&(domain, _)) => Ok(domain),
            None => {
                let names = NAMES.map(|(_, name)| name).join(", ");
                Err(format!("{}: {word:?} is none of {names}", env::TRACE))
            }
        };
        let period = |word: String| {
            Period::parse(&word, 1).map_err(|cause| format!("{}: {cause}", env::COLLECTION_PERIOD))
        };
        Ok(Self {
            domains: words(env::TRACE).map(domain).collect::<Result<_, _>>()?,
            selected_regions: variable(env::SELECTED_REGIONS) == "1",
            paused: variable(env::PAUSED) == "1",
            periods: (words(env::COLLECTION_PERIOD).map(period)).collect::<Result<_, _>>()?,
        })
    }

    /// Each variable with its value, which is empty where nothing is asked for.
    pub fn variables(&self) -> [(&'static str, String); 4] {
        let domains = NAMES.iter().filter(|(domain, _)| self.domains.has(*domain));
        let domains: Vec<_> = domains.map(|&(_, name)| name).collect();
        let period = |it: &Period| format!("{}:{}:{}", it.delay_ns, it.length_ns, it.repeats);
        let periods: Vec<_> = self.periods.iter().map(period).collect();
        let selected = if self.selected_regions { "1" } else { "" };
        [
            (env::TRACE, domains.join(",")),
            (env::SELECTED_REGIONS, selected.into()),
            (env::COLLECTION_PERIOD, periods.join(",")),
            (env::PAUSED, if self.paused { "1" } else { "" }.into()),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_pass_through_the_environment() {
        let settings = Settings {
            domains: Domains::from_iter([Domain::Hsa, Domain::Marker]),
            selected_regions: true,
            paused: true,
            periods: ["0.5:2:3", "0:1:0"]
                .map(|period| Period::parse(period, 1000).unwrap())
                .into(),
        };
        let variables = settings.variables();
        assert_eq!(variables[2].1, "500:2000:3,0:1000:0");
        let value = |name: &str| {
            variables
                .iter()
                .find(|pair| pair.0 == name)
                .unwrap()
                .1
                .clone()
        };
        assert_eq!(Settings::from_variables(value), Ok(settings));
    }

    #[test]
    fn bad_periods_and_domains_are_refused() {
        for text in [
            "", "1:2", "1:2:3:4", "-1:2:3", "1:0:3", "1:inf:3", "1:2:0.5",
        ] {
            assert!(Period::parse(text, 1).is_err(), "{text}");
        }
        let error = Settings::from_variables(|_| "cuda".into()).unwrap_err();
        assert!(
            error.starts_with("HSAPROF_TRACE: \"cuda\" is none of"),
            "{error}"
        );
    }
}
