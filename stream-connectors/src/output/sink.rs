//! The sink behind `write_text`, `write_csv` and `write_json_lines`.

use std::path::{Path, PathBuf};

use stream_operators::{BoxError, Promise, ResumedFrom, Sink, SinkWriter, Subtask};

use super::{OneFile, Outlet, PartFiles, file};

/// A format that can be written. Each writer works on a clone of its own.
pub trait Format: Clone + Send + Sync + 'static {
    const NAME: &str;
    const EXTENSION: &str;

    /// What each file starts with, including its line end. It is known once a record has been rendered.
    fn header(&self) -> &[u8] {
        &[]
    }
}

pub trait Render<T>: Format {
    /// Appends a record without a line end.
    fn render(&mut self, record: &T, out: &mut Vec<u8>) -> Result<(), BoxError>;
}

/// Where a [`FileSink`] writes. A path, [`file()`] and [`part_files`](crate::part_files) convert to it.
#[derive(Clone, Debug)]
pub struct Destination(DestinationKind);

#[derive(Clone, Debug)]
enum DestinationKind {
    One(OneFile),
    Parts(PartFiles),
}

impl<P: AsRef<Path>> From<P> for Destination {
    fn from(path: P) -> Self {
        file(path).into()
    }
}

impl From<OneFile> for Destination {
    fn from(one: OneFile) -> Self {
        Self(DestinationKind::One(one))
    }
}

impl From<PartFiles> for Destination {
    fn from(parts: PartFiles) -> Self {
        Self(DestinationKind::Parts(parts))
    }
}

/// A sink that writes files in the format `F`. With checkpoints, each record is written exactly once.
#[derive(Clone, Debug)]
#[must_use]
pub struct FileSink<F> {
    to: DestinationKind,
    pub(crate) format: F,
}

impl<F: Format> FileSink<F> {
    pub(crate) fn new(to: impl Into<Destination>, format: F) -> Self {
        let mut to = to.into().0;
        match &mut to {
            DestinationKind::One(one) => one.extension = F::EXTENSION,
            DestinationKind::Parts(parts) => parts.extension = F::EXTENSION,
        }
        Self { to, format }
    }
}

impl<T, F: Render<T>> Sink<T> for FileSink<F> {
    type Writer = LineWriter<F>;

    fn name(&self) -> String {
        format!("Write {}", F::NAME)
    }

    fn is_parallel(&self) -> bool {
        matches!(self.to, DestinationKind::Parts(_))
    }

    fn withholds_output(&self) -> bool {
        matches!(self.to, DestinationKind::Parts(_))
    }

    fn makes_promises(&self) -> bool {
        true
    }

    fn files(&self) -> Vec<PathBuf> {
        match &self.to {
            DestinationKind::One(one) => one.files(),
            DestinationKind::Parts(parts) => parts.files(),
        }
    }

    fn typical_file(&self) -> Option<PathBuf> {
        match &self.to {
            DestinationKind::One(one) => one.files().pop(),
            DestinationKind::Parts(parts) => Some(parts.typical_part()),
        }
    }

    fn stream_path(&self) -> Option<PathBuf> {
        match &self.to {
            DestinationKind::One(one) => one.stream_path(),
            DestinationKind::Parts(_) => None,
        }
    }

    fn begin(&self) -> Result<Option<Promise>, BoxError> {
        match &self.to {
            DestinationKind::One(one) => one.begin(),
            DestinationKind::Parts(parts) => parts.begin().map(Some),
        }
    }

    fn check_promises(&self, promises: &[Promise], from: ResumedFrom) -> Result<(), BoxError> {
        match &self.to {
            DestinationKind::One(one) => one.check_promises(promises, from),
            DestinationKind::Parts(parts) => parts.check_promises(promises, from),
        }
    }

    fn recover(&self, promises: &[Promise]) -> Result<(), BoxError> {
        match &self.to {
            DestinationKind::One(one) => one.recover(promises),
            DestinationKind::Parts(parts) => parts.recover(promises),
        }
    }

    fn job_finished(&self) -> Result<(), BoxError> {
        if let DestinationKind::One(one) = &self.to {
            one.job_finished();
        }
        Ok(())
    }

    fn open(&self, subtask: Subtask) -> Result<LineWriter<F>, BoxError> {
        let outlet: Box<dyn Outlet> = match &self.to {
            DestinationKind::One(one) => Box::new(one.open()?),
            DestinationKind::Parts(parts) => Box::new(parts.open(subtask)?),
        };
        Ok(LineWriter::new(self.format.clone(), outlet))
    }
}

pub struct LineWriter<F> {
    format: F,
    lines: Vec<u8>,
    outlet: Box<dyn Outlet>,
}

impl<F: Format> LineWriter<F> {
    pub(super) fn new(format: F, outlet: Box<dyn Outlet>) -> Self {
        Self { format, lines: Vec::new(), outlet }
    }

    fn drain(&mut self) -> Result<(), BoxError> {
        if !self.lines.is_empty() {
            self.outlet.write(self.format.header(), &self.lines)?;
            self.lines.clear();
        }
        Ok(())
    }
}

impl<T, F: Render<T>> SinkWriter<T> for LineWriter<F> {
    fn write(&mut self, records: Vec<T>) -> Result<(), BoxError> {
        let mut wanted = self.outlet.wanted();
        for record in records {
            self.format.render(&record, &mut self.lines)?;
            self.lines.push(b'\n');
            if self.lines.len() >= wanted {
                self.drain()?;
                wanted = self.outlet.wanted();
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), BoxError> {
        self.drain()
    }

    fn input_ended(&mut self) -> Result<(), BoxError> {
        self.outlet.input_ended();
        Ok(())
    }

    fn prepare(&mut self) -> Result<Option<Promise>, BoxError> {
        self.drain()?;
        self.outlet.prepare()
    }

    fn commit(&mut self, promise: Promise) -> Result<(), BoxError> {
        self.outlet.commit(&promise)
    }
}
