//! Self-tests whose worker is a shell script.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::*;

const SOUND: &str = r#"echo 'a driver prints a line'
echo '{"Measured":{"workload":"liquid","speeds":{"cpu_fixed":0,"cpu_per_item":4,"gpu_fixed":30,"gpu_per_item":1}}}'
echo '"Done"'"#;

/// A folder with the verdicts, and with a script that adds a line to `runs` each time.
struct Fixture(tempfile::TempDir);

impl Fixture {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn verdicts(&self) -> VerdictStore {
        VerdictStore(Some(self.0.path().join("gpu")))
    }

    fn runs(&self) -> usize {
        std::fs::read_to_string(self.0.path().join("runs")).unwrap_or_default().lines().count()
    }

    fn script(&self, body: &str) -> PathBuf {
        let path = self.0.path().join("worker");
        let text = format!(
            "#!/bin/sh\necho >> '{}/runs'\necho '{{\"Began\":\"smoke\"}}'\n{body}\n",
            self.0.path().display()
        );
        std::fs::write(path.with_extension("txt"), text).unwrap();
        // Another test's fork could inherit a file that we write, and the script would be too busy to run.
        let mut install = std::process::Command::new("install");
        assert!(install.arg(path.with_extension("txt")).arg(&path).status().unwrap().success());
        path
    }

    fn load_or_test(&self, body: &str) -> (Verdict, Option<Diagnostic>) {
        load_or_test(
            &self.verdicts(),
            &SelfTest::new(&self.script(body), &identity(), Depth::Short, &false.into()),
        )
        .unwrap()
    }
}

fn identity() -> AdapterIdentity {
    AdapterIdentity { key: "toy".into(), ..AdapterIdentity::default() }
}

#[test]
fn a_verdict_is_kept_for_its_own_adapter_and_its_speeds_are_what_placement_gets() {
    let fixture = Fixture::new();
    let (verdict, warning) = fixture.load_or_test(SOUND);
    assert_eq!((fixture.load_or_test("exit 1"), fixture.runs(), warning), ((verdict.clone(), None), 1, None));
    let mut demand = Demand { workload: "liquid", items: 100.0, ..Demand::default() };
    assert!(matches!(
        adapter_test(&verdict, &demand),
        AdapterTest::Passed { cpu_seconds: 400.0, gpu_seconds: 130.0 }
    ));
    assert_eq!(verdict.speeds["liquid"].break_even(), Some(10.0));
    demand.workload = "smoke";
    assert!(matches!(adapter_test(&verdict, &demand), AdapterTest::Failed(_)));
    let other = AdapterIdentity { key: "other".into(), ..identity() };
    assert_eq!(fixture.verdicts().status(&other), TestStatus::Unfinished(0));

    std::fs::write(fixture.0.path().join("gpu/toy.json"), "{\"adap").unwrap();
    assert_eq!((fixture.load_or_test(SOUND).0, fixture.runs()), (verdict, 2), "a damaged file is no verdict");
}

#[test]
fn a_crash_is_a_verdict() {
    let fixture = Fixture::new();
    let failure = fixture.load_or_test("kill -KILL $$").0.failure.unwrap();
    assert!(failure.contains("at `smoke` (the test crashed"), "{failure}");
    assert_eq!((fixture.load_or_test(SOUND).0.failure, fixture.runs()), (Some(failure), 1));
}

#[test]
fn a_hang_is_a_verdict() {
    let fixture = Fixture::new();
    let script = fixture.script("exec cat");
    let hasty = |test: SelfTest| {
        load_or_test(&fixture.verdicts(), &SelfTest { hang_timeout: Duration::from_millis(200), ..test })
    };
    let failure =
        hasty(SelfTest::new(&script, &identity(), Depth::Short, &false.into())).unwrap().0.failure.unwrap();
    assert!(failure.contains("it hung"), "{failure}");
    assert_eq!(fixture.load_or_test(SOUND).0.failure, Some(failure));
}

#[test]
fn cancelling_is_no_verdict_but_tests_that_never_end_are_not_tried_for_ever() {
    let fixture = Fixture::new();
    let script = fixture.script("exec cat");
    for run in 1..=MOST_UNFINISHED as usize + 1 {
        let cancel = AtomicBool::new(false);
        std::thread::scope(|scope| {
            let waiting = scope.spawn(|| {
                load_or_test(&fixture.verdicts(), &SelfTest::new(&script, &identity(), Depth::Short, &cancel))
            });
            while fixture.runs() < run && !waiting.is_finished() {
                std::thread::yield_now();
            }
            // This is what a frozen machine would leave.
            let during = fixture.verdicts().status(&identity());
            cancel.store(true, Ordering::Relaxed);
            assert!(waiting.join().unwrap().is_err() && during == TestStatus::Unfinished(1));
        });
    }
    fixture.verdicts().keep(&identity(), TestStatus::Unfinished(MOST_UNFINISHED)).unwrap();
    assert!(fixture.load_or_test(SOUND).0.failure.unwrap().contains("never ended"));
    fixture.verdicts().keep(&identity(), TestStatus::Unfinished(MOST_UNFINISHED - 1)).unwrap();
    assert_eq!(fixture.load_or_test(SOUND).0.failure, None);
}

#[test]
fn a_device_or_program_that_is_not_there_now_is_tried_again_later() {
    let fixture = Fixture::new();
    assert!(
        fixture
            .load_or_test(r#"echo '{"Unavailable":"it is busy"}'"#)
            .0
            .failure
            .unwrap()
            .contains("it is busy")
    );
    let missing = load_or_test(
        &fixture.verdicts(),
        &SelfTest::new(Path::new("/"), &identity(), Depth::Short, &false.into()),
    );
    assert!(missing.unwrap().0.failure.unwrap().contains("does not start"));
    assert_eq!(fixture.load_or_test(SOUND).0.failure, None);
}

#[test]
fn a_folder_that_cannot_be_written_stops_nothing() {
    let fixture = Fixture::new();
    std::fs::write(fixture.0.path().join("gpu"), "a file is in the way").unwrap();
    let (verdict, warning) = fixture.load_or_test(SOUND);
    assert!(verdict.failure.is_none() && warning.unwrap().message().contains("cannot be kept"));
}

#[test]
fn runs_side_by_side_share_one_test() {
    let fixture = Fixture::new();
    let script = fixture.script(&format!("sleep 0.2\n{SOUND}"));
    let run = || {
        load_or_test(&fixture.verdicts(), &SelfTest::new(&script, &identity(), Depth::Short, &false.into()))
            .unwrap()
    };
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(run))));
    assert_eq!(fixture.runs(), 1);
}
