use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, ParamSpec};
use flotsam_sim::waves::Fourier;
use glam::{Vec2, Vec3, Vec3Swizzles};

use super::fluid_probe;
use crate::graphics::diagnose;
use crate::inputs;
use crate::simulation::{FluidFrame, Matter, readers};

/// Places in the patch at which the elevation is taken.
const SAMPLES: u32 = 40_000;

#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Rms,
    Crest,
    Trough,
}

const QUANTITY: Choice<Measure> =
    Choice::new("quantity", &[("rms", Measure::Rms), ("crest", Measure::Crest), ("trough", Measure::Trough)]);

pub fn descriptor() -> Descriptor {
    let help = "The elevation's root mean square, its highest value or its lowest, in metres. The root mean \
        square is a quarter of the significant height.";
    fluid_probe(
        "wave_probe",
        "Wave Probe",
        run,
        "Measures open water over its largest tile, or else over its ripples.",
    )
    .param(ParamSpec::choice(QUANTITY, help))
    .planner(|context| readers::reads(context, "wave_probe", &[Matter::OpenWater]))
}

fn run(context: &Context) -> Result<f64, Diagnostic> {
    let simulated = context.input(inputs::FRAMES);
    let fluid = readers::chosen(context, &simulated, &[Matter::OpenWater])?;
    let (sea, frame) = fluid.waves()?;
    let swell = sea.at(frame.time(), &mut Fourier).map_err(|error| diagnose(&error))?;
    // Steps by the plastic number's powers cover a square evenly, and fall in with no wave.
    let spread = |number: u32| {
        (f64::from(number) * glam::DVec2::new(0.754_877_666_246_693, 0.569_840_290_998_053)).fract().as_vec2()
    };
    let places = (0..SAMPLES).map(|number| sea.extent() * (spread(number) - Vec2::splat(0.5)));
    let heights: Vec<f64> = match sea.extent() > 0.0 {
        true => places.map(|place| (swell.elevation(place) + frame.ripple(place)).into()).collect(),
        false => frame.heights().map(f64::from).collect(),
    };
    Ok(match context.choice(QUANTITY) {
        Measure::Crest => heights.into_iter().fold(0.0, f64::max),
        Measure::Trough => heights.into_iter().fold(0.0, f64::min),
        Measure::Rms => {
            (heights.iter().map(|height| height * height).sum::<f64>() / heights.len().max(1) as f64).sqrt()
        }
    })
}

/// The height of open water over or under a point.
pub(super) fn level(fluid: FluidFrame, point: Vec3) -> Result<f32, Diagnostic> {
    let (sea, frame) = fluid.waves()?;
    let swell = sea.at(frame.time(), &mut Fourier).map_err(|error| diagnose(&error))?;
    Ok(sea.water().level + swell.elevation(point.xz()) + frame.ripple(point.xz()))
}
