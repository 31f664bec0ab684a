//! The guard: a frame that goes wrong is taken again in shorter steps, or the run stops and says where.

use flotsam_sim::liquid::Emitter;
use flotsam_sim::{CouplingMethod, Drive, Error, Fault, Part, Scene, World};
use glam::{Vec3, vec3};

use crate::rig::*;

/// The retakes of the frames that were made, and the error that ended the run.
fn outcome(scene: &Scene, frames: usize) -> (u32, Option<Error>) {
    keep_to_this_thread();
    let mut world = World::new(scene.clone(), &GO).unwrap();
    let drive = [Drive::still(scene)];
    let mut retakes = 0;
    for _ in 0..frames {
        match world.advance(0.04, &drive, &GO) {
            Ok(report) => retakes += report.retakes,
            Err(error) => return (retakes, Some(error)),
        }
    }
    (retakes, None)
}

/// An explicit coupling is unstable for a body far lighter than its added mass, at any step (Causin et al. 2005).
#[test]
fn an_unstable_coupling_stops_the_run_at_its_body() {
    let mut scene = pool(Vec3::ONE, vec3(1.0, 0.6, 1.0), 0.05);
    scene.bodies.push(body(ball(0.1), vec3(0.15, 0.1, 0.15), 3000.0));
    scene.bodies.push(body(cuboid(vec3(0.4, 0.1, 0.4)), vec3(0.6, 0.3, 0.6), 20.0));
    assert!(matches!(outcome(&scene, 10), (0, None)));
    scene.link_mut(FLUID, 1).method = CouplingMethod::Partitioned;
    let error = outcome(&scene, 10).1.expect("the run stops");
    assert!(matches!(error.cause(), Error::Unstable { .. } | Error::TooFast { .. }), "{error}");
    assert_eq!(error.part(), Some(Part::Body(1)), "{error}");
}

#[test]
fn liquid_that_is_too_fast_for_its_substeps_stops_the_run_and_is_not_slowed() {
    let mut scene = pool(vec3(4.0, 1.0, 0.4), Vec3::ZERO, 0.04);
    let fill = block(vec3(0.2, 0.4, 0.1), vec3(0.4, 0.6, 0.3));
    liquid(&mut scene).fills.push(Emitter { velocity: 30.0 * Vec3::X, ..fill });
    liquid(&mut scene).max_substeps = 4;
    let error = outcome(&scene, 1).1.expect("the run stops");
    let Error::Unstable { fault: Fault::Speed, place, .. } = error.cause() else { panic!("{error}") };
    assert!(place.distance(vec3(0.3, 0.5, 0.2)) < 0.2, "{place}");
}
