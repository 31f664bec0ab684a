//! The values that a study runs a project under.

use flotsam_graph::{Diagnostic, apply_override};
use serde::{Deserialize, Serialize};

use crate::Project;

const MOST_VARIANTS: usize = 1000;

/// A control or a parameter, and the values that it is to take.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Axis {
    pub target: String,
    pub values: Vec<String>,
}

impl Axis {
    /// Reads `NAME=A,B,C`, or `NAME=FROM..TO:COUNT` for even steps.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (target, list) = text.split_once('=').ok_or("expected NAME=A,B,C or NAME=FROM..TO:COUNT")?;
        Self::of(target, list)
    }

    pub fn of(target: &str, list: &str) -> Result<Self, String> {
        let values = split_list(list).into_iter().map(expand_range).collect::<Result<Vec<_>, _>>()?.concat();
        if values.iter().any(String::is_empty) {
            return Err("one of the values is empty".into());
        }
        Ok(Self { target: target.trim().to_owned(), values })
    }
}

/// Commas in brackets or quotes belong to a value.
fn split_list(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let mut is_quoted = false;
    let ends_item = |letter: char| {
        match letter {
            '"' => is_quoted = !is_quoted,
            '(' | '[' if !is_quoted => depth += 1,
            ')' | ']' if !is_quoted => depth -= 1,
            _ => {}
        }
        letter == ',' && depth <= 0 && !is_quoted
    };
    list.split(ends_item).map(str::trim).collect()
}

/// The values of `FROM..TO:COUNT`. Any other item is one value.
fn expand_range(item: &str) -> Result<Vec<String>, String> {
    let number = |text: &str| text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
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
    let rounded = |value: f64| format!("{value:.11e}").parse().unwrap_or(value).to_string();
    let last = (count - 1) as f64;
    Ok((0..count).map(|step| rounded((from * (last - step as f64) + to * step as f64) / last)).collect())
}

/// Every combination of some axes' values. The last axis changes fastest.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sweep {
    pub axes: Vec<Axis>,
}

impl Sweep {
    pub(super) fn check(&self) -> Result<(), Diagnostic> {
        if self.axes.iter().any(|axis| axis.values.is_empty()) {
            return Err(Diagnostic::error("something is varied over no values"));
        }
        let count: f64 = self.axes.iter().map(|axis| axis.values.len() as f64).product();
        if count > MOST_VARIANTS as f64 {
            return Err(Diagnostic::error(format!(
                "--vary: that makes {count} variants, and the limit is {MOST_VARIANTS}"
            )));
        }
        for (index, axis) in self.axes.iter().enumerate() {
            if self.axes[..index].iter().any(|earlier| earlier.target == axis.target) {
                return Err(Diagnostic::error(format!("--vary: `{}` is varied twice", axis.target)));
            }
        }
        Ok(())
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

    /// The name of a variant's folder. With nothing to vary there is one variant, and it has no folder.
    pub fn folder(&self, variant: usize) -> String {
        if self.axes.is_empty() { String::new() } else { format!("{:03}", variant + 1) }
    }

    /// `base` under each variant's values.
    pub(super) fn projects(&self, base: &Project) -> Result<Vec<Project>, Diagnostic> {
        let project = |variant: usize| {
            let mut project = base.clone();
            for (target, value) in self.values(variant) {
                apply_override(&mut project.document, &base.registry, target, value)
                    .map_err(|error| Diagnostic::error(error.message().replacen("--set", "--vary", 1)))?;
            }
            Ok(project)
        };
        (0..self.count()).map(project).collect()
    }
}
