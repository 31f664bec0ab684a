//! What each validation scene should give at its own controls.

use std::f64::consts::{PI, TAU};
use std::fmt;

use flotsam_tests::liquids::{COUPLING_METHODS, period};
use flotsam_tests::particles::{PARTICLE_METHODS, drifts, energy_gain};
use flotsam_tests::smoke::{SMOKE_METHODS, energy_kept, lifetime, ring_speed, shedding};
use flotsam_tests::validation::CONTACT_METHODS;
use flotsam_tests::{Table, interpolated};

use crate::Outcome;
use crate::plot::Line;
use crate::published::{Points, Published, TIME_SHIFT};
use Limit::{Percent, Within};

const G: f64 = 9.81;
const SOLVERS: &[&str] = &["flip", "sph", "mph"];
const LIQUID_METHODS: &[&str] = &{
    let [a, b, c, d] = COUPLING_METHODS;
    let [e, f, g, h] = PARTICLE_METHODS;
    [a, b, c, d, e, f, g, h]
};

#[derive(Clone, Copy)]
pub enum Limit {
    Within(f64),
    Percent(f64),
}

impl Limit {
    pub fn allows(self, figure: f64, reference: f64) -> bool {
        match self {
            Within(most) => (figure - reference).abs() <= most,
            Percent(most) => 100.0 * (figure / reference - 1.0).abs() <= most,
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Within(most) => write!(out, "± {most}"),
            Percent(most) => write!(out, "± {most}%"),
        }
    }
}

type Measure = Box<dyn Fn(&Table) -> f64>;

pub struct Check {
    pub title: &'static str,
    pub reference: f64,
    pub limit: Limit,
    pub measure: Measure,
}

impl Check {
    /// With digits down to a tenth of the limit, or finer.
    pub fn written(&self, figure: f64) -> String {
        let step = match self.limit {
            Within(most) => most,
            Percent(most) => 0.01 * most * self.reference.abs(),
        };
        let digits = (1.0 - step.max(0.01).log10()).ceil().max(0.0) as usize;
        if figure.is_finite() { format!("{figure:.digits$}") } else { "none".into() }
    }
}

pub struct Scene {
    pub name: &'static str,
    pub about: &'static str,
    pub methods: &'static [&'static str],
    pub checks: Vec<Check>,
    /// A probe, and its title.
    pub plotted: (&'static str, &'static str),
    /// What that probe should give, if it is known. A single point stands for a level line.
    pub curve: Line,
    /// For the particle methods, where the scene's own `cell` would take them too long.
    pub spacing: Option<f64>,
}

impl Scene {
    fn new(name: &'static str, methods: &'static [&'static str], about: &'static str) -> Self {
        Self {
            name,
            about,
            methods,
            checks: Vec::new(),
            plotted: ("", ""),
            curve: Line::default(),
            spacing: None,
        }
    }

    fn spaced(self, spacing: f64) -> Self {
        Self { spacing: Some(spacing), ..self }
    }

    /// If it is not the scene's own.
    pub fn cell(&self, method: &str) -> Option<f64> {
        self.spacing.filter(|_| PARTICLE_METHODS.contains(&method))
    }

    fn check(
        mut self,
        title: &'static str,
        reference: f64,
        limit: Limit,
        measure: impl Fn(&Table) -> f64 + 'static,
    ) -> Self {
        self.checks.push(Check { title, reference, limit, measure: Box::new(measure) });
        self
    }

    fn keeps_volume(self, volume: f64, percent: f64) -> Self {
        let worst = move |table: &Table| 100.0 * table.drift("volume", volume);
        self.check("Worst volume error, %", 0.0, Within(percent), worst)
    }

    fn holds_water(self) -> Self {
        self.check("Leaked, mL", 0.0, Within(0.0), |table| 1e6 * table.most("leaked"))
            .plot("volume", "Volume, m³")
    }

    fn conserves(self) -> Self {
        let titles = ["Change of mass, %", "Of momentum, %", "Of angular momentum, %"];
        let scene = titles.into_iter().enumerate().fold(self, |scene, (part, title)| {
            scene.check(title, 0.0, Within(0.1), move |table| 100.0 * drifts(table)[part])
        });
        scene.plot("energy", "Energy, J")
    }

    fn plot(self, probe: &'static str, title: &'static str) -> Self {
        Self { plotted: (probe, title), ..self }
    }

    fn beside(self, name: &str, points: Points) -> Self {
        Self { curve: (name.into(), points), ..self }
    }

    fn level(self, value: f64) -> Self {
        self.beside("reference", vec![(0.0, value)])
    }

    fn follows(self, seconds: f64, exact: impl Fn(f64) -> f64) -> Self {
        self.beside(
            "reference",
            (0..=100).map(|at| 0.01 * seconds * f64::from(at)).map(|time| (time, exact(time))).collect(),
        )
    }
}

pub fn all(published: &Published) -> Outcome<Vec<Scene>> {
    Ok([machines(), liquids(published), walls(), gases(), couplings(published)?]
        .into_iter()
        .flatten()
        .collect())
}

fn machines() -> Vec<Scene> {
    let swing = TAU / G.sqrt() * (1.0 + 10f64.to_radians().powi(2) / 16.0);
    let slope = 30f64.to_radians();
    let sliding = G * (slope.sin() - 0.5 * slope.cos());
    vec![
        Scene::new(
            "pendulum",
            &CONTACT_METHODS,
            "A bob on a hinge, 1 m long, is let go at 10°. The reference is the exact period.",
        )
        .check("Period, s", swing, Percent(1.0), |table| period(table, "angle"))
        .check("The hinge's opening, mm", 0.0, Within(1.0), |table| 1e3 * table.most("opening"))
        .plot("angle", "Angle, °"),
        Scene::new(
            "incline",
            &["impulse", "xpbd", "penalty", "sph_monolithic"],
            "A slab slides down 30° with a friction of 0.5, at g (sin θ − μ cos θ).",
        )
        .check("Acceleration, m/s²", sliding, Percent(3.0), |table| table.at("travel", 5.0) / 12.5)
        .plot("travel", "Travel, m")
        .follows(5.0, |time| 0.5 * sliding * time * time),
        Scene::new("motor", &CONTACT_METHODS, "A motor turns an arm against gravity to 450°.")
            .check("Last angle, °", 450.0, Within(1.0), |table| table.last("angle"))
            .plot("angle", "Angle, °")
            .level(450.0),
        Scene::new("ocean", &[""], "A wind sea whose significant height is 2 m.")
            .check("Four times the mean `rms`, m", 2.0, Percent(5.0), |table| {
                4.0 * table.mean_from("rms", 0.0)
            })
            .plot("rms", "RMS elevation, m")
            .level(0.5),
        Scene::new("raft", &[""], "A box of 500 kg/m³ settles on open water, by Archimedes.")
            .check("Draft, mm", 100.0, Percent(2.0), |table| 1e3 * (0.1 - table.last("height")))
            .plot("height", "Height of the centre, m")
            .level(0.0),
    ]
}

fn liquids(published: &Published) -> Vec<Scene> {
    let in_metres = |&(time, front): &(f64, f64)| ((time - TIME_SHIFT) / (4.0 * G).sqrt(), 0.5 * front);
    let fronts: Points = published.front.iter().map(in_metres).collect();
    let slosh = TAU / (G * PI * (0.3 * PI).tanh()).sqrt();
    let film = 1e5 * G * 20f64.to_radians().sin() * 8e-6 / 30.0;
    let rayleigh = (8.0 * 0.072 / (1000.0 * 0.004f64.powi(3))).sqrt() / TAU;
    vec![
        Scene::new(
            "dam_break",
            SOLVERS,
            "A column 0.5 m wide collapses. The reference is Martin and Moyce's front (Phil. Trans. R. \
             Soc. A 244, 1952) from\nT = 1 to 5. It is shifted 0.25 earlier, because the experiment's \
             wall takes time to lift.",
        )
        .plot("front", "Front, m")
        .beside("measured", fronts.clone())
        .check("Mean error of the front, %", 0.0, Within(10.0), move |table| {
            let errors = fronts.iter().map(|&(time, front)| (table.at("front", time) / front - 1.0).abs());
            100.0 * errors.sum::<f64>() / fronts.len() as f64
        })
        .keeps_volume(0.125, 2.0),
        Scene::new("slosh", SOLVERS, "A standing wave in 1 × 0.3 m of water, against linear theory.")
            .check("Period, s", slosh, Percent(3.0), |table| period(table, "level"))
            .plot("level", "Level at the wall, m"),
        Scene::new("still", SOLVERS, "Water 0.4 m deep rests for 10 s. The limit is half a cell.")
            .check("Worst error of the level, mm", 0.0, Within(12.5), |table| {
                400.0 * table.drift("level", 0.4)
            })
            .plot("level", "Level, m")
            .level(0.4),
        Scene::new("nozzle", SOLVERS, "A nozzle pours 10 L/s for 2 s.")
            .check("Volume, L", 20.0, Percent(2.0), |table| 1e3 * table.mean_from("volume", 3.5))
            .plot("volume", "Volume, m³")
            .level(0.02),
        Scene::new("film", SOLVERS, "A layer of 10 Pa·s runs down a slope, against Nusselt's film.")
            .check("Flow, L/s", film, Percent(15.0), |table| table.mean_from("flow", 0.4))
            .plot("flow", "Flow, L/s")
            .level(film),
        Scene::new("drop", SOLVERS, "A weightless drop of 4 mm radius swings, against Rayleigh's frequency.")
            .check("Frequency, Hz", rayleigh, Percent(10.0), |table| period(table, "spread").recip())
            .plot("spread", "Spread, m"),
        Scene::new("thaw", &["sph", "mph"], "A spinning slab freezes and melts. Only particles freeze.")
            .conserves(),
    ]
}

fn walls() -> Vec<Scene> {
    let load = 0.5 * 1000.0 * G * 0.25 * 0.4;
    vec![
        Scene::new("dam", SOLVERS, "Water 0.5 m deep leans on a fixed wall, with its hydrostatic load.")
            .check("Load, N", load, Percent(3.0), |table| table.mean_from("load", 0.5f64.sqrt()))
            .plot("load", "Load, N")
            .level(load),
        Scene::new("cup", SOLVERS, "A cup whose wall is a fifth of a cell thick is shaken.").holds_water(),
        Scene::new(
            "shaker",
            SOLVERS,
            "A sealed box with walls of no thickness tumbles at up to 10 cells a frame.",
        )
        .holds_water(),
        Scene::new("sieve", SOLVERS, "72 L drain through a grating.")
            .keeps_volume(0.072, 2.0)
            .plot("volume", "Volume, m³")
            .level(0.072),
    ]
}

fn gases() -> Vec<Scene> {
    vec![
        Scene::new(
            "cavity",
            &SMOKE_METHODS,
            "The lid-driven cavity at Re 100, against the extremes on the centre lines of Ghia, Ghia and \
             Shin\n(J. Comput. Phys. 48, 1982).",
        )
        .check("Lowest u, m/s", -0.211, Within(0.03), |table| table.last("u_min"))
        .check("Lowest v, m/s", -0.245, Within(0.03), |table| table.last("v_min"))
        .check("Highest v, m/s", 0.175, Within(0.03), |table| table.last("v_max"))
        .plot("u_min", "Lowest u, m/s")
        .level(-0.211),
        Scene::new(
            "vortex",
            &SMOKE_METHODS,
            "Taylor and Green's vortex has no viscosity, and should keep its energy for 10 s.",
        )
        .check("Energy kept, %", 100.0, Within(2.0), |table| 100.0 * energy_kept(table))
        .plot("energy", "Energy, J"),
        Scene::new(
            "leapfrog",
            &SMOKE_METHODS,
            "Two pairs of vortices pass through each other, and should stay apart for all of 30 s.",
        )
        .check("Four vortices last, s", 30.0, Within(12.0), lifetime)
        .plot("energy", "Energy, J"),
        Scene::new(
            "cylinder",
            &SMOKE_METHODS,
            "A cylinder 20 cells across sheds vortices in a channel at Re 100, against case 2D-2 of Schäfer and \
             Turek\n(Notes Numer. Fluid Mech. 52, 1996).",
        )
        .check("Peak drag coefficient", 3.23, Percent(10.0), |table| shedding(table)[0])
        .check("Strouhal number", 0.3, Percent(5.0), |table| shedding(table)[1])
        .plot("drag", "Drag coefficient"),
        Scene::new(
            "ring",
            &["maccormack", "reflection", "lfm"],
            "A vortex ring flies ten diameters in 3D, against Kelvin's speed with Saffman's constant for a Gaussian core.\n\
             After six diameters, seven or eight waves grow round it and break it up. That is Widnall's instability, which \
             real rings\nhave too, and here the grid starts it. Until then, `reflection` keeps 94% of the energy.",
        )
        .check("Speed, m/s", 0.568, Percent(10.0), ring_speed)
        .check("Energy kept, %", 100.0, Within(10.0), |table| 100.0 * energy_kept(table))
        .plot("energy", "Energy, J"),
    ]
}

fn couplings(published: &Published) -> Outcome<Vec<Scene>> {
    let in_metres = |(time, depth): (f64, f64)| (time * (0.11 / G).sqrt(), 0.11 * depth);
    let depths: Points = published.entry(500.0, "bem")?.into_iter().map(in_metres).collect();
    let falls = published
        .settling
        .iter()
        .filter(|(time, _)| *time <= 1.1)
        .map(|&(time, speed)| (time, -0.01 * speed));
    let peak = published.settling.iter().map(|point| point.1).fold(0.0, f64::max);
    let rising = G * 0.9 / 0.6;
    let stokes = 2.0 * 2000.0 * G * 0.0005f64.powi(2) / (9.0 * 5.0);
    Ok(vec![
        Scene::new(
            "float",
            LIQUID_METHODS,
            "A box of 500 kg/m³ is released just above the water. Its mean height from 6 to 8 s\nis \
             compared with Archimedes' principle.",
        )
        .check("Height, mm", 416.0, Within(8.0), |table| 1e3 * table.mean_from("height", 6.0))
        .keeps_volume(0.4, 2.0)
        .plot("height", "Height of the centre, m")
        .level(0.416),
        Scene::new(
            "piston",
            LIQUID_METHODS,
            "300 kg land on a box that seals a full tank. The limit of the overlap is a tenth of a cell.",
        )
        .keeps_volume(0.048, 1.0)
        .check("Overlap, mm", 0.0, Within(2.0), |table| 1e3 * table.most("overlap"))
        .plot("height", "Height of the piston, m")
        .level(0.35),
        Scene::new(
            "plunger",
            LIQUID_METHODS,
            "A spring draws a box of 300 kg/m³ through a closed tank, in steps of 10 ms. `mph` picks its \
             own step.\nThe reference is the top speed of the spring's handle.",
        )
        .check("Top speed, m/s", 0.3, Within(0.15), |table| table.most("speed"))
        .plot("speed", "Speed, m/s"),
        Scene::new(
            "rise",
            LIQUID_METHODS,
            "A sphere is released under water, at a density ratio s of 0.1. With its added mass, \
             it\naccelerates upward at g (1 − s) / (s + ½).",
        )
        .check("Acceleration over 0.05 s, m/s²", rising, Percent(10.0), |table| {
            table.at("velocity", 0.05) / 0.05
        })
        .plot("velocity", "Velocity, m/s")
        .follows(0.06, |time| rising * time),
        Scene::new(
            "entry",
            LIQUID_METHODS,
            "A cylinder of 500 kg/m³ enters water, against the boundary elements of Sun and Faltinsen \
             (Appl. Ocean Res. 28, 2006).",
        )
        .plot("depth", "Depth, m")
        .beside("reference", depths.clone())
        .check("Worst error of the depth, diameters", 0.0, Within(0.15), move |table| {
            let ours = table.series("depth");
            depths
                .iter()
                .map(|&(time, depth)| (interpolated(&ours, time) - depth).abs() / 0.11)
                .fold(0.0, f64::max)
        }),
        Scene::new(
            "speck",
            LIQUID_METHODS,
            "A sphere a twentieth of a cell across settles in syrup, at Stokes' speed.",
        )
        .check("Speed, mm/s", 1e3 * stokes, Percent(10.0), |table| -1e3 * table.mean_from("velocity", 0.5))
        .plot("velocity", "Velocity, m/s")
        .level(-stokes),
        Scene::new(
            "spin",
            &PARTICLE_METHODS,
            "A weightless drop spins with a block inside. Only the particle methods run it, since it has \
             no tank.",
        )
        .conserves()
        .check("Any rise of energy, %", 0.0, Within(0.0), |table| 100.0 * energy_gain(table)),
        Scene::new(
            "settle",
            LIQUID_METHODS,
            "A sphere settles in oil, against case E4 of ten Cate et al. (Phys. Fluids 14, 2002). The \
             particle methods run at\n`cell=0.003125`, with 4.8 spacings across the sphere; the grid has \
             8.4 cells.",
        )
        .spaced(0.003125)
        .check("Peak speed, cm/s", peak, Percent(10.0), |table| {
            table.series("velocity").into_iter().map(|(_, velocity)| -100.0 * velocity).fold(0.0, f64::max)
        })
        .plot("velocity", "Velocity, m/s")
        .beside("measured", falls.collect()),
    ])
}
