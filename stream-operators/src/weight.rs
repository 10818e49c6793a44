//! Estimates what a value has on the heap from what it tells serde, which is all that generic code can know of it.

use std::mem::needs_drop;
use std::ops::Range;

use serde::ser::{self, Serialize};

use crate::codec::CodecError;

/// What an allocator adds to each block.
const OVERHEAD: usize = 16;

/// The heap bytes of one value.
pub(crate) fn heap_of<T: Serialize>(value: &T) -> usize {
    let mut scale = Scale::default();
    if const { needs_drop::<T>() } {
        // A value that cannot be written fails when it is, with a better place to say so.
        let _ = value.serialize(&mut scale);
    }
    // What does not fit into the value itself is in a box.
    scale.heap + scale.inline.saturating_sub(size_of::<T>())
}

/// Whether a sample of these values has blocks on the heap, and only few and small ones.
pub(crate) fn has_small_blocks<T: Serialize>(values: &[T]) -> bool {
    const SAMPLES: usize = 4;
    const MOST_BYTES: usize = 1024;
    let mut has_any = false;
    for value in values.iter().step_by(values.len().div_ceil(SAMPLES).max(1)) {
        let address = std::ptr::from_ref(value).addr();
        let mut scale = Scale { own: address..address + size_of::<T>(), most: MOST_BYTES, ..Scale::default() };
        if value.serialize(&mut scale).is_err() {
            return false;
        }
        has_any |= scale.heap > 0;
    }
    has_any
}

/// The number of some weights, and their sum.
pub(crate) fn total(weights: impl Iterator<Item = usize>) -> (usize, usize) {
    weights.fold((0, 0), |(count, sum), weight| (count + 1, sum + weight))
}

struct Scale {
    inline: usize,
    heap: usize,
    depth: usize,
    /// The addresses of the value itself. Some types keep a short text there.
    own: Range<usize>,
    /// It gives up beyond so many bytes.
    most: usize,
}

impl Default for Scale {
    fn default() -> Self {
        Self { inline: 0, heap: 0, depth: 0, own: 0..0, most: usize::MAX }
    }
}

/// The inside of a struct or tuple, or of a collection, whose elements lie in a block of their own.
struct Inside<'s> {
    scale: &'s mut Scale,
    /// For a collection, the inline bytes before it.
    outside: Option<usize>,
    elements: usize,
}

type Weighed = Result<(), CodecError>;

impl Scale {
    fn block(&mut self, bytes: usize) -> Weighed {
        self.inline += size_of::<Vec<u8>>();
        self.heap += if bytes == 0 { 0 } else { bytes.next_multiple_of(8) + OVERHEAD };
        self.check()
    }

    fn check(&self) -> Weighed {
        if self.heap + self.inline > self.most { Err(ser::Error::custom("it is heavy")) } else { Ok(()) }
    }

    fn within(&mut self, value: &(impl Serialize + ?Sized)) -> Weighed {
        // State that is nested too deep is refused when it is written, and must not overflow the stack here.
        if self.depth > 1000 {
            return Ok(());
        }
        self.check()?;
        self.depth += 1;
        let weighed = value.serialize(&mut *self);
        self.depth -= 1;
        weighed
    }

    fn fields(&mut self) -> Result<Inside<'_>, CodecError> {
        Ok(Inside { scale: self, outside: None, elements: 0 })
    }

    fn collection(&mut self) -> Result<Inside<'_>, CodecError> {
        Ok(Inside { outside: Some(std::mem::take(&mut self.inline)), scale: self, elements: 0 })
    }
}

impl Inside<'_> {
    fn finish(self) -> Weighed {
        let Some(outside) = self.outside else { return Ok(()) };
        let each = std::mem::replace(&mut self.scale.inline, outside).div_ceil(self.elements.max(1));
        self.scale.block(each * self.elements.next_power_of_two().max(4))
    }
}

macro_rules! plain {
    ($($method:ident($type:ty)),*) => {$(
        #[inline]
        fn $method(self, _: $type) -> Weighed {
            self.inline += size_of::<$type>();
            Ok(())
        }
    )*};
}

impl<'s> ser::Serializer for &'s mut Scale {
    type Ok = ();
    type Error = CodecError;
    type SerializeSeq = Inside<'s>;
    type SerializeTuple = Inside<'s>;
    type SerializeTupleStruct = Inside<'s>;
    type SerializeTupleVariant = Inside<'s>;
    type SerializeMap = Inside<'s>;
    type SerializeStruct = Inside<'s>;
    type SerializeStructVariant = Inside<'s>;

    plain!(serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64), serialize_u128(u128));
    plain!(serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64), serialize_i128(i128));
    plain!(serialize_f32(f32), serialize_f64(f64), serialize_bool(bool), serialize_char(char));

    fn serialize_str(self, text: &str) -> Weighed {
        self.serialize_bytes(text.as_bytes())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Weighed {
        self.block(if self.own.contains(&bytes.as_ptr().addr()) { 0 } else { bytes.len() })
    }

    fn serialize_none(self) -> Weighed {
        self.serialize_u64(0)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Weighed {
        self.within(value)
    }

    fn serialize_unit(self) -> Weighed {
        Ok(())
    }

    fn serialize_unit_struct(self, _: &str) -> Weighed {
        Ok(())
    }

    fn serialize_unit_variant(self, _: &str, _: u32, _: &str) -> Weighed {
        self.serialize_u8(0)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Weighed {
        self.within(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: &str, _: u32, _: &str, value: &T) -> Weighed {
        self.inline += size_of::<usize>();
        self.within(value)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Inside<'s>, CodecError> {
        self.collection()
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Inside<'s>, CodecError> {
        self.collection()
    }

    fn serialize_tuple(self, _: usize) -> Result<Inside<'s>, CodecError> {
        self.fields()
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Inside<'s>, CodecError> {
        self.fields()
    }

    fn serialize_tuple_variant(self, _: &str, _: u32, _: &str, _: usize) -> Result<Inside<'s>, CodecError> {
        self.fields()
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Inside<'s>, CodecError> {
        self.fields()
    }

    fn serialize_struct_variant(self, _: &str, _: u32, _: &str, _: usize) -> Result<Inside<'s>, CodecError> {
        self.fields()
    }
}

/// Implements one of serde's traits for [`Inside`]. Each call of a method adds so many elements.
macro_rules! inside {
    ($name:ident, $($method:ident($($field:ty)?) => $elements:literal),*) => {
        impl ser::$name for Inside<'_> {
            type Ok = ();
            type Error = CodecError;

            $(#[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $field,)? value: &T) -> Weighed {
                self.elements += $elements;
                self.scale.within(value)
            })*

            fn end(self) -> Weighed {
                self.finish()
            }
        }
    };
}

inside!(SerializeSeq, serialize_element() => 1);
inside!(SerializeTuple, serialize_element() => 1);
inside!(SerializeTupleStruct, serialize_field() => 1);
inside!(SerializeTupleVariant, serialize_field() => 1);
inside!(SerializeMap, serialize_key() => 1, serialize_value() => 0);
inside!(SerializeStruct, serialize_field(&'static str) => 1);
inside!(SerializeStructVariant, serialize_field(&'static str) => 1);
