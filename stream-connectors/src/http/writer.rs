//! Gives each record its key, and decides when it is sent.
//!
//! With checkpoints, a record is sent only once one holds it with its key. No key made from the record could do without
//! that wait: equal records need different keys, and after a restart they may come in another order and another epoch.

use std::mem::take;

use serde::Serialize;
use stream_operators::sink::JobView;
use stream_operators::{BoxError, Promise, Rejected, SinkWriter};

use super::courier::Courier;
use super::request::{Keys, Request, promise_of, requests_in};
use super::settings::Settings;
use crate::json_text::{write_exactly, write_readably};
use crate::opaque_debug::opaque_debug;

/// About so much waits for a checkpoint at most. It is also what a crash makes the receiver see again.
const FULL_AT_RECORDS: usize = 1024;
const FULL_AT_BYTES: usize = 8 << 20;

pub struct HttpWriter {
    courier: Courier,
    keys: Keys,
    /// For the next checkpoint.
    waiting: Vec<Request>,
    waiting_bytes: usize,
}

opaque_debug!(HttpWriter);

impl HttpWriter {
    pub(super) fn new(settings: &Settings, recovered: Vec<Request>) -> Result<Self, BoxError> {
        Ok(Self { courier: Courier::new(settings)?, keys: Keys::default(), waiting: recovered, waiting_bytes: 0 })
    }

    fn send_unless_checkpointed(&mut self) -> Result<(), BoxError> {
        if self.courier.job.has_checkpoints() {
            return Ok(());
        }
        self.take_waiting().into_iter().try_for_each(|request| self.courier.send(request))
    }

    fn take_waiting(&mut self) -> Vec<Request> {
        self.waiting_bytes = 0;
        take(&mut self.waiting)
    }

    fn reject_unwritable(&mut self, record: &impl Serialize, cause: &str) -> Result<(), BoxError> {
        let mut text = Vec::new();
        // Where this fails too, the text shows how far it came.
        let _ = write_readably(record, &mut text);
        self.courier.reject(Rejected::new("no request", String::from_utf8_lossy(&text), cause), cause)
    }
}

impl<T: Serialize> SinkWriter<T> for HttpWriter {
    fn attach(&mut self, job: JobView) {
        self.courier.job = job;
    }

    fn write(&mut self, records: Vec<T>) -> Result<(), BoxError> {
        for record in records {
            let mut body = Vec::new();
            if let Err(error) = write_exactly(&record, &mut body) {
                self.reject_unwritable(&record, &format!("cannot write a record as JSON: {error}"))?;
                continue;
            }
            self.waiting_bytes += body.len();
            self.waiting.push(Request { key: self.keys.make(), body: String::from_utf8(body)? });
        }
        self.send_unless_checkpointed()
    }

    fn wants_checkpoint(&self) -> bool {
        !self.waiting.is_empty()
    }

    fn is_full(&self) -> bool {
        self.waiting.len() >= FULL_AT_RECORDS || self.waiting_bytes >= FULL_AT_BYTES
    }

    fn take_rejects(&mut self) -> Vec<Rejected> {
        take(&mut self.courier.rejects)
    }

    fn flush(&mut self) -> Result<(), BoxError> {
        self.send_unless_checkpointed()?;
        self.courier.wait_for_all()
    }

    fn prepare(&mut self) -> Result<Option<Promise>, BoxError> {
        let mut requests = take(&mut self.courier.unsent);
        requests.append(&mut self.take_waiting());
        (!requests.is_empty()).then(|| promise_of(requests)).transpose()
    }

    fn commit(&mut self, promise: Promise) -> Result<(), BoxError> {
        requests_in(&promise)?.into_iter().try_for_each(|request| self.courier.send(request))?;
        self.courier.wait_for_all()
    }
}
