//! File names with a frame number in them: `####`, `$F4` or `%04d`.

/// The widest that a number is padded.
const MAX_WIDTH: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub struct Numbering {
    before: String,
    width: usize,
    after: String,
}

/// The length and the width of the token that `text` starts with.
fn token(text: &str) -> Option<(usize, usize)> {
    let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
    let width = |digits: &str| {
        if digits.is_empty() { Some(1) } else { digits.parse().ok().filter(|width| *width <= MAX_WIDTH) }
    };
    if text.starts_with('#') {
        let length = text.bytes().take_while(|&byte| byte == b'#').count();
        return Some((length, length));
    }
    let (open, close) =
        [("${F", "}"), ("$F", ""), ("%", "d")].into_iter().find(|(open, _)| text.starts_with(open))?;
    let (number, rest) = text[open.len()..].split_at(digits(&text[open.len()..]));
    // `$FOO` is another variable, and `%5d` pads with spaces.
    let is_other = match open {
        "$F" => number.is_empty() && rest.starts_with(char::is_alphabetic),
        "%" => !number.is_empty() && !number.starts_with('0'),
        _ => false,
    };
    (rest.starts_with(close) && !is_other)
        .then_some((open.len() + number.len() + close.len(), width(number)?))
}

impl Numbering {
    /// Reads the last frame token in a file's name, which must have no folder. `None` if there is none.
    pub fn parse(name: &str) -> Option<Self> {
        let mut found = None;
        let mut end = 0;
        for (at, _) in name.char_indices() {
            if let Some((length, width)) = token(&name[at..]).filter(|_| at >= end) {
                end = at + length;
                found = Some(Self { before: name[..at].to_owned(), width, after: name[end..].to_owned() });
            }
        }
        found
    }

    /// Like [`Self::parse`], but the name of one file of a sequence will also do.
    pub(crate) fn guess(name: &str) -> Option<Self> {
        Self::parse(name).or_else(|| {
            let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
            let end = stem.rfind(|letter: char| letter.is_ascii_digit())? + 1;
            let before = name[..end].trim_end_matches(|letter: char| letter.is_ascii_digit());
            Some(Self { before: before.to_owned(), width: end - before.len(), after: name[end..].to_owned() })
        })
    }

    pub fn name(&self, frame: i32) -> String {
        format!("{}{frame:0width$}{}", self.before, self.after, width = self.width)
    }

    /// What comes before the number.
    pub fn start(&self) -> &str {
        &self.before
    }

    /// The frame that a file's name stands for, however its number is padded.
    pub(crate) fn frame_of(&self, name: &str) -> Option<i32> {
        let number = name.strip_prefix(&self.before)?.strip_suffix(&self.after)?;
        number.parse().ok().filter(|_| !number.starts_with('+'))
    }
}

#[cfg(test)]
mod tests {
    use super::Numbering;

    #[test]
    fn each_program_s_way_of_writing_a_frame_number_is_understood() {
        let name = |pattern: &str| Numbering::parse(pattern).map(|numbering| numbering.name(42));
        for pattern in ["a.####.ply", "a.$F4.ply", "a.${F4}.ply", "a.%04d.ply"] {
            assert_eq!(name(pattern).unwrap(), "a.0042.ply");
        }
        for pattern in ["é#.ply", "é$F.ply", "é%d.ply"] {
            assert_eq!(name(pattern).unwrap(), "é42.ply");
        }
        assert_eq!(name("take#2.###.ply").unwrap(), "take#2.042.ply");
        assert_eq!(
            ["a.ply", "$FOO.ply", "50%.ply", "%5d.ply", "$F99999999999.ply"].map(name),
            [const { None }; 5]
        );
        assert_eq!(Numbering::guess("v2_0007.obj").unwrap().frame_of("v2_-003.obj"), Some(-3));
    }
}
