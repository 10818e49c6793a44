//! Reads plain text: one record a line.

use super::bytes::Bytes;
use super::lines::{DEFAULT_MAX_RECORD_SIZE, Lines};
use super::paths::Paths;
use super::records::{Fault, Input, InputKind, Parse, Records};
use super::source::FileSource;
use super::text_progress::TextProgress;
use crate::text::Text;

/// A source of the lines of files, without their line ends. See [`FileSource`] for its options.
///
/// ```
/// # use stream_dsl::prelude::*;
/// # let folder = tempfile::tempdir()?;
/// # std::env::set_current_dir(&folder)?;
/// std::fs::write("book.txt", "to be\nor not\n")?;
/// let out = Collected::new();
/// let job = stream_job! { source(text_files("*.txt")) |> collect_into(&out) };
/// job.parallelism(1).execute()?;
/// assert_eq!(out.take(), ["to be", "or not"]);
/// # Ok::<(), BoxError>(())
/// ```
pub fn text_files(paths: impl Paths) -> FileSource<Text> {
    FileSource::new(paths, Text)
}

impl Parse for Text {
    type Record = String;
    type Memory = ();

    const NAME: &str = "Text Files";

    #[inline]
    fn parse(&mut self, line: &str, emit: impl FnOnce(String)) -> Result<(), Fault> {
        emit(line.to_owned());
        Ok(())
    }
}

/// The lines of an input that has no options and cannot be read twice.
pub(super) fn live_text(name: &str, text: Bytes) -> Records<Text> {
    live_lines(name, Lines::new(text, 0, TextProgress::default(), DEFAULT_MAX_RECORD_SIZE))
}

pub(super) fn live_lines(name: &str, lines: Lines) -> Records<Text> {
    Records {
        lines,
        format: Text,
        input: Input { name: name.to_owned(), start: 0, lines_before: Box::new(|_| Ok(0)), kind: InputKind::Stream },
    }
}
