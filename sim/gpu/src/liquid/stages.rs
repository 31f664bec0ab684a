//! The liquid's buffers, and the kernels of each stage.

use std::sync::atomic::AtomicBool;

use flotsam_sim::device::constants::{
    CORRECTION_ITERATIONS, CORRECTION_TOLERANCE, MAX_VISCOUS_ITERATIONS, MIN_THETA, MIN_VISCOUS_THETA,
    MOST_ITERATIONS, SEPARATION_PASSES,
};
use flotsam_sim::device::{self, MobilityBlock, Obstacle};
use flotsam_sim::liquid::Liquid;
use flotsam_sim::{Error, Stage};
use glam::Vec3;

use super::air::AirBuffers;
use super::body_terms::{BodyTerms, Response, groups_per_body};
use super::fields::Fields;
use super::inflow::{Emission, Streams};
use super::openings::{Opening, PlacedOpenings};
use super::particles::ParticleBuffers;
use super::stress::StressFields;
use crate::Gpu;
use crate::blocks::domain::Domain;
use crate::blocks::force_fields::ForceField;
use crate::blocks::poisson::{Poisson, Solution, Terms};
use crate::blocks::solids::Solids;
use crate::blocks::tiles::{Keys, Tiles};
use crate::runtime::{Bindings, Buffer, Launch, Work};
use crate::walls::Walls;

/// Layers of the level set that the whole grid works on. Only films need more.
const WIDE_LAYERS: u32 = 2;
/// In cells. Free slip is an infinite length, which shaders may not be given.
const MAX_SLIP: f32 = 1e30;

shared_struct! {
    Step in "particles" {
        gravity: Vec3, dt: f32,
        flip_ratio: f32, volume_correction: f32, affine: u32, tagged: u32,
        reach: [f32; 2], span: f32, min_theta: f32,
        tension: f32, slip: f32, density: f32, wetting: f32,
    }
}

pub(crate) struct Stages {
    pub work: Work,
    pub settings: Liquid,
    pub domain: device::Domain,
    pub step: device::Step,
    pub tiles: Tiles,
    pub particles: ParticleBuffers,
    pub solids: Solids,
    pub fields: Fields,
    pub pressure: Solution,
    pub correction: Solution,
    /// A [`Response`] for each body.
    pub responses: Buffer,
    pub sample_points: Buffer,
    pub force_fields: Buffer,
    pub emission: Emission,
    pub air: AirBuffers,
    pub walls: Walls,
    pub openings: PlacedOpenings,
    pub poisson: Poisson,
    /// Whether any body is thin-walled, near the liquid or not.
    pub has_thin_walls: bool,
    /// Whether this step has found where the liquid parts from walls.
    pub has_separated: bool,
    /// The sums over the sorted particles of their positions, of their squared speeds, and of their velocities.
    pub moments: Buffer,
    /// The cells that the particles take up.
    pub volume: Buffer,
    tile_moments: Buffer,
    /// Each tile's momentum in the solve and on the particles.
    balances: Buffer,
    stress: StressFields,
    materials: Buffer,
    mobilities: Buffer,
    partial_impulses: Buffer,
}

impl Stages {
    pub fn new(gpu: &Gpu, settings: &Liquid) -> Result<Self, Error> {
        let mut work = Work::new(gpu)?;
        let domain = settings.domain();
        let materials = Buffer::new(gpu, "the materials", 16, settings.materials.len())?;
        work.upload(
            &materials,
            0,
            &settings.viscosities().iter().map(|&[a, b, c]| [a, b, c, 0.0]).collect::<Vec<_>>(),
        );
        let mut solids = Solids::new(&work)?;
        solids.parted = Some(domain);
        Ok(Self {
            materials,
            sample_points: work.array("the bodies", 16)?,
            force_fields: work.array("the forces", size_of::<ForceField>())?,
            air: AirBuffers::new(&work)?,
            walls: Walls::new(&work)?,
            openings: PlacedOpenings::default(),
            has_thin_walls: false,
            has_separated: false,
            moments: Buffer::new(gpu, "the liquid's energy", 32, 1)?,
            volume: work.array("the liquid's volume", 4)?,
            tile_moments: work.array("the liquid's energy", 32)?,
            balances: work.array("the liquid's momentum", 96)?,
            stress: StressFields::new(&work)?,
            mobilities: work.array("the bodies", 4)?,
            settings: settings.clone(),
            domain,
            step: device::Step::REDISTRIBUTION,
            tiles: Tiles::new(&mut work, domain.tile_size().z as u32)?,
            particles: ParticleBuffers::new(&work, settings.channels())?,
            solids,
            fields: Fields::new(&work)?,
            pressure: Solution::new(&work)?,
            correction: Solution::new(&work)?,
            responses: work.array("the bodies", size_of::<Response>())?,
            poisson: Poisson::new(&work)?,
            partial_impulses: work.array("the bodies", 32)?,
            emission: Emission::new(&work)?,
            work,
        })
    }

    fn uniforms(&self) -> Bindings {
        let device::Step { dt, span, gravity, flip_ratio, .. } = self.step;
        let liquid = &self.settings;
        let step = Step {
            gravity,
            dt,
            flip_ratio,
            volume_correction: liquid.volume_correction,
            affine: self.particles.is_affine().into(),
            tagged: liquid.is_tagged().into(),
            reach: liquid.reach(),
            span,
            min_theta: if liquid.is_viscous() && dt > 0.0 { MIN_VISCOUS_THETA } else { MIN_THETA },
            tension: liquid.surface_tension * span / (liquid.density * liquid.cell.powi(3)),
            slip: (liquid.wall_slip / liquid.cell).min(MAX_SLIP),
            density: liquid.density,
            wetting: liquid.contact_angle.cos(),
        };
        bind![this_step: step, domain: Domain::of(&self.domain)]
    }

    /// Two fields that are free until the equation is written.
    pub fn scratch(&self) -> [Buffer; 2] {
        [self.poisson.rhs().clone(), self.poisson.dirichlet.clone()]
    }

    pub fn bindings(&self) -> Bindings {
        let bindings = bind![
            pressure: self.pressure.values, correction: self.correction.values, responses: self.responses,
            partial_impulses: self.partial_impulses, matrix: self.poisson.multigrid.finest.matrix,
            dirichlet: self.poisson.dirichlet,
            rhs: self.poisson.rhs(), partial_sums: self.poisson.partial_sums, materials: self.materials,
            mobilities: self.mobilities, balances: self.balances,
        ];
        [
            self.uniforms(),
            self.tiles.bindings(),
            self.fields.bindings(),
            self.solids.bindings(),
            self.particles.bindings(),
            self.stress.bindings(),
            self.walls.bindings(),
            bindings,
        ]
        .concat()
    }

    pub fn on_cells(&mut self, kernels: &[&'static str], bindings: &Bindings) {
        let shared = self.bindings();
        kernels.iter().for_each(|kernel| self.work.run(kernel, self.tiles.each_cell(), &[bindings, &shared]));
    }

    fn on_tiles(&mut self, kernel: &'static str, bindings: &Bindings) {
        self.work.run(kernel, self.tiles.each_tile(), &[bindings, &self.bindings()]);
    }

    fn on_openings(&mut self, kernel: &'static str, openings: &[Opening]) {
        openings.iter().for_each(|opening| self.on_cells(&[kernel], &bind![opening: opening]));
    }

    /// Records the stages as far as the level set, on tiles that lie within `keys`. The obstacles must have been placed.
    pub fn occupy(&mut self, keys: Keys, obstacles: &[Obstacle]) -> Result<(), Error> {
        self.arrange(keys)?;
        self.list_walls(keys, obstacles)?;
        self.cut_cells(!obstacles.is_empty());
        self.transfer_to_grid();
        self.find_level_set();
        Ok(())
    }

    /// Makes room on the present tiles, which lie within `keys`, and builds the coarser grids.
    pub fn arrange(&mut self, keys: Keys) -> Result<(), Error> {
        let cells = self.tiles.cells_for(self.tiles.capacity());
        self.fields.fit(cells)?;
        self.stress.fit(&self.settings, cells)?;
        self.balances.fit(self.tiles.capacity() + 1)?;
        self.pressure.values.fit(cells)?;
        self.correction.values.fit(cells)?;
        self.work.begin(Stage::Binning.name());
        self.poisson.arrange(&mut self.work, &self.tiles, keys)
    }

    /// The cells must have been cut, since thin walls part the particles.
    pub fn transfer_to_grid(&mut self) {
        self.work.begin(Stage::ToGrid.name());
        let moves = self.step.dt > 0.0;
        self.at_walls(&["siding.find_sides"], &Vec::new());
        self.on_cells(&[if moves { "to_grid.gather_all" } else { "to_grid.gather_density" }], &Vec::new());
        self.add_sided_particles();
        if moves {
            self.on_cells(&["to_grid.divide"], &Vec::new());
        }
    }

    pub fn cut_cells(&mut self, has_bodies: bool) {
        self.work.begin(Stage::CutCells.name());
        self.on_cells(&["cut_cells.open_tank"], &Vec::new());
        if has_bodies {
            self.work.run("cut_cells.cut", self.tiles.each_tile(), &[&self.bindings()]);
            self.part_cells();
        }
    }

    pub fn find_level_set(&mut self) {
        self.work.begin(Stage::LevelSet.name());
        self.on_openings("openings.empty_drain", &self.openings.drains.clone());
        self.on_cells(&["level_set.fill_cells"], &Vec::new());
        (1..=WIDE_LAYERS).for_each(|layer| self.on_cells(&["level_set.extend"], &bind![layer: layer]));
        self.on_cells(&["level_set.list_gaps"], &Vec::new());
        self.work.run(
            "level_set.extend_through_films",
            Launch::ONCE,
            &[&bind![layer: WIDE_LAYERS + 1], &self.bindings()],
        );
    }

    /// Sets `volume`, and halts the work if that is at least `enough_cells`.
    pub fn measure_volume(&mut self, enough_cells: f32) {
        self.on_cells(&["occupancy.measure_volume"], &Vec::new());
        let bindings = bind![volumes: self.volume, enough_cells: enough_cells];
        self.work.decide("occupancy.total_volume", &[&bindings, &self.bindings()]);
    }

    fn terms(&self, obstacles: &[Obstacle]) -> BodyTerms {
        BodyTerms {
            bindings: self.bindings(),
            diagonal: self.fields.layers.clone(),
            each_cell: self.tiles.each_cell(),
            bodies: obstacles.len(),
            has_walls: self.walls.are_near(),
            groups_per_body: groups_per_body(&self.domain, obstacles),
            stress: self.settings.is_viscous().then(|| self.stress.unknowns()),
        }
    }

    /// The matrix with every body held still.
    pub fn assemble_liquid_alone(&mut self) {
        self.work.begin(Stage::VolumeCorrection.name());
        self.on_cells(&["pressure.weigh_faces", "pressure.equation"], &Vec::new());
        self.poisson.prepare(&mut self.work, &self.tiles, None);
    }

    /// The faces' masses, and their velocities before the solve.
    pub fn prepare_faces(&mut self) {
        self.has_separated = false;
        self.work.begin(Stage::Pressure.name());
        self.on_cells(&["pressure.weigh_faces", "pressure.add_gravity"], &Vec::new());
        self.at_walls(&["parting.release_solids", "wall_terms.find_slip"], &Vec::new());
        if self.settings.surface_tension > 0.0 {
            self.apply_surface_tension();
        }
        self.on_openings("openings.resist", &self.openings.drains.clone());
        self.on_openings("openings.steer", &self.openings.inflows.clone());
        if self.settings.is_viscous() {
            self.prepare_stress();
        }
    }

    /// Solves to `tolerance` in at most `rounds` iterations. It halts the work if more could have finished
    /// it.
    pub fn solve_pressure(
        &mut self,
        obstacles: &[Obstacle],
        blocks: &[MobilityBlock],
        tolerance: f32,
        rounds: u32,
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        let (responses, mobilities) = Response::all(obstacles.len(), blocks);
        self.responses.fit(responses.len())?;
        self.mobilities.fit(mobilities.len())?;
        self.partial_impulses.fit(obstacles.len() * groups_per_body(&self.domain, obstacles))?;
        self.work.upload(&self.responses, 0, &responses);
        self.work.upload(&self.mobilities, 0, &mobilities);

        let is_separating = self.air.separable.count > 0 && !self.has_separated;
        let shared = self.bindings();
        for pass in 0..=if is_separating { SEPARATION_PASSES } else { 0 } {
            if pass > 0 && !self.find_separated(pass > 1, cancel)? {
                break;
            }
            self.work.begin(Stage::Pressure.name());
            self.on_cells(&["pressure.equation"], &Vec::new());
            if pass > 0 || self.has_separated {
                self.air.separable.run(&mut self.work, "air.hold_separated", &[&shared]);
            }
            self.solve_linear(obstacles, !blocks.is_empty(), tolerance, rounds);
            if rounds < self.max_rounds() {
                self.pressure.halt_if_unfinished(&mut self.work);
            }
        }
        Ok(())
    }

    pub fn max_rounds(&self) -> u32 {
        if self.settings.is_viscous() { MAX_VISCOUS_ITERATIONS } else { MOST_ITERATIONS }
    }

    fn solve_linear(&mut self, obstacles: &[Obstacle], has_blocks: bool, tolerance: f32, rounds: u32) {
        if self.settings.is_viscous() {
            self.on_cells(&["stress.start_faces", "stress.start"], &Vec::new());
        }
        if self.settings.is_viscous() || !obstacles.is_empty() {
            let rhs = bind![result: self.poisson.rhs()];
            self.on_cells(&["body_terms.subtract_flux", "body_terms.find_diagonal"], &rhs);
            self.at_walls(&["wall_terms.subtract_flux", "wall_terms.find_diagonal"], &rhs);
        }
        self.on_openings("openings.release_source", &self.openings.inflows.clone());
        let terms = (self.settings.is_viscous() || has_blocks).then(|| self.terms(obstacles));
        let terms = terms.as_ref().map(|terms| terms as &dyn Terms);
        self.poisson.prepare(&mut self.work, &self.tiles, terms);
        self.poisson.solve(&mut self.work, &self.tiles, terms, tolerance, rounds, &self.pressure);
    }

    /// Gives the faces the stress that was found.
    pub fn apply_stress(&mut self) {
        if self.settings.is_viscous() {
            self.on_cells(&["stress.find_forces", "stress.apply_to_faces"], &Vec::new());
        }
    }

    /// Finds the potential whose gradient evens out the particles' density, with the last matrix.
    pub fn solve_correction(&mut self) {
        self.work.begin(Stage::VolumeCorrection.name());
        self.on_cells(&["occupancy.density_error"], &Vec::new());
        if self.step.dt > 0.0 {
            self.add_shortfalls();
            self.on_cells(&["dilation.find_motions", "dilation.add_compression"], &Vec::new());
        }
        self.poisson.solve(
            &mut self.work,
            &self.tiles,
            None,
            CORRECTION_TOLERANCE,
            CORRECTION_ITERATIONS,
            &self.correction,
        );
    }

    /// Sets the impulses in `responses`.
    pub fn find_impulses(&mut self, obstacles: &[Obstacle]) {
        let terms = self.terms(obstacles);
        let stress = terms.stress.as_ref().map(|[stress, _]| stress);
        terms.total_impulses(&mut self.work, &self.pressure.values, stress, true);
    }

    /// Applies the pressure and extends the result, into `flow`.
    pub fn extend_flow(&mut self, has_bodies: bool) {
        self.work.begin(Stage::ToParticles.name());
        let last = self.fields.flow.clone();
        let other = self.fields.spare_flow.clone();
        let [solved, extended] = if has_bodies { [&last, &other] } else { [&other, &last] };
        self.on_cells(&["extrapolate.apply_pressure"], &bind![result: solved]);
        let flows = bind![source: solved, result: extended];
        let keeps_momentum = has_bodies && self.step.dt > 0.0;
        if keeps_momentum {
            self.on_tiles("momentum.weigh_solve", &bind![source: solved, has_circulation: 0u32]);
        }
        if self.step.dt > 0.0 {
            let kernels = ["circulation.find_centred", "circulation.add_gain"];
            self.on_cells(&kernels, &bind![centred: extended, result: solved]);
        }
        self.on_cells(&["extrapolate.extend"], &flows);
        self.at_walls(&["extrapolate.extend_within_sides", "parting.note_travel"], &flows);
        if keeps_momentum {
            self.on_tiles("momentum.weigh_solve", &bind![source: solved, has_circulation: 1u32]);
            self.on_tiles("momentum.weigh_particles", &flows);
            self.work.run("momentum.find_spread", Launch::ONCE, &[&self.bindings()]);
            self.on_cells(&["momentum.add_missing"], &flows);
        }
        if has_bodies {
            self.on_cells(&["extrapolate.slide_along_solids"], &bind![source: extended, result: last]);
        }
    }

    pub fn move_particles(&mut self, obstacles: &[Obstacle], count: usize) {
        self.work.begin(Stage::ToParticles.name());
        self.on_cells(&["to_particles.transfer_and_advect"], &bind![source: self.fields.flow]);
        if self.walls.are_near() {
            self.on_particles("sided_flow.transfer_and_advect", count);
        }
        self.on_cells(&["to_particles.age"], &Vec::new());
        if !obstacles.is_empty() {
            self.on_cells(&["to_particles.push_out"], &Vec::new());
        }
        if obstacles.iter().any(Obstacle::is_thin_walled) {
            self.on_particles("wall_contacts.keep_sides", count);
        }
    }

    pub fn emit(&mut self, streams: &Streams, count: usize) -> Result<(), Error> {
        self.work.begin(Stage::Emission.name());
        let shared = self.bindings();
        self.emission.run(&mut self.work, streams, count, &shared)
    }

    pub fn bin(&mut self, window: Keys, count: usize) -> Result<(), Error> {
        self.work.begin(Stage::Binning.name());
        let uniforms = self.uniforms();
        self.particles.bin(&mut self.work, &mut self.tiles, window, count, &uniforms)?;
        self.tile_moments.fit(self.tiles.capacity())?;
        let bindings =
            [bind![tile_moments: self.tile_moments, moments: self.moments], self.bindings()].concat();
        self.work.run("moments.sum_tiles", self.tiles.each_tile(), &[&bindings]);
        self.work.run("moments.sum_all", Launch::ONCE, &[&bindings]);
        Ok(())
    }
}
