//! A shot as one USD layer, under `/shot`. Time codes are frames.

mod binary;
mod layer;
mod text;

use std::fs::File;
use std::io;
use std::sync::Arc;

use flotsam_core::Bounds;
use flotsam_scene::{Camera, Geometry, Grid, GridClass, Grids, Kind, Object, Shot, Space, linear};
use glam::{IVec3, Quat, Vec2, Vec3};
use layer::{Declaration, Encoding, Layer, Prim, Timing, Value};

use super::columns::{Column, Numbers};
use super::rigid::{Body, Transform, bodies};
use super::{FrameRange, Identifiers, deforming_objects, fluid_grids, geometry_of};

/// The index of `/shot`.
const ROOT: usize = 0;
/// In millimetres. Only its ratio to the focal length matters.
const SENSOR_HEIGHT: f32 = 24.0;
/// The near plane is this many powers of ten under the distance to the camera's target, rounded down.
const NEAR_DECADES: f32 = 2.0;
/// The far plane, as a multiple of the near one.
const FAR_RATIO: f32 = 1e7;

const NORMALS: Declaration = Declaration::new("normal3f[]", "normals");
const DISPLAY_COLOUR: Declaration = Declaration::new("color3f[]", "primvars:displayColor");

/// The prims of the objects that every frame has, in their order.
#[derive(Clone, Default)]
struct Prims {
    bodies: Vec<usize>,
    volumes: Vec<usize>,
    camera: Option<usize>,
}

/// The prim of a mesh or of points, which some frames may lack.
#[derive(Clone)]
struct DeformingPrim {
    name: Arc<str>,
    kind: Kind,
    prim: usize,
}

pub struct UsdWriter {
    layer: Layer,
    encoding: Box<dyn Encoding>,
    frames: FrameRange,
    space: Space,
    /// The frame and the timing of the attributes that are being set.
    frame: i32,
    timing: Timing,
    prims: Prims,
    deforming: Vec<DeformingPrim>,
    /// The names that the root's children have taken.
    names: Identifiers,
    /// Each prim's last orientation, so that it turns the short way round.
    orientations: Vec<Quat>,
}

impl UsdWriter {
    pub fn binary(out: File, frames: FrameRange, space: Space) -> io::Result<Self> {
        Ok(Self::new(Box::new(binary::Binary::new(out)?), frames, space))
    }

    /// `spool` is an empty file that it may use meanwhile.
    pub fn text(out: File, spool: File, frames: FrameRange, space: Space) -> Self {
        Self::new(Box::new(text::Text::new(out, spool)), frames, space)
    }

    fn new(encoding: Box<dyn Encoding>, frames: FrameRange, space: Space) -> Self {
        let layer = Layer {
            prims: vec![Prim { name: "shot".into(), type_name: "Xform", ..Prim::default() }],
            up_axis: if space.is_z_up { "Z" } else { "Y" },
            metadata: vec![
                ("startTimeCode", frames.first.into()),
                ("endTimeCode", frames.last.into()),
                ("framesPerSecond", frames.fps),
                ("timeCodesPerSecond", frames.fps),
                ("metersPerUnit", space.units_per_metre.recip()),
            ],
        };
        Self {
            layer,
            encoding,
            frames,
            space,
            frame: frames.first,
            timing: Timing::Default,
            prims: Prims::default(),
            deforming: Vec::new(),
            names: Identifiers::default(),
            orientations: Vec::new(),
        }
    }

    /// `identifier` is the name as USD allows it, and unique among the parent's children.
    fn add_prim(&mut self, parent: usize, type_name: &'static str, name: &str, identifier: String) -> usize {
        let display_name = (identifier != name).then(|| name.to_owned());
        let index = self.layer.prims.len();
        self.layer.prims.push(Prim { name: identifier, display_name, type_name, ..Prim::default() });
        self.layer.prims[parent].children.push(index);
        index
    }

    fn add_to_root(&mut self, type_name: &'static str, name: &str) -> usize {
        let identifier = self.names.unique(name);
        self.add_prim(ROOT, type_name, name, identifier)
    }

    fn add_deforming(&mut self, object: &Object) -> usize {
        let kind = object.kind();
        let prim = self.add_to_root(if kind == Kind::Points { "Points" } else { "Mesh" }, &object.name);
        self.deforming.push(DeformingPrim { name: object.name.clone(), kind, prim });
        prim
    }

    fn set_declared(&mut self, prim: usize, declaration: Declaration, value: Value) -> io::Result<()> {
        let attribute = self.layer.prims[prim].set(declaration, self.frame, value, &mut *self.encoding)?;
        if !attribute.is_uniform() {
            attribute.timing = self.timing;
        }
        Ok(())
    }

    fn set(&mut self, prim: usize, type_name: &'static str, name: &str, value: Value) -> io::Result<()> {
        self.set_declared(prim, Declaration::new(type_name, name), value)
    }

    /// Makes the prims, and sets what never changes.
    fn define(&mut self, shot: &Shot) -> io::Result<()> {
        let offset = self.space.vector_f64(self.space.offset);
        self.set(ROOT, "double3", "xformOp:translate", Value::Double3(offset))?;
        self.set(ROOT, "token[]", "xformOpOrder", Value::Tokens(&["xformOp:translate"]))?;
        self.prims.camera = shot.camera.map(|_| self.add_to_root("Camera", "camera"));
        if bodies(shot).next().is_some() {
            let group = self.add_to_root("Xform", "bodies");
            let mut names = Identifiers::default();
            for body in bodies(shot) {
                let prim = self.add_prim(group, "Mesh", body.name, names.unique(body.name));
                self.define_body(prim, body)?;
                self.prims.bodies.push(prim);
            }
        }
        for object in deforming_objects(shot) {
            self.add_deforming(object);
        }
        for (name, grids) in fluid_grids(shot) {
            let prim = self.add_to_root("Volume", name);
            self.define_fields(prim, grids)?;
            self.prims.volumes.push(prim);
        }
        self.orientations = vec![Quat::IDENTITY; self.layer.prims.len()];
        Ok(())
    }

    fn define_body(&mut self, prim: usize, body: Body) -> io::Result<()> {
        self.set_points(prim, &body.positions(self.space), 0.0)?;
        self.set_faces(prim, &body.prop.mesh.triangles)?;
        self.set_declared(
            prim,
            NORMALS.over("faceVarying"),
            Value::vectors(&body.corner_normals(self.space)),
        )?;
        match body.corner_colours() {
            Some(colours) => {
                self.set_declared(prim, DISPLAY_COLOUR.over("faceVarying"), Value::vectors(&colours))
            }
            None => {
                let colour = [linear(body.prop.material.colour)];
                self.set_declared(prim, DISPLAY_COLOUR.over("constant"), Value::vectors(&colour))
            }
        }
    }

    fn define_fields(&mut self, volume: usize, grids: &Grids) -> io::Result<()> {
        let mut names = Identifiers::default();
        for grid in &grids.grids {
            let field = self.add_prim(volume, "OpenVDBAsset", grid.name, names.unique(grid.name));
            self.layer.prims[volume].relationships.push((format!("field:{}", grid.name), field));
            let [class, data_type, role] = match grid.class {
                GridClass::Fog => ["fogVolume", "float", "None"],
                GridClass::LevelSet => ["levelSet", "float", "None"],
                GridClass::Velocity => ["unknown", "float3", "Vector"],
                GridClass::Colour => ["unknown", "float3", "Color"],
            };
            self.set(field, "token", "fieldName", Value::Token(grid.name))?;
            self.set(field, "token", "fieldClass", Value::Token(class))?;
            self.set(field, "token", "fieldDataType", Value::Token(data_type))?;
            self.set(field, "token", "vectorDataRoleHint", Value::Token(role))?;
        }
        Ok(())
    }

    fn set_extent(&mut self, prim: usize, bounds: Bounds) -> io::Result<()> {
        let corners =
            if bounds.min.cmple(bounds.max).all() { [bounds.min, bounds.max] } else { [Vec3::ZERO; 2] };
        self.set(prim, "float3[]", "extent", Value::vectors(&corners))
    }

    fn set_points(&mut self, prim: usize, positions: &[Vec3], radius: f32) -> io::Result<()> {
        self.set_extent(prim, Bounds::around(positions.iter().copied()).grown(radius))?;
        self.set(prim, "point3f[]", "points", Value::vectors(positions))
    }

    fn set_faces(&mut self, prim: usize, triangles: &[[u32; 3]]) -> io::Result<()> {
        self.set(prim, "token", "subdivisionScheme", Value::Token("none"))?;
        self.set(prim, "int[]", "faceVertexCounts", Value::Ints(&vec![3; triangles.len()]))?;
        self.set(prim, "int[]", "faceVertexIndices", Value::Ints(bytemuck::cast_slice(triangles)))
    }

    fn set_transform(&mut self, prim: usize, transform: Transform) -> io::Result<()> {
        let rotation = transform.rotation.as_quat().normalize();
        let rotation = if self.orientations[prim].dot(rotation) < 0.0 { -rotation } else { rotation };
        self.orientations[prim] = rotation;
        self.set(prim, "quatf", "xformOp:orient", Value::Quat(rotation))?;
        self.set(prim, "double3", "xformOp:translate", Value::Double3(transform.translation))?;
        if self.frame == self.frames.first {
            self.set(
                prim,
                "token[]",
                "xformOpOrder",
                Value::Tokens(&["xformOp:translate", "xformOp:orient"]),
            )?;
        }
        Ok(())
    }

    fn set_body(&mut self, prim: usize, body: Body) -> io::Result<()> {
        let visibility = if body.prop.is_present { "inherited" } else { "invisible" };
        self.set(prim, "token", "visibility", Value::Token(visibility))?;
        self.set_transform(prim, body.transform(self.space))
    }

    fn set_primvar(&mut self, prim: usize, column: &Column) -> io::Result<()> {
        let (type_name, value) = match (&column.numbers, column.components) {
            (Numbers::Int(numbers), 1) => ("int[]", Value::Ints(numbers)),
            (Numbers::Int(numbers), _) => ("int3[]", Value::Int3s(numbers.as_chunks().0)),
            (Numbers::Float(numbers), 1) => ("float[]", Value::Floats(numbers)),
            (Numbers::Float(numbers), _) => ("float3[]", Value::Float3s(numbers.as_chunks().0)),
            (Numbers::Double(numbers), 1) => ("double[]", Value::Doubles(numbers)),
            (Numbers::Double(numbers), _) => ("double3[]", Value::Double3s(numbers.as_chunks().0)),
        };
        let name = format!("primvars:{}", column.name);
        self.set_declared(prim, Declaration::new(type_name, &name).over("vertex"), value)
    }

    fn set_geometry(&mut self, prim: usize, geometry: &Geometry) -> io::Result<()> {
        let space = self.space;
        let radii = geometry.radii().unwrap_or_default();
        let widths: Vec<f32> = radii.iter().map(|radius| space.length(2.0 * radius)).collect();
        let positions: Vec<Vec3> =
            geometry.positions.iter().map(|&position| space.vector(position)).collect();
        self.set_points(prim, &positions, 0.5 * widths.iter().copied().fold(0.0, f32::max))?;
        if let Some(triangles) = &geometry.triangles {
            self.set_faces(prim, triangles)?;
        }
        if let Some(velocities) = geometry.velocities() {
            let velocities: Vec<Vec3> = velocities.iter().map(|&velocity| space.velocity(velocity)).collect();
            self.set(prim, "vector3f[]", "velocities", Value::vectors(&velocities))?;
        }
        if let Some(normals) = geometry.normals() {
            let normals: Vec<Vec3> = normals.iter().map(|&normal| space.direction(normal)).collect();
            self.set_declared(prim, NORMALS.over("vertex"), Value::vectors(&normals))?;
        }
        if let Some(colours) = geometry.colours() {
            let colours: Vec<Vec3> = colours.iter().copied().map(linear).collect();
            self.set_declared(prim, DISPLAY_COLOUR.over("vertex"), Value::vectors(&colours))?;
        }
        if geometry.radii().is_some() {
            self.set_declared(
                prim,
                Declaration::new("float[]", "widths").over("vertex"),
                Value::Floats(&widths),
            )?;
        }
        if let Some(ids) = geometry.ids() {
            self.set(prim, "int64[]", "ids", Value::Int64s(bytemuck::cast_slice(&ids)))?;
        }
        for column in Column::all(geometry, &["displayColor"]) {
            self.set_primvar(prim, &column)?;
        }
        // Renderers use velocities only if they are sampled at the same times as the points.
        for attribute in &mut self.layer.prims[prim].attributes {
            if attribute.timing == Timing::Default && ["points", "velocities"].contains(&&*attribute.name) {
                attribute.timing = Timing::Samples;
            }
        }
        Ok(())
    }

    /// Finds each object's prim by its name. A prim is empty in the frames that lack its object.
    fn set_deforming(&mut self, shot: &Shot) -> io::Result<()> {
        let mut unset = self.deforming.clone();
        for object in deforming_objects(shot) {
            let prim =
                match unset.iter().position(|known| known.name == object.name && known.kind == object.kind())
                {
                    Some(index) => unset.remove(index).prim,
                    None => {
                        let prim = self.add_deforming(object);
                        // The first time sample holds for all earlier frames too.
                        self.frame -= 1;
                        self.set_empty(prim, object.kind())?;
                        self.frame += 1;
                        prim
                    }
                };
            self.set_geometry(prim, &geometry_of(object)?)?;
        }
        unset.into_iter().try_for_each(|absent| self.set_empty(absent.prim, absent.kind))
    }

    fn set_empty(&mut self, prim: usize, kind: Kind) -> io::Result<()> {
        self.set_geometry(
            prim,
            &Geometry { triangles: (kind != Kind::Points).then(Arc::default), ..Geometry::default() },
        )
    }

    fn set_volume(&mut self, prim: usize, grids: &Grids, file: &str) -> io::Result<()> {
        let corners = grids.grids.iter().flat_map(|grid| {
            let ends = |&first: &[i32; 3]| [IVec3::from(first), IVec3::from(first) + Grid::BLOCK_SIDE];
            grid.blocks.keys().flat_map(ends).map(|voxel| grid.corner + voxel.as_vec3() * grid.voxel_size)
        });
        self.set_extent(prim, Bounds::around(corners.map(|corner| self.space.vector(corner))))?;
        for field in self.layer.prims[prim].children.clone() {
            self.set(field, "asset", "filePath", Value::Asset(file))?;
        }
        Ok(())
    }

    fn set_camera(&mut self, prim: usize, camera: Camera, aspect: f32) -> io::Result<()> {
        let units = self.space.units_per_metre as f32;
        let focal_length = 0.5 * SENSOR_HEIGHT / (0.5 * camera.field_of_view).to_radians().tan();
        let distance = camera.position.distance(camera.target);
        // A lens is measured in tenths of the scene's unit.
        let from_millimetres = 0.01 * units;
        let numbers = [
            ("focalLength", from_millimetres * focal_length),
            ("verticalAperture", from_millimetres * SENSOR_HEIGHT),
            ("horizontalAperture", from_millimetres * SENSOR_HEIGHT * aspect),
            ("focusDistance", units * camera.focus.unwrap_or(distance)),
            ("fStop", if camera.aperture > 0.0 { 1e-3 * focal_length / camera.aperture } else { 0.0 }),
        ];
        for (name, number) in numbers {
            self.set(prim, "float", name, Value::Float(number))?;
        }
        let near = units * 10f32.powf(distance.log10().floor() - NEAR_DECADES);
        self.set(prim, "float2", "clippingRange", Value::Float2(Vec2::new(near, FAR_RATIO * near)))?;
        self.set_transform(prim, Transform::of_camera(&camera, self.space))
    }

    /// Takes each frame in turn, with the OpenVDB file of each of its fluids' grids. Their paths are
    /// relative, and have no `@`.
    pub fn add(&mut self, frame: i32, shot: &Shot, volume_files: &[String]) -> io::Result<()> {
        self.frame = frame;
        if frame == self.frames.first {
            self.define(shot)?;
        }
        // What is set from here on may change, which a file of one frame cannot tell.
        if self.frames.first == self.frames.last {
            self.timing = Timing::Both;
        }
        let prims = self.prims.clone();
        for (prim, body) in prims.bodies.into_iter().zip(bodies(shot)) {
            self.set_body(prim, body)?;
        }
        self.set_deforming(shot)?;
        for ((prim, file), (_, grids)) in prims.volumes.into_iter().zip(volume_files).zip(fluid_grids(shot)) {
            self.set_volume(prim, grids, file)?;
        }
        if let Some((prim, camera)) = prims.camera.zip(shot.camera) {
            self.set_camera(prim, camera, shot.camera_aspect())?;
        }
        Ok(())
    }

    pub fn finish(self) -> io::Result<()> {
        self.encoding.finish(&self.layer)
    }
}
