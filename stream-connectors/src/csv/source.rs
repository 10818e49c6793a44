//! The CSV source and its options.

use stream_operators::Record;

use super::no_value::NullWords;
use super::numbers::DecimalMark;
use super::read::Csv;
use crate::input::{FileSource, Paths, WithOrigin};

/// A source of the rows of CSV files. See [`FileSource`] for its options.
///
/// The fields of a struct are found by the header, in any order and letter case, below any title. A tuple takes the
/// cells in order, and its file has no header. Cells may be separated by commas, semicolons, tabs or bars.
///
/// The header is the row, among the first 100, that names the most fields. A row that repeats it is skipped, as in
/// files that were joined. A first line such as `sep=;` sets the delimiter. A map, a `serde_json::Value` and a struct
/// with `flatten` take the first row for the header, and match names exactly.
///
/// `""` is an empty string and not `None`, except in a file whose header is all quoted. An enum's variant with data is
/// read as JSON.
///
/// A field of no fixed type, such as a `Value` or one under `flatten`, gets JSON if the cell is an array or an object.
/// It gets a number or a `bool` only if that would be written as the same text, so `007`, `1.10`, `TRUE` and a quoted
/// `"12"` stay text. Under `flatten` a `String` refuses a bare `12`.
///
/// ```
/// # use stream_dsl::prelude::*;
/// # let folder = tempfile::tempdir()?;
/// # std::env::set_current_dir(&folder)?;
/// #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
/// struct Sale {
///     item: String,
///     count: u32,
/// }
///
/// std::fs::write("in.csv", "Count,Item\n2,mug\n")?;
/// let out = Collected::new();
/// let job = stream_job! { source(csv_files::<Sale>("in.csv")) |> collect_into(&out) };
/// job.parallelism(1).execute()?;
/// assert_eq!(out.take(), [Sale { item: "mug".into(), count: 2 }]);
/// # Ok::<(), BoxError>(())
/// ```
pub fn csv_files<T: Record>(paths: impl Paths) -> FileSource<Csv<T>> {
    FileSource::new(paths, Csv::new())
}

/// [`Csv`], with or without [`with_origin`](FileSource::with_origin). Its source takes the options of CSV.
pub trait IsCsv: sealed::Sealed {}

impl<T> IsCsv for Csv<T> {}
impl<T> IsCsv for WithOrigin<Csv<T>> {}

mod sealed {
    use super::{Csv, WithOrigin};

    pub trait Sealed {
        type Row;

        fn csv(&mut self) -> &mut Csv<Self::Row>;
    }

    impl<T> Sealed for Csv<T> {
        type Row = T;

        fn csv(&mut self) -> &mut Self {
            self
        }
    }

    impl<T> Sealed for WithOrigin<Csv<T>> {
        type Row = T;

        fn csv(&mut self) -> &mut Csv<T> {
            &mut self.format
        }
    }
}

impl<F: IsCsv> FileSource<F> {
    /// The ASCII character between cells. By default the first row shows it.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// std::fs::write("in.csv", "a:1\n")?;
    /// let out = Collected::new();
    /// let job = stream_job! { source(csv_files::<(char, u32)>("in.csv").delimiter(':')) |> collect_into(&out) };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 1)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn delimiter(mut self, delimiter: char) -> Self {
        self.format.csv().delimiter = Some(delimiter);
        self
    }

    /// Passes over the first lines of each file.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// std::fs::write("in.csv", "Sales of March\na,1\n")?;
    /// let out = Collected::new();
    /// let job = stream_job! { source(csv_files::<(char, u32)>("in.csv").skip_lines(1)) |> collect_into(&out) };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 1)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn skip_lines(mut self, count: usize) -> Self {
        self.format.csv().skip_lines = count;
        self
    }

    /// Names the columns of files that have no header.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    /// struct Sale {
    ///     item: String,
    ///     count: u32,
    /// }
    ///
    /// std::fs::write("in.csv", "2,mug\n")?;
    /// let out = Collected::new();
    /// let job = stream_job! { source(csv_files::<Sale>("in.csv").columns(["count", "item"])) |> collect_into(&out) };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [Sale { item: "mug".into(), count: 2 }]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn columns(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.format.csv().columns = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Reads numbers that are written as `1234,5`, `1.234,5` or `1 234,5`.
    ///
    /// With this or `decimal_point`, a number with such a mark is a number in a field of no fixed type too.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// std::fs::write("in.csv", "a\t1.234,5\n")?;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(csv_files::<(char, f64)>("in.csv").delimiter('\t').decimal_comma()) |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 1234.5)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn decimal_comma(mut self) -> Self {
        self.format.csv().style.decimal_mark = Some(DecimalMark::Comma);
        self
    }

    /// Reads numbers that are written as `1,234.5` or `1 234.5`. `1234.5` needs no option.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// std::fs::write("in.csv", "a\t1,234.5\n")?;
    /// let out = Collected::new();
    /// let job = stream_job! {
    ///     source(csv_files::<(char, f64)>("in.csv").delimiter('\t').decimal_point()) |> collect_into(&out)
    /// };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [('a', 1234.5)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn decimal_point(mut self) -> Self {
        self.format.csv().style.decimal_mark = Some(DecimalMark::Point);
        self
    }

    /// Sets the words that stand for no value. They are `None` in every `Option`, unless they are quoted.
    ///
    /// By default these words are `None`, but only in an `Option` whose type cannot read them: `NULL`, `null`, `Null`,
    /// `(null)`, `\N`, `NA`, `na`, `N/A`, `n/a`, `#N/A`, `<NA>`, `None`, `none`, `nil`, `NaN`, `nan` and `NaT`.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// std::fs::write("in.csv", "-,?\n")?;
    /// let out = Collected::new();
    /// let rows = csv_files::<(Option<String>, Option<u32>)>("in.csv").null_words(["-", "?"]);
    /// stream_job! { source(rows) |> collect_into(&out) }.execute()?;
    /// assert_eq!(out.take(), [(None, None)]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn null_words(mut self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.format.csv().style.null_words = NullWords::Stated(words.into_iter().map(Into::into).collect());
        self
    }

    /// Says whether quotes enclose cells, or are plain text as in many files with tabs.
    ///
    /// By default they enclose cells, but among tabs or bars a quoted cell that seems to take in whole rows is an error.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// std::fs::write("in.tsv", "1\t\"Hi\" she said\n")?;
    /// let out = Collected::new();
    /// let rows = csv_files::<(u32, String)>("in.tsv").quoting(false);
    /// stream_job! { source(rows) |> collect_into(&out) }.execute()?;
    /// assert_eq!(out.take(), [(1, "\"Hi\" she said".to_owned())]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn quoting(mut self, quotes_enclose_cells: bool) -> Self {
        self.format.csv().reader.quoting = Some(quotes_enclose_cells);
        self
    }

    /// Keeps text as it stands: the spaces around a cell without quotes, and the apostrophe before a formula.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// std::fs::write("in.csv", " a \n")?;
    /// let out = Collected::new();
    /// let job = stream_job! { source(csv_files::<String>("in.csv").raw_text()) |> collect_into(&out) };
    /// job.parallelism(1).execute()?;
    /// assert_eq!(out.take(), [" a "]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn raw_text(mut self) -> Self {
        self.format.csv().style.raw_text = true;
        self
    }
}
