//! The command line and the environment variables that steer the test.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use lexopt::prelude::*;

pub const HELP: &str = "\
Profiles two kernels through the rocprofiler v1 API, and checks results, calls and times.

Usage: stand-intercept-test [--gpu N] [--kernels DIR]
       stand-intercept-test --write-sources DIR

Options:
  --gpu N              Use GPU number N, counting from 0 [default: 0]
  --kernels DIR        Take <arch>_<kernel>.hsaco from DIR instead of the built-in kernels
  --write-sources DIR  Write the kernels' sources and their build script to DIR

Environment:
  HSA_TOOLS_LIB        The profiler library to test (required)
  ROCP_KITER           Iterations; the even ones are profiled [default: 1]
  ROCP_DITER           Dispatches of each kernel per iteration [default: 1]
  ROCP_HSA_INTERCEPT   0: no callbacks, 1: callbacks, 2: callbacks and times [default: 2]
";

pub enum Action {
    Test(Options),
    WriteSources(PathBuf),
    Help,
}

pub struct Options {
    pub gpu: usize,
    pub kernels: Option<PathBuf>,
    pub iterations: u32,
    pub dispatches: u32,
    pub intercept: Intercept,
}

/// The values of `ROCP_HSA_INTERCEPT`.
#[derive(Clone, Copy, PartialEq)]
pub enum Intercept {
    Off = 0,
    Untimed = 1,
    Timed = 2,
}

impl Action {
    pub fn parse() -> Result<Self> {
        let (mut gpu, mut kernels) = (0, None);
        let mut parser = lexopt::Parser::from_env();
        while let Some(argument) = parser.next()? {
            match argument {
                Long("gpu") => gpu = parser.value()?.parse().context("--gpu")?,
                Long("kernels") => kernels = Some(parser.value()?.into()),
                Long("write-sources") => return Ok(Self::WriteSources(parser.value()?.into())),
                Long("help") | Short('h') => return Ok(Self::Help),
                _ => bail!("{}; try --help", argument.unexpected()),
            }
        }
        let (iterations, dispatches) = (number("ROCP_KITER", 1)?, number("ROCP_DITER", 1)?);
        ensure!(
            iterations > 0 && dispatches > 0,
            "ROCP_KITER and ROCP_DITER must be at least 1"
        );
        let intercept = match number("ROCP_HSA_INTERCEPT", 2)? {
            0 => Intercept::Off,
            1 => Intercept::Untimed,
            2 => Intercept::Timed,
            other => bail!("ROCP_HSA_INTERCEPT must be 0, 1 or 2, not {other}"),
        };
        Ok(Self::Test(Options {
            gpu,
            kernels,
            iterations,
            dispatches,
            intercept,
        }))
    }
}

fn number(variable: &str, default: u32) -> Result<u32> {
    match env::var_os(variable) {
        Some(text) => text
            .parse()
            .with_context(|| format!("{variable} must be a number")),
        None => Ok(default),
    }
}
