use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// A line of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    pub file: Arc<Path>,
    /// From 1. 0 stands for the file as a whole.
    pub line: usize,
}

impl Place {
    pub(crate) fn new(file: &Arc<Path>, line: usize) -> Self {
        let file = file.clone();
        Self { file, line }
    }

    pub(crate) fn error(&self, cause: impl fmt::Display) -> Error {
        Error::File {
            place: self.clone(),
            cause: cause.to_string(),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.line {
            0 => write!(f, "{}", self.file.display()),
            line => write!(f, "{}:{line}", self.file.display()),
        }
    }
}

/// Its `Display` is the whole message.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A definition or request file cannot be used.
    #[error("{place}: {cause}")]
    File { place: Place, cause: String },
    #[error("{definitions} has no counters for {gpu}")]
    UnknownGpu { gpu: String, definitions: String },
    #[error("no counter or metric is called {name}{}", suggest(nearest))]
    UnknownName { name: String, nearest: Vec<String> },
    /// The name is defined, but only for other GPUs.
    #[error("{gpu} has no {name}{}", suggest(nearest))]
    NotOnGpu {
        name: String,
        gpu: String,
        nearest: Vec<String>,
    },
    #[error("{name} is named twice")]
    Repeated { name: String },
    /// The name is known, but cannot be collected as it is written.
    #[error("{name}: {cause}")]
    Unusable { name: String, cause: String },
    #[error("{what} cannot be collected in one pass on {gpu}: {cause}")]
    TooManyCounters {
        what: String,
        gpu: String,
        cause: String,
    },
    #[error("{cause}")]
    Filter { cause: String },
}

fn suggest(nearest: &[String]) -> String {
    match nearest {
        [] => String::new(),
        [one] => format!("; the nearest name is {one}"),
        several => format!("; the nearest names are {}", several.join(", ")),
    }
}

/// The start of `text`, fit to be shown in a message.
pub(crate) fn quote(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
