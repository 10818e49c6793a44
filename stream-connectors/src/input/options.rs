//! The options of a file source that apply to each file.

use encoding_rs::Encoding;
use stream_operators::{OutputTag, Rejected};

use crate::timestamp::Times;

/// What a reader needs to know.
#[derive(Clone, Debug)]
pub(super) struct Options {
    pub encoding: Option<&'static Encoding>,
    pub max_record_size: usize,
    pub allows_gaps: bool,
    pub tracking: Tracking,
    pub rejects: Option<OutputTag<Rejected>>,
    pub times: Times,
}

/// How a source keeps track of its files.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Tracking {
    /// They are listed once, and left alone while the job runs.
    Fixed,
    /// They are watched or followed in a file system, where they may grow and be rotated.
    Live,
    /// They are watched in S3, where each is whole when it comes.
    Arrivals,
}
