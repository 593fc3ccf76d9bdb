//! What the reader and the writer of rocpd agree on.

use crate::sqlite::Database;

/// Stands in for an agent that the input does not name, since AMD's views hide a row without one.
pub const UNKNOWN_AGENT: &str = "unknown";
/// The type and name of an argument that holds all those of a call, as the input printed them.
pub const ALL_ARGUMENTS: (&str, &str) = ("text", "args");
/// The category and name of a region that stands for a pause, in rocpd and in CSV.
pub const PAUSE: (&str, &str) = ("HSAPROF", "paused");

pub(crate) const METADATA: &str = "rocpd_metadata";

/// What ends the names of each set of tables. A merged file has a set for each file that went in.
pub fn suffixes(database: &Database) -> impl Iterator<Item = &str> {
    let tables = database.tables().iter();
    tables.filter_map(|table| table.strip_prefix(METADATA))
}
