//! The source behind `text_files`, `csv_files` and `json_lines`.

use std::path::{Path, PathBuf};
use std::task::Waker;
use std::time::Duration;

use encoding_rs::Encoding;
use stream_operators::source::{SplitFacts, Tracker};
use stream_operators::{BoxError, OutputTag, Rejected, Source};

use super::arrivals::{Arrival, Arrivals, Fate};
use super::fixed::Fixed;
use super::fixed_reader::FixedReader;
use super::found::{Found, files_of};
use super::lines::DEFAULT_MAX_RECORD_SIZE;
use super::listing::{name_of, would_list};
use super::live::{self, Handover, LiveReader, Lookout, Watching};
use super::options::{Options, Tracking};
use super::origin::WithOrigin;
use super::paths::{Paths, paths_of};
use super::position::{FilePosition, FileSplit};
use super::quotes::AllMarks;
use super::reader::FileReader;
use super::records::Parse;
use crate::storage::is_url;
use crate::timestamp::Times;

/// A source that reads files in the format `F`.
///
/// # Paths
///
/// It takes files, named pipes, folders and globs. A file is read once, however many paths or links lead to it. In a
/// glob, `*` does not match a leading dot. A glob that matches nothing is an error, unless the source watches.
///
/// # Text
///
/// The content of a file, and not its name, decides whether it is unpacked: gzip, or zstd with the feature of that
/// name. The text is UTF-8, or UTF-16 with a byte order mark. A mark at the start of any line is dropped. A line with a
/// NUL outside a quoted CSV cell is a bad record.
///
/// Lines end in LF or CRLF. CR alone ends a CSV row, and the lines of a file that has no LF in the 64 KiB after its
/// first CR. Elsewhere it is text.
///
/// # Large files
///
/// All subtasks share a file from 128 KiB on, or an object in S3 from 4 MiB on, unless it is compressed, not UTF-8,
/// watched, followed or read with its origin. The job then fails at the first bad record that any of them meets;
/// `--parallelism 1` finds the first in the file.
///
/// # Restoring
///
/// A restored job compares a checksum of up to 256 KiB of each file. If the size or the time has changed, it also
/// compares all that it had read. A compressed file is read again up to its place in the checkpoint.
#[derive(Clone, Debug)]
#[must_use]
pub struct FileSource<F> {
    paths: Vec<PathBuf>,
    pub(crate) format: F,
    pub(super) options: Options,
    pub(super) watching: Watching,
    unknown_encoding: Option<String>,
    marks: AllMarks,
    handover: Handover,
    /// Whether the job knows of its stripes, and so can keep their order.
    is_read_by_job: bool,
}

impl<F> FileSource<F> {
    pub(crate) fn new(paths: impl Paths, format: F) -> Self {
        let max_record_size = DEFAULT_MAX_RECORD_SIZE;
        let options = Options {
            encoding: None,
            max_record_size,
            allows_gaps: false,
            tracking: Tracking::Fixed,
            rejects: None,
            times: Times::default(),
        };
        let (watching, marks, handover) = Default::default();
        Self {
            paths: paths_of(paths),
            format,
            options,
            watching,
            unknown_encoding: None,
            marks,
            handover,
            is_read_by_job: false,
        }
    }

    /// Makes it a source that never ends.
    pub(super) fn going_on(mut self) -> Self {
        let is_in_s3 = self.paths.iter().any(|path| is_url(path));
        self.options.tracking = if is_in_s3 { Tracking::Arrivals } else { Tracking::Live };
        self
    }

    /// Gives each record as `(Origin, T)`, with the file and the line that it comes from. One subtask reads each file.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// std::fs::write("app.log", "fine\nerror\n")?;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(text_files("app.log").with_origin())
    ///         |> filter(|(_, line)| line == "error")
    ///         |> map(|(origin, _)| origin.to_string())
    ///         |> collect_into(&out)
    /// };
    /// job.execute()?;
    /// assert_eq!(out.take(), ["app.log:2"]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn with_origin(self) -> FileSource<WithOrigin<F>> {
        let Self { paths, format, options, watching, unknown_encoding, marks, handover, is_read_by_job } = self;
        FileSource {
            paths,
            format: WithOrigin::new(format),
            options,
            watching,
            unknown_encoding,
            marks,
            handover,
            is_read_by_job,
        }
    }

    /// Sends bad records to a side output, and does not fail the job.
    ///
    /// The reject has the whole text of the record, or the start of one that is too long.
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
    /// In an encoding other than UTF-8, the replacement character U+FFFD makes its line a bad record.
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

type Splits<F> = Vec<FileSplit<<F as Parse>::Memory>>;

impl<F: Parse> FileSource<F> {
    fn check(&self) -> Result<(), String> {
        if let Some(name) = &self.unknown_encoding {
            return Err(format!("{name:?} is not an encoding; use a name such as \"windows-1252\" or \"utf-16le\""));
        }
        self.watching.check()?;
        if self.options.tracking == Tracking::Arrivals {
            if self.watching.follows {
                return Err("an object in S3 never grows, so it cannot be followed; use `.watch(..)`".to_owned());
            }
            if !self.paths.iter().all(|path| is_url(path)) {
                return Err("one source cannot watch both S3 and a file system; make two, and `union` them".to_owned());
            }
        }
        self.options.times.check()?;
        self.format.check()
    }

    /// One subtask reads each, as with files that are watched.
    fn arrivals(&self, known: &Splits<F>) -> Arrivals<FilePosition<F::Memory>> {
        let source = self.clone();
        let whole = move |file: &Found| Ok(Some(Fixed { may_cut: false, ..source.fixed() }.cut(file, 1)?));
        Arrivals::new(&self.paths, self.watching.interval.unwrap_or_default(), known, whole)
    }

    fn fixed(&self) -> Fixed<'_, F> {
        // When a user's source wraps this one, the job cannot put blocks back in order. CSV is then read whole.
        let may_cut = !F::NEEDS_PLACE && (self.is_read_by_job || self.format.cuts().is_some());
        Fixed { paths: &self.paths, format: &self.format, options: &self.options, may_cut }
    }

    fn live(&self) -> live::Start<'_, F> {
        let Self { paths, format, options, handover, .. } = self;
        live::Start { paths, watching: self.watching, format, options, handover }
    }
}

impl<F: Parse> Source for FileSource<F> {
    type Record = F::Record;
    type Position = FilePosition<F::Memory>;
    type Reader = FileReader<F>;

    fn name(&self) -> String {
        F::NAME.to_owned()
    }

    fn is_bounded(&self) -> bool {
        !self.watching.goes_on()
    }

    fn rediscover_every(&self) -> Option<Duration> {
        // A pipe ends when its writers close it, followed or not.
        let is_pipe = |path: &PathBuf| path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
        let has_files = self.watching.interval.is_some() || !self.paths.iter().all(is_pipe);
        // The lookout says when to look again.
        (self.watching.goes_on() && has_files).then_some(Duration::ZERO)
    }

    fn rejects(&self) -> Option<OutputTag<Rejected>> {
        self.options.rejects
    }

    fn files(&self) -> Vec<PathBuf> {
        files_of(&self.paths, self.watching.interval.is_some())
    }

    fn would_read(&self, path: &Path) -> bool {
        would_list(&self.paths, path)
    }

    fn splits(&self, parallelism: usize) -> Result<Splits<F>, BoxError> {
        self.check()?;
        match self.options.tracking {
            Tracking::Fixed => self.fixed().resume(Vec::new(), parallelism),
            Tracking::Live => self.live().afresh(),
            Tracking::Arrivals => self.arrivals(&Vec::new()).first(self.watching.starts_at_end),
        }
    }

    fn resume(&self, saved: Splits<F>, parallelism: usize) -> Result<Splits<F>, BoxError> {
        self.check()?;
        let was_live = saved.iter().any(|split| split.position.live.is_some());
        match self.options.tracking {
            Tracking::Fixed if !was_live => self.fixed().resume(saved, parallelism),
            Tracking::Fixed | Tracking::Live => self.live().resume(saved),
            Tracking::Arrivals => self.arrivals(&saved).resume(saved),
        }
    }

    fn tracker(&self, splits: Splits<F>) -> Option<Box<dyn Tracker<FileSplit<F::Memory>>>> {
        if self.options.tracking == Tracking::Arrivals {
            return Some(Box::new(self.arrivals(&splits)));
        }
        Some(Box::new(Lookout::new(&self.paths, self.watching, &splits).taking_over(&self.handover)))
    }

    fn amend(&self, position: &mut Self::Position, news: Self::Position) -> bool {
        if self.options.tracking == Tracking::Arrivals {
            return position.take_news(news);
        }
        position.live.as_mut().zip(news.live).is_some_and(|(live, news)| live.amend(news))
    }

    fn expect_job(&mut self) {
        self.is_read_by_job = true;
    }

    fn is_gone(&self, position: &Self::Position) -> bool {
        position.fate == Fate::Gone || position.live.as_ref().is_some_and(|live| live.is_gone())
    }

    fn remaining(&self, position: &Self::Position) -> Option<u64> {
        position.remaining(self.options.encoding)
    }

    fn facts(&self, position: &Self::Position) -> SplitFacts {
        let stripe = position.stripe.map(|stripe| stripe.facts(name_of(position.path()), position.start));
        SplitFacts { phase: 0, ends: !self.watching.follows || stripe.is_some(), shares_connection: false, stripe }
    }

    fn open(&self, split: FileSplit<F::Memory>, waker: Waker) -> Result<FileReader<F>, BoxError> {
        let (format, options, mut position) = (self.format.clone(), self.options.clone(), split.position);
        Ok(match position.live.take() {
            Some(live) => {
                let reader = LiveReader::new(format, options, self.watching, (position.path(), live), waker);
                FileReader::Live(Box::new(reader))
            }
            None => {
                let quoted = position.stamp.zip(position.stripe.and_then(|stripe| stripe.rows));
                let marks = quoted.map(|(stamp, rows)| self.marks.of(position.path(), stamp.sample, rows));
                FileReader::Fixed(Box::new(FixedReader::new(
                    format,
                    options,
                    position,
                    marks.unwrap_or_default(),
                    waker,
                )))
            }
        })
    }
}
