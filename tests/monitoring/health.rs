//! `/health`, and the metrics that alerts go by.

use std::sync::atomic::Ordering::Relaxed;

use stream_dsl::prelude::*;
use stream_dsl::{Cluster, JobHandle, RestartPolicy};

use crate::fixtures::{Behind, SlowToOpen, Unsaved, free_addresses, hoarding, pair, stop_all};
use crate::http::{get, scrape};
use crate::support::{failing, total, wait_until};

#[track_caller]
fn wait_for_health(running: &JobHandle, status: u16, reason: &str) {
    wait_until(|| {
        let reply = get(running, "/health");
        reply.status == status && reply.body.starts_with(reason)
    });
}

#[test]
fn no_process_is_healthy_until_all_have_met_and_opened_their_stages() {
    let end = SlowToOpen::default();
    let start = pair(Job::new().add(source(Behind::default()).sink(end.clone())).parallelism(2));
    let closed = end.gate.close();
    let second = start(1);
    wait_for_health(&second, 503, "Waiting for the rest of the cluster. Not connected: process 0");
    assert_eq!(scrape(&second, "healthy"), [0.0]);
    let processes = [start(0), second];
    end.wait_until_opening();
    // The second is ready, and reads nothing until the first is.
    wait_until(|| !processes[1].report().startup.is_zero());
    for running in &processes {
        let reply = get(running, "/health");
        assert_eq!((reply.status, &*reply.body), (503, "Starting\n"));
    }
    drop(closed);
    processes.iter().for_each(|running| wait_for_health(running, 200, "Running"));
    wait_until(|| scrape(&processes[1], "healthy") == [1.0]);
    stop_all(processes);
}

#[test]
fn a_job_that_waits_to_restart_is_not_healthy() {
    let folder = tempfile::tempdir().unwrap();
    let job = failing(1, folder.path()).restart_policy(RestartPolicy::attempts(1).back_off(Millis::seconds(3_600)));
    let running = job.ui("127.0.0.1:0").spawn().unwrap();
    wait_for_health(&running, 503, "Restarting");
    running.stop().unwrap_err();
}

#[test]
fn when_every_checkpoint_fails_all_processes_say_so_and_the_time_of_the_last_is_there() {
    let job = Unsaved::start();
    let last = |process: usize| scrape(&job.processes[process], "last_checkpoint_timestamp_seconds");
    job.processes.iter().for_each(|running| wait_for_health(running, 503, "Checkpoints fail"));
    assert!(get(&job.processes[1], "/health").body.contains("segments"));
    assert_eq!((last(0), last(1)), (vec![0.0], vec![]));
    assert_eq!(scrape(&job.processes[1], "failed_checkpoints_total"), [0.0]);
    job.mend();
    job.processes.iter().for_each(|running| wait_for_health(running, 200, "Running"));
    assert!(last(0)[0] > 1e9 && last(1).is_empty());
    assert_eq!(scrape(&job.processes[1], "checkpoints_total"), [0.0]);
    job.stop();
}

#[test]
fn a_job_without_checkpoints_has_no_time_of_the_last() {
    let running = hoarding(1).ui("127.0.0.1:0").spawn().unwrap();
    wait_for_health(&running, 200, "Running");
    assert!(scrape(&running, "last_checkpoint_timestamp_seconds").is_empty());
    running.stop().unwrap();
}

#[test]
fn sums_over_a_cluster_count_records_keys_state_and_lag_once() {
    let (folder, behind) = (tempfile::tempdir().unwrap(), Behind::by(21));
    let job = hoarding(1_000).add(source(behind.clone()).name("Other").discard()).parallelism(3);
    let processes = [0, 1].map(pair(job.checkpoint_dir(folder.path()).checkpoint_interval(Millis::new(100))));
    let sum = |name| processes.iter().flat_map(|running| scrape(running, name)).sum::<f64>();
    wait_until(|| sum("saved_state_bytes{stage=\"Hoard\"") >= 1e6);
    // By now each has heard the other's numbers.
    processes.iter().for_each(|running| wait_for_health(running, 200, "Running"));
    wait_until(|| sum("keys{stage=\"Hoard\"") == 1_000.0 && sum("lag_records") == 42.0);
    assert_eq!(sum("records_in_total{stage=\"Hoard\""), 1_000.0);
    assert!(sum("saved_state_bytes{stage=\"Hoard\"") < 1.2e6);
    behind.records.store(5, Relaxed);
    wait_until(|| sum("lag_records") == 10.0);
    stop_all(processes);
}

#[test]
fn a_clusters_restart_counts_once_and_a_process_that_was_replaced_knows_of_it() {
    let (folder, hosts) = (tempfile::tempdir().unwrap(), free_addresses::<2>());
    let job = failing(1, folder.path()).add(source(Behind::default()).discard()).parallelism(2).ui("127.0.0.1:0");
    let start = |job: Job, process| job.cluster(Cluster::new(&hosts, process)).spawn().unwrap();
    let survivor = start(job.clone(), 1);
    start(job.clone().restart_policy(RestartPolicy::attempts(0)), 0).wait().unwrap_err();
    let processes = [start(job, 0), survivor];
    for running in &processes {
        wait_for_health(running, 200, "Running");
        assert!(get(running, "/status.json").body.contains(r#""restarts":1"#));
    }
    assert_eq!(processes.each_ref().map(|running| scrape(running, "restarts_total")), [[1.0], [0.0]]);
    stop_all(processes);
}

#[test]
fn an_input_is_awaited_from_the_start_and_not_once_it_is_idle_or_has_ended() {
    let ((sender, silent), (_sender, idle)) = (channel_source::<i64>(), channel_source::<i64>());
    let time = |time: &i64| *time;
    let job = stream_job! {
        source(silent) |> watermarks(time, bounded(0s)).name("Silent") |> discard();
        source(idle) |> watermarks(time, bounded(0s).idle_after(10ms)) |> discard();
        source(elements([1_600_000_000_000])) |> watermarks(time, bounded(0s)) |> discard()
    };
    let running = job.parallelism(1).ui("127.0.0.1:0").spawn().unwrap();
    wait_until(|| scrape(&running, "awaited_watermark_timestamp_seconds") == [0.0]);
    assert_eq!(scrape(&running, "awaited_watermark_timestamp_seconds{stage=\"Silent\""), [0.0]);
    sender.send(1_700_000_000_001).unwrap();
    wait_until(|| scrape(&running, "awaited_watermark_timestamp_seconds") == [1.7e9]);
    running.stop().unwrap();
}

#[test]
fn lag_is_known_only_of_a_source_that_tells_it_and_also_after_then() {
    let job = stream_job! {
        source(elements([1]).then(Behind::by(4))).name("Both") |> discard();
        source(elements([1])).name("Plain") |> discard()
    };
    let running = job.parallelism(2).spawn().unwrap();
    wait_until(|| total(&running.metrics(), "Both").lag_records == Some(8));
    assert_eq!(total(&running.stop().unwrap().metrics, "Plain").lag_records, None);
}

#[cfg(feature = "disk-state")]
#[test]
fn state_is_weighed_in_memory_and_on_disk() {
    for (budget, spills) in [(1 << 30, false), (1 << 20, true)] {
        let running = hoarding(5_000).state_memory(budget).parallelism(1).ui("127.0.0.1:0").spawn().unwrap();
        wait_until(|| total(&running.metrics(), "Sink: Discard").records_in == 5_000);
        let [memory, limit, disk] =
            ["memory", "memory_limit", "disk"].map(|name| scrape(&running, &format!("state_{name}_bytes"))[0]);
        assert!(limit > 0.0 && limit <= budget as f64);
        assert!(
            if spills { disk > 1e6 && memory < 3e6 } else { disk == 0.0 && (3e6..8e6).contains(&memory) },
            "{memory} {disk}"
        );
        running.stop().unwrap();
    }
}
