//! Reading records from files and streams, whatever their format.
//!
//! Bytes pass through `decode` (compression and encoding), `lines` (framing) and `records` (a format's [`Parse`]).

mod bytes;
mod decode;
mod errors;
mod lines;
mod listing;
mod options;
mod pipe;
mod position;
mod ranges;
mod reader;
mod records;
mod socket;
mod source;
mod stdin;
mod text;
mod time_options;
mod waiting;

pub use listing::Paths;
pub(crate) use records::excerpt;
pub use records::{Fault, Parse};
pub use socket::{SocketLines, socket_lines};
pub use source::FileSource;
pub use stdin::{StdinLines, stdin_lines};
pub use text::text_files;
