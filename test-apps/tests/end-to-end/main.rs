//! End-to-end tests: the built `hsaprof`, and real programs on AMD's real runtimes, over the
//! simulated GPU. Most tests run as `<name>::installed`, on the machine's ROCm, and as
//! `<name>::rocm_7`. Those that depend on the runtime's release also run as `<name>::rocm_6_3`.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `HSAPROF_BIN` | The `hsaprof` to test. Without it, the tests build the workspace's |
//! | `HSAPROF_DEBUG_LIBRARY` | A `libhsaprof.so` with debug assertions, likewise |
//! | `HSAPROF_ROCM_63` | The prefix of ROCm 6.3.3, if not the one that `ci/test.sh` makes |
//! | `HSAPROF_NO_SKIP` | 1 turns a skipped test into a failure |
//! | `HIPCC`, `ROCM_PATH` | The installed ROCm's compiler and root, if not the distribution's |

mod harness;

mod capture;
mod cost;
mod counters;
mod crashes;
mod docs;
mod doctor;
mod endings;
mod explain;
mod faults;
mod findings;
mod gate;
mod hip;
mod intercept_test;
mod later_runtimes;
mod launcher;
mod library;
mod lines;
mod live;
mod loading;
mod other_tools;
mod panics;
mod passes;
mod processes;
mod queues;
mod ranks;
mod rocprofv3;
mod selftest;
mod signals;
mod simulator;
mod stacks;
mod storage;
mod tracing;
mod v1_api;
