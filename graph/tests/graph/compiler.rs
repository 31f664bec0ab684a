use flotsam_graph::{Files, Param, Value, apply_override, compile};

use crate::toys::*;

fn task_names(text: &str) -> Vec<String> {
    let compiled = compiled(text);
    compiled
        .plan
        .unwrap_or_else(|| panic!("{:?}", compiled.diagnostics))
        .tasks
        .into_iter()
        .map(|task| task.name)
        .collect()
}

#[test]
fn errors_name_the_line_the_node_and_the_cause() {
    let rate = |param: &str| edited("Expr(\"speed\")", param);
    let cases = [
        (
            edited("type: \"pipe\"", "type: \"pip\""),
            "line 8, column 18: node `pipe`: there is no node type `pip`. Did you mean `pipe`?",
        ),
        (
            edited("{\"rate\": Expr", "{\"rtae\": Expr"),
            "line 7, column 40: node `tap`, `rtae`: there is no parameter `rtae`. Did you mean `rate`?",
        ),
        (rate("\"fast\""), "node `tap`, `rate`: expected a number, found text"),
        (rate("-1"), "must be at least 0"),
        (rate("inf"), "not a finite number"),
        (rate("Expr(\"1 / 0\")"), "not a finite number"),
        (rate("Expr(\"sped\")"), "Did you mean `speed`?"),
        (rate("Keys([(5, 1), (2, 1)])"), "in order of frame"),
        (rate("Keys([(1, 1), (9, -4)])"), "must be at least 0"),
        (edited("24,", "Expr(\"speed + 1\"),"), "cycle: speed → speed"),
        (
            edited("type: \"pipe\",", "type: \"pipe\", params: {\"bore\": Expr(\"time\")},"),
            "cannot change over time",
        ),
        (
            edited("type: \"pipe\",", "type: \"file\", params: {\"path\": \"gone.obj\"},"),
            "node `pipe`, `path`: gone.obj: the file does not exist",
        ),
        (edited("\"tap.rate\"", "\"pipe.rate\""), "cycle: pipe → pipe"),
        (edited("\"sum.total\"", "\"tap.rate\""), "`tap.rate` gives a rate, but `meter.total` takes a total"),
        (edited("\"tap.rate\"", "\"tab.rate\""), "Did you mean `tap`?"),
        (edited("\"tap.rate\"", "[]"), "node `pipe`, `rate`: this input needs a rate"),
        (edited("version: 1,", "version: 1, timeline: (start: 9, end: 3),"), "runs from 9 to 3"),
    ];
    for (text, expected) in cases {
        let compiled = compiled(&text);
        assert!(compiled.plan.is_none(), "{expected}");
        assert!(compiled.diagnostics[0].to_string().contains(expected), "{}", compiled.diagnostics[0]);
    }
}

#[test]
fn switches_bypasses_and_unused_nodes_leave_the_plan() {
    assert_eq!(task_names(PROJECT), ["tap", "pipe", "sum", "meter"]);
    assert_eq!(
        task_names(&edited("type: \"pipe\",", "type: \"pipe\", bypass: true,")),
        ["tap", "sum", "meter"]
    );
    assert_eq!(task_names(&edited("\"sum.total\"", "[]")), ["tap", "pipe", "sum"]);
    let switched = |select: &str| {
        let switch = format!(
            r#""other": (type: "rate"),
            "pick": (type: "switch", params: {{"select": {select}, "cases": ["a", "b"]}},
            inputs: {{"options": ["pipe.rate", "other.rate"]}}),
            "sum": (type: "sum", inputs: {{"rates": "pick.chosen"}}"#
        );
        edited(r#""sum": (type: "sum", inputs: {"rates": "pipe.rate"}"#, &switch)
    };
    assert_eq!(task_names(&switched("\"b\"")), ["other", "sum", "meter"]);
    assert_eq!(task_names(&switched("0")), ["tap", "pipe", "sum", "meter"]);
    assert!(compiled(&switched("\"c\"")).diagnostics[0].message().contains("no case `c`"));
}

#[test]
fn time_follows_a_timeline_that_follows_controls() {
    let text = edited("Expr(\"speed\")", "Expr(\"time\")").replace(
        "version: 1,",
        r#"version: 1, timeline: (start: 1001, fps: Expr("2 * speed"), time_scale: 0.5),"#,
    );
    let compiled = compiled(&text);
    assert_eq!(compiled.signal("tap", "rate").unwrap().at(1097.0).unwrap(), Value::Number(1.0));
    assert_eq!(compiled.plan.unwrap().timeline.end, 1240);
}

#[test]
fn overrides_replace_animation_and_refuse_unknown_targets() {
    let mut document = parse(&edited("Expr(\"speed\")", "Keys([(1, 1), (2, 5)])"));
    apply_override(&mut document, &registry(), "tap.rate", "3").unwrap();
    apply_override(&mut document, &registry(), "speed", "24000/1001").unwrap();
    assert_eq!(document.controls()["speed"], Param::Expr("24000/1001".into()));
    assert!(
        !compile(&document, &registry(), &mut Files::default()).signal("tap", "rate").unwrap().is_animated()
    );
    for (target, value, expected) in [
        ("sped", "1", "`speed`"),
        ("tip.rate", "1", "`tap`"),
        ("tap.rat", "1", "`rate`"),
        ("tap.rate", "NaN", "finite"),
    ] {
        assert!(
            apply_override(&mut document, &registry(), target, value)
                .unwrap_err()
                .message()
                .contains(expected)
        );
    }
}

#[test]
fn a_chain_of_thousands_of_nodes_compiles() {
    let pipe = |i: usize| format!(r#""p{i}": (type: "pipe", inputs: {{"rate": "p{}.rate"}}),"#, i + 1);
    let text = edited("\"tap\": (", &format!("{} \"p4000\": (", (0..4000).map(pipe).collect::<String>()))
        .replace("tap.rate", "p0.rate");
    assert_eq!(task_names(&text).len(), 4004);
}
