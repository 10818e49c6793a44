//! Writes a record as a row of a draft. Whatever cannot become a column's value is refused here, and not later.

use serde::ser::{self, Impossible};
use serde::{Serialize, Serializer};

use super::kind::{Column, Kind, WIDE_DIGITS};
use crate::json_text::write_exactly;
use crate::parquet::Misfit;

type Written = Result<(), Misfit>;

pub(super) fn write<T: Serialize + ?Sized>(value: &T, kind: &mut Kind, out: &mut Vec<u8>) -> Written {
    if !matches!(kind, Kind::Enum | Kind::Json) {
        return value.serialize(Value { kind, out });
    }
    let mut json = Vec::new();
    write_exactly(value, &mut json).map_err(Misfit::new)?;
    match (&*kind, &*json) {
        (_, b"null") => out.push(0),
        (Kind::Enum, [b'"', ..]) => {
            add_bytes(serde_json::from_slice::<String>(&json).map_err(Misfit::new)?.as_bytes(), out)
        }
        _ => add_bytes(&json, out),
    }
    Ok(())
}

fn add_number(number: i128, out: &mut Vec<u8>) {
    let mut left = ((number << 1) ^ (number >> 127)) as u128;
    while left >= 0x80 {
        out.push(left as u8 | 0x80);
        left >>= 7;
    }
    out.push(left as u8);
}

fn add_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    out.push(1);
    add_number(bytes.len() as i128, out);
    out.extend_from_slice(bytes);
}

struct Value<'a> {
    kind: &'a mut Kind,
    out: &'a mut Vec<u8>,
}

#[cold]
fn unexpected(found: &str) -> Misfit {
    Misfit::new(format!(
        "it is written as {found}, and read as something else; make its `Serialize` and `Deserialize` agree"
    ))
}

impl<'a> Value<'a> {
    fn parts(self, fits: bool, found: &str) -> Result<Parts<'a>, Misfit> {
        self.out.push(1);
        if fits { Ok(Parts { kind: self.kind, out: self.out, next: 0 }) } else { Err(unexpected(found)) }
    }
}

macro_rules! forward {
    ($target:ident for $($method:ident $type:ty),+) => {$(
        fn $method(self, value: $type) -> Written {
            self.$target(value.into())
        }
    )+};
}

impl<'a> Serializer for Value<'a> {
    type Ok = ();
    type Error = Misfit;
    type SerializeSeq = Parts<'a>;
    type SerializeTuple = Parts<'a>;
    type SerializeTupleStruct = Parts<'a>;
    type SerializeMap = Parts<'a>;
    type SerializeStruct = Parts<'a>;
    type SerializeTupleVariant = Impossible<(), Misfit>;
    type SerializeStructVariant = Impossible<(), Misfit>;

    /// A `Timestamp` then gives its milliseconds.
    fn is_human_readable(&self) -> bool {
        !matches!(self.kind, Kind::Time)
    }

    forward!(serialize_i128 for serialize_bool bool, serialize_i8 i8, serialize_i16 i16, serialize_i32 i32,
        serialize_i64 i64, serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64);
    forward!(serialize_f64 for serialize_f32 f32);

    fn serialize_i128(self, number: i128) -> Written {
        let fits = match *self.kind {
            Kind::Integer { bits: 128, .. } => number.unsigned_abs() < 10_u128.pow(WIDE_DIGITS.into()),
            Kind::Integer { bits, is_signed: true } => matches!(number >> (bits - 1), 0 | -1),
            Kind::Integer { bits, is_signed: false } => number >> bits == 0,
            Kind::Time => i64::try_from(number).is_ok(),
            Kind::Bool => number >> 1 == 0,
            _ => return Err(unexpected("a whole number")),
        };
        if !fits {
            return Err(Misfit::new(format!("{number} is too large for it")));
        }
        self.out.push(1);
        add_number(number, self.out);
        Ok(())
    }

    fn serialize_u128(self, number: u128) -> Written {
        self.serialize_i128(number.try_into().map_err(|_| Misfit::new(format!("{number} is too large for it")))?)
    }

    fn serialize_f64(self, number: f64) -> Written {
        let Kind::Float { .. } = self.kind else { return Err(unexpected("a float")) };
        self.out.push(1);
        self.out.extend(number.to_le_bytes());
        Ok(())
    }

    fn serialize_char(self, character: char) -> Written {
        self.serialize_str(character.encode_utf8(&mut [0; 4]))
    }

    fn serialize_str(self, text: &str) -> Written {
        let (Kind::Text | Kind::Bytes) = self.kind else { return Err(unexpected("text")) };
        add_bytes(text.as_bytes(), self.out);
        Ok(())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Written {
        let Kind::Bytes = self.kind else { return Err(unexpected("bytes")) };
        add_bytes(bytes, self.out);
        Ok(())
    }

    fn serialize_none(self) -> Written {
        self.out.push(0);
        Ok(())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Written {
        let start = self.out.len();
        write(value, self.kind, self.out)?;
        if self.out[start] == 0 { Err(Misfit::new("Parquet cannot tell `Some(None)` from `None`")) } else { Ok(()) }
    }

    fn serialize_unit(self) -> Written {
        self.serialize_none()
    }

    fn serialize_unit_struct(self, _: &'static str) -> Written {
        self.serialize_none()
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Written {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Written {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: &T,
    ) -> Written {
        Err(unexpected("an enum"))
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Parts<'a>, Misfit> {
        let fits = matches!(self.kind, Kind::List(_) | Kind::Struct(_));
        self.parts(fits, "a list")
    }

    fn serialize_tuple(self, _: usize) -> Result<Parts<'a>, Misfit> {
        self.serialize_seq(None)
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Parts<'a>, Misfit> {
        self.serialize_seq(None)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Parts<'a>, Misfit> {
        let fits = matches!(self.kind, Kind::Map(..) | Kind::Struct(_));
        self.parts(fits, "a map")
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Parts<'a>, Misfit> {
        let fits = matches!(self.kind, Kind::Struct(_));
        self.parts(fits, "a struct")
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        _: &str,
        _: usize,
    ) -> Result<Self::SerializeTupleVariant, Misfit> {
        Err(unexpected("an enum"))
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        _: &str,
        _: usize,
    ) -> Result<Self::SerializeStructVariant, Misfit> {
        Err(unexpected("an enum"))
    }
}

struct Parts<'a> {
    kind: &'a mut Kind,
    out: &'a mut Vec<u8>,
    /// The column of a struct that comes next.
    next: usize,
}

impl Parts<'_> {
    /// Columns come in their order, so none comes twice.
    fn go_to(&mut self, name: &str) -> Written {
        let Kind::Struct(columns) = self.kind else { return Err(unexpected("a struct")) };
        let Some(distance) = columns[self.next..].iter().position(|column| column.aliases.iter().any(|it| it == name))
        else {
            let problem = "the record's `Deserialize` does not know this field, so its type is unknown";
            return Err(Misfit::new(problem).within(name));
        };
        self.next += distance;
        if let Column { name: known, aliases, .. } = &mut columns[self.next]
            && aliases.len() > 1
        {
            name.clone_into(known);
        }
        Ok(())
    }

    fn add<T: Serialize + ?Sized>(&mut self, value: &T) -> Written {
        match self.kind {
            Kind::Struct(columns) => {
                let Column { name, kind, .. } =
                    columns.get_mut(self.next).ok_or_else(|| unexpected("a longer list"))?;
                self.next += 1;
                let Some(kind) = kind else { return Ok(()) };
                add_number(self.next as i128, self.out);
                write(value, kind, self.out).map_err(|misfit| misfit.within(name))
            }
            Kind::List(item) => {
                self.out.push(1);
                write(value, item, self.out)
            }
            Kind::Map(_, of_value) => write(value, of_value, self.out),
            _ => Err(unexpected("several values")),
        }
    }

    fn close(self) -> Written {
        self.out.push(0);
        Ok(())
    }
}

macro_rules! parts {
    ($($kind:ident $method:ident),+) => {$(
        impl ser::$kind for Parts<'_> {
            type Ok = ();
            type Error = Misfit;

            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Written {
                self.add(value)
            }

            fn end(self) -> Written {
                self.close()
            }
        }
    )+};
}

parts!(SerializeSeq serialize_element, SerializeTuple serialize_element, SerializeTupleStruct serialize_field);

impl ser::SerializeStruct for Parts<'_> {
    type Ok = ();
    type Error = Misfit;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Written {
        self.go_to(name)?;
        self.add(value)
    }

    fn end(self) -> Written {
        self.close()
    }
}

impl ser::SerializeMap for Parts<'_> {
    type Ok = ();
    type Error = Misfit;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Written {
        let Kind::Map(of_key, _) = self.kind else {
            // A `WindowRow` gives its fields as a map.
            let name = serde_json::to_value(key).map_err(Misfit::new)?;
            return self.go_to(name.as_str().ok_or_else(|| unexpected("a map"))?);
        };
        self.out.push(1);
        let start = self.out.len();
        write(key, of_key, self.out)?;
        if self.out[start] == 0 { Err(Misfit::new("a key of a map cannot be `None`")) } else { Ok(()) }
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Written {
        self.add(value)
    }

    fn end(self) -> Written {
        self.close()
    }
}
