//! Rendered files, snapshots, and what a picture may cost the solvers.

use std::io::Cursor;

use flotsam_formats::{Image, encode_png};
use flotsam_tests::{Run, in_repository};

use crate::desk::Desk;
use crate::{gpu_or_skip, skip};

fn splash_desk() -> Desk {
    let desk = Desk::new();
    for (from, to) in [("every_splash.ron", "splash.ron"), ("dusk.hdr", "dusk.hdr")] {
        std::fs::copy(in_repository(&format!("tests/data/{from}")), desk.path(to)).unwrap();
    }
    desk
}

fn pixels(png: Vec<u8>) -> Vec<u8> {
    let mut reader = png::Decoder::new(Cursor::new(png)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut pixels).unwrap();
    pixels
}

/// With `FLOTSAM_SNAPSHOTS=update`, it writes them instead. Look at them before you commit.
#[test]
fn pictures_look_as_their_snapshots_do() {
    let Some(mut gpu) = gpu_or_skip("pictures_look_as_their_snapshots_do") else { return };
    let glass = [
        ("material.glass", "true"),
        ("material.colour", "(0.8, 1, 0.9)"),
        ("sphere.position", "(0.1, 0.4, 0.3)"),
    ];
    type Settings<'a> = &'a [(&'a str, &'a str)];
    let cases: [(&str, &str, i32, Settings); 6] = [
        ("pond", "projects/bridge.ron", 1, &[("simulate.pre_roll", "0.3"), ("ripples.cell", "0.05")]),
        ("sea", "tests/data/every_wave.ron", 3, &[]),
        (
            "under",
            "tests/data/every_wave.ron",
            3,
            &[("eye.position", "(0.5, -0.45, 2)"), ("eye.field_of_view", "70")],
        ),
        (
            "blur",
            "tests/data/every_wave.ron",
            2,
            &[("render.shutter", "2"), ("render.samples", "12"), ("eye.f_stop", "0.3")],
        ),
        ("glass", "tests/data/every_node.ron", 1, &glass),
        ("particles", "tests/data/every_splash.ron", 3, &[]),
    ];
    for (name, project, frame, settings) in cases {
        let size = [("render.width", "160"), ("render.height", "100")];
        let mut run = Run::new(
            project,
            &settings
                .iter()
                .chain(&size)
                .map(|&(target, value)| (target, value.to_owned()))
                .collect::<Vec<_>>(),
        )
        .unwrap();
        run.go_to(frame).unwrap();
        let (picture, path) = (
            gpu.picture(&run.shot().unwrap()).unwrap(),
            in_repository(&format!("tests/data/snapshots/{name}.png")),
        );
        if std::env::var("FLOTSAM_SNAPSHOTS").as_deref() == Ok("update") {
            std::fs::write(&path, encode_png(160, 100, &picture).unwrap()).unwrap();
        }
        // Drivers differ a little in every pixel, and a lot in a few.
        let stored = pixels(std::fs::read(path).unwrap());
        let changed = picture.iter().zip(stored).filter(|(own, stored)| own.abs_diff(*stored) > 12).count();
        assert!(changed < picture.len() / 100, "{name}: {changed} values have changed");
    }
}

#[test]
fn changing_the_look_runs_no_solver_step() {
    if gpu_or_skip("changing_the_look_runs_no_solver_step").is_none() {
        return;
    }
    let desk = splash_desk();
    let of_scene =
        ["liquid_surface.detail=3", "water_material.murk=0.9", "light.azimuth=80", "camera.focal_length=80"];
    for (project, changes) in
        [("scene", &of_scene[..]), ("splash", &["whitewater.amount=9", "heavens.turn=90"])]
    {
        let render = |change: &str| {
            let json =
                desk.ok(&format!("render {project}.ron --frames 7..7 --cache kept --out a.png {change}"));
            (json["frames_simulated"].as_u64().unwrap(), std::fs::read(desk.path("a.png")).unwrap())
        };
        let plain = render("");
        for change in changes {
            let changed = render(&format!("--set {change}"));
            assert!(
                (plain.0, changed.0) == (7, 0) && changed.1 != plain.1,
                "{change}: {} and {}",
                plain.0,
                changed.0
            );
        }
    }
}

#[test]
fn whitewater_is_the_same_in_a_run_alone_and_from_the_cache() {
    let Some(mut gpu) = gpu_or_skip("whitewater_is_the_same_in_a_run_alone_and_from_the_cache") else {
        return;
    };
    let desk = splash_desk();
    desk.ok("render splash.ron --device cpu --cache kept --out all.#.png");
    desk.ok("render splash.ron --device cpu --no-cache --frames 8..8 --out alone.png");
    let read = |name: &str| pixels(std::fs::read(desk.path(name)).unwrap());
    assert!(read("alone.png") == read("all.8.png"));

    // As the editor does after a jump: the frames before are taken from the cache.
    let mut resources = flotsam_tests::resources(flotsam_graph::Device::Cpu);
    let mut last = |resources: &_| {
        let mut run = Run::on(resources, "tests/data/every_splash.ron", &[]).unwrap();
        run.go_to(8).unwrap();
        gpu.picture(&run.shot().unwrap()).unwrap()
    };
    assert!(last(&resources) != read("all.8.png"));
    resources.cache = Some(flotsam_graph::Cache::new(0, Some(desk.path("kept"))).into());
    assert!(last(&resources) == read("all.8.png"));
}

#[test]
fn an_exr_holds_linear_light_beyond_white() {
    if gpu_or_skip("an_exr_holds_linear_light_beyond_white").is_none() {
        return;
    }
    let desk = Desk::new();
    let [plain, bright] = [0, 3].map(|stops| {
        desk.ok(&format!("render scene.ron --frames 1..1 --set render.exposure={stops} --out a.exr"));
        Image::read(&std::fs::read(desk.path("a.exr")).unwrap()).unwrap()
    });
    assert!(bright.is_light && bright.size == [96, 60] && bright.pixels.iter().any(|own| own.y > 2.0));
    assert!(
        plain.pixels.iter().zip(bright.pixels).all(|(plain, bright)| bright.abs_diff_eq(8.0 * plain, 1e-3))
    );
}

#[test]
fn a_movie_has_every_frame_even_with_odd_sides_and_an_odd_name() {
    let desk = Desk::new();
    let probe = |file: &str| {
        let entries =
            ["-v", "error", "-show_entries", "stream=width,height,r_frame_rate,nb_frames", "-of", "csv=p=0"];
        std::process::Command::new("ffprobe").args(entries).arg(desk.path(file)).output()
    };
    if let Err(why) = probe("scene.ron") {
        return skip("a_movie_has_every_frame_even_with_odd_sides_and_an_odd_name", "ffmpeg", why);
    }
    if gpu_or_skip("a_movie_has_every_frame_even_with_odd_sides_and_an_odd_name").is_some() {
        assert_eq!(
            desk.ok("render scene.ron --frames 3..7 --set render.width=97 --out=-a%s.mp4")["files"][0],
            "-a%s.mp4"
        );
        assert_eq!(String::from_utf8_lossy(&probe("-a%s.mp4").unwrap().stdout).trim(), "98,60,24/1,5");
    }
}

#[test]
fn what_is_missing_or_cannot_be_written_is_named_before_any_work() {
    let desk = splash_desk();
    std::fs::create_dir(desk.path("a.5.png")).unwrap();
    for (line, words) in [
        ("scene.ron --out a.mp4", "needs ffmpeg"),
        ("scene.ron --out a.#.tif", ".png, .exr or .mp4"),
        ("scene.ron --out wedge.obj/a.#.png", "cannot write"),
        ("scene.ron --out a.#.png", "this is a folder"),
        ("splash.ron --out b.#.png --set image.path=noon.hdr", "noon.hdr"),
    ] {
        let output = desk.command(&format!("render {line} --cache kept")).env("PATH", "").output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && said.contains(words), "{line}: {said}");
        assert!(!desk.path("a.1.png").exists() && !desk.path("kept").exists());
    }
}

#[test]
fn a_damaged_image_is_read_or_refused() {
    let (mut random, light) =
        (fastrand::Rng::with_seed(3), Image::read(include_bytes!("../../data/dusk.hdr")).unwrap());
    let files = [
        include_bytes!("../../data/dusk.hdr").to_vec(),
        flotsam_formats::encode_exr(32, 16, &light.pixels).unwrap(),
        encode_png(4, 4, &[99; 64]).unwrap(),
    ];
    let read = files
        .iter()
        .cycle()
        .take(600)
        .filter_map(|file| Image::read(&crate::meshes::damaged(file.clone(), &mut random)).ok());
    let sound =
        |image: &Image| assert!(image.pixels.iter().all(|own| own.is_finite() && own.min_element() >= 0.0));
    assert!((1..600).contains(&read.inspect(sound).count()));
}
