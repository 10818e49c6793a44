//! The chains of a job, the edges between them, and the workers that run them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use stream_graph_core::{JobGraph, NodeId, Partitioning, StreamEdge, StreamGraph, StreamNode};
use stream_operators::keyed::{Combiner, Partials};

use super::cycles::{Cycle, cycle_of, cycles, settling_sinks};
use super::flow::Flows;
use super::reading::ReadingPlan;
use super::stampers::{StamperPlan, pace_groups, stampers};
use super::walk::{is_feedback, upstream};
use crate::JobError;

/// Every worker has a channel to every other, so their cost grows with the square of their number.
const MAX_THREADS: usize = 256;

pub(crate) struct Layout {
    pub(crate) graph: StreamGraph,
    pub(crate) chains: Vec<ChainPlan>,
    /// The ways between chains.
    pub(crate) edges: Vec<JobEdge>,
    pub(crate) cycles: Vec<Cycle>,
    pub(crate) settling_sinks: BTreeSet<NodeId>,
    pub(crate) flows: Flows,
    pub(crate) stampers: BTreeMap<NodeId, StamperPlan>,
    pub(crate) reading: ReadingPlan,
    pub(crate) processes: usize,
    /// Workers in each process.
    pub(crate) threads: usize,
    chain_of: HashMap<NodeId, usize>,
}

/// One subtask of one chain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct TaskId {
    pub(crate) chain: usize,
    pub(crate) subtask: usize,
}

pub(crate) struct ChainPlan {
    pub(crate) nodes: Vec<NodeId>,
    pub(crate) parallelism: usize,
    /// Indices into `Layout::edges`.
    pub(crate) inputs: Vec<usize>,
    pub(crate) outputs: Vec<usize>,
    /// In each process, the first worker of its slot sharing group.
    first_thread: usize,
}

pub(crate) struct JobEdge {
    pub(crate) from: usize,
    pub(crate) to: usize,
    /// For the way from a loop's tail to its head, the edge into the tail.
    pub(crate) plan: StreamEdge,
    pub(crate) is_feedback: bool,
}

impl Layout {
    pub(crate) fn new(job: &JobGraph, processes: usize) -> Result<Self, JobError> {
        let graph = job.stream_graph().clone();
        let mut widths = BTreeMap::new();
        for node in graph.nodes() {
            let width = widths.entry(node.slot_sharing_group()).or_insert(0);
            *width = node.parallelism().div_ceil(processes).max(*width);
        }
        let mut threads = 0;
        for width in widths.values_mut() {
            (*width, threads) = (threads, threads + *width);
        }
        let limit = MAX_THREADS.max(std::thread::available_parallelism().map_or(0, |cores| 4 * cores.get()));
        if threads > limit {
            return Err(JobError::setup(format!(
                "the job would need {threads} worker threads in one process, and the limit is {limit}; \
                 lower the parallelism, or use fewer slot sharing groups"
            )));
        }
        let plan = |nodes: &[NodeId]| ChainPlan {
            nodes: nodes.to_vec(),
            parallelism: graph[nodes[0]].parallelism(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            first_thread: widths[graph[nodes[0]].slot_sharing_group()],
        };
        let mut chains: Vec<_> = job.chains().iter().map(|chain| plan(chain.nodes())).collect();
        let numbered = chains.iter().enumerate();
        let chain_of: HashMap<_, _> =
            numbered.flat_map(|(at, chain)| chain.nodes.iter().map(move |&id| (id, at))).collect();
        let job_edge = |from, to, edge: &StreamEdge, is_feedback| JobEdge {
            from: chain_of[&from],
            to: chain_of[&to],
            plan: edge.clone(),
            is_feedback,
        };
        let forward = graph.edges().map(|edge| job_edge(edge.source(), edge.target(), edge, false));
        let back = graph
            .feedback_edges()
            .filter_map(|(tail, head)| Some(job_edge(tail, head, graph.in_edges(tail).next()?, true)));
        let edges: Vec<_> = forward.filter(|edge| edge.from != edge.to).chain(back).collect();
        for (index, edge) in edges.iter().enumerate() {
            chains[edge.from].outputs.push(index);
            chains[edge.to].inputs.push(index);
        }
        let cycles = cycles(&graph);
        let settling_sinks = settling_sinks(&graph, &cycles)?;
        let flows = Flows::new(&graph, &cycles);
        let stampers = stampers(&graph, &flows);
        let reading = ReadingPlan::new(&graph, &flows, &pace_groups(&graph, &stampers));
        Ok(Self {
            graph,
            chains,
            edges,
            cycles,
            settling_sinks,
            flows,
            stampers,
            reading,
            processes,
            threads,
            chain_of,
        })
    }

    pub(crate) fn head(&self, chain: usize) -> &StreamNode {
        &self.graph[self.chains[chain].nodes[0]]
    }

    /// What runs at the sending end of an edge.
    pub(crate) fn combiner_of(&self, edge: &JobEdge) -> Option<&Combiner> {
        let combiner = self.head(edge.to).work().combiner.as_ref()?;
        let has_one_subtask = self.chains[edge.from].parallelism == 1 && self.chains[edge.to].parallelism == 1;
        // Only a window that waits for the sender's watermark lets the sender tell which records are on time.
        let is_waited_for = !is_feedback(&self.graph, &edge.plan) && self.cycle_of(edge.plan.target()).is_none();
        (combiner.partials.is_none() || (is_waited_for && !has_one_subtask)).then_some(combiner)
    }

    /// What an edge carries besides records.
    pub(crate) fn partials_on(&self, edge: &JobEdge) -> Option<&Partials> {
        self.combiner_of(edge)?.partials.as_ref()
    }

    pub(crate) fn chain_of(&self, node: NodeId) -> usize {
        self.chain_of[&node]
    }

    /// The index of the cycle that a node is in.
    pub(crate) fn cycle_of(&self, node: NodeId) -> Option<usize> {
        cycle_of(&self.cycles, node)
    }

    /// The sources whose records can reach a node.
    pub(crate) fn sources_above(&self, node: NodeId) -> Vec<NodeId> {
        upstream(&self.graph, node).into_iter().filter(|node| self.reading.sources.contains_key(node)).collect()
    }

    /// The tasks of a chain.
    pub(crate) fn tasks_of(&self, chain: usize) -> impl Iterator<Item = TaskId> + use<> {
        (0..self.chains[chain].parallelism).map(move |subtask| TaskId { chain, subtask })
    }

    /// All tasks. Those of a chain come after those that they read, but for a loop's way back.
    pub(crate) fn tasks(&self) -> impl Iterator<Item = TaskId> {
        (0..self.chains.len()).flat_map(|chain| self.tasks_of(chain))
    }

    pub(crate) fn tasks_in(&self, process: usize) -> impl Iterator<Item = TaskId> {
        self.tasks().filter(move |task| self.process_of(task.subtask) == process)
    }

    /// Subtasks go round the processes, so that a narrow stage is spread too. Subtask 0 is in process 0.
    pub(crate) fn worker_of(&self, TaskId { chain, subtask }: TaskId) -> usize {
        self.process_of(subtask) * self.threads + self.chains[chain].first_thread + subtask / self.processes
    }

    pub(crate) fn process_of(&self, subtask: usize) -> usize {
        subtask % self.processes
    }

    /// The subtasks that `sender` reaches on an edge. Rescaling pairs them up as Flink does.
    pub(crate) fn targets(&self, edge: &JobEdge, sender: usize) -> Range<usize> {
        let (from, to) = (self.chains[edge.from].parallelism, self.chains[edge.to].parallelism);
        match edge.partitioning() {
            Partitioning::Forward => sender..sender + 1,
            Partitioning::Rescale if from < to => (sender * to).div_ceil(from)..((sender + 1) * to).div_ceil(from),
            Partitioning::Rescale => {
                let target = ((sender + 1) * to - 1) / from;
                target..target + 1
            }
            _ => 0..to,
        }
    }
}

impl JobEdge {
    pub(crate) fn partitioning(&self) -> Partitioning {
        if self.is_feedback { Partitioning::Forward } else { self.plan.partitioning() }
    }
}
