//! What is installed. Each fact is printed as soon as it is known, in case the next step crashes.

use anyhow::Result;
use hsaprof_test_apps::hsa::{AqlProfile, Runtime, runtime_library_path};

use crate::bench::Bench;

pub fn runtime() -> Result<()> {
    println!("library {}", runtime_library_path()?.display());
    let runtime = Runtime::init()?;
    for gpu in runtime.gpus()? {
        let (arch, units, product) = (gpu.arch()?, gpu.compute_units()?, gpu.product()?);
        println!("gpu {arch} {units} {product}");
    }
    Ok(())
}

pub fn aqlprofile() -> Result<()> {
    let runtime = Runtime::init()?;
    let Some(aqlprofile) = runtime.aqlprofile()? else {
        if let Some(path) = AqlProfile::versioned_path()? {
            println!("versioned_library {}", path.display());
        }
        return Ok(());
    };
    println!("library {}", aqlprofile.path()?.display());
    for gpu in runtime.gpus()? {
        if !aqlprofile.knows(gpu)? {
            println!("unknown_gpu {}", gpu.arch()?);
        }
    }
    Ok(())
}

pub fn kernels(bench: &Bench) -> Result<String> {
    Ok(format!("the kernels for {} load", bench.gpu.arch()?))
}
