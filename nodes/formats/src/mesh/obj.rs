//! Wavefront OBJ.

use std::collections::{BTreeSet, HashMap};

use glam::DVec3;

use super::mtl::{self, Materials};
use super::polygon::triangulate;
use super::text::{Numbers, Statement, decode, excerpt, lines, split_list, vertex_problem, without_comment};
use super::{DEFAULT_COLOUR, ImportError, MAX_CORNERS, Model, Section, Source, check_triangles, error};

/// The most missing materials that a message names.
const MAX_NAMED: usize = 5;

pub(super) fn read(source: &Source) -> Result<Model, ImportError> {
    let text = decode(source.bytes);
    let mut reader = Reader::default();
    let mut lines = lines(&text);
    let mut items = Vec::new();
    let mut last_line = 0;
    while let Some((line, written)) = lines.next() {
        source.check_cancel()?;
        last_line = line;
        let statement = Statement::of(written);
        if !matches!(&*statement.keyword, "v" | "vt" | "vn" | "f" | "fo" | "l" | "p") {
            reader.grouping(line, &statement);
        } else if let Some(start) = continued(statement.arguments) {
            // Only geometry is continued: a name may end in a backslash.
            let mut joined = start.to_owned();
            for (_, next) in &mut lines {
                joined.extend([" ", continued(next).unwrap_or(next)]);
                if continued(next).is_none() {
                    break;
                }
            }
            reader.geometry(line, &Statement { arguments: &joined, ..statement }, &mut Vec::new())?;
        } else {
            reader.geometry(line, &statement, &mut items)?;
        }
    }
    if reader.last_short_face == Some(last_line) && !text.ends_with(['\n', '\r']) {
        return Err(error(last_line, "the file ends inside a face, before its third corner"));
    }
    reader.finish(source)
}

/// A line without its backslash, if it ends in one.
fn continued(line: &str) -> Option<&str> {
    memchr::memchr(b'\\', line.as_bytes())?;
    without_comment(line).trim_end().strip_suffix('\\')
}

struct Face {
    line: u32,
    corners: u32,
}

/// Texture coordinates or normals, which are only counted.
#[derive(Default)]
struct CountedList {
    count: i64,
    highest_named: i64,
}

/// A section whose `first` still counts faces.
#[derive(Clone, Default)]
struct PendingSection {
    section: Section,
    material: Option<String>,
}

#[derive(Default)]
struct Reader {
    model: Model,
    numbers: Numbers,
    /// Why a vertex is unusable. That only matters if a face uses it.
    bad_vertices: HashMap<u32, ImportError>,
    corners: Vec<u32>,
    faces: Vec<Face>,
    pending_sections: Vec<PendingSection>,
    libraries: Vec<String>,
    /// The texture coordinates and the normals, in the order of a corner's indices.
    counted_lists: [CountedList; 2],
    lines_and_points: usize,
    /// The line of the last face with fewer than three corners.
    last_short_face: Option<usize>,
    first_free_form: Option<usize>,
}

impl Reader {
    /// `items` is room to work in.
    fn geometry<'a>(
        &mut self,
        line: usize,
        statement: &Statement<'a>,
        items: &mut Vec<&'a str>,
    ) -> Result<(), ImportError> {
        match &*statement.keyword {
            "v" => {
                let is_packed = split_list(statement.arguments, items);
                self.vertex(line, items, is_packed);
            }
            "f" | "fo" => {
                split_list(statement.arguments, items);
                self.face(line, items)?;
            }
            "vt" => self.counted_lists[0].count += 1,
            "vn" => self.counted_lists[1].count += 1,
            _ => self.lines_and_points += 1,
        }
        Ok(())
    }

    /// Takes a statement that is not geometry.
    fn grouping(&mut self, line: usize, statement: &Statement) {
        match &*statement.keyword {
            "o" => {
                let section = &mut self.next_section().section;
                section.object = statement.name();
                section.group.clear();
            }
            "g" => self.next_section().section.group = statement.name(),
            "usemtl" => self.next_section().material = Some(statement.name()),
            "mtllib" => self.libraries.push(statement.name()),
            "cstype" | "curv" | "curv2" | "surf" => {
                self.first_free_form = self.first_free_form.or(Some(line))
            }
            _ => {}
        }
    }

    fn next_section(&mut self) -> &mut PendingSection {
        let mut next = self.pending_sections.last().cloned().unwrap_or_default();
        self.pending_sections.pop_if(|last| last.section.first == self.faces.len());
        next.section.first = self.faces.len();
        self.pending_sections.push_mut(next)
    }

    fn vertex(&mut self, line: usize, items: &[&str], is_packed: bool) {
        let numbers: [Option<f64>; 6] = std::array::from_fn(|i| self.numbers.coordinate(items.get(i)?, line));
        let Model { positions, colours, .. } = &mut self.model;
        // `1,5,2,5,3,5` is three numbers with decimal commas, or a place and a colour.
        let is_ambiguous = is_packed && items.len() > 3 && !items.iter().any(|item| item.contains('.'));
        let problem = if is_ambiguous {
            Some(format!(
                "the commas in `{}` could part numbers or mark decimals. Put spaces between the numbers",
                excerpt(&items.join(","))
            ))
        } else {
            numbers[..3].iter().position(Option::is_none).map(|bad| vertex_problem(items, bad))
        };
        if let Some(problem) = problem {
            self.bad_vertices.insert(positions.len() as u32, error(line, problem));
        }
        if let [.., Some(red), Some(green), Some(blue)] = numbers {
            colours.resize(positions.len(), DEFAULT_COLOUR);
            colours.push(DVec3::new(red, green, blue).as_vec3());
        }
        positions.push(DVec3::from_array([0, 1, 2].map(|axis| numbers[axis].unwrap_or(0.0))));
    }

    fn face(&mut self, line: usize, items: &[&str]) -> Result<(), ImportError> {
        // Some exporters write a loose edge as a face.
        if items.len() < 3 {
            self.lines_and_points += 1;
            self.last_short_face = Some(line);
            return Ok(());
        }
        if items.len() > MAX_CORNERS {
            let message = format!("a face may have {MAX_CORNERS} corners, and this has {}", items.len());
            return Err(error(line, message));
        }
        let count = self.model.positions.len() as i64;
        for item in items {
            let corner = item.strip_prefix(',').unwrap_or(item);
            let mut indices = corner.as_bytes().split(|&byte| byte == b'/').map(parse_integer);
            self.corners.push(match indices.next().flatten() {
                None => {
                    return Err(error(line, format!("`{}` is not the number of a vertex", excerpt(item))));
                }
                Some(0) => return Err(error(line, "a face names vertex 0, but OBJ counts from 1")),
                Some(back) if back < -count => {
                    let message = format!("a face names vertex {back}, and only {count} come before it");
                    return Err(error(line, message));
                }
                Some(back @ ..0) => (count + back) as u32,
                Some(index) => u32::try_from(index - 1).map_err(|_| {
                    error(line, format!("a face names vertex {index}, and there are {count}"))
                })?,
            });
            for (list, named) in self.counted_lists.iter_mut().zip(indices) {
                if named.is_none() && corner.contains(',') {
                    return Err(error(line, format!("`{}` needs a space after its comma", excerpt(item))));
                }
                list.highest_named = list.highest_named.max(named.unwrap_or(0));
            }
        }
        self.faces.push(Face { line: line as u32, corners: items.len() as u32 });
        check_triangles(self.corners.len() - 2 * self.faces.len(), line)
    }

    fn finish(mut self, source: &Source) -> Result<Model, ImportError> {
        if self.faces.is_empty() {
            if let Some(line) = self.first_free_form {
                let message = "the file has only free-form curves or surfaces. Export it as polygons";
                return Err(error(line, message));
            }
            if self.model.positions.is_empty() {
                return Err(error(None, "this is not a mesh: it has no vertices and no faces"));
            }
        }
        self.colour_sections(source);
        self.add_triangles(source)?;
        let colours = &mut self.model.colours;
        if !colours.is_empty() {
            super::scale_float_colours(colours);
            colours.resize(self.model.positions.len(), DEFAULT_COLOUR);
        }
        let lacks_items = self.counted_lists.iter().any(|list| list.highest_named > list.count);
        let warnings = [
            self.numbers.finish()?,
            lacks_items.then(|| "faces name texture coordinates or normals that the file lacks".into()),
            super::lines_left_out(self.lines_and_points),
            self.first_free_form.map(|_| "free-form curves and surfaces were left out".into()),
        ];
        self.model.warnings.extend(warnings.into_iter().flatten());
        Ok(self.model)
    }

    fn add_triangles(&mut self, source: &Source) -> Result<(), ImportError> {
        let count = self.model.positions.len();
        let mut rest = self.corners.as_slice();
        let mut sections = self.pending_sections.drain(..).map(|pending| pending.section).peekable();
        self.model.triangles.reserve(self.corners.len() - 2 * self.faces.len());
        for (index, face) in self.faces.iter().enumerate() {
            source.check_cancel()?;
            if let Some(section) = sections.next_if(|section| section.first == index) {
                self.model.sections.push(Section { first: self.model.triangles.len(), ..section });
            }
            let corners = rest.split_off(..face.corners as usize).unwrap_or_default();
            if let Some(&beyond) = corners.iter().find(|&&corner| corner as usize >= count) {
                let message = format!("a face names vertex {}, and there are {count}", u64::from(beyond) + 1);
                return Err(error(face.line as usize, message));
            }
            if !self.bad_vertices.is_empty()
                && let Some(bad) = corners.iter().find_map(|corner| self.bad_vertices.remove(corner))
            {
                return Err(bad);
            }
            triangulate(&self.model.positions, corners, &mut self.model.triangles);
        }
        Ok(())
    }

    /// Gives each section its material's colour, and reports the libraries and materials that are missing.
    fn colour_sections(&mut self, source: &Source) {
        let mut materials = Materials::default();
        let mut seen = BTreeSet::new();
        let mut lacks_library = false;
        for names in self.libraries.iter().filter(|names| seen.insert(*names)) {
            let found: Vec<_> =
                mtl::candidates(names).iter().filter_map(|name| source.companion(name)).collect();
            found.iter().for_each(|library| materials.add_library(library));
            if found.is_empty() {
                lacks_library = true;
                let notice =
                    format!("the material library `{names}` was not found, so its colours are missing");
                self.model.notices.push(notice);
            }
        }
        let mut missing = BTreeSet::new();
        for pending in
            self.pending_sections.iter_mut().filter(|pending| pending.section.first < self.faces.len())
        {
            // Blender writes `(null)` for faces that have no material.
            let Some(name) = pending.material.as_deref().filter(|&name| name != "(null)") else { continue };
            match materials.find(name) {
                Some(colour) => pending.section.colour = colour,
                None => drop(missing.insert(name)),
            }
        }
        if missing.is_empty() || lacks_library {
            return;
        }
        let quoted = |name: &&str| if name.is_empty() { "no name".to_owned() } else { format!("`{name}`") };
        let mut names: Vec<String> = missing.iter().take(MAX_NAMED).map(quoted).collect();
        names.extend((missing.len() > MAX_NAMED).then(|| format!("{} more", missing.len() - MAX_NAMED)));
        let names = names.join(", ");
        if self.libraries.is_empty() {
            let notice =
                format!("`usemtl` gives {names}, but there is no `mtllib`, so the colours are missing");
            self.model.notices.push(notice);
        } else {
            let warning = format!(
                "`usemtl` gives {names}, which no material library has, so those faces have no colour"
            );
            self.model.warnings.push(warning);
        }
    }
}

/// Much faster than `str::parse`, which a large file would spend most of its time in.
fn parse_integer(word: &[u8]) -> Option<i64> {
    let sign = if word.starts_with(b"-") { -1 } else { 1 };
    let ([b'-' | b'+', digits @ ..] | digits) = word;
    let add = |sum: i64, digit: &u8| digit.is_ascii_digit().then(|| 10 * sum + i64::from(digit - b'0'));
    (1..=18).contains(&digits.len()).then(|| digits.iter().try_fold(0, add))?.map(|number| sign * number)
}
