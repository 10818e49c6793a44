//! The latest warnings, each with its time and whether its cause has passed.

use serde::{Deserialize, Serialize};
use stream_graph_core::NodeId;

/// How many the dashboard lists.
const KEPT: usize = 20;

/// Something that is wrong for a while.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cause {
    /// An attempt has failed, or cannot start yet.
    NotRunning,
    Checkpoint,
    Pruning,
    Merging,
    /// A silent split holds this stage's watermark back.
    Stall(NodeId),
    /// An input without event time does.
    NoWatermarks(NodeId),
}

impl Cause {
    /// Trouble with storage outlasts an attempt.
    pub(crate) fn ends_with_new_attempt(self) -> bool {
        matches!(self, Self::NotRunning | Self::Stall(_) | Self::NoWatermarks(_))
    }
}

/// Its times are in milliseconds since the epoch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Warning {
    /// As it was logged.
    pub text: String,
    /// When it was given, or when its cause came back.
    pub at: i64,
    /// When its cause passed.
    pub over_at: Option<i64>,
}

/// Oldest first. A warning of a single event has no cause.
#[derive(Default)]
pub(crate) struct Warnings(Vec<(Option<Cause>, Warning)>);

impl Warnings {
    pub(crate) fn add(&mut self, cause: Option<Cause>, text: String, now: i64) {
        self.0.push((cause, Warning { text, at: now, over_at: None }));
        if self.0.len() > KEPT {
            let first_over = self.0.iter().position(|(_, warning)| warning.over_at.is_some());
            self.0.remove(first_over.unwrap_or(0));
        }
    }

    /// Whether a warning of this cause still holds.
    pub(crate) fn has_open(&self, cause: Cause) -> bool {
        self.0.iter().any(|(own, warning)| *own == Some(cause) && warning.over_at.is_none())
    }

    pub(crate) fn settle(&mut self, has_passed: impl Fn(Cause) -> bool, now: i64) {
        for (_, warning) in self.0.iter_mut().filter(|(cause, _)| cause.is_some_and(&has_passed)) {
            warning.over_at.get_or_insert(now);
        }
    }

    pub(crate) fn list(&self) -> Vec<Warning> {
        self.0.iter().map(|(_, warning)| warning.clone()).collect()
    }
}
