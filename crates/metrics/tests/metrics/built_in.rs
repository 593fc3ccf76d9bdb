use hsaprof_metrics::{Definitions, Sources};

use crate::support::*;

const ARCHITECTURES: [&str; 8] = [
    "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1200",
];

#[test]
fn it_has_the_usual_metrics_and_each_entry_fits_a_pass() {
    let everywhere = "Wavefronts VALUInsts SALUInsts GPUBusy L2CacheHit FETCH_SIZE WRITE_SIZE \
                      MemUnitBusy LDSBankConflict";
    let on_gfx9 = "VALUUtilization VALUBusy SALUBusy MemUnitStalled";
    for architecture in ARCHITECTURES {
        let dictionary = built_in(architecture);
        let more = if architecture.len() == 6 { on_gfx9 } else { "" };
        for name in everywhere.split_whitespace().chain(more.split_whitespace()) {
            dictionary.entry(name).unwrap();
        }
        assert_eq!(dictionary.unusable().count(), 0);
        for entry in dictionary.entries() {
            assert!(entry.description.ends_with('.'), "{}", entry.name);
            compile(&dictionary, &[&format!("{}@SQ:5", entry.name)]).unwrap();
        }
    }
}

fn is_about_256_bytes(name: &str) -> bool {
    ["FETCH_SIZE", "FetchSize", "GL2C_EA_RDREQ_256B"].contains(&name)
}

#[test]
fn fetch_size_on_gfx12_has_the_reads_of_256_bytes_even_where_the_installed_file_lacks_them() {
    let root = tempfile::tempdir().unwrap();
    let file = root.path().join("counter_defs.yaml");
    let text = "FETCH_SIZE: {architectures: {gfx12: {expression: 128*GL2C_EA_RDREQ_128B/1024}}}\n\
                GL2C_EA_RDREQ_128B: {architectures: {gfx12: {block: GL2C, event: 148}}}";
    std::fs::write(&file, text).unwrap();
    let of = |source: &std::path::Path, name| load(source).unwrap().for_gpu(&gpu(name));
    // Four such reads in each of the 32 channels.
    let kib = |dictionary| {
        let pass = compile(&dictionary, &["FETCH_SIZE"]).unwrap();
        evaluate(&pass, |event| {
            vec![vec![if event.id == 149 { 4 } else { 0 }]]
        })[0]
    };
    assert_eq!(kib(built_in("gfx1201")), 32.0);
    assert_eq!(kib(of(root.path(), "gfx1201").unwrap()), 32.0);
    // A file that the user names is taken at its word.
    assert_eq!(kib(of(&file, "gfx1201").unwrap()), 0.0);
    assert!(message(of(root.path(), "gfx1250")).ends_with("has no counters for gfx1250"));
}

#[test]
fn blocks_have_the_instances_that_aqlprofile_gives_them() {
    for (architecture, block, instances) in [
        ("gfx1100", "GL2C", Some(32)),
        ("gfx1151", "GL2C", Some(4)),
        ("gfx1153", "GL2A", Some(4)),
        ("gfx1030", "GL1A", Some(8)),
        ("gfx1201", "GCEA", Some(36)),
        ("gfx1200", "SQG", Some(1)),
        ("gfx1201", "CHA", Some(1)),
        ("gfx1201", "CHC", Some(4)),
        ("gfx1100", "CHC", None),
        ("gfx1250", "GL2C", None),
    ] {
        let limits = gpu(architecture).block_limits(block);
        assert_eq!(
            limits.map(|limits| limits.instances),
            instances,
            "{architecture} {block}"
        );
    }
}

#[test]
fn its_events_and_formulas_agree_with_amds() {
    let (Some(sdk), Some(v1)) = (shared(SDK), shared(V1)) else {
        return;
    };
    let (sdk, v1) = (load(&sdk).unwrap(), load(&v1).unwrap());
    let (mut events, mut formulas) = (0, 0);
    for architecture in Definitions::load(&Sources::default())
        .unwrap()
        .architectures()
    {
        let ours = built_in(architecture);
        // Only v1 names these two.
        let in_v1 = architecture.starts_with("gfx115");
        let theirs = if in_v1 { &v1 } else { &sdk }
            .for_gpu(&gpu(architecture))
            .unwrap();
        for entry in ours.entries() {
            let (name, other) = (entry.name.as_str(), theirs.entry(&entry.name));
            match other {
                Ok(other) if entry.is_hardware() => {
                    assert_eq!(
                        (&entry.block, entry.event),
                        (&other.block, other.event),
                        "{name}"
                    );
                    events += 1;
                }
                // Theirs of 2025 lacks the reads of 256 bytes, which their later files have.
                _ if architecture.starts_with("gfx12") && is_about_256_bytes(name) => {}
                // The run on an MI350 shows that theirs gives half.
                Ok(_)
                    if architecture == "gfx950" && ["FETCH_SIZE", "FetchSize"].contains(&name) => {}
                Ok(_) if !in_v1 => {
                    let [a, b] = [&ours, &theirs].map(|dictionary| {
                        evaluate(&compile(dictionary, &[name]).unwrap(), arbitrary)[0]
                    });
                    assert!(
                        (a - b).abs() <= 1e-12 * b.abs(),
                        "{architecture} {name}: {a} {b}"
                    );
                    formulas += 1;
                }
                _ => assert!(!entry.is_hardware(), "{architecture} {name}"),
            }
        }
    }
    assert!(events > 800 && formulas > 400, "{events} {formulas}");
}
