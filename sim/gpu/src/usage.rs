//! What a fluid asks of a device, known before there is one: its memory, and what crosses the bus.
//!
//! Sizes are those of the structs that the kernels share. Lists whose lengths follow the geometry are estimated.

use flotsam_sim::device::smoke::{Lattice, Stamp};
use flotsam_sim::device::waves::ModePair;
use flotsam_sim::device::{NeighbourSums, SweepResidual};
use flotsam_sim::emit::Emitter;
use flotsam_sim::geometry::{Bounds, Shape};
use flotsam_sim::liquid::Liquid;
use flotsam_sim::particles::ParticleLiquid;
use flotsam_sim::rigid::Motion;
use flotsam_sim::smoke::{Method, Smoke};
use flotsam_sim::waves::{OpenWater, Waves};
use flotsam_sim::{Coupling, Fluid, LinkedBody, Stage};
use glam::{Vec3, Vec4};

use crate::blocks::poisson::Progress;
use crate::blocks::solids::{Obstacle, Obstacles};
use crate::blocks::tiles::TileSet;
use crate::liquid::Demand;
use crate::liquid::air::PackedTile;
use crate::liquid::body_terms::Response;
use crate::liquid::particles::{Margin, Particle, Statistics, Tag};
use crate::particles::{Fit, Row};
use crate::runtime::LANES;

/// An `f32` or a `u32`.
const WORD: f64 = bytes::<f32>();
/// A grid liquid sends its bodies' places for the cut cells, the solve, the extrapolation and the advection.
const PLACINGS: f64 = 4.0;
/// The rows of cells under the waterline in which a liquid may part from the tank.
const SEPARABLE_ROWS: f64 = 3.0;
/// A lone body's mobility: its index and a 6 × 6 matrix.
const MOBILITY_WORDS: f64 = 37.0;
/// A gas stamps the faces that a body covers for their openings, their fluxes, their velocities and the transport.
/// Its cells take about half as many stamps again.
const STAMPINGS: f64 = 4.5;
/// In cells: how much wider than a body the box is in which a gas cuts it.
const CUT_MARGINS: f32 = 3.0;

/// A free body asks for a margin of tiles where it is near the floor and each of the four walls. All five are planned.
const MARGINS: f64 = 5.0;
/// A cascade's waves fill at most half a disc whose radius is a third of its side.
const PAIRS_PER_SAMPLE: f64 = std::f64::consts::PI / 18.0;
/// In cells. Sampling and blurring make a body's dent in ripples this much wider than the body.
const DENT_SPREAD: f32 = 5.0;

const fn bytes<T>() -> f64 {
    size_of::<T>() as f64
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Upload,
    Download,
}

/// When something crosses the bus.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Start,
    /// In each substep in which this stage runs.
    Substep(Stage),
    /// In each iteration of a solve, from this stage on.
    Iteration(Stage),
    Frame,
}

#[derive(Clone, Copy, Debug)]
pub struct Crossing {
    pub name: &'static str,
    pub direction: Direction,
    pub when: When,
    pub bytes: u64,
}

/// Memory is in bytes, at the start.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub gpu_memory: u64,
    pub main_memory: u64,
    /// The main memory that it takes while it is made and sent to the device.
    pub start_memory: u64,
    /// If its frames stay on the device, the bytes that fetching one takes.
    pub resident_frame_bytes: Option<u64>,
    pub crossings: Vec<Crossing>,
}

impl Usage {
    /// `None` if the fluid has no kernels.
    pub fn of(fluid: &dyn Fluid, bodies: &[LinkedBody]) -> Option<Self> {
        if let Some(liquid) = fluid.downcast() {
            Some(Self::of_grid_liquid(liquid, bodies))
        } else if let Some(liquid) = fluid.downcast() {
            Some(Self::of_particles(liquid, bodies))
        } else if let Some(smoke) = fluid.downcast() {
            Some(Self::of_smoke(smoke, bodies))
        } else {
            fluid.downcast().map(|water| Self::of_open_water(water, bodies))
        }
    }

    fn add(&mut self, name: &'static str, direction: Direction, when: When, bytes: f64) {
        if bytes > 0.0 {
            self.crossings.push(Crossing { name, direction, when, bytes: bytes as u64 });
        }
    }

    fn upload(&mut self, name: &'static str, when: When, bytes: f64) {
        self.add(name, Direction::Upload, when, bytes);
    }

    fn download(&mut self, name: &'static str, when: When, bytes: f64) {
        self.add(name, Direction::Download, when, bytes);
    }

    /// The particles stay on the device.
    fn of_grid_liquid(liquid: &Liquid, bodies: &[LinkedBody]) -> Self {
        let particles = liquid.estimated_particles();
        let obstacles = bodies.iter().filter(|body| body.link.is_obstacle()).count() as f64;
        let pushed = bodies.iter().filter(|body| is_pushed(body)).count() as f64;
        // A frame has codes of a position and a velocity, an id and any source; and the pressure in each cell.
        let frame_words = if liquid.is_tagged() { 4.0 } else { 3.0 };
        let cells = particles / f64::from(liquid.particles_per_cell());
        // Channels past the position, the velocity and the tag hold the velocity's gradient.
        let gradient_words = liquid.channels().saturating_sub(6 + usize::from(liquid.is_tagged())) as f64;
        let sent = particles * (bytes::<Particle>() + bytes::<Tag>() + gradient_words * WORD);
        // The particles exist as they were seeded and as they are sent, each with its channels, a tag and an id.
        let seeded = particles * (liquid.channels() as f64 + 2.0) * WORD;
        let mut usage = Self {
            gpu_memory: Demand::of(liquid).total,
            start_memory: (2.0 * seeded) as u64,
            resident_frame_bytes: Some(((frame_words * particles + cells) * WORD) as u64),
            ..Self::default()
        };
        usage.upload("particles", When::Start, sent);
        let placing = bytes::<Obstacles>() + obstacles * bytes::<Obstacle>();
        usage.upload("bodies", When::Substep(Stage::CutCells), PLACINGS * placing);
        // A frame ends with a measure of the liquid's volume.
        usage.upload("bodies", When::Frame, placing);
        let mobilities = obstacles * bytes::<Response>() + pushed * MOBILITY_WORDS * WORD;
        usage.upload("mobilities", When::Substep(Stage::Pressure), mobilities);
        if liquid.has_air_on_gpu(obstacles > 0.0) {
            let domain = liquid.domain();
            let filled = liquid
                .fills
                .iter()
                .map(|fill| fill.shape.bounds().moved(fill.pose).intersection(liquid.tank));
            let filled = filled.fold(Bounds::EMPTY, |all, more| all.union(more));
            let sides = (filled.size() / domain.spacing).round().max(Vec3::ONE).as_dvec3();
            let tiles = (sides / domain.tile_size().as_dvec3()).ceil().element_product();
            usage.download("cells", When::Substep(Stage::Air), tiles * bytes::<PackedTile>());
            let waterline = if liquid.is_flat() { 2.0 } else { 2.0 * (sides.x + sides.z) };
            usage.upload("separable", When::Substep(Stage::Air), SEPARABLE_ROWS * waterline * WORD);
        }
        if obstacles > 0.0 {
            let impulses = obstacles * bytes::<Response>() + bytes::<Progress>();
            usage.download("impulses", When::Substep(Stage::Pressure), impulses);
        }
        let free = bodies.iter().filter(|body| body.link.is_obstacle() && body.motion == Motion::Dynamic);
        usage.upload(
            "margins",
            When::Substep(Stage::Binning),
            free.count() as f64 * MARGINS * bytes::<Margin>(),
        );
        // The two words count the particles that drains and open sides took.
        let statistics = bytes::<Statistics>()
            + bytes::<TileSet>()
            + bytes::<Progress>()
            + bytes::<[Vec4; 2]>()
            + 2.0 * WORD;
        usage.download("statistics", When::Substep(Stage::Binning), statistics);
        usage
    }

    /// The particles stay in main memory, so each kernel stage sends its inputs and fetches its results.
    fn of_particles(liquid: &ParticleLiquid, bodies: &[LinkedBody]) -> Self {
        let count = liquid.estimated_particles();
        let vectors = count * bytes::<Vec4>();
        // About one layer of particles touches a moving body, which is taken to be under the surface.
        let moving = bodies.iter().filter(|body| body.link.is_obstacle() && body.motion != Motion::Static);
        let area: f64 = moving.map(|body| body.shape.area()).sum();
        let wet = (area * f64::from(liquid.spacing) / liquid.particle_volume()).min(count) * WORD;
        let mut usage = Self {
            gpu_memory: Demand::of_particles(liquid).total,
            main_memory: liquid.memory(0.0).at_start,
            ..Self::default()
        };
        let search = |usage: &mut Self, stage: Stage| {
            usage.upload("positions", When::Substep(stage), count * bytes::<i64>() + vectors);
            usage.download("sums", When::Substep(stage), count * (WORD + bytes::<NeighbourSums>()));
        };
        search(&mut usage, Stage::Neighbours);
        usage.upload("velocities", When::Substep(Stage::Forces), vectors);
        usage.download("fits", When::Substep(Stage::Forces), count * bytes::<Fit>() + vectors);
        if liquid.has_tension() {
            search(&mut usage, Stage::Forces);
            usage.upload("attractions", When::Substep(Stage::Forces), 2.0 * count * WORD);
            usage.download("tension", When::Substep(Stage::Forces), vectors);
        }
        if liquid.is_viscous() {
            search(&mut usage, Stage::Viscosity);
            usage.upload(
                "system",
                When::Substep(Stage::Viscosity),
                count * (bytes::<Row>() + WORD) + 2.0 * vectors + wet,
            );
            usage.download("foreseen", When::Substep(Stage::Viscosity), vectors + count * WORD + wet);
            usage.upload("velocities", When::Iteration(Stage::Viscosity), vectors);
            usage.download("stress", When::Iteration(Stage::Viscosity), vectors);
        }
        for stage in [Stage::Shifting, Stage::Pressure] {
            // A row, a gradient, a velocity and an impulse for each particle; the last two come back.
            usage.upload(
                "system",
                When::Substep(stage),
                count * (bytes::<Row>() + WORD) + 2.0 * vectors + wet,
            );
            usage.upload("wall_rates", When::Iteration(stage), wet);
            let residuals = (count / LANES as f64).ceil() * bytes::<SweepResidual>();
            usage.download("residuals", When::Iteration(stage), residuals + wet);
            usage.download("solution", When::Substep(stage), vectors + count * WORD + wet);
        }
        // Most steps have one coarse-grid correction.
        usage.download("iterate", When::Substep(Stage::Pressure), 2.0 * count * WORD);
        usage.upload("corrected", When::Substep(Stage::Pressure), count * WORD);
        usage
    }

    /// The fields stay on the device. Emitters and bodies reach them as lists of cells.
    fn of_smoke(smoke: &Smoke, bodies: &[LinkedBody]) -> Self {
        let smoke = &smoke.first_grid();
        let lattice = Lattice::of(smoke);
        let field = lattice.length as f64 * WORD;
        let axes = lattice.dimensions as f64;
        let scalars = smoke.scalar_field_count() as f64;
        // Those inside a shape, and half of a layer around it.
        let cells_in = |shape: &Shape| {
            let volume = shape.mass().volume + 0.5 * shape.area() * f64::from(smoke.cell);
            (volume / f64::from(smoke.domain().cell_volume())).min(smoke.cell_count())
        };
        let stamps_of = |emitters: &[Emitter]| {
            emitters.iter().map(|emitter| cells_in(&emitter.shape)).sum::<f64>() * bytes::<Stamp>()
        };
        let resolved = bodies.iter().filter(|body| smoke.resolves(body));
        let covered: f64 = resolved.map(|body| cells_in(&body.shape)).sum();
        let solves =
            if matches!(smoke.method, Method::Reflection | Method::Leapfrog { .. }) { 2.0 } else { 1.0 };
        let mut usage = Self { gpu_memory: smoke.estimated_bytes(), ..Self::default() };
        usage.upload("fields", When::Start, axes * field + (scalars + axes) * stamps_of(&smoke.fills));
        // An inflow stamps each scalar once, and the velocity before each solve.
        let emitted = (scalars + solves * axes) * stamps_of(&smoke.inflows);
        usage.upload("emitters", When::Substep(Stage::Emission), emitted);
        let stamps = solves * STAMPINGS * axes * covered * bytes::<Stamp>();
        usage.upload("bodies", When::Substep(Stage::Pressure), stamps);
        let moving = bodies.iter().filter(|body| smoke.resolves(body) && body.motion != Motion::Static);
        let box_around = |body: &LinkedBody| {
            let sides = (body.shape.bounds().size() / smoke.cell + CUT_MARGINS).min(smoke.cells().as_vec3());
            f64::from(sides.element_product())
        };
        usage.download(
            "cut faces",
            When::Substep(Stage::CutCells),
            moving.map(box_around).sum::<f64>() * bytes::<Vec3>(),
        );
        // Each workgroup gives its top speed and its sum of squares. The pressure on bodies is picked from their cells.
        let speeds = 2.0 * WORD * (lattice.length as f64 / LANES as f64).ceil();
        usage.download("statistics", When::Substep(Stage::Pressure), speeds + solves * bytes::<Progress>());
        usage.download("pressures", When::Substep(Stage::Pressure), 2.0 * covered * WORD);
        let tracers = 3.0 * f64::from(smoke.tracers) * WORD;
        usage.download("fields", When::Frame, (axes + scalars + 1.0) * field + tracers);
        usage
    }

    /// Tiles and ripples come back whole, since buoyancy has no kernel.
    fn of_open_water(water: &OpenWater, bodies: &[LinkedBody]) -> Self {
        let samples_of = |waves: &Waves| match waves {
            Waves::Spectrum(spectrum) => {
                f64::from(spectrum.resolution).powi(2) * f64::from(spectrum.cascades)
            }
            _ => 0.0,
        };
        let samples: f64 = water.waves.iter().map(samples_of).sum();
        let mut usage = Self { gpu_memory: water.memory(0.0).at_start, ..Self::default() };
        usage.upload(
            "spectrum",
            When::Substep(Stage::Waves),
            PAIRS_PER_SAMPLE * samples * bytes::<ModePair>(),
        );
        usage.download("tiles", When::Substep(Stage::Waves), samples * bytes::<Vec4>());
        if let Some(ripples) = &water.ripples {
            let patch = ripples.patch();
            let cells = patch.cells.as_dvec2().element_product();
            // Two ages of heights, the stiffness and the damping.
            usage.upload("basin", When::Start, 4.0 * cells * WORD);
            // An index and a rise for each cell under a body's box.
            let moving =
                bodies.iter().filter(|body| body.link.is_obstacle() && body.motion != Motion::Static);
            let sizes = moving.map(|body| body.shape.bounds().size() / patch.cell + DENT_SPREAD);
            let dented: f64 = sizes.map(|size| f64::from(size.x * size.z)).sum();
            usage.upload("dents", When::Substep(Stage::Ripples), 2.0 * dented.min(cells) * WORD);
            let is_felt = bodies.iter().any(OpenWater::is_felt_by);
            let when = if is_felt { When::Substep(Stage::Ripples) } else { When::Frame };
            usage.download("heights", when, cells * WORD);
        }
        usage
    }
}

fn is_pushed(body: &LinkedBody) -> bool {
    body.motion == Motion::Dynamic && body.link.direction == Coupling::TwoWay
}
