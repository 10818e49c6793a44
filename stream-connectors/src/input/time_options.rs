//! The options of a file source that say how its times are written.

use super::source::FileSource;
use crate::timestamp::DateOrder;

impl<F> FileSource<F> {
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
