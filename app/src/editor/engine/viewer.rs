//! Makes the picture and the probe values of the latest frame up to the playhead, and measures the others when idle.

use std::sync::Arc;

use flotsam_formats::{Shot, WaterMesh};
use flotsam_graph::{Diagnostic, Evaluator, Program, Record, Role};

use super::{Board, Interest, Shared, View, guarded};
use crate::shot::Moment;

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Show,
    /// The first frame is also wanted while the playhead is elsewhere.
    FirstShot,
    Measure,
}

#[derive(Clone)]
struct Wanted {
    program: Arc<Program>,
    epoch: u32,
    frame: i32,
    interest: Interest,
    purpose: Purpose,
    /// Of a live preview. Other frames are in the cache.
    records: Option<Vec<Record>>,
}

pub(super) fn run(shared: &Shared) {
    // What one remembers of earlier frames must not reach another's.
    let (mut evaluators, mut last): ([Evaluator; 3], _) = Default::default();
    let mut epoch = 0;
    while let Some(wanted) = shared.next(&shared.cancel_view, |board| choose(board, Option::as_ref(&last))) {
        let Some(records) = records(&wanted, shared) else { continue };
        let Wanted { program, frame, .. } = &wanted;
        if std::mem::replace(&mut epoch, wanted.epoch) != wanted.epoch {
            evaluators = Default::default();
        }
        if wanted.records.is_none() {
            evaluators[2] = Evaluator::default();
        }
        let evaluator = &mut evaluators
            [if wanted.records.is_some() { 2 } else { usize::from(wanted.purpose == Purpose::Measure) }];
        let mut diagnostics: Vec<_> =
            records.iter().flat_map(|(task, record)| program.frame_warnings(*task, *frame, record)).collect();
        let mut moment = Moment {
            program,
            evaluator,
            frame: *frame,
            records: &records,
            cancel: &shared.cancel_view,
            warnings: &mut diagnostics,
        };
        let probes = guarded(|| Ok(measure(&mut moment))).unwrap_or_default();
        shared.post(|board| {
            if board.status.is_running(program) && board.faults.epoch == epoch && wanted.records.is_none() {
                Arc::make_mut(&mut board.status.readings)
                    .insert(*frame, probes.iter().map(|(_, value)| *value).collect());
            }
        });
        if wanted.purpose != Purpose::Measure {
            let view = guarded(|| look(&wanted, &mut moment, probes));
            publish(&wanted, view, diagnostics, shared);
            weigh(&wanted, &records, shared);
            last = Some(wanted);
        }
    }
}

fn records(Wanted { program, frame, records, .. }: &Wanted, shared: &Shared) -> Option<Vec<(usize, Record)>> {
    let simulations = program.plan().with_role(Role::Simulation).into_iter();
    if let Some(records) = records {
        return Some(simulations.zip(records.iter().cloned()).collect());
    }
    let found: Option<_> = simulations
        .map(|simulation| Some((simulation, program.cached(&shared.cache, simulation, *frame)?)))
        .collect();
    if found.is_none() {
        // It has left the cache, or its file is damaged: the simulator makes it again.
        shared.post(|board| {
            let place = (frame - program.plan().timeline.start) as usize;
            let is_current = board.status.is_running(program);
            Arc::make_mut(&mut board.status.held).get_mut(place).filter(|_| is_current).map(Option::take);
        });
    }
    found
}

fn publish(
    wanted: &Wanted,
    view: Result<View, Diagnostic>,
    mut diagnostics: Vec<Diagnostic>,
    shared: &Shared,
) {
    let is_first = wanted.frame == wanted.program.plan().timeline.start;
    let first_shot = view.as_ref().ok().filter(|_| is_first).map(|view| in_main_memory(&view.shot));
    shared.post_times(&wanted.program);
    shared.post(|board| {
        if first_shot.is_some() && board.status.is_running(&wanted.program) {
            board.status.first_shot = first_shot;
        }
        match view {
            Ok(view) if wanted.purpose == Purpose::Show => board.status.view = Some(Arc::new(view)),
            Ok(_) => {}
            Err(error) => diagnostics.push(error),
        }
        diagnostics.retain(|new| !board.status.run_diagnostics.iter().any(|known| known.repeats(new)));
        board.status.view_diagnostics = diagnostics;
    });
}

/// Now and then, since frames grow as liquid is poured and smoke spreads.
fn weigh(wanted: &Wanted, records: &[(usize, Record)], shared: &Shared) {
    if wanted.records.is_none() && (shared.board().status.frame_bytes.is_none() || wanted.frame % 48 == 0) {
        let bytes =
            records.iter().filter_map(|(task, record)| wanted.program.stored_bytes(*task, record).ok()).sum();
        shared.post(|board| {
            if board.status.is_running(&wanted.program) {
                board.status.frame_bytes = board.status.frame_bytes.max(Some(bytes));
            }
        });
    }
}

/// So that the window can look at its water without waiting for the GPU.
fn in_main_memory(shot: &Shot) -> Arc<Shot> {
    let mut shot = shot.clone();
    shot.waters.retain_mut(|water| {
        water.surface.fetch().map(|surface| water.surface = WaterMesh::Host(surface)).is_ok()
    });
    Arc::new(shot)
}

fn choose(board: &Board, last: Option<&Wanted>) -> Option<Wanted> {
    let status = &board.status;
    let start = board.status.timeline().start;
    let program = status.program.clone()?;
    let playhead = board.playhead.max(start);
    let has_tried =
        last.is_some_and(|last| Arc::ptr_eq(&last.program, &program) && last.epoch == board.faults.epoch);
    let wanted = |frame, purpose, records| Wanted {
        program: program.clone(),
        epoch: board.faults.epoch,
        frame,
        interest: board.interest.clone(),
        purpose,
        records,
    };
    let is_new = |new: &Wanted| {
        let is_same = |last: &Wanted| {
            (last.purpose, last.frame, &last.interest, last.records.is_some())
                == (new.purpose, new.frame, &new.interest, new.records.is_some())
        };
        !(has_tried && last.is_some_and(is_same))
    };
    if let Some(live) = &board.live {
        let (frame, records) = live.frames.iter().rfind(|(frame, _)| *frame <= playhead)?;
        return Some(wanted(*frame, Purpose::Show, Some(records.clone()))).filter(is_new);
    }
    let shown = status.last_held(playhead)?;
    if status.first_shot.is_none() && status.held_at(start).is_some() && !has_tried && shown != start {
        return Some(wanted(start, Purpose::FirstShot, None));
    }
    Some(wanted(shown, Purpose::Show, None)).filter(is_new).or_else(|| {
        let frames = (start..).zip(status.held.iter()).take_while(|_| board.interest.plots);
        let mut unread =
            frames.filter(|(frame, held)| held.is_some() && !status.readings.contains_key(frame));
        unread.next().map(|(frame, _)| wanted(frame, Purpose::Measure, None))
    })
}

fn measure(moment: &mut Moment) -> Vec<(String, f64)> {
    let plan = moment.program.plan();
    let read = |probe: usize| {
        (
            plan.tasks[probe].name.clone(),
            moment.probe(probe).map_err(|error| moment.warnings.push(error)).unwrap_or(f64::NAN),
        )
    };
    plan.with_role(Role::Probe).into_iter().map(read).collect()
}

fn look(
    Wanted { interest, records: live, .. }: &Wanted,
    moment: &mut Moment,
    probes: Vec<(String, f64)>,
) -> Result<View, Diagnostic> {
    let plan = moment.program.plan();
    let records = moment.records;
    let cancel = moment.cancel;
    let pictures = plan.with_role(Role::Picture);
    let picked = pictures.iter().find(|&&task| Some(&plan.tasks[task].name) == interest.picture.as_ref());
    let shot = moment.shot(picked.or(pictures.first()).copied())?;
    let frames = moment.frames()?;
    let shot = interest.sight.apply(shot, &frames, cancel)?;
    let ledger = |((task, _), frame): (&(usize, Record), _)| {
        Some((plan.tasks[*task].name.clone(), flotsam_nodes::litres(frame, cancel)?))
    };
    Ok(View {
        frame: moment.frame,
        shot: interest.section.map_or_else(|| shot.clone(), |section| Arc::new(section.apply(&shot))),
        probes,
        particles: records.iter().map(|(_, record)| record.particles()).sum(),
        foreign_maker: records.iter().find_map(|(_, record)| record.foreign_maker().map(str::to_owned)),
        is_preview: live.is_some(),
        ledgers: records.iter().zip(&frames).filter(|_| interest.ledgers).filter_map(ledger).collect(),
    })
}
