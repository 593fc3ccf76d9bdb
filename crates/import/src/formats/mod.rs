//! A module for each format that can be read.

pub(crate) mod capture;
pub(crate) mod compute;
mod rocpd;
mod rocprofiler_sdk;
mod rocprofv2;
mod rocprofv3_json;
mod rpd;
pub(crate) mod statistics;
pub(crate) mod tables;
pub(crate) mod timeline;
mod v1;

use crate::reader::Format;

/// Richest first: of two equally full forms of one run, the earlier is read. A file belongs to the
/// first that recognises it.
pub(crate) const FORMATS: &[&Format] = &[
    &capture::FORMAT,
    &rocpd::FORMAT,
    &rocprofv3_json::FORMAT,
    &rpd::FORMAT,
    &compute::FORMAT,
    &tables::FORMAT,
    &v1::text::FORMAT,
    &v1::database::FORMAT,
    &v1::csv::FORMAT,
    &rocprofv2::FORMAT,
    &timeline::TORCH,
    &timeline::ROCPROF_V1,
    &timeline::PERFETTO,
    &timeline::OWN_JSON,
    &statistics::FORMAT,
];
