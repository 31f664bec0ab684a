//! A body's surface as a few hundred triangles, and what water does to those that it wets.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::geometry::{Product, Shape, holes};
use crate::rigid::Wrench;

/// A finer mesh is simplified on a grid with this many cells along its longest side.
const MOST_TRIANGLES: usize = 1500;
const CLUSTERS: f32 = 20.0;
/// Longer edges than this share of the body's diagonal are split, so that it feels the shape of waves.
const LONGEST_EDGE: f32 = 0.15;
/// Coefficients of drag: across a face that leads, across one that trails, and along either.
const FORM_DRAG: [f32; 2] = [0.7, 0.3];
const SKIN_DRAG: f32 = 0.01;
/// What bobbing loses to the waves that it makes, as a share of the speed of waves as long as the body is wide.
const RADIATION: f32 = 0.25;

#[derive(Serialize, Deserialize)]
pub(super) struct Hull {
    /// In the shape's axes. They close a solid, and face outward.
    pub triangles: Vec<[Vec3; 3]>,
    /// What their volume is multiplied by to give the shape's.
    pub gain: f32,
    /// A shell also displaces its own thickness, and the first `sheets` triangles are that shell.
    thickness: f32,
    sheets: usize,
    /// Its middle dimension.
    pub width: f32,
}

impl Hull {
    pub fn of(shape: &Arc<Shape>, cancel: &AtomicBool) -> Result<Arc<Self>, Error> {
        let product = Product::WaveHull { volume: shape.mass().volume, thickness: shape.thickness() };
        let shared = shape.clone();
        let hull = shape.derived().get_detached(product, cancel, move || Self::new(&shared))?;
        Ok(hull.expect("any mesh has a hull"))
    }

    fn new(shape: &Shape) -> Self {
        let mesh = shape.mesh();
        let size = shape.bounds().size();
        let own: Vec<[Vec3; 3]> = mesh.triangles.iter().map(|&triangle| mesh.corners(triangle)).collect();
        let caps: Vec<[Vec3; 3]> = holes::caps(mesh).into_iter().map(|(corners, _)| corners).collect();
        let enclosed = volume(&own) + volume(&caps);
        let mut parts =
            if own.len() > MOST_TRIANGLES { simplified([own, caps], size / CLUSTERS) } else { [own, caps] };
        if enclosed < 0.0 {
            parts.iter_mut().flatten().for_each(|corners| corners.reverse());
        }
        let wanted = if shape.thickness().is_some() { enclosed.abs() } else { shape.mass().volume };
        let kept = volume(&parts[0]) + volume(&parts[1]);
        let [own, caps] = parts.map(|part| split(part, LONGEST_EDGE * size.length()));
        Self {
            gain: if kept > 1e-6 * f64::from(size.length()).powi(3) { (wanted / kept) as f32 } else { 1.0 },
            thickness: shape.thickness().unwrap_or(0.0),
            sheets: own.len(),
            triangles: [own, caps].concat(),
            width: size.element_sum() - size.min_element() - size.max_element(),
        }
    }

    /// Hands `visit` each wet triangle, with its corners' depths and the thickness that it has of its own. `corner` gives a
    /// place in the world and its depth.
    pub fn wet(&self, corner: impl Fn(Vec3) -> (Vec3, f32), mut visit: impl FnMut([(Vec3, f32); 3], f32)) {
        for (number, triangle) in self.triangles.iter().enumerate() {
            let mut corners = triangle.map(&corner);
            let thickness = self.thickness * f32::from(number < self.sheets);
            let wet = corners.iter().filter(|(_, depth)| *depth > 0.0).count();
            // The corner that is alone on its side of the surface comes first.
            let alone = corners.iter().position(|(_, depth)| (*depth > 0.0) == (wet == 1));
            corners.rotate_left(alone.unwrap_or(0));
            let [a, b, c] = corners;
            let cut = |other: (Vec3, f32)| (a.0.lerp(other.0, a.1 / (a.1 - other.1)), 0.0);
            match wet {
                0 => {}
                1 => visit([a, cut(b), cut(c)], thickness),
                2 => [[cut(b), b, c], [cut(b), c, cut(c)]].into_iter().for_each(|own| visit(own, thickness)),
                _ => visit(corners, thickness),
            }
        }
    }
}

fn volume(triangles: &[[Vec3; 3]]) -> f64 {
    triangles
        .iter()
        .map(|own| own.map(|corner| corner.as_dvec3()))
        .map(|[a, b, c]| a.dot(b.cross(c)) / 6.0)
        .sum()
}

/// Merges the corners in each cell of a grid (Rossignac and Borrel 1993), which keeps a solid closed.
fn simplified(parts: [Vec<[Vec3; 3]>; 2], cell: Vec3) -> [Vec<[Vec3; 3]>; 2] {
    let cell = cell.max(Vec3::splat(1e-3 * cell.max_element()));
    let key = |corner: Vec3| (corner / cell).round().as_ivec3();
    let mut sums = FxHashMap::<IVec3, glam::DVec4>::default();
    parts
        .iter()
        .flatten()
        .flatten()
        .for_each(|&corner| *sums.entry(key(corner)).or_default() += corner.as_dvec3().extend(1.0));
    parts.map(|part| {
        let kept =
            part.into_iter().map(|corners| corners.map(key)).filter(|[a, b, c]| a != b && b != c && c != a);
        kept.map(|keys| keys.map(|key| (sums[&key].truncate() / sums[&key].w).as_vec3())).collect()
    })
}

/// Halves each triangle's longest edge until it is short enough, or until there are too many.
fn split(triangles: Vec<[Vec3; 3]>, longest: f32) -> Vec<[Vec3; 3]> {
    let mut open = std::collections::VecDeque::from(triangles);
    let mut done = Vec::new();
    while let Some(mut corners) = open.pop_front() {
        let lengths = Vec3::from([0, 1, 2].map(|from| corners[from].distance(corners[(from + 1) % 3])));
        corners.rotate_left(lengths.max_position());
        let [a, b, c] = corners;
        match lengths.max_element() > longest && open.len() + done.len() < 2 * MOST_TRIANGLES {
            true => open.extend([[a, a.midpoint(b), c], [a.midpoint(b), b, c]]),
            false => done.push(corners),
        }
    }
    done
}

/// What water does to one body, for a unit of its density.
#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    /// About the body's centre.
    pub force: Wrench,
    /// How steeply the drag grows with speed.
    pub grip: f32,
    pub displaced: f32,
    /// The area that faces down.
    pub footing: f32,
}

impl Load {
    /// Adds a wet triangle, whose corners are from the body's centre. `slip` is its velocity through the water.
    pub fn add(
        &mut self,
        hull: &Hull,
        (corners, thickness): ([(Vec3, f32); 3], f32),
        slip: Vec3,
        [gravity, drag]: [f32; 2],
    ) {
        let [a, b, c] = corners;
        let outward = 0.5 * (b.0 - a.0).cross(c.0 - a.0);
        let middle = (a.0 + b.0 + c.0) / 3.0;
        let depth = (a.1 + b.1 + c.1) / 3.0;
        let normal = outward.normalize_or_zero();
        let area = outward.length();
        // The mean of place times depth over a triangle, both being linear.
        let moment = (a.1 * a.0 + b.1 * b.0 + c.1 * c.0 + 9.0 * depth * middle) / 12.0;
        let pressure =
            Wrench { linear: -depth * outward, angular: outward.cross(moment) }.times(hull.gain * gravity);

        let across = slip.dot(normal);
        let footing = (-outward.y).max(0.0);
        let along = slip - across * normal;
        let form = 0.5 * drag * area * FORM_DRAG[usize::from(across < 0.0)] * across.abs();
        let skin = 0.5 * drag * area * SKIN_DRAG * along.length();
        let bobbing =
            drag * RADIATION * (gravity * hull.width).sqrt() * footing * (-depth / hull.width).exp();
        let lift = gravity * thickness * area - bobbing * slip.y;
        self.force = self
            .force
            .plus(1.0, pressure)
            .plus(1.0, Wrench::at(middle, lift * Vec3::Y - form * across * normal - skin * along));
        self.grip += 2.0 * (form + skin) + bobbing;
        self.displaced += thickness * area - hull.gain * depth * outward.y;
        self.footing += footing;
    }
}
