//! The options that a user has given one stage.

use stream_operators::Millis;
use stream_operators::batch::RecordType;

use crate::{Resources, SlotSharingGroup};

#[derive(Clone, Default)]
pub(crate) struct Options {
    pub(crate) name: Option<String>,
    pub(crate) uid: Option<String>,
    pub(crate) uid_hash: Option<String>,
    pub(crate) parallelism: Option<usize>,
    pub(crate) max_parallelism: Option<usize>,
    pub(crate) slot_sharing_group: Option<SlotSharingGroup>,
    pub(crate) co_location_group: Option<String>,
    pub(crate) buffer_timeout: Option<Millis>,
    pub(crate) starts_chain: bool,
    pub(crate) never_chains: bool,
    /// The minimum and the preferred.
    pub(crate) resources: Option<(Resources, Resources)>,
    pub(crate) managed_memory: Option<u32>,
    pub(crate) late_to: Option<(&'static str, RecordType)>,
    pub(crate) reload_every: Option<Millis>,
    pub(crate) max_age: Option<Millis>,
    /// The key or field, if the macro was given it as a path.
    pub(crate) field_path: Option<&'static str>,
    /// Every option that was given, in order.
    pub(crate) given: Vec<&'static str>,
}
