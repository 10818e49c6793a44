//! Clusters on loopback, each process played by a job in this one. `tests/processes` has real ones.

mod encryption;
mod proxy;

use std::net::TcpListener;

use stream_dsl::prelude::*;
use stream_dsl::{Cluster, JobHandle, JobOutcome};

use crate::ports::hosts;
use crate::support::*;

const SECRET: &str = "thirty-two characters of sesame.";

fn member(job: &Job, hosts: &[String], process: usize) -> Job {
    job.clone().cluster(Cluster::new(hosts, process).secret(SECRET))
}

/// Starts them last first, and gives them in order.
pub fn spawn_all(count: usize, job: &Job) -> Vec<JobHandle> {
    let hosts = hosts(count);
    let mut all: Vec<_> = (0..count).rev().map(|process| member(job, &hosts, process).spawn().unwrap()).collect();
    all.reverse();
    all
}

pub fn on_processes(count: usize, job: &Job) {
    for running in spawn_all(count, job) {
        assert_eq!(within_deadline(|| running.wait()).unwrap().outcome, JobOutcome::Finished);
    }
}

fn trivial() -> Job {
    stream_job! { source(sequence(0..100u32)) |> rebalance() |> discard() }.parallelism(2)
}

#[test]
fn a_job_gives_the_same_on_any_number_of_processes() {
    let kept = Collected::new();
    let job = stream_job! {
        let head = source(sequence(0..3000u32)) |> iterate();
        head |> shuffle() |> filter(|n| n % 2 == 0 && *n > 0) |> map(|n| n / 2) |> close_with(head);
        head |> map(|n| (n % 7, 1u32)).slot_sharing_group("apart") |> key_by(0) |> sum(1).parallelism(2) |> collect_into(&kept);
    };
    execute(job.clone().parallelism(1)).unwrap();
    let alone = sorted(kept.take());
    for (processes, parallelism) in [(1, 2), (2, 2), (3, 5), (3, 1)] {
        on_processes(processes, &job.clone().parallelism(parallelism));
        assert!(sorted(kept.take()) == alone, "{processes} processes at parallelism {parallelism}");
    }
}

#[test]
fn a_failure_in_one_process_is_named_by_the_others() {
    let job = stream_job! { source(sequence(0..u64::MAX)) |> inspect(|n| assert!(*n < u64::MAX / 4 * 3 || n % 1000 > 0, "too far")) |> rebalance() |> discard() };
    let errors: Vec<_> = spawn_all(3, &job.parallelism(6))
        .into_iter()
        .map(|it| within_deadline(|| it.wait()).unwrap_err().to_string())
        .collect();
    assert_has(&errors[2], &["Inspect", "too far"]);
    errors[..2].iter().for_each(|error| assert_has(error, &["process 2 (127.0.0.1:", "too far"]));
}

#[test]
fn any_process_can_stop_the_job() {
    let mut all =
        spawn_all(2, &stream_job! { source(sequence(0..u64::MAX)) |> rebalance() |> discard() }.parallelism(2));
    wait_until(|| all.iter().all(|running| !running.report().startup.is_zero()));
    let (second, first) = (all.remove(1), all.remove(0));
    assert_eq!(within_deadline(|| second.stop()).unwrap().outcome, JobOutcome::Stopped);
    assert_eq!(within_deadline(|| first.wait()).unwrap().outcome, JobOutcome::Stopped);
}

#[test]
fn a_process_with_another_secret_or_job_is_told_so_and_disturbs_nobody() {
    let (hosts, job) = (hosts(2), trivial());
    let first = member(&job, &hosts, 0).spawn().unwrap();
    for secret in [&*SECRET.replace("sesame", "barley"), ""] {
        let other = job.clone().cluster(Cluster::new(&hosts, 1).secret(secret)).spawn().unwrap();
        wait_until(|| !other.report().warnings.is_empty());
        assert_has(&other.stop().unwrap().warnings[0], &["process 0", "STREAM_DSL_SECRET"]);
    }
    assert_has(&error_of(member(&job.clone().parallelism(3), &hosts, 1)), &["process 0", "another job"]);
    execute(member(&job, &hosts, 1)).unwrap();
    let report = within_deadline(|| first.wait()).unwrap();
    assert_eq!(report.outcome, JobOutcome::Finished);
    assert_has(&report.warnings[0], &["turned a caller away", "STREAM_DSL_SECRET"]);
}

#[test]
fn a_short_secret_is_refused_and_not_shown() {
    for secret in [SECRET[1..].to_owned(), "é".repeat(31)] {
        let error = error_of(trivial().cluster(Cluster::new(hosts(2), 0).secret(&*secret)));
        assert_has(&error, &["32 characters", "STREAM_DSL_SECRET"]);
        assert!(!error.contains(&secret));
    }
}

#[test]
fn a_missing_process_is_named_after_the_timeout() {
    let hosts = hosts(3);
    let job = trivial().cluster(Cluster::new(&hosts, 1).connect_timeout(Millis::new(300)));
    assert_has(&error_of(job), &["300ms", &hosts[0], &hosts[2], "--connect-timeout"]);
}

#[test]
fn a_port_in_use_is_named() {
    let hosts = hosts(2);
    let _other = TcpListener::bind(&hosts[0]).unwrap();
    assert_has(&error_of(member(&trivial(), &hosts, 0)), &["cannot listen on", &hosts[0]]);
}

#[test]
fn a_list_of_hosts_that_cannot_work_is_refused() {
    let refusal =
        |hosts: &[&str], process| error_of(trivial().cluster(Cluster::new(hosts.to_vec(), process).secret("")));
    // The unspecified address is not loopback, and names no other machine either.
    assert_has(&refusal(&["0.0.0.0:20001"], 0), &["0.0.0.0:20001", "STREAM_DSL_SECRET"]);
    assert_has(&refusal(&["127.0.0.1"], 0), &["host:port"]);
    assert_has(&refusal(&["127.0.0.1:20001", "127.0.0.1:20001"], 0), &["listed twice"]);
    assert_has(&refusal(&["127.0.0.1:20001"], 1), &["no process 1"]);
    let listening = |at| error_of(trivial().cluster(Cluster::new(["127.0.0.1:20001"], 0).secret("").listen(at)));
    assert_has(&listening("0.0.0.0:20001"), &["0.0.0.0:20001", "STREAM_DSL_SECRET"]);
    assert_has(&listening("7000"), &["host:port"]);
}
