use hsaprof_metrics::{BlockLimits, Dictionary, Error, plan_for_all};
use proptest::prelude::*;

use crate::support::*;

fn events(dictionary: &Dictionary, names: &[&str]) -> String {
    let pass = compile(dictionary, names).unwrap();
    let names: Vec<_> = pass
        .events()
        .iter()
        .map(|event| event.name.as_str())
        .collect();
    names.join(" ")
}

/// The plan, after checking that it has every name once and that each pass compiles.
fn plan(dictionary: &Dictionary, names: &[&str]) -> Vec<Vec<String>> {
    let passes = plan_for_all(&[dictionary], names).unwrap();
    for pass in &passes {
        compile(
            dictionary,
            &pass.iter().map(String::as_str).collect::<Vec<_>>(),
        )
        .unwrap();
    }
    let (mut planned, mut wanted) = (passes.concat(), names.to_vec());
    planned.sort();
    wanted.sort_unstable();
    assert_eq!(planned, wanted);
    passes
}

#[test]
fn names_become_events_in_order_and_once() {
    let dictionary = built_in("gfx90a");
    let names = ["SQ:4", "VALUInsts", "TCC_HIT[3]", "TA[1]:15"];
    assert_eq!(
        events(&dictionary, &names),
        "SQ:4 SQ_INSTS_VALU TCC_HIT[3] TA[1]:15"
    );
    let pass = compile(&dictionary, &["TCC_HIT", "TCC_HIT[3]"]).unwrap();
    assert_eq!(pass.events().len(), 32);
    assert_eq!(pass.outputs()[1].name, "TCC_HIT[3]");
    assert_eq!(
        evaluate(&pass, |event| vec![vec![event.instance.into()]]),
        [496.0, 3.0]
    );
}

#[test]
fn bad_names_are_explained() {
    let dictionary = built_in("gfx942");
    for (names, expected) in [
        (
            &["SQ_WAVE"][..],
            "no counter or metric is called SQ_WAVE; the nearest name is SQ_WAVES",
        ),
        (
            &["l2cachehit"],
            "no counter or metric is called l2cachehit; the nearest name is L2CacheHit",
        ),
        (&["zzz"], "no counter or metric is called zzz"),
        (
            &["TCC_EA_RDREQ"],
            "gfx942 has no TCC_EA_RDREQ; the nearest name is TCC_EA0_RDREQ",
        ),
        (&["SQ_WAVES", "SQ_WAVES"], "SQ_WAVES is named twice"),
        (&["GL2C:1"], "GL2C:1: no block GL2C is known on gfx942"),
        (
            &["L2CacheHit[0]"],
            "L2CacheHit[0]: a derived metric has no instances",
        ),
        (
            &["SQ[:"],
            "SQ[:: expected NAME, NAME[instance], BLOCK:event or BLOCK[instance]:event",
        ),
        (
            &["GRBM:0", "GRBM:1", "GRBM:2"],
            "these 3 counters and metrics cannot be collected in one pass on gfx942: \
             that takes 3 counters of block GRBM, which has 2",
        ),
    ] {
        assert_eq!(message(compile(&dictionary, names)), expected);
    }
}

#[test]
fn gfx12_has_eight_sq_slots_whatever_aqlprofile_says() {
    let limits = |_: &str| {
        Some(BlockLimits {
            slots: 16,
            instances: 1,
        })
    };
    let names = [
        "SQ:2", "SQ:3", "SQ:4", "SQ:5", "SQ:6", "SQ:7", "SQ:8", "SQ:9", "SQ:10",
    ];
    assert!(built_in("gfx1100").compile(&names, &limits).is_ok());
    let refusal = built_in("gfx1200").compile(&names, &limits);
    assert!(matches!(refusal, Err(Error::TooManyCounters { .. })));
    assert_eq!(built_in("gfx1200").plan(&names, &limits).unwrap().len(), 2);
}

#[test]
fn an_accumulator_stays_behind_its_level() {
    let v1 = "<metric name=Mean expr=SQ_LEVEL_WAVES*0+SQ_ACCUM_PREV_HIRES/SQ_WAVES />\
              <metric name=Latency expr=SQ_ACCUM_PREV_HIRES/SQ_INSTS_LDS />";
    let dictionary = with_extra("gfx90a", v1).unwrap();
    let pair = "SQ_LEVEL_WAVES SQ_ACCUM_PREV_HIRES SQ_WAVES";
    assert_eq!(
        events(&dictionary, &["SQ_LEVEL_WAVES", "SQ_WAVES", "Mean"]),
        pair
    );
    assert!(message(compile(&dictionary, &["Latency"])).contains("name that right before it"));

    let names = ["Mean", "SQ_INST_LEVEL_LDS", "Latency"];
    assert!(message(compile(&dictionary, &names)).contains("one level only"));
    assert_eq!(plan(&dictionary, &names), [&names[..1], &names[1..]]);

    let line = |text: &str| text.split(' ').map(String::from).collect::<Vec<_>>();
    let lines = [
        line("SQ_WAVES SQ_LEVEL_WAVES SQ_ACCUM_PREV_HIRES"),
        line("SQ_WAVES SQ_INST_LEVEL_LDS SQ_ACCUM_PREV_HIRES"),
    ];
    assert_eq!(dictionary.merge(&[&lines[0], &lines[0]]).unwrap(), lines[0]);
    let merged = dictionary.merge(&[&lines[0], &lines[1]]).unwrap();
    assert_eq!(merged[2], "SQ_ACCUM_PREV_HIRES@SQ_LEVEL_WAVES");
    assert_eq!(
        events(&dictionary, &[&merged[4]]),
        "SQ_INST_LEVEL_LDS SQ_ACCUM_PREV_HIRES"
    );
}

#[test]
fn a_plan_fits_every_kind_of_gpu() {
    let (old, new) = (built_in("gfx906"), built_in("gfx90a"));
    let names = ["FETCH_SIZE", "WRITE_SIZE"];
    assert_eq!(plan_for_all(&[&new], &names).unwrap().len(), 1);
    assert_eq!(plan_for_all(&[&new, &old], &names).unwrap().len(), 2);
}

#[test]
fn every_metric_of_a_real_file_is_planned_near_the_bound() {
    let Some(file) = shared(SDK) else { return };
    let dictionary = load(&file).unwrap().for_gpu(&gpu("gfx90a")).unwrap();
    let names: Vec<_> = dictionary
        .entries()
        .map(|entry| entry.name.as_str())
        .filter(|name| compile(&dictionary, &[name]).is_ok())
        .collect();
    assert!(names.len() > 460);
    let most = |block: &str| {
        let counters = dictionary
            .entries()
            .filter(|entry| entry.block == block)
            .count();
        counters.div_ceil(dictionary.gpu().block_limits(block).unwrap().slots as usize)
    };
    let bound = ["SQ", "TCC", "TCP", "TA"]
        .map(most)
        .into_iter()
        .max()
        .unwrap();
    let passes = plan(&dictionary, &names).len();
    // The bound leaves out further accumulators, and inputs that several passes need.
    assert!(passes <= bound + 2, "{passes} {bound}");
}

/// By trying everything. Each need is a set of events of a block with 8 slots.
fn fewest(needs: &[u32], passes: &mut Vec<u32>) -> usize {
    let Some((&need, rest)) = needs.split_first() else {
        return passes.len();
    };
    passes.push(need);
    let mut best = fewest(rest, passes);
    passes.pop();
    for pass in 0..passes.len() {
        let before = passes[pass];
        passes[pass] |= need;
        if passes[pass].count_ones() <= 8 {
            best = best.min(fewest(rest, passes));
        }
        passes[pass] = before;
    }
    best
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn small_plans_are_the_fewest_possible(
        metrics in prop::collection::vec(prop::collection::vec(2..22_u32, 1..6), 1..10),
    ) {
        let mut text: String = (2..22).map(|n| format!("<metric name=C{n} block=SQ event={n} />")).collect();
        let names: Vec<_> = (0..metrics.len()).map(|n| format!("M{n}")).collect();
        for (name, events) in names.iter().zip(&metrics) {
            let terms: Vec<_> = events.iter().map(|n| format!("C{n}")).collect();
            text += &format!("<metric name={name} expr={} />", terms.join("+"));
        }
        let needs: Vec<u32> = metrics.iter().map(|inputs| inputs.iter().fold(0, |set, n| set | 1 << n)).collect();
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let passes = plan(&with_extra("gfx90a", text).unwrap(), &names);
        prop_assert_eq!(passes.len(), fewest(&needs, &mut Vec::new()));
    }
}
