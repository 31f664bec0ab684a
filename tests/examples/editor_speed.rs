//! Prints what the editor's own work takes with 500 nodes: a pass during a bake, a compilation, and a reload.

use std::error::Error;
use std::fmt::Write;
use std::time::{Duration, Instant};

use eframe::App;
use eframe::egui::{self, Event, Key, Modifiers, PointerButton, pos2};
use flotsam_app::{Editor, Settings};
use flotsam_graph::{Command, Device, Document, Files, Memo, Program, Value, compile};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A tank, and 164 small bodies of three nodes each, all of which run.
fn project() -> Result<String, Box<dyn Error>> {
    let mut nodes = String::new();
    let mut bodies = Vec::new();
    for at in 0..164 {
        let x = 620 * (at / 14) - 7600;
        let y = 80 * (at % 14);
        let place =
            format!("({}, 0.4, {})", 0.08 * f64::from(at / 12) - 0.52, 0.07 * f64::from(at % 12) - 0.39);
        write!(
            nodes,
            r#""box{at}": (type: "box", params: {{"size": 0.05}}, at: ({x}, {y})),
            "move{at}": (type: "transform", params: {{"translate": {place}}}, inputs: {{"shape": "box{at}.shape"}}, at: ({}, {y})),
            "body{at}": (type: "rigid_body", inputs: {{"shape": "move{at}.shape"}}, at: ({}, {y})),"#,
            x + 200,
            x + 400
        )?;
        bodies.push(format!("body{at}.body"));
    }
    let tank = std::fs::read_to_string(flotsam_tests::in_repository("projects/tank.ron"))?
        .replace("timeline: ()", "timeline: (end: 5000)");
    Ok(tank
        .replace("nodes: {", &format!("nodes: {{{nodes}"))
        .replace("\"fluids\":", &format!("\"bodies\": {bodies:?}, \"fluids\":")))
}

struct Window {
    context: egui::Context,
    editor: Editor,
    began: Instant,
    texts: Vec<String>,
}

impl Window {
    /// The milliseconds for one pass at 1920 × 1080, tessellation included.
    fn pass(&mut self, events: Vec<Event>) -> f64 {
        std::thread::sleep(Duration::from_millis(8));
        let screen_rect = Some(egui::Rect::from_min_max(pos2(0.0, 0.0), pos2(1920.0, 1080.0)));
        let input = egui::RawInput {
            screen_rect,
            events,
            time: Some(self.began.elapsed().as_secs_f64()),
            ..Default::default()
        };
        let began = Instant::now();
        let mut output =
            self.context.run_ui(input, |ui| self.editor.ui(ui, &mut eframe::Frame::_new_kittest()));
        output.textures_delta.clear();
        let text = |shape: &egui::epaint::ClippedShape| {
            if let egui::Shape::Text(text) = &shape.shape {
                Some(text.galley.text().to_owned())
            } else {
                None
            }
        };
        self.texts = output.shapes.iter().filter_map(text).collect();
        std::hint::black_box(self.context.tessellate(output.shapes, 1.0));
        1e3 * began.elapsed().as_secs_f64()
    }

    fn wait_for(&mut self, words: &str) {
        while !self.texts.iter().any(|text| text.contains(words)) {
            self.pass(Vec::new());
        }
    }

    fn press(&mut self, key: Key) {
        self.pass(
            [true, false]
                .map(|pressed| Event::Key {
                    key,
                    physical_key: None,
                    pressed,
                    repeat: false,
                    modifiers: Modifiers::NONE,
                })
                .into(),
        );
        self.pass(Vec::new());
    }
}

fn report(what: &str, mut times: Vec<f64>) {
    times.sort_by(f64::total_cmp);
    println!("| {what} | {:.1} ms | {:.1} ms |", times[times.len() / 2], times[times.len() * 95 / 100]);
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let text = project()?;
    let registry = flotsam_nodes::registry();
    let path = folder.path().join("large.ron");
    std::fs::write(&path, &text)?;
    let mut document = Document::load(&path)?;
    let mut files = Files::default();
    let mut memo = Memo::default();
    println!("| With {} nodes | Median | 95th percentile |\n|---|---|---|", document.nodes().len());
    let resources = flotsam_tests::resources(Device::Cpu);
    let mut times = [Vec::new(), Vec::new()];
    for round in 0..100 {
        let param = Some(Value::Number(600.0 + f64::from(round)).into());
        Command::SetParam { node: "body7".into(), name: "density".into(), param }
            .apply(&mut document, &registry)?;
        let began = Instant::now();
        let plan = compile(&document, &registry, &mut files).plan.ok_or("the project has errors")?;
        times[0].push(1e3 * began.elapsed().as_secs_f64());
        Program::new(plan, &mut memo, &resources, &false.into())?;
        times[1].push(1e3 * began.elapsed().as_secs_f64());
    }
    report("Compiling after an edit", times[0].clone());
    report("That, and running the nodes that it changed", times[1].clone());

    let context = egui::Context::default();
    let settings = Settings {
        cache_folder: Some(folder.path().join("cache")),
        device: Device::Cpu,
        ..Settings::default()
    };
    let editor = Editor::new(&eframe::CreationContext::_new_kittest(context.clone()), Some(&path), settings)?;
    let mut window = Window { context, editor, began: Instant::now(), texts: Vec::new() };
    window.wait_for("particles");
    window.press(Key::Space);
    let reload = |round: usize| -> Result<f64, Box<dyn Error>> {
        let began = Instant::now();
        let name = format!("probe{round}");
        let probe = format!(
            r#""{name}": (type: "liquid_probe", inputs: {{"frames": "simulate.frames"}}), "gravity":"#
        );
        std::fs::write(&path, text.replace("\"gravity\":", &probe))?;
        // Its value in the viewport needs the file read, compiled and evaluated.
        window.wait_for(&format!("{name}  "));
        Ok(1e3 * began.elapsed().as_secs_f64())
    };
    report(
        "From saving the file to its new probe's value in the viewport",
        (0..60).map(reload).collect::<Result<_, _>>()?,
    );

    window.press(Key::F3);
    window.pass(vec![Event::Text("bake every".into())]);
    window.press(Key::Enter);
    window.wait_for(" / 5000");
    let at = pos2(700.0, 800.0);
    window.pass(vec![Event::PointerMoved(at)]);
    report(
        "A pass during a bake, with all nodes in view",
        (0..300).map(|_| window.pass(Vec::new())).collect(),
    );
    window.pass(vec![
        Event::Zoom(2.8),
        Event::PointerButton {
            pos: at,
            button: PointerButton::Middle,
            pressed: true,
            modifiers: Modifiers::NONE,
        },
    ]);
    let pan = |step: u16| {
        window.pass(vec![Event::PointerMoved(at + egui::Vec2::angled(0.05 * f32::from(step)) * 90.0)])
    };
    report("The same while panning, near enough to read the pins", (0..300).map(pan).collect());
    Ok(())
}
