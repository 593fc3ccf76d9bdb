use std::collections::HashMap;
use std::sync::Arc;

use crate::gpu::CONSTANTS;
use crate::{Definitions, Entry, Error, Gpu};

/// How far formulas may refer to formulas. Real ones go 5 deep.
const MAX_DEPTH: usize = 64;

/// The counters and metrics of one GPU.
pub struct Dictionary {
    definitions: Definitions,
    gpu: Gpu,
    entries: Vec<Arc<Entry>>,
    positions: HashMap<String, usize>,
    /// By entry.
    states: Vec<State>,
}

#[derive(Clone)]
enum State {
    Unchecked,
    /// With the length of the longest chain of formulas below it.
    Usable(usize),
    /// Its formula needs a name that this GPU does not have.
    Unusable(Error),
}

impl Entry {
    pub(crate) fn error(&self, cause: String) -> Error {
        match &self.place {
            Some(place) => place.error(format!("{}: {cause}", self.name)),
            None => Error::Unusable {
                name: self.name.clone(),
                cause,
            },
        }
    }
}

impl Dictionary {
    /// Of entries with one name, the first counts.
    pub(crate) fn new(
        definitions: Definitions,
        gpu: &Gpu,
        candidates: Vec<&Arc<Entry>>,
    ) -> Result<Self, Error> {
        let (mut entries, mut positions) = (Vec::new(), HashMap::new());
        for entry in candidates {
            positions.entry(entry.name.clone()).or_insert_with(|| {
                entries.push(entry.clone());
                entries.len() - 1
            });
        }
        let mut dictionary = Self {
            definitions,
            gpu: gpu.clone(),
            states: vec![State::Unchecked; entries.len()],
            entries,
            positions,
        };
        for position in 0..dictionary.entries.len() {
            dictionary.check(position, &mut Vec::new())?;
        }
        Ok(dictionary)
    }

    /// Settles the state of an entry, which the entries in `users` need.
    fn check(&mut self, position: usize, users: &mut Vec<usize>) -> Result<(), Error> {
        if !matches!(self.states[position], State::Unchecked) {
            return Ok(());
        }
        let entry = self.entries[position].clone();
        if let Some(start) = users.iter().position(|&user| user == position) {
            let cycle = users[start..].iter().chain([&position]);
            let names: Vec<_> = cycle
                .map(|&user| self.entries[user].name.as_str())
                .collect();
            return Err(entry.error(format!("it depends on itself: {}", names.join(" -> "))));
        }
        let too_deep = || entry.error(format!("formulas are nested more than {MAX_DEPTH} deep"));
        if users.len() > MAX_DEPTH {
            return Err(too_deep());
        }
        users.push(position);
        let (mut depth, mut problem) = (0, None);
        for name in entry.formula.names() {
            if let Some(&input) = self.positions.get(name) {
                self.check(input, users)?;
                match &self.states[input] {
                    State::Usable(below) => depth = depth.max(below + 1),
                    State::Unusable(error) => problem = problem.or_else(|| Some(error.clone())),
                    State::Unchecked => {}
                }
            } else if self.gpu.constant(name).is_none() && problem.is_none() {
                let cause = format!("it needs {name}, which {} does not have", self.gpu.name);
                problem = Some(entry.error(cause));
            }
        }
        if entry.name == "KERNEL_DURATION" && entry.expression == "1" {
            let cause =
                "this is rocprofv2's placeholder for the time, which every dispatch has anyway";
            problem = Some(entry.error(cause.into()));
        }
        users.pop();
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        self.states[position] = problem.map_or(State::Usable(depth), State::Unusable);
        Ok(())
    }

    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// Those that can be collected: the GPU's own first, then the global ones.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries
            .iter()
            .zip(&self.states)
            .filter(|(_, state)| matches!(state, State::Usable(_)))
            .map(|(entry, _)| &**entry)
    }

    /// The metrics whose formulas need something that this GPU does not have, with the reason.
    pub fn unusable(&self) -> impl Iterator<Item = (&Entry, &Error)> {
        self.entries
            .iter()
            .zip(&self.states)
            .filter_map(|(entry, state)| match state {
                State::Unusable(error) => Some((&**entry, error)),
                _ => None,
            })
    }

    /// How many constants, such as `CU_NUM`, can be named besides the entries.
    pub fn constant_count(&self) -> usize {
        CONSTANTS.iter().filter(|name| !self.defines(name)).count()
    }

    pub(crate) fn defines(&self, name: &str) -> bool {
        self.positions.contains_key(name)
    }

    /// The entry of this name, or why there is none to use.
    pub fn entry(&self, name: &str) -> Result<&Entry, Error> {
        let Some(&position) = self.positions.get(name) else {
            let (name, nearest) = (name.to_owned(), self.nearest(name));
            let gpu = self.gpu.name.clone();
            return Err(if self.definitions.knows(&name) {
                Error::NotOnGpu { name, gpu, nearest }
            } else {
                Error::UnknownName { name, nearest }
            });
        };
        match &self.states[position] {
            State::Unusable(error) => Err(error.clone()),
            _ => Ok(&self.entries[position]),
        }
    }

    fn nearest(&self, name: &str) -> Vec<String> {
        let plain = |name: &str| -> String {
            let letters = name.chars().filter(|&c| c != '_').take(100);
            letters.map(|c| c.to_ascii_lowercase()).collect()
        };
        let wanted = plain(name);
        let mut near: Vec<_> = self
            .entries()
            .filter_map(|entry| {
                let other = plain(&entry.name);
                let distance = strsim::osa_distance(&wanted, &other);
                let overlaps = other.contains(&wanted) || wanted.contains(&other);
                (overlaps || distance <= wanted.len() / 2).then_some((distance, &entry.name))
            })
            .collect();
        near.sort();
        let best = near.first().map_or(0, |&(distance, _)| distance);
        near.iter()
            .take(3)
            .filter(|&&(distance, _)| distance <= best + 1)
            .map(|&(_, name)| name.clone())
            .collect()
    }
}
