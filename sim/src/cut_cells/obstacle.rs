//! A body as the grid sees it, in its units: cells, seconds, and the mass of a cell of liquid.

use std::sync::atomic::AtomicBool;

use glam::{Affine3A, Vec3};

use crate::constants::{NORMAL_OFFSET, REACH};
use crate::error::Error;
use crate::geometry::{Bounds, Flex, Pose, SdfSampler, Shape, Sheet, Solid};
use crate::grid::Domain;
use crate::rigid::{Motion, Twist};
use crate::walls::Wall;

/// The part of a body, about a cell in size or smaller, that the cut cells do not represent.
#[derive(Clone, Copy)]
pub(crate) struct SubgridBody {
    /// The whole body's volume.
    pub volume: f32,
    /// The share of that volume that is not in cut cells.
    pub share: f32,
    /// The body's density over the liquid's.
    pub density: f32,
}

/// How a liquid meets walls that are thinner than its cells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WallModel {
    /// The cell, in metres, for which [thin-walled](Shape::is_thin_walled) bodies are met as they are.
    pub thin_cell: Option<f32>,
    /// Other walls are padded until they are watertight for cells of so many metres.
    pub barrier_cell: f32,
}

impl WallModel {
    pub fn is_thin(&self, shape: &Shape, is_flat: bool) -> bool {
        self.thin_cell.is_some_and(|cell| shape.is_thin_walled(cell, is_flat))
    }
}

/// One body during one step.
#[derive(Clone)]
pub struct Obstacle {
    pub body: usize,
    pub motion: Motion,
    /// For a thin-walled body, it is only an envelope around the `sheet`.
    pub solid: Solid,
    pub sheet: Option<Sheet>,
    /// Cells added all round, so that the grid displaces the body's true volume.
    pub dilation: f32,
    /// The point that `velocity` belongs to, in cells.
    pub centre: Vec3,
    pub velocity: Vec3,
    pub spin: Vec3,
    /// The rigid transform, in metres, from the body's pose before the step to its pose after it.
    pub rigid_motion: Pose,
    pub is_touching: bool,
    /// Whether it leaves no crack along the tank's walls.
    pub seals: bool,
    /// Whether no film of liquid is kept between it and what it touches.
    pub bars_film: bool,
    /// Its sand roughness, in cells.
    pub(crate) roughness: f32,
    /// Its area over its mass if the liquid moves it, and else 0.
    pub(crate) area_per_mass: f32,
    /// Whether the pressure solve treats it as liquid, by the rigid-fluid method.
    pub(crate) is_rigid_fluid: bool,
    /// Its weight over that of the liquid which it could displace.
    pub(crate) relative_density: f32,
    pub(crate) subgrid: Option<SubgridBody>,
    /// The velocity of its surface, if it deforms.
    pub(crate) flex: Option<(Flex, Domain)>,
}

impl Obstacle {
    /// A body that only takes up space.
    pub fn at_rest(body: usize, motion: Motion, solid: Solid) -> Self {
        Self {
            body,
            motion,
            solid,
            sheet: None,
            dilation: 0.0,
            centre: Vec3::ZERO,
            velocity: Vec3::ZERO,
            spin: Vec3::ZERO,
            rigid_motion: Pose::IDENTITY,
            is_touching: false,
            seals: false,
            bars_film: false,
            roughness: 0.0,
            area_per_mass: 0.0,
            is_rigid_fluid: false,
            relative_density: 1.0,
            subgrid: None,
            flex: None,
        }
    }

    /// Those of the shapes that take up space on a grid, as a liquid with such `walls` has them.
    pub fn all_at_rest(
        solids: &[(&Shape, Pose)],
        domain: &Domain,
        walls: WallModel,
        cancel: &AtomicBool,
    ) -> Result<Vec<Self>, Error> {
        let cell = domain.cell();
        let is_flat = domain.is_flat();
        let placed = |(index, (shape, pose)): (usize, &(&Shape, Pose))| {
            let solid = shape.barrier(walls.barrier_cell, is_flat, cancel)?.solid.at(*pose);
            let is_thin = walls.is_thin(shape, is_flat);
            let sheet = is_thin.then(|| shape.sheet(cancel)).transpose()?;
            Ok(Self { sheet, ..Self::at_rest(index, Motion::Static, solid) })
        };
        solids
            .iter()
            .filter(|(shape, _)| shape.resolved_share(cell, is_flat) > 0.5)
            .enumerate()
            .map(placed)
            .collect()
    }

    /// Whether the grid meets it by its own triangles.
    pub fn is_thin_walled(&self) -> bool {
        self.sheet.is_some()
    }

    /// Whether it cuts cells at all.
    pub(crate) fn is_resolved(&self) -> bool {
        self.subgrid.is_none_or(|subgrid| subgrid.share < 1.0)
    }

    /// Whether it may cut cells in `region`, which is in metres.
    pub(crate) fn nears(&self, region: Bounds) -> bool {
        self.is_resolved() && self.solid.nears(region)
    }

    /// Whether a film of liquid is kept under it.
    pub fn has_film(&self) -> bool {
        self.motion == Motion::Dynamic && !self.bars_film
    }

    /// The distance in cells from a point in cells.
    #[inline(always)]
    pub fn distance(&self, domain: &Domain, point: Vec3) -> f32 {
        let envelope = self.envelope_distance(domain, point);
        self.wall_near(domain, envelope).map_or(envelope, |wall| wall.distance(point, REACH))
    }

    fn wall_near<'a>(&'a self, domain: &'a Domain, envelope: f32) -> Option<Wall<'a>> {
        (envelope < REACH).then(|| Wall::of(self, domain)).flatten()
    }

    /// The distance to its `solid`.
    #[inline(always)]
    pub(crate) fn envelope_distance(&self, domain: &Domain, point: Vec3) -> f32 {
        self.solid.distance(domain.world(point)) / domain.cell() - self.dilation
    }

    /// Gives [`Self::envelope_distance`] for vectors of points, which are measured from `corner`.
    pub(crate) fn sampler(&self, domain: &Domain, corner: Vec3) -> SdfSampler<'_> {
        let to_world =
            Affine3A::from_translation(domain.world(corner)) * Affine3A::from_scale(domain.spacing);
        self.solid.sampler(to_world, domain.cell(), self.dilation)
    }

    pub fn normal(&self, domain: &Domain, point: Vec3) -> Vec3 {
        if let Some((_, away)) = Wall::of(self, domain).and_then(|wall| wall.offset(point, REACH)) {
            return away;
        }
        let normal = self.solid.normal(domain.world(point), NORMAL_OFFSET * domain.cell());
        if domain.is_flat() { normal.with_z(0.0).normalize_or_zero() } else { normal }
    }

    pub fn velocity_at(&self, point: Vec3) -> Vec3 {
        self.velocity + self.spin.cross(point - self.centre) + self.flex_at(point)
    }

    /// The part of [`Self::velocity_at`] that comes from deformation.
    pub(crate) fn flex_at(&self, point: Vec3) -> Vec3 {
        self.flex.as_ref().map_or(Vec3::ZERO, |(flex, domain)| {
            let velocity = flex.at(domain.world(point)) / domain.cell();
            if domain.is_flat() { velocity.with_z(0.0) } else { velocity }
        })
    }

    pub(crate) fn twist(&self) -> Twist {
        Twist { linear: self.velocity, angular: self.spin }
    }

    pub(crate) fn set_twist(&mut self, twist: Twist) {
        self.velocity = twist.linear;
        self.spin = twist.angular;
    }
}
