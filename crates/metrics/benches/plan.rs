//! Times loading a definition file and planning 200 of its metrics:
//! `cargo bench -p hsaprof-metrics -- FILE [ARCHITECTURE]`.

use std::time::Instant;

use hsaprof_metrics::{Definitions, Error, Gpu, Sources, plan_for_all};

const METRICS: usize = 200;
const RUNS: usize = 21;

fn median_ms<T>(work: impl Fn() -> Result<T, Error>) -> Result<(T, f64), Error> {
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let start = Instant::now();
        std::hint::black_box(work()?);
        times.push(start.elapsed());
    }
    times.sort();
    Ok((work()?, times[RUNS / 2].as_secs_f64() * 1e3))
}

fn main() -> Result<(), Error> {
    let mut arguments = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with("--"));
    let sources = Sources {
        definitions: arguments.next().map(Into::into),
        ..Sources::default()
    };
    let gpu = Gpu::for_planning(&arguments.next().unwrap_or("gfx950".into()));
    let (dictionary, load) = median_ms(|| Definitions::load(&sources)?.for_gpu(&gpu))?;
    println!(
        "load {} entries: {load:.1} ms",
        dictionary.entries().count()
    );

    let names: Vec<&str> = dictionary
        .entries()
        .filter(|entry| !entry.is_hardware())
        .map(|entry| entry.name.as_str())
        .filter(|name| plan_for_all(&[&dictionary], &[name]).is_ok())
        .take(METRICS)
        .collect();
    let (passes, plan) = median_ms(|| plan_for_all(&[&dictionary], &names))?;
    println!(
        "plan {} metrics into {} passes: {plan:.1} ms",
        names.len(),
        passes.len()
    );
    Ok(())
}
