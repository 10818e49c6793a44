//! Writes plain text: one record a line.

use serde::Serialize;
use stream_operators::BoxError;

use super::format::{Format, Render};
use super::sink::{Destination, FileSink};
use crate::text::{Text, render};

/// A sink that writes each record as a line, in the form that the `print()` stage gives it.
///
/// Strings, numbers and enum variants without data are bare. A tuple or an array is `(to,1)`, `None` is `null`, and
/// `Some(x)` is `x`. All else is JSON, but with `NaN` and `inf` for those numbers.
///
/// ```
/// # use stream_dsl::prelude::*;
/// # let folder = tempfile::tempdir()?;
/// # std::env::set_current_dir(&folder)?;
/// let to_file = stream_dsl::connectors::write_text("out.txt");
/// let job = stream_job! { source(elements([('a', 1), ('b', 2)])) |> sink(to_file) };
/// job.parallelism(1).execute()?;
/// assert_eq!(std::fs::read_to_string("out.txt")?, "(a,1)\n(b,2)\n");
/// # Ok::<(), BoxError>(())
/// ```
pub fn write_text(to: impl Into<Destination>) -> FileSink<Text> {
    FileSink::new(to, Text)
}

impl Format for Text {
    const NAME: &str = "Text";
    const EXTENSION: &str = "txt";
}

impl<T: Serialize> Render<T> for Text {
    #[inline]
    fn render(&mut self, record: &T, out: &mut Vec<u8>) -> Result<(), BoxError> {
        render(record, out).map_err(|error| format!("cannot write a record as text: {error}").into())
    }
}
