//! Runs scenes side by side, and remembers their probes.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use flotsam_tests::{Run, Table};

/// A scene and its method, which is empty if it has no choice of them.
pub type Case = (&'static str, &'static str);

/// The probes of every frame, or why the run did not end. JSON has no NaN.
type Stored = Result<Vec<BTreeMap<String, Option<f64>>>, String>;

/// Starts the reason of a run that was given up. It has neither met nor missed anything.
pub const TOO_SLOW: &str = "was given up: it needs over";

pub struct Runs {
    pub keep: Option<PathBuf>,
    pub minutes: Option<f64>,
}

impl Runs {
    /// A case may have a `cell` of its own.
    pub fn all(&self, cases: Vec<(Case, Option<f64>)>) -> BTreeMap<Case, Result<Table, String>> {
        let waiting = Mutex::new(cases.into_iter());
        let done = Mutex::new(BTreeMap::new());
        let next = || waiting.lock().unwrap().next();
        std::thread::scope(|scope| {
            for _ in 0..rayon::current_num_threads() {
                scope.spawn(|| {
                    while let Some((case, cell)) = next() {
                        let table = self.load_or_run(case, cell).map(table);
                        done.lock().unwrap().insert(case, table);
                    }
                });
            }
        });
        done.into_inner().unwrap()
    }

    fn load_or_run(&self, case: Case, cell: Option<f64>) -> Stored {
        let (scene, method) = case;
        let path = self.keep.as_ref().map(|folder| folder.join(format!("{scene}-{method}.json")));
        if let Some(stored) =
            path.as_ref().and_then(|path| serde_json::from_slice(&std::fs::read(path).ok()?).ok())
        {
            return stored;
        }
        let start = Instant::now();
        let stored = self.run(scene, method, cell, start);
        eprintln!(
            "{scene} {method}: {:.0} s {}",
            start.elapsed().as_secs_f64(),
            stored.as_ref().err().map_or("", |why| why)
        );
        if let Some(path) = path
            && let Err(error) = std::fs::write(&path, serde_json::json!(stored).to_string())
        {
            eprintln!("{}: {error}", path.display());
        }
        stored
    }

    fn run(&self, scene: &str, method: &str, cell: Option<f64>, start: Instant) -> Stored {
        let mut overrides = Vec::from_iter((!method.is_empty()).then(|| ("method", method.to_owned())));
        overrides.extend(cell.map(|cell| ("cell", cell.to_string())));
        let mut run = Run::new(&format!("projects/validation/{scene}.ron"), &overrides)
            .map_err(|error| format!("is refused: {}", error.message()))?;
        let timeline = run.program.plan().timeline;
        let probes = |frame: i32| {
            // A quarter of the time is enough to tell that a run is far too slow.
            let share = f64::from(frame - timeline.start) / f64::from(timeline.end - timeline.start);
            let is_late = |minutes: &f64| {
                start.elapsed().as_secs_f64() > 60.0 * minutes * (1.5 * share).clamp(0.25, 1.0)
            };
            if let Some(minutes) = self.minutes.filter(is_late) {
                return Err(format!("{TOO_SLOW} {minutes} minutes"));
            }
            let probes = run.go_to(frame).and_then(|()| run.probes());
            let probes = probes.map_err(|error| format!("stops at frame {frame}: {}", error.message()))?;
            Ok(probes.into_iter().map(|(name, value)| (name, Some(value))).collect())
        };
        (timeline.start..=timeline.end).map(probes).collect()
    }
}

fn table(rows: Vec<BTreeMap<String, Option<f64>>>) -> Table {
    let numbers = |row: BTreeMap<_, Option<f64>>| {
        row.into_iter().map(|(name, value)| (name, value.unwrap_or(f64::NAN))).collect()
    };
    Table(rows.into_iter().map(numbers).collect())
}
