//! Formulas over plain numbers, for counters that have been collected already.

use crate::formula::{Formula, Language, Operator, Part, Step};

/// Names and numbers with `+ - * /` and parentheses.
pub struct Arithmetic(Formula);

impl Arithmetic {
    pub fn parse(text: &str) -> Result<Self, String> {
        Formula::parse(text, Language::Sdk).map(Self)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.names()
    }

    /// `None` if a name has no value, it divides by zero, or it needs a counter's instances.
    pub fn evaluate(&self, value_of: impl Fn(&str) -> Option<f64>) -> Option<f64> {
        let mut stack = Vec::new();
        for step in &self.0.steps {
            let value = match step {
                Step::Number(number) => *number,
                Step::Name(name, Part::Whole) => value_of(name)?,
                Step::Apply(operator) => {
                    let (right, left): (f64, f64) = (stack.pop()?, stack.pop()?);
                    match operator {
                        Operator::Add => left + right,
                        Operator::Subtract => left - right,
                        Operator::Multiply => left * right,
                        Operator::Divide => left / right,
                    }
                }
                _ => return None,
            };
            stack.push(Some(value).filter(|value| value.is_finite())?);
        }
        stack.pop()
    }
}
