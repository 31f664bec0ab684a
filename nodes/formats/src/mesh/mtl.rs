//! The diffuse colours of an OBJ file's material libraries.

use std::collections::{HashMap, HashSet};

use glam::{DVec3, Vec3};

use super::text::{Numbers, Statement, decode, lines, split_list};
use super::to_srgb;

/// The files that an OBJ file's `mtllib` lines could mean, each once.
pub(super) fn libraries(obj: &str) -> Vec<String> {
    let mut seen = HashSet::new();
    lines(obj)
        .filter(|(_, line)| !line.starts_with(['v', 'f']))
        .map(|(_, line)| Statement::of(line))
        .filter(|statement| statement.keyword == "mtllib")
        .flat_map(|statement| candidates(&statement.name()))
        .filter(|name| seen.insert(name.clone()))
        .collect()
}

/// A line may be one name with spaces in it, or several.
pub(super) fn candidates(names: &str) -> Vec<String> {
    let names = names.trim_matches('"').replace('\\', "/");
    let several =
        names.split_whitespace().filter(|name| *name != names && name.to_lowercase().ends_with(".mtl"));
    let mut all: Vec<String> =
        [names.as_str()].into_iter().chain(several).filter(|name| !name.is_empty()).map(Into::into).collect();
    // A path from the exporter's machine: the file usually travels beside the mesh.
    all.extend(names.rsplit_once('/').map(|(_, name)| name.to_owned()));
    all
}

/// Each material by name, with its sRGB colour if it has one.
#[derive(Default)]
pub(super) struct Materials(HashMap<String, Option<Vec3>>);

impl Materials {
    pub fn add_library(&mut self, library: &[u8]) {
        let text = decode(library);
        let mut name = String::new();
        let mut numbers = Numbers::default();
        let mut parts = Vec::new();
        for (line, written) in lines(&text) {
            let statement = Statement::of(written);
            if statement.keyword == "newmtl" {
                name = statement.name();
                self.0.entry(name.clone()).or_default();
            } else if statement.keyword == "kd" {
                split_list(statement.arguments, &mut parts);
                // One number is a grey, so `0,5` is one with a decimal comma.
                if parts.len() == 2 {
                    parts = vec![statement.arguments.trim()];
                }
                let part = |axis: usize| numbers.coordinate(parts.get(axis).or(parts.first())?, line);
                if let [Some(red), Some(green), Some(blue)] = [0, 1, 2].map(part) {
                    self.0.insert(name.clone(), Some(to_srgb(DVec3::new(red, green, blue).as_vec3())));
                }
            }
        }
    }

    /// `None` if there is no such material. What follows a `#` is part of the name, or else a comment.
    pub fn find(&self, name: &str) -> Option<Option<Vec3>> {
        self.0.get(name).or_else(|| self.0.get(name.split_once(" #")?.0.trim_end())).copied()
    }
}
