//! The HSA tool library.
