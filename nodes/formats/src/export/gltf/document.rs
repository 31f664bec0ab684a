//! A glTF file's lists and its one buffer, and how they are saved.

use std::collections::HashMap;
use std::io::{self, Write};

use base64::Engine;
use serde_json::{Value, json};

/// glTF's numbers for these types of component.
const FLOAT: u32 = 5126;
const UNSIGNED_INT: u32 = 5125;
/// In the order in which they are written.
const LISTS: [&str; 7] =
    ["nodes", "cameras", "meshes", "materials", "animations", "accessors", "bufferViews"];
const GLB_HEADER_BYTES: usize = 12;
const CHUNK_HEADER_BYTES: usize = 8;

#[derive(Default)]
pub(super) struct Document {
    buffer: Vec<u8>,
    lists: HashMap<&'static str, Vec<Value>>,
}

impl Document {
    pub fn list(&self, name: &str) -> &[Value] {
        self.lists.get(name).map_or(&[], Vec::as_slice)
    }

    /// Returns the entry's index.
    pub fn push(&mut self, list: &'static str, entry: Value) -> usize {
        let list = self.lists.entry(list).or_default();
        list.push(entry);
        list.len() - 1
    }

    /// Adds numbers of four bytes to the buffer, and describes them.
    fn accessor(&mut self, bytes: &[u8], component_type: u32, components: usize) -> Value {
        let view = json!({"buffer": 0, "byteOffset": self.buffer.len(), "byteLength": bytes.len()});
        self.buffer.extend(bytes);
        let item_type = ["SCALAR", "VEC2", "VEC3", "VEC4"][components - 1];
        json!({
            "bufferView": self.push("bufferViews", view),
            "componentType": component_type,
            "count": bytes.len() / 4 / components,
            "type": item_type,
        })
    }

    /// Returns the index of an accessor, as do the next two.
    pub fn floats(&mut self, numbers: &[f32], components: usize) -> usize {
        let mut accessor = self.accessor(bytemuck::cast_slice(numbers), FLOAT, components);
        let along = |axis: usize| numbers[axis..].iter().step_by(components).copied();
        accessor["min"] = (0..components).map(|axis| along(axis).fold(f32::MAX, f32::min)).collect();
        accessor["max"] = (0..components).map(|axis| along(axis).fold(f32::MIN, f32::max)).collect();
        self.push("accessors", accessor)
    }

    pub fn vectors(&mut self, vectors: impl Iterator<Item = glam::Vec3>) -> usize {
        self.floats(bytemuck::cast_slice(&vectors.collect::<Vec<_>>()), 3)
    }

    pub fn indices(&mut self, indices: &[u32]) -> usize {
        let accessor = self.accessor(bytemuck::cast_slice(indices), UNSIGNED_INT, 1);
        self.push("accessors", accessor)
    }

    /// Adds the lists to `root`, and writes it as a `.glb`, or else as text with the buffer in it.
    pub fn save(mut self, mut root: Value, out: &mut dyn Write, is_binary: bool) -> io::Result<()> {
        for name in LISTS {
            if let Some(list) = self.lists.remove(name) {
                root[name] = list.into();
            }
        }
        if !self.buffer.is_empty() {
            root["buffers"] = json!([{"byteLength": self.buffer.len()}]);
            if !is_binary {
                let data = base64::engine::general_purpose::STANDARD.encode(&self.buffer);
                root["buffers"][0]["uri"] = format!("data:application/octet-stream;base64,{data}").into();
            }
        }
        let mut text = root.to_string().into_bytes();
        if !is_binary {
            return out.write_all(&text);
        }
        text.resize(text.len().next_multiple_of(4), b' ');
        let mut chunks = vec![(b"JSON", &text), (b"BIN\0", &self.buffer)];
        chunks.retain(|(_, bytes)| !bytes.is_empty());
        let body: usize = chunks.iter().map(|(_, bytes)| CHUNK_HEADER_BYTES + bytes.len()).sum();
        let length = u32::try_from(GLB_HEADER_BYTES + body)
            .map_err(|_| io::Error::other("a .glb cannot be over 4 GiB"))?;
        out.write_all(&[*b"glTF", 2u32.to_le_bytes(), length.to_le_bytes()].concat())?;
        for (chunk_type, bytes) in chunks {
            out.write_all(&[(bytes.len() as u32).to_le_bytes(), *chunk_type].concat())?;
            out.write_all(bytes)?;
        }
        Ok(())
    }
}
