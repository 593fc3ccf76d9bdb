use hsaprof_metrics::{Error, Event};

use crate::support::*;

/// Two XCCs of two engines. `SQ_WAVES` is 1, 2, 3, 4, and `TCC_HIT[i]` is i, then 100 + i.
fn samples(event: &Event) -> Vec<Vec<u64>> {
    let instance = u64::from(event.instance);
    match (event.block.as_str(), event.id) {
        ("SQ", 4) => vec![vec![1, 2], vec![3, 4]],
        ("SQ", 5) => vec![vec![0, 0], vec![0, 0]],
        ("SQ", id) => vec![vec![id.into(); 2]; 2],
        ("GRBM", _) => vec![vec![10], vec![20]],
        _ => vec![vec![instance], vec![100 + instance]],
    }
}

fn value(text: &str) -> Result<f64, Error> {
    let pass = compile(&with_extra("gfx942", text)?, &["M"])?;
    Ok(evaluate(&pass, samples)[0])
}

fn yaml(architecture: &str, formula: &str) -> String {
    format!("M:\n  architectures:\n    {architecture}:\n      expression: '{formula}'\n")
}

fn sdk(formula: &str) -> Result<f64, Error> {
    value(&yaml("gfx942", formula))
}

fn v1(formula: &str) -> Result<f64, Error> {
    value(&format!(
        "<gfx942><metric name=M expr={formula} ></metric></gfx942>"
    ))
}

#[test]
fn arithmetic_is_right_in_both_languages() {
    for (formula, expected) in [
        ("10-3-2", 5.0),
        ("10-3+2", 9.0),
        ("7/2", 3.5),
        ("1.5*2", 3.0),
        ("2+3*4", 14.0),
        ("24/4/2*(1+1)", 6.0),
        ("2*-3", -6.0),
        ("CU_NUM*1000+SIMD_NUM", 32_128.0),
        ("SE_NUM*100+XCC_NUM*10+MAX_WAVE_SIZE/wave_front_size", 421.0),
        ("TCC_HIT[3]", 106.0),
        ("sum(TCC_HIT,3)", 306.0),
        ("sum(TCC_HIT,99)", 1840.0),
        ("avr(TCC_HIT,3)+min(TCC_HIT,16)*1000", 100_102.0),
        ("max(TCC_HIT,4)", 106.0),
        ("reduce(SQ_WAVES,max)", 4.0),
    ] {
        assert_eq!(v1(formula).unwrap(), expected, "{formula}");
        assert_eq!(sdk(formula).unwrap(), expected, "{formula}");
    }
}

#[test]
fn the_languages_differ_in_names_and_in_division_by_zero() {
    assert_eq!(v1("12/SQ_WAVES").unwrap(), 1.2);
    assert_eq!(sdk("12/SQ_WAVES").unwrap(), 25.0);
    assert_eq!(v1("5+1/SQ_LEVEL_WAVES").unwrap(), 0.0);
    assert_eq!(sdk("5+1/reduce(SQ_LEVEL_WAVES,sum)").unwrap(), 5.0);
}

#[test]
fn dimensions_are_reduced_selected_and_broadcast() {
    for (formula, expected) in [
        ("reduce(SQ_WAVES,avr)", 2.5),
        ("reduce(reduce(SQ_WAVES, sum, [DIMENSION_XCC]), max)", 6.0),
        (
            "reduce(reduce(SQ_WAVES, avr, [DIMENSION_SHADER_ENGINE]), min)",
            1.5,
        ),
        ("select(SQ_WAVES, [DIMENSION_XCC=[1]])", 7.0),
        (
            "select(SQ_WAVES, [DIMENSION_XCC=[1], DIMENSION_SHADER_ENGINE=[0]])",
            3.0,
        ),
        (
            "select(TCC_HIT, [DIMENSION_INSTANCE=[2,5], DIMENSION_XCC=[1]])",
            207.0,
        ),
        ("SQ_WAVES*SQ_WAVES", 30.0),
        ("GRBM_COUNT-SQ_WAVES", 50.0),
        ("SQ_WAVES*GRBM_COUNT", 170.0),
        ("reduce(accumulate(SQ_LEVEL_WAVES, HIGH_RES), max)", 184.0),
        ("reduce(accumulate(SQ_LEVEL_WAVES, LOW_RES), max)", 1.0),
        ("accumulate(SQ_WAVES, NONE)", 10.0),
    ] {
        assert_eq!(sdk(formula).unwrap(), expected, "{formula}");
    }
}

#[test]
fn samples_of_rdna_are_placed_by_engine_array_and_wgp() {
    let formula = "select(SQ_WAVES, [DIMENSION_SHADER_ENGINE=[2], DIMENSION_SHADER_ARRAY=[1], DIMENSION_WGP=[0]])";
    let pass = compile(
        &with_extra("gfx1100", yaml("gfx1100", formula)).unwrap(),
        &["M"],
    )
    .unwrap();
    assert_eq!(evaluate(&pass, |_| vec![(0..16).collect()]), [10.0]);
}

#[test]
fn a_formula_that_cannot_work_is_refused_before_any_dispatch() {
    for (formula, cause) in [
        (
            "SQ_WAVES/TCC_HIT",
            "extra:4: M: it combines counters whose samples do not correspond",
        ),
        (
            "select(SQ_WAVES,[DIMENSION_XCC=[2]])",
            "selects DIMENSION_XCC 2, of 2 on gfx942",
        ),
        (
            "accumulate(TCC_HIT,LOW_RES)",
            "M: only counters of block SQ can be accumulated",
        ),
        (
            "TCC_HIT[16]",
            "the instances of block TCC on gfx942 are 0 to 15",
        ),
        (
            "NOPE+1",
            "extra:4: M: it needs NOPE, which gfx942 does not have",
        ),
    ] {
        let text = message(sdk(formula));
        assert!(text.contains(cause), "{text}");
    }
    let timed = "<metric name=KERNEL_DURATION expr=1 /><metric name=M expr=2/KERNEL_DURATION />";
    assert!(message(value(timed)).contains("placeholder"));
}

#[test]
fn a_shared_formula_is_evaluated_once() {
    let doubling = (1..60).map(|n| format!("<metric name=M{n} expr=M{0}+M{0} />", n - 1));
    let text = doubling.collect::<String>() + "<metric name=M0 expr=1 /><metric name=M expr=M59 />";
    assert_eq!(value(&text).unwrap(), 2_f64.powi(59));
}

#[test]
fn a_buffer_is_used_again() {
    let pass = compile(&built_in("gfx90a"), &["VALUInsts", "SQ_WAVES", "CU_NUM"]).unwrap();
    let (mut samples, mut values) = (pass.samples(), [0.0; 3]);
    for waves in [8, 2, 0] {
        samples.clear();
        samples.push(0, 0, 80);
        samples.push(1, 0, waves / 2);
        samples.push(1, 1, waves / 2);
        pass.evaluate(&mut samples, &mut values);
        assert_eq!(samples.total(1), waves);
        let per_wave = 80_u64.checked_div(waves).unwrap_or(0);
        assert_eq!(values, [per_wave as f64, waves as f64, 32.0]);
    }
}
