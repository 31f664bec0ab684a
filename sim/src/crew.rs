//! Parallel maps for passes that last only microseconds.
//!
//! A solver's step is hundreds of such passes. So the pool's other threads spin from one to the next as a
//! team of workers, and each starts on the same range of the items every time, which is still in its cache. A
//! thread that has finished its range steals from the others.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};
use std::time::{Duration, Instant};

/// How long a thread spins for another before it gives up its core.
const SPIN_LIMIT: Duration = Duration::from_micros(100);
/// A worker leaves the team after this long, since its thread may have joined in the middle of other work.
const WORKER_LIFETIME: Duration = Duration::from_millis(4);

/// Until a pass is this old, no thread steals from a range that is begun. Moving it between caches would take
/// longer.
const STEAL_DELAY: Duration = Duration::from_micros(60);
/// A chunk is one part in this many of what is left of a range. Each lock waits for all its stores, so few
/// chunks are better.
const CHUNK_DIVISOR: usize = 3;

/// Keeps what threads write apart, by two cache lines since they are fetched in pairs.
#[derive(Default)]
#[repr(align(128))]
struct CachePadded<T>(T);

type Pass<'a> = &'a (dyn Fn() + Sync);

#[derive(Default)]
struct Team {
    /// A worker holds the lock for as long as it works on the pass.
    pass: CachePadded<RwLock<Option<Pass<'static>>>>,
    /// How many passes have been posted.
    passes: CachePadded<AtomicUsize>,
    /// How many workers are running, or waiting for a thread.
    workers: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

thread_local! {
    /// The team that this thread leads.
    static TEAM: Arc<Team> = Arc::default();
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
    static IS_IN_PASS: Cell<bool> = const { Cell::new(false) };
}

/// The order and the chunks in which threads take some items. The results do not depend on it.
#[derive(Clone, Copy)]
pub(crate) struct Schedule<'a> {
    /// The fewest that a thread takes at a time.
    grain: usize,
    /// The numbers of the items, in the order that they are shared out. `None` is all of them in turn.
    turns: Option<&'a [u32]>,
}

impl From<usize> for Schedule<'_> {
    fn from(grain: usize) -> Self {
        Self { grain: grain.max(1), turns: None }
    }
}

impl<'a> Schedule<'a> {
    /// Only the items with these numbers, of which each thread gets a range.
    pub fn listed(turns: &'a [u32], grain: usize) -> Self {
        Self { turns: Some(turns), ..grain.into() }
    }
}

/// What `work` makes of each item and its number, in order.
pub(crate) fn map<'a, T: Send, R: Send>(
    items: impl Iterator<Item = T>,
    schedule: impl Into<Schedule<'a>>,
    work: impl Fn(usize, T) -> R + Sync,
) -> Vec<R> {
    map_with(items, schedule, || (), |(), number, item| work(number, item))
}

/// Like [`map`], where each thread has a `scratch` of its own.
pub(crate) fn map_with<'a, T: Send, S, R: Send>(
    items: impl Iterator<Item = T>,
    schedule: impl Into<Schedule<'a>>,
    scratch: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, usize, T) -> R + Sync,
) -> Vec<R> {
    map_all(items.map(Some).collect(), schedule.into(), &scratch, &work)
}

fn map_all<T: Send, S, R: Send>(
    mut items: Vec<Option<T>>,
    schedule: Schedule,
    scratch: &(dyn Fn() -> S + Sync),
    work: &(dyn Fn(&mut S, usize, T) -> R + Sync),
) -> Vec<R> {
    let number = |turn: usize| schedule.turns.map_or(turn, |turns| turns[turn] as usize);
    let count = schedule.turns.map_or(items.len(), <[u32]>::len);
    let mut slots: Vec<_> = (0..count).map(|turn| (items[number(turn)].take(), None)).collect();
    share_out(&mut slots, schedule.grain, &|next| {
        let mut workspace = None;
        while let Some((first, slots)) = next() {
            for (turn, (item, result)) in (first..).zip(slots) {
                *result =
                    item.take().map(|item| work(workspace.get_or_insert_with(scratch), number(turn), item));
            }
        }
    });
    let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();
    slots.into_iter().enumerate().for_each(|(turn, (_, result))| results[number(turn)] = result);
    results.into_iter().flatten().collect()
}

/// Hands out some slots, with the number of the first.
type Next<'a, 's, T> = &'a mut dyn FnMut() -> Option<(usize, &'s mut [T])>;

/// Each thread works through its own range from the front, and then through the others' from the back.
fn share_out<'s, T: Send>(slots: &'s mut [T], grain: usize, work: &(dyn Fn(Next<'_, 's, T>) + Sync)) {
    let count = slots.len();
    let threads = rayon::current_num_threads().min(count / grain);
    if threads < 2 || IS_IN_PASS.get() {
        let mut all = Some((0, slots));
        return work(&mut || all.take());
    }
    let range_length = count.div_ceil(threads);
    let ranges: Vec<_> = (0..)
        .step_by(range_length)
        .zip(slots.chunks_mut(range_length))
        .map(|range| CachePadded(Mutex::new(range)))
        .collect();
    let pass = || {
        let thread = rayon::current_thread_index().unwrap_or(threads - 1);
        let mut emptied = 0;
        let start = Instant::now();
        work(&mut || {
            while emptied < ranges.len() {
                let (first, left) = &mut *lock(&ranges[(thread + emptied) % ranges.len()].0);
                let chunk = (left.len() / CHUNK_DIVISOR).max(grain).min(left.len());
                let is_begun_by_another = emptied > 0 && *first % range_length > 0;
                if chunk == 0 || (is_begun_by_another && start.elapsed() < STEAL_DELAY) {
                    emptied += 1;
                } else if emptied == 0 {
                    return Some((std::mem::replace(first, *first + chunk), left.split_off_mut(..chunk)?));
                } else {
                    return Some((*first + left.len() - chunk, left.split_off_mut(left.len() - chunk..)?));
                }
            }
            None
        });
    };
    TEAM.with(|team| team.lead(threads - 1, &pass));
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Team {
    /// Runs `pass` here, and on any workers that get to it in time.
    ///
    /// Safe code would start and join its tasks anew for each pass. On two threads that takes 7% longer in a small dam
    /// break.
    #[expect(unsafe_code)]
    fn lead(self: &Arc<Self>, workers: usize, pass: Pass) {
        struct PassGuard<'a>(&'a Team);
        impl Drop for PassGuard<'_> {
            fn drop(&mut self) {
                self.0.post(None);
            }
        }
        let guard = PassGuard(self);
        // SAFETY: workers use the reference only while they hold the lock. `guard` takes it back under that lock
        // before this function returns or unwinds.
        self.post(Some(unsafe { std::mem::transmute::<Pass<'_>, Pass<'static>>(pass) }));
        self.passes.0.fetch_add(1, Relaxed);
        for _ in self.workers.load(Relaxed)..workers {
            self.workers.fetch_add(1, Relaxed);
            let team = self.clone();
            rayon::spawn(move || team.work());
        }
        self.run_pass(pass);
        drop(guard);
        let panic = lock(&self.panic).take();
        if let Some(panic) = panic {
            resume_unwind(panic);
        }
    }

    /// Waits until no worker is busy on the last pass.
    fn post(&self, pass: Option<Pass<'static>>) {
        let mut since = None;
        while since.is_none_or(|since: Instant| since.elapsed() < SPIN_LIMIT) {
            if let Ok(mut posted) = self.pass.0.try_write() {
                *posted = pass;
                return;
            }
            since.get_or_insert_with(Instant::now);
            std::hint::spin_loop();
        }
        *self.pass.0.write().unwrap_or_else(PoisonError::into_inner) = pass;
    }

    fn run_pass(&self, pass: Pass) {
        let was_in_pass = IS_IN_PASS.replace(true);
        if let Err(panic) = catch_unwind(AssertUnwindSafe(pass)) {
            *lock(&self.panic) = Some(panic);
        }
        IS_IN_PASS.set(was_in_pass);
    }

    fn work(self: Arc<Self>) {
        // A thread that picks this up while it leads a team or works in one would only wait for itself.
        if !(TEAM.with(|led| Arc::ptr_eq(led, &self)) || IS_IN_PASS.get() || IS_WORKER.replace(true)) {
            let start = Instant::now();
            let mut seen = 0;
            let mut now = start;
            let mut last_work = start;
            while now - last_work < SPIN_LIMIT && now - start < WORKER_LIFETIME {
                let passes = self.passes.0.load(Relaxed);
                let is_new = std::mem::replace(&mut seen, passes) != passes;
                if is_new
                    && let Ok(posted) = self.pass.0.try_read()
                    && let Some(pass) = *posted
                {
                    self.run_pass(pass);
                }
                // Between passes the leader may use the pool in the usual way.
                let has_worked = is_new || rayon::yield_now() == Some(rayon::Yield::Executed);
                now = Instant::now();
                last_work = if has_worked { now } else { last_work };
            }
            IS_WORKER.set(false);
        }
        self.workers.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use rayon::prelude::*;

    use super::*;

    fn pool(threads: usize) -> rayon::ThreadPool {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
    }

    #[test]
    fn every_item_is_taken_once_whoever_leads_and_however_maps_nest() {
        let check = |count: usize| {
            let mut values = vec![0; count];
            let numbers = map(values.iter_mut(), 1 + count % 4, |number, value| {
                *value += map(0..4, 1, |_, item| item).into_par_iter().sum::<usize>();
                number
            });
            assert_eq!((numbers, values), ((0..count).collect(), vec![6; count]));
        };
        (0..50).for_each(check);
        for threads in [1, 2, 5] {
            pool(threads).install(|| (0..200).into_par_iter().for_each(check));
        }
    }

    #[test]
    fn a_schedule_changes_the_order_and_not_the_results() {
        let turns = |schedule: Schedule| {
            let taken = Mutex::new(Vec::new());
            let results = map(10..15, schedule, |number, item| {
                lock(&taken).push(number);
                item
            });
            (taken.into_inner().unwrap(), results)
        };
        let listed = Schedule::listed(&[4, 0, 3], 1);
        assert_eq!(pool(1).install(|| turns(listed)), (vec![4, 0, 3], vec![10, 13, 14]));
        assert_eq!(pool(3).install(|| turns(listed)).1, [10, 13, 14]);
    }

    #[test]
    fn a_workers_panic_reaches_the_leader_and_the_team_goes_on() {
        pool(2).install(|| {
            let leader = rayon::current_thread_index();
            let both = Barrier::new(2);
            let failed = catch_unwind(|| {
                map(0..2, 1, |_, _| {
                    both.wait();
                    assert_eq!(rayon::current_thread_index(), leader);
                })
            });
            assert!(failed.is_err());
            assert_eq!(map(0..9, 1, |_, item| item).len(), 9);
        });
    }
}
