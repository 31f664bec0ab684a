//! The bodies in the pressure solve (Batty, Bertails and Bridson 2007).
//!
//! `J` maps a body's twist to the volume that flows out of each cell through its solid faces. Cell `c` has
//! the row
//!
//! `J_c = Σ_f s_f (n_f, (x_f − X) × n_f)`,
//!
//! where `s_f` is the share of face `f` that the body holds, `n_f` is its outward normal, `x_f` its centre
//! and `X` the body's centre of mass. The pressure `p` gives the body the impulse `Jᵀ p`, so the two exchange
//! exactly the same momentum. With `M` the bodies' mass, the matrix gains `J M⁻¹ Jᵀ`.

use glam::Vec3;

use crate::constants::MIN_NET_IMPULSE;
use crate::coupling::MobilityBlock;
use crate::cut_cells::{Boundary, Obstacle};
use crate::grid::{Field, Tiles};
use crate::rigid::{Twist, Wrench};

/// A sealed region's pressure is free up to a constant if `1ᵀ J M⁻¹ Jᵀ 1` over it is less than this for each
/// cell.
const MIN_COMPLIANCE: f32 = 1e-7;

pub(crate) struct BodyTerms {
    /// For each obstacle, the rows of `J` by cell.
    pub rows: Vec<Vec<(usize, Wrench)>>,
}

impl BodyTerms {
    /// `solid` is the share of each face that bodies hold. `touched` is positive in the cells
    /// that have a pressure and any such face.
    pub fn new(
        tiles: &Tiles,
        boundary: &Boundary,
        obstacles: &[Obstacle],
        solid: &[Field; 3],
        touched: &Field,
    ) -> Self {
        let mut rows = vec![Vec::new(); obstacles.len()];
        let rows_of = |cell: usize, found: &mut Vec<(usize, usize, Wrench)>| {
            let first = found.len();
            for (axis, solid) in solid.iter().enumerate().filter(|_| touched[cell] > 0.0) {
                for (face, sign) in [(cell, -1.0), (tiles.step(cell, axis, true), 1.0)] {
                    let held = (solid[face] != 0.0).then(|| boundary.owner(tiles, face, axis)).flatten();
                    let Some((owner, centre)) = held else { continue };
                    let at = (first..found.len()).find(|&at| found[at].0 == owner).unwrap_or_else(|| {
                        found.push((owner, cell, Wrench::default()));
                        found.len() - 1
                    });
                    let unit_wrench = Wrench::at(centre - obstacles[owner].centre, Vec3::AXES[axis]);
                    found[at].2 = found[at].2.plus(sign * solid[face], unit_wrench);
                }
            }
        };
        for (owner, cell, row) in boundary.search(tiles, rows_of) {
            rows[owner].push((cell, row));
        }
        Self { rows }
    }

    /// The volume that deforming bodies push out of each cell in a second. The arguments are those of
    /// [`Self::new`].
    pub fn deformation_flux(
        tiles: &Tiles,
        boundary: &Boundary,
        obstacles: &[Obstacle],
        solid: &[Field; 3],
        touched: &Field,
    ) -> Vec<(usize, f32)> {
        if obstacles.iter().all(|obstacle| obstacle.flex.is_none()) {
            return Vec::new();
        }
        boundary.search(tiles, |cell, found| {
            for (axis, solid) in solid.iter().enumerate().filter(|_| touched[cell] > 0.0) {
                for (face, sign) in [(cell, -1.0), (tiles.step(cell, axis, true), 1.0)] {
                    let held = (solid[face] != 0.0).then(|| boundary.owner(tiles, face, axis)).flatten();
                    let speed = held.map(|(owner, centre)| obstacles[owner].flex_at(centre)[axis]);
                    found.extend(speed.map(|speed| (cell, sign * solid[face] * speed)));
                }
            }
        })
    }

    /// `Jᵀ p` for one obstacle.
    pub fn impulse(&self, obstacle: usize, pressure: &Field) -> Wrench {
        self.rows[obstacle].iter().fold(Wrench::default(), |sum, (cell, row)| sum.plus(pressure[*cell], *row))
    }

    /// Adds `J` times one obstacle's `twist` to `out`.
    pub fn add_flux(&self, obstacle: usize, twist: Twist, out: &mut Field) {
        self.rows[obstacle].iter().for_each(|(cell, row)| out[*cell] += row.power(twist));
    }

    /// The diagonal of `J M⁻¹ Jᵀ`, but for what one body's push does to another.
    pub fn diagonal(&self, blocks: &[MobilityBlock]) -> Vec<(usize, f32)> {
        let mut diagonal = Vec::new();
        for block in blocks {
            for (place, &obstacle) in block.obstacles.iter().enumerate() {
                let entry = |&(cell, row): &(usize, Wrench)| {
                    (cell, row.power(block.response(place, place, row)).max(0.0))
                };
                diagonal.extend(self.rows[obstacle].iter().map(entry));
            }
        }
        diagonal
    }

    /// The impulse on each obstacle of a unit pressure all over a sorted `region`.
    pub fn net_impulses(&self, region: &[usize]) -> Vec<Wrench> {
        let within = |(cell, _): &&(usize, Wrench)| region.binary_search(cell).is_ok();
        let push = |rows: &Vec<(usize, Wrench)>| {
            let (sum, scale) =
                rows.iter().filter(within).fold((Wrench::default(), 0.0), |(sum, scale), (_, row)| {
                    (sum.plus(1.0, *row), scale + row.length_squared().sqrt())
                });
            // The pushes all round a sunken body cancel, but for rounding.
            if sum.length_squared().sqrt() > MIN_NET_IMPULSE * scale { sum } else { Wrench::default() }
        };
        self.rows.iter().map(push).collect()
    }

    /// Whether a uniform pressure in a sorted `region` would move any of the bodies in `blocks`.
    pub fn yield_to(&self, region: &[usize], blocks: &[MobilityBlock]) -> bool {
        let pushes = if blocks.is_empty() { Vec::new() } else { self.net_impulses(region) };
        let twists = blocks.iter().flat_map(|block| block.respond(|obstacle| pushes[obstacle]));
        twists.map(|(obstacle, twist)| pushes[obstacle].power(twist)).sum::<f32>()
            > MIN_COMPLIANCE * region.len() as f32
    }
}
