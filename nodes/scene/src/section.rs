//! A shot cut open along a plane.

use std::sync::Arc;

use flotsam_core::{Bounds, Mesh, Surface};
use glam::Vec3;

use crate::{Content, Material, Prop, Shot, Water, WaterMesh};

/// A cut is capped by this many scan lines, which needs no loops and so suits any mesh.
const CAP_STRIPS: usize = 400;
/// A solid's cap has this share of the solid's colour, and this glow.
const CAP_SHADE: f32 = 0.55;
const CAP_GLOW: f32 = 0.3;

/// It cuts away all that is further than `position` along an axis, or all that is less far if it
/// `is_flipped`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SectionPlane {
    pub axis: usize,
    pub position: f32,
    pub is_flipped: bool,
}

/// A vertex that lies a `share` of the way along an edge of the whole mesh.
struct EdgePoint {
    edge: [u32; 2],
    share: f32,
}

/// What is left of a mesh.
#[derive(Default)]
struct Clipped {
    vertices: Vec<EdgePoint>,
    triangles: Vec<[u32; 3]>,
    /// For each triangle, the one of the whole mesh that it came from.
    source_triangles: Vec<usize>,
    /// The segments in which the plane meets the mesh.
    outline: Vec<[Vec3; 2]>,
}

impl Clipped {
    /// Carries an attribute of the whole mesh's vertices over. An empty one stays empty.
    fn interpolate(&self, values: &[Vec3]) -> Vec<Vec3> {
        if values.is_empty() {
            return Vec::new();
        }
        let value = |&EdgePoint { edge: [a, b], share }| values[a as usize].lerp(values[b as usize], share);
        self.vertices.iter().map(value).collect()
    }
}

impl SectionPlane {
    /// It points to the side that is cut away.
    fn normal(self) -> Vec3 {
        Vec3::AXES[self.axis] * if self.is_flipped { -1.0 } else { 1.0 }
    }

    fn signed_distance(self, point: Vec3) -> f32 {
        (point[self.axis] - self.position) * self.normal()[self.axis]
    }

    /// Clips each triangle as Sutherland and Hodgman do, and makes a fan of what is left.
    fn clip(self, positions: &[Vec3], triangles: &[[u32; 3]]) -> Clipped {
        let vertices = (0..positions.len() as u32).map(|vertex| EdgePoint { edge: [vertex; 2], share: 0.0 });
        let mut clipped = Clipped { vertices: vertices.collect(), ..Clipped::default() };
        for (source, &[a, b, c]) in triangles.iter().enumerate() {
            let mut corners = Vec::new();
            let mut crossings = Vec::new();
            for edge in [[a, b], [b, c], [c, a]] {
                let ends = edge.map(|vertex| positions[vertex as usize]);
                let [from, to] = ends.map(|end| self.signed_distance(end));
                if from <= 0.0 {
                    corners.push(edge[0]);
                }
                if (from <= 0.0) != (to <= 0.0) {
                    let share = from / (from - to);
                    corners.push(clipped.vertices.len() as u32);
                    clipped.vertices.push(EdgePoint { edge, share });
                    crossings.push(ends[0].lerp(ends[1], share));
                }
            }
            let fan = (2..corners.len()).map(|last| [corners[0], corners[last - 1], corners[last]]);
            clipped.triangles.extend(fan);
            clipped.source_triangles.resize(clipped.triangles.len(), source);
            if let [start, end] = crossings[..] {
                clipped.outline.push([start, end]);
            }
        }
        clipped
    }

    /// Fills an outline by the even-odd rule, with triangles that face along the normal.
    fn cap(self, outline: &[[Vec3; 2]]) -> Mesh {
        let mut cap = Mesh::default();
        if outline.is_empty() {
            return cap;
        }
        let bounds = Bounds::around(outline.iter().flatten().copied());
        let along = (self.axis + 1) % 3;
        let across = (self.axis + 2) % 3;
        let half_width = 0.5 * bounds.size()[across] / CAP_STRIPS as f32 * Vec3::AXES[across];
        let side = if self.is_flipped { -half_width } else { half_width };
        for strip in 0..CAP_STRIPS {
            let level = bounds.min[across] + (2 * strip + 1) as f32 * half_width[across];
            let crossed = outline.iter().filter(|[a, b]| (a[across] < level) != (b[across] < level));
            let mut points: Vec<Vec3> =
                crossed.map(|[a, b]| a.lerp(*b, (level - a[across]) / (b[across] - a[across]))).collect();
            points.sort_by(|a, b| a[along].total_cmp(&b[along]));
            for &[from, to] in points.as_chunks().0 {
                let first = cap.positions.len() as u32;
                cap.positions.extend([from - side, to - side, to + side, from + side]);
                cap.triangles.extend([[first, first + 1, first + 2], [first, first + 2, first + 3]]);
            }
        }
        cap
    }

    /// What is left of a prop, and its cap.
    fn cut_prop(self, prop: &Prop) -> Vec<Prop> {
        let bounds = prop.bounds.moved(prop.pose);
        match [bounds.min, bounds.max].map(|corner| self.signed_distance(corner) > 0.0) {
            [false, false] => return vec![prop.clone()],
            [true, true] => return Vec::new(),
            _ => {}
        }
        let whole = &prop.mesh;
        let in_world: Vec<Vec3> = whole.positions.iter().map(|&vertex| prop.pose.apply(vertex)).collect();
        let clipped = self.clip(&in_world, &whole.triangles);
        let face_colour = |&source: &usize| whole.face_colours.get(source).copied();
        let mesh = Mesh {
            positions: clipped.interpolate(&whole.positions),
            colours: clipped.interpolate(&whole.colours),
            face_colours: clipped.source_triangles.iter().filter_map(face_colour).collect(),
            triangles: clipped.triangles,
        };
        let rest = Prop { mesh: Arc::new(mesh), deformation: None, ..prop.clone() };
        let material =
            Material { colour: CAP_SHADE * prop.material.colour, glow: CAP_GLOW, ..Material::default() };
        let cap = Prop { owner: prop.owner.clone(), ..Prop::remeshed(self.cap(&clipped.outline), material) };
        [rest, cap].into_iter().filter(|part| !part.mesh.triangles.is_empty()).collect()
    }

    /// The plane becomes a wall of the liquid's tank.
    fn cut_surface(self, whole: &Surface) -> Surface {
        let clipped = self.clip(&whole.positions, &whole.triangles);
        let cap = self.cap(&clipped.outline);
        let mut surface = Surface::empty(whole.tank);
        let wall = if self.is_flipped { &mut surface.tank.min } else { &mut surface.tank.max };
        wall[self.axis] = self.position.clamp(whole.tank.min[self.axis], whole.tank.max[self.axis]);
        surface.positions = [clipped.interpolate(&whole.positions), cap.positions].concat();
        surface.normals = clipped.interpolate(&whole.normals);
        surface.normals.resize(surface.positions.len(), self.normal());
        surface.colours = clipped.interpolate(&whole.colours);
        if let Some(&colour) = surface.colours.last() {
            surface.colours.resize(surface.positions.len(), colour);
        }
        let first_of_cap = clipped.vertices.len() as u32;
        surface.triangles = clipped.triangles;
        surface
            .triangles
            .extend(cap.triangles.iter().map(|corners| corners.map(|corner| first_of_cap + corner)));
        surface
    }

    /// Open water stays whole.
    pub fn apply(self, shot: &Shot) -> Shot {
        let mut cut = Shot { camera: Some(shot.view()), ..shot.clone() };
        let is_kept = |point: Vec3| self.signed_distance(point) <= 0.0;
        for object in std::mem::take(&mut cut.objects) {
            match object.content {
                Content::Prop(prop) if prop.is_present => {
                    for part in self.cut_prop(&prop) {
                        cut.add(object.name.clone(), Content::Prop(part));
                    }
                }
                Content::Water(Water { surface, material }) => {
                    if let Ok(whole) = surface.fetch() {
                        let surface = WaterMesh::Host(Arc::new(self.cut_surface(&whole)));
                        cut.add(object.name, Content::Water(Water { surface, material }));
                    }
                }
                Content::Volume(volume) => {
                    cut.add(object.name, Content::Volume(Arc::new(volume.filtered(is_kept))))
                }
                Content::Points(points) => cut.add(object.name, Content::Points(points.filtered(is_kept))),
                whole => cut.add(object.name, whole),
            }
        }
        cut
    }
}
