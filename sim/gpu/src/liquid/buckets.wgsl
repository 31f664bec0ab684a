// A playback frame has its particles in a bucket for each tile, with ten bits for each axis.

// The next bucket's start is this one's end.
struct Bucket {
    key: vec3i,
    start: u32,
}
