//! What the end of a Parquet file says of its columns.

use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Type;
use parquet::file::metadata::{FooterTail, ParquetMetaDataReader};
use parquet::schema::types::ColumnDescPtr;
use stream_operators::BoxError;

use crate::storage::Stored;

const TAIL: u64 = 8;

/// The library panics at some kinds of damage.
pub(super) fn guarded<T>(read: impl FnOnce() -> Result<T, BoxError>) -> io::Result<T> {
    let read = catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err("it is damaged".into()));
    read.map_err(|error| error.downcast().map_or_else(io::Error::other, |error| *error))
}

/// It fails with `UnexpectedEof` if the file does not end as Parquet does. Its types are the few that [`plain`] gives.
pub(super) fn read_footer(file: &Stored, length: u64) -> io::Result<ArrowReaderMetadata> {
    let unfinished = || io::Error::new(ErrorKind::UnexpectedEof, "it is not a Parquet file, or is cut short");
    let end = length.checked_sub(TAIL).ok_or_else(unfinished)?;
    let tail = FooterTail::try_from(file.fetch(end..length).wait()?).map_err(|_| unfinished())?;
    if tail.is_encrypted_footer() {
        return Err(io::Error::other("it is encrypted"));
    }
    let bytes = file.fetch(end.checked_sub(tail.metadata_length() as u64).ok_or_else(unfinished)?..end);
    guarded(|| {
        let footer = Arc::new(ParquetMetaDataReader::decode_metadata(bytes.wait()?)?);
        let with = |options| ArrowReaderMetadata::try_new(footer.clone(), options);
        let (bare, hinted) =
            (with(ArrowReaderOptions::new().with_skip_arrow_metadata(true))?, with(ArrowReaderOptions::new()));
        let hints = hinted.ok().map(|hinted| hinted.schema().fields().clone()).unwrap_or_default();
        let fields = plain_fields(bare.schema().fields(), &hints, &mut bare.parquet_schema().columns().iter());
        Ok(with(ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields))))?)
    })
}

type Leaves<'a> = std::slice::Iter<'a, ColumnDescPtr>;

fn plain_fields(fields: &[FieldRef], hints: &[FieldRef], leaves: &mut Leaves<'_>) -> Fields {
    fields.iter().enumerate().map(|(index, field)| plain(field, hints.get(index), leaves)).collect()
}

/// Arrow's writers leave hints of how they held a column. Only those about time change what its values mean.
fn plain(field: &Field, hint: Option<&FieldRef>, leaves: &mut Leaves<'_>) -> FieldRef {
    use DataType::*;
    let hint = hint.map(|hint| hint.data_type());
    let inner_hints = match hint {
        Some(Struct(fields)) => &fields[..],
        Some(List(it) | LargeList(it) | FixedSizeList(it, _) | ListView(it) | LargeListView(it) | Map(it, _)) => {
            std::slice::from_ref(it)
        }
        _ => &[],
    };
    let data_type = match field.data_type() {
        Struct(fields) => Struct(plain_fields(fields, inner_hints, leaves)),
        List(item) => List(plain(item, inner_hints.first(), leaves)),
        Map(pair, is_sorted) => Map(plain(pair, inner_hints.first(), leaves), *is_sorted),
        leaf => match (leaves.next().map(|column| column.physical_type()), leaf, hint) {
            // As nanoseconds, Spark's times would overflow outside the years 1677 to 2262.
            (Some(Type::INT96), ..) => Timestamp(TimeUnit::Microsecond, None),
            (_, Int32 | Int64, Some(hint)) if hint.is_temporal() => hint.clone(),
            // Views into a dictionary need no copy.
            (_, Utf8, _) => Utf8View,
            _ => leaf.clone(),
        },
    };
    Arc::new(field.clone().with_data_type(data_type))
}
