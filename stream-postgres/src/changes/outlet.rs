//! Makes changes of rows, and batches of changes.

use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use stream_connectors::Timestamp;
use stream_operators::{BoxError, Record, Rejected};

use super::change::{Change, ChangeKind};
use super::columns::{Cells, Columns};
use super::origin::Origin;
use super::position::Position;
use super::queue::{Batch, Queue};

const BATCH_RECORDS: usize = 512;
const BATCH_BYTES: usize = 512 << 10;

pub(super) struct Outlet<T> {
    pub origin: Origin,
    pub queue: Arc<Queue<T>>,
    /// Just after the last change that was added.
    pub position: Position,
    /// Just after the last batch. A new connection goes on from here.
    pub sent: Position,
    keeps_rejects: bool,
    changes: Vec<Change<T>>,
    rejects: Vec<Rejected>,
    bytes: usize,
}

impl<T: Record> Outlet<T> {
    pub fn new(origin: Origin, queue: Arc<Queue<T>>, position: Position, keeps_rejects: bool) -> Self {
        let (changes, rejects, bytes) = Default::default();
        Self { origin, queue, sent: position.clone(), position, keeps_rejects, changes, rejects, bytes }
    }

    pub fn add(
        &mut self,
        (kind, time): (ChangeKind, Timestamp),
        columns: &Columns,
        [before, after]: [Option<&Cells<'_>>; 2],
    ) -> Result<(), BoxError> {
        self.bytes += [before, after].into_iter().flatten().flatten().flatten().map(|text| text.len()).sum::<usize>();
        let record = |cells: Option<_>| cells.map(|cells| columns.record(cells)).transpose();
        match record(before).and_then(|before| Ok(Change { before, after: record(after)?, kind, time })) {
            Ok(change) => self.changes.push(change),
            Err(error) => {
                let [before, after] = [before, after].map(|cells| cells.map(|cells| columns.show(cells)));
                let text = serde_json::json!({ "before": before, "after": after, "kind": kind, "time": time });
                self.reject(text.to_string(), &error.to_string(), "change the record's type, or ")?;
            }
        }
        Ok(())
    }

    pub fn reject(&mut self, text: String, reason: &str, other_way_out: &str) -> Result<(), BoxError> {
        if !self.keeps_rejects {
            return Err(format!(
                "cannot read the change {text:.1000}: {reason}; {other_way_out}set such changes aside with `.rejects_to(TAG)`"
            )
            .into());
        }
        self.rejects.push(Rejected::new(format!("the table {}", self.origin.table), text, reason));
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.rejects.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.changes.len() + self.rejects.len() >= BATCH_RECORDS || self.bytes >= BATCH_BYTES
    }

    /// Waits until the job takes the batch, and calls `meanwhile` now and then.
    pub fn send(&mut self, mut meanwhile: impl FnMut() -> Result<(), BoxError>) -> Result<(), BoxError> {
        if self.is_empty() && self.position == self.sent {
            return Ok(());
        }
        while !self.queue.has_room() {
            self.check_wanted()?;
            meanwhile()?;
        }
        self.sent = self.position.clone();
        let (changes, rejects) = (take(&mut self.changes), take(&mut self.rejects));
        self.queue.push(Ok(Batch { changes, rejects, bytes: take(&mut self.bytes), position: self.position.clone() }));
        if self.position.acknowledges_at_once {
            self.queue.committed.store(self.position.lsn, Relaxed);
        }
        Ok(())
    }

    /// An error once the job has dropped its reader.
    pub fn check_wanted(&self) -> Result<(), BoxError> {
        let has_ended = (self.origin.server.patience.has_run_out)(std::time::Duration::MAX);
        if has_ended { Err("the job has ended".into()) } else { Ok(()) }
    }

    /// Forgets what has not been sent.
    pub fn rewind(&mut self) {
        (self.changes, self.rejects, self.bytes) = Default::default();
        self.position = self.sent.clone();
    }
}
