//! The walls in rapier's world. Each is a box, since a half-space would be tested against every body at every step.

use glam::Vec3;
use rapier3d::prelude as rapier;

use crate::geometry::Bounds;
use crate::rigid::engine::Model;
use crate::rigid::{Colliders, Motion, Wall};

/// The height of a wall's box over its width, so that bodies are not thrown over it.
const WALL_HEIGHT: f32 = 16.0;
/// The `user_data` of a wall, which no body's number reaches. A filtered wall's is less by the wall's number.
const WALL_TAG: u128 = u128::MAX;

pub(super) fn insert(physics: &mut rapier::PhysicsWorld, model: &Model) {
    let colliders = &model.colliders;
    let dynamic = model.bodies.iter().filter(|body| body.motion == Motion::Dynamic);
    let corners = colliders.walls.iter().map(|wall| Bounds::new(wall.point, wall.point));
    let starts = dynamic.map(|body| body.shape.bounds().moved(body.pose));
    let Some(all) = corners.chain(starts).reduce(|a, b| a.union(b)) else { return };
    let reach = 2.0 * all.size().max_element();
    for (index, &Wall { normal, point }) in colliders.walls.iter().enumerate() {
        let half_height = if normal == Vec3::Y { reach } else { WALL_HEIGHT * reach };
        // Multiplying by one leaves each body its own friction and bounce.
        let mut wall = rapier::ColliderBuilder::cuboid(reach, half_height, reach)
            .translation(all.centre() + normal * ((point - all.centre()).dot(normal) - reach))
            .friction(1.0)
            .restitution(1.0)
            .friction_combine_rule(rapier::CoefficientCombineRule::Multiply)
            .restitution_combine_rule(rapier::CoefficientCombineRule::Multiply)
            .user_data(WALL_TAG);
        if !(0..model.bodies.len()).all(|body| colliders.meets_wall(body, index)) {
            wall = wall.active_hooks(rapier::ActiveHooks::FILTER_CONTACT_PAIRS);
            wall = wall.user_data(WALL_TAG - index as u128);
        }
        physics.insert_collider(wall, None);
    }
}

/// Lets bodies through the walls of tanks that are not theirs. Rapier's collision groups are all the user's.
pub(super) struct WallFilter<'a>(pub &'a Colliders);

impl rapier::PhysicsHooks for WallFilter<'_> {
    fn filter_contact_pair(&self, context: &rapier::PairFilterContext) -> Option<rapier::SolverFlags> {
        let first = context.colliders[context.collider1].user_data;
        let second = context.colliders[context.collider2].user_data;
        let body = usize::try_from(first.min(second)).ok()?;
        let wall = usize::try_from(WALL_TAG - first.max(second)).ok()?;
        self.0.meets_wall(body, wall).then(rapier::SolverFlags::default)
    }
}
