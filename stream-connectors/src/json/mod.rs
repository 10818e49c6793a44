//! JSON Lines: one JSON value a line.

mod keys;
mod read;
mod watched;

use std::marker::PhantomData;

use serde::Serialize;
use stream_operators::{BoxError, Record};

pub(crate) use self::read::{DEFAULT_MAX_DEPTH, read_value};
use self::read::{TOO_DEEP, too_deep_at};
use crate::input::{Fault, FileSource, Parse, Paths, WithOrigin, excerpt};
use crate::json_text::{write_exactly, write_readably};
use crate::output::{Destination, FileSink, Format, Render};
use crate::serializing::Stopped;

/// Parsing recurses, and this much fits the stack of a worker.
const HIGHEST_MAX_DEPTH: usize = 512;

/// A source of the records in files that hold one JSON value a line. See [`FileSource`] for its options.
///
/// An integer field also takes `3.0` or `3e2`, as pandas writes them, below 2⁵³. That does not hold for `i128` and
/// `u128`, nor under `flatten`, `tag` or `untagged`, where serde reads a value before it knows the field's type.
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
/// std::fs::write("in.jsonl", r#"{"item": "mug", "count": 2}"#)?;
/// let out = Collected::new();
/// let job = stream_job! { source(json_lines::<Sale>("in.jsonl")) |> collect_into(&out) };
/// job.parallelism(1).execute()?;
/// assert_eq!(out.take(), [Sale { item: "mug".into(), count: 2 }]);
/// # Ok::<(), BoxError>(())
/// ```
pub fn json_lines<T: Record>(paths: impl Paths) -> FileSource<JsonLines<T>> {
    FileSource::new(paths, JsonLines { max_depth: DEFAULT_MAX_DEPTH, records: PhantomData })
}

/// A sink that writes each record as a line of JSON. NaN, infinity and `Some(None)`, which JSON lacks, are errors.
/// So is a map whose keys are not strings or numbers.
///
/// ```
/// # use stream_dsl::prelude::*;
/// # let folder = tempfile::tempdir()?;
/// # std::env::set_current_dir(&folder)?;
/// let to_file = stream_dsl::connectors::write_json_lines("out.jsonl");
/// let job = stream_job! { source(elements([('a', 1), ('b', 2)])) |> sink(to_file) };
/// job.parallelism(1).execute()?;
/// assert_eq!(std::fs::read_to_string("out.jsonl")?, "[\"a\",1]\n[\"b\",2]\n");
/// # Ok::<(), BoxError>(())
/// ```
pub fn write_json_lines(to: impl Into<Destination>) -> FileSink<JsonLinesOutput> {
    FileSink::new(to, JsonLinesOutput)
}

/// The format of [`json_lines`].
#[derive(Clone, Debug)]
pub struct JsonLines<T> {
    max_depth: usize,
    records: PhantomData<fn() -> T>,
}

impl<T> FileSource<JsonLines<T>> {
    /// How deep arrays and objects may nest in what is read before a record is bad. The default is 128, and the most is 512.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// std::fs::write("in.jsonl", "[[1]]")?;
    /// let job = stream_job! { source(json_lines::<Vec<Vec<u8>>>("in.jsonl").max_depth(1)) |> discard() };
    /// assert!(job.execute().unwrap_err().to_string().contains("nests deeper"));
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn max_depth(mut self, levels: usize) -> Self {
        self.format.max_depth = levels;
        self
    }
}

impl<T> FileSource<WithOrigin<JsonLines<T>>> {
    /// The same as without `with_origin`: how deep arrays and objects may nest.
    ///
    /// ```
    /// # use stream_dsl::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// # std::env::set_current_dir(&folder)?;
    /// std::fs::write("in.jsonl", "[[1]]")?;
    /// let job = stream_job! { source(json_lines::<Vec<Vec<u8>>>("in.jsonl").with_origin().max_depth(1)) |> discard() };
    /// assert!(job.execute().unwrap_err().to_string().contains("nests deeper"));
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn max_depth(mut self, levels: usize) -> Self {
        self.format.format.max_depth = levels;
        self
    }
}

impl<T: Record> Parse for JsonLines<T> {
    type Record = T;
    type Memory = ();

    const NAME: &str = "JSON Lines Files";

    fn check(&self) -> Result<(), String> {
        if self.max_depth > HIGHEST_MAX_DEPTH {
            return Err(format!("`max_depth` can be at most {HIGHEST_MAX_DEPTH}, and is {}", self.max_depth));
        }
        Ok(())
    }

    #[inline]
    fn parse(&mut self, json: &str, emit: impl FnOnce(T)) -> Result<(), Fault> {
        if json.trim_ascii_start().is_empty() {
            return Ok(());
        }
        emit(read_value(json, self.max_depth).map_err(|error| describe(&error, json, self.max_depth))?);
        Ok(())
    }
}

#[cold]
fn describe(error: &serde_json::Error, json: &str, max_depth: usize) -> Fault {
    let mut reason = reason_of(error);
    let at = error.column().saturating_sub(1);
    if reason.starts_with(TOO_DEEP) {
        let at = too_deep_at(json, max_depth).unwrap_or(at);
        return Fault::Record { at, reason: reason + "; `.max_depth(levels)` sets that" };
    }
    let rest = json.get(at..).unwrap_or_default();
    let json = json.trim_ascii();
    if json == "{" || json == "[" || json.starts_with("[{") {
        reason +=
            "; JSON Lines has one whole record a line, which `jq -c .` makes of objects, and `jq -c '.[]'` of an array";
    } else if error.is_syntax() && (rest.starts_with("NaN") || rest.starts_with("Infinity")) {
        reason = "JSON has no NaN or infinity; write `null`, and make the field an `Option`".to_owned();
    } else if error.is_syntax() {
        reason.insert_str(0, "this is not JSON: ");
    } else if error.is_eof() {
        reason = format!("the line is cut short: {reason}");
    }
    Fault::Record { at, reason }
}

/// The message without its place, which counts from the start of the value and not of the file.
pub(crate) fn reason_of(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let place = format!(" at line {} column {}", error.line(), error.column());
    message.strip_suffix(&place).unwrap_or(&message).to_owned()
}

/// The format of [`write_json_lines`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct JsonLinesOutput;

impl Format for JsonLinesOutput {
    const NAME: &str = "JSON Lines";
    const EXTENSION: &str = "jsonl";
}

impl<T: Serialize> Render<T> for JsonLinesOutput {
    #[inline]
    fn render(&mut self, record: &T, out: &mut Vec<u8>) -> Result<(), BoxError> {
        write_exactly(record, out).map_err(|error| cannot_write(record, &error))
    }
}

#[cold]
fn cannot_write<T: Serialize>(record: &T, error: &Stopped) -> BoxError {
    let mut text = Vec::new();
    match write_readably(record, &mut text) {
        Ok(()) => format!("cannot write a record as JSON: {error}; the record is {}", excerpt(&text, 0)).into(),
        Err(_) => format!("cannot write a record as JSON: {error}").into(),
    }
}
