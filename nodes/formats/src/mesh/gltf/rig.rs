//! A glTF file's tree of nodes, with their animation and cameras. Times are the file's, in seconds.

use std::collections::{HashMap, HashSet};

use glam::DAffine3;
use serde_json::Value;

use super::container::{Container, index, items};
use super::curve::Curve;
use super::extensions::POINTER;
use super::node::{Node, Property};
use crate::mesh::{ImportError, error};

const MAX_DEPTH: usize = 1000;

#[derive(Debug, Default)]
pub struct Rig {
    nodes: Vec<Node>,
    /// The nodes of the scene, each after its parent.
    pub(super) in_scene: Vec<usize>,
    cameras: Vec<Camera>,
    /// The animated fields of view, in radians, by the number of the file's camera.
    zooms: HashMap<usize, Curve>,
    /// The nodes whose morph targets are animated.
    pub(super) morphing: HashSet<usize>,
}

#[derive(Debug)]
struct Camera {
    node: usize,
    number: usize,
    /// In radians.
    field_of_view: Option<f64>,
}

/// A camera in the file.
#[derive(Debug)]
pub struct RigCamera<'a> {
    pub node: usize,
    pub name: &'a str,
    /// Vertical, in degrees; `None` if it is orthographic.
    pub field_of_view: Option<f64>,
    zoom: Option<&'a Curve>,
}

impl RigCamera<'_> {
    pub fn field_of_view_at(&self, time: f64) -> Option<f64> {
        self.field_of_view.map(|rest| self.zoom.map_or(rest, |zoom| zoom.at(time).x.to_degrees()))
    }

    pub fn zooms(&self) -> bool {
        self.zoom.is_some_and(Curve::changes)
    }
}

impl Rig {
    pub(super) fn read(file: &Container) -> Result<Self, ImportError> {
        let json = &file.json;
        let nodes = (0..items(&json["nodes"]).len()).map(|place| Node::read(place, json)).collect();
        let mut rig = Self { nodes, ..Self::default() };
        rig.link(json)?;
        let camera = |&node: &usize| {
            let number = index(&json["nodes"][node]["camera"])?;
            Some(Camera {
                node,
                number,
                field_of_view: json["cameras"][number]["perspective"]["yfov"].as_f64(),
            })
        };
        rig.cameras = rig.in_scene.iter().filter_map(camera).collect();
        // Exporters write an animation for each object, so all play at once.
        for animation in items(&json["animations"]) {
            for channel in items(&animation["channels"]) {
                let sampler =
                    index(&channel["sampler"]).map_or(&Value::Null, |at| &animation["samplers"][at]);
                rig.add_channel(file, &channel["target"], sampler)?;
            }
        }
        Ok(rig)
    }

    /// Finds each node's parent and the nodes of the scene, and checks that they make a tree.
    fn link(&mut self, json: &Value) -> Result<(), ImportError> {
        let children = |node: usize| items(&json["nodes"][node]["children"]).iter().filter_map(index);
        for parent in 0..self.nodes.len() {
            for child in children(parent) {
                if self.nodes.get_mut(child).is_none_or(|node| node.parent.replace(parent).is_some()) {
                    return Err(error(None, format!("node {child} is missing, or has two parents")));
                }
            }
        }
        let descendants = |mut layer: Vec<usize>| {
            let mut found = Vec::new();
            for _ in 0..MAX_DEPTH {
                found.extend(&layer);
                layer = layer.into_iter().flat_map(children).collect();
            }
            found
        };
        let mut roots: Vec<usize> =
            (0..self.nodes.len()).filter(|&node| self.nodes[node].parent.is_none()).collect();
        if descendants(roots.clone()).len() < self.nodes.len() {
            return Err(error(None, format!("the nodes make a loop, or nest more than {MAX_DEPTH} deep")));
        }
        let scene = &json["scenes"][index(&json["scene"]).unwrap_or(0)]["nodes"];
        let listed: HashSet<usize> = items(scene).iter().filter_map(index).collect();
        roots.retain(|root| listed.is_empty() || listed.contains(root));
        self.in_scene = descendants(roots);
        Ok(())
    }

    /// Passes over what animates only looks, such as a material.
    fn add_channel(&mut self, file: &Container, target: &Value, sampler: &Value) -> Result<(), ImportError> {
        let pointer = match (target["path"].as_str(), index(&target["node"])) {
            (Some("pointer"), _) => {
                target["extensions"][POINTER]["pointer"].as_str().unwrap_or("").to_owned()
            }
            (Some(path), Some(node)) => format!("/nodes/{node}/{path}"),
            _ => return Ok(()),
        };
        let ["", list, number, path] = pointer.splitn(4, '/').collect::<Vec<_>>()[..] else { return Ok(()) };
        let Some(number) = number.parse().ok().filter(|&number| number < items(&file.json[list]).len())
        else {
            return Ok(());
        };
        let property = match (list, path) {
            ("nodes", "translation") => Property::Translation,
            ("nodes", "rotation") => Property::Rotation,
            ("nodes", "scale") => Property::Scale,
            ("nodes", "extensions/KHR_node_visibility/visible") => Property::Visibility,
            ("nodes", _) if path.starts_with("weights") => {
                self.morphing.insert(number);
                return Ok(());
            }
            ("cameras", "perspective/yfov") => {
                let zoom = Curve::read(file, sampler, 1, &format!("camera {number}"))?;
                self.zooms.entry(number).or_insert(zoom);
                return Ok(());
            }
            _ => return Ok(()),
        };
        let curve = Curve::read(file, sampler, property.width(), self.name(number))?;
        self.nodes[number].animate(&file.json["nodes"][number], property, curve);
        Ok(())
    }

    /// Adds a node for one copy of the mesh of `parent`.
    pub(super) fn add_instance(&mut self, parent: usize, transform: DAffine3) -> usize {
        self.nodes.push(Node::instance(self.nodes[parent].name.clone(), parent, transform));
        self.nodes.len() - 1
    }

    /// A node and its ancestors, from it up.
    pub(super) fn chain(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&node| self.nodes[node].parent)
    }

    fn self_and_ancestors(&self, node: usize) -> impl Iterator<Item = &Node> {
        self.chain(node).map(|node| &self.nodes[node])
    }

    pub(super) fn node(&self, node: usize) -> &Node {
        &self.nodes[node]
    }

    pub(super) fn name(&self, node: usize) -> &str {
        &self.nodes[node].name
    }

    /// The transform from a node to the file's world.
    pub fn transform(&self, node: usize, time: f64) -> DAffine3 {
        self.self_and_ancestors(node).fold(DAffine3::IDENTITY, |inner, node| node.transform(time) * inner)
    }

    /// The nearest node, from `node` up, that has any animation. Nodes that share it move as one.
    pub fn mover(&self, node: usize) -> Option<usize> {
        self.chain(node).find(|&node| self.nodes[node].is_animated())
    }

    /// Whether the size of `node` is animated, which no rigid body can follow.
    pub fn changes_size(&self, node: usize) -> bool {
        self.self_and_ancestors(node).any(Node::changes_size)
    }

    pub(super) fn is_ever_visible(&self, node: usize) -> bool {
        self.self_and_ancestors(node).all(Node::is_ever_visible)
    }

    /// The first time, from `start` on, at which `node` is neither hidden nor scaled to nothing.
    pub fn appearance(&self, node: usize, start: f64) -> Option<f64> {
        self.first_time(node, start, true)
    }

    /// The first time, from `start` on, at which `node` is hidden or scaled to nothing.
    pub fn disappearance(&self, node: usize, start: f64) -> Option<f64> {
        self.first_time(node, start, false)
    }

    fn first_time(&self, node: usize, start: f64, is_present: bool) -> Option<f64> {
        let keys = self.self_and_ancestors(node).flat_map(Node::presence_keys).filter(|&time| time > start);
        let matches =
            |&time: &f64| self.self_and_ancestors(node).all(|node| node.is_present(time)) == is_present;
        keys.chain([start]).filter(matches).min_by(f64::total_cmp)
    }

    /// The times of the first and the last key of all that changes in the file, if anything does.
    pub fn clip(&self) -> Option<[f64; 2]> {
        let curves = self.nodes.iter().flat_map(Node::curves).chain(self.zooms.values());
        let spans = curves
            .filter(|curve| curve.changes())
            .map(|curve| [curve.times[0], curve.times[curve.times.len() - 1]]);
        spans.reduce(|all, one| [all[0].min(one[0]), all[1].max(one[1])])
    }

    pub fn cameras(&self) -> impl Iterator<Item = RigCamera<'_>> {
        self.cameras.iter().map(|camera| RigCamera {
            node: camera.node,
            name: self.name(camera.node),
            field_of_view: camera.field_of_view.map(f64::to_degrees),
            zoom: self.zooms.get(&camera.number),
        })
    }
}
