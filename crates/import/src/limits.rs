//! What readers refuse, so that a wrong file fails at once instead of filling memory.

/// One line, CSV record or database value.
pub const LINE_BYTES: usize = 16 << 20;
/// Arrays and objects inside one another, in JSON.
pub const NESTING: usize = 128;
/// How many times its own size a gzip file may expand to, beyond [`FREE_EXPANSION_BYTES`].
pub const EXPANSION: u64 = 500;
/// What any gzip file may expand to.
pub const FREE_EXPANSION_BYTES: u64 = 64 << 20;
/// Slices of a Perfetto trace that have begun and not ended.
pub const OPEN_SLICES: usize = 100_000;
