//! From a task to a job's settings, and from its report to figures.

use stream_dsl::{Cluster, Job, JobReport};
use workloads::{Recovery, Task};

pub fn configure(job: Job, task: &Task) -> Job {
    let mut job = job.parallelism(task.workers);
    if let Some(checkpoints) = &task.checkpoints {
        job = job.checkpoint_dir(&checkpoints.folder).checkpoint_interval(checkpoints.interval);
    }
    if let Some((hosts, process)) = &task.cluster {
        job = job.cluster(Cluster::new(hosts, *process));
    }
    // For a profile of what being watched costs.
    if let Ok(address) = std::env::var("DASHBOARD") {
        job = job.ui(address);
    }
    job
}

pub fn recovery(report: JobReport) -> Recovery {
    let (last_bytes, last_pause, last_duration) = report
        .metrics
        .checkpoint_history
        .last()
        .map(|last| (last.bytes, last.pause, last.duration))
        .unwrap_or_default();
    Recovery { checkpoints: report.checkpoints, last_bytes, last_pause, last_duration, startup: report.startup }
}
