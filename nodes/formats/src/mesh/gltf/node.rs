//! One node of a glTF file, and what is animated on it.

use std::sync::Arc;

use glam::{DAffine3, DMat4, DVec3, DVec4};
use serde_json::Value;

use super::container::{index, numbers};
use super::curve::{Curve, rotation};
use super::extensions::VISIBILITY;
use crate::mesh::text::printable;

/// Keys hide a part by scaling it to nothing, or nearly: to less than this share of its greatest volume.
const VANISHED_VOLUME: f64 = 2e-9;
/// A scale that changes by less than this share is only rounded differently.
const SCALE_TOLERANCE: f64 = 1e-4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Property {
    Translation,
    Rotation,
    Scale,
    Visibility,
}

impl Property {
    /// The numbers in a value.
    pub fn width(self) -> usize {
        match self {
            Self::Translation | Self::Scale => 3,
            Self::Rotation => 4,
            Self::Visibility => 1,
        }
    }
}

#[derive(Debug)]
pub(super) struct Node {
    pub name: Arc<str>,
    pub parent: Option<usize>,
    /// The transform to its parent's space, without animation.
    pub rest: DAffine3,
    is_visible: bool,
    animation: Option<Box<Animation>>,
}

#[derive(Debug)]
struct Animation {
    /// Its translation, rotation and scale where no curve gives them. A node that has a matrix has none, and
    /// cannot move.
    rest: Option<[DVec4; 3]>,
    /// They are indexed by [`Property`].
    curves: [Option<Curve>; 4],
    /// The scale key with the greatest volume.
    full_size: DVec4,
    changes: bool,
}

/// A node's translation, rotation and scale.
fn trs_of(described: &Value) -> [DVec4; 3] {
    let vector =
        |name: &str, default: DVec3| numbers(&described[name]).map_or(default, DVec3::from_array).extend(0.0);
    let turn = numbers(&described["rotation"]).map_or(DVec4::W, DVec4::from_array);
    [vector("translation", DVec3::ZERO), turn, vector("scale", DVec3::ONE)]
}

fn matrix_of(described: &Value) -> Option<DAffine3> {
    numbers(&described["matrix"]).map(|matrix| DAffine3::from_mat4(DMat4::from_cols_array(&matrix)))
}

pub(super) fn compose_trs([translation, turn, scale]: [DVec4; 3]) -> DAffine3 {
    DAffine3::from_scale_rotation_translation(scale.truncate(), rotation(turn), translation.truncate())
}

fn volume(scale: DVec4) -> f64 {
    scale.truncate().element_product().abs()
}

impl Node {
    pub fn read(place: usize, json: &Value) -> Self {
        let described = &json["nodes"][place];
        let mesh_name = || json["meshes"][index(&described["mesh"])?]["name"].as_str();
        let name = described["name"].as_str().or_else(mesh_name).map(printable);
        Self {
            name: name.unwrap_or_else(|| format!("node_{place}")).into(),
            parent: None,
            rest: matrix_of(described).unwrap_or_else(|| compose_trs(trs_of(described))),
            is_visible: described["extensions"][VISIBILITY]["visible"] != false,
            animation: None,
        }
    }

    /// A copy of the mesh of the node `parent`, which has this `name`.
    pub fn instance(name: Arc<str>, parent: usize, rest: DAffine3) -> Self {
        Self { name, parent: Some(parent), rest, is_visible: true, animation: None }
    }

    /// Of two curves for one property, the first counts.
    pub fn animate(&mut self, described: &Value, property: Property, mut curve: Curve) {
        let animation = self.animation.get_or_insert_with(|| {
            let rest = matrix_of(described).is_none().then(|| trs_of(described));
            Box::new(Animation { rest, curves: Default::default(), full_size: DVec4::ONE, changes: false })
        });
        if animation.curves[property as usize].is_some() {
            return;
        }
        curve.is_stepped |= property == Property::Visibility;
        if property == Property::Scale {
            animation.full_size =
                curve.keys().max_by(|a, b| volume(*a).total_cmp(&volume(*b))).unwrap_or(DVec4::ONE);
        }
        animation.changes |= curve.changes();
        animation.curves[property as usize] = Some(curve);
    }

    pub fn curves(&self) -> impl Iterator<Item = &Curve> {
        self.animation.iter().flat_map(|animation| animation.curves.iter().flatten())
    }

    fn curve(&self, property: Property) -> Option<&Curve> {
        self.animation.as_ref()?.curves[property as usize].as_ref()
    }

    pub fn is_animated(&self) -> bool {
        self.animation.as_ref().is_some_and(|animation| animation.changes)
    }

    fn is_vanished(&self, scale: DVec4) -> bool {
        self.animation
            .as_ref()
            .is_some_and(|animation| volume(scale) < VANISHED_VOLUME * volume(animation.full_size))
    }

    /// The transform to its parent's space. While it is scaled to nothing it keeps its full size, and is not
    /// [present](Self::is_present).
    pub fn transform(&self, time: f64) -> DAffine3 {
        let Some(Animation { rest: Some(rest), curves, full_size, .. }) = self.animation.as_deref() else {
            return self.rest;
        };
        let [translation, turn, scale] =
            std::array::from_fn(|part| curves[part].as_ref().map_or(rest[part], |curve| curve.at(time)));
        let is_hidden = self.curve(Property::Scale).is_some() && self.is_vanished(scale);
        compose_trs([translation, turn, if is_hidden { *full_size } else { scale }])
    }

    pub fn is_present(&self, time: f64) -> bool {
        let is_visible =
            self.curve(Property::Visibility).map_or(self.is_visible, |curve| curve.at(time).x != 0.0);
        is_visible && !self.curve(Property::Scale).is_some_and(|curve| self.is_vanished(curve.at(time)))
    }

    pub fn is_ever_visible(&self) -> bool {
        self.curve(Property::Visibility).map_or(self.is_visible, |curve| curve.keys().any(|key| key.x != 0.0))
    }

    /// The times at which it may appear or vanish.
    pub fn presence_keys(&self) -> impl Iterator<Item = f64> {
        let scale = self.curve(Property::Scale).filter(|curve| curve.keys().any(|key| self.is_vanished(key)));
        scale
            .into_iter()
            .chain(self.curve(Property::Visibility))
            .flat_map(|curve| curve.times.iter().copied())
    }

    /// A step to or from nothing is no change of size.
    pub fn changes_size(&self) -> bool {
        let Some((animation, curve)) = self.animation.as_ref().zip(self.curve(Property::Scale)) else {
            return false;
        };
        let tolerance = SCALE_TOLERANCE * animation.full_size.abs().max_element();
        let mut sizes = curve.keys().filter(|&key| !(curve.is_stepped && self.is_vanished(key)));
        sizes.any(|key| !key.abs_diff_eq(animation.full_size, tolerance))
    }
}
