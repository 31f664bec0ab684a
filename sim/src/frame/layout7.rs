//! Converts the frames of release 0.1.0 to chunks of version 1.
//!
//! These structs are that release's, in postcard's positional encoding. They must never change, and so they use none
//! of the solvers' types. It had at most one fluid, and a body's id was its place in the list.

use flotsam_core::{Array, Attributes, Element, SolverId};
use glam::{DVec3, IVec3, Vec3};
use serde::Deserialize;

use super::chunk::{Chunk, FrameError, parse};

pub(super) const LAYOUT: u8 = 7;

#[derive(Deserialize)]
struct Frame {
    _layout: u8,
    bodies: Vec<Body>,
    joints: Vec<Joint>,
    contacts: Vec<Contact>,
    liquid: Option<Liquid>,
    /// The fluid's force and torque on each body.
    loads: Vec<[Vec3; 2]>,
    ledger: Option<Ledger>,
    liquid_extras: Option<LiquidExtras>,
    balance: Option<Balance>,
    gridless: Option<Gridless>,
    smoke: Option<Smoke>,
    waves: Option<Waves>,
    id_bytes: Option<Raw<u8>>,
}

/// An array that is stored as one run of bytes.
#[derive(Deserialize)]
#[serde(bound = "T: bytemuck::Pod")]
struct Raw<T>(#[serde(with = "crate::bytes")] Vec<T>);

#[derive(Deserialize)]
struct Body {
    position: Vec3,
    rotation: [f32; 4],
    centre: Vec3,
    velocity: Vec3,
    spin: Vec3,
    force: Vec3,
    torque: Vec3,
    is_present: bool,
}

#[derive(Deserialize)]
struct Joint {
    anchors: [Vec3; 2],
    axis: Vec3,
    values: [f32; 8],
    speeds: [f32; 8],
    opening: f32,
    force: Vec3,
    torque: Vec3,
    is_active: bool,
    is_broken: bool,
}

#[derive(Deserialize)]
struct Contact {
    point: Vec3,
    normal: Vec3,
    is_colliding: bool,
}

#[derive(Deserialize)]
struct Domain {
    origin: Vec3,
    spacing: Vec3,
    extent: Vec3,
}

#[derive(Deserialize)]
struct Liquid {
    domain: Domain,
    /// Each tile's key and number of particles.
    tiles: Vec<(IVec3, u64)>,
    positions: Raw<u32>,
    velocities: Raw<u32>,
    top_speed: f32,
}

#[derive(Deserialize)]
struct LiquidExtras {
    sources: Raw<u8>,
    pressure_keys: Vec<IVec3>,
    pressure_codes: Raw<i16>,
    pressure_unit: f32,
}

#[derive(Deserialize)]
struct Gridless {
    frozen: Vec<bool>,
    barrier_cell: f32,
}

#[derive(Deserialize)]
struct Ledger {
    emitted: f64,
    drained: f64,
    escaped: f64,
}

#[derive(Deserialize)]
struct Balance {
    mass: f64,
    frozen_mass: f64,
    momentum: DVec3,
    angular_momentum: DVec3,
    kinetic_energy: f64,
    compression_energy: f64,
    density_error: f64,
}

#[derive(Deserialize)]
struct Channel {
    unit: f32,
    codes: Raw<i16>,
}

#[derive(Deserialize)]
struct Smoke {
    domain: Domain,
    is_periodic: [bool; 3],
    /// In the order of [`SMOKE_CHANNELS`].
    channels: [Channel; 10],
    colour: Option<Vec3>,
    tracers: Raw<Vec3>,
    energy: f64,
    history_bytes: u64,
    history_plain_bytes: u64,
    history_error: f32,
}

const SMOKE_CHANNELS: [&str; 10] =
    ["smoke", "heat", "fuel", "pressure", "velocity_x", "velocity_y", "velocity_z", "red", "green", "blue"];

#[derive(Deserialize)]
struct Patch {
    corner: [f32; 2],
    cell: f32,
    cells: [u32; 2],
}

#[derive(Deserialize)]
struct Waves {
    time: f64,
    patch: Option<Patch>,
    heights: Channel,
}

pub(super) fn convert(bytes: &[u8]) -> Result<Vec<Chunk>, FrameError> {
    let frame: Frame = parse(bytes)?;
    let has_fluid = frame.liquid.is_some() || frame.smoke.is_some() || frame.waves.is_some();
    let liquid = match (frame.liquid, frame.liquid_extras, frame.id_bytes) {
        (Some(particles), Some(extras), Some(ids)) => Some(liquid(particles, extras, frame.gridless, ids)),
        (Some(_), ..) => return Err(FrameError::Damaged),
        (None, ..) => None,
    };
    let parts = [
        ("flotsam.bodies", Some(bodies(&frame.bodies))),
        ("flotsam.joints", Some(joints(&frame.joints))),
        ("flotsam.contacts", Some(contacts(&frame.contacts))),
        ("flotsam.liquid", liquid),
        ("flotsam.ledger", frame.ledger.map(ledger)),
        ("flotsam.balance", frame.balance.map(balance)),
        ("flotsam.smoke", frame.smoke.map(smoke)),
        ("flotsam.waves", frame.waves.map(waves)),
        ("flotsam.loads", has_fluid.then(|| loads(&frame.loads))),
    ];
    let chunks = parts.into_iter().filter_map(|(tag, attributes)| {
        Some(Chunk { solver: SolverId(0), tag: tag.into(), version: 1, attributes: attributes? })
    });
    Ok(chunks.collect())
}

fn column<R, T: Element>(rows: &[R], value: impl Fn(&R) -> T) -> Array {
    rows.iter().map(value).collect()
}

fn bodies(bodies: &[Body]) -> Attributes {
    Attributes::default()
        .with("id", Array::from_iter(0..bodies.len() as u32))
        .with("position", column(bodies, |body| body.position))
        .with("rotation", Array::from_iter(bodies.iter().flat_map(|body| body.rotation)))
        .with("centre", column(bodies, |body| body.centre))
        .with("velocity", column(bodies, |body| body.velocity))
        .with("spin", column(bodies, |body| body.spin))
        .with("force", column(bodies, |body| body.force))
        .with("torque", column(bodies, |body| body.torque))
        .with("present", column(bodies, |body| body.is_present))
}

fn joints(joints: &[Joint]) -> Attributes {
    Attributes::default()
        .with("anchors", Array::from_iter(joints.iter().flat_map(|joint| joint.anchors)))
        .with("axis", column(joints, |joint| joint.axis))
        .with("values", Array::from_iter(joints.iter().flat_map(|joint| joint.values)))
        .with("speeds", Array::from_iter(joints.iter().flat_map(|joint| joint.speeds)))
        .with("opening", column(joints, |joint| joint.opening))
        .with("force", column(joints, |joint| joint.force))
        .with("torque", column(joints, |joint| joint.torque))
        .with("active", column(joints, |joint| joint.is_active))
        .with("broken", column(joints, |joint| joint.is_broken))
}

fn contacts(contacts: &[Contact]) -> Attributes {
    Attributes::default()
        .with("position", column(contacts, |contact| contact.point))
        .with("normal", column(contacts, |contact| contact.normal))
        .with("colliding", column(contacts, |contact| contact.is_colliding))
}

fn loads(loads: &[[Vec3; 2]]) -> Attributes {
    Attributes::default()
        .with("force", column(loads, |&[force, _]| force))
        .with("torque", column(loads, |&[_, torque]| torque))
}

fn domain(domain: Domain) -> Attributes {
    Attributes::default()
        .with_value("origin", domain.origin)
        .with_value("spacing", domain.spacing)
        .with_value("extent", domain.extent)
}

fn liquid(liquid: Liquid, extras: LiquidExtras, gridless: Option<Gridless>, id_bytes: Raw<u8>) -> Attributes {
    let attributes = domain(liquid.domain)
        .with("tile_key", column(&liquid.tiles, |&(key, _)| key))
        .with("tile_count", column(&liquid.tiles, |&(_, count)| count))
        .with("position_code", liquid.positions.0)
        .with("velocity_code", liquid.velocities.0)
        .with_value("top_speed", liquid.top_speed)
        .with("id_bytes", id_bytes.0)
        .with("source", extras.sources.0)
        .with("pressure_tile_key", extras.pressure_keys)
        .with("pressure_code", extras.pressure_codes.0)
        .with_value("pressure_unit", extras.pressure_unit);
    match gridless {
        Some(gridless) => {
            attributes.with("frozen", gridless.frozen).with_value("barrier_cell", gridless.barrier_cell)
        }
        None => attributes,
    }
}

fn ledger(ledger: Ledger) -> Attributes {
    Attributes::default()
        .with_value("emitted", ledger.emitted)
        .with_value("drained", ledger.drained)
        .with_value("escaped", ledger.escaped)
}

fn balance(balance: Balance) -> Attributes {
    Attributes::default()
        .with_value("mass", balance.mass)
        .with_value("frozen_mass", balance.frozen_mass)
        .with_value("momentum", balance.momentum)
        .with_value("angular_momentum", balance.angular_momentum)
        .with_value("kinetic_energy", balance.kinetic_energy)
        .with_value("compression_energy", balance.compression_energy)
        .with_value("density_error", balance.density_error)
}

fn smoke(smoke: Smoke) -> Attributes {
    let mut attributes = domain(smoke.domain)
        .with("periodic", smoke.is_periodic.to_vec())
        .with("colour", Array::from_iter(smoke.colour))
        .with("tracer_position", smoke.tracers.0)
        .with_value("energy", smoke.energy)
        .with_value("history_bytes", smoke.history_bytes)
        .with_value("history_plain_bytes", smoke.history_plain_bytes)
        .with_value("history_error", smoke.history_error);
    for (name, channel) in SMOKE_CHANNELS.into_iter().zip(smoke.channels) {
        attributes.insert(format!("{name}_code"), channel.codes.0);
        attributes.insert(format!("{name}_unit"), vec![channel.unit]);
    }
    attributes
}

fn waves(waves: Waves) -> Attributes {
    let attributes = Attributes::default().with_value("time", waves.time);
    let Some(patch) = waves.patch else { return attributes };
    attributes
        .with("corner", patch.corner.to_vec())
        .with_value("cell", patch.cell)
        .with("cells", patch.cells.to_vec())
        .with("height_code", waves.heights.codes.0)
        .with_value("height_unit", waves.heights.unit)
}
