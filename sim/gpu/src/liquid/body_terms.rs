//! The bodies' and the stresses' part of the solve, and the impulses that come of it.

use flotsam_sim::device::{Domain, MobilityBlock, Obstacle, Wrench};
use glam::Vec3;

use crate::blocks::poisson::{Phase, Terms};
use crate::runtime::{Bindings, Buffer, Launch, Work};

/// Each body's impulse is summed by at most this many workgroups.
const MAX_GROUPS_PER_BODY: usize = 256;
/// Layers of tiles that a workgroup sums.
const LAYERS_PER_GROUP: usize = 8;

shared_struct! {
    Response in "bodies" {
        impulse: [[f32; 4]; 2], twist: [[f32; 4]; 2], members: u32, place: u32, start: u32, _after_start: u32,
    }
}

impl Response {
    /// One for each of `count` obstacles, and the blocks' numbers as the kernels read them.
    pub fn all(count: usize, blocks: &[MobilityBlock]) -> (Vec<Self>, Vec<f32>) {
        let mut responses = vec![Self::default(); count];
        let mut numbers = Vec::new();
        for MobilityBlock { obstacles, matrix } in blocks {
            for (&obstacle, place) in obstacles.iter().zip(0..) {
                let members = obstacles.len() as u32;
                let start = numbers.len() as u32;
                responses[obstacle] = Self { members, place, start, ..Self::default() };
            }
            numbers.extend(obstacles.iter().map(|&obstacle| obstacle as f32).chain(matrix.iter().copied()));
        }
        (responses, numbers)
    }

    pub fn wrench(&self) -> Wrench {
        Wrench { linear: Vec3::from_slice(&self.impulse[0]), angular: Vec3::from_slice(&self.impulse[1]) }
    }
}

/// The workgroups for each body. It sets the order of their sums, so it depends on nothing but the bodies.
pub(super) fn groups_per_body(domain: &Domain, obstacles: &[Obstacle]) -> usize {
    let tiles = |body: &Obstacle| {
        domain
            .tile_range(body.solid.bounds)
            .map_or(0, |(first, last)| (last - first + 1).as_u64vec3().element_product())
    };
    let most = obstacles.iter().map(tiles).max().unwrap_or(0);
    (most as usize * domain.tile_size().z as usize).div_ceil(LAYERS_PER_GROUP).clamp(1, MAX_GROUPS_PER_BODY)
}

pub(super) struct BodyTerms {
    pub bindings: Bindings,
    pub diagonal: Buffer,
    pub each_cell: Launch,
    pub bodies: usize,
    pub has_walls: bool,
    pub groups_per_body: usize,
    /// If the liquid is viscous: the stress, and the direction in which it is sought.
    pub stress: Option<[Buffer; 2]>,
}

impl BodyTerms {
    fn run(&self, work: &mut Work, kernel: &'static str, launch: Launch, bindings: &Bindings) {
        work.run(
            kernel,
            launch,
            &[bindings, &bind![groups_per_body: self.groups_per_body as u32], &self.bindings],
        );
    }

    /// Sets each body's impulse for a `pressure` and any `stress`, which also leaves its force on the faces.
    pub fn total_impulses(
        &self,
        work: &mut Work,
        pressure: &Buffer,
        stress: Option<&Buffer>,
        includes_static: bool,
    ) {
        let bindings = bind![operand: pressure, includes_static: u32::from(includes_static)];
        let groups_per_body = Launch::Groups(self.bodies * self.groups_per_body);
        self.run(work, "body_terms.gather", groups_per_body, &bindings);
        if self.has_walls {
            self.run(work, "wall_terms.gather", groups_per_body, &bindings);
        }
        if let Some(stress) = stress {
            self.run(work, "stress.find_forces", self.each_cell, &bind![stress: stress]);
            self.run(work, "stress.gather", groups_per_body, &bindings);
        }
        self.run(work, "body_terms.total_impulses", Launch::items(self.bodies), &bindings);
    }
}

impl Terms for BodyTerms {
    fn diagonal(&self) -> Option<&Buffer> {
        Some(&self.diagonal)
    }

    fn push_on_regions(&self, work: &mut Work, regions: &Bindings) {
        work.run("body_terms.push_on_regions", self.each_cell, &[&self.bindings, regions]);
        if self.has_walls {
            work.run("wall_terms.push_on_regions", self.each_cell, &[&self.bindings, regions]);
        }
    }

    fn apply(&self, work: &mut Work, operand: &Buffer, result: &Buffer) {
        let bindings = bind![operand: operand, result: result];
        self.total_impulses(work, operand, self.stress.as_ref().map(|[_, direction]| direction), false);
        self.run(work, "body_terms.respond", Launch::items(self.bodies), &bindings);
        self.run(work, "body_terms.scatter", self.each_cell, &bindings);
        if self.has_walls {
            self.run(work, "wall_terms.scatter", self.each_cell, &bindings);
        }
        if self.stress.is_some() {
            self.run(work, "stress.add_divergence", self.each_cell, &bindings);
            self.run(work, "stress.move_faces", self.each_cell, &bindings);
        }
    }

    fn follow(&self, work: &mut Work, phase: Phase, solver: &Bindings) {
        let kernel = match phase {
            Phase::DotResidual => "stress.dot_residual",
            Phase::UpdateDirection => "stress.update_direction",
            Phase::Multiply => "stress.multiply",
            Phase::UpdateSolution => "stress.update_solution",
        };
        if let Some([stress, _]) = &self.stress {
            work.run(kernel, self.each_cell, &[&bind![stress: stress], &self.bindings, solver]);
        }
    }
}
