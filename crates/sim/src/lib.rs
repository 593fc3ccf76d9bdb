//! A simulated AMD GPU at the kernel driver boundary.
