//! What the tasks of one attempt in one process share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use stream_graph_core::NodeId;
use stream_operators::Millis;
use stream_operators::state::Store;

use super::protocol::Report;
use crate::environment::Environment;
use crate::layout::{Layout, TaskId};
use crate::metrics::Gauges;
use crate::report::Reporter;

/// Takes a task's reports to control, from any thread.
pub(crate) type Uplink = Arc<dyn Fn(TaskId, Report) + Send + Sync>;

pub(crate) struct Shared {
    pub(crate) layout: Arc<Layout>,
    pub(crate) environment: Environment,
    /// The attempt is over.
    pub(crate) halted: AtomicBool,
    pub(super) store: Store,
    pub(super) reporter: Arc<Reporter>,
    pub(super) gauges: Arc<Gauges>,
    pub(super) uplink: Uplink,
    /// For each stamper, the furthest that it has seen a record behind its split's latest.
    pub(super) disorder: BTreeMap<NodeId, AtomicI64>,
}

impl Shared {
    pub(crate) fn new(
        layout: Arc<Layout>,
        process: usize,
        environment: Environment,
        reporter: Arc<Reporter>,
        uplink: Uplink,
    ) -> Self {
        let disorder = layout.stampers.keys().map(|&stamper| (stamper, AtomicI64::new(0))).collect();
        let gauges = reporter.gauges(&layout, process);
        let store = Store::new(environment.budget.clone());
        Self { layout, environment, halted: AtomicBool::new(false), store, reporter, gauges, uplink, disorder }
    }

    pub(crate) fn now(&self) -> i64 {
        self.environment.clock.now()
    }

    pub(super) fn disorder_at(&self, stamper: NodeId) -> Millis {
        Millis::new(self.disorder.get(&stamper).map_or(0, |disorder| disorder.load(Relaxed)))
    }

    pub(super) fn has_checkpoints(&self) -> bool {
        self.layout.graph.settings().checkpoints.dir.is_some()
    }

    pub(super) fn ticks(&self) -> i64 {
        self.environment.clock.ticks()
    }
}
