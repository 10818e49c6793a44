//! A sink that asks for checkpoints, and rejects every row when it commits. Its side output must have each row once.

use std::mem::take;
use std::sync::Mutex;

use stream_dsl::prelude::*;
use stream_dsl::{Promise, Sink, SinkWriter, Subtask};

use crate::shape::Row;

const BOUNCED: OutputTag<Rejected> = OutputTag::new("bounced");

/// The same rows, after a detour through such a sink.
pub fn bounced(rows: DataStream<Row>, uid: String, full_at: usize) -> DataStream<Row> {
    let rejects = rows.sink(Bouncer { full_at, recovered: Mutex::default() }).uid(uid).side_output(BOUNCED);
    rejects.map(|rejected| serde_json::from_str(&rejected.text).unwrap())
}

struct Bouncer {
    full_at: usize,
    recovered: Mutex<Vec<Row>>,
}

struct Writer {
    full_at: usize,
    waiting: Vec<Row>,
    committed: Vec<Row>,
}

impl Sink<Row> for Bouncer {
    type Writer = Writer;

    fn open(&self, subtask: Subtask) -> Result<Writer, BoxError> {
        let committed = if subtask.index() == 0 { take(&mut *self.recovered.lock().unwrap()) } else { Vec::new() };
        Ok(Writer { full_at: self.full_at, waiting: Vec::new(), committed })
    }

    fn makes_promises(&self) -> bool {
        true
    }

    fn rejects(&self) -> Option<OutputTag<Rejected>> {
        Some(BOUNCED)
    }

    fn recover(&self, promises: &[Promise]) -> Result<(), BoxError> {
        *self.recovered.lock().unwrap() = promises.iter().flat_map(|it| it.read::<Vec<Row>>().unwrap()).collect();
        Ok(())
    }
}

impl SinkWriter<Row> for Writer {
    fn write(&mut self, mut rows: Vec<Row>) -> Result<(), BoxError> {
        self.waiting.append(&mut rows);
        Ok(())
    }

    fn wants_checkpoint(&self) -> bool {
        !self.waiting.is_empty()
    }

    fn is_full(&self) -> bool {
        self.waiting.len() >= self.full_at
    }

    fn take_rejects(&mut self) -> Vec<Rejected> {
        self.committed.drain(..).map(|row| Rejected::new("", serde_json::to_string(&row).unwrap(), "")).collect()
    }

    fn prepare(&mut self) -> Result<Option<Promise>, BoxError> {
        (!self.waiting.is_empty()).then(|| Promise::new(&take(&mut self.waiting))).transpose()
    }

    fn commit(&mut self, promise: Promise) -> Result<(), BoxError> {
        self.committed.append(&mut promise.read()?);
        Ok(())
    }
}
