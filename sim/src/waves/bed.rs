//! What static bodies are to ripples: shallows, shores, obstacles and shelter.

use glam::{Vec3, Vec3Swizzles};

use super::ripples::Basin;
use super::{OpenWater, Ripples};
use crate::coupling::LinkedBody;
use crate::rigid::Motion;

/// The width of the band that soaks ripples up at an edge, as a share of the patch's shorter side.
const SPONGE: f32 = 0.1;

/// With the height of the top of whatever is over each cell.
pub(super) fn survey(water: &OpenWater, ripples: &Ripples, bodies: &[LinkedBody]) -> (Basin, Vec<f32>) {
    let patch = ripples.patch();
    let long_waves = (water.gravity * water.depth).sqrt();
    let mut depths = vec![water.depth; patch.count()];
    let mut roofs = vec![water.level; patch.count()];
    // A cell is inside something if a ray up from it leaves solids more often than it enters them.
    let mut exits = vec![0i32; patch.count()];
    for body in bodies.iter().filter(|body| body.motion == Motion::Static && body.link.is_obstacle()) {
        let mesh = body.shape.mesh();
        let is_shell = body.shape.thickness().is_some();
        for corners in
            mesh.triangles.iter().map(|&own| mesh.corners(own).map(|corner| body.pose.apply(corner)))
        {
            // The odd offset keeps cells' centres off the edges of modelled shapes.
            let [a, b, c] = corners.map(|own| patch.local(own.xz()) + glam::vec2(1.3e-3, 2.9e-3));
            let heights = Vec3::from(corners.map(|own| own.y - water.level));
            for (at, centre) in patch.within(a.min(b).min(c), a.max(b).max(c)) {
                let shares = Vec3::from(
                    [(b, c), (c, a), (a, b)].map(|(from, to)| (from - centre).perp_dot(to - centre)),
                );
                if shares.min_element() > 0.0 || shares.max_element() < 0.0 {
                    let height = shares.dot(heights) / shares.element_sum();
                    roofs[at] = roofs[at].max(water.level + height);
                    match height > 0.0 {
                        true => exits[at] += if shares.x < 0.0 { 1 } else { -1 },
                        false => depths[at] = depths[at].min(-height),
                    }
                }
            }
            // A wall that is thinner than a cell may cover no centre, so its waterline is traced as well.
            let crossing = |from: usize, to: usize| {
                (heights[from] * heights[to] < 0.0).then(|| {
                    [a, b, c][from].lerp([a, b, c][to], heights[from] / (heights[from] - heights[to]))
                })
            };
            let is_thin = is_shell || body.shape.bounds().size().min_element() < 2.0 * patch.cell;
            if let (true, &[from, to]) = (
                is_thin,
                &[(0, 1), (1, 2), (2, 0)].iter().filter_map(|&(a, b)| crossing(a, b)).collect::<Vec<_>>()[..],
            ) {
                let steps = (2.0 * from.distance(to)).clamp(1.0, 1e5) as u32;
                let points = (0..=steps).map(|step| from.lerp(to, step as f32 / steps as f32));
                points
                    .flat_map(|point| patch.within(point - 0.75, point + 0.75))
                    .for_each(|(at, _)| depths[at] = 0.0);
            }
        }
    }
    let speed = ripples.speed.unwrap_or(long_waves);
    let last = (patch.cells - 1).as_vec2();
    let width = (SPONGE * last.min_element()).max(3.0);
    let mut basin = Basin { patch, stiffness: Vec::new(), damping: Vec::new() };
    for (at, centre) in patch.within(glam::Vec2::ZERO, last) {
        let from_edge = centre.min(last - centre).min_element();
        // Nothing outruns long waves, which slow as the bed rises.
        let own = speed.min(speed.max(long_waves) * (depths[at] / water.depth).sqrt()) / patch.cell;
        basin.stiffness.push(own * own * f32::from(exits[at] <= 0 && from_edge > 0.0));
        let soaked = f32::from(!ripples.reflects) * (1.0 - from_edge / width).max(0.0).powi(2);
        basin.damping.push(ripples.damping + 6.0 * soaked * speed / (patch.cell * width));
    }
    (basin, roofs)
}
