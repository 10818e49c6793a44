//! The one place that knows all splits of a source, and deals them out to its subtasks.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use stream_graph_core::{NodeId, Stage, StreamNode};
use stream_operators::Millis;
use stream_operators::codec::Bytes;
use stream_operators::note::SplitId;
use stream_operators::source::{AnySource, SplitFacts, StoredSplit};

use super::finder::{Finder, Findings, finder_of};
use super::protocol::{Done, Event, Out};
use crate::JobError;
use crate::error::in_stage;
use crate::layout::Stripes;
use crate::start::SourceState;

pub(super) struct Enumerator {
    node: NodeId,
    stage: Stage,
    source: Arc<dyn AnySource>,
    parallelism: usize,
    stripes: Stripes,
    listed_for: usize,
    /// As a checkpoint would have them, by number.
    splits: BTreeMap<u32, StoredSplit>,
    next_number: u32,
    /// Those that have not been dealt out, by phase, and whether each is a hold.
    undealt: BTreeMap<u32, Vec<(SplitId, SplitFacts, bool)>>,
    phase: u32,
    last_phase: u32,
    /// For each subtask, how many splits it has that have not ended.
    loads: Vec<usize>,
    next_subtask: usize,
    search: Option<Search>,
}

struct Search {
    due: i64,
    /// `None` while it is looking.
    finder: Option<Finder>,
    numbers: HashMap<String, u32>,
    /// By number, the subtask of each split that has been dealt out and has not ended.
    subtasks: HashMap<u32, usize>,
    /// What those have yet to hear.
    news: BTreeMap<u32, Bytes>,
}

/// A split that has been dealt out, or all the stripes of a file that is read in order.
pub(super) struct Dealt {
    pub(super) id: SplitId,
    pub(super) name: String,
    pub(super) ends: bool,
    pub(super) is_hold: bool,
    pub(super) is_costly_to_keep_open: bool,
    /// By the index of the stripe, its split and subtask, until it has ended.
    pub(super) stripes: Vec<Option<(SplitId, usize)>>,
    /// The block to read next, if it is read in blocks.
    pub(super) next_block: Option<u64>,
}

impl Enumerator {
    pub(super) fn new(
        node: &StreamNode,
        source: &Arc<dyn AnySource>,
        stripes: Stripes,
        SourceState { listed_for, splits }: SourceState,
        now: i64,
    ) -> Result<Self, JobError> {
        let search = source.rediscover_every().map(|period| {
            let period = Millis::from(period).max(Millis::new(1));
            let finder = Some(finder_of(source, &splits, listed_for, period));
            let (numbers, subtasks, news) = Default::default();
            Search { due: now + period, finder, numbers, subtasks, news }
        });
        let mut enumerator = Self {
            node: node.id(),
            stage: node.stage().clone(),
            source: source.clone(),
            parallelism: node.parallelism(),
            stripes,
            listed_for,
            splits: BTreeMap::new(),
            next_number: 1,
            undealt: BTreeMap::new(),
            phase: 0,
            last_phase: source.phases() - 1,
            loads: vec![0; node.parallelism()],
            next_subtask: 0,
            search,
        };
        splits.into_iter().try_for_each(|split| enumerator.add(split))?;
        Ok(enumerator)
    }

    fn add(&mut self, stored: StoredSplit) -> Result<(), JobError> {
        let id = SplitId { origin: self.node, number: self.next_number };
        self.next_number += 1;
        if !stored.ended {
            let facts = in_stage(&self.stage, || self.source.facts(&stored.position))?;
            let is_hold = in_stage(&self.stage, || self.source.is_hold(&stored.position))?;
            self.undealt.entry(facts.phase).or_default().push((id, facts, is_hold));
        }
        if let Some(search) = &mut self.search {
            search.numbers.insert(stored.name.clone(), id.number);
        }
        self.splits.insert(id.number, stored);
        Ok(())
    }

    pub(super) fn split(&self, id: SplitId) -> &StoredSplit {
        &self.splits[&id.number]
    }

    /// The furthest of the watermarks that the source itself has given.
    pub(super) fn furthest(&self) -> i64 {
        self.splits.values().map(|split| split.watermark).max().unwrap_or(i64::MIN)
    }

    /// Whether it has one split, and will never have another.
    pub(super) fn has_one_split(&self) -> bool {
        self.splits.len() == 1 && self.search.is_none()
    }

    pub(super) fn is_in_last_phase(&self) -> bool {
        self.phase == self.last_phase
    }

    pub(super) fn has_unended_splits(&self) -> bool {
        self.loads.iter().any(|&load| load > 0)
    }

    pub(super) fn may_find_more(&self) -> bool {
        self.search.is_some()
    }

    /// Whether a subtask has read all that it will ever be given.
    pub(super) fn is_done(&self, subtask: usize) -> bool {
        self.loads[subtask] == 0 && self.is_in_last_phase() && self.undealt.is_empty() && self.search.is_none()
    }

    /// Deals out the splits whose time has come.
    pub(super) fn deal(&mut self) -> Vec<Dealt> {
        while !self.is_in_last_phase() && !self.undealt.contains_key(&self.phase) && !self.has_unended_splits() {
            self.phase += 1;
        }
        let (mut dealt, mut files) = (Vec::<Dealt>::new(), HashMap::new());
        for (id, facts, is_hold) in self.undealt.remove(&self.phase).unwrap_or_default() {
            let (name, ends) = (self.split(id).name.clone(), facts.ends);
            let is_costly_to_keep_open = ends && !facts.shares_connection;
            let Some(stripe) = facts.stripe.filter(|_| self.stripes != Stripes::Freely) else {
                let beside = dealt.last().filter(|_| is_hold).and_then(|before| before.stripes[0]);
                let subtask = self.pick_subtask(beside.map(|(_, subtask)| subtask));
                if let Some(search) = &mut self.search {
                    search.subtasks.insert(id.number, subtask);
                }
                dealt.push(Dealt {
                    id,
                    name,
                    ends,
                    is_hold,
                    is_costly_to_keep_open,
                    stripes: vec![Some((id, subtask))],
                    next_block: None,
                });
                continue;
            };
            let index = *files.entry(stripe.file.clone()).or_insert(dealt.len());
            if index == dealt.len() {
                let stripes = vec![None; stripe.count];
                dealt.push(Dealt {
                    id,
                    name: stripe.file,
                    ends,
                    is_hold,
                    is_costly_to_keep_open,
                    stripes,
                    next_block: Some(stripe.block),
                });
            }
            let file = &mut dealt[index];
            let beside = file.stripes.iter().flatten().next().filter(|_| self.stripes == Stripes::ByOneSubtask);
            file.stripes[stripe.index] = Some((id, self.pick_subtask(beside.map(|(_, subtask)| *subtask))));
            file.next_block = file.next_block.min(Some(stripe.block));
        }
        dealt
    }

    /// Of the subtasks with the fewest splits, the next in a circle.
    fn pick_subtask(&mut self, given: Option<usize>) -> usize {
        let circle = (0..self.parallelism).map(|step| (self.next_subtask + step) % self.parallelism);
        let subtask = given.or_else(|| circle.min_by_key(|&subtask| self.loads[subtask])).unwrap_or(0);
        self.next_subtask = subtask + 1;
        self.loads[subtask] += 1;
        subtask
    }

    pub(super) fn note_position(&mut self, id: SplitId, position: Bytes) {
        self.splits.entry(id.number).and_modify(|split| split.position = position);
    }

    pub(super) fn note_watermark(&mut self, id: SplitId, watermark: i64) {
        self.splits.entry(id.number).and_modify(|split| split.watermark = split.watermark.max(watermark));
    }

    pub(super) fn end(&mut self, id: SplitId, subtask: usize) -> Result<(), JobError> {
        let Some(split) = self.splits.get_mut(&id.number) else { return Ok(()) };
        split.ended = true;
        self.loads[subtask] -= 1;
        let Some(search) = &mut self.search else { return Ok(()) };
        search.subtasks.remove(&id.number);
        let news = search.news.remove(&id.number);
        self.settle(id.number, news)
    }

    /// Brings a split that no subtask has up to date. One that has ended may then go on, or be forgotten.
    fn settle(&mut self, number: u32, news: Option<Bytes>) -> Result<(), JobError> {
        let (Some(split), Some(search)) = (self.splits.get_mut(&number), &mut self.search) else { return Ok(()) };
        let (has_more, is_gone) = in_stage(&self.stage, || {
            let has_more = news.map_or(Ok(false), |news| self.source.amend(&mut split.position, &news))?;
            Ok((has_more, self.source.is_gone(&split.position)))
        })?;
        if !split.ended || !(has_more || is_gone) {
            return Ok(());
        }
        search.numbers.remove(&split.name);
        // Under a new number, since what is still on its way must not count for it.
        let again = self.splits.remove(&number).filter(|_| has_more);
        again.map_or(Ok(()), |split| self.add(StoredSplit { ended: false, ..split }))
    }

    pub(super) fn next_search(&self) -> Option<i64> {
        self.search.as_ref().filter(|search| search.finder.is_some()).map(|search| search.due)
    }

    pub(super) fn search_if_due(&mut self, now: i64, out: &mut Out<'_>) {
        let Some(search) = self.search.as_mut().filter(|search| search.due <= now) else { return };
        let Some(mut finder) = search.finder.take() else { return };
        let (node, stage) = (self.node, self.stage.clone());
        let look = move || Ok(Findings { changes: finder.look(now)?, finder });
        out.chore(false, move || Event::Done(Done::Found(node, in_stage(&stage, look))));
    }

    pub(super) fn take_findings(&mut self, Findings { finder, changes }: Findings, now: i64) -> Result<(), JobError> {
        if let Some(search) = &mut self.search {
            (search.finder, search.due) = (Some(finder), now + changes.next_look_in);
        }
        changes.splits.into_iter().try_for_each(|split| self.take_finding(split))
    }

    fn take_finding(&mut self, split: StoredSplit) -> Result<(), JobError> {
        let Some(search) = &mut self.search else { return Ok(()) };
        let Some(&number) = search.numbers.get(&split.name) else { return self.add(split) };
        if !search.subtasks.contains_key(&number) {
            return self.settle(number, Some(split.position));
        }
        match search.news.get_mut(&number) {
            Some(earlier) => _ = in_stage(&self.stage, || self.source.amend(earlier, &split.position))?,
            None => _ = search.news.insert(number, split.position),
        }
        Ok(())
    }

    /// The news for splits that are at rest, each with its subtask. One that is being read could end before it hears.
    pub(super) fn take_news(&mut self, is_at_rest: impl Fn(SplitId) -> bool) -> Vec<(SplitId, usize, Bytes)> {
        let Some(Search { news, subtasks, .. }) = &mut self.search else { return Vec::new() };
        let id = |number| SplitId { origin: self.node, number };
        let due = news.extract_if(.., |&number, _| is_at_rest(id(number)));
        due.map(|(number, news)| (id(number), subtasks[&number], news)).collect()
    }

    pub(super) fn snapshot(&mut self) -> Result<SourceState<&StoredSplit>, JobError> {
        // A restored job can then tell how much is lost of a file that has gone.
        for (number, news) in self.search.iter().flat_map(|search| &search.news) {
            if let Some(split) = self.splits.get_mut(number) {
                in_stage(&self.stage, || self.source.amend(&mut split.position, news))?;
            }
        }
        Ok(SourceState { listed_for: self.listed_for, splits: self.splits.values().collect() })
    }
}
