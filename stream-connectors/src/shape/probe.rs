//! Finds a type's shape by starting to read a value many times.
//!
//! Each run follows one path into the type and fails at its end, with what was asked for there. So no value has to be
//! made up, but for the earlier members of a tuple and the key of a map.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::mem::discriminant;

use serde::de::value::StrDeserializer;
use serde::de::{DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

use super::sample::{Sample, TEXTS};
use super::types::{Field, Shape};

/// Starts to read a value of the type.
type Run<'a> = &'a dyn Fn(Probe<'_>) -> Result<(), Asked>;

/// Only a type within itself gets this deep without a struct on the way.
const DEEPEST: usize = 32;

impl Shape {
    /// What a `T` is read from.
    pub fn of<T: DeserializeOwned>() -> Self {
        shape(&|probe| T::deserialize(probe).map(drop), false)
    }

    /// What a `T` is written as. That differs for a [`WindowRow`](crate::WindowRow), which is written flat.
    pub fn written<T: DeserializeOwned>() -> Self {
        shape(&|probe| T::deserialize(probe).map(drop), true)
    }
}

fn shape(run: Run<'_>, as_written: bool) -> Shape {
    Explorer { run, as_written, path: Vec::new(), inside: Vec::new() }.shape()
}

#[derive(Clone, Copy)]
enum Step {
    /// Into an option, a field, an item, a member, or a map's key (0) or value (1).
    Into(usize),
    /// To the name of a field, to learn which field it stands for.
    Name(usize),
}

/// What the type wanted at the end of a path.
#[derive(Debug, thiserror::Error)]
#[error("the shape of a type")]
enum Asked {
    Leaf(Shape),
    Optional,
    List,
    Map,
    Tuple(usize),
    /// The Rust type that reads it, serde's name for it, and the names of its fields.
    Struct(&'static str, &'static str, &'static [&'static str]),
    /// Equal for the aliases of one field.
    Field(Option<u64>),
    /// The type took no made-up value on the way.
    Refused,
}

impl serde::de::Error for Asked {
    fn custom<T>(_: T) -> Self {
        Self::Refused
    }
}

struct Explorer<'a> {
    run: Run<'a>,
    as_written: bool,
    path: Vec<Step>,
    /// The structs that the path goes through.
    inside: Vec<&'static str>,
}

impl Explorer<'_> {
    fn ask(&self) -> Asked {
        let mut answers = TEXTS.iter().filter_map(|text| (self.run)(Probe { path: &self.path, text }).err());
        answers.find(|asked| !matches!(asked, Asked::Refused)).unwrap_or(Asked::Refused)
    }

    fn at<R>(&mut self, step: Step, look: impl FnOnce(&mut Self) -> R) -> R {
        self.path.push(step);
        let seen = look(self);
        self.path.pop();
        seen
    }

    fn part(&mut self, index: usize) -> Shape {
        self.at(Step::Into(index), Self::shape)
    }

    fn shape(&mut self) -> Shape {
        match self.ask() {
            Asked::Leaf(shape) => shape,
            _ if self.path.len() >= DEEPEST => Shape::Any,
            Asked::Optional => Shape::Optional(self.part(0).into()),
            Asked::List => Shape::List(self.part(0).into()),
            Asked::Map => match self.part(0) {
                // A struct with `flatten` reads itself as a map whose keys are names.
                Shape::Any => Shape::Any,
                key => Shape::Map(key.into(), self.part(1).into()),
            },
            Asked::Tuple(length) => Shape::Tuple((0..length).map(|index| self.part(index)).collect()),
            Asked::Struct(reader, name, names) if !self.inside.contains(&reader) => {
                self.inside.push(reader);
                let fields = self.fields(names);
                self.inside.pop();
                let is_flat = self.as_written && name == crate::window_row::SERDE_NAME;
                Shape::Struct(if is_flat { fields.into_iter().flat_map(spread).collect() } else { fields })
            }
            Asked::Struct(..) | Asked::Field(_) | Asked::Refused => Shape::Any,
        }
    }

    /// Serde lists a field's name and its aliases side by side.
    fn fields(&mut self, names: &[&str]) -> Vec<Field> {
        let (mut fields, mut last) = (Vec::<Field>::new(), None);
        for (index, &name) in names.iter().enumerate() {
            let identity = match self.at(Step::Name(index), |explorer| explorer.ask()) {
                Asked::Field(identity) => identity,
                _ => None,
            };
            match fields.last_mut() {
                Some(field) if identity.is_some() && identity == last => field.names.push(name.to_owned()),
                _ => fields.push(Field::new(name, self.part(index))),
            }
            last = identity;
        }
        fields
    }
}

/// The columns of one field of a `WindowRow`.
fn spread(field: Field) -> Vec<Field> {
    match field.shape {
        Shape::Unit => Vec::new(),
        Shape::Struct(fields) => fields,
        Shape::Tuple(members) => {
            let column = |(index, shape)| Field::new(format!("{}_{index}", field.names[0]), shape);
            members.into_iter().enumerate().map(column).collect()
        }
        _ => vec![field],
    }
}

#[derive(Clone, Copy)]
struct Probe<'a> {
    path: &'a [Step],
    /// What a made-up text says.
    text: &'static str,
}

impl<'a> Probe<'a> {
    /// Goes one step on, or ends the run with `here`.
    fn enter(self, here: Asked, names: &'static [&'static str]) -> Result<Parts<'a>, Asked> {
        let (&step, path) = self.path.split_first().ok_or(here)?;
        Ok(Parts { step, names, given: 0, inner: Self { path, ..self } })
    }
}

macro_rules! leaves {
    ($($method:ident => $shape:expr;)+) => {$(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Asked> {
            Err(Asked::Leaf($shape))
        }
    )+};
}

const fn integer(bits: u8, is_signed: bool) -> Shape {
    Shape::Integer { bits, is_signed }
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Asked;

    leaves! {
        deserialize_any => Shape::Any; deserialize_bool => Shape::Bool; deserialize_unit => Shape::Unit;
        deserialize_i8 => integer(8, true); deserialize_u8 => integer(8, false);
        deserialize_i16 => integer(16, true); deserialize_u16 => integer(16, false);
        deserialize_i32 => integer(32, true); deserialize_u32 => integer(32, false);
        deserialize_i64 => integer(64, true); deserialize_u64 => integer(64, false);
        deserialize_i128 => integer(128, true); deserialize_u128 => integer(128, false);
        deserialize_f32 => Shape::Float { bits: 32 }; deserialize_f64 => Shape::Float { bits: 64 };
        deserialize_char => Shape::Text; deserialize_str => Shape::Text; deserialize_string => Shape::Text;
        deserialize_bytes => Shape::Bytes; deserialize_byte_buf => Shape::Bytes;
    }

    forward_to_deserialize_any! { identifier ignored_any }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Asked> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        _: V,
    ) -> Result<V::Value, Asked> {
        Err(Asked::Leaf(Shape::Enum(variants)))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Asked> {
        if name == crate::timestamp::SERDE_NAME {
            return Err(Asked::Leaf(Shape::Time));
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Asked> {
        visitor.visit_some(self.enter(Asked::Optional, &[])?.inner)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Asked> {
        visitor.visit_seq(self.enter(Asked::List, &[])?)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Asked> {
        visitor.visit_seq(self.enter(Asked::Tuple(length), &[])?)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Asked> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Asked> {
        visitor.visit_map(self.enter(Asked::Map, &[])?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Asked> {
        visitor.visit_map(self.enter(Asked::Struct(std::any::type_name::<V>(), name, names), names)?)
    }
}

/// Gives the parts of a value, up to the one that the path goes into.
struct Parts<'a> {
    step: Step,
    /// A struct's fields.
    names: &'static [&'static str],
    given: usize,
    inner: Probe<'a>,
}

impl<'de> SeqAccess<'de> for Parts<'_> {
    type Error = Asked;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Asked> {
        self.given += 1;
        match self.step {
            Step::Into(index) if self.given <= index => {
                seed.deserialize(Sample::new(self.inner.text)).map(Some).or(Err(Asked::Refused))
            }
            _ => seed.deserialize(self.inner).and(Err(Asked::Refused)),
        }
    }
}

impl<'de> MapAccess<'de> for Parts<'_> {
    type Error = Asked;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Asked> {
        let (Step::Into(index) | Step::Name(index)) = self.step;
        let Some(name) = self.names.get(index) else { return self.next_element_seed(seed) };
        let key = seed.deserialize(StrDeserializer::<Asked>::new(name))?;
        if let Step::Into(_) = self.step {
            return Ok(Some(key));
        }
        // A derived type reads a name as a variant of a small enum, which is the same for its aliases.
        let is_enum = size_of_val(&key) <= 2;
        Err(Asked::Field(is_enum.then(|| BuildHasherDefault::<DefaultHasher>::new().hash_one(discriminant(&key)))))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Asked> {
        seed.deserialize(self.inner).and(Err(Asked::Refused))
    }
}
