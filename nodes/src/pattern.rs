//! Picks things by name.

use flotsam_graph::{Diagnostic, ParamSpec};
use wildmatch::WildMatch;

const MOST_NAMES_SHOWN: usize = 12;

pub struct Pattern {
    wanted: Vec<WildMatch>,
    unwanted: Vec<WildMatch>,
}

impl Pattern {
    pub fn param(name: &'static str) -> ParamSpec {
        ParamSpec::text(
            name,
            "*",
            "The names to keep, separated by commas. `*` matches any text, `?` one letter, and a leading `!` \
             excludes.",
        )
    }

    pub fn new(text: &str) -> Self {
        let words = || text.split(',').map(str::trim).filter(|word| !word.is_empty());
        Self {
            wanted: words()
                .filter(|word| !word.starts_with('!'))
                .map(WildMatch::new_case_insensitive)
                .collect(),
            unwanted: words()
                .filter_map(|word| word.strip_prefix('!'))
                .map(WildMatch::new_case_insensitive)
                .collect(),
        }
    }

    /// For a thing that goes by all of `names`.
    pub fn matches(&self, names: &[&str]) -> bool {
        let any = |words: &[WildMatch]| words.iter().any(|word| names.iter().any(|name| word.matches(name)));
        (self.wanted.is_empty() || any(&self.wanted)) && !any(&self.unwanted)
    }

    /// The error for a pattern that matches none of `names`.
    pub fn nothing_among<'a>(names: impl Iterator<Item = &'a str>) -> Diagnostic {
        let names: std::collections::BTreeSet<_> = names.filter(|name| !name.is_empty()).collect();
        let shown: Vec<_> = names
            .iter()
            .take(MOST_NAMES_SHOWN)
            .map(|name| format!("`{name}`"))
            .chain((names.len() > MOST_NAMES_SHOWN).then(|| "…".into()))
            .collect();
        Diagnostic::error(if shown.is_empty() {
            "nothing matches, since nothing here has a name".into()
        } else {
            format!("nothing matches. The names are {}", shown.join(", "))
        })
    }
}
