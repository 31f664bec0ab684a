//! What probes measure of a gas.

use glam::{DVec3, IVec3, Vec3, Vec4};

use super::{Quantity, SmokeFrame};
use crate::grid::keys_between;
use crate::sets::Sets;

impl SmokeFrame {
    /// The centre and the value of each cell that has a grid.
    fn values(&self, quantity: Quantity) -> impl Iterator<Item = (Vec3, f32)> {
        let cells = keys_between(self.gridded_cells());
        cells.map(move |cell| (self.domain.world(cell.as_vec3() + 0.5), self.in_cell(quantity, cell)))
    }

    /// Each cell's centre and velocity. Inside a body that is the body's.
    pub fn velocities(&self) -> impl Iterator<Item = (Vec3, Vec3)> {
        let [x, y, z] = [0, 1, 2].map(|axis| self.values(Quantity::Velocity(axis)));
        x.zip(y).zip(z).map(|(((point, x), (_, y)), (_, z))| (point, Vec3::new(x, y, z)))
    }

    /// The integral over the box, in m³ times the quantity's unit.
    pub fn total(&self, quantity: Quantity) -> f64 {
        self.values(quantity).map(|(_, value)| f64::from(value)).sum::<f64>()
            * f64::from(self.domain.cell_volume())
    }

    /// The minimum and the maximum over all cells.
    pub fn range(&self, quantity: Quantity) -> [f32; 2] {
        min_and_max(self.values(quantity).map(|(_, value)| value))
    }

    /// The minimum and the maximum on the line through a point that is parallel to an axis.
    pub fn range_along(&self, quantity: Quantity, point: Vec3, axis: usize) -> [f32; 2] {
        let values = (0..self.cells()[axis]).map(|cell| {
            let mut point = point;
            point[axis] = self.domain.world(Vec3::splat(cell as f32 + 0.5))[axis];
            self.at(quantity, point)
        });
        min_and_max(values)
    }

    /// The smoke's centroid, and its standard deviation along each axis.
    pub fn centre_and_spread(&self) -> Option<[Vec3; 2]> {
        let mut total = 0.0;
        let mut first_moment = DVec3::ZERO;
        let mut second_moment = DVec3::ZERO;
        for (point, density) in self.values(Quantity::Smoke) {
            let point = (point - self.domain.origin).as_dvec3();
            let density = f64::from(density);
            total += density;
            first_moment += density * point;
            second_moment += density * point * point;
        }
        let mean = first_moment / total;
        let spread = (second_moment / total - mean.powf(2.0)).max(DVec3::ZERO).powf(0.5);
        (total > 0.0).then(|| [self.domain.origin + mean.as_vec3(), spread.as_vec3()])
    }

    /// How far along a direction the last cell with more smoke than `threshold` is.
    pub fn reach(&self, direction: Vec3, threshold: f32) -> Option<f32> {
        let smoky = self.values(Quantity::Smoke).filter(|(_, density)| *density > threshold);
        smoky.map(|(point, _)| point.dot(direction)).reduce(f32::max)
    }

    /// The distance along `direction` from the origin that has `share` of the smoke behind it.
    pub fn front(&self, direction: Vec3, share: f64) -> Option<f32> {
        let smoky = self.values(Quantity::Smoke).filter(|(_, density)| *density > 0.0);
        let mut smoky: Vec<(f32, f64)> =
            smoky.map(|(point, density)| (point.dot(direction), density.into())).collect();
        smoky.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        let mut remaining = share * smoky.iter().map(|(_, density)| density).sum::<f64>();
        for &(distance, density) in &smoky {
            remaining -= density;
            if remaining <= 0.0 {
                return Some(distance);
            }
        }
        smoky.last().map(|&(distance, _)| distance)
    }

    /// The m³/s that cross the plane through `point` along `normal`, within `radius` of that point.
    ///
    /// Q = Σ V w (u · n) / h over the cells, where h is a cell's side, V its volume, u its velocity, and
    /// w = max(1 − |d| / h, 0) for a centre at the distance d from the plane.
    pub fn flow(&self, point: Vec3, normal: Vec3, radius: f32) -> f64 {
        let cell = self.domain.cell();
        let fluxes = self.velocities().map(|(centre, velocity)| {
            let offset = if self.domain.is_flat() { (centre - point).with_z(0.0) } else { centre - point };
            let is_within = offset.reject_from_normalized(normal).length() <= radius;
            let weight = if is_within { (1.0 - offset.dot(normal).abs() / cell).max(0.0) } else { 0.0 };
            f64::from(weight * velocity.dot(normal))
        });
        fluxes.sum::<f64>() * f64::from(self.domain.cell_volume() / cell)
    }

    /// The centre and the peak vorticity of each vortex in the middle XY plane, from the strongest down.
    pub fn vortices(&self) -> Vec<(Vec3, f32)> {
        let plane = VorticityPlane::new(self);
        let middle = self.bounds().centre().z;
        let mut is_seen = vec![false; plane.vorticity.len()];
        let vortex = |peak: usize| {
            let centre = self.domain.world(plane.centroid(peak, &mut is_seen));
            (centre.with_z(middle), plane.vorticity[peak])
        };
        plane.peaks().into_iter().map(vortex).collect()
    }
}

fn min_and_max(values: impl Iterator<Item = f32>) -> [f32; 2] {
    values.fold([f32::MAX, f32::MIN], |[min, max], value| [min.min(value), max.max(value)])
}

/// A vortex's peak has at least this share of the strongest vorticity.
const MIN_PEAK_SHARE: f32 = 0.25;
/// Every path from a vortex's peak to a stronger peak dips below this share of it. Its core is what is above
/// that.
const SADDLE_SHARE: f32 = 0.5;
/// In cells. A vortex's peak is farther than this from the stronger peak that it joins.
const MIN_SEPARATION: f32 = 3.0;
/// In 1/s. Shares are of at least this vorticity, so that rounding in still gas makes no vortex.
const VORTICITY_FLOOR: f32 = 1e-9;

/// The vorticity about Z in the middle XY plane of a gas.
struct VorticityPlane {
    cells: IVec3,
    is_periodic: [bool; 3],
    /// X first.
    vorticity: Vec<f32>,
}

impl VorticityPlane {
    fn new(smoke: &SmokeFrame) -> Self {
        let cells = smoke.cells();
        let mut plane = Self { cells, is_periodic: smoke.is_periodic, vorticity: Vec::new() };
        let vorticity = |index: usize| smoke.in_cell(Quantity::Vorticity(2), plane.cell(index));
        plane.vorticity = (0..(cells.x * cells.y) as usize).map(vorticity).collect();
        plane
    }

    fn cell(&self, index: usize) -> IVec3 {
        IVec3::new(index as i32 % self.cells.x, index as i32 / self.cells.x, self.cells.z / 2)
    }

    /// Each neighbour's cell and index. Across a periodic side, only the index wraps around.
    fn neighbours(&self, cell: IVec3) -> impl Iterator<Item = (IVec3, usize)> {
        [IVec3::X, IVec3::NEG_X, IVec3::Y, IVec3::NEG_Y].into_iter().filter_map(move |step| {
            let next = cell + step;
            let wrapped = IVec3::select(self.is_periodic.into(), next.rem_euclid(self.cells), next);
            let is_inside = wrapped.cmpge(IVec3::ZERO).all() && wrapped.cmplt(self.cells).all();
            is_inside.then_some((next, (wrapped.x + self.cells.x * wrapped.y) as usize))
        })
    }

    /// The indices of the vortices' peaks, from the strongest down.
    ///
    /// Cells join their neighbours of the same sign from the strongest down, so each region's lowest rank is
    /// its peak, and the cell that joins two regions is the saddle between their peaks.
    fn peaks(&self) -> Vec<usize> {
        let vorticity = &self.vorticity;
        let strength = |index: usize| vorticity[index].abs();
        let strongest = vorticity.iter().fold(VORTICITY_FLOOR, |max, value| value.abs().max(max));
        let lowest_saddle = SADDLE_SHARE * MIN_PEAK_SHARE * strongest;
        let mut order: Vec<usize> =
            (0..vorticity.len()).filter(|&index| strength(index) > lowest_saddle).collect();
        order.sort_by(|&a, &b| strength(b).total_cmp(&strength(a)));
        let mut ranks = vec![usize::MAX; vorticity.len()];
        let mut regions = Sets::new(order.len());
        let mut is_peak: Vec<bool> =
            order.iter().map(|&index| strength(index) >= MIN_PEAK_SHARE * strongest).collect();
        for (rank, &index) in order.iter().enumerate() {
            ranks[index] = rank;
            for (_, next) in self.neighbours(self.cell(index)) {
                let is_joined = ranks[next] < rank && vorticity[next] * vorticity[index] > 0.0;
                if !is_joined {
                    continue;
                }
                let mut roots = [rank, ranks[next]].map(|rank| regions.find(rank));
                roots.sort_unstable();
                let [stronger, weaker] = roots;
                let [from, to] = roots.map(|root| self.cell(order[root]).as_vec3());
                let is_distinct = from.distance(to) > MIN_SEPARATION
                    && vorticity[index] / vorticity[order[weaker]] < SADDLE_SHARE;
                is_peak[weaker] &= stronger == weaker || is_distinct;
                regions.join(stronger, weaker);
            }
        }
        order.into_iter().zip(is_peak).filter_map(|(index, is_peak)| is_peak.then_some(index)).collect()
    }

    /// The centroid of the core around a peak, in cells. A cell counts for the first core that reaches it.
    fn centroid(&self, peak: usize, is_seen: &mut [bool]) -> Vec3 {
        let mut frontier = vec![(self.cell(peak), peak)];
        // The weighted sum of the cells, and then the sum of the weights.
        let mut sum = Vec4::ZERO;
        while let Some((cell, index)) = frontier.pop() {
            let weight = self.vorticity[index] / self.vorticity[peak] - SADDLE_SHARE;
            if weight > 0.0 && (!is_seen[index] || sum.w == 0.0) {
                is_seen[index] = true;
                sum += weight * cell.as_vec3().extend(1.0);
                frontier.extend(self.neighbours(cell));
            }
        }
        (sum.truncate() / sum.w + 0.5).rem_euclid(self.cells.as_vec3())
    }
}
