//! Jobs that run in this process, through `flotsam-jobs`.

use std::f32::consts::PI;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use flotsam_graph::{Descriptor, Diagnostic, Operation, ParamSpec};
use flotsam_jobs::plot::{self, Chart, Curve, Style};
use flotsam_jobs::study::{Axis, Sweep, Wedge};
use flotsam_jobs::{BakeOptions, CANCELLED, Cancel, Job, Listener, Progress, Project, Scope, Settings};
use tempfile::TempDir;

/// A ball falls freely from the origin for one second.
const FALL: &str = r#"(
    version: 1,
    timeline: (end: 11, fps: 10),
    nodes: {
        "sphere": (type: "sphere", params: {"position": (0, 0, 0)}),
        "ball": (type: "rigid_body", inputs: {"shape": "sphere.shape"}),
        "gravity": (type: "gravity"),
        "simulate": (type: "simulate", inputs: {"bodies": "ball.body", "forces": "gravity.force"}),
        "height": (type: "body_probe", inputs: {"frames": "simulate.frames", "body": "ball.body"}),
        // More nodes.
    },
)"#;

fn open(text: &str, settings: Settings) -> (TempDir, Project) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fall.ron");
    fs::write(&path, text).unwrap();
    let settings = Settings { cache_folder: Some(folder.path().join("cache")), ..settings };
    (folder, Project::open(path, settings).unwrap())
}

fn with_probes() -> BakeOptions {
    BakeOptions { reads_probes: true, ..BakeOptions::default() }
}

fn count_lines(file: &Path) -> usize {
    fs::read_to_string(file).unwrap().lines().count()
}

#[derive(Default)]
struct Observer {
    diagnostics: Vec<Diagnostic>,
    frames: Vec<i32>,
    /// The flag to set when the third frame comes.
    cancel: Option<Arc<Cancel>>,
}

impl Listener for Observer {
    fn diagnostic(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic);
    }

    fn progress(&mut self, progress: Progress) {
        let Progress::Frame(frame) = progress else { return };
        self.frames.push(frame);
        if let Some(cancel) = self.cancel.as_ref().filter(|_| frame == 3) {
            cancel.set();
        }
    }
}

#[test]
fn a_program_sets_values_bakes_and_exports_from_the_cache() {
    let (folder, mut project) = open(FALL, Settings::default());
    assert!(project.set("sphere.radios", "1").unwrap_err().message().contains("radios"));
    project.set("sphere.position", "(0, 20, 0)").unwrap();
    let observer = &mut Observer::default();
    let mut job = Job::new(&project, &Scope::default(), observer).unwrap();
    let baked = job.bake(&BakeOptions { take_name: "drop".into(), ..with_probes() }, observer).unwrap();
    assert_eq!(observer.frames, Vec::from_iter(1..=11));
    assert_eq!(baked.stats.frames_simulated, 11);
    assert_eq!(baked.take.unwrap().name, "drop");
    let (time, height) = baked.readings.series("height")[10];
    assert!(time == 1.0 && (height - (20.0 - 9.81 / 2.0)).abs() < 0.1, "{height} m at {time} s");

    let pattern = folder.path().join("ball.####.obj");
    let written = job.export(pattern.to_str(), observer).unwrap();
    assert_eq!(written.stats.frames_simulated, 0);
    assert_eq!(written.stats.frames_reused, 11);
    let last = fs::read_to_string(folder.path().join("ball.0011.obj")).unwrap();
    let vertex_height = |line: &str| line.strip_prefix("v ")?.split(' ').nth(1)?.parse::<f32>().ok();
    let heights: Vec<f32> = last.lines().filter_map(vertex_height).collect();
    let centre = heights.iter().sum::<f32>() / heights.len() as f32;
    assert!((centre - height).abs() < 0.01, "the ball is exported at {centre} m");
    assert!(written.files.len() == 11 && written.files.iter().all(|file| file.is_file()));
    assert_eq!(fs::read_to_string(folder.path().join("fall.ron")).unwrap(), FALL);
}

#[test]
fn a_job_runs_the_nodes_of_its_own_registry() {
    let text = FALL.replace("// More nodes.", r#""disc": (type: "disc_area", params: {"radius": 2}),"#);
    let (_folder, project) = open(&text, Settings::default());
    let failure = Job::new(&project, &Scope::default(), &mut Vec::new()).err();
    assert!(failure.unwrap().to_string().contains("disc_area"));

    let area = Operation::probe(|context| Ok(f64::from(PI) * context.number("radius").powi(2)));
    let node = Descriptor::new("disc_area", "Disc area", "Probes", area, "The area of a disc.")
        .param(ParamSpec::integer("radius", 1, "In metres."));
    let registry = Arc::new(flotsam_nodes::registry().with_nodes([node]));
    let (_folder, project) = open(&text, Settings { registry, ..Settings::default() });
    let mut job = Job::new(&project, &Scope::default(), &mut Vec::new()).unwrap();
    let baked = job.bake(&with_probes(), &mut Vec::new()).unwrap();
    assert_eq!(baked.readings.series("disc")[0], (0.0, 4.0 * PI));
}

#[test]
fn cancelling_stops_one_project_and_keeps_its_probes() {
    let cancel = Arc::new(Cancel::default());
    let (folder, project) = open(FALL, Settings { cancel: cancel.clone(), ..Settings::default() });
    let observer = &mut Observer { cancel: Some(cancel), ..Observer::default() };
    let csv = folder.path().join("probes.csv");
    let options = BakeOptions { probes_file: Some(csv.clone()), ..BakeOptions::default() };
    let mut job = Job::new(&project, &Scope { frames: Some(1..=5000), node: None }, observer).unwrap();
    assert_eq!(job.bake(&options, observer).err().unwrap().message(), CANCELLED);
    assert!((3..100).contains(&count_lines(&csv)));
    assert!(observer.diagnostics.iter().any(|warning| warning.message().contains("only up to frame")));

    let (_folder, other) = open(FALL, Settings::default());
    Job::new(&other, &Scope::default(), observer).unwrap().bake(&options, observer).unwrap();
    assert_eq!(count_lines(&csv), 12);
}

#[test]
fn a_wedge_returns_each_variants_readings() {
    let (folder, project) = open(FALL, Settings::default());
    let axis = Axis::parse("sphere.position=(0, 10, 0),(0, 20, 0)").unwrap();
    let wedge = Wedge { sweep: Sweep { axes: vec![axis] }, ..Wedge::default() };
    let report = wedge.run(&project, Some(1..=2), &folder.path().join("out"), &mut Vec::new()).unwrap();
    let first_heights: Vec<f32> =
        report.results.iter().map(|result| result.readings.series("height")[0].1.round()).collect();
    assert_eq!(first_heights, [10.0, 20.0]);
    assert_eq!(count_lines(&report.summary), 3);
    assert!(report.sheet.is_file());
}

#[test]
fn a_chart_has_round_ticks_and_its_words_stay_text() {
    let chart = Chart {
        x: plot::Axis::new("<x>\u{1}", 0.0..=0.6),
        y: plot::Axis::fitted("\"y\""),
        curves: vec![Curve {
            name: "a & b".into(),
            points: vec![(0.0, -3.0), (0.3, f64::NAN), (0.6, 7.0)],
            style: Style::Line,
        }],
    };
    let svg = chart.standalone();
    let words: Vec<&str> =
        svg.lines().filter_map(|line| line.strip_suffix("</text>")?.rsplit('>').next()).collect();
    assert_eq!(
        words.join("|"),
        "-2|0|2|4|6|0.0|0.1|0.2|0.3|0.4|0.5|0.6|&#60;x&#62;\u{fffd}|&#34;y&#34;|a &#38; b"
    );
    assert!(svg.contains("d=\"M76.0,244.0 530.0,14.0") && !svg.contains("NaN"), "{svg}");
}
