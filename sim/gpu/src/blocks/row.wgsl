// A cell's row of a seven-point matrix. The cell is an unknown if its diagonal is positive.

struct Row {
    // The entries for the three low neighbours, without their minus sign.
    off_diagonals: vec3f,
    diagonal: f32,
}
