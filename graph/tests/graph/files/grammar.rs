//! Projects made from the grammar of the `ron` crate, which is also the judge of what is RON.

use fastrand::Rng;
use flotsam_graph::{Command, Document, Param, Value};

use crate::toys::registry;

const BLANKS: &[&str] = &[
    " ",
    "\n",
    "\t",
    "\r\n",
    "\r",
    "\u{b}",
    "\u{c}",
    "\u{85}",
    "\u{200e}",
    "\u{200f}",
    "\u{2028}",
    "\u{2029}",
    "// \" ) /* é\n",
    "//\r\n",
    "/* ' ] // */",
    "/* a /* \n */ \" */",
    "/**/",
    "/***/",
];
/// Each with what it means.
const STRING_PIECES: &[(&str, &str)] = &[
    ("a", "a"),
    ("水 ", "水 "),
    ("\n", "\n"),
    ("'", "'"),
    ("// /*", "// /*"),
    (")]},", ")]},"),
    ("#", "#"),
    ("\\\"", "\""),
    ("\\\\", "\\"),
    ("\\'", "'"),
    ("\\n", "\n"),
    ("\\r", "\r"),
    ("\\t", "\t"),
    ("\\0", "\0"),
    ("\\x41", "A"),
    ("\\xc3\\xa9", "é"),
    ("\\u{1F30A}", "🌊"),
    ("\\\n   b", "b"),
];
const CHARACTERS: &[&str] =
    &["'a'", "'\"'", "'''", "')'", "'水'", "'\n'", r"'\''", r"'\\'", r"'\x41'", r"'\u{10ffff}'"];
const IDENTIFIERS: &[&str] = &[
    "a", "_", "b", "r", "br", "Thing", "x_1", "élan", "e\u{301}", "℘", "水", "info", "NaNs", "r#type",
    "r#1.a-b+", "r#true", "inf", "NaN", "None", "true",
];

struct Grammar(Rng);

impl Grammar {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    fn blank(&mut self) -> String {
        (0..self.pick(&[0, 0, 0, 1, 2])).map(|_| self.pick(BLANKS)).collect()
    }

    /// `tokens`, with blanks and comments around each.
    fn spaced(&mut self, tokens: &[&str]) -> String {
        tokens.iter().map(|token| self.blank() + token).collect::<String>() + &self.blank()
    }

    fn list(&mut self, [open, close]: [&str; 2], items: &[String]) -> String {
        let mut tokens = vec![open];
        tokens.extend(items.iter().flat_map(|item| [item.as_str(), ","]));
        if !items.is_empty() && self.0.bool() {
            tokens.pop();
        }
        tokens.push(close);
        self.spaced(&tokens)
    }

    fn entry(&mut self, key: &str, value: &str) -> String {
        self.spaced(&[key, ":", value])
    }

    /// With its value.
    fn number(&mut self) -> (String, f64) {
        let whole = self.0.u8(..128);
        let sign = self.pick(&["", "+", "-"]);
        let (written, value) = match self.0.usize(..4) {
            0 => {
                let forms = [
                    format!("{whole}"),
                    format!("0{whole}_"),
                    format!("{whole:#b}"),
                    format!("{whole:#o}"),
                    format!("{whole:#X}"),
                ];
                let suffix = self.pick(&["", "", "i8", "i16", "i64", "u8", "u32", "u64"]);
                let suffix = if sign == "-" { suffix.replace('u', "i") } else { suffix.into() };
                (forms[self.0.usize(..forms.len())].clone() + &suffix, f64::from(whole))
            }
            1 => {
                let (written, value) =
                    self.pick(&[("b'a'", 97.0), ("b'\"'", 34.0), (r"b'\''", 39.0), (r"b'\xff'", 255.0)]);
                return (written.into(), value);
            }
            _ => {
                let forms = [
                    ("1.", 1.0),
                    (".5", 0.5),
                    ("1_0.2_5", 10.25),
                    ("2e1", 20.0),
                    ("1.E+_2", 100.0),
                    (".1e-1_", 0.01),
                    ("inf", f64::INFINITY),
                ];
                let (written, value) = self.pick(&forms);
                (written.to_owned() + self.pick(&["", "f32", "f64"]), value)
            }
        };
        (format!("{sign}{written}"), if sign == "-" { -value } else { value })
    }

    /// With its value.
    fn string(&mut self) -> (String, String) {
        let pieces: Vec<_> = (0..self.0.usize(..5)).map(|_| self.pick(STRING_PIECES)).collect();
        let written: String = pieces.iter().map(|piece| piece.0).collect();
        if self.0.bool() {
            return (format!("\"{written}\""), pieces.iter().map(|piece| piece.1).collect());
        }
        let hashes = "#".repeat(if written.contains('"') { 6 } else { self.0.usize(..3) });
        (format!("r{hashes}\"{written}\"{hashes}"), written)
    }

    fn value(&mut self, depth: usize) -> String {
        let count = self.0.usize(..3);
        match self.0.usize(..if depth == 0 { 7 } else { 12 }) {
            0 => self.number().0,
            1 => self.string().0,
            2 => format!("b{}", self.string().0),
            3 => self.pick(CHARACTERS).into(),
            4 => self.pick(IDENTIFIERS).into(),
            5 => self.pick(&["false", "()", "-NaN", "NaNf64", "18446744073709551615", "1e999", ".."]).into(),
            6 => {
                let ends = [(); 2].map(|()| if self.0.bool() { self.number().0 } else { String::new() });
                ends.join(self.pick(&["..", "..="]))
            }
            7 => {
                let inner = self.value(depth - 1);
                self.spaced(&["Some", "(", &inner, ")"])
            }
            8 => {
                let keys = Vec::from_iter((0..count).map(|_| self.value(depth - 1)));
                self.entries(["{", "}"], &keys, depth)
            }
            9 => {
                let keys = Vec::from_iter((0..count).map(|_| self.pick(IDENTIFIERS).to_owned()));
                self.pick(&["", "Thing", "r#a.b"]).to_owned() + &self.entries(["(", ")"], &keys, depth)
            }
            kind => {
                let items = Vec::from_iter((0..count).map(|_| self.value(depth - 1)));
                let name = if kind == 10 { "" } else { self.pick(&["", "Expr", "Keys", "水"]) };
                name.to_owned() + &self.list(if kind == 10 { ["[", "]"] } else { ["(", ")"] }, &items)
            }
        }
    }

    fn entries(&mut self, brackets: [&str; 2], keys: &[String], depth: usize) -> String {
        let entry = |key: &String| {
            let value = self.value(depth - 1);
            self.entry(key, &value)
        };
        let entries: Vec<String> = keys.iter().map(entry).collect();
        self.list(brackets, &entries)
    }

    fn attribute(&mut self) -> String {
        let inside = if self.0.bool() {
            let names = ["implicit_some", "unwrap_newtypes", "unwrap_variant_newtypes"];
            let names = Vec::from_iter(names[self.0.usize(..3)..].iter().map(|&name| name.to_owned()));
            "enable".to_owned() + &self.list(["(", ")"], &names)
        } else {
            let tokens = [self.pick(&["type", "schema"]), "=", &self.string().0];
            self.spaced(&tokens)
        };
        self.spaced(&["#", "!", "[", &inside, "]"])
    }

    /// As a struct, with a name or none, or as a map.
    fn record(&mut self, fields: &[(&str, &str)]) -> String {
        let is_map = self.0.usize(..3) == 0;
        let field = |&(key, value): &(&str, &str)| {
            let key = match self.0.bool() {
                _ if is_map => format!("\"{}\"", key.trim_start_matches("r#")),
                true if !key.starts_with("r#") => format!("r#{key}"),
                _ => key.to_owned(),
            };
            self.entry(&key, value)
        };
        let mut entries: Vec<String> = fields.iter().map(field).collect();
        self.0.shuffle(&mut entries);
        match is_map {
            true => self.list(["{", "}"], &entries),
            false => self.pick(&["", "Named"]).to_owned() + &self.list(["(", ")"], &entries),
        }
    }

    /// With the number, the text and the expression that its controls must have.
    fn project(&mut self) -> (String, [Param; 3]) {
        let number = self.number();
        let text = self.string();
        let expression = self.spaced(&["Expr", "(", &text.0, ")"]);
        let any = [(); 4].map(|()| self.value(3));
        let unknown = self.pick(IDENTIFIERS).replace("r#type", "r#kind");
        let controls = self.record(&[
            ("number", &number.0),
            ("text", &text.0),
            ("expression", &expression),
            ("any", &any[0]),
        ]);
        let params = self.record(&[(&unknown, &any[1])]);
        let node = self.record(&[("type", "\"rate\""), ("params", &params), (&unknown, &any[2])]);
        let nodes = self.record(&[("tap", &node)]);
        let version = self.pick(&["1", "1u8", "0x1", "1.0f32"]);
        let root = self.record(&[
            ("version", version),
            ("controls", &controls),
            ("nodes", &nodes),
            (&unknown, &any[3]),
        ]);
        let attributes: String = (0..self.0.usize(..3)).map(|_| self.attribute()).collect();
        let meant = [Value::Number(number.1).into(), Value::Text(text.1.clone()).into(), Param::Expr(text.1)];
        (attributes + &root, meant)
    }
}

fn is_ron(text: &str) -> bool {
    ron::from_str::<ron::Value>(text).is_ok()
}

#[test]
fn whatever_the_ron_crate_reads_is_read_and_survives_a_save() {
    let mut taken = 0;
    for seed in 0..3000 {
        let (text, meant) = Grammar(Rng::with_seed(seed)).project();
        if !is_ron(&text) {
            continue;
        }
        taken += 1;
        let mut document =
            Document::parse(&text, None).unwrap_or_else(|error| panic!("seed {seed}: {error}\n{text}"));
        let controls = ["number", "text", "expression"].map(|name| document.controls()[name].clone());
        assert_eq!(controls, meant, "seed {seed}:\n{text}");

        // An edited project is written afresh.
        Command::RenameNode { name: "tap".into(), to: "spout".into() }
            .apply(&mut document, &registry())
            .unwrap();
        let saved = document.to_ron();
        assert!(is_ron(&saved), "seed {seed}:\n{text}\nwas saved as\n{saved}");
        let again =
            Document::parse(&saved, None).unwrap_or_else(|error| panic!("seed {seed}: {error}\n{saved}"));
        // As text, since NaN is not equal to itself.
        let [before, after] = [&document, &again].map(|one| format!("{:?}", (one.controls(), one.nodes())));
        assert_eq!(before, after, "seed {seed}:\n{text}");
        for mark in ["/*", "//", "enable"] {
            assert_eq!(
                again.to_ron().matches(mark).count(),
                saved.matches(mark).count(),
                "seed {seed}:\n{text}"
            );
        }
    }
    assert!(taken > 1500, "the ron crate took only {taken}");
}

/// The crate takes a little more than its grammar says, which changes of one character find.
#[test]
fn so_is_whatever_it_still_reads_after_a_slip_of_the_hand() {
    let slips: Vec<char> = "()[]{},:\"'/*\\#!=_+-.019befiru \n".chars().collect();
    let mut taken = 0;
    for seed in 0..20000 {
        let mut grammar = Grammar(Rng::with_seed(seed));
        let mut value: Vec<char> = grammar.value(seed as usize % 3).chars().collect();
        let at = grammar.0.usize(..value.len());
        value.splice(at..at + grammar.0.usize(..2), [grammar.pick(&slips)]);
        let text = format!("(version: 1, any: [{}])", String::from_iter(value));
        if is_ron(&text) {
            taken += 1;
            let document = Document::parse(&text, None).unwrap_or_else(|error| panic!("{error}\n{text}"));
            // Where a lone CR can end a comment, it does, as it would in an editor.
            assert!(is_ron(&document.to_ron()) || text.contains('\r'), "{text}");
        }
    }
    assert!(taken > 3000, "the ron crate took only {taken}");
}

#[test]
fn values_nest_as_deep_as_the_ron_crate_reads_them() {
    let nested = |depth: usize| format!("(version: 1, deep: {}{})", "[".repeat(depth), "]".repeat(depth));
    let deepest = (1..).take_while(|&depth| is_ron(&nested(depth))).last().unwrap();
    Document::parse(&nested(deepest), None).unwrap();
}

#[test]
fn a_comment_may_have_a_lone_cr_in_it() {
    let text = "(version: 1, // a\r) b\n controls: {\"a\": 2})";
    assert!(is_ron(text));
    assert_eq!(Document::parse(text, None).unwrap().controls()["a"], Value::Number(2.0).into());
}
