//! glTF 2.0: bodies and the camera with their animation, and the surfaces and points of a single frame.

mod document;
mod material;

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Arc;

use document::Document;
use flotsam_scene::{Camera, Content, Geometry, Object, Shot, Space, linear};
use glam::{Vec3, Vec4};
use serde_json::{Value, json};

use super::columns::Column;
use super::rigid::{Body, Transform, bodies};
use super::{FrameRange, GLTF_TIME_ORIGIN, deforming_objects, geometry_of};

/// glTF's numbers for these modes of a primitive.
const POINTS: u32 = 0;
const TRIANGLES: u32 = 4;
/// The near plane as a share of the distance to the camera's target, and the far one as a multiple of the
/// near.
const NEAR_SHARE: f32 = 1e-3;
const FAR_RATIO: f32 = 1e7;

/// One node, and its transform in each frame.
struct Track {
    node: Value,
    translations: Vec<Vec3>,
    rotations: Vec<Vec4>,
    /// A body that is absent is scaled to nothing.
    scales: Vec<Vec3>,
}

impl Track {
    fn new(node: Value) -> Self {
        Self { node, translations: Vec::new(), rotations: Vec::new(), scales: Vec::new() }
    }

    fn add_key(&mut self, transform: Transform, space: Space, is_present: bool) {
        let rotation = Vec4::from(transform.rotation.as_quat().normalize());
        let is_long_way_round = self.rotations.last().is_some_and(|last| last.dot(rotation) < 0.0);
        self.translations.push((transform.translation + space.offset).as_vec3());
        self.rotations.push(if is_long_way_round { -rotation } else { rotation });
        self.scales.push(if is_present { Vec3::ONE } else { Vec3::ZERO });
    }
}

pub struct GltfWriter {
    frames: FrameRange,
    space: Space,
    document: Document,
    /// Each material's index by its JSON, so that things which look alike share one.
    materials: HashMap<String, usize>,
    /// The bodies' tracks, and then the camera's.
    tracks: Vec<Track>,
}

impl GltfWriter {
    /// glTF is always in metres with Y up, so only the offset and the time scale of `space` count.
    pub fn new(frames: FrameRange, space: Space) -> Self {
        let space = Space { is_z_up: false, units_per_metre: 1.0, ..space };
        Self { frames, space, document: Document::default(), materials: HashMap::new(), tracks: Vec::new() }
    }

    fn add_mesh(&mut self, name: &str, mut primitive: Value, material: Value) -> usize {
        let known = self.materials.entry(material.to_string());
        primitive["material"] = (*known.or_insert_with(|| self.document.push("materials", material))).into();
        self.document.push("meshes", json!({"name": name, "primitives": [primitive]}))
    }

    /// Corners share a vertex where they have the same position, normal and colour.
    fn body_primitive(&mut self, body: Body) -> Value {
        let positions = body.positions(self.space);
        let normals = body.corner_normals(self.space);
        let colours = body.corner_colours();
        let mut known = HashMap::new();
        let mut vertices = Vec::<[Vec3; 3]>::new();
        let mut indices = Vec::<u32>::new();
        for (corner, &source) in body.prop.mesh.triangles.as_flattened().iter().enumerate() {
            let colour = colours.as_ref().map_or(Vec3::ONE, |colours| colours[corner]);
            let vertex = [positions[source as usize], normals[corner].normalize_or(Vec3::Y), colour];
            indices.push(*known.entry(bytemuck::cast::<_, [u32; 9]>(vertex)).or_insert_with(|| {
                vertices.push(vertex);
                vertices.len() as u32 - 1
            }));
        }
        let mut accessor = |part: usize| self.document.vectors(vertices.iter().map(|vertex| vertex[part]));
        let mut attributes = json!({"POSITION": accessor(0), "NORMAL": accessor(1)});
        if colours.is_some() {
            attributes["COLOR_0"] = accessor(2).into();
        }
        json!({"attributes": attributes, "indices": self.document.indices(&indices)})
    }

    /// Copies of one mesh share its accessors.
    fn add_bodies(&mut self, shot: &Shot) {
        let mut primitives: HashMap<String, Value> = HashMap::new();
        for body in bodies(shot) {
            let prop = body.prop;
            let fallback_colour = body.has_mesh_colours().then_some(prop.material.colour);
            let key = format!("{:?}", (Arc::as_ptr(&prop.mesh), prop.origin, fallback_colour));
            let primitive = primitives.entry(key).or_insert_with(|| self.body_primitive(body)).clone();
            let mesh =
                self.add_mesh(body.name, primitive, material::solid(prop.material, body.has_mesh_colours()));
            self.tracks.push(Track::new(json!({"name": body.name, "mesh": mesh})));
        }
    }

    fn add_camera(&mut self, camera: Camera, aspect: f32) {
        let near = NEAR_SHARE * camera.position.distance(camera.target);
        let perspective = json!({
            "yfov": camera.field_of_view.to_radians(),
            "aspectRatio": aspect,
            "znear": near,
            "zfar": FAR_RATIO * near,
        });
        let index = self.document.push("cameras", json!({"type": "perspective", "perspective": perspective}));
        self.tracks.push(Track::new(json!({"name": "camera", "camera": index})));
    }

    /// Adds the attributes that a viewer has no use for, as floats, which are all that glTF allows.
    fn add_custom_attributes(&mut self, geometry: &Geometry, attributes: &mut Value) {
        if let Some(radii) = geometry.radii() {
            attributes["_RADIUS"] = self.document.floats(radii, 1).into();
        }
        if let Some(ids) = geometry.ids() {
            let ids: Vec<f32> = ids.iter().map(|&id| id as f32).collect();
            attributes["_ID"] = self.document.floats(&ids, 1).into();
        }
        for column in Column::all(geometry, &["velocity", "radius", "id"]) {
            let accessor = self.document.floats(&column.numbers.to_floats(), column.components);
            attributes[format!("_{}", column.name.to_uppercase())] = accessor.into();
        }
    }

    fn add_geometry(&mut self, object: &Object, geometry: &Geometry) {
        let space = self.space;
        let document = &mut self.document;
        let mut attributes = json!({"POSITION": document.vectors(geometry.positions.iter().copied())});
        if let Some(normals) = geometry.normals() {
            attributes["NORMAL"] =
                document.vectors(normals.iter().map(|normal| normal.normalize_or(Vec3::Y))).into();
        }
        if let Some(colours) = geometry.colours() {
            attributes["COLOR_0"] = document.vectors(colours.iter().copied().map(linear)).into();
        }
        if let Some(velocities) = geometry.velocities() {
            let velocities = velocities.iter().map(|&velocity| space.velocity(velocity));
            attributes["_VELOCITY"] = document.vectors(velocities).into();
        }
        if matches!(&object.content, Content::Points(points) if points.is_raw) {
            self.add_custom_attributes(geometry, &mut attributes);
        }
        let mut primitive = json!({"attributes": attributes, "mode": POINTS});
        if let Some(triangles) = &geometry.triangles {
            primitive["mode"] = TRIANGLES.into();
            primitive["indices"] = self.document.indices(triangles.as_flattened()).into();
        }
        let name = &*object.name;
        let mesh =
            self.add_mesh(name, primitive, material::describe(&object.content, geometry.colours().is_some()));
        self.document
            .push("nodes", json!({"name": name, "mesh": mesh, "translation": space.offset.to_array()}));
    }

    /// Takes each frame in turn. Surfaces and points go in only if there is just one.
    pub fn add(&mut self, frame: i32, shot: &Shot) -> io::Result<()> {
        if frame == self.frames.first {
            self.add_bodies(shot);
            if let Some(camera) = shot.camera {
                self.add_camera(camera, shot.camera_aspect());
            }
        }
        if self.frames.first == self.frames.last {
            for object in deforming_objects(shot) {
                let geometry = geometry_of(object)?;
                if !geometry.is_empty() {
                    self.add_geometry(object, &geometry);
                }
            }
        }
        let space = self.space;
        let mut tracks = self.tracks.iter_mut();
        for (body, track) in bodies(shot).zip(&mut tracks) {
            track.add_key(body.transform(space), space, body.prop.is_present);
        }
        if let Some((camera, track)) = shot.camera.zip(tracks.next()) {
            track.add_key(Transform::of_camera(&camera, space), space, true);
        }
        Ok(())
    }

    /// Adds each track's node, and a channel for each of its properties that changes.
    fn add_animated_nodes(&mut self) {
        // Time cannot be negative.
        let FrameRange { first, last, fps } = self.frames;
        let times: Vec<f32> =
            (first..=last).map(|frame| (f64::from(frame - first.min(0)) / fps) as f32).collect();
        let mut time_accessor = None;
        let mut samplers = Vec::new();
        let mut channels = Vec::new();
        for Track { mut node, translations, rotations, scales } in std::mem::take(&mut self.tracks) {
            let properties: [(&str, &[f32], usize); 3] = [
                ("translation", bytemuck::cast_slice(&translations), 3),
                ("rotation", bytemuck::cast_slice(&rotations), 4),
                ("scale", bytemuck::cast_slice(&scales), 3),
            ];
            let index = self.document.list("nodes").len();
            for (path, keys, components) in properties {
                let first_key = &keys[..components];
                node[path] = first_key.into();
                if keys.chunks(components).any(|key| key != first_key) {
                    let input = *time_accessor.get_or_insert_with(|| self.document.floats(&times, 1));
                    let output = self.document.floats(keys, components);
                    let interpolation = if path == "scale" { "STEP" } else { "LINEAR" };
                    channels
                        .push(json!({"sampler": samplers.len(), "target": {"node": index, "path": path}}));
                    samplers.push(json!({"input": input, "output": output, "interpolation": interpolation}));
                }
            }
            self.document.push("nodes", node);
        }
        if !channels.is_empty() {
            let animation = json!({"name": "simulation", "samplers": samplers, "channels": channels});
            self.document.push("animations", animation);
        }
    }

    /// Writes a `.glb`, or else text with its buffer in it.
    pub fn finish(mut self, out: &mut dyn Write, is_binary: bool) -> io::Result<()> {
        self.add_animated_nodes();
        let document = self.document;
        let mut root =
            json!({"asset": {"version": "2.0", "generator": "Flotsam"}, "scene": 0, "scenes": [{}]});
        if !document.list("nodes").is_empty() {
            root["scenes"][0]["nodes"] = (0..document.list("nodes").len()).collect();
        }
        if self.frames.first < 0 && !document.list("animations").is_empty() {
            root["asset"]["extras"] =
                json!({GLTF_TIME_ORIGIN: f64::from(self.frames.first) / self.frames.fps});
        }
        if document.list("materials").iter().any(|material| material.get("extensions").is_some()) {
            root["extensionsUsed"] = json!([material::TRANSMISSION, material::REFRACTION]);
        }
        document.save(root, out, is_binary)
    }
}
