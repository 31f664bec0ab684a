//! Mesh files. The readers are our own: the crates stop at a byte-order mark or a stray encoding, parse
//! in 32 bits, cannot name a line, or panic on a damaged file.
//! `docs/methods/architecture.md` says why for glTF.

mod gltf;
mod mtl;
mod obj;
mod ply;
mod polygon;
mod stl;
mod text;

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use glam::{DVec3, Vec3};

pub use gltf::{MODELLED_AT, Rig, RigCamera, read_rig};

pub const MESH_EXTENSIONS: &[&str] = &["obj", "stl", "ply", "gltf", "glb"];
const MAX_TRIANGLES: usize = 50_000_000;
/// The most corners of one face.
const MAX_CORNERS: usize = 20_000;
/// Squares and cubes of coordinates must fit in the solvers' 32-bit floats.
const MAX_COORDINATE: f64 = 1e12;
/// The most files that one mesh file may name.
const MAX_COMPANIONS: usize = 10_000;
/// The colour of a vertex that has none, in a file where others have.
const DEFAULT_COLOUR: Vec3 = Vec3::splat(0.8);

/// Triangles as a file gives them. Every index is in range, and every position in use is finite.
#[derive(Debug, Default)]
pub struct Model {
    pub positions: Vec<DVec3>,
    /// An sRGB colour for each position, or none at all.
    pub colours: Vec<Vec3>,
    pub triangles: Vec<[u32; 3]>,
    /// In order, from the first triangle on.
    pub sections: Vec<Section>,
    /// Whether files of this kind usually have Z up.
    pub is_z_up: bool,
    pub rig: Option<Arc<Rig>>,
    /// What was dropped or guessed.
    pub warnings: Vec<String>,
    /// What is worth knowing and does not touch the geometry.
    pub notices: Vec<String>,
}

/// Triangles that follow each other and have names and a material in common.
#[derive(Clone, Debug, Default)]
pub struct Section {
    pub first: usize,
    pub object: String,
    pub group: String,
    /// Its material's colour, in sRGB.
    pub colour: Option<Vec3>,
    /// The node of the rig that it hangs on.
    pub node: Option<usize>,
}

impl Model {
    /// Each section that has triangles, with their indices.
    pub fn spans(&self) -> impl Iterator<Item = (&Section, std::ops::Range<usize>)> {
        let ends = self.sections.iter().skip(1).map(|next| next.first).chain([self.triangles.len()]);
        self.sections
            .iter()
            .zip(ends)
            .map(|(section, end)| (section, section.first..end))
            .filter(|(_, span)| !span.is_empty())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ImportError {
    /// Lines count from 1.
    pub line: Option<usize>,
    pub message: String,
}

fn error(line: impl Into<Option<usize>>, message: impl Into<String>) -> ImportError {
    ImportError { line: line.into(), message: message.into() }
}

fn check_triangles(count: usize, line: impl Into<Option<usize>>) -> Result<(), ImportError> {
    match count {
        ..=MAX_TRIANGLES => Ok(()),
        _ => Err(error(
            line,
            format!("the mesh has more than the limit of {MAX_TRIANGLES} triangles. Decimate it first"),
        )),
    }
}

/// A file, and those that it names.
pub struct Source<'a> {
    pub path: &'a Path,
    pub bytes: &'a [u8],
    /// By the names that [`companions`] gave; one that could not be read is left out.
    pub companions: Vec<(&'a str, &'a [u8])>,
    pub cancel: &'a AtomicBool,
}

impl Source<'_> {
    fn companion(&self, name: &str) -> Option<&[u8]> {
        self.companions.iter().find(|(known, _)| *known == name).map(|(_, bytes)| *bytes)
    }

    fn check_cancel(&self) -> Result<(), ImportError> {
        if self.cancel.load(Ordering::Relaxed) { Err(error(None, "cancelled")) } else { Ok(()) }
    }
}

/// A file that a mesh file names, relative to its own folder.
pub struct Companion {
    pub name: String,
    /// Whether the mesh cannot be read without it. A material library has no geometry.
    pub has_geometry: bool,
}

enum Format {
    Obj,
    Stl,
    Ply,
    Gltf,
}

/// The bytes at the start of a file that tell its format.
const SIGNATURE_BYTES: usize = 512;

fn start_of(bytes: &[u8]) -> Cow<'_, str> {
    text::decode(&bytes[..bytes.len().min(SIGNATURE_BYTES)])
}

/// Goes by what the file holds, since its name may be wrong. Only a binary STL file has no mark of its own.
fn format_of(path: &Path, bytes: &[u8]) -> Format {
    let start = start_of(bytes).trim_start_matches(text::is_blank).to_ascii_lowercase();
    let is_named =
        |extension: &str| path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension));
    match start.as_bytes() {
        _ if stl::has_binary_length(bytes) => Format::Stl,
        [b'g', b'l', b't', b'f', 1 | 2, ..] | [b'{', ..] => Format::Gltf,
        [b'p', b'l', b'y', b'\r' | b'\n' | b' ', ..] => Format::Ply,
        _ if start.starts_with("solid") || is_named("stl") => Format::Stl,
        _ if is_named("ply") => Format::Ply,
        _ if is_named("gltf") || is_named("glb") => Format::Gltf,
        _ => Format::Obj,
    }
}

pub fn companions(path: &Path, bytes: &[u8]) -> Vec<Companion> {
    let (mut names, has_geometry) = match format_of(path, bytes) {
        Format::Obj => (mtl::libraries(&text::decode(bytes)), false),
        Format::Gltf => (gltf::buffer_files(bytes), true),
        Format::Stl | Format::Ply => return Vec::new(),
    };
    names.dedup();
    names.into_iter().take(MAX_COMPANIONS).map(|name| Companion { name, has_geometry }).collect()
}

/// The times of a file's first and last keys, in its own seconds, if it is animated.
pub fn clip_of(source: &Source) -> Option<[f64; 2]> {
    matches!(format_of(source.path, source.bytes), Format::Gltf).then(|| read_rig(source).ok()?.clip())?
}

pub fn read_mesh(source: &Source) -> Result<Model, ImportError> {
    let Source { path, bytes, .. } = source;
    let foreign = ["fbx", "blend", "abc", "usd", "usda", "usdc", "usdz", "dae", "3ds", "3mf", "step", "stp"];
    if let Some(kind) =
        foreign.iter().find(|kind| path.extension().is_some_and(|found| found.eq_ignore_ascii_case(kind)))
    {
        return Err(error(
            None,
            format!(
                "Flotsam reads OBJ, STL, PLY and glTF, and this is a .{kind} file. Export it as one of those"
            ),
        ));
    }
    let start = start_of(bytes);
    if bytes.len() <= SIGNATURE_BYTES && start.trim().is_empty() {
        return Err(error(None, "the file is empty"));
    }
    if start.starts_with("version https://git-lfs") {
        return Err(error(1, "this is a Git LFS pointer, not a mesh. Run `git lfs pull` to fetch the mesh"));
    }
    let mut model = match format_of(path, bytes) {
        Format::Obj => obj::read(source),
        Format::Stl => stl::read(source),
        Format::Ply => ply::read(source),
        Format::Gltf => gltf::read(source),
    }
    .map_err(|mut failure| {
        if start.chars().take(4).filter(|&letter| letter == '\0').count() == 2 {
            failure.message += ". If the file is UTF-16 with no byte-order mark, save it as UTF-8";
        }
        failure
    })?;
    if model.triangles.is_empty() {
        let lack = format!("the file has {} vertices and no faces", model.positions.len());
        return Err(error(None, [vec![lack], model.warnings].concat().join("; ")));
    }
    if model.sections.first().is_none_or(|section| section.first > 0) {
        model.sections.insert(0, Section::default());
    }
    let names = model.sections.iter().flat_map(|section| [&section.object, &section.group]);
    if let Some(name) = names.filter(|name| name.contains(char::REPLACEMENT_CHARACTER)).min() {
        model.notices.push(format!(
            "the name `{name}` is not UTF-8, so names that differ only in such letters count as one. Save \
             the file as UTF-8"
        ));
    }
    Ok(model)
}

fn lines_left_out(count: usize) -> Option<String> {
    (count > 0).then(|| format!("{count} lines and points were left out"))
}

/// Clamps to the range 0 to 1. NaN becomes 0.
fn clamp_colour(colour: Vec3) -> Vec3 {
    colour.map(|part| if part > 0.0 { part.min(1.0) } else { 0.0 })
}

/// Scales colours to the range 0 to 1. Exporters write either that, or 0 to 255.
fn scale_float_colours(colours: &mut [Vec3]) {
    let white = if colours.iter().any(|colour| colour.max_element() > 1.5) { 255.0 } else { 1.0 };
    colours.iter_mut().for_each(|colour| *colour = clamp_colour(*colour / white));
}

fn is_usable(position: DVec3) -> bool {
    position.abs().cmple(DVec3::splat(MAX_COORDINATE)).all()
}

/// Encodes a linear colour.
fn to_srgb(linear: Vec3) -> Vec3 {
    let encode = |part: f32| {
        if part > 0.003_130_8 { 1.055 * part.min(1.0).powf(1.0 / 2.4) - 0.055 } else { 12.92 * part.max(0.0) }
    };
    linear.map(encode)
}
