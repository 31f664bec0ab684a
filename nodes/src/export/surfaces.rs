//! One simulation's fluid as meshes and points.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flotsam_formats::export::{Geometry, Look};
use flotsam_formats::{Ocean, Points, Style, Water, WaterMesh};
use flotsam_graph::{Diagnostic, Program};
use flotsam_sim::liquid::LiquidFrame;
use flotsam_sim::surface::Surface;
use flotsam_sim::waves::Fourier;
use flotsam_sim::whitewater::Speck;
use glam::{Vec2, Vec3, Vec3Swizzles};
use rayon::prelude::*;

use crate::graphics::diagnose;
use crate::picture::Drawn;
use crate::picture::liquid_surface::{floes, plain_water};
use crate::picture::open_water_surface::ocean;
use crate::picture::whitewater::radius_of;
use crate::simulation::{FluidFrame, Matter, Simulated};

/// In seconds: open water's velocity is its travel in this long.
const INSTANT: f64 = 0.002;

pub(super) struct Source<'a> {
    pub simulated: &'a Simulated,
    /// The surfaces that are made from it, with their nodes' names.
    pub drawn: &'a [&'a (String, Arc<Drawn>)],
    /// Gives the name of something that has no node of its own.
    pub title: &'a dyn Fn(&str) -> String,
    pub program: &'a Program,
    pub cancel: &'a AtomicBool,
}

impl Source<'_> {
    pub fn liquid(&self) -> FluidFrame<'_> {
        self.simulated.fluids_of(Matter::Liquid).next().expect("it has a liquid")
    }

    fn fetched(&self, mesh: &WaterMesh) -> Result<Surface, Diagnostic> {
        mesh.fetch().map(Arc::unwrap_or_clone).map_err(|error| diagnose(&error))
    }

    /// The liquid's first surface, or else a plain one.
    pub fn surface(&self) -> Result<Surface, Diagnostic> {
        match self
            .drawn
            .iter()
            .find_map(|(_, own)| if let Drawn::Mesh(water) = &**own { Some(water) } else { None })
        {
            Some(water) => self.fetched(&water.surface),
            None => self.fetched(&self.plain_water()?.surface),
        }
    }

    fn plain_water(&self) -> Result<Water, Diagnostic> {
        plain_water(self.liquid(), self.program.resources(), self.cancel)
    }

    /// Meshes come before points.
    pub fn geometry(
        &self,
        with_particles: bool,
        sea: (Option<f32>, u32),
    ) -> Result<Vec<Geometry>, Diagnostic> {
        let first = |matter| self.simulated.fluids_of(matter).next();
        let title = self.title;
        let mut all = Vec::new();
        let mut has_particles = false;
        let mut has_sea = false;
        for (name, drawn) in self.drawn.iter().map(|own| (own.0.clone(), &*own.1)) {
            match drawn {
                Drawn::Mesh(water) => all.push(self.mesh(name, water)?),
                Drawn::Particles(points) => {
                    all.push(self.particles(name, Some(points))?);
                    has_particles = true;
                }
                Drawn::Whitewater(specks, _, unit) => all.push(whitewater(name, specks, *unit)),
                Drawn::Sea(ocean, _) => {
                    all.push(open_water(name, ocean, sea)?);
                    has_sea = true;
                }
            }
        }
        if first(Matter::Liquid).is_some() {
            if self.drawn.is_empty() {
                all.push(self.mesh(title("liquid"), &self.plain_water()?)?);
            }
            if with_particles && !has_particles {
                all.push(self.particles(title("particles"), None)?);
            }
        }
        if first(Matter::Liquid).is_some_and(|liquid| !liquid.setup.medium.changes.is_empty()) {
            let ice = floes(self.liquid(), self.cancel)?.unwrap_or_default();
            all.push(Geometry::new(title("ice"), ice.positions, Some(ice.triangles)));
        }
        if let Some(water) = first(Matter::OpenWater).filter(|_| !has_sea) {
            all.push(open_water(title("sea"), &ocean(water, None)?, sea)?);
        }
        if let Some(smoke) =
            first(Matter::Smoke).map(FluidFrame::smoke).transpose()?.filter(|own| !own.tracers().is_empty())
        {
            let mut tracers = Geometry::new(title("tracers"), smoke.tracers().to_vec(), None);
            let velocity = |&own: &Vec3| {
                Vec3::from([0, 1, 2].map(|axis| smoke.at(flotsam_sim::smoke::Quantity::Velocity(axis), own)))
            };
            tracers.velocities = Some(smoke.tracers().par_iter().map(velocity).collect());
            tracers.radii =
                Some(vec![0.25 * smoke.bounds().size().x / smoke.cells().x as f32; smoke.tracers().len()]);
            all.push(tracers);
        }
        all.sort_by_key(|own| own.triangles.is_none());
        Ok(all)
    }

    fn mesh(&self, name: String, water: &Water) -> Result<Geometry, Diagnostic> {
        let mut surface = self.fetched(&water.surface)?;
        if surface.velocities.len() != surface.positions.len() {
            self.liquid().liquid()?.transfer_velocities(&mut surface);
        }
        let has_colours = surface.colours.len() == surface.positions.len() && !surface.positions.is_empty();
        let mut mesh = Geometry::new(name, surface.positions, Some(surface.triangles));
        mesh.normals = Some(surface.normals);
        mesh.velocities = Some(surface.velocities);
        mesh.colours = has_colours.then_some(surface.colours);
        mesh.look = Look::Liquid(water.material);
        Ok(mesh)
    }

    /// `drawn` has a dot for each particle, in their order.
    fn particles(&self, name: String, drawn: Option<&Points>) -> Result<Geometry, Diagnostic> {
        let liquid: &LiquidFrame = self.liquid().liquid()?;
        let mut points = Geometry::new(name, liquid.positions().collect(), None);
        let beads = drawn.filter(|own| own.style == Style::Beads);
        points.velocities = Some(liquid.velocities().collect());
        points.radii =
            Some(vec![
                beads.and_then(|own| own.dots.first()).map_or(0.25 * liquid.cell(), |dot| dot.radius);
                liquid.count()
            ]);
        let colour = |dot: &flotsam_formats::Dot| glam::U8Vec4::from(dot.colour).truncate().as_vec3() / 255.0;
        points.colours = beads.map(|own| own.dots.iter().map(colour).collect());
        let has_ids = !self.liquid().settings().is_some_and(flotsam_sim::liquid::Liquid::is_level_set);
        points.ids = liquid.ids().filter(|_| has_ids).map(|ids| ids.into_iter().map(u64::from).collect());
        if self.liquid().looks().len() > 1 {
            let sources = liquid.sources().iter().map(|&own| f32::from(own)).chain(std::iter::repeat(0.0));
            points.values.push(("material", sources.take(liquid.count()).collect()));
        }
        Ok(points)
    }
}

fn whitewater(name: String, specks: &[Speck], unit: f32) -> Geometry {
    let each = |value: &dyn Fn(&Speck) -> f32| specks.iter().map(value).collect::<Vec<_>>();
    let mut points = Geometry::new(name, specks.iter().map(|own| own.position).collect(), None);
    points.velocities = Some(specks.iter().map(|own| own.velocity).collect());
    points.ids = Some(specks.iter().map(|own| own.id).collect());
    points.radii = Some(each(&|own| radius_of(own, unit)));
    points.values = vec![
        ("kind", each(&|own| f32::from(own.kind as u8))),
        ("age", each(&|own| own.age)),
        ("life", each(&|own| own.life)),
    ];
    points
}

/// A square of it, whose vertices each follow one place of rest.
fn open_water(
    name: String,
    ocean: &Ocean,
    (size, cells): (Option<f32>, u32),
) -> Result<Geometry, Diagnostic> {
    let bounds = ocean.bounds();
    let level = ocean.sea.water().level;
    let row = cells + 1;
    let size = size.map_or(bounds.size().xz(), Vec2::splat);
    let later = ocean.sea.at(ocean.frame.time() + INSTANT, &mut Fourier).map_err(|error| diagnose(&error))?;
    let vertex = |at: u32| {
        let rest =
            bounds.centre().xz() + size * (glam::uvec2(at % row, at / row).as_vec2() / cells as f32 - 0.5);
        let shift = ocean.swell.displacement(rest);
        let position = Vec3::new(rest.x, level, rest.y) + shift;
        (
            position + Vec3::Y * ocean.frame.ripple(position.xz()),
            (later.displacement(rest) - shift) / INSTANT as f32,
        )
    };
    let (positions, velocities): (Vec<Vec3>, Vec<Vec3>) = (0..row * row).into_par_iter().map(vertex).unzip();
    let normal = |at: u32| {
        let get = |x: u32, z: u32| positions[(x.min(cells) + row * z.min(cells)) as usize];
        let x = at % row;
        let z = at / row;
        (get(x, z + 1) - get(x, z.saturating_sub(1)))
            .cross(get(x + 1, z) - get(x.saturating_sub(1), z))
            .normalize_or(Vec3::Y)
    };
    let normals = (0..row * row).map(normal).collect();
    let firsts = (0..cells * cells).map(|at| at % cells + row * (at / cells));
    let triangles = firsts.flat_map(|at| [[at, at + row, at + row + 1], [at, at + row + 1, at + 1]]);
    let mut mesh = Geometry::new(name, positions, Some(triangles.collect()));
    mesh.normals = Some(normals);
    mesh.velocities = Some(velocities);
    mesh.look = Look::Liquid(ocean.material);
    Ok(mesh)
}
