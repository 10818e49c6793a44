//! Finds busy and back-pressured time by looking, now and then, at which stage each thread is in.
//!
//! Workers thus read no clock for it, and a stage that is stuck in one call shows as busy while it is.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::Builder;
use std::time::{Duration, Instant};

use super::gauges::{Gauges, Marker};
use crate::threads::spawn_thread;
use crate::{JobError, lock};

const PERIOD: Duration = Duration::from_millis(10);
/// After so many samples in a row with no work, the period is longer, so that an idle job wakes seldom.
const QUIET_SAMPLES: u32 = 100;
const QUIET_PERIOD: Duration = Duration::from_millis(100);
/// A longer time since the last sample was a stall of the process, of which one look says nothing.
const LONGEST_SPAN: Duration = Duration::from_millis(500);

/// Samples until it is dropped.
pub(crate) struct Sampler {
    _alive: Sender<()>,
}

impl Sampler {
    pub(crate) fn start(gauges: Arc<Gauges>) -> Result<Self, JobError> {
        let (alive, dropped) = channel();
        let run = move || {
            let (mut last, mut quiet) = (Instant::now(), 0_u32);
            // The period varies, or it could keep step with a job that works at intervals.
            let period =
                |quiet| if quiet < QUIET_SAMPLES { PERIOD } else { QUIET_PERIOD }.mul_f64(0.5 + fastrand::f64());
            while dropped.recv_timeout(period(quiet)) == Err(RecvTimeoutError::Timeout) {
                let now = Instant::now();
                let found_work = sample(&gauges, (now - std::mem::replace(&mut last, now)).min(LONGEST_SPAN));
                quiet = if found_work { 0 } else { quiet.saturating_add(1) };
            }
        };
        spawn_thread(Builder::new().name("metrics".to_owned()), run).map(|_| Self { _alive: alive })
    }
}

/// Takes what every subtask is doing now for what it did during `span`. Returns whether any is busy.
fn sample(gauges: &Gauges, span: Duration) -> bool {
    let (stages, nanos) = (&gauges.stages, span.as_nanos() as u64);
    let running = gauges.running();
    let mut activity: Vec<_> = stages.iter().map(|stage| stage.activity(&running)).collect();
    for of_process in lock(&gauges.elsewhere).values() {
        for (all, there) in activity.iter_mut().zip(of_process) {
            all.is_busy |= there.is_busy;
            all.has_backlog |= there.has_backlog;
        }
    }

    let mut later_is_busy = vec![false; stages.len()];
    for (position, stage) in stages.iter().enumerate().rev() {
        if later_is_busy[position] || activity[position].is_busy {
            stage.inputs.iter().for_each(|&input| later_is_busy[input] = true);
        }
    }
    let (mut has_backlog, mut found_work) = (Vec::<bool>::with_capacity(stages.len()), false);
    for (position, stage) in stages.iter().enumerate() {
        let from_above = stage.inputs.iter().any(|&input| has_backlog[input]);
        has_backlog.push(from_above || activity[position].has_backlog);
        for gauge in stage.subtasks.values() {
            let (own_backlog, own_thread) = (gauge.has_backlog.load(Relaxed), running[gauge.thread]);
            let waits_for_later = (from_above || own_backlog) && later_is_busy[position] && own_thread > position;
            // What holds a source back may be the network.
            let is_held_back = own_backlog && own_thread == Marker::NO_STAGE;
            if gauge.is_busy(&running) {
                gauge.busy.add(nanos);
                found_work = true;
            } else if (waits_for_later || is_held_back) && !gauge.has_ended.load(Relaxed) {
                gauge.back_pressured.add(nanos);
            }
        }
    }
    found_work
}
