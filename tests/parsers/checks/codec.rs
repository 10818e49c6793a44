//! Any value reads back equal, and any bytes give an error or such a value, in bounded memory and stack.

use std::collections::BTreeMap;
use std::fmt::Debug;

use arbitrary::{Arbitrary, Unstructured};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use stream_operators::codec::{Bytes, Decoder, from_bytes, to_bytes};

use super::case::Case;

/// Each shape that serde has.
#[derive(Arbitrary, Debug, Serialize, Deserialize)]
enum Value {
    Unit,
    Nothing((), Marker),
    Unsigned(u8, u16, u32, u64, u128),
    Signed(i8, i16, i32, i64, i128),
    Real(f32, f64),
    Text(char, String),
    Raw(#[arbitrary(with = any_bytes)] Bytes),
    Maybe(Option<Option<Box<Value>>>),
    List(Vec<Value>),
    Map(BTreeMap<(bool, i16), Value>),
    Fields {
        inner: Box<Value>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        seldom: Option<u8>,
    },
    Tagged(Tagged),
    Chain(Chain),
}

fn any_bytes(source: &mut Unstructured<'_>) -> arbitrary::Result<Bytes> {
    source.arbitrary().map(Bytes)
}

#[derive(Arbitrary, Debug, Serialize, Deserialize)]
struct Marker;

/// serde reads these without telling the codec what it expects.
#[derive(Arbitrary, Debug, Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Tagged {
    Bare,
    Flat {
        maybe: Option<Option<i64>>,
        #[serde(flatten)]
        rest: BTreeMap<Name, Untagged>,
    },
}

#[derive(Arbitrary, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Name {
    Left,
    Right,
}

#[derive(Arbitrary, Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged {
    Number(i64),
    Text(String),
    List(Vec<bool>),
}

/// It can nest without using up a byte, since a value without `Some` is read as one with it.
#[derive(Arbitrary, Debug, Serialize, Deserialize)]
struct Chain(Option<Box<Chain>>);

pub fn check(input: &[u8]) {
    let Case { mut random, bytes } = Case::of(input);
    // Longer ones could make a value that is too deep to be saved.
    if let Ok(value) = Value::arbitrary(&mut Unstructured::new(&bytes[..bytes.len().min(400)])) {
        let mut written = reads_back(&value);
        let cut = random.usize(..written.len());
        assert!(from_bytes::<Value>(&written[..cut]).is_err(), "{value:?} is read from its first {cut} bytes");
        // Chance alone would seldom spell a variant's name.
        written[cut] = random.u8(..0x98);
        is_refused_or_reads_back::<Value>(&written);
    }
    is_refused_or_reads_back::<Value>(&bytes);
    is_refused_or_reads_back::<Chain>(&bytes);
    is_refused_or_reads_back::<(Vec<Option<String>>, BTreeMap<i128, Bytes>, f32)>(&bytes);
    is_refused_or_reads_back::<serde_json::Value>(&bytes);
    let _ = from_bytes::<IgnoredAny>(&bytes);
}

fn is_refused_or_reads_back<T: Debug + Serialize + DeserializeOwned>(bytes: &[u8]) {
    if let Ok(value) = from_bytes::<T>(bytes) {
        // At worst, one byte becomes a 128-bit number and its tag.
        assert!(reads_back(&value).len() <= 17 * bytes.len(), "{} bytes became {value:?}", bytes.len());
    }
}

fn reads_back<T: Debug + Serialize + DeserializeOwned>(value: &T) -> Vec<u8> {
    let written = to_bytes(value).unwrap();
    let mut decoder = Decoder::new(&written);
    let again: T = decoder.read().unwrap_or_else(|error| panic!("{value:?} does not read back: {error}"));
    assert!(decoder.is_empty(), "{value:?} leaves {:?}", decoder.rest());
    // As text, since NaN is not equal to itself. The bytes show its bits.
    assert_eq!(format!("{again:?}"), format!("{value:?}"));
    assert_eq!(to_bytes(&again).unwrap(), written);
    // This is how a field that a type has lost is passed over.
    let mut decoder = Decoder::new(&written);
    assert!(decoder.read::<IgnoredAny>().is_ok() && decoder.is_empty(), "{value:?} cannot be passed over");
    written
}
