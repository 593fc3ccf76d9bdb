use hsaprof_metrics::{Definitions, Error, Filter, Request, Selection, Sources, plan_for_all};

use crate::support::*;

pub fn request(text: impl AsRef<[u8]>) -> Result<Request, Error> {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("input"), text).unwrap();
    Request::read(&directory.path().join("input"))
}

fn filter(text: &str) -> Filter {
    Filter::from_json(&request(text).unwrap().groups[0].selection.to_json()).unwrap()
}

#[test]
fn every_real_request_is_understood() {
    let (Some(root), Some(sdk)) = (shared("counter-input"), shared(SDK)) else {
        return;
    };
    let extra = "counter-defs/sdk-2025-08/tests/rocprofv3/counter-collection/extra_counters/extra_counters.yaml";
    let sources = Sources {
        definitions: sdk.parent().map(Into::into),
        extra: vec![shared(extra).unwrap()],
        rocm_root: None,
    };
    let definitions = Definitions::load(&sources).unwrap();
    let mut files = files_under(&root);
    let vcopy = files_under(&shared("raw-and-derived").unwrap());
    files.extend(
        vcopy
            .into_iter()
            .filter(|file| file.extension().unwrap() == "txt"),
    );
    let (mut names, mut unknown) = (0, Vec::new());
    for file in &files {
        let path = file.to_str().unwrap();
        let architecture = match path {
            _ if path.contains("gfx950") => "gfx950",
            _ if ["gfx942", "MI300", "ua_pmc"]
                .iter()
                .any(|word| path.contains(word)) =>
            {
                "gfx942"
            }
            _ => "gfx90a",
        };
        let dictionary = definitions.for_gpu(&gpu(architecture)).unwrap();
        for group in Request::read(file).unwrap().groups {
            names += group.names.len();
            let mut known: Vec<&str> = Vec::new();
            for name in &group.names {
                match compile(&dictionary, &[&format!("{name}@SQ:5")]) {
                    Ok(_) => known.push(name),
                    Err(_) => unknown.push(name.clone()),
                }
            }
            plan_for_all(&[&dictionary], &known).unwrap();
        }
    }
    unknown.sort();
    unknown.dedup();
    assert!(files.len() > 90 && names > 1900, "{} {names}", files.len());
    // The SDK has none of these for gfx90a.
    let expected = "CPC_ALWAYS_COUNT CPC_ME1_STALL_WAIT_ON_RCIU_READ L2CacheHitRate L2CacheMiss \
                    SQ_WAIT_INST_VALU TCP_TCC_ATOMIC_REQ_sum";
    assert_eq!(unknown.join(" "), expected);
}

#[test]
fn text_filters_apply_to_every_line() {
    let text =
        "range: 1\nPMC : A, B # C\n\npmc:D\nrange : 3 : 9\ngpu: 0 2\nkernel: blur,paint\nfoo: 1";
    let read = request(text).unwrap();
    assert_eq!(
        [&read.groups[0].names[..], &read.groups[1].names].concat(),
        ["A", "B", "D"]
    );
    assert_eq!(read.groups[0].selection, read.groups[1].selection);
    assert_eq!(read.groups[1].places[0].line, 4);
    assert!(read.notes[0].contains("input:8: \"foo: 1\" is ignored"));
    let filter = filter(text);
    assert!(filter.takes_kernel("void blur<3>()") && !filter.takes_kernel("Blur"));
    assert!(filter.takes_dispatch(3, 2, 1) && !filter.takes_dispatch(3, 1, 1));
}

#[test]
fn a_range_leaves_out_its_end() {
    for (range, expected) in [
        ("3:5", &[3, 4][..]),
        ("6:", &[6, 7]),
        ("3", &[3]),
        ("0 : 0", &[0]),
    ] {
        for text in [
            format!("pmc: A\nrange: {range}"),
            format!("<metric name=A range=\"{range}\"></metric>"),
        ] {
            let taken: Vec<_> = (0..8)
                .filter(|&id| filter(&text).takes_dispatch(id, 0, 1))
                .collect();
            assert_eq!(taken, expected);
        }
    }
}

#[test]
fn jobs_have_their_own_filters() {
    let yaml = "jobs:\n- &first\n  pmc: [A, B:device=1]\n  kernel_include_regex: .*_kernel\n  \
                kernel_exclude_regex: ^mul\n  kernel_iteration_range: [1, [3-4]]\n\
                - {<<: *first, pmc: C, kernel_exclude_regex: '', hip_trace: true, sys_trace: false}";
    let read = request(yaml).unwrap();
    let names: Vec<_> = read
        .groups
        .iter()
        .map(|group| group.names.join(" "))
        .collect();
    assert_eq!(names, ["A", "B", "C"]);
    assert_eq!(read.groups[1].selection.gpus, [1]);
    assert_eq!(read.groups[2].selection.include, ".*_kernel");
    assert_eq!(read.groups[2].selection.exclude, "");
    assert!(read.notes[0].ends_with("not hip_trace"));
    let json = "{\n\t\"jobs\": [{\"pmc_groups\": [[\"A\"]], \"kernel_include_regex\": \"\\\\w_kernel\",\n\t\
                \"kernel_exclude_regex\": \"^mul\", \"kernel_iteration_range\": \"[1, [3 - 4]]\"}]}";
    for filter in [filter(yaml), filter(json)] {
        assert!(filter.takes_kernel("add_kernel(int)"));
        assert!(!filter.takes_kernel("mul_kernel(int)") && !filter.takes_kernel("add"));
        let taken: Vec<_> = (1..7)
            .filter(|&iteration| filter.takes_dispatch(0, 0, iteration))
            .collect();
        assert_eq!(taken, [1, 3, 4]);
    }
}

#[test]
fn bad_filters_are_refused() {
    for text in ["0", "5-3", "a", "-1", "1-2-3"] {
        assert!(Selection::parse_iterations(text).is_err(), "{text}");
    }
    assert!(Filter::from_json("{}").unwrap().takes_kernel("any"));
    assert!(message(Filter::from_json(r#"{"include": "("}"#)).contains("not a regular expression"));
    assert!(message(Filter::from_json(r#"{"includ": "a"}"#)).contains("unknown field"));
}
