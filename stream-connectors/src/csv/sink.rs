//! The CSV sink and its options.

use super::write::CsvOutput;
use crate::output::{Destination, FileSink};

/// A sink that writes each record as a row of CSV, under a header if its fields have names. Without records, the file
/// is empty.
///
/// Text that a spreadsheet would run as a formula gets an apostrophe in front, or two if it holds another. Numbers such
/// as `-12.50` get none.
///
/// [`csv_files`](crate::csv_files) reads the same records back, with three exceptions. It skips a record that is `None`
/// in every field. In a field of no fixed type, it reads text that is a JSON array or object as that JSON. And if every
/// column's name needs quotes, quotes do not mark a cell as text.
///
/// ```
/// # use stream_dsl::prelude::*;
/// # let folder = tempfile::tempdir()?;
/// # std::env::set_current_dir(&folder)?;
/// let to_file = stream_dsl::connectors::write_csv("out.csv");
/// let job = stream_job! { source(elements([('a', 1), ('b', 2)])) |> sink(to_file) };
/// job.parallelism(1).execute()?;
/// assert_eq!(std::fs::read_to_string("out.csv")?, "a,1\nb,2\n");
/// # Ok::<(), BoxError>(())
/// ```
pub fn write_csv(to: impl Into<Destination>) -> FileSink<CsvOutput> {
    FileSink::new(to, CsvOutput::new())
}

impl FileSink<CsvOutput> {
    /// Puts no apostrophe before text that starts with `=`, `+`, `-` or `@`. Use it for files that only programs read.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// use stream_dsl::connectors::write_csv;
    ///
    /// let job = stream_job! { source(elements([("=A1".to_owned(), 1)])) |> sink(write_csv("out.csv").raw_text()) };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(std::fs::read_to_string("out.csv")?, "=A1,1\n");
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn raw_text(mut self) -> Self {
        self.format.raw_text = true;
        self
    }
}
