//! The errors that callers tell apart.

use std::fmt;

use stream_operators::BoxError;

/// The connection could not be made or has broken. Another may work.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Lost(pub String);

/// What the server has said against a request.
#[derive(Debug, Default, thiserror::Error)]
pub(crate) struct Refusal {
    /// The SQLSTATE.
    pub code: String,
    pub message: String,
    pub detail: String,
    pub ends_session: bool,
}

impl Refusal {
    pub(super) fn parse(body: &[u8]) -> Self {
        let mut refusal = Self::default();
        for (&tag, text) in body.split(|&byte| byte == 0).filter_map(<[u8]>::split_first) {
            let text = String::from_utf8_lossy(text).into_owned();
            match tag {
                b'C' => refusal.code = text,
                b'M' => refusal.message = text,
                b'D' => refusal.detail = text,
                b'V' => refusal.ends_session = text != "ERROR",
                _ => {}
            }
        }
        refusal
    }

    /// Whether a row is at fault: a bad value, a constraint, a view's check, a size, or what a trigger has raised.
    pub fn blames_row(&self) -> bool {
        ["22", "23", "44", "54000", "P0001"].iter().any(|class| self.code.starts_with(class))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PostgreSQL says: {}", self.message)?;
        if self.detail.is_empty() { Ok(()) } else { write!(f, " ({})", self.detail.trim_end_matches('.')) }
    }
}

/// The SQLSTATE, if the error is the server's.
pub(crate) fn code_of(error: &BoxError) -> Option<&str> {
    error.downcast_ref::<Refusal>().map(|refusal| &*refusal.code)
}

/// Whether a new connection may not meet it.
pub(crate) fn may_pass(error: &BoxError) -> bool {
    // A broken link, a shutdown or start, a deadlock, a lock that timed out, no free connection, a slot that is still
    // held, a session that was idle for too long, and a standby that has yet to be promoted.
    const PASSING: [&str; 8] = ["0800", "57P0", "40", "55P03", "53300", "55006", "25P03", "25006"];
    error.is::<Lost>() || code_of(error).is_some_and(|code| PASSING.iter().any(|class| code.starts_with(class)))
}
