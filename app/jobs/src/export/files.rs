//! Which files one node's frames go to.

use std::cell::OnceCell;
use std::io::{self, Write};
use std::path::PathBuf;

use flotsam_formats::export::{
    Capabilities, FrameRange, GltfWriter, Identifiers, Selection, UsdWriter, deforming_objects, fluid_grids,
    geometry_of, merged_bodies, write_obj, write_ply, write_vdb, write_vtk, write_vtk_grids,
};
use flotsam_graph::Diagnostic;
use flotsam_scene::{Grid, Shot};

use super::Format;
use crate::gate::{Draft, Gate, Kind, cannot_write};
use crate::names::{Pattern, file_name_part};

/// A file that takes many frames, and does not have them all yet.
enum OpenFile {
    Usd(Box<UsdWriter>, Draft),
    Gltf(Box<GltfWriter>),
}

pub(super) struct Files {
    format: Format,
    pub pattern: Pattern,
    frames: FrameRange,
    gate: Gate,
    open: Option<OpenFile>,
    volume_folder: OnceCell<String>,
    /// The files that are whole, and have not taken their places.
    pub drafts: Vec<Draft>,
}

impl Files {
    pub fn new(format: Format, pattern: Pattern, frames: FrameRange, gate: Gate) -> Self {
        Self { format, pattern, frames, gate, open: None, volume_folder: OnceCell::new(), drafts: Vec::new() }
    }

    pub fn restart(&mut self) {
        self.open = None;
        self.drafts.clear();
    }

    /// The frames of the file that `frame` is in.
    fn frames_with(&self, frame: i32) -> FrameRange {
        if self.pattern.is_numbered() {
            FrameRange { first: frame, last: frame, ..self.frames }
        } else {
            self.frames
        }
    }

    pub fn capabilities(&self) -> Capabilities {
        let FrameRange { first, last, .. } = self.frames_with(self.frames.first);
        match self.format {
            Format::Usd { .. } => Capabilities::Everything,
            Format::Vdb => Capabilities::Grids,
            Format::Vtk => Capabilities::GeometryAndDenseGrids,
            Format::Obj => Capabilities::Meshes,
            Format::Gltf { .. } if first != last => Capabilities::RigidBodies,
            _ => Capabilities::Geometry,
        }
    }

    fn write(
        &mut self,
        path: PathBuf,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Diagnostic> {
        self.drafts.push(self.gate.draft(&path, Kind::Export, write)?);
        Ok(())
    }

    /// Returns what the user should know.
    pub fn add(&mut self, frame: i32, selection: &Selection) -> Result<Vec<String>, Diagnostic> {
        let shot = &selection.shot;
        let path = self.pattern.path(frame);
        let advice = match self.capabilities() {
            Capabilities::RigidBodies => {
                "An animated glTF holds only bodies and the camera. Put #### in its name, or use USD"
            }
            Capabilities::Grids => "OpenVDB holds only smoke and liquid",
            Capabilities::Meshes => "OBJ holds only meshes",
            _ => "USD and OpenVDB hold volumes",
        };
        if shot.objects.is_empty() {
            let error = Diagnostic::error(format!("there is nothing to write. {advice}"));
            return Err(error.in_file(Some(&path), None));
        }
        let mut warnings = Vec::new();
        match self.format {
            Format::Usd { is_text } => self.add_usd(frame, shot, is_text)?,
            Format::Gltf { is_binary } => {
                if shot.space.is_z_up || shot.space.units_per_metre != 1.0 {
                    let warning =
                        "glTF is always in metres with Y up, so `units` and `up_axis` have no effect";
                    warnings.push(warning.into());
                }
                if frame == self.frames.first && frame < 0 && self.capabilities() == Capabilities::RigidBodies
                {
                    warnings.push(format!("glTF has no time before 0, so frame {frame} comes at 0"));
                }
                self.add_gltf(frame, shot, is_binary)?
            }
            Format::Vdb => self.write(path, |out| write_vdb(out, &named_grids(shot), shot.space))?,
            Format::Obj => self.write(path, |out| write_obj(out, shot))?,
            _ => self.add_parts(frame, shot)?,
        }
        warnings.extend(selection.left_out.iter().map(|name| format!("`{name}` is left out. {advice}")));
        Ok(warnings)
    }

    /// PLY and VTK hold one object each. The first gets the name that was asked for, and the rest go beside
    /// it.
    fn add_parts(&mut self, frame: i32, shot: &Shot) -> Result<(), Diagnostic> {
        let write_geometry = if self.format == Format::Ply { write_ply } else { write_vtk };
        let pattern = self.pattern.clone();
        let mut names = Identifiers::default();
        let mut is_first = true;
        let mut path_of = |name: &str| match std::mem::take(&mut is_first) {
            true => pattern.path(frame),
            false => pattern.of_part(&names.unique(name)).path(frame),
        };
        for (name, grids) in fluid_grids(shot) {
            self.write(path_of(name), |out| write_vtk_grids(out, grids, shot.space))?;
        }
        for object in deforming_objects(shot) {
            self.write(path_of(&object.name), |out| write_geometry(out, &geometry_of(object)?, shot.space))?;
        }
        if let Some(bodies) = merged_bodies(shot) {
            self.write(path_of("bodies"), |out| write_geometry(out, &bodies, shot.space))?;
        }
        Ok(())
    }

    fn add_gltf(&mut self, frame: i32, shot: &Shot, is_binary: bool) -> Result<(), Diagnostic> {
        let frames = self.frames_with(frame);
        let path = self.pattern.path(frame);
        let mut writer = match self.open.take() {
            Some(OpenFile::Gltf(writer)) => writer,
            _ => Box::new(GltfWriter::new(frames, shot.space)),
        };
        writer.add(frame, shot).map_err(|error| cannot_write(&path, &error))?;
        if frame == frames.last {
            return self.write(path, |out| writer.finish(out, is_binary));
        }
        self.open = Some(OpenFile::Gltf(writer));
        Ok(())
    }

    /// An export must not replace the volumes that another USD export of the same stem refers to.
    fn volume_folder(&self) -> &str {
        self.volume_folder.get_or_init(|| {
            let stem = file_name_part(self.pattern.stem());
            if !self.pattern.has_namesake(&["usd", "usdc", "usda"]) {
                return format!("{stem}_volumes");
            }
            let numbered = if self.pattern.is_numbered() { "_frames" } else { "" };
            format!("{stem}_{}{numbered}_volumes", self.pattern.extension())
        })
    }

    /// Writes an OpenVDB file for each fluid's grids, and returns their paths from the USD file's folder.
    fn add_usd_volumes(&mut self, frame: i32, shot: &Shot) -> Result<Vec<String>, Diagnostic> {
        let mut names = Identifiers::default();
        let mut paths = Vec::new();
        for (name, grids) in fluid_grids(shot) {
            let path = format!("{}/{}.{frame:04}.vdb", self.volume_folder(), names.unique(name));
            let grids: Vec<_> = grids.grids.iter().map(|grid| (grid.name.to_owned(), grid)).collect();
            // The layer's root has the offset.
            self.write(self.pattern.beside(&path), |out| {
                write_vdb(out, &grids, shot.space.without_offset())
            })?;
            paths.push(format!("./{path}"));
        }
        Ok(paths)
    }

    fn add_usd(&mut self, frame: i32, shot: &Shot, is_text: bool) -> Result<(), Diagnostic> {
        let frames = self.frames_with(frame);
        let path = self.pattern.path(frame);
        let volume_files = self.add_usd_volumes(frame, shot)?;
        let failed = |error: io::Error| cannot_write(&path, &error);
        let (mut writer, draft) = match self.open.take() {
            Some(OpenFile::Usd(writer, draft)) => (writer, draft),
            _ => {
                let (draft, file) = self.gate.start(&path, Kind::Export)?;
                let writer = match is_text {
                    true => tempfile::tempfile_in(draft.folder())
                        .map(|spool| UsdWriter::text(file, spool, frames, shot.space)),
                    false => UsdWriter::binary(file, frames, shot.space),
                };
                (Box::new(writer.map_err(failed)?), draft)
            }
        };
        writer.add(frame, shot, &volume_files).map_err(failed)?;
        if frame == frames.last {
            writer.finish().map_err(failed)?;
            self.drafts.push(draft);
        } else {
            self.open = Some(OpenFile::Usd(writer, draft));
        }
        Ok(())
    }
}

/// Every grid of a shot. With several fluids, each one's name starts those of its grids.
fn named_grids(shot: &Shot) -> Vec<(String, &Grid)> {
    let is_alone = fluid_grids(shot).count() == 1;
    let mut named = Vec::new();
    for (fluid, grids) in fluid_grids(shot) {
        let prefix = if is_alone { String::new() } else { file_name_part(fluid) + "_" };
        named.extend(grids.grids.iter().map(|grid| (format!("{prefix}{}", grid.name), grid)));
    }
    named
}
