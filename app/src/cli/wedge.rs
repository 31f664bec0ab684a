//! `flotsam wedge`, in the pieces that a farm's tasks also run.

use std::ops::RangeInclusive;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use flotsam_formats::encode_png;
use flotsam_graph::{Diagnostic, Document, Label, Purpose, Role};
use image::RgbaImage;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::arguments::{Project, Yield};
use super::job::Job;
use super::site::{INTERRUPTED, Site};
use super::terminal::Terminal;
use super::{Failure, Outcome, bake};
use crate::farm::Step;
use crate::film::Stills;
use crate::gate::{self, Gate, Kind, cannot_write};
use crate::names::Pattern;
use crate::probes::Table;
use crate::product::Product;
use crate::study::sheet::{self, Cell};
use crate::study::{Finding, Sweep, tables};

const RESULT: &str = "result.json";
const PICTURE: &str = "picture.png";
const PROBES: &str = "probes.csv";
const SHEET: &str = "sheet.png";
const SUMMARY: &str = "table.csv";

/// The variants, and what is made of each in its folder.
#[derive(Clone, Serialize, Deserialize)]
pub struct Wedge {
    pub sweep: Sweep,
    title: String,
    node: Option<String>,
    renders: Vec<String>,
    exports: Vec<String>,
    /// The frame of the contact sheet, if not the last.
    picture: Option<i32>,
}

/// Its project, and its first and last frame.
type Variant = (Document, (i32, i32));

/// Which of a variant's files to make.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub bake: bool,
    pub numbered: bool,
    pub whole: bool,
}

fn save(path: &Path, picture: &RgbaImage, gate: &Gate) -> Result<(), Diagnostic> {
    let bytes =
        encode_png(picture.width(), picture.height(), picture).map_err(|error| cannot_write(path, &error))?;
    gate.write(path, Kind::Film, &bytes)
}

impl Wedge {
    pub(super) fn new(project: &Project, wish: &Yield, title: String) -> Result<Self, Diagnostic> {
        let renders = wish.render.clone();
        let exports = wish.export.clone();
        let node = project.node.clone();
        let wedge = Self {
            sweep: Sweep::new(wish.vary.clone())?,
            title,
            node,
            renders,
            exports,
            picture: wish.picture,
        };
        wedge.check().map(|()| wedge)
    }

    pub fn check(&self) -> Result<(), Diagnostic> {
        let is_inside =
            |name: &&String| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        if let Some(name) = self.names().find(|name| !is_inside(name)) {
            return Err(Diagnostic::error(format!(
                "{name}: give a name within each variant's folder, such as shot.####.png"
            )));
        }
        match self.sweep.axes.iter().all(|axis| !axis.values.is_empty()) {
            true => Sweep::new(self.sweep.axes.clone()).map(drop),
            false => Err(Diagnostic::error("something is varied over no values")),
        }
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        self.renders.iter().chain(&self.exports)
    }

    pub fn has_numbered_files(&self) -> bool {
        self.names().any(|name| Pattern::new(name).is_numbered())
    }

    pub fn has_whole_files(&self) -> bool {
        !self.sweep.axes.is_empty() || self.names().any(|name| !Pattern::new(name).is_numbered())
    }

    pub fn draws_in(&self, step: Step) -> bool {
        let has_renders =
            |is_numbered| self.renders.iter().any(|name| Pattern::new(name).is_numbered() == is_numbered);
        match step {
            Step::Frames => has_renders(true),
            Step::Whole => has_renders(false) || !self.sweep.axes.is_empty(),
            Step::Bake | Step::Gather => false,
        }
    }

    /// Finds what is wrong with any variant before the first is baked, and clears the results of an earlier wedge.
    /// The gate that it returns spares the files of all the variants.
    pub(super) fn prepare(
        &self,
        (site, base, out): (&Site, &Document, &Path),
        asked: Option<(i32, i32)>,
        terminal: &mut Terminal,
    ) -> Result<(Vec<Variant>, Gate), Failure> {
        let mut variants = Vec::new();
        let mut gate = site.gate.clone();
        for (variant, document) in self.sweep.documents(base, &site.registry)?.into_iter().enumerate() {
            let (plan, inputs) =
                Job::plan(&document, site, terminal).map_err(|failure| self.blame(variant, failure))?;
            let frames = Job::frames_of(&plan, asked)?;
            Job::pick(&plan, self.node.as_deref())?;
            let refuse = |name: &str, why: &str| Diagnostic::error(format!("{name}: {why}"));
            for name in &self.renders {
                crate::film::Order::new(&plan, &[], name, frames.clone()).map_err(|why| refuse(name, why))?;
            }
            for name in &self.exports {
                crate::export::Format::of(&Pattern::new(name), &frames).map_err(|why| refuse(name, why))?;
            }
            if let Some(frame) = self.picture.filter(|own| !frames.contains(own)) {
                return Err(Diagnostic::error(format!(
                    "--picture {frame}: the frames are {} to {}",
                    frames.start(),
                    frames.end()
                ))
                .into());
            }
            gate = gate.sparing(inputs);
            variants.push((document, frames.into_inner()));
        }
        for (name, kind) in [(SHEET, Kind::Film), (SUMMARY, Kind::Table), (PROBES, Kind::Table)] {
            gate.check(&out.join(name), kind)?;
        }
        let folder = |variant: usize| out.join(self.sweep.folder(variant));
        for (variant, (_, (first, last))) in variants.iter().enumerate() {
            self.check_files(&folder(variant), *first..=*last, &gate)?;
        }
        for folder in (0..variants.len()).map(folder) {
            gate.prepare(&folder.join(RESULT), Kind::Json)?;
            [RESULT, PICTURE].into_iter().for_each(|name| gate::withdraw(&folder.join(name)));
        }
        Ok((variants, gate))
    }

    /// Those of one variant.
    fn check_files(&self, folder: &Path, frames: RangeInclusive<i32>, gate: &Gate) -> Result<(), Diagnostic> {
        let fixed = [(RESULT, Kind::Json), (PICTURE, Kind::Film), (PROBES, Kind::Table)];
        let renders = self.renders.iter().map(|name| (name.as_str(), Kind::Film));
        let exports = self.exports.iter().map(|name| (name.as_str(), Kind::Export));
        for (name, kind) in fixed.into_iter().chain(renders).chain(exports) {
            let pattern = Pattern::new(&folder.join(name).to_string_lossy());
            pattern.paths(frames.clone()).try_for_each(|path| gate.check(&path, kind).map(drop))?;
        }
        Ok(())
    }

    fn blame(&self, variant: usize, Failure(mut errors): Failure) -> Failure {
        let which = self.sweep.captions(variant).join(", ");
        errors.extend(
            (!which.is_empty())
                .then(|| Diagnostic::error(format!("that is in variant {}: {which}", variant + 1))),
        );
        Failure(errors)
    }

    /// A bake leaves its finding in the variant's folder, even if it fails.
    pub(super) fn make(
        &self,
        (site, out, gate): (&Arc<Site>, &Path, &Gate),
        (variant, document, frames): (usize, Document, Option<(i32, i32)>),
        share: Share,
        terminal: &mut Terminal,
    ) -> Result<(), Failure> {
        let folder = out.join(self.sweep.folder(variant));
        let made = Job::new(site, document, (frames, self.node.as_deref()), terminal).and_then(|mut job| {
            job.gate = job.gate.sparing(gate.spared());
            Ok(self.make_files(job, &folder, share, terminal)?)
        });
        if share.bake && !INTERRUPTED.load(Ordering::Relaxed) {
            let failed = |failure: &Failure| Finding {
                error: failure.0.first().map(|own| own.clone().brief().to_string()),
                ..Finding::default()
            };
            let finding = made.as_ref().map_or_else(failed, Finding::clone);
            gate.draft(&folder.join(RESULT), Kind::Json, |out| Ok(serde_json::to_writer(out, &finding)?))?
                .finish()?;
        }
        made.map(drop).map_err(|failure| self.blame(variant, failure))
    }

    fn make_files(
        &self,
        mut job: Job,
        folder: &Path,
        share: Share,
        terminal: &mut Terminal,
    ) -> Result<Finding, Diagnostic> {
        let simulations = job.simulations()?;
        let mut files = Vec::<Box<dyn Product>>::new();
        let is_wanted =
            |name: &&String| if Pattern::new(name).is_numbered() { share.numbered } else { share.whole };
        for name in self.renders.iter().filter(is_wanted) {
            files.push(Box::new(job.film(&folder.join(name).to_string_lossy())?));
        }
        for name in self.exports.iter().filter(is_wanted) {
            files.push(Box::new(job.export(Some(&folder.join(name).to_string_lossy()))?));
        }
        let frame = self.picture.unwrap_or(*job.frames.end());
        let mut stills: Option<Stills> =
            (share.whole && !self.sweep.axes.is_empty()).then(|| job.stills(vec![frame], terminal)).flatten();
        let table =
            Table::new(job.program.plan(), job.outputs(Role::Probe, &simulations), job.frames.clone());
        let mut table = table.writing_to(&folder.join(PROBES), &job.gate)?;
        let mut products: Vec<&mut dyn Product> = files.iter_mut().map(|own| &mut **own as _).collect();
        products.extend(stills.as_mut().map(|own| own as &mut dyn Product));
        let mut finding = Finding::default();
        if share.bake {
            products.push(&mut table);
            finding = bake::bake(&mut job, Label::default(), products, terminal)?.0;
        } else {
            job.produce((Purpose::Play, "writing"), &mut products, terminal)?;
        }
        stills
            .iter()
            .flat_map(|own| &own.pictures)
            .try_for_each(|(_, picture)| save(&folder.join(PICTURE), picture, &job.gate))?;
        Ok(Finding { readings: table.readings(), ..finding })
    }

    /// Writes the contact sheet and the tables from what the variants have left in their folders.
    pub(super) fn gather(&self, out: &Path, gate: &Gate) -> Result<Outcome, Failure> {
        let folders: Vec<PathBuf> =
            (0..self.sweep.count()).map(|variant| out.join(self.sweep.folder(variant))).collect();
        let finding = |folder: &PathBuf| {
            let read =
                std::fs::read(folder.join(RESULT)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
            read.unwrap_or_else(|| Finding { error: Some("it was not baked".into()), ..Finding::default() })
        };
        let findings: Vec<Finding> = folders.iter().map(finding).collect();
        let cell = |(folder, finding): (&PathBuf, &Finding)| Cell {
            picture: image::open(folder.join(PICTURE))
                .ok()
                .filter(|_| finding.error.is_none())
                .map(|own| own.into_rgba8()),
            error: finding.error.clone(),
        };
        let cells: Vec<Cell> = folders.iter().zip(&findings).map(cell).collect();
        let title = self
            .picture
            .map_or(format!("{}, last frame", self.title), |frame| format!("{}, frame {frame}", self.title));
        let [sheet, summary, probes] = [SHEET, SUMMARY, PROBES].map(|name| out.join(name));
        save(&sheet, &sheet::draw(&title, &self.sweep, &cells), gate)?;
        gate.write(&summary, Kind::Table, tables::summary(&self.sweep, &findings).as_bytes())?;
        gate.write(&probes, Kind::Table, tables::every_frame(&self.sweep, &findings).as_bytes())?;
        let describe = |(variant, finding): (usize, &Finding)| {
            let values: serde_json::Map<_, _> = self
                .sweep
                .values(variant)
                .into_iter()
                .map(|(target, value)| (target.into(), value.into()))
                .collect();
            json!({ "folder": folders[variant].to_string_lossy(), "values": values, "state_hash": finding.state_hash })
        };
        let failed = findings.iter().filter(|own| own.error.is_some()).count();
        if failed > 0 {
            let why = format!(
                "{failed} of {} variants failed. The sheet and the tables have the rest",
                findings.len()
            );
            return Err(Diagnostic::error(why).in_file(Some(out), None).into());
        }
        Ok(Outcome {
            text: format!(
                "{} variants. Wrote {}, {} and {}",
                findings.len(),
                sheet.display(),
                summary.display(),
                probes.display()
            ),
            json: json!({
                "variants": findings.iter().enumerate().map(describe).collect::<Value>(),
                "sheet": sheet.to_string_lossy(),
                "table": summary.to_string_lossy(),
                "probes": probes.to_string_lossy(),
            }),
        })
    }
}

pub(super) fn run(project: &Project, wish: &Yield, terminal: &mut Terminal) -> Result<Outcome, Failure> {
    let (site, base) = Site::open(&project.path, &project.options)?;
    let wedge = Wedge::new(project, wish, site.title())?;
    let out = &*wish.out;
    let (variants, gate) = wedge.prepare((&site, &base, out), project.options.frames, terminal)?;
    for (variant, (document, frames)) in variants.into_iter().enumerate() {
        terminal.note(&format!(
            "{} of {}: {}",
            variant + 1,
            wedge.sweep.count(),
            wedge.sweep.captions(variant).join(", ")
        ));
        let share = Share { bake: true, numbered: true, whole: true };
        match wedge.make((&site, out, &gate), (variant, document, Some(frames)), share, terminal) {
            Err(failure) if INTERRUPTED.load(Ordering::Relaxed) => return Err(failure),
            // One variant that fails is a finding too.
            made => {
                made.err().into_iter().flat_map(|failure| failure.0).for_each(|error| terminal.say(error))
            }
        }
    }
    wedge.gather(out, &gate)
}
