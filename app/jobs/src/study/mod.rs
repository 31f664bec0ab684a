//! One project under several values: which variants there are, and what is made of their results.

pub mod page;
mod plot;
pub mod sheet;
pub mod tables;

use flotsam_graph::{Diagnostic, Document, Registry, apply_override};
use serde::{Deserialize, Serialize};

use crate::probes::Readings;

const MOST_VARIANTS: usize = 1000;

/// A control or a parameter, and the values that it is to take.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Axis {
    pub target: String,
    pub values: Vec<String>,
}

impl Axis {
    /// `NAME=A,B,C`, or `NAME=FROM..TO:COUNT` for even steps.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (target, list) = text.split_once('=').ok_or("expected NAME=A,B,C or NAME=FROM..TO:COUNT")?;
        Self::of(target, list)
    }

    pub fn of(target: &str, list: &str) -> Result<Self, String> {
        let values = items(list).into_iter().map(steps).collect::<Result<Vec<_>, _>>()?.concat();
        match values.iter().any(String::is_empty) {
            true => Err("one of the values is empty".into()),
            false => Ok(Self { target: target.trim().to_owned(), values }),
        }
    }
}

/// Commas in brackets or quotes belong to a value.
fn items(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let mut is_quoted = false;
    let ends = |letter: char| {
        is_quoted ^= letter == '"';
        depth +=
            i32::from(!is_quoted && "([".contains(letter)) - i32::from(!is_quoted && ")]".contains(letter));
        letter == ',' && depth <= 0 && !is_quoted
    };
    list.split(ends).map(str::trim).collect()
}

fn steps(item: &str) -> Result<Vec<String>, String> {
    let number = |text: &str| text.trim().parse::<f64>().ok().filter(|own| own.is_finite());
    let Some((from, rest)) = item.split_once("..").and_then(|(from, rest)| Some((number(from)?, rest)))
    else {
        return Ok(vec![item.to_owned()]);
    };
    let range =
        rest.split_once(':').and_then(|(to, count)| Some((number(to)?, count.trim().parse::<usize>().ok()?)));
    let (to, count) = range
        .filter(|(_, count)| (2..=MOST_VARIANTS).contains(count))
        .ok_or_else(|| format!("expected FROM..TO:COUNT, with a count from 2 to {MOST_VARIANTS}"))?;
    // Twelve digits hide what rounding leaves of a tenth.
    let tidy = |own: f64| format!("{own:.11e}").parse().unwrap_or(own).to_string();
    let last = (count - 1) as f64;
    Ok((0..count).map(|at| tidy((from * (last - at as f64) + to * at as f64) / last)).collect())
}

/// Every combination of some axes' values. The last axis changes fastest.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sweep {
    pub axes: Vec<Axis>,
}

impl Sweep {
    pub fn new(axes: Vec<Axis>) -> Result<Self, Diagnostic> {
        let count: f64 = axes.iter().map(|axis| axis.values.len() as f64).product();
        if count > MOST_VARIANTS as f64 {
            return Err(Diagnostic::error(format!(
                "--vary: that makes {count} variants, and the limit is {MOST_VARIANTS}"
            )));
        }
        let is_repeat = |at: &usize| axes[..*at].iter().any(|other| other.target == axes[*at].target);
        match (0..axes.len()).find(is_repeat) {
            Some(at) => Err(Diagnostic::error(format!("--vary: `{}` is varied twice", axes[at].target))),
            None => Ok(Self { axes }),
        }
    }

    pub fn count(&self) -> usize {
        self.axes.iter().map(|axis| axis.values.len()).product()
    }

    /// Each target with its value.
    pub fn values(&self, variant: usize) -> Vec<(&str, &str)> {
        let mut stride = self.count();
        let mut values = Vec::new();
        for axis in &self.axes {
            stride /= axis.values.len();
            values.push((&*axis.target, &*axis.values[variant / stride % axis.values.len()]));
        }
        values
    }

    pub fn captions(&self, variant: usize) -> Vec<String> {
        self.values(variant).into_iter().map(|(target, value)| format!("{target} = {value}")).collect()
    }

    /// The name of its folder. With nothing to vary there is one variant, and it has none.
    pub fn folder(&self, variant: usize) -> String {
        if self.axes.is_empty() { String::new() } else { format!("{:03}", variant + 1) }
    }

    pub fn documents(&self, base: &Document, registry: &Registry) -> Result<Vec<Document>, Diagnostic> {
        let document = |variant: usize| {
            let mut document = base.clone();
            for (target, value) in self.values(variant) {
                apply_override(&mut document, registry, target, value)
                    .map_err(|error| Diagnostic::error(error.message().replacen("--set", "--vary", 1)))?;
            }
            Ok(document)
        };
        (0..self.count()).map(document).collect()
    }
}

/// What came of baking one variant.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Finding {
    pub error: Option<String>,
    pub state_hash: String,
    pub particles: u64,
    /// In the solvers, if one run made all its frames.
    pub seconds: Option<f64>,
    pub readings: Readings,
}
