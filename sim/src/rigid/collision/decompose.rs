//! A mesh as convex parts, by V-HACD (Mamou and Ghorbel 2009).

use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};
use rapier3d::parry::transformation::try_convex_hull;
use rapier3d::parry::transformation::vhacd::{VHACD, VHACDParameters};
use rapier3d::parry::transformation::voxelization::{FillMode, VoxelSet};
use rustc_hash::FxHashSet;

use crate::error::Error;
use crate::geometry::extremes::{FEW_POINTS, hull_points};
use crate::geometry::{Form, Mesh, Product, Shape, merge_slivers};
use crate::grid::keys_between;

/// A solid that fills this share of its hull is convex.
const CONVEX: f64 = 0.99;
/// V-HACD splits a part until its concavity is under this, for a mesh of size one.
const CONCAVITY: f32 = 0.002;
/// In radians. Steps of it spread the directions of a Fibonacci spiral evenly.
const GOLDEN_ANGLE: f32 = 2.399_963;
/// The voxels along the longest side of a mesh that is decomposed.
const VOXELS: u32 = 48;
/// A part keeps the corners that reach farthest in this many directions, since contact costs by the corner.
const DIRECTIONS: usize = 96;
/// A mesh that is convex itself keeps its corners in this many directions.
pub(super) const CONVEX_DIRECTIONS: usize = 8 * DIRECTIONS;

/// The corners of each part.
pub(super) fn convex_parts(shape: &Shape, cancel: &AtomicBool) -> Result<Vec<Vec<Vec3>>, Error> {
    let Form::Mesh { derived, scale } = shape.form() else {
        return Ok(vec![shape.mesh().positions.clone()]);
    };
    let volume = shape.thickness().is_none().then(|| shape.mass().volume / f64::from(*scale).powi(3));
    let mesh = derived.mesh.clone();
    let outline = derived.get(Product::HullPoints, || hull_points(&mesh.positions, cancel))?;
    let product = Product::ConvexParts { is_solid: volume.is_some() };
    let parts = derived.get_detached(product, cancel, move || decompose(&mesh, &outline, volume))?;
    let scaled = |part: &Vec<Vec3>| part.iter().map(|corner| corner * scale).collect();
    Ok(parts.map_or_else(Vec::new, |parts| parts.iter().map(scaled).collect()))
}

/// The corners of each part. `outline` has the points of its hull, and a shell has no `volume`.
fn decompose(mesh: &Mesh, outline: &[Vec3], volume: Option<f64>) -> Vec<Vec<Vec3>> {
    // The decomposer's thresholds are absolute, so it works on a copy of size one.
    let size = mesh.bounds().size().max_element();
    let shrunk = |points: &[Vec3]| points.iter().map(|&point| point / size).collect::<Vec<_>>();
    let outline = shrunk(outline);
    // Rounding can defeat parry where many corners are nearly in one plane, and fewer are then the next best.
    let hull = try_convex_hull(&outline)
        .or_else(|_| try_convex_hull(&outermost(outline.clone(), CONVEX_DIRECTIONS)));
    let is_convex = volume.zip(hull.ok()).is_some_and(|(volume, (corners, faces))| {
        let cone = |face: &[u32; 3]| {
            glam::Mat3::from_cols_array_2d(&face.map(|corner| corners[corner as usize].to_array()))
                .determinant()
                / 6.0
        };
        volume >= CONVEX * f64::from(faces.iter().map(cone).sum::<f32>().abs() * size.powi(3))
    });
    let mut parts = match is_convex {
        true => vec![outermost(outline, CONVEX_DIRECTIONS)],
        false => {
            let merged = merge_slivers(mesh, size / VOXELS as f32);
            let mesh = merged.as_ref().unwrap_or(mesh);
            split(&shrunk(&mesh.positions), &mesh.triangles, volume.is_some())
        }
    };
    parts.iter_mut().flatten().for_each(|corner| *corner *= size);
    parts
}

fn split(points: &[Vec3], triangles: &[[u32; 3]], is_solid: bool) -> Vec<Vec<Vec3>> {
    let fill_mode =
        if is_solid { FillMode::FloodFill { detect_cavities: true } } else { FillMode::SurfaceOnly };
    let parameters =
        VHACDParameters { resolution: VOXELS, concavity: CONCAVITY, fill_mode, ..VHACDParameters::default() };
    let mut parts: Vec<Vec<Vec3>> = if points.len() <= FEW_POINTS {
        let decomposition = VHACD::decompose(&parameters, points, triangles, true);
        let hulls = decomposition.compute_exact_convex_hulls(points, triangles);
        hulls.into_iter().map(|(corners, _)| outermost(corners, DIRECTIONS)).collect()
    } else {
        // Parry's exact hulls take quadratic time, and the outermost corners can be had without them.
        let voxels = VoxelSet::voxelize(points, triangles, parameters.resolution, fill_mode, true);
        let skin =
            voxels.voxels().iter().filter(|voxel| voxel.is_on_surface).map(|voxel| voxel.coords).collect();
        let decomposition = VHACD::from_voxels(&parameters, voxels);
        let corners = |part| outermost(boundary(part, points, triangles, &skin), DIRECTIONS);
        decomposition.voxel_parts().iter().map(corners).collect()
    };
    parts.retain(|corners| corners.len() >= 3);
    parts
}

/// The corners of the mesh's triangles as a part's voxels clip them, and of the voxels that cuts have laid open. `skin`
/// has the voxels that hold triangles.
fn boundary(part: &VoxelSet, points: &[Vec3], triangles: &[[u32; 3]], skin: &FxHashSet<IVec3>) -> Vec<Vec3> {
    let mut corners = part.compute_primitive_intersections(points, triangles);
    for voxel in part.voxels().iter().filter(|voxel| voxel.is_on_surface && !skin.contains(&voxel.coords)) {
        let offsets = keys_between((IVec3::ZERO, IVec3::ONE)).map(|corner| corner.as_vec3() - 0.5);
        corners.extend(offsets.map(|offset| part.get_voxel_point(voxel) + part.scale * offset));
    }
    corners
}

/// The corners that reach farthest along some evenly spread `directions`, and along the axes.
pub(super) fn outermost(corners: Vec<Vec3>, directions: usize) -> Vec<Vec3> {
    if corners.len() <= directions / 2 {
        return corners;
    }
    let spiral = (0..directions).map(|i| {
        let height = 1.0 - (2 * i + 1) as f32 / directions as f32;
        let (sin, cos) = (GOLDEN_ANGLE * i as f32).sin_cos();
        (Vec3::new(cos, 0.0, sin) * (1.0 - height * height).sqrt()).with_y(height)
    });
    let farthest = |direction: Vec3| {
        let heights = corners.iter().map(|corner| corner.dot(direction)).enumerate();
        heights.reduce(|best, next| if next.1 >= best.1 { next } else { best }).map(|(corner, _)| corner)
    };
    let kept: std::collections::BTreeSet<usize> =
        spiral.chain(Vec3::AXES).chain(Vec3::AXES.map(|axis| -axis)).filter_map(farthest).collect();
    kept.into_iter().map(|corner| corners[corner]).collect()
}
