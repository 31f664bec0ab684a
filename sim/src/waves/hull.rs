//! A body's surface as a few hundred triangles, and what water does to those that it wets.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::geometry::{Product, Shape, holes};
use crate::rigid::Wrench;

/// A mesh with more triangles is simplified.
const MAX_TRIANGLES: usize = 1500;
/// The cells along each side of the grid that it is simplified on.
const CLUSTERS: f32 = 20.0;
/// A flat shape's cells are at least this share of their longest side thick.
const MIN_CLUSTER_ASPECT: f32 = 1e-3;
/// Longer edges than this share of the body's diagonal are split, so that it feels the shape of waves.
const LONGEST_EDGE: f32 = 0.15;
/// Triangles that enclose less than this share of the diagonal cubed are flat, and their volume is not corrected.
const MIN_VOLUME: f64 = 1e-6;
/// The coefficients of pressure drag on a face that leads, and of suction drag on one that trails.
const PRESSURE_DRAG: f32 = 0.7;
const SUCTION_DRAG: f32 = 0.3;
/// The coefficient of skin friction.
const SKIN_DRAG: f32 = 0.01;
/// Radiation damping: what heave loses to the waves that it makes, as a share of the speed of waves as long as the body
/// is wide.
const RADIATION: f32 = 0.25;

/// A corner of a hull's triangle.
#[derive(Clone, Copy)]
pub(super) struct Corner {
    pub position: Vec3,
    /// Under the surface, in metres.
    pub depth: f32,
}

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
        let surface: Vec<[Vec3; 3]> = mesh.triangles.iter().map(|&triangle| mesh.corners(triangle)).collect();
        let caps: Vec<[Vec3; 3]> = holes::caps(mesh).into_iter().map(|(corners, _)| corners).collect();
        let enclosed = volume(&surface) + volume(&caps);
        let mut parts = if surface.len() > MAX_TRIANGLES {
            simplified([surface, caps], size / CLUSTERS)
        } else {
            [surface, caps]
        };
        if enclosed < 0.0 {
            parts.iter_mut().flatten().for_each(|corners| corners.reverse());
        }
        let wanted = if shape.thickness().is_some() { enclosed.abs() } else { shape.mass().volume };
        let kept = volume(&parts[0]) + volume(&parts[1]);
        let [surface, caps] = parts.map(|part| split(part, LONGEST_EDGE * size.length()));
        Self {
            gain: if kept > MIN_VOLUME * f64::from(size.length()).powi(3) {
                (wanted / kept) as f32
            } else {
                1.0
            },
            thickness: shape.thickness().unwrap_or(0.0),
            sheets: surface.len(),
            triangles: [surface, caps].concat(),
            width: size.element_sum() - size.min_element() - size.max_element(),
        }
    }

    /// Clips the hull at the surface, and hands `visit` each wet triangle with the thickness that it has of its own.
    /// `locate` places a point of the shape in the water.
    pub fn clip(&self, locate: impl Fn(Vec3) -> Corner, mut visit: impl FnMut([Corner; 3], f32)) {
        for (number, triangle) in self.triangles.iter().enumerate() {
            let mut corners = triangle.map(&locate);
            let thickness = if number < self.sheets { self.thickness } else { 0.0 };
            let wet = corners.iter().filter(|corner| corner.depth > 0.0).count();
            // The corner that is alone on its side of the surface comes first.
            let alone = corners.iter().position(|corner| (corner.depth > 0.0) == (wet == 1));
            corners.rotate_left(alone.unwrap_or(0));
            let [a, b, c] = corners;
            let cut = |other: Corner| Corner {
                position: a.position.lerp(other.position, a.depth / (a.depth - other.depth)),
                depth: 0.0,
            };
            match wet {
                0 => {}
                1 => visit([a, cut(b), cut(c)], thickness),
                2 => {
                    visit([cut(b), b, c], thickness);
                    visit([cut(b), c, cut(c)], thickness);
                }
                _ => visit(corners, thickness),
            }
        }
    }
}

fn volume(triangles: &[[Vec3; 3]]) -> f64 {
    triangles
        .iter()
        .map(|corners| corners.map(|corner| corner.as_dvec3()))
        .map(|[a, b, c]| a.dot(b.cross(c)) / 6.0)
        .sum()
}

/// Merges the corners in each cell of a grid (Rossignac and Borrel 1993), which keeps a solid closed.
fn simplified(parts: [Vec<[Vec3; 3]>; 2], cell: Vec3) -> [Vec<[Vec3; 3]>; 2] {
    let cell = cell.max(Vec3::splat(MIN_CLUSTER_ASPECT * cell.max_element()));
    let key = |corner: Vec3| (corner / cell).round().as_ivec3();
    let mut sums = FxHashMap::<IVec3, glam::DVec4>::default();
    for &corner in parts.iter().flatten().flatten() {
        *sums.entry(key(corner)).or_default() += corner.as_dvec3().extend(1.0);
    }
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
        match lengths.max_element() > longest && open.len() + done.len() < 2 * MAX_TRIANGLES {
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
    pub damping: f32,
    /// The volume of water that it displaces.
    pub displaced: f32,
    /// The wet area that faces down, seen from below. For a hull with upright sides it is the waterplane area.
    pub waterplane_area: f32,
}

impl Load {
    /// Adds a wet triangle, whose corners are from the body's centre. With `A` its area, `n` its normal, `d` its depth
    /// and `u` its velocity through the water, which is `slip`, the force is
    ///
    /// `−g d A n − ½ C A |uₙ| uₙ − ½ C_f A |uₜ| uₜ − R √(g w) A_down e^(−d / w) u_y`,
    ///
    /// where `C` is the pressure's or the suction's coefficient, `C_f` the skin's, `R` the radiation's, and `w` the
    /// hull's width. All but the first term are multiplied by `drag`.
    pub fn add(
        &mut self,
        hull: &Hull,
        corners: [Corner; 3],
        thickness: f32,
        slip: Vec3,
        gravity: f32,
        drag: f32,
    ) {
        let [a, b, c] = corners;
        let outward = 0.5 * (b.position - a.position).cross(c.position - a.position);
        let middle = (a.position + b.position + c.position) / 3.0;
        let depth = (a.depth + b.depth + c.depth) / 3.0;
        let normal = outward.normalize_or_zero();
        let area = outward.length();
        // The mean of place times depth over a triangle, both being linear.
        let moment =
            (a.depth * a.position + b.depth * b.position + c.depth * c.position + 9.0 * depth * middle)
                / 12.0;
        let pressure =
            Wrench { linear: -depth * outward, angular: outward.cross(moment) }.times(hull.gain * gravity);

        let across = slip.dot(normal);
        let waterplane_area = (-outward.y).max(0.0);
        let along = slip - across * normal;
        let coefficient = if across < 0.0 { SUCTION_DRAG } else { PRESSURE_DRAG };
        let form = 0.5 * drag * area * coefficient * across.abs();
        let skin = 0.5 * drag * area * SKIN_DRAG * along.length();
        let radiation =
            drag * RADIATION * (gravity * hull.width).sqrt() * waterplane_area * (-depth / hull.width).exp();
        let lift = gravity * thickness * area - radiation * slip.y;
        self.force = self
            .force
            .plus(1.0, pressure)
            .plus(1.0, Wrench::at(middle, lift * Vec3::Y - form * across * normal - skin * along));
        self.damping += 2.0 * (form + skin) + radiation;
        self.displaced += thickness * area - hull.gain * depth * outward.y;
        self.waterplane_area += waterplane_area;
    }
}
