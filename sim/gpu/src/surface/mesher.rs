//! The twin of `LiquidFrame::surface`. It waits twice: for the number of tiles, and for the size of the mesh.

use std::any::Any;
use std::sync::atomic::AtomicBool;

use flotsam_sim::device::{Blur, Obstacle, WallModel, constants};
use flotsam_sim::geometry::{Pose, Shape};
use flotsam_sim::liquid::HeldLiquid;
use flotsam_sim::surface::SurfaceSettings;
use flotsam_sim::{Error, Span};
use glam::{IVec3, Vec3};

use super::DeviceMesh;
use crate::Gpu;
use crate::blocks::domain::Domain;
use crate::blocks::scan::{Scan, clear};
use crate::blocks::solids::Solids;
use crate::blocks::tiles::{Keys, TileSet, Tiles};
use crate::liquid::frame::{DeviceFrame, Positions};
use crate::runtime::{Bindings, Buffer, Launch, Work};

shared_struct! {
    Meshing in "packed" {
        stretch: Vec3, cells_per_cell: f32, bucket_count: u32, margin: f32, droplet_radius: f32,
        _after_radius: u32,
    }
}

shared_struct! {
    Sweep in "fullness" { axis: u32, share: f32 }
}

shared_struct! {
    Totals in "nets" { vertices: u32, quads: u32 }
}

/// Keeps its scratch buffers from one frame to the next.
pub struct Mesher {
    work: Work,
    /// For grids one cell thick, and for all others.
    tile_sets: [Tiles; 2],
    solids: Solids,
    scan: Scan,
    fields: [Buffer; 2],
    /// It holds the densities until there are vertices to count.
    vertex_starts: Buffer,
    quad_starts: Buffer,
    droplet_starts: Buffer,
    /// The depth of tile that the void was last cleared for.
    depth: u32,
}

fn tile_set_for(positions: &Positions) -> usize {
    if positions.domain.is_flat() { 0 } else { 1 }
}

impl Mesher {
    pub fn new(gpu: &Gpu) -> Result<Self, Error> {
        let mut work = Work::new(gpu)?;
        let tile_sets = [Tiles::new(&mut work, 1)?, Tiles::new(&mut work, 8)?];
        let array = |stride| work.array("the surface's cells", stride);
        Ok(Self {
            tile_sets,
            solids: Solids::new(&work)?,
            scan: Scan::default(),
            fields: [array(8)?, array(8)?],
            vertex_starts: array(4)?,
            quad_starts: array(4)?,
            droplet_starts: array(4)?,
            depth: 0,
            work,
        })
    }

    /// Whether the kernels can do it: they carry a particle no farther than the next tile.
    pub fn can_mesh(settings: SurfaceSettings) -> bool {
        Blur::of(settings).margin + 1.0 <= 8.0
    }

    /// Meshes `liquid` where it is, if that is this device, and else uploads it first. Adds the device's time
    /// to `spans`.
    pub fn mesh(
        &mut self,
        liquid: &dyn HeldLiquid,
        solids: &[(&Shape, Pose)],
        settings: SurfaceSettings,
        spans: &mut Vec<Span>,
        cancel: &AtomicBool,
    ) -> Result<DeviceMesh, Error> {
        if !Self::can_mesh(settings) {
            return Err(Error::Device("no GPU kernel smooths this much at this detail".into()));
        }
        self.work.begin("mesh");
        let positions = match (liquid as &dyn Any).downcast_ref::<DeviceFrame>() {
            Some(frame) if frame.gpu.is(&self.work.gpu) => frame.positions.clone(),
            _ => Positions::upload(&mut self.work, liquid.fetch()?)?,
        };
        let walls = WallModel { thin_cell: None, barrier_cell: positions.domain.cell() };
        let obstacles = Obstacle::all_at_rest(solids, &positions.domain, walls, cancel)?;
        self.solids.place(&mut self.work, &obstacles, &[])?;
        let (shared, cells) = self.find_tiles(&positions, settings, cancel)?;
        self.find_fullness(&positions, Blur::of(settings), &shared, cells)?;
        let mesh = self.extract(&positions, settings.droplets, &shared, cells, cancel);
        spans.append(&mut self.work.spans);
        mesh
    }

    fn each_cell(&self, positions: &Positions) -> Launch {
        self.tile_sets[tile_set_for(positions)].each_cell()
    }

    /// Returns what all later kernels need, and the number of cells.
    fn find_tiles(
        &mut self,
        positions: &Positions,
        settings: SurfaceSettings,
        cancel: &AtomicBool,
    ) -> Result<(Bindings, usize), Error> {
        let coarse = positions.domain;
        let detail = settings.detail as i32;
        let fine = coarse.refined(detail as f32);
        let stretch = IVec3::new(detail, detail, if coarse.is_flat() { 1 } else { detail });
        let meshing = Meshing {
            stretch: stretch.as_vec3(),
            cells_per_cell: coarse.cell_volume() / fine.cell_volume(),
            bucket_count: positions.bucket_count as u32,
            margin: Blur::of(settings).margin,
            droplet_radius: constants::DROPLET_RADIUS * coarse.cell(),
            _after_radius: 0,
        };
        let bindings = bind![
            meshing: meshing, domain: Domain::of(&fine), buckets: positions.buckets,
            position_codes: positions.codes,
        ];
        let window = match positions.keys {
            keys if keys.is_empty() => keys,
            // The tiles reach one cell past the high walls, where the mesh closes.
            Keys(first, last) => Keys(first * stretch - 1, (last + 1) * stretch)
                .within(Keys(IVec3::ZERO, fine.cells() / fine.tile_size())),
        };
        let work = &mut self.work;
        let tiles = &mut self.tile_sets[tile_set_for(positions)];
        work.resume();
        tiles.reserve(
            work,
            window.count().min(positions.bucket_count * (stretch + 2).element_product() as usize),
        )?;
        tiles.open(work, window)?;
        work.run("fullness.mark", Launch::Groups(positions.bucket_count), &[&bindings, &tiles.bindings()]);
        tiles.build(work)?;
        let (received, halted) = work.wait(&[tiles.header()], cancel)?;
        if halted {
            return Err(Error::Device("the surface has more tiles than a GPU can work on".into()));
        }
        if std::mem::replace(&mut self.depth, tiles.depth()) != tiles.depth() {
            self.fields = [self.fields[0].larger(0)?, self.fields[1].larger(0)?];
            self.quad_starts = self.quad_starts.larger(0)?;
        }
        let cells = tiles.cells_for(received.first::<TileSet>(0).count as usize);
        Ok(([bindings, tiles.bindings(), self.solids.bindings()].concat(), cells))
    }

    /// Leaves fullness and its nearby peak in the first field.
    fn find_fullness(
        &mut self,
        positions: &Positions,
        blur: Blur,
        shared: &Bindings,
        cells: usize,
    ) -> Result<(), Error> {
        self.fields.iter_mut().try_for_each(|field| field.fit(cells))?;
        self.vertex_starts.fit(cells + 1)?;
        let each_cell = self.each_cell(positions);
        let densities = bind![densities: self.vertex_starts];
        clear(&mut self.work, &self.vertex_starts, cells);
        self.work.run("fullness.scatter", Launch::Groups(positions.bucket_count), &[&densities, shared]);
        let mut pass = |kernel, axis| {
            let bindings = bind![
                source: self.fields[0], result: self.fields[1], sweep: Sweep { axis, share: blur.share },
            ];
            self.work.run(kernel, each_cell, &[&bindings, &densities, shared]);
            self.fields.swap(0, 1);
        };
        let axes = if positions.domain.is_flat() { 2 } else { 3 };
        pass("fullness.measure_room", 0);
        (0..blur.passes * axes).for_each(|sweep| pass("fullness.blur", sweep % axes));
        pass("fullness.divide_by_room", 0);
        (0..6).for_each(|sweep| pass("fullness.spread_peaks", sweep % 3));
        pass("fullness.divide_by_peaks", 0);
        self.work.submit();
        Ok(())
    }

    fn extract(
        &mut self,
        positions: &Positions,
        has_droplets: bool,
        shared: &Bindings,
        cells: usize,
        cancel: &AtomicBool,
    ) -> Result<DeviceMesh, Error> {
        let each_cell = self.each_cell(positions);
        let each_bucket = Launch::Groups(if has_droplets { positions.bucket_count } else { 0 });
        let strays = if has_droplets { positions.count } else { 0 };
        let Self { work, scan, fields, vertex_starts, quad_starts, droplet_starts, .. } = self;
        quad_starts.fit(cells + 1)?;
        droplet_starts.fit(strays + 1)?;
        let bindings = bind![
            source: fields[0], vertex_starts: vertex_starts, quad_starts: quad_starts,
            droplet_starts: droplet_starts,
        ];
        work.run("nets.count_cubes", each_cell, &[&bindings, shared]);
        work.run("nets.count_droplets", each_bucket, &[&bindings, shared]);
        let counted = [(&*vertex_starts, cells), (&*quad_starts, cells), (&*droplet_starts, strays)];
        counted.iter().try_for_each(|(starts, count)| scan.run(work, starts, *count))?;
        let (received, _) = work.wait(&counted.map(|(starts, count)| (starts, count..count + 1)), cancel)?;
        let totals = Totals { vertices: received.first(0), quads: received.first(1) };
        let droplets = received.first::<u32>(2) as usize;

        let vertex_count = totals.vertices as usize + 6 * droplets;
        let triangle_count = 2 * totals.quads as usize + 8 * droplets;
        let vertices =
            Buffer::new(&work.gpu, "the surface's vertices", DeviceMesh::VERTEX_BYTES, vertex_count)?;
        let triangles = Buffer::new(&work.gpu, "the surface's triangles", 12, triangle_count)?;
        let out = bind![vertices: vertices, triangles: triangles, totals: totals];
        work.run("nets.write_vertices", each_cell, &[&out, &bindings, shared]);
        work.run("nets.write_quads", each_cell, &[&out, &bindings, shared]);
        work.run("nets.write_droplets", each_bucket, &[&out, &bindings, shared]);
        work.flush()?;
        Ok(DeviceMesh {
            gpu: work.gpu.clone(),
            vertices,
            triangles,
            vertex_count,
            triangle_count,
            tank: positions.domain.bounds(),
        })
    }
}
