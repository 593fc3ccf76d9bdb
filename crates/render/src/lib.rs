//! Shows the results of analyses: on a terminal, and as Markdown, JUnit and HTML.

mod escape;

pub use escape::printable;
