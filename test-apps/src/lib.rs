//! The intercept test, and one small program per hazard.
