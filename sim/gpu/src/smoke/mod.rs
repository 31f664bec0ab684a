//! The smoke's kernels on a device. Its fields stay there: a step sends lists of cells, and reads back a few numbers.

pub(crate) mod pressure;
pub(crate) mod runner;

use std::sync::atomic::AtomicBool;

use flotsam_sim::device::ForceField;
use flotsam_sim::device::smoke::{Cut, Kernels, Kind, Lattice, Measure, Order, Stamp, Yielding};
use flotsam_sim::smoke::{Fire, Pressure, Smoke};
use flotsam_sim::{Error, Report, Stage};
use glam::Vec3;

use self::pressure::Equations;
use self::runner::{CENTRE, Field, Runner, vector};
use crate::Gpu;
use crate::blocks::domain::Domain;
use crate::blocks::force_fields;
use crate::blocks::solids::Solids;
use crate::runtime::{Bindings, LANES};

/// The numbers that a flow map has for a face.
const ENTRY: usize = 6;

pub(crate) struct GpuSmoke {
    runner: Runner,
    equations: Equations,
    domain: Domain,
    /// Of forces.
    masks: Solids,
}

fn along(axis: usize, more: Bindings) -> Bindings {
    [bind![axis: axis as u32], more].concat()
}

impl GpuSmoke {
    pub fn new(gpu: &Gpu, smoke: &Smoke) -> Result<Self, Error> {
        if let Some(why) = smoke.lacks_kernels() {
            return Err(Error::Device(why.into()));
        }
        let mut runner = Runner::new(gpu, Lattice::of(smoke))?;
        let equations = Equations::new(&mut runner)?;
        let masks = Solids::new(&runner.work)?;
        Ok(Self { runner, equations, domain: Domain::of(&smoke.domain()), masks })
    }

    fn add_centred(&mut self, (field, axis): (&Field, usize), centres: &Field, share: f32) {
        self.runner.change(
            "gas_forces.add_centred",
            field,
            along(axis, bind![source: centres.buffer, share: share]),
        );
        self.runner.close(field, Kind::Velocity(axis));
    }

    /// Adds `share` of what a kernel finds at the centres.
    fn push(&mut self, kernel: &'static str, velocity: &[Field], share: f32, more: Bindings) {
        let bindings = [vector(velocity), more].concat();
        let find = |axis| self.runner.make(kernel, Some(Kind::Even), along(axis, bindings.clone()));
        let changes: Vec<Field> = (0..velocity.len()).map(find).collect();
        changes
            .iter()
            .enumerate()
            .for_each(|(axis, change)| self.add_centred((&velocity[axis], axis), change, share));
    }

    fn on_map(&mut self, kernel: &'static str, (axis, map): (usize, &Field), more: Bindings) {
        self.runner.run(
            kernel,
            self.runner.lattice.length,
            along(axis, [bind![map: map.buffer], more].concat()),
        );
    }
}

impl Kernels for GpuSmoke {
    type Field = Field;

    fn zeros(&mut self) -> Field {
        self.runner.filled(0.0)
    }

    fn upload(&mut self, values: Vec<f32>) -> Field {
        let field = self.runner.unset(values.len());
        self.runner.write(&field, &values);
        field
    }

    fn copy(&mut self, field: &Field) -> Field {
        let copy = self.runner.unset(field.length);
        self.runner.change("fields.copy", &copy, bind![source: field.buffer]);
        copy
    }

    fn read<R>(&mut self, field: &Field, take: impl FnOnce(&[f32]) -> R) -> Result<R, Error> {
        Ok(take(&self.runner.fetch(&field.buffer, field.length)?))
    }

    fn pick(&mut self, field: &Field, places: &[u32]) -> Result<Vec<f32>, Error> {
        if places.is_empty() {
            return Ok(Vec::new());
        }
        let list = self.runner.list(places);
        let picked = self.runner.unset(list.length);
        self.runner.run(
            "fields.pick",
            places.len(),
            bind![places: list.buffer, source: field.buffer, result: picked.buffer],
        );
        self.runner.fetch(&picked.buffer, places.len())
    }

    fn close(&mut self, field: &mut Field, kind: Kind) {
        self.runner.close(field, kind);
    }

    fn stamp(&mut self, field: &mut Field, stamps: &[Stamp]) {
        if !stamps.is_empty() {
            let list = self.runner.list(stamps);
            self.runner.run("fields.stamp", stamps.len(), bind![stamps: list.buffer, result: field.buffer]);
        }
    }

    fn scale(&mut self, field: &mut Field, factor: f32) {
        self.runner.change("fields.scale", field, bind![keep: factor]);
    }

    fn mix(&mut self, own: &mut Field, keep: f32, other: &Field, share: f32) {
        self.runner.change("fields.blend", own, bind![keep: keep, source: other.buffer, share: share]);
    }

    fn limit(&mut self, field: &mut Field, most: f32) {
        self.runner.change("fields.limit", field, bind![share: most]);
    }

    fn measure(&mut self, velocity: &[Field]) -> Result<Measure, Error> {
        let parts = self.runner.make("fields.measure", None, vector(velocity));
        let parts: Vec<f32> = self.runner.fetch(&parts.buffer, 2 * parts.length.div_ceil(LANES))?;
        let (top, squares) =
            parts.chunks(2).fold((0.0f32, 0.0), |(top, sum), own| (top.max(own[0]), sum + f64::from(own[1])));
        Ok(Measure { top_speed: if squares.is_finite() { top.sqrt() } else { f32::INFINITY }, squares })
    }

    fn bend(&mut self, velocity: &[Field], span: f32) -> Vec<Field> {
        let bend = |(axis, own): (usize, &Field)| {
            let bindings = [vector(velocity), bind![source: own.buffer, span: span]].concat();
            self.runner.make("advection.bend", Some(Kind::Even), along(axis, bindings))
        };
        velocity.iter().enumerate().map(bend).collect()
    }

    fn advect(
        &mut self,
        (field, kind): (&Field, Kind),
        [velocity, bend]: [&[Field]; 2],
        span: f32,
        is_corrected: bool,
    ) -> Field {
        let runner = &mut self.runner;
        let axis = kind.axis().map_or(CENTRE, |axis| axis as u32);
        let ends = runner.unset(ENTRY * field.length);
        let own = bind![ends: ends.buffer, axis: axis, span: span, source: field.buffer];
        let bends =
            bind![bend_x: bend[0].buffer, bend_y: bend[1].buffer, bend_z: bend[bend.len() - 1].buffer];
        runner.run("advection.trace", field.length, [own.clone(), bends, vector(velocity)].concat());
        let plain = runner.make("advection.fetch", Some(kind), own.clone());
        if is_corrected {
            runner.make("advection.correct", Some(kind), [own, bind![plain: plain.buffer]].concat())
        } else {
            plain
        }
    }

    fn carry(&mut self, points: &mut [Field], velocity: &[Field], span: f32) {
        if let [x, y, z] = points {
            let own = bind![x: x.buffer, y: y.buffer, z: z.buffer, span: span];
            self.runner.run("flow_maps.carry", x.length, [own, vector(velocity)].concat());
        }
    }

    fn lift(&mut self, velocity: &mut [Field], field: &Field, vector: Vec3) {
        for (axis, own) in velocity.iter().enumerate().filter(|(axis, _)| vector[*axis] != 0.0) {
            self.add_centred((own, axis), field, vector[axis]);
        }
    }

    fn confine(&mut self, velocity: &mut [Field], share: f32) {
        let strength = self.runner.make("gas_forces.spin", Some(Kind::Even), vector(velocity));
        self.push("gas_forces.confine", velocity, share, bind![source: strength.buffer]);
    }

    fn throttle(&mut self, velocity: &mut [Field], kinetic: &Field, share: f32) {
        for (axis, own) in velocity.iter().enumerate() {
            self.runner.change(
                "gas_forces.throttle",
                own,
                along(axis, bind![source: kinetic.buffer, share: share]),
            );
            self.runner.close(own, Kind::Projected(axis));
        }
    }

    fn stir(&mut self, velocity: &mut [Field], force_fields: &[ForceField], span: f32) {
        match force_fields::describe(&mut self.runner.work, &mut self.masks, force_fields) {
            Ok(listed) => {
                let list = self.runner.list(&listed);
                let own = bind![force_fields: list.buffer, force_field_count: listed.len() as u32, domain: self.domain, span: span];
                self.push("gas_forces.stir", velocity, 1.0, [own, self.masks.bindings()].concat());
            }
            Err(error) => self.runner.note(Err(error)),
        }
    }

    fn burn(&mut self, fuel: &Field, heat: &Field, fire: Fire, span: f32) -> Field {
        let own = bind![source: fuel.buffer, latest: heat.buffer, keep: fire.ignition, share: -(-fire.rate * span).exp_m1()];
        self.runner.make("fields.burn", Some(Kind::Carried), own)
    }

    fn diffuse(&mut self, [start, latest, earlier]: [&Field; 3], spread: f32, weight: f32) -> Field {
        let own = bind![source: start.buffer, latest: latest.buffer, earlier: earlier.buffer, share: spread, keep: weight];
        self.runner.make("fields.diffuse", None, own)
    }

    fn kinetic(&mut self, velocity: &[Field]) -> Field {
        self.runner.make("gas_forces.kinetic", Some(Kind::Even), vector(velocity))
    }

    fn slope(&mut self, velocity: &mut [Field], field: &Field, share: f32) {
        for (axis, own) in velocity.iter().enumerate() {
            self.runner.change(
                "gas_forces.slope",
                own,
                along(axis, bind![source: field.buffer, share: share]),
            );
            self.runner.close(own, Kind::Projected(axis));
        }
    }

    fn convergence(&mut self, flux: &[Field]) -> Field {
        self.runner.make("gas_pressure.convergence", None, vector(flux))
    }

    fn open(&mut self, cuts: &[Cut]) {
        let lattice = self.runner.lattice;
        let opening = |axis: usize| {
            let stamp = |cut: &Cut| Stamp { at: lattice.index(cut.cell) as u32, keep: 0.0, add: cut.open };
            let mut field = self.runner.filled(1.0);
            self.stamp(
                &mut field,
                &cuts.iter().filter(|cut| cut.axis == axis).map(stamp).collect::<Vec<_>>(),
            );
            field
        };
        let openings: Vec<Field> = lattice.axes().map(opening).collect();
        self.equations.link(&mut self.runner, &openings);
    }

    fn solve(
        &mut self,
        excess: &Field,
        yielding: Yielding,
        limits: (Pressure, f64),
        cancel: &AtomicBool,
    ) -> Result<(Field, u32, bool), Error> {
        self.equations.solve(&mut self.runner, (excess, yielding), limits, cancel)
    }

    fn identity(&mut self) -> Vec<Field> {
        let lattice = self.runner.lattice;
        let map: Vec<Field> = lattice.axes().map(|_| self.runner.unset(ENTRY * lattice.length)).collect();
        map.iter().enumerate().for_each(|own| self.on_map("flow_maps.identity", own, Vec::new()));
        map
    }

    fn march(&mut self, map: &mut [Field], velocity: &[Field], span: f32, order: Order) {
        let own =
            [vector(velocity), bind![span: span, stages: if order == Order::Second { 2u32 } else { 4 }]]
                .concat();
        map.iter().enumerate().for_each(|map| self.on_map("flow_maps.march", map, own.clone()));
    }

    fn pull(&mut self, map: &[Field], source: &[Field], kind: fn(usize) -> Kind) -> Vec<Field> {
        let pull = |(axis, map): (usize, &Field)| {
            self.runner.make(
                "flow_maps.pull",
                Some(kind(axis)),
                [bind![map: map.buffer], vector(source)].concat(),
            )
        };
        map.iter().enumerate().map(pull).collect()
    }

    fn correct(&mut self, velocity: &mut [Field], error: &[Field]) {
        for (axis, field) in velocity.iter_mut().enumerate() {
            let own = bind![source: field.buffer, other: error[axis].buffer];
            *field = self.runner.make("flow_maps.correct", Some(Kind::Velocity(axis)), own);
        }
    }

    fn mend(&mut self, velocity: &mut [Field], map: &[Field], plain: &[Field]) {
        for (axis, field) in velocity.iter().enumerate() {
            self.on_map(
                "flow_maps.mend",
                (axis, &map[axis]),
                bind![source: plain[axis].buffer, result: field.buffer],
            );
            self.runner.close(field, Kind::Velocity(axis));
        }
    }

    fn lap(&mut self, stage: Stage, report: &mut Report) {
        // Short submissions let the editor draw in between.
        self.runner.work.submit();
        self.runner.work.spans.clear();
        report.lap(stage);
        report.spans.last_mut().into_iter().for_each(|span| span.on_gpu = true);
    }
}
