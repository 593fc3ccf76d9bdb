//! One parser for the formulas of rocprofiler v1 and of the SDK. It gives steps in postfix order,
//! so that nothing later recurses through a formula.

use crate::dimension::{Dimension, Dimensions};
use crate::error::quote;

const MAX_NESTING: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Language {
    /// A name is the sum of its samples, and a division by zero makes the whole metric 0.
    V1,
    /// A name is all its samples, and a division by zero makes that quotient 0.
    #[default]
    Sdk,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fold {
    Sum,
    Mean,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Resolution {
    Low,
    High,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Whole,
    Instance(u32),
    FirstInstances(u32),
    Accumulated(Resolution),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Step {
    Number(f64),
    Name(String, Part),
    Apply(Operator),
    /// Folds these dimensions away.
    Reduce(Fold, Dimensions),
    Select(Dimension, Vec<u32>),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Formula {
    pub language: Language,
    pub steps: Vec<Step>,
}

impl Formula {
    pub fn parse(text: &str, language: Language) -> Result<Self, String> {
        let mut parser = Parser {
            rest: text,
            steps: Vec::new(),
            depth: 0,
            sums_names: language == Language::V1,
        };
        parser.sum()?;
        if !parser.rest.trim().is_empty() {
            return Err(parser.expected("an operator"));
        }
        let steps = parser.steps;
        Ok(Self { language, steps })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter_map(|step| match step {
            Step::Name(name, _) => Some(name.as_str()),
            _ => None,
        })
    }
}

pub(crate) fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn fold_named(name: &str) -> Option<Fold> {
    Some(match name {
        "sum" => Fold::Sum,
        "avr" => Fold::Mean,
        "min" => Fold::Min,
        "max" => Fold::Max,
        _ => return None,
    })
}

struct Parser<'a> {
    rest: &'a str,
    steps: Vec<Step>,
    depth: usize,
    sums_names: bool,
}

type Parsed<T = ()> = Result<T, String>;

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> String {
        match self.rest.trim() {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} at {}", quote(rest)),
        }
    }

    fn take(&mut self, symbol: char) -> bool {
        let rest = self.rest.trim_start().strip_prefix(symbol);
        rest.inspect(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, symbol: char) -> Parsed {
        if self.take(symbol) {
            Ok(())
        } else {
            Err(self.expected(&format!("'{symbol}'")))
        }
    }

    /// The next name or number, if `read` makes something of it.
    fn word<T>(&mut self, what: &str, read: impl Fn(&'a str) -> Option<T>) -> Parsed<T> {
        let text = self.rest.trim_start();
        let rest = text.trim_start_matches(|c| is_name_character(c) || c == '.');
        let word = Some(&text[..text.len() - rest.len()]).filter(|word| !word.is_empty());
        let value = word.and_then(read).ok_or_else(|| self.expected(what))?;
        self.rest = rest;
        Ok(value)
    }

    fn integer(&mut self) -> Parsed<u32> {
        self.word("a whole number", |word| word.parse().ok())
    }

    fn dimension(&mut self) -> Parsed<Dimension> {
        self.word("a dimension such as DIMENSION_XCC", Dimension::named)
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect('[')?;
        let mut items = vec![item(self)?];
        while self.take(',') {
            items.push(item(self)?);
        }
        self.expect(']').map(|()| items)
    }

    fn sum(&mut self) -> Parsed {
        let operators = [('+', Operator::Add), ('-', Operator::Subtract)];
        self.chain(operators, Self::product)
    }

    fn product(&mut self) -> Parsed {
        let operators = [('*', Operator::Multiply), ('/', Operator::Divide)];
        self.chain(operators, Self::factor)
    }

    fn chain(&mut self, operators: [(char, Operator); 2], term: fn(&mut Self) -> Parsed) -> Parsed {
        term(self)?;
        while let Some((_, operator)) = operators.into_iter().find(|&(symbol, _)| self.take(symbol))
        {
            term(self)?;
            self.steps.push(Step::Apply(operator));
        }
        Ok(())
    }

    fn factor(&mut self) -> Parsed {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(format!("it is nested more than {MAX_NESTING} deep"));
        }
        if self.take('(') {
            self.sum()?;
            self.expect(')')?;
        } else if self.take('-') {
            self.steps.push(Step::Number(0.0));
            self.factor()?;
            self.steps.push(Step::Apply(Operator::Subtract));
        } else if self
            .rest
            .trim_start()
            .starts_with(|c: char| c.is_ascii_digit() || c == '.')
        {
            let finite = |word: &str| word.parse().ok().filter(|number: &f64| number.is_finite());
            let number = self.word("a number", finite)?;
            self.steps.push(Step::Number(number));
        } else {
            let name = self.word("a name or a number", Some)?;
            if self.take('(') {
                self.call(name)?;
                self.expect(')')?;
            } else if self.take('[') {
                let instance = self.integer()?;
                self.expect(']')?;
                self.name(name, Part::Instance(instance));
            } else {
                self.name(name, Part::Whole);
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn name(&mut self, name: &str, part: Part) {
        self.steps.push(Step::Name(name.into(), part));
        if self.sums_names {
            self.steps.push(Step::Reduce(Fold::Sum, Dimensions::ALL));
        }
    }

    /// The first argument of `reduce` or `select`, in which names keep their samples.
    fn samples(&mut self) -> Parsed {
        let before = std::mem::replace(&mut self.sums_names, false);
        self.sum()?;
        self.sums_names = before;
        self.expect(',')
    }

    fn call(&mut self, function: &str) -> Parsed {
        match function {
            "reduce" => {
                self.samples()?;
                let fold = self.word("sum, avr, min or max", fold_named)?;
                let dimensions = if self.take(',') {
                    Dimensions::of(&self.list(Self::dimension)?)
                } else {
                    Dimensions::ALL
                };
                self.steps.push(Step::Reduce(fold, dimensions));
            }
            "select" => {
                self.samples()?;
                let steps = self.list(|parser| {
                    let dimension = parser.dimension()?;
                    parser.expect('=')?;
                    Ok(Step::Select(dimension, parser.list(Self::integer)?))
                })?;
                self.steps.extend(steps);
            }
            "accumulate" => {
                let name = self.word("a counter", Some)?;
                self.expect(',')?;
                let part = self.word("NONE, LOW_RES or HIGH_RES", |word| match word {
                    "NONE" => Some(Part::Whole),
                    "LOW_RES" => Some(Part::Accumulated(Resolution::Low)),
                    "HIGH_RES" => Some(Part::Accumulated(Resolution::High)),
                    _ => None,
                })?;
                self.name(name, part);
            }
            _ => {
                let fold = fold_named(function)
                    .ok_or_else(|| format!("there is no function {}", quote(function)))?;
                let name = self.word("a counter", Some)?;
                self.expect(',')?;
                let part = Part::FirstInstances(self.integer()?);
                let others = Dimensions::ALL.without(Dimensions::of(&[Dimension::Instance]));
                self.steps.extend([
                    Step::Name(name.into(), part),
                    Step::Reduce(Fold::Sum, others),
                    Step::Reduce(fold, Dimensions::ALL),
                ]);
            }
        }
        Ok(())
    }
}

/// `NAME[i]` as its name and part.
pub(crate) fn split_instance(text: &str) -> Option<(&str, Part)> {
    let Some((name, rest)) = text.split_once('[') else {
        return Some((text, Part::Whole));
    };
    Some((name, Part::Instance(rest.strip_suffix(']')?.parse().ok()?)))
}
