//! `json_lines` takes the lines that serde_json takes, and gives the same records, but for the cases of `json_values`.

use std::collections::BTreeMap;
use std::fmt::Debug;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use stream_dsl::Record;
use stream_dsl::prelude::*;

use crate::support::{Folder, sift};

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Shape {
    Dot,
    Line(u8),
    Pair(i16, char),
    Named { ok: bool },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Wrapped(u64);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Mixed {
    id: Wrapped,
    #[serde(alias = "t")]
    text: String,
    real: f32,
    wide: Option<i128>,
    #[serde(default)]
    shapes: Vec<Shape>,
    #[serde(default, deserialize_with = "forgiving")]
    counts: BTreeMap<String, i8>,
}

fn forgiving<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, i8>, D::Error> {
    Ok(Deserialize::deserialize(deserializer).unwrap_or_default())
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Loose {
    Whole(Mixed),
    Other(Value),
}

const LINES: [&str; 3] = [
    r#"{"id":18446744073709551615,"text":"é\"\u00e9\\","real":-1.5e3,"wide":null,"shapes":["Dot",{"Line":10}]}"#,
    r#"{ "t" : "", "id": 0, "real": 7, "wide": -12, "counts": {"a": -1, "b": 100}, "more": [{}, [], true, 0.1] }"#,
    r#"{"id":10,"text":"a","real":0,"shapes":[{"Pair":[-3,"x"]},{"Named":{"ok":false}},{"Dot":null}],"counts":{}}"#,
];

fn mangled_lines() -> Vec<String> {
    let (mut random, marks) = (fastrand::Rng::with_seed(1), Vec::from_iter("{}[]\":,\\ \t\u{1}-+.eE019nué".chars()));
    let mangle = |number: usize| {
        let mut line: Vec<_> = LINES[number % 3].chars().collect();
        for _ in 0..random.usize(1..3) {
            let (at, mark) = (random.usize(..line.len()), random.choice(&marks).copied());
            line.splice(at..at + random.usize(..2), mark.filter(|_| random.u8(..4) > 0));
        }
        String::from_iter(line)
    };
    LINES.map(String::from).into_iter().chain((0..9000).map(mangle)).filter(|line| !has_whole_float(line)).collect()
}

/// Such a number is read by rules of our own, unless it is in the field for floats.
fn has_whole_float(line: &str) -> bool {
    fn is_in(value: &Value) -> bool {
        match value {
            Value::Array(items) => items.iter().any(is_in),
            Value::Object(fields) => fields.iter().any(|(name, field)| name != "real" && is_in(field)),
            other => other.is_f64() && other.as_f64().unwrap().fract() == 0.0,
        }
    }
    serde_json::from_str(line).is_ok_and(|value| is_in(&value))
}

fn agrees<T: Record + Debug>(lines: &[String]) {
    let expected: Vec<T> = lines.iter().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let (records, rejects) = sift(1, json_lines::<T>(Folder::new().file("in", lines.join("\n")))).unwrap();
    assert!(!expected.is_empty() && !rejects.is_empty());
    for (record, expected) in records.iter().zip(&expected) {
        assert_eq!(format!("{record:?}"), format!("{expected:?}"));
    }
    assert_eq!((records.len(), rejects.len()), (expected.len(), lines.len() - expected.len()));
}

#[test]
fn mangled_lines_are_read_as_serde_json_reads_them() {
    let lines = mangled_lines();
    agrees::<Mixed>(&lines);
    agrees::<Value>(&lines);
    agrees::<Loose>(&lines);
}

#[test]
fn keys_that_are_not_text_and_structs_as_arrays_are_read() {
    agrees::<BTreeMap<u8, bool>>(&[r#"{"1":true}"#, r#"{"a":true}"#, "{}"].map(String::from));
    agrees::<Mixed>(&[r#"[1,"a",2.5,null]"#, "[1]"].map(String::from));
}
