use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::channel;

use stream_operators::state::{Changes, tag};

use super::{Bucket, DIR, key};
use crate::checkpoint::{About, Checkpoint, CheckpointStore, Lineages, StoredTables, Written};
use crate::environment::{Environment, Limits};
use crate::lock;

struct Job(Environment, CheckpointStore);

impl Job {
    fn new(bucket: &Arc<Bucket>) -> Self {
        let environment = bucket.environment(Limits::USUAL.sizes);
        let store = CheckpointStore::open(&environment, Path::new(DIR), 2).unwrap();
        Self(environment, store)
    }

    /// Returns the value that it resumes from.
    fn start(&self) -> Result<Option<u8>, String> {
        let listing = self.1.take_over().map_err(|error| error.to_string())?;
        let Some(latest) = listing.latest() else { return Ok(None) };
        let Checkpoint { states, segments, .. } = Checkpoint::open(&self.0, &latest).map_err(|it| it.to_string())?;
        let values =
            StoredTables { segments: &segments, state: &states[&key()] }.values().map_err(|it| it.to_string())?;
        if listing.is_unsettled() {
            self.1.repeat(&latest).map_err(|error| error.to_string())?;
        }
        self.1.sweep().map(|()| Some(values[0].0[0]))
    }

    /// Returns whether sinks may commit.
    fn checkpoint(&self, value: u8) -> bool {
        let Ok(draft) = self.1.begin() else { return false };
        let parts = [((key(), 0), vec![Changes::single(tag::VALUE, &[value])])];
        let written = Written::write(&self.0, draft.target.clone(), 0, parts.into_iter()).unwrap();
        let contribution = Lineages::new(0, Limits::USUAL.sizes).add(written);
        let publication = self.1.publish(&draft, &About::default(), contribution);
        publication.map(|publication| _ = self.1.prune(&publication)).is_ok()
    }
}

#[test]
fn a_newer_job_may_take_over_between_any_two_calls_of_an_older_one() {
    for (calls, newer_checkpoints) in (0..).flat_map(|calls| [0, 1, 4].map(|count| (calls, count))) {
        let bucket = Arc::new(Bucket::default());
        let (older, newer, (tell, resumed_from)) = (Job::new(&bucket), Job::new(&bucket), channel());
        older.start().unwrap();
        assert!(older.checkpoint(1) && older.checkpoint(2));
        let take_over = move || {
            tell.send(newer.start().unwrap().unwrap()).unwrap();
            assert!((1..=newer_checkpoints).all(|count| newer.checkpoint(100 + count)));
        };
        *lock(&bucket.interruption) = Some((calls, Box::new(take_over)));
        let committed = (3..=4).take_while(|&value| older.checkpoint(value)).last().unwrap_or(2);
        let Ok(resumed_from) = resumed_from.try_recv() else { return assert!(calls > 20) };
        assert!(resumed_from >= committed, "after {calls} calls, {committed} was committed and then undone");
        assert!(!older.checkpoint(5));
        assert!(older.start().unwrap_err().contains("another job has taken over"));
        let latest = if newer_checkpoints == 0 { resumed_from } else { 100 + newer_checkpoints };
        assert_eq!(Job::new(&bucket).start(), Ok(Some(latest)), "after {calls} calls");
    }
}

#[test]
fn of_jobs_that_start_together_just_one_may_commit() {
    for (calls, rivals) in (0..).flat_map(|calls| [1, 3].map(|count| (calls, count))) {
        let bucket = Arc::new(Bucket::default());
        let (job, others, (tell, last_rival)) = (Job::new(&bucket), bucket.clone(), channel());
        // The third finds the first one's number free again.
        let start_rivals = move || {
            let all: Vec<_> = (0..rivals).map(|_| Job::new(&others)).collect();
            assert!(all.iter().all(|rival| rival.start().is_ok() && rival.checkpoint(1)));
            tell.send(all.into_iter().next_back().unwrap()).unwrap();
        };
        *lock(&bucket.interruption) = Some((calls, Box::new(start_rivals)));
        let has_started = job.start().is_ok();
        let Ok(rival) = last_rival.try_recv() else { return assert!(calls > 2) };
        assert_ne!(has_started && job.checkpoint(2), rival.checkpoint(3), "after {calls} calls");
    }
}

#[test]
fn the_claim_of_a_killed_job_may_arrive_between_any_two_calls_of_the_next() {
    for calls in 0.. {
        let bucket = Arc::new(Bucket::default());
        let (first, next, late) = (Job::new(&bucket), Job::new(&bucket), bucket.clone());
        assert!(first.start().is_ok() && first.checkpoint(1));
        let arrive = move || _ = lock(&late.files).entry(Path::new(DIR).join(".attempt-2")).or_default();
        *lock(&bucket.interruption) = Some((calls, Box::new(arrive)));
        assert_eq!(next.1.look().ok().map(|_| next.start()), Some(Ok(Some(1))), "after {calls} calls");
        assert!(next.checkpoint(2) && !first.checkpoint(3), "after {calls} calls");
        if lock(&bucket.interruption).is_some() {
            return assert!(calls > 5);
        }
    }
}

#[test]
fn a_job_that_hangs_while_it_starts_leaves_the_folder_to_one_that_has_gone_to_work() {
    let bucket = Arc::new(Bucket::default());
    let (hanging, successor) = (Job::new(&bucket), Job::new(&bucket));
    assert!(hanging.1.look().is_ok() && successor.start().is_ok() && successor.checkpoint(1));
    assert!(hanging.start().unwrap_err().contains("another job has taken over"));
    assert!(successor.checkpoint(2));
}

#[test]
fn a_job_does_not_take_the_claim_in_an_emptied_folder_for_its_own() {
    let bucket = Arc::new(Bucket::default());
    let (older, newer) = (Job::new(&bucket), Job::new(&bucket));
    older.start().unwrap();
    lock(&bucket.files).clear();
    assert!(!older.checkpoint(1));
    newer.start().unwrap();
    assert!(!older.checkpoint(1) && older.start().is_err() && newer.checkpoint(2));
}
