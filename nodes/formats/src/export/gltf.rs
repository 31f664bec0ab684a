//! glTF 2.0: bodies and the camera with their animation, and the surfaces and points of a single frame.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Arc;

use base64::Engine;
use glam::{DQuat, DVec3, Vec3, Vec4};
use serde_json::{Value, json};

use super::{Cargo, GLTF_TIME_ORIGIN, Geometry, Look, Rigid, Space, Span};
use crate::{Material, linear};

const FLOAT: u32 = 5126;
const UNSIGNED: u32 = 5125;
/// A liquid is smooth, but a perfect mirror would show each facet.
const LIQUID_ROUGHNESS: f32 = 0.05;
const TRANSMISSION: &str = "KHR_materials_transmission";
const REFRACTION: &str = "KHR_materials_ior";

/// `is_painted` says whether the vertices have colours, which glTF multiplies by the material's.
fn material(look: Look, is_painted: bool) -> Value {
    let surface = match look {
        Look::Matte => Material { colour: Vec3::ONE, roughness: 1.0, ..Material::default() },
        Look::Solid(material) => material,
        Look::Liquid(liquid) => Material {
            colour: liquid.colour,
            roughness: LIQUID_ROUGHNESS,
            glass: Some(liquid.refractive_index),
            ..Material::default()
        },
    };
    let colour = if is_painted { Vec3::ONE } else { linear(surface.colour) };
    let factors = json!({
        "baseColorFactor": colour.extend(1.0).to_array(),
        "metallicFactor": surface.metallic,
        "roughnessFactor": surface.roughness,
    });
    let mut material = json!({"pbrMetallicRoughness": factors, "doubleSided": true});
    if let Some(refractive_index) = surface.glass {
        // The share of the light that a liquid does not scatter.
        let clear = if let Look::Liquid(liquid) = look { (-2.0 * liquid.murk).exp() } else { 1.0 };
        material["extensions"] =
            json!({TRANSMISSION: {"transmissionFactor": clear}, REFRACTION: {"ior": refractive_index}});
    }
    material
}

/// One node's translation, rotation and scale in each frame.
#[derive(Default)]
struct Track {
    name: String,
    content: Option<(&'static str, usize)>,
    translations: Vec<Vec3>,
    rotations: Vec<Vec4>,
    scales: Vec<Vec3>,
}

impl Track {
    fn key(&mut self, (position, rotation): (DVec3, DQuat), is_present: bool) {
        let rotation = Vec4::from(rotation.as_quat().normalize());
        let is_far_way_round = self.rotations.last().is_some_and(|last| last.dot(rotation) < 0.0);
        self.translations.push(position.as_vec3());
        self.rotations.push(if is_far_way_round { -rotation } else { rotation });
        self.scales.push(Vec3::splat(f32::from(is_present)));
    }
}

pub struct GltfWriter {
    span: Span,
    space: Space,
    buffer: Vec<u8>,
    /// The file's lists, by their names.
    lists: HashMap<&'static str, Vec<Value>>,
    /// The places of the materials in their list, by their JSON.
    materials: HashMap<String, usize>,
    tracks: Vec<Track>,
}

impl GltfWriter {
    /// glTF is always in metres with Y up, so only the offset and the time of `space` count.
    pub fn new(span: Span, space: Space) -> Self {
        let space = Space { is_z_up: false, units_in_a_metre: 1.0, ..space };
        Self {
            span,
            space,
            buffer: Vec::new(),
            lists: HashMap::new(),
            materials: HashMap::new(),
            tracks: Vec::new(),
        }
    }

    fn push(&mut self, list: &'static str, entry: Value) -> usize {
        let list = self.lists.entry(list).or_default();
        list.push(entry);
        list.len() - 1
    }

    /// Things that look alike share one.
    fn material(&mut self, look: Look, is_painted: bool) -> usize {
        let material = material(look, is_painted);
        let all = self.lists.entry("materials").or_default();
        *self.materials.entry(material.to_string()).or_insert_with(|| {
            all.push(material);
            all.len() - 1
        })
    }

    fn accessor(&mut self, bytes: &[u8], component: u32, width: usize) -> usize {
        let view = json!({"buffer": 0, "byteOffset": self.buffer.len(), "byteLength": bytes.len()});
        let view = self.push("bufferViews", view);
        self.buffer.extend(bytes);
        let kind = ["SCALAR", "VEC2", "VEC3", "VEC4"][width - 1];
        let mut accessor = json!({"bufferView": view, "componentType": component, "count": bytes.len() / 4 / width, "type": kind});
        if component == FLOAT {
            let numbers: Vec<f32> = bytemuck::pod_collect_to_vec(bytes);
            let part = |part: usize| numbers[part..].iter().step_by(width).copied();
            accessor["min"] = (0..width).map(|own| part(own).fold(f32::MAX, f32::min)).collect();
            accessor["max"] = (0..width).map(|own| part(own).fold(f32::MIN, f32::max)).collect();
        }
        self.push("accessors", accessor)
    }

    fn floats<T: bytemuck::Pod>(&mut self, values: &[T]) -> usize {
        self.accessor(bytemuck::cast_slice(values), FLOAT, size_of::<T>() / 4)
    }

    /// Corners share a vertex where they have the same normal and colour.
    fn primitive(&mut self, body: &Rigid) -> Value {
        let (positions, normals) = body.modelled(self.space);
        let colours = body.corner_colours();
        let mut known = HashMap::new();
        let mut vertices = Vec::<[Vec3; 3]>::new();
        let mut indices = Vec::<u32>::new();
        for (corner, &vertex) in body.mesh.triangles.as_flattened().iter().enumerate() {
            let colour = colours.as_ref().map_or(Vec3::ONE, |own| own[corner]);
            let own = [positions[vertex as usize], normals[corner].normalize_or(Vec3::Y), colour];
            indices.push(*known.entry(bytemuck::cast::<_, [u32; 9]>(own)).or_insert_with(|| {
                vertices.push(own);
                vertices.len() as u32 - 1
            }));
        }
        let mut attributes = json!({});
        for (part, name) in
            ["POSITION", "NORMAL", "COLOR_0"].into_iter().enumerate().take(2 + usize::from(colours.is_some()))
        {
            attributes[name] = self.floats(&vertices.iter().map(|own| own[part]).collect::<Vec<_>>()).into();
        }
        json!({"attributes": attributes, "indices": self.accessor(bytemuck::cast_slice(&indices), UNSIGNED, 1)})
    }

    fn add_bodies(&mut self, bodies: &[Rigid]) {
        let mut made: HashMap<String, Value> = HashMap::new();
        for body in bodies {
            let is_painted = body.material.mesh_colours
                && !(body.mesh.colours.is_empty() && body.mesh.face_colours.is_empty());
            let key = format!(
                "{:?}",
                (Arc::as_ptr(&body.mesh), body.pivot, is_painted.then_some(body.material.colour))
            );
            let mut primitive = made.entry(key).or_insert_with(|| self.primitive(body)).clone();
            primitive["material"] = self.material(Look::Solid(body.material), is_painted).into();
            let mesh = self.push("meshes", json!({"name": body.name, "primitives": [primitive]}));
            self.tracks.push(Track {
                name: body.name.clone(),
                content: Some(("mesh", mesh)),
                ..Track::default()
            });
        }
    }

    fn add_geometry(&mut self, geometry: &Geometry) {
        let mut primitive = json!({"attributes": {"POSITION": self.floats(&geometry.positions)}, "mode": 0});
        let space = self.space;
        let each = |all: &Option<Vec<Vec3>>, convert: &dyn Fn(Vec3) -> Vec3| {
            all.as_ref().map(|all| all.iter().copied().map(convert).collect::<Vec<_>>())
        };
        let lists = [
            ("NORMAL", each(&geometry.normals, &|normal| normal.normalize_or(Vec3::Y))),
            ("COLOR_0", each(&geometry.colours, &linear)),
            ("_VELOCITY", each(&geometry.velocities, &|velocity| space.velocity(velocity))),
        ];
        for (name, values) in lists.into_iter().filter_map(|(name, values)| Some((name, values?))) {
            primitive["attributes"][name] = self.floats(&values).into();
        }
        if let Some(triangles) = &geometry.triangles {
            primitive["mode"] = 4.into();
            primitive["indices"] = self.accessor(bytemuck::cast_slice(triangles), UNSIGNED, 1).into();
        }
        primitive["material"] = self.material(geometry.look, geometry.colours.is_some()).into();
        let mesh = self.push("meshes", json!({"name": geometry.name, "primitives": [primitive]}));
        self.push(
            "nodes",
            json!({"name": geometry.name, "mesh": mesh, "translation": self.space.offset.to_array()}),
        );
    }

    /// Takes each frame in turn. Geometry goes in only if there is just one.
    pub fn add(&mut self, cargo: &Cargo) {
        if cargo.frame == self.span.first {
            self.add_bodies(&cargo.bodies);
            if let Some((camera, aspect)) = cargo.camera {
                let near = 1e-3 * camera.position.distance(camera.target);
                let lens = json!({"yfov": camera.field_of_view.to_radians(), "aspectRatio": aspect, "znear": near, "zfar": 1e7 * near});
                let lens = self.push("cameras", json!({"type": "perspective", "perspective": lens}));
                self.tracks.push(Track {
                    name: "camera".into(),
                    content: Some(("camera", lens)),
                    ..Track::default()
                });
            }
            let is_single = self.span.first == self.span.last;
            let is_empty =
                |own: &Geometry| own.triangles.as_ref().map_or(own.positions.is_empty(), Vec::is_empty);
            cargo
                .geometry
                .iter()
                .filter(|own| is_single && !is_empty(own))
                .for_each(|own| self.add_geometry(own));
        }
        let space = self.space;
        let bodies = cargo.bodies.iter().map(|body| (body.placement(space), body.is_present));
        let camera = cargo.camera.map(|(own, _)| ((own.position.as_dvec3(), space.attitude(&own)), true));
        for (track, ((position, rotation), is_present)) in self.tracks.iter_mut().zip(bodies.chain(camera)) {
            track.key((position + space.offset, rotation), is_present);
        }
    }

    fn add_nodes(&mut self) {
        // Time cannot be negative.
        let Span { first, last, fps } = self.span;
        let times: Vec<f32> =
            (first..=last).map(|frame| (f64::from(frame - first.min(0)) / fps) as f32).collect();
        let mut input = None;
        let mut samplers = Vec::new();
        let mut channels = Vec::new();
        for track in std::mem::take(&mut self.tracks) {
            let parts: [(&str, &[f32], usize); 3] = [
                ("translation", bytemuck::cast_slice(&track.translations), 3),
                ("rotation", bytemuck::cast_slice(&track.rotations), 4),
                ("scale", bytemuck::cast_slice(&track.scales), 3),
            ];
            let mut node = json!({"name": track.name});
            let number = self.lists.get("nodes").map_or(0, Vec::len);
            track.content.into_iter().for_each(|(kind, index)| node[kind] = index.into());
            for (path, values, width) in parts {
                node[path] = values[..width].into();
                if values.chunks(width).any(|own| own != &values[..width]) {
                    let input = *input.get_or_insert_with(|| self.floats(&times));
                    let output = self.accessor(bytemuck::cast_slice(values), FLOAT, width);
                    channels
                        .push(json!({"sampler": samplers.len(), "target": {"node": number, "path": path}}));
                    let interpolation = if path == "scale" { "STEP" } else { "LINEAR" };
                    samplers.push(json!({"input": input, "output": output, "interpolation": interpolation}));
                }
            }
            self.push("nodes", node);
        }
        if !channels.is_empty() {
            self.push(
                "animations",
                json!({"name": "simulation", "samplers": samplers, "channels": channels}),
            );
        }
    }

    /// As a `.glb`, or else as text with its buffer in it.
    pub fn finish(mut self, out: &mut dyn Write, is_binary: bool) -> io::Result<()> {
        self.add_nodes();
        let mut root =
            json!({"asset": {"version": "2.0", "generator": "Flotsam"}, "scene": 0, "scenes": [{}]});
        if let Some(nodes) = self.lists.get("nodes") {
            root["scenes"][0]["nodes"] = (0..nodes.len()).collect();
        }
        if self.span.first < 0 && self.lists.contains_key("animations") {
            root["asset"]["extras"] = json!({GLTF_TIME_ORIGIN: f64::from(self.span.first) / self.span.fps});
        }
        if self
            .lists
            .get("materials")
            .is_some_and(|all| all.iter().any(|one| one.get("extensions").is_some()))
        {
            root["extensionsUsed"] = json!([TRANSMISSION, REFRACTION]);
        }
        for name in ["nodes", "cameras", "meshes", "materials", "animations", "accessors", "bufferViews"] {
            self.lists.remove(name).into_iter().for_each(|list| root[name] = list.into());
        }
        if !self.buffer.is_empty() {
            root["buffers"] = json!([{"byteLength": self.buffer.len()}]);
            if !is_binary {
                let data = base64::engine::general_purpose::STANDARD.encode(&self.buffer);
                root["buffers"][0]["uri"] = format!("data:application/octet-stream;base64,{data}").into();
            }
        }
        let mut text = root.to_string().into_bytes();
        if !is_binary {
            return out.write_all(&text);
        }
        text.resize(text.len().next_multiple_of(4), b' ');
        let chunks =
            || [(b"JSON", &text), (b"BIN\0", &self.buffer)].into_iter().filter(|(_, own)| !own.is_empty());
        let length = u32::try_from(12 + chunks().map(|(_, own)| 8 + own.len()).sum::<usize>());
        let length = length.map_err(|_| io::Error::other("a .glb cannot be over 4 GiB"))?;
        out.write_all(&[*b"glTF", 2u32.to_le_bytes(), length.to_le_bytes()].concat())?;
        chunks().try_for_each(|(kind, own)| {
            out.write_all(&[(own.len() as u32).to_le_bytes(), *kind].concat())
                .and_then(|()| out.write_all(own))
        })
    }
}
