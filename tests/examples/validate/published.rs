//! Other people's measurements, from files that are not shipped.

use crate::Outcome;

/// The experiment's wall takes time to lift, and the simulation's vanishes at once.
pub const TIME_SHIFT: f64 = 0.25;

pub type Points = Vec<(f64, f64)>;

pub struct Published {
    /// Martin and Moyce's `(T, Z)` for T from 1 to 5, in order.
    pub front: Points,
    /// Ten Cate's time and downward speed, in cm/s.
    pub settling: Points,
    /// The rows of Ghia's table.
    pub cavity: Vec<Vec<String>>,
    entry: Vec<Vec<String>>,
}

impl Published {
    pub fn read([front, entry, settling, cavity]: &[String; 4]) -> Outcome<Self> {
        let mut front = points(rows(front, 3)?.iter(), 1)?;
        front.retain(|(time, _)| (1.0..=5.0).contains(time));
        front.sort_by(|a, b| a.0.total_cmp(&b.0));
        let settling =
            points(rows(settling, 2)?.iter(), 0)?.into_iter().map(|(time, up)| (time, -up)).collect();
        Ok(Self { front, settling, cavity: rows(cavity, 4)?, entry: rows(entry, 5)? })
    }

    /// A cylinder's depth in diameters until T = 1.25, by `bem` or by `experiment`.
    pub fn entry(&self, density: f64, kind: &str) -> Outcome<Points> {
        let rows =
            self.entry.iter().filter(|row| row[0] == density.to_string() && row[1] == kind && row[4] == "0");
        Ok(points(rows, 2)?.into_iter().filter(|(time, _)| *time <= 1.25).collect())
    }
}

/// Reads points from the column `first` and the next.
fn points<'a>(rows: impl Iterator<Item = &'a Vec<String>>, first: usize) -> Outcome<Points> {
    rows.map(|row| Ok((row[first].parse()?, row[first + 1].parse()?))).collect()
}

/// A CSV file without its comments and its heading.
fn rows(path: &str, columns: usize) -> Outcome<Vec<Vec<String>>> {
    let text = std::fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))?;
    let row = |line: &str| {
        let row: Vec<String> = line.split(',').map(|field| field.trim().into()).collect();
        if row.len() == columns {
            Ok(row)
        } else {
            Err(format!("{path}: `{line}` has not {columns} columns").into())
        }
    };
    text.lines().filter(|line| !line.starts_with('#') && !line.trim().is_empty()).skip(1).map(row).collect()
}
