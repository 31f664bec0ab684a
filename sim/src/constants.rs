//! The numbers that the CPU solvers and their shaders share. Lengths are in cells.

macro_rules! constants {
    ($($(#[$doc:meta])* $name:ident = $value:expr;)*) => {
        $($(#[$doc])* pub const $name: f32 = $value;)*

        /// Each constant under its name.
        pub const ALL: &[(&str, f32)] = &[$((stringify!($name), $name)),*];
    };
}

constants! {
    /// With the next, the inverse roots of the quadratic Chebyshev polynomial on the eigenvalues from 1/3 to 2.
    FIRST_RELAXATION = 0.5695;
    SECOND_RELAXATION = 1.7319;
    /// Plain Jacobi sweeps would leave a chequerboard.
    JACOBI_WEIGHT = 0.9;
    /// In place of those sweeps, in the steps that bodies rule them out.
    ROUGH_TOLERANCE = 1e-2;

    /// Distances to a body beyond this do not matter.
    REACH = 2.0;
    /// A gap kept between a dynamic body and whatever it lies on, so that pressure can get under one that has sunk.
    FILM = 0.1;
    /// How much a body that seals is widened, so that rounding leaves no crack beside it.
    SEAL = 0.01;
    /// How near to the tank's wall such a body counts as reaching it.
    SEAL_REACH = 0.25;
    /// Smaller openings are closed: they carry nothing and would spoil the matrix.
    LEAST_OPENING = 0.01;

    /// How much its neighbours count for a face, which only matters where it has no particles of its own.
    NEIGHBOUR_SHARE = 1e-5;
    /// A cell with less capacity than this has too few particles to go by; from the next on, enough.
    LEAST_TRUSTED = 0.2;
    FULLY_TRUSTED = 0.6;
    /// The most that a cell is taken to be short of or over its rest density, as a share of that.
    LEAST_CROWDING = -0.5;
    MOST_CROWDING = 8.0;
    /// The least share of the way between two centres that counts as liquid.
    LEAST_IMMERSION = 0.01;
    /// The same in a viscous liquid, where nearly massless faces slow the solve down.
    LEAST_VISCOUS_IMMERSION = 0.15;
    /// The least room that a sample of stress is taken to have, and its least viscosity in cells² a step.
    LEAST_STRESSED = 0.05;
    LEAST_VISCOSITY = 1e-5;
    /// How many times its own mass holds viscous liquid to an inflow's velocity.
    INFLOW_GRIP = 200.0;
    /// How firmly the pressure is tied to zero where liquid leaves a wall.
    RELEASE = 300.0;
    /// What a pass of the blur before curvature gives to each neighbour.
    CURVATURE_BLUR = 0.125;
    /// Of air, in kg/m³; and the share of the wind's momentum that a surface takes, and that spray does.
    AIR_DENSITY = 1.2;
    SURFACE_WINDAGE = 0.01;
    SPRAY_WINDAGE = 1.0;
    /// The most of a particle's tag that its age takes up.
    FULL_AGE = 0.999;
    /// Where the grid is less full than this, particles fly freely; past the next they follow it.
    FREE_SPRAY = 0.12;
    HELD_SPRAY = 0.3;
    /// Particles must stay within the neighbouring tiles.
    FARTHEST_TRAVEL = 7.0;
    /// How near particles come to a wall.
    WALL_MARGIN = 0.04;
    /// A particle deeper in a body than this gets out over several steps.
    LARGEST_PUSH = 2.0;

    /// A particle's path past a body is checked this often, and it may get this deep before it is pushed out.
    SWEEP_STRIDE = 0.35;
    SWEEP_DEPTH = 0.15;

    /// How much an SPH neighbour of another density counts as air. At a half, the tension between two liquids is
    /// the mean of their own.
    INTERFACE_CONTRAST = 0.5;
    /// The step in which a pair's weight is stored in 16 bits. Both particles round it alike, so momentum is kept.
    PAIR_WEIGHT_UNIT = 1.0 / 16384.0;
    /// In spacings. Terms that divide by a pair's distance take it to be at least this, so that they stay finite.
    MIN_PAIR_DISTANCE = 0.3;
    /// Stands in for the zero of a particle that takes no pressure, where a sweep divides by the inverse diagonal.
    MIN_INVERSE_DIAGONAL = 1e-20;

    /// Of a position in a playback frame.
    STEPS_PER_CELL = 128.0;
    /// The code of a velocity of zero, and the steps from there to the top speed.
    SPEED_STEPS = 511.0;

    /// The fullness at the meshed surface.
    LEVEL = 0.5;
    /// Deep in a solid, where there is less room than this, the surface fades out.
    LEAST_ROOM = 0.2;
    /// A body counts as this much room. With none, the surface would lie exactly on a shell, and show through it.
    ROOM_IN_BODIES = 0.25;
    /// The blur lowers the peak of a thin sheet, so fullness counts against the nearby peak, down to this one.
    LOWEST_PEAK = 0.55;
    /// A particle where the field is fuller than this is part of the surface beside it, if there is one.
    LONELY = 0.6 * LEVEL;
    /// A little under the ball that has a particle's volume, since those look too heavy.
    DROPLET_RADIUS = 0.27;

    /// A flow map that has drawn a length out to more than this many times is not trusted.
    TRUSTED_STRETCH = 4.0;
    /// In m²/kg. Gas takes on half of a wind's speed while that passes it by about a quarter of a metre.
    GAS_WINDAGE = 6.7;
    /// Vorticity confinement divides `∇|ω|` by its length plus this share of `|ω|`, so it fades where `|ω|` is level.
    CONFINEMENT_SOFTENING = 1e-2;
    /// In 1/s. It keeps that divisor above zero in still gas.
    CONFINEMENT_EPSILON = 1e-12;
}

pub const MOST_ITERATIONS: u32 = 200;
pub const MOST_VISCOUS_ITERATIONS: u32 = 2000;
/// The solves after the first that find where liquid leaves walls.
pub const RELEASE_PASSES: u32 = 2;
pub const CURVATURE_PASSES: u32 = 4;
/// Evening out density needs no precision: the next step does it again.
pub const SPREADING_TOLERANCE: f32 = 0.1;
pub const SPREADING_ITERATIONS: u32 = 4;
pub const SETTLING_PASSES: u32 = 6;

/// In m/s². Limits on steps and thresholds are scaled by it, so that they do not change with a scene's own gravity.
pub(crate) const STANDARD_GRAVITY: f32 = 9.81;
