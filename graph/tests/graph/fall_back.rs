//! When the CPU takes over, the caller ends up with the frames of one unbroken run.

use flotsam_graph::{Device, Diagnostic, Lane};

use crate::lab::{Lab, bake};

#[test]
fn the_frames_since_the_checkpoint_are_given_again_wherever_the_fault_shows() {
    for (fault_in, has_cache) in
        ["step", "encode", "read"].into_iter().map(|what| (what, true)).chain([("step", false)])
    {
        let lab = Lab::new(move |_, doing, frame, lane| {
            match lane == Lane::Gpu && doing == fault_in && frame >= 15 {
                true => Err(Diagnostic::device_fault("the GPU broke")),
                false => Ok(()),
            }
        });
        let folder = tempfile::tempdir().unwrap();
        let program = lab.program(Device::Auto, "").unwrap();
        let baked = bake(&program, 1, 30, has_cache.then_some(folder.path())).unwrap();
        // A reading is the number of steps that the GPU took, and the checkpoint is ten steps in.
        let on_gpu = if has_cache { 10 } else { 0 };
        assert_eq!(baked.readings, (0..30).map(|steps| on_gpu.min(steps)).collect::<Vec<_>>(), "{fault_in}");
    }
}
