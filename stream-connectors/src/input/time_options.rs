//! The options of a file source that say how its times are written.

use super::source::FileSource;
use crate::timestamp::DateOrder;

impl<F> FileSource<F> {
    /// How the [`Timestamp`](crate::Timestamp) fields are written, in strftime's codes. A count since the epoch is
    /// `%s` for seconds, and `%s%3f`, `%s%6f` or `%s%9f` for milli-, micro- or nanoseconds.
    ///
    /// Each call adds a format, and the first that fits is used. Of the usual spellings, only RFC 3339 is still read.
    ///
    /// It applies to CSV cells, and to JSON strings and numbers. The codes include `%e`, `%j`, `%f`, `%F`, `%T` and
    /// `%%`, and GNU's `%3N` is the same as `%3f`. A format that cannot give a date fails the job at its start.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// std::fs::write("in.csv", "a,081109 203615\n")?;
    /// let out = Collected::new();
    /// let files = csv_files::<(char, Timestamp)>("in.csv").time_format("%y%m%d %H%M%S");
    /// let job = stream_job! { source(files) |> collect_into(&out) };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', "2008-11-09T20:36:15Z".parse()?)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn time_format(mut self, format: &str) -> Self {
        self.options.times.add_format(format);
        self
    }

    /// The zone of the times that have no offset: `"+01:00"`, or with the feature `time-zones` an IANA name such as
    /// `"Europe/Berlin"`. The default is `"UTC"`.
    ///
    /// A time that a change of the clocks skips or repeats is a bad record, unless an abbreviation settles it.
    ///
    /// An offset in the text always wins. A date alone is the first moment of that day.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// std::fs::write("in.csv", "a,2024-03-01 13:00\n")?;
    /// let out = Collected::new();
    /// let files = csv_files::<(char, Timestamp)>("in.csv").time_zone("+01:00");
    /// let job = stream_job! { source(files) |> collect_into(&out) };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', "2024-03-01T12:00:00Z".parse()?)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn time_zone(mut self, name: &str) -> Self {
        self.options.times.set_zone(name);
        self
    }

    /// Reads `01/02/2024` in a [`Timestamp`](crate::Timestamp) field as the first of February.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// std::fs::write("in.csv", "a,01/02/2024\n")?;
    /// let out = Collected::new();
    /// let job = stream_job! { source(csv_files::<(char, Timestamp)>("in.csv").day_first()) |> collect_into(&out) };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', "2024-02-01".parse()?)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn day_first(mut self) -> Self {
        self.options.times.set_order(DateOrder::DayFirst);
        self
    }

    /// Reads `01/02/2024` in a [`Timestamp`](crate::Timestamp) field as the second of January.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// std::fs::write("in.csv", "a,01/02/2024\n")?;
    /// let out = Collected::new();
    /// let job = stream_job! { source(csv_files::<(char, Timestamp)>("in.csv").month_first()) |> collect_into(&out) };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', "2024-01-02".parse()?)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn month_first(mut self) -> Self {
        self.options.times.set_order(DateOrder::MonthFirst);
        self
    }
}
