//! Indexed triangles.

use glam::Vec3;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::Bounds;
use crate::sets::Sets;

/// Faces that meet at a sharper angle than the one with this cosine keep a visible edge.
const CREASE_COSINE: f32 = 0.75;
/// At a vertex with more faces than this, smoothing would take too long to be worth it.
const MAX_SMOOTHED_FACES: usize = 128;

/// Triangles wound anticlockwise as seen from outside.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mesh {
    pub positions: Vec<Vec3>,
    pub triangles: Vec<[u32; 3]>,
    /// An sRGB colour for each position, or none at all.
    pub colours: Vec<Vec3>,
    /// For each triangle, any sRGB colour that takes the place of its corners'; or none at all.
    pub face_colours: Vec<Option<[u8; 3]>>,
}

/// The values at a triangle's corners. It is written out, since `map` is not inlined, and the cache misses of a large mesh would then
/// come one after another.
#[inline(always)]
pub fn gather<T: Copy>(values: &[T], [a, b, c]: [u32; 3]) -> [T; 3] {
    [values[a as usize], values[b as usize], values[c as usize]]
}

impl Mesh {
    pub fn new(positions: Vec<Vec3>, triangles: Vec<[u32; 3]>) -> Self {
        Self { positions, triangles, ..Self::default() }
    }

    /// A box that is centred on the origin.
    pub fn cuboid(size: Vec3) -> Self {
        let corner = |i: u32| (glam::uvec3(i & 1, i >> 1 & 1, i >> 2).as_vec3() - 0.5) * size;
        let quads = [[0, 4, 6, 2], [1, 3, 7, 5], [0, 1, 5, 4], [2, 6, 7, 3], [0, 2, 3, 1], [4, 5, 7, 6]];
        let triangles = quads.into_iter().flat_map(|[a, b, c, d]| [[a, b, c], [a, c, d]]);
        Self::new((0..8).map(corner).collect(), triangles.collect())
    }

    /// Its corners are a unit from the origin along each axis.
    pub fn octahedron() -> Self {
        Self::new(
            vec![Vec3::X, Vec3::Y, Vec3::Z, Vec3::NEG_X, Vec3::NEG_Y, Vec3::NEG_Z],
            vec![[0, 1, 2], [1, 3, 2], [3, 4, 2], [4, 0, 2], [1, 0, 5], [3, 1, 5], [4, 3, 5], [0, 4, 5]],
        )
    }

    pub fn bounds(&self) -> Bounds {
        Bounds::around(self.positions.iter().copied())
    }

    #[inline(always)]
    pub fn corners(&self, triangle: [u32; 3]) -> [Vec3; 3] {
        gather(&self.positions, triangle)
    }

    pub fn area(&self) -> f64 {
        let doubled = |[a, b, c]: [Vec3; 3]| (b - a).as_dvec3().cross((c - a).as_dvec3()).length();
        self.triangles.iter().map(|&triangle| 0.5 * doubled(self.corners(triangle))).sum()
    }

    /// For each corner of each triangle: smooth, except across creases.
    pub fn corner_normals(&self) -> Vec<Vec3> {
        let area_normal = |&triangle: &[u32; 3]| {
            let [a, b, c] = self.corners(triangle);
            let normal = (b - a).as_dvec3().cross((c - a).as_dvec3());
            (normal.normalize_or_zero().as_vec3(), normal.length())
        };
        let faces: Vec<(Vec3, f64)> = self.triangles.iter().map(area_normal).collect();
        let mut corners: Vec<(u32, usize)> = self.triangles.as_flattened().iter().copied().zip(0..).collect();
        corners.sort_unstable();
        let mut normals = vec![Vec3::ZERO; corners.len()];
        for around in corners.chunk_by(|a, b| a.0 == b.0) {
            let smoothed = if around.len() <= MAX_SMOOTHED_FACES { around } else { &[] };
            for &(_, corner) in around {
                let face_normal = faces[corner / 3].0;
                let alike = smoothed
                    .iter()
                    .map(|&(_, other)| faces[other / 3])
                    .filter(|(normal, _)| normal.dot(face_normal) > CREASE_COSINE);
                let sum: glam::DVec3 = alike.map(|(normal, area)| normal.as_dvec3() * area).sum();
                normals[corner] = sum.try_normalize().map_or(face_normal, |normal| normal.as_vec3());
            }
        }
        normals
    }

    /// For each triangle, the number of the connected piece that it is in, from 0. A cavity is a piece of its own.
    pub fn pieces(&self) -> Vec<usize> {
        let mut sets = Sets::new(self.positions.len());
        for &[a, b, c] in &self.triangles {
            sets.join(a as usize, b as usize);
            sets.join(a as usize, c as usize);
        }
        let mut numbers = FxHashMap::default();
        let number = |triangle: &[u32; 3]| {
            let next = numbers.len();
            *numbers.entry(sets.find(triangle[0] as usize)).or_insert(next)
        };
        self.triangles.iter().map(number).collect()
    }

    /// The mesh stretched along the axes, still facing outward if that mirrors it.
    pub fn scaled(&self, scale: Vec3) -> Self {
        let mirrored = scale.element_product() < 0.0;
        Self {
            positions: self.positions.iter().map(|&position| position * scale).collect(),
            triangles: self
                .triangles
                .iter()
                .map(|&[a, b, c]| if mirrored { [a, c, b] } else { [a, b, c] })
                .collect(),
            colours: self.colours.clone(),
            face_colours: self.face_colours.clone(),
        }
    }
}
