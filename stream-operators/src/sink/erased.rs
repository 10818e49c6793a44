//! Sinks as the runtime sees them, with their types hidden.

use std::marker::PhantomData;
use std::path::PathBuf;
use std::sync::Arc;

use super::writing::Writing;
use super::{Promise, ResumedFrom, Sink};
use crate::operator::{OperatorFactory, Outcome};
use crate::record::{BoxError, Record};

/// The kind of a sink's state, which is a list of promises.
pub const SINK_STATE: &str = "sink";

/// What any [`Sink`] does once for the whole job.
pub trait AnySink: Send + Sync {
    /// See [`Sink::name`].
    fn name(&self) -> String;
    /// See [`Sink::withholds_output`].
    fn withholds_output(&self) -> bool;
    /// See [`Sink::settles`].
    fn settles(&self) -> bool;
    /// See [`Sink::begin`].
    fn begin(&self) -> Result<Option<Promise>, BoxError>;
    /// See [`Sink::check_promises`].
    fn check_promises(&self, promises: &[Promise], from: ResumedFrom) -> Outcome;
    /// See [`Sink::recover`].
    fn recover(&self, promises: &[Promise]) -> Outcome;
    /// See [`Sink::job_finished`].
    fn job_finished(&self) -> Outcome;
    /// See [`Sink::files`].
    fn files(&self) -> Vec<PathBuf>;
    /// See [`Sink::typical_file`].
    fn typical_file(&self) -> Option<PathBuf>;
    /// See [`Sink::stream_path`].
    fn stream_path(&self) -> Option<PathBuf>;
}

struct Typed<S, T>(S, PhantomData<fn(T)>);

impl<T, S: Sink<T>> AnySink for Typed<S, T> {
    fn name(&self) -> String {
        self.0.name()
    }

    fn withholds_output(&self) -> bool {
        self.0.withholds_output()
    }

    fn settles(&self) -> bool {
        self.0.settles()
    }

    fn begin(&self) -> Result<Option<Promise>, BoxError> {
        self.0.begin()
    }

    fn check_promises(&self, promises: &[Promise], from: ResumedFrom) -> Outcome {
        self.0.check_promises(promises, from)
    }

    fn recover(&self, promises: &[Promise]) -> Outcome {
        self.0.recover(promises)
    }

    fn job_finished(&self) -> Outcome {
        self.0.job_finished()
    }

    fn files(&self) -> Vec<PathBuf> {
        self.0.files()
    }

    fn typical_file(&self) -> Option<PathBuf> {
        self.0.typical_file()
    }

    fn stream_path(&self) -> Option<PathBuf> {
        self.0.stream_path()
    }
}

/// Splits a sink into what it does once and the operator that writes.
pub fn erase<T: Record, S: Sink<T>>(sink: S) -> (Arc<dyn AnySink>, OperatorFactory) {
    let makes_promises = sink.makes_promises();
    let sink = Arc::new(Typed(sink, PhantomData));
    let shared = sink.clone();
    let factory = OperatorFactory::new(move |setup| Ok(Box::new(Writing::open(&shared.0, setup)?)));
    (sink, if makes_promises { factory.with_state(SINK_STATE) } else { factory })
}
