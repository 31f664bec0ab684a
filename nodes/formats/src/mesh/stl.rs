//! STL, binary and as text.

use glam::{DVec3, Vec3};

use super::polygon::triangulate;
use super::text::{Numbers, Statement, decode, lines, vertex_problem, words};
use super::{ImportError, MAX_CORNERS, Model, Section, Source, check_triangles, error, is_usable};

const HEADER_BYTES: usize = 84;
const FACET_BYTES: usize = 50;

fn stated_count(bytes: &[u8]) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(HEADER_BYTES - 4..)?.first_chunk()?) as usize)
}

/// Many binary files start with `solid`, so only their length tells them from text.
pub(super) fn has_binary_length(bytes: &[u8]) -> bool {
    stated_count(bytes).is_some_and(|count| count > 0 && bytes.len() == HEADER_BYTES + FACET_BYTES * count)
}

pub(super) fn read(source: &Source) -> Result<Model, ImportError> {
    let start = decode(&source.bytes[..source.bytes.len().min(1024)]);
    let is_text = !has_binary_length(source.bytes) && !start.bytes().any(|byte| byte < 9);
    let model = if is_text { read_text(source) } else { read_binary(source.bytes) }?;
    Ok(Model { is_z_up: true, ..model })
}

fn read_binary(bytes: &[u8]) -> Result<Model, ImportError> {
    let stated = stated_count(bytes).ok_or_else(|| error(None, "the file ends inside its header"))?;
    let facets = bytes[HEADER_BYTES..].as_chunks::<FACET_BYTES>().0;
    let mut model = Model::default();
    if stated > facets.len() {
        return Err(error(
            None,
            format!("the header promises {stated} triangles, and the file ends after {}", facets.len()),
        ));
    }
    // Some exporters never go back to fill in the count.
    let count = if stated == 0 { facets.len() } else { stated };
    check_triangles(count, None)?;
    if stated < facets.len() {
        model.warnings.push(format!(
            "the header counts {stated} triangles and the file has room for {}; {count} were read",
            facets.len()
        ));
    }
    for (index, facet) in facets[..count].iter().enumerate() {
        let number = |at: usize| f32::from_le_bytes(facet.as_chunks().0[at]);
        let corners = [3, 6, 9].map(|at| Vec3::new(number(at), number(at + 1), number(at + 2)).as_dvec3());
        if !corners.into_iter().all(is_usable) {
            return Err(error(
                None,
                format!("triangle {} has a coordinate that is not a number, or is too large", index + 1),
            ));
        }
        model.triangles.push([0, 1, 2].map(|corner| 3 * index as u32 + corner));
        model.positions.extend(corners);
    }
    Ok(model)
}

fn read_text(source: &Source) -> Result<Model, ImportError> {
    let text = decode(source.bytes);
    let mut model = Model::default();
    let mut numbers = Numbers::default();
    let mut corners = Vec::new();
    let mut statement = Vec::new();
    let mut last_line = 1;
    let mut is_ended = false;
    for (line, written) in lines(&text) {
        source.check_cancel()?;
        statement.clear();
        statement.extend(words(written));
        let Some(first) = statement.first() else { continue };
        last_line = line;
        if first.eq_ignore_ascii_case("solid")
            && !statement.iter().any(|word| word.eq_ignore_ascii_case("vertex"))
        {
            model.sections.push(Section {
                first: model.triangles.len(),
                object: Statement::of(written).name(),
                ..Section::default()
            });
            continue;
        }
        for (at, word) in statement.iter().enumerate() {
            if word.eq_ignore_ascii_case("vertex") {
                let rest = &statement[at + 1..];
                let parts = [0, 1, 2].map(|axis| numbers.coordinate(rest.get(axis)?, line));
                if let Some(bad) = parts.iter().position(Option::is_none) {
                    return Err(error(line, vertex_problem(rest, bad)));
                }
                corners.push(model.positions.len() as u32);
                model.positions.push(DVec3::from_array(parts.map(Option::unwrap_or_default)));
            } else if word.eq_ignore_ascii_case("endloop") {
                if !(3..=MAX_CORNERS).contains(&corners.len()) {
                    return Err(error(
                        line,
                        format!(
                            "a facet needs from 3 to {MAX_CORNERS} vertices, and this has {}",
                            corners.len()
                        ),
                    ));
                }
                triangulate(&model.positions, &corners, &mut model.triangles);
                corners.clear();
                is_ended = false;
                check_triangles(model.triangles.len(), line)?;
            } else if word.get(.."endsolid".len()).is_some_and(|start| start.eq_ignore_ascii_case("endsolid"))
            {
                is_ended = true;
            }
        }
    }
    if !corners.is_empty() {
        return Err(error(last_line, "the file ends inside a facet"));
    }
    if !is_ended {
        model.warnings.push("the file has no `endsolid`, so it may have been cut short".into());
    }
    model.warnings.extend(numbers.finish()?);
    Ok(model)
}
