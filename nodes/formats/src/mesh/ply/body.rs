//! The numbers that follow a PLY file's header.

use super::header::Scalar;
use crate::mesh::text::{Numbers, excerpt, is_blank};
use crate::mesh::{ImportError, error};

pub(super) enum Body<'a> {
    Text { rest: &'a str, line: usize, numbers: Numbers },
    Binary { rest: &'a [u8], is_big_endian: bool },
}

impl Body<'_> {
    /// The line of the last number, in a text file.
    pub fn line(&self) -> Option<usize> {
        if let Self::Text { line, .. } = self { Some(*line) } else { None }
    }

    /// Whether a text file has numbers left.
    pub fn has_more(&self) -> bool {
        let Self::Text { rest, .. } = self else { return false };
        take_word(&mut { *rest }, &mut 0).is_some_and(|word| word.parse::<f64>().is_ok())
    }

    /// `None` at the end of the file.
    pub fn next(&mut self, scalar: Scalar) -> Result<Option<f64>, ImportError> {
        match self {
            Self::Text { rest, line, numbers } => {
                let Some(word) = take_word(rest, line) else { return Ok(None) };
                // Exporters spell NaN in many ways, mostly in normals, which nothing needs.
                let is_nan = || word.contains('#') || word.to_ascii_lowercase().contains("nan");
                let number = numbers.any(word, *line).or_else(|| is_nan().then_some(f64::NAN));
                number.map(Some).ok_or_else(|| error(*line, format!("`{}` is not a number", excerpt(word))))
            }
            Self::Binary { rest, is_big_endian } => {
                Ok(rest.split_off(..scalar.size()).map(|bytes| binary_number(bytes, scalar, *is_big_endian)))
            }
        }
    }

    /// The present line of a text file, if another number follows on it.
    pub fn unfinished_line(&self) -> Option<usize> {
        let Self::Text { rest, line, .. } = self else { return None };
        let mut next_line = *line;
        let word = take_word(&mut { *rest }, &mut next_line)?;
        (next_line == *line && word.parse::<f64>().is_ok()).then_some(*line)
    }

    /// What the user should know, once all that the header counts has been read.
    pub fn finish(self) -> Result<Vec<String>, ImportError> {
        let Self::Text { mut rest, mut line, numbers } = self else { return Ok(Vec::new()) };
        let surplus = take_word(&mut rest, &mut line).filter(|word| word.parse::<f64>().is_ok());
        let surplus = surplus.map(|_| {
            format!("the header does not count the numbers from line {line} on, so they were left out")
        });
        Ok(numbers.finish()?.into_iter().chain(surplus).collect())
    }
}

/// Takes a word off the front of `rest`, and counts the lines that it passes.
fn take_word<'a>(rest: &mut &'a str, line: &mut usize) -> Option<&'a str> {
    let start = rest.find(|letter| !is_blank(letter))?;
    let blank = &rest.as_bytes()[..start];
    let ends_line =
        |&at: &usize| blank[at] == b'\n' || blank[at] == b'\r' && blank.get(at + 1) != Some(&b'\n');
    *line += (0..start).filter(ends_line).count();
    let after = &rest[start..];
    let word = &after[..after.find(is_blank).unwrap_or(after.len())];
    *rest = &after[word.len()..];
    Some(word)
}

fn binary_number(bytes: &[u8], scalar: Scalar, is_big_endian: bool) -> f64 {
    let append = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
    let bits = if is_big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) };
    match scalar {
        Scalar::Signed(size) => ((bits << (64 - 8 * size)) as i64 >> (64 - 8 * size)) as f64,
        Scalar::Unsigned(_) => bits as f64,
        Scalar::Float(4) => f32::from_bits(bits as u32).into(),
        Scalar::Float(_) => f64::from_bits(bits),
    }
}
