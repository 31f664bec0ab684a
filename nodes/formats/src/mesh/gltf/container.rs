//! A glTF file's JSON, its buffers, and the numbers that accessors pick out of them.

use std::borrow::Cow;

use base64::Engine;
use glam::DVec3;
use serde_json::Value;

use crate::mesh::text::decode;
use crate::mesh::{ImportError, MAX_COMPANIONS, MAX_TRIANGLES, Source, error};

/// The types of an accessor's items that are read, each with its count of numbers.
const TYPES: [(&str, usize); 5] = [("SCALAR", 1), ("VEC2", 2), ("VEC3", 3), ("VEC4", 4), ("MAT4", 16)];
/// An accessor with no buffer view is all zeros. It may have this many items, or one for each byte of the
/// buffers.
const MAX_UNBACKED_ITEMS: usize = 1 << 20;

/// glTF's numbers for the types of component.
const BYTE: usize = 5120;
const UNSIGNED_BYTE: usize = 5121;
const SHORT: usize = 5122;
const UNSIGNED_SHORT: usize = 5123;
const UNSIGNED_INT: usize = 5125;
const FLOAT: usize = 5126;

pub(super) struct Container<'a> {
    pub json: Value,
    buffers: Vec<Result<Cow<'a, [u8]>, String>>,
}

/// glTF lets a whole number be written as `3.0` or `3e0`.
pub(super) fn index(value: &Value) -> Option<usize> {
    value.as_f64().filter(|number| *number >= 0.0 && number.fract() == 0.0).map(|number| number as usize)
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn numbers<const N: usize>(value: &Value) -> Option<[f64; N]> {
    items(value).iter().map(Value::as_f64).collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// The JSON, and a GLB file's binary chunk.
fn split(bytes: &[u8]) -> Result<(Value, &[u8]), ImportError> {
    let parse = |text: &[u8], has_lines: bool| {
        let describe = |why: serde_json::Error| {
            error(has_lines.then(|| why.line().max(1)), format!("the JSON is damaged: {why}"))
        };
        // Some exporters pad a chunk with zeros.
        let length = text.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        serde_json::from_slice(&text[..length]).map_err(describe)
    };
    let Some(mut rest) = bytes.strip_prefix(b"glTF") else {
        return Ok((parse(decode(bytes).as_bytes(), true)?, &[]));
    };
    let cut_short = || error(None, "the file has been cut short");
    if rest.split_off(..8).ok_or_else(cut_short)?[0] != 2 {
        return Err(error(None, "this is not glTF 2.0. Export it again"));
    }
    let mut chunk = || {
        let length = u32::from_le_bytes(*rest.split_off(..8)?.first_chunk()?);
        rest.split_off(..length as usize)
    };
    Ok((parse(chunk().ok_or_else(cut_short)?, false)?, chunk().unwrap_or_default()))
}

/// A URI as a relative path.
fn file_named(uri: &str) -> String {
    let mut rest = uri.as_bytes();
    let mut bytes = Vec::new();
    while let Some(&byte) = rest.split_off_first() {
        let escaped = rest
            .get(..2)
            .filter(|_| byte == b'%')
            .and_then(|hex| u8::from_str_radix(str::from_utf8(hex).ok()?, 16).ok());
        rest = &rest[escaped.map_or(0, |_| 2)..];
        bytes.push(escaped.unwrap_or(byte));
    }
    decode(&bytes).replace('\\', "/")
}

pub(in crate::mesh) fn buffer_files(bytes: &[u8]) -> Vec<String> {
    let json = split(bytes).map_or(Value::Null, |(json, _)| json);
    items(&json["buffers"])
        .iter()
        .filter_map(|buffer| buffer["uri"].as_str())
        .filter(|uri| !uri.starts_with("data:"))
        .map(file_named)
        .collect()
}

impl<'a> Container<'a> {
    pub fn open(source: &'a Source) -> Result<Self, ImportError> {
        let (json, chunk) = split(source.bytes)?;
        if !json["asset"]["version"].as_str().is_some_and(|version| version.starts_with('2')) {
            return Err(error(None, "this is not glTF 2.0. Export it again"));
        }
        super::extensions::check_required(&json)?;
        super::fields::check_types(&json)?;
        if items(&json["buffers"]).len() > MAX_COMPANIONS {
            return Err(error(None, format!("the file has more than the limit of {MAX_COMPANIONS} buffers")));
        }
        let buffer = |buffer: &Value| match buffer["uri"].as_str() {
            None => Ok(chunk.into()),
            Some(uri) if uri.starts_with("data:") => {
                let code = uri.split_once(',').map_or("", |(_, code)| code);
                base64::prelude::BASE64_STANDARD_NO_PAD
                    .decode(code.trim_end_matches('='))
                    .map(Cow::Owned)
                    .map_err(|_| "a buffer's Base64 is damaged".into())
            }
            Some(uri) => source
                .companion(&file_named(uri))
                .map(Cow::Borrowed)
                .ok_or_else(|| format!("cannot read its buffer `{}`", file_named(uri))),
        };
        Ok(Self { buffers: items(&json["buffers"]).iter().map(buffer).collect(), json })
    }

    /// The items that an accessor says that it has.
    pub fn stated_count(&self, accessor: &Value) -> usize {
        index(accessor).and_then(|place| index(&self.json["accessors"][place]["count"])).unwrap_or(0)
    }

    pub fn vectors(&self, accessor: &Value) -> Result<Vec<DVec3>, ImportError> {
        Ok(self.read(accessor, 3)?.chunks(3).map(DVec3::from_slice).collect())
    }

    /// The first `width` numbers of each of an accessor's items.
    pub fn read(&self, accessor: &Value, width: usize) -> Result<Vec<f64>, ImportError> {
        let place = index(accessor).ok_or_else(|| error(None, "an accessor is missing"))?;
        let described = &self.json["accessors"][place];
        let failed = |why: String| error(None, format!("accessor {place}: {why}"));
        let stored = TYPES
            .iter()
            .find_map(|&(name, numbers)| (described["type"] == name).then_some(numbers))
            .filter(|&stored| stored >= width)
            .ok_or_else(|| failed("it is missing, or of the wrong type".into()))?;
        let count = index(&described["count"])
            .filter(|&count| count <= 3 * MAX_TRIANGLES)
            .ok_or_else(|| failed("its count is missing or too large".into()))?;
        let sparse = &described["sparse"];
        let mut values = match described["bufferView"] {
            Value::Null
                if count
                    <= MAX_UNBACKED_ITEMS
                        .max(self.buffers.iter().flatten().map(|bytes| bytes.len()).sum()) =>
            {
                vec![0.0; count * width]
            }
            _ => self.view(described, described, count, [width, stored]).map_err(failed)?,
        };
        if let Some(changed) = index(&sparse["count"]) {
            if changed > count {
                return Err(failed("it has more sparse values than items".into()));
            }
            let places =
                self.view(&sparse["indices"], &sparse["indices"], changed, [1, 1]).map_err(failed)?;
            let changes =
                self.view(&sparse["values"], described, changed, [width, stored]).map_err(failed)?;
            for (place, change) in places.into_iter().zip(changes.chunks(width)) {
                let item = values.chunks_mut(width).nth(place as usize);
                item.ok_or_else(|| failed("a sparse index is out of range".into()))?.copy_from_slice(change);
            }
        }
        Ok(values)
    }

    /// `located` names a buffer view and an offset, and `typed` the type of number. Of the `stored` numbers
    /// of each item, it takes `width`.
    fn view(
        &self,
        located: &Value,
        typed: &Value,
        count: usize,
        [width, stored]: [usize; 2],
    ) -> Result<Vec<f64>, String> {
        let view = index(&located["bufferView"]).map_or(&Value::Null, |view| &self.json["bufferViews"][view]);
        let buffer = index(&view["buffer"])
            .and_then(|buffer| self.buffers.get(buffer))
            .ok_or("it has no buffer")?
            .as_ref()?;
        type Decode = fn(&[u8]) -> f64;
        let (size, largest, decode): (usize, f64, Decode) = match index(&typed["componentType"]) {
            Some(BYTE) => (1, 127.0, |bytes| (bytes[0] as i8).into()),
            Some(UNSIGNED_BYTE) => (1, 255.0, |bytes| bytes[0].into()),
            Some(SHORT) => (2, 32767.0, |bytes| i16::from_le_bytes([bytes[0], bytes[1]]).into()),
            Some(UNSIGNED_SHORT) => (2, 65535.0, |bytes| u16::from_le_bytes([bytes[0], bytes[1]]).into()),
            Some(UNSIGNED_INT) => (4, 1.0, |bytes| u32::from_le_bytes(bytes.as_chunks().0[0]).into()),
            Some(FLOAT) => (4, 1.0, |bytes| f32::from_le_bytes(bytes.as_chunks().0[0]).into()),
            _ => return Err("its type of number is unknown".into()),
        };
        let is_normalized = typed["normalized"] == true && size < 4;
        let stride = index(&view["byteStride"]).unwrap_or(0).clamp(size * stored, 256);
        let start = index(&view["byteOffset"])
            .unwrap_or(0)
            .saturating_add(index(&located["byteOffset"]).unwrap_or(0));
        let length = count.checked_sub(1).map_or(0, |last| last * stride + size * stored);
        let bytes =
            buffer.get(start..start.saturating_add(length)).ok_or("it reaches past the end of its buffer")?;
        Ok(bytes
            .chunks(stride)
            .flat_map(|item| item.chunks(size).take(width))
            .map(|number| if is_normalized { (decode(number) / largest).max(-1.0) } else { decode(number) })
            .collect())
    }
}
