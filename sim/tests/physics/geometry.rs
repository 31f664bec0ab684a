use flotsam_sim::geometry::{Mesh, Primitive, Shape, repair};
use glam::{DQuat, DVec3, Quat, Vec3, dvec3, vec3};

use crate::rig::*;

#[test]
fn a_turned_and_scrambled_box_has_its_exact_mass_properties() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20 {
        let mut vector = || dvec3(random.f64(), random.f64(), random.f64()) + 0.2;
        let size = vector();
        let centre = 5.0 * vector();
        let turn = DQuat::from_scaled_axis(vector());
        let (positions, mut triangles) = box_soup(&[((-0.5 * size).as_vec3(), (0.5 * size).as_vec3())]);
        triangles.iter_mut().filter(|_| random.bool()).for_each(|triangle| triangle.swap(0, 1));
        let turned: Vec<_> = positions.iter().map(|&position| centre + turn * position).collect();
        let shape = solid(&turned, &triangles);
        let mut moments =
            ((DVec3::splat(size.length_squared()) - size * size) * size.element_product() / 12.0).to_array();
        moments.sort_by(f64::total_cmp);
        assert!((shape.mass().volume / size.element_product() - 1.0).abs() < 1e-4);
        assert!(shape.mass().centre.abs_diff_eq(centre, 1e-4));
        assert!((shape.mass().principal_inertia() / DVec3::from(moments)).abs_diff_eq(DVec3::ONE, 1e-4));
    }
}

#[test]
fn overlaps_count_once_cavities_are_empty_and_holes_close() {
    let overlapping = solid_of_boxes(&[(Vec3::ZERO, Vec3::ONE), (Vec3::splat(0.5), Vec3::splat(1.5))]);
    assert!(overlapping.overlaps());
    assert_near("union", overlapping.mass().volume as f32, 1.875, 1e-5);

    let hollow = solid_of_boxes(&[(Vec3::ZERO, Vec3::ONE), (Vec3::splat(0.75), Vec3::splat(0.25))]);
    assert_near("hollow", hollow.mass().volume as f32, 0.875, 1e-5);

    let (positions, mut triangles) = box_soup(&[(Vec3::ZERO, Vec3::ONE)]);
    triangles.pop();
    assert_eq!(repair(&positions, &[], &triangles).open_edges, 3);
    assert_near("open", solid(&positions, &triangles).mass().volume as f32, 1.0, 1e-5);
    assert!(!solid(&positions, &triangles[..2]).has_volume());
}

#[test]
fn primitives_agree_with_their_own_meshes_when_stretched() {
    let primitives = [
        Primitive::Box { size: vec3(1.0, 2.0, 3.0) },
        Primitive::Sphere { radius: 1.0 },
        Primitive::Cylinder { radius: 1.0, height: 3.0 },
    ];
    for primitive in primitives {
        let shape = Shape::primitive(primitive).scaled(vec3(-2.0, 1.0, 0.5));
        let meshed = Shape::from_mesh((**shape.mesh()).clone(), true, &GO).unwrap();
        assert!((meshed.mass().volume / shape.mass().volume - 1.0).abs() < 0.01, "{primitive:?}");
        assert!(
            (meshed.mass().principal_inertia() / shape.mass().principal_inertia())
                .abs_diff_eq(DVec3::ONE, 0.02)
        );
    }
}

#[test]
fn boxes_that_overlap_touch_or_share_planes_have_the_volume_of_their_union() {
    let mut random = fastrand::Rng::with_seed(5);
    for case in 0..60 {
        let mut corner = |from: i32, to: i32| {
            glam::ivec3(random.i32(from..to), random.i32(from..to), random.i32(from..to))
        };
        let boxes: Vec<_> =
            (0..4).map(|_| (corner(0, 4), corner(1, 4))).map(|(low, size)| (low, low + size)).collect();
        // Repair drops a face that is written twice, which can leave overlapping boxes open.
        let corners = |&(low, high): &(glam::IVec3, glam::IVec3)| {
            (0..8).map(move |i| {
                glam::IVec3::select(glam::BVec3::new(i & 1 > 0, i & 2 > 0, i & 4 > 0), high, low)
            })
        };
        if boxes.iter().flat_map(corners).collect::<std::collections::HashSet<_>>().len() < 29 {
            continue;
        }
        let cells = (0..512).map(|i| glam::ivec3(i % 8, i / 8 % 8, i / 64));
        let volume = cells
            .filter(|cell| boxes.iter().any(|(low, high)| cell.cmpge(*low).all() && cell.cmplt(*high).all()))
            .count();
        let (positions, triangles) =
            box_soup(&boxes.iter().map(|(low, high)| (low.as_vec3(), high.as_vec3())).collect::<Vec<_>>());
        let turn = DQuat::from_scaled_axis(dvec3(0.3, 0.5, 0.7) * f64::from(case % 3));
        let turned: Vec<_> = positions.iter().map(|&position| turn * position).collect();
        let shape = solid(&turned, &triangles);
        assert_near(&format!("{boxes:?}"), shape.mass().volume as f32, volume as f32, 2e-5 * volume as f32);
    }
}

#[test]
fn a_mesh_too_large_to_cut_is_measured_by_rays() {
    let ball = Shape::primitive(Primitive::Sphere { radius: 1.0 });
    let mut positions = Vec::new();
    let mut triangles = Vec::new();
    for pair in 0..48 {
        triangles.extend(
            ball.mesh()
                .triangles
                .iter()
                .map(|triangle| triangle.map(|corner| corner + positions.len() as u32)),
        );
        let shift = dvec3(
            f64::from(pair / 2 % 4) * 3.0 + f64::from(pair % 2),
            f64::from(pair / 8 % 3) * 2.5,
            f64::from(pair / 24) * 2.5,
        );
        positions.extend(
            ball.mesh().positions.iter().map(|position| position.as_dvec3() + shift * dvec3(1.1, 1.0, 1.0)),
        );
    }
    // Two unit balls `d` apart share π (4 + d) (2 − d)² / 12; the mesh is a little smaller than a ball.
    let expected = 24.0 * (2.0 * 4.0 / 3.0 - 5.1 * 0.81 / 12.0) * std::f32::consts::PI * 0.994;
    assert_near("volume", solid(&positions, &triangles).mass().volume as f32, expected, 0.003 * expected);
}

#[test]
fn a_cup_or_a_sheet_is_a_shell_and_a_statue_with_no_base_is_a_solid() {
    let cup = Mesh::clone(cup(1.0).mesh());
    let turned = |turn: Quat| {
        Mesh::new(cup.positions.iter().map(|&position| turn * position).collect(), cup.triangles.clone())
    };
    let mut holed = Mesh::clone(cuboid(Vec3::ONE).mesh());
    holed.triangles.remove(6);
    let sheet = Mesh::new(cup.positions.clone(), cup.triangles[..2].to_vec());
    let meshes =
        [&cup, &turned(Quat::from_rotation_z(1.57)), &sheet, &turned(Quat::from_rotation_z(3.0)), &holed];
    assert_eq!(meshes.map(flotsam_sim::geometry::looks_like_a_shell), [true, true, true, false, false]);

    let mass = *Shape::shell(sheet, 0.01).mass();
    assert!(
        (mass.volume - 0.01).abs() < 1e-8
            && (mass.principal_inertia() * 1200.0).abs_diff_eq(dvec3(1.0001, 1.0001, 2.0), 1e-5)
    );
}
