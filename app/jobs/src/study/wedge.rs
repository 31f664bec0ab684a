//! A wedge: a project baked under every combination of some values. A farm's tasks run it in pieces.

use std::ops::RangeInclusive;
use std::path::{Component, Path, PathBuf};

use flotsam_formats::encode_png;
use flotsam_graph::{Diagnostic, Label, Plan, Purpose};
use image::RgbaImage;
use serde::{Deserialize, Serialize};

use super::sheet::{self, Cell};
use super::{RunResult, Sweep, tables};
use crate::gate::{self, Gate, Kind, cannot_write};
use crate::names::Pattern;
use crate::product::Product;
use crate::{Failure, Job, Listener, Progress, Project, Scope, export, render};

const RESULT: &str = "result.json";
const PICTURE: &str = "picture.png";
const PROBES: &str = "probes.csv";
const SHEET: &str = "sheet.png";
const SUMMARY: &str = "table.csv";

/// The variants, and what is made of each in its folder.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Wedge {
    pub sweep: Sweep,
    /// The heading of the contact sheet.
    pub title: String,
    /// The only simulate, render or export node to run.
    pub node: Option<String>,
    /// The names to render each variant to, such as `shot.####.png`.
    pub renders: Vec<String>,
    /// The names to export each variant to, such as `shot.usd`.
    pub exports: Vec<String>,
    /// The frame of the contact sheet, if not the last.
    pub picture: Option<i32>,
}

/// The project under one combination of values.
pub struct Variant {
    /// Its place in the sweep, from 0.
    pub index: usize,
    pub project: Project,
    pub frames: RangeInclusive<i32>,
}

/// Which of a variant's files to make.
#[derive(Clone, Copy)]
pub struct Outputs {
    /// The take, the probes and the result.
    pub bake: bool,
    /// The renders and exports that have a file for each frame.
    pub numbered: bool,
    /// The renders and exports that are one file, and the picture for the contact sheet.
    pub whole: bool,
}

impl Outputs {
    pub const ALL: Self = Self { bake: true, numbered: true, whole: true };

    fn include(self, name: &str) -> bool {
        if Pattern::new(name).is_numbered() { self.numbered } else { self.whole }
    }
}

/// The result of a wedge. `folders` and `results` have an entry for each variant, also for one that failed.
pub struct WedgeReport {
    pub folders: Vec<PathBuf>,
    pub results: Vec<RunResult>,
    /// The contact sheet.
    pub sheet: PathBuf,
    /// The table with a row for each variant.
    pub summary: PathBuf,
    /// The table with a row for each frame of each variant.
    pub probes: PathBuf,
}

fn save_png(path: &Path, picture: &RgbaImage, gate: &Gate) -> Result<(), Diagnostic> {
    let bytes =
        encode_png(picture.width(), picture.height(), picture).map_err(|error| cannot_write(path, &error))?;
    gate.write(path, Kind::Picture, &bytes)
}

impl Wedge {
    /// Makes each variant in its folder in `out`, and then the contact sheet and the tables. A variant that
    /// fails does not stop the others: its errors go to the listener, and the first is in its result.
    pub fn run(
        &self,
        project: &Project,
        frames: Option<RangeInclusive<i32>>,
        out: &Path,
        listener: &mut dyn Listener,
    ) -> Result<WedgeReport, Failure> {
        let (variants, gate) = self.prepare(project, frames, out, listener)?;
        for Variant { index, project: variant, frames } in variants {
            let captions = self.sweep.captions(index).join(", ");
            let title = format!("{} of {}: {captions}", index + 1, self.sweep.count());
            listener.progress(Progress::Variant { title: &title });
            let variant = variant.sparing(gate.spared());
            match self.make(index, &variant, Some(frames), out, Outputs::ALL, listener) {
                Ok(()) => {}
                Err(failure) if project.cancel.is_set() => return Err(failure),
                Err(Failure(errors)) => {
                    for error in errors {
                        listener.diagnostic(error);
                    }
                }
            }
        }
        Ok(self.gather(out, &gate)?)
    }

    /// Finds what is wrong with it whatever the project.
    pub fn check(&self) -> Result<(), Diagnostic> {
        self.sweep.check()?;
        let is_inside =
            |name: &str| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        match self.names().find(|name| !is_inside(name)) {
            Some(name) => Err(Diagnostic::error(format!(
                "{name}: give a name within each variant's folder, such as shot.####.png"
            ))),
            None => Ok(()),
        }
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        self.renders.iter().chain(&self.exports)
    }

    fn has_sheet(&self) -> bool {
        !self.sweep.axes.is_empty()
    }

    pub fn has_numbered_files(&self) -> bool {
        self.names().any(|name| Pattern::new(name).is_numbered())
    }

    pub fn has_whole_files(&self) -> bool {
        self.has_sheet() || self.names().any(|name| !Pattern::new(name).is_numbered())
    }

    /// Whether making `outputs` needs a graphics driver.
    pub fn draws(&self, outputs: Outputs) -> bool {
        (outputs.whole && self.has_sheet()) || self.renders.iter().any(|name| outputs.include(name))
    }

    /// Finds what is wrong with any variant before the first is baked, and clears the results of an earlier
    /// wedge. The gate that it returns spares the files of all the variants.
    pub fn prepare(
        &self,
        base: &Project,
        frames: Option<RangeInclusive<i32>>,
        out: &Path,
        listener: &mut dyn Listener,
    ) -> Result<(Vec<Variant>, Gate), Failure> {
        self.check()?;
        let scope = Scope { frames, node: self.node.clone() };
        let mut variants = Vec::new();
        let mut gate = base.gate.clone();
        for (index, project) in self.sweep.projects(base)?.into_iter().enumerate() {
            let (plan, inputs) = project.compile(listener).map_err(|failure| self.blame(index, failure))?;
            let frames = scope.frames_in(&plan)?;
            scope.task_in(&plan)?;
            self.check_against_frames(&plan, &frames)?;
            gate = gate.sparing(inputs);
            variants.push(Variant { index, project, frames });
        }
        for (name, kind) in [(SHEET, Kind::Picture), (SUMMARY, Kind::Table), (PROBES, Kind::Table)] {
            gate.check(&out.join(name), kind)?;
        }
        let folders = self.folders(out);
        for (folder, variant) in folders.iter().zip(&variants) {
            self.check_files(folder, &variant.frames, &gate)?;
        }
        for folder in folders {
            gate.prepare(&folder.join(RESULT), Kind::Json)?;
            gate::withdraw(&folder.join(RESULT));
            gate::withdraw(&folder.join(PICTURE));
        }
        Ok((variants, gate))
    }

    fn folders(&self, out: &Path) -> Vec<PathBuf> {
        (0..self.sweep.count()).map(|index| out.join(self.sweep.folder(index))).collect()
    }

    /// Refuses a name that cannot hold `frames`, and a picture that is not one of them.
    fn check_against_frames(&self, plan: &Plan, frames: &RangeInclusive<i32>) -> Result<(), Diagnostic> {
        let refuse = |name: &str, why: &str| Diagnostic::error(format!("{name}: {why}"));
        for name in &self.renders {
            render::RenderRequest::new(plan, &[], name, frames.clone()).map_err(|why| refuse(name, why))?;
        }
        for name in &self.exports {
            export::Format::of(&Pattern::new(name), frames).map_err(|why| refuse(name, why))?;
        }
        match self.picture {
            Some(frame) if !frames.contains(&frame) => Err(Diagnostic::error(format!(
                "--picture {frame}: the frames are {} to {}",
                frames.start(),
                frames.end()
            ))),
            _ => Ok(()),
        }
    }

    /// Refuses any file of one variant that the gate would not let through.
    fn check_files(
        &self,
        folder: &Path,
        frames: &RangeInclusive<i32>,
        gate: &Gate,
    ) -> Result<(), Diagnostic> {
        let fixed = [(RESULT, Kind::Json), (PICTURE, Kind::Picture), (PROBES, Kind::Table)];
        let renders = self.renders.iter().map(|name| (name.as_str(), Kind::Picture));
        let exports = self.exports.iter().map(|name| (name.as_str(), Kind::Export));
        for (name, kind) in fixed.into_iter().chain(renders).chain(exports) {
            for path in Pattern::new(&folder.join(name).to_string_lossy()).paths(frames.clone()) {
                gate.check(&path, kind)?;
            }
        }
        Ok(())
    }

    /// Adds an error that says which variant failed.
    fn blame(&self, index: usize, mut failure: Failure) -> Failure {
        let captions = self.sweep.captions(index).join(", ");
        if !captions.is_empty() {
            failure.0.push(Diagnostic::error(format!("that is in variant {}: {captions}", index + 1)));
        }
        failure
    }

    /// Makes some files of the variant `index`, whose values `project` has already. A bake leaves its result
    /// in the variant's folder, even if it fails.
    pub fn make(
        &self,
        index: usize,
        project: &Project,
        frames: Option<RangeInclusive<i32>>,
        out: &Path,
        outputs: Outputs,
        listener: &mut dyn Listener,
    ) -> Result<(), Failure> {
        let folder = out.join(self.sweep.folder(index));
        let made = Job::new(project, &Scope { frames, node: self.node.clone() }, listener)
            .and_then(|job| Ok(self.make_files(job, &folder, outputs, listener)?));
        if outputs.bake && !project.cancel.is_set() {
            let result = match &made {
                Ok(result) => result,
                Err(failure) => &RunResult { error: failure.brief(), ..RunResult::default() },
            };
            let path = folder.join(RESULT);
            project.gate.draft(&path, Kind::Json, |out| Ok(serde_json::to_writer(out, result)?))?.finish()?;
        }
        made.map(drop).map_err(|failure| self.blame(index, failure))
    }

    fn make_files(
        &self,
        mut job: Job,
        folder: &Path,
        outputs: Outputs,
        listener: &mut dyn Listener,
    ) -> Result<RunResult, Diagnostic> {
        let table = job.probes_product()?;
        let mut files = Vec::<Box<dyn Product>>::new();
        for name in self.renders.iter().filter(|name| outputs.include(name)) {
            files.push(Box::new(job.render_product(&folder.join(name).to_string_lossy())?));
        }
        for name in self.exports.iter().filter(|name| outputs.include(name)) {
            files.push(Box::new(job.export_product(Some(&folder.join(name).to_string_lossy()))?));
        }
        let mut stills = None;
        if outputs.whole && self.has_sheet() {
            stills = job.stills_product(vec![self.picture.unwrap_or(*job.frames.end())], listener);
        }
        let mut table = table.writing_to(&folder.join(PROBES), &job.project.gate)?;

        let mut products: Vec<&mut dyn Product> = files.iter_mut().map(|file| &mut **file as _).collect();
        if let Some(stills) = &mut stills {
            products.push(stills);
        }
        let mut result = RunResult::default();
        if outputs.bake {
            products.push(&mut table);
            (result, _) = job.bake_take(Label::default(), products, listener)?;
        } else {
            job.produce(Purpose::Play, "writing", products, listener)?;
        }
        if let Some((_, picture)) = stills.and_then(|mut stills| stills.pictures.pop()) {
            save_png(&folder.join(PICTURE), &picture, &job.project.gate)?;
        }
        Ok(RunResult { readings: table.readings(), ..result })
    }

    /// Writes the contact sheet and the tables from what the variants have left in their folders.
    pub fn gather(&self, out: &Path, gate: &Gate) -> Result<WedgeReport, Diagnostic> {
        let folders = self.folders(out);
        let results: Vec<RunResult> = folders.iter().map(|folder| read_result(folder)).collect();
        let mut cells = Vec::new();
        for (folder, result) in folders.iter().zip(&results) {
            let picture = image::open(folder.join(PICTURE)).ok().filter(|_| result.error.is_none());
            cells
                .push(Cell { picture: picture.map(|image| image.into_rgba8()), error: result.error.clone() });
        }
        let title = match self.picture {
            Some(frame) => format!("{}, frame {frame}", self.title),
            None => format!("{}, last frame", self.title),
        };
        let sheet = out.join(SHEET);
        save_png(&sheet, &sheet::draw(&title, &self.sweep, &cells), gate)?;
        let summary = out.join(SUMMARY);
        gate.write(&summary, Kind::Table, tables::summary(&self.sweep, &results).as_bytes())?;
        let probes = out.join(PROBES);
        gate.write(&probes, Kind::Table, tables::every_frame(&self.sweep, &results).as_bytes())?;
        Ok(WedgeReport { folders, results, sheet, summary, probes })
    }
}

fn read_result(folder: &Path) -> RunResult {
    let stored =
        std::fs::read(folder.join(RESULT)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    stored.unwrap_or_else(|| RunResult { error: Some("it was not baked".into()), ..RunResult::default() })
}
