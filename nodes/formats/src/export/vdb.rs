//! OpenVDB files of version 224. A tree has upper nodes of 32 children a side, lower nodes of 16, and leaves
//! of 8 voxels. Each node's values are one zlib stream.

use std::collections::BTreeMap;
use std::io::{self, Write};

use flotsam_scene::{Grid, GridClass, Space};
use glam::{DVec3, IVec3, Vec3};
use rayon::prelude::*;

const MAGIC: i64 = 0x5644_4220;
/// The version of the file, and the major and minor ones of the library that it is as if from.
const VERSIONS: [u32; 3] = [224, 10, 0];
/// The flags for zip, and for a byte before each node's values that says which of them are stored.
const COMPRESSION: u32 = 3;
/// That byte, if all are.
const ALL_VALUES: u8 = 6;
const UUID_LENGTH: usize = 36;

/// The base-2 logarithm of the children along a side of each kind of node.
const LEAF_BITS: u32 = 3;
const LOWER_BITS: u32 = 4;
const UPPER_BITS: u32 = 5;
const LOWER_CHILDREN: usize = 1 << (3 * LOWER_BITS);
const UPPER_CHILDREN: usize = 1 << (3 * UPPER_BITS);
/// The voxels along a side of an upper node.
const UPPER_SIDE: i32 = 1 << (LEAF_BITS + LOWER_BITS + UPPER_BITS);

#[derive(Default)]
struct Bytes(Vec<u8>);

impl Bytes {
    fn put<T: bytemuck::Pod>(&mut self, values: &[T]) -> &mut Self {
        self.0.extend_from_slice(bytemuck::cast_slice(values));
        self
    }

    /// Puts the bytes after their count.
    fn string(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.put(&[bytes.as_ref().len() as u32]).put(bytes.as_ref())
    }

    fn mask(&mut self, count: usize, set_bits: impl IntoIterator<Item = usize>) -> &mut Self {
        let mut bytes = vec![0u8; count / 8];
        for bit in set_bits {
            bytes[bit / 8] |= 1 << (bit % 8);
        }
        self.put(&bytes)
    }

    /// A negative length says that the values are not compressed.
    fn values(&mut self, values: &[f32]) -> &mut Self {
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        let zipped = encoder.write_all(bytemuck::cast_slice(values)).and_then(|()| encoder.finish());
        self.put(&[ALL_VALUES]);
        match zipped {
            Ok(zipped) if zipped.len() < size_of_val(values) => self.put(&[zipped.len() as i64]).put(&zipped),
            _ => self.put(&[-(size_of_val(values) as i64)]).put(values),
        }
    }
}

/// The index of a voxel's child in a node of `2^bits` children a side, which are each `2^child_bits` voxels a
/// side.
fn child_index(voxel: [i32; 3], child_bits: u32, bits: u32) -> usize {
    let mask = (1 << bits) - 1;
    voxel.iter().fold(0, |index, coordinate| index << bits | (coordinate >> child_bits) as usize & mask)
}

/// The values of each leaf by its index. A leaf with none is a tile deep inside a level set.
type LowerNode<'a> = BTreeMap<usize, &'a [f32]>;
type UpperNode<'a> = BTreeMap<usize, LowerNode<'a>>;

/// A grid on its way into the file's space.
struct Tree<'a> {
    grid: &'a Grid,
    space: Space,
}

impl Tree<'_> {
    /// The indices of a block's voxels that differ from the background.
    fn active(&self, values: &[f32]) -> impl Iterator<Item = usize> {
        let is_active = |voxel: &[f32]| voxel.iter().any(|number| number.abs() != self.grid.background);
        let voxels = values.chunks(self.grid.class.components()).enumerate();
        voxels.filter(move |(_, voxel)| is_active(voxel)).map(|(index, _)| index)
    }

    fn converted(&self, values: &[f32]) -> Vec<f32> {
        let velocity = |voxel: &[f32]| self.space.velocity(Vec3::from_slice(voxel)).to_array();
        match self.grid.class {
            GridClass::Velocity => values.chunks(3).flat_map(velocity).collect(),
            GridClass::LevelSet => values.iter().map(|&distance| self.space.length(distance)).collect(),
            GridClass::Fog | GridClass::Colour => values.to_vec(),
        }
    }

    fn metadata(&self, name: &str, out: &mut Bytes) {
        let mut low = IVec3::MAX;
        let mut high = IVec3::MIN;
        let mut count = 0i64;
        for (&first, values) in &self.grid.blocks {
            for voxel in self.active(values).map(|index| Grid::voxel_in_block(first.into(), index)) {
                low = low.min(voxel);
                high = high.max(voxel);
                count += 1;
            }
        }
        let (class, vector_type) = match self.grid.class {
            GridClass::Fog => ("fog volume", None),
            GridClass::LevelSet => ("level set", None),
            GridClass::Velocity => ("unknown", Some("contravariant relative")),
            GridClass::Colour => ("unknown", Some("invariant")),
        };
        let mut entries = vec![
            ("class", "string", class.as_bytes()),
            ("name", "string", name.as_bytes()),
            ("file_bbox_min", "vec3i", bytemuck::bytes_of(&low)),
            ("file_bbox_max", "vec3i", bytemuck::bytes_of(&high)),
            ("file_voxel_count", "int64", bytemuck::bytes_of(&count)),
        ];
        entries.extend(vector_type.map(|text| ("vector_type", "string", text.as_bytes())));
        out.put(&[entries.len() as u32]);
        for (name, type_name, value) in entries {
            out.string(name).string(type_name).string(value);
        }
    }

    /// The map from a voxel's indices to its centre.
    fn transform(&self, out: &mut Bytes) {
        let space = self.space;
        let voxel_size = self.grid.voxel_size.as_dvec3();
        let translation = space.vector_f64(self.grid.corner.as_dvec3() + 0.5 * voxel_size + space.offset);
        if space.is_z_up {
            let rows = DVec3::AXES.map(|axis| space.vector_f64(axis * voxel_size).extend(0.0));
            out.string("AffineMap").put(&rows).put(&[translation.extend(1.0)]);
        } else {
            let scale = space.vector_f64(voxel_size);
            let is_uniform = voxel_size.min_element() == voxel_size.max_element();
            out.string(if is_uniform { "UniformScaleTranslateMap" } else { "ScaleTranslateMap" });
            out.put(&[translation, scale, scale, scale.recip(), (scale * scale).recip(), 0.5 / scale]);
        }
    }

    /// Returns the leaves, in the order that their values must follow in.
    fn topology(&self, out: &mut Bytes) -> Vec<&[f32]> {
        let mut root: BTreeMap<[i32; 3], UpperNode> = BTreeMap::new();
        for (&first, values) in &self.grid.blocks {
            let upper = root.entry(first.map(|coordinate| coordinate & !(UPPER_SIDE - 1))).or_default();
            let lower = upper.entry(child_index(first, LEAF_BITS + LOWER_BITS, UPPER_BITS)).or_default();
            lower.insert(child_index(first, LEAF_BITS, LOWER_BITS), values);
        }
        let components = self.grid.class.components();
        let background = self.space.length(self.grid.background);
        let mut all_leaves = Vec::new();
        // There is one buffer, and the root has no tiles. A node has a mask of children and one of active
        // tiles.
        out.put(&[1u32]).put(&vec![background; components]).put(&[0, root.len() as u32]);
        for (origin, upper) in &root {
            out.put(origin).mask(UPPER_CHILDREN, upper.keys().copied()).mask(UPPER_CHILDREN, []);
            out.values(&vec![background; UPPER_CHILDREN * components]);
            for lower in upper.values() {
                let leaves = || lower.iter().filter(|(_, values)| !values.is_empty());
                let tile_value = |number: usize| match lower.get(&(number / components)) {
                    Some([]) => -background,
                    _ => background,
                };
                out.mask(LOWER_CHILDREN, leaves().map(|(index, _)| *index)).mask(LOWER_CHILDREN, []);
                out.values(&(0..LOWER_CHILDREN * components).map(tile_value).collect::<Vec<_>>());
                for (_, &values) in leaves() {
                    out.mask(Grid::BLOCK_VOXELS, self.active(values));
                    all_leaves.push(values);
                }
            }
        }
        all_leaves
    }

    fn write(&self, name: &str, file: &mut Bytes) {
        let value_type = if self.grid.class.components() == 3 { "vec3s" } else { "float" };
        file.string(name)
            .string(format!("Tree_{value_type}_{UPPER_BITS}_{LOWER_BITS}_{LEAF_BITS}"))
            .string("");
        // The offsets of the grid's start, of its leaves' values and of its end are filled in below.
        let offsets_start = file.0.len();
        let grid_start = file.put(&[0u64; 3]).0.len();
        file.put(&[COMPRESSION]);
        self.metadata(name, file);
        self.transform(file);
        let leaves = self.topology(file);
        let leaves_start = file.0.len();
        let leaf = |values: &[f32]| {
            let mut bytes = Bytes::default();
            bytes.mask(Grid::BLOCK_VOXELS, self.active(values)).values(&self.converted(values));
            bytes.0
        };
        file.put(&leaves.into_par_iter().map(leaf).collect::<Vec<_>>().concat());
        let offsets = [grid_start, leaves_start, file.0.len()].map(|offset| offset as u64);
        file.0[offsets_start..grid_start].copy_from_slice(bytemuck::cast_slice(&offsets));
    }
}

/// Each grid comes with the name that it has in the file.
pub fn write_vdb(out: &mut dyn Write, grids: &[(String, &Grid)], space: Space) -> io::Result<()> {
    let mut file = Bytes::default();
    // The byte says that the grids have offsets.
    file.put(&[MAGIC]).put(&VERSIONS).put(&[1u8]);
    let uuid_start = file.0.len();
    // The file has no metadata of its own.
    file.put(&[b'0'; UUID_LENGTH]).put(&[0, grids.len() as u32]);
    for (name, grid) in grids {
        Tree { grid, space }.write(name, &mut file);
    }
    // Readers tell files apart by the UUID, and the same frame should give the same file.
    let hex = blake3::hash(&file.0).to_hex();
    let uuid = format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..32]);
    file.0[uuid_start..][..UUID_LENGTH].copy_from_slice(uuid.as_bytes());
    out.write_all(&file.0)
}
