//! Writes Parquet in two steps. Records go to a draft as rows, which can be added to and cut anywhere, and a whole
//! draft then becomes columns. So a part can stay open across checkpoints, and thousands can be open at once.
//!
//! A draft is a line of JSON with its [`Kind`], and then one value of that kind for each row. A value is the byte 0 if
//! it is missing, or else 1 and:
//!
//! | Kind | Bytes |
//! |---|---|
//! | A whole number, a `bool`, a time | A zigzag LEB128 number |
//! | A float | 8 bytes, little end first |
//! | Text, JSON, bytes | Their length as a number, and themselves |
//! | A list, a map | 1 and an item, or 1, a key and a value, for each; then 0 |
//! | A struct | For each field that is there, its place from 1 as a number and its value; then 0 |

mod columns;
mod kind;
mod rows;

use stream_operators::{BoxError, Record};

use self::kind::Kind;
use crate::output::{Destination, FileSink, Format, Render, SealFile};
use crate::shape::Shape;

/// A sink that writes Parquet, with a column for each field of the records.
///
/// Every column may hold nulls, and a row group has up to 131,072 rows. A record that is no struct or tuple is the one
/// column `value`.
///
/// | Field | Column |
/// |---|---|
/// | `i128`, `u128` | A decimal of 38 digits |
/// | `Timestamp` | A timestamp in milliseconds, in UTC |
/// | A tuple | A struct of `field_0`, `field_1` and so on |
/// | An enum | The variant's name, or JSON if it has data |
/// | `serde_json::Value`, a tagged enum, a struct with `flatten` | JSON |
///
/// ```
/// # use stream_dsl::prelude::*;
/// # let folder = tempfile::tempdir()?;
/// # std::env::set_current_dir(&folder)?;
/// let to_file = stream_dsl::connectors::write_parquet("out.parquet");
/// stream_job! { source(elements([('a', 1), ('b', 2)])) |> sink(to_file) }.execute()?;
/// assert!(std::fs::read("out.parquet")?.starts_with(b"PAR1"));
/// # Ok::<(), BoxError>(())
/// ```
pub fn write_parquet(to: impl Into<Destination>) -> FileSink<ParquetOutput> {
    FileSink::new(to, ParquetOutput { kind: Kind::Text, header: Vec::new(), has_names: false })
}

/// The format of [`write_parquet`].
#[derive(Clone, Debug)]
pub struct ParquetOutput {
    kind: Kind,
    header: Vec<u8>,
    /// Whether a record has shown which of a field's names is no alias.
    has_names: bool,
}

impl ParquetOutput {
    fn write_header(&mut self) -> Result<(), BoxError> {
        self.header = serde_json::to_vec(&self.kind)?;
        self.header.push(b'\n');
        Ok(())
    }
}

impl Format for ParquetOutput {
    const NAME: &str = "Parquet";
    const EXTENSION: &str = "parquet";
    const SEAL: Option<SealFile> = Some(columns::seal);

    fn header(&self) -> &[u8] {
        &self.header
    }
}

impl<T: Record> Render<T> for ParquetOutput {
    fn prepare(&mut self, in_path: &[String]) -> Result<(), BoxError> {
        self.kind = Kind::of_record(Shape::written::<T>(), in_path)?;
        self.write_header()
    }

    fn render(&mut self, record: &T, out: &mut Vec<u8>) -> Result<(), BoxError> {
        rows::write(record, &mut self.kind, out)
            .map_err(|error| format!("cannot write a record as Parquet: {error}"))?;
        if std::mem::replace(&mut self.has_names, true) { Ok(()) } else { self.write_header() }
    }
}
