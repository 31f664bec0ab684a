//! Tables of results beside their limits.

use std::fmt::Write;

use flotsam_tests::in_repository;

use crate::Outcome;

const HEADING: &str = "\n| Case | Result | Limit |\n|---|---|---|\n";

pub struct Page<'a> {
    pub text: &'a mut String,
    pub is_met: bool,
}

impl Page<'_> {
    pub fn section(&mut self, title: &str, about: &str) -> Outcome {
        Ok(write!(self.text, "\n## {title}\n\n{about}\n{HEADING}")?)
    }

    /// The size of `value` must not exceed `limit`.
    pub fn row(&mut self, case: &str, value: f64, limit: f64, unit: &str) -> Outcome {
        let is_met = value.abs() <= limit;
        let digits = if limit < 1.0 { 3 } else { 1 };
        self.is_met &= is_met;
        let value = if value.abs() < 0.5 / 10f64.powi(digits as i32) { 0.0 } else { value };
        let line = format!(
            "| {case} | {value:.digits$}{unit}{} | {limit}{unit} |\n",
            if is_met { "" } else { ", missed" }
        );
        eprint!("{line}");
        Ok(self.text.write_str(&line)?)
    }

    pub fn share(&mut self, case: &str, error: f64, percent: f64) -> Outcome {
        self.row(case, 100.0 * error, percent, "%")
    }

    pub fn picture(&mut self, name: &str, caption: &str, svg: String) -> Outcome {
        std::fs::write(in_repository(&format!("docs/images/sweeps/{name}.svg")), svg)?;
        Ok(writeln!(self.text, "\n![{caption}](../images/sweeps/{name}.svg)")?)
    }
}
