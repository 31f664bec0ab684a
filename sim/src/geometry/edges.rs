//! Which faces meet at each edge. Side `3 × face + k` runs from a face's corner `k` to its next.

/// Across a side that no face shares.
pub(super) const OPEN: u32 = u32::MAX;
/// Across a side that two or more others share.
pub(super) const BRANCHING: u32 = u32::MAX - 1;

/// Sorts `items` by their vertex, by counting, and then each vertex's few. Returns where each vertex's start.
pub(super) fn by_vertex<T: Copy + Default + Ord, I: Iterator<Item = (u32, T)>>(
    vertices: usize,
    items: impl Fn() -> I,
) -> (Vec<u32>, Vec<T>) {
    let mut starts = vec![0u32; vertices + 2];
    items().for_each(|(vertex, _)| starts[vertex as usize + 2] += 1);
    (2..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
    let mut sorted = vec![T::default(); starts[vertices + 1] as usize];
    for (vertex, item) in items() {
        let next = &mut starts[vertex as usize + 1];
        sorted[*next as usize] = item;
        *next += 1;
    }
    starts.pop();
    starts.windows(2).for_each(|pair| sorted[pair[0] as usize..pair[1] as usize].sort_unstable());
    (starts, sorted)
}

pub(super) fn ends(triangles: &[[u32; 3]], side: u32) -> (u32, u32) {
    let triangle = triangles[side as usize / 3];
    let corner = side as usize % 3;
    (triangle[corner], triangle[(corner + 1) % 3])
}

pub(super) struct Edges {
    starts: Vec<u32>,
    /// By lower end: the higher end, and the side.
    sides: Vec<(u32, u32)>,
}

impl Edges {
    pub fn of(triangles: &[[u32; 3]], vertices: usize) -> Self {
        let side = |side: u32| {
            let (from, to) = ends(triangles, side);
            (from.min(to), (from.max(to), side))
        };
        let (starts, sides) = by_vertex(vertices, || (0..3 * triangles.len() as u32).map(side));
        Self { starts, sides }
    }

    /// The sides of each edge.
    pub fn each(&self) -> impl Iterator<Item = &[(u32, u32)]> {
        self.starts
            .windows(2)
            .flat_map(|pair| self.sides[pair[0] as usize..pair[1] as usize].chunk_by(|a, b| a.0 == b.0))
    }

    /// The side across from each, and how many edges do not have exactly two.
    pub fn across(self) -> (Vec<u32>, usize) {
        let mut across = vec![OPEN; self.sides.len()];
        let mut open = 0;
        for sharing in self.each() {
            match *sharing {
                [(_, a), (_, b)] => {
                    across[a as usize] = b;
                    across[b as usize] = a;
                }
                [_] => open += 1,
                _ => {
                    open += 1;
                    sharing.iter().for_each(|(_, side)| across[*side as usize] = BRANCHING);
                }
            }
        }
        (across, open)
    }
}
