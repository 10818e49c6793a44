//! The source behind `parquet_files`.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::Duration;

use stream_operators::log::warn;
use stream_operators::source::{SplitFacts, StripeFacts, Tracker};
use stream_operators::{BoxError, Millis, OutputTag, Record, Rejected, Source, Split};

use super::cell::Cell;
use super::column::Column;
use super::decoder::{Decoder, Decoders, Opened};
use super::reader::{ParquetReader, RowPosition, Stripe};
use crate::input::arrivals::{Arrival, Arrivals, Fate};
use crate::input::errors::{cannot_read, mismatch};
use crate::input::found::{Found, files_of, find};
use crate::input::listing::{MayLack, name_of, would_list};
use crate::input::matching::match_files;
use crate::input::paths::paths_of;
use crate::input::{Paths, Watching};
use crate::lock;
use crate::parquet::Misfit;
use crate::shape::Shape;
use crate::storage::{Stamp, Stored};

/// A file with fewer blocks for each would not repay another reader.
const LEAST_BLOCKS: u64 = 4;

type Splits = Vec<Split<RowPosition>>;

/// A source of the rows of Parquet files. It reads only the columns that `T` has fields for.
///
/// A tuple takes all columns in their order, and a `serde_json::Value` all by name. A timestamp without a zone is in
/// UTC, and can also be read as `i64` milliseconds. A time of day or a duration is a `Millis` or a `String`, a UUID a
/// `String`, binary a `Vec<u8>`, and JSON a `String` or any type that it fits.
///
/// Pages may be compressed with Snappy, gzip, zstd, LZ4 or Brotli, and their checksums are checked. Pipes, encrypted
/// files and intervals cannot be read.
///
/// ```
/// # use stream_dsl::prelude::*;
/// # let folder = tempfile::tempdir()?;
/// # std::env::set_current_dir(&folder)?;
/// stream_job! { source(elements([('a', 1)])) |> write_parquet("in.parquet") }.execute()?;
/// let out = Collected::new();
/// stream_job! { source(parquet_files::<(String, u64)>("in.parquet")) |> collect_into(&out) }.execute()?;
/// assert_eq!(out.take(), [("a".to_owned(), 1)]);
/// # Ok::<(), BoxError>(())
/// ```
pub fn parquet_files<T: Record>(paths: impl Paths) -> ParquetSource<T> {
    let try_row = |column: &Column| T::deserialize(Cell { column, row: 0 }).map(drop);
    let files = Files { paths: paths_of(paths), shape: Arc::new(Shape::of::<T>()), try_row };
    let (watching, rejects, decoders, is_read_by_job) = Default::default();
    ParquetSource { files, watching, rejects, decoders, is_read_by_job, records: PhantomData }
}

/// The source that [`parquet_files`] makes.
#[derive(Clone, Debug)]
#[must_use]
pub struct ParquetSource<T> {
    files: Files,
    watching: Watching,
    rejects: Option<OutputTag<Rejected>>,
    decoders: Decoders,
    /// Whether the job knows of its stripes, and so can keep their order.
    is_read_by_job: bool,
    records: PhantomData<fn() -> T>,
}

impl<T> ParquetSource<T> {
    /// Looks for new files at this interval, for ever, and reads each once, also across restarts.
    ///
    /// [`from_end`](Self::from_end) has an example.
    pub fn watch(mut self, interval: impl Into<Millis>) -> Self {
        self.watching.interval = Some(interval.into());
        self
    }

    /// With [`watch`](Self::watch), a job that starts from nothing passes over the files that are already there.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// let put = |number: u32| {
    ///     stream_job! { source(elements([number])) |> write_parquet(format!("{number}.parquet")) }.execute()
    /// };
    /// put(1)?;
    /// let (sender, numbers) = std::sync::mpsc::channel();
    /// let job = stream_job! {
    ///     source(parquet_files::<u32>("*.parquet").watch(50ms).from_end())
    ///         |> for_each(move |number| sender.send(number).unwrap())
    /// };
    /// let running = job.spawn()?;
    /// # running.savepoint("started")?;
    /// put(2)?;
    /// assert_eq!(numbers.recv()?, 2);
    /// running.stop()?;
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn from_end(mut self) -> Self {
        self.watching.starts_at_end = true;
        self
    }

    /// Sends rows with a value that `T` cannot hold to a side output, and does not fail the job.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// const BAD: OutputTag<Rejected> = OutputTag::new("bad");
    /// stream_job! { source(elements([1, -1])) |> write_parquet("in.parquet") }.execute()?;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(parquet_files::<u32>("in.parquet").rejects_to(BAD))
    ///         |> side_output(BAD)
    ///         |> map(|bad| bad.place)
    ///         |> collect_into(&out)
    /// };
    /// job.execute()?;
    /// assert_eq!(out.take(), ["in.parquet, row 2"]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn rejects_to(mut self, tag: OutputTag<Rejected>) -> Self {
        self.rejects = Some(tag);
        self
    }
}

#[derive(Clone, Debug)]
struct Files {
    paths: Vec<PathBuf>,
    shape: Arc<Shape>,
    try_row: fn(&Column) -> Result<(), Misfit>,
}

impl Files {
    /// Checks that the file fits the records, and deals it out.
    fn cut(&self, path: &Path, readers: usize) -> io::Result<Splits> {
        let opened = Opened::new(path, &self.shape)?;
        let (stamp, rows, rows_in_block) = (opened.stamp, opened.rows, opened.rows_in_block());
        if rows > 0 && opened.plan.has_gaps {
            self.refuse_gaps(Decoder::new(opened, 1))?;
        }
        let stripes = (rows / rows_in_block / LEAST_BLOCKS).clamp(1, readers as u64);
        let split = |stripe: u64| {
            let part = if stripes > 1 { format!(" (part {} of {stripes})", stripe + 1) } else { String::new() };
            let (row, fate) = (stripe * rows_in_block, Fate::Present);
            let position = RowPosition { path: path.into(), stamp, rows, rows_in_block, stripe, stripes, row, fate };
            Split::new(name_of(path) + &part, position)
        };
        Ok((0..stripes).map(split).collect())
    }

    /// Only reading a row shows whether a field without a column has a default.
    fn refuse_gaps(&self, decoder: Decoder) -> io::Result<()> {
        let Some(batch) = decoder.take(0, 1)? else { return Ok(()) };
        match Column::of_block(batch, &decoder.opened.plan).and_then(|column| (self.try_row)(&column)) {
            Err(misfit) if misfit.0.lacks_field => Err(io::Error::other(misfit)),
            _ => Ok(()),
        }
    }

    fn resume(&self, saved: Splits, readers: usize) -> Result<Splits, BoxError> {
        let mut files = find(&self.paths, MayLack::Nothing, true)?;
        files.retain(|file| !is_marker(file));
        let mut checked = HashSet::new();
        let check = |split: &mut Split<RowPosition>, found: &Found| {
            if checked.insert(found.path().to_owned()) { check_same(found, split.position.stamp) } else { Ok(()) }
        };
        match_files(saved, files, check, |file| self.cut(file.path(), readers))
    }

    /// One subtask reads each.
    fn arrivals(&self, interval: Millis, known: &Splits) -> Arrivals<RowPosition> {
        let (files, unfinished) = (self.clone(), Mutex::new(HashMap::new()));
        let whole = move |file: &Found| match files.cut(file.path(), 1) {
            // It may still be being written, unless it is as it was at the last look.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                let mut unfinished = lock(&unfinished);
                let (length, looks) = unfinished.entry(file.path().to_owned()).or_insert((0, 0_u64));
                (*length, *looks) = (file.length(), if *length == file.length() { *looks + 1 } else { 0 });
                if *looks == 2 && !is_marker(file) {
                    warn(&format!(
                        "{}; the job will read it if that changes",
                        cannot_read(file.path().display(), error)
                    ));
                }
                Ok(None)
            }
            splits => {
                lock(&unfinished).remove(file.path());
                splits.map(Some).map_err(|error| cannot_read(file.path().display(), error))
            }
        };
        Arrivals::new(&self.paths, interval, known, whole)
    }
}

/// Such as Spark's `_SUCCESS`, which a glob matches.
fn is_marker(file: &Found) -> bool {
    file.length() == 0 && file.path().file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"_"))
}

fn check_same(found: &Found, then: Stamp) -> Result<(), BoxError> {
    let path = found.path();
    let now = match found {
        Found::Object(object) => Ok(Stamp::of_object(object)),
        Found::Local(_) => Stored::open(path).and_then(|mut file| Stamp::of(&mut file)),
    };
    if now.map_err(|error| cannot_read(path.display(), error))?.content() == then.content() {
        return Ok(());
    }
    let advice = "put the old file back, or start over with a new checkpoint folder";
    Err(mismatch(path.display(), format!("it has changed since the checkpoint; {advice}")))
}

impl<T: Record> Source for ParquetSource<T> {
    type Record = T;
    type Position = RowPosition;
    type Reader = ParquetReader<T>;

    fn name(&self) -> String {
        "Parquet Files".to_owned()
    }

    fn is_bounded(&self) -> bool {
        !self.watching.goes_on()
    }

    fn rediscover_every(&self) -> Option<Duration> {
        // The tracker says when to look again.
        self.watching.interval.map(|_| Duration::ZERO)
    }

    fn rejects(&self) -> Option<OutputTag<Rejected>> {
        self.rejects
    }

    fn files(&self) -> Vec<PathBuf> {
        files_of(&self.files.paths, self.watching.goes_on())
    }

    fn would_read(&self, path: &Path) -> bool {
        would_list(&self.files.paths, path)
    }

    fn splits(&self, parallelism: usize) -> Result<Splits, BoxError> {
        self.watching.check()?;
        match self.watching.interval {
            Some(interval) => self.files.arrivals(interval, &Vec::new()).first(self.watching.starts_at_end),
            None => self.resume(Vec::new(), parallelism),
        }
    }

    fn resume(&self, saved: Splits, parallelism: usize) -> Result<Splits, BoxError> {
        self.watching.check()?;
        match self.watching.interval {
            Some(interval) => self.files.arrivals(interval, &saved).resume(saved),
            None => self.files.resume(saved, if self.is_read_by_job { parallelism } else { 1 }),
        }
    }

    fn tracker(&self, splits: Splits) -> Option<Box<dyn Tracker<Split<RowPosition>>>> {
        Some(Box::new(self.files.arrivals(self.watching.interval?, &splits)))
    }

    fn amend(&self, position: &mut RowPosition, news: RowPosition) -> bool {
        position.take_news(news)
    }

    fn is_gone(&self, position: &RowPosition) -> bool {
        position.fate == Fate::Gone
    }

    fn expect_job(&mut self) {
        self.is_read_by_job = true;
    }

    fn remaining(&self, position: &RowPosition) -> Option<u64> {
        Some(position.rows.saturating_sub(position.row) / position.stripes)
    }

    fn facts(&self, position: &RowPosition) -> SplitFacts {
        let (index, count) = (position.stripe as usize, position.stripes as usize);
        let stripe =
            (count > 1).then(|| StripeFacts { file: name_of(position.path()), index, count, block: position.block() });
        SplitFacts { phase: 0, ends: true, shares_connection: false, stripe }
    }

    fn open(&self, split: Split<RowPosition>, _: Waker) -> Result<ParquetReader<T>, BoxError> {
        let (shape, decoders, is_watched) = (self.files.shape.clone(), self.decoders.clone(), self.watching.goes_on());
        let stripe = Stripe { position: split.position, shape, decoders, is_watched, decoder: None };
        Ok(ParquetReader::new(stripe, self.rejects.is_some()))
    }
}
