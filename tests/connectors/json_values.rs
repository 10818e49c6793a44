//! Numbers, keys and nulls that JSON would change without a word.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stream_dsl::Record;
use stream_dsl::connectors::{write_json_lines, write_text};
use stream_dsl::prelude::*;

use crate::support::{Folder, assert_fails, read_at, text_of, write};

fn line<T: Record>(text: &str) -> Result<T, String> {
    Ok(read_at(1, json_lines::<T>(Folder::new().file("in", text)))?.remove(0))
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Size {
    Small,
    Exact(u8),
    Box { width: i16 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Row {
    count: u32,
}

#[test]
fn a_whole_float_is_an_integer_at_any_level() {
    assert_eq!(line(r#"{"count":3.0,"other":3.5}"#), Ok(Row { count: 3 }));
    let numbers = line::<Vec<Option<i64>>>("[-3.00, null, 3e2, 1.5E1, 100e-2, -0.0, 9007199254740991.0]").unwrap();
    assert_eq!(numbers, [Some(-3), None, Some(300), Some(15), Some(1), Some(0), Some((1 << 53) - 1)]);
    let sizes = line::<BTreeMap<u8, Size>>(r#"{"1":{"Exact":2.0},"2":{"Box":{"width":-4.0}}}"#).unwrap();
    assert_eq!(sizes, BTreeMap::from([(1, Size::Exact(2)), (2, Size::Box { width: -4 })]));
    assert_eq!(line::<Value>("3.0").unwrap().to_string(), "3.0");
}

#[test]
fn no_number_is_rounded_to_fit_an_integer() {
    assert_fails(line::<u8>("3.5"), &["3.5", "expected u8"]);
    assert_fails(line::<u8>("256.0"), &["256", "expected u8"]);
    assert_fails(line::<u8>("-1.0"), &["-1", "expected u8"]);
    assert_fails(line::<i64>("9007199254740993.0"), &["may have lost digits"]);
    for number in ["3.00000000000000000001", "4503599627370496.5", "1e-400", "18446744073709551616"] {
        assert_fails(line::<(String, u64)>(&format!(r#"["\"",{number}]"#)), &["in:1:", "cannot hold", number]);
    }
    assert_eq!(line::<(String, u8)>(r#"["3.00000000000000000001",3.0]"#).unwrap().1, 3);
}

#[test]
fn an_integer_beyond_64_bits_is_kept_or_refused() {
    for number in ["18446744073709551616", "-9223372036854775809", "123456789012345678901234567890"] {
        assert_fails(line::<Value>(&format!(r#"{{"id":[{number}]}}"#)), &["in:1:", number, "`i128`"]);
        assert_eq!(line::<i128>(number).unwrap().to_string(), number);
        assert_eq!(line::<f64>(number), Ok(number.parse().unwrap()));
    }
    let fine = r#"[18446744073709551615,-9223372036854775808,1e30,"1000000000000000000000000000000"]"#;
    assert_eq!(line(fine), Ok(json!([u64::MAX, i64::MIN, 1e30, "1000000000000000000000000000000"])));
}

#[test]
fn a_key_that_is_read_twice_makes_a_bad_record() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Flat {
        #[serde(flatten)]
        rest: BTreeMap<String, u8>,
    }
    for text in [r#"{"count":1,"count":2}"#, "{\"count\":1,\t\"a\":0,\"c\\u006funt\":1}"] {
        let parts = ["in:1:", "duplicate field `count`"];
        assert_fails(line::<Row>(text), &parts);
        assert_fails(line::<BTreeMap<String, u8>>(text), &parts);
        assert_fails(line::<Flat>(text), &parts);
        assert_fails(line::<Value>(&format!(r#"[{{"inner":{text}}}]"#)), &parts);
    }
    assert_fails(line::<BTreeMap<u8, u8>>(r#"{"1":1,"1":2}"#), &["duplicate field `1`"]);
    assert_fails(line::<BTreeMap<Size, u8>>(r#"{"Small":1,"Small":2}"#), &["duplicate field `Small`"]);
    let many: String = (0..100).map(|key| format!(r#""{key}":0,"#)).collect();
    assert_fails(line::<Value>(&format!(r#"{{{many}"77":0}}"#)), &["duplicate field `77`"]);

    assert_eq!(line(r#"{"unread":1,"count":3,"unread":2}"#), Ok(Row { count: 3 }));
    assert_eq!(line(r#"{"a":{"a":1},"b":{"a":2}}"#), Ok(json!({"a": {"a": 1}, "b": {"a": 2}})));
}

#[test]
fn depth_counts_variants_and_not_what_is_passed_over() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    enum Chain {
        End,
        Link(Box<Chain>),
    }
    let chain = |links| line::<Chain>(&format!(r#"{}"End"{}"#, r#"{"Link":"#.repeat(links), "}".repeat(links)));
    chain(128).unwrap();
    assert_fails(chain(100_000), &["in:1:1025", "deeper than 128"]);
    let unread = "[".repeat(100_000) + &"]".repeat(100_000);
    assert_eq!(line(&format!(r#"{{"unread":{unread},"count":3}}"#)), Ok(Row { count: 3 }));
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Reading {
    note: Option<String>,
    nothing: ((), Value),
    levels: BTreeMap<String, Vec<Option<f32>>>,
}

fn reading() -> Reading {
    let levels = vec![None, Some(f32::NAN), Some(1.5), Some(f32::NEG_INFINITY), None];
    Reading { note: Some("null".into()), nothing: ((), Value::Null), levels: [("north".into(), levels)].into() }
}

const SHOWN: &str = r#"{"note":"null","nothing":[null,null],"levels":{"north":[null,NaN,1.5,-inf,null]}}"#;

#[test]
fn a_nan_in_json_output_is_named_with_its_field_and_its_record() {
    let folder = Folder::new();
    let written = write([reading()], write_json_lines(folder.path("out")));
    assert_fails(written, &["`levels.north[1]`", "JSON has no NaN", SHOWN]);
}

#[test]
fn text_shows_nan_and_infinity_inside_a_struct() {
    let folder = Folder::new();
    write([(reading(), vec![Some(None), Some(Some(f64::INFINITY))])], write_text(folder.path("out"))).unwrap();
    assert_eq!(text_of(folder.path("out")), format!("({SHOWN},[null,inf])\n"));
}
