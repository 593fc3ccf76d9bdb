//! YAML, and so JSON, as a tree in which every node knows its line.

use std::collections::HashMap;
use std::rc::Rc;

use granit_parser::{Event, Parser, ScalarStyle};

use super::{File, MAX_NESTING};
use crate::Error;

/// Aliases can multiply a small file without end.
const MAX_NODES: usize = 2_000_000;

#[derive(Clone)]
pub(crate) struct Node<'a> {
    file: &'a File,
    pub line: usize,
    pub value: Value<'a>,
}

#[derive(Clone)]
pub(crate) enum Value<'a> {
    Null,
    Text(Rc<str>),
    List(Rc<[Node<'a>]>),
    Map(Rc<[(Node<'a>, Node<'a>)]>),
}

impl<'a> Node<'a> {
    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        self.file.error(self.line, cause)
    }

    /// `what` names the node, should it be something else. Nothing at all counts as empty.
    pub fn text(&self, what: &str) -> Result<&str, Error> {
        match &self.value {
            Value::Null => Ok(""),
            Value::Text(text) => Ok(text),
            _ => Err(self.error(format!("{what} must be a single value"))),
        }
    }

    /// Anything but a list counts as a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.value {
            Value::Null => &[],
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn pairs(&self, what: &str) -> Result<&[(Self, Self)], Error> {
        match &self.value {
            Value::Null => Ok(&[]),
            Value::Map(pairs) => Ok(pairs),
            _ => Err(self.error(format!("{what} must have keys and values"))),
        }
    }

    fn is(&self, text: &str) -> bool {
        matches!(&self.value, Value::Text(own) if **own == *text)
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        let Value::Map(pairs) = &self.value else {
            return None;
        };
        Some(&pairs.iter().find(|pair| pair.0.is(key))?.1)
    }
}

/// Keys and values in turn become pairs. Those that `<<` merges in give way to the map's own.
fn map<'a>(children: Vec<Node<'a>>) -> Result<Value<'a>, Error> {
    let (mut pairs, mut merged) = (Vec::new(), Vec::new());
    let mut lines = HashMap::new();
    for [key, value] in children.as_chunks().0 {
        if key.is("<<") {
            for other in value.items() {
                merged.extend(other.pairs("what << merges")?);
            }
        } else if let Some(line) = lines.insert(key.text("a key")?, key.line) {
            let name = crate::error::quote(key.text("a key")?);
            return Err(key.error(format!("the key {name} is already on line {line}")));
        } else {
            pairs.push((key.clone(), value.clone()));
        }
    }
    for pair in merged {
        if lines.insert(pair.0.text("a key")?, pair.0.line).is_none() {
            pairs.push(pair.clone());
        }
    }
    Ok(Value::Map(pairs.into()))
}

/// A list or map whose end is still to come.
struct Open<'a> {
    line: usize,
    anchor: usize,
    nodes_before: usize,
    height: usize,
    children: Vec<Node<'a>>,
}

/// The documents of `file`.
pub(crate) fn parse(file: &File) -> Result<Vec<Node<'_>>, Error> {
    let (mut documents, mut open) = (Vec::new(), Vec::<Open>::new());
    let mut anchors: HashMap<usize, (Node, usize, usize)> = HashMap::new();
    let mut nodes = 0;
    let too_deep = |line| file.error(line, format!("it is nested more than {MAX_NESTING} deep"));
    for event in Parser::new_from_str(&file.text) {
        let (event, span) = event.map_err(|it| file.error(it.marker().line(), it.info()))?;
        let (mut line, mut size, mut height) = (span.start.line(), 1, 0);
        nodes += 1;
        let (value, anchor) = match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                ..
            } => match (style, &*value) {
                (ScalarStyle::Plain { .. }, "" | "~" | "null") => (Value::Null, anchor_id),
                (_, text) => (Value::Text(text.into()), anchor_id),
            },
            Event::Alias { anchor_id, .. } => {
                let node;
                (node, size, height) = (anchors.get(&anchor_id).cloned())
                    .ok_or_else(|| file.error(line, "an alias stands inside what it names"))?;
                nodes += size;
                (node.value, 0)
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                if open.len() == MAX_NESTING {
                    return Err(too_deep(line));
                }
                open.push(Open {
                    line,
                    anchor: anchor_id,
                    nodes_before: nodes,
                    height: 1,
                    children: Vec::new(),
                });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(done) = open.pop() else { continue };
                (line, size, height) = (done.line, nodes - done.nodes_before, done.height);
                match event {
                    Event::SequenceEnd { .. } => (Value::List(done.children.into()), done.anchor),
                    _ => (map(done.children)?, done.anchor),
                }
            }
            _ => continue,
        };
        if nodes > MAX_NODES {
            return Err(file.error(line, format!("it has more than {MAX_NODES} values")));
        } else if height > MAX_NESTING {
            return Err(too_deep(line));
        }
        let node = Node { file, line, value };
        if anchor != 0 {
            anchors.insert(anchor, (node.clone(), size, height));
        }
        match open.last_mut() {
            Some(parent) => {
                parent.height = parent.height.max(height + 1);
                parent.children.push(node);
            }
            None if matches!(node.value, Value::Null) => {}
            None => documents.push(node),
        }
    }
    Ok(documents)
}
