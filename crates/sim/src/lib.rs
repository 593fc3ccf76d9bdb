//! A simulated AMD GPU at the kernel driver boundary, for `LD_PRELOAD`.
//!
//! AMD's unmodified runtimes open `/dev/kfd`, read the topology and issue ioctls; this library
//! answers in the kernel's place. `docs/simulator.md` is the manual.
//!
//! ```text
//! program's threads   interpose ─► topology
//!                         └─► kfd ─► driver ─► events ◄──────────────┐
//!                                      └─► device: memory, queues    │
//! hsaprof-sim thread                 scheduler ─► gpu: aql, sdma ────┘
//! ```
//!
//! Nothing runs at load time. The driver appears when a process first opens a device file, and the
//! thread when it first creates a queue. Every entry point is `extern "C"`, so a panic aborts the
//! process instead of unwinding into the caller.

mod arch;
mod clock;
mod device;
mod driver;
mod events;
mod gpu;
mod host_memory;
mod interpose;
mod kfd;
mod memory;
mod os;
mod scheduler;
mod settings;
#[cfg(test)]
mod tests;
mod topology;
mod vmem;
