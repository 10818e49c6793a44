//! One window of one key.

use serde::{Deserialize, Serialize};

use super::bounds::{Firing, Window};
use super::trigger::{TimerSet, TriggerState};
use crate::state::Alarm;

#[derive(Serialize, Deserialize)]
pub(super) struct Pane<C> {
    pub(super) window: Window,
    pub(super) contents: Option<C>,
    /// Whether the trigger has had its turn at the window's end, or the pane was made after that.
    pub(super) ended: bool,
    #[serde(default, skip_serializing_if = "TimerSet::is_empty")]
    pub(super) timers: TimerSet,
    #[serde(default, skip_serializing_if = "TimerSet::is_empty")]
    pub(super) clock_timers: TimerSet,
    #[serde(rename = "saved_trigger")]
    pub(super) trigger: TriggerState,
    /// For its timers, its end and its expiry.
    #[serde(default, skip_serializing_if = "Alarm::is_unset")]
    pub(super) alarm: Alarm,
    #[serde(default, skip_serializing_if = "Alarm::is_unset")]
    pub(super) clock_alarm: Alarm,
    /// The timestamp under which it is counted among the unfinished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) unfinished: Option<i64>,
}

impl<C> Pane<C> {
    /// What it is if the pane fires at any time but its end.
    pub(super) fn firing(&self) -> Firing {
        if self.ended { Firing::Corrected } else { Firing::Early }
    }
}
