//! Records and the capture file: write, read, recover.
//!
//! This is all that the injected library and the analysis side share. `docs/capture-format.md`
//! gives the bytes. Records gain fields over time, so build them with `..Default::default()`.
//!
//! ```
//! use hsaprof_capture::{Dispatch, Encoder, End, Process, State, file_header, read};
//!
//! let mut encoder = Encoder::default();
//! encoder.record(&Process { pid: 7, ..Default::default() }.into());
//! encoder.dispatch(&Dispatch { begin_ns: 100, end_ns: 130, ..Default::default() });
//! encoder.record(&End::default().into());
//! let path = tempfile::NamedTempFile::new()?.into_temp_path();
//! std::fs::write(&path, [&file_header(), encoder.finish()].concat())?;
//!
//! let mut total_ns = 0;
//! let capture = read(&path, |_, dispatch| total_ns += dispatch.duration_ns().unwrap_or(0))?;
//! assert_eq!((total_ns, capture.state), (30, State::Closed));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod catalog;
mod chunk;
mod decode;
mod dispatch;
mod encode;
pub mod env;
mod error;
pub mod files;
pub mod flight;
mod job;
pub mod journal;
mod limit;
pub mod line;
pub mod names;
mod reader;
mod record;
mod recover;
mod row;
pub mod stacks;
pub mod tracing;

pub use catalog::Catalog;
pub use chunk::{EXTENSION, FORMAT_VERSION, file_header};
pub use dispatch::Dispatch;
pub use encode::Encoder;
pub use error::Error;
pub use job::Job;
pub use limit::SizeLimit;
pub use reader::{Capture, State, read, read_process, read_traced, size_on_disk};
pub use record::*;
pub use recover::{recover_process, recover_run};
