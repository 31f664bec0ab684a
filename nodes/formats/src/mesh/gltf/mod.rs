//! glTF 2.0 and GLB. Meshes come out in the file's world, as they stand at [`MODELLED_AT`].

mod container;
mod curve;
mod extensions;
mod fields;
mod node;
mod primitive;
mod rig;
mod skin;

use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;

pub(super) use container::buffer_files;
use container::{Container, index, items};
use glam::{DAffine3, DVec3, DVec4};
use primitive::{Primitive, has_faces};
pub use rig::{Rig, RigCamera};
use serde_json::Value;
use skin::Skin;

use super::{
    DEFAULT_COLOUR, ImportError, MAX_TRIANGLES, Model, Section, Source, check_triangles, error, is_usable,
};

/// The time, in a file's seconds, whose pose its meshes are read in. The poses in a bake are relative to that
/// one.
pub const MODELLED_AT: f64 = 0.0;
const MAX_INSTANCES: usize = 1_000_000;
/// The attributes of an instance, each with its numbers and its default.
const INSTANCE_TRS: [(&str, usize, DVec4); 3] =
    [("TRANSLATION", 3, DVec4::ZERO), ("ROTATION", 4, DVec4::W), ("SCALE", 3, DVec4::ONE)];

/// The nodes and cameras of a glTF file, without its meshes.
pub fn read_rig(source: &Source) -> Result<Rig, ImportError> {
    Rig::read(&Container::open(source)?)
}

pub(super) fn read(source: &Source) -> Result<Model, ImportError> {
    let file = Container::open(source)?;
    let rig = Rig::read(&file)?;
    let is_visible = |&node: &usize| !primitives(&file, node).is_empty() && rig.is_ever_visible(node);
    let visible: Vec<usize> = rig.in_scene.iter().copied().filter(is_visible).collect();
    check_size(&file, &visible)?;
    let mut reader = Reader {
        source,
        file: &file,
        rig,
        model: Model::default(),
        skins: HashMap::new(),
        has_vertex_colours: false,
        lines_and_points: 0,
        without_positions: 0,
        deforms: false,
    };
    visible.into_iter().try_for_each(|node| reader.add_node(node))?;
    Ok(reader.finish())
}

fn mesh<'a>(file: &'a Container, node: usize) -> &'a Value {
    index(&file.json["nodes"][node]["mesh"]).map_or(&Value::Null, |mesh| &file.json["meshes"][mesh])
}

fn primitives<'a>(file: &'a Container, node: usize) -> &'a [Value] {
    items(&mesh(file, node)["primitives"])
}

/// The accessors that place the copies of a node's mesh, by name.
fn instancing<'a>(file: &'a Container, node: usize) -> &'a Value {
    &file.json["nodes"][node]["extensions"][extensions::INSTANCING]["attributes"]
}

/// `None` if the node is not instanced.
fn instance_count(file: &Container, node: usize) -> Option<usize> {
    instancing(file, node).as_object()?.values().map(|accessor| file.stated_count(accessor)).max()
}

/// A small file can show one mesh many times over, so the limits are checked before anything is read.
fn check_size(file: &Container, visible: &[usize]) -> Result<(), ImportError> {
    let size = |primitive: &Value| {
        let lists = [&primitive["indices"], &primitive["attributes"]["POSITION"]];
        let corners = lists.map(|accessor| file.stated_count(accessor)).into_iter().max().unwrap_or(0);
        (corners / 3).min(MAX_TRIANGLES) + 1
    };
    let mut instances = 0_usize;
    let mut triangles = 0_usize;
    for &node in visible {
        let copies = instance_count(file, node);
        instances = instances.saturating_add(copies.unwrap_or(0));
        if instances > MAX_INSTANCES {
            return Err(error(
                None,
                format!("the file has more than the limit of {MAX_INSTANCES} instances"),
            ));
        }
        let each: usize = primitives(file, node).iter().map(size).sum();
        triangles = triangles.saturating_add(each.saturating_mul(copies.unwrap_or(1).max(1)));
        check_triangles(triangles, None)?;
    }
    Ok(())
}

/// The transform from each of a node's `count` instances to the node.
fn instances(file: &Container, node: usize, count: usize) -> Result<Vec<DAffine3>, ImportError> {
    let mut parts = vec![INSTANCE_TRS.map(|(.., default)| default); count];
    for (part, (name, width, _)) in INSTANCE_TRS.into_iter().enumerate() {
        let accessor = &instancing(file, node)[name];
        if accessor.is_null() {
            continue;
        }
        let numbers = file.read(accessor, width)?;
        if numbers.len() != count * width {
            return Err(error(None, format!("not every instance of node {node} has a {name}")));
        }
        for (instance, values) in parts.iter_mut().zip(numbers.chunks(width)) {
            instance[part].as_mut()[..width].copy_from_slice(values);
        }
    }
    Ok(parts.into_iter().map(node::compose_trs).collect())
}

/// One instance of a primitive.
struct Placement<'a> {
    /// In the file's world.
    positions: Vec<DVec3>,
    is_mirrored: bool,
    /// The node that it moves with.
    node: Option<usize>,
    name: &'a str,
}

struct Reader<'a> {
    source: &'a Source<'a>,
    file: &'a Container<'a>,
    rig: Rig,
    model: Model,
    skins: HashMap<usize, Skin>,
    has_vertex_colours: bool,
    /// These two count the primitives that were left out.
    lines_and_points: usize,
    without_positions: usize,
    /// Whether any mesh has animation that would change its shape.
    deforms: bool,
}

impl Reader<'_> {
    fn add_node(&mut self, node: usize) -> Result<(), ImportError> {
        let file = self.file;
        let described = &file.json["nodes"][node];
        let name = &self.rig.name(node).to_owned();
        let weights = items(described.get("weights").unwrap_or(&mesh(file, node)["weights"]));
        let copies: Vec<usize> = match instance_count(file, node) {
            None => vec![node],
            Some(count) => {
                let transforms = instances(file, node, count)?;
                transforms.into_iter().map(|transform| self.rig.add_instance(node, transform)).collect()
            }
        };
        self.deforms |= self.rig.morphing.contains(&node);
        for listed in primitives(file, node) {
            self.source.check_cancel()?;
            let attributes = &listed["attributes"];
            if !has_faces(listed) {
                self.lines_and_points += 1;
                continue;
            }
            if attributes["POSITION"].is_null() {
                self.without_positions += 1;
                continue;
            }
            let primitive = Primitive::read(file, listed, weights, name)?;
            if let Some(number) = index(&described["skin"]).filter(|_| !attributes["JOINTS_0"].is_null()) {
                let skin = match self.skins.entry(number) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(place) => place.insert(Skin::read(file, &self.rig, number)?),
                };
                self.deforms |= skin.bends;
                let positions = skin.pose(file, attributes, &primitive.positions, name)?;
                let placement =
                    Placement { positions, is_mirrored: skin.is_mirrored(), node: skin.root, name };
                self.add_primitive(&primitive, placement)?;
                continue;
            }
            for &copy in &copies {
                self.source.check_cancel()?;
                let transform = self.rig.transform(copy, MODELLED_AT);
                let positions =
                    primitive.positions.iter().map(|&point| transform.transform_point3(point)).collect();
                let is_mirrored = transform.matrix3.determinant() < 0.0;
                self.add_primitive(&primitive, Placement { positions, is_mirrored, node: Some(copy), name })?;
            }
        }
        Ok(())
    }

    fn add_primitive(&mut self, primitive: &Primitive, placement: Placement) -> Result<(), ImportError> {
        let Placement { positions, is_mirrored, node, name } = placement;
        let mut used = primitive.triangles.as_flattened().iter();
        if let Some(bad) = used.find(|&&vertex| !is_usable(positions[vertex as usize])) {
            let message =
                format!("vertex {bad} of `{name}` has a coordinate that is not a number, or is too large");
            return Err(error(None, message));
        }
        let model = &mut self.model;
        let first = model.positions.len() as u32;
        model.positions.extend(positions);
        match &primitive.colours {
            Some(colours) => model.colours.extend(colours),
            None => {
                model.colours.resize(model.positions.len(), primitive.base_colour.unwrap_or(DEFAULT_COLOUR))
            }
        }
        self.has_vertex_colours |= primitive.colours.is_some();
        model.sections.push(Section {
            first: model.triangles.len(),
            object: name.into(),
            group: primitive.material.clone(),
            colour: primitive.base_colour.filter(|_| primitive.colours.is_none()),
            node,
        });
        let outward = |&[a, b, c]: &[u32; 3]| if is_mirrored { [a, c, b] } else { [a, b, c] };
        let triangles = primitive.triangles.iter().map(outward);
        model.triangles.extend(triangles.map(|corners| corners.map(|corner| first + corner)));
        check_triangles(model.triangles.len(), None)
    }

    fn finish(self) -> Model {
        let Self { mut model, lines_and_points, without_positions, .. } = self;
        if !self.has_vertex_colours {
            model.colours = Vec::new();
        }
        if lines_and_points > 0 {
            model.warnings.push(format!("{lines_and_points} sets of lines or points were left out"));
        }
        if without_positions > 0 {
            model.warnings.push(format!("{without_positions} primitives with no positions were left out"));
        }
        if self.deforms {
            let warning = "the animation of joints and morph targets was left out, so the meshes keep their \
                rest shapes";
            model.warnings.push(warning.into());
        }
        Model { rig: Some(Arc::new(self.rig)), ..model }
    }
}
