//! Volume, centre and inertia.

use glam::{DMat3, DVec3};
use rapier3d::na::Matrix3;

use super::Mesh;

/// The mass properties of a solid of density 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MassProperties {
    pub volume: f64,
    pub centre: DVec3,
    /// The inertia tensor about the centre.
    pub inertia: DMat3,
}

impl MassProperties {
    /// Those of a thin sheet of some `thickness` over the triangles.
    pub(crate) fn of_shell(mesh: &Mesh, thickness: f64) -> Self {
        let mut moments = Moments::about(mesh.bounds().centre().as_dvec3());
        for &triangle in &mesh.triangles {
            let [a, b, c] = mesh.corners(triangle).map(|corner| corner.as_dvec3() - moments.origin);
            let normal = (b - a).cross(c - a);
            let sum = a + b + c;
            let volume = 0.5 * normal.length() * thickness;
            moments.volume += volume;
            moments.first += volume / 3.0 * sum;
            moments.second +=
                (outer(a) + outer(b) + outer(c) + outer(sum) + outer(normal.normalize_or_zero() * thickness))
                    * (volume / 12.0);
        }
        moments.finish()
    }

    /// Those of the solid stretched along the axes.
    pub(crate) fn scaled(&self, scale: DVec3) -> Self {
        let stretch = DMat3::from_diagonal(scale);
        let growth = scale.element_product().abs();
        let covariance = DMat3::IDENTITY * (0.5 * trace(self.inertia)) - self.inertia;
        Self {
            volume: self.volume * growth,
            centre: self.centre * scale,
            inertia: inertia_of(stretch * covariance * stretch * growth),
        }
    }

    /// The principal moments of inertia, ascending.
    pub fn principal_inertia(&self) -> DVec3 {
        self.principal().0
    }

    /// The principal moments, and the rotation whose columns are their axes.
    pub(crate) fn principal(&self) -> (DVec3, DMat3) {
        // The eigensolver's thresholds are absolute, so it gets a matrix of order one.
        let scale = trace(self.inertia).abs().max(f64::MIN_POSITIVE);
        // The closed-form solver in glamx pairs the values of a diagonal matrix with the wrong axes.
        let eigen = Matrix3::from_column_slice(&(self.inertia * scale.recip()).to_cols_array())
            .try_symmetric_eigen(f64::EPSILON, 1000);
        let Some(eigen) = eigen else { return (DVec3::NAN, DMat3::IDENTITY) };
        let mut order = [0, 1, 2];
        order.sort_by(|&a, &b| eigen.eigenvalues[a].total_cmp(&eigen.eigenvalues[b]));
        let [x, y, _] = order.map(|axis| DVec3::from_slice(eigen.eigenvectors.column(axis).as_slice()));
        (
            DVec3::from_array(order.map(|axis| eigen.eigenvalues[axis])) * scale,
            DMat3::from_cols(x, y, x.cross(y)),
        )
    }
}

/// The integrals of `1`, `x` and `x xᵀ` over a solid, with `x` from the `origin`.
///
/// Over a simplex of measure `V` with `n` corners `pᵢ` and their sum `s`, they are `V`, `V s / n` and `V (Σ
/// pᵢ pᵢᵀ + s sᵀ) / (n (n + 1))`.
#[derive(Clone)]
pub(super) struct Moments {
    origin: DVec3,
    pub volume: f64,
    first: DVec3,
    second: DMat3,
}

impl Moments {
    pub fn about(origin: DVec3) -> Self {
        Self { origin, volume: 0.0, first: DVec3::ZERO, second: DMat3::ZERO }
    }

    /// Adds `share` of the tetrahedron that a face makes with the origin. A closed skin's add up to its solid.
    pub fn add_tetrahedron(&mut self, face: [DVec3; 3], share: f64) {
        let [a, b, c] = face.map(|corner| corner - self.origin);
        let volume = share * a.dot(b.cross(c)) / 6.0;
        let sum = a + b + c;
        self.volume += volume;
        self.first += volume / 4.0 * sum;
        self.second += (outer(a) + outer(b) + outer(c) + outer(sum)) * (volume / 20.0);
    }

    pub fn add_rod(&mut self, ends: [DVec3; 2], cross_section: f64) {
        let [a, b] = ends.map(|end| end - self.origin);
        let volume = cross_section * a.distance(b);
        self.volume += volume;
        self.first += volume / 2.0 * (a + b);
        self.second += (outer(a) + outer(b) + outer(a + b)) * (volume / 6.0);
    }

    /// `other` is about the same origin.
    pub fn plus(self, other: &Self) -> Self {
        Self {
            volume: self.volume + other.volume,
            first: self.first + other.first,
            second: self.second + other.second,
            ..self
        }
    }

    pub fn finish(self) -> MassProperties {
        let offset = if self.volume == 0.0 { DVec3::ZERO } else { self.first / self.volume };
        let inertia = inertia_of(self.second - outer(offset) * self.volume);
        MassProperties { volume: self.volume, centre: self.origin + offset, inertia }
    }
}

pub(crate) fn outer(v: DVec3) -> DMat3 {
    DMat3::from_cols(v * v.x, v * v.y, v * v.z)
}

fn trace(matrix: DMat3) -> f64 {
    matrix.x_axis.x + matrix.y_axis.y + matrix.z_axis.z
}

/// The inertia tensor that goes with the second moments `covariance`.
fn inertia_of(covariance: DMat3) -> DMat3 {
    DMat3::IDENTITY * trace(covariance) - covariance
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn principal_moments_and_axes_give_the_tensor_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for case in 0..200 {
            let moments = DVec3::from_array([(); 3].map(|()| f64::from(random.u8(2..5))));
            let turn = DMat3::from_quat(glam::DQuat::from_scaled_axis(
                DVec3::new(0.3, 0.5, 0.7) * f64::from(case % 3),
            ));
            let inertia = turn * DMat3::from_diagonal(moments) * turn.transpose();
            let (found, axes) = MassProperties { volume: 1.0, centre: DVec3::ZERO, inertia }.principal();
            assert!(
                (axes * DMat3::from_diagonal(found) * axes.transpose()).abs_diff_eq(inertia, 1e-9),
                "{inertia}"
            );
        }
    }
}
