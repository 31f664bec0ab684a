//! Linear blend skinning, for the pose that a file's joints rest in.
//!
//! A vertex `v` goes to `Σ wⱼ Jⱼ Bⱼ v`, where `wⱼ` is its weight for joint `j`, `Jⱼ` takes that joint to the
//! world, and `Bⱼ` is the joint's inverse bind matrix. The transform of the mesh's own node plays no part.

use std::collections::HashSet;

use glam::{DAffine3, DMat4, DVec3};
use serde_json::Value;

use super::MODELLED_AT;
use super::container::{Container, index, items};
use super::rig::Rig;
use crate::mesh::{ImportError, error};

pub(super) struct Skin {
    /// The lowest node that all joints hang on. The mesh follows it as a rigid shape.
    pub root: Option<usize>,
    /// Whether joints below that are animated, which would bend the mesh.
    pub bends: bool,
    /// `Jⱼ Bⱼ` for each joint.
    matrices: Vec<DAffine3>,
}

impl Skin {
    pub fn read(file: &Container, rig: &Rig, number: usize) -> Result<Self, ImportError> {
        let described = &file.json["skins"][number];
        let damaged = |why: &str| error(None, format!("skin {number} {why}"));
        let node = |joint: &Value| index(joint).filter(|&node| node < items(&file.json["nodes"]).len());
        let joints: Option<Vec<usize>> = items(&described["joints"]).iter().map(node).collect();
        let joints =
            joints.filter(|all| !all.is_empty()).ok_or_else(|| damaged("or one of its joints is missing"))?;
        let inverse_binds: Vec<DAffine3> = match &described["inverseBindMatrices"] {
            Value::Null => vec![DAffine3::IDENTITY; joints.len()],
            accessor => {
                let numbers = file.read(accessor, 16)?;
                numbers.chunks(16).map(|matrix| DAffine3::from_mat4(DMat4::from_cols_slice(matrix))).collect()
            }
        };
        if inverse_binds.len() < joints.len() {
            return Err(damaged("has fewer inverse bind matrices than joints"));
        }

        let mut shared: Vec<usize> = rig.chain(joints[0]).collect();
        for &joint in &joints[1..] {
            let ancestors: HashSet<usize> = rig.chain(joint).collect();
            shared.retain(|node| ancestors.contains(node));
        }
        let root = shared.first().copied();
        let below_root = |joint: usize| {
            rig.chain(joint).take_while(move |&node| Some(node) != root).map(|node| rig.node(node))
        };
        let root_to_world = root.map_or(DAffine3::IDENTITY, |root| rig.transform(root, MODELLED_AT));
        let matrix = |(&joint, inverse_bind): (&usize, DAffine3)| {
            root_to_world * below_root(joint).fold(inverse_bind, |inner, node| node.rest * inner)
        };
        Ok(Self {
            root,
            bends: joints.iter().any(|&joint| below_root(joint).any(|node| node.is_animated())),
            matrices: joints.iter().zip(inverse_binds).map(matrix).collect(),
        })
    }

    pub fn is_mirrored(&self) -> bool {
        self.matrices[0].matrix3.determinant() < 0.0
    }

    /// Where the `positions` of a primitive with these `attributes` are in the file's world.
    pub fn pose(
        &self,
        file: &Container,
        attributes: &Value,
        positions: &[DVec3],
        name: &str,
    ) -> Result<Vec<DVec3>, ImportError> {
        let damaged = || {
            error(None, format!("the joints and weights of `{name}` do not fit its vertices and its skin"))
        };
        let mut sums = vec![DVec3::ZERO; positions.len()];
        let mut totals = vec![0.0; positions.len()];
        // Each set has four joints for a vertex.
        for set in (0..).take_while(|set| !attributes[format!("JOINTS_{set}")].is_null()) {
            let joints = file.read(&attributes[format!("JOINTS_{set}")], 4)?;
            let weights = file.read(&attributes[format!("WEIGHTS_{set}")], 4)?;
            if joints.len() != 4 * positions.len() || weights.len() != joints.len() {
                return Err(damaged());
            }
            for (place, &weight) in weights.iter().enumerate().filter(|(_, weight)| **weight != 0.0) {
                let matrix = self.matrices.get(joints[place] as usize).ok_or_else(damaged)?;
                sums[place / 4] += weight * matrix.transform_point3(positions[place / 4]);
                totals[place / 4] += weight;
            }
        }
        // Quantised weights do not quite add up to 1, and a vertex that was never painted has none.
        let blended = |vertex: usize| match totals[vertex] {
            0.0 => self.matrices[0].transform_point3(positions[vertex]),
            total => sums[vertex] / total,
        };
        Ok((0..positions.len()).map(blended).collect())
    }
}
