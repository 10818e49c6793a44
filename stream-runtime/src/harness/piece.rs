//! The piece that a harness runs.

use std::rc::Rc;
use std::sync::Arc;

use stream_graph_core::StreamGraph;

use crate::JobError;
use crate::checkpoint::{About, Part};
use crate::control::{Event, Leader, Plan, Request};
use crate::environment::{Environment, Limits, ManualClock};
use crate::layout::Layout;
use crate::report::Reporter;
use crate::start::from_parts;
use crate::stepper::Stepper;

pub(super) struct Piece {
    plan: Arc<Plan>,
    /// `None` once it has failed.
    stepper: Option<Rc<Stepper>>,
}

impl Piece {
    pub(super) fn new(
        graph: &StreamGraph,
        clock: &Arc<ManualClock>,
        reporter: &Arc<Reporter>,
    ) -> Result<Self, JobError> {
        // The clock stands still within a call, and a test expects its effects on the very millisecond.
        let limits =
            Limits { probe_period: 0, clock_step: 1, first_under_way: Limits::USUAL.under_way, ..Limits::USUAL };
        let environment = Environment { clock: clock.clone(), seed: 0, limits, ..Environment::real() };
        let layout = Arc::new(Layout::new(&graph.job_graph(), 1)?);
        let mut piece =
            Self { plan: Arc::new(Plan::new(layout, (0, Vec::new()), environment, reporter.clone())?), stepper: None };
        piece.start(Vec::new()).map(|()| piece)
    }

    fn start(&mut self, parts: Vec<Part>) -> Result<(), JobError> {
        self.stepper = None;
        let mut start = from_parts(&self.plan.layout, &self.plan.environment, parts, &self.plan.reporter)?;
        let leader = Leader::new(&self.plan, &mut start, About::default())?.never_finishing();
        self.stepper = Some(Stepper::new(std::slice::from_ref(&self.plan), Some((leader, start)), Box::new(|_| 0)));
        Ok(())
    }

    /// Runs until nothing more happens without the test.
    pub(super) fn settle(&mut self) -> Result<(), JobError> {
        let failed = || JobError::setup("the piece has failed in an earlier call; make a new harness".to_owned());
        let stepper = self.stepper.take().ok_or_else(failed)?;
        loop {
            stepper.wake_all();
            while stepper.advance()? {}
            if !stepper.has_requests() {
                self.stepper = Some(stepper);
                return Ok(());
            }
            std::thread::park();
        }
    }

    fn snapshot(&mut self, keeps_state: bool) -> Result<Vec<Part>, JobError> {
        self.settle()?;
        if let Some(stepper) = &self.stepper {
            stepper.tell(0, Event::Request(Request::Snapshot { keeps_state }));
        }
        self.settle()?;
        Ok(self.stepper.iter().flat_map(|stepper| stepper.kept.take()).collect())
    }

    pub(super) fn finish(&mut self) -> Result<(), JobError> {
        self.snapshot(false).map(drop)
    }

    pub(super) fn restart(&mut self) -> Result<usize, JobError> {
        let parts = self.snapshot(true)?;
        let pieces = parts.iter().flat_map(|part| &part.tables).flat_map(|table| &table.pieces);
        let size = pieces.map(|piece| piece.read().map_or(0, |bytes| bytes.len())).sum();
        self.start(parts)?;
        self.settle().map(|()| size)
    }
}
