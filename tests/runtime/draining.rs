//! A stop that ends the input.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use stream_dsl::prelude::*;
use stream_dsl::{JobOutcome, Promise, Sink, SinkWriter, Subtask};

use crate::cluster::spawn_all;
use crate::support::*;

/// Counts an endless input in one window, which only the end of event time can fire.
fn counted(read: &Counter) -> DataStream<u64> {
    let read = read.clone();
    stream! {
        source(sequence(0u64..))
            |> inspect(move |_| read.add(1))
            |> watermarks(|_| 0i64, bounded(1s))
            |> key_by(|number| number % 5)
            |> window(tumbling(1h))
            |> count()
            |> map(|row| row.value)
    }
}

#[test]
fn open_windows_fire_with_all_that_was_read_and_the_job_has_finished() {
    for processes in [1, 2] {
        let (read, counts, saved) = (Counter::default(), Collected::new(), tempfile::tempdir().unwrap());
        let job = Job::new().add(counted(&read).collect_into(&counts)).parallelism(4).checkpoint_dir(saved.path());
        let job = job.checkpoint_interval(Millis::new(5)).drain_on_stop();
        let mut running = spawn_all(processes, &job);
        read.wait_for(20_000);
        let last = running.pop().unwrap();
        assert_eq!(within_deadline(|| last.stop()).unwrap().outcome, JobOutcome::Finished);
        running.into_iter().for_each(|other| assert_eq!(other.wait().unwrap().outcome, JobOutcome::Finished));
        assert_eq!(counts.take().iter().sum::<u64>(), read.get() as u64);
        assert_has(&error_of(job), &["finished"]);
    }
}

#[test]
fn what_a_channel_has_accepted_goes_round_its_loop_first() {
    let ((sender, input), left) = (channel_source::<u32>(), Collected::new());
    let job = stream_job! {
        let head = source(input) |> iterate();
        head |> filter(|rounds| *rounds > 0) |> map(|rounds| rounds - 1) |> close_with(head);
        head |> filter(|rounds| *rounds == 0) |> collect_into(&left);
    };
    let running = job.parallelism(1).drain_on_stop().spawn().unwrap();
    (0..100).for_each(|rounds| sender.send(rounds).unwrap());
    assert_eq!(within_deadline(|| running.stop()).unwrap().outcome, JobOutcome::Finished);
    assert_eq!(left.take().len(), 100);
}

#[test]
fn processes_that_disagree_on_draining_do_not_join() {
    let (job, hosts) = (stream_job! { source(sequence(0..9)) |> discard() }.parallelism(2), crate::ports::hosts(2));
    let start = |job: Job, process| job.cluster(stream_dsl::Cluster::new(&hosts, process)).spawn().unwrap();
    for running in [start(job.clone(), 0), start(job.drain_on_stop(), 1)] {
        assert_has(&within_deadline(|| running.wait()).unwrap_err().to_string(), &["the same arguments"]);
    }
}

/// It needs a checkpoint ahead of the last, as it may reject records, and fails once to commit that.
#[derive(Clone, Default)]
struct FailsOnce {
    has_failed: Arc<AtomicBool>,
    has_records: bool,
}

const REFUSED: OutputTag<Rejected> = OutputTag::new("refused");

impl Sink<u64> for FailsOnce {
    type Writer = Self;

    fn open(&self, _: Subtask) -> Result<Self, BoxError> {
        Ok(self.clone())
    }

    fn makes_promises(&self) -> bool {
        true
    }

    fn rejects(&self) -> Option<OutputTag<Rejected>> {
        Some(REFUSED)
    }
}

impl SinkWriter<u64> for FailsOnce {
    fn write(&mut self, _: Vec<u64>) -> Result<(), BoxError> {
        self.has_records = true;
        Ok(())
    }

    fn prepare(&mut self) -> Result<Option<Promise>, BoxError> {
        Promise::new(&self.has_records).map(Some)
    }

    fn commit(&mut self, promise: Promise) -> Result<(), BoxError> {
        if promise.read()? && !self.has_failed.swap(true, SeqCst) { Err("the commit fails".into()) } else { Ok(()) }
    }
}

#[test]
fn a_job_that_fails_after_its_windows_have_fired_reads_no_more_and_finishes() {
    let (read, saved) = (Counter::default(), tempfile::tempdir().unwrap());
    let counts = counted(&read);
    let job = stream_job! { counts |> sink(FailsOnce::default()) |> side_output(REFUSED) |> discard() };
    let job = job.parallelism(1).checkpoint_dir(saved.path());
    let running = job.clone().drain_on_stop().spawn().unwrap();
    read.wait_for(1000);
    assert_has(&within_deadline(|| running.stop()).unwrap_err().to_string(), &["the commit fails"]);
    let read_before = read.get();
    assert_eq!(execute(job).unwrap().outcome, JobOutcome::Finished);
    assert_eq!(read.get(), read_before);
}
