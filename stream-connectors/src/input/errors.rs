//! The errors that name an input.

use std::fmt::Display;

use stream_operators::{BoxError, StateMismatch};

/// The input is not as the checkpoint knew it.
pub(super) fn mismatch(name: impl Display, reason: impl Display) -> BoxError {
    StateMismatch::new(cannot_read(name, reason)).into()
}

pub(super) fn cannot_read(name: impl Display, error: impl Display) -> BoxError {
    format!("cannot read `{name}`: {error}").into()
}
