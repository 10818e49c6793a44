//! Files that are watched or followed, and so may grow, be renamed, copied, truncated, compressed and deleted.
//!
//! - A file is known by its id and its content. Its name only says which log it belongs to.
//! - One [`Lookout`] decides what has become of each file, and which are new. A split is a name with the files that have
//!   had it, so a log keeps its order, its subtask and its watermark through rotations.
//! - A [`LiveReader`] reads only what the lookout has seen, and checks after each read that the file still holds it.
//!   Where it does not, the reader waits to hear where the content is now, or that it is gone.
//! - Either can start again from the positions in a checkpoint.

mod adopt;
mod below;
mod candidate;
mod copies;
mod folders;
mod handover;
mod key;
mod log;
mod lookout;
mod names;
mod opened;
mod probe;
mod reader;
mod sight;
mod start;
mod survey;
mod tracked;
mod upgrade;
mod watching;

pub(super) use handover::Handover;
pub(super) use lookout::Lookout;
pub(super) use reader::LiveReader;
pub(super) use start::Start;
pub(crate) use watching::Watching;
