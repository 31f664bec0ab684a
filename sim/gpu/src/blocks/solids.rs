//! Bodies as signed distances on the device. A mesh's voxels go there once, and poses at every step.

use std::sync::Arc;

use flotsam_sim::Error;
use flotsam_sim::device::{self, Distance, DistanceField};
use flotsam_sim::geometry::Primitive;
use flotsam_sim::rigid::Motion;
use glam::{IVec3, Vec3, vec3};

use crate::runtime::{Bindings, Buffer, Work};

const BOX: u32 = 0;
const SPHERE: u32 = 1;
const CYLINDER: u32 = 2;
const VOXELS: u32 = 3;
const STATIC: u32 = 0;
const KEYFRAMED: u32 = 1;
const DYNAMIC: u32 = 2;

shared_struct! {
    Obstacle in "solids" {
        rotation: [f32; 4],
        position: Vec3, form: u32,
        measures: Vec3, scale: f32,
        counts: IVec3, first_voxel: u32,
        low: Vec3, voxel: f32,
        high: Vec3, dilation: f32,
        centre: Vec3, motion: u32,
        velocity: Vec3, has_film: u32,
        spin: Vec3, seals: u32,
        motion_rotation: [f32; 4],
        motion_translation: Vec3, bars_film: u32,
    }
}

shared_struct! {
    Obstacles in "solids" { count: u32, _after_count: [u32; 3] }
}

pub(crate) struct Solids {
    list: Buffer,
    voxels: Buffer,
    /// The fields in `voxels`, and where each starts.
    fields: Vec<(Arc<DistanceField>, usize)>,
}

impl Solids {
    pub fn new(work: &Work) -> Result<Self, Error> {
        Ok(Self {
            list: work.array("the bodies", 1)?,
            voxels: work.array("the bodies' distances", 4)?,
            fields: Vec::new(),
        })
    }

    pub fn bindings(&self) -> Bindings {
        bind![obstacles: self.list, voxels: self.voxels]
    }

    /// Sets the bodies for the kernels that follow. `extra_shapes` come after them in the list, and are not
    /// in the way.
    pub fn place(
        &mut self,
        work: &mut Work,
        bodies: &[device::Obstacle],
        extra_shapes: &[device::Obstacle],
    ) -> Result<(), Error> {
        let all = || bodies.iter().chain(extra_shapes);
        let fields = all().filter_map(|body| match &body.solid.distance {
            Distance::Field(field, _) => Some(field),
            Distance::Primitive(_) => None,
        });
        if fields.clone().any(|field| self.start_of(field).is_none()) {
            self.add_fields(work, fields)?;
        }
        let list = all().map(|body| self.describe(body)).collect::<Result<Vec<_>, _>>()?;
        let header = Obstacles { count: bodies.len() as u32, ..Obstacles::default() };
        let bytes = [bytemuck::bytes_of(&header), bytemuck::cast_slice(&list)].concat();
        self.list.fit(bytes.len().next_multiple_of(32))?;
        work.upload(&self.list, 0, &bytes);
        Ok(())
    }

    fn start_of(&self, field: &Arc<DistanceField>) -> Option<usize> {
        self.fields.iter().find(|(known, _)| Arc::ptr_eq(known, field)).map(|(_, start)| *start)
    }

    fn add_fields<'a>(
        &mut self,
        work: &mut Work,
        fields: impl Iterator<Item = &'a Arc<DistanceField>>,
    ) -> Result<(), Error> {
        let mut end = 0;
        // Bodies, masks and inflows are placed in turn, so the fields that are there stay.
        let known: Vec<_> = self.fields.drain(..).map(|(field, _)| field).collect();
        for field in known.into_iter().chain(fields.cloned()) {
            if self.start_of(&field).is_none() {
                let start = end;
                end = start + field.values.len();
                self.fields.push((field, start));
            }
        }
        if let Err(error) = self.voxels.fit(end) {
            self.fields.clear();
            return Err(error);
        }
        self.fields.iter().for_each(|(field, start)| work.upload(&self.voxels, *start, &field.values));
        Ok(())
    }

    fn describe(&self, body: &device::Obstacle) -> Result<Obstacle, Error> {
        let solid = &body.solid;
        let mut described = Obstacle {
            rotation: solid.inward.rotation.to_array(),
            position: solid.inward.position,
            low: solid.bounds.min,
            high: solid.bounds.max,
            dilation: body.dilation,
            centre: body.centre,
            motion: match body.motion {
                Motion::Static => STATIC,
                Motion::Dynamic => DYNAMIC,
                _ => KEYFRAMED,
            },
            velocity: body.velocity,
            has_film: body.has_film().into(),
            spin: body.spin,
            seals: body.seals.into(),
            bars_film: body.bars_film.into(),
            motion_rotation: body.rigid_motion.rotation.to_array(),
            motion_translation: body.rigid_motion.position,
            ..Obstacle::default()
        };
        (described.form, described.measures) = match &solid.distance {
            Distance::Primitive(Primitive::Box { size }) => (BOX, *size),
            Distance::Primitive(Primitive::Sphere { radius }) => (SPHERE, Vec3::splat(*radius)),
            Distance::Primitive(Primitive::Cylinder { radius, height }) => {
                (CYLINDER, vec3(*radius, *height, 0.0))
            }
            Distance::Field(field, scale) => {
                described.scale = *scale;
                described.counts = field.counts;
                described.voxel = field.voxel;
                described.first_voxel = self.start_of(field).expect("every field has been uploaded") as u32;
                (VOXELS, field.origin)
            }
        };
        Ok(described)
    }
}
