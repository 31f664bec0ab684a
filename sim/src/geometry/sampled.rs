//! A shape as a grid sees it: the surface of its signed distance at the grid's nodes, by surface nets.

use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};
use rustc_hash::FxHashMap;

use super::{Bounds, Mesh, Pose, Shape};
use crate::error::{Error, check_cancel};

impl Shape {
    /// In the world, for a grid of `cell` metres that starts at the low corner of `tank` and fills it.
    pub fn sampled(&self, pose: Pose, tank: Bounds, cell: f32, cancel: &AtomicBool) -> Result<Mesh, Error> {
        let solid = self.barrier(cell, false, cancel)?.solid.at(pose);
        let region = solid.bounds.intersection(tank);
        let mut mesh = Mesh::default();
        let mut known = FxHashMap::default();
        let low = ((region.min - tank.min) / cell).floor().as_ivec3();
        let high = ((region.max - tank.min) / cell).ceil().as_ivec3();
        let place = |node: IVec3| tank.min + cell * node.as_vec3();
        let depth =
            |node: IVec3| if node.clamp(low, high) == node { solid.distance(place(node)) } else { cell };
        let crossing = |from: IVec3, axis: usize| {
            let [here, there] = [from, from + IVec3::AXES[axis]].map(depth);
            ((here < 0.0) != (there < 0.0))
                .then(|| (place(from) + Vec3::AXES[axis] * cell * here / (here - there), here < 0.0))
        };
        let around = |axis: usize| {
            [(0, 0), (1, 0), (1, 1), (0, 1)]
                .map(|(u, v)| u * IVec3::AXES[(axis + 1) % 3] + v * IVec3::AXES[(axis + 2) % 3])
        };
        for z in (low.z - 1..=high.z).filter(|_| !region.is_empty()) {
            check_cancel(cancel)?;
            let nodes =
                (low.y - 1..=high.y).flat_map(|y| (low.x - 1..=high.x).map(move |x| IVec3::new(x, y, z)));
            for (node, axis) in nodes.flat_map(|node| [0, 1, 2].map(|axis| (node, axis))) {
                let Some((_, leaves)) = crossing(node, axis) else { continue };
                let [a, b, c, d] = around(axis).map(|back| {
                    *known.entry(node - back).or_insert_with(|| {
                        let edges = (0..3)
                            .flat_map(|axis| around(axis).map(|offset| crossing(node - back + offset, axis)));
                        let points: Vec<Vec3> = edges.flatten().map(|(point, _)| point).collect();
                        mesh.positions.push(points.iter().sum::<Vec3>() / points.len() as f32);
                        mesh.positions.len() as u32 - 1
                    })
                });
                mesh.triangles.extend(if leaves { [[a, b, c], [a, c, d]] } else { [[a, c, b], [a, d, c]] });
            }
        }
        Ok(mesh)
    }
}
