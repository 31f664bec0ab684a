//! The contact points of rapier's bodies.

use rapier3d::prelude as rapier;

use super::Impulse;
use crate::rigid::engine::ContactPoint;

/// In sizes: points this near count as touching.
const TOUCHING: f32 = 0.005;

impl Impulse {
    /// The body that a collider belongs to. `None` for a wall, or for a patch that has been replaced since
    /// the last step.
    pub(super) fn owner(&self, collider: rapier::ColliderHandle) -> Option<usize> {
        usize::try_from(self.physics.colliders.get(collider)?.user_data).ok()
    }

    /// Adds the points on a pair's first collider, or else those on its second.
    pub(super) fn add_contact_points(
        &self,
        pair: &rapier::ContactPair,
        is_first: bool,
        contacts: &mut Vec<ContactPoint>,
    ) {
        let (other, sign) = if is_first { (pair.collider2, -1.0) } else { (pair.collider1, 1.0) };
        let touching = TOUCHING * self.physics.integration_parameters.length_unit;
        for manifold in
            pair.solver_manifolds().iter().filter(|manifold| !manifold.data.solver_contacts.is_empty())
        {
            let data = &manifold.data;
            let presses = manifold.points.iter().any(|point| point.data.impulse > 0.0);
            let deepest =
                data.solver_contacts.iter().map(|contact| contact.dist).fold(f32::INFINITY, f32::min);
            let reach = touching + if presses { deepest.max(0.0) } else { 0.0 };
            let point_of = |contact| ContactPoint {
                point: data.solver_contact_world_points(contact, &self.physics.bodies).0,
                normal: sign * data.normal,
                other: self.owner(other),
            };
            contacts
                .extend(data.solver_contacts.iter().filter(|contact| contact.dist <= reach).map(point_of));
        }
    }
}
