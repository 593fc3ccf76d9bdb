//! Evaluation: from the samples of one dispatch to the values that were asked for.

use crate::compile::Output;
use crate::dimension::{Coordinates, Dimension, Dimensions};
use crate::formula::{Fold, Language, Operator};
use crate::slots::Slots;
use crate::{Entry, Gpu};

/// What one slot of one instance counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub block: String,
    pub instance: u32,
    pub id: u32,
    /// `NAME`, or `NAME[i]` if the block has several instances.
    pub name: String,
}

/// Its inputs are earlier nodes.
#[derive(Debug)]
pub(crate) enum Node {
    Number(f64),
    Counter {
        events: Vec<usize>,
        dimensions: Dimensions,
    },
    Apply {
        operator: Operator,
        language: Language,
        operands: [(usize, Dimensions); 2],
    },
    Reduce {
        input: usize,
        fold: Fold,
        kept: Dimensions,
    },
    Select {
        input: usize,
        along: Dimension,
        indices: Vec<u32>,
        kept: Dimensions,
    },
    /// Ends a v1 formula, through which a division by zero travels as NaN.
    ZeroIfUndefined(usize),
}

/// Names that fit one pass, compiled for one GPU.
#[derive(Debug)]
pub struct Pass {
    events: Vec<Event>,
    outputs: Vec<Entry>,
    nodes: Vec<Node>,
    /// The node of each output.
    results: Vec<usize>,
    /// In one XCC, and in one engine.
    engines: u32,
    arrays: u32,
}

#[derive(Clone, Copy, Debug)]
struct Sample {
    xcc: u16,
    id: u32,
    value: u64,
}

#[derive(Clone, Copy, Debug)]
struct Element {
    at: Coordinates,
    value: f64,
    /// How many were folded into it.
    count: u32,
}

impl Element {
    fn new(at: Coordinates, value: f64) -> Self {
        let count = 1;
        Self { at, value, count }
    }
}

/// What one dispatch counted, and room to evaluate it. It is meant to be used again.
#[derive(Clone, Debug, Default)]
pub struct Samples {
    by_event: Vec<Vec<Sample>>,
    by_node: Vec<Vec<Element>>,
}

impl Samples {
    pub fn clear(&mut self) {
        self.by_event.iter_mut().for_each(Vec::clear);
    }

    /// Samples of an event must come as aqlprofile gives them: XCC by XCC, with `sample_id`
    /// starting again in each. `event` is a position in [`Pass::events`].
    pub fn push(&mut self, event: usize, sample_id: u32, value: u64) {
        if let Some(samples) = self.by_event.get_mut(event) {
            let next = |last: &Sample| last.xcc.saturating_add((sample_id <= last.id).into());
            let (xcc, id) = (samples.last().map_or(0, next), sample_id);
            samples.push(Sample { xcc, id, value });
        }
    }

    pub fn total(&self, event: usize) -> u64 {
        let samples = self.by_event.get(event).into_iter().flatten();
        samples.fold(0, |sum, sample| sum.saturating_add(sample.value))
    }
}

impl Pass {
    pub(crate) fn new(
        gpu: &Gpu,
        slots: &Slots,
        mut nodes: Vec<Node>,
        outputs: Vec<Output>,
    ) -> Self {
        let order = slots.order();
        let mut positions = vec![0; order.len()];
        for (position, &slot) in order.iter().enumerate() {
            positions[slot] = position;
        }
        for node in &mut nodes {
            if let Node::Counter { events, .. } = node {
                events
                    .iter_mut()
                    .for_each(|event| *event = positions[*event]);
            }
        }
        let results = outputs
            .iter()
            .map(|output| match output.entry.formula.language {
                Language::Sdk => output.node,
                Language::V1 => {
                    nodes.push(Node::ZeroIfUndefined(output.node));
                    nodes.len() - 1
                }
            })
            .collect();
        let (engines, arrays) = gpu.engines_and_arrays();
        Self {
            events: order
                .iter()
                .map(|&slot| slots.all[slot].event.clone())
                .collect(),
            outputs: outputs.into_iter().map(|output| output.entry).collect(),
            nodes,
            results,
            engines,
            arrays,
        }
    }

    /// One for each instance, in the order of their slots. None is there twice. There are none if
    /// only constants were asked for.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// One for each requested name, in order, and named as requested.
    pub fn outputs(&self) -> &[Entry] {
        &self.outputs
    }

    pub fn samples(&self) -> Samples {
        Samples {
            by_event: vec![Vec::new(); self.events.len()],
            by_node: vec![Vec::new(); self.nodes.len()],
        }
    }

    /// Writes a value for each output. One that has several elements gives their sum. Once
    /// `samples` has been through here, nothing is allocated.
    pub fn evaluate(&self, samples: &mut Samples, out: &mut [f64]) {
        samples.by_event.resize(self.events.len(), Vec::new());
        samples.by_node.resize(self.nodes.len(), Vec::new());
        for (position, node) in self.nodes.iter().enumerate() {
            let (inputs, rest) = samples.by_node.split_at_mut(position);
            let result = &mut rest[0];
            result.clear();
            let single = |value| Element::new(Coordinates::default(), value);
            match node {
                Node::Number(number) => result.push(single(*number)),
                Node::Counter { events, dimensions } => {
                    for &event in events {
                        self.load(event, &samples.by_event[event], *dimensions, result);
                    }
                }
                Node::Apply {
                    operator,
                    language,
                    operands,
                } => {
                    let operands = operands.map(|(node, along)| (&inputs[node][..], along));
                    combine(operands, |a, b| apply(*operator, *language, a, b), result);
                }
                Node::Reduce { input, fold, kept } => reduce(&inputs[*input], *fold, *kept, result),
                Node::Select {
                    input,
                    along,
                    indices,
                    kept,
                } => result.extend(
                    inputs[*input]
                        .iter()
                        .filter(|element| indices.contains(&element.at[*along as usize].into()))
                        .map(|element| Element::new(kept.project(element.at), element.value)),
                ),
                Node::ZeroIfUndefined(input) => {
                    result.extend(inputs[*input].iter().map(|element| {
                        Element::new(
                            element.at,
                            if element.value.is_nan() {
                                0.0
                            } else {
                                element.value
                            },
                        )
                    }))
                }
            }
        }
        for (value, &node) in out.iter_mut().zip(&self.results) {
            *value = samples.by_node[node]
                .iter()
                .fold(0.0, |sum, element| sum + element.value);
        }
    }

    /// Within an XCC, aqlprofile counts through engines, their arrays, and their WGPs.
    fn load(&self, event: usize, samples: &[Sample], along: Dimensions, out: &mut Vec<Element>) {
        let in_xcc = samples.iter().take_while(|sample| sample.xcc == 0).count() as u32;
        let extent = |dimension, extent: u32| {
            if along.has(dimension) {
                extent.max(1)
            } else {
                1
            }
        };
        let arrays = extent(Dimension::Array, self.arrays);
        let wgps = extent(Dimension::Wgp, in_xcc / self.engines / arrays);
        out.extend(samples.iter().map(|sample| {
            let mut at = Coordinates::default();
            at[Dimension::Xcc as usize] = sample.xcc;
            at[Dimension::Engine as usize] = (sample.id / wgps / arrays) as u16;
            at[Dimension::Array as usize] = (sample.id / wgps % arrays) as u16;
            at[Dimension::Wgp as usize] = (sample.id % wgps) as u16;
            at[Dimension::Instance as usize] = self.events[event].instance as u16;
            Element::new(along.project(at), sample.value as f64)
        }));
    }
}

fn apply(operator: Operator, language: Language, a: f64, b: f64) -> f64 {
    match (operator, language) {
        (Operator::Add, _) => a + b,
        (Operator::Subtract, _) => a - b,
        (Operator::Multiply, _) => a * b,
        (Operator::Divide, Language::V1) if b == 0.0 => f64::NAN,
        (Operator::Divide, Language::Sdk) if b == 0.0 => 0.0,
        (Operator::Divide, _) => a / b,
    }
}

/// Each element of the operand with more dimensions meets the one at its place in the other.
fn combine(
    [left, right]: [(&[Element], Dimensions); 2],
    apply: impl Fn(f64, f64) -> f64,
    out: &mut Vec<Element>,
) {
    let left_leads = left.1.includes(right.1);
    let ((wide, _), (narrow, along)) = if left_leads {
        (left, right)
    } else {
        (right, left)
    };
    out.extend(wide.iter().enumerate().map(|(position, element)| {
        let at = along.project(element.at);
        let partner = narrow
            .get(position)
            .into_iter()
            .chain(narrow)
            .find(|other| other.at == at);
        let (a, b) = (
            element.value,
            partner.map_or(f64::NAN, |partner| partner.value),
        );
        Element::new(
            element.at,
            if left_leads { apply(a, b) } else { apply(b, a) },
        )
    }));
}

fn reduce(input: &[Element], fold: Fold, kept: Dimensions, out: &mut Vec<Element>) {
    for element in input {
        let at = kept.project(element.at);
        let Some(folded) = out.iter_mut().rfind(|folded| folded.at == at) else {
            out.push(Element::new(at, element.value));
            continue;
        };
        folded.count += 1;
        folded.value = match fold {
            Fold::Sum | Fold::Mean => folded.value + element.value,
            Fold::Min => folded.value.min(element.value),
            Fold::Max => folded.value.max(element.value),
        };
    }
    if fold == Fold::Mean {
        out.iter_mut()
            .for_each(|element| element.value /= f64::from(element.count));
    }
    if out.is_empty() {
        out.push(Element::new(Coordinates::default(), 0.0));
    }
}
