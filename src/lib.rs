//! `libhsaprof.so`: the HSA tool library that times every kernel dispatch.
//!
//! `docs/architecture.md` follows one dispatch through it. From the outside in:
//!
//! - `entry`, `preload`, `hooks`, `counters::api` and `v1` are the C entry points;
//! - `session` is one `hsa_init` to its `hsa_shut_down`, and `recorder` lasts for the process;
//! - `queue` is the path of a dispatch; `collector` and `writer` are our two threads;
//! - `counters` has what counting needs besides its packets;
//! - `trace` adds calls, markers, copies and allocations, and pauses;
//! - `hsa`, `os` and `sync` are thin safe layers over the runtime, libc and raw memory.

mod collector;
mod config;
mod context;
mod counters;
mod entry;
mod guard;
mod hooks;
mod hsa;
mod journal;
mod kernels;
mod last_error;
mod mode;
mod os;
mod output;
mod preload;
mod queue;
mod recorder;
mod registers;
mod relay;
mod rocm_version;
mod session;
mod signal_times;
mod sync;
mod trace;
mod v1;
mod writer;
