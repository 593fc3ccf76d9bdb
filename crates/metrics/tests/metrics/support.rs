use std::io::Write;
use std::path::{Path, PathBuf};

use hsaprof_metrics::{Definitions, Dictionary, Error, Event, Gpu, Pass, Sources};

pub const SDK: &str = "counter-defs/sdk-2025-08/source/share/rocprofiler-sdk/counter_defs.yaml";
pub const V1: &str = "counter-defs/v1-2025-08/test/tool/metrics.xml";

/// A path under `../shared/data`. Without it a test skips, unless `HSAPROF_NEED_SHARED=1`.
pub fn shared(relative: &str) -> Option<PathBuf> {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data");
    let path = data.join(relative).canonicalize().ok();
    if path.is_none() {
        let is_required = std::env::var("HSAPROF_NEED_SHARED").as_deref() == Ok("1");
        assert!(!is_required, "../shared/data/{relative} is absent");
        // The test harness hides what `eprintln!` prints.
        let _ = writeln!(
            std::io::stderr(),
            "skipped: ../shared/data/{relative} is absent"
        );
    }
    path
}

pub fn files_under(directory: &Path) -> Vec<PathBuf> {
    let paths = directory
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths
        .flat_map(|path| {
            if path.is_dir() {
                files_under(&path)
            } else {
                vec![path]
            }
        })
        .collect();
    files.sort();
    files
}

/// The same cases on every run.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

/// 32 compute units in 4 engines. On gfx942 those are spread over two XCCs.
pub fn gpu(name: &str) -> Gpu {
    Gpu {
        name: name.into(),
        compute_units: 32,
        simds_per_cu: 4,
        shader_engines: 4,
        shader_arrays_per_engine: if name.len() == 7 { 2 } else { 1 },
        xccs: if name == "gfx942" { 2 } else { 0 },
        wave_size: 64,
        max_waves_per_cu: 32,
        ..Gpu::default()
    }
}

pub fn load(file: &Path) -> Result<Definitions, Error> {
    Definitions::load(&Sources {
        definitions: Some(file.into()),
        ..Sources::default()
    })
}

pub fn built_in(architecture: &str) -> Dictionary {
    let definitions = Definitions::load(&Sources::default()).unwrap();
    definitions.for_gpu(&gpu(architecture)).unwrap()
}

/// The built-in table and an extra file with this content.
pub fn with_extra(architecture: &str, text: impl AsRef<[u8]>) -> Result<Dictionary, Error> {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("extra");
    std::fs::write(&file, text).unwrap();
    let sources = Sources {
        extra: vec![file],
        ..Sources::default()
    };
    Definitions::load(&sources)?.for_gpu(&gpu(architecture))
}

pub fn compile(dictionary: &Dictionary, names: &[&str]) -> Result<Pass, Error> {
    dictionary.compile(names, &|block| dictionary.gpu().block_limits(block))
}

/// `samples` gives those of an event, by XCC.
pub fn evaluate(pass: &Pass, samples: impl Fn(&Event) -> Vec<Vec<u64>>) -> Vec<f64> {
    let mut buffer = pass.samples();
    for (position, event) in pass.events().iter().enumerate() {
        for xcc in samples(event) {
            (0..)
                .zip(xcc)
                .for_each(|(id, value)| buffer.push(position, id, value));
        }
    }
    let mut values = vec![f64::NAN; pass.outputs().len()];
    pass.evaluate(&mut buffer, &mut values);
    values
}

/// Two samples that differ for every event.
pub fn arbitrary(event: &Event) -> Vec<Vec<u64>> {
    let block: u64 = event.block.bytes().map(u64::from).sum();
    let value = (block + u64::from(event.id)).pow(3) % 9973 + u64::from(event.instance) + 1;
    let is_per_engine = ["SQ", "TA", "TD", "TCP", "SPI"].contains(&event.block.as_str());
    vec![[value, 2 * value][..1 + usize::from(is_per_engine)].to_vec()]
}

pub fn message<T>(result: Result<T, Error>) -> String {
    result.err().expect("this is an error").to_string()
}
