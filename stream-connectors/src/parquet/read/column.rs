//! The columns of a block, in the few forms that a record is read from.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrowPrimitiveType, BinaryArray, FixedSizeBinaryArray, RecordBatch, StringViewArray, StructArray,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{DataType, Field, TimeUnit};

use super::plan::{Node, Plan, is_json};
use crate::parquet::Misfit;

const NANOS_IN_MILLI: i64 = 1_000_000;

pub(super) struct Column {
    pub nulls: Option<NullBuffer>,
    pub data: Data,
}

pub(super) enum Data {
    Null,
    Bool(BooleanBuffer),
    Signed(ScalarBuffer<i64>),
    Unsigned(ScalarBuffer<u64>),
    Float(ScalarBuffer<f64>),
    /// Exact, as text.
    Decimal(Vec<String>),
    Text(StringViewArray),
    Json(StringViewArray),
    Bytes(BinaryArray),
    FixedBytes {
        bytes: FixedSizeBinaryArray,
        is_uuid: bool,
    },
    Time {
        ticks: ScalarBuffer<i64>,
        nanos_in_tick: i64,
        meaning: Meaning,
    },
    /// The same in each row, from the name of a folder.
    InPath(String),
    List(OffsetBuffer<i32>, Box<Column>),
    /// Its items are structs of a key and a value.
    Map(OffsetBuffer<i32>, Box<Column>),
    Struct(Vec<(String, Column)>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meaning {
    Instant,
    Date,
    TimeOfDay,
    Length,
}

pub(super) fn items_of(offsets: &OffsetBuffer<i32>, row: usize) -> Range<usize> {
    offsets[row] as usize..offsets[row + 1] as usize
}

/// Rounds down, as a clock does. The usual units get a division by a constant, which is quicker.
#[inline]
pub(super) fn millis_of(ticks: i64, nanos_in_tick: i64) -> i64 {
    match nanos_in_tick {
        1 => ticks.div_euclid(NANOS_IN_MILLI),
        1000 => ticks.div_euclid(1000),
        _ => ticks.saturating_mul(nanos_in_tick / NANOS_IN_MILLI),
    }
}

fn widened<T: ArrowPrimitiveType<Native: Into<W>>, W: arrow_buffer::ArrowNativeType>(
    array: &dyn Array,
) -> ScalarBuffer<W> {
    array.as_primitive::<T>().values().iter().map(|&value| value.into()).collect()
}

fn times(array: &dyn Array, nanos_in_tick: i64, meaning: Meaning) -> Data {
    let data = array.to_data();
    let ticks = match array.data_type().primitive_width() {
        Some(4) => data.buffer::<i32>(0)[..data.len()].iter().map(|&ticks| i64::from(ticks)).collect(),
        _ => ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len()),
    };
    Data::Time { ticks, nanos_in_tick, meaning }
}

fn nanos_in(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1000 * NANOS_IN_MILLI,
        TimeUnit::Millisecond => NANOS_IN_MILLI,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    }
}

fn decimals<T: DecimalType>(array: &dyn Array) -> Data {
    Data::Decimal((0..array.len()).map(|row| array.as_primitive::<T>().value_as_string(row)).collect())
}

impl Column {
    /// The rows of a block.
    pub fn of_block(batch: RecordBatch, plan: &Plan) -> Result<Self, Misfit> {
        let mut columns = Self::fields(&batch.into(), &plan.root)?;
        if plan.is_one_column {
            return columns.pop().map(|(_, column)| column).ok_or_else(|| Misfit::new("it has no column"));
        }
        let constant =
            |text: &Option<String>| Self { nulls: None, data: text.clone().map_or(Data::Null, Data::InPath) };
        columns.extend(plan.from_path.iter().map(|(name, text)| (name.clone(), constant(text))));
        Ok(Self { nulls: None, data: Data::Struct(columns) })
    }

    fn fields(array: &StructArray, node: &Node) -> Result<Vec<(String, Self)>, Misfit> {
        let parts = array.columns().iter().zip(array.fields()).zip(&node.parts);
        parts.map(|((array, field), node)| Ok((node.name.clone(), Self::new(array, field, node)?))).collect()
    }

    fn new(array: &dyn Array, field: &Field, node: &Node) -> Result<Self, Misfit> {
        let data = match *array.data_type() {
            DataType::Null => Data::Null,
            DataType::Boolean => Data::Bool(array.as_boolean().values().clone()),
            DataType::Int8 => Data::Signed(widened::<Int8Type, _>(array)),
            DataType::Int16 => Data::Signed(widened::<Int16Type, _>(array)),
            DataType::Int32 => Data::Signed(widened::<Int32Type, _>(array)),
            DataType::Int64 => Data::Signed(array.as_primitive::<Int64Type>().values().clone()),
            DataType::UInt8 => Data::Unsigned(widened::<UInt8Type, _>(array)),
            DataType::UInt16 => Data::Unsigned(widened::<UInt16Type, _>(array)),
            DataType::UInt32 => Data::Unsigned(widened::<UInt32Type, _>(array)),
            DataType::UInt64 => Data::Unsigned(array.as_primitive::<UInt64Type>().values().clone()),
            DataType::Float16 => Data::Float(widened::<Float16Type, _>(array)),
            DataType::Float32 => Data::Float(widened::<Float32Type, _>(array)),
            DataType::Float64 => Data::Float(array.as_primitive::<Float64Type>().values().clone()),
            DataType::Decimal128(..) => decimals::<Decimal128Type>(array),
            DataType::Decimal256(..) => decimals::<Decimal256Type>(array),
            DataType::Utf8View if is_json(field) => Data::Json(array.as_string_view().clone()),
            DataType::Utf8View => Data::Text(array.as_string_view().clone()),
            DataType::Binary => Data::Bytes(array.as_binary().clone()),
            DataType::FixedSizeBinary(_) => {
                let is_uuid = field.extension_type_name() == Some("arrow.uuid");
                Data::FixedBytes { bytes: array.as_fixed_size_binary().clone(), is_uuid }
            }
            DataType::Timestamp(unit, _) => times(array, nanos_in(unit), Meaning::Instant),
            DataType::Date32 => times(array, 86_400_000 * NANOS_IN_MILLI, Meaning::Date),
            DataType::Date64 => times(array, NANOS_IN_MILLI, Meaning::Date),
            DataType::Time32(unit) | DataType::Time64(unit) => times(array, nanos_in(unit), Meaning::TimeOfDay),
            DataType::Duration(unit) => times(array, nanos_in(unit), Meaning::Length),
            DataType::List(ref item) => {
                let list = array.as_list::<i32>();
                Data::List(list.offsets().clone(), Self::new(list.values(), item, &node.parts[0])?.into())
            }
            DataType::Map(ref pair, _) => Data::Map(
                array.as_map().offsets().clone(),
                Self::new(array.as_map().entries(), pair, &node.parts[0])?.into(),
            ),
            DataType::Struct(_) => Data::Struct(Self::fields(array.as_struct(), node)?),
            ref other => return Err(Misfit::new(format!("its type, {other}, cannot be read")).within(field.name())),
        };
        Ok(Self { nulls: array.nulls().filter(|nulls| nulls.null_count() > 0).cloned(), data })
    }
}
