//! A number that stands for a record's value, and is the same in every process. Checkpoints hold it, so it never changes.
//!
//! The order within a list or map does not count, since a `HashSet` or `HashMap` has another in each process.

use serde::Serialize;
use serde::ser::{self, Serializer};
use stream_operators::codec::CodecError;

type Digest = Result<u64, CodecError>;

/// A record that cannot be serialized counts as nothing.
#[inline]
pub(crate) fn digest(record: &impl Serialize) -> u64 {
    record.serialize(Digester).map_or(0, mix)
}

/// The last step of SplitMix64, after which sums of different numbers seldom agree.
#[inline]
fn mix(number: u64) -> u64 {
    let number = number.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let number = (number ^ (number >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let number = (number ^ (number >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    number ^ (number >> 31)
}

#[inline]
fn pair(first: u64, second: u64) -> u64 {
    mix(first).wrapping_add(second)
}

fn of_text(text: &str) -> u64 {
    crc32fast::hash(text.as_bytes()).into()
}

struct Digester;

macro_rules! plain {
    ($($method:ident($($value:ident: $type:ty),*) => $digest:expr;)*) => {$(
        #[inline]
        fn $method(self, $($value: $type),*) -> Digest {
            Ok($digest)
        }
    )*};
}

macro_rules! numbers {
    ($($method:ident($type:ty)),*) => { plain! { $($method(value: $type) => value as u64;)* } };
}

macro_rules! compounds {
    ($($method:ident($($value:ident: $type:ty),*) => $start:expr;)*) => {$(
        #[inline]
        fn $method(self, $($value: $type),*) -> Result<Members, CodecError> {
            Ok(Members { digest: $start, key: 0 })
        }
    )*};
}

impl Serializer for Digester {
    type Ok = u64;
    type Error = CodecError;
    type SerializeSeq = Members;
    type SerializeTuple = Members;
    type SerializeTupleStruct = Members;
    type SerializeTupleVariant = Members;
    type SerializeMap = Members;
    type SerializeStruct = Members;
    type SerializeStructVariant = Members;

    numbers!(serialize_bool(bool), serialize_char(char));
    numbers!(serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64));
    numbers!(serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64));

    plain! {
        serialize_u128(value: u128) => pair((value >> 64) as u64, value as u64);
        serialize_i128(value: i128) => pair((value >> 64) as u64, value as u64);
        serialize_f32(value: f32) => value.to_bits().into();
        serialize_f64(value: f64) => value.to_bits();
        serialize_str(value: &str) => of_text(value);
        serialize_bytes(value: &[u8]) => crc32fast::hash(value).into();
        serialize_none() => 0;
        serialize_unit() => 0;
        serialize_unit_struct(_name: &'static str) => 0;
        serialize_unit_variant(_name: &'static str, _index: u32, variant: &'static str) => of_text(variant);
    }

    compounds! {
        serialize_seq(_length: Option<usize>) => 0;
        serialize_map(_length: Option<usize>) => 0;
        serialize_tuple(_length: usize) => 0;
        serialize_tuple_struct(_name: &'static str, _length: usize) => 0;
        serialize_struct(_name: &'static str, _length: usize) => 0;
        serialize_tuple_variant(_name: &'static str, _index: u32, variant: &'static str, _length: usize) => of_text(variant);
        serialize_struct_variant(_name: &'static str, _index: u32, variant: &'static str, _length: usize) => of_text(variant);
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Digest {
        value.serialize(self).map(mix)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Digest {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: &str, _: u32, variant: &str, value: &T) -> Digest {
        Ok(pair(of_text(variant), value.serialize(self)?))
    }
}

/// The digest of a list, map, tuple or struct so far.
struct Members {
    digest: u64,
    /// In a map, that of the key whose value comes next.
    key: u64,
}

impl Members {
    #[inline]
    fn in_order(&mut self, member: u64) {
        self.digest = pair(self.digest, member);
    }

    #[inline]
    fn in_any_order(&mut self, member: u64) {
        self.digest = self.digest.wrapping_add(mix(pair(self.key, member)));
    }

    fn set_key(&mut self, key: u64) {
        self.key = key;
    }
}

macro_rules! members {
    ($name:ident, $($method:ident($($field:ty)?) => $add:ident),*) => {
        impl ser::$name for Members {
            type Ok = u64;
            type Error = CodecError;

            $(#[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $field,)? value: &T) -> Result<(), CodecError> {
                value.serialize(Digester).map(|member| self.$add(member))
            })*

            #[inline]
            fn end(self) -> Digest {
                Ok(self.digest)
            }
        }
    };
}

members!(SerializeSeq, serialize_element() => in_any_order);
members!(SerializeMap, serialize_key() => set_key, serialize_value() => in_any_order);
members!(SerializeTuple, serialize_element() => in_order);
members!(SerializeTupleStruct, serialize_field() => in_order);
members!(SerializeTupleVariant, serialize_field() => in_order);
members!(SerializeStruct, serialize_field(&'static str) => in_order);
members!(SerializeStructVariant, serialize_field(&'static str) => in_order);
