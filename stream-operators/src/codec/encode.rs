use serde::ser::{self, Serialize};

use super::annotated::ANNOTATED;
use super::two_forms::TWO_FORMS;
use super::{CodecError, tag};

type Written = Result<(), CodecError>;

/// Multiplying by this spreads a number over all bits.
pub(super) const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

/// How deep saved state may be nested. Each list, map, struct and `Some` is a level.
pub(super) const MOST_LEVELS: usize = 1000;

/// Encodes one value.
pub fn to_bytes<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>, CodecError> {
    let mut encoder = Encoder::default();
    encoder.write(value)?;
    Ok(encoder.into_bytes())
}

/// Writes values one after another.
pub struct Encoder {
    pub(super) bytes: Vec<u8>,
    /// One bit for each field or variant name written, by a hash. Values that differ in it have other fields.
    pub(super) shape: u64,
    /// A hash of where each 128-bit integer stands, since that decides whether serde can read it.
    pub(super) wide_places: u64,
    /// How many more levels may be opened.
    pub(super) levels_left: usize,
    /// If each name is written only once.
    pub(super) names: Option<Box<Names>>,
    /// Whether a [`TwoForms`](super::TwoForms) is about to choose.
    pub(super) wants_exact_form: bool,
}

/// The names that have a number. They are constants, so their addresses tell them apart.
pub(super) struct Names {
    by_address: [(&'static str, u8); 256],
    count: usize,
}

impl Default for Encoder {
    fn default() -> Self {
        Self {
            bytes: Vec::new(),
            shape: 0,
            wide_places: 0,
            levels_left: usize::MAX,
            names: None,
            wants_exact_form: false,
        }
    }
}

impl Encoder {
    /// Spells each field and variant out only the first time, so all values must be read by one decoder, in order.
    pub fn naming_once(capacity: usize) -> Self {
        let names = Box::new(Names { by_address: [("", 0); 256], count: 0 });
        Self { bytes: Vec::with_capacity(capacity), names: Some(names), ..Self::default() }
    }

    /// Appends a value.
    #[inline]
    pub fn write<T: Serialize + ?Sized>(&mut self, value: &T) -> Written {
        value.serialize(self)
    }

    /// All that was written.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    #[inline]
    fn tag(&mut self, tag: u8) -> Written {
        self.bytes.push(tag);
        Ok(())
    }

    #[inline]
    fn tagged<const N: usize>(&mut self, tag: u8, payload: [u8; N]) -> Written {
        let mut whole = [tag; 17];
        whole[1..=N].copy_from_slice(&payload);
        self.bytes.extend_from_slice(&whole[..=N]);
        Ok(())
    }

    #[inline]
    fn sized(&mut self, tag: u8, payload: &[u8]) -> Written {
        self.tag(tag)?;
        self.write(&payload.len())?;
        self.bytes.extend_from_slice(payload);
        Ok(())
    }

    #[inline]
    fn open(&mut self, tag: u8) -> Result<&mut Self, CodecError> {
        self.levels_left = self.levels_left.checked_sub(1).ok_or_else(too_deep)?;
        self.tag(tag)?;
        Ok(self)
    }

    #[inline]
    fn close<const LEVELS: usize>(&mut self) -> Written {
        self.levels_left += LEVELS;
        self.bytes.extend_from_slice(&[tag::END; LEVELS]);
        Ok(())
    }

    fn note_wide_integer(&mut self) {
        let place = self.shape.wrapping_add(self.levels_left as u64);
        self.wide_places = self.wide_places.wrapping_add(place).wrapping_mul(SPREAD);
    }

    /// Names are constants, so the compiler works their bit out.
    #[inline]
    fn name(&mut self, name: &'static str) -> Written {
        if let Some(names) = &self.names {
            let slot = ((name.as_ptr().addr() as u64).wrapping_mul(SPREAD) >> 56) as usize;
            return match names.by_address[slot] {
                (known, number) if std::ptr::eq(known, name) && !name.is_empty() => {
                    self.tagged(tag::KNOWN_NAME, [number])
                }
                _ => self.new_name(name, slot),
            };
        }
        let byte = |byte: Option<&u8>| byte.map_or(0, |byte| usize::from(*byte));
        let hash = name.len() * 11 + byte(name.as_bytes().first()) * 5 + byte(name.as_bytes().last());
        self.shape |= 1 << (hash % 64);
        self.write(name)
    }

    /// A name whose slot is taken stays without a number.
    #[inline(never)]
    fn new_name(&mut self, name: &'static str, slot: usize) -> Written {
        let Some(names) = self.names.as_mut().filter(|names| names.by_address[slot].0.is_empty() && !name.is_empty())
        else {
            return self.write(name);
        };
        names.by_address[slot] = (name, names.count as u8);
        names.count += 1;
        self.sized(tag::NEW_NAME, name.as_bytes())
    }

    #[inline]
    fn open_variant(&mut self, name: &'static str) -> Result<&mut Self, CodecError> {
        self.open(tag::MAP)?.name(name)?;
        Ok(self)
    }
}

#[cold]
fn too_deep() -> CodecError {
    ser::Error::custom(format_args!(
        "its state is nested more than {MOST_LEVELS} levels deep, and a restore could overflow the stack; keep a long \
         chain in a `Vec`"
    ))
}

macro_rules! widen {
    ($($method:ident($narrow:ty) => $wide:ident),*) => {$(
        #[inline]
        fn $method(self, value: $narrow) -> Written {
            self.$wide(value.into())
        }
    )*};
}

impl ser::Serializer for &mut Encoder {
    type Ok = ();
    type Error = CodecError;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    widen!(serialize_u8(u8) => serialize_u64, serialize_u16(u16) => serialize_u64, serialize_u32(u32) => serialize_u64);
    widen!(serialize_i8(i8) => serialize_i64, serialize_i16(i16) => serialize_i64, serialize_i32(i32) => serialize_i64);

    #[inline]
    fn serialize_u64(self, value: u64) -> Written {
        match u32::try_from(value) {
            Ok(small) if small < tag::U32.into() => self.tag(small as u8),
            Ok(medium) => self.tagged(tag::U32, medium.to_le_bytes()),
            Err(_) => self.tagged(tag::U64, value.to_le_bytes()),
        }
    }

    #[inline]
    fn serialize_i64(self, value: i64) -> Written {
        match u64::try_from(value) {
            Ok(unsigned) => self.serialize_u64(unsigned),
            Err(_) => self.tagged(tag::I64, value.to_le_bytes()),
        }
    }

    fn serialize_u128(self, value: u128) -> Written {
        self.note_wide_integer();
        self.tagged(tag::U128, value.to_le_bytes())
    }

    fn serialize_i128(self, value: i128) -> Written {
        self.note_wide_integer();
        self.tagged(tag::I128, value.to_le_bytes())
    }

    #[inline]
    fn serialize_f32(self, value: f32) -> Written {
        self.tagged(tag::F32, value.to_le_bytes())
    }

    #[inline]
    fn serialize_f64(self, value: f64) -> Written {
        self.tagged(tag::F64, value.to_le_bytes())
    }

    #[inline]
    fn serialize_bool(self, value: bool) -> Written {
        self.tag(if value { tag::TRUE } else { tag::FALSE })
    }

    fn serialize_char(self, value: char) -> Written {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    #[inline]
    fn serialize_str(self, value: &str) -> Written {
        self.sized(tag::STRING, value.as_bytes())
    }

    fn serialize_bytes(self, value: &[u8]) -> Written {
        self.sized(tag::BYTES, value)
    }

    #[inline]
    fn serialize_none(self) -> Written {
        self.tag(tag::NONE)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Written {
        self.open(tag::SOME)?.write(value)?;
        self.levels_left += 1;
        Ok(())
    }

    #[inline]
    fn serialize_unit(self) -> Written {
        self.tag(tag::UNIT)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Written {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Written {
        self.name(variant)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &'static str, value: &T) -> Written {
        if name == ANNOTATED {
            self.tag(tag::ANNOTATED)?;
        }
        self.wants_exact_form = name == TWO_FORMS;
        self.write(value)
    }

    #[inline]
    fn is_human_readable(&self) -> bool {
        !self.wants_exact_form
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Written {
        self.open_variant(variant)?.write(value)?;
        self.close::<1>()
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<Self, CodecError> {
        self.open(tag::LIST)
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<Self, CodecError> {
        self.open(tag::LIST)
    }

    #[inline]
    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Self, CodecError> {
        self.open(tag::LIST)
    }

    fn serialize_tuple_variant(self, _: &str, _: u32, variant: &'static str, _: usize) -> Result<Self, CodecError> {
        self.open_variant(variant)?.open(tag::LIST)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self, CodecError> {
        self.open(tag::MAP)
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Self, CodecError> {
        self.open(tag::MAP)
    }

    fn serialize_struct_variant(self, _: &str, _: u32, variant: &'static str, _: usize) -> Result<Self, CodecError> {
        self.open_variant(variant)?.open(tag::MAP)
    }
}

/// Implements one of serde's traits for the inside of a list or map, which `$ends` closing tags end.
macro_rules! compound {
    ($name:ident, $ends:literal, $($method:ident($($field:ident)?)),*) => {
        impl ser::$name for &mut Encoder {
            type Ok = ();
            type Error = CodecError;

            $(#[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($field: &'static str,)? value: &T) -> Written {
                $(self.name($field)?;)?
                self.write(value)
            })*

            #[inline]
            fn end(self) -> Written {
                self.close::<$ends>()
            }
        }
    };
}

compound!(SerializeSeq, 1, serialize_element());
compound!(SerializeTuple, 1, serialize_element());
compound!(SerializeTupleStruct, 1, serialize_field());
compound!(SerializeTupleVariant, 2, serialize_field());
compound!(SerializeMap, 1, serialize_key(), serialize_value());
compound!(SerializeStruct, 1, serialize_field(name));
compound!(SerializeStructVariant, 2, serialize_field(name));
