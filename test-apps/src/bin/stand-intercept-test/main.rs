//! The intercept test: profiles two kernels through the rocprofiler v1 C API, with the dispatch
//! callback on in even iterations only, and checks results, calls and times.

mod callbacks;
mod convolution;
mod options;
mod rocprofiler;
mod tally;
mod tools_lib;

use std::path::Path;
use std::process::ExitCode;
use std::{fs, mem};

use anyhow::{Context, Result};
use hsaprof_test_apps::hsa::{Gpu, Packet, Queue, Runtime, open_runtime_library};
use hsaprof_test_apps::kernels;

use crate::convolution::Convolution;
use crate::options::{Action, Options};
use crate::rocprofiler::Rocprofiler;
use crate::tally::Tally;

const DUMMY: &str = "DummyKernel";
const CONVOLUTION: &str = "SimpleConvolution";
const QUEUE_SIZE: u32 = 128;
const GRID_SIZE: u32 = 4096;
const WORKGROUP_SIZE: u16 = 64;

fn main() -> ExitCode {
    let (outcome, failure) = match Action::parse() {
        Ok(Action::Test(options)) => (test(&options), 1),
        Ok(Action::WriteSources(directory)) => (write_sources(&directory), 1),
        Ok(Action::Help) => {
            print!("{}", options::HELP);
            return ExitCode::SUCCESS;
        }
        Err(error) => (Err(error), 2),
    };
    if let Err(error) = outcome {
        eprintln!("stand-intercept-test: {error:#}");
        return ExitCode::from(failure);
    }
    ExitCode::SUCCESS
}

fn test(options: &Options) -> Result<()> {
    let libraries = tools_lib::names()?;
    rocprofiler::set_environment(options.intercept);
    // AMD's own library links the runtime, and may not find it by itself.
    open_runtime_library()?;
    let profiler = callbacks::install(Rocprofiler::open(&libraries)?)?;

    let runtime = Runtime::init()?;
    let gpu = runtime.gpu(options.gpu)?;
    let [dummy_code, convolution_code] = code_objects(&gpu.arch()?, options.kernels.as_deref())?;
    let queue = gpu.queue(QUEUE_SIZE)?;
    let run = |code: &[u8], name, arguments| {
        run_kernel(gpu, &queue, code, name, arguments, options.dispatches)
    };

    let mut expected = Tally::default();
    for iteration in 0..options.iterations {
        println!("Iteration {iteration}:");
        let profiled = iteration % 2 == 0;
        profiler.api.switch_queue_callbacks(profiled)?;
        if profiled {
            expected.expect(options.intercept, 2 * u64::from(options.dispatches));
        }
        run(&dummy_code, DUMMY, 0)?;
        let convolution = Convolution::new(gpu)?;
        run(&convolution_code, CONVOLUTION, convolution.arguments())?;
        convolution
            .check()
            .with_context(|| format!("iteration {iteration}"))?;
    }
    profiler.progress.wait_for(expected)?;

    // The library must cope with a shutdown that finds the queue alive.
    mem::forget(queue);
    drop(runtime);
    // The shutdown must not call a handler again.
    profiler.progress.wait_for(expected)
}

/// Loads a kernel, dispatches and awaits it `count` times, and unloads it.
fn run_kernel(
    gpu: Gpu,
    queue: &Queue,
    code: &[u8],
    name: &str,
    arguments: u64,
    count: u32,
) -> Result<()> {
    let executable = gpu
        .load(code)
        .with_context(|| format!("cannot load {name}"))?;
    let done = gpu.signal(1)?;
    let packet = Packet::dispatch(executable.kernel(name)?)
        .shape(&[GRID_SIZE], &[WORKGROUP_SIZE])
        .arguments(arguments)
        .signal(&done);
    for _ in 0..count {
        done.store(1);
        queue.submit(packet);
        done.wait().with_context(|| format!("running {name}"))?;
    }
    Ok(())
}

fn code_objects(arch: &str, directory: Option<&Path>) -> Result<[Vec<u8>; 2]> {
    Ok([
        kernels::code_object(arch, directory, DUMMY, |target| target.dummy)?,
        kernels::code_object(arch, directory, CONVOLUTION, |target| target.convolution)?,
    ])
}

fn write_sources(directory: &Path) -> Result<()> {
    let write = |(name, text)| fs::write(directory.join(name), text);
    fs::create_dir_all(directory)
        .and_then(|()| kernels::SOURCES.into_iter().try_for_each(write))
        .with_context(|| format!("cannot write to {}", directory.display()))
}

#[cfg(test)]
mod tests {
    /// No runtime of the end-to-end tests knows a GPU that the kernels are not built for.
    #[test]
    fn another_gpu_gets_the_commands_that_build_its_kernels() {
        let message = super::code_objects("gfx950", None).unwrap_err().to_string();
        for text in [
            "no kernels are built in for gfx950",
            "build.sh kernels gfx950",
            "--kernels",
        ] {
            assert!(message.contains(text), "{message}");
        }
    }
}
