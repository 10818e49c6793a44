//! Reading records from files and streams, whatever their format.
//!
//! Bytes pass through `decode` (compression and encoding), `lines` (framing) and `records` (a format's [`Parse`]).

pub(crate) mod arrivals;
mod bytes;
mod decode;
pub(crate) mod errors;
mod file_id;
mod fixed;
mod fixed_reader;
pub(crate) mod found;
mod lines;
pub(crate) mod listing;
mod live;
mod live_options;
pub(crate) mod matching;
mod named_pipe;
mod options;
mod origin;
pub(crate) mod paths;
mod pipe;
mod position;
mod quotes;
mod ranges;
mod reader;
mod records;
mod sighting;
mod socket;
mod source;
mod stdin;
mod text;
mod text_progress;
mod time_options;
mod waiting;

pub(crate) use decode::MARK;
#[cfg(feature = "parquet")]
pub(crate) use live::Watching;
pub use origin::{Origin, WithOrigin};
pub use paths::Paths;
pub(crate) use quotes::{InCell, is_padding};
pub(crate) use records::excerpt;
pub(crate) use records::{Cuts, Parsed};
pub use records::{Fault, Parse};
pub use socket::{SocketLines, socket_lines};
pub use source::FileSource;
pub use stdin::{StdinLines, stdin_lines};
pub use text::text_files;
