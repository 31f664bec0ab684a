//! The liquid's buffers, and the kernels of each stage. Nothing here waits for the device.

use flotsam_sim::device::constants::{
    LEAST_IMMERSION, LEAST_VISCOUS_IMMERSION, MOST_ITERATIONS, MOST_VISCOUS_ITERATIONS, RELEASE_PASSES,
    SPREADING_ITERATIONS, SPREADING_TOLERANCE,
};
use flotsam_sim::device::{self, MobilityBlock, Obstacle, Stream};
use flotsam_sim::liquid::Liquid;
use flotsam_sim::{Error, Stage};
use glam::Vec3;

use super::body_terms::{BodyTerms, Response, strands};
use super::inflow::{Emission, Streams};
use super::particles::ParticleBuffers;
use super::stress::StressFields;
use crate::Gpu;
use crate::blocks::domain::Domain;
use crate::blocks::poisson::{Poisson, Solution, Terms};
use crate::blocks::pulls::ForceField;
use crate::blocks::solids::Solids;
use crate::blocks::tiles::{Keys, Tiles};
use crate::runtime::{Bindings, Buffer, Launch, Work};

/// Layers of the level set that the whole grid works on. Only films need more.
const WIDE_LAYERS: u32 = 2;

shared_struct! {
    Step in "particles" {
        gravity: Vec3, dt: f32,
        kept: f32, volume_correction: f32, affine: u32, tagged: u32,
        reach: [f32; 2], span: f32, least_immersion: f32,
        tension: f32, slip: f32, density: f32, _after_density: u32,
    }
}

macro_rules! fields {
    ($($name:ident: $stride:literal),* $(,)?) => {
        /// A buffer with an item for each cell, under its name in the shaders.
        pub(crate) struct Fields {
            $(pub $name: Buffer),*
        }

        impl Fields {
            fn new(work: &Work) -> Result<Self, Error> {
                Ok(Self { $($name: work.array("the grid's fields", $stride)?),* })
            }

            fn fit(&mut self, cells: usize) -> Result<(), Error> {
                [$(&mut self.$name),*].into_iter().try_for_each(|buffer| buffer.fit(cells))
            }

            /// A field whose stage is over lends its buffer to a later one.
            fn bindings(&self) -> Bindings {
                bind![$($name: self.$name,)* solids: self.momenta, known: self.surpluses, term_diagonal: self.layers]
            }
        }
    };
}

fields! {
    weights: 16, momenta: 16, velocities: 16, openings: 16, surpluses: 16, owners: 16, steepness: 16,
    unpressed: 16, fullness: 4, layers: 4, gaps: 4, flow: 32, spare_flow: 32,
}

pub(crate) struct Stages {
    pub work: Work,
    pub settings: Liquid,
    pub domain: device::Domain,
    pub step: device::Step,
    pub tiles: Tiles,
    pub swarm: ParticleBuffers,
    pub solids: Solids,
    pub fields: Fields,
    pub pressure: Solution,
    pub spreading: Solution,
    /// A [`Response`] for each body.
    pub responses: Buffer,
    pub gauges: Buffer,
    pub force_fields: Buffer,
    pub emission: Emission,
    stress: StressFields,
    materials: Buffer,
    mobilities: Buffer,
    poisson: Poisson,
    strand_sums: Buffer,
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
        Ok(Self {
            materials,
            gauges: work.array("the bodies", 16)?,
            force_fields: work.array("the forces", size_of::<ForceField>())?,
            stress: StressFields::new(&work)?,
            mobilities: work.array("the bodies", 4)?,
            settings: settings.clone(),
            domain,
            step: device::Step::SETTLING,
            tiles: Tiles::new(&mut work, domain.tile_size().z as u32)?,
            swarm: ParticleBuffers::new(&work, settings.channels())?,
            solids: Solids::new(&work)?,
            fields: Fields::new(&work)?,
            pressure: Solution::new(&work)?,
            spreading: Solution::new(&work)?,
            responses: work.array("the bodies", size_of::<Response>())?,
            poisson: Poisson::new(&work)?,
            strand_sums: work.array("the bodies", 32)?,
            emission: Emission::new(&work)?,
            work,
        })
    }

    fn uniforms(&self) -> Bindings {
        let device::Step { dt, span, gravity, kept, .. } = self.step;
        let liquid = &self.settings;
        let step = Step {
            gravity,
            dt,
            kept,
            volume_correction: liquid.volume_correction,
            affine: self.swarm.is_affine().into(),
            tagged: liquid.is_tagged().into(),
            reach: liquid.reach(),
            span,
            least_immersion: if liquid.is_viscous() && dt > 0.0 {
                LEAST_VISCOUS_IMMERSION
            } else {
                LEAST_IMMERSION
            },
            tension: liquid.surface_tension * span / (liquid.density * liquid.cell.powi(3)),
            slip: (liquid.wall_slip / liquid.cell).min(1e30),
            density: liquid.density,
            _after_density: 0,
        };
        bind![this_step: step, domain: Domain::of(&self.domain)]
    }

    /// Two fields that are free until the equation is written.
    pub fn lent(&self) -> [Buffer; 2] {
        [self.poisson.rhs.clone(), self.poisson.vents.clone()]
    }

    pub fn bindings(&self) -> Bindings {
        let own = bind![
            pressure: self.pressure.values, spreading: self.spreading.values, responses: self.responses,
            strand_sums: self.strand_sums, matrix: self.poisson.multigrid.finest.matrix, vents: self.poisson.vents,
            rhs: self.poisson.rhs, parts: self.poisson.parts, materials: self.materials, mobilities: self.mobilities,
        ];
        [
            self.uniforms(),
            self.tiles.bindings(),
            self.fields.bindings(),
            self.solids.bindings(),
            self.swarm.bindings(),
            self.stress.bindings(),
            own,
        ]
        .concat()
    }

    pub fn on_cells(&mut self, kernels: &[&'static str], own: &Bindings) {
        let shared = self.bindings();
        kernels.iter().for_each(|kernel| self.work.run(kernel, self.tiles.each_cell(), &[own, &shared]));
    }

    /// Makes room on the present tiles, which lie within `keys`, and builds `depth` coarser grids.
    pub fn arrange(&mut self, keys: Keys, depth: usize) -> Result<(), Error> {
        let cells = self.tiles.cells_for(self.tiles.capacity());
        self.fields.fit(cells)?;
        self.stress.fit(&self.settings, cells)?;
        self.pressure.values.fit(cells)?;
        self.spreading.values.fit(cells)?;
        self.work.begin(Stage::Binning.name());
        self.poisson.arrange(&mut self.work, &self.tiles, keys, depth)
    }

    pub fn transfer_to_grid(&mut self) {
        self.work.begin(Stage::ToGrid.name());
        let moves = self.step.dt > 0.0;
        self.on_cells(
            if moves { &["to_grid.gather_all", "to_grid.divide"] } else { &["to_grid.gather_density"] },
            &Vec::new(),
        );
    }

    pub fn cut_cells(&mut self, has_bodies: bool) {
        self.work.begin(Stage::CutCells.name());
        self.on_cells(&["cut_cells.open_tank"], &Vec::new());
        if has_bodies {
            self.work.run("cut_cells.cut", self.tiles.each_tile(), &[&self.bindings()]);
        }
    }

    pub fn find_level_set(&mut self) {
        self.work.begin(Stage::LevelSet.name());
        self.on_cells(&["level_set.fill_cells"], &Vec::new());
        (1..=WIDE_LAYERS).for_each(|layer| self.on_cells(&["level_set.extend"], &bind![layer: layer]));
        self.on_cells(&["level_set.list_gaps"], &Vec::new());
        self.work.run(
            "level_set.extend_through_films",
            Launch::ONCE,
            &[&bind![layer: WIDE_LAYERS + 1], &self.bindings()],
        );
    }

    pub fn halt_if_settled(&mut self, enough_cells: f32) {
        self.on_cells(&["occupancy.measure_volume"], &Vec::new());
        self.work.run(
            "occupancy.halt_if_settled",
            Launch::ONCE,
            &[&bind![enough_cells: enough_cells], &self.bindings()],
        );
        self.work.refresh();
    }

    fn terms(&self, obstacles: &[Obstacle]) -> BodyTerms {
        BodyTerms {
            bindings: self.bindings(),
            diagonal: self.fields.layers.clone(),
            each_cell: self.tiles.each_cell(),
            bodies: obstacles.len(),
            strands: strands(&self.domain, obstacles),
            stress: self.settings.is_viscous().then(|| self.stress.unknowns()),
        }
    }

    /// The matrix with every body held still.
    pub fn assemble_liquid_alone(&mut self) {
        self.work.begin(Stage::VolumeCorrection.name());
        self.on_cells(&["pressure.weigh_faces", "pressure.equation"], &Vec::new());
        self.poisson.prepare(&mut self.work, &self.tiles, None);
    }

    /// The faces' masses, and their velocities before the solve. The shapes of `streams` follow the `bodies`.
    pub fn prepare_faces(&mut self, streams: &[Stream], bodies: usize) {
        self.work.begin(Stage::Pressure.name());
        self.on_cells(&["pressure.weigh_faces", "pressure.fall"], &Vec::new());
        if self.settings.surface_tension > 0.0 {
            self.pull_surface();
        }
        if self.settings.is_viscous() {
            self.prepare_stress(streams, bodies);
        }
    }

    /// To a tolerance in at most some rounds. It halts the work if more rounds could have finished it.
    pub fn solve_pressure(
        &mut self,
        obstacles: &[Obstacle],
        blocks: &[MobilityBlock],
        limits: (f32, u32),
    ) -> Result<(), Error> {
        let (responses, mobilities) = Response::all(obstacles.len(), blocks);
        self.responses.fit(responses.len())?;
        self.mobilities.fit(mobilities.len())?;
        self.strand_sums.fit(obstacles.len() * strands(&self.domain, obstacles))?;
        self.work.upload(&self.responses, 0, &responses);
        self.work.upload(&self.mobilities, 0, &mobilities);

        self.work.begin(Stage::Pressure.name());
        for pass in 0..=RELEASE_PASSES * u32::from(self.settings.separates) {
            self.on_cells(
                if pass == 0 { &["pressure.equation"] } else { &["pressure.equation", "pressure.release"] },
                &Vec::new(),
            );
            self.solve_linear(obstacles, !blocks.is_empty(), limits);
            if limits.1 < self.most_rounds() {
                self.pressure.halt_if_unfinished(&mut self.work);
            }
        }
        Ok(())
    }

    pub fn most_rounds(&self) -> u32 {
        if self.settings.is_viscous() { MOST_VISCOUS_ITERATIONS } else { MOST_ITERATIONS }
    }

    fn solve_linear(&mut self, obstacles: &[Obstacle], has_blocks: bool, limits: (f32, u32)) {
        if self.settings.is_viscous() {
            self.on_cells(&["stress.start_faces", "stress.start"], &Vec::new());
        }
        if self.settings.is_viscous() || !obstacles.is_empty() {
            self.on_cells(
                &["body_terms.subtract_flux", "body_terms.find_diagonal"],
                &bind![result: self.poisson.rhs],
            );
        }
        let terms = (self.settings.is_viscous() || has_blocks).then(|| self.terms(obstacles));
        let terms = terms.as_ref().map(|terms| terms as &dyn Terms);
        self.poisson.prepare(&mut self.work, &self.tiles, terms);
        self.poisson.solve(&mut self.work, &self.tiles, terms, limits, &self.pressure);
    }

    /// Gives the faces the stress that was found.
    pub fn apply_stress(&mut self) {
        if self.settings.is_viscous() {
            self.on_cells(&["stress.find_forces", "stress.push_liquid"], &Vec::new());
        }
    }

    /// Finds the potential whose gradient evens out the particles' density, with the last matrix.
    pub fn solve_spreading(&mut self) {
        self.work.begin(Stage::VolumeCorrection.name());
        self.on_cells(&["occupancy.crowding"], &Vec::new());
        self.poisson.solve(
            &mut self.work,
            &self.tiles,
            None,
            (SPREADING_TOLERANCE, SPREADING_ITERATIONS),
            &self.spreading,
        );
    }

    /// Sets the impulses in `responses`.
    pub fn find_impulses(&mut self, obstacles: &[Obstacle]) {
        let terms = self.terms(obstacles);
        let stress = terms.stress.as_ref().map(|[stress, _]| stress);
        terms.total_impulses(&mut self.work, &self.pressure.values, stress, self.step.weighs_static);
    }

    /// Applies the pressure and extends the result, into `flow`.
    pub fn extend_flow(&mut self, has_bodies: bool) {
        self.work.begin(Stage::ToParticles.name());
        let last = self.fields.flow.clone();
        let other = self.fields.spare_flow.clone();
        let (solved, extended) = if has_bodies { (&last, &other) } else { (&other, &last) };
        self.on_cells(&["extrapolate.apply_pressure"], &bind![result: solved]);
        self.on_cells(&["extrapolate.extend"], &bind![source: solved, result: extended]);
        if has_bodies {
            self.on_cells(&["extrapolate.slide_along_solids"], &bind![source: extended, result: last]);
        }
    }

    pub fn move_particles(&mut self, has_bodies: bool) {
        self.work.begin(Stage::ToParticles.name());
        self.on_cells(&["to_particles.carry"], &bind![source: self.fields.flow]);
        self.on_cells(&["to_particles.age"], &Vec::new());
        if has_bodies {
            self.on_cells(&["to_particles.push_out"], &Vec::new());
        }
    }

    pub fn limit_speed(&mut self, limit: f32) {
        self.work.begin(Stage::ToParticles.name());
        self.on_cells(&["to_particles.limit_speed"], &bind![speed_limit: limit]);
    }

    pub fn emit(&mut self, streams: &Streams, count: usize) -> Result<(), Error> {
        self.work.begin(Stage::Emission.name());
        let shared = self.bindings();
        self.emission.run(&mut self.work, streams, count, &shared)
    }

    pub fn bin(&mut self, window: Keys, count: usize) -> Result<(), Error> {
        self.work.begin(Stage::Binning.name());
        let uniforms = self.uniforms();
        self.swarm.bin(&mut self.work, &mut self.tiles, window, count, &uniforms)
    }
}
