//! A mesh file becomes a wired body, fitted to the scene and placed above the water.

use std::path::Path;

use flotsam_graph::{Command, Document, Node, Registry, Value, Wire};
use flotsam_scene::Shot;
use flotsam_sim::geometry::Bounds;
use glam::Vec3;

use super::canvas::free_corner;

/// The body's longest side, as a share of the tank's shorter one.
const SHARE_OF_TANK: f32 = 0.36;

/// The commands, and the name of the new body. `start` is the scene at its first frame, if that is known.
pub fn add_body(
    document: &Document,
    registry: &Registry,
    file: &Path,
    start: Option<&Shot>,
) -> (Vec<Command>, String) {
    let (size, place) = start.map_or((0.3, Vec3::Y * 0.6), find_free_space);
    let stem: String = file.file_stem().unwrap_or_default().to_string_lossy().chars().take(30).collect();
    let body = document.free_name(&stem);
    let [mesh, placed] = ["mesh", "place"].map(|part| document.free_name(&format!("{body}_{part}")));
    let rounded = |metres: f32| format!("{metres:.2e}").parse().unwrap_or(0.0);
    let millimetres = |metres: f32| (f64::from(metres) * 1e3).round() / 1e3;
    let import = Node::new("obj_import")
        .with_param("path", Value::Text(document.relative(file)))
        .with_param("size", Value::Number(rounded(size)))
        .with_param("origin", Value::Text("base".into()));
    let transform =
        Node::new("transform").with_param("translate", Value::Vector(place.to_array().map(millimetres)));
    let mut nodes = vec![
        (mesh.clone(), import),
        (placed.clone(), transform.with_wire("shape", Wire::new(&mesh, "shape"))),
        (body.clone(), Node::new("rigid_body").with_wire("shape", Wire::new(&placed, "shape"))),
    ];
    let existing = document.nodes().iter().find(|(_, node)| node.type_id == "simulate" && !node.bypass);
    let simulate =
        existing.map_or_else(|| document.free_name(&format!("{body}_simulate")), |(name, _)| name.clone());
    if existing.is_none() {
        nodes.push((simulate.clone(), Node::new("simulate")));
    }

    let corner = free_corner(document, registry);
    let add = |(column, (name, mut node)): (usize, (String, Node))| {
        node.at = Some([corner.x + 180.0 * column as f32, corner.y]);
        Command::AddNode { name, node }
    };
    let wire = Command::Connect { from: Wire::new(&body, "body"), node: simulate, input: "bodies".into() };
    (nodes.into_iter().enumerate().map(add).chain([wire]).collect(), body)
}

/// A size, and a place for the bottom of the body: over open water if there is any, else above what is in the way.
fn find_free_space(shot: &Shot) -> (f32, Vec3) {
    let tank = shot.tanks.first().copied().unwrap_or_else(|| shot.bounds());
    let size = SHARE_OF_TANK * tank.size().x.min(tank.size().z).min(2.0 * tank.size().y);
    let slack = (0.5 * tank.size() - 0.55 * size).max(Vec3::ZERO);
    let surfaces: Vec<_> = shot.waters().filter_map(|water| water.surface.fetch().ok()).collect();
    let above = |offset: Vec3| {
        let centre = tank.centre() + slack * offset;
        let column =
            Bounds::new((centre - 0.5 * size).with_y(f32::MIN), (centre + 0.5 * size).with_y(f32::MAX));
        let props = shot
            .props()
            .map(|prop| prop.bounds.moved(prop.pose).intersection(column))
            .filter(|shared| !shared.is_empty());
        let water =
            surfaces.iter().flat_map(|surface| &surface.positions).filter(|&&point| column.contains(point));
        let top =
            props.map(|shared| shared.max.y).chain(water.map(|point| point.y)).fold(tank.min.y, f32::max);
        centre.with_y(top + 0.25 * size)
    };
    let offsets =
        [0.0, 1.0, -1.0].into_iter().flat_map(|z| [0.0, 0.6, -0.6, 1.0, -1.0].map(|x| Vec3::new(x, 0.0, z)));
    let lowest =
        offsets.map(above).reduce(|best, other| if other.y < best.y - 0.1 * size { other } else { best });
    (size, lowest.unwrap_or(tank.centre()))
}
