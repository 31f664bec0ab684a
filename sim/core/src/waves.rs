//! The shape of open water at one instant, as the solver and the renderer both sample it.
//!
//! Positions are along X and Z. A rest position is where the water would be if there were no waves.

use glam::{UVec2, Vec2, Vec3, Vec3Swizzles, Vec4};
use serde::{Deserialize, Serialize};

/// The fixed-point iterations that find a rest position from a displaced one.
const INVERSION_STEPS: usize = 4;

/// The waves that nothing disturbs, as a sum of tiles and terms.
#[derive(Clone, Default)]
pub struct Swell {
    pub tiles: Vec<Tile>,
    pub terms: Vec<Term>,
}

impl Swell {
    /// The most tiles and terms that the renderer can draw.
    pub const MOST_TILES: u32 = 8;
    pub const MOST_TERMS: u32 = 64;

    /// How far the water is from its rest position.
    #[inline]
    pub fn displacement(&self, rest: Vec2) -> Vec3 {
        let tiles = self.tiles.iter().map(|tile| tile.at(rest).truncate());
        tiles.chain(self.terms.iter().map(|term| term.at(rest))).sum()
    }

    /// The rest position of the water that is now at `position`.
    #[inline]
    pub fn origin(&self, position: Vec2) -> Vec2 {
        (0..INVERSION_STEPS).fold(position, |rest, _| position - self.displacement(rest).xz())
    }

    /// The surface's height over the calm level.
    #[inline]
    pub fn elevation(&self, position: Vec2) -> f32 {
        self.displacement(self.origin(position)).y
    }
}

/// A square of water that repeats, as an inverse FFT gives it.
#[derive(Clone)]
pub struct Tile {
    /// Its side in metres.
    pub size: f32,
    /// Its side in samples, which is a power of two.
    pub side: u32,
    /// X first: the water's displacement, and how much the surface was compressed a moment ago.
    pub samples: Vec<Vec4>,
}

impl Tile {
    /// Interpolates bilinearly at a rest position.
    #[inline]
    pub fn at(&self, rest: Vec2) -> Vec4 {
        let position = rest * (self.side as f32 / self.size);
        let last = self.side as i32 - 1;
        let low = position.floor().as_ivec2();
        let along = position - position.floor();
        let sample = |x: i32, z: i32| {
            self.samples
                [((low.x.wrapping_add(x) & last) + (last + 1) * (low.y.wrapping_add(z) & last)) as usize]
        };
        sample(0, 0).lerp(sample(1, 0), along.x).lerp(sample(0, 1).lerp(sample(1, 1), along.x), along.y)
    }
}

/// A wave that is worked out at each point. The renderer's `sea.wgsl` has a twin of [`Term::at`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term {
    /// A Gerstner wave. With `θ = vector · rest + phase`, the water rises by `amplitude cos θ`, and moves by
    /// `−push sin θ` along the wave vector.
    Wave { vector: Vec2, phase: f32, amplitude: f32, push: f32 },
    /// A layer of noise, which is read at `vector × rest + offset`, as complex numbers.
    Noise { vector: Vec2, offset: Vec2, amplitude: f32 },
}

impl Term {
    /// How far it moves the water from its rest position.
    #[inline]
    pub fn at(self, rest: Vec2) -> Vec3 {
        match self {
            Self::Wave { vector, phase, amplitude, push } => {
                let (sin, cos) = (vector.dot(rest) + phase).sin_cos();
                let sideways = -push * sin * vector.normalize_or_zero();
                Vec3::new(sideways.x, amplitude * cos, sideways.y)
            }
            Self::Noise { vector, offset, amplitude } => {
                amplitude * noise(vector.rotate(rest) + offset) * Vec3::Y
            }
        }
    }
}

/// Perlin's gradient noise, with his quintic fade. It repeats after 256 cells.
fn noise(position: Vec2) -> f32 {
    let low = position.floor();
    let along = position - low;
    let corner = |step: Vec2| {
        let cell = (low + step).as_ivec2().as_uvec2() & 255;
        let mixed = cell.x.wrapping_mul(0x9e37_79b1) ^ cell.y.wrapping_mul(0x85eb_ca77);
        let hash = (mixed ^ (mixed >> 15)).wrapping_mul(0x2c1b_3c6d);
        ((UVec2::new(hash >> 16, hash >> 24) & 255).as_vec2() / 127.5 - 1.0).dot(along - step)
    };
    let fade = along * along * along * (along * (6.0 * along - 15.0) + 10.0);
    let [near, far] =
        [Vec2::ZERO, Vec2::Y].map(|step| corner(step) + fade.x * (corner(step + Vec2::X) - corner(step)));
    near + fade.y * (far - near)
}

/// The rectangle of square cells that ripples are simulated on. Its values are stored X first, and its
/// outermost cells are walls.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Patch {
    pub corner: Vec2,
    pub cell: f32,
    pub cells: UVec2,
}

impl Patch {
    pub fn size(&self) -> Vec2 {
        self.cell * self.cells.as_vec2()
    }

    pub fn count(&self) -> usize {
        self.cells.element_product() as usize
    }

    /// A position in cells from the first cell's centre.
    #[inline]
    pub fn local(&self, position: Vec2) -> Vec2 {
        (position - self.corner) / self.cell - 0.5
    }

    /// The index and the local position of each cell whose centre is in a rectangle of local positions.
    #[inline]
    pub fn within(&self, low: Vec2, high: Vec2) -> impl Iterator<Item = (usize, Vec2)> + use<> {
        let first = low.ceil().as_uvec2();
        let end = (high + 1.0).as_uvec2().min(self.cells);
        let width = self.cells.x;
        (first.y..end.y).flat_map(move |z| {
            (first.x..end.x).map(move |x| ((x + width * z) as usize, UVec2::new(x, z).as_vec2()))
        })
    }

    /// Interpolates the cells' values bilinearly. It is 0 outside the patch.
    #[inline]
    pub fn sample(&self, position: Vec2, value: impl Fn(usize) -> f32) -> f32 {
        let local = self.local(position);
        if !(local.cmpge(Vec2::ZERO).all() && local.cmplt((self.cells - 1).as_vec2()).all()) {
            return 0.0;
        }
        let along = local.fract();
        let width = self.cells.x as usize;
        let index = local.x as usize + width * local.y as usize;
        let row = |first: usize| value(first) + along.x * (value(first + 1) - value(first));
        let [near, far] = [index, index + width].map(row);
        near + along.y * (far - near)
    }
}
