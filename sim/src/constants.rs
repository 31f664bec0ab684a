//! The numbers that the CPU solvers and their shaders share. Lengths are in cells unless a comment says
//! otherwise.
//!
//! Every shader gets the constants of the table under the same names.

macro_rules! constants {
    ($($(#[$doc:meta])* $name:ident = $value:expr;)*) => {
        $($(#[$doc])* pub const $name: f32 = $value;)*

        /// Each constant under its name.
        pub const ALL: &[(&str, f32)] = &[$((stringify!($name), $name)),*];
    };
}

constants! {
    /// The weights of the two sweeps of the multigrid's Chebyshev-Jacobi smoother. They are the inverse roots
    /// of the quadratic Chebyshev polynomial on the eigenvalues from 1/3 to 2.
    FIRST_RELAXATION = 0.5695;
    SECOND_RELAXATION = 1.7319;
    /// The damping of a Jacobi pressure solve. Undamped sweeps would leave a chequerboard.
    JACOBI_WEIGHT = 0.9;
    /// The tolerance of the multigrid solve that replaces Jacobi sweeps in a step with coupled bodies.
    ROUGH_TOLERANCE = 1e-2;

    /// The band around a body in which its signed distance is sampled.
    REACH = 2.0;
    /// A gap kept between a dynamic body and whatever it lies on, so that pressure can get under one that has
    /// sunk.
    FILM = 0.1;
    /// How much a body that seals is widened, so that rounding leaves no crack beside it.
    SEAL = 0.01;
    /// A body that seals counts as touching the tank's wall if it is this near to it.
    SEAL_REACH = 0.25;
    /// A face with a smaller open fraction is closed: it would carry nothing and spoil the matrix.
    LEAST_OPENING = 0.01;
    /// A face gets a film if two bodies each come this near to one of its corners.
    FILM_OWNER_DISTANCE = 0.5;
    /// Half the spacing of the central differences that give a body's normal.
    NORMAL_OFFSET = 0.25;
    /// A uniform pressure's net impulse on a body is rounding if it is under this share of its parts' sizes.
    MIN_NET_IMPULSE = 1e-3;

    /// The weight of a face's neighbours in its velocity. It matters only where no particle reaches the face.
    NEIGHBOUR_SHARE = 1e-5;
    /// A cell with less capacity than this has too few particles for their density to be used.
    MIN_TRUSTED_CAPACITY = 0.2;
    /// From this capacity on, a cell's particle density is used in full.
    TRUSTED_CAPACITY = 0.6;
    /// The floor of a cell's capacity, where it divides the density to give the volume fraction.
    MIN_CAPACITY = 1e-3;
    /// The floor of an interpolated capacity, where it divides an interpolated density.
    MIN_SAMPLED_CAPACITY = 0.05;
    /// A point of a body is dry below this volume fraction.
    DRY_FRACTION = 0.1;
    /// The further volume fraction over which the point becomes wholly wet.
    WETTING_RANGE = 0.8;
    /// The range of the density error that volume correction acts on, as a share of the rest density.
    MIN_DENSITY_ERROR = -0.5;
    MAX_DENSITY_ERROR = 8.0;
    /// The floor of the ghost-fluid fraction θ, which keeps 1/θ finite where the surface is at a cell's
    /// centre.
    MIN_THETA = 0.01;
    /// The floor of θ in a viscous liquid, where nearly massless faces slow the solve down.
    MIN_VISCOUS_THETA = 0.15;
    /// The floor of a face's liquid volume, where it is a divisor.
    MIN_FACE_WEIGHT = 1e-6;
    /// The floor of the open volume around a sample of stress.
    MIN_STRESS_VOLUME = 0.05;
    /// The floor of the kinematic viscosity, in cells² a step.
    LEAST_VISCOSITY = 1e-5;
    /// A sample of stress that is more compliant than this is left out of the solve.
    MAX_COMPLIANCE = 1e6;
    /// The weight of a neighbouring cell's particles in a cell's mean viscosity.
    VISCOSITY_NEIGHBOUR_WEIGHT = 0.1;
    /// The floor of the width of a cell that the tank's wall cuts, which bounds the wall's drag on it.
    MIN_WALL_CELL_WIDTH = 0.05;
    /// The drag that holds viscous liquid to an inflow's velocity, as a multiple of the liquid's mass.
    INFLOW_DRAG = 200.0;
    /// A cell is a source if an inflow comes this near to the point half a cell downstream of its centre.
    SOURCE_REACH = 0.5;
    /// The volume fraction of a cell whose centre is on a drain's surface. It is just dry.
    DRAINED_FRACTION = 0.499;
    /// The conductance between two cells of an air pocket, as a multiple of the liquid's. It only shapes the
    /// preconditioner: with more, that would miss the pocket's pressure, and with less, the liquid's beside it.
    POCKET_CONDUCTANCE = 12.0;
    /// A face with less liquid than this passes on only that share of its change in velocity, and takes the rest from
    /// its neighbours. Liquid may squirt through a sliver, but the particles around it are far more mass than it holds.
    TRUSTED_FACE_WEIGHT = 0.5;
    /// A body that leaves a cell less than this share of its capacity changes what the particles weigh there.
    CRAMPED_SHARE = 0.999;
    /// In cells of liquid: a tile's missing momentum is spread over at least this much, so that it throws no drop.
    MIN_TILE_MASS = 16.0;
    /// A step speeds a particle up to at most this many times the flow that moves it, and `OVERSPEED_SLACK` cells a step.
    /// Where the solve undoes the same thing in every step, FLIP would add that to a particle which stays there, for ever.
    MAX_OVERSPEED = 1.5;
    OVERSPEED_SLACK = 0.2;
    /// A particle in the liquid that is faster than that does not move at its speed, and loses this share of it in a step.
    OVERSPEED_DECAY = 0.2;
    /// A step that strains the liquid by more than this is too violent for a series to follow.
    MAX_STEP_STRAIN = 0.5;
    /// A shift that is longer than this undoes crowding, and changes the velocity no more than this would.
    MAX_WHIRL_SHIFT = 0.1;
    /// The diagonal entry that holds the pressure near zero in a cell where liquid separates from a wall.
    SEPARATION_PENALTY = 300.0;
    /// In cells a step: a pull on a wall, or a flow into a cell that has parted from one, counts only from this much.
    SEPARATION_SLACK = 0.01;
    /// In cells of head: the pull that a wall bears besides. The surface is known no better, and a light body would hop on it.
    SEPARATION_HEAD = 0.5;
    /// In cells. A particle that the tank's wall holds this deep in a body is squeezed out sideways.
    SQUEEZE_DEPTH = 0.3;
    /// The sine of the least angle between a body and that wall which shows the particle its way out.
    SQUEEZE_LEAN = 0.2;
    /// The share of a cell that each pass of the blur before curvature gives to each neighbour.
    CURVATURE_BLUR = 0.125;
    /// Added to the squared gradient of the volume fraction, so that the normal fades where there is no
    /// surface.
    NORMAL_SOFTENING = 1e-8;
    /// In kg/m³.
    AIR_DENSITY = 1.2;
    /// The share of the wind's momentum flux that a liquid's surface takes.
    SURFACE_WINDAGE = 0.01;
    /// The share of the wind's momentum flux that spray takes.
    SPRAY_WINDAGE = 1.0;
    /// A cell feels the wind as a surface once its volume fraction is below this.
    SURFACE_WINDAGE_ONSET = 0.9;
    /// How fast that share of the windage rises as the volume fraction falls further.
    SURFACE_WINDAGE_SLOPE = 8.0;
    /// How fast spray's windage falls as the volume fraction rises from zero: it is gone at a third.
    SPRAY_WINDAGE_SLOPE = 3.0;
    /// A particle's tag is its material plus its age, which stops here so that it never reaches the next
    /// material.
    FULL_AGE = 0.999;
    /// Below this volume fraction, particles are spray and fly freely.
    BALLISTIC_FRACTION = 0.12;
    /// Above this volume fraction, particles follow the grid.
    ADVECTED_FRACTION = 0.3;
    /// The farthest that a particle moves along an axis in a step. It must stay within the neighbouring
    /// tiles.
    MAX_DISPLACEMENT = 7.0;
    /// How near particles come to a wall.
    WALL_MARGIN = 0.04;
    /// How near a particle that a body pushes may come to the far edge of the neighbouring tiles.
    TILE_EDGE_MARGIN = 0.01;
    /// A particle deeper in a body than this gets out over several steps.
    MAX_PUSH_OUT = 2.0;

    /// The spacing of the points at which a particle's path is tested against a body.
    SWEEP_STRIDE = 0.35;
    /// A particle may get this deep into a body on its way before it is pushed out.
    SWEEP_DEPTH = 0.15;
    /// The most points at which one path is tested.
    MAX_SWEEP_STRIDES = 64.0;

    /// Thin walls see every centre this far off, so that one on the grid's planes does not pass through centres.
    WALL_NUDGE_X = 0.0031;
    WALL_NUDGE_Y = 0.0047;
    WALL_NUDGE_Z = 0.0023;
    /// A thin wall with a film sees a particle on the tank's wall as this far beyond it. So it never pins one there, and
    /// passes over it instead. The shift fades out over a cell.
    FILM_SHIFT = 0.2;
    /// A particle that is pushed out to a thin wall's margin counts as clear from this share of it.
    CLEAR_SHARE = 0.9;
    /// Every sample that a particle beside a thin wall sees has at least this weight along each axis, so that some always
    /// count.
    LEAST_SIDED_WEIGHT = 1e-3;
    /// It is added to the spread of a particle's faces, so that it gets no gradient along an axis on which they do not differ.
    LEAST_SPREAD = 0.02;
    /// A cell's thin walls count as one unless a normal has this much left beside the others.
    DISTINCT_NORMAL = 0.5;
    /// The distance to a thin wall's envelope may be too large by this much, with the margin that particles keep.
    ENVELOPE_SLACK = 0.5;
    /// The farthest that a thin wall moves in a step.
    WALL_TRAVEL = 3.0;
    /// A particle in a corner is pushed off its thin walls at most so many times.
    MAX_PUSHES = 6.0;
    /// How far a step squeezes out a particle that a thin wall has passed over.
    SQUEEZE_STEP = 1.0;
    /// Nearer to a thin wall than this, rounding could change a particle's side.
    LEAST_HEIGHT = 0.005;
    /// A particle that thin walls crush seeks a way out at distances that double from the first to the last.
    FIRST_ESCAPE = 0.25;
    LAST_ESCAPE = 8.0;

    /// How much an SPH neighbour of another density counts as air. At a half, the tension between two liquids
    /// is the mean of their own.
    INTERFACE_CONTRAST = 0.5;
    /// A fit around a particle is not trusted if its matrix's determinant is under this, and is wholly trusted at the range
    /// more. It is 1 in the bulk, and an eighth in a corner.
    MIN_FIT_DETERMINANT = 0.02;
    FIT_DETERMINANT_RANGE = 0.05;
    /// The step in which a pair's weight is stored in 16 bits. Both particles round it alike, so momentum is
    /// kept.
    PAIR_WEIGHT_UNIT = 1.0 / 16384.0;
    /// In spacings. Terms that divide by a pair's distance take it to be at least this, so that they stay
    /// finite.
    MIN_PAIR_DISTANCE = 0.3;
    /// Stands in for the zero of a particle that takes no pressure, where a sweep divides by the inverse
    /// diagonal.
    MIN_INVERSE_DIAGONAL = 1e-20;

    /// The quantisation of a position in a playback frame.
    STEPS_PER_CELL = 128.0;
    /// The code of a velocity of zero, and the steps from there to the top speed.
    SPEED_STEPS = 511.0;

    /// The iso-value of the meshed surface, as a volume fraction.
    LEVEL = 0.5;
    /// Deep in a solid, where there is less room than this, the surface fades out.
    LEAST_ROOM = 0.2;
    /// A body counts as this much room. With none, the surface would lie exactly on a shell, and show through
    /// it.
    ROOM_IN_BODIES = 0.25;
    /// The blur lowers the peak of a thin sheet, so the volume fraction counts against the nearby peak, down
    /// to this one.
    LOWEST_PEAK = 0.55;
    /// A particle where the field is fuller than this is part of the surface beside it, if there is one.
    LONELY = 0.6 * LEVEL;
    /// A little under the ball that has a particle's volume, since those look too heavy.
    DROPLET_RADIUS = 0.27;

    /// Less smoke, heat or fuel than this is none. Fronts then end, and the clear gas beyond them costs little.
    LEAST_CONCENTRATION = 1e-10;
    /// In cells. A gas sees bodies grown by this, so that a surface along a face closes it whichever way rounding goes.
    GAS_SURFACE_BIAS = 1e-3;
    /// In cells. A face's diagonal is shorter, so a body cuts no face whose first corner is this far from it.
    GAS_CUT_REACH = 1.5;
    /// A flow map that has drawn a length out to more than this many times is not trusted.
    TRUSTED_STRETCH = 4.0;
    /// In m²/kg. Gas takes on half of a wind's speed while that passes it by about a quarter of a metre.
    GAS_WINDAGE = 6.7;
    /// Vorticity confinement divides `∇|ω|` by its length plus this share of `|ω|`, so it fades where `|ω|`
    /// is level.
    CONFINEMENT_SOFTENING = 1e-2;
    /// In 1/s. It keeps that divisor above zero in still gas.
    CONFINEMENT_EPSILON = 1e-12;
}

/// How many cells below and above a particle the grid must reach, along each axis. Its transfers need 0.5 and 1.5. With a
/// little more, the air beside a wet cell is always on the grid too.
pub(crate) const PARTICLE_REACH: [f32; 2] = [0.75, 1.5];
/// The cap on conjugate-gradient iterations for the pressure alone.
pub const MOST_ITERATIONS: u32 = 200;
/// The cap with viscous stresses, which have only a diagonal preconditioner.
pub const MAX_VISCOUS_ITERATIONS: u32 = 2000;
/// The most solves after the first that find where liquid leaves walls.
pub const SEPARATION_PASSES: u32 = 5;
/// The passes of the blur before curvature is measured.
pub const CURVATURE_PASSES: u32 = 4;
/// The limits of the volume correction's solve. It needs no precision, since the next step corrects again.
pub const CORRECTION_TOLERANCE: f32 = 0.1;
pub const CORRECTION_ITERATIONS: u32 = 4;
/// The most passes of volume correction alone before a frame is shown.
pub const REDISTRIBUTION_PASSES: u32 = 6;

/// In m/s². Limits on steps and thresholds are scaled by it, so that they do not change with a scene's own
/// gravity.
pub(crate) const STANDARD_GRAVITY: f32 = 9.81;
