//! The steps of a formula become nodes, and the shapes of their operands are checked.

use super::{Compiler, Value};
use crate::dimension::{Dimension, Dimensions};
use crate::formula::{Fold, Language, Step};
use crate::pass::Node;
use crate::{Entry, Error};

impl Compiler<'_> {
    pub(super) fn formula(&mut self, metric: &Entry) -> Result<Value, Error> {
        let language = metric.formula.language;
        let mut stack: Vec<Value> = Vec::new();
        let mut before = None;
        let pop = |stack: &mut Vec<Value>| stack.pop().expect("the parser balances the steps");
        for step in &metric.formula.steps {
            let value = match step {
                Step::Number(number) => self.scalar(Node::Number(*number)),
                Step::Name(name, part) => match self.constant(name) {
                    Some(number) => self.scalar(Node::Number(number)),
                    None => {
                        let input = self.dictionary.entry(name)?;
                        let mut value = self.entry(input, *part, before)?;
                        if input.block == "SQ" && !self.is_accumulator(input) {
                            before = Some(input);
                        }
                        if input.formula.language == Language::V1 && language == Language::Sdk {
                            let node = Node::ZeroIfUndefined(value.node);
                            value = self.push(node, value.dimensions, value.instances);
                        }
                        value
                    }
                },
                Step::Apply(operator) => {
                    let (right, left) = (pop(&mut stack), pop(&mut stack));
                    let wider =
                        broadcast(left, right).map_err(|cause| metric.error(cause.into()))?;
                    let node = Node::Apply {
                        operator: *operator,
                        language,
                        operands: [left, right].map(|value| (value.node, value.dimensions)),
                    };
                    self.push(node, wider.dimensions, wider.instances)
                }
                Step::Reduce(fold, folded) => self.reduce(pop(&mut stack), *fold, *folded),
                Step::Select(dimension, indices) => self
                    .select(pop(&mut stack), *dimension, indices)
                    .map_err(|cause| metric.error(cause))?,
            };
            stack.push(value);
        }
        Ok(pop(&mut stack))
    }

    fn reduce(&mut self, input: Value, fold: Fold, folded: Dimensions) -> Value {
        let kept = input.dimensions.without(folded);
        let node = Node::Reduce {
            input: input.node,
            fold,
            kept,
        };
        self.push(node, kept, input.instances)
    }

    fn select(&mut self, input: Value, along: Dimension, indices: &[u32]) -> Result<Value, String> {
        let gpu = self.dictionary.gpu();
        let (engines, arrays) = gpu.engines_and_arrays();
        let extent = match along {
            _ if !input.dimensions.has(along) => 1,
            Dimension::Instance => input.instances,
            // Nothing is known but the architecture.
            _ if gpu.compute_units == 0 => u32::MAX,
            Dimension::Xcc => gpu.constant("XCC_NUM").unwrap_or_default() as u32,
            Dimension::Engine => engines,
            Dimension::Array => arrays,
            _ => u32::MAX,
        };
        if let Some(index) = indices.iter().find(|&&index| index >= extent) {
            let (name, gpu) = (along.name(), &gpu.name);
            return Err(format!("it selects {name} {index}, of {extent} on {gpu}"));
        }
        let kept = match indices {
            [_] => input.dimensions.without(Dimensions::of(&[along])),
            _ => input.dimensions,
        };
        let node = Node::Select {
            input: input.node,
            along,
            indices: indices.into(),
            kept,
        };
        Ok(self.push(node, kept, input.instances))
    }
}

/// The operand whose shape the result has.
fn broadcast(a: Value, b: Value) -> Result<Value, &'static str> {
    let has_instances = |value: Value| value.dimensions.has(Dimension::Instance);
    let alike = !has_instances(a) || !has_instances(b) || a.instances == b.instances;
    match (
        a.dimensions.includes(b.dimensions),
        b.dimensions.includes(a.dimensions),
    ) {
        (true, _) if alike => Ok(a),
        (_, true) if alike => Ok(b),
        _ => Err("it combines counters whose samples do not correspond; reduce() them first"),
    }
}
