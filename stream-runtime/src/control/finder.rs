//! Lists a source's splits again. This runs the source's code, so it is a chore.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use stream_operators::BoxError;
use stream_operators::codec::Bytes;
use stream_operators::source::{AnySource, SplitFacts, StoredSplit};

pub(crate) struct Finder {
    source: Arc<dyn AnySource>,
    listed_for: usize,
    known: HashSet<String>,
    /// The last positions of splits that have ended, by name.
    ended: BTreeMap<String, Bytes>,
}

pub(crate) struct Findings {
    pub(super) finder: Finder,
    pub(super) found: Vec<Found>,
    /// The names of ended splits that no longer exist.
    pub(super) gone: HashSet<String>,
}

pub(super) struct Found {
    pub(super) stored: StoredSplit,
    pub(super) facts: SplitFacts,
}

impl Found {
    pub(super) fn new(source: &dyn AnySource, stored: StoredSplit) -> Result<Self, BoxError> {
        Ok(Self { facts: source.facts(&stored.position)?, stored })
    }
}

impl Finder {
    pub(super) fn new(source: Arc<dyn AnySource>, listed_for: usize, known: HashSet<String>) -> Self {
        Self { source, listed_for, known, ended: BTreeMap::new() }
    }

    /// `ended` are the splits that have ended since the last look.
    pub(super) fn look(mut self, ended: Vec<(String, Bytes)>) -> Result<Findings, BoxError> {
        self.ended.extend(ended);
        let listed = self.source.rediscover(self.listed_for)?;
        let names: HashSet<_> = listed.iter().map(|split| &*split.name).collect();
        let is_gone = |name: &String, position: &mut Bytes| !names.contains(&**name) && self.source.is_gone(position);
        let gone: HashSet<_> = self.ended.extract_if(.., is_gone).map(|(name, _)| name).collect();
        gone.iter().for_each(|name| _ = self.known.remove(name));
        let new = listed
            .into_iter()
            .filter(|split| !self.known.contains(&split.name) && self.known.insert(split.name.clone()));
        let found = new.map(|split| Found::new(&*self.source, split)).collect::<Result<_, _>>()?;
        Ok(Findings { finder: self, found, gone })
    }
}
