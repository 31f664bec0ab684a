//! OpenVDB files of version 224. A tree has nodes of 32, 16 and 8 a side, and each node's values are one zlib stream.

use std::collections::BTreeMap;
use std::io::{self, Write};

use glam::{DVec3, IVec3, Vec3};
use rayon::prelude::*;

use super::{Grid, GridClass, Space};

const MAGIC: i64 = 0x5644_4220;
/// Of the file, and then of the library that it is as if from.
const VERSIONS: [u32; 3] = [224, 10, 0];
/// Zip, and a byte before each node's values that says which are stored.
const COMPRESSION: u32 = 3;
const ALL_VALUES: u8 = 6;

#[derive(Default)]
struct Bytes(Vec<u8>);

impl Bytes {
    fn put<T: bytemuck::Pod>(&mut self, values: &[T]) -> &mut Self {
        self.0.extend_from_slice(bytemuck::cast_slice(values));
        self
    }

    fn counted(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.put(&[bytes.as_ref().len() as u32]).put(bytes.as_ref())
    }

    fn mask(&mut self, count: usize, set: impl Iterator<Item = usize>) -> &mut Self {
        let mut bits = vec![0u8; count / 8];
        set.for_each(|at| bits[at / 8] |= 1 << (at % 8));
        self.put(&bits)
    }

    fn values(&mut self, values: &[f32]) -> &mut Self {
        let mut zip = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        let zipped = zip.write_all(bytemuck::cast_slice(values)).and_then(|()| zip.finish());
        self.put(&[ALL_VALUES]);
        match zipped.ok().filter(|own| own.len() < size_of_val(values)) {
            Some(zipped) => self.put(&[zipped.len() as i64]).put(&zipped),
            None => self.put(&[-(size_of_val(values) as i64)]).put(values),
        }
    }
}

/// The place of a voxel's child in a node of `2^bits` a side, whose children are `2^below` voxels a side.
fn slot(voxel: [i32; 3], below: u32, bits: u32) -> usize {
    voxel.iter().fold(0, |slot, own| slot << bits | (own >> below) as usize & ((1 << bits) - 1))
}

/// A grid with its values in the file's units.
struct Tree<'a> {
    grid: &'a Grid,
    space: Space,
    background: f32,
}

type Lower<'a> = BTreeMap<usize, ([i32; 3], &'a [f32])>;

impl Tree<'_> {
    fn active(&self, values: &[f32]) -> impl Iterator<Item = usize> {
        let is_active = |own: &[f32]| own.iter().any(|number| number.abs() != self.grid.background);
        values.chunks(self.grid.width()).enumerate().filter(move |(_, own)| is_active(own)).map(|(at, _)| at)
    }

    fn converted(&self, values: &[f32]) -> Vec<f32> {
        match self.grid.class {
            GridClass::Velocity => values
                .chunks(3)
                .flat_map(|own| self.space.velocity(Vec3::from_slice(own)).to_array())
                .collect(),
            GridClass::LevelSet => {
                values.iter().map(|own| own * self.space.units_in_a_metre as f32).collect()
            }
            _ => values.to_vec(),
        }
    }

    fn metadata(&self, name: &str, out: &mut Bytes) {
        let mut low = IVec3::MAX;
        let mut high = IVec3::MIN;
        let mut count = 0i64;
        for (&first, values) in &self.grid.blocks {
            for at in self.active(values).map(|at| at as i32) {
                let voxel = IVec3::from(first) + IVec3::new(at / 64, at / 8 % 8, at % 8);
                low = low.min(voxel);
                high = high.max(voxel);
                count += 1;
            }
        }
        let (class, kind) = match self.grid.class {
            GridClass::Fog => ("fog volume", None),
            GridClass::LevelSet => ("level set", None),
            GridClass::Velocity => ("unknown", Some("contravariant relative")),
            GridClass::Colour => ("unknown", Some("invariant")),
        };
        let entries = [
            ("class", "string", class.as_bytes()),
            ("name", "string", name.as_bytes()),
            ("file_bbox_min", "vec3i", bytemuck::bytes_of(&low)),
            ("file_bbox_max", "vec3i", bytemuck::bytes_of(&high)),
            ("file_voxel_count", "int64", bytemuck::bytes_of(&count)),
        ];
        let entries: Vec<_> =
            entries.into_iter().chain(kind.map(|own| ("vector_type", "string", own.as_bytes()))).collect();
        out.put(&[entries.len() as u32]);
        entries
            .into_iter()
            .for_each(|(name, kind, value)| _ = out.counted(name).counted(kind).counted(value));
    }

    fn transform(&self, out: &mut Bytes) {
        let voxel = self.grid.voxel.as_dvec3();
        let space = self.space;
        let first = space.wide(self.grid.corner.as_dvec3() + 0.5 * voxel + space.offset);
        if space.is_z_up {
            let rows = DVec3::AXES.map(|axis| space.wide(axis * voxel).extend(0.0));
            out.counted("AffineMap").put(&rows).put(&[first.extend(1.0)]);
        } else {
            let size = space.wide(voxel);
            let is_uniform = voxel.min_element() == voxel.max_element();
            out.counted(if is_uniform { "UniformScaleTranslateMap" } else { "ScaleTranslateMap" });
            out.put(&[first, size, size, size.recip(), (size * size).recip(), 0.5 / size]);
        }
    }

    /// Returns the leaves, in the order that their values must follow in.
    fn topology(&self, out: &mut Bytes) -> Vec<&[f32]> {
        let mut uppers: BTreeMap<[i32; 3], BTreeMap<usize, Lower>> = BTreeMap::new();
        for (&first, values) in &self.grid.blocks {
            let upper = uppers.entry(first.map(|own| own & !4095)).or_default();
            upper.entry(slot(first, 7, 5)).or_default().insert(slot(first, 3, 4), (first, values));
        }
        let width = self.grid.width();
        let mut leaves = Vec::new();
        let sign = |inside: bool| if inside { -self.background } else { self.background };
        out.put(&[1u32]).put(&vec![self.background; width]).put(&[0, uppers.len() as u32]);
        for (origin, upper) in &uppers {
            out.put(origin).mask(32768, upper.keys().copied()).mask(32768, [].into_iter());
            out.values(&vec![self.background; 32768 * width]);
            for lower in upper.values() {
                let children = || lower.iter().filter(|(_, (_, values))| !values.is_empty());
                let is_sunken =
                    |at: usize| lower.get(&(at / width)).is_some_and(|(_, values)| values.is_empty());
                out.mask(4096, children().map(|(at, _)| *at)).mask(4096, [].into_iter());
                out.values(&(0..4096 * width).map(|at| sign(is_sunken(at))).collect::<Vec<_>>());
                for (_, (_, values)) in children() {
                    out.mask(512, self.active(values));
                    leaves.push(*values);
                }
            }
        }
        leaves
    }
}

/// Each grid has the start of its name with it.
pub fn write_vdb(out: &mut dyn Write, grids: &[(&str, &Grid)], space: Space) -> io::Result<()> {
    let mut file = Bytes::default();
    file.put(&[MAGIC]).put(&VERSIONS).put(&[1u8]);
    let stamp = file.0.len();
    file.put(&[b'0'; 36]).put(&[0, grids.len() as u32]);
    for &(prefix, grid) in grids {
        let name = format!("{prefix}{}", grid.name);
        let kind = if grid.width() == 3 { "vec3s" } else { "float" };
        file.counted(&name).counted(format!("Tree_{kind}_5_4_3")).counted("");
        let offsets = file.0.len();
        let tree = Tree { grid, space, background: grid.background * space.units_in_a_metre as f32 };
        file.put(&[0u64; 3]).put(&[COMPRESSION]);
        tree.metadata(&name, &mut file);
        tree.transform(&mut file);
        let leaves = tree.topology(&mut file);
        let blocks = file.0.len();
        let leaf = |values: &[f32]| {
            let mut own = Bytes::default();
            own.mask(512, tree.active(values)).values(&tree.converted(values));
            own.0
        };
        file.put(&leaves.into_par_iter().map(leaf).collect::<Vec<_>>().concat());
        let places = [offsets + 24, blocks, file.0.len()].map(|own| own as u64);
        file.0[offsets..][..24].copy_from_slice(bytemuck::cast_slice(&places));
    }
    // Readers tell files apart by it, and the same frame should give the same file.
    let hex = blake3::hash(&file.0).to_hex();
    let uuid = format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..32]);
    file.0[stamp..][..36].copy_from_slice(uuid.as_bytes());
    out.write_all(&file.0)
}
