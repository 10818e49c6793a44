//! Turns the rows of a draft into a Parquet file.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::mem::take;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, ListArray, MapArray, PrimitiveArray, RecordBatch,
    StringArray, StructArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, Fields, Schema};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use stream_operators::BoxError;

use super::kind::Kind;

const ROWS_IN_BATCH: usize = 4096;
const BYTES_IN_BATCH: usize = 4 << 20;
const ROWS_IN_GROUP: usize = 128 * 1024;
const BYTES_IN_GROUP: usize = 16 << 20;

pub(super) fn seal(draft: &mut dyn Read, out: &mut (dyn Write + Send), has_gzip: bool) -> io::Result<()> {
    let compression = if has_gzip { Compression::GZIP(Default::default()) } else { Compression::SNAPPY };
    write_file(Draft { bytes: BufReader::with_capacity(64 << 10, draft), taken: 0 }, out, compression)
        .map_err(io::Error::other)
}

fn write_file(mut draft: Draft<'_>, out: &mut (dyn Write + Send), compression: Compression) -> Result<(), BoxError> {
    let mut header = String::new();
    draft.bytes.read_line(&mut header)?;
    let kind: Kind = serde_json::from_str(&header).map_err(|_| damaged())?;
    let field = kind.field("value");
    let fields = if let DataType::Struct(fields) = field.data_type() {
        fields.clone()
    } else {
        Fields::from(vec![field.clone()])
    };
    let schema = Arc::new(Schema::new(fields));
    let properties = WriterProperties::builder()
        .set_compression(compression)
        .set_max_row_group_row_count(Some(ROWS_IN_GROUP))
        .set_max_row_group_bytes(Some(BYTES_IN_GROUP));
    let mut writer = ArrowWriter::try_new(out, schema.clone(), Some(properties.build()))?;
    let mut rows = Values::new(&kind);
    while !draft.bytes.fill_buf()?.is_empty() {
        draft.taken = 0;
        while rows.is_present.len() < ROWS_IN_BATCH
            && draft.taken < BYTES_IN_BATCH
            && !draft.bytes.fill_buf()?.is_empty()
        {
            rows.read(&mut draft)?;
        }
        let rows = rows.take(&field)?;
        let columns = rows.as_struct_opt().map_or_else(|| vec![rows.clone()], |rows| rows.columns().to_vec());
        writer.write(&RecordBatch::try_new(schema.clone(), columns)?)?;
    }
    Ok(writer.close().map(drop)?)
}

fn damaged() -> io::Error {
    io::Error::other("its draft is damaged; leave hidden files alone")
}

struct Draft<'a> {
    bytes: BufReader<&'a mut dyn Read>,
    /// About how many bytes of values this batch has.
    taken: usize,
}

impl Draft<'_> {
    #[inline]
    fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.taken += N;
        self.bytes.read_exact(&mut bytes).map(|()| bytes)
    }

    #[inline]
    fn flag(&mut self) -> io::Result<bool> {
        Ok(self.array()? != [0])
    }

    #[inline]
    fn number(&mut self) -> io::Result<i128> {
        let mut number = 0_u128;
        for shift in (0..128).step_by(7) {
            let [byte] = self.array()?;
            number |= u128::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok((number >> 1) as i128 ^ -((number & 1) as i128));
            }
        }
        Err(damaged())
    }

    fn bytes_into(&mut self, out: &mut Vec<u8>) -> io::Result<usize> {
        let length = i32::try_from(self.number()?).ok().and_then(|it| usize::try_from(it).ok()).ok_or_else(damaged)?;
        let start = out.len();
        out.resize(start + length, 0);
        self.taken += length;
        self.bytes.read_exact(&mut out[start..]).map(|()| length)
    }
}

/// One column of a batch.
struct Values {
    is_present: Vec<bool>,
    data: Data,
}

enum Data {
    Numbers(Vec<i128>),
    Floats(Vec<f64>),
    /// The length of each, and all of them.
    Bytes(Vec<usize>, Vec<u8>),
    /// The length of each list or map, and its items, or its keys and its values.
    Repeated(Vec<usize>, Vec<Values>),
    Struct(Vec<Option<Values>>),
}

impl Values {
    fn new(kind: &Kind) -> Self {
        let data = match kind {
            Kind::Bool | Kind::Integer { .. } | Kind::Time => Data::Numbers(Vec::new()),
            Kind::Float { .. } => Data::Floats(Vec::new()),
            Kind::Text | Kind::Enum | Kind::Json | Kind::Bytes => Data::Bytes(Vec::new(), Vec::new()),
            Kind::List(item) => Data::Repeated(Vec::new(), vec![Self::new(item)]),
            Kind::Map(key, value) => Data::Repeated(Vec::new(), vec![Self::new(key), Self::new(value)]),
            Kind::Struct(columns) => Data::Struct(columns.iter().map(|it| it.kind.as_ref().map(Self::new)).collect()),
        };
        Self { is_present: Vec::new(), data }
    }

    fn add_missing(&mut self) {
        self.is_present.push(false);
        match &mut self.data {
            Data::Numbers(numbers) => numbers.push(0),
            Data::Floats(floats) => floats.push(0.0),
            Data::Bytes(lengths, _) | Data::Repeated(lengths, _) => lengths.push(0),
            Data::Struct(columns) => columns.iter_mut().flatten().for_each(Self::add_missing),
        }
    }

    fn read(&mut self, draft: &mut Draft<'_>) -> io::Result<()> {
        if !draft.flag()? {
            self.add_missing();
            return Ok(());
        }
        self.is_present.push(true);
        match &mut self.data {
            Data::Numbers(numbers) => numbers.push(draft.number()?),
            Data::Floats(floats) => floats.push(f64::from_le_bytes(draft.array()?)),
            Data::Bytes(lengths, bytes) => lengths.push(draft.bytes_into(bytes)?),
            Data::Repeated(lengths, parts) => {
                let mut length = 0;
                while draft.flag()? {
                    parts.iter_mut().try_for_each(|part| part.read(draft))?;
                    length += 1;
                }
                lengths.push(length);
            }
            Data::Struct(columns) => {
                let mut next = draft.number()?;
                for (place, column) in (1..).zip(columns).filter_map(|(place, column)| Some((place, column.as_mut()?)))
                {
                    if place == next {
                        column.read(draft)?;
                        next = draft.number()?;
                    } else {
                        column.add_missing();
                    }
                }
                return if next == 0 { Ok(()) } else { Err(damaged()) };
            }
        }
        Ok(())
    }

    fn take(&mut self, field: &Field) -> Result<ArrayRef, BoxError> {
        let nulls = Some(NullBuffer::from(take(&mut self.is_present))).filter(|nulls| nulls.null_count() > 0);
        let offsets = |lengths: &mut Vec<usize>| OffsetBuffer::<i32>::try_from_lengths(take(lengths));
        let take_all = |columns: Vec<&mut Self>, fields: &Fields, nulls| {
            let columns = columns.into_iter().zip(fields).map(|(column, field)| column.take(field));
            Ok::<_, BoxError>(StructArray::try_new(fields.clone(), columns.collect::<Result<_, _>>()?, nulls)?)
        };
        Ok(match (&mut self.data, field.data_type()) {
            (Data::Numbers(numbers), kind) => numbers_as(kind, &take(numbers), nulls),
            (Data::Floats(floats), kind @ DataType::Float32) => {
                array::<Float32Type>(floats.drain(..).map(|it| it as f32), kind, nulls)
            }
            (Data::Floats(floats), kind) => array::<Float64Type>(floats.drain(..), kind, nulls),
            (Data::Bytes(lengths, bytes), DataType::Utf8) => {
                Arc::new(StringArray::try_new(offsets(lengths)?, take(bytes).into(), nulls)?)
            }
            (Data::Bytes(lengths, bytes), _) => {
                Arc::new(BinaryArray::try_new(offsets(lengths)?, take(bytes).into(), nulls)?)
            }
            (Data::Repeated(lengths, parts), DataType::List(item)) => {
                Arc::new(ListArray::try_new(item.clone(), offsets(lengths)?, parts[0].take(item)?, nulls)?)
            }
            (Data::Repeated(lengths, parts), DataType::Map(pair, _)) => {
                let DataType::Struct(fields) = pair.data_type() else { return Err(damaged().into()) };
                let pairs = take_all(parts.iter_mut().collect(), fields, None)?;
                Arc::new(MapArray::try_new(pair.clone(), offsets(lengths)?, pairs, nulls, false)?)
            }
            (Data::Struct(columns), DataType::Struct(fields)) => {
                Arc::new(take_all(columns.iter_mut().flatten().collect(), fields, nulls)?)
            }
            _ => return Err(damaged().into()),
        })
    }
}

fn array<T: ArrowPrimitiveType>(
    values: impl Iterator<Item = T::Native>,
    kind: &DataType,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(values.collect(), nulls).with_data_type(kind.clone()))
}

/// They were checked to fit when their rows were written.
fn numbers_as(kind: &DataType, numbers: &[i128], nulls: Option<NullBuffer>) -> ArrayRef {
    macro_rules! by_kind {
        ($($pattern:pat => $type:ty),+) => {
            match kind {
                DataType::Boolean => Arc::new(BooleanArray::new(numbers.iter().map(|it| *it != 0).collect(), nulls)),
                $($pattern => array::<$type>(numbers.iter().map(|it| *it as _), kind, nulls),)+
            }
        };
    }
    by_kind!(
        DataType::Int8 => Int8Type, DataType::Int16 => Int16Type, DataType::Int32 => Int32Type, DataType::Int64 => Int64Type,
        DataType::UInt8 => UInt8Type, DataType::UInt16 => UInt16Type, DataType::UInt32 => UInt32Type,
        DataType::UInt64 => UInt64Type, DataType::Timestamp(..) => TimestampMillisecondType, _ => Decimal128Type
    )
}
