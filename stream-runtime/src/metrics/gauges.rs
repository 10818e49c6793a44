//! Where workers leave their numbers. Each number has one writer, so none needs a locked instruction.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use stream_graph_core::{NodeId, Stage};
use stream_operators::operator::Signal;

use super::readings::{Readings, StageMetrics, share};
use super::share::{Activity, StageShare, Waiting};
use crate::layout::{Layout, TaskId, in_order};
use crate::lock;

/// The gauges of one process, for all attempts.
pub(crate) struct Gauges {
    /// Each after those that it reads.
    pub(super) stages: Vec<StageGauges>,
    /// One for each worker thread.
    markers: Vec<Arc<Marker>>,
    positions: HashMap<NodeId, usize>,
    /// What the stages of each other process were doing when it was last heard.
    pub(super) elsewhere: Mutex<BTreeMap<usize, Vec<Activity>>>,
}

pub(super) struct StageGauges {
    id: NodeId,
    stage: Stage,
    /// The positions of the stages that it reads.
    pub(super) inputs: Vec<usize>,
    pub(super) subtasks: BTreeMap<usize, Arc<Gauge>>,
    waiting: Mutex<Waiting>,
}

impl StageGauges {
    fn set_waiting(&self, waiting: Waiting) {
        for gauge in self.subtasks.values() {
            gauge.is_idle.store(waiting.is_idle, Relaxed);
            gauge.set_slowest_input(waiting.slowest.as_deref());
        }
        *lock(&self.waiting) = waiting;
    }

    fn read(&self, now: i64) -> BTreeMap<usize, Readings> {
        self.subtasks.iter().map(|(&index, gauge)| (index, gauge.read().with_lag(now))).collect()
    }

    /// `running` has the marker of each thread.
    pub(super) fn activity(&self, running: &[usize]) -> Activity {
        Activity {
            is_busy: self.subtasks.values().any(|gauge| gauge.is_busy(running)),
            has_backlog: self.subtasks.values().any(|gauge| gauge.has_backlog.load(Relaxed)),
        }
    }
}

/// Says which stage a thread is working for. Like a gauge, it has its cache lines to itself.
#[repr(align(128))]
pub(crate) struct Marker(AtomicUsize);

impl Marker {
    pub(crate) const NO_STAGE: usize = usize::MAX;

    /// Takes a [`Gauge::position`], and returns the one that it had.
    #[inline]
    pub(crate) fn replace(&self, position: usize) -> usize {
        let before = self.get();
        self.0.store(position, Relaxed);
        before
    }

    fn get(&self) -> usize {
        self.0.load(Relaxed)
    }
}

#[derive(Default)]
pub(crate) struct Count(AtomicU64);

impl Count {
    #[inline]
    pub(crate) fn add(&self, amount: u64) {
        self.0.store(self.get().wrapping_add(amount), Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// The numbers of one subtask of one stage.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Gauge {
    /// Of its stage among all.
    pub(crate) position: usize,
    pub(super) thread: usize,
    pub(crate) records_in: Count,
    pub(crate) records_out: Count,
    pub(crate) late_records: Count,
    pub(crate) future_records: Count,
    pub(crate) rejected_records: Count,
    /// A source that has more to read, or may not look.
    pub(crate) has_backlog: AtomicBool,
    pub(crate) works_in_background: AtomicBool,
    /// Nanoseconds, which the sampler writes.
    pub(super) busy: Count,
    pub(super) back_pressured: Count,
    watermark: AtomicI64,
    is_idle: AtomicBool,
    pub(super) has_ended: AtomicBool,
    /// One more than there are, or 0 if it is not keyed.
    keys: AtomicU64,
    /// Likewise.
    timers: AtomicU64,
    notes: Mutex<Notes>,
}

/// What changes at most once in a turn of its task.
#[derive(Default)]
struct Notes {
    counters: BTreeMap<&'static str, u64>,
    slowest_input: Option<String>,
    /// How much a source has read, and of how much.
    progress: Option<(f64, f64)>,
    lag_records: Option<u64>,
    saved_bytes: Option<u64>,
}

impl Gauges {
    pub(crate) fn new(layout: &Layout, process: usize) -> Self {
        let nodes = in_order(&layout.graph);
        let positions: HashMap<_, _> = nodes.iter().enumerate().map(|(at, node)| (node.id(), at)).collect();
        let stages = nodes.iter().enumerate().map(|(position, node)| {
            let gauge = |subtask| {
                let thread = layout.worker_of(TaskId { chain: layout.chain_of(node.id()), subtask }) % layout.threads;
                (subtask, Arc::new(Gauge { position, thread, watermark: i64::MIN.into(), ..Gauge::default() }))
            };
            StageGauges {
                id: node.id(),
                stage: node.stage().clone(),
                inputs: layout.graph.in_edges(node.id()).map(|edge| positions[&edge.source()]).collect(),
                subtasks: (0..node.parallelism()).filter(|&it| layout.process_of(it) == process).map(gauge).collect(),
                waiting: Mutex::default(),
            }
        });
        let markers = (0..layout.threads).map(|_| Arc::new(Marker(Marker::NO_STAGE.into()))).collect();
        Self { stages: stages.collect(), markers, positions, elsewhere: Mutex::default() }
    }

    /// Forgets where an earlier attempt had come to. Its counts stay.
    pub(crate) fn begin_attempt(&self) {
        for stage in &self.stages {
            stage.set_waiting(Waiting::default());
            stage.subtasks.values().for_each(|gauge| gauge.begin_attempt());
        }
        lock(&self.elsewhere).clear();
    }

    pub(crate) fn of(&self, node: NodeId, subtask: usize) -> &Arc<Gauge> {
        &self.stages[self.positions[&node]].subtasks[&subtask]
    }

    /// Says whether a stage that makes watermarks is idle, and what it waits for.
    pub(crate) fn set_waiting(&self, node: NodeId, is_idle: bool, slowest: Option<&str>) {
        self.stages[self.positions[&node]].set_waiting(Waiting { is_idle, slowest: slowest.map(str::to_owned) });
    }

    /// Takes the bytes that a checkpoint has of each stage and subtask.
    pub(crate) fn set_saved_bytes(&self, sizes: &BTreeMap<(NodeId, usize), u64>) {
        for stage in &self.stages {
            for (&subtask, gauge) in &stage.subtasks {
                lock(&gauge.notes).saved_bytes = sizes.get(&(stage.id, subtask)).copied();
            }
        }
    }

    /// The position of the stage that each thread is in.
    pub(super) fn running(&self) -> Vec<usize> {
        self.markers.iter().map(|marker| marker.get()).collect()
    }

    pub(crate) fn share(&self, now: i64) -> Vec<StageShare> {
        let running = self.running();
        let share = |stage: &StageGauges| {
            let waiting = lock(&stage.waiting).clone();
            StageShare { subtasks: stage.read(now), activity: stage.activity(&running), waiting }
        };
        self.stages.iter().map(share).collect()
    }

    pub(crate) fn hear(&self, process: usize, shares: &[StageShare]) {
        lock(&self.elsewhere).insert(process, shares.iter().map(|share| share.activity).collect());
        for (stage, share) in self.stages.iter().zip(shares) {
            if process == 0 && *lock(&stage.waiting) != share.waiting {
                stage.set_waiting(share.waiting.clone());
            }
        }
    }

    /// See [`Gauge::position`].
    pub(crate) fn position_of(&self, node: NodeId) -> usize {
        self.positions[&node]
    }

    /// The marker of the thread that runs this subtask.
    pub(crate) fn marker_of(&self, gauge: &Gauge) -> Arc<Marker> {
        self.markers[gauge.thread].clone()
    }

    pub(crate) fn read(&self, now: i64) -> Vec<StageMetrics> {
        let read = |gauges: &StageGauges| {
            let subtasks = gauges.read(now);
            let total = Readings::total(&subtasks);
            StageMetrics { id: gauges.id, stage: gauges.stage.clone(), total: total.with_lag(now), subtasks }
        };
        self.stages.iter().map(read).collect()
    }
}

impl Gauge {
    fn begin_attempt(&self) {
        self.watermark.store(i64::MIN, Relaxed);
        for flag in [&self.has_ended, &self.has_backlog, &self.works_in_background] {
            flag.store(false, Relaxed);
        }
        self.set_progress(None);
        self.set_lag_records(None);
    }

    pub(super) fn is_busy(&self, running: &[usize]) -> bool {
        running[self.thread] == self.position || self.works_in_background.load(Relaxed)
    }

    #[inline]
    pub(crate) fn note(&self, signal: Signal) {
        match signal {
            Signal::Watermark(i64::MAX) => self.is_idle.store(true, Relaxed),
            Signal::Watermark(time) => self.watermark.store(time, Relaxed),
            Signal::End => self.has_ended.store(true, Relaxed),
            Signal::RulesAreIn | Signal::Note(_) => {}
        }
    }

    pub(crate) fn set_keys(&self, keys: usize) {
        self.keys.store(keys as u64 + 1, Relaxed);
    }

    pub(crate) fn set_timers(&self, timers: usize) {
        self.timers.store(timers as u64 + 1, Relaxed);
    }

    pub(crate) fn count(&self, name: &'static str, amount: u64) {
        let mut notes = lock(&self.notes);
        let count = notes.counters.entry(name).or_default();
        *count = count.saturating_add(amount);
    }

    pub(crate) fn set_slowest_input(&self, name: Option<&str>) {
        let mut notes = lock(&self.notes);
        if notes.slowest_input.as_deref() != name {
            notes.slowest_input = name.map(str::to_owned);
        }
    }

    pub(crate) fn set_progress(&self, read_of_size: Option<(f64, f64)>) {
        lock(&self.notes).progress = read_of_size;
    }

    pub(crate) fn set_lag_records(&self, records: Option<u64>) {
        lock(&self.notes).lag_records = records;
    }

    fn read(&self) -> Readings {
        let (notes, has_ended) = (lock(&self.notes), self.has_ended.load(Relaxed));
        let is_idle = self.is_idle.load(Relaxed) && !has_ended;
        Readings {
            records_in: self.records_in.get(),
            records_out: self.records_out.get(),
            late_records: self.late_records.get(),
            future_records: self.future_records.get(),
            rejected_records: self.rejected_records.get(),
            busy: Duration::from_nanos(self.busy.get()),
            back_pressured: Duration::from_nanos(self.back_pressured.get()),
            watermark: Some(self.watermark.load(Relaxed)).filter(|&time| time != i64::MIN),
            watermark_lag: None,
            slowest_input: notes.slowest_input.clone().filter(|_| !is_idle && !has_ended),
            is_idle,
            has_ended,
            keys: self.keys.load(Relaxed).checked_sub(1),
            timers: self.timers.load(Relaxed).checked_sub(1),
            saved_bytes: notes.saved_bytes,
            lag_records: notes.lag_records,
            progress: notes.progress.map(|(read, size)| share(read, size)),
            counters: notes.counters.iter().map(|(&name, &count)| (name.to_owned(), count)).collect(),
            input_size: notes.progress.map_or(0.0, |(_, size)| size),
        }
    }
}
