//! Shows the results of analyses: on a terminal, and as Markdown, JUnit and HTML.
//!
//! Numbers are worded by [`hsaprof_analysis::words`], as they are in the sentences of findings.

pub mod comparison;
mod escape;
mod explain;
pub mod html;
mod layout;
mod terminal;

pub use escape::printable;
pub use layout::Layout;
pub use terminal::{InFlight, Now, caveats, explanations, now, summary};

const SIMULATED: &str = "These times are simulated: they come from a model, not from hardware.";
