//! The system's fonts, for letters that the built-in ones lack.

use epaint::text::FontData;

/// Hands `found` the name and the data of fonts, until they have all the `missing` letters between them.
pub fn search(mut missing: Vec<char>, mut found: impl FnMut(&str, FontData)) {
    if missing.is_empty() {
        return;
    }
    let mut system = fontdb::Database::new();
    system.load_system_fonts();
    let mut faces: Vec<_> = system.faces().collect();
    faces.sort_by_key(|face| {
        (
            face.style != fontdb::Style::Normal,
            face.weight.0.abs_diff(400),
            !face.post_script_name.contains("Sans"),
            face.monospaced,
        )
    });
    for face in faces {
        system.with_face_data(face.id, |bytes, index| {
            let Ok(font) = ttf_parser::Face::parse(bytes, index) else { return };
            let has_outlines = font.tables().glyf.is_some() || font.tables().cff.is_some();
            if has_outlines
                && missing.extract_if(.., |letter| font.glyph_index(*letter).is_some()).count() > 0
            {
                found(&face.post_script_name, FontData { index, ..FontData::from_owned(bytes.to_vec()) });
            }
        });
        if missing.is_empty() {
            return;
        }
    }
}
