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
                // The run on an MI350 shows that theirs gives half.
                Ok(_)
                    if architecture == "gfx950" && ["FETCH_SIZE", "FetchSize"].contains(&name) => {}
                Ok(_) if !in_v1 => {
                    let [a, b] = [&ours, &theirs]
                        .map(|it| evaluate(&compile(it, &[name]).unwrap(), arbitrary)[0]);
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
