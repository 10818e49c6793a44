//! The leader's side of all sources: joins their splits, their turns and event time.

mod snapshot;
mod stop;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use stream_graph_core::NodeId;
use stream_graph_core::work::Role;
use stream_operators::codec::Bytes;
use stream_operators::note::{SplitId, Topic};
use stream_operators::source::{AnySource, StoredSplit};

use super::enumerator::Enumerator;
use super::finder::Findings;
use super::protocol::{Out, Plan};
use super::saved_time::SavedTime;
use super::timekeeper::Timekeeper;
use super::turns::{Pace, Turns};
use crate::JobError;
use crate::layout::TaskId;
use crate::start::Start;
use crate::task::{Command, News, SplitState};

/// How many milliseconds after the end of a pipe the signal that caused it may reach this process.
const SIGNAL_DELAY: i64 = 200;

pub(super) struct Reading {
    plan: Arc<Plan>,
    sources: BTreeMap<NodeId, Source>,
    timekeeper: Timekeeper,
    pace: Pace,
    saved_time: SavedTime,
    /// For each broadcast table that lacks rules, how many of its subtasks do.
    tables: BTreeMap<NodeId, usize>,
    is_paused: bool,
    stop: Stop,
}

struct Source {
    source: Arc<dyn AnySource>,
    chain: usize,
    enumerator: Enumerator,
    turns: Turns,
    pace_group: Option<NodeId>,
    /// It waits for the rules of a broadcast table.
    is_held: bool,
    /// Whether a split may end because the signal that is about to stop the job has also killed its writer.
    may_die_with_us: bool,
    ending: VecDeque<Ending>,
    /// For each split that is being read, how many of its stripes have not ended.
    unended: BTreeMap<SplitId, usize>,
    /// What it relays, and whether it has yet to say that its bounded rules have been read.
    topics: BTreeSet<Topic>,
    owes_rules: bool,
    /// For each subtask until its input has ended, what goes out with its next turn.
    relays: Vec<Option<BTreeMap<Topic, i64>>>,
}

struct Ending {
    due: i64,
    split: SplitId,
    counts_as: SplitId,
    subtask: usize,
}

enum Stop {
    NotAsked,
    Sealing,
    /// These sources are read until they have nothing left.
    Emptying(Vec<NodeId>),
    /// The input counts as ended where it stands, so that the job can finish.
    Draining,
}

impl Source {
    fn has_ended(&self) -> bool {
        self.relays.iter().all(Option::is_none)
    }

    fn relay(&mut self, topic: Topic, value: i64) {
        self.relays.iter_mut().flatten().for_each(|relays| _ = relays.insert(topic, value));
    }

    fn send_relays(&mut self, subtask: usize, out: &mut Out<'_>) {
        while let Some((topic, value)) = self.relays[subtask].as_mut().and_then(BTreeMap::pop_first) {
            out.command(TaskId { chain: self.chain, subtask }, Command::Relay(topic, value));
        }
    }

    fn update_pace(&self, id: SplitId, pace: &mut Pace) {
        if let Some(group) = self.pace_group {
            pace.set(group, id, self.turns.pace_of(id).filter(|_| !self.is_held));
        }
    }
}

impl Reading {
    pub(super) fn new(plan: &Arc<Plan>, start: &mut Start) -> Result<Self, JobError> {
        let (layout, now) = (&plan.layout, plan.environment.clock.ticks());
        let mut sources = BTreeMap::new();
        for (&id, reading) in &layout.reading.sources {
            let (node, splits) = (&layout.graph[id], start.sources.remove(&id));
            let (Role::Source(source), Some(splits)) = (&node.work().role, splits) else { continue };
            let enumerator = Enumerator::new(node, source, reading.stripes, splits, now)?;
            let state = Source {
                source: source.clone(),
                chain: layout.chain_of(id),
                may_die_with_us: plan.store.is_some() && !enumerator.may_find_more(),
                enumerator,
                turns: Turns::new(node.parallelism(), reading.pace_group.is_some(), plan.environment.limits),
                pace_group: reading.pace_group,
                is_held: !reading.waits_for.is_empty(),
                ending: VecDeque::new(),
                unended: BTreeMap::new(),
                topics: layout.flows[id].topics.iter().copied().chain(layout.flows.own_topics(node)).collect(),
                owes_rules: !source.is_bounded(),
                relays: vec![Some(BTreeMap::new()); node.parallelism()],
            };
            sources.insert(id, state);
        }
        let tables = layout.graph.nodes().filter(|node| layout.flows[node.id()].waits_for_rules);
        let saved_time = SavedTime::read(plan, start)?;
        let mut timekeeper = Timekeeper::new(plan, now, |stamper| saved_time.of_stamper(stamper));
        for (&id, source) in &sources {
            let names = [plan.owners.of(id).label(), layout.graph[id].name()];
            let of_stage = |stamper| saved_time.find(stamper, names, None);
            timekeeper.restore_furthest(id, |stamper| {
                if stamper == id { source.enumerator.furthest() } else { of_stage(stamper) }
            });
        }
        Ok(Self {
            plan: plan.clone(),
            sources,
            timekeeper,
            pace: Pace::default(),
            saved_time,
            tables: tables.map(|node| (node.id(), node.parallelism())).collect(),
            is_paused: false,
            stop: Stop::NotAsked,
        })
    }

    pub(super) fn has_ended(&self, source: NodeId) -> bool {
        self.sources[&source].has_ended()
    }

    pub(super) fn all_have_ended(&self) -> bool {
        self.sources.values().all(Source::has_ended)
    }

    pub(super) fn set_paused(&mut self, is_paused: bool) {
        self.is_paused = is_paused;
    }

    pub(super) fn last_block(&self, node: NodeId) -> u64 {
        self.sources.get(&node).map_or(0, |source| source.turns.last_block())
    }

    pub(super) fn next_due(&self) -> Option<i64> {
        let due =
            |source: &Source| [source.enumerator.next_search().filter(|_| !self.is_stopping()), self.next_end(source)];
        self.sources.values().flat_map(due).flatten().chain(self.timekeeper.next_due()).min()
    }

    pub(super) fn take_findings(&mut self, source: NodeId, findings: Findings, now: i64) -> Result<(), JobError> {
        self.sources.get_mut(&source).map_or(Ok(()), |source| source.enumerator.take_findings(findings, now))
    }

    pub(super) fn note_positions(&mut self, positions: Vec<(SplitId, Bytes)>) {
        for (id, position) in positions {
            self.sources.entry(id.origin).and_modify(|source| source.enumerator.note_position(id, position));
        }
    }

    pub(super) fn hear(&mut self, task: TaskId, news: News, now: i64) {
        let id = match &news {
            News::Echo { stamper, time } => return self.timekeeper.note_echo(*stamper, task.subtask, *time),
            News::RulesAreIn(table) => return self.note_rules(*table),
            News::Stamped { stamper, split, watermark } => {
                self.timekeeper.note_stamped(*stamper, *split, *watermark, now);
                *split
            }
            News::Woken(split) => *split,
            News::TurnDone(turn, _) => turn.counts_as,
        };
        let Some(source) = self.sources.get_mut(&id.origin) else { return };
        match news {
            News::Woken(_) => source.turns.wake(id),
            News::Stamped { watermark, .. } => source.turns.advance(id, watermark),
            News::TurnDone(turn, done) => {
                source.turns.end_turn(task.subtask, &turn, &done);
                if let SplitState::Ended(position) = done.state {
                    source.enumerator.note_position(turn.split, position);
                    source.enumerator.note_watermark(turn.split, self.timekeeper.own_watermark(id).unwrap_or(i64::MIN));
                    let delay =
                        if source.may_die_with_us && !source.turns.is_sure_to_end(id) { SIGNAL_DELAY } else { 0 };
                    source.ending.push_back(Ending {
                        due: now + delay,
                        split: turn.split,
                        counts_as: id,
                        subtask: task.subtask,
                    });
                }
            }
            News::Echo { .. } | News::RulesAreIn(_) => {}
        }
        source.update_pace(id, &mut self.pace);
        self.timekeeper.set_dry(id, source.turns.is_dry(id), now);
    }

    fn note_rules(&mut self, table: NodeId) {
        self.tables.entry(table).and_modify(|lacking| *lacking -= 1);
        self.tables.retain(|_, lacking| *lacking > 0);
        for (id, source) in self.sources.iter_mut().filter(|(_, source)| source.is_held) {
            source.is_held =
                self.plan.layout.reading.sources[id].waits_for.iter().any(|it| self.tables.contains_key(it));
            source.turns.ids().for_each(|split| source.update_pace(split, &mut self.pace));
        }
    }

    /// Does whatever is due. Returns whether event time has moved.
    pub(super) fn act(&mut self, now: i64, out: &mut Out<'_>) -> Result<bool, JobError> {
        let plan = self.plan.clone();
        let all = || plan.layout.reading.sources.keys().copied();
        // In this order: a split that is dealt out holds time back before one that has ended lets it go on.
        let is_draining = self.is_draining();
        for source in all().filter(|_| !is_draining) {
            self.end_splits(source, now)?;
            self.deal(source, now, out);
            self.pass_news_on(source, now, out);
        }
        if all().filter(|&source| self.end_subtasks(source, out)).count() > 0 {
            self.timekeeper.end_origins(|source| self.sources[&source].has_ended());
        }
        let relays = self.timekeeper.update(now);
        for &(topic, value) in &relays {
            self.sources.values_mut().filter(|it| it.topics.contains(&topic)).for_each(|it| it.relay(topic, value));
        }
        all().for_each(|source| self.grant(source, out));
        Ok(!relays.is_empty())
    }

    fn end_splits(&mut self, node: NodeId, now: i64) -> Result<(), JobError> {
        while self.next_end(&self.sources[&node]).is_some_and(|due| due <= now)
            && let Some(source) = self.sources.get_mut(&node)
            && let Some(ending) = source.ending.pop_front()
        {
            source.enumerator.end(ending.split, ending.subtask)?;
            if *source.unended.entry(ending.counts_as).and_modify(|stripes| *stripes -= 1).or_default() == 0 {
                source.unended.remove(&ending.counts_as);
                source.turns.remove(ending.counts_as);
                self.timekeeper.end(ending.counts_as);
            }
        }
        Ok(())
    }

    fn pass_news_on(&mut self, node: NodeId, now: i64, out: &mut Out<'_>) {
        let Some(source) = self.sources.get_mut(&node) else { return };
        for (id, subtask, news) in source.enumerator.take_news(|id| source.turns.is_at_rest(id)) {
            out.command(TaskId { chain: source.chain, subtask }, Command::Amend(id, news));
            source.turns.wake(id);
            self.timekeeper.set_dry(id, false, now);
        }
    }

    fn deal(&mut self, node: NodeId, now: i64, out: &mut Out<'_>) {
        let is_stopping = self.is_stopping();
        let Some(source) = self.sources.get_mut(&node) else { return };
        if !is_stopping {
            source.enumerator.search_if_due(now, out);
        }
        let (names, mut assigned) =
            ([self.plan.owners.of(node).label(), self.plan.layout.graph[node].name()], BTreeMap::new());
        for dealt in source.enumerator.deal() {
            let stripes = || dealt.stripes.iter().flatten().map(|&(id, at)| (id, at, source.enumerator.split(id)));
            let saved = |stamper| {
                let of_stripe = |(.., split): (_, _, &StoredSplit)| {
                    if stamper == node {
                        split.watermark
                    } else {
                        self.saved_time.find(stamper, names, Some(&split.name))
                    }
                };
                stripes().map(of_stripe).min().unwrap_or(i64::MIN)
            };
            self.timekeeper.add(dealt.id, dealt.name.clone(), now, saved);
            let standing = self.plan.layout.stampers.keys().map(|&stamper| saved(stamper)).max().unwrap_or(i64::MIN);
            stripes().for_each(|(id, at, split)| assigned.entry(at).or_insert_with(Vec::new).push((id, split.clone())));
            let id = dealt.id;
            source.unended.insert(id, stripes().count());
            source.turns.add(dealt, standing);
            source.update_pace(id, &mut self.pace);
        }
        for (subtask, splits) in assigned {
            out.command(TaskId { chain: source.chain, subtask }, Command::Assign(splits));
        }
        if source.enumerator.may_find_more() && source.unended.is_empty() {
            self.timekeeper.await_next_split(node, now);
        }
        if source.owes_rules && source.enumerator.is_in_last_phase() {
            source.owes_rules = false;
            let rules: Vec<_> =
                source.topics.iter().copied().filter(|topic| matches!(topic, Topic::Rules(_))).collect();
            rules.into_iter().for_each(|topic| source.relay(topic, 0));
        }
    }

    /// Ends the subtasks that have read all that they will get. Returns whether that has ended the source.
    fn end_subtasks(&mut self, node: NodeId, out: &mut Out<'_>) -> bool {
        let is_draining = self.is_draining();
        let Some(source) = self.sources.get_mut(&node).filter(|source| !source.has_ended()) else { return false };
        for (subtask, relays) in source.relays.iter_mut().enumerate() {
            if relays.take_if(|_| is_draining || source.enumerator.is_done(subtask)).is_some() {
                out.command(TaskId { chain: source.chain, subtask }, Command::EndInput);
            }
        }
        source.has_ended()
    }

    fn grant(&mut self, node: NodeId, out: &mut Out<'_>) {
        let is_emptying = matches!(&self.stop, Stop::Emptying(sources) if sources.contains(&node));
        let (is_stopping, is_paused) = (self.is_stopping(), self.is_paused);
        let Some(source) = self.sources.get_mut(&node) else { return };
        let slowest = source.pace_group.filter(|_| !is_stopping).and_then(|group| self.pace.slowest(group));
        let may_read = !is_paused && !source.is_held && (is_emptying || !is_stopping);
        let mut may_grant = may_read;
        // A file's next block is another subtask's, so one turn can lead to the next.
        while std::mem::take(&mut may_grant) {
            for subtask in 0..source.relays.len() {
                let Some(turn) = source.turns.grant(subtask, slowest, source.enumerator.has_one_split()) else {
                    continue;
                };
                debug_assert!(self.timekeeper.knows(turn.counts_as), "a split holds time back before it is read");
                source.send_relays(subtask, out);
                out.command(TaskId { chain: source.chain, subtask }, Command::Read(turn));
                may_grant = true;
            }
        }
        debug_assert!(!may_read || !source.turns.neglects(slowest), "what is behind is read, whoever else is silent");
        for subtask in 0..source.relays.len() {
            if !source.turns.is_reading(subtask) {
                source.send_relays(subtask, out);
            }
        }
    }
}
