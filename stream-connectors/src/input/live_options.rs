//! The options of a file source for input that goes on.

use stream_operators::Millis;

use super::source::FileSource;

impl<F> FileSource<F> {
    /// Looks for new files at this interval, for ever, and reads each line of them once, also across restarts.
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
        self
    }

    /// Goes on reading as the files grow and are rotated, for ever. A line is read once its end has been written.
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
        self
    }

    /// With [`follow`](Self::follow) or [`watch`](Self::watch), a job that starts from nothing passes over the lines that
    /// are already there. A restored job goes on from its checkpoint.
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
