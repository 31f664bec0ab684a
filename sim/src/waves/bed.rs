//! What static bodies are to ripples: shallows, shores, obstacles and shelter.

use glam::{Vec2, Vec3, Vec3Swizzles};

use super::ripples::Basin;
use super::{OpenWater, Ripples};
use crate::coupling::LinkedBody;
use crate::rigid::Motion;

/// The width of the band that soaks ripples up at an edge, as a share of the patch's shorter side.
const SPONGE_SHARE: f32 = 0.1;
/// In cells: the least width of that sponge layer.
const MIN_SPONGE_WIDTH: f32 = 3.0;
/// The damping at the sponge's outer edge, over the rate at which a ripple crosses it.
const SPONGE_STRENGTH: f32 = 6.0;
/// In cells. This odd offset keeps cells' centres off the edges of modelled shapes.
const JITTER: Vec2 = Vec2::new(1.3e-3, 2.9e-3);
/// In cells. A body that is thinner than this may cover no cell's centre, so its waterline is traced as well.
const THIN_WALL: f32 = 2.0;
/// In cells: how far to each side of that line the land reaches.
const WATERLINE_REACH: f32 = 0.75;
/// The points for each cell along it, and the most on one triangle.
const WATERLINE_DENSITY: f32 = 2.0;
const MAX_WATERLINE_POINTS: f32 = 1e5;

/// Returns the basin, and the height of the top of whatever covers each cell.
pub(super) fn rasterise(water: &OpenWater, ripples: &Ripples, bodies: &[LinkedBody]) -> (Basin, Vec<f32>) {
    let patch = ripples.patch();
    let long_waves = (water.gravity * water.depth).sqrt();
    let mut depths = vec![water.depth; patch.count()];
    let mut cover = vec![water.level; patch.count()];
    // A cell is inside something if a ray up from it leaves solids more often than it enters them.
    let mut exits = vec![0i32; patch.count()];
    for body in bodies.iter().filter(|body| body.motion == Motion::Static && body.link.is_obstacle()) {
        let mesh = body.shape.mesh();
        let is_thin = body.shape.thickness().is_some()
            || body.shape.bounds().size().min_element() < THIN_WALL * patch.cell;
        for corners in mesh
            .triangles
            .iter()
            .map(|&triangle| mesh.corners(triangle).map(|corner| body.pose.apply(corner)))
        {
            let [a, b, c] = corners.map(|corner| patch.local(corner.xz()) + JITTER);
            let heights = Vec3::from(corners.map(|corner| corner.y - water.level));
            for (at, centre) in patch.within(a.min(b).min(c), a.max(b).max(c)) {
                let barycentric = Vec3::from(
                    [(b, c), (c, a), (a, b)].map(|(from, to)| (from - centre).perp_dot(to - centre)),
                );
                if barycentric.min_element() > 0.0 || barycentric.max_element() < 0.0 {
                    let height = barycentric.dot(heights) / barycentric.element_sum();
                    cover[at] = cover[at].max(water.level + height);
                    match height > 0.0 {
                        true => exits[at] += if barycentric.x < 0.0 { 1 } else { -1 },
                        false => depths[at] = depths[at].min(-height),
                    }
                }
            }

            let crossing = |from: usize, to: usize| {
                (heights[from] * heights[to] < 0.0).then(|| {
                    [a, b, c][from].lerp([a, b, c][to], heights[from] / (heights[from] - heights[to]))
                })
            };
            if !is_thin {
                continue;
            }
            let crossings: Vec<Vec2> = (0..3).filter_map(|from| crossing(from, (from + 1) % 3)).collect();
            if let [from, to] = crossings[..] {
                let steps = (WATERLINE_DENSITY * from.distance(to)).clamp(1.0, MAX_WATERLINE_POINTS) as u32;
                for point in (0..=steps).map(|step| from.lerp(to, step as f32 / steps as f32)) {
                    for (at, _) in patch.within(point - WATERLINE_REACH, point + WATERLINE_REACH) {
                        depths[at] = 0.0;
                    }
                }
            }
        }
    }
    let speed = ripples.speed.unwrap_or(long_waves);
    let last = (patch.cells - 1).as_vec2();
    let width = (SPONGE_SHARE * last.min_element()).max(MIN_SPONGE_WIDTH);
    let mut basin = Basin { patch, stiffness: Vec::new(), damping: Vec::new() };
    for (at, centre) in patch.within(Vec2::ZERO, last) {
        let from_edge = centre.min(last - centre).min_element();
        // Nothing outruns long waves, which slow as the bed rises.
        let local_speed = speed.min(speed.max(long_waves) * (depths[at] / water.depth).sqrt()) / patch.cell;
        let is_water = exits[at] <= 0 && from_edge > 0.0;
        basin.stiffness.push(if is_water { local_speed * local_speed } else { 0.0 });
        let sponge = if ripples.reflects { 0.0 } else { (1.0 - from_edge / width).max(0.0).powi(2) };
        basin.damping.push(ripples.damping + SPONGE_STRENGTH * sponge * speed / (patch.cell * width));
    }
    (basin, cover)
}
