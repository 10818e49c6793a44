//! The last step of a stage that makes watermarks. It tells control how far each split has come, and passes on the
//! watermark that control relays from the sources.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use stream_graph_core::{NodeId, StreamNode};
use stream_operators::Millis;
use stream_operators::batch::AnyBatch;
use stream_operators::note::{Note, SplitId, Topic};
use stream_operators::operator::{Operator, Outcome, Output, Signal};
use stream_operators::time::WatermarkStrategy;

use super::protocol::News;
use super::shared::Shared;
use crate::metrics::Gauge;

const MAX_AHEAD: Millis = Millis::days(1);

/// What a task will report at the end of its step.
pub(super) type Newsletter = Rc<RefCell<Vec<News>>>;

pub(super) struct Stamper {
    shared: Arc<Shared>,
    node: NodeId,
    /// `None` for a source that gives watermarks itself.
    strategy: Option<WatermarkStrategy>,
    gauge: Arc<Gauge>,
    news: Newsletter,
    split: Option<SplitId>,
    /// The latest timestamp since records began to be of this split.
    latest: i64,
    sees_whole_splits: bool,
    /// Whether it sees all that there is, in order. It then need not wait for control, so the data alone decides which
    /// records are late.
    sees_all: bool,
    passed_on: i64,
}

impl Stamper {
    pub(super) fn new(shared: &Arc<Shared>, node: &StreamNode, gauge: Arc<Gauge>, news: Newsletter) -> Self {
        Self {
            shared: shared.clone(),
            node: node.id(),
            strategy: node.work().timing.strategy,
            gauge,
            news,
            split: None,
            latest: i64::MIN,
            sees_whole_splits: shared.layout.stampers[&node.id()].sees_whole_splits,
            sees_all: false,
            passed_on: i64::MIN,
        }
    }

    fn pass_on(&mut self, watermark: i64, out: &mut dyn Output) {
        if watermark > self.passed_on {
            self.passed_on = watermark;
            out.signal(Signal::Watermark(watermark));
        }
    }

    /// The split in hand has come this far.
    fn reach(&mut self, reached: i64, out: &mut dyn Output) {
        if self.sees_all {
            self.pass_on(reached, out);
        }
        let Some(current) = self.split else { return };
        let mut news = self.news.borrow_mut();
        match news.last_mut() {
            Some(News::Stamped { stamper, split, watermark }) if (*stamper, *split) == (self.node, current) => {
                *watermark = reached.max(*watermark);
            }
            _ => news.push(News::Stamped { stamper: self.node, split: current, watermark: reached }),
        }
    }

    fn stamp(&mut self, strategy: WatermarkStrategy, mut batch: AnyBatch, out: &mut dyn Output) {
        let clock = &self.shared.environment.clock;
        let horizon = strategy.max_ahead.map_or_else(|| clock.today() + MAX_AHEAD, |limit| clock.now() + limit);
        let lag = strategy.disorder + Millis::new(1);
        let (mut latest, mut disorder, mut passed_on) = (self.latest, strategy.disorder.get(), self.passed_on);
        let (mut cuts, mut future) = (Vec::new(), Vec::new());
        for (index, &time) in batch.times().iter().enumerate() {
            if time > horizon {
                future.push(time);
            } else if time > latest - lag {
                latest = latest.max(time);
            } else {
                disorder = disorder.max(latest.saturating_sub(time));
                // The watermark goes out before a record that is behind it.
                if self.sees_all && latest - lag > passed_on {
                    passed_on = latest - lag;
                    cuts.push((index, passed_on));
                }
            }
        }
        self.latest = latest;
        if disorder > strategy.disorder.get() {
            self.shared.disorder[&self.node].fetch_max(disorder, Relaxed);
        }
        self.report_future(&future, strategy, out);
        let tails: Vec<_> = cuts.into_iter().rev().map(|(index, time)| (time, batch.split_off(index))).collect();
        out.records(batch);
        for (watermark, tail) in tails.into_iter().rev() {
            self.pass_on(watermark, out);
            out.records(tail);
        }
        self.reach(latest - lag, out);
    }

    fn report_future(&self, times: &[i64], strategy: WatermarkStrategy, out: &mut dyn Output) {
        let Some(time) = times.first() else { return };
        self.gauge.future_records.add(times.len() as u64);
        let limit = strategy.max_ahead.unwrap_or(MAX_AHEAD);
        let text = format!(
            "a record has the timestamp {time}, more than {limit} after the clock; it is passed on and does not move \
             the watermark, so its window waits. If such times are right, raise `bounded(..).max_ahead(..)`"
        );
        out.warn("future", text);
    }

    fn echo(&self, time: i64) {
        self.news.borrow_mut().push(News::Echo { stamper: self.node, time });
    }
}

impl Operator for Stamper {
    fn records(&mut self, _: usize, batch: AnyBatch, out: &mut dyn Output) -> Outcome {
        if let Some(strategy) = self.strategy {
            self.stamp(strategy, batch, out);
        } else {
            out.records(batch);
            self.reach(i64::MIN, out);
        }
        Ok(())
    }

    fn signal(&mut self, signal: Signal, out: &mut dyn Output) -> Outcome {
        match signal {
            Signal::Watermark(time) => self.reach(time, out),
            Signal::Note(Note::Relay(Topic::Watermark(node), time)) if node == self.node => self.pass_on(time, out),
            Signal::Note(Note::Relay(Topic::Echo(node), time)) if node == self.node => self.echo(time),
            Signal::Note(Note::Split { id, is_alone }) => {
                if self.split.replace(id) != Some(id) {
                    self.latest = i64::MIN;
                }
                self.sees_all = is_alone && self.sees_whole_splits;
                out.signal(signal);
            }
            Signal::End => {
                self.echo(i64::MAX);
                out.signal(signal);
            }
            _ => out.signal(signal),
        }
        Ok(())
    }
}
