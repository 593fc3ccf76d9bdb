//! Each gets its file, line and cause.

use proptest::prelude::*;

use crate::requests::request;
use crate::support::*;

#[test]
fn broken_definitions() {
    let formula = |text: &str| format!("<global>\n<metric name=A expr={text} ></metric></global>");
    let chain: String = (0..5000)
        .map(|n| format!("<metric name=M{n} expr=M{} />", n + 1))
        .collect();
    let reversed: String = (0..99)
        .map(|n| format!("<metric name=M{} expr=M{n} />", n + 1))
        .collect();
    let laughs: String = (0..30)
        .map(|n| format!(" a{}: &a{0} [*a{n}, *a{n}]\n", n + 1))
        .collect();
    let cases = [
        (
            formula("1+"),
            ":2: in the formula of A: expected a name or a number at the end",
        ),
        (
            formula("(1"),
            ":2: in the formula of A: expected ')' at the end",
        ),
        (
            formula("foo(B)"),
            ":2: in the formula of A: there is no function \"foo\"",
        ),
        (
            formula("select(B,[DIMENSION_XCC=[0:1]])"),
            "expected ']' at \":1]])\"",
        ),
        (
            formula(&"(".repeat(100_000)),
            ":2: in the formula of A: it is nested more than 64 deep",
        ),
        (formula(&"-".repeat(100_000)), "nested more than 64 deep"),
        (formula("A"), ":2: A: it depends on itself: A -> A"),
        (
            "\n<metric name=A expr=B />\n<metric name=B expr=A />".into(),
            ":2: A: it depends on itself: A -> B -> A",
        ),
        (chain, ":1: M65: formulas are nested more than 64 deep"),
        (
            reversed + "<metric name=M0 expr=1 />",
            "formulas are nested more than 64 deep",
        ),
        (
            "<metric name=A expr=1 />\n<metric name=A expr=2 />".into(),
            ":2: A already has another definition",
        ),
        (
            "<metric name=A block=SQ event=x />".into(),
            ":1: the event of A is not a number",
        ),
        (
            "\n<metric name=A />".into(),
            ":2: A has neither a formula nor",
        ),
        ("<a>\n</b>".into(), ":2: </b> does not close <a> of line 1"),
        ("\n<a>\n\n".into(), ":2: <a> is never closed"),
        ("<a b=\"\n\n".into(), ":1: a quotation is never closed"),
        ("<a base=b></a>".into(), ":1: the base b is not defined"),
        (
            "<a>".repeat(100_000),
            ":1: elements are nested more than 32 deep",
        ),
        (
            "#include \"extra\"\n<a/>".into(),
            ":1: extra includes itself",
        ),
        ("\n#include \"gone.xml\"\n<a/>".into(), ":2: cannot include"),
        (
            "A:\n  architectures:\n    gfx90a: {expression: 1 1}".into(),
            ":3: in the formula of A: expected an operator",
        ),
        ("A: 1\nB: [\n".into(), "extra:"),
        ("A: {}\nA: {}".into(), ":2: duplicate mapping key `A`"),
        ("\nA: {}".into(), ":2: \"A\" has no `architectures`"),
        (
            "rocprofiler-sdk:\n  counters-schema-version: 2".into(),
            ":2: counters-schema-version is \"2\"",
        ),
        (
            format!("A:\n  unknown:\n    {}", "- ".repeat(100_000)),
            ":3: it is nested more than 32 deep",
        ),
        (
            format!("rocprofiler-sdk:\n a0: &a0 x\n{laughs}"),
            "it has too many values",
        ),
        (String::new(), "extra: it defines no counter and no metric"),
        ("\0\u{1}".into(), "extra: it is not a text file"),
    ];
    for (text, expected) in cases {
        let error = message(with_extra("gfx90a", &text));
        assert!(
            error.contains("extra:") && error.contains(expected),
            "{expected}\n{error}"
        );
    }
    assert!(
        compile(
            &with_extra("gfx90a", formula(&["1"; 50_000].join("+"))).unwrap(),
            &["A"]
        )
        .is_ok()
    );
}

#[test]
fn broken_requests() {
    for (text, expected) in [
        ("pmc: A\nrange: :9", "input:2: \":9\" is not a range"),
        ("pmc: A\nrange: 9:3", "input:2: \"9:3\" is not a range"),
        (
            "gpu: first",
            "input:1: \"first\" is not a list of GPU numbers",
        ),
        (
            "\nSQ_WAVES",
            "input:2: expected a line such as `pmc: SQ_WAVES`",
        ),
        (
            "pmc: A:device=x",
            "input:1: \"A:device=x\" does not end in the number of a GPU",
        ),
        (
            "\n<gfx90a></gfx90a>",
            "input:2: expected <metric> or <trace>",
        ),
        (
            "jobs:\n- pmc: {a: b}",
            "input:2: invalid type: map, expected a single value or a list",
        ),
        ("jobs:\n- 3", "input:2: expected mapping"),
        (
            "jobs:\n- pmc: A\n  kernel_include_regex: '('",
            "input:3: \"(\" is not a regular expression",
        ),
        (
            "jobs:\n- kernel_iteration_range:\n  - 1\n  - x",
            "input:4: \"x\" is not an iteration",
        ),
        ("{\"jobs\": [\n{\"pmc\": [\"A\"}]}", "input:2: "),
        ("{\"pmc\": []}", "input:1: expected `jobs`"),
    ] {
        let error = message(request(text));
        assert!(error.contains(expected), "{expected}\n{error}");
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn no_damage_causes_a_panic(
        sample in 0..3_usize,
        edits in prop::collection::vec((any::<prop::sample::Index>(), "[]\\[()<>{}:,=#\"'\\\\*&@/ \n0-9é-]?"), 1..4),
    ) {
        let mut text = [
            "<gfx90a><metric name=A expr=max(TCC_HIT,2)/SQ_WAVES[0]+SQ_ACCUM_PREV descr=\"x\"></metric></gfx90a>",
            "A:\n  architectures:\n    gfx90a:\n      expression: reduce(select(TCC_HIT,[DIMENSION_INSTANCE=[1]]),avr)",
            "jobs:\n- pmc: [A, 'SQ[0]:4']\n  kernel_iteration_range: '[1, [2-3]]'",
        ][sample].chars().map(String::from).collect::<Vec<_>>();
        for (index, replacement) in edits {
            *index.get_mut(&mut text) = replacement;
        }
        let text = text.concat();
        let value = with_extra("gfx90a", &text).and_then(|dictionary| compile(&dictionary, &["A"]));
        prop_assert!(value.map_or(true, |pass| evaluate(&pass, arbitrary)[0].is_finite()));
        prop_assert!(request(&text).err().is_none_or(|error| error.to_string().contains("input")));
    }
}
