//! A shot cut open along a plane.

use std::sync::Arc;

use flotsam_sim::geometry::{Bounds, Mesh, Pose};
use flotsam_sim::surface::Surface;
use glam::Vec3;

use super::{Points, Prop, Shot, WaterMesh};

/// A cut is closed by this many strips, which needs no loops and so suits any mesh.
const STRIPS: usize = 400;

/// All that is further than `position` along an axis is left out; or all that is less far, if it `is_flipped`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SectionPlane {
    pub axis: usize,
    pub position: f32,
    pub is_flipped: bool,
}

/// What is left of a mesh. Each new vertex lies a share of the way between two old ones.
#[derive(Default)]
struct Remainder {
    vertices: Vec<([u32; 2], f32)>,
    triangles: Vec<[u32; 3]>,
    /// The triangle that each came from.
    origins: Vec<usize>,
    rim: Vec<[Vec3; 2]>,
}

impl Remainder {
    fn blend(&self, values: &[Vec3]) -> Vec<Vec3> {
        let blend = |&([a, b], share): &([u32; 2], f32)| values[a as usize].lerp(values[b as usize], share);
        self.vertices.iter().filter(|_| !values.is_empty()).map(blend).collect()
    }
}

impl SectionPlane {
    fn normal(self) -> Vec3 {
        Vec3::AXES[self.axis] * if self.is_flipped { -1.0 } else { 1.0 }
    }

    fn beyond(self, point: Vec3) -> f32 {
        (point[self.axis] - self.position) * self.normal()[self.axis]
    }

    fn clip(self, positions: &[Vec3], triangles: &[[u32; 3]]) -> Remainder {
        let mut left = Remainder {
            vertices: (0..positions.len() as u32).map(|at| ([at; 2], 0.0)).collect(),
            ..Default::default()
        };
        for (origin, triangle) in triangles.iter().enumerate() {
            let mut corners = Vec::new();
            let mut crossings = Vec::new();
            for edge in [0, 1, 2].map(|at| [triangle[at], triangle[(at + 1) % 3]]) {
                let ends = edge.map(|at| positions[at as usize]);
                let [from, to] = ends.map(|end| self.beyond(end));
                corners.extend((from <= 0.0).then_some(edge[0]));
                if (from <= 0.0) != (to <= 0.0) {
                    corners.push(left.vertices.len() as u32);
                    left.vertices.push((edge, from / (from - to)));
                    crossings.push(ends[0].lerp(ends[1], from / (from - to)));
                }
            }
            left.triangles
                .extend((2..corners.len()).map(|last| [corners[0], corners[last - 1], corners[last]]));
            left.origins.resize(left.triangles.len(), origin);
            left.rim.extend(<[Vec3; 2]>::try_from(crossings));
        }
        left
    }

    /// The face that a `rim` encloses, which looks along the normal.
    fn cap(self, rim: &[[Vec3; 2]]) -> Mesh {
        let bounds = Bounds::around(rim.iter().flatten().copied());
        let mut cap = Mesh::default();
        let along = (self.axis + 1) % 3;
        let across = (self.axis + 2) % 3;
        let half = 0.5 * bounds.size()[across] / STRIPS as f32 * Vec3::AXES[across];
        for strip in (0..STRIPS).filter(|_| !rim.is_empty()) {
            let level = bounds.min[across] + (2 * strip + 1) as f32 * half[across];
            let crossed = rim.iter().filter(|[a, b]| (a[across] < level) != (b[across] < level));
            let mut points: Vec<Vec3> =
                crossed.map(|[a, b]| a.lerp(*b, (level - a[across]) / (b[across] - a[across]))).collect();
            points.sort_by(|a, b| a[along].total_cmp(&b[along]));
            for &[from, to] in points.as_chunks().0 {
                let first = cap.positions.len() as u32;
                let half = if self.is_flipped { -half } else { half };
                cap.positions.extend([from - half, to - half, to + half, from + half]);
                cap.triangles
                    .extend([[0, 1, 2], [0, 2, 3]].map(|corners| corners.map(|corner| first + corner)));
            }
        }
        cap
    }

    fn cut_prop(self, prop: &Prop) -> Vec<Prop> {
        let bounds = prop.bounds.moved(prop.pose);
        match [bounds.min, bounds.max].map(|corner| self.beyond(corner) > 0.0) {
            [false, false] => return vec![prop.clone()],
            [true, true] => return Vec::new(),
            _ => {}
        }
        let placed: Vec<Vec3> = prop.mesh.positions.iter().map(|&own| prop.pose.apply(own)).collect();
        let left = self.clip(&placed, &prop.mesh.triangles);
        let mut mesh = Mesh::new(left.blend(&prop.mesh.positions), left.triangles.clone());
        mesh.colours = left.blend(&prop.mesh.colours);
        mesh.face_colours =
            left.origins.iter().filter_map(|&origin| prop.mesh.face_colours.get(origin).copied()).collect();
        let mut cap = Prop::of_mesh(Arc::new(self.cap(&left.rim)), Pose::IDENTITY, Default::default());
        cap.material.colour = 0.55 * prop.material.colour;
        cap.material.glow = 0.3;
        cap.owner = prop.owner.clone();
        [Prop { mesh: Arc::new(mesh), ..prop.clone() }, cap]
            .into_iter()
            .filter(|own| !own.mesh.triangles.is_empty())
            .collect()
    }

    fn cut_water(self, whole: &Surface) -> Surface {
        let left = self.clip(&whole.positions, &whole.triangles);
        let mut surface = Surface::empty(whole.tank);
        let cap = self.cap(&left.rim);
        let wall = if self.is_flipped { &mut surface.tank.min } else { &mut surface.tank.max };
        wall[self.axis] = self.position.clamp(whole.tank.min[self.axis], whole.tank.max[self.axis]);
        surface.positions = [left.blend(&whole.positions), cap.positions].concat();
        surface.normals = left.blend(&whole.normals);
        surface.colours = left.blend(&whole.colours);
        surface.normals.resize(surface.positions.len(), self.normal());
        if let Some(&colour) = surface.colours.last() {
            surface.colours.resize(surface.positions.len(), colour);
        }
        let capped =
            cap.triangles.iter().map(|corners| corners.map(|corner| corner + left.vertices.len() as u32));
        surface.triangles = left.triangles.iter().copied().chain(capped).collect();
        surface
    }

    /// Open water stays whole.
    pub fn apply(self, shot: &Shot) -> Shot {
        let mut cut = shot.clone();
        let is_kept = |point: Vec3| self.beyond(point) <= 0.0;
        cut.camera = Some(shot.view());
        cut.props = shot.props.iter().flat_map(|prop| self.cut_prop(prop)).collect();
        cut.waters.retain_mut(|water| {
            let surface = water.surface.fetch().map(|whole| self.cut_water(&whole));
            surface.map(|surface| water.surface = WaterMesh::Host(Arc::new(surface))).is_ok()
        });
        cut.volumes.iter_mut().for_each(|volume| *volume = Arc::new(volume.only(is_kept)));
        for points in &mut cut.points {
            let dots = points.dots.iter().filter(|dot| is_kept(dot.position)).copied().collect();
            *points = Arc::new(Points { dots, ..**points });
        }
        cut
    }
}

#[cfg(test)]
mod tests {
    use flotsam_sim::geometry::{Primitive, Shape};

    use super::*;

    #[test]
    fn a_cut_ball_keeps_a_cap_of_the_right_volume() {
        let ball = Shape::primitive(Primitive::Sphere { radius: 1.0 });
        let mut shot = Shot::default();
        shot.props.push(Prop::new(&ball, Pose::at(Vec3::Y), Default::default()));
        let volume = |shot: &Shot| -> f32 {
            let of = |prop: &Prop| {
                let corners =
                    |own: &[u32; 3]| own.map(|at| prop.pose.apply(prop.mesh.positions[at as usize]));
                prop.mesh.triangles.iter().map(corners).map(|[a, b, c]| a.dot(b.cross(c)) / 6.0).sum::<f32>()
            };
            shot.props.iter().map(of).sum()
        };
        // A cap half as high as the radius has 5/32 of the ball.
        for (axis, position, is_flipped, share) in
            [(1, 1.5, true, 5.0), (0, 0.5, false, 27.0), (2, -0.5, false, 5.0)]
        {
            let left = volume(&SectionPlane { axis, position, is_flipped }.apply(&shot)) / volume(&shot);
            assert!((left - share / 32.0).abs() < 0.005, "{axis}: {left}");
        }
    }
}
