//! Rendered files, snapshots, and what a picture may cost the solvers.

use std::io::Cursor;

use flotsam_formats::encode_png;
use flotsam_scene::Image;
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
        let picture = gpu.picture(&run.shot().unwrap()).unwrap();
        let path = in_repository(&format!("tests/data/snapshots/{name}.png"));
        if std::env::var("FLOTSAM_SNAPSHOTS").as_deref() == Ok("update") {
            std::fs::write(&path, encode_png(160, 100, &picture).unwrap()).unwrap();
        }
        // Drivers differ a little in every pixel, and a lot in a few.
        let stored = pixels(std::fs::read(path).unwrap());
        let changed = picture.iter().zip(stored).filter(|(byte, stored)| byte.abs_diff(*stored) > 12).count();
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
        flotsam_formats::read_image(&std::fs::read(desk.path("a.exr")).unwrap()).unwrap()
    });
    assert!(bright.is_hdr && bright.size == [96, 60] && bright.pixels.iter().any(|pixel| pixel.y > 2.0));
    assert!(
        plain.pixels.iter().zip(bright.pixels).all(|(plain, bright)| bright.abs_diff_eq(8.0 * plain, 1e-3))
    );
}

#[test]
fn a_movie_is_h264_in_bt709_with_every_frame_even_with_odd_sides_and_an_odd_name() {
    const TEST: &str = "the test of a movie's codec, colours, rate and size";
    let desk = Desk::new();
    let tool = |program: &str, line: &str| {
        std::process::Command::new(program).args(line.split(' ')).current_dir(desk.path("")).output()
    };
    if let Err(why) = tool("ffprobe", "-version") {
        return skip(TEST, "ffmpeg", why);
    }
    if gpu_or_skip(TEST).is_none() {
        return;
    }
    let settings = "--set render.width=97 --set render.height=61 --set timeline.fps=23.976";
    assert_eq!(
        desk.ok(&format!("render scene.ron --frames 3..7 {settings} --out=-a%s.mp4"))["files"][0],
        "-a%s.mp4"
    );
    let entries = "codec_name,width,height,color_space,color_transfer,color_primaries,r_frame_rate,nb_frames";
    let probed = tool("ffprobe", &format!("-v error -show_entries stream={entries} -of csv=p=0 ./-a%s.mp4"));
    assert_eq!(
        String::from_utf8_lossy(&probed.unwrap().stdout).trim(),
        "h264,98,62,bt709,iec61966-2-1,bt709,24000/1001,5"
    );

    let luma =
        tool("ffmpeg", "-v error -i ./-a%s.mp4 -frames:v 1 -pix_fmt gray -f rawvideo -").unwrap().stdout;
    let row = |y: usize| luma[98 * y..][..98].iter().map(|&value| f64::from(value)).sum::<f64>() / 98.0;
    let column = |x: usize| luma[x..].iter().step_by(98).map(|&value| f64::from(value)).sum::<f64>() / 62.0;
    for [last, added] in [[row(60), row(61)], [column(96), column(97)]] {
        assert!(last > 20.0 && (added - last).abs() < 3.0, "{last} is followed by {added}");
    }
}

#[cfg(unix)]
#[test]
fn an_ffmpeg_without_h264_is_refused_before_any_work() {
    use std::os::unix::fs::PermissionsExt;
    let desk = Desk::new();
    std::fs::write(desk.path("ffmpeg"), "#!/bin/sh\necho ' V.S... mpeg4  MPEG-4 part 2'\n").unwrap();
    std::fs::set_permissions(desk.path("ffmpeg"), PermissionsExt::from_mode(0o755)).unwrap();
    let output = desk
        .command("render scene.ron --out a.mp4 --cache kept")
        .env("PATH", desk.path(""))
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && said.contains("libx264"), "{said}");
    assert!(!desk.path("a.mp4").exists() && !desk.path("kept").exists());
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
    let mut random = fastrand::Rng::with_seed(3);
    let light = flotsam_formats::read_image(include_bytes!("../../data/dusk.hdr")).unwrap();
    let files = [
        include_bytes!("../../data/dusk.hdr").to_vec(),
        flotsam_formats::encode_exr(32, 16, &light.pixels).unwrap(),
        encode_png(4, 4, &[99; 64]).unwrap(),
    ];
    let read = files.iter().cycle().take(600).filter_map(|file| {
        flotsam_formats::read_image(&crate::meshes::damaged(file.clone(), &mut random)).ok()
    });
    let images: Vec<Image> = read.collect();
    for image in &images {
        assert!(image.pixels.iter().all(|pixel| pixel.is_finite() && pixel.min_element() >= 0.0));
    }
    assert!((1..600).contains(&images.len()));
}
