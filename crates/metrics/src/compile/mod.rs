//! From requested names to the events that they need and the nodes that compute them.

mod steps;

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::dimension::{Dimension, Dimensions};
use crate::formula::{Language, Part, Resolution, split_instance};
use crate::pass::Node;
use crate::slots::{Slot, Slots};
use crate::{Dictionary, Entry, Error, Event, Limits, Pass};

/// A node, and the shape of what it gives.
#[derive(Clone, Copy)]
struct Value {
    node: usize,
    dimensions: Dimensions,
    /// The extent of `Dimension::Instance`.
    instances: u32,
}

/// One requested name.
pub(crate) struct Output {
    pub entry: Entry,
    pub node: usize,
    pub slots: BTreeSet<usize>,
    /// It accumulates the name before it.
    pub follows: bool,
}

pub(crate) struct Compiler<'a> {
    dictionary: &'a Dictionary,
    limits: Limits<'a>,
    pub slots: Slots,
    nodes: Vec<Node>,
    /// The name before the current one, if it is an SQ counter.
    previous: Option<Entry>,
    // The rest concerns the current name.
    needed: BTreeSet<usize>,
    follows: bool,
    known: HashMap<String, Value>,
}

impl Dictionary {
    /// Compiles names that must fit one pass: `NAME`, `NAME[i]`, `BLOCK:event` or `BLOCK[i]:event`.
    /// An accumulator, or a formula that has a bare one, sums the name before it, or the one
    /// behind an `@`.
    pub fn compile(&self, names: &[&str], limits: Limits) -> Result<Pass, Error> {
        let mut compiler = Compiler::new(self, limits);
        let outputs = compiler.outputs(names)?;
        let Compiler { slots, nodes, .. } = compiler;
        match slots.overflow(0..slots.all.len()) {
            Some(cause) => Err(self.too_many(names, cause)),
            None => Ok(Pass::new(self.gpu(), &slots, nodes, outputs)),
        }
    }

    pub(crate) fn too_many(&self, names: &[&str], cause: String) -> Error {
        Error::TooManyCounters {
            what: match names {
                [name] => (*name).into(),
                _ => format!("these {} counters and metrics", names.len()),
            },
            gpu: self.gpu().name.clone(),
            cause,
        }
    }
}

impl<'a> Compiler<'a> {
    pub fn new(dictionary: &'a Dictionary, limits: Limits<'a>) -> Self {
        Self {
            dictionary,
            limits,
            slots: Slots::default(),
            nodes: Vec::new(),
            previous: None,
            needed: BTreeSet::new(),
            follows: false,
            known: HashMap::new(),
        }
    }

    pub fn outputs(&mut self, names: &[&str]) -> Result<Vec<Output>, Error> {
        let mut seen = HashSet::new();
        names
            .iter()
            .map(|&name| {
                if seen.insert(name) {
                    self.output(name)
                } else {
                    Err(Error::Repeated { name: name.into() })
                }
            })
            .collect()
    }

    pub fn output(&mut self, text: &str) -> Result<Output, Error> {
        let (name, level) = text
            .split_once('@')
            .map_or((text, None), |(name, level)| (name, Some(level)));
        let (mut entry, part) = self.resolve(name)?;
        if let Some(level) = level {
            self.previous = Some(self.resolve(level)?.0);
        }
        self.known.clear();
        self.follows = false;
        self.needed.clear();
        let value = self
            .entry(&entry, part, None)
            .map_err(|error| match error {
                Error::Unusable { cause, .. } => Error::Unusable {
                    name: text.into(),
                    cause,
                },
                other => other,
            })?;
        let is_level = entry.block == "SQ" && !self.is_accumulator(&entry);
        self.previous = is_level.then(|| entry.clone());
        entry.name = text.into();
        Ok(Output {
            entry,
            node: value.node,
            slots: std::mem::take(&mut self.needed),
            follows: self.follows && level.is_none(),
        })
    }

    fn resolve(&self, text: &str) -> Result<(Entry, Part), Error> {
        if self.dictionary.defines(text) {
            return Ok((self.dictionary.entry(text)?.clone(), Part::Whole));
        }
        let malformed = || Error::Unusable {
            name: text.into(),
            cause: "expected NAME, NAME[instance], BLOCK:event or BLOCK[instance]:event".into(),
        };
        let (name, event) = text
            .split_once(':')
            .map_or((text, None), |(name, event)| (name, Some(event)));
        let (name, part) = split_instance(name)
            .filter(|(name, _)| !name.is_empty())
            .ok_or_else(malformed)?;
        let entry = match (event, self.constant(name)) {
            (Some(event), _) => Entry {
                description: format!("Event {event} of block {name}."),
                ..Entry::hardware(text, name, event.parse().map_err(|_| malformed())?)
            },
            (None, Some(_)) => Entry {
                description: "A property of the GPU.".into(),
                ..Entry::derived(name, name, Language::Sdk).map_err(|_| malformed())?
            },
            (None, None) => self.dictionary.entry(name)?.clone(),
        };
        Ok((entry, part))
    }

    fn constant(&self, name: &str) -> Option<f64> {
        self.dictionary
            .gpu()
            .constant(name)
            .filter(|_| !self.dictionary.defines(name))
    }

    fn is_accumulator(&self, entry: &Entry) -> bool {
        let event = |resolution| self.dictionary.gpu().accumulator(resolution);
        entry.block == "SQ"
            && (entry.name.starts_with("SQ_ACCUM_PREV")
                || [event(Resolution::Low), event(Resolution::High)].contains(&Some(entry.event)))
    }

    fn push(&mut self, node: Node, dimensions: Dimensions, instances: u32) -> Value {
        self.nodes.push(node);
        Value {
            node: self.nodes.len() - 1,
            dimensions,
            instances,
        }
    }

    fn scalar(&mut self, node: Node) -> Value {
        self.push(node, Dimensions::default(), 0)
    }

    /// `before` is the SQ counter that precedes `entry` in a formula.
    fn entry(&mut self, entry: &Entry, part: Part, before: Option<&Entry>) -> Result<Value, Error> {
        let unusable = |cause: &str| Error::Unusable {
            name: entry.name.clone(),
            cause: cause.into(),
        };
        if let Part::Accumulated(resolution) = part {
            if entry.block != "SQ" || self.is_accumulator(entry) {
                return Err(unusable("only counters of block SQ can be accumulated"));
            }
            let event = self
                .dictionary
                .gpu()
                .accumulator(resolution)
                .ok_or_else(|| unusable("no high-resolution accumulator is known for this GPU"))?;
            let name = ["SQ_ACCUM_PREV_HIRES", "SQ_ACCUM_PREV"][usize::from(event == 1)];
            return self.counter(
                &Entry::hardware(name, "SQ", event),
                Part::Whole,
                Some(entry),
            );
        } else if self.is_accumulator(entry) {
            self.follows |= before.is_none();
            let level = before.or(self.previous.as_ref()).cloned().ok_or_else(|| {
                unusable(
                    "it sums a level counter, such as SQ_LEVEL_WAVES: name that right before it",
                )
            })?;
            return self.counter(entry, part, Some(&level));
        } else if entry.is_hardware() {
            return self.counter(entry, part, None);
        } else if part != Part::Whole {
            return Err(unusable("a derived metric has no instances"));
        } else if let Some(&value) = self.known.get(&entry.name) {
            return Ok(value);
        }
        let value = self.formula(entry)?;
        self.known.insert(entry.name.clone(), value);
        Ok(value)
    }

    fn counter(
        &mut self,
        entry: &Entry,
        part: Part,
        level: Option<&Entry>,
    ) -> Result<Value, Error> {
        let (gpu, block) = (self.dictionary.gpu(), &entry.block);
        let unusable = |cause| Error::Unusable {
            name: entry.name.clone(),
            cause,
        };
        let limits = (self.limits)(block)
            .filter(|limits| limits.instances > 0)
            .ok_or_else(|| unusable(format!("no block {block} is known on {}", gpu.name)))?;
        let instances = match part {
            Part::Instance(instance) if instance >= limits.instances => {
                let (gpu, last) = (&gpu.name, limits.instances - 1);
                let cause = format!("the instances of block {block} on {gpu} are 0 to {last}");
                return Err(unusable(cause));
            }
            Part::Instance(instance) => instance..instance + 1,
            Part::FirstInstances(count) => 0..count.min(limits.instances),
            _ => 0..limits.instances,
        };
        let mut add = |entry: &Entry, instance, level| {
            let name = match entry.name.contains(':') {
                _ if limits.instances == 1 => entry.name.clone(),
                true => format!("{block}[{instance}]:{}", entry.event),
                false => format!("{}[{instance}]", entry.name),
            };
            let slot = self.slots.add(Slot {
                event: Event {
                    block: block.clone(),
                    instance,
                    id: entry.event,
                    name,
                },
                capacity: gpu.usable_slots(block, limits.slots),
                level,
            });
            self.needed.insert(slot);
            slot
        };
        let events: Vec<usize> = instances
            .map(|instance| {
                let level = level.map(|level| add(level, instance, None));
                add(entry, instance, level)
            })
            .collect();
        let (mut dimensions, count) = (gpu.sampled_along(block), events.len() as u32);
        if limits.instances > 1 && !matches!(part, Part::Instance(_)) {
            dimensions = dimensions.with(Dimensions::of(&[Dimension::Instance]));
        }
        Ok(self.push(Node::Counter { events, dimensions }, dimensions, count))
    }
}
