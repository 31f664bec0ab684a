//! OBJ and PLY files that bend the rules, or use their rarer parts.

use flotsam_formats::Model;
use glam::{DVec3, Vec3, dvec3};

use super::{inspect, model, sample};

const TRIANGLE: &str = "v 0 0 0\nv 1 0 0\nv 0 1 0\n";
const LIBRARY: [(&str, &[u8]); 1] = [("a.mtl", b"newmtl red\nKd 1, 0, 0\nnewmtl bare\n")];

fn obj(text: &str) -> Result<Model, String> {
    model("a.obj", text.as_bytes(), &LIBRARY).map_err(|error| format!("{:?}: {error}", error.line))
}

fn of_sample(name: &str) -> Model {
    let library = std::fs::read(sample("hash_names.mtl")).unwrap();
    model(name, &std::fs::read(sample(name)).unwrap(), &[("hash_names.mtl", &library)]).unwrap()
}

/// The colours of the model's sections, in bytes of sRGB.
fn colours(model: &Model) -> Vec<Option<[u8; 3]>> {
    let bytes = |colour: Vec3| (255.0 * colour).round().as_u8vec3().to_array();
    model.spans().map(|(section, _)| section.colour.map(bytes)).collect()
}

#[test]
fn a_hash_inside_a_name_is_part_of_it_and_one_between_blanks_starts_a_comment() {
    assert_eq!(inspect(&sample("hash_names.obj")).names, ["Part #1", "Part #2"]);
    assert_eq!(colours(&of_sample("hash_names.obj")), [Some([255, 0, 0]), Some([0, 0, 255])]);
    for comment in ["# the lid", "#", "## 2"] {
        let read =
            obj(&format!("mtllib a.mtl {comment}\n{TRIANGLE}o lid {comment}\nusemtl red #shiny\nf 1 2 3\n"))
                .unwrap();
        assert_eq!(read.sections[0].object, "lid");
        assert_eq!(colours(&read), [Some([255, 0, 0])]);
    }
}

#[test]
fn a_material_that_is_missing_is_named() {
    let with = |material: &str| {
        obj(&format!("mtllib a.mtl\n{TRIANGLE}usemtl {material}\nf 1 2 3\n")).unwrap().warnings
    };
    assert!(with("Red")[0].contains("`Red`") && with("")[0].contains("no name"));
    assert!(with("red").is_empty() && with("bare").is_empty() && with("(null)").is_empty());
    let without_library = obj(&format!("{TRIANGLE}usemtl red\nf 1 2 3\n")).unwrap();
    assert!(without_library.notices[0].contains("`red`"));
}

#[test]
fn commas_part_numbers_or_mark_decimals_and_are_refused_where_they_could_do_either() {
    let with = |vertex: &str, face: &str| obj(&format!("{TRIANGLE}v{vertex}\nf{face}\n"));
    let half = dvec3(1.5, -2.0, 3.25);
    let parted = [
        " 1.5, -2, 3.25",
        " 1.5,-2,3.25",
        ",1.5,-2,3.25,,",
        " 1.5 , -2 , 3.25",
        " 1.5,-2, 3.25",
        " 1.5,-2,3.25,1,0,0",
    ];
    let decimal = [" 1,5 -2 3,25", " 1,5, -2,0, 3,25", " 1,5;-2;3,25", " 1,500 -2,000 3,250"];
    for vertex in parted.into_iter().chain(decimal) {
        let read = with(vertex, " 1 2 4").unwrap();
        assert_eq!(read.positions[3], half, "{vertex}");
        assert_eq!(read.warnings.len(), usize::from(decimal.contains(&vertex)), "{vertex}");
    }
    assert_eq!(with(" 1,2,3", " 1 2 4").unwrap().positions[3], DVec3::new(1.0, 2.0, 3.0));
    for face in [" 1,2,4", " 1, 2, 4", ",1,2,4", " 1/1,2/1,-1/1", " 1 ,2 ,4"] {
        assert_eq!(with(" 0 0 1", face).unwrap().triangles, [[0, 1, 3]], "{face}");
    }
    for vertex in [
        " 1,5,2,5,3,5",
        " 1,5,2,3",
        " 1,5 2,5",
        " 1,000.5 2 3",
        " 1.000,5 2 3",
        " 1,250 0.5 3",
        " 1 ,2 ,3",
        " 1,,2",
    ] {
        assert!(with(vertex, " 1 2 4").unwrap_err().starts_with("Some(4)"), "{vertex}");
    }
    assert!(with(" 0 0 1", " 1,002 1,003 1,004").unwrap_err().contains("`1,002`"));
}

#[test]
fn a_face_with_two_corners_is_a_loose_edge_unless_the_file_was_cut_there() {
    let cube = inspect(&sample("loose_edge.obj"));
    assert!(cube.closed && cube.warnings == ["1 lines and points were left out"], "{cube:?}");
    assert!(obj(&format!("{TRIANGLE}f 1 2 3\nf 1 2")).unwrap_err().contains("ends inside a face"));
    let ply = std::fs::read_to_string(sample("face_colours.ply")).unwrap().replace("face 6", "face 7")
        + "2 0 1 0 0 0\n";
    assert_eq!(model("a.ply", ply.as_bytes(), &[]).unwrap().warnings, ["1 lines and points were left out"]);
}

#[test]
fn odd_blanks_and_capitals_lose_no_vertex_and_a_name_that_is_not_utf8_is_reported() {
    let odd = obj("v\u{a0}0 0 0\n\u{feff}v 1\u{2009}0 0\nV 0 1 0\nF 1 2 3").unwrap();
    assert_eq!(odd.positions, [DVec3::ZERO, DVec3::X, DVec3::Y]);
    let latin = model("a.obj", &[TRIANGLE.as_bytes(), b"o W\xfcrfel\nf 1 2 3\n"].concat(), &[]).unwrap();
    assert!(latin.warnings.is_empty() && latin.notices[0].contains("not UTF-8"));
    let wide: Vec<u8> = TRIANGLE.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(model("a.obj", &wide, &[]).unwrap_err().message.contains("byte-order mark"));
}

#[test]
fn ply_colours_are_read_from_vertices_of_any_type_and_from_faces() {
    let text = std::fs::read_to_string(sample("ushort_colours.ply")).unwrap();
    let forms = [
        ("ushort", "32768 4096 4096"),
        ("ushort", "128 16 16"),
        ("float", "0.5 0.0625 0.0625"),
        ("float", "128 16 16"),
    ];
    for (kind, values) in forms {
        let text = text.replace("ushort", kind).replace("32768 4096 4096", values);
        let colour = model("a.ply", text.as_bytes(), &[]).unwrap().colours[7];
        assert!(colour.abs_diff_eq(Vec3::new(0.5, 0.0625, 0.0625), 0.003), "{kind} {values}: {colour}");
    }
    let text =
        std::fs::read_to_string(sample("face_colours.ply")).unwrap().replace("7 3 255 0 0", "7 3 0 9 0");
    assert_eq!(colours(&model("a.ply", text.as_bytes(), &[]).unwrap()), [Some([255, 0, 0]), Some([0, 9, 0])]);
}

#[test]
fn ply_strips_are_read_and_a_file_with_no_faces_says_what_it_has() {
    let cube = inspect(&sample("tristrips.ply"));
    assert!(cube.closed && cube.triangles == 12 && cube.warnings.is_empty(), "{cube:?}");
    let edges = std::fs::read_to_string(sample("tristrips.ply")).unwrap().replace("tristrips", "edge");
    assert!(
        model("a.ply", edges.as_bytes(), &[]).unwrap_err().message.contains("no faces; 1 `edge` elements")
    );
}

#[test]
fn a_ply_file_has_y_up_unless_it_is_from_blender_as_the_help_says() {
    let text = std::fs::read_to_string(sample("tristrips.ply")).unwrap();
    let from_blender = text.replace("1.0\n", "1.0\ncomment Created in Blender version 5.0.1\n");
    assert_eq!(
        [text, from_blender].map(|text| model("a.ply", text.as_bytes(), &[]).unwrap().is_z_up),
        [false, true]
    );
    let help = flotsam_nodes::registry().find("obj_import").unwrap().find_param("up_axis").unwrap().help;
    assert!(help.contains("PLY file from Blender"));
}

#[test]
fn a_ply_with_columns_that_its_header_lacks_is_refused_at_the_first_such_line() {
    let header = "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty \
        float z\nelement face 1\nproperty list uchar int vertex_indices\nend_header\n";
    let read = |body: &str| super::model("a.ply", format!("{header}{body}").as_bytes(), &[]);
    assert_eq!(read("0 0 0 1 0 0 0 1 0\n3 0 1 2\n").unwrap().triangles.len(), 1);
    for extra in ["255 0 0", "1", "3 0 1 2"] {
        let Err(error) = read(&format!("0 0 0 {extra}\n1 0 0 {extra}\n0 1 0 {extra}\n3 0 1 2\n")) else {
            panic!("{extra}")
        };
        assert!(format!("{error:?}").contains("10") && error.to_string().contains("more numbers"), "{error}");
    }
}
