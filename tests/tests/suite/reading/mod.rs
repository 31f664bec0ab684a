//! Files as other programs write them. The samples are in `tests/data/files/`.

mod animation;
mod gltf;
mod images;
mod text_meshes;

use std::path::{Path, PathBuf};

use flotsam_formats::{ImportError, Model, Source, read_mesh};
use flotsam_nodes::Inspection;
use flotsam_tests::{Run, in_repository};
use glam::DVec3;

fn sample(name: &str) -> PathBuf {
    in_repository("tests/data/files").join(name)
}

fn inspect(path: &Path) -> Inspection {
    flotsam_nodes::inspect(path, &false.into()).unwrap()
}

/// `companions` are the files that it names.
fn model(name: &str, bytes: &[u8], companions: &[(&str, &[u8])]) -> Result<Model, ImportError> {
    read_mesh(&Source {
        path: Path::new(name),
        bytes,
        companions: companions.to_vec(),
        cancel: &false.into(),
    })
}

#[track_caller]
fn assert_box(model: &Model, low: [f64; 3], high: [f64; 3]) {
    let used = || model.triangles.iter().flatten().map(|&corner| model.positions[corner as usize]);
    let found = [used().fold(DVec3::INFINITY, DVec3::min), used().fold(DVec3::NEG_INFINITY, DVec3::max)];
    assert!(found[0].abs_diff_eq(low.into(), 1e-5) && found[1].abs_diff_eq(high.into(), 1e-5), "{found:?}");
}

#[test]
fn every_form_of_ron_in_the_samples_opens() {
    for name in ["enable_two_lines.ron", "float_suffix.ron", "multiline_string.ron"] {
        Run::new(&format!("tests/data/files/{name}"), &[]).unwrap().go_to(2).unwrap();
    }
}
