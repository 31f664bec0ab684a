//! An output never has frames from two runs.

use crate::desk::Desk;
use crate::takes::{files, warnings};

/// Another maker has baked six frames, and this one the first three.
fn with_two_bakes() -> Desk {
    let desk = Desk::with_falling_cube("");
    desk.ok("bake shot/p.ron --cache c");
    let maker = files(&desk.path("c"), "frame")[0].parent().unwrap().to_owned();
    std::fs::rename(&maker, maker.with_file_name("another")).unwrap();
    desk.ok("bake shot/p.ron --cache c --frames 1..3");
    desk
}

#[test]
fn a_shot_is_exported_from_the_one_maker_that_has_all_its_frames() {
    let desk = with_two_bakes();
    assert_eq!(warnings(&desk.ok("export shot/p.ron --cache c --frames 1..3 --out p.csv")), "");
    // Reading one of this maker's would now be noticed.
    let ours = files(&desk.path("c"), "frame")
        .into_iter()
        .filter(|file| !file.with_file_name("").ends_with("another"));
    ours.for_each(|file| std::fs::write(file, "").unwrap());
    let exported = desk.ok("export shot/p.ron --cache c --out p.csv");
    assert!(exported["frames_simulated"] == 0 && !warnings(&exported).contains("corrupt"), "{exported}");
}
