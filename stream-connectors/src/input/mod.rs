//! Reading records from files and streams, whatever their format.
//!
//! Bytes pass through `decode` (compression and encoding), `lines` (framing) and `records` (a format's [`Parse`]).

mod decode;
mod lines;
mod listing;
mod pipe;
mod position;
mod ranges;
mod reader;
mod records;
mod socket;
mod source;
mod stdin;
mod waiting;

pub use listing::Paths;
pub(crate) use records::excerpt;
pub use records::{Fault, Parse};
pub use socket::{SocketLines, socket_lines};
pub use source::FileSource;
pub use stdin::{StdinLines, stdin_lines};

use self::lines::{Lines, Progress};
use self::records::{Origin, Records};
use crate::Text;

/// Raw or decoded input. Where more may come later, a read fails with `WouldBlock`.
type Bytes = Box<dyn std::io::Read + Send>;

/// The most that one read asks for. It bounds a batch in bytes.
const CHUNK: usize = 128 * 1024;

const DEFAULT_MAX_RECORD_SIZE: usize = 64 * 1024 * 1024;

/// The lines of an input that has no options and cannot be read twice.
fn live_text(name: &str, text: Bytes) -> Records<Text> {
    live_lines(name, Lines::new(text, 0, Progress::default(), DEFAULT_MAX_RECORD_SIZE))
}

fn live_lines(name: &str, lines: Lines) -> Records<Text> {
    Records {
        lines,
        format: Text,
        origin: Origin { name: name.to_owned(), start: 0, lines_before: Box::new(|_| Ok(0)), has_options: false },
    }
}

/// The input is not as the checkpoint knew it.
fn mismatch(name: impl std::fmt::Display, reason: impl std::fmt::Display) -> stream_operators::BoxError {
    stream_operators::StateMismatch::new(cannot_read(name, reason)).into()
}

fn cannot_read(name: impl std::fmt::Display, error: impl std::fmt::Display) -> stream_operators::BoxError {
    format!("cannot read `{name}`: {error}").into()
}
