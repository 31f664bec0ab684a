//! The shapes in glTF files.

use glam::{Mat4, Quat, Vec3};
use serde_json::{Value, json};

use super::{assert_box, inspect, model, sample};
use crate::desk::Desk;
use crate::meshes::damaged;

/// A file to add to. Mesh 0 is a tetrahedron from the origin to 1 along each axis, and node 0 shows it.
pub(super) struct Gltf {
    pub json: Value,
    buffer: Vec<u8>,
}

impl Gltf {
    pub fn new() -> Self {
        let json = json!({
            "asset": {"version": "2.0"},
            "nodes": [{"name": "part", "mesh": 0}],
            "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1}]}],
            "buffers": [{}], "bufferViews": [], "accessors": [], "animations": [],
        });
        let mut file = Self { json, buffer: Vec::new() };
        file.floats("VEC3", 4, &[0., 0., 0., 1., 0., 0., 0., 1., 0., 0., 0., 1.]);
        file.accessor(
            json!({"type": "SCALAR", "count": 12, "componentType": 5121}),
            &[0, 2, 1, 0, 1, 3, 0, 3, 2, 1, 2, 3],
        );
        file
    }

    pub fn push(&mut self, list: &str, entry: Value) -> usize {
        let list = self.json[list].as_array_mut().unwrap();
        list.push(entry);
        list.len() - 1
    }

    pub fn accessor(&mut self, mut described: Value, bytes: &[u8]) -> usize {
        let view = json!({"buffer": 0, "byteOffset": self.buffer.len(), "byteLength": bytes.len()});
        described["bufferView"] = self.push("bufferViews", view).into();
        self.buffer.extend(bytes);
        self.buffer.resize(self.buffer.len().next_multiple_of(4), 0);
        self.push("accessors", described)
    }

    fn floats(&mut self, kind: &str, count: usize, numbers: &[f32]) -> usize {
        let bytes: Vec<u8> = numbers.iter().flat_map(|number| number.to_le_bytes()).collect();
        self.accessor(json!({"type": kind, "count": count, "componentType": 5126}), &bytes)
    }

    /// Animates what `pointer` names, such as `/nodes/0/scale`.
    pub fn animate(&mut self, pointer: &str, interpolation: &str, times: &[f32], values: &[f32]) {
        let input = self.floats("SCALAR", times.len(), times);
        let kind = ["SCALAR", "VEC2", "VEC3", "VEC4"][values.len() / times.len() - 1];
        let output = self.floats(kind, times.len(), values);
        let target =
            json!({"path": "pointer", "extensions": {"KHR_animation_pointer": {"pointer": pointer}}});
        let sampler = json!({"input": input, "output": output, "interpolation": interpolation});
        self.push(
            "animations",
            json!({"samplers": [sampler], "channels": [{"sampler": 0, "target": target}]}),
        );
    }

    pub fn glb(&self) -> Vec<u8> {
        let mut text = self.json.to_string().into_bytes();
        text.resize(text.len().next_multiple_of(4), b' ');
        let word = |number: usize| (number as u32).to_le_bytes();
        let head = [*b"glTF", word(2), word(28 + text.len() + self.buffer.len()), word(text.len()), *b"JSON"];
        [head.as_flattened(), &text, &word(self.buffer.len()), b"BIN\0", &self.buffer].concat()
    }

    fn model(&self) -> flotsam_formats::Model {
        model("a.glb", &self.glb(), &[]).unwrap()
    }
}

/// Its top vertex is shared between two joints, and its own node has a transform that must not count.
fn skinned() -> Gltf {
    let mut file = Gltf::new();
    file.json["nodes"] = json!([
        {"name": "part", "mesh": 0, "skin": 0, "scale": [9, 9, 9]},
        {"name": "hip", "translation": [10, 0, 0], "children": [2]},
        {"name": "head", "translation": [0, 3, 0]},
    ]);
    let binds = [Mat4::IDENTITY, Mat4::from_translation(Vec3::NEG_Y)].map(|matrix| matrix.to_cols_array());
    file.json["skins"] =
        json!([{"joints": [1, 2], "inverseBindMatrices": file.floats("MAT4", 2, binds.as_flattened())}]);
    let weights = [[255, 0, 0, 0], [255, 0, 0, 0], [51, 204, 0, 0], [255, 0, 0, 0]];
    let bytes = json!({"type": "VEC4", "count": 4, "componentType": 5121});
    let shares = json!({"type": "VEC4", "count": 4, "componentType": 5121, "normalized": true});
    file.json["meshes"][0]["primitives"][0]["attributes"] = json!({
        "POSITION": 0,
        "JOINTS_0": file.accessor(bytes, [[0, 1, 0, 0]; 4].as_flattened()),
        "WEIGHTS_0": file.accessor(shares, weights.as_flattened()),
    });
    file
}

/// One target stretches X by 2 m, and the other, which is sparse, Y by 4 m.
fn morphed() -> Gltf {
    let mut file = Gltf::new();
    let wide = file.floats("VEC3", 4, &[0., 0., 0., 2., 0., 0., 0., 0., 0., 0., 0., 0.]);
    let vertex = file.accessor(json!({}), &[2]);
    let shift = file.floats("VEC3", 1, &[0., 4., 0.]);
    let sparse = json!({
        "count": 1, "indices": {"bufferView": vertex, "componentType": 5121},
        "values": {"bufferView": shift}
    });
    let tall =
        file.push("accessors", json!({"type": "VEC3", "count": 4, "componentType": 5126, "sparse": sparse}));
    file.json["meshes"][0]["primitives"][0]["targets"] = json!([{"POSITION": wide}, {"POSITION": tall}]);
    file.json["meshes"][0]["weights"] = json!([0.5, 0.25]);
    file
}

/// Under a node that doubles its size, one copy stays, and one is moved along X and turned half round Y.
fn instanced() -> Gltf {
    let mut file = Gltf::new();
    let turns = [Quat::IDENTITY, Quat::from_xyzw(0.0, 1.0, 0.0, 0.0)].map(|turn| turn.to_array());
    let attributes = json!({
        "TRANSLATION": file.floats("VEC3", 2, &[0., 0., 0., 5., 0., 0.]),
        "ROTATION": file.floats("VEC4", 2, turns.as_flattened()),
    });
    file.json["nodes"][0]["extensions"] = json!({"EXT_mesh_gpu_instancing": {"attributes": attributes}});
    file.json["nodes"][0]["scale"] = json!([2, 2, 2]);
    file
}

#[test]
fn a_skinned_mesh_stands_where_its_joints_put_it() {
    let character = inspect(&sample("blender_character.glb"));
    assert!((character.bbox_max[1] - character.bbox_min[1] - 1.8).abs() < 1e-4, "{character:?}");
    assert!(character.warnings.is_empty(), "{character:?}");

    let mut file = skinned();
    assert_box(&file.model(), [10.0, 0.0, 0.0], [11.0, 1.0 + 0.8 * 2.0, 1.0]);
    file.animate("/nodes/2/translation", "LINEAR", &[0., 1.], &[0., 7., 0., 0., 8., 0.]);
    assert_box(&file.model(), [10.0, 0.0, 0.0], [11.0, 1.0 + 0.8 * 2.0, 1.0]);
    assert!(file.model().warnings[0].contains("joints"));
}

#[test]
fn morph_targets_have_the_weights_of_the_node_or_else_of_the_mesh() {
    let mut file = morphed();
    assert_box(&file.model(), [0.0; 3], [2.0, 2.0, 1.0]);
    assert!(file.model().warnings.is_empty());
    file.json["nodes"][0]["weights"] = json!([0, 1]);
    assert_box(&file.model(), [0.0; 3], [1.0, 5.0, 1.0]);
    file.animate("/nodes/0/weights", "LINEAR", &[0., 1.], &[0., 0., 1., 1.]);
    assert!(file.model().warnings[0].contains("morph targets"));
}

#[test]
fn every_instance_is_read_and_can_be_a_body_of_its_own() {
    assert!((inspect(&sample("gltfpack_instanced.glb")).volume - 65.0).abs() < 0.05);
    assert_box(&instanced().model(), [0.0, 0.0, -2.0], [10.0, 2.0, 2.0]);
    let path = sample("gltfpack_instanced.glb").display().to_string();
    let mut run = super::animation::played(&[("mesh.path", path), ("mesh.split", "object".into())]);
    run.go_to(1).unwrap();
    assert_eq!(run.shot().unwrap().props().count(), 65);

    let mut file = instanced();
    file.json["accessors"][2]["count"] = 900_000_000.into();
    assert!(model("a.glb", &file.glb(), &[]).unwrap_err().message.contains("limit of 1000000 instances"));
}

#[test]
fn quantised_positions_are_read_whole_or_as_shares() {
    for (is_normalized, reach) in [(false, [-128.0, 127.0]), (true, [-1.0, 1.0])] {
        let mut file = Gltf::new();
        let described =
            json!({"type": "VEC3", "count": 4, "componentType": 5120, "normalized": is_normalized});
        let corners = [[128, 128, 128, 9], [127, 0, 0, 9], [0, 127, 0, 9], [0, 0, 127, 9]];
        let positions = file.accessor(described, corners.as_flattened());
        file.json["bufferViews"][positions]["byteStride"] = 4.into();
        file.json["meshes"][0]["primitives"][0]["attributes"]["POSITION"] = positions.into();
        file.json["extensionsRequired"] = json!(["KHR_mesh_quantization"]);
        assert_box(&file.model(), [reach[0]; 3], [reach[1]; 3]);
    }
}

#[test]
fn a_hidden_node_is_left_out_with_all_that_hangs_on_it() {
    assert_eq!(inspect(&sample("visibility_required.gltf")).bbox_max, [1.0; 3]);
    let mut file = Gltf::new();
    file.push("nodes", json!({"children": [2], "extensions": {"KHR_node_visibility": {"visible": false}}}));
    file.push("nodes", json!({"mesh": 0, "translation": [3, 0, 0]}));
    assert_box(&file.model(), [0.0; 3], [1.0; 3]);
}

#[test]
fn an_unknown_extension_is_refused_by_name_only_if_it_is_required() {
    for name in
        ["ACME_twist", "KHR_materials_unheard_of", "KHR_draco_mesh_compression", "EXT_meshopt_compression"]
    {
        let mut file = Gltf::new();
        file.json["extensionsUsed"] = json!([name, "KHR_texture_transform"]);
        file.json["extensionsRequired"] = json!(["KHR_texture_transform"]);
        file.model();
        file.push("extensionsRequired", name.into());
        assert!(model("a.glb", &file.glb(), &[]).unwrap_err().message.contains(name));
    }
}

#[test]
fn a_primitive_without_positions_is_skipped_and_a_part_that_starts_at_no_size_is_whole() {
    let skipped = inspect(&sample("primitive_without_position.gltf"));
    assert!(
        (skipped.volume - 1.0).abs() < 1e-6 && skipped.warnings[0].contains("no positions"),
        "{skipped:?}"
    );
    assert!((inspect(&sample("appears_later.gltf")).volume - 1.0).abs() < 1e-6);
}

#[test]
fn a_file_may_have_hundreds_of_buffers() {
    let desk = Desk::new();
    let mut file = Gltf::new();
    file.json["buffers"] = (0..300).map(|number| json!({"uri": format!("part{number}.bin")})).collect();
    file.json["bufferViews"][1]["buffer"] = 299.into();
    for number in 0..300 {
        std::fs::write(desk.path(&format!("part{number}.bin")), &file.buffer).unwrap();
    }
    std::fs::write(desk.path("many.gltf"), file.json.to_string()).unwrap();
    assert_eq!(inspect(&desk.path("many.gltf")).triangles, 4);
}

#[test]
fn a_node_s_place_is_read_in_64_bits() {
    let mut file = Gltf::new();
    file.json["nodes"][0]["translation"] = json!([6_400_000.125, 0, 0]);
    assert_box(&file.model(), [6_400_000.125, 0.0, 0.0], [6_400_001.125, 1.0, 1.0]);
}

#[test]
fn whole_numbers_may_have_a_point_and_a_field_of_the_wrong_type_is_named() {
    let mut file = Gltf::new();
    file.json["nodes"][0]["mesh"] = json!(0.0);
    file.json["bufferViews"][1]["byteOffset"] = json!(48.0);
    assert_box(&file.model(), [0.0; 3], [1.0; 3]);
    let wrong = [
        ("nodes", "translation", json!([1, null, 0])),
        ("nodes", "scale", json!(2)),
        ("nodes", "mesh", json!(1)),
        ("bufferViews", "byteOffset", json!("4")),
    ];
    for (list, field, value) in wrong {
        let mut file = Gltf::new();
        file.json[list][0][field] = value.clone();
        let message = model("a.glb", &file.glb(), &[]).unwrap_err().message;
        assert!(message.starts_with(&format!("{list}[0].{field} is `{value}`")), "{message}");
    }
}

#[test]
fn damage_to_skins_morphs_instances_or_keys_gives_finite_points_or_an_error() {
    let mut random = fastrand::Rng::with_seed(19);
    let mut files = [skinned(), morphed(), instanced()];
    for file in &mut files {
        file.animate("/nodes/0/scale", "STEP", &[0., 1.], &[0., 0., 0., 1., 1., 1.]);
        file.animate("/nodes/0/extensions/KHR_node_visibility/visible", "STEP", &[0., 1.], &[0., 1.]);
    }
    let mut read = 0;
    for file in files.iter().cycle().take(6000) {
        let Ok(json) = serde_json::from_slice(&damaged(file.json.to_string().into(), &mut random)) else {
            continue;
        };
        let buffer =
            if random.bool() { damaged(file.buffer.clone(), &mut random) } else { file.buffer.clone() };
        if let Ok(model) = model("a.glb", &Gltf { json, buffer }.glb(), &[]) {
            assert!(
                model.triangles.iter().flatten().all(|&corner| model.positions[corner as usize].is_finite())
            );
            read += 1;
        }
    }
    assert!((200..5000).contains(&read), "{read}");
}
