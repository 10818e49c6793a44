//! The options of a file source for input that goes on.

use stream_operators::Millis;

use super::source::FileSource;

impl<F> FileSource<F> {
    /// Looks for new files at this interval, for ever, and reads each line of them once, also across restarts.
    ///
    /// Files with equal content are each read, unless one is named as a rotated or compressed copy of the other. A path
    /// that is no glob must exist at the job's first start. If its folder goes later, the job waits for it.
    ///
    /// A watch lists at most 40,000 names a second, so a large folder may make the interval longer. A checkpoint holds
    /// up to 1 KB for each file that exists. An object in S3 that is removed before its turn gives a warning, and one
    /// that the job had begun fails it.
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
        self.watching.interval = Some(interval.into());
        self.going_on()
    }

    /// Goes on reading as the files grow and are rotated, for ever. A line is read once its end has been written.
    ///
    /// - A log is checked every 20 ms while it is written. Among 1,000 logs, a silent one is checked once a second.
    /// - A rotated file is known by a point and a number (`app.log.1`, `app.1.log`), by `-` or `_` and a date of at
    ///   least six digits, or by `.old`, each with or without `.gz` or `.zst`. Other compression counts as deletion.
    /// - A file that the job has seen is also found under any other name beside the log, by its first 256 bytes and the
    ///   last 4 KiB that were seen.
    /// - What the writer adds to a renamed file is still read. A deleted file is read until it has been quiet for 5 s.
    /// - A missing log that a folder or glob had found stops holding event time back after 5 s.
    /// - A source keeps up to 64 files open, with two descriptors each. With more than 32 logs it closes silent ones.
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
        self.watching.follows = true;
        self.going_on()
    }

    /// With [`follow`](Self::follow) or [`watch`](Self::watch), a job that starts from nothing passes over the lines that
    /// are already there. A restored job goes on from its checkpoint.
    ///
    /// The header of a CSV file is still read.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// use std::io::Write;
    ///
    /// let mut log = std::fs::File::create("app.log")?;
    /// writeln!(log, "old")?;
    /// let (sender, lines) = std::sync::mpsc::channel();
    /// let job = stream_job! {
    ///     source(text_files("app.log").follow().from_end()) |> for_each(move |line| sender.send(line).unwrap())
    /// };
    /// let running = job.spawn()?;
    /// let first = loop {
    ///     // What is written before the job has opened the log is old too.
    ///     writeln!(log, "new")?;
    ///     if let Ok(line) = lines.recv_timeout(std::time::Duration::from_millis(100)) {
    ///         break line;
    ///     }
    /// };
    /// assert_eq!(first, "new");
    /// running.stop()?;
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn from_end(mut self) -> Self {
        self.watching.starts_at_end = true;
        self
    }

    /// Warns and goes on where lines of a followed or watched file are gone before they were read. By default that fails
    /// the job.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// std::fs::write("app.log", "whole\nhal")?;
    /// let (sender, lines) = std::sync::mpsc::channel();
    /// let job = stream_job! {
    ///     source(text_files("app.log").follow().allow_gaps()) |> for_each(move |line| sender.send(line).unwrap())
    /// };
    /// let running = job.spawn()?;
    /// assert_eq!(lines.recv()?, "whole");
    /// std::fs::write("app.log", "new\n")?;
    /// assert_eq!(lines.recv()?, "new");
    /// running.stop()?;
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn allow_gaps(mut self) -> Self {
        self.options.allows_gaps = true;
        self
    }
}
