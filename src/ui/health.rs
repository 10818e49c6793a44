//! A job's condition in words, for `/health` and the page's header.

use stream_runtime::Condition;

pub(super) struct Health {
    /// Whether the whole job runs and its checkpoints succeed.
    pub(super) is_good: bool,
    /// Whether every process works, so that rates can be measured.
    pub(super) is_running: bool,
    pub(super) headline: String,
    pub(super) detail: Option<String>,
}

impl Health {
    pub(super) fn of(condition: &Condition) -> Self {
        let (headline, detail) = match condition {
            Condition::Starting => ("Starting".to_owned(), None),
            Condition::Connecting(peers) => (
                "Waiting for the rest of the cluster".to_owned(),
                Some(format!("Not connected: {}.", peers.join(", "))),
            ),
            Condition::Restarting => ("Restarting after a failure".to_owned(), None),
            Condition::Stopping => ("Stopping".to_owned(), None),
            Condition::Silent(process) => {
                (format!("No word from process {process}"), Some("It is frozen or out of reach.".to_owned()))
            }
            Condition::CheckpointsFail(problem) => {
                ("Checkpoints fail".to_owned(), Some(format!("Nothing since the last one is committed: {problem}")))
            }
            Condition::CheckpointIsSlow(time) => {
                ("A checkpoint is slow".to_owned(), Some(format!("It has taken {} s so far.", time.as_secs())))
            }
            Condition::Running => ("Running".to_owned(), None),
        };
        let is_good = matches!(condition, Condition::Running | Condition::CheckpointIsSlow(_));
        Self { is_good, is_running: is_good || matches!(condition, Condition::CheckpointsFail(_)), headline, detail }
    }

    pub(super) fn in_one_line(&self) -> String {
        self.detail.as_ref().map_or_else(|| self.headline.clone(), |detail| format!("{}. {detail}", self.headline))
    }
}
