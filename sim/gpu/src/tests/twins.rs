//! The self-test's checks pass, and with one line of a shader made wrong they do not.

use std::sync::LazyLock;

use flotsam_sim::device::smoke::Cpu;

use super::gpu_or_skip;
use crate::selftest::{Check, Depth, Subject, smoke};

static SUBJECTS: LazyLock<Vec<Subject>> = LazyLock::new(|| Subject::all(Depth::Whole).unwrap());

/// The check that must notice, a shader, a piece of it, and what to put in its place.
const MISTAKES: &[[&str; 4]] = &[
    ["prefix sums", "scan", "lane < at.lane", "lane <= at.lane"],
    ["stable sort", "sort", "members[i] < item", "members[i] > item"],
    ["multigrid", "bottom", "result[i] = values[i]", "result[i] = 0.0"],
    ["liquid: binning", "binning", "this_step.reach.y", "-0.5"],
    [
        "liquid: particles to grid",
        "to_grid",
        "momentum += faces * velocity",
        "momentum += faces.yzx * velocity",
    ],
    ["liquid: cut cells", "cut_cells", "0.5 + 2.0 * (", "0.5 + 1.8 * ("],
    ["liquid: level set", "level_set", "trust(open.w))", "1.0 - trust(open.w))"],
    ["liquid: wetness of padding", "occupancy", "(point - 0.5)", "point"],
    ["liquid: pressure with bodies", "body_terms", "twist += response_to(", "twist += 0.9 * response_to("],
    ["liquid: impulses on bodies", "body_terms", "sum += partial_impulses", "sum -= partial_impulses"],
    ["liquid: viscosity and tension", "stress", "vec3f(ends.xy, 0.0), 2.0", "vec3f(ends.xy, 0.0), 1.0"],
    ["liquid: viscosity and tension", "viscosity", "fract(tags[i].material) / FULL_AGE", "0.0"],
    ["liquid: viscosity and tension", "tension", "0.5 * (dot(", "0.25 * (dot("],
    ["liquid: volume correction", "occupancy", "excess * trust(capacity)", "excess"],
    ["liquid: extrapolation", "extrapolate", "dot(normal, carried - displacement)", "dot(normal, carried)"],
    ["liquid: advection, inflows and sinks", "to_particles", "along.z * depth", "along.y * depth"],
    ["liquid: advection, inflows and sinks", "inflow", "shifted_down(bits, 21u)", "shifted_down(bits, 20u)"],
    ["liquid: advection, inflows and sinks", "inflow", "f32(arrival.row >> 16u)", "0.0"],
    ["liquid: advection, inflows and sinks", "sinks", "sink >= sinks.y", "false"],
    ["liquid: extrapolation", "circulation", "0.5 * dot(strain", "-0.5 * dot(strain"],
    ["liquid: forces", "forces", "scale *= 1.9", "scale *= 2.0"],
    ["liquid: cut cells", "parting", "solid + surplus_of(slivers)", "solid"],
    ["liquid: on thin walls", "parting", "0.5 + sliver(", "0.5 - sliver("],
    ["liquid: particles to grid", "siding", "return Sight(group, normal)", "return Sight(255u, normal)"],
    ["liquid: particles to grid", "sided_sums", " + dot(slope, face.offset)", ""],
    ["liquid: pressure with bodies", "wall_terms", "along * slip", "0.0 * slip"],
    ["liquid: extrapolation", "extrapolate", "f32(is_open) * ", ""],
    ["liquid: advection, inflows and sinks", "sided_flow", "sides[first].travel - free", "-free"],
    [
        "liquid: advection, inflows and sinks",
        "wall_contacts",
        "(margin - height) * normal",
        "-height * normal",
    ],
    ["liquid: energy", "moments", "f32(end - first)", "f32(end)"],
    ["liquid: air", "air", "open >= vec3f(1.0)", "open >= vec3f(0.5)"],
    ["liquid: air", "air", "openings[cell].w - velocities[cell].w", "openings[cell].w"],
    ["liquid: pressure with bodies", "air", "(displacement < -borne)", "false"],
    ["liquid: extrapolation", "momentum", "(shift_of(cell.tile) + ", "("],
    ["liquid: extrapolation", "momentum", " + balances[0].carried[1].xyz", ""],
    [
        "liquid: pressure with bodies",
        "ties",
        "averaged[groups[i] + cells_per_tile()] = mean",
        "averaged[0] = 0.0",
    ],
    ["liquid: pressure with bodies", "openings", "0.5 * opening.head_loss", "0.0"],
    ["liquid: volume correction", "dilation", "0.5 * dot(stretch, stretch)", "dot(stretch, stretch)"],
    ["liquid: viscosity and tension", "tension", "length(walls) * this_step.wetting", "0.0"],
    ["liquid: evening out", "occupancy", "volume >= enough_cells", "volume >= 0.0"],
    ["liquid: packing a frame", "pack", "* STEPS_PER_CELL - 0.5", "* STEPS_PER_CELL + 0.5"],
    ["mesher", "nets", "ends.x / (ends.x - ends.y)", "0.5"],
    ["SPH: neighbours", "search", "2 * kernel.span.x + 1", "kernel.span.x + 1"],
    ["SPH: viscosity", "pair_forces", "term *= 2.0", "term *= 1.9"],
    ["SPH: fitted pressure", "pair_fits", "trust * plain[3] - fitted[3]", "trust * plain[3]"],
    ["SPH: damping", "pair_fits", " + strained)", ")"],
    ["SPH: tension", "pair_forces", "1.0 - INTERFACE_CONTRAST", "0.8"],
    ["SPH: pressure", "sweeps", "+ row.wall_rate", ""],
    ["SPH: velocities", "sweeps", " - starts[batch_start]", ""],
    ["smoke: MacCormack advection", "advection", "+ 0.5 * error", "+ 0.4 * error"],
    ["smoke: transport", "transport", "* left / 6.0", "* left / 4.0"],
    ["smoke: cut faces", "gas_cuts", "corner + u + v", "corner + u"],
    ["smoke: smoke on a flow map", "flow_maps", "+ 0.5 * state[1]", "- 0.5 * state[1]"],
    ["smoke: forward flow map", "flow_maps", "derivative += rise", "derivative -= rise"],
    [
        "smoke: whole frames",
        "gas_pressure",
        "twists[item_index(at)] = sum;",
        "twists[item_index(at)] = 0.5 * sum;",
    ],
    ["waves: ripples", "ripples", "(1.0 - loss) * ratio", "(1.0 + loss) * ratio"],
];

/// Of the subjects whose names start with one of `groups`.
fn pass_and_reject_mistakes(groups: &[&str]) {
    let Some(gpu) = gpu_or_skip() else { return };
    let subjects =
        SUBJECTS.iter().filter(|subject| groups.iter().any(|group| subject.name.starts_with(group)));
    let mut rejected = 0;
    for subject in subjects {
        let checks = subject.check(&gpu);
        for check in &checks {
            println!("{check:?}");
            assert!(check.has_passed() && check.cpu_seconds > 0.0 && check.gpu_seconds > 0.0, "{check:?}");
        }
        for [name, file, right, wrong] in
            MISTAKES.iter().filter(|[name, ..]| checks.iter().any(|check| check.name == *name))
        {
            let noticed = subject.check(&gpu.sabotaged(file, right, wrong));
            let is_far_off = |check: &Check| check.name == *name && check.error > 2.0 * check.tolerance;
            assert!(noticed.iter().any(is_far_off), "with `{wrong}` in {file}: {noticed:?}");
            rejected += 1;
        }
    }
    let listed =
        MISTAKES.iter().filter(|[name, ..]| groups.iter().any(|group| name.starts_with(group))).count();
    assert_eq!(rejected, listed);
}

#[test]
fn building_blocks_and_the_mesher() {
    pass_and_reject_mistakes(&["prefix sums", "stable sort", "multigrid", "mesher"]);
}

#[test]
fn liquid_on_a_grid() {
    pass_and_reject_mistakes(&["liquid"]);
}

#[test]
fn sph() {
    pass_and_reject_mistakes(&["SPH"]);
}

#[test]
fn smoke_and_waves() {
    pass_and_reject_mistakes(&["smoke", "waves"]);
}

#[test]
fn each_of_the_smokes_results_would_differ_with_another_step() {
    for tank in smoke::tanks() {
        let [right, wrong] = [1.0, 1.5]
            .map(|factor| smoke::outputs(Cpu::new(&tank), &tank, factor * smoke::STEP_SECONDS).unwrap());
        let mut alike = smoke::compare(&wrong, &right);
        alike.retain(|comparison| comparison.error <= comparison.tolerance);
        // In a sealed tank nothing leaves or enters, so two kernels have nothing to do.
        assert!(alike.len() <= 2 * usize::from(!tank.has_open_side()), "{alike:?}");
    }
}
