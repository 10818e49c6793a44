//! The receiving end of a chain: makes one stream out of those of all its senders.
//!
//! A watermark or a relayed value goes on once every sender that is waited for has sent it, so it stays behind all that
//! any of them sent before it.

use std::collections::BTreeMap;
use std::ops::Range;

use stream_graph_core::{NodeId, Stage};
use stream_operators::Millis;
use stream_operators::note::{Note, SplitId, Topic};
use stream_operators::operator::Signal;

use super::chain::Chain;
use super::mail::Element;
use super::protocol::News;
use super::shared::Shared;
use super::stamper::Newsletter;
use crate::layout::{TaskId, is_feedback, is_rules};
use crate::least::Least;
use crate::metrics::Cause;

pub(super) struct Inputs {
    node: NodeId,
    edges: Vec<InputEdge>,
    /// Numbered edge after edge.
    senders: Vec<Sender>,
    unended: usize,
    /// With no topic, the watermarks of the records themselves.
    times: BTreeMap<Option<Topic>, Awaited>,
    /// The split that the chain was last told of.
    split: Option<Note>,
    /// Its records wait at the broadcast table, so time must wait too.
    waits_for_rules: bool,
    /// From a loop, records still come when all from outside has ended.
    hears_loop: bool,
    /// When to warn of an input that has no event time although another has.
    warns_at: Option<i64>,
    has_warned: bool,
    opened_at: i64,
    news: Newsletter,
}

struct InputEdge {
    /// An index into `Layout::edges`.
    index: usize,
    from: Stage,
    /// Which input of the chain's head it feeds.
    input: usize,
    first_subtask: usize,
    senders: Range<usize>,
    has_event_time: bool,
    is_inside_loop: bool,
}

#[derive(Clone, Default)]
struct Sender {
    split: Option<Note>,
    has_ended: bool,
}

struct Awaited {
    senders: Least<usize>,
    passed_on: i64,
}

impl Inputs {
    pub(super) fn new(shared: &Shared, id: TaskId, news: Newsletter) -> Self {
        let (layout, graph, head) = (&shared.layout, &shared.layout.graph, shared.layout.head(id.chain));
        let (mut edges, mut count, mut awaited) = (Vec::new(), 0, BTreeMap::<_, Vec<_>>::new());
        let cycle = layout.cycle_of(head.id());
        for &index in &layout.chains[id.chain].inputs {
            let (edge, plan) = (&layout.edges[index], &layout.edges[index].plan);
            let mut subtasks = 0..layout.chains[edge.from].parallelism;
            let reaches_us = |&sender: &usize| layout.targets(edge, sender).contains(&id.subtask);
            let senders = count..count + subtasks.clone().filter(reaches_us).count();
            if !edge.is_feedback {
                let topics = layout.flows.topics_on(graph, plan).into_iter().map(Some);
                for topic in topics.chain(layout.flows.holds_time(graph, plan).then_some(None)) {
                    awaited.entry(topic).or_default().extend(senders.clone());
                }
            }
            count = senders.end;
            edges.push(InputEdge {
                index,
                from: graph[plan.source()].stage().clone(),
                input: plan.type_number().saturating_sub(1),
                first_subtask: subtasks.find(reaches_us).unwrap_or(0),
                senders,
                has_event_time: layout.flows[plan.source()].has_event_time
                    || is_feedback(graph, plan)
                    || is_rules(graph, plan),
                is_inside_loop: cycle.is_some() && layout.cycle_of(plan.source()) == cycle,
            });
        }
        let flow = &layout.flows[head.id()];
        let restamps = flow.is_stamper || flow.topics.iter().any(|topic| matches!(topic, Topic::Watermark(_)));
        let is_mixed = flow.has_event_time && edges.iter().any(|edge| !edge.has_event_time);
        let from_start = |senders| Awaited { senders: Least::of(senders), passed_on: i64::MIN };
        Self {
            node: head.id(),
            edges,
            senders: vec![Sender::default(); count],
            unended: count,
            times: awaited.into_iter().map(|(topic, senders)| (topic, from_start(senders))).collect(),
            split: None,
            waits_for_rules: flow.waits_for_rules,
            hears_loop: cycle.is_some() || graph.in_edges(head.id()).any(|edge| is_feedback(graph, edge)),
            warns_at: (is_mixed && !restamps).then(|| shared.now() + graph.settings().stall_warning),
            has_warned: false,
            opened_at: shared.now(),
            news,
        }
    }

    pub(super) fn open(&self, chain: &mut Chain) {
        if chain.host.shared.layout.graph[self.node].work().timing.has_rules && !self.waits_for_rules {
            chain.signal(Signal::RulesAreIn);
        }
    }

    pub(super) fn sender_count(&self) -> usize {
        self.senders.len()
    }

    pub(super) fn receive(&mut self, edge: usize, subtask: usize, elements: Vec<Element>, chain: &mut Chain) {
        let edge = &self.edges[self.edges.partition_point(|it| it.index < edge)];
        let (sender, input) = (edge.senders.start + subtask - edge.first_subtask, edge.input);
        for element in elements {
            match element {
                Element::Records(batch) => {
                    debug_assert!(
                        self.hears_loop || !self.senders[sender].has_ended,
                        "the end comes after all records"
                    );
                    if let Some(note) = self.senders[sender].split.filter(|&note| self.split != Some(note)) {
                        self.split = Some(note);
                        chain.signal(Signal::Note(note));
                    }
                    chain.records(input, batch);
                    // A loop has brought this after the end, and whatever it started must be finished too.
                    if self.unended == 0 {
                        chain.signal(Signal::End);
                    }
                }
                Element::Signal(Signal::End) => self.end(sender, chain),
                Element::Signal(Signal::Watermark(time)) => self.advance(None, sender, time, chain),
                Element::Signal(Signal::Note(Note::Relay(topic, time))) => {
                    self.advance(Some(topic), sender, time, chain)
                }
                Element::Signal(Signal::Note(note @ Note::Split { .. })) => self.senders[sender].split = Some(note),
                Element::Signal(signal) => chain.signal(signal),
            }
        }
    }

    fn advance(&mut self, topic: Option<Topic>, sender: usize, time: i64, chain: &mut Chain) {
        let Some(awaited) = self.times.get_mut(&topic) else { return };
        debug_assert!(awaited.senders.get(sender).is_none_or(|before| before <= time), "time never goes back");
        awaited.senders.raise(sender, time);
        self.pass_on(chain);
    }

    fn end(&mut self, sender: usize, chain: &mut Chain) {
        if std::mem::replace(&mut self.senders[sender].has_ended, true) {
            return;
        }
        self.unended -= 1;
        self.times.values_mut().for_each(|awaited| _ = awaited.senders.remove(sender));
        if self.unended > 0 {
            return self.pass_on(chain);
        }
        self.admit_records_once_rules_are_in(chain);
        chain.signal(Signal::End);
    }

    fn admit_records_once_rules_are_in(&mut self, chain: &mut Chain) {
        let rules = self.times.get(&Some(Topic::Rules(self.node))).and_then(|rules| rules.senders.time());
        if !self.waits_for_rules || rules == Some(i64::MIN) {
            return;
        }
        self.waits_for_rules = false;
        self.times.remove(&Some(Topic::Rules(self.node)));
        // The records that have waited are of any split, and must move none.
        let unknown = Note::Split { id: SplitId::whole(self.node), is_alone: false };
        self.split = Some(unknown);
        chain.signal(Signal::Note(unknown));
        chain.signal(Signal::RulesAreIn);
        self.news.borrow_mut().push(News::RulesAreIn(self.node));
    }

    fn pass_on(&mut self, chain: &mut Chain) {
        self.admit_records_once_rules_are_in(chain);
        if self.waits_for_rules {
            return;
        }
        // The records' own watermark goes first, since what it fires must be ahead of the relayed values.
        for (topic, awaited) in &mut self.times {
            // All that it waits for have ended, and only rules still come, which give no records.
            let at_the_end = if self.hears_loop { i64::MIN } else { i64::MAX };
            let time = awaited.senders.time().unwrap_or(at_the_end);
            if time > awaited.passed_on {
                awaited.passed_on = time;
                chain.signal(topic.map_or(Signal::Watermark(time), |topic| Signal::Note(Note::Relay(topic, time))));
            }
        }
    }

    fn edge_of(&self, sender: usize) -> Option<&InputEdge> {
        self.edges.iter().find(|edge| edge.senders.contains(&sender))
    }

    /// The senders that event time waits for, slowest first, each with its watermark and edge.
    fn awaited(&self) -> impl DoubleEndedIterator<Item = (i64, &InputEdge)> {
        let senders = self.times.get(&None).into_iter().flat_map(|awaited| awaited.senders.iter());
        senders.filter_map(|(time, sender)| Some((time, self.edge_of(sender)?)))
    }

    /// The watermark of all that may yet come into its loop here.
    pub(super) fn watermark_from_outside(&self) -> i64 {
        self.awaited().find(|(_, edge)| !edge.is_inside_loop).map_or(i64::MAX, |(time, _)| time)
    }

    pub(super) fn update_gauge(&self, chain: &Chain) {
        let flow = &chain.host.shared.layout.flows[self.node];
        if self.edges.len() > 1 && flow.has_event_time && !flow.is_stamper {
            let name = self.awaited().next().map(|(_, edge)| format!("the input from {:?}", edge.from.name()));
            chain.head_gauge().set_slowest_input(name.as_deref());
        }
    }

    /// The input without event time that holds back one that has some.
    fn input_without_time(&self) -> Option<&InputEdge> {
        self.awaited().next_back().filter(|(time, _)| *time > i64::MIN)?;
        self.awaited().map(|(_, edge)| edge).find(|edge| !edge.has_event_time)
    }

    pub(super) fn next_warning(&self) -> Option<i64> {
        self.warns_at.filter(|_| self.input_without_time().is_some())
    }

    pub(super) fn warn_if_due(&mut self, chain: &mut Chain) {
        let cause = Cause::NoWatermarks(self.node);
        if self.has_warned && self.input_without_time().is_none() {
            self.has_warned = false;
            chain.host.shared.reporter.settle(cause);
        }
        let Some(due) = self.next_warning() else { return };
        let now = chain.host.shared.now();
        let Some(stuck) = self.input_without_time().filter(|_| due <= now) else { return };
        let text = format!(
            "its input from {} has had no watermark since the job started {:.1} s ago and holds event time back, so \
             later windows and timers wait; give that input a `watermarks` stage",
            stuck.from,
            std::time::Duration::from(Millis::new(now - self.opened_at)).as_secs_f64()
        );
        (self.warns_at, self.has_warned) = (None, true);
        let (stage, reporter) = (&chain.host.stages[0], &chain.host.shared.reporter);
        reporter.warn_once_of(cause, format!("{stage} no watermarks"), || format!("{stage}: {text}"));
    }
}
