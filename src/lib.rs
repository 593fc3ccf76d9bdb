//! `libhsaprof.so`: the HSA tool library that times every kernel dispatch.
//!
//! The library is built in layers. Each module uses only those listed before it:
//!
//! 1. `sys` has thin safe layers over the runtime, libc and raw memory.
//! 2. `record` has the capture, the journal and the counts, which last for the whole process.
//! 3. `counters` has what counting needs besides its packets.
//! 4. `stacks` reads and numbers the stack of a calling thread.
//! 5. `dispatch` follows each kernel from its submission to its record, and has our two threads.
//! 6. `tracing` adds calls, markers, copies, allocations and pauses.
//! 7. `counter_api` and `v1` are the two C APIs.
//! 8. `entry` starts and ends all of these.

mod counter_api;
mod counters;
mod dispatch;
mod entry;
mod record;
mod stacks;
mod sys;
mod tracing;
mod v1;
