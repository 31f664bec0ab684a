//! The meshes of a numbered sequence, read when they are needed.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

use flotsam_formats::{Model, Source};
use flotsam_graph::{Context, Diagnostic, Sequence, SequenceFile};
use flotsam_sim::geometry::{Morph, Repaired, Shape, repair};
use glam::{DAffine3, DVec3, Vec3};

use super::import::{ShellOptions, extent, no_area_error, read, shape_of};
use super::{Placed, TREAT_AS, check_size, units};
use crate::SinglePrecision;

/// How many files stay in memory. The solver, the viewport and a render may each be at another frame.
const CACHED_FILES: usize = 4;

/// The mesh of one file. Its origin is the middle of the first file's mesh.
struct FileMesh {
    shape: Arc<Shape>,
    /// The vertices as the file has them, so that the next file's can be matched with them.
    model: Model,
    /// For each of the shape's vertices, its index in `model`.
    sources: Vec<u32>,
}

pub struct MeshSequence {
    sequence: Arc<Sequence>,
    /// From a file's space to the body's.
    to_body: DAffine3,
    first: Arc<Shape>,
    frame_seconds: f64,
    file_meshes: Mutex<VecDeque<(i32, Arc<FileMesh>)>>,
    morphs: Mutex<VecDeque<([i32; 2], Arc<Morph>)>>,
}

fn read_model(file: &SequenceFile, cancel: &AtomicBool) -> Result<Model, Diagnostic> {
    read(&Source { path: &file.path, bytes: &file.read()?, companions: Vec::new(), cancel })
}

fn repaired(file: &SequenceFile, model: &mut Model, to_body: DAffine3) -> Result<Repaired, Diagnostic> {
    model.positions.iter_mut().for_each(|position| *position = to_body.transform_point3(*position));
    let (low, high) = extent(model, model.triangles.iter());
    check_size((high - low).max_element()).map_err(|error| error.in_file(Some(&file.path), None))?;
    let mut repaired = repair(&model.positions, &model.colours, &model.triangles);
    repaired.mesh.positions.iter_mut().for_each(|position| *position += repaired.centre.as_vec3());
    if repaired.mesh.triangles.is_empty() { Err(no_area_error(&file.path)) } else { Ok(repaired) }
}

/// The value under `key`, which is made if it is not among the latest.
fn cached<K: PartialEq, T>(
    cache: &Mutex<VecDeque<(K, Arc<T>)>>,
    key: K,
    make: impl FnOnce() -> Result<T, Diagnostic>,
) -> Result<Arc<T>, Diagnostic> {
    let lock = || cache.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, known)) = lock().iter().find(|(other, _)| *other == key) {
        return Ok(known.clone());
    }
    let made = Arc::new(make()?);
    let mut cache = lock();
    cache.truncate(CACHED_FILES - 1);
    cache.push_front((key, made.clone()));
    Ok(made)
}

impl MeshSequence {
    /// Also returns the first shape in its place. The file that counts at the first frame says whether it is
    /// a shell.
    pub fn open(context: &Context) -> Result<(Self, Placed), Diagnostic> {
        let sequence = context.sequence("path");
        let [file, _] = sequence.around(context.frame.into());
        let mut model = read_model(file, context.cancel)?;
        let linear = units::turn(context, model.is_z_up) * units::metres(context);
        let (low, high) = extent(&model, model.triangles.iter());
        let middle = linear * (0.5 * (low + high));
        let to_body = DAffine3::from_mat3_translation(linear, -middle);
        let shell_options = ShellOptions {
            is_shell: context.choice(TREAT_AS),
            thickness: context.is_set("thickness").then(|| context.f32("thickness")),
        };
        let (first, warnings) =
            shape_of(repaired(file, &mut model, to_body)?, shell_options, context.cancel)?;
        let name = file.path.file_name().unwrap_or_default().display();
        for text in model.warnings.iter().chain(&warnings) {
            context.warn(Diagnostic::warning(format!("{name}: {text}")));
        }
        let frame_seconds = context.timeline.frame_seconds();
        let file_meshes = Mutex::default();
        let morphs = Mutex::default();
        let meshes = Self {
            first: Arc::new(first),
            sequence: sequence.clone(),
            to_body,
            frame_seconds,
            file_meshes,
            morphs,
        };
        let shape = meshes.skin(context.frame, context.cancel)?.0;
        let position = (middle + DVec3::from(context.vector("translate"))).as_vec3();
        let placed = Placed::new(
            shape.remeshed(flotsam_sim::geometry::Mesh::clone(shape.mesh())),
            position,
            Vec::new(),
        );
        Ok((meshes, placed))
    }

    fn file_mesh(&self, file: &SequenceFile, cancel: &AtomicBool) -> Result<Arc<FileMesh>, Diagnostic> {
        cached(&self.file_meshes, file.frame, || {
            let mut model = read_model(file, cancel)?;
            let Repaired { mesh, sources: faces, .. } = repaired(file, &mut model, self.to_body)?;
            let mut sources = vec![0; mesh.positions.len()];
            for (triangle, face) in mesh.triangles.iter().zip(faces) {
                for vertex in triangle.map(|vertex| vertex as usize) {
                    let distance = |corner: &u32| {
                        model.positions[*corner as usize].distance_squared(mesh.positions[vertex].as_dvec3())
                    };
                    let corners = model.triangles[face as usize].into_iter();
                    sources[vertex] =
                        corners.min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or_default();
                }
            }
            Ok(FileMesh { shape: Arc::new(self.first.remeshed(mesh)), model, sources })
        })
    }

    /// The morph just after `frame`, and the two files that it goes between.
    fn morph(&self, frame: f64, cancel: &AtomicBool) -> Result<(Arc<Morph>, [&SequenceFile; 2]), Diagnostic> {
        let files @ [from, to] = self.sequence.around(frame);
        let morph = cached(&self.morphs, [from.frame, to.frame], || {
            let start = self.file_mesh(from, cancel)?;
            if from.has_same_bytes(to) {
                return Ok(Morph::still(start.shape.clone()));
            }
            let end = self.file_mesh(to, cancel)?;
            let shift = |&source: &u32| {
                (end.model.positions[source as usize] - start.model.positions[source as usize]).as_vec3()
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
                let file =
                    self.sequence.files().iter().find(|file| f64::from(file.frame) == frame).ok_or(error)?;
                let shape = self.file_mesh(file, cancel)?.shape.clone();
                Ok((shape.clone(), vec![Vec3::ZERO; shape.mesh().positions.len()]))
            }
        }
    }
}
