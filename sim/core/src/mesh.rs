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
