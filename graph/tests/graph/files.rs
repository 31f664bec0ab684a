mod grammar;

use std::path::Path;

use flotsam_graph::{Command, Document, Files, Value, compile};

use crate::toys::*;

const MESSY: &str = r##"// top
(
    version: 1, // beside version
    future: Later(a: [1, /* inside */ 2]),
    timeline: (fps: 2.4e1, /* before end */ end: 0x10),
    nodes: {
        // above a node
        "a \"b\" é": (type: "unknown", colour: 'x', params: {"keys": Keys([(1, (0, 0, 0)), /* key */ (2.5, (1, -2, 3), Smooth)])}),
        "tap": (
            type: "rate",
            params: {
                "rate": 2, // beside rate
                "odd": Some(3),
                "raw": r#"C:\a"b"#,
                // closing params
            },
            at: (10, -20),
        ),
    },
)
// bottom"##;

#[test]
fn a_save_keeps_comments_and_whatever_is_unknown() {
    let text = MESSY.replace("'x'", "[x]");
    let saved = parse(&text).to_ron();
    let kept = [
        "// top",
        "// beside version",
        "Later(a: [1, /* inside */ 2])",
        "/* before end */",
        "// above a node",
        "colour: [x]",
    ];
    for piece in kept.into_iter().chain([
        "/* key */",
        "2, // beside rate",
        "Some(3)",
        "// closing params",
        "// bottom",
    ]) {
        assert_eq!(saved.matches(piece).count(), 1, "{piece} in\n{saved}");
    }
    assert_eq!(parse(&saved), parse(&text));
    assert_eq!(parse(&saved).to_ron(), saved);
    assert_eq!(parse(&text.replace('\n', "\r\n")), parse(&text));
    ron::from_str::<ron::Value>(&saved).expect("what we write is RON");
}

#[test]
fn comments_follow_a_rename_and_outlive_a_reset() {
    let mut document = parse(&MESSY.replace("'x'", "0"));
    Command::RenameNode { name: "tap".into(), to: "spout".into() }.apply(&mut document, &registry()).unwrap();
    Command::SetParam { node: "spout".into(), name: "rate".into(), param: None }
        .apply(&mut document, &registry())
        .unwrap();
    let saved = document.to_ron();
    assert!(
        saved.find("\"spout\"") < saved.find("// beside rate") && !saved.contains("\"rate\": 2"),
        "{saved}"
    );
}

#[test]
fn syntax_errors_name_line_column_and_cause() {
    let deep = format!("(version: 1, x: {}", "[".repeat(100_000));
    let cases = [
        (edited("24,", "24 25,"), "line 4, column 21: expected `,` or `}`"),
        (edited("\"speed\": 24", "\"speed: 24"), "line 4, column 9: this text has no closing quote"),
        (edited("24,", "24, # note"), "line 4, column 22: found `#`; a comment starts with `//`"),
        (edited("24,", "'ab',"), "line 4, column 18: found `'`; put text between straight double quotes"),
        (PROJECT.chars().flat_map(|letter| [letter, '\0']).collect(), "UTF-16 with no byte-order mark"),
        (edited("24,", "2x4,"), "line 4, column 18: `2x4` is not a number"),
        (edited("\"pipe\": (", "\"tap\": ("), "line 8, column 9: `tap` appears twice"),
        (edited("\"tap.rate\"", "\"tap\""), "\"node.port\""),
        (edited("version: 1", "version: 2"), "newer Flotsam"),
        (edited("version: 1,", ""), "not a Flotsam project"),
        (PROJECT[..PROJECT.len() - 1].into(), "`(` on line 1"),
        (deep, "deep"),
        (String::new(), "empty"),
    ];
    for (text, expected) in cases {
        let message = Document::parse(&text, None).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn damaged_text_never_panics_and_whatever_parses_survives_a_save() {
    let mut random = fastrand::Rng::with_seed(3);
    let sources = [PROJECT.to_owned(), MESSY.replace("'x'", "0")];
    let mut parsed = 0;
    for round in 0..6000 {
        let mut text: Vec<char> = sources[round % 2].chars().collect();
        for _ in 0..random.usize(1..3) {
            let at = random.usize(..text.len());
            text.splice(
                at..at + random.usize(..2),
                random.choice("(){}[],:\"/*\\\n r#-.9eé".chars().collect::<Vec<_>>()),
            );
        }
        let Ok(document) = Document::parse(&String::from_iter(text), None) else { continue };
        compile(&document, &registry(), &mut Files::default());
        let saved = document.to_ron();
        let again = Document::parse(&saved, None).unwrap_or_else(|error| panic!("{error}\n{saved}"));
        assert_eq!((again.nodes(), again.controls()), (document.nodes(), document.controls()));
        parsed += 1;
    }
    assert!(parsed > 1000);
}

#[test]
fn a_project_in_another_encoding_is_refused_at_its_first_bad_letter() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("latin.ron");
    std::fs::write(&path, [&b"// A\n// caf\xe9\n"[..], PROJECT.as_bytes()].concat()).unwrap();
    let message = Document::load(&path).unwrap_err().to_string();
    assert!(message.contains("latin.ron:2:7") && message.contains("not UTF-8"), "{message}");
}

#[test]
fn saving_elsewhere_keeps_paths_pointing_at_the_same_files() {
    let folder = tempfile::tempdir().unwrap();
    ["a", "b"].iter().for_each(|name| std::fs::create_dir(folder.path().join(name)).unwrap());
    let text = edited("type: \"pipe\",", "type: \"file\", params: {\"path\": \"data.bin\"},");
    let from = folder.path().join("a/x.ron");
    let to = folder.path().join("b/y.ron");
    Document::parse(&text, Some(&from)).unwrap().moved_to(Some(&to), &registry()).save(&to).unwrap();
    let moved = Document::load(&to).unwrap();
    assert_eq!(moved.nodes()["pipe"].params["path"], Value::Text("../a/data.bin".into()).into());
    assert_eq!(std::fs::read_dir(folder.path().join("b")).unwrap().count(), 1, "no temporary file is left");
    assert!(moved.save(Path::new("/no/such/folder/x.ron")).unwrap_err().to_string().contains("cannot save"));
}
