use std::fs;

use hsaprof_metrics::{Definitions, Error, Sources};

use crate::support::*;

#[test]
fn every_real_file_loads_and_every_formula_is_evaluated() {
    let Some(root) = shared("counter-defs") else {
        return;
    };
    let mut files = files_under(&root);
    files.retain(|file| !file.ends_with("LICENSE"));
    assert_eq!(files.len(), 14);
    let (mut evaluated, mut never) = (0, Vec::new());
    for file in &files {
        // These two only add to another file.
        let base = match file.file_name().unwrap().to_str().unwrap() {
            "extra_counters.yaml" => shared(SDK),
            _ if file.ends_with("derived/metrics.xml") => {
                Some(file.with_file_name("../basic/gfx_metrics.xml"))
            }
            _ => None,
        };
        let definitions = Definitions::load(&Sources {
            extra: base.iter().map(|_| file.clone()).collect(),
            definitions: base.or(Some(file.clone())),
            rocm_root: None,
        })
        .unwrap();
        let (mut usable, mut unusable) = (Vec::new(), Vec::new());
        for architecture in definitions
            .architectures()
            .into_iter()
            .chain(["gfx803", "gfx900"])
        {
            let dictionary = match definitions.for_gpu(&gpu(architecture)) {
                Err(Error::UnknownGpu { .. }) => continue,
                other => other.unwrap(),
            };
            // Some formulas are too large for any pass, so the slots are not limited here.
            let limits = |block: &str| {
                let known = dictionary.gpu().block_limits(block);
                let instances = known.map_or(16, |limits| limits.instances);
                Some(hsaprof_metrics::BlockLimits {
                    slots: 99,
                    instances,
                })
            };
            for entry in dictionary.entries().filter(|entry| !entry.is_hardware()) {
                // The level is for formulas that leave it to the user.
                let pass = dictionary.compile(&["SQ:5", &entry.name], &limits);
                let pass = pass.unwrap_or_else(|error| panic!("{file:?} {architecture}: {error}"));
                let value = evaluate(&pass, arbitrary)[1];
                assert!(value.is_finite(), "{file:?} {architecture} {}", entry.name);
                usable.push(entry.place.clone());
                evaluated += 1;
            }
            unusable.extend(
                dictionary
                    .unusable()
                    .map(|(entry, error)| (entry.place.clone(), error.to_string())),
            );
        }
        never.extend(
            unusable
                .into_iter()
                .filter(|(place, _)| !usable.contains(place))
                .map(|(_, error)| error),
        );
    }
    never.retain(|error| !error.contains("KERNEL_DURATION: this is rocprofv2's placeholder"));
    never.sort();
    never.dedup();
    assert!(evaluated > 5000, "{evaluated}");
    // One of rocprofv2's files uses a name that it does not define for gfx940 to gfx942.
    assert_eq!(never.len(), 3, "{never:?}");
    assert!(
        never
            .iter()
            .all(|error| error.contains("xml:402: FP64_ACTIVE: it needs TOTAL_64_OPS"))
    );
}

#[test]
fn a_scope_overrides_its_base_and_global_ones_come_last() {
    let Some(file) = shared(V1) else { return };
    let definitions = load(&file).unwrap();
    let event = |architecture, name| {
        let dictionary = definitions.for_gpu(&gpu(architecture)).unwrap();
        dictionary.entry(name).unwrap().event
    };
    assert_eq!(event("gfx900", "TCC_HIT"), 20);
    assert_eq!(event("gfx908", "TCC_HIT"), 17);
    assert_eq!(event("gfx90a:xnack-", "SQ_INSTS_SALU"), 56);
    assert_eq!(event("gfx1103", "SQ_INSTS_SALU"), 58);
    let dictionary = definitions.for_gpu(&gpu("gfx90a")).unwrap();
    assert_eq!(
        dictionary.entries().next().unwrap().name,
        "SQ_WAIT_INST_LDS"
    );
    assert_eq!(dictionary.entries().last().unwrap().name, "ALUStalledByLDS");
    assert_eq!(dictionary.constant_count(), 5);
    // rocprofiler v1 would give it the event numbers of gfx900.
    let refusal = message(definitions.for_gpu(&gpu("gfx950")));
    assert!(
        refusal.ends_with("metrics.xml has no counters for gfx950"),
        "{refusal}"
    );
}

#[test]
fn the_built_in_table_fills_in_for_an_installed_file_but_not_for_a_named_one() {
    let root = tempfile::tempdir().unwrap();
    let file = root.path().join("lib/rocprofiler/metrics.xml");
    let installed = Sources {
        rocm_root: Some(root.path().into()),
        ..Sources::default()
    };
    let environment = |sources| Definitions::load(sources).unwrap().environment().unwrap();
    assert_eq!(environment(&installed)[0].1, "built-in");

    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(
        &file,
        "<gfx942><metric name=SQ_WAVES block=SQ event=44/></gfx942>",
    )
    .unwrap();
    assert_eq!(environment(&installed)[0].1, root.path());
    for definitions in [Definitions::load(&installed), load(root.path())] {
        let dictionary = definitions.unwrap().for_gpu(&gpu("gfx942")).unwrap();
        assert_eq!(
            compile(&dictionary, &["Wavefronts"]).unwrap().events()[0].id,
            44
        );
    }
    let alone = load(&file).unwrap().for_gpu(&gpu("gfx942")).unwrap();
    assert_eq!(alone.entries().count(), 1);
}

#[test]
fn an_extra_file_wins_in_any_notation_and_encoding() {
    let old = "Wavefronts:\n  architectures:\n    gfx908/gfx90a: {expression: 2*SQ_WAVES}\n";
    let new = "rocprofiler-sdk:\n  counters:\n  - name: Wavefronts\n    definitions:\n    \
               - architectures: [gfx90a]\n      expression: 2*SQ_WAVES\n";
    let bare =
        "# mine\n<gfx90a>\n<metric name=Wavefronts # why\n expr=2*SQ_WAVES></metric></gfx90a>";
    let proper = "<?xml version='1.0'?><!-- mine --><metrics><global>\
                  <metric name='Wavefronts' expr=\"2 * SQ_WAVES\" descr=\"a \\\"#\\\"\"/></global></metrics>";
    for text in [old, new, bare, proper] {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), windows.as_bytes(), &wide] {
            let pass = compile(&with_extra("gfx90a", bytes).unwrap(), &["Wavefronts"]).unwrap();
            assert_eq!(evaluate(&pass, |_| vec![vec![1, 2]]), [6.0], "{text}");
        }
    }
}
