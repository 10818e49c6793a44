//! The one place that makes a watermark out of those of all splits.
//!
//! A stamper's watermark is relayed to it from the sources, behind all that they have read. So it holds for all its
//! subtasks, however records were spread on the way: what has been read is ahead of it, and what has not is no older
//! than its split's own watermark.

use std::collections::BTreeMap;
use std::sync::Arc;

use stream_graph_core::{NodeId, NodeKind};
use stream_operators::Millis;
use stream_operators::note::{SplitId, Topic};

use super::protocol::Plan;
use crate::least::Least;
use crate::metrics::Cause;

pub(super) struct Timekeeper {
    plan: Arc<Plan>,
    stampers: BTreeMap<NodeId, StamperTime>,
    /// For each source, the splits that may have records, by when they were last known to have none.
    unsettled: BTreeMap<NodeId, Least<SplitId>>,
    /// What messages call each split.
    names: BTreeMap<SplitId, String>,
}

struct StamperTime {
    idle_after: Option<Millis>,
    advance_by_clock: Option<Millis>,
    tracks: BTreeMap<SplitId, Track>,
    /// The watermarks of the tracks that are not idle.
    awaited: Least<SplitId>,
    /// Those of them that have run dry, by when they last had a record.
    quiet: Least<SplitId>,
    /// For each origin, the furthest that any of its splits has come.
    furthest: BTreeMap<NodeId, i64>,
    last_record: i64,
    watermark: i64,
    relayed: i64,
    /// The last time that was sent to be echoed, and the last that each subtask has echoed.
    asked: i64,
    echoes: Least<usize>,
    has_warned: bool,
    /// What its gauges say: whether it is idle, and the split that it waits for.
    shown: (bool, Option<SplitId>),
}

/// One split as one stamper sees it.
struct Track {
    watermark: i64,
    /// When it last had a record, or else when it first ran dry.
    last_record: Option<i64>,
    /// Whether time may have passed it: it was found late, or has been idle.
    is_excused: bool,
}

impl StamperTime {
    fn furthest(&self) -> i64 {
        self.furthest.values().copied().max().unwrap_or(i64::MIN)
    }

    fn is_idle(&self) -> bool {
        self.awaited.first().is_none() && !self.tracks.is_empty()
    }

    /// All that was read before this time has been stamped.
    fn echoed(&self) -> i64 {
        self.echoes.time().unwrap_or(i64::MAX).min(self.asked)
    }

    fn add(&mut self, id: SplitId, watermark: i64, last_record: Option<i64>) {
        let is_excused = watermark < self.watermark || self.advance_by_clock.is_some();
        self.tracks.insert(id, Track { watermark, last_record, is_excused });
        self.awaited.set(id, watermark);
        if let Some(time) = last_record {
            self.quiet.set(id, time);
        }
        self.furthest.entry(id.origin).and_modify(|furthest| *furthest = watermark.max(*furthest));
    }

    fn remove(&mut self, id: SplitId) {
        self.tracks.remove(&id);
        self.awaited.remove(id);
        self.quiet.remove(id);
    }
}

impl Timekeeper {
    /// `saved` gives the watermark that a stamper had reached.
    pub(super) fn new(plan: &Arc<Plan>, now: i64, saved: impl Fn(NodeId) -> i64) -> Self {
        let (graph, mut stampers) = (&plan.layout.graph, BTreeMap::new());
        for (&node, stamper_plan) in &plan.layout.stampers {
            let (strategy, watermark) = (graph[node].work().timing.strategy, saved(node));
            let mut stamper = StamperTime {
                idle_after: strategy.and_then(|it| it.idle_after),
                advance_by_clock: strategy.and_then(|it| it.advance_by_clock),
                tracks: BTreeMap::new(),
                awaited: Least::default(),
                quiet: Least::default(),
                furthest: stamper_plan.origins.iter().map(|&origin| (origin, watermark)).collect(),
                last_record: now,
                watermark,
                relayed: i64::MIN,
                asked: i64::MIN,
                echoes: Least::of(0..graph[node].parallelism()),
                has_warned: false,
                shown: (false, None),
            };
            for &origin in stamper_plan.origins.iter().filter(|&&origin| graph[origin].kind() != NodeKind::Source) {
                stamper.add(SplitId::whole(origin), watermark, Some(now));
            }
            stampers.insert(node, stamper);
        }
        Self { plan: plan.clone(), stampers, unsettled: BTreeMap::new(), names: BTreeMap::new() }
    }

    fn reading(&mut self, origin: NodeId) -> impl Iterator<Item = (NodeId, &mut StamperTime)> {
        self.stampers.iter_mut().filter(move |(_, it)| it.furthest.contains_key(&origin)).map(|(node, it)| (*node, it))
    }

    /// A split holds time back from now on. `saved` gives the watermark that it had at a stamper.
    pub(super) fn add(&mut self, id: SplitId, name: String, now: i64, saved: impl Fn(NodeId) -> i64) {
        self.unsettled.entry(id.origin).or_default().set(id, now);
        self.names.insert(id, name);
        for (node, stamper) in self.reading(id.origin) {
            stamper.remove(SplitId::whole(id.origin));
            stamper.add(id, saved(node), None);
        }
    }

    /// Splits of a source that have ended in an earlier run had come this far.
    pub(super) fn restore_furthest(&mut self, source: NodeId, saved: impl Fn(NodeId) -> i64) {
        for (node, stamper) in self.reading(source) {
            stamper.furthest.entry(source).and_modify(|furthest| *furthest = saved(node).max(*furthest));
        }
    }

    /// The furthest that a stamper has seen any split of an origin come.
    pub(super) fn furthest(&self, stamper: NodeId, origin: NodeId) -> Option<i64> {
        self.stampers.get(&stamper)?.furthest.get(&origin).copied()
    }

    /// Whether every stamper that reads a split knows of it.
    pub(super) fn knows(&self, id: SplitId) -> bool {
        self.stampers.values().all(|it| !it.furthest.contains_key(&id.origin) || it.tracks.contains_key(&id))
    }

    /// A split's own watermark, if its source gives any.
    pub(super) fn own_watermark(&self, id: SplitId) -> Option<i64> {
        Some(self.stampers.get(&id.origin)?.tracks.get(&id)?.watermark)
    }

    pub(super) fn end(&mut self, id: SplitId) {
        self.unsettled.entry(id.origin).or_default().remove(id);
        self.names.remove(&id);
        self.reading(id.origin).for_each(|(_, stamper)| stamper.remove(id));
    }

    /// A source has no split now, and may find one. That is no end, so time waits where its last splits left it.
    pub(super) fn await_next_split(&mut self, source: NodeId, now: i64) {
        let id = SplitId::whole(source);
        for (_, stamper) in self.reading(source).filter(|(_, stamper)| !stamper.tracks.contains_key(&id)) {
            stamper.add(id, stamper.furthest[&source], Some(now));
        }
    }

    /// Stops waiting for the origins below sources that have all ended.
    pub(super) fn end_origins(&mut self, has_ended: impl Fn(NodeId) -> bool) {
        let layout = &self.plan.layout;
        for (node, stamper) in &mut self.stampers {
            for &origin in &layout.stampers[node].origins {
                if layout.sources_above(origin).into_iter().all(&has_ended) {
                    stamper.remove(SplitId::whole(origin));
                }
            }
        }
    }

    pub(super) fn set_dry(&mut self, id: SplitId, is_dry: bool, now: i64) {
        let unsettled = self.unsettled.entry(id.origin).or_default();
        if is_dry == unsettled.get(id).is_none() || !self.names.contains_key(&id) {
            return;
        }
        let had_records_since = unsettled.remove(id);
        if !is_dry {
            unsettled.set(id, now);
        }
        for (_, stamper) in self.reading(id.origin) {
            let Some(track) = stamper.tracks.get_mut(&id).filter(|_| is_dry && stamper.awaited.get(id).is_some())
            else {
                stamper.quiet.remove(id);
                continue;
            };
            let mut since = *track.last_record.get_or_insert(now);
            // An echo that overtook its unread records shows nothing, so it needs a later one to be idle.
            if let Some(limit) = stamper.idle_after.filter(|_| had_records_since < Some(stamper.asked)) {
                since = since.max(stamper.asked - limit + 1);
            }
            stamper.quiet.set(id, since);
        }
    }

    /// Records of a split have passed a stamper.
    pub(super) fn note_stamped(&mut self, node: NodeId, id: SplitId, watermark: i64, now: i64) {
        let is_dry = self.unsettled.get(&id.origin).is_none_or(|unsettled| unsettled.get(id).is_none());
        let Some(stamper) = self.stampers.get_mut(&node) else { return };
        let Some(furthest) = stamper.furthest.get_mut(&id.origin) else { return };
        (*furthest, stamper.last_record) = (watermark.max(*furthest), now);
        // The split may have ended while its records were on their way.
        let id = if stamper.tracks.contains_key(&id) { id } else { SplitId::whole(id.origin) };
        let Some(track) = stamper.tracks.get_mut(&id) else { return };
        debug_assert!(
            track.is_excused || stamper.watermark <= track.watermark,
            "no watermark passes a split, so no record within its bound is late"
        );
        (track.watermark, track.last_record) = (watermark.max(track.watermark), Some(now));
        stamper.awaited.set(id, track.watermark);
        if is_dry {
            stamper.quiet.set(id, now);
        }
    }

    pub(super) fn note_echo(&mut self, node: NodeId, subtask: usize, time: i64) {
        self.stampers.entry(node).and_modify(|stamper| stamper.echoes.raise(subtask, time));
    }

    /// Each split's own watermark at a stamper, and then the stamper's.
    pub(super) fn watermarks(&self, node: NodeId) -> (impl Iterator<Item = (SplitId, i64)>, i64) {
        let stamper = &self.stampers[&node];
        (stamper.tracks.iter().map(|(id, track)| (*id, track.watermark)), stamper.watermark)
    }

    /// Up to this time no split above a stamper has had a record that has not been stamped.
    fn settled_until(&self, node: NodeId) -> i64 {
        let unsettled = self.plan.layout.stampers[&node].sources.iter().filter_map(|it| self.unsettled.get(it)?.time());
        unsettled.fold(self.stampers[&node].echoed(), i64::min)
    }

    /// Moves every watermark on as far as it can go, and gives what is to be relayed.
    pub(super) fn update(&mut self, now: i64) -> Vec<(Topic, i64)> {
        let (plan, mut relays) = (self.plan.clone(), Vec::new());
        plan.layout.stampers.keys().for_each(|&node| self.follow_splits(node));
        for &node in plan.layout.stampers.keys() {
            let (partners, next_echo) = (self.time_of_partners(node), self.next_echo(node));
            let Some(stamper) = self.stampers.get_mut(&node) else { continue };
            stamper.watermark = stamper.watermark.max(partners);
            if stamper.watermark > stamper.relayed {
                stamper.relayed = stamper.watermark;
                relays.push((Topic::Watermark(node), stamper.watermark));
            }
            if next_echo.is_some_and(|due| due <= now) {
                stamper.asked = now;
                relays.push((Topic::Echo(node), now));
            }
            self.show(node, now);
        }
        relays
    }

    fn follow_splits(&mut self, node: NodeId) {
        let (settled_until, graph) = (self.settled_until(node), &self.plan.layout.graph);
        let Some(stamper) = self.stampers.get_mut(&node) else { return };
        if let Some(limit) = stamper.idle_after {
            // Only a source's own splits are known to be dry.
            let is_silent = |&(since, id): &(i64, SplitId)| {
                graph[id.origin].kind() == NodeKind::Source || since + limit <= settled_until
            };
            let long_quiet = stamper.quiet.iter().take_while(|(since, _)| *since + limit <= stamper.echoed());
            for (_, id) in long_quiet.filter(is_silent).collect::<Vec<_>>() {
                stamper.awaited.remove(id);
                stamper.quiet.remove(id);
                stamper.tracks.entry(id).and_modify(|track| track.is_excused = true);
            }
        }
        // With nobody to wait for, take the furthest, or the result would depend on who fell silent last.
        let mut watermark = stamper.awaited.time().unwrap_or_else(|| stamper.furthest());
        let silence = Millis::new(settled_until.saturating_sub(stamper.last_record));
        if stamper.advance_by_clock.is_some_and(|limit| silence >= limit) && stamper.furthest() > i64::MIN {
            watermark = watermark.max(stamper.furthest() + silence);
        }
        stamper.watermark = stamper.watermark.max(watermark);
    }

    /// An idle stamper keeps up with those that it meets. Its own windows then fire before a later stage has moved on.
    fn time_of_partners(&self, node: NodeId) -> i64 {
        if !self.stampers[&node].is_idle() {
            return i64::MIN;
        }
        let time_at_meeting = |others: &Vec<NodeId>| {
            // One at the end of time must not take it along, or all that it brings later would be late.
            let others = others.iter().map(|other| &self.stampers[other]).filter(|it| it.watermark < i64::MAX);
            let awaited = others.clone().filter(|it| it.awaited.first().is_some());
            awaited.map(|it| it.watermark).min().or_else(|| others.map(|it| it.watermark).max())
        };
        self.plan.layout.stampers[&node].partners.iter().filter_map(time_at_meeting).max().unwrap_or(i64::MIN)
    }

    /// When an echo could show that a silence is real, and not the result of back-pressure.
    fn next_echo(&self, node: NodeId) -> Option<i64> {
        let stamper = self.stampers.get(&node).filter(|it| it.echoed() >= it.asked && !it.tracks.is_empty())?;
        let idle = stamper
            .idle_after
            .and_then(|limit| stamper.quiet.iter().map(|(since, _)| since + limit).find(|&due| due > stamper.asked));
        let step = stamper.asked.saturating_add(self.plan.environment.limits.clock_step);
        let by_clock = stamper.advance_by_clock.map(|limit| step.max(stamper.last_record + limit));
        idle.into_iter().chain(by_clock).min()
    }

    /// The silent split that holds a stamper back while others are ahead, and since when it has been silent.
    fn stalled_by(&self, node: NodeId) -> Option<(SplitId, i64)> {
        let stamper =
            self.stampers.get(&node).filter(|it| !it.has_warned && it.idle_after.or(it.advance_by_clock).is_none())?;
        let is_heeded = |node: &NodeId| self.plan.layout.stampers[node].is_heeded;
        let (watermark, id) = stamper.awaited.first().filter(|(_, id)| self.unsettled.contains_key(&id.origin))?;
        let since = stamper.quiet.get(id)?;
        let mut others = self.stampers.iter().filter(|(other, _)| is_heeded(other));
        (is_heeded(&node) && others.any(|(_, other)| other.furthest() > watermark)).then_some((id, since))
    }

    pub(super) fn next_due(&self) -> Option<i64> {
        let patience = self.plan.layout.graph.settings().stall_warning;
        let due = |&node: &NodeId| [self.next_echo(node), self.stalled_by(node).map(|(_, since)| since + patience)];
        self.stampers.keys().flat_map(due).flatten().min()
    }

    fn describe(&self, id: SplitId) -> String {
        let origin = self.plan.layout.graph[id.origin].name();
        match self.names.get(&id) {
            Some(name) => format!("the split {name:?} of {origin:?}"),
            None => format!("the input from {origin:?}"),
        }
    }

    /// Tells the user what a stamper waits for.
    fn show(&mut self, node: NodeId, now: i64) {
        let (plan, stamper) = (&self.plan, &self.stampers[&node]);
        let has_several = stamper.tracks.len() > 1 || self.stampers.len() > 1;
        let shown = (stamper.is_idle(), stamper.awaited.first().filter(|_| has_several).map(|(_, id)| id));
        if shown != stamper.shown {
            let gauges = plan.reporter.gauges(&plan.layout, plan.process);
            gauges.set_waiting(node, shown.0, shown.1.map(|id| self.describe(id)).as_deref());
        }
        let is_long_ago = |since: i64| since + plan.layout.graph.settings().stall_warning <= now;
        let still_stalls = stamper.has_warned
            && stamper.awaited.first().and_then(|(_, id)| stamper.quiet.get(id)).is_some_and(is_long_ago);
        if stamper.has_warned && !still_stalls {
            plan.reporter.settle(Cause::Stall(node));
        }
        let stalled = self.stalled_by(node).filter(|&(_, since)| is_long_ago(since));
        if let Some((id, since)) = stalled {
            let watermark = stamper.tracks[&id].watermark;
            let at = if watermark == i64::MIN { "its start".to_owned() } else { watermark.to_string() };
            let stage = plan.layout.graph[node].stage();
            plan.reporter.warn_once_of(Cause::Stall(node), format!("{stage} stall"), || {
                format!(
                    "{stage}: {} has been silent for {:.1} s and holds event time back at {at}, so later windows and \
                     timers wait; to go on without it, give `watermarks` a `bounded(..).idle_after(1min)`",
                    self.describe(id),
                    (now - since) as f64 / 1000.0
                )
            });
        }
        self.stampers
            .entry(node)
            .and_modify(|it| (it.shown, it.has_warned) = (shown, still_stalls || stalled.is_some()));
    }
}
