//! Stanford PLY, as text and in either byte order.

mod body;
mod header;

use body::Body;
use glam::{DVec3, Vec3};
use header::{Element, Encoding, Header, Scalar, binary_start};

use super::polygon::triangulate;
use super::text::{Numbers, decode, excerpt};
use super::{ImportError, MAX_CORNERS, Model, Section, Source, check_triangles, error, is_usable};

/// In a list of triangle strips, this index ends one and starts the next.
const RESTART: f64 = -1.0;

pub(super) fn read(source: &Source) -> Result<Model, ImportError> {
    let body_start = binary_start(source.bytes).unwrap_or(source.bytes.len());
    let text = decode(&source.bytes[..body_start]);
    let mut rest = &*text;
    let header = Header::take(&mut rest)?;
    let mut body = match header.encoding {
        Encoding::Text => Body::Text { rest, line: header.lines + 1, numbers: Numbers::default() },
        binary => {
            Body::Binary { rest: &source.bytes[body_start..], is_big_endian: binary == Encoding::BigEndian }
        }
    };
    let mut reader = Reader::default();
    reader.model.is_z_up = header.is_from_blender;
    let mut elements = header.elements.iter().filter(|element| !element.properties.is_empty());
    let outcome = elements.try_for_each(|element| reader.element(element, &mut body, source));
    // Several items may share a line. But if the count then does not come out, all that follows was read out
    // of step.
    if let Some(line) = reader.first_shared_line.filter(|_| outcome.is_err() || body.has_more()) {
        source.check_cancel()?;
        return Err(error(line, "this line has more numbers than the header's properties account for"));
    }
    outcome?;
    reader.model.warnings.extend(body.finish()?);
    reader.finish(source)
}

/// A polygon, or a list of triangle strips.
struct Face {
    line: Option<usize>,
    corners: usize,
    is_strip: bool,
    /// sRGB.
    colour: Option<Vec3>,
}

#[derive(Default)]
struct Reader {
    model: Model,
    faces: Vec<Face>,
    corners: Vec<f64>,
    /// The vertices that are not finite, in order, each with its line. They only matter if a face uses them.
    bad_vertices: Vec<(usize, Option<usize>)>,
    /// The first line that goes on after an item's last property.
    first_shared_line: Option<usize>,
}

impl Reader {
    fn element(&mut self, element: &Element, body: &mut Body, source: &Source) -> Result<(), ImportError> {
        let axes = ["x", "y", "z"].map(|name| element.find(&[name]));
        let channels =
            [["red", "r", "diffuse_red"], ["green", "g", "diffuse_green"], ["blue", "b", "diffuse_blue"]]
                .map(|names| element.find(&names));
        let is_vertex = element.name == "vertex";
        let is_strip = element.name == "tristrips";
        let is_face = is_strip || element.name == "face";
        let indices = element.find(&["vertex_indices", "vertex_index"]).filter(|_| is_face);
        if is_vertex && axes.contains(&None) {
            return Err(error(None, "the vertices have no x, y and z"));
        }
        if is_face {
            check_triangles(element.count, None)?;
        }
        if element.count > 0 && (element.name == "edge" || is_face && indices.is_none()) {
            let why = if is_face { ", since they have no `vertex_indices`" } else { "" };
            let warning = format!("{} `{}` elements were left out{why}", element.count, element.name);
            self.model.warnings.push(warning);
        }

        let first_face = self.faces.len();
        let mut values = vec![0.0; element.properties.len()];
        let mut colours = Vec::new();
        for item in 1..=element.count {
            source.check_cancel()?;
            let first_corner = self.corners.len();
            let mut next = |scalar: Scalar| {
                body.next(scalar)?.ok_or_else(|| {
                    let name = excerpt(&element.name);
                    error(body.line(), format!("the file ends inside {name} {item} of {}", element.count))
                })
            };
            for (index, property) in element.properties.iter().enumerate() {
                let length = property.list.map_or(Ok(1.0), &mut next)?;
                for _ in 0..length as usize {
                    values[index] = next(property.scalar)?;
                    self.corners.extend((Some(index) == indices).then_some(values[index]));
                }
            }
            self.first_shared_line = self.first_shared_line.or_else(|| body.unfinished_line());
            let picked = |places: [Option<usize>; 3]| {
                DVec3::from_array(places.map(|index| index.map_or(0.0, |index| values[index])))
            };
            colours.extend(channels[0].map(|_| picked(channels).as_vec3()));
            if indices.is_some() {
                let corners = self.corners.len() - first_corner;
                self.faces.push(Face { line: body.line(), corners, is_strip, colour: None });
            } else if is_vertex {
                if !is_usable(picked(axes)) {
                    self.bad_vertices.push((self.model.positions.len(), body.line()));
                }
                self.model.positions.push(picked(axes));
            }
        }

        if let Some(red) = channels[0] {
            scale_colours(&mut colours, element.properties[red].scalar);
        }
        if is_vertex {
            self.model.colours.extend(colours);
        } else {
            self.faces[first_face..]
                .iter_mut()
                .zip(colours)
                .for_each(|(face, colour)| face.colour = Some(colour));
        }
        Ok(())
    }

    fn finish(self, source: &Source) -> Result<Model, ImportError> {
        let Self { mut model, faces, corners, bad_vertices, .. } = self;
        let count = model.positions.len();
        let mut rest = corners.as_slice();
        let mut vertices = Vec::new();
        let mut lines_and_points = 0;
        for (number, face) in (1..).zip(&faces) {
            source.check_cancel()?;
            if face.colour != model.sections.last().and_then(|section| section.colour) {
                let first = model.triangles.len();
                model.sections.push(Section { first, colour: face.colour, ..Section::default() });
            }
            let vertex = |&corner: &f64| {
                if !(0.0..count as f64).contains(&corner) || corner.fract() != 0.0 {
                    let message =
                        format!("face {number} names vertex {corner}, and there are {count}, from 0");
                    return Err(error(face.line, message));
                }
                if let Ok(bad) = bad_vertices.binary_search_by_key(&(corner as usize), |(vertex, _)| *vertex)
                {
                    let message =
                        format!("vertex {corner} has a coordinate that is not a number, or is too large");
                    return Err(error(bad_vertices[bad].1, message));
                }
                Ok(corner as u32)
            };
            let listed = rest.split_off(..face.corners).unwrap_or_default();
            for run in listed.split(|&corner| face.is_strip && corner == RESTART) {
                vertices.clear();
                run.iter().try_for_each(|corner| vertex(corner).map(|vertex| vertices.push(vertex)))?;
                match vertices.len() {
                    _ if face.is_strip => model.triangles.extend(super::polygon::strip(&vertices)),
                    ..3 => lines_and_points += 1,
                    3..=MAX_CORNERS => triangulate(&model.positions, &vertices, &mut model.triangles),
                    length => {
                        let message =
                            format!("a face may have {MAX_CORNERS} corners, and face {number} has {length}");
                        return Err(error(face.line, message));
                    }
                }
            }
            check_triangles(model.triangles.len(), face.line)?;
        }
        if model.colours.len() != count {
            model.colours.clear();
        }
        if !model.colours.is_empty() && !model.sections.is_empty() {
            model
                .notices
                .push("both vertices and faces have colours, and those of the vertices are used".into());
        }
        model.warnings.extend(super::lines_left_out(lines_and_points));
        Ok(model)
    }
}

/// Scales colours to the range 0 to 1. Whole numbers fill their type's range, unless all fit in a byte: those
/// are 8-bit colours in a wider type.
fn scale_colours(colours: &mut [Vec3], scalar: Scalar) {
    let highest = colours.iter().fold(0.0, |highest, colour| colour.max_element().max(highest));
    let white = match scalar {
        Scalar::Float(_) => return super::scale_float_colours(colours),
        _ if highest <= 255.0 => 255.0,
        Scalar::Signed(2) => i16::MAX.into(),
        _ if highest <= u16::MAX.into() => u16::MAX.into(),
        Scalar::Signed(_) => i32::MAX as f32,
        Scalar::Unsigned(_) => u32::MAX as f32,
    };
    colours.iter_mut().for_each(|colour| *colour = super::clamp_colour(*colour / white));
}
