//! The errors that name an input.

use std::fmt::Display;
use std::io;

use stream_operators::{BoxError, StateMismatch};

/// An I/O error with the name of its input. A reader can get past some of them.
#[derive(Debug, thiserror::Error)]
#[error("cannot read `{name}`: {error}")]
pub(super) struct Unreadable {
    pub name: String,
    pub error: io::Error,
}

/// The text up to a position is not what had been read.
#[derive(Debug, thiserror::Error)]
#[error("the part that was already read is different")]
pub(super) struct OtherText;

/// The input is not as the checkpoint knew it.
pub(crate) fn mismatch(name: impl Display, reason: impl Display) -> BoxError {
    StateMismatch::new(cannot_read(name, reason)).into()
}

pub(crate) fn cannot_read(name: impl Display, error: impl Display) -> BoxError {
    Unreadable { name: name.to_string(), error: io::Error::other(error.to_string()) }.into()
}
