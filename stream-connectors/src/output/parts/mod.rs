//! Output to a folder of parts. A part is hidden until the checkpoint that promised it is complete.
//!
//! A part's name holds the attempt, the subtask and a number. Each start of the job is a new attempt, so no name is
//! used twice, and a restore can tell from the names alone which parts came after its checkpoint. The folder's
//! ledger says whether those are the job's own.

mod field_value;
mod partition;
mod progress;
mod recovery;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use stream_operators::Millis;

pub(super) use self::partition::Partitions;
use self::progress::part_name;
use super::format::Finish;

/// A folder of output files, which all subtasks write. It is made if need be, and refused if it already holds parts
/// or another job is writing there.
///
/// A part is closed at its size or age, and at every checkpoint unless it is [kept open](PartFiles::keep_open). It gets
/// its name, such as `part-001-000-000000.csv`, once a checkpoint that covers it is complete or the job has ended.
///
/// The numbers count the starts of the job, the subtasks and the parts. The hidden file `.attempt` says whose folder it
/// is: that of the last job which started there from nothing. Where folders cannot be locked, as on Windows and in S3,
/// a second job is not refused, and the earlier one fails instead.
///
/// ```
/// # use stream_dsl::prelude::*;
/// # let folder = tempfile::tempdir()?;
/// # std::env::set_current_dir(&folder)?;
/// let job = stream_job! { source(elements([1, 2])) |> write_text(part_files("out")) };
/// job.parallelism(1).execute()?;
/// assert_eq!(std::fs::read_to_string("out/part-001-000-000000.txt")?, "1\n2\n");
/// # Ok::<(), BoxError>(())
/// ```
pub fn part_files(folder: impl AsRef<Path>) -> PartFiles {
    PartFiles {
        folder: folder.as_ref().to_owned(),
        overwrite: false,
        size: 128 * 1024 * 1024,
        age: None,
        keeps_open: false,
        partitions: Partitions::default(),
        finish: Finish::default(),
        begun: Arc::default(),
    }
}

/// The destination that [`part_files`] makes.
#[derive(Clone, Debug)]
#[must_use]
pub struct PartFiles {
    folder: PathBuf,
    overwrite: bool,
    size: u64,
    age: Option<Millis>,
    keeps_open: bool,
    pub(super) partitions: Partitions,
    pub(super) finish: Finish,
    /// The attempt that this process has begun, so that its writers do not join another job's.
    begun: Arc<Mutex<Option<u64>>>,
}

impl PartFiles {
    /// Closes a part with the record that brings it to this many bytes, before any compression. The default is 128 MiB.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// let job = stream_job! { source(elements([1, 2])) |> write_text(part_files("out").roll_at_size(2)) };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(std::fs::read_to_string("out/part-001-000-000001.txt")?, "2\n");
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn roll_at_size(self, bytes: u64) -> Self {
        Self { size: bytes, ..self }
    }

    /// Adds no records to a part that is older than this.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// let job = stream_job! { source(elements([1, 2])) |> write_text(part_files("out").roll_at_age(1h)) };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(std::fs::read_to_string("out/part-001-000-000000.txt")?, "1\n2\n");
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn roll_at_age(self, age: impl Into<Millis>) -> Self {
        Self { age: Some(age.into()), ..self }
    }

    /// Keeps a part open across checkpoints, until its size or age or the end of the input. That makes fewer and larger
    /// parts, which are published later. A job that resumes first publishes what its checkpoint has of the open ones.
    ///
    /// With partitions of time, a checkpoint also closes a part if a later period has begun and the part has had no
    /// record since the last checkpoint. To leave nothing hidden, stop a run that does not have this option.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// let job = stream_job! { source(sequence(0..100_000)) |> write_text(part_files("out").keep_open()) };
    /// job.parallelism(1).checkpoint_dir("checkpoints").checkpoint_interval(Millis::new(1)).execute()?;
    /// assert_eq!(std::fs::read_to_string("out/part-001-000-000000.txt")?.lines().count(), 100_000);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn keep_open(self) -> Self {
        Self { keeps_open: true, ..self }
    }

    /// Removes the parts of an earlier job, and no other files, once this job has output to publish. A job that resumes
    /// still goes on where it was.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// let job = stream_job! { source(elements([1, 2])) |> write_text(part_files("out").overwrite()) };
    /// job.execute()?;
    /// job.execute()?;
    /// let out = Collected::new();
    /// let job = stream_job! { source(text_files("out")) |> collect_into(&out) };
    /// job.parallelism(1).execute()?;
    /// let mut all = out.take();
    /// all.sort();
    /// assert_eq!(all, ["1", "2"]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn overwrite(self) -> Self {
        Self { overwrite: true, ..self }
    }

    /// Puts each record in a folder for its event time in UTC, such as `date=2025-03-01/hour=13/`. The period is `1d`,
    /// or hours that divide a day, or minutes that divide an hour.
    ///
    /// A period under an hour adds a level `minute=`. A window's row goes to the last period that the window touches.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// let job = stream_job! {
    ///     source(elements([3_600_000i64]))
    ///         |> watermarks(|time| *time, bounded(0s))
    ///         |> write_text(part_files("out").partition_by_time(1h))
    /// };
    /// job.parallelism(1).execute()?;
    /// assert!(std::fs::exists("out/date=1970-01-01/hour=01/part-001-000-000000.txt")?);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn partition_by_time(mut self, period: impl Into<Millis>) -> Self {
        self.partitions.period = Some(period.into());
        self
    }

    /// Puts each record in a folder for the value of this field, such as `zone=north/`. Each call adds a level, below
    /// those of time.
    ///
    /// The field holds text, a whole number, a `bool`, an enum or a time. All but letters, digits, `-`, `_` and `.` is
    /// escaped as in a URL, and `None` is `__HIVE_DEFAULT_PARTITION__`. A subtask can have 200,000 partitions open, for
    /// which it gathers at most 16 MB in memory.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// #[derive(Clone, serde::Serialize, serde::Deserialize)]
    /// struct Trip {
    ///     zone: String,
    /// }
    ///
    /// let trips = elements([Trip { zone: "north".to_owned() }]);
    /// let job = stream_job! { source(trips) |> write_csv(part_files("out").partition_by("zone")) };
    /// job.parallelism(1).execute()?;
    /// assert!(std::fs::exists("out/zone=north/part-001-000-000000.csv")?);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn partition_by(mut self, field: &str) -> Self {
        self.partitions.fields.push(field.to_owned());
        self
    }

    /// Compresses each part with gzip. Parquet then uses gzip inside the file, in place of Snappy.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// let job = stream_job! { source(elements([1, 2])) |> write_text(part_files("out").gzip()) };
    /// job.parallelism(1).execute()?;
    /// assert!(std::fs::exists("out/part-001-000-000000.txt.gz")?);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn gzip(mut self) -> Self {
        self.finish.has_gzip = true;
        self
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn typical_part(&self) -> PathBuf {
        self.folder.join(part_name(1, 0, 0, &self.finish.extension()))
    }
}
