//! Kernels built at test time by LLVM, run through the interpreter's public interface.

mod arithmetic;
mod cooperation;
mod faults;
mod gpu;
mod instructions;
mod llvm;
