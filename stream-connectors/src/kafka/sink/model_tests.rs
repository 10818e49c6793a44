//! The commit logic against a model of Kafka's transaction rules, with a crash at every step.

use std::cell::RefCell;
use std::collections::HashMap;
use std::mem::take;
use std::rc::Rc;
use std::time::Instant;

use stream_operators::codec::Bytes;
use stream_operators::{BoxError, Promise, StateMismatch};

use super::exactly_once::{Leeway, Owner, ParcelWriter, recover};
use super::message::Outgoing;
use super::transactions::{Marker, Transactions};

const RECORDS: u8 = 9;
const RECORDS_PER_CHECKPOINT: u8 = 3;
/// So a parcel can take more than one.
const RECORDS_PER_TRANSACTION: usize = 2;
/// The checkpoint after this many records cannot be written, so the next one holds two parcels of a writer.
const UNWRITTEN_CHECKPOINT: u8 = 3;

const SETS_ASIDE: Leeway = Leeway { resends_if_unsure: false, sets_aside: true };

/// What the brokers keep for one transactional id.
#[derive(Default)]
struct IdState {
    epoch: u32,
    open: Option<(Vec<u8>, Option<Marker>)>,
    marker: Option<Marker>,
}

/// What becomes of the request that is under way when the job dies.
#[derive(Clone, Copy, Debug, PartialEq)]
enum LastRequest {
    Lost,
    /// It takes effect, and the answer is lost.
    Done,
    /// It reaches the broker after this many steps of the next run.
    Delayed(usize),
}

#[derive(Clone, Copy, Debug)]
struct Crash {
    step: usize,
    last_request: LastRequest,
}

type Request = Box<dyn FnOnce(&mut Model) -> Result<(), BoxError>>;

#[derive(Default)]
struct Model {
    ids: HashMap<String, IdState>,
    /// What a reader with `read_committed` sees.
    visible: Vec<u8>,
    /// The records that the brokers never take.
    refused: Vec<u8>,
    /// The latest complete checkpoint: the source's position, the sink's promises, and the side output so far.
    checkpoint: (u8, Vec<Promise>, Vec<u8>),
    steps: usize,
    crash: Option<Crash>,
    delayed: Vec<(usize, Request)>,
}

#[derive(Clone, Default)]
struct World(Rc<RefCell<Model>>);

#[derive(Debug, thiserror::Error)]
#[error("crashed")]
struct Crashed;

impl World {
    fn step(&self, request: Request) -> Result<(), BoxError> {
        let model = &mut *self.0.borrow_mut();
        for (wait, delayed) in take(&mut model.delayed) {
            match wait.checked_sub(1) {
                Some(wait) => model.delayed.push((wait, delayed)),
                // Whoever would get the answer is dead.
                None => drop(delayed(model)),
            }
        }
        model.steps += 1;
        match model.crash.filter(|crash| crash.step + 1 == model.steps).map(|crash| crash.last_request) {
            None => return request(model),
            Some(LastRequest::Lost) => {}
            Some(LastRequest::Done) => request(model)?,
            Some(LastRequest::Delayed(wait)) => model.delayed.push((wait, request)),
        }
        Err(Crashed.into())
    }

    fn connect(&self, owner: &Owner) -> Producer {
        Producer { world: self.clone(), id: owner.transactional_id.clone(), epoch: 0, sent: Vec::new() }
    }

    fn writer(&self, subtask: u8) -> Result<ParcelWriter<Producer>, BoxError> {
        let owner = Owner { transactional_id: format!("job-{subtask}"), topic: "out".to_owned() };
        ParcelWriter::open(self.connect(&owner), owner, SETS_ASIDE)
    }

    /// Drives the sink as the runtime does, from the latest checkpoint to the end of the input. Gives the side output.
    fn run(&self, parallelism: u8, resends_if_unsure: bool) -> Result<Vec<u8>, BoxError> {
        let (mut next, promises, mut rejects) = self.0.borrow().checkpoint.clone();
        let found = recover(&promises, Leeway { resends_if_unsure, ..SETS_ASIDE }, |owner| Ok(self.connect(owner)))?;
        rejects.extend(found.iter().flat_map(|rejected| rejected.text.bytes()));
        let mut writers = (0..parallelism).map(|subtask| self.writer(subtask)).collect::<Result<Vec<_>, _>>()?;
        let mut uncommitted = Vec::new();
        while next < RECORDS {
            for record in next..next + RECORDS_PER_CHECKPOINT {
                writers[usize::from(record % parallelism)].write(&message(record));
            }
            next += RECORDS_PER_CHECKPOINT;
            for (subtask, writer) in writers.iter_mut().enumerate() {
                uncommitted.extend(writer.prepare()?.map(|promise| (subtask, promise)));
            }
            if next != UNWRITTEN_CHECKPOINT {
                // A crash may come just before the checkpoint is complete, or just after.
                self.step(Box::new(|_| Ok(())))?;
                self.0.borrow_mut().checkpoint =
                    (next, uncommitted.iter().map(|(_, it)| it.clone()).collect(), rejects.clone());
                uncommitted.drain(..).try_for_each(|(subtask, promise)| writers[subtask].commit(promise))?;
                rejects.extend(
                    writers.iter_mut().flat_map(ParcelWriter::take_rejects).flat_map(|it| it.text.into_bytes()),
                );
            }
        }
        rejects.sort_unstable();
        Ok(rejects)
    }

    /// Runs, and says whether the crash came before the end. Any other failure fails the test.
    fn crashes(&self, parallelism: u8, crash: Option<Crash>) -> bool {
        let mut model = self.0.borrow_mut();
        (model.steps, model.crash) = (0, crash);
        drop(model);
        self.run(parallelism, false).inspect_err(|error| assert!(error.is::<Crashed>(), "{error}")).is_err()
    }

    fn sorted_output(&self) -> Vec<u8> {
        let mut visible = self.0.borrow().visible.clone();
        visible.sort_unstable();
        visible
    }
}

fn message(record: u8) -> Outgoing {
    Outgoing { value: Some(Bytes(vec![record])), ..Outgoing::default() }
}

struct Producer {
    world: World,
    id: String,
    epoch: u32,
    /// In the open transaction.
    sent: Vec<u8>,
}

impl Producer {
    /// A request that the broker refuses from a fenced producer.
    fn request(&self, apply: impl FnOnce(&mut IdState, &mut Vec<u8>) + 'static) -> Result<(), BoxError> {
        let (id, epoch) = (self.id.clone(), self.epoch);
        self.world.step(Box::new(move |model| {
            let state = model.ids.get_mut(&id).filter(|state| state.epoch == epoch).ok_or("fenced")?;
            apply(state, &mut model.visible);
            Ok(())
        }))
    }
}

impl Transactions for Producer {
    fn fence(&mut self) -> Result<(), BoxError> {
        // A late fence from a dead run only fails the next one, which is one more crash. So none is delayed.
        self.world.step(Box::new(|_| Ok(())))?;
        let mut model = self.world.0.borrow_mut();
        let state = model.ids.entry(self.id.clone()).or_default();
        (state.epoch, state.open) = (state.epoch + 1, None);
        self.epoch = state.epoch;
        Ok(())
    }

    fn read_marker(&mut self) -> Result<Option<Marker>, BoxError> {
        self.world.step(Box::new(|_| Ok(())))?;
        Ok(self.world.0.borrow().ids.get(&self.id).and_then(|state| state.marker.clone()))
    }

    fn begin(&mut self) -> Result<(), BoxError> {
        self.sent.clear();
        self.request(|state, _| assert!(state.open.replace(Default::default()).is_none(), "two transactions are open"))
    }

    fn send(&mut self, message: &Outgoing) -> Result<(), BoxError> {
        let value = message.value.clone().unwrap().0;
        self.sent.extend(&value);
        self.request(|state, _| state.open.as_mut().unwrap().0.extend(value))
    }

    fn is_old(&self) -> bool {
        self.sent.len() >= RECORDS_PER_TRANSACTION
    }

    fn abort(&mut self) -> Result<(), BoxError> {
        self.request(|state, _| state.open = None)
    }

    fn send_marker(&mut self, marker: &Marker) -> Result<(), BoxError> {
        let marker = marker.clone();
        self.request(move |state, _| state.open.as_mut().unwrap().1 = Some(marker))
    }

    fn commit(&mut self) -> Result<(), BoxError> {
        if self.sent.iter().any(|record| self.world.0.borrow().refused.contains(record)) {
            return Err(StateMismatch::new("refused").into());
        }
        self.request(|state, visible| {
            let (records, marker) = state.open.take().unwrap();
            visible.extend(records);
            state.marker = marker.or(state.marker.take());
        })
    }
}

/// Calls `case` with a crash at each step in turn, for each fate of the last request, until a run is over before it.
fn at_every_crash_point(mut case: impl FnMut(Crash) -> bool) {
    use LastRequest::{Delayed, Done, Lost};
    for last_request in [Lost, Done, Delayed(1), Delayed(3)] {
        let points = (0..).take_while(|&step| case(Crash { step, last_request })).count();
        assert!(points > 0);
    }
}

#[test]
fn two_crashes_at_any_steps_and_any_parallelism_leave_each_record_once() {
    for [first_run, second_run, last_run] in [[1, 1, 1], [2, 1, 3]] {
        at_every_crash_point(|first| {
            let mut first_came = false;
            at_every_crash_point(|second| {
                let world = World::default();
                first_came = world.crashes(first_run, Some(first));
                let second_came = world.crashes(second_run, Some(second));
                assert!(!world.crashes(last_run, None));
                assert_eq!(world.sorted_output(), Vec::from_iter(0..RECORDS), "{first:?}, then {second:?}");
                second_came
            });
            first_came
        });
    }
}

#[test]
fn nothing_is_visible_before_its_checkpoint_and_one_writer_keeps_its_order() {
    at_every_crash_point(|crash| {
        let world = World::default();
        let came = world.crashes(1, Some(crash));
        let checkpointed = world.0.borrow().checkpoint.0;
        assert!(world.sorted_output().iter().all(|record| *record < checkpointed), "{crash:?}");
        world.crashes(1, None);
        assert_eq!(world.0.borrow().visible, Vec::from_iter(0..RECORDS), "{crash:?}");
        came
    });
}

#[test]
fn a_refused_record_is_set_aside_once_wherever_the_job_crashes() {
    at_every_crash_point(|crash| {
        let world = World::default();
        world.0.borrow_mut().refused = vec![1, 2, 8];
        let came = world.crashes(1, Some(crash));
        world.0.borrow_mut().crash = None;
        assert_eq!(world.run(2, false).unwrap(), [1, 2, 8], "{crash:?}");
        assert_eq!(world.sorted_output(), [0, 3, 4, 5, 6, 7], "{crash:?}");
        came
    });
}

#[test]
fn the_markers_of_an_earlier_job_with_the_same_id_hide_nothing() {
    at_every_crash_point(|crash| {
        let world = World::default();
        world.crashes(2, None);
        world.0.borrow_mut().checkpoint = Default::default();
        world.0.borrow_mut().visible.clear();
        let came = world.crashes(2, Some(crash));
        world.crashes(2, None);
        assert_eq!(world.sorted_output(), Vec::from_iter(0..RECORDS), "{crash:?}");
        came
    });
}

#[test]
fn a_writer_that_was_taken_for_dead_cannot_commit() {
    let world = World::default();
    let mut zombie = world.writer(0).unwrap();
    zombie.write(&message(7));
    let promises = Vec::from_iter(zombie.prepare().unwrap());
    recover(&promises, SETS_ASIDE, |owner| Ok(world.connect(owner))).unwrap();
    assert_eq!(zombie.commit(promises[0].clone()).unwrap_err().to_string(), "fenced");
    assert_eq!(world.sorted_output(), [7]);
}

#[test]
fn a_repeated_commit_writes_nothing() {
    let world = World::default();
    let mut writer = world.writer(0).unwrap();
    writer.write(&message(7));
    let promise = writer.prepare().unwrap().unwrap();
    writer.commit(promise.clone()).unwrap();
    writer.commit(promise.clone()).unwrap();
    assert_eq!(world.sorted_output(), [7]);
}

#[test]
fn renewing_the_marker_does_not_vouch_for_an_uncommitted_parcel() {
    let world = World::default();
    let mut writer = world.writer(0).unwrap();
    writer.write(&message(7));
    let promises = Vec::from_iter(writer.prepare().unwrap());
    world.0.borrow_mut().ids.get_mut("job-0").unwrap().marker = None;
    writer.renew_at = Instant::now();
    assert!(writer.prepare().unwrap().is_none());
    recover(&promises, SETS_ASIDE, |owner| Ok(world.connect(owner))).unwrap();
    assert_eq!(world.sorted_output(), [7]);
}

#[test]
fn a_lost_marker_is_an_error_until_the_user_chooses_to_resend() {
    for marker in [None, Some(Marker::default())] {
        let world = World::default();
        world.crashes(1, None);
        world.0.borrow_mut().ids.get_mut("job-0").unwrap().marker = marker;
        let error = world.run(1, false).unwrap_err().to_string();
        assert!(error.contains("3 records") && error.contains("\"job-0\"") && error.contains("resend_if_unsure"));
        world.run(1, true).unwrap();
        assert_eq!(world.sorted_output(), [0, 1, 2, 3, 4, 5, 6, 6, 7, 7, 8, 8]);
    }
}
