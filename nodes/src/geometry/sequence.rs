//! The meshes of a numbered sequence, read when they are needed.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

use flotsam_formats::{Model, Source};
use flotsam_graph::{Context, Diagnostic, Sequence, SequenceFile};
use flotsam_sim::geometry::{Morph, Repaired, Shape, repair};
use glam::{DAffine3, DVec3, Vec3};

use super::import::{Treatment, extent, read, shape_of, without_area};
use super::{Placed, TREAT_AS, check_size, units};
use crate::Single;

/// The solver, the viewport and a render may each be at another frame.
const KEPT: usize = 4;

/// One file, about the middle of the first.
struct Cel {
    shape: Arc<Shape>,
    /// As the file has them, so that those of the next can be matched with them.
    model: Model,
    /// For each of the shape's vertices, its place among those.
    sources: Vec<u32>,
}

pub struct Meshes {
    sequence: Arc<Sequence>,
    /// From a file's space to the body's.
    inward: DAffine3,
    first: Arc<Shape>,
    frame_seconds: f64,
    cels: Mutex<VecDeque<(i32, Arc<Cel>)>>,
    morphs: Mutex<VecDeque<([i32; 2], Arc<Morph>)>>,
}

fn model_of(sheet: &SequenceFile, cancel: &AtomicBool) -> Result<Model, Diagnostic> {
    read(&Source { path: &sheet.path, bytes: &sheet.read()?, companions: Vec::new(), cancel })
}

fn repaired(sheet: &SequenceFile, model: &mut Model, inward: DAffine3) -> Result<Repaired, Diagnostic> {
    model.positions.iter_mut().for_each(|position| *position = inward.transform_point3(*position));
    let (low, high) = extent(model, model.triangles.iter());
    check_size((high - low).max_element()).map_err(|error| error.in_file(Some(&sheet.path), None))?;
    let mut own = repair(&model.positions, &model.colours, &model.triangles);
    own.mesh.positions.iter_mut().for_each(|position| *position += own.centre.as_vec3());
    if own.mesh.triangles.is_empty() { Err(without_area(&sheet.path)) } else { Ok(own) }
}

/// The value under `key`, which is made if it is not among the latest.
fn remembered<K: PartialEq, T>(
    kept: &Mutex<VecDeque<(K, Arc<T>)>>,
    key: K,
    make: impl FnOnce() -> Result<T, Diagnostic>,
) -> Result<Arc<T>, Diagnostic> {
    let lock = || kept.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, known)) = lock().iter().find(|(own, _)| *own == key) {
        return Ok(known.clone());
    }
    let made = Arc::new(make()?);
    let mut kept = lock();
    kept.truncate(KEPT - 1);
    kept.push_front((key, made.clone()));
    Ok(made)
}

impl Meshes {
    /// Also returns its first shape, where that is. The file that counts at the first frame says whether it is a shell.
    pub fn open(context: &Context) -> Result<(Self, Placed), Diagnostic> {
        let sequence = context.sequence("path");
        let [sheet, _] = sequence.around(context.frame.into());
        let mut model = model_of(sheet, context.cancel)?;
        let linear = units::turn(context, model.is_z_up) * units::metres(context);
        let (low, high) = extent(&model, model.triangles.iter());
        let middle = linear * (0.5 * (low + high));
        let inward = DAffine3::from_mat3_translation(linear, -middle);
        let treatment = Treatment {
            is_shell: context.choice(TREAT_AS),
            thickness: context.is_set("thickness").then(|| context.f32("thickness")),
        };
        let (first, warnings) = shape_of(repaired(sheet, &mut model, inward)?, treatment, context.cancel)?;
        let file = sheet.path.file_name().unwrap_or_default().display();
        model
            .warnings
            .iter()
            .chain(&warnings)
            .for_each(|text| context.warn(Diagnostic::warning(format!("{file}: {text}"))));
        let frame_seconds = context.timeline.frame_seconds();
        let cels = Mutex::default();
        let morphs = Mutex::default();
        let meshes =
            Self { first: Arc::new(first), sequence: sequence.clone(), inward, frame_seconds, cels, morphs };
        let shape = meshes.skin(context.frame, context.cancel)?.0;
        let position = (middle + DVec3::from(context.vector("translate"))).as_vec3();
        let placed = Placed::new(
            shape.remeshed(flotsam_sim::geometry::Mesh::clone(shape.mesh())),
            position,
            Vec::new(),
        );
        Ok((meshes, placed))
    }

    fn cel(&self, sheet: &SequenceFile, cancel: &AtomicBool) -> Result<Arc<Cel>, Diagnostic> {
        remembered(&self.cels, sheet.frame, || {
            let mut model = model_of(sheet, cancel)?;
            let Repaired { mesh, sources: faces, .. } = repaired(sheet, &mut model, self.inward)?;
            let mut sources = vec![0; mesh.positions.len()];
            for (triangle, face) in mesh.triangles.iter().zip(faces) {
                for vertex in triangle.map(|own| own as usize) {
                    let away = |own: &u32| {
                        model.positions[*own as usize].distance_squared(mesh.positions[vertex].as_dvec3())
                    };
                    let corners = model.triangles[face as usize].into_iter();
                    sources[vertex] = corners.min_by(|a, b| away(a).total_cmp(&away(b))).unwrap_or_default();
                }
            }
            Ok(Cel { shape: Arc::new(self.first.remeshed(mesh)), model, sources })
        })
    }

    /// What it does just after an instant, and the two files that that is between.
    fn morph(&self, frame: f64, cancel: &AtomicBool) -> Result<(Arc<Morph>, [&SequenceFile; 2]), Diagnostic> {
        let files @ [from, to] = self.sequence.around(frame);
        let morph = remembered(&self.morphs, [from.frame, to.frame], || {
            let start = self.cel(from, cancel)?;
            if from.has_same_bytes(to) {
                return Ok(Morph::still(start.shape.clone()));
            }
            let end = self.cel(to, cancel)?;
            let shift = |&own: &u32| {
                (end.model.positions[own as usize] - start.model.positions[own as usize]).as_vec3()
            };
            let shifts = (start.model.triangles == end.model.triangles)
                .then(|| start.sources.iter().map(shift).collect());
            let seconds = (f64::from(to.frame) - f64::from(from.frame)) * self.frame_seconds;
            Ok(Morph::new([start.shape.clone(), end.shape.clone()], shifts, seconds as f32))
        });
        Ok((morph.map_err(|error| error.on_field("path"))?, files))
    }

    /// The morph of the interval that ends at `frame`, and how far along it is at an `instant` of that.
    pub fn leading_to(
        &self,
        frame: i32,
        instant: f64,
        cancel: &AtomicBool,
    ) -> Result<(Arc<Morph>, f32), Diagnostic> {
        let (morph, files) = self.morph(f64::from(frame) - 0.5, cancel)?;
        Ok((morph, Sequence::along(files, instant) as f32))
    }

    /// Its shape at a frame, and the velocities that its vertices leave with.
    pub fn skin(&self, frame: i32, cancel: &AtomicBool) -> Result<(Arc<Shape>, Vec<Vec3>), Diagnostic> {
        let frame = f64::from(frame);
        match self.morph(frame, cancel) {
            Ok((morph, files)) => {
                Ok((morph.shape(Sequence::along(files, frame) as f32), morph.velocities().collect()))
            }
            // A later file that is bad is no fault of this frame's.
            Err(error) => {
                let sheet =
                    self.sequence.files().iter().find(|own| f64::from(own.frame) == frame).ok_or(error)?;
                let shape = self.cel(sheet, cancel)?.shape.clone();
                Ok((shape.clone(), vec![Vec3::ZERO; shape.mesh().positions.len()]))
            }
        }
    }
}
