//! What probes measure of a gas.

use glam::{DVec3, IVec3, Vec3};

use super::{Quantity, SmokeFrame};
use crate::grid::keys_between;
use crate::sets::Sets;

/// A peak of vorticity is a vortex if it has this share of the strongest,
const STRONG: f32 = 0.25;
/// if the way to any stronger one leads below this share of it,
const DISTINCT: f32 = 0.5;
/// and if that is more than this many cells away.
const APART: f32 = 3.0;

impl SmokeFrame {
    /// Each cell's centre and value.
    fn values(&self, quantity: Quantity) -> impl Iterator<Item = (Vec3, f32)> {
        let cells = keys_between((IVec3::ZERO, self.cells() - 1));
        cells.map(move |cell| (self.domain.world(cell.as_vec3() + 0.5), self.in_cell(quantity, cell)))
    }

    /// Each cell's centre and velocity. Inside a body that is the body's.
    pub fn velocities(&self) -> impl Iterator<Item = (Vec3, Vec3)> {
        let [x, y, z] = [0, 1, 2].map(|axis| self.values(Quantity::Velocity(axis)));
        x.zip(y).zip(z).map(|(((point, x), (_, y)), (_, z))| (point, Vec3::new(x, y, z)))
    }

    /// The integral over the box, in m³ times the quantity's unit.
    pub fn total(&self, quantity: Quantity) -> f64 {
        self.values(quantity).map(|(_, own)| f64::from(own)).sum::<f64>()
            * f64::from(self.domain.cell_volume())
    }

    /// The least and the most in any cell.
    pub fn range(&self, quantity: Quantity) -> [f32; 2] {
        self.values(quantity)
            .fold([f32::MAX, f32::MIN], |[least, most], (_, own)| [least.min(own), most.max(own)])
    }

    /// The same along the line through a point that is parallel to an axis.
    pub fn range_along(&self, quantity: Quantity, point: Vec3, axis: usize) -> [f32; 2] {
        let values = (0..self.cells()[axis]).map(|cell| {
            let mut point = point;
            point[axis] = self.domain.world(Vec3::splat(cell as f32 + 0.5))[axis];
            self.at(quantity, point)
        });
        values.fold([f32::MAX, f32::MIN], |[least, most], own| [least.min(own), most.max(own)])
    }

    /// The smoke's mean place, and its standard deviation along each axis.
    pub fn centre_and_spread(&self) -> Option<[Vec3; 2]> {
        let mut total = 0.0;
        let mut first = DVec3::ZERO;
        let mut second = DVec3::ZERO;
        for (point, own) in self.values(Quantity::Smoke) {
            let point = (point - self.domain.origin).as_dvec3();
            let own = f64::from(own);
            total += own;
            first += own * point;
            second += own * point * point;
        }
        let spread = (second / total - (first / total).powf(2.0)).max(DVec3::ZERO).powf(0.5);
        (total > 0.0).then(|| [self.domain.origin + (first / total).as_vec3(), spread.as_vec3()])
    }

    /// How far along a direction the last cell with more smoke than `threshold` is.
    pub fn reach(&self, direction: Vec3, threshold: f32) -> Option<f32> {
        let smoky = self.values(Quantity::Smoke).filter(|(_, own)| *own > threshold);
        smoky.map(|(point, _)| point.dot(direction)).reduce(f32::max)
    }

    /// The same for the place that has `share` of the smoke behind it.
    pub fn front(&self, direction: Vec3, share: f64) -> Option<f32> {
        let smoky = self.values(Quantity::Smoke).filter(|(_, own)| *own > 0.0);
        let mut smoky: Vec<(f32, f64)> =
            smoky.map(|(point, own)| (point.dot(direction), own.into())).collect();
        smoky.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut left = share * smoky.iter().map(|(_, own)| own).sum::<f64>();
        let is_last = |(_, own): &&(f32, f64)| {
            left -= own;
            left <= 0.0
        };
        smoky.iter().find(is_last).or(smoky.last()).map(|(place, _)| *place)
    }

    /// In m³/s, through the part of a plane within `radius` of a point.
    pub fn flow(&self, point: Vec3, normal: Vec3, radius: f32) -> f64 {
        let cell = self.domain.cell();
        let through = |(centre, velocity): (Vec3, Vec3)| {
            let away = if self.domain.is_flat() { (centre - point).with_z(0.0) } else { centre - point };
            let is_within = away.reject_from_normalized(normal).length() <= radius;
            f64::from(
                f32::from(is_within) * (1.0 - away.dot(normal).abs() / cell).max(0.0) * velocity.dot(normal),
            )
        };
        self.velocities().map(through).sum::<f64>() * f64::from(self.domain.cell_volume() / cell)
    }

    /// The centre and the peak vorticity of each vortex in the middle XY plane, from the strongest down.
    pub fn vortices(&self) -> Vec<(Vec3, f32)> {
        let cells = self.cells();
        let middle = self.bounds().centre().z;
        let cell_of = |at: usize| IVec3::new(at as i32 % cells.x, at as i32 / cells.x, cells.z / 2);
        let spins: Vec<f32> = (0..(cells.x * cells.y) as usize)
            .map(|at| self.in_cell(Quantity::Vorticity(2), cell_of(at)))
            .collect();
        let beside = |cell: IVec3| {
            let steps = [IVec3::X, IVec3::NEG_X, IVec3::Y, IVec3::NEG_Y].into_iter();
            steps.filter_map(move |step| {
                let next =
                    IVec3::select(self.is_periodic.into(), (cell + step).rem_euclid(cells), cell + step);
                (next.cmpge(IVec3::ZERO).all() && next.cmplt(cells).all())
                    .then_some((cell + step, (next.x + cells.x * next.y) as usize))
            })
        };
        let strongest = spins.iter().fold(1e-9, |most, own| own.abs().max(most));
        let mut order: Vec<usize> =
            (0..spins.len()).filter(|&at| spins[at].abs() > DISTINCT * STRONG * strongest).collect();
        order.sort_by(|&a, &b| spins[b].abs().total_cmp(&spins[a].abs()));
        // The cells join from the strongest down, so each set's lowest rank is its peak.
        let mut ranks = vec![usize::MAX; spins.len()];
        let mut sets = Sets::new(order.len());
        let mut is_vortex: Vec<bool> =
            order.iter().map(|&at| spins[at].abs() >= STRONG * strongest).collect();
        for (rank, &at) in order.iter().enumerate() {
            ranks[at] = rank;
            for (_, next) in
                beside(cell_of(at)).filter(|&(_, next)| ranks[next] < rank && spins[next] * spins[at] > 0.0)
            {
                let [own, other] = [rank, ranks[next]].map(|rank| sets.find(rank));
                let [stronger, weaker] = [own.min(other), own.max(other)].map(|rank| order[rank]);
                let is_apart = cell_of(stronger).as_vec3().distance(cell_of(weaker).as_vec3()) > APART;
                is_vortex[own.max(other)] &=
                    own == other || (is_apart && spins[at] / spins[weaker] < DISTINCT);
                sets.join(own, other);
            }
        }
        let mut is_seen = vec![false; spins.len()];
        let mut centre = |peak: usize| {
            let mut open = vec![(cell_of(peak), peak)];
            let mut sum = glam::Vec4::ZERO;
            while let Some((cell, at)) = open.pop() {
                let weight = spins[at] / spins[peak] - DISTINCT;
                if weight > 0.0 && (!std::mem::replace(&mut is_seen[at], true) || sum.w == 0.0) {
                    sum += weight * cell.as_vec3().extend(1.0);
                    open.extend(beside(cell));
                }
            }
            (
                self.domain.world((sum.truncate() / sum.w + 0.5).rem_euclid(cells.as_vec3())).with_z(middle),
                spins[peak],
            )
        };
        order.iter().zip(is_vortex).filter(|(_, is_vortex)| *is_vortex).map(|(&at, _)| centre(at)).collect()
    }
}
