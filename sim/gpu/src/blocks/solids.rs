//! Bodies as signed distances on the device. A mesh's voxels and a thin wall's triangles go there once, and poses at every step.

use std::borrow::Cow;
use std::sync::Arc;

use flotsam_sim::Error;
use flotsam_sim::device::{self, Distance, DistanceField, Domain};
use flotsam_sim::geometry::{Primitive, Sheet};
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
const NO_TREE: u32 = u32::MAX;
/// In cells. It stands for infinity, which shaders may not be given.
const FAR: f32 = 1e30;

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
        sealed_low: Vec3, tree: u32,
        sealed_high: Vec3, half_thickness: f32,
    }
}

shared_struct! {
    Obstacles in "solids" { count: u32, _after_count: [u32; 3] }
}

/// What a shape keeps among the voxels.
#[derive(Clone)]
enum Resident {
    Field(Arc<DistanceField>),
    Tree(Sheet),
}

impl Resident {
    fn of(body: &device::Obstacle) -> impl Iterator<Item = Self> + Clone {
        let field = match &body.solid.distance {
            Distance::Field(field, _) => Some(Self::Field(field.clone())),
            Distance::Primitive(_) => None,
        };
        field.into_iter().chain(body.sheet.clone().map(Self::Tree))
    }

    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Field(field), Self::Field(other)) => Arc::ptr_eq(field, other),
            (Self::Tree(sheet), Self::Tree(other)) => sheet.is_same_as(other),
            _ => false,
        }
    }

    fn values(&self) -> Cow<'_, [f32]> {
        match self {
            Self::Field(field) => Cow::Borrowed(&field.values),
            Self::Tree(sheet) => Cow::Owned(sheet.flattened().into_flattened()),
        }
    }
}

pub(crate) struct Solids {
    list: Buffer,
    voxels: Buffer,
    /// What is in `voxels`, and where each starts.
    residents: Vec<(Resident, usize)>,
    /// The grid that thin walls part, if there is one.
    pub parted: Option<Domain>,
}

impl Solids {
    pub fn new(work: &Work) -> Result<Self, Error> {
        Ok(Self {
            list: work.array("the bodies", 1)?,
            voxels: work.array("the bodies' distances", 4)?,
            residents: Vec::new(),
            parted: None,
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
        let residents = all().flat_map(Resident::of);
        if residents.clone().any(|resident| self.start_of(&resident).is_none()) {
            self.add_residents(work, residents)?;
        }
        let list = all().map(|body| self.describe(body)).collect::<Result<Vec<_>, _>>()?;
        let header = Obstacles { count: bodies.len() as u32, ..Obstacles::default() };
        let bytes = [bytemuck::bytes_of(&header), bytemuck::cast_slice(&list)].concat();
        self.list.fit(bytes.len().next_multiple_of(32))?;
        work.upload(&self.list, 0, &bytes);
        Ok(())
    }

    fn start_of(&self, resident: &Resident) -> Option<u32> {
        self.residents.iter().find(|(known, _)| known.is(resident)).map(|(_, start)| *start as u32)
    }

    fn add_residents(&mut self, work: &mut Work, added: impl Iterator<Item = Resident>) -> Result<(), Error> {
        // Bodies, masks and inflows are placed in turn, so those that are there stay while anything else has them.
        let mut all: Vec<Resident> = self.residents.drain(..).map(|(resident, _)| resident).collect();
        all.retain(|resident| !matches!(resident, Resident::Field(field) if Arc::strong_count(field) == 1));
        for resident in added {
            if !all.iter().any(|known| known.is(&resident)) {
                all.push(resident);
            }
        }
        let values: Vec<_> = all.iter().map(Resident::values).collect();
        self.voxels.fit(values.iter().map(|values| values.len()).sum())?;
        let mut start = 0;
        for (resident, values) in all.iter().zip(&values) {
            work.upload(&self.voxels, start, values);
            self.residents.push((resident.clone(), start));
            start += values.len();
        }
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
            tree: NO_TREE,
            ..Obstacle::default()
        };
        if let Some((sheet, domain)) = body.sheet.as_ref().zip(self.parted.as_ref()) {
            let sealed = body.sealed_bounds(domain).expect("it is thin-walled");
            described.tree = self.start_of(&Resident::Tree(sheet.clone())).expect("it has been uploaded");
            described.sealed_low = sealed.min.max(Vec3::splat(-FAR));
            described.sealed_high = sealed.max.min(Vec3::splat(FAR));
            described.half_thickness = sheet.half_thickness.unwrap_or_default() / domain.cell();
        }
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
                described.first_voxel =
                    self.start_of(&Resident::Field(field.clone())).expect("it has been uploaded");
                (VOXELS, field.origin)
            }
        };
        Ok(described)
    }
}
