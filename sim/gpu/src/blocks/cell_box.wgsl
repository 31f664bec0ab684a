// A dense box of cells, which are in their arrays from `first` on.

struct CellBox {
    low: vec3i,
    first: u32,
    size: vec3i,
    count: u32,
}

fn strides_of(box: CellBox) -> vec3u {
    return vec3u(vec3i(1, box.size.x, box.size.x * box.size.y));
}

fn index_in(box: CellBox, cell: vec3i) -> u32 {
    return box.first + dot(vec3u(cell - box.low), strides_of(box));
}
