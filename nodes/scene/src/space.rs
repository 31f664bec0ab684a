//! From the world, which is in metres with Y up, to the axes, the units and the origin of a file.

use std::f64::consts::FRAC_PI_2;

use glam::{DMat3, DQuat, DVec3, Vec3};

use crate::Camera;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Space {
    pub is_z_up: bool,
    pub units_per_metre: f64,
    /// It is added to every position, in metres and with Y up.
    pub offset: DVec3,
    /// The simulated seconds in a second of playback, which is what velocities are written for.
    pub time_scale: f32,
}

impl Default for Space {
    fn default() -> Self {
        Self { is_z_up: false, units_per_metre: 1.0, offset: DVec3::ZERO, time_scale: 1.0 }
    }
}

impl Space {
    pub fn rotation(self) -> DQuat {
        if self.is_z_up { DQuat::from_rotation_x(FRAC_PI_2) } else { DQuat::IDENTITY }
    }

    pub fn length(self, metres: f32) -> f32 {
        metres * self.units_per_metre as f32
    }

    /// Rotates a direction.
    #[inline]
    pub fn direction(self, direction: Vec3) -> Vec3 {
        if self.is_z_up { Vec3::new(direction.x, -direction.z, direction.y) } else { direction }
    }

    /// Rotates and scales a vector. The offset is not added.
    #[inline]
    pub fn vector(self, vector: Vec3) -> Vec3 {
        self.direction(vector) * self.units_per_metre as f32
    }

    /// As [`Self::vector`], in 64 bits.
    #[inline]
    pub fn vector_f64(self, vector: DVec3) -> DVec3 {
        let rotated = if self.is_z_up { DVec3::new(vector.x, -vector.z, vector.y) } else { vector };
        rotated * self.units_per_metre
    }

    #[inline]
    pub fn velocity(self, velocity: Vec3) -> Vec3 {
        self.vector(velocity) * self.time_scale
    }

    /// Offsets, rotates and scales a position.
    #[inline]
    pub fn point(self, position: Vec3) -> DVec3 {
        self.vector_f64(position.as_dvec3() + self.offset)
    }

    pub fn without_offset(self) -> Self {
        Self { offset: DVec3::ZERO, ..self }
    }

    /// The orientation of a camera that looks along its own -Z, with its Y up.
    pub fn camera_orientation(self, camera: &Camera) -> DQuat {
        let back = (camera.position - camera.target).as_dvec3().normalize_or(DVec3::Z);
        let right = camera.up.as_dvec3().cross(back).normalize_or(DVec3::X);
        self.rotation() * DQuat::from_mat3(&DMat3::from_cols(right, back.cross(right), back))
    }
}
