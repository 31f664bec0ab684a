//! The one type that the renderer and every writer take.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use flotsam_core::{Attributes, Mesh, Pose};
use flotsam_formats::export::{
    Capabilities, FrameRange, GltfWriter, UsdWriter, write_obj, write_ply, write_vtk,
};
use flotsam_scene::{Content, Deferred, Geometry, Kind, Material, Points, Prop, SectionPlane, Shot, Space};
use glam::{DVec3, Vec3};

use crate::gpu_or_skip;

const ONE_FRAME: FrameRange = FrameRange { first: 1, last: 1, fps: 24.0 };

/// Two points as a solver might publish them.
fn published() -> Attributes {
    Attributes::default()
        .with("position", vec![Vec3::new(-0.5, 0.25, 0.0), Vec3::new(0.5, 0.25, 0.0)])
        .with("radius", vec![0.25_f32; 2])
        .with("colour", vec![Vec3::X, Vec3::Z])
        .with("charge", vec![-3_i32, 4])
        .with("x", vec![1.5_f32, 2.5])
        .with("spin axis", vec![DVec3::X, DVec3::new(0.0, 0.1, 0.2)])
}

fn shot_of_points() -> Shot {
    let mut shot = Shot::default();
    shot.add("grains", Content::Points(Points::raw(Geometry::from_attributes(published()).unwrap())));
    shot
}

fn octahedron() -> Content {
    Content::Prop(Prop::new(Arc::new(Mesh::octahedron()), Pose::at(Vec3::Y), Material::default()))
}

/// The shots as frames from 1 on.
fn usda(shots: &[Shot]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    let frames = FrameRange { last: shots.len() as i32, ..ONE_FRAME };
    let out = File::create(file.path()).unwrap();
    let mut writer = UsdWriter::text(out, tempfile::tempfile().unwrap(), frames, Space::default());
    for (frame, shot) in (1..).zip(shots) {
        writer.add(frame, shot, &[]).unwrap();
    }
    writer.finish().unwrap();
    std::fs::read_to_string(file.path()).unwrap()
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

#[test]
fn every_format_for_points_keeps_their_custom_attributes() {
    let shot = shot_of_points();
    let text = usda(std::slice::from_ref(&shot));
    assert!(text.contains("int[] primvars:charge = [-3, 4]"), "{text}");
    assert!(text.contains("float[] primvars:x = [1.5, 2.5]"), "{text}");
    assert!(text.contains("double3[] primvars:spin_axis = [(1, 0, 0), (0, 0.1, 0.2)]"), "{text}");

    let geometry = &shot.points().next().unwrap().geometry;
    let mut ply = Vec::new();
    write_ply(&mut ply, geometry, Space::default()).unwrap();
    // The custom `x` must not pass for the position's.
    assert!(contains(&ply, b"property int charge\nproperty float x_15\nproperty double spin_axis_x\n"));
    let last_axis = [0.0, 0.1, 0.2].map(f64::to_le_bytes).concat();
    assert!(ply.ends_with(&[&4_i32.to_le_bytes()[..], &2.5_f32.to_le_bytes(), &last_axis].concat()));

    let mut vtk = Vec::new();
    write_vtk(&mut vtk, geometry, Space::default()).unwrap();
    let charges = [-3, 4].map(i32::to_be_bytes).concat();
    assert!(contains(&vtk, &[&b"SCALARS charge int 1\nLOOKUP_TABLE default\n"[..], &charges].concat()));
    assert!(contains(&vtk, b"VECTORS spin_axis double\n"));

    let mut writer = GltfWriter::new(ONE_FRAME, Space::default());
    writer.add(1, &shot).unwrap();
    let mut gltf = Vec::new();
    writer.finish(&mut gltf, false).unwrap();
    let gltf: serde_json::Value = serde_json::from_slice(&gltf).unwrap();
    let attributes = &gltf["meshes"][0]["primitives"][0]["attributes"];
    let greatest =
        |name: &str| gltf["accessors"][attributes[name].as_u64().unwrap() as usize]["max"][0].as_f64();
    assert_eq!(["_CHARGE", "_X", "_RADIUS"].map(greatest), [4.0, 2.5, 0.25].map(Some));
}

#[test]
fn published_points_are_drawn_in_their_own_colours() {
    let Some(mut offscreen) = gpu_or_skip("published points") else { return };
    let shot = Shot { size: [96, 64], show_set: false, ..shot_of_points() };
    let picture = offscreen.picture(&shot).unwrap();
    let columns_in = |channel: usize| -> Vec<usize> {
        let is_pure = |pixel: &[u8; 4]| pixel[channel] > 100 && pixel[1] < 30 && pixel[2 - channel] < 30;
        let pixels = picture.as_chunks().0.iter().enumerate();
        pixels.filter(|(_, pixel)| is_pure(pixel)).map(|(index, _)| index % 96).collect()
    };
    let [red, blue] = [0, 2].map(columns_in);
    assert!(red.len() > 100 && blue.len() > 100, "{} and {} pixels", red.len(), blue.len());
    assert!(red.iter().max() < blue.iter().min());
}

#[test]
fn an_attribute_of_another_length_is_named() {
    let error = Geometry::from_attributes(published().with("age", vec![1.0_f32])).err().unwrap();
    assert_eq!(error.to_string(), "`age` has 1 values for 2 points");
}

#[test]
fn usd_points_are_empty_in_the_frames_that_lack_them() {
    let text = usda(&[Shot::default(), shot_of_points(), Shot::default()]);
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        words.contains("points.timeSamples = { 1: [], 2: [(-0.5, 0.25, 0), (0.5, 0.25, 0)], 3: [], }"),
        "{text}"
    );
}

#[test]
fn a_format_works_out_only_the_objects_that_it_holds() {
    let evaluations = Arc::new(AtomicU32::new(0));
    let mut shot = Shot::default();
    let deferred = [
        ("ice", Kind::Mesh),
        ("spray", Kind::Points),
        ("smoke", Kind::Fields),
        ("distances", Kind::LevelSet { is_optional: true }),
    ];
    for (name, kind) in deferred {
        let evaluations = evaluations.clone();
        let evaluate = Deferred::new(kind, move |_| {
            evaluations.fetch_add(1, Ordering::Relaxed);
            Ok(octahedron())
        });
        shot.add(name, Content::Deferred(evaluate));
    }
    let cases = [
        (Capabilities::Everything, "ice spray smoke", ""),
        (Capabilities::Geometry, "ice spray", "smoke"),
        (Capabilities::Meshes, "ice", "spray smoke"),
        (Capabilities::RigidBodies, "", "ice spray smoke"),
        (Capabilities::Grids, "smoke distances", ""),
    ];
    for (format, held, left_out) in cases {
        let selection = format.select(&shot, &false.into()).unwrap();
        let names: Vec<&str> = selection.shot.objects.iter().map(|object| &*object.name).collect();
        assert_eq!(names.join(" "), held);
        assert_eq!(selection.left_out.join(" "), left_out);
        assert_eq!(evaluations.swap(0, Ordering::Relaxed) as usize, names.len(), "{format:?}");
    }
}

#[test]
fn a_body_that_is_absent_is_neither_drawn_nor_written() {
    let mut shot = Shot::default();
    shot.add("born", octahedron());
    let Content::Prop(prop) = octahedron() else { unreachable!() };
    shot.add("unborn", Content::Prop(Prop { is_present: false, ..prop }));
    let mut obj = Vec::new();
    write_obj(&mut obj, &shot).unwrap();
    assert!(contains(&obj, b"o born\nv 1 1 0\n") && !contains(&obj, b"unborn"));
    assert_eq!(shot.props().count(), 1);
}

#[test]
fn a_cut_octahedron_keeps_a_tip_of_the_right_volume() {
    let volume = |shot: &Shot| -> f32 {
        let of_prop = |prop: &Prop| -> f32 {
            let corners = |&triangle| prop.mesh.corners(triangle).map(|corner| prop.pose.apply(corner));
            prop.mesh.triangles.iter().map(corners).map(|[a, b, c]| a.dot(b.cross(c)) / 6.0).sum()
        };
        shot.props().map(of_prop).sum()
    };
    let mut shot = Shot::default();
    shot.add("octahedron", octahedron());
    // A tip of half the height is an eighth of one pyramid, and so 1/16 of the whole.
    for (axis, position, is_flipped, sixteenths) in
        [(1, 1.5, true, 1.0), (0, 0.5, false, 15.0), (2, -0.5, false, 1.0)]
    {
        let share = volume(&SectionPlane { axis, position, is_flipped }.apply(&shot)) / volume(&shot);
        assert!((share - sixteenths / 16.0).abs() < 1e-4, "{axis}: {share}");
    }
}

#[test]
fn cut_points_keep_their_own_attributes() {
    let cut = SectionPlane { is_flipped: true, ..SectionPlane::default() }.apply(&shot_of_points());
    let kept = &cut.points().next().unwrap().geometry;
    assert_eq!(*kept.positions, [Vec3::new(0.5, 0.25, 0.0)]);
    assert_eq!(kept.attributes.get::<i32>("charge"), Some(&[4][..]));
}
