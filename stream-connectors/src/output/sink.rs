//! The sink behind `write_text`, `write_csv`, `write_json_lines` and `write_parquet`.

use std::path::{Path, PathBuf};

use stream_operators::{BoxError, Promise, Record, ResumedFrom, Sink, Subtask};

use super::format::{Finish, Format, Render};
use super::outlet::Outlet;
use super::parts::Partitions;
use super::whole_file::WholeFile;
use super::writer::LineWriter;
use super::{OneFile, PartFiles, cannot_write, file};
use crate::shape::Shape;
use crate::storage::is_url;

/// Where a [`FileSink`] writes. A path, [`file()`] and [`part_files`](crate::part_files) convert to it.
#[derive(Clone, Debug)]
pub struct Destination(DestinationKind);

#[derive(Clone, Debug)]
enum DestinationKind {
    One(OneFile),
    Whole(WholeFile),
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
        let to = match to.into().0 {
            DestinationKind::One(one) if F::SEAL.is_some() || is_url(&one.path) => {
                DestinationKind::Whole(WholeFile::new(one.path, one.overwrite, Finish::default().for_format::<F>()))
            }
            DestinationKind::One(mut one) => {
                one.extension = F::EXTENSION;
                DestinationKind::One(one)
            }
            DestinationKind::Parts(mut parts) => {
                parts.finish = parts.finish.for_format::<F>();
                DestinationKind::Parts(parts)
            }
            whole @ DestinationKind::Whole(_) => whole,
        };
        Self { to, format }
    }

    fn partitions(&self) -> Partitions {
        if let DestinationKind::Parts(parts) = &self.to { parts.partitions.clone() } else { Partitions::default() }
    }

    fn format_for<T>(&self) -> Result<F, BoxError>
    where
        F: Render<T>,
    {
        let mut format = self.format.clone();
        format.prepare(&self.partitions().fields).map(|()| format)
    }

    /// Refuses records that the format or the partitions cannot take.
    fn check<T: Record>(&self) -> Result<(), BoxError>
    where
        F: Render<T>,
    {
        if let DestinationKind::Parts(parts) = &self.to
            && !parts.partitions.is_empty()
        {
            let shape = Shape::written::<T>();
            parts.partitions.check(&shape).map_err(|problem| cannot_write(parts.folder(), problem))?;
            parts.partitions.warn_of_hidden_fields(&shape);
        }
        self.format_for::<T>().map(drop)
    }
}

/// One file is never compressed as a whole, and other programs would trust its name.
fn refuse_compressed_name(path: &Path) -> Result<(), BoxError> {
    const COMPRESSED: [&str; 8] = ["gz", "gzip", "zst", "zstd", "bz2", "xz", "lz4", "zip"];
    let ending = path.extension().unwrap_or_default();
    if !COMPRESSED.iter().any(|known| ending.eq_ignore_ascii_case(known)) {
        return Ok(());
    }
    let advice = format!("drop `.{}` from the name, or write `part_files(folder).gzip()`", ending.display());
    Err(cannot_write(path, format!("its name says that it is compressed, and it would not be; {advice}")))
}

impl<T: Record, F: Render<T>> Sink<T> for FileSink<F> {
    type Writer = LineWriter<F>;

    fn name(&self) -> String {
        format!("Write {}", F::NAME)
    }

    fn is_parallel(&self) -> bool {
        matches!(self.to, DestinationKind::Parts(_))
    }

    fn withholds_output(&self) -> bool {
        !matches!(self.to, DestinationKind::One(_))
    }

    fn makes_promises(&self) -> bool {
        true
    }

    fn files(&self) -> Vec<PathBuf> {
        match &self.to {
            DestinationKind::One(one) => one.files(),
            DestinationKind::Whole(whole) => vec![whole.path.clone()],
            DestinationKind::Parts(parts) => parts.files(),
        }
    }

    fn typical_file(&self) -> Option<PathBuf> {
        match &self.to {
            DestinationKind::One(one) => one.files().pop(),
            DestinationKind::Whole(whole) => Some(whole.path.clone()),
            DestinationKind::Parts(parts) => Some(parts.typical_part()),
        }
    }

    fn stream_path(&self) -> Option<PathBuf> {
        match &self.to {
            DestinationKind::One(one) => one.stream_path(),
            DestinationKind::Whole(_) | DestinationKind::Parts(_) => None,
        }
    }

    fn begin(&self) -> Result<Option<Promise>, BoxError> {
        self.check::<T>()?;
        match &self.to {
            DestinationKind::One(one) => refuse_compressed_name(&one.path).and_then(|()| one.begin()),
            DestinationKind::Whole(whole) => refuse_compressed_name(&whole.path).and_then(|()| whole.begin().map(Some)),
            DestinationKind::Parts(parts) => parts.reach()?.begin().map(Some),
        }
    }

    fn check_promises(&self, promises: &[Promise], from: ResumedFrom) -> Result<(), BoxError> {
        self.check::<T>()?;
        match &self.to {
            DestinationKind::One(one) => one.check_promises(promises, from),
            DestinationKind::Whole(whole) => whole.check_promises(promises, from),
            DestinationKind::Parts(parts) => parts.reach()?.check_promises(promises, from),
        }
    }

    fn recover(&self, promises: &[Promise]) -> Result<(), BoxError> {
        match &self.to {
            DestinationKind::One(one) => one.recover(promises),
            DestinationKind::Whole(whole) => whole.recover(promises),
            DestinationKind::Parts(parts) => parts.reach()?.recover(promises),
        }
    }

    fn job_finished(&self) -> Result<(), BoxError> {
        if let DestinationKind::One(one) = &self.to {
            one.job_finished();
        }
        Ok(())
    }

    fn open(&self, subtask: Subtask) -> Result<Self::Writer, BoxError> {
        let outlet: Box<dyn Outlet> = match &self.to {
            DestinationKind::One(one) => Box::new(one.open()?),
            DestinationKind::Whole(whole) => Box::new(whole.open()?),
            DestinationKind::Parts(parts) => Box::new(parts.reach()?.open(subtask)?),
        };
        Ok(LineWriter::new(self.format_for::<T>()?, outlet, self.partitions()))
    }
}
