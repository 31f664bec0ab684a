//! The lines, words, names and numbers of a mesh file that is text.

use std::borrow::Cow;

use super::{ImportError, MAX_COORDINATE, error};

const MAX_NAME_BYTES: usize = 1024;
const MAX_QUOTE_BYTES: usize = 40;

/// UTF-8, or what a byte-order mark says. Bytes of any other encoding become U+FFFD.
pub(super) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The length of the first line, without and with the LF, CRLF or CR that ends it.
pub(super) fn line_lengths(text: &[u8]) -> Option<[usize; 2]> {
    match memchr::memchr2(b'\n', b'\r', text) {
        Some(end) if text[end..].starts_with(b"\r\n") => Some([end, end + 2]),
        Some(end) => Some([end, end + 1]),
        None => (!text.is_empty()).then_some([text.len(); 2]),
    }
}

/// Takes a line off the front of `rest`.
pub(super) fn take_line<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let [end, next] = line_lengths(rest.as_bytes())?;
    let line = &rest[..end];
    *rest = &rest[next..];
    Some(line)
}

/// Each line with its number, from 1.
pub(super) fn lines(mut text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(std::iter::from_fn(move || take_line(&mut text)))
}

/// Text that was pasted or joined together has no-break spaces, zero-width spaces and byte-order marks in it.
pub(super) fn is_blank(letter: char) -> bool {
    letter.is_whitespace() || matches!(letter, '\u{200b}' | '\u{feff}')
}

pub(super) fn without_comment(line: &str) -> &str {
    &line[..memchr::memchr(b'#', line.as_bytes()).unwrap_or(line.len())]
}

/// The words before any comment.
pub(super) fn words(line: &str) -> impl Iterator<Item = &str> {
    without_comment(line).split(|letter| is_blank(letter) || letter == ';').filter(|word| !word.is_empty())
}

/// A line of an OBJ or MTL file.
pub(super) struct Statement<'a> {
    /// In lower case.
    pub keyword: Cow<'a, str>,
    pub arguments: &'a str,
}

impl<'a> Statement<'a> {
    pub fn of(line: &'a str) -> Self {
        let line = line.trim_start_matches(is_blank);
        let end = line.find(|letter| is_blank(letter) || matches!(letter, ',' | ';' | '#'));
        let keyword = &line[..end.unwrap_or(line.len())];
        let rest = &line[keyword.len()..];
        let has_capitals = keyword.bytes().any(|byte| byte.is_ascii_uppercase());
        Self {
            keyword: if has_capitals { keyword.to_ascii_lowercase().into() } else { keyword.into() },
            arguments: rest.strip_prefix(',').unwrap_or(rest),
        }
    }

    /// The arguments as one name. A `#` between blanks starts a comment, and that of `Material #25` does not.
    pub fn name(&self) -> String {
        let text = self.arguments;
        let starts_comment = |&at: &usize| {
            let follows_blank = text[..at].chars().next_back().is_none_or(is_blank);
            follows_blank && text[at..].trim_start_matches('#').chars().next().is_none_or(is_blank)
        };
        let comment = text.match_indices('#').map(|(at, _)| at).take(MAX_NAME_BYTES).find(starts_comment);
        printable(text[..comment.unwrap_or(text.len())].trim_matches(is_blank))
    }
}

/// A name without control characters, and of a bounded length.
pub(super) fn printable(name: &str) -> String {
    name[..name.floor_char_boundary(MAX_NAME_BYTES)].chars().filter(|letter| !letter.is_control()).collect()
}

/// The start of a word, escaped for a message.
pub(super) fn excerpt(word: &str) -> String {
    word[..word.floor_char_boundary(MAX_QUOTE_BYTES)].escape_debug().to_string()
}

/// Fills `items` with a list of three or more numbers, and says whether commas alone had to part some of
/// them.
///
/// Where blanks part three words or more, a comma inside a word is left there, since it may be a decimal
/// comma.
pub(super) fn split_list<'a>(text: &'a str, items: &mut Vec<&'a str>) -> bool {
    items.clear();
    // The usual line, which is worth a faster way.
    if text.bytes().all(|byte| byte.is_ascii() && !b"#,;".contains(&byte)) {
        items.extend(text.split_ascii_whitespace());
        return false;
    }
    items.extend(words(text).map(|word| word.trim_end_matches(',')).filter(|word| !word.is_empty()));
    let is_packed = items.len() < 3 && items.iter().any(|word| word.contains(','));
    if is_packed {
        *items = items.iter().flat_map(|word| word.trim_start_matches(',').split(',')).collect();
    }
    is_packed
}

/// Reads a file's numbers, which may have decimal commas.
#[derive(Default)]
pub(super) struct Numbers {
    has_points: bool,
    has_commas: bool,
    /// The first number such as `1,250`, whose comma could also mark thousands, with its line.
    maybe_thousands: Option<(usize, String)>,
}

impl Numbers {
    pub fn any(&mut self, word: &str, line: usize) -> Option<f64> {
        if let Ok(number) = word.parse() {
            self.has_points = self.has_points || word.contains('.');
            return Some(number);
        }
        let word = word.trim_end_matches(',');
        if word.contains('.') || !word.contains(',') {
            self.has_points |= word.contains('.');
            return word.trim_start_matches(',').parse().ok();
        }
        // `,5` could be a half, or a 5 after a separator.
        let comma = word.find(',').filter(|&at| at > 0)?;
        let number = word.replacen(',', ".", 1).parse().ok()?;
        self.has_commas = true;
        let whole = word[..comma].trim_start_matches(['+', '-']);
        let could_be_grouped = (1..=3).contains(&whole.len()) && !whole.starts_with('0');
        if could_be_grouped && word.len() == comma + ",000".len() {
            self.maybe_thousands.get_or_insert_with(|| (line, word.to_owned()));
        }
        Some(number)
    }

    pub fn coordinate(&mut self, word: &str, line: usize) -> Option<f64> {
        self.any(word, line).filter(|number| number.abs() <= MAX_COORDINATE)
    }

    /// What the user should know of the commas. It is an error if they could mean two things.
    pub fn finish(self) -> Result<Option<String>, ImportError> {
        if let Some((line, word)) = self.maybe_thousands.filter(|_| self.has_points) {
            let message = format!(
                "the comma in `{word}` could mark decimals or thousands, since other numbers have decimal \
                 points. Write all numbers with decimal points and no other marks"
            );
            return Err(error(line, message));
        }
        Ok(self.has_commas.then(|| "commas in numbers were read as decimal points".into()))
    }
}

/// Why `words` are not a vertex, if the one at `bad` is no coordinate.
pub(super) fn vertex_problem(words: &[&str], bad: usize) -> String {
    match words.get(bad) {
        Some(word) => {
            format!("the coordinate `{}` is not a number between ±{MAX_COORDINATE:e}", excerpt(word))
        }
        None => format!("a vertex needs three coordinates, and this has {bad}"),
    }
}
