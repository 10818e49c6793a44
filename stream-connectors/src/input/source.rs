//! The source behind `text_files`, `csv_files` and `json_lines`.

use std::collections::{HashMap, HashSet};
use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::task::Waker;
use std::time::Duration;

use encoding_rs::Encoding;
use stream_operators::source::SplitFacts;
use stream_operators::{BoxError, Millis, OutputTag, Rejected, Source, Split};

use super::decode::plain_text_start;
use super::errors::{cannot_read, mismatch};
use super::lines::DEFAULT_MAX_RECORD_SIZE;
use super::listing::{Paths, identity, list, whole_folders, would_list};
use super::options::Options;
use super::position::{FilePosition, Stamp};
use super::ranges::{Range, Stripe};
use super::reader::FileReader;
use super::records::Parse;
use crate::timestamp::Times;

/// A watched file that changed within this time, or within the interval if that is less, may be half written.
const SETTLING_TIME: Duration = Duration::from_secs(1);

/// A source that reads files in the format `F`.
///
/// It takes files, named pipes, folders and globs. It unpacks gzip, and zstd with the feature of that name. It reads
/// UTF-8, and UTF-16 that has a byte order mark, with LF, CRLF or CR at the ends of lines.
#[derive(Clone, Debug)]
#[must_use]
pub struct FileSource<F> {
    paths: Vec<PathBuf>,
    pub(crate) format: F,
    pub(super) options: Options,
    watch: Option<Millis>,
    unknown_encoding: Option<String>,
}

impl<F> FileSource<F> {
    pub(crate) fn new(paths: impl Paths, format: F) -> Self {
        let max_record_size = DEFAULT_MAX_RECORD_SIZE;
        let options =
            Options { encoding: None, max_record_size, follow: false, rejects: None, times: Times::default() };
        Self { paths: paths.into_paths(), format, options, watch: None, unknown_encoding: None }
    }

    /// Looks for new files at this interval, for ever, and reads each name once, also across restarts.
    ///
    /// Move a file in when it is complete, or add [`follow`](Self::follow).
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// std::fs::create_dir("inbox")?;
    /// let (sender, lines) = std::sync::mpsc::channel();
    /// let job = stream_job! {
    ///     source(text_files("inbox").watch(50ms)) |> for_each(move |line| sender.send(line).unwrap())
    /// };
    /// let running = job.spawn()?;
    /// std::fs::write("draft", "news\n")?;
    /// std::fs::rename("draft", "inbox/first.txt")?;
    /// assert_eq!(lines.recv()?, "news");
    /// running.stop()?;
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn watch(mut self, interval: impl Into<Millis>) -> Self {
        self.watch = Some(interval.into());
        self
    }

    /// Goes on reading as the files grow, for ever. A line is read only once its end has been written.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// use std::io::Write;
    ///
    /// let mut log = std::fs::File::create("app.log")?;
    /// let (sender, lines) = std::sync::mpsc::channel();
    /// let job = stream_job! {
    ///     source(text_files("app.log").follow()) |> for_each(move |line| sender.send(line).unwrap())
    /// };
    /// let running = job.spawn()?;
    /// writeln!(log, "started")?;
    /// assert_eq!(lines.recv()?, "started");
    /// running.stop()?;
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn follow(mut self) -> Self {
        self.options.follow = true;
        self
    }

    /// Sends bad records to a side output, and does not fail the job.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// const BAD: OutputTag<Rejected> = OutputTag::new("bad");
    /// std::fs::write("in.csv", "1\nx\n3\n")?;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(csv_files::<u32>("in.csv").rejects_to(BAD))
    ///         |> side_output(BAD)
    ///         |> map(|bad| bad.place)
    ///         |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), ["in.csv:2:1"]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn rejects_to(mut self, tag: OutputTag<Rejected>) -> Self {
        self.options.rejects = Some(tag);
        self
    }

    /// The encoding of files without a byte order mark, by its name on the web: `"windows-1252"`, `"shift_jis"`.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// std::fs::write("in.txt", b"caf\xe9")?;
    /// let out = Collected::new();
    /// let job = stream_job! { source(text_files("in.txt").encoding("windows-1252")) |> collect_into(&out) };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), ["café"]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn encoding(mut self, name: &str) -> Self {
        self.options.encoding = Encoding::for_label_no_replacement(name.as_bytes());
        self.unknown_encoding = self.options.encoding.is_none().then(|| name.to_owned());
        self
    }

    /// The size in bytes above which a record is bad. The default is 64 MiB.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// std::fs::write("in.txt", "a rather long line\n")?;
    /// let job = stream_job! { source(text_files("in.txt").max_record_size(8)) |> discard() };
    /// assert!(job.execute().unwrap_err().to_string().contains("longer than 8 bytes"));
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn max_record_size(mut self, bytes: usize) -> Self {
        self.options.max_record_size = bytes;
        self
    }
}

type FileSplit<F> = Split<FilePosition<<F as Parse>::Memory>>;

impl<F: Parse> FileSource<F> {
    /// The splits of the files that are not among `known`.
    fn new_splits(&self, known: &HashSet<PathBuf>, parallelism: usize) -> Result<Vec<FileSplit<F>>, BoxError> {
        self.check()?;
        let mut splits = Vec::new();
        for (path, metadata) in list(&self.paths, self.watch.is_some())? {
            if !self.is_being_written(&metadata) && (known.is_empty() || !known.contains(&identity(&path))) {
                let ranges = self.ranges(&path, &metadata, parallelism);
                splits.extend(ranges.map_err(|error| cannot_read(path.display(), error))?);
            }
        }
        Ok(splits)
    }

    fn check(&self) -> Result<(), String> {
        if let Some(name) = &self.unknown_encoding {
            return Err(format!("{name:?} is not an encoding; use a name such as \"windows-1252\" or \"utf-16le\""));
        }
        if let Some(interval) = self.watch.filter(|interval| interval.get() <= 0) {
            return Err(format!("the interval of `watch` must be above zero, and is {interval}"));
        }
        self.options.times.check()?;
        self.format.check()
    }

    fn is_being_written(&self, metadata: &Metadata) -> bool {
        let Some(interval) = self.watch.filter(|_| metadata.is_file() && !self.options.follow) else { return false };
        let age = metadata.modified().ok().and_then(|time| time.elapsed().ok());
        metadata.len() == 0 || age.is_some_and(|age| age < SETTLING_TIME.min(interval.into()))
    }

    fn ranges(&self, path: &Path, metadata: &Metadata, parallelism: usize) -> io::Result<Vec<FileSplit<F>>> {
        let name = name_of(path);
        // A watched file is listed again and again: that must be cheap, and give the same name whatever its size.
        if !metadata.is_file() || self.watch.is_some() {
            return Ok(vec![Split::new(name, FilePosition::whole(path, None))]);
        }
        let mut file = File::open(path)?;
        let stamp = Stamp::of(&mut file)?;
        let stripes = match plain_text_start(&mut file, self.options.encoding)? {
            Some(text_start) if F::LINES_STAND_ALONE && !self.options.follow => {
                Stripe::deal(&mut file, text_start, stamp.length().saturating_sub(text_start), parallelism)?
            }
            _ => Vec::new(),
        };
        let whole = || FilePosition::whole(path, Some(stamp));
        if stripes.is_empty() {
            return Ok(vec![Split::new(name, whole())]);
        }
        let mut splits = Vec::new();
        for stripe in stripes {
            let name = format!("{name} (part {} of {})", stripe.index + 1, stripe.count);
            let split =
                |Range { start, end }| Split::new(name, FilePosition { start, end, stripe: Some(stripe), ..whole() });
            splits.extend(stripe.range_after(None, &mut file)?.map(split));
        }
        Ok(splits)
    }
}

/// Two paths that are not UTF-8 must not get one name.
fn name_of(path: &Path) -> String {
    path.to_str().map_or_else(|| format!("{path:?}"), str::to_owned)
}

impl<F: Parse> Source for FileSource<F> {
    type Record = F::Record;
    type Position = FilePosition<F::Memory>;
    type Reader = FileReader<F>;

    fn name(&self) -> String {
        F::NAME.to_owned()
    }

    fn is_bounded(&self) -> bool {
        self.watch.is_none() && !self.options.follow
    }

    fn rediscover_every(&self) -> Option<Duration> {
        self.watch.map(Duration::from)
    }

    fn rejects(&self) -> Option<OutputTag<Rejected>> {
        self.options.rejects
    }

    fn files(&self) -> Vec<PathBuf> {
        // `splits` reports what cannot be listed.
        let files = list(&self.paths, true).unwrap_or_default().into_iter().map(|(path, _)| path);
        let watched = self.paths.iter().filter(|_| self.watch.is_some()).flat_map(|path| whole_folders(path));
        files.chain(watched).collect()
    }

    fn would_read(&self, path: &Path) -> bool {
        would_list(&self.paths, path)
    }

    fn splits(&self, parallelism: usize) -> Result<Vec<FileSplit<F>>, BoxError> {
        self.new_splits(&HashSet::new(), parallelism)
    }

    fn resume(&self, mut saved: Vec<FileSplit<F>>, parallelism: usize) -> Result<Vec<FileSplit<F>>, BoxError> {
        let listed: HashMap<_, _> =
            list(&self.paths, true)?.into_iter().map(|(path, _)| (identity(&path), path)).collect();
        let mut known = HashSet::new();
        for split in &mut saved {
            let path = split.position.path();
            let file = identity(path);
            if let Some(spelling) = listed.get(&file) {
                split.ended &= !split.position.verify(self.options.encoding)?;
                // A watch tells new files by their names, however the paths are spelt this time.
                if self.watch.is_some() && split.position.stripe.is_none_or(|stripe| stripe.index == 0) {
                    split.name = name_of(spelling);
                }
            } else if !split.ended {
                let reason = "the checkpoint had not finished it, and it is gone or no longer among the source's paths";
                return Err(mismatch(path.display(), reason));
            }
            known.insert(file);
        }
        saved.extend(self.new_splits(&known, parallelism)?);
        Ok(saved)
    }

    fn remaining(&self, position: &Self::Position) -> Option<u64> {
        position.remaining(self.options.encoding)
    }

    fn is_gone(&self, position: &Self::Position) -> bool {
        position.path().try_exists().is_ok_and(|exists| !exists)
    }

    fn facts(&self, position: &Self::Position) -> SplitFacts {
        let stripe = position.stripe.map(|stripe| stripe.facts(name_of(position.path()), position.start));
        SplitFacts { phase: 0, ends: !self.options.follow, shares_connection: false, stripe }
    }

    fn open(&self, split: FileSplit<F>, waker: Waker) -> Result<FileReader<F>, BoxError> {
        Ok(FileReader::new(self.format.clone(), self.options.clone(), split.position, waker))
    }
}
