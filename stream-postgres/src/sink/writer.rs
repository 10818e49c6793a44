//! Collects rows until they can be committed.

use std::marker::PhantomData;
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use stream_connectors::shape::{Field, Shape};
use stream_operators::codec::Bytes;
use stream_operators::sink::JobView;
use stream_operators::{BoxError, Promise, Record, Rejected, SinkWriter};

use super::courier::Courier;
use super::layout::match_fields;
use super::parcel::{Parcel, Target};
use super::row::{self, Mapping};
use super::serializing::Unfit;

/// How many bytes of rows are worth a transaction of their own.
const ENOUGH: usize = 8 << 20;
/// How long a job that is told to stop still waits for a server that does not answer.
const GRACE: Duration = Duration::from_secs(5);

/// The writer of a [`PostgresSink`](crate::PostgresSink).
pub struct PostgresWriter<T> {
    pub(super) courier: Courier,
    pub(super) target: Target,
    /// Empty until the first record, if only a value shows the fields.
    pub(super) mappings: Vec<Mapping>,
    pub(super) rows: Vec<u8>,
    pub(super) first_uncommitted: Option<i64>,
    pub(super) rejects: Vec<Rejected>,
    pub(super) job: JobView,
    pub(super) records: PhantomData<fn(T)>,
}

impl<T> std::fmt::Debug for PostgresWriter<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PostgresWriter").finish_non_exhaustive()
    }
}

impl<T: Record> PostgresWriter<T> {
    fn learn_fields(&mut self, record: &T) -> Result<(), BoxError> {
        let Value::Object(object) = serde_json::to_value(record)? else {
            return Err("a row needs named fields, and the record has none; map it to a struct".into());
        };
        let fields = object.into_iter().map(|(name, _)| Field { names: vec![name], shape: Shape::Any }).collect();
        self.mappings = match_fields(fields, &mut self.target, &mut self.courier.server.connect()?)?;
        Ok(())
    }

    #[cold]
    fn reject(&mut self, record: &T, Unfit(reason): Unfit) -> Result<(), BoxError> {
        let text = serde_json::to_string(record).unwrap_or_default();
        if !self.courier.keeps_rejects {
            return Err(format!(
                "cannot write the record {text}: {reason}; change the record or the column, or set such records aside \
                 with `.rejects_to(TAG)`"
            )
            .into());
        }
        self.rejects.push(Rejected::new(format!("the table {}", self.target.table), text, reason));
        Ok(())
    }

    fn pack(&mut self) -> Parcel {
        let claim = &mut self.courier.claim;
        if !self.rows.is_empty() {
            claim.last_parcel += 1;
            self.first_uncommitted.get_or_insert(claim.last_parcel);
        }
        Parcel {
            job: claim.marker.job,
            number: claim.last_parcel,
            first_in_checkpoint: self.first_uncommitted.unwrap_or(claim.last_parcel),
            target: self.target.clone(),
            rows: Bytes(take(&mut self.rows)),
        }
    }

    fn deliver(&mut self, parcel: &Parcel) -> Result<(), BoxError> {
        self.first_uncommitted = None;
        self.rejects.extend(self.courier.deliver(parcel)?);
        Ok(())
    }
}

impl<T: Record> SinkWriter<T> for PostgresWriter<T> {
    fn attach(&mut self, job: JobView) {
        self.job = job.clone();
        self.courier.server.patience.has_run_out =
            Arc::new(move |waited| job.is_over() || (job.is_stopping() && waited >= GRACE));
    }

    fn write(&mut self, records: Vec<T>) -> Result<(), BoxError> {
        if let Some(first) = records.first().filter(|_| self.mappings.is_empty()) {
            self.learn_fields(first)?;
        }
        for record in &records {
            if let Err(unfit) = row::write(record, &self.mappings, &mut self.rows) {
                self.reject(record, unfit)?;
            }
        }
        if self.is_full() { self.flush() } else { Ok(()) }
    }

    /// Without checkpoints there is nothing to wait for.
    fn flush(&mut self) -> Result<(), BoxError> {
        if self.job.has_checkpoints() || self.rows.is_empty() {
            return Ok(());
        }
        let parcel = self.pack();
        self.deliver(&parcel)
    }

    fn wants_checkpoint(&self) -> bool {
        self.is_full()
    }

    fn is_full(&self) -> bool {
        self.rows.len() >= ENOUGH
    }

    fn take_rejects(&mut self) -> Vec<Rejected> {
        take(&mut self.rejects)
    }

    /// Also with no rows, as the next run must know its marker.
    fn prepare(&mut self) -> Result<Option<Promise>, BoxError> {
        Promise::new(&self.pack()).map(Some)
    }

    fn commit(&mut self, promise: Promise) -> Result<(), BoxError> {
        let parcel = promise.read()?;
        drop(promise);
        self.deliver(&parcel)
    }
}
