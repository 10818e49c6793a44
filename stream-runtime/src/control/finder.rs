//! Looks for new splits, and for news of the others. This runs the source's code, so it is a chore.

use std::collections::HashSet;
use std::sync::Arc;

use stream_operators::source::{AnySource, Changes, StoredSplit, Tracker};
use stream_operators::{BoxError, Millis};

pub(super) type Finder = Box<dyn Tracker<StoredSplit>>;

pub(crate) struct Findings {
    pub(super) finder: Finder,
    pub(super) changes: Changes<StoredSplit>,
}

/// The source's own tracker, or else one that lists its splits again.
pub(super) fn finder_of(
    source: &Arc<dyn AnySource>,
    splits: &[StoredSplit],
    listed_for: usize,
    period: Millis,
) -> Result<Finder, BoxError> {
    let known = || splits.iter().map(|split| split.name.clone()).collect();
    let lister = || Box::new(Lister { source: source.clone(), listed_for, period, known: known() }) as Finder;
    Ok(source.tracker(splits)?.unwrap_or_else(lister))
}

struct Lister {
    source: Arc<dyn AnySource>,
    listed_for: usize,
    period: Millis,
    known: HashSet<String>,
}

impl Tracker<StoredSplit> for Lister {
    fn look(&mut self, _: i64) -> Result<Changes<StoredSplit>, BoxError> {
        let mut splits = self.source.rediscover(self.listed_for)?;
        splits.retain(|split| !self.known.contains(&split.name) && self.known.insert(split.name.clone()));
        Ok(Changes { splits, next_look_in: self.period })
    }
}
