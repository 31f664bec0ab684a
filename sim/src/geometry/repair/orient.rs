//! Makes neighbouring faces agree, and shells face outward.

use glam::Vec3;

use crate::geometry::bvh::Bvh;
use crate::geometry::edges::{BRANCHING, OPEN};
use crate::geometry::{Bounds, Mesh};

/// A volume under this share of the cube of the mesh's diagonal is rounding, and says nothing of which way it
/// faces.
const NO_VOLUME: f64 = 1e-9;
/// A shell that faces inward is a cavity if about this many of its faces all lie inside the rest.
const CAVITY_SAMPLES: usize = 16;
/// An open shell stands alone if it holds this share of its bounding box.
const LEAST_FILL: f64 = 0.2;

/// Faces that plain edges join.
struct Shell {
    faces: Vec<u32>,
    /// Whether it could be a solid's skin by itself, and is not just a patch of one.
    stands_alone: bool,
    /// Negative while it faces inward.
    volume: f64,
}

/// Leaves cavities facing inward. `across` has the side across from each. Returns how many faces turned.
pub(super) fn orient(mesh: &mut Mesh, across: &[u32]) -> usize {
    let mut turn: Vec<Option<bool>> = vec![None; mesh.triangles.len()];
    let mut shells = Vec::new();
    for first in 0..turn.len() {
        if turn[first].is_none() {
            shells.push(grow_shell(mesh, across, first, &mut turn));
        }
    }
    let mut turn: Vec<bool> = turn.into_iter().flatten().collect();
    let reverse = |shell: &mut Shell, turn: &mut [bool]| {
        shell.faces.iter().for_each(|&face| turn[face as usize] ^= true);
        shell.volume = -shell.volume;
    };
    let scale = f64::from(mesh.bounds().size().length()).powi(3);
    if shells.iter().map(|shell| shell.volume).sum::<f64>() < -NO_VOLUME * scale {
        shells.iter_mut().for_each(|shell| reverse(shell, &mut turn));
    }
    let is_inward = |shell: &Shell| shell.stands_alone && shell.volume < 0.0;
    if shells.iter().any(is_inward) {
        let outward = shells.iter().filter(|shell| !is_inward(shell)).flat_map(|shell| &shell.faces);
        let solid = Bvh::new(outward.map(|&face| corners(mesh, face, turn[face as usize])).collect());
        for shell in shells.iter_mut().filter(|shell| is_inward(shell)) {
            let mut samples = shell.faces.iter().step_by(shell.faces.len().div_ceil(CAVITY_SAMPLES));
            if !samples
                .all(|&face| solid.winding(corners(mesh, face, false).iter().sum::<Vec3>() / 3.0) > 0.5)
            {
                reverse(shell, &mut turn);
            }
        }
    }
    let mut turned = 0;
    for (triangle, _) in mesh.triangles.iter_mut().zip(&turn).filter(|(_, turn)| **turn) {
        triangle.swap(1, 2);
        turned += 1;
    }
    turned
}

/// Collects the shell of face `first`, and marks the faces that disagree with most of it.
fn grow_shell(mesh: &Mesh, across: &[u32], first: usize, turn: &mut [Option<bool>]) -> Shell {
    turn[first] = Some(false);
    let starts = mesh.triangles.as_flattened();
    let mut faces = Vec::new();
    let mut waiting = vec![first as u32];
    let mut is_open = false;
    let mut branches = false;
    let mut turned = 0;
    // Depth first, which stays near in memory where a front would jump about.
    while let Some(face) = waiting.pop() {
        faces.push(face);
        let is_turned = turn[face as usize] == Some(true);
        if is_turned {
            turned += 1;
        }
        for side in 3 * face as usize..3 * face as usize + 3 {
            match across[side] {
                OPEN => is_open = true,
                BRANCHING => branches = true,
                other if turn[other as usize / 3].is_none() => {
                    turn[other as usize / 3] = Some(is_turned != (starts[side] == starts[other as usize]));
                    waiting.push(other / 3);
                }
                _ => {}
            }
        }
    }
    faces.sort_unstable();
    if 2 * turned > faces.len() {
        faces.iter().for_each(|&face| turn[face as usize] = turn[face as usize].map(|turned| !turned));
    }
    let bounds = Bounds::around(faces.iter().flat_map(|&face| corners(mesh, face, false)));
    let cone = |&face: &u32| {
        let [a, b, c] = corners(mesh, face, turn[face as usize] == Some(true))
            .map(|corner| (corner - bounds.centre()).as_dvec3());
        a.dot(b.cross(c)) / 6.0
    };
    let volume: f64 = faces.iter().map(cone).sum();
    let stands_alone = !branches && (!is_open || volume.abs() > LEAST_FILL * f64::from(bounds.volume()));
    Shell { faces, stands_alone, volume }
}

fn corners(mesh: &Mesh, face: u32, turned: bool) -> [Vec3; 3] {
    let [a, b, c] = mesh.corners(mesh.triangles[face as usize]);
    if turned { [a, c, b] } else { [a, b, c] }
}
