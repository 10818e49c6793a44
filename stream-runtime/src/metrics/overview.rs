//! The whole job, put together from the shares of its processes.

use std::time::Duration;

use super::readings::{Readings, StageMetrics};
use super::share::Share;

/// A process that has told nothing for so long is not known to run.
const SILENCE: Duration = Duration::from_secs(2);
/// A checkpoint that takes longer is warned of.
pub(crate) const SLOW_CHECKPOINT: Duration = Duration::from_secs(10);
/// One that takes longer counts as failing.
const STUCK_CHECKPOINT: Duration = Duration::from_secs(600);

/// The whole job, as far as one process has heard.
#[derive(Clone, Debug)]
pub struct Overview {
    /// Milliseconds since the epoch.
    pub now: i64,
    /// The state that it is in.
    pub condition: Condition,
    /// By process. It has `None` for one that has not been heard.
    pub shares: Vec<Option<Share>>,
    /// With the subtasks of all those.
    pub stages: Vec<StageMetrics>,
}

/// The state that a whole job is in.
#[derive(Clone, Debug)]
pub enum Condition {
    /// Some stage is not ready.
    Starting,
    /// This process waits for these.
    Connecting(Vec<String>),
    /// An attempt has failed, and another follows.
    Restarting,
    /// It has been asked to stop.
    Stopping,
    /// This process has not been heard for a while.
    Silent(usize),
    /// It runs, and its checkpoints fail for this reason.
    CheckpointsFail(String),
    /// It runs, and the current checkpoint has taken so long.
    CheckpointIsSlow(Duration),
    /// It runs, and nothing is known to be wrong.
    Running,
}

impl Overview {
    /// Each share comes with its age. `own` is the condition of this process, unless that is running.
    pub(crate) fn new(
        own: Option<Condition>,
        shares: Vec<Option<(Duration, Share)>>,
        mut stages: Vec<StageMetrics>,
        now: i64,
    ) -> Self {
        for (position, stage) in stages.iter_mut().enumerate() {
            let parts = shares.iter().flatten().filter_map(|(_, share)| share.stages.get(position));
            stage.subtasks = parts.flat_map(|part| part.subtasks.clone()).collect();
            stage.total = Readings::total(&stage.subtasks).with_lag(now);
        }
        let condition = own.unwrap_or_else(|| condition_of(&shares));
        Self { now, condition, shares: shares.into_iter().map(|it| Some(it?.1)).collect(), stages }
    }
}

fn condition_of(shares: &[Option<(Duration, Share)>]) -> Condition {
    if shares.iter().any(|it| it.as_ref().is_none_or(|(_, share)| share.running_since.is_none())) {
        return Condition::Starting;
    }
    if let Some(process) = shares.iter().flatten().position(|(age, _)| *age > SILENCE) {
        return Condition::Silent(process);
    }
    let Some((_, Share { checkpoints, .. })) = &shares[0] else { return Condition::Starting };
    if let Some(problem) = &checkpoints.problem {
        return Condition::CheckpointsFail(problem.clone());
    }
    match checkpoints.under_way_for {
        Some(time) if time > STUCK_CHECKPOINT => {
            Condition::CheckpointsFail(format!("one has been under way for {} min", time.as_secs() / 60))
        }
        Some(time) if time > SLOW_CHECKPOINT => Condition::CheckpointIsSlow(time),
        _ => Condition::Running,
    }
}
