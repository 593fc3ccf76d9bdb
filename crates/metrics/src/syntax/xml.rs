//! The dialect of rocprofiler v1: XML with bare values, `#` comments and no root element.

use super::{File, MAX_NESTING};
use crate::Error;
use crate::error::quote;

pub(crate) struct Element {
    pub tag: String,
    pub line: usize,
    pub attributes: Vec<Attribute>,
    pub children: Vec<Element>,
}

pub(crate) struct Attribute {
    pub name: String,
    pub value: String,
    pub line: usize,
}

impl Element {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes
            .iter()
            .find(|attribute| attribute.name == name)
    }
}

/// The files that `#include` lines name before the first element, each with its line.
pub(crate) fn includes(file: &File) -> impl Iterator<Item = (usize, &str)> {
    (1..)
        .zip(file.text.lines().map(str::trim))
        .take_while(|(_, line)| !line.starts_with('<'))
        .filter_map(|(number, line)| {
            let name = line.strip_prefix("#include")?.trim().strip_prefix('"')?;
            Some((number, name.split('"').next()?))
        })
}

pub(crate) fn parse(file: &File) -> Result<Vec<Element>, Error> {
    let (rest, line) = (file.text.as_str(), 1);
    Parser { file, rest, line }.children(None, 0)
}

struct Parser<'a> {
    file: &'a File,
    rest: &'a str,
    line: usize,
}

impl<'a> Parser<'a> {
    fn advance(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        self.line += taken.bytes().filter(|&byte| byte == b'\n').count();
        taken
    }

    fn until(&mut self, end: impl Fn(char) -> bool) -> &'a str {
        self.advance(self.rest.find(end).unwrap_or(self.rest.len()))
    }

    /// Skips blanks and comments.
    fn skip(&mut self) {
        loop {
            self.until(|c| !c.is_whitespace());
            let comments = [("#", "\n"), ("<!--", "-->"), ("<?", "?>")];
            let Some((_, end)) = comments
                .iter()
                .find(|(start, _)| self.rest.starts_with(start))
            else {
                return;
            };
            match self.rest.find(end) {
                Some(at) => self.advance(at + end.len()),
                None if *end == "\n" => self.advance(self.rest.len()),
                None => return,
            };
        }
    }

    fn take(&mut self, symbol: &str) -> bool {
        self.skip();
        let found = self.rest.starts_with(symbol);
        if found {
            self.advance(symbol.len());
        }
        found
    }

    fn expected(&self, what: &str) -> Error {
        let found = self
            .rest
            .lines()
            .next()
            .map_or("the end of the file".into(), quote);
        self.file
            .error(self.line, format!("expected {what}, found {found}"))
    }

    fn expect(&mut self, symbol: &str) -> Result<(), Error> {
        if self.take(symbol) {
            Ok(())
        } else {
            Err(self.expected(&format!("'{symbol}'")))
        }
    }

    fn name(&mut self, what: &str) -> Result<&'a str, Error> {
        match self.until(|c| !c.is_alphanumeric() && !"_-:.".contains(c)) {
            "" => Err(self.expected(what)),
            name => Ok(name),
        }
    }

    fn children(&mut self, parent: Option<&Element>, depth: usize) -> Result<Vec<Element>, Error> {
        let mut children = Vec::new();
        loop {
            if let Some(Element { tag, line, .. }) = parent {
                if self.take("</") {
                    let closed = self.name("a tag")?;
                    if closed != tag {
                        let cause = format!("</{closed}> does not close <{tag}> of line {line}");
                        return Err(self.file.error(self.line, cause));
                    }
                    return self.expect(">").map(|()| children);
                } else if self.rest.is_empty() {
                    return Err(self.file.error(*line, format!("<{tag}> is never closed")));
                }
            }
            self.skip();
            if self.rest.is_empty() {
                return Ok(children);
            }
            children.push(self.element(depth)?);
        }
    }

    fn element(&mut self, depth: usize) -> Result<Element, Error> {
        if depth == MAX_NESTING {
            let cause = format!("elements are nested more than {MAX_NESTING} deep");
            return Err(self.file.error(self.line, cause));
        }
        self.expect("<")?;
        let mut element = Element {
            line: self.line,
            tag: self.name("a tag")?.into(),
            attributes: Vec::new(),
            children: Vec::new(),
        };
        while !self.take("/>") {
            if self.take(">") {
                element.children = self.children(Some(&element), depth + 1)?;
                break;
            }
            let (line, name) = (self.line, self.name("an attribute or '>'")?.into());
            self.expect("=")?;
            let value = self.value()?;
            element.attributes.push(Attribute { name, value, line });
        }
        Ok(element)
    }

    fn value(&mut self) -> Result<String, Error> {
        self.skip();
        let mut characters = self.rest.char_indices();
        let Some((_, mark @ ('"' | '\''))) = characters.next() else {
            let end = self
                .rest
                .find(|c: char| c.is_whitespace() || "#>".contains(c));
            let end = end.unwrap_or(self.rest.len());
            let closes = self.rest[..end].ends_with('/') && self.rest[end..].starts_with('>');
            return Ok(self.advance(end - usize::from(closes)).into());
        };
        let mut value = String::new();
        while let Some((at, character)) = characters.next() {
            if character == mark {
                self.advance(at + 1);
                return Ok(value);
            } else if character == '\\' {
                value.extend(characters.next().map(|(_, character)| character));
            } else {
                value.push(character);
            }
        }
        Err(self.file.error(self.line, "a quotation is never closed"))
    }
}
