use flotsam_graph::*;

use crate::lab::*;

type Change = fn(&mut Lab);

fn quiet() -> Lab {
    Lab::new(|_, _, _, _| Ok(()))
}

#[test]
fn a_stage_is_placed_by_wish_size_adapter_and_limits() {
    let none: Change = |lab| lab.adapter = None;
    let software: Change = |lab| lab.adapter.as_mut().unwrap().is_software = true;
    let tight: Change = |lab| lab.adapter.as_mut().unwrap().memory = Some(40_000_000);
    let usual: Change = |_| {};
    let cases = [
        (usual, Device::Auto, "", "gpu: it is large enough"),
        (usual, Device::Auto, r#""megabytes": 1"#, "cpu: it is too small"),
        (
            usual,
            Device::Auto,
            r#""megabytes": 200"#,
            "cpu: it needs a buffer of 200 MB, and Toy allows 100 MB, warned",
        ),
        (tight, Device::Auto, "", "cpu: it needs about 30 MB of GPU memory, and may use 20 MB, warned"),
        (none, Device::Auto, "", "cpu: no graphics adapter"),
        (software, Device::Auto, "", "cpu: Toy is a software adapter"),
        (software, Device::Gpu, r#""megabytes": 1"#, "gpu: `--device` asks"),
        (software, Device::Auto, r#""device": "gpu""#, "gpu: the node's `device` asks"),
        (usual, Device::Auto, r#""device": "cpu""#, "cpu: the node's `device` asks"),
        (usual, Device::Cpu, r#""device": "gpu""#, "cpu: `--device` asks for it, warned"),
        (
            none,
            Device::Gpu,
            "",
            "node `a`: it cannot run on the GPU, though `--device` asks for it: no graphics adapter",
        ),
        (
            usual,
            Device::Auto,
            r#""device": "gpu", "megabytes": 200"#,
            "node `a`: it cannot run on the GPU, though the node's",
        ),
    ];
    for (change, device, params, expected) in cases {
        let mut lab = quiet();
        change(&mut lab);
        let found = lab.program(device, params).map_or_else(
            |error| error.to_string(),
            |program| {
                let Placement { lane, reason, .. } =
                    program.pipeline(None, &Cache::new(0, None)).stages.remove(0).placement;
                format!(
                    "{}: {reason}{}",
                    lane.name(),
                    if program.warnings().is_empty() { "" } else { ", warned" }
                )
            },
        );
        assert!(
            found.starts_with(expected) && found.ends_with("warned") == expected.ends_with("warned"),
            "{found}"
        );
    }
}

#[test]
fn a_buffer_crosses_once_for_all_its_readers_on_the_other_device() {
    let transfers = |device, cache_size| {
        let pipeline = quiet().program(device, "").unwrap().pipeline(None, &Cache::new(cache_size, None));
        pipeline
            .transfers
            .iter()
            .map(|transfer| (transfer.buffer.clone(), transfer.to, transfer.phase))
            .collect::<Vec<_>>()
    };
    let back = |buffer: &str| (buffer.to_owned(), Lane::Cpu, Phase::Frame);
    assert_eq!(transfers(Device::Cpu, 1), []);
    assert_eq!(transfers(Device::Gpu, 0), [back("a")], "only the reader needs a frame");
    assert_eq!(transfers(Device::Gpu, 1), [back("a"), back("b")], "the cache needs both");
}

#[test]
fn a_nodes_device_is_not_in_the_key_and_each_device_keeps_its_own_bake() {
    let folder = tempfile::tempdir().unwrap();
    let simulated = |device, params| {
        bake(&quiet().program(device, params).unwrap(), 1, 5, Some(folder.path())).unwrap().simulated
    };
    assert_eq!(simulated(Device::Auto, ""), 5);
    assert_eq!(simulated(Device::Auto, r#""device": "gpu""#), 0);
    assert_eq!(simulated(Device::Cpu, ""), 5);
    assert_eq!(simulated(Device::Gpu, ""), 0);
}

/// A GPU that cannot do `what` from `frame` on.
fn failing(what: &'static str, from: i32) -> Lab {
    Lab::new(move |_, doing, frame, lane| match lane == Lane::Gpu && doing == what && frame >= from {
        true => Err(Diagnostic::device_fault("the GPU broke")),
        false => Ok(()),
    })
}

#[test]
fn under_auto_the_cpu_goes_on_from_the_last_checkpoint_wherever_the_fault_shows() {
    for what in ["step", "encode", "read"] {
        let folder = tempfile::tempdir().unwrap();
        let run = || {
            bake(&failing(what, 15).program(Device::Auto, "").unwrap(), 1, 30, Some(folder.path())).unwrap()
        };
        let baked = run();
        assert_eq!((baked.readings.len(), baked.readings[13], baked.readings[29]), (30, 10, 10), "{what}");
        assert!(
            baked.warnings[0]
                .contains("frame 15: the GPU broke. Going on with the CPU from the checkpoint at frame 11"),
            "{baked:?}"
        );

        let program = quiet().program(Device::Gpu, "").unwrap();
        let cache = Cache::new(0, Some(folder.path().to_owned()));
        let maker = |frame| program.cached(&cache, 0, frame).unwrap().foreign_maker().map(str::to_owned);
        assert_eq!((maker(14), maker(30)), (None, Some("cpu-r0-from-gpu-r0-at-11".into())), "{what}");
        let again = run();
        assert_eq!(
            (again.simulated, again.readings[13]),
            (0, 10),
            "a later run follows the branch, with no jump"
        );
        assert!(again.warnings[0].contains("after frame 11"), "{again:?}");
    }
}

#[test]
fn with_no_checkpoint_the_cpu_starts_again() {
    let baked = bake(&failing("step", 15).program(Device::Auto, "").unwrap(), 1, 20, None).unwrap();
    assert_eq!((baked.readings.len(), baked.readings[19]), (20, 0));
    assert!(baked.warnings[0].contains("from the first frame"), "{baked:?}");
}

#[test]
fn under_gpu_a_fault_is_an_error_and_finished_frames_are_kept() {
    for what in ["step", "encode", "read"] {
        let folder = tempfile::tempdir().unwrap();
        let error = bake(&failing(what, 15).program(Device::Gpu, "").unwrap(), 1, 30, Some(folder.path()))
            .unwrap_err();
        assert!(error.frame() == Some(15) && error.message().starts_with("the GPU broke"), "{error}");
        assert_eq!(
            bake(&quiet().program(Device::Gpu, "").unwrap(), 1, 14, Some(folder.path())).unwrap().simulated,
            0
        );
    }
}
