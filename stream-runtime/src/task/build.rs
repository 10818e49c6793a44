//! Makes the steps of a chain, gives them their state, and connects them.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;

use stream_graph_core::{NodeKind, Stage, StreamEdge, StreamNode};
use stream_operators::Subtask;
use stream_operators::batch::AnyBatch;
use stream_operators::counters::Counters;
use stream_operators::note::{Note, SplitId};
use stream_operators::operator::{Operator, OperatorFactory, Outcome, Output, Setup};
use stream_operators::sink::SINK_STATE;

use super::cursor::{Notes, Outlet, Place, Step, Target};
use super::shared::Shared;
use super::stamper::{Newsletter, Stamper};
use crate::JobError;
use crate::error::in_stage;
use crate::layout::TaskId;
use crate::metrics::Gauge;
use crate::start::Start;

/// The step of a node that has none of its own, such as a source, so that its outlets have somewhere to start.
struct PassOn;

impl Operator for PassOn {
    fn records(&mut self, _: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        out.records(batch);
        Ok(())
    }
}

pub(super) struct Built {
    pub(super) steps: Vec<Step>,
    pub(super) stages: Vec<Stage>,
    /// For each port, the step that sends on it and the position of that step's stage.
    pub(super) senders: Vec<(usize, usize)>,
}

struct Builder<'a> {
    shared: &'a Arc<Shared>,
    start: &'a Start,
    subtask: Subtask,
    waker: &'a Waker,
    built: Built,
}

pub(super) fn build(
    shared: &Arc<Shared>,
    start: &Start,
    id: TaskId,
    waker: &Waker,
    news: &Newsletter,
) -> Result<Built, JobError> {
    let (layout, plan) = (&shared.layout, &shared.layout.chains[id.chain]);
    let built = Built { steps: Vec::new(), stages: Vec::new(), senders: Vec::new() };
    let mut builder = Builder { shared, start, subtask: Subtask::new(id.subtask, plan.parallelism), waker, built };
    let mut last_step = HashMap::new();
    for node in plan.nodes.iter().map(|&node| &layout.graph[node]) {
        let first = builder.built.steps.len();
        last_step.insert(node.id(), builder.add_node(node, news)?);
        if let Some(edge) = layout.graph.in_edges(node.id()).next().filter(|_| first > 0) {
            builder.connect(last_step[&edge.source()], Some(edge), Target::Step(first));
        }
    }
    for (port, edge) in plan.outputs.iter().map(|&edge| &layout.edges[edge]).enumerate() {
        let (from, planned) =
            if edge.is_feedback { (0, None) } else { (last_step[&edge.plan.source()], Some(&edge.plan)) };
        let (mut to, gauge) = (Target::Port(port), builder.built.steps[from].place.gauge.clone());
        builder.built.senders.push((from, gauge.position));
        if let Some(combiner) = layout.combiner_of(edge) {
            let node = layout.head(edge.to);
            let index = builder.add_operator(node, &combiner.factory, &gauge)?;
            let step = &mut builder.built.steps[index];
            (step.is_combiner, step.state_kind) = (true, None);
            step.place.busy_as = shared.gauges.position_of(node.id());
            builder.connect(index, None, std::mem::replace(&mut to, Target::Step(index)));
        }
        builder.connect(from, planned, to);
    }
    Ok(builder.built)
}

impl Builder<'_> {
    /// Returns the index of the node's last step.
    fn add_node(&mut self, node: &StreamNode, news: &Newsletter) -> Result<usize, JobError> {
        let (shared, first) = (self.shared, self.built.steps.len());
        let (gauge, flow) = (shared.gauges.of(node.id(), self.subtask.index()), &shared.layout.flows[node.id()]);
        for factory in &node.work().steps {
            self.add_operator(node, factory, gauge)?;
        }
        if flow.is_stamper {
            let stamper = Stamper::new(shared, node, gauge.clone(), news.clone());
            self.add(node, Box::new(stamper), Rc::default(), gauge);
        }
        if self.built.steps.len() == first {
            self.add(node, Box::new(PassOn), Rc::default(), gauge);
        }
        let last = self.built.steps.len() - 1;
        (first..last).for_each(|step| self.connect(step, None, Target::Step(step + 1)));
        self.built.steps[first].place.is_entry = node.kind() != NodeKind::Source;
        let is_alone = node.parallelism() == 1 && shared.layout.cycle_of(node.id()).is_none();
        let exit = &mut self.built.steps[last].place;
        exit.is_exit = true;
        exit.own_split = flow.is_origin.then_some(Note::Split { id: SplitId::whole(node.id()), is_alone });
        Ok(last)
    }

    fn add_operator(
        &mut self,
        node: &StreamNode,
        factory: &OperatorFactory,
        gauge: &Arc<Gauge>,
    ) -> Result<usize, JobError> {
        let (subtask, waker, store) = (self.subtask, self.waker.clone(), self.shared.store.clone());
        let (buffer_timeout, options) = (node.buffer_timeout(), node.work().options);
        let job = self.start.job.clone().with_checkpoints(self.shared.has_checkpoints());
        let setup = Setup { subtask, buffer_timeout, waker, counters: Rc::default(), store, options, job };
        let mut operator = in_stage(node.stage(), || factory.make(&setup))?;
        if let Some(kind) = factory.state_kind().filter(|kind| *kind != SINK_STATE) {
            self.start.restore(node, kind, &mut *operator, subtask, self.shared.now(), &self.shared.reporter)?;
        }
        let step = self.add(node, operator, setup.counters, gauge);
        self.built.steps[step].state_kind = factory.state_kind().map(str::to_owned);
        Ok(step)
    }

    fn add(
        &mut self,
        node: &StreamNode,
        operator: Box<dyn Operator>,
        counters: Rc<Counters>,
        gauge: &Arc<Gauge>,
    ) -> usize {
        let index = self.built.steps.len();
        let place = Place {
            index,
            node: node.id(),
            outlets: Vec::new(),
            rejects: node.work().rejects,
            counters,
            gauge: gauge.clone(),
            busy_as: gauge.position,
            is_entry: false,
            is_exit: false,
            own_split: None,
        };
        self.built.steps.push(Step {
            operator,
            place,
            state_kind: None,
            is_sink: node.kind() == NodeKind::Sink,
            is_combiner: false,
        });
        self.built.stages.push(node.stage().clone());
        index
    }

    /// There is no `edge` between two steps of one node.
    fn connect(&mut self, from: usize, edge: Option<&StreamEdge>, to: Target) {
        let layout = &self.shared.layout;
        let leaves_loop = |edge: &StreamEdge| {
            layout.cycle_of(edge.source()).is_some_and(|own| layout.cycle_of(edge.target()) != Some(own))
        };
        let notes = |edge| Notes {
            topics: layout.flows.topics_on(&layout.graph, edge),
            splits: layout.flows.carries_splits(&layout.graph, edge),
            blocks: layout.reading.carries_blocks(edge),
        };
        self.built.steps[from].place.outlets.push(Outlet {
            tag: edge.and_then(|edge| Some((edge.output_tag()?, edge.record_type()))),
            to,
            leaves_loop: edge.is_some_and(leaves_loop),
            notes: edge.map(notes),
        });
    }
}
