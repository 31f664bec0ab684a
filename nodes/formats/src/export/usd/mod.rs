//! A shot as one USD layer, under `/shot`. Time codes are frames.

mod binary;
mod layer;
mod text;

use std::fs::File;
use std::io;

use flotsam_sim::geometry::Bounds;
use glam::{DQuat, DVec3, Quat, Vec2, Vec3};
use layer::{Encoding, Layer, Prim, Timing, Value};

use super::{Cargo, Geometry, GridClass, Grids, Identifiers, Rigid, Space, Span};
use crate::{Camera, linear};

/// In millimetres. Only its ratio to the focal length matters.
const SENSOR_HEIGHT: f32 = 24.0;

pub struct UsdWriter {
    layer: Layer,
    encoding: Box<dyn Encoding>,
    span: Span,
    space: Space,
    frame: i32,
    /// For the attributes that are being set.
    timing: Timing,
    /// The prims of the cargo's things, in their order.
    things: Vec<usize>,
    /// By prim, so that each turn goes the short way round.
    orientations: Vec<Quat>,
}

impl UsdWriter {
    pub fn binary(out: File, span: Span, space: Space) -> io::Result<Self> {
        Ok(Self::new(Box::new(binary::Binary::new(out)?), span, space))
    }

    /// `spare` is an empty file that it may use meanwhile.
    pub fn text(out: File, spare: File, span: Span, space: Space) -> Self {
        Self::new(Box::new(text::Text::new(out, spare)), span, space)
    }

    fn new(encoding: Box<dyn Encoding>, span: Span, space: Space) -> Self {
        let numbers = vec![
            ("startTimeCode", span.first.into()),
            ("endTimeCode", span.last.into()),
            ("framesPerSecond", span.fps),
            ("timeCodesPerSecond", span.fps),
            ("metersPerUnit", space.units_in_a_metre.recip()),
        ];
        let prims = vec![Prim { name: "shot".into(), kind: "Xform", ..Prim::default() }];
        let layer = Layer { prims, up_axis: if space.is_z_up { "Z" } else { "Y" }, numbers };
        Self {
            layer,
            encoding,
            span,
            space,
            frame: span.first,
            timing: Timing::Default,
            things: Vec::new(),
            orientations: Vec::new(),
        }
    }

    fn child(&mut self, parent: usize, kind: &'static str, name: &str, taken: &mut Identifiers) -> usize {
        let own = taken.give(name);
        let place = self.layer.prims.len();
        let display_name = (own != name).then(|| name.to_owned());
        self.layer.prims.push(Prim { name: own, display_name, kind, ..Prim::default() });
        self.layer.prims[parent].children.push(place);
        place
    }

    fn set(&mut self, prim: usize, kind: &'static str, name: &str, value: Value) -> io::Result<()> {
        let attribute =
            self.layer.prims[prim].set((kind, name, None), (self.frame, value), &mut *self.encoding)?;
        if !attribute.is_uniform() {
            attribute.timing = self.timing;
        }
        Ok(())
    }

    fn spread(
        &mut self,
        prim: usize,
        (kind, name): (&'static str, &str),
        over: &'static str,
        value: Value,
    ) -> io::Result<()> {
        self.layer.prims[prim]
            .set((kind, name, Some(over)), (self.frame, value), &mut *self.encoding)
            .map(|attribute| attribute.timing = self.timing)
    }

    fn define(&mut self, cargo: &Cargo) -> io::Result<()> {
        let names = &mut Identifiers::default();
        let body_names = &mut Identifiers::default();
        self.set(0, "double3", "xformOp:translate", Value::Double3(self.space.wide(self.space.offset)))?;
        self.set(0, "token[]", "xformOpOrder", Value::Tokens(&["xformOp:translate"]))?;
        let camera = cargo.camera.map(|_| self.child(0, "Camera", "camera", names));
        let group = if cargo.bodies.is_empty() { 0 } else { self.child(0, "Xform", "bodies", names) };
        for body in &cargo.bodies {
            let prim = self.child(group, "Mesh", &body.name, body_names);
            let (positions, normals) = body.modelled(self.space);
            self.points(prim, &positions, 0.0)?;
            self.faces(prim, &body.mesh.triangles)?;
            self.spread(prim, ("normal3f[]", "normals"), "faceVarying", Value::Float3s(&normals))?;
            let (over, colours) = body
                .corner_colours()
                .map_or(("constant", vec![linear(body.material.colour)]), |own| ("faceVarying", own));
            self.spread(prim, ("color3f[]", "primvars:displayColor"), over, Value::Float3s(&colours))?;
            self.things.push(prim);
        }
        for own in &cargo.geometry {
            let prim =
                self.child(0, if own.triangles.is_some() { "Mesh" } else { "Points" }, &own.name, names);
            self.things.push(prim);
        }
        for volume in &cargo.volumes {
            let prim = self.child(0, "Volume", &volume.name, names);
            let field_names = &mut Identifiers::default();
            for grid in &volume.grids {
                let field = self.child(prim, "OpenVDBAsset", grid.name, field_names);
                self.layer.prims[prim].relationships.push((format!("field:{}", grid.name), field));
                let (class, kind, role) = match grid.class {
                    GridClass::Fog => ("fogVolume", "float", "None"),
                    GridClass::LevelSet => ("levelSet", "float", "None"),
                    GridClass::Velocity => ("unknown", "float3", "Vector"),
                    GridClass::Colour => ("unknown", "float3", "Color"),
                };
                let words = [
                    ("fieldName", grid.name),
                    ("fieldClass", class),
                    ("fieldDataType", kind),
                    ("vectorDataRoleHint", role),
                ];
                words
                    .into_iter()
                    .try_for_each(|(name, word)| self.set(field, "token", name, Value::Token(word)))?;
            }
            self.things.push(prim);
        }
        self.things.extend(camera);
        self.orientations = vec![Quat::IDENTITY; self.layer.prims.len()];
        Ok(())
    }

    fn extent(&mut self, prim: usize, bounds: Bounds) -> io::Result<()> {
        let corners =
            if bounds.min.cmple(bounds.max).all() { [bounds.min, bounds.max] } else { [Vec3::ZERO; 2] };
        self.set(prim, "float3[]", "extent", Value::Float3s(&corners))
    }

    fn points(&mut self, prim: usize, positions: &[Vec3], radius: f32) -> io::Result<()> {
        self.extent(prim, Bounds::around(positions.iter().copied()).grown(radius))?;
        self.set(prim, "point3f[]", "points", Value::Float3s(positions))
    }

    fn faces(&mut self, prim: usize, triangles: &[[u32; 3]]) -> io::Result<()> {
        self.set(prim, "token", "subdivisionScheme", Value::Token("none"))?;
        self.set(prim, "int[]", "faceVertexCounts", Value::Ints(&vec![3; triangles.len()]))?;
        self.set(prim, "int[]", "faceVertexIndices", Value::Ints(triangles.as_flattened()))
    }

    fn place(&mut self, prim: usize, (position, rotation): (DVec3, DQuat)) -> io::Result<()> {
        let rotation = rotation.as_quat().normalize();
        let last = &mut self.orientations[prim];
        *last = if last.dot(rotation) < 0.0 { -rotation } else { rotation };
        self.set(prim, "quatf", "xformOp:orient", Value::Quat(self.orientations[prim]))?;
        self.set(prim, "double3", "xformOp:translate", Value::Double3(position))?;
        match self.frame == self.span.first {
            true => self.set(
                prim,
                "token[]",
                "xformOpOrder",
                Value::Tokens(&["xformOp:translate", "xformOp:orient"]),
            ),
            false => Ok(()),
        }
    }

    fn body(&mut self, prim: usize, body: &Rigid) -> io::Result<()> {
        self.set(
            prim,
            "token",
            "visibility",
            Value::Token(if body.is_present { "inherited" } else { "invisible" }),
        )?;
        self.place(prim, body.placement(self.space))
    }

    fn geometry(&mut self, prim: usize, own: &Geometry) -> io::Result<()> {
        let space = self.space;
        let each = |all: &[Vec3], convert: &dyn Fn(Vec3) -> Vec3| {
            all.iter().copied().map(convert).collect::<Vec<_>>()
        };
        let widths: Vec<f32> =
            own.radii.iter().flatten().map(|own| 2.0 * own * space.units_in_a_metre as f32).collect();
        let widest = widths.iter().copied().fold(0.0, f32::max);
        self.points(prim, &each(&own.positions, &|own| space.vector(own)), 0.5 * widest)?;
        own.triangles.iter().try_for_each(|all| self.faces(prim, all))?;
        if let Some(all) = &own.velocities {
            self.set(
                prim,
                "vector3f[]",
                "velocities",
                Value::Float3s(&each(all, &|own| space.velocity(own))),
            )?;
        }
        if let Some(all) = &own.normals {
            self.spread(
                prim,
                ("normal3f[]", "normals"),
                "vertex",
                Value::Float3s(&each(all, &|own| space.direction(own))),
            )?;
        }
        if let Some(all) = &own.colours {
            self.spread(
                prim,
                ("color3f[]", "primvars:displayColor"),
                "vertex",
                Value::Float3s(&each(all, &linear)),
            )?;
        }
        if own.radii.is_some() {
            self.spread(prim, ("float[]", "widths"), "vertex", Value::Floats(&widths))?;
        }
        own.ids.iter().try_for_each(|all| self.set(prim, "int64[]", "ids", Value::Longs(all)))?;
        for (name, all) in &own.values {
            self.spread(prim, ("float[]", &format!("primvars:{name}")), "vertex", Value::Floats(all))?;
        }
        // Renderers use velocities only if they are sampled at the same times as the points.
        let moving = self.layer.prims[prim]
            .attributes
            .iter_mut()
            .filter(|attribute| attribute.timing == Timing::Default)
            .filter(|attribute| ["points", "velocities"].contains(&&*attribute.name));
        moving.for_each(|attribute| attribute.timing = Timing::Samples);
        Ok(())
    }

    fn volume(&mut self, prim: usize, volume: &Grids, file: &str) -> io::Result<()> {
        let corners = volume.grids.iter().flat_map(|grid| {
            let ends =
                grid.blocks.keys().flat_map(|&first| [0, 8].map(|step| glam::IVec3::from(first) + step));
            ends.map(|voxel| grid.corner + voxel.as_vec3() * grid.voxel)
        });
        let space = self.space;
        self.extent(prim, Bounds::around(corners.map(|own| space.vector(own))))?;
        let fields = self.layer.prims[prim].children.clone();
        fields.into_iter().try_for_each(|field| self.set(field, "asset", "filePath", Value::Asset(file)))
    }

    fn camera(&mut self, prim: usize, (camera, aspect): (Camera, f32)) -> io::Result<()> {
        let units = self.space.units_in_a_metre as f32;
        let focal_length = 0.5 * SENSOR_HEIGHT / (0.5 * camera.field_of_view).to_radians().tan();
        let distance = camera.position.distance(camera.target);
        // A lens is measured in tenths of the scene's unit.
        let numbers = [
            ("focalLength", 0.01 * units * focal_length),
            ("verticalAperture", 0.01 * units * SENSOR_HEIGHT),
            ("horizontalAperture", 0.01 * units * SENSOR_HEIGHT * aspect),
            ("focusDistance", units * camera.focus.unwrap_or(distance)),
            ("fStop", if camera.aperture > 0.0 { 1e-3 * focal_length / camera.aperture } else { 0.0 }),
        ];
        numbers.into_iter().try_for_each(|(name, own)| self.set(prim, "float", name, Value::Float(own)))?;
        let near = units * 10f32.powf(distance.log10().floor() - 2.0);
        self.set(prim, "float2", "clippingRange", Value::Float2(Vec2::new(near, 1e7 * near)))?;
        self.place(prim, (self.space.wide(camera.position.as_dvec3()), self.space.attitude(&camera)))
    }

    /// Takes each frame in turn, with the OpenVDB file of each of its volumes. Their paths are relative, and have no `@`.
    pub fn add(&mut self, cargo: &Cargo, volume_files: &[String]) -> io::Result<()> {
        self.frame = cargo.frame;
        if cargo.frame == self.span.first {
            self.define(cargo)?;
        }
        // What is set from here on may change, which a file of one frame cannot tell.
        if self.span.first == self.span.last {
            self.timing = Timing::Both;
        }
        let prims = &mut self.things.clone().into_iter();
        cargo.bodies.iter().zip(&mut *prims).try_for_each(|(own, prim)| self.body(prim, own))?;
        cargo.geometry.iter().zip(&mut *prims).try_for_each(|(own, prim)| self.geometry(prim, own))?;
        cargo
            .volumes
            .iter()
            .zip(volume_files)
            .zip(&mut *prims)
            .try_for_each(|((own, file), prim)| self.volume(prim, own, file))?;
        cargo.camera.into_iter().zip(prims).try_for_each(|(own, prim)| self.camera(prim, own))
    }

    pub fn finish(self) -> io::Result<()> {
        self.encoding.finish(&self.layer)
    }
}
