//! Checks the types of the fields that are read, so that a wrong one is never taken for one that was left
//! out.

use serde_json::Value;

use super::container::{index, items};
use crate::mesh::text::excerpt;
use crate::mesh::{ImportError, error};

#[derive(Clone, Copy)]
enum Kind {
    Whole,
    Flag,
    Number,
    Numbers(usize),
    /// A place in the file's list of this name.
    Index(&'static str),
}

/// Each by its path, in which `*` stands for every item of a list.
const FIELDS: &[(&str, Kind)] = &[
    ("scene", Kind::Whole),
    ("scenes/*/nodes/*", Kind::Index("nodes")),
    ("nodes/*/children/*", Kind::Index("nodes")),
    ("nodes/*/mesh", Kind::Index("meshes")),
    ("nodes/*/camera", Kind::Whole),
    ("nodes/*/skin", Kind::Whole),
    ("nodes/*/translation", Kind::Numbers(3)),
    ("nodes/*/rotation", Kind::Numbers(4)),
    ("nodes/*/scale", Kind::Numbers(3)),
    ("nodes/*/matrix", Kind::Numbers(16)),
    ("nodes/*/weights/*", Kind::Number),
    ("nodes/*/extensions/KHR_node_visibility/visible", Kind::Flag),
    ("meshes/*/weights/*", Kind::Number),
    ("meshes/*/primitives/*/mode", Kind::Whole),
    ("meshes/*/primitives/*/indices", Kind::Index("accessors")),
    ("meshes/*/primitives/*/attributes/POSITION", Kind::Index("accessors")),
    ("cameras/*/perspective/yfov", Kind::Number),
    ("animations/*/channels/*/target/node", Kind::Whole),
    ("accessors/*/byteOffset", Kind::Whole),
    ("accessors/*/count", Kind::Whole),
    ("accessors/*/normalized", Kind::Flag),
    ("accessors/*/sparse/count", Kind::Whole),
    ("accessors/*/sparse/indices/byteOffset", Kind::Whole),
    ("accessors/*/sparse/values/byteOffset", Kind::Whole),
    ("bufferViews/*/byteOffset", Kind::Whole),
    ("bufferViews/*/byteStride", Kind::Whole),
];

pub(super) fn check_types(json: &Value) -> Result<(), ImportError> {
    for &(path, kind) in FIELDS {
        let steps: Vec<&str> = path.split('/').collect();
        if let Some(problem) = first_problem(json, &steps, &|value| kind.problem(value, json)) {
            return Err(error(None, problem.trim_start_matches('.')));
        }
    }
    Ok(())
}

/// What `check` says of the first bad value that `steps` lead to, after that value's path.
fn first_problem(value: &Value, steps: &[&str], check: &dyn Fn(&Value) -> Option<String>) -> Option<String> {
    match steps {
        _ if value.is_null() => None,
        [] => check(value),
        ["*", ..] if !value.is_array() => Some(" must be a list".into()),
        ["*", rest @ ..] => items(value)
            .iter()
            .enumerate()
            .find_map(|(place, item)| Some(format!("[{place}]{}", first_problem(item, rest, check)?))),
        [key, rest @ ..] => Some(format!(".{key}{}", first_problem(&value[key], rest, check)?)),
    }
}

impl Kind {
    fn problem(self, value: &Value, json: &Value) -> Option<String> {
        let wanted = match self {
            Self::Whole if index(value).is_none() => "a whole number".into(),
            Self::Flag if !value.is_boolean() => "true or false".into(),
            Self::Number if !value.is_number() => "a number".into(),
            Self::Numbers(count)
                if items(value).len() != count || !items(value).iter().all(Value::is_number) =>
            {
                format!("{count} numbers")
            }
            Self::Index(list) if index(value).is_none_or(|place| place >= items(&json[list]).len()) => {
                format!("the number of one of the {} {list}, from 0", items(&json[list]).len())
            }
            _ => return None,
        };
        Some(format!(" is `{}`, and must be {wanted}", excerpt(&value.to_string()).replace("\\\"", "\"")))
    }
}
