//! A body as the grid sees it, in its units: cells, seconds, and the mass of a cell of liquid.

use std::sync::atomic::AtomicBool;

use glam::{Affine3A, Vec3};

use crate::error::Error;
use crate::geometry::{Bounds, Flex, Pose, SdfSampler, Shape, Solid};
use crate::grid::Domain;
use crate::rigid::{Motion, Twist};

/// The part of a small body that is not in its cut cells.
#[derive(Clone, Copy)]
pub(crate) struct Speck {
    /// Of the whole body.
    pub volume: f32,
    pub share: f32,
    /// As a share of the liquid's.
    pub density: f32,
}

/// One body during one step.
#[derive(Clone)]
pub struct Obstacle {
    pub body: usize,
    pub motion: Motion,
    pub solid: Solid,
    /// Cells added all round, so that the grid displaces the body's true volume.
    pub swell: f32,
    /// The point that `velocity` belongs to, in cells.
    pub centre: Vec3,
    pub velocity: Vec3,
    pub spin: Vec3,
    /// In metres, where the step has taken what moved with the body.
    pub carried: Pose,
    pub is_touching: bool,
    /// Whether no film of liquid is kept between it and what it touches.
    pub seals: bool,
    /// Whether the pressure solve takes it for liquid.
    pub(crate) is_dissolved: bool,
    pub(crate) speck: Option<Speck>,
    /// If it is changing shape.
    pub(crate) flex: Option<(Flex, Domain)>,
}

impl Obstacle {
    /// A body that only takes up space.
    pub fn at_rest(body: usize, motion: Motion, solid: Solid) -> Self {
        Self {
            body,
            motion,
            solid,
            swell: 0.0,
            centre: Vec3::ZERO,
            velocity: Vec3::ZERO,
            spin: Vec3::ZERO,
            carried: Pose::IDENTITY,
            is_touching: false,
            seals: false,
            is_dissolved: false,
            speck: None,
            flex: None,
        }
    }

    /// Those of the shapes that take up space on a grid, made watertight for cells of `barrier` metres.
    pub fn all_at_rest(
        solids: &[(&Shape, Pose)],
        domain: &Domain,
        barrier: f32,
        cancel: &AtomicBool,
    ) -> Result<Vec<Self>, Error> {
        let cell = domain.cell();
        let is_flat = domain.is_flat();
        let placed = |(index, (shape, pose)): (usize, &(&Shape, Pose))| {
            Ok(Self::at_rest(index, Motion::Static, shape.barrier(barrier, is_flat, cancel)?.solid.at(*pose)))
        };
        solids
            .iter()
            .filter(|(shape, _)| shape.resolved_share(cell, is_flat) > 0.5)
            .enumerate()
            .map(placed)
            .collect()
    }

    /// Whether it cuts cells at all.
    pub(crate) fn is_resolved(&self) -> bool {
        self.speck.is_none_or(|speck| speck.share < 1.0)
    }

    /// Whether it may cut cells in `region`, which is in metres.
    pub(crate) fn nears(&self, region: Bounds) -> bool {
        self.is_resolved() && self.solid.nears(region)
    }

    /// Whether a film of liquid is kept under it.
    pub fn has_film(&self) -> bool {
        self.motion == Motion::Dynamic && !self.seals
    }

    /// The distance in cells from a point in cells.
    #[inline(always)]
    pub fn distance(&self, domain: &Domain, point: Vec3) -> f32 {
        self.solid.distance(domain.world(point)) / domain.cell() - self.swell
    }

    /// The same for many points, counted from `corner`.
    pub(crate) fn ruler(&self, domain: &Domain, corner: Vec3) -> SdfSampler<'_> {
        let to_world =
            Affine3A::from_translation(domain.world(corner)) * Affine3A::from_scale(domain.spacing);
        self.solid.ruler(to_world, domain.cell(), self.swell)
    }

    pub fn normal(&self, domain: &Domain, point: Vec3) -> Vec3 {
        let normal = self.solid.normal(domain.world(point), 0.25 * domain.cell());
        if domain.is_flat() { normal.with_z(0.0).normalize_or_zero() } else { normal }
    }

    pub fn velocity_at(&self, point: Vec3) -> Vec3 {
        self.velocity + self.spin.cross(point - self.centre) + self.flex_at(point)
    }

    /// The part of that which comes from a change of shape.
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
