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
    pub watches_objects: bool,
    pub rejects: Option<OutputTag<Rejected>>,
    pub times: Times,
}
