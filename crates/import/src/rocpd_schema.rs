//! What the reader and the writer of rocpd agree on.

/// Stands in for an agent that the input does not name, since AMD's views hide a row without one.
pub const UNKNOWN_AGENT: &str = "unknown";
/// The type and name of an argument that holds all those of a call, as the input printed them.
pub const ALL_ARGUMENTS: (&str, &str) = ("text", "args");
/// The category and name of a region that stands for a pause, in rocpd and in CSV.
pub const PAUSE: (&str, &str) = ("HSAPROF", "paused");
