//! Which files one node's frames go to.

use std::cell::OnceCell;
use std::io::{self, Write};
use std::path::PathBuf;

use flotsam_formats::export::{
    Cargo, Geometry, GltfWriter, Grids, Identifiers, Space, Span, UsdWriter, write_obj, write_ply, write_vdb,
    write_vtk, write_vtk_grids,
};
use flotsam_graph::Diagnostic;
use flotsam_nodes::Holds;

use super::Format;
use crate::gate::{Draft, Gate, Kind, cannot_write};
use crate::names::{Pattern, harmless};

/// A file that takes many frames.
enum Open {
    Usd(Box<UsdWriter>, Draft),
    Gltf(Box<GltfWriter>),
}

pub(super) struct Files {
    format: Format,
    pub pattern: Pattern,
    span: Span,
    gate: Gate,
    open: Option<Open>,
    volume_folder: OnceCell<String>,
    /// The files that are whole, and have not taken their places.
    pub drafts: Vec<Draft>,
}

type Write1<'a> = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + 'a>;

impl Files {
    pub fn new(format: Format, pattern: Pattern, span: Span, gate: Gate) -> Self {
        Self { format, pattern, span, gate, open: None, volume_folder: OnceCell::new(), drafts: Vec::new() }
    }

    pub fn restart(&mut self) {
        self.open = None;
        self.drafts.clear();
    }

    /// The frames of the file that `frame` is in.
    fn span_at(&self, frame: i32) -> Span {
        if self.pattern.is_numbered() { Span { first: frame, last: frame, ..self.span } } else { self.span }
    }

    pub fn holds(&self) -> Holds {
        let Span { first, last, .. } = self.span_at(self.span.first);
        match self.format {
            Format::Usd { .. } => Holds::Everything,
            Format::Vdb => Holds::Volumes,
            Format::Vtk => Holds::GeometryAndSmoke,
            Format::Gltf { .. } if first != last => Holds::Bodies,
            _ => Holds::Geometry,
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

    /// `left_out` names what the cargo lacks for the format's sake. Returns what the user should know.
    pub fn add(
        &mut self,
        cargo: &Cargo,
        space: Space,
        mut left_out: Vec<String>,
    ) -> Result<Vec<String>, Diagnostic> {
        let path = self.pattern.path(cargo.frame);
        let mut warnings = Vec::new();
        let is_empty = cargo.bodies.is_empty() && cargo.geometry.is_empty() && cargo.volumes.is_empty();
        let advice = match self.holds() {
            Holds::Bodies => {
                "An animated glTF holds only bodies and the camera. Put #### in its name, or use USD"
            }
            Holds::Volumes => "OpenVDB holds only smoke and liquid",
            _ if self.format == Format::Obj => "OBJ holds only meshes",
            _ => "USD and OpenVDB hold volumes",
        };
        if is_empty {
            return Err(
                Diagnostic::error(format!("there is nothing to write. {advice}")).in_file(Some(&path), None)
            );
        }
        match self.format {
            Format::Usd { is_text } => self.usd(cargo, space, is_text)?,
            Format::Gltf { is_binary } => {
                if space.is_z_up || space.units_in_a_metre != 1.0 {
                    warnings.push(
                        "glTF is always in metres with Y up, so `units` and `up_axis` have no effect".into(),
                    );
                }
                if cargo.frame == self.span.first && cargo.frame < 0 && self.holds() == Holds::Bodies {
                    warnings.push(format!("glTF has no time before 0, so frame {} comes at 0", cargo.frame));
                }
                self.gltf(cargo, space, is_binary)?
            }
            Format::Vdb => {
                let is_alone = cargo.volumes.len() == 1;
                let prefixes: Vec<_> = cargo
                    .volumes
                    .iter()
                    .map(|own| if is_alone { String::new() } else { harmless(&own.name) + "_" })
                    .collect();
                let named = cargo
                    .volumes
                    .iter()
                    .zip(&prefixes)
                    .flat_map(|(own, prefix)| own.grids.iter().map(move |grid| (&**prefix, grid)));
                self.write(path, |out| write_vdb(out, &named.collect::<Vec<_>>(), space))?
            }
            Format::Obj => {
                let (meshes, points): (Vec<_>, Vec<_>) =
                    cargo.geometry.iter().partition(|own| own.triangles.is_some());
                left_out.extend(points.into_iter().map(|own| own.name.clone()));
                let bodies: Vec<_> =
                    cargo.bodies.chunks(1).map(|own| Geometry::of_bodies(&own[0].name, own)).collect();
                self.write(path, |out| write_obj(out, meshes.into_iter().chain(&bodies), space))?
            }
            _ => self.lists(cargo, space)?,
        }
        warnings.extend(left_out.into_iter().map(|name| format!("`{name}` is left out. {advice}")));
        Ok(warnings)
    }

    /// PLY and VTK hold one thing each. The first gets the name that was asked for, and the rest go beside it.
    fn lists(&mut self, cargo: &Cargo, space: Space) -> Result<(), Diagnostic> {
        let bodies = (!cargo.bodies.is_empty()).then(|| Geometry::of_bodies("bodies", &cargo.bodies));
        let write = if self.format == Format::Ply { write_ply } else { write_vtk };
        let volumes = cargo.volumes.iter().filter_map(|own| {
            let cells = own.cells?;
            Some((
                &own.name,
                Box::new(move |out: &mut dyn Write| write_vtk_grids(out, own, cells, space)) as Write1,
            ))
        });
        let lists = cargo.geometry.iter().chain(&bodies);
        let lists = lists
            .map(|own| (&own.name, Box::new(move |out: &mut dyn Write| write(out, own, space)) as Write1));
        let mut names = Identifiers::default();
        for (place, (name, write)) in volumes.chain(lists).enumerate() {
            let pattern =
                if place == 0 { self.pattern.clone() } else { self.pattern.of_part(&names.give(name)) };
            self.write(pattern.path(cargo.frame), write)?;
        }
        Ok(())
    }

    fn gltf(&mut self, cargo: &Cargo, space: Space, is_binary: bool) -> Result<(), Diagnostic> {
        let span = self.span_at(cargo.frame);
        let mut writer = match self.open.take() {
            Some(Open::Gltf(writer)) => writer,
            _ => Box::new(GltfWriter::new(span, space)),
        };
        writer.add(cargo);
        if cargo.frame == span.last {
            return self.write(self.pattern.path(cargo.frame), |out| writer.finish(out, is_binary));
        }
        self.open = Some(Open::Gltf(writer));
        Ok(())
    }

    /// An export must not replace the volumes that another USD export of the same stem refers to.
    fn volume_folder(&self) -> &str {
        self.volume_folder.get_or_init(|| {
            let stem = harmless(self.pattern.stem());
            if !self.pattern.has_namesake(&["usd", "usdc", "usda"]) {
                return format!("{stem}_volumes");
            }
            let numbered = if self.pattern.is_numbered() { "_frames" } else { "" };
            format!("{stem}_{}{numbered}_volumes", self.pattern.extension())
        })
    }

    /// Its path from the USD file's folder.
    fn volume(
        &mut self,
        volume: &Grids,
        (name, frame): (String, i32),
        space: Space,
    ) -> Result<String, Diagnostic> {
        let inside = format!("{}/{name}.{frame:04}.vdb", self.volume_folder());
        let grids: Vec<_> = volume.grids.iter().map(|grid| ("", grid)).collect();
        // The layer's root has the offset.
        self.write(self.pattern.beside(&inside), |out| write_vdb(out, &grids, space.without_offset()))?;
        Ok(format!("./{inside}"))
    }

    fn usd(&mut self, cargo: &Cargo, space: Space, is_text: bool) -> Result<(), Diagnostic> {
        let span = self.span_at(cargo.frame);
        let path = self.pattern.path(cargo.frame);
        let mut names = Identifiers::default();
        let volumes =
            cargo.volumes.iter().map(|own| self.volume(own, (names.give(&own.name), cargo.frame), space));
        let volumes = volumes.collect::<Result<Vec<_>, _>>()?;
        let failed = |error: io::Error| cannot_write(&path, &error);
        let (mut writer, draft) = match self.open.take() {
            Some(Open::Usd(writer, draft)) => (writer, draft),
            _ => {
                let (draft, file) = self.gate.start(&path, Kind::Export)?;
                let writer = match is_text {
                    true => tempfile::tempfile_in(draft.folder())
                        .map(|spool| UsdWriter::text(file, spool, span, space)),
                    false => UsdWriter::binary(file, span, space),
                };
                (Box::new(writer.map_err(failed)?), draft)
            }
        };
        writer.add(cargo, &volumes).map_err(failed)?;
        if cargo.frame == span.last {
            writer.finish().map_err(failed)?;
            self.drafts.push(draft);
        } else {
            self.open = Some(Open::Usd(writer, draft));
        }
        Ok(())
    }
}
