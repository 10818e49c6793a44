//! Where the samples of each format are stored, and what it takes to make them.
//!
//! They are never changed. Those of format 1 were made by these tests in commit `baeb4f2`. To add a new format:
//! `STORE_FORMAT=3 cargo test --features kafka,time-zones --test runtime --test kafka stored_`.

use std::fs;
use std::path::{Path, PathBuf};

use stream_dsl::prelude::*;
use stream_dsl::{Promise, Record, Sink, SinkWriter, Subtask};

pub fn folder_of(format: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/runtime/stored/format-{format}"))
}

/// Where to store today's format, if that is asked for.
pub fn new_format() -> Option<PathBuf> {
    std::env::var("STORE_FORMAT").ok().map(|format| folder_of(&format))
}

pub fn stored() -> impl Iterator<Item = PathBuf> {
    let later = (2..).map(|format| folder_of(&format.to_string())).take_while(|folder| folder.exists());
    std::iter::once(folder_of("1")).chain(later)
}

/// Gives the sample `name` of every stored format, and then `today`, which it stores if that is asked for.
pub fn samples(name: &str, today: &Path) -> Vec<PathBuf> {
    if let Some(new) = new_format().map(|format| format.join(name)) {
        assert!(!new.exists(), "{} is stored already", new.display());
        copy_folder(today, &new);
    }
    stored().map(|format| format.join(name)).chain([today.to_owned()]).collect()
}

pub fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    let entries = fs::read_dir(from).unwrap_or_else(|error| panic!("{}: {error}", from.display()));
    for entry in entries.map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy_folder(&from, &to) } else { _ = fs::copy(from, to).unwrap() }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Commits {
    Arrive,
    /// A job that is stopped then leaves what a kill leaves between publishing a checkpoint and committing it.
    AreLost,
}

impl Commits {
    pub fn sink<T: Record>(self, stream: &DataStream<T>, sink: impl Sink<T>) -> StreamSink {
        match self {
            Self::Arrive => stream.clone().sink(sink),
            Self::AreLost => stream.clone().sink(Uncommitted(sink)),
        }
    }
}

struct Uncommitted<S>(S);

impl<T, S: Sink<T>> Sink<T> for Uncommitted<S> {
    type Writer = Uncommitted<S::Writer>;

    fn open(&self, subtask: Subtask) -> Result<Self::Writer, BoxError> {
        self.0.open(subtask).map(Uncommitted)
    }

    fn name(&self) -> String {
        self.0.name()
    }

    fn is_parallel(&self) -> bool {
        self.0.is_parallel()
    }

    fn makes_promises(&self) -> bool {
        self.0.makes_promises()
    }

    fn begin(&self) -> Result<Option<Promise>, BoxError> {
        self.0.begin()
    }

    fn check_promises(&self, promises: &[Promise], from: stream_dsl::ResumedFrom) -> Result<(), BoxError> {
        self.0.check_promises(promises, from)
    }

    fn recover(&self, promises: &[Promise]) -> Result<(), BoxError> {
        self.0.recover(promises)
    }
}

impl<T, W: SinkWriter<T>> SinkWriter<T> for Uncommitted<W> {
    fn write(&mut self, records: Vec<T>) -> Result<(), BoxError> {
        self.0.write(records)
    }

    fn flush(&mut self) -> Result<(), BoxError> {
        self.0.flush()
    }

    fn prepare(&mut self) -> Result<Option<Promise>, BoxError> {
        self.0.prepare()
    }
}
