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

/// Becomes the source's own tracker at its first look, or else one that lists its splits again.
pub(super) fn finder_of(
    source: &Arc<dyn AnySource>,
    splits: &[StoredSplit],
    listed_for: usize,
    period: Millis,
) -> Finder {
    let lister = Lister { source: source.clone(), listed_for, period, known: HashSet::new() };
    Box::new(Chosen { first_splits: Some(splits.to_vec()), tracker: None, lister })
}

struct Chosen {
    first_splits: Option<Vec<StoredSplit>>,
    tracker: Option<Finder>,
    lister: Lister,
}

impl Tracker<StoredSplit> for Chosen {
    fn look(&mut self, now: i64) -> Result<Changes<StoredSplit>, BoxError> {
        if let Some(splits) = self.first_splits.take() {
            self.tracker = self.lister.source.tracker(&splits)?;
            self.lister.known.extend(splits.into_iter().filter(|_| self.tracker.is_none()).map(|split| split.name));
        }
        self.tracker.as_mut().map_or_else(|| self.lister.look(now), |tracker| tracker.look(now))
    }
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
