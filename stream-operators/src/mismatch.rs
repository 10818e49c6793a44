//! The one error that `--drop-state` acts on.

/// The error of a source or sink whose saved positions or promises no longer fit it, as when a file has changed.
///
/// Only this error lets `--drop-state` start the stage afresh. Any other error may be temporary, so the state is kept.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct StateMismatch(String);

impl StateMismatch {
    /// Says what does not fit, and how to make it fit again.
    pub fn new(reason: impl std::fmt::Display) -> Self {
        Self(reason.to_string())
    }
}
