//! The probes' values in each frame, and CSV.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use flotsam_graph::{Diagnostic, Plan};
use serde::{Deserialize, Serialize};

use crate::FrameContext;
use crate::gate::{Draft, Gate, Kind};
use crate::product::{Product, Salvage};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Readings {
    pub names: Vec<String>,
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    pub frame: i32,
    pub time: f64,
    /// The solvers work in 32 bits, so more digits would be noise. `None` where there is nothing to measure.
    pub values: Vec<Option<f32>>,
}

impl Readings {
    /// The place of a probe's value in each row.
    pub fn column(&self, probe: &str) -> Option<usize> {
        self.names.iter().position(|name| name == probe)
    }

    /// The time and the probe's value, in each frame that has one.
    pub fn series(&self, name: &str) -> Vec<(f64, f32)> {
        let Some(column) = self.column(name) else { return Vec::new() };
        self.rows.iter().filter_map(|row| Some((row.time, (*row.values.get(column)?)?))).collect()
    }

    pub fn csv(&self) -> String {
        let names = ["frame", "time"].into_iter().chain(self.names.iter().map(String::as_str));
        let mut text = csv_line(names.map(csv_text));
        for Row { frame, time, values } in &self.rows {
            let values = values.iter().map(|&value| csv_number(value));
            text += &csv_line([frame.to_string(), time.to_string()].into_iter().chain(values));
        }
        text
    }
}

pub fn csv_line(fields: impl IntoIterator<Item = String>) -> String {
    fields.into_iter().collect::<Vec<_>>().join(",") + "\n"
}

pub fn csv_number(value: Option<f32>) -> String {
    // Adding zero turns -0 into 0.
    value.map_or_else(String::new, |value| (value + 0.0).to_string())
}

/// One field that a spreadsheet reads as text, and never as a formula.
pub fn csv_text(name: &str) -> String {
    let is_formula = name.trim_start().starts_with(['=', '+', '-', '@']);
    let text = if is_formula { format!("'{name}") } else { name.to_owned() };
    if text.contains([',', '"', ';', '\n', '\r', '\t']) {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text
    }
}

/// The product that reads probes.
pub struct Table {
    probes: Vec<usize>,
    frames: RangeInclusive<i32>,
    file: Option<(PathBuf, Gate)>,
    /// Shared with whoever writes them if the run is cut off.
    readings: Arc<Mutex<Readings>>,
}

fn locked(readings: &Mutex<Readings>) -> MutexGuard<'_, Readings> {
    readings.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Table {
    pub fn new(plan: &Plan, probes: Vec<usize>, frames: RangeInclusive<i32>) -> Self {
        let names = probes.iter().map(|&probe| plan.tasks[probe].name.clone()).collect();
        Self {
            probes,
            frames,
            file: None,
            readings: Arc::new(Mutex::new(Readings { names, rows: Vec::new() })),
        }
    }

    /// Makes it write a file when it is finished. One that cannot be written is refused now.
    pub fn writing_to(self, path: &Path, gate: &Gate) -> Result<Self, Diagnostic> {
        gate.prepare(path, Kind::Table)?;
        Ok(Self { file: Some((path.to_owned(), gate.clone())), ..self })
    }

    pub fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(|(path, _)| path.as_path())
    }

    pub fn readings(&self) -> Readings {
        locked(&self.readings).clone()
    }

    /// The draft of its file, if it has one.
    pub fn draft(&self) -> Result<Option<Draft>, Diagnostic> {
        let Some((path, gate)) = &self.file else { return Ok(None) };
        gate.draft(path, Kind::Table, |out| out.write_all(locked(&self.readings).csv().as_bytes())).map(Some)
    }
}

impl Product for Table {
    fn needed(&self) -> RangeInclusive<i32> {
        self.frames.clone()
    }

    fn add(&mut self, context: &mut FrameContext) -> Result<(), Diagnostic> {
        let read = |&probe: &usize| Ok(Some(context.probe(probe)? as f32).filter(|value| value.is_finite()));
        let values = self.probes.iter().map(read).collect::<Result<_, Diagnostic>>()?;
        let frame = context.frame;
        let time = context.program.plan().timeline.time(context.frame);
        locked(&self.readings).rows.push(Row { frame, time, values });
        Ok(())
    }

    fn restart(&mut self) {
        locked(&self.readings).rows.clear();
    }

    /// A run that failed by itself replaces no earlier table.
    fn salvage(&self) -> Option<Salvage> {
        let (path, gate) = self.file.clone()?;
        let readings = self.readings.clone();
        Some(Box::new(move |is_interrupted| {
            let readings = locked(&readings).clone();
            let last = readings.rows.last().filter(|_| is_interrupted || !path.exists())?.frame;
            let message = match gate.write(&path, Kind::Table, readings.csv().as_bytes()) {
                Ok(()) => format!("this has the probes only up to frame {last}"),
                Err(error) => error.message().to_owned(),
            };
            Some(Diagnostic::warning(message).in_file(Some(&path), None))
        }))
    }

    fn finish(&mut self) -> Result<Vec<PathBuf>, Diagnostic> {
        self.draft()?.map_or(Ok(()), Draft::finish)?;
        Ok(self.path().map(Path::to_owned).into_iter().collect())
    }
}
